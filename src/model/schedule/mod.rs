//! When a job wakes.

mod crontab;
mod wait;

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

pub use wait::*;

use chrono_tz::Tz;
use serde::{Deserialize, Serialize};

use self::crontab::Crontab;
use crate::model::{LONGEST, Time, after, between};

/// Past this many, missed cron times are no longer counted one by one.
pub const MOST_MISSED_COUNTED: u64 = 100_000;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Schedule {
    text: String,
    kind: Kind,
}

#[derive(Clone, Debug)]
enum Kind {
    Every(Duration),
    Cron(Crontab),
}

impl Schedule {
    /// A cron job first wakes at its next time, an interval at once.
    pub fn first_due(&self, now: Time, zone: Tz) -> Time {
        match self.kind {
            Kind::Every(_) => now,
            Kind::Cron(_) => self.due_after(now, zone),
        }
    }

    pub fn due_after(&self, due: Time, zone: Tz) -> Time {
        match &self.kind {
            Kind::Every(interval) => after(due, *interval),
            Kind::Cron(crontab) => crontab.next_after(due, zone).unwrap_or(after(due, LONGEST)),
        }
    }

    /// Takes the time that is `due` at `now`. Gives the one to come, and how many others were folded into this wake.
    pub fn take(&self, due: Time, now: Time, zone: Tz) -> (Time, u64) {
        let now = after(now, self.tolerance());
        if let Kind::Every(interval) = self.kind {
            // Counted from when it was due and not from now, so that intervals do not drift.
            let missed = (between(due, now).as_millis() / interval.as_millis()) as u64;
            return (due + Duration::from_millis(interval.as_millis() as u64 * (missed + 1)), missed);
        }
        let later = std::iter::successors(Some(due), |due| Some(self.due_after(*due, zone))).skip(1);
        let missed = later.take(MOST_MISSED_COUNTED as usize).take_while(|due| *due <= now).count();
        (self.due_after(now.max(due), zone), missed as u64)
    }

    /// How early a tick may come and still count as due: timers on the same period jitter around it.
    pub fn tolerance(&self) -> Duration {
        match self.kind {
            Kind::Every(interval) => (interval / 10).min(Duration::from_secs(30)),
            Kind::Cron(_) => Duration::from_secs(2),
        }
    }

    pub fn interval(&self) -> Option<Duration> {
        match self.kind {
            Kind::Every(interval) => Some(interval),
            Kind::Cron(_) => None,
        }
    }
}

impl FromStr for Schedule {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
        let every = text.trim_start_matches('@').split_once(' ').filter(|(word, _)| word.eq_ignore_ascii_case("every"));
        let kind = match every {
            Some((_, interval)) => match parse_duration(interval)? {
                interval if interval < Duration::from_millis(10) => return Err("an interval is at least 10ms".into()),
                interval => Kind::Every(interval),
            },
            None => Kind::Cron(Crontab::parse(&text).map_err(|cause| {
                format!("{cause}; write a crontab such as \"*/5 * * * *\", \"@daily\" or \"every 5m\"")
            })?),
        };
        Ok(Self { text, kind })
    }
}

/// A duration as people write it: `30s`, `30 min`, `1h 30m`, `2 Hours`.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    // A lone capital M means months to humantime, and minutes to most who type it.
    if text.split(|c: char| !c.is_alphabetic()).any(|unit| unit == "M") {
        return Err(format!("{text:?} could mean minutes or months; write \"m\" or \"months\""));
    }
    match humantime::parse_duration(text.trim().to_lowercase().as_str()) {
        Ok(duration) if duration > LONGEST => Err(format!("{text:?} is longer than the limit of 10 years")),
        Ok(duration) => Ok(duration),
        Err(_) => {
            Err(format!("{text:?} is not a duration; write a number and a unit, such as \"30s\", \"5m\" or \"2h\""))
        }
    }
}

impl TryFrom<String> for Schedule {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Schedule> for String {
    fn from(schedule: Schedule) -> Self {
        schedule.text
    }
}

impl PartialEq for Schedule {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(text: &str) -> Time {
        text.parse().unwrap()
    }

    #[test]
    fn an_interval_keeps_its_phase_and_counts_what_it_missed() {
        let schedule: Schedule = "every 10m".parse().unwrap();
        let taken = schedule.take(at("2030-01-01T00:00:00Z"), at("2030-01-01T00:34:00Z"), Tz::UTC);
        assert_eq!(taken, (at("2030-01-01T00:40:00Z"), 3));
    }

    #[test]
    fn an_early_tick_takes_its_time_once() {
        let schedule: Schedule = "*/5 * * * *".parse().unwrap();
        let taken = schedule.take(at("2030-01-01T00:05:00Z"), at("2030-01-01T00:04:59Z"), Tz::UTC);
        assert_eq!(taken, (at("2030-01-01T00:10:00Z"), 0));
    }

    #[test]
    fn a_wildcard_runs_in_both_passes_of_a_fold() {
        let schedule: Schedule = "*/30 * * * *".parse().unwrap();
        let next = |time| schedule.due_after(at(time), Tz::Europe__Berlin);
        assert_eq!(next("2026-10-25T00:15:00Z"), at("2026-10-25T00:30:00Z"));
        assert_eq!(next("2026-10-25T00:30:00Z"), at("2026-10-25T01:00:00Z"));
        assert_eq!(next("2026-10-25T01:30:00Z"), at("2026-10-25T02:00:00Z"));
    }
}
