//! `loopctl land`: merging a job's branch once its check has passed on the merged tree.
//!
//! The merge is made and checked in a fresh checkout. The user's own moves last, and only by a fast-forward.

use std::path::{Path, PathBuf};

use crate::decide::Draft;
use crate::engine::belongings::hooks;
use crate::engine::host::scratch::Scratch;
use crate::engine::host::work_folder::environment;
use crate::engine::host::{Engine, Error, Result};
use crate::engine::judge::audit::{Goal, measure_in};
use crate::engine::judge::fresh::FreshCheckout;
use crate::engine::judge::{Judge, Trial};
use crate::git::{self, Depth, Git, Hooks, Merged, Repository, Worktree};
use crate::model::CommitId;
use crate::model::job::Job;
use crate::model::judge::{Check, Verdict};
use crate::model::record::LaneId::{self, Own};
use crate::model::record::{Record, State};
use crate::model::text::{shell_word, some_of};
use crate::process::{Cancel, Guardian};

pub enum Merge {
    Made {
        into: String,
        commit: CommitId,
        check: Check,
    },
    /// The branch had all of the job's work already, and this is its check.
    Found {
        into: String,
        commit: CommitId,
        check: Check,
    },
    Conflicts {
        into: String,
        head: CommitId,
        paths: Vec<String>,
    },
    Failed {
        into: String,
        head: CommitId,
        check: Check,
    },
}

/// How much of a job's work is merged.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Portion {
    All,
    /// The tasks that have landed, while others wait or run.
    Finished,
}

pub(super) fn checkout_of<'a>(
    record: &Record,
    guardian: &'a Guardian,
    cancel: &'a Cancel,
    env: Vec<(String, String)>,
) -> Result<Git<'a>> {
    let repository = Repository::around(&record.settings.workdir);
    let gone = || Error::Refused(format!("{} is not in a git repository", record.settings.workdir.display()));
    Ok(Git::new(repository.ok_or_else(gone)?, guardian, cancel, env))
}

impl Engine {
    /// For all of the work, the caller holds the job's lock. `job` is as its file defines it, in the user's checkout.
    pub async fn merge(
        &self,
        job: &Job,
        draft: &Draft,
        portion: Portion,
        guardian: &Guardian,
        cancel: &Cancel,
    ) -> Result<Merge> {
        let record = draft.record();
        let git = checkout_of(record, guardian, cancel, environment(job))?;
        let branch = git::job_branch(&job.name);
        let no_branch = || Error::Refused(format!("there is no branch {branch}, so nothing to land"));
        let tip = match (portion, &record.round.last_landing) {
            // Above that lie the drafts of a task that is still open.
            (Portion::Finished, Some(landing)) => landing.at.commit.clone(),
            _ => git.tip_of(&branch).await?.ok_or_else(no_branch)?,
        };
        let into = git.branch_at_rest().await?;
        let head = git.head().await?.ok_or_else(|| Error::Refused(format!("{into} has no commit")))?;
        let mut uncommitted = Vec::new();
        if portion == Portion::All {
            self.follow_move(record, guardian, cancel).await?;
            uncommitted = self.uncommitted_in_worktree(record, guardian, cancel).await?;
        }
        if !uncommitted.is_empty() {
            let top = self.state.worktree(&record.name, &record.settings.workdir);
            return Err(Error::Refused(format!(
                "its worktree has edits that are not on its branch: {}; commit or remove them in {}",
                some_of(&uncommitted, 5),
                shell_word(&top.to_string_lossy())
            )));
        }
        if git.is_ancestor(&tip, &head).await? && record.state() != State::Done && record.round.last_landing.is_none() {
            let (name, state) = (shell_word(&record.name), record.state());
            return Err(Error::Refused(format!(
                "{name} is {state} and has nothing to land; `loopctl status {name}` says how to go on"
            )));
        }

        let scratch = Scratch::new_in(&self.state.0)?;
        let hooks = hooks::of_the_user(&git, None, scratch.path()).await?;
        let top = scratch.path().join(format!("fresh-{:x}", fastrand::u64(..)));
        let judge = Judge::aside(job, draft, guardian, cancel);
        let mut fresh = FreshCheckout::new(judge, git.clone(), top);
        fresh.lender = self.state.worktree_of(record, Own);
        let copies = self.state.job(record).plan_as_copied();
        let merging = Merging { draft, portion, head: &head, tip: &tip, copies: &copies };
        let merge = judge.under_the_same_rules(false, merging.make(&mut fresh, hooks, into)).await;
        fresh.remove().await?;
        let merge = merge??;
        if let Merge::Made { into, commit, .. } = &merge {
            // The check may have taken an hour.
            let is_unmoved = git.branch_at_rest().await? == *into;
            if !is_unmoved || git.head().await?.as_ref() != Some(&head) {
                return Err(Error::Refused("your checkout has moved since the check began; run this again".into()));
            }
            move_checkout(&git, job, &copies, [&head, commit]).await?;
        }
        Ok(merge)
    }

    async fn uncommitted_in_worktree(
        &self,
        record: &Record,
        guardian: &Guardian,
        cancel: &Cancel,
    ) -> git::Result<Vec<String>> {
        let Some(folder) = self.worktree_folder(record, Own, guardian, cancel) else { return Ok(Vec::new()) };
        let reading = folder.read(Depth::Whole).await?;
        let tip = folder.git.tip_of(&git::job_branch(&record.name)).await?;
        let Some((reading, tip)) = reading.zip(tip) else { return Ok(Vec::new()) };
        folder.changed_paths(&tip, reading.everything()).await
    }

    pub(super) fn worktree_folder<'a>(
        &self,
        record: &Record,
        lane: LaneId,
        guardian: &'a Guardian,
        cancel: &'a Cancel,
    ) -> Option<git::WorkFolder<'a>> {
        let top = self.state.worktree_of(record, lane);
        let exists = record.settings.git.worktree && top.join(".git").is_file();
        if exists { self.work_folder(record, lane, guardian, cancel, Vec::new()) } else { None }
    }

    /// Brings the job's worktrees to where they belong, if its checkout has moved. The caller holds the job's lock.
    pub async fn follow_move(&self, record: &Record, guardian: &Guardian, cancel: &Cancel) -> Result<()> {
        let Ok(git) = checkout_of(record, guardian, cancel, Vec::new()) else { return Ok(()) };
        for lane in
            record.lanes.ids().into_iter().filter(|_| git.has_claim(&git::job_branch(&record.name), &record.uid))
        {
            let top = self.state.worktree_of(record, lane);
            Worktree::new(git.clone(), &top).follow_move(&git::branch_of(&record.name, lane)).await?;
        }
        Ok(())
    }
}

struct Merging<'a> {
    draft: &'a Draft,
    portion: Portion,
    head: &'a str,
    tip: &'a str,
    /// Holds the plan as the job last took it from the checkout.
    copies: &'a Path,
}

impl Merging<'_> {
    async fn make(&self, fresh: &mut FreshCheckout<'_>, hooks: Hooks, into: String) -> git::Result<Merge> {
        let Self { head, tip, .. } = *self;
        if fresh.git.is_ancestor(tip, head).await? {
            return Ok(Merge::Found { into, commit: head.into(), check: self.check(fresh, head).await? });
        }
        let mut commit = CommitId::from(tip);
        if !fresh.git.is_ancestor(head, tip).await? {
            fresh.check_out(head).await?;
            let (git, message) =
                (fresh.git.clone().with_hooks(hooks), format!("Merge branch '{}'", git::job_branch(&fresh.job.name)));
            commit = match git.merge_in(&fresh.top, tip, &message).await? {
                Merged::As(merged) => merged,
                Merged::Conflicts(paths) if self.settle_plan(fresh, &paths).await? => {
                    git.finish_merge(&fresh.top, &message).await?
                }
                Merged::Conflicts(paths) => return Ok(Merge::Conflicts { into, head: head.into(), paths }),
            };
        }
        let check = self.check(fresh, &commit).await?;
        Ok(if check.is_met() {
            Merge::Made { into, commit, check }
        } else {
            Merge::Failed { into, head: head.into(), check }
        })
    }

    /// A tick beside a line that the user has added is a conflict to git. False unless all of them are in the plan.
    async fn settle_plan(&self, fresh: &FreshCheckout<'_>, conflicts: &[String]) -> git::Result<bool> {
        let Some(name) = fresh.job.tasks.as_ref().map(|tasks| &tasks.plan) else { return Ok(false) };
        let plan = fresh.job.workdir().join(name);
        if !conflicts.iter().all(|path| fresh.top.join(path).starts_with(&plan)) {
            return Ok(false);
        }
        fresh.git.take_one_side(&fresh.top, conflicts, false).await?;
        let version = |path: &Path| crate::plan::read(path, self.draft.board()).map(|plan| plan.version()).ok();
        // The job's copy has the user's edits, and its agents' too.
        if version(&plan).is_some_and(|users| Some(users) == version(&self.copies.join(name))) {
            fresh.git.take_one_side(&fresh.top, conflicts, true).await?;
        }
        Ok(crate::plan::write_back(&plan, self.draft.board()).is_ok())
    }

    /// `[stop]` and the hidden check may need the tasks that are left, so for a part they only must not get worse.
    async fn check(&self, fresh: &mut FreshCheckout<'_>, commit: &str) -> git::Result<Check> {
        let record = self.draft.record();
        let whole = measure_in(fresh, commit, record, Goal::Waived).await?;
        let has_more_to_pass = !fresh.job.stop.is_empty() || fresh.job.hidden_check.is_some();
        if self.portion == Portion::All || whole.verdict != Verdict::Unmet || !has_more_to_pass {
            return Ok(whole);
        }
        if commit != self.head && fresh.make(self.head).await?.is_none() && !fresh.job.stop.is_empty() {
            let passed_before = fresh.hear(Trial::Stop).await.measurement.check.is_met();
            if passed_before
                && fresh.make(commit).await?.is_none()
                && !fresh.hear(Trial::Stop).await.measurement.check.is_met()
            {
                return Ok(whole);
            }
        }
        (fresh.job.stop, fresh.job.hidden_check) = (Vec::new(), None);
        measure_in(fresh, commit, record, Goal::Waived).await
    }
}

/// A plan that was copied uncommitted, and has not been edited since, gives way to the job's ticked one.
async fn move_checkout(git: &Git<'_>, job: &Job, copies: &Path, [head, commit]: [&str; 2]) -> git::Result<()> {
    let is_as_copied = |path: &PathBuf| {
        let copy = path.strip_prefix(&job.settings.workdir).ok().and_then(|name| std::fs::read(copies.join(name)).ok());
        copy.is_some() && path.symlink_metadata().is_ok_and(|it| it.is_file()) && std::fs::read(path).ok() == copy
    };
    let mut expendable = if copies.exists() { git.paths_between(head, commit).await? } else { Vec::new() };
    expendable.retain(is_as_copied);
    let moved = git.fast_forward(&job.name, [head, commit], &expendable).await;
    moved.map_err(|error| error.context("the check passed, but your checkout could not be moved"))
}
