//! What a job may start and spend, and what it has.

mod account;
mod usage;

pub use account::*;
pub use usage::*;

use std::time::Duration;

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Limits {
    pub max_iterations: u32,
    pub max_stalled: u32,
    pub max_cost: Option<f64>,
    pub max_tokens: Option<u64>,
    pub max_duration: Option<Duration>,
    /// In bytes, for one command with all that it starts. `None` leaves it to the machine's size.
    pub max_memory: Option<u64>,
    pub max_cost_per_day: Option<f64>,
    pub max_iterations_per_day: Option<u32>,
    /// For all jobs on an agent's account together, by the UTC day.
    pub max_account_cost_per_day: Option<f64>,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            max_iterations: 50,
            max_stalled: 5,
            max_cost: None,
            max_tokens: None,
            max_duration: None,
            max_memory: None,
            max_cost_per_day: None,
            max_iterations_per_day: None,
            max_account_cost_per_day: None,
        }
    }
}

/// The limits that a person has raised for the rest of a round. The job file's hold where they are higher.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Raised {
    pub max_iterations: u32,
    pub max_cost: f64,
    pub max_tokens: u64,
    pub max_duration: Duration,
}

impl Limits {
    pub fn raised_to(self, raised: Raised) -> Self {
        Self {
            max_cost: self.max_cost.map(|max| max.max(raised.max_cost)),
            max_tokens: self.max_tokens.map(|max| max.max(raised.max_tokens)),
            max_duration: self.max_duration.map(|max| max.max(raised.max_duration)),
            ..self
        }
    }

    /// Whether any limit counts the cost of an agent on this account, or on none.
    pub fn limits_cost_on(&self, account: Option<&str>) -> bool {
        let caps_the_account = self.max_account_cost_per_day.is_some() && account.is_some();
        self.max_cost.is_some() || self.max_cost_per_day.is_some() || caps_the_account
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Spend {
    pub tokens: Tokens,
    pub cost_usd: Option<f64>,
    /// Charged for attempts that gave no final usage report.
    pub estimated_usd: Option<f64>,
    pub estimated_tokens: u64,
}

impl Spend {
    pub fn charged_usd(&self) -> Option<f64> {
        add_costs(self.cost_usd, self.estimated_usd)
    }

    pub fn charged_tokens(&self) -> u64 {
        self.tokens.total().unwrap_or(0).saturating_add(self.estimated_tokens)
    }
}

/// Runs that gave no cost and were charged no estimate. They are counted here, so that `prune` cannot hide them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Unpriced {
    pub attempts: u32,
    pub reviews: u32,
}

/// The costliest runs of a round. One that reports no usage is charged as much.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Dearest {
    pub usd: Option<f64>,
    pub tokens: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Day {
    pub date: NaiveDate,
    pub attempts: u32,
    pub charged_usd: f64,
    /// Old idle wakes have been deleted on this day.
    pub is_swept: bool,
}
