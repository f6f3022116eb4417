//! OpenAI's Codex CLI.

use crate::agent::Permit;
use serde_json::{Value, json};

use super::arguments::Arguments;
use super::events::Events;
use crate::agent::classify::Failure;
use crate::agent::run_state::{RunState, items, string};
use crate::agent::{Boundary, Request};
use crate::model::budget::Tokens;

const NO_SANDBOX: [&str; 2] = ["--dangerously-bypass-approvals-and-sandbox", "--yolo"];

pub fn arguments<'a>(request: &Request<'a>) -> Arguments<'a> {
    let sandbox = match request {
        Request { permit: Permit::Read, .. } => "read-only",
        // Its own sandbox would keep it from committing, and root cannot start that one inside loopctl's.
        Request { boundary: Boundary::Bubblewrap, .. } => "danger-full-access",
        _ => "workspace-write",
    };
    let mut arguments = Arguments::new(request, &["codex", "exec", "--json"]);
    if let Boundary::Landlock(writable) | Boundary::ItsOwn { writable, .. } = request.boundary {
        for folder in writable.iter().filter(|_| sandbox == "workspace-write") {
            arguments = arguments.add(&["--add-dir", &folder.to_string_lossy()]);
        }
    }
    let is_told_not_to =
        arguments.has_any(&NO_SANDBOX) || request.agent.args.iter().any(|word| word.ends_with("danger-full-access"));
    arguments
        .confining_itself(!is_told_not_to)
        .unless(&["--skip-git-repo-check"], &["--skip-git-repo-check"])
        .unless(&[&["--sandbox", "-s"], &NO_SANDBOX[..]].concat(), &["--sandbox", sandbox])
        // Otherwise it waits for a dead endpoint for ever. `--disable` would fail on a version without the feature.
        .add(&["--config", "features.unbounded_connection_retries=false"])
        .model()
        .add(&["-"])
}

pub struct Codex;

impl Events for Codex {
    fn event(&mut self, kind: &str, event: &Value, run: &mut RunState) -> bool {
        match kind {
            "item.started" | "item.completed" => item(&event["item"], kind == "item.completed", run),
            "error" => run.note_error(string(&event["message"])),
            "turn.completed" => {
                run.tokens = tokens(&event["usage"]);
                run.end(Ok(()));
            }
            "turn.failed" => {
                run.end(Err(Failure::from_message(event["error"]["message"].as_str().unwrap_or("turn failed"))));
                // A failed turn does not report what it had used.
                run.settled = !run.worked;
            }
            "thread.started" | "turn.started" | "item.updated" => {}
            _ => return false,
        }
        true
    }
}

fn item(item: &Value, completed: bool, run: &mut RunState) {
    let kind = string(&item["type"]);
    // An item of this type is a warning from the CLI itself.
    if kind == "error" {
        return;
    }
    run.note_working();
    let id = &item["id"];
    match (kind, completed) {
        ("agent_message", true) => run.said(string(&item["text"])),
        ("command_execution", false) => run.called(id, "shell", &json!({"command": item["command"]})),
        ("command_execution", true) => run.returned(id, &json!([item["aggregated_output"], item["exit_code"]]), None),
        ("mcp_tool_call", false) => run.called(id, string(&item["tool"]), &item["arguments"]),
        ("mcp_tool_call", true) => run.returned(id, &json!([item["result"], item["error"]]), None),
        ("web_search", true) => {
            run.called(id, "search", &json!({"query": item["query"]}));
            run.returned(id, &Value::Null, None);
        }
        // The event does not hold the edit, so its id stands in, and no two edits are taken for the same.
        ("file_change", true) => {
            for change in items(&item["changes"]) {
                run.called(id, "edit", change);
                run.returned(id, id, None);
            }
        }
        _ => {}
    }
    if completed && item["status"].is_string() {
        let output = [&item["aggregated_output"], &item["error"]["message"], &item["result"]["content"]];
        let has_failed = item["status"] != "completed" || item["exit_code"].as_i64().is_some_and(|code| code != 0);
        run.show_result(output.into_iter().find(|it| !it.is_null()).unwrap_or(&Value::Null), has_failed);
    }
}

/// Its input count includes both kinds of cached input.
fn tokens(usage: &Value) -> Tokens {
    let (cache_read, cache_write) = (usage["cached_input_tokens"].as_u64(), usage["cache_write_input_tokens"].as_u64());
    let uncached = |all: u64| all.saturating_sub(cache_read.unwrap_or(0)).saturating_sub(cache_write.unwrap_or(0));
    Tokens {
        input: usage["input_tokens"].as_u64().map(uncached),
        output: usage["output_tokens"].as_u64(),
        cache_read,
        cache_write,
    }
}
