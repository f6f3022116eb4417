//! The objects of `--json`, the API and a webhook's body.
//!
//! Their fields are a promise to users, so they are types of their own, made from the stored ones.
//! A stored type can then be redesigned without a field moving here. Fields are only ever added.

use std::collections::HashMap;

use serde::{Deserialize, Serialize, Serializer};

use super::{CommitId, Fingerprint, TaskId, Time, TreeId};
use crate::model::agents::{self, Absence, AbsenceCause, Candidate, EndedBy, Outcome, Role};
use crate::model::budget::Tokens;
use crate::model::change::{self, BranchCommit, ClosedChange, Stage, Subject};
use crate::model::judge::{Check, Confirmed, DoubtKind, Shipped};
use crate::model::plan::{self, Receipt, ReviewVerdict, TaskState, Verification};
use crate::model::pull_request;
use crate::model::record::{self, Decision, Record, State};
use crate::model::schedule::{self, WaitCause};
use crate::model::text::Prose;

/// Declares an object, and how it is made from a stored type that has these fields under the same names.
macro_rules! same_fields {
    ($(#[$attribute:meta])* $name:ident from $stored:ty { $($field:ident: $type:ty,)* }) => {
        #[derive(Clone, Debug, PartialEq, Serialize)]
        $(#[$attribute])*
        pub struct $name {
            $(pub $field: $type,)*
        }

        impl From<&$stored> for $name {
            fn from(stored: &$stored) -> Self {
                Self { $($field: stored.$field.clone(),)* }
            }
        }
    };
}

same_fields! {
    /// A page that waits in the outbox holds one, so it has to be read back too.
    #[derive(Default, Deserialize)]
    #[serde(default)]
    Attempt from agents::Attempt {
        number: u32,
        role: Role,
        round: u32,
        iteration: u32,
        outcome: Outcome,
        exit_code: Option<i32>,
        started_at: Time,
        ended_at: Option<Time>,
        error: Option<Prose>,
        retry_at: Option<Time>,
        task: Option<TaskId>,
        cost_usd: Option<f64>,
        estimated_cost_usd: Option<f64>,
        tokens: Tokens,
        progressed: Option<bool>,
        value: Option<f64>,
        agent: String,
        model: Option<String>,
        account: Option<String>,
        escalated: bool,
        version: String,
        supervisor: String,
        head_before: Option<CommitId>,
        head_after: Option<CommitId>,
        snapshot: Option<CommitId>,
        verdict: Option<ReviewVerdict>,
        output_cut_bytes: u64,
        change: Option<u32>,
        deviation: Option<f64>,
        reverted: bool,
        summary: Option<Prose>,
        files: Option<Vec<String>>,
        fallback: Option<u32>,
        agent_reason: Option<Prose>,
        ended_by: Option<EndedBy>,
        slot: Option<u32>,
    }
}

same_fields! {
    Entry from record::Entry {
        at: Time,
        round: u32,
        decision: Decision,
        reason: Prose,
        actor: String,
        attempt: Option<u32>,
        check: Option<Check>,
    }
}

same_fields! {
    Wait from schedule::Wait {
        cause: WaitCause,
        since: Time,
        until: Time,
        reason: Prose,
    }
}

same_fields! {
    Commit from BranchCommit {
        branch: String,
        commit: CommitId,
    }
}

same_fields! {
    TaskFields from plan::Task {
        id: TaskId,
        title: Prose,
        part_of: Prose,
        state: TaskState,
        attempts: u32,
        reason: Option<Prose>,
        depends_on: Vec<TaskId>,
        priority: Option<i64>,
        position: u32,
        done_before: bool,
        weakly_verified: bool,
        done_in: Option<u32>,
        missing: bool,
        verify: Option<Verification>,
        commits: Vec<Prose>,
        reviews: Vec<Receipt>,
        saved_as: Option<String>,
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Task {
    #[serde(flatten)]
    fields: TaskFields,
    work: Work,
}

/// A task's latest change, in the shape that this field has always had.
#[derive(Clone, Debug, Default, Serialize)]
struct Work {
    base: Option<WorkBase>,
    passed_before: bool,
    tries: u32,
    tree: Option<Fingerprint>,
    touched: bool,
    review: WorkReview,
}

#[derive(Clone, Debug, Serialize)]
struct WorkBase {
    head: Option<CommitId>,
    snapshot: Option<CommitId>,
    tree: Option<Fingerprint>,
}

#[derive(Clone, Debug, Default, Serialize)]
struct WorkReview {
    rounds: u32,
    findings: Option<Prose>,
    vetoed: bool,
    shipped: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct Change {
    pub id: u32,
    /// `job`, `plan` or `task`.
    pub subject: &'static str,
    pub task: Option<TaskId>,
    pub slot: Option<u32>,
    pub stage: &'static str,
    pub opened_at: Time,
    pub closed_at: Option<Time>,
    pub first_attempt: Option<u32>,
    /// The commit that it began on.
    pub base: Option<CommitId>,
    /// The git tree that its latest check saw, without the notes and the plan.
    pub tree: Option<TreeId>,
    pub shipped: bool,
    pub commit: Option<CommitId>,
    /// Why it went back to the agent, is held, or was discarded.
    pub reason: Option<Prose>,
    pub saved_as: Option<String>,
}

/// `changes` are those to the tasks, oldest first.
pub fn tasks(tasks: &[plan::Task], changes: &[change::Change]) -> Vec<Task> {
    let latest: HashMap<_, _> = changes.iter().filter_map(|change| Some((change.subject.task()?, change))).collect();
    let with_work = |task: &plan::Task| {
        let change = if task.state == TaskState::Todo { None } else { latest.get(&task.id) };
        Task { fields: task.into(), work: change.map(|change| Work::of(change)).unwrap_or_default() }
    };
    tasks.iter().map(with_work).collect()
}

impl Work {
    fn of(change: &change::Change) -> Self {
        let base_tree = change.base.fingerprint().cloned();
        let tree = change.tree.as_ref().map(|tree| tree.fingerprint.clone());
        let review = &change.review;
        Self {
            touched: tree.is_some() && tree != base_tree,
            base: Some(WorkBase {
                head: change.base.head.clone(),
                snapshot: change.base.snapshot.clone(),
                tree: base_tree,
            }),
            passed_before: change.passed_before.is_some(),
            tries: change.tries,
            tree,
            review: WorkReview {
                rounds: review.rounds,
                findings: review.findings.clone(),
                vetoed: review.is_vetoed(),
                shipped: review.is_shipped(),
            },
        }
    }
}

impl From<&change::Change> for Change {
    fn from(change: &change::Change) -> Self {
        let (commit, reason, saved_as) = match change.stage.clone() {
            Stage::Landed { commit } => (commit, None, None),
            Stage::Discarding { reason, saved } => (None, Some(reason), saved.map(|saved| saved.reference)),
            Stage::Discarded { reason, saved_as } => (None, Some(reason), saved_as),
            Stage::Held { block, .. } => (None, Some(block.reason), None),
            _ => (None, change.setback.as_ref().map(|setback| setback.finding.clone()), None),
        };
        Self {
            id: change.id,
            subject: match change.subject {
                Subject::Job => "job",
                Subject::Plan => "plan",
                Subject::Task(_) => "task",
            },
            task: change.subject.task().cloned(),
            slot: change.lane().slot(),
            stage: change.stage.name(),
            opened_at: change.opened_at,
            closed_at: None,
            first_attempt: change.first_attempt,
            base: change.base.head.clone(),
            tree: change.tree.as_ref().and_then(|tree| tree.id.clone()),
            shipped: change.review.is_shipped() && change.setback.is_none(),
            commit,
            reason,
            saved_as,
        }
    }
}

impl From<&ClosedChange> for Change {
    fn from(closed: &ClosedChange) -> Self {
        Self { closed_at: Some(closed.closed_at), ..(&closed.change).into() }
    }
}

/// For `serialize_with`, where a view keeps the stored type to work with.
pub fn optional_attempt<S: Serializer>(attempt: &Option<agents::Attempt>, to: S) -> Result<S::Ok, S::Error> {
    attempt.as_ref().map(Attempt::from).serialize(to)
}

pub fn optional_wait<S: Serializer>(wait: &Option<schedule::Wait>, to: S) -> Result<S::Ok, S::Error> {
    wait.as_ref().map(Wait::from).serialize(to)
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PullRequest {
    pub number: u64,
    pub url: String,
    pub commit: CommitId,
    /// What came of the checks of that commit, in words. `None` until the job is through with them.
    pub checks: Option<String>,
}

impl From<&pull_request::PullRequest> for PullRequest {
    fn from(stored: &pull_request::PullRequest) -> Self {
        let checks = stored.checks.settlement().map(|result| result.to_string());
        Self { number: stored.number, url: stored.url.clone(), commit: stored.commit.clone(), checks }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Issue {
    pub number: u64,
    pub url: String,
    pub title: Prose,
}

/// What a done job rests on.
#[derive(Clone, Debug, Serialize)]
pub struct Evidence {
    pub tree: Option<TreeId>,
    pub commit: Option<CommitId>,
    pub first_check: Option<Check>,
    pub last_check: Option<Check>,
    pub confirmed: Option<Confirmed>,
    pub review: Option<Shipped>,
    pub protected: Vec<String>,
    pub guard_trips: u32,
    pub sandboxed: bool,
    pub pull_request: Option<PullRequest>,
    pub doubts: Vec<Doubt>,
    pub questions: Vec<Prose>,
    pub flaky: Vec<Prose>,
    pub unchecked: Option<Prose>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Doubt {
    pub kind: DoubtKind,
    pub task: Option<TaskId>,
    pub paths: Vec<String>,
    pub detail: Prose,
    pub settled_by: Option<String>,
}

impl From<&crate::model::judge::Doubt> for Doubt {
    fn from(doubt: &crate::model::judge::Doubt) -> Self {
        let crate::model::judge::Doubt { kind, task, paths, detail, .. } = doubt.clone();
        Self { kind, task, paths, detail, settled_by: doubt.settler().map(ToString::to_string) }
    }
}

impl Evidence {
    /// `None` unless the job is done.
    pub fn of(record: &Record) -> Option<Self> {
        let own = record.round.evidence.clone();
        let evidence = Self {
            tree: own.tree,
            commit: own.commit,
            first_check: own.first_check,
            last_check: record.last_check().cloned(),
            confirmed: own.confirmed,
            review: own.review,
            protected: own.protected,
            guard_trips: own.guard_trips,
            sandboxed: own.sandboxed,
            pull_request: record.round.pull_request.opened().map(Into::into),
            doubts: own.doubts.iter().map(Into::into).collect(),
            questions: own.questions,
            flaky: own.flaky.into_iter().collect(),
            unchecked: own.unchecked,
        };
        (record.state() == State::Done).then_some(evidence)
    }
}

/// The round's best result.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Best {
    pub value: f64,
    pub first_value: f64,
    /// The attempt that reached it. `None` while nothing has beaten the first value.
    pub attempt: Option<u32>,
}

impl Best {
    pub fn of(round: &record::Round) -> Option<Self> {
        let search = round.search.as_ref()?;
        let gain = if search.gains > 0 { round.progress.best_after } else { None };
        let attempt = search.kept_since_best.map(|(number, _)| number).or(gain);
        Some(Self { value: search.best_value()?, first_value: search.first.value?, attempt })
    }
}

impl std::fmt::Display for Best {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.attempt {
            Some(attempt) => write!(f, "{}, by attempt {attempt}; {} at first", self.value, self.first_value),
            None => write!(f, "{}, as at first", self.value),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct AgentOut {
    pub agent: String,
    pub role: Role,
    pub fallback: Option<u32>,
    pub account: Option<String>,
    pub cause: AbsenceCause,
    /// `None` until `resume`.
    pub until: Option<Time>,
    pub reason: Prose,
}

impl From<(&Candidate, &Absence)> for AgentOut {
    fn from((agent, absence): (&Candidate, &Absence)) -> Self {
        Self {
            agent: agent.name.clone(),
            role: agent.seat.role(),
            fallback: agent.seat.fallback(),
            account: agent.account.clone(),
            cause: absence.cause,
            until: absence.until,
            reason: absence.reason.clone(),
        }
    }
}
