//! GitHub's Copilot CLI. Its events hold neither tokens nor a cost.

use crate::agent::Permit;
use serde_json::Value;

use super::arguments::Arguments;
use super::events::Events;
use crate::agent::Request;
use crate::agent::classify::Failure;
use crate::agent::run_state::{RunState, string};
use crate::model::agents::Outcome;

pub fn arguments<'a>(request: &Request<'a>) -> Arguments<'a> {
    let permission = if request.permit == Permit::Read { "--deny-tool=write" } else { "--allow-all" };
    Arguments::new(request, &["copilot", "--output-format", "json", "--no-ask-user", "--no-auto-update"])
        .unless(&["--allow-all", "--allow-all-tools", "--allow-tool", "--yolo"], &[permission])
        .model()
}

#[derive(Default)]
pub struct Copilot {
    /// Kept from earlier events, since the final one has no message and gives exit code 0 even after an abort.
    failure: Option<Failure>,
}

impl Events for Copilot {
    fn event(&mut self, kind: &str, event: &Value, run: &mut RunState) -> bool {
        let data = &event["data"];
        match kind {
            "assistant.message" => {
                run.note_working();
                self.failure = None;
                run.said(string(&data["content"]));
            }
            "tool.execution_start" => run.called(&data["toolCallId"], string(&data["toolName"]), &data["arguments"]),
            "tool.execution_complete" => {
                // A command's output ends in the number of the shell that ran it, which is new each time.
                let content = string(&data["result"]["content"]);
                let output = content.rsplit_once("<shellId: ").map_or(content, |(output, _)| output);
                let result = serde_json::json!([output, data["shellExecution"]["exitCode"], data["error"]]);
                run.returned(&data["toolCallId"], &result, None);
                let has_failed = data["success"] == false || result[1].as_i64().is_some_and(|code| code != 0);
                run.show_result(
                    if data["error"].is_object() { &data["error"]["message"] } else { &result[0] },
                    has_failed,
                );
            }
            "model.call_failure" => run.note_error(string(&data["errorMessage"])),
            "session.error" => {
                self.failure = Some(Failure::from_response(string(&data["message"]), data["statusCode"].as_u64()));
            }
            "abort" => self.failure = Some(Failure::new(Outcome::Failed, "copilot aborted the run")),
            "result" if event["exitCode"].is_number() => {
                let unnamed = || (event["exitCode"] != 0).then(|| Failure::new(Outcome::Failed, "unnamed error"));
                run.end(self.failure.take().or_else(unnamed).map_or(Ok(()), Err));
            }
            _ => return kind.starts_with("session."),
        }
        true
    }
}
