//! Everything that the ledger knows of a job, from which a new process takes the next step.
//!
//! It is stored as JSON. A field added later needs a default, and none may change its meaning without a new
//! ledger format. Only `decide` edits a record: everything else is handed a shared reference to one.

mod effects;
mod entry;
mod lane;
mod round;
mod status;

use std::collections::BTreeSet;

pub use effects::*;
pub use entry::*;
pub use lane::*;
pub use round::*;
pub use status::*;

use serde::{Deserialize, Serialize};

use crate::model::agents::{Attempt, Lineup, Role};
use crate::model::budget::{Day, Limits, Spend};
use crate::model::change::{BranchCommit, Change, Edit, Push, Stage};
use crate::model::issue::Issue;
use crate::model::job::Settings;
use crate::model::judge::{Baselines, Check, FailedTests};
use crate::model::page::PageEvent;
use crate::model::plan::PlanState;
use crate::model::rules::GuardState;
use crate::model::schedule::Next;
use crate::model::search::{Experiment, Tried};
use crate::model::standing::{Chain, Inbox};
use crate::model::text::Prose;
use crate::model::{CommitId, RulesId, TaskId, Time};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub name: String,
    /// Tells this job from one of the same name in another ledger.
    pub uid: String,
    pub settings: Settings,
    pub loaded: Loaded,
    pub guard: GuardState,
    pub status: Status,
    pub changed: Transition,
    /// The schedule's next time; without a schedule, when the job last became ready.
    pub scheduled: Time,
    pub next: Next,
    pub round: Round,
    pub day: Day,
    pub lifetime: Lifetime,
    pub lanes: Lanes,
    /// The slot whose change is being merged or landed.
    pub landing_turn: Option<u32>,
    pub push: Option<Push>,
    pub lineup: Lineup,
    pub checked: Option<LastCheck>,
    pub streaks: Streaks,
    /// Alerts that were raised and have not cleared.
    pub firing: BTreeSet<PageEvent>,
    pub told: Vec<Instruction>,
    pub inbox: Inbox,
    pub chain: Chain,
    #[serde(default)]
    pub issue: Option<Issue>,
}

/// The version of the job file that is in use.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Loaded {
    pub at: Time,
    /// How many attempts had been made by then.
    pub after_attempts: u32,
    /// Why the file was last refused, until it loads again.
    pub refusal: Option<Prose>,
}

/// What outlasts a round, and `prune`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Lifetime {
    pub spend: Spend,
    /// How many there have been, which numbers the next.
    pub changes: u32,
    pub pages: u64,
    /// The test counts of `[stop]` from before the work.
    pub baselines: Baselines,
    /// What failed of `[stop]` then, and of each `verify` that allows known failures.
    pub failed_before: Option<FailedTests>,
    /// The snapshot from before the first attempt on the job, or since it was last done.
    pub began_on: Option<CommitId>,
    /// The latest attempts at a better number.
    pub tried: Vec<Tried>,
    /// For a template, the labelled issues that have had a job. That holds also after `rm`.
    pub issues: BTreeSet<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LastCheck {
    pub at: Time,
    /// `None` for a job with nothing to measure.
    pub check: Option<Check>,
    /// The end of its output, unless it was met.
    pub output: Prose,
}

/// How often in a row each kind of trouble has come. An operator's `resume` forgets them all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Streaks {
    pub agent_failures: u32,
    /// Those of loopctl's own steps, such as a push.
    pub step_failures: u32,
    pub check_errors: u32,
    /// Attempts that reported no spend.
    pub unreported: u32,
    /// While the check says that it does not know yet.
    pub pending: Option<Pending>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pending {
    pub since: Time,
    pub asks: u32,
}

/// An operator's words for every later prompt.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Instruction {
    pub at: Time,
    pub by: String,
    pub text: Prose,
}

impl Record {
    pub fn state(&self) -> State {
        self.status.state()
    }

    pub fn change(&self, lane: LaneId) -> Option<&Change> {
        self.lanes[lane].change.as_ref()
    }

    /// The tests that failed before the work on `task`, or else on the job.
    pub fn failed_before(&self, task: Option<&TaskId>) -> Option<&FailedTests> {
        task.and_then(|task| self.change_to(task)).map_or(&self.lifetime.failed_before, |it| &it.failed_before).as_ref()
    }

    /// The open changes of all lanes.
    pub fn changes(&self) -> impl Iterator<Item = &Change> {
        self.lanes.iter().filter_map(|lane| lane.change.as_ref())
    }

    pub fn has_changes(&self) -> bool {
        self.changes().next().is_some()
    }

    pub fn change_to(&self, task: &TaskId) -> Option<&Change> {
        self.changes().find(|change| change.subject.task() == Some(task))
    }

    /// Every running attempt and review.
    pub fn open_attempts(&self) -> impl Iterator<Item = &Attempt> {
        self.lanes.iter().filter_map(Lane::running)
    }

    pub fn open_attempt(&self) -> Option<&Attempt> {
        self.open_attempts().next()
    }

    /// True while a child of the job may be running. If no process holds the job, one has to see what it left.
    pub fn is_at_work(&self) -> bool {
        self.open_attempt().is_some() || self.guard.is_watching()
    }

    /// The latest to start, in any lane.
    pub fn last(&self, role: Role) -> Option<&Attempt> {
        self.lanes.iter().flat_map(Lane::runs).filter(|run| run.role == role).max_by_key(|run| run.number)
    }

    /// Attempts across all rounds.
    pub fn attempts_ever(&self) -> u32 {
        self.last(Role::Work).map_or(0, |attempt| attempt.number)
    }

    /// The most attempts in a row without progress that any lane has.
    pub fn stalls(&self) -> u32 {
        self.lanes.iter().map(|lane| lane.stalls).max().unwrap_or(0)
    }

    pub fn last_check(&self) -> Option<&Check> {
        self.checked.as_ref()?.check.as_ref()
    }

    pub fn checked_at(&self) -> Option<Time> {
        self.checked.as_ref().map(|checked| checked.at)
    }

    /// True when the lane's last attempt has ended, and its check is still to come.
    pub fn awaits_check(&self, lane: LaneId) -> bool {
        self.change(lane).is_some_and(|change| change.stage == Stage::Verifying { after: Edit::Attempt })
    }

    pub fn experiment(&self) -> Option<&Experiment> {
        self.change(LaneId::Own)?.experiment.as_ref()
    }

    /// True when an experiment has been given up, and is still in the tree. Not even the job's end lets it stay.
    pub fn owes_a_revert(&self) -> bool {
        self.changes().any(|it| it.experiment.is_some() && matches!(it.stage, Stage::Discarding { .. }))
    }

    pub fn push_owed(&self) -> Option<&BranchCommit> {
        if let Some(Push::Owed(commit)) = &self.push { Some(commit) } else { None }
    }

    /// The branch of its own on which the job has work that `land` has not merged.
    pub fn branch_to_land(&self) -> Option<&str> {
        let landing = self.round.last_landing.as_ref()?;
        let is_for_land = self.settings.git.worktree && self.round.pull_request.opened().is_none();
        (is_for_land && !landing.is_merged).then_some(&landing.at.branch)
    }

    /// `None` unless the job is blocked.
    pub fn blocked_by(&self) -> Option<BlockCause> {
        if let Status::Blocked(block) = &self.status { Some(block.cause) } else { None }
    }

    /// Also true for a block that is still to come, and for a guard that tripped after `stop`.
    pub fn is_blocked_by(&self, cause: BlockCause) -> bool {
        self.status.block().is_some_and(|block| block.cause == cause)
    }

    pub fn guard_behind_a_stop(&self) -> Option<&Block> {
        if let Status::Stopped { guard } = &self.status { guard.as_ref() } else { None }
    }

    /// A standing job whose episode ended badly goes on measuring, to re-arm when its condition holds.
    pub fn is_watching(&self) -> bool {
        self.settings.standing && !self.settings.unmeasured && matches!(self.status, Status::Stuck | Status::Exhausted)
    }

    pub fn can_wake(&self) -> bool {
        self.state() == State::Active || self.is_watching()
    }

    /// True when only an operator can make the job wake again.
    pub fn is_over(&self) -> bool {
        self.state().has_ended() && !self.is_watching()
    }

    pub fn max_iterations(&self) -> u32 {
        let PlanState { first_size, spared_attempts, .. } = self.round.plan;
        let from_plan = self.settings.plan.filter(|plan| plan.sets_cap).zip(first_size);
        let cap =
            from_plan.map(|(plan, tasks)| tasks.saturating_mul(plan.max_attempts).saturating_add(spared_attempts));
        cap.unwrap_or(self.settings.limits.max_iterations).max(self.round.raised.max_iterations)
    }

    /// Those of the job file, as far as no answer has raised them. For the cap, see [`Self::max_iterations`].
    pub fn limits(&self) -> Limits {
        self.settings.limits.raised_to(self.round.raised)
    }

    /// How many tasks may run at once.
    pub fn parallel(&self) -> u32 {
        self.settings.plan.map_or(1, |plan| plan.parallel.max(1))
    }

    pub fn rules(&self) -> RulesId {
        crate::model::text::digest(format!("{} {}", self.settings.goal, self.guard.inputs)).into()
    }

    /// What was started and spent on the calendar day of `now`, in the job's zone.
    pub fn today(&self, now: Time) -> Day {
        let date = now.with_timezone(&self.settings.timezone).date_naive();
        if self.day.date == date { self.day } else { Day { date, ..Day::default() } }
    }
}
