//! Records the start and the end of an attempt: what it cost, and the wait or block that follows from its outcome.

use crate::decide::agents::give_up::{closing_line, words_of};
use crate::decide::change::Event;
use crate::decide::{Assignment, Draft, backoff, fallback};
use crate::model::agents::{Absence, AbsenceCause, Attempt, Outcome, Report, Role, Seat};
use crate::model::budget::{AccountHold, Reservation};
use crate::model::change::{Edit, FolderState, Purpose, Subject};
use crate::model::page::PageEvent;
use crate::model::plan::TaskState;
use crate::model::record::LaneId::{self, Own};
use crate::model::record::{Decision, Lane, Phase, Record, Round};
use crate::model::schedule::{Wait, WaitCause};
use crate::model::standing::Told;
use crate::model::text::{self, Prose, count, excerpt};
use crate::model::{CommitId, Time, after};

/// Runs in a row that end as `transient`, after which the next agent takes over.
const MOST_TRANSIENT: u32 = 3;

const SUMMARY_BYTES: usize = 200;

/// A stated reset further off than a monthly cycle is taken for a misreading.
pub const LONGEST_HOLD: std::time::Duration = std::time::Duration::from_secs(40 * 24 * 3600);

/// Of an attempt's answer, for its reviewer.
const CLOSING_BYTES: usize = 2000;

#[derive(Clone, Debug, Default)]
pub struct Start {
    pub agent: String,
    pub model: Option<String>,
    pub account: Option<String>,
    /// The work folder just before the start.
    pub folder: FolderState,
    /// The number of the newest event that the prompt holds.
    pub last_event: u64,
}

#[derive(Clone, Debug)]
pub struct Finish {
    pub report: Report,
    pub exit_code: Option<i32>,
    pub output_tail: Prose,
    pub output_cut_bytes: u64,
    pub head: Option<CommitId>,
    /// The guard has found that it changed a rule.
    pub has_broken_a_rule: bool,
    pub tree: TreeAfterReview,
    pub jitter_seed: u64,
}

/// Whether a reviewer, which must only read, has left the tree alone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TreeAfterReview {
    Unchanged,
    /// Holds the paths, where git can name them.
    Changed(Vec<String>),
    /// The tree was not read: the agent was no reviewer, or the review was cut short.
    Unknown,
}

impl Draft {
    /// The agent may start once this is committed, and not before.
    pub fn start_attempt(&mut self, lane: LaneId, assignment: &Assignment, start: Start, now: Time) {
        let record = &mut self.record;
        let were_all_sandboxed = record.round.attempts == 0 || record.round.evidence.sandboxed;
        record.round.evidence.sandboxed = were_all_sandboxed && record.settings.is_sandboxed();
        let is_first = record.round.attempts == 0;
        let Record { round: Round { evidence: proof, .. }, settings, .. } = record;
        proof.protected =
            Vec::from_iter(settings.protected.iter().filter(|it| is_first || proof.protected.contains(it)).cloned());
        // Whatever was confirmed is about to be changed.
        proof.confirmed = None;
        record.lifetime.began_on = record.lifetime.began_on.take().or(start.folder.snapshot.clone());
        record.round.attempts += 1;
        record.day = record.today(now);
        record.day.attempts += 1;
        record.inbox.told = Told { last_event: start.last_event, dropped: record.inbox.dropped };
        let number = record.attempts_ever() + 1;
        let iteration = record.round.attempts;

        self.note_others_edits(lane, start.folder.tree.as_ref());
        let change = self.open_change(lane, assignment.subject.clone(), start.folder.clone(), now);
        // The change may have waited for hours since it was opened, while people went on working.
        if change.first_attempt.is_none() && (change.tree.is_none() || change.purpose == Purpose::Confirmation) {
            change.base = start.folder.clone();
        }
        if change.first_attempt.is_none() {
            (change.first_attempt, change.began_at) = (Some(number), Some(now));
            change.base.snapshot = change.base.snapshot.take().or(start.folder.snapshot.clone());
        }
        change.rechecks = 0;
        change.purpose = Purpose::Work;
        self.begin_request(lane, &assignment.subject, &start.folder);
        if self.record.settings.reverts() {
            self.begin_experiment(number, &start.folder);
        }
        self.advance(lane, Event::AttemptStarted, now);
        self.begin_period(lane, &start.folder);
        if let Subject::Task(id) = &assignment.subject {
            self.record.round.plan.sanction.put_in_force();
            self.edit_task(id, |task| {
                task.state = TaskState::InProgress;
                task.attempts += 1;
            });
        }

        let mut on_task = assignment.subject.task().map(|task| format!(", on task {task}")).unwrap_or_default();
        on_task.extend(lane.slot().map(|slot| format!(" in slot {slot}")));
        let (seat, who) = (assignment.seat, self.describe_seat(lane, assignment.seat));
        let (max, round) = (self.record.max_iterations(), self.record.round.number);
        let place = if number == iteration {
            format!(" of {max}")
        } else {
            format!(" ({iteration} of {max} in round {round})")
        };
        let reason = format!("attempt {number}{place}{on_task}{who}");
        self.log_checked(Decision::Dispatch, reason, now).attempt = Some(number);
        let attempt = self.open(lane, Attempt { number, iteration, ..Attempt::default() }, seat, start, now);
        self.wake.slots.started.extend(lane.slot());
        (self.wake.task_passed, self.wake.restarts) = (None, 0);
        let lane = &mut self.record.lanes[lane];
        lane.previous_error = lane.attempt.replace(attempt).and_then(|last| last.error);
    }

    /// As [`Self::start_attempt`], for a reviewer.
    pub fn start_review(&mut self, lane: LaneId, seat: Seat, start: Start, now: Time) {
        self.record.round.reviews += 1;
        let number = self.record.last(Role::Review).map_or(0, |review| review.number) + 1;
        let subject = self.record.change(lane).map_or(Subject::Job, |change| change.subject.clone());
        self.log_checked(
            Decision::Dispatch,
            format!("review {number}, of {subject}{}", self.describe_seat(lane, seat)),
            now,
        );
        let review =
            Attempt { number, role: Role::Review, iteration: self.record.round.attempts, ..Attempt::default() };
        self.record.lanes[lane].review = Some(self.open(lane, review, seat, start, now));
    }

    pub(in crate::decide) fn edit_last_attempt(&mut self, lane: LaneId, edit: impl FnOnce(&mut Attempt)) {
        if let Some(attempt) = &mut self.record.lanes[lane].attempt {
            edit(attempt);
            self.effects.write(attempt);
        }
    }

    /// Names the agent for the log line of a start. Empty when the job has only its usual agent.
    fn describe_seat(&self, lane: LaneId, seat: Seat) -> String {
        let settings = &self.record.settings;
        match fallback::reason_for(&self.record, lane, seat) {
            _ if seat == Seat::Escalation => ", escalated".into(),
            Some(reason) => format!(", with {}, since {reason}", fallback::name_of(settings, seat)),
            None if settings.has_fallbacks() => format!(", with {}", fallback::name_of(settings, seat)),
            None => String::new(),
        }
    }

    fn open(&mut self, lane: LaneId, numbered: Attempt, seat: Seat, start: Start, now: Time) -> Attempt {
        let capped = start.account.clone().zip(self.record.settings.limits.max_account_cost_per_day);
        self.effects.reservation = capped.map(|(account, cap_usd)| Reservation { account, at: now, cap_usd });
        self.record.lineup.last_account.clone_from(&start.account);
        let change = self.record.change(lane);
        let attempt = Attempt {
            change: change.map(|change| change.id),
            slot: lane.slot(),
            round: self.record.round.number,
            started_at: now,
            task: change.and_then(|change| change.subject.task()).cloned(),
            agent: start.agent,
            model: start.model,
            account: start.account,
            escalated: seat == Seat::Escalation,
            fallback: seat.fallback(),
            agent_reason: fallback::reason_for(&self.record, lane, seat).map(Into::into),
            version: self.record.settings.version.clone(),
            supervisor: self.actor.clone(),
            head_before: start.folder.head,
            snapshot: start.folder.snapshot,
            ..numbered
        };
        self.effects.write(&attempt);
        self.record.lineup.troubles.iter_mut().filter(|it| it.seat == seat).for_each(|trouble| trouble.absence = None);
        self.clear_check_errors(now);
        self.clear_step_failures(now);
        self.clear(PageEvent::DailyLimit, now);
        self.begin_own_work(now);
        self.clear_pending_check();
        self.record.next.drop_wait_if(|wait| attempt.slot.is_some() && wait.until <= now);
        self.forget_check(lane);
        (self.wake.may_dispatch, self.wake.dispatched) = (false, true);
        attempt
    }

    pub(in crate::decide) fn finish_attempt(&mut self, lane: LaneId, finish: &Finish, now: Time) {
        let Some(mut attempt) = self.record.lanes[lane].running().cloned() else { return };
        let report = &finish.report;
        attempt.outcome = report.outcome;
        attempt.ended_by = report.ended_by;
        attempt.exit_code = finish.exit_code;
        attempt.ended_at = Some(now);
        attempt.error = report.error.as_deref().map(Into::into);
        attempt.head_after.clone_from(&finish.head);
        attempt.output_cut_bytes = finish.output_cut_bytes;
        let wants_last_line = self.record.settings.lists_what_was_tried() || attempt.agent == "command";
        let summary = if wants_last_line { closing_line(&report.answer) } else { Some(report.answer.clone()) };
        attempt.summary = summary.map(|words| excerpt(&words, SUMMARY_BYTES)).filter(|words| !words.is_empty());
        self.charge(&mut attempt, report, now);
        self.handle_outcome(&mut attempt, finish, now);

        if attempt.outcome == Outcome::Lost {
            let note = format!("{} is lost, and counts: {}", attempt.label(), attempt.error.as_deref().unwrap_or("-"));
            self.log(Decision::Note, note, now).attempt = Some(attempt.number);
        }
        if finish.output_cut_bytes > 0 {
            let note = format!("cut {} bytes from the log of {}", finish.output_cut_bytes, attempt.label());
            self.log(Decision::Note, note, now).attempt = Some(attempt.number);
        }
        self.end_own_work(now);
        self.record.next.set_step(Some(now));
        self.wake.orders_due = self.record.inbox.orders.len();
        self.wake.slots.plan_is_stale = true;
        match attempt.role {
            Role::Work => self.take_work(lane, &attempt, &report.answer, now),
            Role::Review => self.take_review(lane, &mut attempt, finish, now),
        }
        self.effects.write(&attempt).output_tail = Some(finish.output_tail.clone());
        match attempt.role {
            Role::Work => self.record.lanes[lane].attempt = Some(attempt),
            Role::Review => self.record.lanes[lane].review = Some(attempt),
        }
        self.revert_if_abandoned(now);
    }

    fn take_work(&mut self, lane: LaneId, attempt: &Attempt, answer: &str, now: Time) {
        self.note_giving_up(lane, attempt, answer, now);
        self.note_responses(&words_of(answer));
        if let Some(change) = self.change_mut(lane) {
            change.closing_words = text::tail(words_of(answer).trim(), CLOSING_BYTES).into();
        }
        self.note_drafts(lane, attempt.head_before.as_ref(), attempt.head_after.as_ref());
        if let Some(change) = self.change_mut(lane)
            && attempt.outcome.had_its_chance()
        {
            change.tries += 1;
        }
        self.advance(lane, Event::Edited(Edit::Attempt), now);
        let record = &mut self.record;
        // Events are removed only by a successful attempt, so that the next one is told of them after a failure.
        if attempt.outcome == Outcome::Ok {
            let Told { last_event, dropped } = record.inbox.told;
            record.inbox.dropped -= dropped.min(record.inbox.dropped);
            if record.settings.unmeasured {
                record.round.phase = Phase::Closed(record.round.began_at().unwrap_or(now));
            }
            self.settle_events(last_event);
        }
    }

    /// Updates the counts of failures, and decides whether the job waits or turns to another agent.
    fn handle_outcome(&mut self, attempt: &mut Attempt, finish: &Finish, now: Time) {
        let (seat, lane) = (Seat::of(attempt), attempt.lane());
        let outcome = attempt.outcome;
        let error = attempt.error.clone().unwrap_or_default();
        match outcome {
            Outcome::Running | Outcome::Cancelled => return,
            Outcome::Ok => {
                self.record.streaks.agent_failures = 0;
                self.forget_trouble(seat);
                return self.clear(PageEvent::BackingOff, now);
            }
            Outcome::Fatal => {
                return self.take_fatal_error(
                    lane,
                    seat,
                    format!("{} hit a fatal error: {error}", attempt.label()),
                    now,
                );
            }
            Outcome::Transient | Outcome::Limited => {
                self.trouble_mut(seat).refusals += u32::from(!is_duplicate_failure(&self.record, attempt))
            }
            Outcome::Failed | Outcome::Timeout | Outcome::Lost => self.forget_trouble(seat),
        }
        let refusals =
            self.record.lineup.troubles.iter().find(|it| it.seat == seat).map_or(0, |trouble| trouble.refusals);
        let mut wait = self.wait_after_failure(attempt, finish, refusals, now);
        if let Some(account) = attempt.account.clone()
            && outcome == Outcome::Limited
        {
            self.effects.hold = Some(AccountHold { account, until: wait.until, reason: error });
        }
        if outcome == Outcome::Limited || refusals >= MOST_TRANSIENT {
            let cause = if wait.cause == WaitCause::Backoff { AbsenceCause::Backoff } else { AbsenceCause::UsageLimit };
            self.trouble_mut(seat).absence =
                Some(Absence { cause, since: now, until: Some(wait.until), reason: wait.reason.clone() });
            match fallback::choose(&self.record, lane, attempt.role, now) {
                Some(next) if next != seat => return self.restore_due_time(attempt.role),
                Some(_) => {}
                None => {
                    wait =
                        fallback::wait_for_one(&self.record, lane, attempt.role, now).map_or(wait, |(first, _)| first)
                }
            }
        }
        attempt.retry_at = Some(wait.until);
        // Another slot may have set a longer wait, which must not be shortened.
        let is_shorter = lane != Own && self.record.next.wait().is_some_and(|other| other.until > wait.until);
        if !is_shorter && !self.record.state().has_ended() {
            self.record.next.set_wait(Some(wait));
        }
    }

    /// How long the agent that has just failed is to be left alone.
    fn wait_after_failure(&mut self, attempt: &Attempt, finish: &Finish, refusals: u32, now: Time) -> Wait {
        let (outcome, error) = (attempt.outcome, attempt.error.as_deref().unwrap_or_default());
        let stated_reset = finish.report.resets_at.filter(|reset| *reset > now && *reset < after(now, LONGEST_HOLD));
        if let Some(until) = stated_reset
            && outcome == Outcome::Limited
        {
            return Wait {
                cause: WaitCause::UsageLimit,
                since: now,
                until,
                reason: format!("usage limit: {error}").into(),
            };
        }
        let record = &mut self.record;
        record.streaks.agent_failures =
            (record.streaks.agent_failures + u32::from(!is_duplicate_failure(record, attempt))).max(1);
        // A fallback's success resets the job's count, and must not make this agent be tried as often as at first.
        let failures = record.streaks.agent_failures.max(if record.settings.has_fallbacks() { refusals } else { 0 });
        let until = after(now, backoff::delay(&record.settings.backoff, failures, finish.jitter_seed));
        let reason = format!("backoff after {}, the last {outcome}: {error}", count(failures, "failure"));
        Wait { cause: WaitCause::Backoff, since: now, until, reason: reason.into() }
    }
}

/// True when a run in another slot has ended in the same way while this one ran. One outage or crash then counts once.
pub(in crate::decide) fn is_duplicate_failure(record: &Record, run: &Attempt) -> bool {
    let mut others = record.lanes.iter().flat_map(Lane::runs).filter(|other| other.slot.is_some());
    let is_alike =
        |other: &Attempt| other.outcome == run.outcome && other.ended_at.is_some_and(|end| end > run.started_at);
    run.slot.is_some() && run.outcome != Outcome::Ok && others.any(|other| other.slot != run.slot && is_alike(other))
}
