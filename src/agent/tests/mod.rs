//! The adapter as its caller sees it: an agent, output and an ending go in; a command line or a report comes out.

mod arguments;
mod endings;
mod plain;
mod presets;
mod wordings;

use super::Transcript;
use crate::model::Time;
use crate::model::agents::{Agent, Cli, Report, Runner};
use crate::model::budget::Tokens;
use crate::model::command::{CommandLine, Ending, Stream};

/// 2026-12-25 at 12:00 UTC.
const NOON: i64 = 1_798_200_000;

fn noon_plus(seconds: i64) -> Time {
    Time::from_timestamp(NOON + seconds, 0).unwrap()
}

fn preset(cli: Cli) -> Agent {
    Agent::new(Runner::Preset { cli, program: None })
}

fn command() -> Agent {
    Agent::new(Runner::Command(CommandLine::Shell("work".into())))
}

fn transcript(agent: &Agent, stdout: &str, stderr: &str) -> Transcript {
    let mut transcript = Transcript::new(agent, chrono_tz::UTC, false);
    transcript.feed(Stream::Stderr, stderr.as_bytes(), noon_plus(0));
    transcript.feed(Stream::Stdout, stdout.as_bytes(), noon_plus(0));
    transcript
}

fn ended(agent: &Agent, stdout: &str, ending: Ending) -> Report {
    transcript(agent, stdout, "").finish(&ending, noon_plus(0))
}

fn exited(agent: &Agent, stdout: &str, stderr: &str, code: i32) -> Report {
    transcript(agent, stdout, stderr).finish(&Ending::Exited(code), noon_plus(0))
}

fn events(events: &[serde_json::Value]) -> String {
    events.iter().map(|event| format!("{event}\n")).collect()
}

fn tokens(input: u64, output: u64, cache_read: u64, cache_write: u64) -> Tokens {
    Tokens { input: Some(input), output: Some(output), cache_read: Some(cache_read), cache_write: Some(cache_write) }
}
