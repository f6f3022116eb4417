//! Merging work from elsewhere into a work folder. The merge is worked out first, and no file changes until then.

use super::command::{fields, path_of};
use super::{GitError, Place, Reading, Restored, Result, WorkFolder};
use crate::model::TreeId;
use crate::model::change::FolderState;
use crate::model::command::Ending;
use crate::model::merge_queue::PlannedMerge;
use crate::model::question::KeptWork;

/// Git's exit code for options that it does not know.
const BAD_USAGE: i32 = 129;

impl WorkFolder<'_> {
    /// The result, with markers in the files that conflict, and those files.
    pub async fn merge_commits(&self, ours: &str, theirs: &str) -> Result<(TreeId, Vec<String>)> {
        let merge = ["merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ours, theirs];
        let output = self.git.call(&merge).config("merge.directoryRenames=false").output().await;
        let output = match output.ending {
            Ending::Exited(BAD_USAGE) => return Err(GitError::needs_person("a merge needs git 2.38 or later")),
            // It lists the tree, and then the files that conflict.
            Ending::Exited(1) if !output.stdout.is_empty() => output,
            _ => output.checked()?,
        };
        let mut listed = fields(&output.stdout);
        let tree = String::from_utf8_lossy(listed.next().unwrap_or_default()).as_ref().into();
        // The plan and the notes are no part of the work, so git takes them for deleted.
        Ok((tree, listed.map(path_of).filter(|path| self.is_work(path)).map(|path| self.shown(&path)).collect()))
    }

    /// `None` where git no longer has the work, or it would put conflict markers into the user's own checkout.
    pub async fn plan_return_of(&self, kept: &KeptWork, reading: &Reading) -> Result<Option<PlannedMerge>> {
        let (Some(base), Some(work)) = (&kept.change.base.snapshot, self.git.commit_named(&kept.saved_as).await?)
        else {
            return Ok(None);
        };
        let [before, after] = match self.place {
            Place::Checkout => {
                self.trees_around(&kept.change.footprint, &FolderState::at_commit("", Some(work))).await?
            }
            Place::Worktree { .. } => [self.git.tree_of(base).await?, self.git.tree_of(&work).await?],
        };
        let base = self.commit_tree(&before, Vec::new(), "Before the kept work").await?;
        let theirs = self.commit_tree(&after, vec![base.clone()], "The kept work").await?;
        let ours = self.commit_tree(&reading.everything, vec![base], "What has happened since").await?;
        let (tree, conflicts) = self.merge_commits(&ours, &theirs).await?;
        if self.place == Place::Checkout && !conflicts.is_empty() {
            return Ok(None);
        }
        let saved = self.save(reading, "before-merge/kept", "Before a task's kept work came back").await?;
        Ok(Some(PlannedMerge { saved, onto: reading.status.head.clone().unwrap_or_default(), tree, conflicts }))
    }

    /// For a worktree. It is to stand on a commit with both parents, which may have conflict markers, and is a draft.
    pub async fn plan_merge_of(&self, commit: &str, message: &str, reading: &Reading) -> Result<PlannedMerge> {
        let head = reading.status.head.clone().unwrap_or_default();
        let ours = self.commit_tree(&self.content(reading).await?.tree, vec![head.clone()], message).await?;
        let (tree, conflicts) = self.merge_commits(&ours, commit).await?;
        let onto = self.commit_tree(&tree, vec![head, commit.into()], message).await?;
        let saved = self.save(reading, "before-merge/work", "Before a merge with another branch").await?;
        Ok(PlannedMerge { saved, onto, tree, conflicts })
    }

    /// Safe to repeat. The user's index and HEAD stay as they are.
    pub async fn receive(&self, merge: &PlannedMerge) -> Result<Restored> {
        if self.place != Place::Checkout {
            return self.put_merge_in_place(merge).await;
        }
        let before = merge.saved.state.snapshot.as_deref().unwrap_or_default();
        self.restore_files(&merge.saved, &self.work_between(before, &merge.tree).await?).await
    }
}
