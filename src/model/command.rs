//! A command to run, and how it ended.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::model::text;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(untagged, expecting = "expected a shell line, or a list of a program and its arguments")]
pub enum CommandLine {
    Shell(String),
    Argv(Vec<String>),
}

impl CommandLine {
    pub fn argv(&self) -> Vec<String> {
        match self {
            Self::Shell(line) => vec!["/bin/sh".into(), "-c".into(), line.clone()],
            Self::Argv(argv) => argv.clone(),
        }
    }

    pub fn is_blank(&self) -> bool {
        match self {
            Self::Shell(line) => line.trim().is_empty(),
            Self::Argv(argv) => argv.first().is_none_or(|program| program.trim().is_empty()),
        }
    }
}

impl fmt::Display for CommandLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = match self {
            Self::Shell(line) => line.clone(),
            Self::Argv(argv) => argv.join(" "),
        };
        f.write_str(&crate::model::secrets::mask_passwords(&text::one_line(&line, 120)))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Stdout,
    Stderr,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    Exited(i32),
    /// Killed by a signal that loopctl did not send.
    Signalled(i32),
    /// The program could not be started; holds the cause.
    NotStarted(String),
    TimedOut(Duration),
    /// Ended because it held more bytes of memory than this, with all that it started.
    OutOfMemory(u64),
    /// Ended because it printed nothing for this long.
    WentIdle(Duration),
    /// Ended because it had printed its final event and did not exit.
    Lingered,
    /// Ended by `stop` or a shutdown; holds the cause.
    Cancelled(String),
    /// Ended because of what its output showed; holds the cause.
    RanAway(Runaway, String),
    /// Ended because the job's lease could not be kept, or its guardian died.
    Abandoned,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Runaway {
    Budget,
    Repeats,
    /// A subscription has begun to be charged for extra usage.
    Overage,
}

impl Ending {
    pub fn exit_code(&self) -> Option<i32> {
        match self {
            Self::Exited(code) => Some(*code),
            _ => None,
        }
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exited(code) => write!(f, "exit {code}"),
            Self::Signalled(signal) => write!(f, "killed by signal {signal}"),
            Self::NotStarted(cause) => write!(f, "could not start {cause}"),
            Self::TimedOut(limit) => write!(f, "timed out after {}", text::span(*limit)),
            Self::WentIdle(limit) => write!(f, "printed nothing for {} (idle_timeout)", text::span(*limit)),
            Self::OutOfMemory(limit) => {
                write!(f, "was ended for holding more than {} of memory (max_memory)", text::size(*limit))
            }
            Self::Lingered => f.write_str("did not exit after its final event"),
            Self::Cancelled(cause) => write!(f, "cancelled: {cause}"),
            Self::RanAway(_, cause) => f.write_str(cause),
            Self::Abandoned => f.write_str("ended because its supervisor lost hold of the job"),
        }
    }
}
