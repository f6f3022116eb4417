//! Numbers, times and measurements as a person reads them. What was not measured reads "unknown".

use std::time::Duration;

use chrono_tz::Tz;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::model::agents::{Attempt, Outcome, Role};
use crate::model::judge::{Check, Verdict};
use crate::model::text::{dollars, grouped, span};
use crate::model::{Time, between};

pub const UNKNOWN: &str = "unknown";

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

pub fn or_unknown(value: Option<impl ToString>) -> String {
    value.map_or(UNKNOWN.into(), |value| value.to_string())
}

/// With thousands set apart, and without the noise that floats gather in their last digits.
pub fn number(value: impl Into<f64>) -> String {
    let value: f64 = value.into();
    let tidy: f64 = format!("{value:.14e}").parse().unwrap_or(value);
    format!("{}{}", if tidy < 0.0 { "-" } else { "" }, grouped(&tidy.abs().to_string()))
}

pub fn tokens(count: Option<u64>) -> String {
    or_unknown(count.map(|count| number(count as f64)))
}

pub fn percent(share: f64) -> String {
    match share * 100.0 {
        percent if percent > 0.0 && percent < 1.0 => "<1%".into(),
        percent if percent > 99.0 && percent < 100.0 => ">99%".into(),
        // An empty sum is -0.
        percent => format!("{:.0}%", percent.round() + 0.0),
    }
}

pub fn seconds(seconds: f64) -> String {
    match seconds {
        1.0..10.0 => format!("{seconds:.1}s"),
        _ => span(Duration::from_millis((seconds * 1000.0).round() as u64)),
    }
}

pub fn clock(time: Time, zone: Tz) -> String {
    time.with_timezone(&zone).format("%-d %b %H:%M:%S").to_string()
}

pub fn full_time(time: Time, zone: Tz) -> String {
    time.with_timezone(&zone).format("%-d %b %Y, %H:%M:%S %Z").to_string()
}

/// Such as `5m ago` or `in 1h 50m`. What is past is given roughly, but a wait must not look shorter than it is.
pub fn relative(time: Time, now: Time) -> String {
    if time > now {
        let seconds = between(now, time).as_secs_f64().ceil() as u64;
        let unit = [(86_400, 3600), (600, 60)].iter().find(|(from, _)| seconds >= *from).map_or(1, |(_, unit)| *unit);
        return format!("in {}", span(Duration::from_secs(seconds.next_multiple_of(unit))));
    }
    let gap = span(Duration::from_secs(between(time, now).as_secs()));
    format!("{} ago", gap.split(' ').next().unwrap_or_default())
}

/// A check in a few words, such as `41 of 60`. A broken one measured nothing, whatever number it holds.
pub fn measured(check: Option<&Check>) -> String {
    match check.filter(|check| check.verdict != Verdict::Error).map(|check| (check.verdict, check.value, check.target))
    {
        None => UNKNOWN.into(),
        Some((Verdict::Unmet, Some(value), Some(target))) if value < target => {
            format!("{} of {}", number(value), number(target))
        }
        Some((Verdict::Met, Some(value), Some(target))) if value == target && target > 0.0 => {
            format!("{0} of {0}", number(value))
        }
        Some((_, Some(value), Some(target))) => format!("{}, target {}", number(value), number(target)),
        Some((_, Some(value), None)) => number(value),
        Some((verdict, None, _)) => verdict.to_string(),
    }
}

pub fn cost_of(attempt: &Attempt) -> String {
    let estimate = attempt.estimated_cost_usd.map(|usd| format!("about {}", dollars(usd)));
    or_unknown(attempt.cost_usd.map(dollars).or(estimate))
}

/// An attempt whose supervisor is gone has stopped at a time that nobody knows.
pub fn time_of(attempt: &Attempt, is_held: bool, now: Time) -> String {
    let end = if attempt.outcome != Outcome::Lost { attempt.ended_at.or(is_held.then_some(now)) } else { None };
    or_unknown(end.map(|end| seconds(between(attempt.started_at, end).as_secs_f64())))
}

/// Whether an attempt made progress, or what a review ruled.
pub fn judgement_of(attempt: &Attempt) -> String {
    match attempt.role {
        Role::Work if attempt.reverted => "no, reverted".into(),
        Role::Work => or_unknown(attempt.progressed.map(|progressed| if progressed { "yes" } else { "no" })),
        Role::Review => or_unknown(attempt.verdict).to_lowercase().replace('_', " "),
    }
}

pub fn short_hash(hash: &str) -> &str {
    &hash[..hash.floor_char_boundary(8)]
}

pub fn sentence(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().map(|first| first.to_uppercase().chain(letters).collect()).unwrap_or_default()
}

pub fn in_address(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

/// The address of an attempt's page, below that of its job.
pub fn path_of(role: Role, number: u32) -> String {
    format!("/{}/{number}", if role == Role::Review { "reviews" } else { "attempts" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_grouped_and_keep_their_meaning() {
        let shown = [1234567.0, -1000.5, 0.1 + 0.2, 0.00004, 0.0].map(number);
        assert_eq!(shown, ["1,234,567", "-1,000.5", "0.3", "0.00004", "0"]);
    }

    #[test]
    fn no_share_is_minus_zero_and_no_wait_is_rounded_down() {
        assert_eq!(percent([0.0f64; 0].iter().sum()), "0%");
        let now = Time::default();
        let waits = [59, 119, 7141, 100_000].map(|seconds| relative(now + Duration::from_secs(seconds), now));
        assert_eq!(waits, ["in 59s", "in 1m 59s", "in 2h", "in 1day 4h"]);
    }

    #[test]
    fn a_broken_check_has_no_result_even_with_a_number() {
        let check = |verdict| Check { value: Some(3.0), target: Some(9.0), ..Check::new(verdict, "", "") };
        assert_eq!(measured(Some(&check(Verdict::Unmet))), "3 of 9");
        assert_eq!(measured(Some(&check(Verdict::Error))), "unknown");
    }
}
