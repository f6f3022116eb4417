//! Claude Code.

use crate::agent::Permit;
use serde_json::{Value, json};

use super::arguments::Arguments;
use super::events::Events;
use crate::agent::classify::Failure;
use crate::agent::run_state::{RunState, Verdict, anthropic_tokens, dollars, items, string};
use crate::agent::{Boundary, Request, reset};
use crate::model::Time;
use crate::model::agents::Outcome;
use crate::model::budget::{Tokens, add_costs};
use crate::model::command::Runaway;

const OVERAGE: &str = "the subscription's limit is reached, and further usage is charged (billing = \"subscription\")";

pub fn arguments<'a>(request: &Request<'a>) -> Arguments<'a> {
    // Not `bypassPermissions`, which root may not use, nor `plan`, which asks for a plan in place of an answer.
    let permissions: &[&str] = match request.permit {
        Permit::Write => &["--allowedTools", "Bash", "--permission-mode", "acceptEdits"],
        Permit::Try => {
            &["--allowedTools", "Bash", "--disallowedTools", "Edit,Write,NotebookEdit", "--permission-mode", "dontAsk"]
        }
        Permit::Read => &["--disallowedTools", "Edit,Write,NotebookEdit", "--permission-mode", "dontAsk"],
    };
    // It refuses a budget of 0.
    let budget = request.budget_left_usd.map(|left| format!("{:.4}", left.max(0.0001)));
    Arguments::new(request, &["claude", "-p", "--output-format", "stream-json", "--verbose"])
        .unless(&["--permission-mode", "--dangerously-skip-permissions"], permissions)
        .model()
        .option("--max-budget-usd", budget.as_deref())
        .option("--settings", own_sandbox(request.boundary).as_deref())
}

/// With the last two left out, it would run a command unconfined once its sandbox has refused it.
fn own_sandbox(boundary: Boundary) -> Option<String> {
    let Boundary::ItsOwn { writable, hidden } = boundary else { return None };
    let sandbox = json!({
        "enabled": true,
        "filesystem": { "allowWrite": writable, "denyRead": hidden },
        "network": { "allowLocalBinding": true },
        "failIfUnavailable": true,
        "allowUnsandboxedCommands": false,
    });
    Some(json!({ "sandbox": sandbox }).to_string())
}

#[derive(Default)]
pub struct Claude {
    /// A message comes as one event for each block, and each repeats its usage.
    last_message: String,
    /// The class that came with the last API error, such as `billing_error`.
    error_class: String,
    resets_at: Option<Time>,
}

impl Events for Claude {
    fn event(&mut self, kind: &str, event: &Value, run: &mut RunState) -> bool {
        match kind {
            "assistant" if event["error"].is_string() => self.error_class = string(&event["error"]).to_owned(),
            "assistant" => self.message(event, run),
            "system" if event["subtype"] == "api_retry" => {
                let status = event["error_status"].as_u64().map(|status| format!(" (HTTP {status})"));
                run.note_error(&format!("{}{}", string(&event["error"]), status.unwrap_or_default()));
            }
            "rate_limit_event" => {
                let limit = &event["rate_limit_info"];
                let resets_at = limit["resetsAt"].as_i64().filter(|_| limit["status"] == "rejected");
                self.resets_at = resets_at.and_then(reset::from_epoch);
                // `overageResetsAt` is the end of the billing month, and not of the limit.
                if limit["isUsingOverage"] == true || limit["overageInUse"] == true {
                    let resets_at = limit["resetsAt"].as_i64().and_then(reset::from_epoch);
                    run.overage = Some(Failure { resets_at, ..Failure::new(Outcome::Limited, OVERAGE) });
                }
            }
            "result" if event["is_error"].is_boolean() => {
                take_totals(event, run);
                run.own_stop = (event["subtype"] == "error_max_budget_usd").then_some(Runaway::Budget);
                let verdict = self.verdict(event);
                if let (Ok(()), Some(answer)) = (&verdict, event["result"].as_str()) {
                    run.set_answer(answer);
                }
                run.end(verdict);
            }
            "user" => {
                for block in items(&event["message"]["content"]).iter().filter(|it| it["type"] == "tool_result") {
                    run.returned(&block["tool_use_id"], &block["content"], None);
                    run.show_result(&block["content"], block["is_error"] == true);
                }
            }
            "system" => {}
            _ => return false,
        }
        true
    }
}

impl Claude {
    fn message(&mut self, event: &Value, run: &mut RunState) {
        run.note_working();
        self.error_class.clear();
        let message = &event["message"];
        let id = string(&message["id"]);
        if id.is_empty() || id != self.last_message {
            run.tokens = run.tokens + anthropic_tokens(&message["usage"]);
            id.clone_into(&mut self.last_message);
        }
        for block in items(&message["content"]) {
            match string(&block["type"]) {
                "text" => run.said(string(&block["text"])),
                "tool_use" => run.called(&block["id"], string(&block["name"]), &block["input"]),
                _ => {}
            }
        }
    }

    /// `subtype` is `success` after an API error too.
    fn verdict(&self, result: &Value) -> Verdict {
        let subtype = string(&result["subtype"]);
        if result["is_error"] == false && !subtype.starts_with("error") {
            return Ok(());
        }
        let stated = [&result["result"], &result["error"], &result["errors"][0]].map(string);
        let message = stated.into_iter().chain([subtype]).find(|text| !text.is_empty()).unwrap_or("unnamed error");
        let failure = Failure::from_response(message, result["api_error_status"].as_u64());
        let failure = failure.or(match self.error_class.as_str() {
            "authentication_failed" | "billing_error" | "model_not_found" => Some(Outcome::Fatal),
            "rate_limit" | "server_error" => Some(Outcome::Transient),
            _ => None,
        });
        let rejected = self.resets_at.is_some() && self.error_class == "rate_limit";
        let outcome =
            if rejected || result["api_error"] == "usage_limit_reached" { Outcome::Limited } else { failure.outcome };
        Err(Failure { outcome, resets_at: self.resets_at, ..failure })
    }
}

/// The counts by model come first: `usage` leaves out subagents, and the request that broke a budget.
fn take_totals(result: &Value, run: &mut RunState) {
    // In a resumed session the plain totals include the earlier runs.
    let this_run = result["model_usage_since_last_result"].as_object().filter(|_| run.cost_usd.is_none());
    let models = || this_run.or(result["modelUsage"].as_object()).into_iter().flat_map(|models| models.values());
    let by_model = models().map(camel_case_tokens).fold(Tokens::default(), |sum, tokens| sum + tokens);
    let totals = [by_model, anthropic_tokens(&result["usage"]), camel_case_tokens(&result["usage"])];
    run.tokens = totals.into_iter().find(|tokens| tokens.total().is_some()).unwrap_or(run.tokens);
    let own_cost = this_run.and_then(|_| models().map(|model| dollars(&model["costUSD"])).fold(None, add_costs));
    run.cost_usd = own_cost.or(dollars(&result["total_cost_usd"]));
}

fn camel_case_tokens(usage: &Value) -> Tokens {
    Tokens {
        input: usage["inputTokens"].as_u64(),
        output: usage["outputTokens"].as_u64(),
        cache_read: usage["cacheReadInputTokens"].as_u64().or(usage["cacheReadTokens"].as_u64()),
        cache_write: usage["cacheCreationInputTokens"].as_u64().or(usage["cacheWriteTokens"].as_u64()),
    }
}
