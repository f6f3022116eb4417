//! Qwen Code, whose events are Claude's but for their errors and counts.

use crate::agent::Permit;
use serde_json::Value;

use super::arguments::Arguments;
use super::claude::Claude;
use super::events::Events;
use crate::agent::Request;
use crate::agent::run_state::{RunState, string};
use crate::model::command::Runaway;

/// With nobody to ask, `default` denies these anyway, except for some that start other work.
const NOT_FOR_A_REVIEWER: &str = "edit,write_file,notebook_edit,run_shell_command,monitor,enter_worktree,\
                                  exit_worktree,cron_create,record_artifact,agent";

pub fn arguments<'a>(request: &Request<'a>) -> Arguments<'a> {
    let permissions: &[&str] = match request.permit == Permit::Read {
        false => &["--approval-mode", "yolo"],
        true => &["--approval-mode", "default", "--exclude-tools", NOT_FOR_A_REVIEWER],
    };
    Arguments::new(request, &["qwen", "--output-format", "stream-json"])
        .unless(&["--approval-mode", "--yolo", "-y"], permissions)
        .own_sandbox(request, &["--sandbox"])
        .model()
}

#[derive(Default)]
pub struct Qwen(Claude);

impl Events for Qwen {
    fn event(&mut self, kind: &str, event: &Value, run: &mut RunState) -> bool {
        let mut event = event.clone();
        for usage in ["/usage", "/message/usage"] {
            if let Some(usage) = event.pointer_mut(usage) {
                leave_out_cached_input(usage);
            }
        }
        if kind == "result" && event["error"].is_object() {
            // A second line speaks of quotas after every 429, whatever its cause.
            let message = string(&event["error"]["message"]).lines().next().unwrap_or_default().to_owned();
            let has_looped = message.starts_with("Loop detection");
            event["error"] = message.into();
            self.0.event(kind, &event, run);
            run.own_stop = has_looped.then_some(Runaway::Repeats);
            return true;
        }
        self.0.event(kind, &event, run)
    }
}

fn leave_out_cached_input(usage: &mut Value) {
    if let Some((all, cached)) = usage["input_tokens"].as_u64().zip(usage["cache_read_input_tokens"].as_u64()) {
        usage["input_tokens"] = all.saturating_sub(cached).into();
    }
}
