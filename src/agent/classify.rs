//! Telling from an error message whether to wait, to try again or to call a person.

use std::sync::LazyLock;

use regex::{Regex, RegexBuilder};

use super::output::last_lines;
use super::wordings::{CODE_NAMES, TEST_RESULTS, WORDINGS};
use crate::model::agents::Outcome;
use crate::model::{Time, text};

/// An error is reported last; anything earlier may be a file that the agent was reading.
const FINAL_LINES: usize = 5;
const LONGEST_MESSAGE: usize = 4 << 10;

#[derive(Clone, Debug, PartialEq)]
pub struct Failure {
    pub outcome: Outcome,
    pub message: String,
    /// Where the CLI gave it as data; otherwise it is read from the message.
    pub resets_at: Option<Time>,
}

impl Failure {
    pub fn new(outcome: Outcome, message: &str) -> Self {
        Self { outcome, message: text::plain(&text::head(message, LONGEST_MESSAGE)), resets_at: None }
    }

    pub fn from_message(message: &str) -> Self {
        let failure = Self::new(Outcome::Failed, message);
        Self { outcome: by_message(&failure.message).unwrap_or(Outcome::Failed), ..failure }
    }

    /// The message takes precedence over the status, since a 429 can also mean a usage limit or a lack of credit.
    pub fn from_response(message: &str, status: Option<u64>) -> Self {
        Self::from_message(message).or(status.and_then(by_status))
    }

    /// Takes `outcome` if the message alone told nothing.
    pub fn or(self, outcome: Option<Outcome>) -> Self {
        match (self.outcome, outcome) {
            (Outcome::Failed, Some(outcome)) => Self { outcome, ..self },
            _ => self,
        }
    }
}

/// A case-blind pattern in which white space is ignored, and `~` stands for a space, an underscore or a hyphen.
pub fn pattern(source: &str) -> Regex {
    let source = source.replace(r"\b", r"(?-u:\b)").replace(r"\d", "[0-9]").replace('~', "[\\x20_-]");
    RegexBuilder::new(&source).case_insensitive(true).ignore_whitespace(true).build().expect("a valid pattern")
}

fn any_of(phrases: &[&str]) -> String {
    phrases.join("|")
}

fn by_message(message: &str) -> Option<Outcome> {
    static ROWS: LazyLock<Vec<(Outcome, Regex)>> =
        LazyLock::new(|| WORDINGS.iter().map(|(outcome, phrases)| (*outcome, pattern(&any_of(phrases)))).collect());
    static TEST_RESULT: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r"^\x20*({})", any_of(TEST_RESULTS))));
    static CODE_NAME: LazyLock<Regex> = LazyLock::new(|| pattern(&any_of(CODE_NAMES)));
    if TEST_RESULT.is_match(message) {
        return None;
    }
    let words = CODE_NAME.replace_all(message, "name");
    let row = ROWS.iter().find(|(_, phrases)| phrases.is_match(&words));
    row.map(|(outcome, _)| *outcome).or_else(|| by_status(status_in(&words)?))
}

/// An HTTP status, where the words around it show that it is no line number or count.
fn status_in(message: &str) -> Option<u64> {
    static STATUS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r#"(?: \b(?:status(?:~?code)?|http(?:/[0-9.]+)?|error(?:~code)?|code)["':=(\x20]{1,4} ([45]\d\d)
                 | \b(40[13])~(?:unauthorized|forbidden)
                 | (?:^|[(\[]|:\x20|(?:got|with|returned|received)~(?:a~)?) (429) )
               (?:$|[^a-z0-9.:]|[.:](?:$|[^0-9]))"#,
        )
    });
    static COUNT: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^\x20(test|file|line|error|warning|byte|token|item|row|passed|failed)"));
    let status = STATUS.captures(message)?.iter().skip(1).flatten().next()?;
    status.as_str().parse().ok().filter(|_| !COUNT.is_match(&message[status.end()..]))
}

pub fn by_status(status: u64) -> Option<Outcome> {
    match status {
        401..=403 => Some(Outcome::Fatal),
        408 | 429 | 500..=599 => Some(Outcome::Transient),
        _ => None,
    }
}

/// The last of the final lines of `output` that reads like an error.
pub fn last_error(output: &str) -> Option<Failure> {
    static ALARM: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"error | fail | fatal | panic | exception | abort | crash | fault\b | denied | refused | invalid | missing
            | cannot | can.t | could~?n.t | could~not | unable | not~found | no~such | unexpected | timed~out",
        )
    });
    let is_stack_frame = |line: &str| line.starts_with("at ") && line.contains(':');
    let lines = last_lines(output).filter(|line| !is_stack_frame(line)).take(FINAL_LINES);
    lines.map(Failure::from_message).find(|line| line.outcome != Outcome::Failed || ALARM.is_match(&line.message))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_all(expected: Outcome, messages: &[&str]) {
        for message in messages {
            assert_eq!(Failure::from_message(message).outcome, expected, "{message}");
        }
    }

    #[test]
    fn a_plans_limit_is_limited() {
        assert_all(
            Outcome::Limited,
            &[
                "You’ve hit your usage limit.",
                "You've hit your limit · resets 7am (UTC)",
                "You've hit your Opus weekly limit",
                "You're out of extra usage · resets 2:40am",
                "Monthly usage limit reached",
                "429: You have exhausted your daily quota on this model.",
                r#"{"type":"usage_limit_reached"}"#,
            ],
        );
    }

    #[test]
    fn congestion_and_network_trouble_are_transient() {
        assert_all(
            Outcome::Transient,
            &[
                "429",
                "error: 429",
                "429 slow down",
                "request failed with 429",
                "curl: (22) The requested URL returned error: 503",
                "HTTP/1.1 502",
                r#"{"status": 529}"#,
                "Server is temporarily limiting requests (not your usage limit)",
                "You have hit your rate limit, try again in 20s",
                "You exceeded your current quota, please check your plan and billing details. Please retry in 2s.",
                "\x1b[31mconnect ECONNREFUSED 127.0.0.1:9\x1b[0m",
            ],
        );
    }

    #[test]
    fn keys_credit_and_missing_models_are_fatal() {
        assert_all(
            Outcome::Fatal,
            &[
                "missing API key",
                "ANTHROPIC_API_KEY is not set",
                "API key not valid. Please pass a valid API key.",
                "401 Unauthorized",
                "Error code: 401",
                "Credit balance is too low",
                "RateLimitError: You exceeded your current quota, please check your plan and billing details.",
                "model 'lama' not found",
            ],
        );
    }

    #[test]
    fn a_line_number_or_a_count_is_no_status() {
        assert_all(
            Outcome::Failed,
            &[
                "error at src/main.rs:429:7",
                "SyntaxError on line 429",
                "429 tests failed",
                "error: 500 files differ",
                "error: 4290",
                "failed after 1.429s",
                r#"{"input_tokens":429}"#,
                "write failed: Disk quota exceeded",
                "Permission denied",
                "error: model.py not found",
                "test rate_limiter::refills ... FAILED",
            ],
        );
    }

    #[test]
    fn words_outrank_the_status() {
        assert_eq!(Failure::from_response("insufficient_quota", Some(429)).outcome, Outcome::Fatal);
        assert_eq!(Failure::from_response("no", Some(429)).outcome, Outcome::Transient);
    }

    #[test]
    fn an_error_is_found_behind_its_stack_trace() {
        let output = format!("Error: socket hang up\n{}", "    at onError (/app/index.js:4:2)\n".repeat(9));
        assert_eq!(last_error(&output).unwrap().outcome, Outcome::Transient);
    }
}
