//! A job's record while it is being edited, with the helpers that log a decision, change the state and raise a page.

use super::job::notices;
use std::collections::BTreeSet;
use std::sync::Arc;

use super::{Batch, questions};
use crate::model::agents::Role;
use crate::model::judge::{Check, Measurement, Passed};
use crate::model::page::{Page, PageEvent};
use crate::model::plan::{Board, Plan};
use crate::model::record::{Decision, Effects, Entry, LaneId, Notice, Record, State, Status, Transition};
use crate::model::standing::Chain;
use crate::model::text::Prose;
use crate::model::{RulesId, TaskId, Time};

const MOST_QUESTIONS_A_PAGE: usize = 10;

/// How the caller treats time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Pace {
    /// The caller is `tick`, run by an outside timer. It makes one wake, which may come slightly before it is due.
    pub ticking: bool,
    /// A broken check is tried again without its backoff, and a rest is cut short.
    pub retry_check: bool,
    /// The first wake ignores the schedule.
    pub at_once: bool,
    /// No wake begins: only the last attempt is measured.
    pub judge_only: bool,
}

/// What is known only for as long as one process holds the job.
#[derive(Clone, Debug, Default)]
pub(super) struct Wake {
    pub(super) pace: Pace,
    pub(super) began_at: Option<Time>,
    pub(super) may_dispatch: bool,
    /// The time of the schedule that this wake has taken.
    pub(super) due: Option<Time>,
    pub(super) dispatched: bool,
    pub(super) concluded: bool,
    /// The next step has to wait, so the wake ends.
    pub(super) deferred: bool,
    pub(super) prepared: bool,
    /// The lanes whose worktree has been seen to be whole.
    pub(super) whole: BTreeSet<LaneId>,
    /// How often since the last start a step has found its work undone by something else, and begun again.
    pub(super) restarts: u32,
    /// How many of the waiting orders go before the next attempt.
    pub(super) orders_due: usize,
    /// The job has been measured, and no agent has run since.
    pub(super) measured: bool,
    pub(super) check: Option<Check>,
    /// Those under which it was measured.
    pub(super) rules: RulesId,
    /// The latest task to pass in the job's own work folder.
    pub(super) task_passed: Option<Passed>,
    /// What the check rests on is broken, so not even `on_error` lets an agent start.
    pub(super) broken: bool,
    /// The plan file as it was read since an agent last ran.
    pub(super) plan: Option<Arc<Plan>>,
    pub(super) gate: Option<Measurement>,
    /// What a template has found among the issues.
    pub intake: Option<String>,
    pub(super) newest_event: u64,
    pub(super) slots: Slots,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Slots {
    /// `None` while no slot may start an attempt.
    pub(super) batch: Option<Batch>,
    /// Those that have started one in this batch.
    pub(super) started: BTreeSet<u32>,
    /// Enough time has passed since the plan was read that it is read again before the next start.
    pub(super) plan_is_stale: bool,
}

impl Wake {
    pub(super) fn forget_check(&mut self) {
        self.measured = false;
        self.broken = false;
        self.check = None;
        self.plan = None;
    }
}

/// A job's record with the edits that are not committed yet. Its fields are private to `decide`, so
/// the only way to change what the ledger will store is one of the methods that hold the policy.
#[derive(Clone, Debug)]
pub struct Draft {
    pub(super) record: Record,
    /// Shared, so that handing a step its view of a large plan copies nothing.
    pub(super) board: Arc<Board>,
    pub(super) wake: Wake,
    pub(super) effects: Effects,
    pub(super) actor: String,
}

impl Draft {
    pub fn new(record: Record, board: Board, actor: &str, pace: Pace) -> Self {
        let wake = Wake { pace, orders_due: record.inbox.orders.len(), ..Wake::default() };
        Self { record, board: Arc::new(board), wake, effects: Effects::default(), actor: actor.to_owned() }
    }

    pub fn record(&self) -> &Record {
        &self.record
    }

    pub fn into_record(self) -> Record {
        self.record
    }

    pub fn board(&self) -> &Arc<Board> {
        &self.board
    }

    /// The rows that go with the edits so far.
    pub fn effects(&self) -> &Effects {
        &self.effects
    }

    /// The plan file, if it has been read since an agent last ran.
    pub fn plan(&self) -> Option<&Arc<Plan>> {
        self.wake.plan.as_ref()
    }

    /// What the gate said in this wake.
    pub fn gate(&self) -> Option<&Measurement> {
        self.wake.gate.as_ref()
    }

    /// The job as it stands, without the rows that are still to be written.
    pub fn view(&self) -> Self {
        self.with(self.record.clone(), self.board.clone())
    }

    pub fn batch(&self) -> Option<Batch> {
        self.wake.slots.batch
    }

    /// Forgets the last check, because the lane's folder is about to change. In a slot it keeps the plan and a
    /// broken check, since the other slots still depend on those.
    pub(super) fn forget_check(&mut self, lane: LaneId) {
        match lane.slot() {
            None => self.wake.forget_check(),
            Some(_) if self.wake.broken => {}
            Some(_) => (self.wake.measured, self.wake.check) = (false, None),
        }
    }

    /// A copy of only the wake's state, which is all that [`Self::rebased`] needs. If it shared the tasks too, the next
    /// edit of a task would have to copy them all.
    pub fn without_tasks(&self) -> Self {
        self.with(Record::default(), Arc::default())
    }

    /// This wake, on the record and the tasks as an operator has left them.
    pub fn rebased(&self, record: Record, board: Board) -> Self {
        let mut draft = self.with(record, Arc::new(board));
        if draft.wake.measured && draft.wake.rules != draft.record.rules() {
            draft.wake.forget_check();
        }
        draft
    }

    fn with(&self, record: Record, board: Arc<Board>) -> Self {
        Self { record, board, wake: self.wake.clone(), effects: Effects::default(), actor: self.actor.clone() }
    }

    /// Forgets the rows, once they have been written.
    pub fn committed(&mut self) {
        self.effects = Effects::default();
    }

    pub fn has_worktree(&self, lane: LaneId) -> bool {
        self.wake.whole.contains(&lane)
    }

    /// A run of `verify` in this wake, which the check of the finished plan need not make again on the same tree.
    pub fn task_passed(&self) -> Option<&Passed> {
        self.wake.task_passed.as_ref()
    }

    pub fn woke_at(&self) -> Option<Time> {
        self.wake.began_at
    }

    pub fn has_dispatched(&self) -> bool {
        self.wake.dispatched
    }

    /// A wake has taken its due time, and neither started an agent nor decided against one.
    pub fn is_owed_an_attempt(&self) -> bool {
        self.wake.may_dispatch && !self.wake.concluded
    }

    pub(super) fn log(&mut self, decision: Decision, reason: impl Into<Prose>, now: Time) -> &mut Entry {
        let (round, actor, reason) = (self.record.round.number, self.actor.clone(), reason.into());
        self.effects.entries.push_mut(Entry { at: now, round, decision, reason, actor, attempt: None, check: None })
    }

    /// Logs a decision together with the check that it rests on.
    pub(super) fn log_checked(&mut self, decision: Decision, reason: impl Into<Prose>, now: Time) -> &mut Entry {
        let check = self.wake.check.clone();
        let entry = self.log(decision, reason, now);
        entry.check = check;
        entry
    }

    pub(super) fn change_status(&mut self, status: Status, decision: Decision, reason: impl Into<Prose>, now: Time) {
        self.record.status = status;
        self.record.changed = Transition { reason: reason.into(), at: now, by: self.actor.clone() };
        self.log_checked(decision, self.record.changed.reason.clone(), now);
    }

    /// Ends the job, with the page that the new state calls for.
    pub(super) fn end(&mut self, status: Status, reason: &str, now: Time) {
        let state = status.state();
        let (decision, event) = match state {
            State::Done => (Decision::Done, Some(PageEvent::Done)),
            State::Exhausted => (Decision::Exhausted, Some(PageEvent::Exhausted)),
            State::Stuck => (Decision::Stuck, Some(PageEvent::Stuck)),
            State::Blocked => (Decision::Blocked, Some(PageEvent::Blocked)),
            State::Stopped => (Decision::Stopped, None),
            State::Active | State::Paused => unreachable!("{state} is not an end"),
        };
        self.revert(format!("the job is {state}"), now);
        self.record.next.cut_short(now);
        if state == State::Done {
            self.record.chain = Chain::HandedOver;
        }
        self.clear_alerts(now);
        self.change_status(status, decision, reason, now);
        if let Some(event) = event {
            self.raise(event, &format!("is {state}: {reason}"), now);
        }
    }

    /// Pages, unless this alert is already firing.
    pub(super) fn raise(&mut self, event: PageEvent, what: &str, now: Time) {
        self.raise_about(None, event, what, now);
    }

    /// With a `task`, the page has only that one's question.
    pub(super) fn raise_about(&mut self, task: Option<&TaskId>, event: PageEvent, what: &str, now: Time) {
        let record = &mut self.record;
        if event.is_alert() && !record.firing.insert(event) {
            return;
        }
        let channels: Vec<_> =
            record.settings.channels.iter().filter(|channel| channel.wants(event)).cloned().collect();
        if channels.is_empty() {
            return;
        }
        record.lifetime.pages += 1;
        let mut questions = questions::of(record, &self.board.0, &[], now);
        let is_alone = questions.len() == 1 && task.is_none();
        questions.retain(|question| event.asks() && task.is_none_or(|id| question.task.as_ref() == Some(id)));
        questions.truncate(MOST_QUESTIONS_A_PAGE);
        let usual = questions.first().and_then(|it| Some((it, it.answers.first()?)));
        let usual =
            usual.map(|(it, answer)| format!("`{}`: {}", it.command(&record.name, answer.name, is_alone), answer.does));
        let id = format!("{}-{}", record.uid, record.lifetime.pages);
        let page = Page {
            blocked_by: record.blocked_by(),
            advice: usual.into_iter().chain(notices::on_refused_paths(record)).reduce(|a, b| format!("{a}. Also, {b}")),
            questions,
            last_check: record.last_check().cloned(),
            last_attempt: record.last(Role::Work).map(Into::into),
            ..Page::new(id, record.name.clone(), event, &format!("{} {what}", record.name), now)
        };
        self.effects.notices.push(Notice::Raise(Box::new(page), channels));
    }

    pub(super) fn clear(&mut self, event: PageEvent, now: Time) {
        if self.record.firing.remove(&event) {
            self.effects.notices.push(Notice::Resolve(event, now));
        }
    }

    pub(super) fn clear_alerts(&mut self, now: Time) {
        self.record.firing.clone().into_iter().for_each(|event| self.clear(event, now));
    }
}
