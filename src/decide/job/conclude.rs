//! How a wake ends when it starts no agent.

use std::time::Duration;

use crate::decide::{Conclusion, Draft, PAGE_AFTER, backoff, limits, timing};
use crate::model::change::Subject;
use crate::model::judge::DoubtKind;
use crate::model::page::PageEvent;
use crate::model::record::{Block, BlockCause, Decision, State, Status};
use crate::model::schedule::{Next, Wait, WaitCause};
use crate::model::text::{count, moment, shell_word, span};
use crate::model::{Time, after, between};

/// Wakes that started nothing are the only rows that no cap bounds.
const IDLE_WAKES_KEPT: chrono::Days = chrono::Days::new(30);

/// How long a job with nothing to do rests when it has neither a schedule nor a trigger.
const REST: Duration = Duration::from_secs(60);

impl Draft {
    pub fn conclude(&mut self, conclusion: Conclusion, jitter_seed: u64, now: Time) {
        self.wake.concluded = true;
        self.release_pin();
        self.record.day = self.record.today(now);
        if !std::mem::replace(&mut self.record.day.is_swept, true) {
            self.effects.sweep_before = Some(now - IDLE_WAKES_KEPT);
        }
        if conclusion != Conclusion::CheckFailed && self.wake.measured {
            self.clear_check_errors(now);
        }
        // A paused job may still owe a review, which is due as soon as it is resumed.
        if self.wake.measured && !self.wake.deferred && self.record.state() != State::Paused {
            self.record.next.set_step(None);
            self.clear_step_failures(now);
        }
        match conclusion {
            Conclusion::Done(proof, reason) => {
                if let Some(Block { cause: BlockCause::NeedsHuman, reason }) = self.record.status.block().cloned() {
                    self.keep_question(&Subject::Job, &reason, now);
                }
                // The checks that were gone have come back.
                self.record
                    .round
                    .evidence
                    .doubts
                    .retain(|doubt| !doubt.is_open() || doubt.kind != DoubtKind::CiChanged);
                self.complete_evidence();
                self.end(Status::Done(proof), &reason, now);
            }
            Conclusion::Blocked(block) => self.block(block, now),
            Conclusion::Exhausted(reason) => self.end_episode(Status::Exhausted, &reason, now),
            Conclusion::Stuck(reason) => self.end_episode(Status::Stuck, &reason, now),
            Conclusion::Satisfied => {
                self.close_episode(now);
                self.rest(now);
            }
            Conclusion::Idle(reason) => {
                self.log_checked(Decision::Idle, reason, now);
                self.rest(now);
            }
            Conclusion::CheckFailed => self.back_off_from_check(jitter_seed, now),
            Conclusion::DailyLimit(reason) => {
                let until = limits::tomorrow(&self.record, now);
                self.raise(PageEvent::DailyLimit, &format!("waits until {}: {reason}", moment(until)), now);
                self.defer(Wait { cause: WaitCause::DailyLimit, since: now, until, reason: reason.into() });
                self.sleep(now);
            }
            Conclusion::AwaitApproval => {
                let (name, version) = (shell_word(&self.record.name), &self.record.round.plan.version);
                let reason =
                    format!("version {version} of the plan waits for approval: read it, then `loopctl approve {name}`");
                self.change_status(Status::Paused { block: None }, Decision::Paused, reason.clone(), now);
                self.raise(PageEvent::Approval, &format!("is paused: {reason}"), now);
            }
            Conclusion::AwaitAgent(role) => {
                self.await_agent(role, now);
                self.sleep(now);
            }
            Conclusion::Sleep => self.sleep(now),
        }
    }

    /// A standing job goes on measuring after such an end.
    fn end_episode(&mut self, status: Status, reason: &str, now: Time) {
        self.end(status, reason, now);
        if self.record.is_watching() {
            self.rest(now);
        }
    }

    /// Ends a run of check errors. It is called only once a wake has got past its check, its gate and its plan.
    pub(in crate::decide) fn clear_check_errors(&mut self, now: Time) {
        self.record.streaks.check_errors = 0;
        self.record.next.drop_wait_if(|wait| wait.cause == WaitCause::CheckFailing);
        self.clear(PageEvent::CheckFailing, now);
    }

    fn back_off_from_check(&mut self, jitter_seed: u64, now: Time) {
        let record = &mut self.record;
        record.streaks.check_errors += 1;
        let errors = record.streaks.check_errors;
        let found = record.last_check().map_or("", |check| &check.found);
        let reason =
            format!("the check is broken ({} in a row), so nothing is dispatched: {found}", count(errors, "time"));
        // A tick may waive this wait, so it must not replace one that a tick has to respect.
        if record.next.wait().is_none_or(|wait| wait.until <= now || wait.cause == WaitCause::CheckFailing) {
            let until = after(now, backoff::delay(&record.settings.backoff, errors, jitter_seed));
            record.next.set_wait(Some(Wait {
                cause: WaitCause::CheckFailing,
                since: now,
                until,
                reason: reason.as_str().into(),
            }));
        }
        if errors >= PAGE_AFTER {
            self.raise(PageEvent::CheckFailing, &format!("cannot be measured: {reason}"), now);
        }
        self.sleep(now);
    }

    /// Marks this wake's events as seen. A job with no schedule that would be due again at once also gets a short wait,
    /// so that it does not spin.
    fn rest(&mut self, now: Time) {
        let record = &mut self.record;
        record.inbox.seen = record.inbox.seen.max(self.wake.newest_event);
        if record.settings.schedule.is_none() && timing::is_scheduled(record, self.wake.pace, now) {
            let reason = "there is nothing to do".into();
            record.next.set_wait(Some(Wait { cause: WaitCause::Resting, since: now, until: after(now, REST), reason }));
        }
    }

    /// Says why the job sleeps, and until when.
    fn sleep(&mut self, now: Time) {
        let record = &self.record;
        let until = |time: Time| format!("{}, until {}", span(between(now, time)), moment(time));

        let reason = match (timing::next_wake(record), record.next.wait()) {
            _ if !record.can_wake() => format!("the job is {}", record.state()),
            _ if let Next::Check { at, .. } = record.next => format!("waiting {}, for the result to settle", until(at)),
            (_, Some(wait)) if wait.cause == WaitCause::CheckFailing && self.wake.pace.ticking => {
                format!("waiting for the next wake: {}", wait.reason)
            }
            (_, Some(wait)) => format!("waiting {}: {}", until(wait.until), wait.reason),
            (Some(at), None) if at > now => format!("waiting {}: the schedule's next time", until(at)),
            (Some(_), None) => "ready for the next wake".into(),
            (None, None) => "waiting for an event".into(),
        };
        let backing_off = record.next.wait().filter(|wait| wait.cause == WaitCause::Backoff);
        let failures = record.streaks.agent_failures.max(record.streaks.step_failures);
        if let Some(wait) = backing_off
            && failures >= PAGE_AFTER
        {
            self.raise(PageEvent::BackingOff, &format!("keeps failing: {}", wait.reason), now);
        }
        self.page_a_long_usage_limit(now);
        self.log_checked(Decision::Wait, reason, now);
    }
}
