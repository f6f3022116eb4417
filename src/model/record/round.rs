//! The counts, spend and progress of one round. `reopen` starts a new one.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::model::budget::{Dearest, Raised, Spend, Unpriced};
use crate::model::change::Landing;
use crate::model::judge::{Evidence, Passed, TestCounts};
use crate::model::plan::PlanState;
use crate::model::pull_request::{Feedback, PullRequestState};
use crate::model::question::{Conflict, Request, Said};
use crate::model::search::Search;
use crate::model::text::Prose;
use crate::model::{Fingerprint, Time};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Round {
    pub number: u32,
    pub phase: Phase,
    pub attempts: u32,
    pub reviews: u32,
    pub spend: Spend,
    pub unpriced: Unpriced,
    pub dearest: Dearest,
    pub progress: Progress,
    /// For a job that ranks its results, from its first verdict on.
    pub search: Option<Search>,
    pub plan: PlanState,
    pub last_landing: Option<Landing>,
    pub pull_request: PullRequestState,
    /// The checks that have failed on any of its commits.
    pub failed_checks: BTreeSet<String>,
    /// The latest comments on it that went to the agent.
    pub feedback: Option<Feedback>,
    /// How often the check in hand has passed and then failed on a repeat.
    pub flakes: u32,
    /// What has passed on the latest tree that was measured. The job is done when that makes a [`Proof`].
    pub passed: Vec<Passed>,
    pub evidence: Evidence,
    /// What the sandbox has kept the job from.
    pub refused_paths: BTreeSet<PathBuf>,
    /// What became of the user's own things while the job ran.
    pub noticed: Vec<Prose>,
    /// For each subject, what its agent is told of the one edit to protected files that was undone.
    pub undone: BTreeMap<String, Prose>,
    pub raised: Raised,
    pub said: Vec<Said>,
    pub requests: Vec<Request>,
    pub conflict: Option<Conflict>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    #[default]
    Unbegun,
    /// Holds the time of its first wake.
    Open(Time),
    /// A standing job's episode is over, and its next work opens a new round.
    Closed(Time),
}

impl Round {
    pub fn began_at(&self) -> Option<Time> {
        if let Phase::Open(at) | Phase::Closed(at) = self.phase { Some(at) } else { None }
    }

    pub fn is_closed(&self) -> bool {
        matches!(self.phase, Phase::Closed(_))
    }
}

/// What the round has measured so far. Each attempt is judged against it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    /// How many attempts made progress.
    pub attempts: u32,
    /// The best that each part of the condition has measured; empty until the first verdict.
    pub marks: Vec<Mark>,
    /// The number of the last attempt before the best measurement so far.
    pub best_after: Option<u32>,
    /// The working tree's recent contents.
    pub trees: Vec<Fingerprint>,
    pub first_value: Option<f64>,
    pub first_tests: Option<TestCounts>,
    pub last_tests: Option<TestCounts>,
}

/// The best that one part of the condition has measured in this round.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Mark {
    pub first_gap: Option<f64>,
    pub best_gap: Option<f64>,
    pub most_passed: Option<u64>,
    pub was_met: bool,
}
