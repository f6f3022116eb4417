//! Google's Gemini CLI.

use crate::agent::Permit;
use serde_json::{Value, json};

use super::arguments::Arguments;
use super::events::Events;
use crate::agent::Request;
use crate::agent::classify::{Failure, by_status};
use crate::agent::output::Exit;
use crate::agent::run_state::{RunState, string};
use crate::model::agents::Outcome;
use crate::model::budget::Tokens;
use crate::model::command::Runaway;

pub fn arguments<'a>(request: &Request<'a>) -> Arguments<'a> {
    // With nobody to ask, `default` has no tool that writes, whereas the model may leave `plan` by itself.
    let mode = if request.permit == Permit::Read { "default" } else { "yolo" };
    Arguments::new(request, &["gemini", "--output-format", "stream-json", "--skip-trust"])
        .unless(&["--approval-mode", "--yolo", "-y"], &["--approval-mode", mode])
        .own_sandbox(request, &["--sandbox"])
        .model()
}

#[derive(Default)]
pub struct Gemini {
    /// Whether the next piece of text continues a message.
    speaking: bool,
}

impl Events for Gemini {
    fn event(&mut self, kind: &str, event: &Value, run: &mut RunState) -> bool {
        let speaks = kind == "message" && event["role"] == "assistant";
        match (std::mem::replace(&mut self.speaking, speaks), speaks) {
            (false, true) => run.set_answer(""),
            (true, false) => run.show_answer(),
            _ => {}
        }
        match kind {
            "message" if speaks => {
                run.note_working();
                run.extend_answer(string(&event["content"]));
            }
            "tool_use" => {
                run.note_working();
                run.called(&event["tool_id"], string(&event["tool_name"]), &event["parameters"]);
            }
            // Gemini reports success after it has stopped a loop, so the cause has to be noted here.
            "error" if string(&event["message"]).starts_with("Loop detected") => run.own_stop = Some(Runaway::Repeats),
            "error" => run.note_error(string(&event["message"])),
            "result" if event["status"].is_string() => {
                run.tokens = tokens(&event["stats"]);
                let error = event["error"]["message"].as_str().or(run.trouble.as_deref());
                let failure = || Failure::from_message(error.unwrap_or("unnamed error"));
                run.end(if event["status"] == "success" { Ok(()) } else { Err(failure()) });
            }
            "tool_result" => {
                let has_failed = event["status"] != "success";
                run.show_result(if has_failed { &event["error"]["message"] } else { &event["output"] }, has_failed);
                run.returned(&event["tool_id"], &json!([event["status"], event["output"], event["error"]]), None)
            }
            "init" | "message" => {}
            _ => return false,
        }
        true
    }

    fn log(&mut self, line: &str, run: &mut RunState) {
        if line.starts_with("Attempt ") && line.contains(" failed") {
            run.note_error(line);
        }
    }

    /// The event holds only the server's words; the class of the error is on stderr, and its status in the exit code.
    fn refine(&self, failure: Failure, exit: &Exit) -> Failure {
        let outcome = match exit.code {
            // Bad credentials, a bad configuration, an untrusted folder.
            41 | 52 | 55 => Outcome::Fatal,
            173 if exit.stderr.contains("TerminalQuotaError") => Outcome::Limited,
            173 if failure.outcome != Outcome::Limited => Outcome::Transient,
            _ if exit.stderr.contains("ModelNotFoundError") => Outcome::Fatal,
            _ if failure.message.contains("API Error: terminated") => Outcome::Transient,
            _ if failure.message.contains("empty response") => Outcome::Transient,
            code => {
                let status = [401, 403, 500, 502, 503, 504, 529].into_iter().find(|status| status % 256 == code);
                return failure.or(status.and_then(|status| by_status(status as u64)));
            }
        };
        Failure { outcome, ..failure }
    }
}

/// `input_tokens` includes what was cached, and `output_tokens` leaves out thinking.
fn tokens(stats: &Value) -> Tokens {
    let count = |key: &str| stats[key].as_u64();
    let difference = |whole, part| count(whole)?.checked_sub(count(part)?);
    Tokens {
        input: count("input").or(difference("input_tokens", "cached")).or(count("input_tokens")),
        output: difference("total_tokens", "input_tokens").or(count("output_tokens")),
        cache_read: count("cached"),
        cache_write: None,
    }
}
