//! What went wrong, and what it cost.

use std::collections::HashMap;

use serde::Serialize;

use crate::model::agents::{Attempt, Outcome, Role};
use crate::model::budget::add_costs;
use crate::model::judge::Verdict;
use crate::model::record::Entry;
use crate::model::text::dollars;
use crate::model::{Time, between};

/// Some attempts, added up.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Tally {
    pub numbers: Vec<u32>,
    /// Without lost attempts, whose end is unknown.
    pub seconds: f64,
    /// Of those whose cost is known or was estimated.
    pub cost_usd: Option<f64>,
    pub cost_unknown: u32,
    pub cost_estimated: u32,
}

impl Tally {
    pub(super) fn of<'a>(attempts: impl IntoIterator<Item = &'a Attempt>) -> Self {
        let mut tally = Self::default();
        attempts.into_iter().for_each(|attempt| tally.add(attempt));
        tally
    }

    fn add(&mut self, attempt: &Attempt) {
        self.numbers.push(attempt.number);
        let ended_at = if attempt.outcome != Outcome::Lost { attempt.ended_at } else { None };
        self.seconds += ended_at.map_or(0.0, |end| between(attempt.started_at, end).as_secs_f64());
        self.cost_usd = add_costs(self.cost_usd, attempt.charged_usd());
        self.cost_unknown += u32::from(attempt.charged_usd().is_none());
        self.cost_estimated += u32::from(attempt.estimated_cost_usd.is_some());
    }

    /// Claims no more than is known.
    pub fn cost(&self) -> String {
        match self.cost_usd.map(dollars) {
            None => "unknown".into(),
            Some(sum) if self.cost_estimated > 0 => format!("about {sum}"),
            Some(sum) if self.cost_unknown > 0 => format!("at least {sum}"),
            Some(sum) => sum,
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Cause {
    /// An attempt's outcome, or `broken check`.
    pub kind: String,
    /// Whose error it is; `None` for a check's.
    pub role: Option<Role>,
    /// The latest of the messages.
    pub message: String,
    pub times: u32,
    pub last_at: Time,
    pub attempts: Tally,
}

/// The most frequent first.
pub(super) fn causes(attempts: &[&Attempt], entries: &[Entry]) -> Vec<Cause> {
    let of_attempts = attempts.iter().filter_map(|attempt| {
        let at = attempt.ended_at.unwrap_or(attempt.started_at);
        Some((attempt.outcome.to_string(), attempt.error.as_ref()?, at, Some(*attempt)))
    });
    let of_checks = entries.iter().filter_map(|entry| {
        let broken = entry.check.as_ref().filter(|check| check.verdict == Verdict::Error)?;
        Some(("broken check".to_owned(), &broken.found, entry.at, None))
    });
    let mut causes = HashMap::new();
    for (kind, message, at, attempt) in of_attempts.chain(of_checks) {
        let role = attempt.map(|attempt| attempt.role);
        let key = (kind.clone(), role == Some(Role::Review), signature(message));
        let fresh = || Cause { kind, role, message: String::new(), times: 0, last_at: at, attempts: Tally::default() };
        let cause = causes.entry(key).or_insert_with(fresh);
        (cause.message, cause.last_at) = (message.to_string(), at);
        cause.times += 1;
        if let Some(attempt) = attempt {
            cause.attempts.add(attempt);
        }
    }
    let mut causes: Vec<_> = causes.into_values().collect();
    causes.sort_by(|a, b| (b.times, b.last_at, &b.message).cmp(&(a.times, a.last_at, &a.message)));
    causes
}

/// A message less its request ids, times and counts. Exit codes and HTTP statuses tell causes apart, so they stay.
fn signature(message: &str) -> String {
    let (mut signature, mut previous) = (String::new(), "");
    for word in message.split(|c: char| !c.is_alphanumeric() && !"-_.".contains(c)).filter(|word| !word.is_empty()) {
        let is_code = matches!(word.trim_end_matches('.').parse(), Ok(400..=599))
            || ["exit", "exited", "code", "status", "signal"].contains(&previous);
        signature += if is_code || !word.contains(|c: char| c.is_ascii_digit()) { word } else { "#" };
        signature += " ";
        previous = word;
    }
    signature
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_and_times_do_not_split_a_cause_but_codes_do() {
        assert_eq!(signature("error 429 (req_01ab) retry in 12.5s"), signature("error 429 (req_9zzz) retry in 3s"));
        assert_ne!(signature("error 429"), signature("error 503"));
        assert_ne!(signature("exited 1: failed"), signature("exited 2: failed"));
    }

    #[test]
    fn a_sum_with_gaps_is_a_lower_bound() {
        let costing = |cost_usd| Attempt { cost_usd, ..Attempt::default() };
        assert_eq!(Tally::of(&[costing(None)]).cost(), "unknown");
        assert_eq!(Tally::of(&[costing(None), costing(Some(2.0))]).cost(), "at least $2.00");
        assert_eq!(Tally::of(&[costing(Some(1.0)), costing(Some(2.0))]).cost(), "$3.00");
    }
}
