//! Crontab expressions as Debian's cron reads them.
//!
//! The `cron` crate numbers weekdays from 1, ANDs the day fields and mishandles DST. So it only
//! walks wall-clock time here, as if that were UTC, and the zone is resolved in this file.

use std::collections::BTreeSet;

use chrono::{LocalResult, NaiveDateTime, Offset, TimeDelta, TimeZone};
use chrono_tz::Tz;

use crate::model::Time;

const WEEKDAYS: [&str; 7] = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"];

#[derive(Clone, Debug)]
pub struct Crontab {
    /// Two when the day fields are ORed.
    calendars: Vec<cron::Schedule>,
    /// Neither minute nor hour is a wildcard, so it runs once across a DST change.
    fixed_time: bool,
}

impl Crontab {
    pub fn parse(text: &str) -> Result<Self, String> {
        let text = text.to_lowercase();
        let fields: Vec<_> = expand_alias(&text)?.split_whitespace().collect();
        let [minute, hour, day, month, weekday] = fields[..] else {
            return Err(format!("a crontab has 5 fields (minute hour day month weekday), not {}", fields.len()));
        };
        let either_day = !day.starts_with('*') && !weekday.starts_with('*');
        let fixed_time = !minute.starts_with('*') && !hour.starts_with('*');
        let minute = MINUTE.read(minute)?;
        let hour = HOUR.read(hour)?;
        let day = &*DAY.read(day)?;
        let month = MONTH.read(month)?;
        let weekdays = weekday_set(weekday).ok_or_else(|| format!("{weekday:?} is not a valid weekday field"))?;
        let days = if either_day { vec![(day, "*"), ("*", weekdays.as_str())] } else { vec![(day, weekdays.as_str())] };
        let calendars =
            days.iter().map(|(day, weekdays)| format!("0 {minute} {hour} {day} {month} {weekdays}").parse());
        let crontab = Self {
            calendars: calendars.collect::<Result<_, cron::error::Error>>().map_err(|error| error.to_string())?,
            fixed_time,
        };
        crontab.next_after(Time::UNIX_EPOCH, Tz::UTC).ok_or("this date never comes")?;
        Ok(crontab)
    }

    pub fn next_after(&self, start: Time, zone: Tz) -> Option<Time> {
        // Just before clocks go back, an earlier wall-clock time still lies ahead.
        let offset = |time: Time| time.with_timezone(&zone).offset().fix().local_minus_utc();
        let lowest_offset = offset(start).min(offset(start + TimeDelta::days(1)));
        let from = start + TimeDelta::seconds(lowest_offset.into());
        self.calendars.iter().filter_map(|calendar| self.first_instant(calendar, from, start, zone)).min()
    }

    fn first_instant(&self, calendar: &cron::Schedule, from: Time, start: Time, zone: Tz) -> Option<Time> {
        let mut second_pass = None;
        for wall in calendar.after(&from) {
            let (first, second) = self.instants(wall.naive_utc(), zone);
            if let Some(first) = first.filter(|first| *first > start) {
                return Some(second_pass.map_or(first, |second| first.min(second)));
            }
            second_pass = second_pass.or(second.filter(|second| *second > start));
        }
        second_pass
    }

    /// When a wall-clock time fires: in the first pass, and again if clocks go back over it.
    fn instants(&self, wall: NaiveDateTime, zone: Tz) -> (Option<Time>, Option<Time>) {
        match zone.from_local_datetime(&wall) {
            LocalResult::Single(time) => (Some(time.to_utc()), None),
            LocalResult::Ambiguous(first, second) => {
                (Some(first.to_utc()), (!self.fixed_time).then(|| second.to_utc()))
            }
            LocalResult::None => {
                let gap_end = chrono_tz::GapInfo::new(&wall, &zone).and_then(|gap| gap.end);
                (gap_end.filter(|_| self.fixed_time).map(|end| end.to_utc()), None)
            }
        }
    }
}

/// One of the four fields that the `cron` crate reads itself.
struct Field {
    name: &'static str,
    place: usize,
    first: &'static str,
    /// How many values it has.
    length: u64,
}

const MINUTE: Field = Field { name: "minute", place: 0, first: "0", length: 60 };
const HOUR: Field = Field { name: "hour", place: 1, first: "0", length: 24 };
const DAY: Field = Field { name: "day", place: 2, first: "1", length: 31 };
const MONTH: Field = Field { name: "month", place: 3, first: "1", length: 12 };

impl Field {
    /// The field in a form that the crate accepts.
    fn read(&self, text: &str) -> Result<String, String> {
        let items: Vec<_> = text.split(',').map(|item| self.without_long_step(item)).collect();
        let field = items.join(",");
        if self.is_valid(&field) { Ok(field) } else { Err(format!("{text:?} is not a valid {} field", self.name)) }
    }

    /// The crate refuses a step as long as its field, as in `*/60`. For cron it leaves the start of the range.
    fn without_long_step<'a>(&self, item: &'a str) -> &'a str {
        let Some((range, step)) = item.split_once('/') else { return item };
        let is_long = step.parse::<u64>().is_ok_and(|step| step >= self.length);
        if !is_long || !self.is_valid(range) {
            return item;
        }
        if range == "*" { self.first } else { range.split_once('-').map_or(range, |(start, _)| start) }
    }

    fn is_valid(&self, text: &str) -> bool {
        let mut alone = ["*"; 4];
        alone[self.place] = text;
        !text.contains('?') && format!("0 {} *", alone.join(" ")).parse::<cron::Schedule>().is_ok()
    }
}

fn expand_alias(text: &str) -> Result<&str, String> {
    Ok(match text {
        "@yearly" | "@annually" => "0 0 1 1 *",
        "@monthly" => "0 0 1 * *",
        "@weekly" => "0 0 * * 0",
        "@daily" | "@midnight" => "0 0 * * *",
        "@hourly" => "0 * * * *",
        alias if alias.starts_with('@') => {
            return Err(format!("{alias} is not one of @hourly, @daily, @weekly, @monthly and @yearly"));
        }
        fields => fields,
    })
}

/// The weekday field as a list in the crate's numbering, where Sunday is 1.
fn weekday_set(field: &str) -> Option<String> {
    let number =
        |word: &str| WEEKDAYS.iter().position(|day| *day == word).or(word.parse().ok().filter(|day| *day <= 7));
    let mut days = BTreeSet::new();
    for item in field.split(',') {
        let (range, step) = match item.split_once('/') {
            Some((range, step)) => (range, Some(step.parse().ok().filter(|step| *step > 0)?)),
            None => (item, None),
        };
        let (first, last) = match range.split_once('-') {
            Some((first, "sun")) if number(first)? > 0 => (number(first)?, 7),
            Some((first, last)) => (number(first)?, number(last)?),
            None if range == "*" => (0, 7),
            None => (number(range)?, if step.is_some() { 7 } else { number(range)? }),
        };
        if first > last {
            return None;
        }
        days.extend((first..=last).step_by(step.unwrap_or(1)).map(|day| (day % 7 + 1).to_string()));
    }
    Some(Vec::from_iter(days).join(","))
}
