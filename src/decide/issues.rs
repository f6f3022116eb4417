//! A job for an issue, and the template whose wakes make such jobs.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::decide::limits::{self, NEGLIGIBLE_USD};
use crate::decide::{Conclusion, Draft, Step};
use crate::model::issue::Issue;
use crate::model::page::PageEvent;
use crate::model::question::Request;
use crate::model::record::{Decision, Record};
use crate::model::schedule::{Wait, WaitCause};
use crate::model::text::{count, dollars, moment, one_line};
use crate::model::{Time, after};

/// How long a job waits for its siblings' attempts, whose cost is not known yet.
const WHILE_OTHERS_RUN: Duration = Duration::from_secs(15);

/// What a template's wake has found.
#[derive(Clone, Debug)]
pub struct Intake {
    /// The labelled issues that have, or had, a job.
    pub started: BTreeSet<u64>,
    pub summary: String,
}

/// Why the daily limits that a template's jobs share leave no room for a start.
#[derive(Clone, Debug)]
pub enum NoRoomToday {
    Used(String),
    Reserved,
}

/// The step of a template's wake.
pub(super) fn step(draft: &Draft) -> Step {
    match &draft.wake.intake {
        Some(summary) => Step::Conclude(Conclusion::Idle(summary.clone())),
        None => Step::TakeIssues,
    }
}

pub fn shares_daily_limits(record: &Record) -> bool {
    let limits = record.settings.limits;
    record.settings.template().is_some()
        && (limits.max_iterations_per_day.is_some() || limits.max_cost_per_day.is_some())
}

/// `all` are the jobs from the same file, and `more` the attempts that `record` does not count yet. As under an
/// account's cap, each running attempt is taken to cost as much as the dearest so far.
pub fn room_today(record: &Record, all: &[Record], more: u32, now: Time) -> Result<(), NoRoomToday> {
    let others = Vec::from_iter(all.iter().filter(|job| job.name != record.name));
    let (limits, jobs) = (record.settings.limits, || others.iter().copied().chain([record]));
    let attempts: u32 = jobs().map(|job| job.today(now).attempts).sum();
    if let Some(max) = limits.max_iterations_per_day.filter(|max| attempts + more > *max) {
        let attempts = count(attempts, "attempt");
        return Err(NoRoomToday::Used(format!(
            "the issues' jobs have used {attempts} today (max_iterations_per_day = {max})"
        )));
    }
    let Some(max) = limits.max_cost_per_day else { return Ok(()) };
    let spent: f64 = jobs().map(|job| job.today(now).charged_usd).sum();
    if max - spent < NEGLIGIBLE_USD {
        let (spent, max) = (dollars(spent), dollars(max));
        return Err(NoRoomToday::Used(format!("the issues' jobs have spent {spent} today (max_cost_per_day = {max})")));
    }
    let running = others.iter().filter(|job| job.open_attempt().is_some()).count() as f64;
    let dearest = jobs().filter_map(|job| job.round.dearest.usd).reduce(f64::max).unwrap_or(max);
    if max - spent - dearest * running < NEGLIGIBLE_USD { Err(NoRoomToday::Reserved) } else { Ok(()) }
}

impl Draft {
    /// The check may hold already, as a test suite does before a new feature. The issue still gets its attempt.
    pub fn pin_issue(&mut self, issue: &Issue, now: Time) {
        self.record.issue = Some(issue.clone());
        self.record.round.requests.push(Request::Issue);
        self.clear_step_failures(now);
        self.log(Decision::Task, format!("the work is to resolve {}: {}", issue.url, one_line(&issue.title, 200)), now);
    }

    pub(super) fn take_intake(&mut self, intake: &Intake, now: Time) {
        self.record.lifetime.issues.clone_from(&intake.started);
        self.note_check(None, now);
        self.wake.intake = Some(intake.summary.clone());
    }

    pub(super) fn wait_for_room(&mut self, no_room: &NoRoomToday, now: Time) {
        let (until, reason) = match no_room {
            NoRoomToday::Reserved => {
                (after(now, WHILE_OTHERS_RUN), "the rest of today's budget is reserved for other issues' attempts")
            }
            NoRoomToday::Used(reason) => {
                let until = limits::tomorrow(&self.record, now);
                self.raise(PageEvent::DailyLimit, &format!("waits until {}: {reason}", moment(until)), now);
                (until, reason.as_str())
            }
        };
        self.defer(Wait { cause: WaitCause::DailyLimit, since: now, until, reason: reason.into() });
    }
}
