//! What an attempt, a task or a round changed, as a patch. The ledger names the trees, and git has them until it expires them.

pub use crate::git::PatchForm;

use crate::engine;
use crate::git::{self, ChangedFile, Depth, Git, GitError, UsersBranch, WorkFolder};
use crate::ledger::{Ledger, LedgerError};
use crate::model::agents::{Attempt, Role};
use crate::model::change::{Change, FolderState, Stage, Tree};
use crate::model::record::{LaneId, Record, State};
use crate::model::secrets::name_secrets;
use crate::model::{CommitId, TaskId};
use crate::process::Cancel;
use crate::workspace::StateFolder;

const IN_SLOTS: &str = "This leaves out the tasks that have not landed; `--task` shows one of those.";

pub enum Work<'a> {
    Attempt(u32),
    Task(&'a TaskId),
    /// With a worktree, all that `land` would merge, whatever the round.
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

/// Each line of a patch with its kind, and with what a terminal or a page would hide of it made visible.
pub fn lines_of(patch: &str) -> impl Iterator<Item = (LineKind, String)> {
    let mut is_in_a_hunk = false;
    patch.split_terminator('\n').map(move |line| {
        let kind = match line.as_bytes() {
            [b'@', b'@', ..] => LineKind::Hunk,
            [b'+', ..] if is_in_a_hunk => LineKind::Added,
            [b'-', ..] if is_in_a_hunk => LineKind::Removed,
            [] | [b' ' | b'\\', ..] => LineKind::Context,
            _ => LineKind::File,
        };
        is_in_a_hunk = matches!(kind, LineKind::Hunk) || (is_in_a_hunk && !matches!(kind, LineKind::File));
        (kind, visible(line))
    })
}

/// A change of only a tab or a line end would otherwise show as two equal lines.
fn visible(line: &str) -> String {
    let shown = |c: char| match c {
        '\t' => "→   ".into(),
        '\0'..' ' => char::from_u32(0x2400 + u32::from(c)).unwrap_or('?').to_string(),
        '\u{7f}'..='\u{a0}'
        | '\u{200b}'..='\u{200f}'
        | '\u{202a}'..='\u{202e}'
        | '\u{2066}'..='\u{2069}'
        | '\u{feff}' => format!("<U+{:04X}>", u32::from(c)),
        _ => c.to_string(),
    };
    if line.bytes().all(|byte| (b' '..0x7f).contains(&byte)) {
        line.to_owned()
    } else {
        line.chars().map(shown).collect()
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
    let patch = async |folder: &WorkFolder<'_>, [old, new]: [&str; 2]| folder.patch_as(form, old, new).await;
    let ((text, cut_bytes), note) = with_trees(ledger, state, record, work, patch).await?;
    Ok(Diff { text: name_secrets(&text).into_owned(), cut_bytes, note })
}

/// The files of [`Work::Round`], and for a job with a worktree how its branch stands to the user's.
pub async fn survey(
    ledger: &Ledger,
    state: &StateFolder,
    record: &Record,
) -> Result<(Vec<ChangedFile>, Option<UsersBranch>), Error> {
    let look = async |folder: &WorkFolder<'_>, [old, new]: [&str; 2]| {
        let mut branch = None;
        if let Some((checkout, head, tip)) = both_tips(folder, record).await? {
            let name = checkout.branch_at_rest().await.unwrap_or("HEAD".into());
            branch = folder.compare_branches(name, &head, &tip).await.ok();
        }
        Ok((folder.changed_files(old, new).await?, branch))
    };
    Ok(with_trees(ledger, state, record, Work::Round, look).await?.0)
}

/// The user's checkout, its HEAD, and what `land` would merge into that.
async fn both_tips<'a>(folder: &WorkFolder<'a>, record: &Record) -> git::Result<Option<(Git<'a>, CommitId, CommitId)>> {
    let Some(top) = crate::jobfile::git_top(&record.settings.workdir).filter(|_| record.settings.git.worktree) else {
        return Ok(None);
    };
    let checkout = folder.git.at(top);
    let mut head = checkout.head().await?;
    // The work may stand on commits of a pull request's base that the user has not pulled.
    if let Some(base) = record.round.pull_request.destination().and_then(|to| to.base_commit.as_ref()) {
        head = checkout.commit_named(base).await?.or(head);
    }
    let tips = head.zip(checkout.tip_of(&git::job_branch(&record.name)).await?);
    Ok(tips.map(|(head, tip)| (checkout, head, tip)))
}

/// `None` where the job has no branch, or the user's has all of it and nothing more is under way.
async fn of_branch(folder: &WorkFolder<'_>, record: &Record) -> Result<Option<Ends>, Error> {
    let Some((checkout, head, tip)) = both_tips(folder, record).await? else { return Ok(None) };
    let old = checkout.merge_base(&head, &tip).await?;
    let open = Vec::from_iter(record.changes().filter(|change| change.first_attempt.is_some()).map(Change::lane));
    let (new, note) = match open.first() {
        Some(LaneId::Own) => {
            (None, Some("This includes work that has not been accepted, which `land` would not merge."))
        }
        _ if old.as_ref() == Some(&tip) => return Ok(None),
        in_a_slot => (Some(tip.to_string()), in_a_slot.map(|_| IN_SLOTS)),
    };
    Ok(Some(Ends { old, new, note: note.map(Into::into), lane: LaneId::Own }))
}

/// Gives what `look` makes of the trees before and after `work`, and what the reader should know of that.
async fn with_trees<T>(
    ledger: &Ledger,
    state: &StateFolder,
    record: &Record,
    work: Work<'_>,
    look: impl AsyncFnOnce(&WorkFolder<'_>, [&str; 2]) -> git::Result<T>,
) -> Result<(T, Option<String>), Error> {
    let is_shared = matches!(work, Work::Round) && !record.settings.git.worktree;
    let ends = match work {
        Work::Attempt(number) => Some(of_attempt(ledger, record, number).await?),
        Work::Task(id) => Some(of_task(ledger, record, id).await?),
        Work::Round if is_shared => Some(of_round(ledger, record).await?),
        Work::Round => None,
    };
    let lane = ends.as_ref().map_or(LaneId::Own, |ends| ends.lane);
    let unknown = |why: &str| Error::Unknown(why.to_owned());
    let no_tree = || unknown("no tree was saved before that work; only a job in git has diffs");
    if ends.as_ref().is_some_and(|ends| ends.old.is_none()) {
        return Err(no_tree());
    }
    let no_guardian = |error: engine::Error| unknown(&error.to_string());
    let (guardian, cancel) = (engine::guardian_for_git(&record.settings).map_err(no_guardian)?, Cancel::default());
    // A folder of its own for git's index, since the job may be at work.
    let scratch = engine::Scratch::new_in(&state.0).map_err(GitError::from)?;
    let folder = engine::folder_to_read(ledger, state, record, lane, &guardian, &cancel, scratch.path());
    let folder = folder.ok_or_else(|| unknown("the job's repository is not on this host"))?;
    let Ends { old, new, note, .. } = match ends {
        Some(ends) => ends,
        None if let Some(ends) = of_branch(&folder, record).await? => ends,
        None => of_round(ledger, record).await?,
    };
    let old = old.ok_or_else(no_tree)?;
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
    Ok((look(&folder, [&trees[0], &trees[1]]).await?, note))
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
    let note = is_in_slots.then(|| IN_SLOTS.into());
    Ok(Ends { old: first.snapshot, new, note, lane: LaneId::Own })
}
