//! What a job is doing, in a sentence, and the command to type next.

use super::Summary;
use crate::decide::timing::{self, Waiting};
use crate::decide::{limits, questions};
use crate::model::agents::Role;
use crate::model::change::Stage;
use crate::model::question::QuestionKind;
use crate::model::record::{Record, State};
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
        Stage::Receiving { .. } => "merged into the work folder",
        Stage::Discarding { .. } => "taken out of the tree",
        _ => return None,
    };
    Some(format!("{} is to be {owed}", change.subject))
}

/// The command to type next, and what it does. A page that has not arrived holds no work up, so it does not count.
pub(super) fn next(summary: &Summary, now: Time) -> (String, Option<String>) {
    let record = &summary.record;
    let is_on_the_work = summary.questions.first().is_some_and(|it| it.kind != QuestionKind::Page);
    if summary.questions.first().is_some_and(|it| it.kind == QuestionKind::Doubt) {
        let task = summary.questions[0].task.as_ref().map(|task| format!(" --task {}", shell_word(task)));
        let command = format!("loopctl diff {}{}", shell_word(&record.name), task.unwrap_or_default());
        return (command, Some("Read the work, and then answer".into()));
    }
    if let Some((command, does)) = questions::usual_answer(record, &summary.questions).filter(|_| is_on_the_work) {
        return (command, Some(does));
    }
    let name = shell_word(&record.name);
    let about_job = |command: &str| format!("loopctl {command} {name}");
    let command = match (record.state(), timing::waiting_for(record, now)) {
        (_, Waiting::ForJob(predecessor)) => format!("loopctl status {}", shell_word(predecessor)),
        _ if record.settings.read_only && record.settings.file.is_none() => record.settings.run_command.clone(),
        (State::Done, _) if let Some(branch) = record.branch_to_land() => {
            let does =
                format!("Merge {branch} once its check has passed on the result; `loopctl diff {name}` shows the work");
            return (about_job("land"), Some(does));
        }
        (State::Done, _) => {
            let opened = record.round.pull_request.opened();
            return (
                about_job("report"),
                opened.map(|it| format!("The work is in {}, which loopctl never merges", it.url)),
            );
        }
        (State::Stopped, _) => {
            let guard =
                record.guard_behind_a_stop().map(|it| format!(". That blocks the job first, since {}", it.reason));
            let does = format!("Start a new round, with the whole budget again{}", guard.unwrap_or_default());
            return (about_job("reopen"), Some(does));
        }
        _ if limits::bars_resume(record, now).is_some() => about_job("reopen"),
        (State::Active, _) if summary.queued => about_job("status"),
        (State::Active, _) if summary.owner.is_some() => about_job("logs -f"),
        (State::Active, _) => {
            let has_failed = record.last(Role::Work).is_some_and(|attempt| attempt.error.is_some());
            match record.next.wait().map(|wait| wait.cause) {
                Some(WaitCause::Backoff) if has_failed && summary.overdue_since.is_none() => about_job("logs"),
                _ if summary.next_wake.is_some_and(|at| at <= now) => record.settings.run_command.clone(),
                _ => about_job("why"),
            }
        }
        _ => about_job("resume"),
    };
    (command, None)
}
