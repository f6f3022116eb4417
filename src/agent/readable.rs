//! An agent's log as a person would read it: what the model said, the tools that it called, and what they gave back.

use serde_json::{Map, Value};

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

/// The readers that may know the log's events. A plain command may wrap any CLI, so it gets one for each format.
pub struct Readable(Vec<Transcript>);

impl Readable {
    /// `None` for an agent that prints no events, whose log is readable as it is.
    pub fn of(agent: &str) -> Option<Self> {
        let clis = match agent.parse() {
            Ok(Cli::Aider | Cli::Ollama) => return None,
            Ok(cli) => vec![cli],
            Err(_) => vec![Cli::Claude, Cli::Codex, Cli::Gemini, Cli::Opencode, Cli::Cursor, Cli::Copilot],
        };
        let reader = |cli| Transcript::new(&Agent::new(Runner::Preset { cli, program: None }), chrono_tz::UTC, true);
        Some(Self(clis.into_iter().map(reader).collect()))
    }

    /// Takes one line of the log, and gives the lines that it comes to.
    pub fn read(&mut self, line: &str) -> Vec<(LineKind, String)> {
        let (line, is_plain) = (line.trim_end(), self.0.len() > 1);
        let as_it_is = || vec![(LineKind::Other, text::plain(line))];
        if !line.starts_with('{') {
            return if line.is_empty() && !is_plain { Vec::new() } else { as_it_is() };
        }
        let feed =
            |reader: &mut Transcript| reader.feed(Stream::Stdout, format!("{line}\n").as_bytes(), Time::default());
        match self.0.iter_mut().map(feed).find(|activities| !activities.is_empty()) {
            Some(activities) => activities.iter().flat_map(lines_of).collect(),
            None if is_plain => serde_json::from_str(line).map_or_else(|_| as_it_is(), |object| fields_of(&object)),
            None => Vec::new(),
        }
    }
}

/// An object that no CLI prints: what it says as words, and its other plain fields on one line.
fn fields_of(object: &Map<String, Value>) -> Vec<(LineKind, String)> {
    let is_words = |name: &str| ["result", "response", "text", "message", "content", "output"].contains(&name);
    let (mut lines, mut others) = (Vec::new(), Vec::new());
    for (name, value) in object {
        match value {
            Value::String(words) if is_words(name) => lines.push((LineKind::Said, text::plain(words))),
            Value::String(words) => others.push(format!("{name}: {}", text::one_line(words, LINE_BYTES))),
            _ => others.push(format!("{name}: {}", text::one_line(&value.to_string(), LINE_BYTES))),
        }
    }
    lines.extend((!others.is_empty()).then(|| (LineKind::Other, text::plain(&others.join(", ")))));
    lines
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
