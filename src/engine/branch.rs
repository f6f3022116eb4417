//! `loopctl land`: merging a job's branch once its check has passed on the merged tree.
//!
//! The merge is made and checked in a fresh checkout. The user's own moves last, and only by a fast-forward.

use std::path::{Path, PathBuf};

use crate::decide::Draft;
use crate::engine::belongings::hooks;
use crate::engine::host::scratch::Scratch;
use crate::engine::host::work_folder::environment;
use crate::engine::host::{Engine, Error, Result};
use crate::engine::judge::Judge;
use crate::engine::judge::audit::{Goal, measure_in};
use crate::engine::judge::fresh::FreshCheckout;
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
        paths: Vec<String>,
    },
    Failed {
        into: String,
        check: Check,
    },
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
    /// The caller holds the job's lock. `job` is as its file defines it, in the user's checkout.
    pub async fn merge(&self, job: &Job, draft: &Draft, guardian: &Guardian, cancel: &Cancel) -> Result<Merge> {
        let record = draft.record();
        let git = checkout_of(record, guardian, cancel, environment(job))?;
        let branch = git::job_branch(&job.name);
        let no_branch = || Error::Refused(format!("there is no branch {branch}, so nothing to land"));
        let tip = git.tip_of(&branch).await?.ok_or_else(no_branch)?;
        let into = git.branch_at_rest().await?;
        let head = git.head().await?.ok_or_else(|| Error::Refused(format!("{into} has no commit")))?;
        self.follow_move(record, guardian, cancel).await?;
        let uncommitted = self.uncommitted_in_worktree(record, guardian, cancel).await?;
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
        let merge = judge.guarded(false, merge_and_check(&mut fresh, hooks, record, [&head, &tip], into)).await;
        fresh.remove().await?;
        let merge = merge??;
        if let Merge::Made { into, commit, .. } = &merge {
            // The check may have taken an hour.
            let is_unmoved = git.branch_at_rest().await? == *into;
            if !is_unmoved || git.head().await?.as_ref() != Some(&head) {
                return Err(Error::Refused("your checkout has moved since the check began; run this again".into()));
            }
            let copies = self.state.job(record).plan_as_copied();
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

async fn merge_and_check(
    fresh: &mut FreshCheckout<'_>,
    hooks: Hooks,
    record: &Record,
    [head, tip]: [&str; 2],
    into: String,
) -> git::Result<Merge> {
    if fresh.git.is_ancestor(tip, head).await? {
        return Ok(Merge::Found {
            into,
            commit: head.into(),
            check: measure_in(fresh, head, record, Goal::Waived).await?,
        });
    }
    let mut commit = CommitId::from(tip);
    if !fresh.git.is_ancestor(head, tip).await? {
        fresh.check_out(head).await?;
        let message = format!("Merge branch '{}'", git::job_branch(&fresh.job.name));
        match fresh.git.clone().with_hooks(hooks).merge_in(&fresh.top, tip, &message).await? {
            Merged::As(merged) => commit = merged,
            Merged::Conflicts(paths) => return Ok(Merge::Conflicts { into, paths }),
        }
    }
    let check = measure_in(fresh, &commit, record, Goal::Waived).await?;
    Ok(if check.verdict == Verdict::Met { Merge::Made { into, commit, check } } else { Merge::Failed { into, check } })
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
