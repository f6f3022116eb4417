//! Moving work between a job's branch and the worktrees of its slots.
//!
//! Files are changed only as a restore changes them, so each move can be made again after a crash, and
//! whatever git does not hold is set aside and not overwritten.

use std::path::PathBuf;

use super::repository::read_line;
use super::{GitError, Place, Reading, Restored, Result, Target, WorkFolder};
use crate::model::change::{FolderState, Saved};
use crate::model::merge_queue::PlannedMerge;

impl WorkFolder<'_> {
    fn own_branch(&self) -> Option<String> {
        if let Place::Worktree { branch } = &self.place { Some(branch.clone()) } else { None }
    }

    /// Puts the work of `tree` in place of that of `current`, on top of the commit `head`.
    async fn move_to(&self, saved: &Saved, current: &str, tree: &str, head: &str) -> Result<Restored> {
        let edits = self.work_between(current, tree).await?;
        self.restore(saved, &Target { edits, branch: self.own_branch(), head: Some(head.into()), unstage: None }).await
    }

    /// Puts the work of an `earlier` reading in place of that of the `saved` one.
    pub async fn return_to(&self, saved: &Saved, reading: &Reading, earlier: &Reading) -> Result<Restored> {
        self.move_to(saved, &reading.work, &earlier.work, earlier.status.head.as_deref().unwrap_or("HEAD")).await
    }

    /// Describes an existing commit as a [`Saved`], where it holds all the work and nothing more needs saving.
    fn as_saved(&self, name: &str, commit: &str) -> Saved {
        Saved {
            reference: format!("{}/{name}-{commit:.7}", self.refs),
            state: FolderState::at_commit("", Some(commit.into())),
        }
    }

    /// Makes a slot stand at `tip`. Gives the ref that holds whatever work it had that `tip` lacks.
    pub async fn reset_to(&self, reading: &Reading, tip: &str) -> Result<(Option<String>, Restored)> {
        let has_edits = reading.status.entries.iter().any(|entry| self.is_work(&entry.path));
        let is_on_its_branch = reading.status.branch == self.own_branch();
        let (saved, reference) = match reading.status.head.as_deref().filter(|_| !has_edits && is_on_its_branch) {
            Some(head) if head == tip => return Ok(Default::default()),
            Some(head) if self.git.is_ancestor(head, tip).await? => (self.as_saved("slot", head), None),
            _ => {
                let saved = self.save(reading, "left-in-slot/work", "Left in a slot between two tasks").await?;
                (saved.clone(), Some(saved.reference))
            }
        };
        Ok((reference, self.move_to(&saved, &reading.everything, tip, tip).await?))
    }

    /// Works out the merge of the slot's work, begun on `base`, with `onto`. It saves the slot, and changes no file.
    pub async fn plan_merge(&self, reading: &Reading, base: &str, onto: &str, name: &str) -> Result<PlannedMerge> {
        let saved = self.save(reading, &format!("before-merge/{name}"), "Before a merge with the job's branch").await?;
        // An agent may have merged or rebased by itself, and then edited what it got.
        let mut parents = vec![base.into()];
        if let Some(head) = reading.status.head.as_deref().filter(|head| *head != base) {
            parents.extend(self.git.merge_base(head, onto).await?.filter(|common| **common != *base));
        }
        let work = self.commit_tree(&reading.work, parents, "The work to merge").await?;
        let (tree, conflicts) = self.merge_commits(onto, &work).await?;
        Ok(PlannedMerge { saved, onto: onto.into(), tree, conflicts })
    }

    pub async fn put_merge_in_place(&self, PlannedMerge { saved, onto, tree, .. }: &PlannedMerge) -> Result<Restored> {
        let restored = self.move_to(saved, saved.state.snapshot.as_deref().unwrap_or(onto), tree, onto).await?;
        // Only the index can say that an ignored or a large file is part of the work, or that a file no longer is.
        let work = self.work_between(onto, tree).await?;
        self.git.stage(None, work.into_iter().map(|it| (it.path, it.new)).collect(), onto).await?;
        Ok(restored)
    }

    /// Names the commit that the files of the job's own worktree stand at, while its branch is ahead of them.
    fn behind_marker(&self) -> PathBuf {
        self.git.repository.git_dir.join("loopctl-behind")
    }

    /// For the job's own worktree: moves its branch from `tip` to `commit`, which is the landing, and then its files.
    pub async fn advance(&self, tip: &str, commit: &str) -> Result<Restored> {
        let branch = self.own_branch().unwrap_or_default();
        let repository = &self.git.repository;
        let is_on_its_branch = read_line(&repository.git_dir.join("HEAD"))
            .is_some_and(|head| head.ends_with(&format!("refs/heads/{branch}")) || head.ends_with("/.invalid"));
        if !is_on_its_branch || self.git.operation_in_progress().await?.is_some() {
            let advice = "finish what you are doing there, and return to the job's branch";
            return Err(GitError::needs_person(format!("{} is not at rest; {advice}", repository.top.display())));
        }
        crate::files::replace(&self.behind_marker(), tip.as_bytes())?;
        self.move_branch(&branch, tip, commit, "landed").await?;
        self.follow(tip, commit).await
    }

    pub fn is_behind(&self) -> bool {
        self.behind_marker().exists()
    }

    /// Finishes an [`Self::advance`] that was cut off. Otherwise the old files would pass for someone's edits, and land.
    pub async fn catch_up(&self) -> Result<Restored> {
        let Some(old) = read_line(&self.behind_marker()) else { return Ok(Restored::default()) };
        let tip = self.git.tip_of(&self.own_branch().unwrap_or_default()).await?;
        self.follow(&old, tip.as_deref().unwrap_or(&old)).await
    }

    async fn follow(&self, old: &str, new: &str) -> Result<Restored> {
        let differences = self.git.differences(old, new).await?;
        let edits: Vec<_> = differences.iter().filter(|it| self.is_work(&it.path)).cloned().collect();
        let restored = self.restore_files(&self.as_saved("landed", old), &edits).await?;
        self.git.stage(None, differences.into_iter().map(|it| (it.path, it.new)).collect(), new).await?;
        std::fs::remove_file(self.behind_marker())?;
        Ok(restored)
    }

    /// True when `commit` is the landing of this very reading on `base`, which a crash kept out of the ledger.
    pub async fn has_landed_as(&self, reading: &Reading, base: &str, commit: &str) -> Result<bool> {
        Ok(reading.status.head.as_deref() == Some(commit)
            && self.git.commit_named(&format!("{commit}^")).await?.as_deref() == Some(base)
            && self.work_between(&reading.work, commit).await?.is_empty())
    }
}
