//! A job's agents in the order in which it turns to them, and why one of them cannot work at present.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::model::Time;
use crate::model::agents::{Attempt, Role};
use crate::model::text::{Prose, moment};

/// Which of a job's agents. 0 is `[agent]` or `[review]` itself, and its fallbacks count from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Seat {
    Escalation,
    Worker(u32),
    Reviewer(u32),
}

/// What policy has to know of an agent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Candidate {
    pub seat: Seat,
    /// Such as `claude` or `codex gpt-5`.
    pub name: String,
    pub account: Option<String>,
    /// A fingerprint of how it is started. When that changes, its earlier trouble is forgotten.
    pub identity: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Lineup {
    /// One for each agent that has failed or been held back since it last succeeded.
    pub troubles: Vec<Trouble>,
    /// The account that the job last used or waited for.
    pub last_account: Option<String>,
}

/// What has gone wrong with an agent since it last succeeded.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trouble {
    pub seat: Seat,
    /// Runs in a row that ended as `transient` or `limited`.
    pub refusals: u32,
    pub absence: Option<Absence>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Absence {
    pub cause: AbsenceCause,
    pub since: Time,
    /// `None` until a person has mended it.
    pub until: Option<Time>,
    pub reason: Prose,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AbsenceCause {
    Fatal,
    UsageLimit,
    /// Its provider turns it away, and has not said for how long.
    Backoff,
    /// Its account has spent the day's cap.
    AccountCap,
    /// What is left of that cap is reserved for attempts that are running.
    Reserved,
}

impl Default for Seat {
    fn default() -> Self {
        Self::Worker(0)
    }
}

impl Seat {
    pub fn of(attempt: &Attempt) -> Self {
        match attempt.role {
            Role::Review => Self::Reviewer(attempt.fallback.unwrap_or(0)),
            Role::Work if attempt.escalated => Self::Escalation,
            Role::Work => Self::Worker(attempt.fallback.unwrap_or(0)),
        }
    }

    pub fn role(self) -> Role {
        if matches!(self, Self::Reviewer(_)) { Role::Review } else { Role::Work }
    }

    pub fn fallback(self) -> Option<u32> {
        match self {
            Self::Worker(number @ 1..) | Self::Reviewer(number @ 1..) => Some(number),
            _ => None,
        }
    }
}

impl fmt::Display for Candidate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = &self.name;
        match self.seat {
            Seat::Escalation => write!(f, "{name} (escalation)"),
            Seat::Worker(0) => f.write_str(name),
            Seat::Worker(number) => write!(f, "{name} (fallback {number})"),
            Seat::Reviewer(0) => write!(f, "{name} (reviewer)"),
            Seat::Reviewer(number) => write!(f, "{name} (review fallback {number})"),
        }
    }
}

impl Absence {
    pub fn lasts_at(&self, now: Time) -> bool {
        self.until.is_none_or(|until| until > now)
    }
}

/// The rest of a sentence that begins with the agent's name.
impl fmt::Display for Absence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let until = self.until.map_or("`resume`".into(), moment);
        write!(f, "is out until {until}: {}", self.reason)
    }
}
