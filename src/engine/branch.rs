//! `loopctl land` and `rm`: merging a job's branch once its check has passed on the merged tree, and removing its worktree.
//!
//! The merge is made and checked in a fresh checkout. The user's own moves last, and only by a fast-forward.

use std::path::{Path, PathBuf};

use crate::decide::Draft;
use crate::engine::host::work_folder::environment;
use crate::engine::host::{Engine, Error, Result, off_thread};
use crate::engine::judge::Judge;
use crate::engine::judge::audit::{Goal, measure_in};
use crate::engine::judge::fresh::FreshCheckout;
use crate::git::{self, Depth, Git, GitError, Merged, Repository, Worktree};
use crate::model::CommitId;
use crate::model::job::Job;
use crate::model::judge::{Check, Verdict};
use crate::model::merge_queue::MOST_SLOTS;
use crate::model::record::LaneId::{self, Own};
use crate::model::record::{Record, State};
use crate::model::text::{shell_word, some_of};
use crate::process::{Cancel, Guardian};
use crate::workspace::leftovers;

pub enum Merge {
    /// `check` is `None` where the branch had all of the job's work already.
    Made {
        into: String,
        commit: CommitId,
        check: Option<Check>,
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

/// Where to find what removed worktrees held, and the job's branch does not.
#[derive(Default)]
pub struct Kept {
    /// Such as for the notes, with that of the job's own worktree first.
    pub refs: Vec<String>,
    /// With the ignored files.
    pub folders: Vec<PathBuf>,
}

fn checkout_of<'a>(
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
        let uncommitted = self.uncommitted_in_worktree(record, guardian, cancel).await?;
        if !uncommitted.is_empty() {
            let top = self.state.worktree(&record.name, &record.settings.workdir);
            return Err(Error::Refused(format!(
                "its worktree has edits that are not on its branch: {}; commit or remove them in {}",
                some_of(&uncommitted, 5),
                shell_word(&top.to_string_lossy())
            )));
        }
        if git.is_ancestor(&tip, &head).await? {
            if record.state() != State::Done && record.round.last_landing.is_none() {
                let (name, state) = (shell_word(&record.name), record.state());
                return Err(Error::Refused(format!(
                    "{name} is {state} and has nothing to land; `loopctl status {name}` says how to go on"
                )));
            }
            return Ok(Merge::Made { into, commit: head, check: None });
        }

        let scratch = self.state.scratch()?;
        let top = scratch.path().join(format!("fresh-{:x}", fastrand::u64(..)));
        let judge = Judge::aside(job, draft, guardian, cancel);
        let mut fresh = FreshCheckout::new(judge, git.clone(), top);
        fresh.lender = self.state.worktree_of(record, Own);
        let merge = judge.guarded(false, merge_and_check(&mut fresh, record, [&head, &tip], into)).await;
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

    fn worktree_folder<'a>(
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

    /// Removes the job's worktree and those of its slots. The caller holds the job's lock.
    pub async fn remove_worktrees(&self, record: &Record, guardian: &Guardian, cancel: &Cancel) -> Result<Kept> {
        let mut kept = Kept::default();
        // The job may have had a worktree and slots before its file was edited.
        let mut record = record.clone();
        record.settings.git.worktree = true;
        for lane in [Own].into_iter().chain((0..MOST_SLOTS).map(LaneId::Slot)) {
            self.remove_worktree(&record, lane, guardian, cancel, &mut kept).await?;
        }
        Ok(kept)
    }

    async fn remove_worktree(
        &self,
        record: &Record,
        lane: LaneId,
        guardian: &Guardian,
        cancel: &Cancel,
        kept: &mut Kept,
    ) -> Result<()> {
        let Some(folder) = self.worktree_folder(record, lane, guardian, cancel) else { return Ok(()) };
        let git = checkout_of(record, guardian, cancel, Vec::new())?;
        let top = self.state.worktree_of(record, lane);
        let branch = git::branch_of(&record.name, lane);
        let removing = async {
            let state = self.state.job(record).of_lane(lane);
            std::fs::create_dir_all(&state)?;
            if let Some(reading) = folder.read(Depth::Whole).await? {
                // What git cannot hold would go with the folder.
                let unsaved = folder.unsaved_paths(&reading);
                if !unsaved.is_empty() {
                    let (files, top) = (some_of(&unsaved, 5), top.display());
                    return Err(GitError::needs_person(format!(
                        "git cannot hold {files}; take that out of {top} first"
                    )));
                }
                let is_on_its_branch = reading.status.branch.as_ref() == Some(&branch);
                let of_job = format!("refs/heads/{}", git::job_branch(&record.name));
                let is_kept = is_on_its_branch
                    && git.is_ancestor(reading.status.head.as_deref().unwrap_or_default(), &of_job).await?;
                if !is_kept || folder.git.tree_of("HEAD").await? != *reading.everything() {
                    kept.refs.push(
                        folder.save(&reading, "removed/worktree", "As the worktree was removed").await?.reference,
                    );
                }
            }
            let aside =
                state.join("set-aside").join(format!("ignored-{}", chrono::Utc::now().format("%Y%m%dT%H%M%S%3f")));
            let (ignored, checkout) = (git.ignored_in(&top).await?, git.repository.top.clone());
            let (from, to) = (top.clone(), aside.clone());
            if off_thread(move || leftovers::set_aside(&ignored, &from, &checkout, &to)).await? {
                kept.folders.push(aside);
            }
            let remains = Worktree::new(git.clone(), &top).remains();
            let own_branch = branch.clone();
            off_thread(move || remains.clear_saved(&own_branch)).await?;
            if lane != Own {
                git.delete_branch(&branch).await?;
            }
            git::Result::Ok(())
        };
        removing.await.map_err(|error| error.context("its worktree was not removed").into())
    }

    /// Deletes the job's branch if HEAD has all of it, and otherwise names it.
    pub async fn branch_left_by(
        &self,
        record: &Record,
        guardian: &Guardian,
        cancel: &Cancel,
    ) -> Result<Option<String>> {
        let (Ok(git), branch) = (checkout_of(record, guardian, cancel, Vec::new()), git::job_branch(&record.name))
        else {
            return Ok(None);
        };
        let Some(tip) = git.tip_of(&branch).await? else {
            return Ok(None);
        };
        if !git.give_up_claim(&branch, &record.uid)? {
            return Ok(None);
        }
        let is_merged = git.is_ancestor(&tip, "HEAD").await?;
        Ok((!is_merged || git.delete_branch(&branch).await.is_err()).then_some(branch))
    }
}

async fn merge_and_check(
    fresh: &mut FreshCheckout<'_>,
    record: &Record,
    [head, tip]: [&str; 2],
    into: String,
) -> git::Result<Merge> {
    let mut commit = CommitId::from(tip);
    if !fresh.git.is_ancestor(head, tip).await? {
        fresh.check_out(head).await?;
        let message = format!("Merge branch '{}'", git::job_branch(&fresh.job.name));
        match fresh.git.merge_in(&fresh.top, tip, &message).await? {
            Merged::As(merged) => commit = merged,
            Merged::Conflicts(paths) => return Ok(Merge::Conflicts { into, paths }),
        }
    }
    let check = measure_in(fresh, &commit, record, Goal::Waived).await?;
    Ok(if check.verdict == Verdict::Met {
        Merge::Made { into, commit, check: Some(check) }
    } else {
        Merge::Failed { into, check }
    })
}

/// A plan that was copied uncommitted, and has not been edited since, gives way to the job's ticked one.
async fn move_checkout(git: &Git<'_>, job: &Job, copies: &Path, [head, commit]: [&str; 2]) -> git::Result<()> {
    let as_copied = |path: PathBuf| {
        let copy = std::fs::read(copies.join(path.strip_prefix(&job.settings.workdir).ok()?)).ok()?;
        (path.symlink_metadata().ok()?.is_file() && std::fs::read(&path).ok()? == copy).then_some((path, copy))
    };
    let in_the_way: Vec<_> = git.paths_between(head, commit).await?.into_iter().filter_map(as_copied).collect();
    in_the_way.iter().try_for_each(|(path, _)| std::fs::remove_file(path))?;
    let moved = git.fast_forward(commit).await;
    for (path, content) in in_the_way.iter().filter(|(path, _)| moved.is_err() && !path.exists()) {
        std::fs::write(path, content)?;
    }
    moved.map_err(|error| {
        error.context("the check passed, but your checkout could not be moved, so nothing was changed")
    })
}
