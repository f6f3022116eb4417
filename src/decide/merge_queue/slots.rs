//! What each slot does next, while a plan's tasks run side by side.
//!
//! The main line of a wake hands over to the slots with [`Step::RunSlots`], and goes on when none of them has a step
//! left. Until then each slot is asked for its own steps, and one more line pushes and reads the plan between them.
//! Every end of the job, and every wait, is still concluded by the main line.

use crate::decide::step::{self, Assignment, Step, step_for};
use crate::decide::{Draft, fallback, limits, pull_request, questions};
use crate::model::agents::Role;
use crate::model::change::{Change, Stage};
use crate::model::record::LaneId::{self, Own};
use crate::model::record::{Record, Setup, State};
use crate::model::{TaskId, Time};

/// A sequence of steps. Only those of [`Line::Main`] never run beside any other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Line {
    Main,
    BetweenSlots,
    Slot(u32),
}

/// How many attempts the slots may start before the wake ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Batch {
    /// A slot that is free takes the next task at once.
    Continuous,
    OneEach,
    OneAttempt,
}

impl Line {
    pub fn lane(self) -> LaneId {
        if let Self::Slot(slot) = self { LaneId::Slot(slot) } else { Own }
    }

    /// `None` when the line has nothing to do for now.
    pub fn next(self, draft: &Draft, now: Time) -> Option<Step> {
        match self {
            Self::Main => Some(step::next(draft, now)),
            _ if !may_go_on(draft, now) => None,
            Self::BetweenSlots => between_slots(draft),
            Self::Slot(slot) => in_slot(draft, slot, now).filter(|step| !matches!(step, Step::Conclude(_))),
        }
    }
}

/// The lines that run beside each other. A slot beyond `parallel` still finishes its change, if that was lowered.
pub fn lines(record: &Record) -> Vec<Line> {
    let in_use = record.changes().filter_map(|change| change.lane().slot()).map(|slot| slot + 1);
    let slots = 0..in_use.fold(record.parallel(), u32::max);
    [Line::BetweenSlots].into_iter().chain(slots.map(Line::Slot)).collect()
}

/// True when the job's next task goes to a slot, and not to its own work folder.
pub(in crate::decide) fn should_use_slots(record: &Record) -> bool {
    record.change(Own).is_none() && (record.parallel() > 1 || record.has_changes())
}

/// For the main line: work that some slot has in hand, or else the end or the wait that one of them calls for.
pub(in crate::decide) fn owed_step(draft: &Draft, now: Time) -> Option<Step> {
    let slots = draft.record.changes().filter_map(|change| change.lane().slot());
    let steps: Vec<_> = slots.filter_map(|slot| in_slot(draft, slot, now)).collect();
    match steps.iter().all(|step| matches!(step, Step::Conclude(_))) {
        true => steps.into_iter().next(),
        false => Some(Step::RunSlots { may_start: false }),
    }
}

fn may_go_on(draft: &Draft, now: Time) -> bool {
    let (record, wake) = (&draft.record, &draft.wake);
    let finishing = record.state() == State::Paused && wake.dispatched;
    // A wait ends the wake, unless an attempt that is still running has outlasted it.
    let is_outlasted = !is_waiting(record, now) && record.open_attempt().is_some();
    let may_run = record.can_wake() || finishing;
    let has_to_wait = wake.deferred && !is_outlasted;
    may_run && !wake.broken && !has_to_wait
}

fn is_waiting(record: &Record, now: Time) -> bool {
    record.next.wait().is_some_and(|wait| wait.until > now)
}

fn between_slots(draft: &Draft) -> Option<Step> {
    let (record, wake) = (&draft.record, &draft.wake);
    let needs_the_plan = wake.plan.is_none() || (wake.slots.plan_is_stale && wake.slots.batch.is_some());
    let read_plan = (needs_the_plan && record.settings.plan.is_some()).then_some(Step::ReadPlan);
    record.push_owed().cloned().map(Step::Push).or(read_plan).or_else(|| pull_request::description_owed(record))
}

fn in_slot(draft: &Draft, slot: u32, now: Time) -> Option<Step> {
    let (record, wake, lane) = (&draft.record, &draft.wake, LaneId::Slot(slot));
    if record.lanes[lane].running().is_some() {
        return None;
    }
    let seat = || if may_start(draft, slot, now) { fallback::choose(record, lane, Role::Work, now) } else { None };
    let Some(change) = record.change(lane) else {
        return seat().and_then(|_| task_to_claim(draft, slot)).map(Step::Claim);
    };
    let step = match &change.stage {
        Stage::Claimed => seat().map(|_| Step::ResetSlot),
        Stage::Opening => seat().map(|_| Step::OpenChange(change.subject.clone())),
        _ if let Some(incoming) = questions::incoming(draft, lane) => Some(Step::PlanReceipt(incoming)),
        Stage::Working => seat().map(|seat| Step::Dispatch(Assignment { seat, subject: change.subject.clone() })),
        Stage::Landing { .. } | Stage::Merging { .. } if record.landing_turn != Some(slot) => {
            return is_next_to_land(record, change).then_some(Step::TakeTurn);
        }
        Stage::Reviewing { .. } if wake.plan.is_none() || !has_room_for_an_agent(record, now) => None,
        _ => step_for(change, draft, now),
    }?;
    Some(match step {
        Step::Conclude(_) => step,
        _ if !wake.whole.contains(&lane) => Step::EnsureWorktree,
        Step::OpenChange(_) | Step::Dispatch(_) | Step::Verify if record.lanes[lane].setup == Setup::Owed => {
            Step::SetUp
        }
        _ => step,
    })
}

/// Changes land one at a time, the oldest first, and each is pushed before the next.
fn is_next_to_land(record: &Record, change: &Change) -> bool {
    let waits = |other: &&Change| matches!(other.stage, Stage::Landing { .. } | Stage::Merging { .. });
    let is_oldest = record.changes().filter(waits).all(|other| other.id >= change.id || other.lane() == Own);
    record.landing_turn.is_none() && record.push_owed().is_none() && is_oldest
}

fn has_room_for_an_agent(record: &Record, now: Time) -> bool {
    (record.open_attempts().count() as u32) < record.parallel() && limits::has_room_beside_running(record, now)
}

fn may_start(draft: &Draft, slot: u32, now: Time) -> bool {
    let (record, slots) = (&draft.record, &draft.wake.slots);
    let is_its_turn = match slots.batch {
        None => false,
        Some(Batch::Continuous) if record.inbox.orders.is_empty() => true,
        Some(Batch::Continuous | Batch::OneEach) => !slots.started.contains(&slot),
        Some(Batch::OneAttempt) => {
            slots.started.is_empty()
                && record.changes().min_by_key(|it| it.id).and_then(|it| it.lane().slot()).unwrap_or(0) == slot
        }
    };
    let is_within_limits = limits::reached(record, now).is_none()
        && limits::reached_today(record, now).is_none()
        && record.stalls() < record.settings.limits.max_stalled;
    let is_free = record.state() == State::Active && record.status.block().is_none() && !is_waiting(record, now);
    let knows_the_plan = draft.wake.plan.is_some() && !slots.plan_is_stale;
    let job_allows_a_start = is_within_limits && is_free && has_room_for_an_agent(record, now);
    is_its_turn && knows_the_plan && job_allows_a_start
}

fn task_to_claim(draft: &Draft, slot: u32) -> Option<TaskId> {
    let (record, parallel) = (&draft.record, draft.record.parallel());
    // No task is set up for an attempt that the cap will not allow.
    let is_running = |change: &Change| record.lanes[change.lane()].running().is_some();
    let is_about_to_start = |change: &&Change| {
        matches!(change.stage, Stage::Claimed | Stage::Opening | Stage::Working) && !is_running(change)
    };
    let promised = record.round.attempts + record.changes().filter(is_about_to_start).count() as u32;
    let has_room = parallel > 1 && slot < parallel && (record.changes().count() as u32) < parallel;
    if !has_room || promised >= record.max_iterations() {
        return None;
    }
    draft.board.next_of(|task| record.change_to(&task.id).is_none()).map(|task| task.id.clone())
}
