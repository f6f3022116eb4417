//! A job in a worktree has its own copy of the plan. What a person changes in the checkout's is merged into that.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;

use crate::decide::Observation;
use crate::engine::host::scratch::Scratch;
use crate::engine::host::{copy, now};
use crate::engine::step::Context;
use crate::git::{self, Git};
use crate::model::Time;
use crate::model::job::Job;
use crate::model::plan::Board;
use crate::model::record::{Decision, Lane};
use crate::workspace::{JobFolder, mirror};

pub struct Copies {
    original: PathBuf,
    /// The original as the job last took it in.
    remembered: PathBuf,
    own: PathBuf,
    /// Names the branch that the checkout was on at first. On another, the plan is another's too.
    branch_file: PathBuf,
}

/// By their paths from `plan`, which is a file or a folder.
fn files_in(plan: &Path) -> impl Iterator<Item = PathBuf> {
    let files = walkdir::WalkDir::new(plan).into_iter().flatten().filter(|entry| entry.path().is_file());
    files.filter_map(move |entry| Some(entry.path().strip_prefix(plan).ok()?.to_owned()))
}

fn within(plan: &Path, name: &Path) -> PathBuf {
    plan.join(name).components().collect()
}

impl Copies {
    /// `job` is as it runs in its own worktree. `None` where its plan is no copy.
    pub fn of(job: &Job, folder: &JobFolder) -> Option<Self> {
        let plan = &job.tasks.as_ref().filter(|_| job.settings.git.worktree)?.plan;
        let is_below = plan.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        is_below.then(|| Self {
            original: job.settings.workdir.join(plan),
            remembered: folder.plan_as_copied().join(plan),
            own: job.workdir().join(plan),
            branch_file: folder.path().join("plan-branch"),
        })
    }

    pub async fn remember(&self, checkout: &Git<'_>) -> git::Result<()> {
        std::fs::write(&self.branch_file, checkout.branch_at_rest().await.unwrap_or_default())?;
        mirror::remove(&self.remembered)?;
        Ok(copy::all(&self.original, &self.remembered)?)
    }

    /// The files in which the original is no longer as it is remembered.
    fn edited(&self) -> BTreeSet<PathBuf> {
        let read = |plan: &Path, name: &Path| std::fs::read(within(plan, name)).ok();
        let all = files_in(&self.original)
            .chain(files_in(&self.remembered))
            .filter(|_| self.original.exists() && self.remembered.exists());
        all.filter(|name| read(&self.original, name) != read(&self.remembered, name)).collect()
    }

    /// False for what git has done to the file, as a `git switch` or a `git stash` does.
    async fn is_an_edit(&self, checkout: &Git<'_>, job: &str) -> git::Result<bool> {
        let (was_on, is_on) =
            (std::fs::read_to_string(&self.branch_file).ok(), checkout.branch_at_rest().await.unwrap_or_default());
        let start = checkout.merge_base("HEAD", &git::job_branch(job)).await?;
        let is_as_committed = match start {
            Some(start) => checkout.is_as_in(&start, &self.original).await?,
            None => false,
        };
        Ok(was_on.is_none_or(|branch| branch == is_on) && !is_as_committed)
    }

    /// All three versions are given the same ticks first, so that only what was asked for differs.
    async fn merge(&self, checkout: &Git<'_>, board: &Board, scratch: &Path) -> git::Result<()> {
        let name = self.original.file_name().unwrap_or_default();
        let [base, theirs, ours] = ["base", "theirs", "ours"].map(|side| scratch.join(side).join(name));
        for (from, to) in [(&self.remembered, &base), (&self.original, &theirs), (&self.own, &ours)] {
            copy::all(from, to)?;
            _ = crate::plan::write_back(to, board);
        }
        for name in self.edited() {
            let [base, theirs, ours, own] = [&base, &theirs, &ours, &self.own].map(|plan| within(plan, &name));
            match (theirs.exists(), base.exists() && ours.exists()) {
                (true, true) => crate::files::replace(&own, &checkout.merge_files([&ours, &base, &theirs]).await?)?,
                (true, false) => copy::all(&theirs, &own)?,
                (false, _) => mirror::remove(&own)?,
            }
        }
        self.remember(checkout).await
    }
}

/// Gives what is to be observed, if the job's copy has changed.
pub async fn follow_the_checkout(context: &Context<'_>, board: &Board) -> git::Result<Option<Vec<Observation>>> {
    let Context { job, record, .. } = *context;
    let Some(copies) = Copies::of(job, context.folder) else { return Ok(None) };
    let (edited, checkout) = (copies.edited(), context.users_checkout()?);
    if edited.is_empty() || !copies.is_an_edit(&checkout, &job.name).await? {
        return Ok(None);
    }
    // An agent that could have written there then gets no more say than over its own copy.
    let is_in_reach = context
        .guardian
        .confinement()
        .is_none_or(|it| it.lets_write(job.workdir(), [std::slice::from_ref(&copies.original)])[0]);
    let was_at_work = |time: SystemTime| {
        let mut runs = record.lanes.iter().flat_map(Lane::runs);
        runs.any(|run| {
            (run.started_at - chrono::TimeDelta::milliseconds(10)..=run.ended_at.unwrap_or(now()))
                .contains(&Time::from(time))
        })
    };
    let written =
        edited.iter().filter_map(|name| within(&copies.original, name).metadata().and_then(|it| it.modified()).ok());
    let may_be_a_childs = is_in_reach && written.into_iter().any(was_at_work);

    let scratch = Scratch::new_in(&context.engine.state.0)?;
    context.guard.writing_plan(job, copies.merge(&checkout, board, scratch.path())).await?;
    let note = format!("the edit to {} is merged into the job's own copy", copies.original.display());
    let by_a_child =
        may_be_a_childs.then(|| Observation::PlanEdited("in your checkout while an agent could write there".into()));
    Ok(Some([Observation::Logged(Decision::Note, note)].into_iter().chain(by_a_child).collect()))
}
