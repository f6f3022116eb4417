//! Cursor's CLI, whose events are Claude's but for tool calls.

use crate::agent::Permit;
use serde_json::Value;

use super::arguments::Arguments;
use super::claude::Claude;
use super::events::Events;
use crate::agent::Request;
use crate::agent::run_state::RunState;

pub fn arguments<'a>(request: &Request<'a>) -> Arguments<'a> {
    let permissions: &[&str] = if request.permit == Permit::Read { &["--mode", "ask"] } else { &["--force"] };
    Arguments::new(request, &["cursor-agent", "-p", "--output-format", "stream-json", "--trust"])
        .unless(&["--mode", "--force", "-f"], permissions)
        .own_sandbox(request, &["--sandbox", "enabled"])
        .model()
}

#[derive(Default)]
pub struct Cursor(Claude);

impl Events for Cursor {
    fn event(&mut self, kind: &str, event: &Value, run: &mut RunState) -> bool {
        if kind != "tool_call" {
            return self.0.event(kind, event, run);
        }
        // The call is an object with one key, such as `readToolCall`.
        let call = event["tool_call"].as_object().and_then(|call| call.iter().next());
        match (call, event["subtype"].as_str()) {
            (Some((name, call)), Some("started")) => {
                let name = call["name"].as_str().unwrap_or(name.trim_end_matches("ToolCall"));
                run.called(&event["call_id"], name, &call["args"]);
            }
            (Some((_, call)), Some("completed")) => {
                run.returned(&event["call_id"], &call["result"], None);
                run.show_result(&call["result"]["success"]["stdout"], call["result"]["success"].is_null());
            }
            _ => {}
        }
        true
    }
}
