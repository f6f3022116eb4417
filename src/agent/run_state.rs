//! What a run has said of itself so far, in the same terms for every CLI.

use std::time::Duration;

use serde_json::Value;

use super::classify::Failure;
use super::repeats::Repeats;
use crate::model::agents::Activity;
use crate::model::budget::Tokens;
use crate::model::command::Runaway;
use crate::model::{Time, text};

/// Less than the tail that is kept of the output, so that an answer begins with a whole line.
const ANSWER_BYTES: usize = 60 << 10;
const ACTIVITY_BYTES: usize = 200;

pub type Verdict = Result<(), Failure>;

#[derive(Default)]
pub struct RunState {
    /// What the final event said. It is withdrawn if the run goes on.
    pub verdict: Option<Verdict>,
    /// The last error that the CLI announced and has not recovered from.
    pub trouble: Option<String>,
    /// Whether any event of the CLI's format was seen.
    pub understood: bool,
    pub tokens: Tokens,
    pub cost_usd: Option<f64>,
    /// Whether the tokens and cost cover the whole run.
    pub settled: bool,
    /// Whether a model has done anything yet.
    pub worked: bool,
    /// The subscription's limit, once the CLI has gone on past it at a charge.
    pub overage: Option<Failure>,
    /// Why the CLI has ended the run itself, as loopctl would have.
    pub own_stop: Option<Runaway>,
    pub repeats: Repeats,
    /// When the output that is being read arrived.
    pub now: Time,
    answer: String,
    /// `None` when nobody is watching.
    activities: Option<Vec<Activity>>,
}

impl RunState {
    pub fn new(watched: bool) -> Self {
        Self { activities: watched.then(Vec::new), ..Self::default() }
    }

    pub fn is_watched(&self) -> bool {
        self.activities.is_some()
    }

    pub fn take_activities(&mut self) -> Vec<Activity> {
        self.activities.as_mut().map(std::mem::take).unwrap_or_default()
    }

    /// Notes that the model is working, which withdraws any earlier verdict or error.
    pub fn note_working(&mut self) {
        self.verdict = None;
        self.trouble = None;
        self.settled = false;
        self.worked = true;
    }

    pub fn end(&mut self, verdict: Verdict) {
        if let Err(failure) = &verdict {
            self.show_result(&failure.message.as_str().into(), true);
        }
        (self.verdict, self.settled) = (Some(verdict), true);
    }

    pub fn answer(&self) -> &str {
        text::tail(&self.answer, ANSWER_BYTES)
    }

    pub fn set_answer(&mut self, message: &str) {
        text::tail(message, ANSWER_BYTES).clone_into(&mut self.answer);
    }

    pub fn extend_answer(&mut self, piece: &str) {
        self.answer.push_str(piece);
        if self.answer.len() > 2 * ANSWER_BYTES {
            self.answer = self.answer().to_owned();
        }
    }

    /// A whole message from the model.
    pub fn said(&mut self, message: &str) {
        self.set_answer(message);
        self.show_text(message);
    }

    /// Shows a message that came in pieces, now that it is whole.
    pub fn show_answer(&mut self) {
        let answer = std::mem::take(&mut self.answer);
        self.show_text(&answer);
        self.answer = answer;
    }

    pub fn show_text(&mut self, message: &str) {
        if let Some(activities) = &mut self.activities
            && !message.trim().is_empty()
        {
            activities.push(Activity::Text(text::plain(&text::head(message.trim_end(), ANSWER_BYTES))));
        }
    }

    /// Notes a tool call, and shows it with the argument that says most about it. `id` pairs it with its result.
    pub fn called(&mut self, id: &Value, name: &str, arguments: &Value) {
        const SUBJECT_KEYS: [&str; 10] =
            ["command", "cmd", "file_path", "filePath", "pattern", "path", "dir_path", "url", "query", "description"];
        let subject = SUBJECT_KEYS.iter().find_map(|key| arguments[key].as_str()).unwrap_or_default();
        self.show_notice(name, subject);
        self.repeats.called(string(id), name, arguments, notice(name, subject), self.now);
    }

    /// `result` must hold nothing that differs between equal results, such as an id or a time.
    pub fn returned(&mut self, id: &Value, result: &Value, took: Option<Duration>) {
        self.repeats.returned(string(id), result, took, self.now);
    }

    /// `output` is text, or a list of blocks of it.
    pub fn show_result(&mut self, output: &Value, has_failed: bool) {
        let Some(activities) = &mut self.activities else { return };
        let blocks = || items(output).iter().map(|block| string(&block["text"])).collect::<Vec<_>>().join("\n");
        let text = output.as_str().map_or_else(blocks, str::to_owned);
        activities.push(Activity::Result { text: text::plain(&text::head(text.trim_end(), ANSWER_BYTES)), has_failed });
    }

    /// An error that the CLI may yet recover from.
    pub fn note_error(&mut self, error: &str) {
        self.show_notice("error:", error);
        self.trouble = Some(text::head(error, ANSWER_BYTES));
    }

    fn show_notice(&mut self, label: &str, detail: &str) {
        if let Some(activities) = &mut self.activities {
            activities.push(Activity::Tool(notice(label, detail)));
        }
    }
}

fn notice(label: &str, detail: &str) -> String {
    text::one_line(&format!("{label} {}", text::head(detail, 4 * ACTIVITY_BYTES)), ACTIVITY_BYTES)
}

/// The JSON object that `line` holds, if it is one.
pub fn json_object(line: &str) -> Option<Value> {
    let line = line.trim_start();
    if line.starts_with('{') { serde_json::from_str(line).ok() } else { None }
}

/// A JSON string, or nothing at all.
pub fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A negative cost would refill a budget.
pub fn dollars(value: &Value) -> Option<f64> {
    value.as_f64().filter(|amount| *amount >= 0.0)
}

/// Reads a `usage` object of Anthropic's API, which several CLIs pass on.
pub fn anthropic_tokens(usage: &Value) -> Tokens {
    Tokens {
        input: usage["input_tokens"].as_u64(),
        output: usage["output_tokens"].as_u64(),
        cache_read: usage["cache_read_input_tokens"].as_u64(),
        cache_write: usage["cache_creation_input_tokens"].as_u64(),
    }
}
