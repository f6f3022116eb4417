//! Returning a job's tree to where it stood before an attempt.

use std::path::{Path, PathBuf};

use super::{Error, Operator};
use crate::decide::Refusal;
use crate::git::{Depth, Place, Reading, Restored, Target, WorkFolder};
use crate::model::CommitId;
use crate::model::agents::{Attempt, Role};
use crate::model::record::LaneId::Own;
use crate::model::record::{BlockCause, Record};
use crate::model::text::{self, Prose};

/// What a recovery would do, for the operator to agree to.
pub struct Recovery {
    pub attempt: Attempt,
    /// Such as `delete notes.txt`.
    pub files: Vec<String>,
    pub commits: Vec<Prose>,
    /// The files that git is told not to look at, which were not saved and so cannot be restored.
    pub overlooked: Vec<String>,
    /// The files that stay as they are, since they also hold someone else's edits.
    pub mixed: Vec<String>,
    /// Where HEAD is now.
    pub head: Option<CommitId>,
    /// The snapshot to go back to.
    pub snapshot: CommitId,
    reading: Reading,
    target: Target,
}

impl Recovery {
    /// The git tree of the work folder as it is now.
    pub fn tree(&self) -> &str {
        self.reading.everything()
    }

    /// `file` is an absolute path.
    pub fn changes_file(&self, folder: &WorkFolder<'_>, file: &Path) -> bool {
        self.target.changes_file(folder, file)
    }
}

fn refusal(reason: String) -> Error {
    Refusal(reason).into()
}

fn by_hand(snapshot: &str) -> String {
    format!("`git restore --source {snapshot:.12} -- PATH` brings single files back")
}

async fn read(folder: &WorkFolder<'_>) -> Result<Reading, Error> {
    folder.read(Depth::Whole).await?.ok_or_else(|| refusal("git ignores the work folder, so no tree was saved".into()))
}

impl Operator<'_> {
    pub async fn plan_recovery(
        &self,
        record: &Record,
        folder: &WorkFolder<'_>,
        to: Option<u32>,
    ) -> Result<Recovery, Error> {
        let (name, number) = (&record.name, to.unwrap_or(record.attempts_ever()));
        let attempt = self.ledger.attempt(name, Role::Work, number).await?.map(|(attempt, _)| attempt);
        let attempt = attempt.ok_or_else(|| {
            refusal(format!("{name} has no attempt {number} on record; see `loopctl history {name}`"))
        })?;
        if attempt.slot.is_some() || record.changes().any(|change| change.lane() != Own) {
            return Err(refusal(format!(
                "{name} runs its tasks side by side, so no one tree stood before attempt {number}; each task is one commit \
                 on its branch, which `git revert` undoes, and `loopctl diff {name} {number}` shows the attempt"
            )));
        }
        let snapshot =
            attempt.snapshot.clone().ok_or_else(|| refusal(format!("no tree was saved before attempt {number}")))?;
        if folder.git.commit_named(&snapshot).await?.is_none() {
            return Err(refusal(format!("git has expired the tree from before attempt {number}; choose a later one")));
        }
        let reading = read(folder).await?;
        if folder.place == Place::Checkout {
            refuse_harm_to_others(record, folder, &attempt, &reading).await?;
            if let Some(branch) =
                folder.branch_of(&snapshot).await?.filter(|it| reading.status.branch.as_ref() != Some(it))
            {
                let switch = format!("git switch {}", text::shell_word(&branch));
                return Err(refusal(format!("attempt {number} began on another branch; `{switch}` first")));
            }
        }
        let head = reading.status.head.clone();
        let mut target =
            folder.target(reading.everything(), &snapshot, attempt.head_before.as_ref(), &kept(record)).await?;
        let mut mixed = Vec::new();
        if folder.place == Place::Checkout {
            let attempts =
                self.ledger.attempts(name, Role::Work, u32::MAX, record.attempts_ever() + 1 - number).await?;
            let periods = Attempt::periods(&attempts, reading.status.branch.as_ref());
            let narrowed = folder.narrow(target, &periods, &reading.state(None), &kept(record)).await?;
            (target, mixed) =
                narrowed.map_err(|why| refusal(format!("{why}; use `git revert`, or {}", by_hand(&snapshot))))?;
        }
        let commits = folder.git.commits_between(target.head.as_deref(), head.as_deref()).await?;
        let overlooked = folder.overlooked_files().await?;
        Ok(Recovery {
            files: target.describe(folder),
            attempt,
            commits,
            overlooked,
            mixed,
            head,
            snapshot,
            reading,
            target,
        })
    }

    /// Saves the tree first, and gives the ref that holds it. The caller holds the job's lock.
    pub async fn recover(
        &self,
        record: &Record,
        folder: &WorkFolder<'_>,
        recovery: &Recovery,
    ) -> Result<(String, Restored), Error> {
        let Recovery { attempt, target, .. } = recovery;
        // The operator may have taken minutes to answer.
        let reading = read(folder).await?;
        if reading.everything() != recovery.reading.everything() || reading.status.head != recovery.head {
            return Err(refusal(
                "the tree has changed since that list was made, so nothing was done; run this again".into(),
            ));
        }
        let name = format!("recovered/{}", self.now.format("%Y%m%dT%H%M%S"));
        let saved = folder.save(&reading, &name, &format!("Before going back to attempt {}", attempt.number)).await?;
        let earlier = match attempt.change {
            Some(id) => self.ledger.closed_change(&record.name, id).await?.map(|closed| closed.change),
            None => None,
        };
        // The ledger is updated before the files. After a crash in between, a task that is wrongly open only costs an
        // attempt, whereas one that is wrongly done would never be redone.
        self.amend_with_tasks(record, |draft| draft.take_back(attempt.number, earlier, &saved.reference, self.now))
            .await?;
        let restored = folder.restore(&saved, target).await?;
        Ok((saved.reference, restored))
    }
}

/// The job file stays as the operator has it now, unless it is an agent that has changed or deleted it.
fn kept(record: &Record) -> Vec<PathBuf> {
    let is_the_operators = |file: &PathBuf| file.exists() && !record.is_blocked_by(BlockCause::Guard);
    Vec::from_iter(record.settings.file.clone().filter(is_the_operators))
}

/// In the user's checkout, loopctl rewrites no operation in progress and no other job's work.
async fn refuse_harm_to_others(
    record: &Record,
    folder: &WorkFolder<'_>,
    attempt: &Attempt,
    reading: &Reading,
) -> Result<(), Error> {
    let number = attempt.number;
    let by_hand = by_hand(attempt.snapshot.as_deref().unwrap_or_default());
    if let Some(operation) = folder.operation_in_progress(reading) {
        return Err(refusal(format!("{operation} is in progress; finish it or abort it first")));
    }
    if let Some(other) = folder.other_job_since(&record.uid, attempt.started_at) {
        return Err(refusal(format!("the job {other} has worked here since attempt {number} began; {by_hand}")));
    }
    Ok(())
}
