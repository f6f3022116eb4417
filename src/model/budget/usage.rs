//! Tokens and money. What is unknown is `None`, never zero.

use std::ops::Add;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tokens {
    /// Uncached input.
    pub input: Option<u64>,
    pub output: Option<u64>,
    pub cache_read: Option<u64>,
    pub cache_write: Option<u64>,
}

impl Tokens {
    pub fn total(self) -> Option<u64> {
        [self.input, self.output, self.cache_read, self.cache_write].into_iter().flatten().reduce(u64::saturating_add)
    }

    /// The share of all input that was read from the provider's cache.
    pub fn cache_hit_rate(self) -> Option<f64> {
        let all_input = Self { output: None, ..self }.total().filter(|total| *total > 0)?;
        Some(self.cache_read? as f64 / all_input as f64)
    }
}

impl Add for Tokens {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let sum = |a: Option<u64>, b| a.into_iter().chain(b).reduce(u64::saturating_add);
        Self {
            input: sum(self.input, other.input),
            output: sum(self.output, other.output),
            cache_read: sum(self.cache_read, other.cache_read),
            cache_write: sum(self.cache_write, other.cache_write),
        }
    }
}

/// The sum of what is known, or `None` when neither is.
pub fn add_costs(a: Option<f64>, b: Option<f64>) -> Option<f64> {
    a.into_iter().chain(b).reduce(Add::add)
}

/// US dollars for a million tokens. Cache reads and writes cost as much as input unless stated.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Prices {
    /// For input that is not cached.
    pub input: f64,
    /// For output.
    pub output: f64,
    /// Default: as `input`.
    pub cache_read: Option<f64>,
    /// Default: as `input`.
    pub cache_write: Option<f64>,
}

impl Prices {
    pub fn cost_of(&self, tokens: Tokens) -> Option<f64> {
        let priced = [
            (tokens.input, self.input),
            (tokens.output, self.output),
            (tokens.cache_read, self.cache_read.unwrap_or(self.input)),
            (tokens.cache_write, self.cache_write.unwrap_or(self.input)),
        ];
        priced.into_iter().map(|(count, price)| Some(count? as f64 * price / 1e6)).fold(None, add_costs)
    }
}

/// What is left of a job's budgets for one run of an agent.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Allowance {
    pub usd: Option<f64>,
    pub tokens: Option<u64>,
}
