use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use strum::VariantNames;

use super::*;
use crate::model::agents::Outcome;
use crate::model::budget::Prices;

const MINUTE: Duration = Duration::from_secs(60);

fn every_preset() -> impl Iterator<Item = Agent> {
    Cli::VARIANTS.iter().map(|name| preset(name.parse().unwrap()))
}

fn message() -> Value {
    json!({"type": "assistant", "message": {"id": "m", "usage": {"input_tokens": 2_000_000}}})
}

#[test]
fn an_interrupted_run_keeps_the_usage_seen_so_far() {
    for (ending, outcome) in [
        (Ending::TimedOut(MINUTE), Outcome::Timeout),
        (Ending::WentIdle(MINUTE), Outcome::Timeout),
        (Ending::Cancelled("stop".into()), Outcome::Cancelled),
        (Ending::Abandoned, Outcome::Lost),
        (Ending::Signalled(9), Outcome::Failed),
    ] {
        let report = ended(&preset(Cli::Claude), &events(&[message(), message()]), ending);
        assert_eq!((report.outcome, report.tokens.input, report.cut_short), (outcome, Some(2_000_000), true));
    }
}

#[test]
fn a_result_given_on_sigint_is_a_final_account() {
    let result = json!({"type": "result", "is_error": true, "total_cost_usd": 0.5});
    let report = ended(&preset(Cli::Claude), &events(&[message(), result]), Ending::TimedOut(MINUTE));
    assert_eq!((report.outcome, report.cost_usd, report.cut_short), (Outcome::Timeout, Some(0.5), false));
}

#[test]
fn a_timeout_names_the_error_that_was_being_retried() {
    let retry = json!({"type": "system", "subtype": "api_retry", "error": "overloaded", "error_status": 529});
    let error = |seen: &[Value]| ended(&preset(Cli::Claude), &events(seen), Ending::TimedOut(MINUTE)).error.unwrap();
    assert_eq!(error(std::slice::from_ref(&retry)), "timed out after 1m, while retrying: overloaded (HTTP 529)");
    assert_eq!(error(&[retry, message()]), "timed out after 1m");
}

#[test]
fn a_run_that_lingers_is_judged_by_its_final_event_unless_it_goes_on() {
    let result = json!({"type": "result", "is_error": false});
    let finished = transcript(&preset(Cli::Claude), &events(std::slice::from_ref(&result)), "");
    assert!(finished.has_final_event());
    assert_eq!(finished.finish(&Ending::Lingered, noon_plus(0)).outcome, Outcome::Ok);
    assert!(!transcript(&preset(Cli::Claude), &events(&[result, message()]), "").has_final_event());
}

#[test]
fn a_missing_program_is_fatal_and_spent_nothing() {
    let report = ended(&preset(Cli::Codex), "", Ending::NotStarted("codex: not found".into()));
    assert_eq!((report.outcome, report.cut_short), (Outcome::Fatal, false));
}

#[test]
fn output_of_an_unknown_shape_is_never_success() {
    for agent in every_preset() {
        for stdout in ["", "All done!\n", "{\"type\":\"finished\",\"ok\":true}\n", "{\"type\":\"result\"}\n"] {
            let report = exited(&agent, stdout, "", 0);
            assert_eq!(report.outcome, Outcome::Failed, "{}: {stdout}", agent.kind());
            assert!(report.error.unwrap().contains("not in the format"), "{}: {stdout}", agent.kind());
        }
    }
}

#[test]
fn the_jobs_prices_outrank_the_clis_estimate() {
    let prices = Some(Prices { input: 3.0, output: 15.0, cache_read: None, cache_write: None });
    let output = events(&[message(), json!({"type": "result", "is_error": false, "total_cost_usd": 0.5})]);
    assert_eq!(exited(&Agent { prices, ..preset(Cli::Claude) }, &output, "", 0).cost_usd, Some(6.0));
}

/// Bytes alone would rarely get past the JSON parser or a pattern, so most pieces are plausible ones.
fn piece() -> impl Strategy<Value = Vec<u8>> {
    let number = prop_oneof![Just(json!(u64::MAX)), Just(json!(i64::MAX)), any::<i64>().prop_map(Value::from)];
    let prose = "(usage limit |litellm\\.|Tokens: |eval count: )(resets |try again in |\\|)?(Dec |1/2/)?[0-9]{0,20}\
                 (:[0-9]{2}|k sent| received|, 9999| days|\\.)?( ?[ap]m)?( \\(UTC\\))?\\PC{0,4}";
    let kind = "result|assistant|error|step_finish|turn\\.completed|turn\\.failed|rate_limit_event|message|tool_call";
    let event = (kind, number, prose, any::<bool>()).prop_map(|(kind, n, text, flag)| {
        let counts =
            json!({"input_tokens": n, "cached_input_tokens": 9, "total_tokens": 1, "output": n, "reasoning": n});
        let data = json!({"message": text, "responseHeaders": {"retry-after": n.to_string()}});
        json!({
            "type": kind, "is_error": flag, "status": "error", "result": text, "timestamp": n, "total_cost_usd": n,
            "usage": counts, "stats": counts, "part": {"tokens": counts, "cost": n}, "message": {"usage": counts},
            "error": {"message": text, "data": data}, "rate_limit_info": {"status": "rejected", "resetsAt": n},
        })
    });
    prop_oneof![
        any::<Vec<u8>>(),
        prose.prop_map(|line| format!("\n{line}\n").into_bytes()),
        event.prop_map(|event| format!("\n{event}\n").into_bytes()),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn no_bytes_break_a_reader(pieces in prop::collection::vec((any::<bool>(), piece()), 0..5), code in 0..2) {
        for agent in every_preset().chain([command()]) {
            let mut transcript = Transcript::new(&agent, chrono_tz::Pacific::Apia, true);
            for (on_stderr, bytes) in &pieces {
                transcript.feed(if *on_stderr { Stream::Stderr } else { Stream::Stdout }, bytes, noon_plus(0));
            }
            let report = transcript.finish(&Ending::Exited(code), noon_plus(0));
            prop_assert_eq!(report.error.is_none(), report.outcome == Outcome::Ok);
            prop_assert!(report.error.is_none_or(|error| error.len() <= 500 && !error.contains(char::is_control)));
            prop_assert!(report.cost_usd.is_none_or(|cost| cost >= 0.0));
        }
    }
}
