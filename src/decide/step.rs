//! The one function that says what a wake does next.

use super::doubts::settle;
use super::questions::{self, Incoming, requests};
use super::{Draft, Pace, counts, fallback, issues, limits, pull_request, slots, timing};
use crate::decide::plan;
use crate::model::agents::{Role, Seat};
use crate::model::change::{BranchCommit, Change, Saved, Stage, Subject};
use crate::model::judge::{Proof, Verdict};
use crate::model::merge_queue::PlannedMerge;
use crate::model::record::LaneId::{self, Own};
use crate::model::record::{Block, BlockCause, Setup, State};
use crate::model::{TaskId, Time, text};

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// Start a wake. The previous one, if there was one, is over.
    Begin,
    /// Run the oldest command that a caller has ordered.
    Command,
    /// See that the job's worktree is whole and its own, and make it if it is not there.
    EnsureWorktree,
    /// Ask `gh` where the pull request will go, which also shows that it is logged in.
    FindDestination,
    /// Pin the text of the issue that the job is to resolve.
    ReadIssue,
    /// Make a job of each labelled issue that there is room for.
    TakeIssues,
    SetUp,
    Prepare,
    ReadPlan,
    /// Measure `[stop]`, or count a plan's tasks. This also verifies a change whose subject is the job.
    Measure,
    Gate,
    /// Start the next episode of a standing job.
    OpenRound,
    /// Count the tests of a plan's `[stop]` before its first task.
    TakeBaseline,
    /// Find out how a task or the plan stands before any work on it.
    OpenChange(Subject),
    Dispatch(Assignment),
    /// Verify the open change to a task or to the plan.
    Verify,
    /// Look for doubts in the open change, and make what checks it needs in a fresh checkout.
    Confirm,
    Review(Seat),
    Land,
    Push(BranchCommit),
    /// Open the pull request, or bring its body up to date.
    DescribePullRequest,
    /// Ask how the pull request stands: its base, its comments and its checks.
    AskForChecks,
    ReplyToComments,
    /// Let the slots take their own steps, until none has one left.
    RunSlots {
        may_start: bool,
    },
    /// Give a slot this task.
    Claim(TaskId),
    /// Make a slot stand at the tip of the job's branch.
    ResetSlot,
    /// Become the one slot that may land.
    TakeTurn,
    /// Put this merge into the slot's files.
    Merge(PlannedMerge),
    /// Work out how this comes into the lane.
    PlanReceipt(Incoming),
    /// Put that merge into the lane's files.
    Receive(PlannedMerge),
    /// Put the work of a change that was given up under a ref.
    Save,
    /// Take that work out of the tree.
    TakeOut(Saved),
    Conclude(Conclusion),
    /// Nothing more to do until the job is next due.
    Rest,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Assignment {
    pub seat: Seat,
    pub subject: Subject,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Conclusion {
    Done(Proof, String),
    Exhausted(String),
    Stuck(String),
    Blocked(Block),
    /// A standing job's condition holds.
    Satisfied,
    /// The wake found no reason to start an agent.
    Idle(String),
    CheckFailed,
    DailyLimit(String),
    AwaitApproval,
    /// No agent can take this role at present.
    AwaitAgent(Role),
    /// Sleep until the schedule's time, the backoff or the settling time that the record holds.
    Sleep,
}

const SLEEP: Step = Step::Conclude(Conclusion::Sleep);

impl Step {
    /// True for steps that evaluate a finished attempt or put its work away. They may run during a
    /// shutdown, so that work which was paid for is not left waiting.
    pub fn may_run_while_draining(&self) -> bool {
        matches!(
            self,
            Self::EnsureWorktree
                | Self::ReadPlan
                | Self::Measure
                | Self::Verify
                | Self::Confirm
                | Self::Save
                | Self::TakeTurn
        ) || self.is_irreversible()
    }

    /// True for steps whose effect outlasts a crash. What led to such a step is committed first, and the step is
    /// decided again on the record as it then stands. Starting an agent is not listed, since committing its attempt
    /// does the same.
    pub fn is_irreversible(&self) -> bool {
        matches!(
            self,
            Self::Land
                | Self::Push(_)
                | Self::TakeOut(_)
                | Self::Merge(_)
                | Self::Receive(_)
                | Self::DescribePullRequest
                | Self::ReplyToComments
        )
    }
}

pub fn next(draft: &Draft, now: Time) -> Step {
    let (record, wake) = (&draft.record, &draft.wake);
    if let Some(step) = revert_step(draft, now)
        && record.state().has_ended()
    {
        return step;
    }
    // An attempt that was running when its job was paused is still measured.
    let finishing = record.state() == State::Paused && wake.dispatched;
    if wake.concluded || !(record.can_wake() || finishing) {
        return Step::Rest;
    }
    let step = if wake.deferred { SLEEP } else { next_in_wake(draft, now) };
    // Orders that came during this wake wait for its attempt, or a steady stream of them would starve the agent.
    let is_their_turn = wake.orders_due > 0 || matches!(step, Step::Conclude(Conclusion::Done(..)));
    if !record.inbox.orders.is_empty() && is_their_turn && !finishing { Step::Command } else { step }
}

/// What is left to do to take out an experiment that was given up, unless that has to wait.
pub fn revert_step(draft: &Draft, now: Time) -> Option<Step> {
    let is_due = timing::revert_due_at(&draft.record).is_some_and(|at| at <= now) && !draft.wake.deferred;
    if is_due { step_for(draft.record.change(Own)?, draft, now) } else { None }
}

fn next_in_wake(draft: &Draft, now: Time) -> Step {
    let (record, wake) = (&draft.record, &draft.wake);
    if wake.measured {
        return if record.settings.is_a_template() { issues::step(draft) } else { after_check(draft, now) };
    }
    // What `prepare` changes must not be credited to an attempt that is still to be judged.
    let judge_first = record.settings.prepares && record.next.step_at().is_some();
    if wake.began_at.is_none() && !judge_first && timing::may_begin(record, wake.pace, now) {
        return Step::Begin;
    }
    if wake.may_dispatch || timing::must_recheck(record, now) { before_check(draft, now) } else { Step::Rest }
}

fn before_check(draft: &Draft, now: Time) -> Step {
    let Draft { record, wake, .. } = draft;
    let settings = &record.settings;
    match owed_step(draft, now) {
        _ if settings.git.pull_request && record.round.pull_request.destination().is_none() => Step::FindDestination,
        _ if settings.is_a_template() => issues::step(draft),
        _ if settings.issue_number().is_some() && record.issue.is_none() => Step::ReadIssue,
        _ if settings.git.worktree && !wake.whole.contains(&Own) => Step::EnsureWorktree,
        _ if settings.sets_up && record.lanes[Own].setup == Setup::Owed => Step::SetUp,
        None if settings.prepares && wake.may_dispatch && !wake.prepared => Step::Prepare,
        _ if settings.plan.is_some() && wake.plan.is_none() => Step::ReadPlan,
        Some(step) => step,
        None => Step::Measure,
    }
}

/// The next step that finished work still needs, such as its review, landing or push. It comes before any new work.
fn owed_step(draft: &Draft, now: Time) -> Option<Step> {
    let push = draft.record.push_owed().cloned().map(Step::Push);
    push.or_else(|| questions::incoming(draft, Own).map(Step::PlanReceipt))
        .or_else(|| step_for(draft.record.change(Own)?, draft, now))
        .or_else(|| slots::owed_step(draft, now))
        .or_else(|| pull_request::owed_step(&draft.record))
}

/// `None` while the change waits for an attempt, or for `[stop]` to be measured.
pub(super) fn step_for(change: &Change, draft: &Draft, now: Time) -> Option<Step> {
    match &change.stage {
        Stage::Claimed | Stage::Opening | Stage::Working | Stage::Landed { .. } | Stage::Discarded { .. } => None,
        Stage::Verifying { .. } if change.subject == Subject::Job => None,
        Stage::Verifying { .. } => Some(Step::Verify),
        Stage::Confirming { .. } => Some(Step::Confirm),
        Stage::Reviewing { .. } => review(draft, change.lane(), now),
        Stage::Landing { .. } => Some(Step::Land),
        Stage::Merging { merge } => Some(Step::Merge(merge.clone())),
        Stage::Receiving { merge } => Some(Step::Receive(merge.clone())),
        Stage::Discarding { saved: None, .. } => Some(Step::Save),
        Stage::Discarding { saved: Some(saved), .. } => Some(Step::TakeOut(saved.clone())),
        Stage::Held { block, .. } => Some(blocked(block.clone())),
    }
}

fn blocked(block: Block) -> Step {
    Step::Conclude(Conclusion::Blocked(block))
}

/// The order of the ends is part of the interface: done, blocked, exhausted, stuck.
fn after_check(draft: &Draft, now: Time) -> Step {
    let Draft { record, wake, .. } = draft;
    let settings = &record.settings;
    if settings.plan.is_some() && wake.plan.is_none() && !wake.broken {
        return Step::ReadPlan;
    }
    if let Some(step) = owed_step(draft, now)
        && !wake.broken
    {
        return step;
    }
    let verdict = wake.check.as_ref().map(|check| check.verdict);
    if let Some(check) = &wake.check
        && check.is_met()
        && !record.has_changes()
        && !requests::awaits_an_attempt(record, &Subject::Job)
    {
        if let Some(block) = settle::before_done(record) {
            return blocked(block);
        }
        if settings.git.pull_request && record.round.pull_request.destination().is_none() {
            return Step::FindDestination;
        }
        if let Some(step) = pull_request::step_before_done(record) {
            return step;
        }
        return match Proof::of(&record.round.passed, settings, &record.rules()) {
            _ if settings.standing => Step::Conclude(Conclusion::Satisfied),
            Some(proof) => Step::Conclude(Conclusion::Done(proof, check.describe())),
            // An operator has opened a new round since the check.
            None => Step::Measure,
        };
    }
    if record.state() == State::Paused {
        return SLEEP;
    }
    if let Some(block) = record.status.block() {
        return blocked(block.clone());
    }
    // Even at the cap: the last attempt may have finished the work, and only a verdict can tell.
    if wake.broken || (verdict == Some(Verdict::Error) && !settings.dispatch_on_error) {
        return Step::Conclude(Conclusion::CheckFailed);
    }
    if record.is_watching() {
        let until = if verdict == Some(Verdict::Met) { "its work is accepted" } else { "the condition holds again" };
        return Step::Conclude(Conclusion::Idle(format!("still {}, until {until}", record.state())));
    }
    if let Some(step) = step_for_plan(draft) {
        return step;
    }
    if let Some(limit) = limits::reached(record, now) {
        return Step::Conclude(Conclusion::Exhausted(format!("{limit}{}", what_is_missing(draft))));
    }
    if record.stalls() >= settings.limits.max_stalled && !record.round.is_closed() {
        let stalled = text::count(record.stalls(), "attempt");
        let reason = format!("no progress in {stalled} in a row (max_stalled){}", what_is_missing(draft));
        return Step::Conclude(Conclusion::Stuck(reason));
    }
    if wake.may_dispatch {
        return step_before_attempt(draft, now);
    }
    let pace = Pace { at_once: wake.pace.at_once && wake.began_at.is_none(), ..wake.pace };
    let again = !(pace.ticking && wake.began_at.is_some())
        && record.next.wait().is_none()
        && timing::may_begin(record, pace, now);
    if again { Step::Begin } else { SLEEP }
}

/// The rest of the sentence that says why a job ended short of done.
fn what_is_missing(draft: &Draft) -> String {
    let found = draft.wake.check.as_ref().map(|check| format!("; {}", check.describe())).unwrap_or_default();
    let refusal = match draft.record.change(Own).filter(|change| change.subject.task().is_none()) {
        Some(change) if change.review.is_vetoed() => "; the reviewer has not shipped it".into(),
        Some(Change { setback: Some(setback), .. }) => format!("; but {}", text::one_line(&setback.finding, 400)),
        _ => String::new(),
    };
    found + &refusal
}

fn step_for_plan(draft: &Draft) -> Option<Step> {
    let record = &draft.record;
    record.settings.plan?;
    if record.round.plan.in_worktree == Some(!record.settings.git.worktree) {
        let reason = "`worktree` was changed, and the work of the done tasks is still where it was done";
        return Some(blocked(BlockCause::BranchRewritten.because(reason)));
    }
    if plan::awaits_plan_review(record) {
        return (!is_open(draft, &Subject::Plan)).then_some(Step::OpenChange(Subject::Plan));
    }
    if plan::awaits_approval(record) {
        return Some(Step::Conclude(Conclusion::AwaitApproval));
    }
    plan::dead_end(&draft.board).map(blocked)
}

fn is_open(draft: &Draft, subject: &Subject) -> bool {
    draft.record.change(Own).is_some_and(|change| change.subject == *subject)
}

fn step_before_attempt(draft: &Draft, now: Time) -> Step {
    let (record, wake) = (&draft.record, &draft.wake);
    match &wake.gate {
        None if record.settings.gated => return Step::Gate,
        Some(gate) if gate.check.verdict != Verdict::Met => {
            return Step::Conclude(Conclusion::Idle(format!("the gate is closed: {}", gate.check.describe())));
        }
        _ => {}
    }
    if let Some(limit) = limits::reached_today(record, now) {
        return Step::Conclude(Conclusion::DailyLimit(limit));
    }
    if fallback::choose(record, Own, Role::Work, now).is_none() {
        return Step::Conclude(fallback::without_an_agent(record, Own, Role::Work, now));
    }
    if record.round.is_closed() {
        return Step::OpenRound;
    }
    match assignment(draft, now) {
        Assignment { subject: Subject::Task(_), .. } if counts::lacks_a_baseline(record) => Step::TakeBaseline,
        Assignment { subject: Subject::Task(_), .. } if slots::should_use_slots(record) => {
            Step::RunSlots { may_start: true }
        }
        Assignment { subject: task @ Subject::Task(_), .. } if !is_open(draft, &task) => Step::OpenChange(task),
        assignment => Step::Dispatch(assignment),
    }
}

/// Who would make the next attempt, and on what.
pub fn assignment(draft: &Draft, now: Time) -> Assignment {
    let record = &draft.record;
    let subject = match draft.board.next() {
        _ if plan::awaits_plan_review(record) => Subject::Plan,
        Some(task) => Subject::Task(task.id.clone()),
        None => Subject::Job,
    };
    Assignment { seat: fallback::choose(record, Own, Role::Work, now).unwrap_or_default(), subject }
}

/// `None` for a standing job whose episode has ended with no room for a review: it goes on measuring.
fn review(draft: &Draft, lane: LaneId, now: Time) -> Option<Step> {
    let record = &draft.record;
    let limit = limits::reached_for_reviews(record, now);
    // Work that has passed its check is reviewed, even if its agent had given up on it.
    let block = record.status.block().filter(|block| block.cause != BlockCause::NeedsHuman);
    Some(match (block, limit) {
        _ if record.state() == State::Paused => SLEEP,
        (Some(block), _) => blocked(block.clone()),
        (None, Some(_)) if record.is_watching() => return None,
        (None, Some(limit)) => Step::Conclude(Conclusion::Exhausted(format!("{limit}, with a review still to make"))),
        (None, None) => match (limits::spent_today(record, now), fallback::choose(record, lane, Role::Review, now)) {
            (Some(limit), _) => Step::Conclude(Conclusion::DailyLimit(limit)),
            (None, Some(seat)) => Step::Review(seat),
            (None, None) => Step::Conclude(fallback::without_an_agent(record, lane, Role::Review, now)),
        },
    })
}
