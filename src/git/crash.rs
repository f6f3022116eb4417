//! How a checkout stood when its agent ended, worked out afterwards from the times of its files.
//!
//! After a crash nothing has read the checkout at that moment, and the user may have worked in it for a day.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, SystemTime};

use super::{Reading, Result, WorkFolder, yield_if_needed};
use crate::model::change::FolderState;
use crate::model::{CommitId, Fingerprint};

fn changed_at(file: &Metadata) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::new(file.ctime().max(0) as u64, file.ctime_nsec() as u32)
}

impl WorkFolder<'_> {
    /// The `reading` without what was done after `ended`, and the paths that the agent may have changed as well.
    /// `before` is the checkout as the attempt began.
    pub async fn as_it_stood(
        &self,
        reading: &Reading,
        before: &FolderState,
        ended: SystemTime,
    ) -> Result<(Reading, Vec<String>)> {
        let (mut later, mut unsure) = (Vec::new(), Vec::new());
        for edit in self.work_between(before.snapshot.as_deref().unwrap_or_default(), &reading.work).await? {
            yield_if_needed().await;
            // A deletion leaves its time on the folder.
            let file = self.absolute(&edit.path);
            let Some(found) = file.ancestors().find_map(|it| it.symlink_metadata().ok()) else { continue };
            if changed_at(&found) > ended {
                if edit.old.is_some() || !found.created().is_ok_and(|at| at > ended) {
                    unsure.push(self.shown(&edit.path));
                }
                later.push((edit.path, edit.old));
            }
        }
        let mut then = reading.clone();
        if !later.is_empty() {
            then.status.entries.retain(|entry| later.iter().all(|(path, _)| *path != entry.path));
            then.everything = self.tree_with(&reading.everything, later.clone()).await?;
            then.work = self.tree_with(&reading.work, later).await?;
            then.fingerprint = Fingerprint::of(&*then.work);
        }
        let log = ["logs/HEAD", "reftable/tables.list"]
            .iter()
            .find_map(|it| self.git.repository.git_dir.join(it).metadata().ok());
        if reading.status.head != before.head && log.is_none_or(|log| changed_at(&log) > ended) {
            match self.head_at(before, ended).await? {
                Some(head) if before.branch.is_none() || before.branch == reading.status.branch => {
                    then.status.head = Some(head)
                }
                _ => unsure.push("HEAD".into()),
            }
        }
        Ok((then, unsure))
    }

    /// The last commit that was made by then, if the branch has only grown since `before`.
    async fn head_at(&self, before: &FolderState, ended: SystemTime) -> Result<Option<CommitId>> {
        let (Some(start), Some(head)) = (&before.head, self.git.head().await?) else { return Ok(None) };
        if !self.git.is_ancestor(start, &head).await? {
            return Ok(None);
        }
        // Commits have whole seconds. One of that very second counts as the user's, which takes nothing out.
        let seconds = ended.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs().saturating_sub(1);
        let (until, range) = (format!("--until={seconds}"), format!("{start}..{head}"));
        let found =
            self.git.call(&["rev-list", "--max-count=1", "--first-parent", &until, &range, "--"]).text().await?;
        Ok(Some(if found.is_empty() { start.clone() } else { found.into() }))
    }
}
