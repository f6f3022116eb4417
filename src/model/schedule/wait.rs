//! What a job waits for besides its schedule.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::model::Time;
use crate::model::text::{Prose, span};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Next {
    /// The schedule or an event says when.
    #[default]
    Wake,
    /// No attempt starts before the wait is over.
    WakeAfter(Wait),
    /// The work in hand is judged at this time, whatever the schedule says. The wait is for the attempt after that.
    Check { at: Time, then: Option<Wait> },
    /// A step has been put off until the wait is over.
    Retry(Wait),
}

impl Next {
    fn of(wait: Option<Wait>, step_at: Option<Time>) -> Self {
        match (wait, step_at) {
            (None, None) => Self::Wake,
            (Some(wait), None) => Self::WakeAfter(wait),
            (Some(wait), Some(at)) if wait.until == at => Self::Retry(wait),
            (then, Some(at)) => Self::Check { at, then },
        }
    }

    pub fn wait(&self) -> Option<&Wait> {
        match self {
            Self::Wake => None,
            Self::WakeAfter(wait) | Self::Retry(wait) => Some(wait),
            Self::Check { then, .. } => then.as_ref(),
        }
    }

    /// When a step is owed that starts no attempt.
    pub fn step_at(&self) -> Option<Time> {
        match self {
            Self::Wake | Self::WakeAfter(_) => None,
            Self::Check { at, .. } | Self::Retry(Wait { until: at, .. }) => Some(*at),
        }
    }

    pub fn set_wait(&mut self, wait: Option<Wait>) {
        *self = Self::of(wait, self.step_at());
    }

    pub fn set_step(&mut self, at: Option<Time>) {
        *self = Self::of(self.wait().cloned(), at);
    }

    /// Owes a step from `now` on, unless one is owed already.
    pub fn owe_step(&mut self, now: Time) {
        self.set_step(self.step_at().or(Some(now)));
    }

    pub fn drop_wait_if(&mut self, is_over: impl FnOnce(&Wait) -> bool) {
        if self.wait().is_some_and(is_over) {
            self.set_wait(None);
        }
    }

    /// Ends the wait, and makes a step that is owed due at once.
    pub fn cut_short(&mut self, now: Time) {
        *self = Self::of(None, self.step_at().map(|at| at.min(now)));
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Wait {
    pub cause: WaitCause,
    pub since: Time,
    pub until: Time,
    pub reason: Prose,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum WaitCause {
    Backoff,
    UsageLimit,
    DailyLimit,
    CheckFailing,
    /// The check, or a pull request's checks, do not know yet.
    Pending,
    /// Nothing to do, and neither a schedule nor a trigger to say when to look again.
    Resting,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Backoff {
    Doubling {
        initial: Duration,
        max: Duration,
    },
    /// The last step repeats.
    Steps(Vec<Duration>),
}

impl Backoff {
    pub const DEFAULT_INITIAL: Duration = Duration::from_secs(30);
    pub const DEFAULT_MAX: Duration = Duration::from_secs(2 * 3600);
}

impl Default for Backoff {
    fn default() -> Self {
        Self::Doubling { initial: Self::DEFAULT_INITIAL, max: Self::DEFAULT_MAX }
    }
}

impl fmt::Display for Backoff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Doubling { initial, max } => write!(f, "{}, doubling up to {}", span(*initial), span(*max)),
            Self::Steps(steps) => {
                f.write_str(&steps.iter().map(|step| span(*step)).collect::<Vec<_>>().join(", then "))
            }
        }
    }
}
