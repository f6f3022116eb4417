//! What follows when one of loopctl's own steps fails. Nothing is tried for ever in silence.

use crate::decide::change::Event;
use crate::decide::{Draft, backoff};
use crate::model::page::PageEvent;
use crate::model::record::{Block, BlockCause, Decision, LaneId, Status};
use crate::model::schedule::{Wait, WaitCause};
use crate::model::text::count;
use crate::model::{Time, after};

/// How often a step that fails for no known reason is tried before a person is asked.
const TRIES_WHEN_UNCLEAR: u32 = 3;

/// What can mend a failed step. A problem that the agent can mend is not listed: it goes back to the agent as a
/// finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Remedy {
    /// It is likely to pass, as a network fault does. The job backs off, and pages if it lasts.
    Time,
    /// A disk is full. The job backs off as for `Time`, and pages at once.
    Room,
    /// A service has said when to come back.
    NotBefore(Time),
    /// It may pass or not, so the step is tried a few times before the job is blocked.
    Unclear,
    Person(BlockCause),
}

#[derive(Clone, Debug)]
pub struct StepFailure {
    pub remedy: Remedy,
    pub reason: String,
}

impl Draft {
    pub(in crate::decide) fn take_failure(&mut self, lane: LaneId, failure: &StepFailure, jitter_seed: u64, now: Time) {
        let StepFailure { remedy, reason } = failure;
        self.record.streaks.step_failures += 1;
        let failures = self.record.streaks.step_failures;
        match remedy {
            Remedy::Person(cause) => self.hold_or_block(lane, cause.because(reason.as_str()), now),
            Remedy::Unclear if failures >= TRIES_WHEN_UNCLEAR => {
                let reason = format!("{reason} (tried {})", count(failures, "time"));
                self.hold_or_block(lane, BlockCause::Git.because(reason), now);
            }
            Remedy::Time | Remedy::Room | Remedy::Unclear => {
                if *remedy == Remedy::Room {
                    self.raise(PageEvent::DiskFull, &format!("waits for room on a disk: {reason}"), now);
                }
                let until = after(now, backoff::delay(&self.record.settings.backoff, failures, jitter_seed));
                self.defer_step(
                    Wait { cause: WaitCause::Backoff, since: now, until, reason: reason.as_str().into() },
                    now,
                );
            }
            Remedy::NotBefore(until) => {
                self.defer_step(
                    Wait { cause: WaitCause::Backoff, since: now, until: *until, reason: reason.as_str().into() },
                    now,
                );
            }
        }
    }

    /// Called when a step has to begin again, since something else has undone its work. Once is bad luck.
    pub(in crate::decide) fn note_restart(&mut self, lane: LaneId, reason: String, now: Time) {
        self.wake.restarts += 1;
        if self.wake.restarts > self.record.parallel() {
            self.take_failure(lane, &StepFailure { remedy: Remedy::Unclear, reason }, 0, now);
        }
    }

    /// Tries the step again when `wait` is over. If the agent has a longer wait already, that one stays in force.
    pub(in crate::decide) fn defer_step(&mut self, wait: Wait, now: Time) {
        let longer = self.record.next.wait().cloned().filter(|other| other.until > wait.until);
        let reason = wait.reason.clone();
        self.defer(wait);
        if longer.is_some() {
            self.record.next.set_wait(longer);
            self.log(Decision::Note, reason, now);
        }
    }

    /// Called when a step has succeeded, which ends a run of failures.
    pub(in crate::decide) fn clear_step_failures(&mut self, now: Time) {
        let had_failed = std::mem::take(&mut self.record.streaks.step_failures) > 0;
        self.clear(PageEvent::DiskFull, now);
        if had_failed && self.record.streaks.agent_failures == 0 {
            self.clear(PageEvent::BackingOff, now);
        }
    }

    /// An experiment is held only where it is the revert itself that needs a person.
    pub(in crate::decide) fn hold_or_block(&mut self, lane: LaneId, block: Block, now: Time) {
        let may_hold = self.record.experiment().is_none() || self.record.owes_a_revert();
        if !(may_hold && self.advance(lane, Event::Held(block.clone()), now)) {
            self.block(block, now);
        }
    }

    /// Keeps the open change as it is until a person has decided. An experiment is reverted instead, as its job ends,
    /// and a task in doubt makes way for the others.
    pub(in crate::decide) fn hold(&mut self, lane: LaneId, block: Block, now: Time) {
        if self.record.experiment().is_some() {
            self.block(block, now);
        } else if let (Some(task), BlockCause::Doubt | BlockCause::TestCounts) =
            (self.task_to_set_aside(lane), block.cause)
        {
            self.ask_about_task(&task, block, now);
        } else {
            self.advance(lane, Event::Held(block), now);
        }
    }

    /// Blocks at once, with no check first. A job that an operator has stopped meanwhile stays stopped.
    pub(in crate::decide) fn block(&mut self, block: Block, now: Time) {
        let (reason, is_guard) = (block.reason.clone(), block.cause == BlockCause::Guard);
        let is_over = self.record.is_over();
        match &mut self.record.status {
            // Only an operator can accept what a guard has found.
            Status::Blocked(earlier) if earlier.cause != BlockCause::Guard => *earlier = block,
            Status::Stopped { guard: guard @ None } if is_guard => *guard = Some(block),
            Status::Blocked(_) | Status::Stopped { .. } | Status::Done(_) => {}
            _ if is_guard || !is_over => return self.end(Status::Blocked(block), &reason, now),
            _ => {}
        }
        self.log(Decision::Note, reason, now);
    }

    /// Blocks after the next check, unless that finds the job done.
    pub(in crate::decide) fn block_unless_done(&mut self, block: Block, now: Time) {
        let is_watching = self.record.is_watching();
        match &mut self.record.status {
            Status::Active { block: first } | Status::Paused { block: first } => _ = first.get_or_insert(block),
            _ if is_watching => self.block(block, now),
            _ => {}
        }
    }
}
