//! A preset's log as a person would read it: what the model said, the tools that it called, and what they gave back.

use super::Transcript;
use crate::model::agents::{Activity, Agent, Cli, Runner};
use crate::model::command::Stream;
use crate::model::{Time, text};

/// How many lines of each tool result are shown. The log itself has the rest.
const RESULT_LINES: usize = 8;
const LINE_BYTES: usize = 300;

/// What a line of the readable form stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum LineKind {
    Said,
    Call,
    Result,
    Failure,
    /// It is none of the CLI's events, such as a line of stderr.
    Other,
}

pub struct Readable(Transcript);

impl Readable {
    /// `None` for an agent that prints no events, whose log is readable as it is.
    pub fn of(agent: &str) -> Option<Self> {
        let cli = agent.parse().ok().filter(|cli| !matches!(cli, Cli::Aider | Cli::Ollama))?;
        Some(Self(Transcript::new(&Agent::new(Runner::Preset { cli, program: None }), chrono_tz::UTC, true)))
    }

    /// Takes one line of the log, and gives the lines that it comes to.
    pub fn read(&mut self, line: &str) -> Vec<(LineKind, String)> {
        let line = line.trim_end();
        if !line.starts_with('{') {
            return Vec::from_iter((!line.is_empty()).then(|| (LineKind::Other, text::plain(line))));
        }
        self.0.feed(Stream::Stdout, format!("{line}\n").as_bytes(), Time::default()).iter().flat_map(lines_of).collect()
    }
}

fn lines_of(activity: &Activity) -> Vec<(LineKind, String)> {
    match activity {
        Activity::Text(words) => vec![(LineKind::Said, words.clone())],
        Activity::Tool(call) => vec![(LineKind::Call, format!("> {call}"))],
        Activity::Result { text, has_failed } => {
            let kind = if *has_failed { LineKind::Failure } else { LineKind::Result };
            let more = text.lines().count().saturating_sub(RESULT_LINES);
            let lines = text.lines().take(RESULT_LINES).map(|line| text::head(line, LINE_BYTES));
            let lines = has_failed.then(|| "✗ failed".to_owned()).into_iter().chain(lines);
            let lines = lines.chain((more > 0).then(|| format!("… and {}", text::count(more, "more line"))));
            lines.map(|line| (kind, format!("    {line}"))).collect()
        }
    }
}
