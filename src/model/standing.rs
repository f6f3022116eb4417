//! What wakes a job besides its schedule, and the menu of commands that need no model.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::model::Time;
use crate::model::command::CommandLine;
use crate::model::pattern::Pattern;
use crate::model::text::{self, Prose};

pub const LONGEST_EVENT: usize = 16 * 1024;
const LONGEST_ARGUMENT: usize = 4096;

#[derive(Clone, Debug)]
pub enum Trigger {
    Watch {
        pattern: Pattern,
        debounce: Duration,
    },
    Socket(PathBuf),
    /// Any job takes `loopctl send`. As a trigger it makes one with no schedule wait for that.
    Send,
}

#[derive(Clone, Debug)]
pub enum Gate {
    Command { command: CommandLine, open_when_it_succeeds: bool, timeout: Duration },
    Git { open_when_dirty: bool },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Event {
    pub at: Time,
    /// `watch`, `socket`, or who sent it.
    pub source: String,
    pub text: Prose,
    /// Told to the next attempt, but no reason to make one: a file changed while the job itself was at work.
    pub quiet: bool,
}

/// The orders that wait, and the events that are stored, by their numbers, which count up from 1.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Inbox {
    pub newest: u64,
    /// Every event up to this one has been worked on or dropped.
    pub settled: u64,
    /// The newest event that calls for a wake, and when it came.
    pub waking: u64,
    pub waking_at: Time,
    /// A wake has looked at the events up to this one and found nothing to do.
    pub seen: u64,
    /// What the running attempt was told of.
    pub told: Told,
    /// Dropped since an attempt was last told so.
    pub dropped: u64,
    pub dropped_ever: u64,
    pub orders: Vec<Order>,
    /// The latest periods in which the job itself was changing files; the last may be open.
    pub own_work: Vec<(Time, Option<Time>)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Told {
    pub last_event: u64,
    pub dropped: u64,
}

/// A job's place among those that name each other in `then`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Chain {
    /// It does not start before this job is done.
    Awaits(String),
    #[default]
    Free,
    /// It has been done, so its successor is free to start.
    HandedOver,
}

impl Chain {
    pub fn awaits(&self) -> Option<&String> {
        if let Self::Awaits(job) = self { Some(job) } else { None }
    }
}

impl Inbox {
    pub fn pending(&self) -> u64 {
        self.newest - self.settled
    }

    pub fn was_at_work(&self, time: Time) -> bool {
        self.own_work.iter().any(|(from, to)| *from <= time && to.is_none_or(|to| time <= to))
    }

    pub fn has_news(&self) -> bool {
        self.waking > self.seen.max(self.settled)
    }
}

/// An entry of `[commands]`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct MenuItem {
    /// An argv with `{name}` slots.
    pub run: Vec<String>,
    /// A regex for each slot, which must match a value as a whole.
    pub args: BTreeMap<String, String>,
    pub timeout: Duration,
}

/// A caller's choice from the menu.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Order {
    pub at: Time,
    pub by: String,
    pub command: String,
    pub args: BTreeMap<String, String>,
    /// It stays queued while it runs, so that the job is due if its supervisor dies.
    #[serde(default)]
    pub started: bool,
}

impl Order {
    /// The argv that the order stands for, or why it is refused.
    pub fn resolve<'a>(&self, menu: &'a BTreeMap<String, MenuItem>) -> Result<(Vec<String>, &'a MenuItem), String> {
        let name = text::one_line(&self.command, 100);
        let listed = |names: Vec<&String>| if names.is_empty() { "none".into() } else { text::some_of(&names, 20) };
        let item = menu.get(&self.command);
        let item =
            item.ok_or_else(|| format!("unknown command {name:?}; the job has {}", listed(menu.keys().collect())))?;
        if let Some(stray) = self.args.keys().find(|key| !item.args.contains_key(*key)) {
            let (stray, known) = (text::one_line(stray, 100), listed(item.args.keys().collect()));
            return Err(format!("{name} takes no argument {stray:?}; it takes {known}"));
        }
        for (key, pattern) in &item.args {
            let value = self.args.get(key).ok_or_else(|| format!("{name} needs the argument {key}"))?;
            if value.len() > LONGEST_ARGUMENT {
                return Err(format!("the argument {key} is longer than the limit of 4 KiB"));
            }
            if value.contains('\0')
                || !Regex::new(&format!(r"\A(?:{pattern})\z")).is_ok_and(|whole| whole.is_match(value))
            {
                return Err(format!("the argument {key} of {name} does not match {pattern}"));
            }
        }
        Ok((item.run.iter().map(|word| self.fill(word)).collect(), item))
    }

    /// In one pass, so that a value which looks like a slot stays as it is.
    fn fill(&self, word: &str) -> String {
        let mut pieces = word.split('{');
        let start = pieces.next().unwrap_or_default().to_owned();
        pieces.fold(start, |filled, piece| {
            match piece.split_once('}').and_then(|(key, rest)| Some((self.args.get(key)?, rest))) {
                Some((value, rest)) => filled + value + rest,
                None => filled + "{" + piece,
            }
        })
    }
}
