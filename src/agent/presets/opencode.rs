//! OpenCode.

use crate::agent::Permit;
use std::time::Duration;

use serde_json::{Value, json};

use super::arguments::Arguments;
use super::events::Events;
use crate::agent::classify::Failure;
use crate::agent::output::Exit;
use crate::agent::run_state::{RunState, dollars, string};
use crate::agent::{Request, reset};
use crate::model::agents::Outcome;
use crate::model::budget::{Tokens, add_costs};

pub fn arguments<'a>(request: &Request<'a>) -> Arguments<'a> {
    // Its log is the only sign of a retry, and without a title it makes a model call that it does not report.
    let arguments = Arguments::new(request, &["opencode", "run", "--format", "json", "--print-logs"])
        .option("--log-level", Some("ERROR"))
        .option("--title", Some("loopctl"))
        .option("--dir", Some(&request.workdir.to_string_lossy()))
        .model();
    match request.permit == Permit::Read {
        false => arguments.add(&["--auto"]),
        true => arguments.env("OPENCODE_PERMISSION", r#"{"edit":"deny","bash":"deny"}"#),
    }
}

#[derive(Default)]
pub struct Opencode {
    /// The last error in the log, which for some errors is all that names the cause.
    logged: Option<Failure>,
}

impl Events for Opencode {
    fn event(&mut self, kind: &str, event: &Value, run: &mut RunState) -> bool {
        let part = &event["part"];
        match kind {
            "step_start" => run.note_working(),
            "text" => run.said(string(&part["text"])),
            "tool_use" => {
                let (id, state) = (&part["callID"], &part["state"]);
                let [start, end] = ["start", "end"].map(|edge| state["time"][edge].as_u64().unwrap_or(0));
                run.called(id, string(&part["tool"]), &state["input"]);
                let took = Duration::from_millis(end.saturating_sub(start));
                run.returned(id, &json!([state["output"], state["error"]]), Some(took));
                let has_failed =
                    state["status"] == "error" || state["metadata"]["exit"].as_i64().is_some_and(|code| code != 0);
                run.show_result(
                    if state["error"].is_string() { &state["error"] } else { &state["output"] },
                    has_failed,
                );
            }
            "step_finish" => {
                run.tokens = run.tokens + tokens(&part["tokens"]);
                run.cost_usd = add_costs(run.cost_usd, dollars(&part["cost"]));
                if part["reason"] == "stop" {
                    run.end(Ok(()));
                }
            }
            "error" => run.end(Err(failure(event))),
            "reasoning" => {}
            _ => return false,
        }
        true
    }

    fn log(&mut self, line: &str, run: &mut RunState) {
        let Some(error) = logged_error(line) else { return };
        let failure = Failure::from_message(&error);
        if line.contains(r#"message="stream error""#) {
            run.note_error(&error);
            // It would sleep until the limit lifts, and say nothing more.
            if failure.outcome == Outcome::Limited && run.verdict.is_none() {
                run.end(Err(failure.clone()));
            }
        }
        self.logged = Some(failure);
    }

    fn refine(&self, failure: Failure, _: &Exit) -> Failure {
        self.logged.clone().filter(|_| failure.message.starts_with("UnknownError")).unwrap_or(failure)
    }
}

/// The quoted value of `error=` or `error.error=` in a line of logfmt.
fn logged_error(line: &str) -> Option<String> {
    let (_, value) = line.strip_prefix("timestamp=")?.split_once("error=")?;
    serde_json::Deserializer::from_str(value).into_iter().next()?.ok()
}

fn failure(event: &Value) -> Failure {
    let (name, data) = (string(&event["error"]["name"]), &event["error"]["data"]);
    let status = data["statusCode"].as_u64();
    let shown_status = status.map(|status| format!(" (HTTP {status})")).unwrap_or_default();
    let message = format!("{name}{shown_status}: {}", string(&data["message"]));
    let by_name = match name {
        "ProviderAuthError" => Some(Outcome::Fatal),
        _ if status == Some(404) => Some(Outcome::Fatal),
        _ => (data["isRetryable"] == true).then_some(Outcome::Transient),
    };
    // The body holds codes that the message lacks, such as `insufficient_quota`.
    let whole = format!("{message} {}", string(&data["responseBody"]));
    let outcome = Failure::from_response(&whole, status).or(by_name).outcome;
    let wait = string(&data["responseHeaders"]["retry-after"]).parse::<i64>().ok();
    let resets_at = wait.and_then(|wait| reset::from_epoch(wait.checked_add(event["timestamp"].as_i64()? / 1000)?));
    Failure { resets_at, ..Failure::new(outcome, &message) }
}

fn tokens(counts: &Value) -> Tokens {
    let reasoning = counts["reasoning"].as_u64().unwrap_or(0);
    Tokens {
        input: counts["input"].as_u64(),
        output: counts["output"].as_u64().map(|output| output.saturating_add(reasoning)),
        cache_read: counts["cache"]["read"].as_u64(),
        cache_write: counts["cache"]["write"].as_u64(),
    }
}
