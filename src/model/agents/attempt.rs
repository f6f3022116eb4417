//! One start of an agent.

use serde::{Deserialize, Serialize};

use crate::model::agents::{Candidate, Seat};
use crate::model::budget::Tokens;
use crate::model::change::{FolderState, Period, Tree};
use crate::model::plan::Verification;
use crate::model::record::LaneId;
use crate::model::text::Prose;
use crate::model::{CommitId, TaskId, Time, TreeId};

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Outcome {
    #[default]
    Running,
    Ok,
    Failed,
    Transient,
    Limited,
    Fatal,
    Timeout,
    Cancelled,
    Lost,
}

impl Outcome {
    /// Whether the agent had a fair chance, so that a lack of progress counts against it.
    pub fn had_its_chance(self) -> bool {
        matches!(self, Self::Ok | Self::Failed | Self::Timeout)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Role {
    #[default]
    Work,
    Review,
}

/// Why loopctl ended an attempt that was running away.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum EndedBy {
    Budget,
    Repeats,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Attempt {
    /// Counts on across rounds.
    pub number: u32,
    pub role: Role,
    pub round: u32,
    /// Counts from 1 in each round.
    pub iteration: u32,
    /// The change that it belongs to.
    pub change: Option<u32>,
    /// The slot of that change. `None` for the job's own work folder.
    pub slot: Option<u32>,
    pub outcome: Outcome,
    pub exit_code: Option<i32>,
    pub started_at: Time,
    pub ended_at: Option<Time>,
    pub error: Option<Prose>,
    pub retry_at: Option<Time>,
    pub task: Option<TaskId>,
    pub cost_usd: Option<f64>,
    /// What budgets were charged for an attempt that reported no cost.
    pub estimated_cost_usd: Option<f64>,
    pub tokens: Tokens,
    /// `None` until a check has judged it, and where progress cannot be told.
    pub progressed: Option<bool>,
    /// The measured value after it.
    pub value: Option<f64>,
    /// The standard deviation of that value's samples.
    pub deviation: Option<f64>,
    /// `revert` has taken its work out again.
    pub reverted: bool,
    /// The start of the agent's closing message. Its last line for a plain command, or a job that lists what was tried.
    pub summary: Option<Prose>,
    pub agent: String,
    pub model: Option<String>,
    pub account: Option<String>,
    pub escalated: bool,
    /// The number of the fallback agent that made it, from 1.
    pub fallback: Option<u32>,
    /// Why that agent was chosen, where it is not the usual one.
    pub agent_reason: Option<Prose>,
    pub ended_by: Option<EndedBy>,
    /// The version of the job file that it ran under.
    pub version: String,
    pub supervisor: String,
    pub head_before: Option<CommitId>,
    pub head_after: Option<CommitId>,
    /// A commit that holds the whole tree as it stood before the attempt, for `recover`.
    pub snapshot: Option<CommitId>,
    /// The git tree as the attempt left it, and the first of the paths in which that differs from the snapshot.
    pub tree_after: Option<TreeId>,
    pub files: Option<Vec<String>>,
    /// The user's checkout after it and its check. What has changed there since is not its doing.
    pub left: Option<FolderState>,
    /// What the task's `verify` said of it.
    pub verify: Option<Verification>,
    /// The end of what `[stop]` printed after it, unless that was met.
    pub check_output: Option<Prose>,
    /// For a review: what it ruled.
    pub verdict: Option<crate::model::plan::ReviewVerdict>,
    /// Bytes of output that the stored log leaves out.
    pub output_cut_bytes: u64,
}

impl Attempt {
    pub fn is_open(&self) -> bool {
        self.outcome == Outcome::Running
    }

    pub fn lane(&self) -> LaneId {
        LaneId::of(self.slot)
    }

    /// It does not say on which branch.
    pub fn folder_before(&self) -> FolderState {
        FolderState { head: self.head_before.clone(), snapshot: self.snapshot.clone(), ..FolderState::default() }
    }

    /// When each of `attempts` was at work in a checkout that was on `branch`. They are in order, and end with the latest.
    pub fn periods(attempts: &[Self], branch: Option<&String>) -> Vec<Period> {
        let on_the_branch = |state| FolderState { branch: branch.cloned(), ..state };
        let period = |(place, attempt): (usize, &Self)| {
            let tree = attempt.tree_after.clone().map(|id| Tree { id: Some(id), ..Tree::default() });
            let without_its_check = tree.map(|tree| FolderState {
                tree: Some(tree),
                head: attempt.head_after.clone(),
                ..FolderState::default()
            });
            let at_the_latest =
                || attempts[place + 1..].iter().find(|it| it.snapshot.is_some()).map(Self::folder_before);
            let after = attempt.left.clone().or_else(|| without_its_check.or_else(at_the_latest).map(on_the_branch));
            Period { before: on_the_branch(attempt.folder_before()), after, shared_with: None }
        };
        attempts.iter().enumerate().filter(|(_, attempt)| attempt.snapshot.is_some()).map(period).collect()
    }

    pub fn charged_usd(&self) -> Option<f64> {
        self.cost_usd.or(self.estimated_cost_usd)
    }

    /// Such as `claude` or `codex gpt-5 (fallback 1)`.
    pub fn describe_agent(&self) -> String {
        let name =
            [Some(self.agent.as_str()), self.model.as_deref()].into_iter().flatten().collect::<Vec<_>>().join(" ");
        Candidate { seat: Seat::of(self), name, account: None, identity: String::new() }.to_string()
    }

    /// Such as `attempt 3` or `review 1`.
    pub fn label(&self) -> String {
        format!("{} {}", if self.role == Role::Work { "attempt" } else { "review" }, self.number)
    }
}
