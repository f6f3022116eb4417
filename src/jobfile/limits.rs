//! The `[limits]` and `[backoff]` sections.

use bytesize::ByteSize;
use serde::Deserialize;

use super::agent::AgentSection;
use super::error::{Mistake, ensure};
use super::inherit::inherit;
use super::values::{List, Span};
use crate::model::budget::Limits;
use crate::model::schedule::Backoff;

const STANDING_DAILY_CAP: u32 = 50;
/// A smaller number has most likely lost its unit.
const LEAST_MEMORY: ByteSize = ByteSize::mib(16);

#[derive(Clone, Default, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a [limits] section")]
pub(super) struct LimitsSection {
    /// The most attempts in a round. Default: 50.
    max_iterations: Option<u32>,
    /// The most attempts in a row without progress. Default: 5.
    max_stalled: Option<u32>,
    /// The most US dollars in a round.
    max_cost: Option<f64>,
    /// The most tokens in a round, of every kind.
    max_tokens: Option<u64>,
    /// The longest that a round may take, waits included.
    max_duration: Option<Span>,
    /// The most memory that a command may hold, such as "4GiB". Default: three quarters of the machine's.
    max_memory: Option<String>,
    /// The most US dollars in a day, across rounds.
    max_cost_per_day: Option<f64>,
    /// The most attempts in a day, across rounds. Default: 50 for a standing job.
    max_iterations_per_day: Option<u32>,
    /// For all jobs on the agent's `account` together, by the UTC day.
    max_account_cost_per_day: Option<f64>,
}

impl LimitsSection {
    /// A default budget is left out for a plain command, which has no spend to hold to it.
    pub fn inherit(&mut self, base: &Self, agent: &AgentSection) -> Vec<&'static str> {
        let mut taken = Vec::new();
        inherit!(taken, self, base, [max_iterations, max_stalled, max_duration, max_memory, max_iterations_per_day]);
        if agent.can_report_usage() {
            inherit!(taken, self, base, [max_cost, max_tokens, max_cost_per_day]);
        }
        if agent.has_an_account() {
            inherit!(taken, self, base, [max_account_cost_per_day]);
        }
        taken
    }

    pub fn has_cap(&self) -> bool {
        self.max_iterations.is_some()
    }

    /// A standing job opens rounds by itself, so it always has a daily cap.
    pub fn limits(&self, standing: bool) -> Result<Limits, Mistake> {
        let numbers = [
            ("max_iterations", self.max_iterations.map(f64::from)),
            ("max_stalled", self.max_stalled.map(f64::from)),
            ("max_cost", self.max_cost),
            ("max_tokens", self.max_tokens.map(|tokens| tokens as f64)),
            ("max_cost_per_day", self.max_cost_per_day),
            ("max_iterations_per_day", self.max_iterations_per_day.map(f64::from)),
            ("max_account_cost_per_day", self.max_account_cost_per_day),
        ];
        for (key, number) in numbers {
            let sensible = number.is_none_or(|number| number.is_finite() && number > 0.0);
            ensure(sensible, key, format!("`{key}` must be a finite number above zero: zero does not mean unlimited"))?;
        }
        let default = Limits::default();
        Ok(Limits {
            max_iterations: self.max_iterations.unwrap_or(default.max_iterations),
            max_stalled: self.max_stalled.unwrap_or(default.max_stalled),
            max_cost: self.max_cost,
            max_tokens: self.max_tokens,
            max_duration: Span::above_zero(self.max_duration, "max_duration")?,
            max_memory: self.max_memory.as_deref().map(memory).transpose()?,
            max_cost_per_day: self.max_cost_per_day,
            max_iterations_per_day: self.max_iterations_per_day.or(standing.then_some(STANDING_DAILY_CAP)),
            max_account_cost_per_day: self.max_account_cost_per_day,
        })
    }
}

fn memory(text: &str) -> Result<u64, Mistake> {
    let bytes = text.trim().parse::<ByteSize>().ok().filter(|size| *size >= LEAST_MEMORY);
    let advice = format!("`max_memory` is a size of at least {LEAST_MEMORY}, with its unit, such as \"4GiB\"");
    bytes.map(|size| size.0).ok_or_else(|| Mistake::at("max_memory", advice))
}

#[derive(Default, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a [backoff] section")]
pub(super) struct BackoffSection {
    /// The first wait, which doubles with each failure in a row. Default: 30s.
    initial: Option<Span>,
    /// The longest wait. Default: 2h.
    max: Option<Span>,
    /// A list of waits in place of those two. The last repeats.
    steps: Option<List<Span>>,
}

impl BackoffSection {
    pub fn backoff(self) -> Result<Backoff, Mistake> {
        let (initial, max) = (self.initial.map(|span| span.0), self.max.map(|span| span.0));
        if let Some(List(steps)) = self.steps {
            ensure(initial.or(max).is_none(), "steps", "give `steps`, or `initial` and `max`, not both")?;
            ensure(!steps.is_empty(), "steps", "`steps` is empty; list the waits, such as [\"5m\", \"30m\"]")?;
            return Ok(Backoff::Steps(steps.iter().map(|step| step.0).collect()));
        }
        let initial = initial.unwrap_or(Backoff::DEFAULT_INITIAL.min(max.unwrap_or(Backoff::DEFAULT_MAX)));
        let max = max.unwrap_or(Backoff::DEFAULT_MAX.max(initial));
        ensure(initial <= max, "max", "`max` is shorter than `initial`; raise it")?;
        Ok(Backoff::Doubling { initial, max })
    }
}
