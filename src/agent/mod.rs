//! Knows how to start each agent CLI, and what its output means.
//!
//! [`invocation`] builds the command line. A [`Transcript`] is then fed the output as it arrives, and turns it into a
//! report of the outcome, the tokens and the cost. A known CLI has a *preset*, which understands that CLI's output.
//! Any other command is judged mainly by its exit code.
//!
//! This module does no I/O and reads no clock, so recorded output can be replayed in tests. Its memory use is
//! bounded, however much an agent prints.

mod billing;
mod boundary;
mod classify;
mod output;
mod plain;
mod presets;
mod readable;
mod reader;
mod repeats;
mod reset;
mod run_state;
#[cfg(test)]
mod tests;
mod transcript;
mod wordings;

use std::path::Path;

pub use billing::billed_keys;
pub use boundary::{Boundary, can_confine_itself};
pub use readable::{LineKind, Readable};
pub use repeats::Streak;
pub use transcript::Transcript;

use crate::model::agents::{Agent, Billing, Runner};

pub struct Request<'a> {
    pub agent: &'a Agent,
    pub workdir: &'a Path,
    /// Holds the prompt when [`Invocation::needs_prompt_file`] is set.
    pub prompt_file: &'a Path,
    pub budget_left_usd: Option<f64>,
    pub permit: Permit,
    pub boundary: Boundary<'a>,
}

#[derive(Debug, Default)]
pub struct Invocation {
    pub argv: Vec<String>,
    /// What the preset needs, besides the agent's own `env`.
    pub env: Vec<(String, String)>,
    /// Variables that the agent must not see.
    pub withheld: Vec<String>,
    /// Otherwise the prompt goes on stdin.
    pub needs_prompt_file: bool,
    /// It starts a sandbox of its own, which cannot be done from inside Landlock.
    pub confines_itself: bool,
}

pub fn invocation(request: &Request) -> Invocation {
    let agent = request.agent;
    let bare = match &agent.runner {
        Runner::Preset { cli, program } => presets::invocation(*cli, program.as_deref(), request),
        Runner::Command(command) => plain::invocation(command, &agent.args),
    };
    let withheld = match agent.billing {
        Some(Billing::Subscription) => billing::withheld_from_a_subscription(agent),
        Some(Billing::Api) | None => Vec::new(),
    };
    let confines_itself = bare.confines_itself || boundary::is_wrapped_in_a_sandbox(agent);
    Invocation { argv: [agent.wrap.clone(), bare.argv].concat(), withheld, confines_itself, ..bare }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Permit {
    Write,
    /// A reviewer in a checkout that is thrown away runs commands, and is given no tools to edit where its CLI allows that.
    Try,
    Read,
}
