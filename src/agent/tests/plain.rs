use regex::Regex;

use super::*;
use crate::model::agents::Outcome;

const LIMIT: &str = "You've hit your limit · resets 2pm (UTC)";

fn outcome(stdout: &str, stderr: &str, code: i32) -> Outcome {
    exited(&command(), stdout, stderr, code).outcome
}

#[test]
fn the_exit_code_decides() {
    let outcomes = [0, 1, 75, 77, 78, 126, 127].map(|code| outcome("", "", code).to_string());
    assert_eq!(outcomes, ["ok", "failed", "transient", "fatal", "fatal", "fatal", "fatal"]);
}

#[test]
fn a_successful_run_may_mention_anything() {
    assert_eq!(outcome("handled the 429 rate limit\n", LIMIT, 0), Outcome::Ok);
    assert_eq!(outcome("{\"error\":\"missing API key\"}\n{\"error\":null}", "", 0), Outcome::Ok);
}

#[test]
fn a_json_error_on_the_last_line_fails_an_exit_of_zero() {
    let report = exited(&command(), "working\n{\"error\":\"missing API key\"}\n", "", 0);
    assert_eq!((report.outcome, report.error.as_deref()), (Outcome::Fatal, Some("missing API key")));
    let report = exited(&command(), r#"{"error":{"status":429,"message":"slow down"}}"#, "", 0);
    assert_eq!((report.outcome, report.error.as_deref()), (Outcome::Transient, Some("slow down")));
    assert_eq!(outcome(r#"{"error":"no luck"}"#, "", 0), Outcome::Failed);
}

#[test]
fn a_usage_limit_brings_its_reset_time() {
    for code in [1, 75] {
        let report = exited(&command(), LIMIT, "warning: no terminal\n", code);
        assert_eq!((report.outcome, report.resets_at), (Outcome::Limited, Some(noon_plus(7260))));
    }
}

#[test]
fn a_reset_time_years_away_is_not_believed() {
    let report = exited(&command(), "usage limit reached, try again in 900 days", "", 1);
    assert_eq!((report.outcome, report.resets_at), (Outcome::Limited, None));
}

#[test]
fn a_limit_that_was_only_quoted_is_not_the_cause() {
    for (stdout, stderr) in [
        (format!("{LIMIT}\n"), "error: could not compile\n"),
        (format!("{LIMIT}\n3 tests failed\n"), ""),
        (format!("{LIMIT}\n{}", "more of the file\n".repeat(5)), ""),
    ] {
        let report = exited(&command(), &stdout, stderr, 1);
        assert_eq!((report.outcome, report.resets_at), (Outcome::Failed, None), "{stdout}");
    }
}

#[test]
fn the_error_is_one_short_plain_line() {
    let error = exited(&command(), "", &format!("\x1b[31merror:\x1b[0m\t{}", "é".repeat(9000)), 2).error.unwrap();
    assert!(error.starts_with("exit 2: error: é") && error.len() <= 500, "{error}");
}

#[test]
fn usage_on_the_last_line_is_taken_and_the_rest_stays_unknown() {
    let report = exited(&command(), r#"{"usage":{"input_tokens":7,"output_tokens":0},"cost_usd":0.5}"#, "", 0);
    assert_eq!(report.tokens, Tokens { input: Some(7), output: Some(0), ..Tokens::default() });
    assert_eq!((report.cost_usd, report.cut_short), (Some(0.5), false));
    assert_eq!(exited(&command(), r#"{"cost_usd":-3}"#, "", 0).cost_usd, None);
}

#[test]
fn a_jobs_own_patterns_come_first_and_only_after_a_failure() {
    let patterns = |source| vec![Regex::new(source).unwrap()];
    let agent = Agent { fatal_patterns: patterns("^banned"), transient_patterns: patterns("key|banned"), ..command() };
    assert_eq!(exited(&agent, "first\nbanned: 429\nbye", "", 1).outcome, Outcome::Fatal);
    assert_eq!(exited(&agent, "", "invalid API key", 1).outcome, Outcome::Transient);
    assert_eq!(exited(&agent, "banned", "", 0).outcome, Outcome::Ok);
}

#[test]
fn the_answer_is_the_end_of_stdout() {
    let answer = exited(&command(), &format!("{}APPROVED\n", "finding\n".repeat(50_000)), "noise", 0).answer;
    assert!(answer.starts_with("finding\n") && answer.ends_with("APPROVED\n") && answer.len() <= 64 << 10);
}
