//! Bringing the ledger's tasks in line with the plan file. A person may change anything there. A child of the job may
//! add tasks and steps, and whatever else it writes changes nothing that is owed.

use std::collections::HashMap;
use std::sync::Arc;

use super::requeue;
use crate::decide::Draft;
use crate::decide::change::Event;
use crate::model::change::{Change, Edit, Stage, Subject};
use crate::model::judge::Check;
use crate::model::plan::{Plan, PlannedTask, Reworded, Task, TaskState};
use crate::model::record::Decision;
use crate::model::record::LaneId::{self, Own};
use crate::model::secrets::{is_same_text, redact};
use crate::model::text::{Prose, some_of};
use crate::model::{Fingerprint, Time};

impl Draft {
    /// `when` is such as `during attempt 3`.
    pub(in crate::decide) fn take_plan_edit(&mut self, when: &str) {
        // An agent that revises the plan for its reviewer is meant to reword it.
        if self.record.change(Own).is_none_or(|change| change.subject != Subject::Plan) {
            self.record.guard.plan_edit = Some(when.into());
        }
        self.wake.slots.plan_is_stale = true;
        if !self.record.changes().any(|change| change.lane() != Own) {
            self.wake.plan = None;
        }
    }

    pub(in crate::decide) fn reconcile(&mut self, plan: &Arc<Plan>, now: Time) {
        let by_a_child = self.record.guard.plan_edit.take();
        let state = &mut self.record.round.plan;
        let is_first = state.first_size.is_none();
        state.first_size.get_or_insert(plan.tasks.len() as u32);
        let is_edited = std::mem::replace(&mut state.version, plan.version()) != state.version;
        let is_at_rest = |it: &Change| !matches!(it.stage, Stage::Verifying { after: Edit::Attempt | Edit::Review });
        if is_edited && self.record.change(Own).is_some_and(|it| it.subject == Subject::Plan && is_at_rest(it)) {
            self.advance(Own, Event::Edited(Edit::Other), now);
        }

        let board = Arc::make_mut(&mut self.board);
        let mut reworded = Vec::new();
        let mut known: HashMap<_, _> = board.0.drain(..).map(|task| (task.id.clone(), task)).collect();
        for (planned, position) in plan.tasks.iter().zip(0..) {
            let before = known.remove(&planned.id);
            let is_under_way = |it: &Change| it.first_attempt.is_some() && !it.stage.is_given_up();
            let starts_afresh = is_first && !self.record.change_to(&planned.id).is_some_and(is_under_way);
            let mut task = follow_state(before.clone(), planned, starts_afresh);
            // What was asked has been done, so other words in an open box ask for more.
            let is_reopened =
                before.as_ref().is_some_and(|it| it.state == TaskState::Done) && task.state != TaskState::Done;
            follow_text(&mut task, planned, by_a_child.is_some() && !is_reopened);
            task.position = position;
            if let Some(when) = &by_a_child
                && before.as_ref().is_some_and(|it| it.reworded != task.reworded)
                && is_cut(&task, planned)
            {
                reworded.push(format!("{} was reworded {when}", task.id));
            }
            if before.as_ref() != Some(&task) {
                self.effects.tasks.push(task.clone());
            }
            board.0.push(task);
        }
        if !reworded.is_empty() {
            let advice =
                "the earlier text still counts; if that edit was yours, edit the task again while the job is paused";
            self.log(Decision::Note, format!("task {}, so {advice}", some_of(&reworded, 5)), now);
        }
        let mut gone: Vec<_> = known.into_values().collect();
        gone.sort_by_key(|task| task.position);
        for task in gone {
            // Steps under a task that has not begun make a group of it. It stays owed beside them.
            let has_steps = by_a_child.is_some()
                && plan
                    .tasks
                    .iter()
                    .any(|step| step.part_of.split(" > ").any(|group| is_same_text(group, task.title_in_plan())));
            if has_steps && task.state == TaskState::Todo {
                let id = task.id.clone();
                Arc::make_mut(&mut self.board).0.push(task);
                self.edit_task(&id, |task| task.missing = true);
            } else {
                self.handle_removed_task(task, is_first, by_a_child.as_ref(), now);
            }
        }
        // The check that found the plan finished has itself added a task.
        if self.wake.check.as_ref().is_some_and(Check::is_met) && !self.board.is_done() {
            self.wake.forget_check();
        }
        (self.wake.plan, self.wake.slots.plan_is_stale) = (Some(plan.clone()), false);
    }

    /// A task that a person has taken out of the plan is dropped. One that a child has is blocked, in later rounds too.
    fn handle_removed_task(&mut self, task: Task, is_first: bool, by_a_child: Option<&Prose>, now: Time) {
        let (id, was_missing, is_done) = (task.id.clone(), task.missing, task.state == TaskState::Done);
        // Its commit may be on its way to the branch at this very moment.
        let is_landing = |turn| self.record.change_to(&id).is_some_and(|change| change.lane() == LaneId::Slot(turn));
        if self.record.landing_turn.is_some_and(is_landing) {
            return Arc::make_mut(&mut self.board).0.push(task);
        }
        let is_kept = by_a_child.is_some() || if is_done { !is_first } else { was_missing };
        if !is_kept {
            self.give_up_change_to(&id, "it was taken out of the plan".into(), now);
            self.log(Decision::Task, format!("task {id} was taken out of the plan"), now);
            return self.effects.dropped_tasks.push(id);
        }
        Arc::make_mut(&mut self.board).0.push(task);
        if !was_missing {
            self.edit_task(&id, |task| task.missing = true);
            if let Some(when) = by_a_child
                && !is_done
            {
                self.block_task(&id, format!("it was deleted from the plan {when}").into(), now);
            }
        }
    }
}

/// In a round's first plan, the file can reopen a task that the ledger has as done, and its claim is believed for a task
/// that the ledger has never seen.
fn follow_state(before: Option<Task>, planned: &PlannedTask, is_first: bool) -> Task {
    let is_new = before.is_none();
    let mut task = before.unwrap_or_else(|| Task { id: planned.id.clone(), ..Task::default() });
    // An open box with other words, or one that has come back, asks for work that nobody has verified.
    let reworded =
        !is_same_text(task.title_in_plan(), &planned.title) || !is_same_text(&task.part_of, &planned.part_of);
    let reopens = match task.state {
        TaskState::Done => planned.claimed != TaskState::Done && (is_first || task.missing || reworded),
        _ => is_first || task.missing,
    };
    if reopens {
        requeue(&mut task);
    }
    match planned.claimed {
        TaskState::Done if is_first && is_new => (task.state, task.done_before) = (TaskState::Done, true),
        TaskState::Blocked if is_first && is_new => {
            (task.state, task.reason) = (TaskState::Blocked, Some("the plan marks it as blocked".into()));
        }
        _ => {}
    }
    let (part_of, depends_on) = (planned.part_of.as_str().into(), planned.depends_on.clone());
    Task { part_of, depends_on, priority: planned.priority, missing: false, ..task }
}

/// Pins a task's text when it is first seen, and whenever a person has changed it.
fn follow_text(task: &mut Task, planned: &PlannedTask, by_a_child: bool) {
    let (title, spec) = (Prose::from(planned.title.as_str()), Prose::from(planned.spec.as_str()));
    if let Some(pinned) = &task.spec
        && !(is_same_text(&task.title, &title) && is_same_text(pinned, &spec))
    {
        let in_plan = Reworded { text: Fingerprint::of(spec.as_bytes()), title: title.clone() };
        if by_a_child || task.reworded.as_ref() == Some(&in_plan) {
            task.reworded = Some(in_plan);
            return;
        }
    }
    (task.title, task.spec, task.reworded) = (title, Some(spec), None);
}

/// True when the plan lacks some of the task's pinned text.
fn is_cut(task: &Task, planned: &PlannedTask) -> bool {
    let in_plan = redact(&planned.spec);
    let has_every_line = || task.spec.iter().flat_map(|spec| spec.lines()).all(|line| in_plan.contains(line));
    task.reworded.as_ref().is_some_and(|it| !it.title.starts_with(&*task.title) || !has_every_line())
}
