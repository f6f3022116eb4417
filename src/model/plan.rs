//! A plan's tasks: as the file states them, and as the ledger knows them to be.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::{Fingerprint, TaskId};
use crate::model::Time;
use crate::model::question::{Asked, KeptWork};
use crate::model::text::Prose;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum TaskState {
    #[default]
    Todo,
    InProgress,
    Done,
    Blocked,
    /// A person has said that this round can end without it.
    Skipped,
}

impl TaskState {
    /// True when the job owes no more work on such a task.
    pub fn is_settled(self) -> bool {
        matches!(self, Self::Done | Self::Skipped)
    }
}

/// A task as the plan file has it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PlannedTask {
    pub id: TaskId,
    pub title: String,
    /// In a checklist, the heading and the groups above it, outermost first.
    pub part_of: String,
    /// Its description and acceptance criteria.
    pub spec: String,
    /// Lowest first; `None` last.
    pub priority: Option<i64>,
    pub depends_on: Vec<TaskId>,
    /// What the file says. Once the job has begun, this is only a claim.
    pub claimed: TaskState,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Plan {
    pub tasks: Vec<PlannedTask>,
}

impl Plan {
    pub fn task(&self, id: &TaskId) -> Option<&PlannedTask> {
        self.tasks.iter().find(|task| task.id == *id)
    }

    /// A fingerprint of what the plan asks for, whatever is ticked.
    pub fn version(&self) -> String {
        let asked: Vec<_> = self.tasks.iter().map(|task| (&task.title, &task.spec, task.priority)).collect();
        let edges: Vec<_> =
            self.tasks.iter().flat_map(|task| task.depends_on.iter().map(|on| (&task.id, on))).collect();
        crate::model::text::digest(serde_json::json!([asked, edges]).to_string())[..8].to_owned()
    }
}

/// A task's true state, with the evidence for it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Task {
    pub id: TaskId,
    /// The title and the text as a person last wrote them, or as the agent that added the task first did.
    pub title: Prose,
    /// `None` until the plan has been read.
    pub spec: Option<Prose>,
    /// What the plan says in their place, since a child has edited it.
    pub reworded: Option<Reworded>,
    pub part_of: Prose,
    pub state: TaskState,
    pub attempts: u32,
    /// Why it is blocked, or why its last attempt did not finish it.
    pub reason: Option<Prose>,
    pub depends_on: Vec<TaskId>,
    pub priority: Option<i64>,
    pub position: u32,
    /// It was ticked when the job began, and was taken as done.
    pub done_before: bool,
    /// `verify` passed before the work as well, and no reviewer shipped it.
    pub weakly_verified: bool,
    /// The number of the attempt that finished it.
    pub done_in: Option<u32>,
    /// How often it has been opened again, since it no longer passed once the others were done.
    pub regressions: u32,
    /// It is no longer in the plan file.
    pub missing: bool,
    pub verify: Option<Verification>,
    pub commits: Vec<Prose>,
    pub reviews: Vec<Receipt>,
    /// The git ref that holds the work of a blocked task.
    pub saved_as: Option<String>,
    /// Set from a question until the task's work is back in the tree, or the task is done.
    pub asked: Option<Asked>,
    pub kept: Option<Box<KeptWork>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reworded {
    pub title: Prose,
    pub text: Fingerprint,
}

impl Task {
    /// True for a task that was finished, and is open again since it no longer passed.
    pub fn has_regressed(&self) -> bool {
        self.regressions > 0 && self.state != TaskState::Done
    }

    pub fn title_in_plan(&self) -> &str {
        self.reworded.as_ref().map_or(&self.title, |it| &it.title)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Verification {
    pub at: Time,
    pub passed: bool,
    pub found: Prose,
    pub output: Prose,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tests: Option<crate::model::judge::TestCounts>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum ReviewVerdict {
    Ship,
    NeedsWork,
    NeedsHuman,
    /// Silence, a crash, or a reviewer that changed the tree.
    NoVerdict,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Receipt {
    /// The review's number.
    pub review: u32,
    pub at: Time,
    pub reviewer: String,
    pub verdict: ReviewVerdict,
    pub findings: Prose,
}

/// All of a job's tasks, in the plan's order.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Board(pub Vec<Task>);

impl Board {
    pub fn get(&self, id: &TaskId) -> Option<&Task> {
        self.0.iter().find(|task| task.id == *id)
    }

    pub fn in_state(&self, state: TaskState) -> impl Iterator<Item = &Task> {
        self.0.iter().filter(move |task| task.state == state)
    }

    /// The task in progress, or else the most urgent one whose dependencies are done.
    pub fn next(&self) -> Option<&Task> {
        self.next_of(|_| true)
    }

    /// As [`Self::next`], among the tasks that are free.
    pub fn next_of(&self, is_free: impl Fn(&Task) -> bool) -> Option<&Task> {
        self.in_state(TaskState::InProgress).find(|task| is_free(task)).or_else(|| {
            let states: HashMap<_, _> = self.0.iter().map(|task| (&task.id, task.state)).collect();
            let is_done = |id: &TaskId| states.get(id).is_none_or(|state| state.is_settled());
            let ready =
                self.in_state(TaskState::Todo).filter(|task| task.depends_on.iter().all(is_done) && is_free(task));
            ready.min_by_key(|task| (task.priority.is_none(), task.priority, task.position))
        })
    }

    /// The done tasks that loopctl has verified.
    pub fn finished(&self) -> impl Iterator<Item = &Task> {
        self.in_state(TaskState::Done).filter(|task| !task.done_before)
    }

    pub fn is_done(&self) -> bool {
        self.0.iter().all(|task| task.state.is_settled())
    }
}

/// What a round knows of its plan as a whole.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PlanState {
    /// How many tasks it had when the round first read it.
    pub first_size: Option<u32>,
    pub version: String,
    pub sanction: Sanction,
    /// Attempts that a merge has made necessary, and that count against no `max_attempts`.
    pub spared_attempts: u32,
    /// Whether the round's done tasks were done in a worktree. `None` before the first.
    pub in_worktree: Option<bool>,
    pub same_failure: Option<SameFailure>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sanction {
    /// No task has begun. `shipped` is the version that the reviewer shipped.
    Proposed { shipped: Option<String>, approval: Option<Approval> },
    /// Work on the tasks has begun, so later edits of the plan need no review or approval.
    InForce { approval: Option<Approval> },
}

impl Default for Sanction {
    fn default() -> Self {
        Self::Proposed { shipped: None, approval: None }
    }
}

impl Sanction {
    pub fn approval(&self) -> Option<&Approval> {
        let (Self::Proposed { approval, .. } | Self::InForce { approval }) = self;
        approval.as_ref()
    }

    pub fn is_in_force(&self) -> bool {
        matches!(self, Self::InForce { .. })
    }

    pub fn put_in_force(&mut self) {
        *self = Self::InForce { approval: self.approval().cloned() };
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Approval {
    pub at: Time,
    pub by: String,
    pub version: String,
}

/// The failure that blocked the latest task, and how many tasks in a row it has blocked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SameFailure {
    pub failure: Fingerprint,
    pub tasks: u32,
}
