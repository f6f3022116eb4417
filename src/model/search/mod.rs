//! What a job that optimises a number remembers: its best result, and what has been tried.

mod samples;

use std::fmt;

pub use samples::*;

use serde::{Deserialize, Serialize};

use crate::model::judge::{Comparison, TestCounts};
use crate::model::text::Prose;

/// Which attempts are taken out again.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString, strum::VariantNames,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Revert {
    Worse,
    UnlessBetter,
}

/// The least gain that counts.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MinDelta {
    Amount(f64),
    /// Of the best value.
    Percent(f64),
}

/// How one part of the condition tells better from worse.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Criterion {
    pub comparison: Option<Comparison>,
    pub samples: usize,
    pub min_delta: Option<MinDelta>,
    /// It is an invariant, and no measure of progress.
    pub keep: bool,
}

/// What one part of the condition measured on some tree.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Score {
    pub met: bool,
    /// Empty where the part gave no number.
    pub samples: Samples,
    pub tests: Option<TestCounts>,
    /// The distance to the target, such as a linter's number of findings.
    pub gap: Option<f64>,
    pub exit_status: i32,
}

/// What the whole condition measured on some tree.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Scores {
    /// The number that stands for all parts, where there is one.
    pub value: Option<f64>,
    pub parts: Vec<Score>,
}

/// A round's search for a better result.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Search {
    pub first: Scores,
    /// Under `revert`, this is what the work folder holds between attempts.
    pub best: Scores,
    pub gains: u32,
    /// The attempt after which `first` was measured.
    pub since: u32,
    /// The number and the value of the latest attempt that `revert = "worse"` has kept since `best`, though it was no gain.
    pub kept_since_best: Option<(u32, f64)>,
    /// Those of the round's experiments together, since each is a change of its own.
    pub hidden_failures: u32,
}

/// Under `revert` a change has one attempt, which lands or is taken out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "result", rename_all = "snake_case")]
pub enum Experiment {
    Unmeasured,
    /// It is no better, and `revert = "worse"` lets it land.
    Harmless,
    Gain(Scores),
    /// It meets the whole condition.
    Solution(Scores),
}

/// An earlier attempt, as the next prompts list it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tried {
    pub attempt: u32,
    pub summary: Option<Prose>,
    pub value: Option<f64>,
    /// Such as `kept`, or `reverted` and why.
    pub result: Prose,
}

impl Search {
    /// The best value as people are told it, which under `revert` is that of the tree. Every view takes it from here.
    pub fn best_value(&self) -> Option<f64> {
        self.kept_since_best.map(|(_, value)| value).or(self.best.value)
    }
}

impl Default for Criterion {
    fn default() -> Self {
        Self { comparison: None, samples: 1, min_delta: None, keep: false }
    }
}

impl Criterion {
    pub fn is_goal(&self) -> bool {
        matches!(self.comparison, Some(Comparison::Lowest | Comparison::Highest))
    }

    pub fn has_a_number(&self) -> bool {
        !matches!(self.comparison, None | Some(Comparison::Is(_)))
    }

    /// True when it uses a key that asks for results to be ranked.
    pub fn asks_for_ranking(&self) -> bool {
        self.is_goal() || self.samples > 1 || self.min_delta.is_some() || self.keep
    }
}

/// The part whose number stands for the whole condition: the goal, or else the only one that is no invariant.
pub fn leading_part(criteria: &[Criterion]) -> Option<usize> {
    let others: Vec<_> = (0..criteria.len()).filter(|part| !criteria[*part].keep).collect();
    criteria.iter().position(Criterion::is_goal).or(others.first().copied().filter(|_| others.len() == 1))
}

impl MinDelta {
    pub fn amount(self, best: f64) -> f64 {
        match self {
            Self::Amount(amount) => amount,
            Self::Percent(percent) => best.abs() * percent / 100.0,
        }
    }
}

impl fmt::Display for MinDelta {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Amount(amount) => write!(f, "{amount}"),
            Self::Percent(percent) => write!(f, "{percent}%"),
        }
    }
}
