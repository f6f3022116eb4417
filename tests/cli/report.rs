//! `report`, in each of its formats.

use crate::support::*;

/// Counts up to 3 in five attempts: the second is overloaded, and the fourth changes nothing.
fn run_with_setbacks(s: &Sandbox) {
    s.job(
        r#"
        stop = { glob = "*.part", at_least = 3 }
        agent.cli = "claude"
        backoff.steps = ["200ms"]
        "#,
    );
    s.program(
        "claude",
        r#"
        [ "$N" != 2 ] || claude_error 529 overloaded "Overloaded"
        [ "$N" = 4 ] || { touch "$N.part"; git add -A; git commit -qm "Add part $N"; }
        claude_ok "0.$N" 100 50 900
        "#,
    );
    s.git_init();
    s.loopctl("run").exits(DONE);
}

fn report(s: &Sandbox) -> Value {
    s.loopctl("report job --json").exits(0).json()
}

fn each_format(s: &Sandbox) -> [String; 3] {
    ["text", "markdown", "html"]
        .map(|format| s.loopctl(&format!("report job --full --format {format}")).exits(0).stdout)
}

fn seconds_in(report: &Value, phase: &str) -> Option<f64> {
    report["timeline"]["lanes"].as_array()?.iter().find(|lane| lane["phase"] == phase)?["seconds"].as_f64()
}

on_both_ledgers!(the_figures_are_those_of_the_ledger);
fn the_figures_are_those_of_the_ledger(s: Sandbox) {
    run_with_setbacks(&s);
    let report = report(&s);
    assert_eq!(report["status"], s.status());
    let points = [0, 1, 1, 2, 2, 3].map(|value| json!({ "value": value }));
    assert_has(
        &report,
        json!({
            "chart": { "target": 3, "points": points },
            "no_progress": { "numbers": [2, 4], "cost_usd": 0.4 },
            "errors": [{ "kind": "transient", "times": 1, "attempts": { "numbers": [2] } }],
            "commits": [
                { "attempt": 1, "commits": [{ "subject": "Add part 1" }] },
                { "attempt": 3, "commits": [{ "subject": "Add part 3" }] },
                { "attempt": 5, "head_after": s.sh("git rev-parse HEAD").stdout.trim() },
            ],
        }),
    );
    assert_eq!(seconds_in(&report, "backoff"), Some(0.2));
    let timeline = &report["timeline"];
    let lanes: f64 = timeline["lanes"].as_array().unwrap().iter().map(|lane| lane["seconds"].as_f64().unwrap()).sum();
    let whole = (time(&timeline["until"]) - time(&timeline["since"])).as_seconds_f64();
    assert!((lanes - whole).abs() < 1e-6, "the lanes hold {lanes}s of {whole}s");
}

#[test]
fn every_format_tells_the_same_story() {
    let s = Sandbox::new();
    run_with_setbacks(&s);
    for text in each_format(&s) {
        for words in ["is done", "3 of 3", "$1.30", "90%", "$0.40", "Overloaded", "Add part 5", "Backoff", "target 3"] {
            assert_mentions(&text, words);
        }
    }
}

#[test]
fn a_job_that_needs_a_person_says_what_to_type() {
    let s = Sandbox::new();
    s.job("");
    s.agent("echo 'Invalid API key' >&2; exit 77");
    s.loopctl("run").exits(BLOCKED);
    for text in each_format(&s) {
        for words in ["is blocked", "open question", "Invalid API key", "loopctl answer job retry"] {
            assert_mentions(&text, words);
        }
    }
}

#[test]
fn what_was_not_measured_is_unknown_and_never_zero() {
    let s = Sandbox::new();
    s.job("");
    s.agent("touch DONE");
    s.loopctl("run").exits(DONE);
    assert_has(&report(&s), json!({ "cost_unknown": 1, "no_progress": { "cost_usd": null } }));
    let [text, markdown, html] = each_format(&s);
    for fact in ["Cost", "Tokens", "Cache hit rate"] {
        assert_mentions(&markdown, &format!("**{fact}:** unknown"));
    }
    [text, markdown, html].iter().for_each(|text| assert_omits(text, "$0"));
}

#[test]
fn a_broken_check_is_no_result() {
    let s = Sandbox::new();
    s.job("stop = { command = './count', at_least = 9 }");
    s.write_executable("count", "#!/bin/sh\necho 7");
    s.agent("sed -i s/7/seven/ count");
    s.loopctl("tick").exits(0);
    let points = json!([{ "value": 7 }, { "after_attempt": 1, "value": null }]);
    assert_has(&report(&s), json!({ "chart": { "points": points }, "errors": [{ "kind": "broken check" }] }));
    let [_, markdown, _] = each_format(&s);
    assert_mentions(&markdown, "**Measured:** unknown (the check is broken)");
    assert_omits(&markdown, "7 of 9");
    assert_omits(&markdown, "unmet");
}

#[test]
fn errors_that_differ_only_in_their_ids_share_a_cause() {
    let s = Sandbox::new();
    s.job("limits.max_iterations = 4");
    s.agent(r#"[ "$N" = 3 ] && echo "disk full" >&2 || echo "error 503, request req_$N" >&2; exit 1"#);
    s.loopctl("run").exits(EXHAUSTED);
    let causes = json!([{ "attempts": { "numbers": [1, 2, 4] } }, { "kind": "failed", "times": 1 }]);
    assert_has(&report(&s)["errors"], causes);
}

#[test]
fn foreign_text_stays_text() {
    let s = Sandbox::new();
    s.job("name = '<i>job'\nlimits.max_iterations = 1");
    s.agent(r#"printf '<script>x</script> | `a` @all ![p](http://localhost/p) \033[31mred\n' >&2; exit 1"#);
    s.loopctl("run").exits(EXHAUSTED);
    let [text, markdown, html] = ["text", "md", "html"]
        .map(|format| s.loopctl(&format!("report '<i>job' --full --format {format}")).exits(0).stdout);
    assert_mentions(&markdown, "# `<i>job` is exhausted");
    assert_mentions(&markdown, r"| `` exit 1: <script>x</script> \| `a` @all ![p](http://localhost/p) red `` |");
    assert_mentions(&html, "&lt;script&gt;x");
    ["<script", "<i>", "src=", "href="].iter().for_each(|markup| assert_omits(&html, markup));
    [text, markdown, html].iter().for_each(|text| assert_omits(text, "\x1b"));
}

#[test]
fn a_report_is_of_the_current_round() {
    let s = Sandbox::new();
    s.job("limits.max_iterations = 2");
    s.agent(r#"[ "$N" -gt 2 ] || exit 1; touch DONE"#);
    s.loopctl("run").exits(EXHAUSTED);
    s.loopctl("reopen job").exits(0);
    s.loopctl("run").exits(DONE);
    let points = json!([{ "after_attempt": 2, "value": 0 }, { "after_attempt": 3, "value": 1 }]);
    assert_has(&report(&s), json!({ "attempts_covered": 1, "errors": [], "chart": { "points": points } }));
    s.loopctl("report job --full").says("3 attempts in 2 rounds");
}

#[test]
fn a_pruned_history_keeps_its_totals_and_says_what_is_missing() {
    let s = Sandbox::new();
    run_with_setbacks(&s);
    s.loopctl_at("+3d", "prune --older-than 1d").exits(0);
    s.loopctl("report job --full").exits(0).says("$1.30").says("cover the latest 1; the others were pruned");
}

#[test]
fn commits_keep_their_hashes_when_the_repository_is_gone() {
    let s = Sandbox::new();
    run_with_setbacks(&s);
    let head = s.sh("git rev-parse --short=8 HEAD; rm -rf .git").stdout;
    s.loopctl("report job --full").exits(0).says(head.trim()).says("unknown; HEAD moved here from");
}

#[test]
fn the_time_after_a_supervisor_died_is_not_work() {
    let s = Sandbox::new();
    s.job("");
    s.agent("hang");
    let run = s.spawn("run --lease 2s");
    s.wait_for_mark("hanging");
    run.kill();
    s.wait_for_status("job", "lose its owner", |status| status["owner"].is_null());
    let report = report(&s);
    assert!(seconds_in(&report, "lost").is_some() && seconds_in(&report, "unjudged").is_none(), "{report:#}");
}

#[test]
fn a_job_that_has_not_woken_has_a_report_and_an_unknown_one_has_none() {
    let s = Sandbox::new();
    s.job("schedule = '0 3 1 1 *'");
    s.loopctl("tick").exits(0);
    each_format(&s).iter().for_each(|text| assert_mentions(text, "has not woken yet"));
    s.loopctl("report jobb").exits(REFUSED).says("did you mean job?");
}

/// The first task is sent back once and then shipped; the second never passes.
pub fn run_plan(s: &Sandbox) {
    s.write("PLAN.md", "- [ ] Greet <b>all</b> | @all\n- [ ] Part\n");
    s.job(
        r#"
        tasks.plan = "PLAN.md"
        tasks.verify = "test $LOOPCTL_TASK != part || { echo 'no <i>parting'; exit 1; }; cat greeting"
        tasks.max_attempts = 2
        review.command = 'grep -q 2 greeting && echo SHIP || printf "Too <u>curt.\nNEEDS_WORK\n"'
        "#,
    );
    s.agent(r#"echo "$N" >> greeting; git add -A; git commit -qm "Greet $N""#);
    s.git_init();
    s.loopctl("run").exits(BLOCKED);
}

#[test]
fn tasks_come_with_their_evidence() {
    let s = Sandbox::new();
    run_plan(&s);
    let report = report(&s);
    assert_eq!(report["tasks"], s.loopctl("tasks job --json").json());
    assert_has(&report["reviews"], json!({ "numbers": [1, 2] }));
    assert!(seconds_in(&report, "review").is_some());
    let [text, markdown, html] = each_format(&s);
    for text in [&text, &markdown, &html] {
        for words in ["1 of 2 done; 1 blocked", "verify passed", "NEEDS_WORK", "SHIP", "verify failed", "saved as"] {
            assert_mentions(text, words);
        }
    }
    assert_mentions(&text, "Greet 4 (set aside with its blocked task)");
    assert_omits(&text, "Greet 2 (set aside");
    assert_mentions(&markdown, r"`Greet <b>all</b> \| @all`");
    ["Greet &lt;b&gt;all", "Too &lt;u&gt;curt.", "no &lt;i&gt;parting"]
        .iter()
        .for_each(|it| assert_mentions(&html, it));
}

#[test]
fn a_standing_jobs_round_ends_when_it_recovers() {
    let s = Sandbox::new();
    s.job("standing = true\nschedule = 'every 1h'");
    s.agent("touch DONE");
    s.loopctl("tick").exits(0);
    let later = s.loopctl_at("+30m", "report job --json").exits(0).json();
    assert!(time(&later["ended_at"]) < time(&later["made_at"]) - chrono::Duration::minutes(29));
    assert_eq!(later["timeline"]["until"], later["ended_at"]);
}
