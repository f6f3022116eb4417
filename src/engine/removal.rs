//! Removing what a job leaves in the repository and beside it, for `land`, `rm` and `prune`.
//!
//! Each step is safe to repeat, and `rm` forgets the job last. So the same command finishes one that was cut off.

use std::path::PathBuf;

use super::branch::checkout_of;
use crate::engine::host::{Engine, Result, off_thread};
use crate::git::{self, Depth, GitError, Remains, Repository, Worktree};
use crate::model::Time;
use crate::model::merge_queue::MOST_SLOTS;
use crate::model::record::LaneId::{self, Own};
use crate::model::record::Record;
use crate::model::text::{slug, some_of};
use crate::process::{Cancel, Guardian};
use crate::workspace::leftovers;

/// Where to find what removed worktrees held, and the job's branch does not.
#[derive(Default)]
pub struct Kept {
    /// Such as for the notes, with that of the job's own worktree first.
    pub refs: Vec<String>,
    /// With the ignored files.
    pub folders: Vec<PathBuf>,
}

/// What stays in the repository of a job that was removed.
#[derive(Default)]
pub struct Traces {
    /// Unless HEAD has all of it.
    pub branch: Option<String>,
    /// Each holds work that is nowhere else.
    pub refs: Vec<String>,
    pub set_aside: Option<PathBuf>,
}

impl Engine {
    /// Removes the job's worktree and those of its slots. The caller holds the job's lock.
    pub async fn remove_worktrees(&self, record: &Record, guardian: &Guardian, cancel: &Cancel) -> Result<Kept> {
        let mut kept = Kept::default();
        // The job may have had a worktree and slots before its file was edited.
        let mut record = record.clone();
        record.settings.git.worktree = true;
        self.follow_move(&record, guardian, cancel).await?;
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
        let (top, branch) = (self.state.worktree_of(record, lane), git::branch_of(&record.name, lane));
        if Repository::at(&top).is_orphaned() {
            // Its repository is gone, so these may be the project's last files.
            let aside = self.state.job(record).set_aside().join(top.file_name().unwrap_or_default());
            std::fs::create_dir_all(self.state.job(record).set_aside())?;
            std::fs::rename(&top, &aside)?;
            kept.folders.push(aside);
        }
        let Ok(git) = checkout_of(record, guardian, cancel, Vec::new()) else { return Ok(()) };
        let Some(folder) = self.worktree_folder(record, lane, guardian, cancel) else {
            let is_in_use = lane == Own || record.lanes.ids().contains(&lane);
            if is_in_use && !top.exists() && git.has_claim(&git::job_branch(&record.name), &record.uid) {
                Worktree::new(git.clone(), &top).remains().clear_saved(&branch)?;
                let of_job = format!("refs/heads/{}", git::job_branch(&record.name));
                if let Some(tip) = git.tip_of(&branch).await?.filter(|_| lane != Own)
                    && git.is_ancestor(&tip, &of_job).await?
                {
                    git.delete_branch(&branch).await?;
                }
            }
            return Ok(());
        };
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
            let (ignored, checkout) = (folder.git.ignored_in(&top).await?, git.repository.top.clone());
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

    /// True where the job's refs may be another job's too, since their names differ only in what a ref cannot hold.
    async fn shares_its_refs(&self, record: &Record) -> Result<bool> {
        Ok(self
            .ledger
            .directory()
            .await?
            .iter()
            .any(|(name, _)| *name != record.name && slug(name) == slug(&record.name)))
    }

    /// The caller holds the job's lock, and has removed its worktrees.
    pub async fn remove_traces(&self, record: &Record, guardian: &Guardian, cancel: &Cancel) -> Result<Traces> {
        let folder = self.state.job(record).path().to_owned();
        off_thread(move || Remains::clear_all_in(&folder)).await?;
        let Ok(git) = checkout_of(record, guardian, cancel, Vec::new()) else { return Ok(Traces::default()) };
        let refs = if self.shares_its_refs(record).await? { Vec::new() } else { git.remove_refs(&record.name).await? };
        let mut branch = Some(git::job_branch(&record.name)).filter(|branch| git.has_claim(branch, &record.uid));
        if let Some(name) = &branch {
            let is_gone = match git.tip_of(name).await? {
                Some(tip) => git.is_ancestor(&tip, "HEAD").await? && git.delete_branch(name).await.is_ok(),
                None => true,
            };
            branch = branch.filter(|_| !is_gone);
        }
        Ok(Traces { branch, refs, set_aside: git.remove_files(&record.name, &record.uid) })
    }

    /// Lets git expire the job's snapshots from `before` then, unless an open change may still need them.
    pub async fn prune_refs(&self, record: &Record, before: Time, guardian: &Guardian) -> Result<()> {
        let cancel = Cancel::default();
        if let (Ok(git), false) = (checkout_of(record, guardian, &cancel, Vec::new()), record.has_changes())
            && !self.shares_its_refs(record).await?
        {
            git.prune_refs(&record.name, before).await?;
        }
        Ok(())
    }
}
