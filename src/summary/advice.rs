//! What a job is doing, in a sentence, and the command to type next.

use super::Summary;
use crate::decide::timing::{self, Waiting};
use crate::decide::{advice, limits};
use crate::model::agents::Role;
use crate::model::change::Stage;
use crate::model::record::{BlockCause, Record, State};
use crate::model::schedule::WaitCause;
use crate::model::text::{count, moment, shell_word, some_of, span};
use crate::model::{Time, between};

pub(super) fn reason(record: &Record, is_held: bool, now: Time) -> String {
    if record.state() != State::Active {
        return record.changed.reason.to_string();
    }
    match (record.open_attempt(), timing::waiting_for(record, now)) {
        (Some(attempt), _) if is_held && attempt.slot.is_some() => {
            let tasks: Vec<_> = record.open_attempts().filter_map(|attempt| attempt.task.clone()).collect();
            format!("at work on {}: {}", count(tasks.len(), "task"), some_of(&tasks, 8))
        }
        (Some(attempt), _) if is_held => {
            format!("{} has run for {}", attempt.label(), span(between(attempt.started_at, now)))
        }
        (Some(attempt), _) => format!("the supervisor of {} is gone; the next wake closes it as lost", attempt.label()),
        _ if record.loaded.refusal.is_some() => "its job file was refused, so it cannot wake".into(),
        (_, Waiting::ForJob(predecessor)) => format!("waiting for the job {predecessor} to be done"),
        (_, Waiting::Until(wait)) => format!("waiting until {}: {}", moment(wait.until), wait.reason),
        _ if is_held => work_in_hand(record).unwrap_or("being measured".into()),
        _ if timing::overdue_since(record, now).is_some() => "overdue: no run, tick or serve has come for it".into(),
        (_, Waiting::ForCheck) => work_in_hand(record).unwrap_or("its last attempt has yet to be measured".into()),
        (_, Waiting::ForEvent) => "waiting for an event".into(),
        _ if record.round.is_closed() => "resting until its next wake".into(),
        _ => "waiting for its next wake".into(),
    }
}

/// What is to be done with work that is past its check.
fn work_in_hand(record: &Record) -> Option<String> {
    if let Some(owed) = record.push_owed() {
        return Some(format!("{} is to be pushed", owed.branch));
    }
    let change = record.changes().min_by_key(|change| change.id)?;
    let owed = match change.stage {
        Stage::Confirming { .. } => "checked in a fresh checkout",
        Stage::Reviewing { .. } => "reviewed",
        Stage::Landing { .. } => "landed",
        Stage::Merging { .. } => "merged with the job's branch",
        Stage::Discarding { .. } => "taken out of the tree",
        _ => return None,
    };
    Some(format!("{} is to be {owed}", change.subject))
}

/// What a person should know or do before they type the next command.
pub(super) fn before_the_next_command(record: &Record, now: Time) -> Option<String> {
    let name = shell_word(&record.name);
    match record.state() {
        State::Exhausted if limits::reached(record, now).is_none() => Some("the limit has been raised since".into()),
        State::Done if let Some(pull_request) = record.round.pull_request.opened() => {
            Some(format!("the work is in {}, which loopctl never merges", pull_request.url))
        }
        State::Done => record.branch_to_land().map(|branch| {
            format!(
                "that merges {branch} once its check has passed on the result; `loopctl diff {name}` shows the work"
            )
        }),
        State::Exhausted if record.settings.file.is_none() => Some(format!(
            "that starts the counts at 0; to keep them, `loopctl resume {name}` with --max-iterations or --max-cost"
        )),
        State::Exhausted => {
            Some(format!("that starts the counts at 0; to keep them, raise the limit and `loopctl resume {name}`"))
        }
        State::Stopped if let Some(block) = record.guard_behind_a_stop() => {
            Some(format!("that blocks the job first, since {}", block.reason))
        }
        _ => advice::on_a_block(record)?.1,
    }
}

pub(super) fn next_command(summary: &Summary, now: Time) -> String {
    let record = &summary.record;
    let about_job = |command: &str| format!("loopctl {command} {}", shell_word(&record.name));
    let about_file =
        |command: &str| Some(format!("loopctl {command} {}", shell_word(&summary.file.as_ref()?.to_string_lossy())));
    let waiting = timing::waiting_for(record, now);
    let special = match record.state() {
        _ if record.loaded.refusal.is_some() && !record.state().kill_flag() => about_file("validate"),
        _ if let Waiting::ForJob(predecessor) = waiting => Some(format!("loopctl status {}", shell_word(predecessor))),
        _ if record.settings.read_only && record.settings.file.is_none() => None,
        _ if waiting == Waiting::ForApproval => Some(about_job("approve")),
        _ if matches!(record.blocked_by(), Some(BlockCause::Tasks | BlockCause::SameFailure | BlockCause::Guard)) => {
            advice::on_a_block(record).map(|(command, _)| command)
        }
        State::Done if record.branch_to_land().is_some() => Some(about_job("land")),
        State::Done => Some(about_job("report")),
        State::Stopped => Some(about_job("reopen")),
        _ if limits::bars_resume(record, now).is_some() => Some(about_job("reopen")),
        State::Active if summary.queued => Some(about_job("status")),
        State::Active if summary.owner.is_some() => Some(about_job("logs -f")),
        State::Active => match record.next.wait().map(|wait| wait.cause) {
            Some(WaitCause::CheckFailing) => about_file("check"),
            _ if summary.overdue_since.is_some() => None,
            Some(WaitCause::Backoff) if record.last(Role::Work).is_some_and(|attempt| attempt.error.is_some()) => {
                Some(about_job("logs"))
            }
            _ if summary.next_wake.is_some_and(|at| at <= now) => None,
            _ => Some(about_job("why")),
        },
        _ => Some(about_job("resume")),
    };
    special.unwrap_or_else(|| record.settings.run_command.clone())
}
