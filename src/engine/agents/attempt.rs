//! What an attempt needs before its row is committed.

use super::{Prepared, Readiness, brief, fitness, room_on_account, start_of};
use crate::decide::{Assignment, Start};
use crate::engine::belongings;
use crate::engine::step::tree::Contents;
use crate::engine::step::{Context, Failure};
use crate::git::{Depth, Kind, Place};
use crate::model::change::FolderState;
use crate::model::text;

pub async fn prepare(context: &Context<'_>, assignment: &Assignment) -> Result<Readiness, Failure> {
    let Context { engine, job, draft, record, guardian, cancel, .. } = *context;
    let agent = brief::agent_for(job, assignment);
    let account_left_usd = match room_on_account(context, assignment.seat, agent).await? {
        Ok(left) => left,
        Err(no_room) => return Ok(Readiness::NotReady(no_room)),
    };
    let not_started = |reason: String| Failure::passing(format!("no attempt was started, since {reason}"));
    if let Some(full) = [job.workdir(), context.folder.path()].into_iter().find(|it| crate::files::is_disk_full(it)) {
        return Err(Failure::no_room(format!("no attempt was started, since the disk of {} is full", full.display())));
    }
    // A crash may have left a fresh checkout behind, with the hidden check's files in it.
    if job.hidden_check.is_some()
        && let Ok(fresh) = context.fresh_checkout()
        && fresh.top.exists()
    {
        fresh.remove().await?;
    }
    let shortfall = Box::pin(fitness::compare_with_the_checkout(context, assignment)).await?;
    let events = engine.with_retry(|| engine.ledger.events(record)).await?;
    let mut brief = brief::gather(job, draft, assignment, &events, guardian, cancel).await.map_err(not_started)?;
    brief.cuts.extend(shortfall);
    if agent.input.is_some() {
        context.forget_reading();
    }
    let contents = context.read_folder(Depth::Routine).await?;
    if let Contents::InGit(folder, reading) = &contents
        && agent.prompt.is_some()
    {
        brief.briefing.git = folder.summary(&reading.status).await.ok();
    }
    let folder_state = snapshot(context, &contents, &mut brief.cuts).await?;
    let start = Start { last_event: brief.briefing.events.last, ..start_of(agent, folder_state) };
    let prompt = brief.compose(draft);
    Ok(Readiness::Ready(Box::new(Prepared {
        start,
        notes: brief.cuts,
        agent: agent.clone(),
        prompt,
        account_left_usd,
        plan: None,
        apart: None,
    })))
}

/// A job that may have to take its work out again starts no attempt without a snapshot. Any other does, with a note.
async fn snapshot(
    context: &Context<'_>,
    contents: &Contents<'_>,
    notes: &mut Vec<String>,
) -> Result<FolderState, Failure> {
    let not_saved = |cause: &str| format!("the tree could not be saved, so it cannot be recovered: {cause}");
    let mut state = contents.state();
    match contents {
        Contents::InGit(folder, reading) => {
            match folder.snapshot(reading, &format!("Before attempt {}", context.record.attempts_ever() + 1)).await {
                Ok(snapshot) => state.snapshot = Some(snapshot),
                Err(error) if context.job.settings.tracks_trees() || error.kind == Kind::NoRoom => {
                    return Err(error.context("the tree cannot be saved").into());
                }
                Err(error) => notes.push(not_saved(&error.message)),
            }
            match Box::pin(belongings::note(context, folder, reading)).await {
                Ok(note) => notes.extend(note),
                Err(error) if error.kind == Kind::NoRoom => {
                    return Err(error.context("your files cannot be copied").into());
                }
                Err(error) => notes.push(format!("your own files and branches are not watched: {}", error.message)),
            }
            let unsaved = folder.paths_over_allowance(reading);
            if !unsaved.is_empty() {
                let files = text::some_of(&unsaved, 3);
                notes.push(format!(
                    "the snapshot leaves out {files}, since snapshots have used their 64 MiB for this month"
                ));
            }
            // The base of a change is on the job's branch, wherever someone has left the worktree's HEAD.
            let opens_a_change =
                context.record.change(context.lane).is_none_or(|change| change.first_attempt.is_none());
            if let Place::Worktree { branch } = &folder.place
                && opens_a_change
                && reading.status.branch.as_ref() != Some(branch)
            {
                state.head = folder.git.tip_of(branch).await?;
            }
        }
        Contents::Unreadable(cause) => notes.push(not_saved(cause)),
        Contents::Hashed(_) | Contents::Unread => {}
    }
    Ok(state)
}
