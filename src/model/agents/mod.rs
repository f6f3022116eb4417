//! Who does the work, and what it reported.

mod attempt;
mod lineup;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

pub use attempt::*;
pub use lineup::*;

use regex::Regex;

use crate::model::Time;
use crate::model::budget::{Prices, Tokens};
use crate::model::command::CommandLine;
use crate::model::secrets::Template;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Cli {
    Claude,
    Codex,
    Gemini,
    Opencode,
    Cursor,
    Ollama,
    Aider,
    Amp,
    Copilot,
    Qwen,
}

impl Cli {
    pub fn reports_tokens(self) -> bool {
        self != Self::Copilot
    }

    pub fn reports_cost(self) -> bool {
        matches!(self, Self::Claude | Self::Opencode | Self::Aider)
    }
}

/// What the user means to pay with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Billing {
    Subscription,
    Api,
}

#[derive(Clone, Debug)]
pub enum Runner {
    Preset { cli: Cli, program: Option<String> },
    Command(CommandLine),
}

#[derive(Clone, Debug)]
pub enum Prompt {
    Text(String),
    /// Read again for each attempt.
    File(PathBuf),
}

#[derive(Clone, Debug)]
pub struct Agent {
    pub runner: Runner,
    pub prompt: Option<Prompt>,
    pub model: Option<String>,
    pub args: Vec<String>,
    pub env: BTreeMap<String, Template>,
    /// A command whose output names the next unit of work.
    pub input: Option<CommandLine>,
    pub timeout: Duration,
    pub idle_timeout: Option<Duration>,
    pub wrap: Vec<String>,
    /// Jobs on one account share its usage-limit wait and its daily cap.
    pub account: Option<String>,
    pub billing: Option<Billing>,
    /// 0 turns it off.
    pub max_repeats: u32,
    pub prices: Option<Prices>,
    pub transient_patterns: Vec<Regex>,
    pub fatal_patterns: Vec<Regex>,
}

impl Agent {
    pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(3600);
    pub const DEFAULT_MAX_REPEATS: u32 = 10;

    pub fn new(runner: Runner) -> Self {
        Self {
            runner,
            prompt: None,
            model: None,
            args: Vec::new(),
            env: BTreeMap::new(),
            input: None,
            timeout: Self::DEFAULT_TIMEOUT,
            idle_timeout: None,
            wrap: Vec::new(),
            account: None,
            billing: None,
            max_repeats: Self::DEFAULT_MAX_REPEATS,
            prices: None,
            transient_patterns: Vec::new(),
            fatal_patterns: Vec::new(),
        }
    }

    /// The preset's name, or `command`.
    pub fn kind(&self) -> String {
        match &self.runner {
            Runner::Preset { cli, .. } => cli.to_string(),
            Runner::Command(_) => "command".into(),
        }
    }

    pub fn as_candidate(&self, seat: Seat) -> Candidate {
        let Self { runner, model, args, env, wrap, billing, .. } = self;
        let env: Vec<_> = env.iter().map(|(name, value)| (name, &value.0)).collect();
        let program = match runner {
            Runner::Preset { cli, program } => serde_json::json!([cli.to_string(), program]),
            Runner::Command(command) => serde_json::json!(command),
        };
        let start = serde_json::json!([program, model, args, env, wrap, billing.map(|it| it.to_string())]);
        Candidate {
            seat,
            name: [Some(self.kind()), model.clone()].into_iter().flatten().collect::<Vec<_>>().join(" "),
            account: self.account.clone(),
            identity: crate::model::text::digest(start.to_string())[..12].to_owned(),
        }
    }

    pub fn has_known_cost(&self) -> bool {
        match self.runner {
            Runner::Preset { cli, .. } => cli.reports_cost() || (cli.reports_tokens() && self.prices.is_some()),
            Runner::Command(_) => self.prices.is_some(),
        }
    }
}

/// How a run of an agent went, read from its output and its exit.
#[derive(Clone, Debug, PartialEq)]
pub struct Report {
    pub outcome: Outcome,
    /// One line; present for every outcome but `ok`.
    pub error: Option<String>,
    /// When a usage limit is said to lift.
    pub resets_at: Option<Time>,
    pub tokens: Tokens,
    pub cost_usd: Option<f64>,
    /// The run ended before its final usage report, so the tokens and cost are only those seen so far.
    pub cut_short: bool,
    /// The end of the model's final message, or of a plain command's stdout.
    pub answer: String,
    pub ended_by: Option<EndedBy>,
}

impl Report {
    /// For a run of which nothing is known but how it ended.
    pub fn bare(outcome: Outcome, error: impl Into<String>) -> Self {
        Self {
            outcome,
            error: Some(error.into()),
            resets_at: None,
            tokens: Tokens::default(),
            cost_usd: None,
            cut_short: outcome == Outcome::Lost,
            answer: String::new(),
            ended_by: None,
        }
    }
}

/// Something that a running agent did, for a person who is watching.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Activity {
    /// A tool call, such as `Bash cargo test`, or a notice such as a retry.
    Tool(String),
    /// The start of what a tool call gave back. A call that was refused has failed too.
    Result {
        text: String,
        has_failed: bool,
    },
    Text(String),
}
