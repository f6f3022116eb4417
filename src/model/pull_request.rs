//! A job's pull request, what its checks have said, and what its reviewers have.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::CommitId;
use crate::model::Time;
use crate::model::text::{Prose, count};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum PullRequestState {
    /// `earlier` counts the round's pull requests that were merged before the job had pushed all of its work.
    Unknown {
        earlier: u32,
    },
    Planned {
        earlier: u32,
        to: Destination,
    },
    Opened {
        earlier: u32,
        to: Destination,
        pull_request: PullRequest,
    },
}

impl Default for PullRequestState {
    fn default() -> Self {
        Self::Unknown { earlier: 0 }
    }
}

impl PullRequestState {
    pub fn earlier(&self) -> u32 {
        let (Self::Unknown { earlier } | Self::Planned { earlier, .. } | Self::Opened { earlier, .. }) = self;
        *earlier
    }

    pub fn destination(&self) -> Option<&Destination> {
        if let Self::Planned { to, .. } | Self::Opened { to, .. } = self { Some(to) } else { None }
    }

    pub fn opened(&self) -> Option<&PullRequest> {
        if let Self::Opened { pull_request, .. } = self { Some(pull_request) } else { None }
    }
}

/// Where the pull request goes. That it is known shows that `gh` is logged in.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Destination {
    /// Such as `owner/name`.
    pub repository: String,
    /// The job's branch, as `owner:branch`.
    pub head: String,
    pub base: String,
    /// The tip of `base` when it was last fetched.
    #[serde(default)]
    pub base_commit: Option<CommitId>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PullRequest {
    pub number: u64,
    pub url: String,
    /// The latest pushed commit that its body describes, and since when.
    pub commit: CommitId,
    pub since: Time,
    pub checks: Checks,
    /// Earlier commits whose checks were never asked for. One that failed there has to pass too.
    #[serde(default)]
    pub unasked: Vec<CommitId>,
    /// By its name, each check of `commit` that was asked to run again: the run that was lost, and when.
    #[serde(default)]
    pub reruns: BTreeMap<String, (u64, Time)>,
}

/// What GitHub has of one commit's checks. Each is there once, with its newest run.
#[derive(Clone, Debug, Default)]
pub struct CheckReport {
    pub runs: Vec<CheckRun>,
    /// Workflows that have yet to show all of their jobs.
    pub suites_to_come: usize,
    /// A workflow's file is invalid, or it waits for a maintainer's approval.
    pub has_unstarted_workflow: bool,
}

#[derive(Clone, Debug)]
pub struct CheckRun {
    pub id: u64,
    pub name: String,
    pub state: CheckState,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CheckState {
    Running,
    Passed,
    Skipped,
    Failed,
    /// It was cancelled, or its runner died, so it says nothing of the work.
    Lost,
    NeedsPerson,
}

impl CheckReport {
    pub fn names(&self, state: CheckState) -> Vec<String> {
        self.runs.iter().filter(|run| run.state == state).map(|run| run.name.clone()).collect()
    }
}

/// Comments that are dealt with in one change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Feedback {
    pub comments: Vec<Comment>,
    pub stage: FeedbackStage,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FeedbackStage {
    /// Holds the commit that they were made on.
    Heard(CommitId),
    /// The replies are owed. Holds the commit that came of the work, if any did.
    Landed(Option<CommitId>),
    Replied,
}

/// Of a person with write access.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Comment {
    /// Tells it from every other comment and review.
    pub key: String,
    pub author: String,
    /// For one on a line: the file, and the code up to that line.
    pub place: Option<Prose>,
    pub text: Prose,
    pub response: Option<Response>,
}

/// What the agent has said to a comment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Response {
    pub has_declined: bool,
    pub words: Prose,
}

/// The checks of a pull request's `commit`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum Checks {
    NotAwaited,
    Awaited {
        since: Time,
        asks: u32,
        /// How many there were at the last ask, if all of them had passed.
        passed: Option<u32>,
    },
    /// The body has yet to say so.
    Settled {
        result: Settlement,
    },
    Described {
        result: Settlement,
    },
}

/// Why the job need not wait for the checks any longer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Settlement {
    Passed(u32),
    PartlySkipped { passed: u32, skipped: u32 },
    NoChecks,
    Merged,
}

impl Checks {
    pub fn settlement(self) -> Option<Settlement> {
        match self {
            Self::Settled { result } | Self::Described { result } => Some(result),
            Self::NotAwaited | Self::Awaited { .. } => None,
        }
    }
}

impl std::fmt::Display for Settlement {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Passed(checks) => write!(f, "{} passed", count(*checks, "check")),
            Self::PartlySkipped { passed, skipped } => {
                write!(f, "{} passed, and {skipped} skipped", count(*passed, "check"))
            }
            Self::NoChecks => f.write_str("no checks appeared in two minutes"),
            Self::Merged => f.write_str("someone merged it with all of the job's work"),
        }
    }
}
