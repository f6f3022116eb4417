//! A plain `command`: judged by its exit, and only after a failure by its words.

use serde_json::Value;

use super::Invocation;
use super::classify::{self, Failure};
use super::output::Exit;
use super::reader::Reader;
use super::run_state::{RunState, Verdict, anthropic_tokens, dollars, json_object};
use crate::model::agents::Outcome;
use crate::model::command::{CommandLine, Stream};
use crate::model::text;

pub fn invocation(command: &CommandLine, args: &[String]) -> Invocation {
    let mut argv = command.argv();
    // The first word after a shell line would become `$0`, and be lost to `"$@"`.
    if matches!(command, CommandLine::Shell(_)) && !args.is_empty() {
        argv.push("sh".into());
    }
    argv.extend_from_slice(args);
    Invocation { argv, ..Invocation::default() }
}

pub struct Plain;

impl Reader for Plain {
    fn needs_lines(&self) -> bool {
        false
    }

    fn line(&mut self, _: Stream, line: &str, run: &mut RunState) {
        run.show_text(line);
    }

    fn close(&mut self, stdout: &str, run: &mut RunState) {
        run.set_answer(stdout);
        if let Some(summary) = summary(stdout) {
            run.tokens = anthropic_tokens(&summary["usage"]);
            run.cost_usd = dollars(&summary["total_cost_usd"]).or(dollars(&summary["cost_usd"]));
        }
    }

    fn judge(&self, exit: &Exit, run: &mut RunState) -> Verdict {
        run.settled = true;
        let summary = summary(exit.stdout);
        let stated = summary.as_ref().and_then(|summary| stated_error(&summary["error"]));
        if exit.code == 0 {
            return stated.map_or(Ok(()), Err);
        }
        let failure = stated.or_else(|| failed_result(&summary?)).unwrap_or_else(|| failure_from_output(exit));
        Err(match exit.code {
            // EX_TEMPFAIL may be a usage limit, whose reset time is worth keeping.
            75 if failure.outcome == Outcome::Limited => failure,
            75 => Failure { outcome: Outcome::Transient, ..failure },
            77 | 78 | 126 | 127 => Failure { outcome: Outcome::Fatal, ..failure },
            _ => failure,
        })
    }
}

/// The failure of a program that says nothing of it but its output.
pub fn failure_from_output(exit: &Exit) -> Failure {
    let error = classify::last_error(exit.stderr).or_else(|| classify::last_error(exit.stdout));
    let last_line = || text::last_line(exit.stderr).or(text::last_line(exit.stdout));
    match error.or_else(|| Some(Failure::new(Outcome::Failed, last_line()?))) {
        Some(failure) => Failure { message: format!("exit {}: {}", exit.code, failure.message), ..failure },
        None => Failure::new(Outcome::Failed, &format!("exit {} with no output", exit.code)),
    }
}

fn summary(stdout: &str) -> Option<Value> {
    json_object(text::last_line(stdout)?)
}

fn stated_error(error: &Value) -> Option<Failure> {
    match error {
        Value::Null | Value::Bool(false) => None,
        Value::String(message) if message.is_empty() => None,
        Value::String(message) => Some(Failure::from_message(message)),
        // The whole is classified, since a type or a status often says more than the message.
        _ => {
            let whole = Failure::from_message(&error.to_string());
            let message = error["message"].as_str().or(error["data"]["message"].as_str());
            let resets_at = error["resets_at"].as_i64().and_then(super::reset::from_epoch);
            Some(Failure { resets_at, ..message.map_or(whole.clone(), |text| Failure::new(whole.outcome, text)) })
        }
    }
}

/// The last line of `claude -p --output-format json`, and of the CLIs that imitate it.
fn failed_result(summary: &Value) -> Option<Failure> {
    let message = summary["result"].as_str().filter(|_| summary["is_error"] == true)?;
    Some(Failure::from_response(message, summary["api_error_status"].as_u64()))
}
