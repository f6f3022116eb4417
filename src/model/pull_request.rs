//! A job's pull request, and what its checks have said.

use serde::{Deserialize, Serialize};

use super::CommitId;
use crate::model::Time;
use crate::model::text::count;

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
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PullRequest {
    pub number: u64,
    pub url: String,
    /// The latest pushed commit that its body describes, and since when.
    pub commit: CommitId,
    pub since: Time,
    pub checks: Checks,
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
            Self::NoChecks => f.write_str("no checks appeared in two minutes, which counts as passed"),
            Self::Merged => f.write_str("someone merged it with all of the job's work"),
        }
    }
}
