//! The step that sees to a job's worktree before anything runs in it.

use super::{stray, uncommitted};
use crate::decide::Observation;
use crate::engine::host::{copy, off_thread};
use crate::engine::plan_copy::Copies;
use crate::engine::step::{Context, StepResult};
use crate::git::{self, Depth, Git, GitError, Owner, WorkFolder, Worktree};
use crate::model::CommitId;
use crate::model::record::Decision;
use crate::model::record::LaneId::Own;

pub async fn ensure(context: &Context<'_>) -> StepResult {
    let Context { job, record, lane, .. } = *context;
    let checkout = context.users_checkout()?;
    if checkout.head().await?.is_none() {
        return context.broke("a worktree", "a worktree needs a commit to start from; make one");
    }
    let (branch, top) = (git::branch_of(&job.name, job.lane), context.worktree_top());
    let mut worktree = Worktree::new(checkout.clone(), &top);
    worktree.is_one_of_several = job.lane != Own;
    // The slots go with the job's own branch.
    if job.lane != Own || worktree.claim(&branch, &Owner { uid: &record.uid, name: &record.name }).await? {
        worktree.follow_move(&branch).await?;
    }
    std::fs::create_dir_all(context.folder.of_lane(lane)).map_err(GitError::from)?;
    let is_new = !worktree.is_whole();
    let mut seen = Vec::new();
    if is_new {
        let made = make(context, &checkout, &mut worktree, &branch).await;
        seen = made.map_err(|error| error.context("the job's worktree could not be made"))?;
    }
    std::fs::create_dir_all(job.workdir()).map_err(GitError::from)?;
    if record.attempts_ever() == 0 {
        copy::refuse_what_git_does_not_ignore(job, &checkout, &top).await?;
    }
    copy::ignored_files(job).await?;
    worktree.clear_stale_locks(&branch).await;
    let Some(own) = context.work_folder() else { return Ok(seen) };
    own.end_squash(false).await?;
    if lane == Own {
        seen.extend(own.catch_up().await?.note().map(|note| Observation::Logged(Decision::Note, note)));
        if !is_new {
            seen.extend(follow_the_checkout(context, &checkout, &own, &worktree).await?);
        }
        stray::refuse_a_rewritten_branch(context, &checkout, &branch).await?;
    }
    seen.push(Observation::WorktreeReady { is_new });
    Ok(seen)
}

/// A round with no work in it yet is measured on the user's HEAD, if that has all of the job's branch.
async fn follow_the_checkout(
    context: &Context<'_>,
    checkout: &Git<'_>,
    own: &WorkFolder<'_>,
    worktree: &Worktree<'_>,
) -> git::Result<Vec<Observation>> {
    let Context { record, .. } = context;
    let round = &record.round;
    let is_unbegun = round.attempts == 0 && round.last_landing.is_none() && round.search.is_none();
    // The first round of an issue starts from where its pull request will go.
    if (round.number == 1 && record.issue.is_some()) || !is_unbegun || record.has_changes() || record.settings.standing
    {
        return Ok(Vec::new());
    }
    let branch = git::job_branch(&record.name);
    let Some((tip, head)) = merged_tip_and_head(checkout, &branch).await? else { return Ok(Vec::new()) };
    let Some(reading) = own.read(Depth::Whole).await? else { return Ok(Vec::new()) };
    let is_at_rest = reading.status.branch.as_ref() == Some(&branch) && own.operation_in_progress(&reading).is_none();
    if !is_at_rest || own.differs_from(&tip, &reading).await? {
        return Ok(Vec::new());
    }
    let set_aside = own.advance(&tip, &head).await?.note();
    worktree.check_out_submodules().await?;
    let note = format!("your HEAD has all of {branch}, so this round starts from there, at {head:.12}");
    Ok([note].into_iter().chain(set_aside).map(|note| Observation::Logged(Decision::Note, note)).collect())
}

/// `None` unless the user's HEAD has all of `branch`, and more.
async fn merged_tip_and_head(checkout: &Git<'_>, branch: &str) -> git::Result<Option<(CommitId, CommitId)>> {
    let Some((tip, head)) = checkout.tip_of(branch).await?.zip(checkout.head().await?) else { return Ok(None) };
    Ok((tip != head && checkout.is_ancestor(&tip, &head).await?).then_some((tip, head)))
}

async fn fill(context: &Context<'_>, checkout: &Git<'_>, worktree: &Worktree<'_>) -> git::Result<()> {
    worktree.check_out_submodules().await?;
    if context.job.setup.is_none() {
        copy::installed_packages(checkout, &context.worktree_top()).await?;
    }
    Ok(())
}

async fn make(
    context: &Context<'_>,
    checkout: &Git<'_>,
    worktree: &mut Worktree<'_>,
    branch: &str,
) -> git::Result<Vec<Observation>> {
    let Context { job, record, .. } = context;
    let mut seen = Vec::new();
    let (remains, own_branch) = (worktree.remains(), branch.to_owned());
    if let Some(kept) = off_thread(move || remains.clear(Some(&own_branch))).await? {
        let note = format!("the worktree was incomplete, so it is made anew; its files are in {}", kept.display());
        seen.push(Observation::Logged(Decision::Note, note));
    }
    if let Some(first) = record.change(job.lane).and_then(|change| change.first_attempt) {
        let note = format!(
            "the worktree is gone with whatever was not committed since attempt {first}; \
             its latest snapshot is {}",
            git::snapshot_ref(&job.name, job.lane)
        );
        seen.push(Observation::Logged(Decision::Note, note));
    }
    if job.lane != Own {
        worktree.begin(branch, &format!("refs/heads/{}", git::job_branch(&job.name))).await?;
        fill(context, checkout, worktree).await?;
        return worktree.finish().map(|()| seen);
    }
    // If the branch is gone too, it starts again from the work that had landed, unless the user has merged that.
    // A labelled issue has nothing to do with what the user has checked out, which may also be weeks old.
    let is_labelled = record.issue.as_ref().is_some_and(|issue| issue.label.is_some());
    let base = record.round.pull_request.destination().and_then(|to| to.base_commit.as_deref()).filter(|_| is_labelled);
    let mut start = base.unwrap_or("HEAD");
    if let Some(landing) = &record.round.last_landing
        && checkout.commit_named(&landing.at.commit).await?.is_some()
        && !checkout.is_ancestor(&landing.at.commit, "HEAD").await?
    {
        start = &landing.at.commit;
    }
    if !record.has_changes()
        && let Some((_, head)) = merged_tip_and_head(checkout, branch).await?
    {
        checkout.move_branch(branch, &head).await?;
    }
    worktree.begin(branch, start).await?;
    fill(context, checkout, worktree).await?;

    // A plan is often written, and not yet committed, just before the job starts.
    if let Some(plan) = job.tasks.as_ref().map(|tasks| &tasks.plan).filter(|plan| plan.is_relative()) {
        let (original, copy) = (job.settings.workdir.join(plan), job.workdir().join(plan));
        let is_new_branch = checkout.tip_of(branch).await? == checkout.head().await?;
        if original.exists() && (is_new_branch || !copy.exists()) {
            std::fs::create_dir_all(job.workdir())?;
            let companions = crate::plan::companion_of(&original).zip(crate::plan::companion_of(&copy));
            let copies = [(original, copy)].into_iter().chain(companions);
            off_thread(move || copies.into_iter().try_for_each(|(from, to)| copy::all(&from, &to))).await?;
            if let Some(copies) = Copies::of(job, context.folder) {
                copies.remember(checkout).await?;
            }
        }
    }
    worktree.finish()?;
    let note = format!("working on the branch {branch} in {}", job.workdir().display());
    seen.push(Observation::Logged(Decision::Task, note));
    if base.is_none() {
        seen.extend(uncommitted::note(job, checkout).await?);
    }
    Ok(seen)
}
