//! A plan's tasks. What the file says is a claim; a task is done when it is verified and shipped.

pub mod reconcile;
pub mod same_failure;

use std::sync::Arc;

use crate::decide::change::Event;
use crate::decide::judge::progress::Headway;
use crate::decide::{Draft, Refusal, questions};
use crate::model::change::{Change, Subject};
use crate::model::judge::{Check, DoubtKind, Measurement, Verdict};
use crate::model::page::PageEvent;
use crate::model::plan::{Approval, Board, PlanState, Sanction, Task, TaskState, Verification};
use crate::model::question::Request;
use crate::model::record::LaneId::{self, Own};
use crate::model::record::{Block, BlockCause, Decision, Record, State, Status};
use crate::model::text::{Prose, count, one_line, some_of};
use crate::model::{TaskId, Time};

pub fn awaits_plan_review(record: &Record) -> bool {
    let PlanState { sanction: Sanction::Proposed { shipped, .. }, version, .. } = &record.round.plan else {
        return false;
    };
    record.settings.review.is_some_and(|review| review.plan) && shipped.as_ref() != Some(version)
}

pub fn awaits_approval(record: &Record) -> bool {
    let PlanState { sanction: Sanction::Proposed { approval, .. }, version, .. } = &record.round.plan else {
        return false;
    };
    record.settings.plan.is_some_and(|plan| plan.approve) && approval.as_ref().is_none_or(|it| it.version != *version)
}

/// Why the job can go no further, when only blocked tasks and their dependants are left.
pub(in crate::decide) fn dead_end(board: &Board) -> Option<Block> {
    if board.is_done() || board.next().is_some() {
        return None;
    }
    let named = |task: &Task| format!("{} ({})", task.id, one_line(task.reason.as_deref().unwrap_or("blocked"), 160));
    let blocked: Vec<_> = board.in_state(TaskState::Blocked).map(named).collect();
    let dependants = match board.in_state(TaskState::Todo).count() {
        0 => String::new(),
        waiting => format!("; {} cannot start without them", count(waiting, "more task")),
    };
    let mut causes = board.in_state(TaskState::Blocked).map(questions::cause_of);
    let cause =
        causes.find(|cause| matches!(cause, BlockCause::Doubt | BlockCause::TestCounts)).unwrap_or(BlockCause::Tasks);
    Some(cause.because(format!("only blocked tasks are left: {}{dependants}", some_of(&blocked, 3))))
}

/// The board as a check. It has no gauge, since each attempt on a task is judged by that task.
pub fn measure(board: &Board, looked_for: &str) -> Measurement {
    let (done, all) = (board.in_state(TaskState::Done).count(), board.0.len());
    let blocked = board.in_state(TaskState::Blocked).count();
    let weak = board.in_state(TaskState::Done).filter(|task| task.weakly_verified).count();
    let remarks =
        [(blocked, "blocked"), (board.in_state(TaskState::Skipped).count(), "skipped"), (weak, "weakly verified")]
            .into_iter()
            .filter(|(tasks, _)| *tasks > 0);
    let remarks: String = remarks.map(|(tasks, remark)| format!(", {tasks} {remark}")).collect();
    let verdict = if board.is_done() { Verdict::Met } else { Verdict::Unmet };
    let check = Check::new(verdict, looked_for, format!("{done} of {} done{remarks}", count(all, "task")));
    let check = Check { value: Some(done as f64), target: Some(all as f64), ..check };
    Measurement { check, gauges: Vec::new(), evidence: Prose::default() }
}

impl Draft {
    pub(in crate::decide) fn edit_task(&mut self, id: &TaskId, edit: impl FnOnce(&mut Task)) {
        if let Some(task) = Arc::make_mut(&mut self.board).0.iter_mut().find(|task| task.id == *id) {
            edit(task);
            self.effects.tasks.push(task.clone());
        }
    }

    /// An attempt on a task is judged once, when the task has landed or has gone back.
    pub(in crate::decide) fn record_task_progress(&mut self, lane: LaneId, id: &TaskId, headway: Headway) {
        let last = self.record.lanes[lane].attempt.as_ref().filter(|last| last.round == self.record.round.number);
        if last.is_some_and(|last| last.task.as_ref() == Some(id) && last.progressed.is_none()) {
            let done = self.board.in_state(TaskState::Done).count() as f64;
            self.edit_last_attempt(lane, |attempt| attempt.value = Some(done));
            self.record_progress(lane, headway);
        }
    }

    pub(in crate::decide) fn finish_task(&mut self, change: &Change, id: &TaskId, now: Time) {
        let lane = change.lane();
        let attempt = self.record.lanes[lane].attempt.as_ref().map_or(0, |attempt| attempt.number);
        let is_reviewed = change.review.is_shipped();
        // Outside git no test can be run against the old code.
        let is_in_git = change.tree.as_ref().is_some_and(|tree| tree.id.is_some());
        let is_unproven = !is_in_git || change.doubts.iter().any(|doubt| doubt.kind == DoubtKind::Unproven);
        let is_weak = change.passed_before.is_some() && is_unproven && !is_reviewed;
        self.edit_task(id, |task| {
            task.state = TaskState::Done;
            task.reason = None;
            task.done_in = Some(attempt);
            task.weakly_verified = is_weak;
            (task.asked, task.kept) = (None, None);
        });
        self.record.round.said.retain(|said| said.task.as_ref() != Some(id));
        self.record.lanes[lane].stalls = 0;
        self.record.round.plan.same_failure = None;
        self.record.round.plan.in_worktree = Some(self.record.settings.git.worktree);
        self.record_task_progress(lane, id, Headway::Made);
        let how = match (is_weak, is_reviewed) {
            (true, _) => "weakly verified, since verify passed before the work too",
            (_, true) => "verified and shipped",
            _ => "verified",
        };
        self.log(Decision::Task, format!("task {id} is done: {how}"), now).attempt = Some(attempt);
    }

    pub(in crate::decide) fn block_task(&mut self, id: &TaskId, reason: Prose, now: Time) {
        self.log(Decision::Task, format!("task {id} is blocked: {reason}"), now);
        if let Some(lane) = self.record.change_to(id).map(Change::lane) {
            self.record_task_progress(lane, id, Headway::None);
            self.record.lanes[lane].stalls = 0;
        }
        self.give_up_change_to(id, reason.clone(), now);
        self.edit_task(id, |task| (task.state, task.reason, task.asked) = (TaskState::Blocked, Some(reason), None));
    }

    /// Opens a finished task again, since it does not pass on the tree that the later ones have left.
    pub(in crate::decide) fn take_regression(&mut self, id: &TaskId, failure: &Verification, now: Time) {
        let Some(task) = self.board.get(id).filter(|task| task.state == TaskState::Done) else { return };
        let (times, reason) =
            (task.regressions + 1, Prose::from(format!("the check of the finished plan found {}", failure.found)));
        self.log(Decision::Task, format!("task {id} is open again, since {reason}"), now);
        self.edit_task(id, |task| {
            // It has to run as many tests again as when it landed.
            let tests = task.verify.as_ref().and_then(|verify| verify.tests);
            (task.state, task.reason) = (TaskState::Todo, Some(reason.clone()));
            task.verify = Some(Verification { tests, ..failure.clone() });
            task.regressions = times;
        });
        if self.record.settings.plan.is_some_and(|plan| times > plan.max_attempts) {
            self.block_task(id, format!("after passing {times} times (max_attempts), {reason}").into(), now);
        }
    }

    /// Left in the tree, the work on a task that will not be finished would land with the next one.
    fn give_up_change_to(&mut self, id: &TaskId, reason: Prose, now: Time) {
        let Some(change) = self.record.change_to(id) else { return };
        let event = match change.first_attempt {
            Some(_) => Event::GivenUp(reason),
            None => Event::Dropped { reason, saved_as: None },
        };
        self.advance(change.lane(), event, now);
    }

    /// Returns a blocked task to the queue, or lets go of one that is no longer in the plan.
    pub fn unblock(&mut self, id: &TaskId, now: Time) -> Result<(), Refusal> {
        let task = self.board.get(id).ok_or_else(|| Refusal(format!("{} has no task {id:?}", self.record.name)))?;
        if task.state != TaskState::Blocked {
            return Err(Refusal(format!("task {id} is {}, not blocked", task.state)));
        }
        let what = if task.missing { "dropped, since it is no longer in the plan," } else { "returned to the queue" };
        match task.missing {
            true => self.drop_task(id),
            false => self.open_again(id),
        }
        self.log(Decision::Task, format!("task {id} {what} by {}", self.actor), now);
        Ok(())
    }

    pub(in crate::decide) fn open_again(&mut self, id: &TaskId) {
        self.edit_task(id, |task| {
            // What it has landed is still on the branch.
            let done_in = task.done_in;
            requeue(task);
            task.done_in = done_in;
        });
        self.spare_attempts();
    }

    /// Where the size of the plan sets the cap, a task that a person sends back has its attempts anew.
    pub(in crate::decide) fn spare_attempts(&mut self) {
        self.record.round.plan.spared_attempts += self.record.settings.plan.map_or(0, |plan| plan.max_attempts);
    }

    /// For a check that is not recorded, of only what has been finished.
    pub fn forget_unfinished_tasks(&mut self) {
        Arc::make_mut(&mut self.board).0.retain(|task| task.state == TaskState::Done);
    }

    fn drop_task(&mut self, id: &TaskId) {
        Arc::make_mut(&mut self.board).0.retain(|task| task.id != *id);
        self.effects.tasks.retain(|task| task.id != *id);
        self.effects.dropped_tasks.push(id.clone());
    }

    /// Takes the task out of this round, with all that need it. Gives their ids.
    pub(in crate::decide) fn leave_out(&mut self, id: &TaskId, now: Time) -> Vec<TaskId> {
        let mut out = vec![id.clone()];
        let mut next = 0;
        while let Some(id) = out.get(next).cloned() {
            self.give_up_change_to(&id, "it was skipped".into(), now);
            // Work that has landed cannot be left out, so it has to pass with the rest.
            if self.board.get(&id).is_some_and(|task| task.done_in.is_some()) {
                self.edit_task(&id, |task| {
                    (task.state, task.reason, task.asked, task.kept) = (TaskState::Done, None, None, None)
                });
                next += 1;
                continue;
            }
            match self.board.get(&id).is_some_and(|task| task.missing) {
                true => self.drop_task(&id),
                false => {
                    self.edit_task(&id, |task| (task.state, task.asked, task.kept) = (TaskState::Skipped, None, None))
                }
            }
            let needs_it =
                |task: &&Task| !task.state.is_settled() && task.depends_on.contains(&id) && !out.contains(&task.id);
            let dependants = Vec::from_iter(self.board.0.iter().filter(needs_it).map(|task| task.id.clone()));
            out.extend(dependants);
            next += 1;
        }
        self.record.round.requests.retain(|it| !out.iter().any(|id| *it == Request::Change(Subject::Task(id.clone()))));
        out
    }

    /// `version` is that of the plan as the approver can read it, where they can.
    pub fn approve(&mut self, version: Option<String>, now: Time) -> Result<(), Refusal> {
        let record = &mut self.record;
        let version = version.or(Some(record.round.plan.version.clone()).filter(|version| !version.is_empty()));
        let (Some(version), true) = (version, record.settings.plan.is_some_and(|plan| plan.approve)) else {
            return Err(Refusal(format!(
                "{} has no plan that waits for approval; that takes `approve = true` under [tasks]",
                record.name
            )));
        };
        let reason = format!("version {version} of the plan approved by {}", self.actor);
        let (Sanction::Proposed { approval, .. } | Sanction::InForce { approval }) = &mut record.round.plan.sanction;
        *approval = Some(Approval { at: now, by: self.actor.clone(), version });
        let was_waiting = record.state() == State::Paused && !record.round.plan.sanction.is_in_force();
        self.clear(PageEvent::Approval, now);
        if was_waiting {
            let block = self.record.status.block().cloned();
            self.change_status(Status::Active { block }, Decision::Approved, reason, now);
        } else {
            self.log(Decision::Approved, reason, now);
        }
        Ok(())
    }

    /// The tree is back where it stood before `attempt`, so what was finished since then no longer is.
    /// `earlier` is the closed change that the attempt belonged to, if it was one.
    pub fn take_back(
        &mut self,
        attempt: u32,
        earlier: Option<Change>,
        saved_as: &str,
        now: Time,
    ) -> Result<(), Refusal> {
        self.ensure_closed()?;
        let began_before = |change: &Change| change.first_attempt.is_some_and(|first| first < attempt);
        if !self.record.change(Own).is_some_and(began_before) {
            let reason = format!("{} went back to before attempt {attempt}", self.actor).into();
            self.advance(Own, Event::Dropped { reason, saved_as: Some(saved_as.to_owned()) }, now);
            // Its first attempts are in the tree again, and must not get past their check and their review.
            if let Some(earlier) = earlier.filter(began_before) {
                let change = self.open_change(Own, earlier.subject, earlier.base.clone(), now);
                change.first_attempt = earlier.first_attempt;
                change.passed_before = earlier.passed_before;
                change.baselines = earlier.baselines;
                change.drafts = earlier.drafts;
                self.begin_period(Own, &earlier.base);
            }
        }
        let undone =
            |task: &&Task| task.state == TaskState::InProgress || task.done_in.is_some_and(|done| done >= attempt);
        for id in self.board.0.iter().filter(undone).map(|task| task.id.clone()).collect::<Vec<_>>() {
            self.edit_task(&id, requeue);
        }
        if let Some(change) = self.change_mut(Own) {
            change.tries = 0;
            if let Some(period) = change.footprint.last_mut() {
                period.after = None;
            }
            if let Some(id) = change.subject.task().cloned()
                && !change.stage.is_given_up()
            {
                self.edit_task(&id, |task| task.state = TaskState::InProgress);
            }
            self.advance(Own, Event::SentBack, now);
        }
        let record = &mut self.record;
        record.push = None;
        record.round.last_landing = None;
        record.round.progress.marks.clear();
        let reason =
            format!("{} returned the tree to before attempt {attempt}; what it held is in {saved_as}", self.actor);
        self.log(Decision::Note, reason, now);
        Ok(())
    }
}

fn requeue(task: &mut Task) {
    task.state = TaskState::Todo;
    task.reason = None;
    task.done_in = None;
    task.weakly_verified = false;
    task.done_before = false;
    task.regressions = 0;
}
