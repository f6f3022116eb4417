//! What an attempt, a task or a round changed, as a patch. The ledger names the trees, and git has them until it expires them.

pub use crate::git::PatchForm;

use crate::engine;
use crate::git::{Depth, GitError, WorkFolder};
use crate::ledger::{Ledger, LedgerError};
use crate::model::agents::{Attempt, Role};
use crate::model::change::{FolderState, Stage, Tree};
use crate::model::record::{LaneId, Record, State};
use crate::model::secrets::name_secrets;
use crate::model::{CommitId, TaskId};
use crate::process::Cancel;
use crate::workspace::StateFolder;

pub enum Work<'a> {
    Attempt(u32),
    Task(&'a TaskId),
    Round,
}

pub struct Diff {
    pub text: String,
    /// How many bytes lay past the limit.
    pub cut_bytes: u64,
    /// What the reader should know of it.
    pub note: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Ledger(#[from] LedgerError),
    /// Says why there is nothing to show.
    #[error("{0}")]
    Unknown(String),
}

impl From<GitError> for Error {
    fn from(error: GitError) -> Self {
        Self::Unknown(error.message)
    }
}

#[derive(Clone, Copy, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum LineKind {
    File,
    Hunk,
    Added,
    Removed,
    Context,
}

pub fn kind_of(line: &str) -> LineKind {
    match line.as_bytes() {
        _ if ["diff ", "+++ ", "--- "].iter().any(|start| line.starts_with(start)) => LineKind::File,
        [b'+', ..] => LineKind::Added,
        [b'-', ..] => LineKind::Removed,
        [b'@', ..] => LineKind::Hunk,
        _ => LineKind::Context,
    }
}

/// Two names that git knows. No end means the work folder as it stands.
struct Ends {
    old: Option<CommitId>,
    new: Option<String>,
    note: Option<String>,
    /// Whose work folder that is.
    lane: LaneId,
}

pub async fn of(
    ledger: &Ledger,
    state: &StateFolder,
    record: &Record,
    work: Work<'_>,
    form: PatchForm,
) -> Result<Diff, Error> {
    let is_shared = matches!(work, Work::Round) && !record.settings.git.worktree;
    let Ends { old, new, note, lane } = match work {
        Work::Attempt(number) => of_attempt(ledger, record, number).await?,
        Work::Task(id) => of_task(ledger, record, id).await?,
        Work::Round => of_round(ledger, record).await?,
    };
    let unknown = |why: &str| Error::Unknown(why.to_owned());
    let old = old.ok_or_else(|| unknown("no tree was saved before that work; only a job in git has diffs"))?;
    let no_guardian = |error: engine::Error| unknown(&error.to_string());
    let (guardian, cancel) = (engine::guardian_for_git(&record.settings).map_err(no_guardian)?, Cancel::default());
    // A folder of its own for git's index, since the job may be at work.
    let scratch = engine::Scratch::new_in(&state.0).map_err(GitError::from)?;
    let folder = engine::folder_to_read(ledger, state, record, lane, &guardian, &cancel, scratch.path());
    let folder = folder.ok_or_else(|| unknown("the job's repository is not on this host"))?;
    let new = match new {
        Some(new) => new,
        None => as_it_stands(&folder, record, state).await?,
    };
    for name in [old.as_str(), &new] {
        if !folder.git.has_tree(name).await? {
            return Err(unknown("git has expired that tree, or this host has another clone of the repository"));
        }
    }
    let mut trees = [old.to_string(), new];
    if is_shared {
        let attempts = ledger.attempts(&record.name, Role::Work, u32::MAX, record.round.attempts).await?;
        let now = FolderState {
            tree: Some(Tree { id: Some(trees[1].as_str().into()), ..Tree::default() }),
            ..FolderState::default()
        };
        trees = folder.trees_around(&Attempt::periods(&attempts, None), &now).await?.map(|tree| tree.to_string());
    }
    let (text, cut_bytes) = folder.patch_as(form, &trees[0], &trees[1]).await?;
    Ok(Diff { text: name_secrets(&text).into_owned(), cut_bytes, note })
}

/// Once its worktree is removed, a job's work is what its branch holds.
async fn as_it_stands(folder: &WorkFolder<'_>, record: &Record, state: &StateFolder) -> Result<String, Error> {
    if record.settings.git.worktree && folder.place == crate::git::Place::Checkout {
        let tip = folder.git.tip_of(&crate::git::job_branch(&record.name)).await?;
        let landed = record.round.last_landing.as_ref().map(|landing| landing.at.commit.clone());
        return tip
            .or(landed)
            .map(|tip| tip.to_string())
            .ok_or_else(|| Error::Unknown("the job's worktree and its branch are gone".into()));
    }
    let reading =
        folder.read(Depth::Routine).await?.ok_or_else(|| Error::Unknown("git ignores the work folder".into()))?;
    Ok(engine::as_the_job_left_it(folder, reading, record, state).await?.everything().to_string())
}

async fn attempt(ledger: &Ledger, record: &Record, number: u32) -> Result<Option<Attempt>, Error> {
    Ok(ledger.attempt(&record.name, Role::Work, number).await?.map(|(attempt, _)| attempt))
}

async fn of_attempt(ledger: &Ledger, record: &Record, number: u32) -> Result<Ends, Error> {
    let latest = record.attempts_ever();
    let missing = || Error::Unknown(format!("there is no attempt {number} on record; the latest is {latest}"));
    let made = attempt(ledger, record, number).await?.ok_or_else(missing)?;
    let mut note = made.reverted.then(|| "This attempt was reverted.".to_owned());
    let mut new = made.tree_after.map(|tree| tree.to_string());
    let is_last_in_its_slot = |slot| record.lanes[LaneId::Slot(slot)].attempt.as_ref().filter(|it| it.number == number);
    if new.is_none() && made.slot.is_some_and(|slot| is_last_in_its_slot(slot).is_none()) {
        return Err(Error::Unknown("no tree was saved after that attempt".into()));
    }
    if new.is_none() && number < latest && made.slot.is_none() {
        new = attempt(ledger, record, number + 1).await?.and_then(|next| Some(next.snapshot?.to_string()));
        note =
            Some("No check read the tree after this attempt, so this is all that changed until the next one.".into());
        new.as_ref().ok_or_else(|| Error::Unknown("no tree was saved after that attempt".into()))?;
    }
    Ok(Ends { old: made.snapshot, new, note, lane: LaneId::of(made.slot) })
}

async fn of_task(ledger: &Ledger, record: &Record, id: &TaskId) -> Result<Ends, Error> {
    let mut changes = ledger.changes_to_tasks(record).await?;
    changes.retain(|change| change.subject.task() == Some(id) && change.first_attempt.is_some());
    let no_work = || Error::Unknown(format!("no work on a task {:?} is on record", id.as_str()));
    let change = changes.pop().ok_or_else(no_work)?;
    let (new, note) = match &change.stage {
        Stage::Discarded { saved_as: Some(saved), .. } => {
            (Some(saved.clone()), Some(format!("This work was taken out of the tree, and is saved as {saved}.")))
        }
        Stage::Landed { .. } | Stage::Discarded { .. } => {
            (change.tree.as_ref().and_then(|tree| tree.id.as_deref()).map(String::from), None)
        }
        _ => (None, Some("This work has not been accepted yet.".into())),
    };
    Ok(Ends { lane: change.lane(), old: change.base.snapshot, new, note })
}

async fn of_round(ledger: &Ledger, record: &Record) -> Result<Ends, Error> {
    if record.round.attempts == 0 {
        return Err(Error::Unknown("no attempt has been made in this round".into()));
    }
    let first = attempt(ledger, record, record.attempts_ever() + 1 - record.round.attempts).await?;
    let first = first.ok_or_else(|| Error::Unknown("the round's first attempt was pruned; name an attempt".into()))?;
    // What people have done in a checkout since the job was done is none of its work.
    let new =
        if record.state() == State::Done { record.round.evidence.tree.as_deref().map(String::from) } else { None };
    let is_in_slots = record.changes().any(|change| change.lane() != LaneId::Own);
    let note =
        is_in_slots.then(|| "This leaves out the tasks that have not landed; `--task` shows one of those.".into());
    Ok(Ends { old: first.snapshot, new, note, lane: LaneId::Own })
}
