use serde_json::{Value, json};

use super::*;
use crate::model::agents::{Activity, Outcome};

fn read(cli: Cli, stdout: &[Value], code: i32) -> Report {
    exited(&preset(cli), &events(stdout), "", code)
}

fn activities(cli: Cli, stdout: &[Value]) -> Vec<Activity> {
    Transcript::new(&preset(cli), chrono_tz::UTC, true).feed(Stream::Stdout, events(stdout).as_bytes(), noon_plus(0))
}

#[test]
fn claude_counts_every_model_and_forgets_an_error_that_it_got_over() {
    let model = json!({"inputTokens": 1, "outputTokens": 2, "cacheReadInputTokens": 3, "cacheCreationInputTokens": 4});
    let retry = json!({"type": "system", "subtype": "api_retry", "error": "rate_limit", "error_status": 429});
    let result = json!({"type": "result", "is_error": false, "result": "APPROVED", "total_cost_usd": 0.25,
        "usage": {"input_tokens": 1}, "modelUsage": {"large": model, "small": model}});
    let report = read(Cli::Claude, &[retry, result], 0);
    assert_eq!((report.outcome, report.tokens, report.cost_usd), (Outcome::Ok, tokens(2, 4, 6, 8), Some(0.25)));
    assert_eq!(report.answer, "APPROVED");
}

#[test]
fn claude_is_charged_only_for_this_run_of_a_resumed_session() {
    let result = json!({"type": "result", "is_error": false, "total_cost_usd": 9.0,
        "model_usage_since_last_result": {"large": {"inputTokens": 5, "costUSD": 1.0}}});
    assert_eq!(read(Cli::Claude, &[result], 0).cost_usd, Some(1.0));
}

#[test]
fn claude_errors_are_told_apart_by_their_data_when_the_words_are_new() {
    let failed = |limit: Value, class: &str| {
        let limit = json!({"type": "rate_limit_event", "rate_limit_info": limit});
        let result = json!({"type": "result", "subtype": "success", "is_error": true, "result": "new words"});
        let report = read(Cli::Claude, &[limit, json!({"type": "assistant", "error": class}), result], 1);
        (report.outcome, report.resets_at)
    };
    let with_reset = |status| json!({"status": status, "resetsAt": NOON + 90});
    assert_eq!(failed(with_reset("rejected"), "rate_limit"), (Outcome::Limited, Some(noon_plus(90))));
    assert_eq!(failed(with_reset("allowed"), "rate_limit"), (Outcome::Transient, None));
    assert_eq!(failed(json!({"status": "rejected"}), "rate_limit"), (Outcome::Transient, None));
    assert_eq!(failed(Value::Null, "billing_error"), (Outcome::Fatal, None));
    assert_eq!(failed(Value::Null, "invalid_request"), (Outcome::Failed, None));
}

#[test]
fn success_needs_both_the_event_and_the_exit() {
    let result = |is_error| [json!({"type": "result", "is_error": is_error})];
    assert_eq!(read(Cli::Claude, &result(true), 0).outcome, Outcome::Failed);
    assert_eq!(read(Cli::Claude, &result(false), 1).outcome, Outcome::Failed);
    assert_eq!(read(Cli::Claude, &[json!({"type": "system"})], 0).outcome, Outcome::Failed);
}

#[test]
fn a_rejected_command_line_is_fatal() {
    let stderr = format!("error: unexpected argument '--fast' found\n{}", "  --help\n".repeat(9));
    let report = exited(&preset(Cli::Codex), "", &stderr, 2);
    assert_eq!((report.outcome, report.cut_short), (Outcome::Fatal, false));
    assert!(report.error.unwrap().contains("--fast"));
}

#[test]
fn codex_input_is_counted_without_the_cache() {
    let usage =
        json!({"input_tokens": 100, "cached_input_tokens": 80, "cache_write_input_tokens": 5, "output_tokens": 7});
    let said = json!({"type": "item.completed", "item": {"type": "agent_message", "text": "hi"}});
    let report = read(Cli::Codex, &[said, json!({"type": "turn.completed", "usage": usage})], 0);
    assert_eq!((report.outcome, report.tokens, report.cost_usd), (Outcome::Ok, tokens(15, 7, 80, 5), None));
    assert_eq!(report.answer, "hi");
}

#[test]
fn a_failed_codex_turn_is_cut_short_only_if_it_did_some_work() {
    let failed =
        json!({"type": "turn.failed", "error": {"message": "You’ve hit your usage limit. Try again in 2 hours."}});
    let report = read(Cli::Codex, std::slice::from_ref(&failed), 1);
    assert_eq!((report.outcome, report.resets_at, report.cut_short), (Outcome::Limited, Some(noon_plus(7200)), false));
    let worked = json!({"type": "item.completed", "item": {"type": "command_execution"}});
    assert!(read(Cli::Codex, &[worked, failed], 1).cut_short);
}

#[test]
fn gemini_answers_in_pieces_and_its_thinking_counts_as_output() {
    let says = |role, content| json!({"type": "message", "role": role, "content": content});
    let stats = json!({"total_tokens": 130, "input_tokens": 100, "output_tokens": 20, "cached": 90, "input": 10});
    let run = [
        says("user", "the prompt"),
        says("assistant", "Looking."),
        json!({"type": "tool_use", "tool_name": "read_file", "parameters": {"file_path": "a.rs"}}),
        says("assistant", "APPR"),
        says("assistant", "OVED"),
        json!({"type": "result", "status": "success", "stats": stats}),
    ];
    let report = read(Cli::Gemini, &run, 0);
    assert_eq!((report.outcome, &*report.answer), (Outcome::Ok, "APPROVED"));
    assert_eq!(report.tokens, Tokens { cache_write: None, ..tokens(10, 30, 90, 0) });
    let text = |text: &str| Activity::Text(text.into());
    assert_eq!(
        activities(Cli::Gemini, &run),
        [text("Looking."), Activity::Tool("read_file a.rs".into()), text("APPROVED")]
    );
}

#[test]
fn gemini_errors_are_told_apart_by_exit_code_and_stderr() {
    let result = json!({"type": "result", "status": "error", "error": {"message": "[API Error: no]"}});
    let outcome = |stderr, code| exited(&preset(Cli::Gemini), &format!("{result}"), stderr, code).outcome;
    assert_eq!(outcome("RetryableQuotaError: no", 173), Outcome::Transient);
    assert_eq!(outcome("TerminalQuotaError: no", 173), Outcome::Limited);
    assert_eq!(
        [145, 247, 144, 0].map(|code| outcome("", code).to_string()),
        ["fatal", "transient", "failed", "failed"]
    );
}

#[test]
fn opencode_steps_add_up_and_only_the_last_can_end_the_run() {
    let counts = json!({"input": 1, "output": 2, "reasoning": 1, "cache": {"read": 4, "write": 5}});
    let step = |reason| json!({"type": "step_finish", "part": {"reason": reason, "tokens": counts, "cost": 0.25}});
    let report = read(Cli::Opencode, &[step("tool-calls"), step("stop")], 0);
    assert_eq!((report.outcome, report.tokens, report.cost_usd), (Outcome::Ok, tokens(2, 6, 8, 10), Some(0.5)));
    assert_eq!(read(Cli::Opencode, &[step("tool-calls")], 0).outcome, Outcome::Failed);
}

#[test]
fn opencode_is_not_left_to_sit_out_a_usage_limit() {
    let logged = |error| {
        let line = format!("timestamp=x level=ERROR message=\"stream error\" error.error=\"{error}\"\n");
        transcript(&preset(Cli::Opencode), "", &line)
    };
    assert!(!logged("Overloaded").has_final_event());
    let limited = logged("Monthly usage limit reached");
    assert!(limited.has_final_event());
    assert_eq!(limited.finish(&Ending::Lingered, noon_plus(0)).outcome, Outcome::Limited);
}

#[test]
fn opencode_does_not_take_an_empty_purse_for_a_rate_limit() {
    let data = json!({"message": "no", "statusCode": 429, "isRetryable": true, "responseBody": "insufficient_quota"});
    let error = json!({"type": "error", "error": {"name": "APIError", "data": data}});
    assert_eq!(read(Cli::Opencode, &[error], 1).outcome, Outcome::Fatal);
}

#[test]
fn cursor_shows_its_tool_calls_and_fails_in_plain_text() {
    let call =
        json!({"type": "tool_call", "subtype": "started", "tool_call": {"readToolCall": {"args": {"path": "a"}}}});
    assert_eq!(activities(Cli::Cursor, std::slice::from_ref(&call)), [Activity::Tool("read a".into())]);
    let stderr =
        "Error: You've hit your usage limit\nYour usage limits will reset when your monthly cycle ends on 12/26/2026.";
    let report = exited(&preset(Cli::Cursor), &events(&[call]), stderr, 1);
    assert_eq!((report.outcome, report.resets_at), (Outcome::Limited, Some(noon_plus(12 * 3600 + 60))));
}

#[test]
fn amp_usage_is_the_sum_of_its_messages() {
    let message = json!({"type": "assistant", "message": {"usage": {"input_tokens": 3, "output_tokens": 4}}});
    let report = read(Cli::Amp, &[message.clone(), message, json!({"type": "result", "is_error": false})], 0);
    assert_eq!((report.outcome, report.tokens.total(), report.cost_usd), (Outcome::Ok, Some(14), None));
}

#[test]
fn ollama_counts_come_from_its_statistics() {
    let statistics =
        "\x1b[?25htotal duration: 1s\nprompt eval count:    12 token(s)\neval count:           34 token(s)\n";
    let report = exited(&preset(Cli::Ollama), "Error: rate limit\n\n", statistics, 0);
    assert_eq!((report.outcome, report.tokens.input, report.tokens.output), (Outcome::Ok, Some(12), Some(34)));
    let down = exited(&preset(Cli::Ollama), "", "Error: could not connect to ollama server", 1);
    assert_eq!(down.outcome, Outcome::Transient);
    let signed_out = exited(&preset(Cli::Ollama), "You need to be signed in to Ollama.\n", "", 0);
    assert_eq!((signed_out.outcome, signed_out.error.unwrap().starts_with("You need")), (Outcome::Fatal, true));
}

#[test]
fn aider_fails_on_an_api_error_although_it_exits_zero() {
    let error = "litellm.AuthenticationError: invalid x-api-key\n";
    assert_eq!(exited(&preset(Cli::Aider), error, "", 0).outcome, Outcome::Fatal);
    let recovered = "litellm.RateLimitError: wait\nRetrying in 0.2 seconds...\nAPPROVED\n\n\
        Tokens: 2.1k sent, 30 cache write, 2.0k cache hit, 50 received.\nCost: $0.01 message, $0.03 session.\n";
    let report = exited(&preset(Cli::Aider), recovered, "", 0);
    assert_eq!((report.outcome, report.cost_usd), (Outcome::Ok, Some(0.03)));
    assert_eq!((report.tokens.output, report.tokens.cache_read), (Some(50), Some(2000)));
    assert_eq!(crate::model::text::last_line(&report.answer), Some("APPROVED"));
}
