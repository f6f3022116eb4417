//! Where an attempt's edits in the user's checkout end, when no check has read the checkout after it.

use std::time::{Duration, SystemTime};

use crate::decide::Checked;
use crate::engine::host::host_name;
use crate::engine::step::Context;
use crate::engine::step::tree::Contents;
use crate::git::{self, Depth, Reading, WorkFolder};
use crate::model::agents::Attempt;
use crate::model::change::{Company, FolderState};
use crate::model::record::LaneId::Own;
use crate::model::record::Record;
use crate::workspace::StateFolder;

/// The latest attempt in the user's checkout, unless it is on record what that has left.
pub fn unread_attempt(record: &Record) -> Option<&Attempt> {
    let attempt = record.lanes[Own].attempt.as_ref().filter(|_| !record.settings.git.worktree)?;
    (attempt.snapshot.is_some() && attempt.left.is_none() && attempt.tree_after.is_none()).then_some(attempt)
}

/// When the last of the attempt's processes was seen. Of another host's, nothing is known but that they are gone.
pub fn end_of(attempt: &Attempt, record: &Record, state: &StateFolder) -> SystemTime {
    let (seen, started) = (state.lock(record).last_activity(), SystemTime::from(attempt.started_at));
    let ran_here = attempt.supervisor.ends_with(&format!(" on {})", host_name()));
    seen.filter(|seen| *seen >= started || ran_here).map_or_else(SystemTime::now, |seen| seen.max(started))
}

/// `reading` without what the user has done since a crash, for someone who only looks.
pub async fn as_the_job_left_it(
    folder: &WorkFolder<'_>,
    reading: Reading,
    record: &Record,
    state: &StateFolder,
) -> git::Result<Reading> {
    /// An agent that is still running was seen less than this ago.
    const SEEN_EVERY: Duration = Duration::from_secs(1);
    let Some(attempt) = unread_attempt(record) else { return Ok(reading) };
    let ended = end_of(attempt, record, state) + SEEN_EVERY;
    Ok(folder.as_it_stood(&reading, &before(attempt, record), ended).await?.0)
}

fn before(attempt: &Attempt, record: &Record) -> FolderState {
    let branch = record.change(Own).and_then(|change| change.base.branch.clone());
    FolderState { branch, ..attempt.folder_before() }
}

/// What the latest attempt has left. If it `ended` some time ago, what has changed since is the user's.
pub async fn read_what_is_left(context: &Context<'_>, ended: Option<SystemTime>) -> Option<Checked> {
    let (record, mut unsure) = (context.record, Vec::new());
    let (change, attempt) = record.change(Own).zip(unread_attempt(record))?;
    if let Some(ended) = ended {
        let (folder, reading) = context.read_git_folder(Depth::Routine).await.ok()?;
        let (then, paths) = folder.as_it_stood(&reading, &before(attempt, record), ended).await.ok()?;
        context.keep_for_next_step(Contents::InGit(Box::new(folder), Box::new(then)));
        unsure = paths;
    }
    let left = context.read_after_check(change, FolderState::default(), false).await.ok()?;
    unsure.truncate(20);
    Some(Checked { shared_with: left.shared_with.or((!unsure.is_empty()).then_some(Company::Unknown(unsure))), ..left })
}
