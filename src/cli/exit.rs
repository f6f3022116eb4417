//! Exit codes, and how an error reaches the user.

use std::io::Write;
use std::process::ExitCode;

use crate::model::record::State;
use crate::model::secrets::redact;
use crate::model::text;
use crate::telemetry::LogFormat;
use crate::{control, engine};

pub const SUCCESS: u8 = 0;
pub const COULD_NOT_WORK: u8 = 1;
pub const BAD_USAGE: u8 = 2;

pub type Outcome = Result<u8, Failure>;

#[derive(Debug)]
pub struct Failure {
    pub code: u8,
    pub message: String,
}

pub fn of_state(state: State) -> u8 {
    match state {
        State::Done => SUCCESS,
        State::Exhausted => 3,
        State::Stuck => 4,
        State::Blocked => 5,
        State::Stopped => 6,
        State::Active | State::Paused => 7,
    }
}

impl Failure {
    pub fn usage(message: impl ToString) -> Self {
        Self { code: BAD_USAGE, message: message.to_string() }
    }

    pub fn trouble(message: impl ToString) -> Self {
        Self { code: COULD_NOT_WORK, message: message.to_string() }
    }
}

impl From<engine::Error> for Failure {
    fn from(error: engine::Error) -> Self {
        if matches!(error, engine::Error::Refused(_)) { Self::usage(error) } else { Self::trouble(error) }
    }
}

impl From<control::Error> for Failure {
    fn from(error: control::Error) -> Self {
        if matches!(error, control::Error::Refused(_)) { Self::usage(error) } else { Self::trouble(error) }
    }
}

impl From<crate::jobfile::JobError> for Failure {
    fn from(error: crate::jobfile::JobError) -> Self {
        Self::usage(error)
    }
}

impl From<crate::ledger::LedgerError> for Failure {
    fn from(error: crate::ledger::LedgerError) -> Self {
        Self::trouble(error)
    }
}

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        Self::trouble(error)
    }
}

pub fn print_error(message: &str) {
    let message = text::plain(&redact(message));
    _ = writeln!(std::io::stderr(), "{} {message}", console::style("error:").for_stderr().red().bold());
}

pub fn report(outcome: Outcome, format: LogFormat) -> ExitCode {
    ExitCode::from(outcome.unwrap_or_else(|Failure { code, message }| {
        match format {
            LogFormat::Json => tracing::error!("{message}"),
            LogFormat::Text => print_error(&message),
        }
        code
    }))
}
