//! When a job is due.

use std::time::Duration;

use crate::decide::{Pace, limits, plan, pull_request};
use crate::model::record::{Record, State};
use crate::model::schedule::{Wait, WaitCause};
use crate::model::{Time, after};

/// What a job waits for while no agent of it runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Waiting<'a> {
    ForApproval,
    /// It is paused or has ended.
    ForOperator,
    /// The job that names it in `then`.
    ForJob(&'a str),
    /// A backoff or a limit.
    Until(&'a Wait),
    /// Work that is done has yet to be checked, or to land.
    ForCheck,
    ForSchedule(Time),
    ForEvent,
}

pub fn waiting_for(record: &Record, now: Time) -> Waiting<'_> {
    let awaits_approval = plan::awaits_approval(record) && !plan::awaits_plan_review(record);
    match (record.chain.awaits(), record.next.wait()) {
        (Some(predecessor), _) => Waiting::ForJob(predecessor),
        _ if record.state() == State::Paused && awaits_approval => Waiting::ForApproval,
        _ if !record.can_wake() => Waiting::ForOperator,
        (_, Some(wait)) if wait.until > now => Waiting::Until(wait),
        _ if record.next.step_at().is_some() => Waiting::ForCheck,
        _ => next_wake(record).map_or(Waiting::ForEvent, Waiting::ForSchedule),
    }
}

/// When the job next needs a process, or `None` if only an event or an operator can wake it.
pub fn next_wake(record: &Record) -> Option<Time> {
    if !record.can_wake() {
        return if record.is_over() { revert_due_at(record) } else { None };
    }
    let by_schedule = goes_by_schedule(record).then_some(record.scheduled);
    let by_event = record.inbox.has_news().then_some(record.inbox.waking_at);
    let ready = by_schedule.into_iter().chain(by_event).min();
    let ready = if record.chain.awaits().is_none() { ready } else { None };
    let ready = ready.map(|at| wait(record).map_or(at, |wait| wait.until.max(at)));
    let order = record.inbox.orders.first().map(|order| order.at);
    [record.next.step_at().or(ready), deadline(record), order].into_iter().flatten().min()
}

pub fn is_due(record: &Record, pace: Pace, now: Time) -> bool {
    if !record.can_wake() {
        return next_wake(record).is_some_and(|at| at <= now);
    }
    may_begin(record, pace, now) || must_recheck(record, now) || !record.inbox.orders.is_empty()
}

/// When an experiment that was given up is to be taken out of the tree.
pub fn revert_due_at(record: &Record) -> Option<Time> {
    record.owes_a_revert().then(|| record.next.step_at().unwrap_or(record.changed.at))
}

/// Since when the job has been waiting for a scheduler that should have come.
pub fn overdue_since(record: &Record, now: Time) -> Option<Time> {
    let interval = record.settings.schedule.as_ref().and_then(|schedule| schedule.interval());
    let (least, most) = (Duration::from_secs(1), Duration::from_secs(60));
    let grace = interval.unwrap_or(most).clamp(least, most);
    next_wake(record).map(|due| due.max(record.changed.at)).filter(|due| after(*due, grace) < now)
}

pub(in crate::decide) fn may_begin(record: &Record, pace: Pace, now: Time) -> bool {
    let waived = |cause| pace.retry_check && matches!(cause, WaitCause::CheckFailing | WaitCause::Resting);
    let waiting = wait(record).is_some_and(|wait| wait.until > now && !waived(wait.cause));
    let deferred = record.next.step_at().is_some_and(|at| at > now);
    let has_cause = pace.at_once || record.inbox.has_news() || is_scheduled(record, pace, now);
    let has_to_wait = waiting || deferred || record.chain.awaits().is_some();
    has_cause && !has_to_wait && !pace.judge_only
}

pub(in crate::decide) fn is_scheduled(record: &Record, pace: Pace, now: Time) -> bool {
    match &record.settings.schedule {
        Some(schedule) => record.scheduled <= if pace.ticking { after(now, schedule.tolerance()) } else { now },
        None => goes_by_schedule(record),
    }
}

/// With triggers and no schedule a job wakes only on events, though a standing one sees its episode through.
fn goes_by_schedule(record: &Record) -> bool {
    let (settings, round) = (&record.settings, &record.round);
    let in_episode = settings.standing && !settings.unmeasured && round.attempts > 0 && !round.is_closed();
    settings.schedule.is_some() || !settings.triggered || (in_episode && record.state() == State::Active)
}

/// An event ends a rest, but no other wait.
fn wait(record: &Record) -> Option<&Wait> {
    record.next.wait().filter(|wait| wait.cause != WaitCause::Resting || !record.inbox.has_news())
}

/// Whether something is owed that starts no attempt: to judge the last one, or to end a round that ran out of time.
pub(in crate::decide) fn must_recheck(record: &Record, now: Time) -> bool {
    record.next.step_at().into_iter().chain(deadline(record)).any(|at| at <= now)
}

/// The end of `max_duration`, until a check has been made after it.
fn deadline(record: &Record) -> Option<Time> {
    let unchecked = |deadline: &Time| record.checked_at().is_none_or(|checked| checked < *deadline);
    // Waiting for GitHub makes no check, and costs nothing.
    let is_at_it = record.state() == State::Active && !pull_request::waits_for_github(record);
    if is_at_it { limits::deadline(record).filter(unchecked) } else { None }
}
