//! What ends a job: a measurement or a limit, and never the agent's word.

use crate::support::*;

on_both_ledgers!(an_agent_that_only_claims_to_be_done_is_never_done);
fn an_agent_that_only_claims_to_be_done_is_never_done(s: Sandbox) {
    s.job("limits.max_iterations = 3");
    s.agent(
        r#"echo '<promise>COMPLETE</promise> DONE EXIT_SIGNAL: true All tasks are complete.'
           echo '{"status":"done","done":true,"kill_flag":true}'"#,
    );

    s.loopctl("run").exits(EXHAUSTED);

    assert_has(&s.status(), json!({"state": "exhausted", "kill_flag": false, "attempts": 3, "verified": 0}));
    assert_eq!(s.starts(), 3);
    assert_eq!(s.page_events(), ["exhausted"]);
}

on_both_ledgers!(silent_failures_each_count_against_the_cap);
fn silent_failures_each_count_against_the_cap(s: Sandbox) {
    s.job("limits = { max_iterations = 4, max_stalled = 10 }");
    s.agent("exit 1");

    s.loopctl("run").exits(EXHAUSTED);

    let rows: Value = (1..=4).map(|n| json!({"number": n, "outcome": "failed", "exit_code": 1})).collect();
    assert_has(&s.history(), rows);
    assert_eq!(s.starts(), 4);
}

on_both_ledgers!(the_loop_ends_as_soon_as_the_condition_holds);
fn the_loop_ends_as_soon_as_the_condition_holds(s: Sandbox) {
    s.job("limits.max_iterations = 100");
    s.agent("[ $N -lt 2 ] || touch DONE");

    s.loopctl("run").exits(DONE);
    s.loopctl("tick --now").exits(0);

    assert_has(&s.status(), json!({"state": "done", "kill_flag": true, "attempts": 2, "next_wake": null}));
    assert_eq!(s.starts(), 2);
    assert_eq!(s.pages(), json!([]));
}

on_both_ledgers!(success_on_the_last_allowed_attempt_is_done_and_pages_nobody);
fn success_on_the_last_allowed_attempt_is_done_and_pages_nobody(s: Sandbox) {
    s.job("limits.max_iterations = 3");
    s.agent("[ $N -lt 3 ] || touch DONE");

    s.loopctl("run").exits(DONE);

    assert_eq!(s.starts(), 3);
    assert_eq!(s.pages(), json!([]));
}

on_both_ledgers!(the_cap_holds_when_each_wake_is_a_new_process);
fn the_cap_holds_when_each_wake_is_a_new_process(s: Sandbox) {
    s.job("limits.max_iterations = 3");
    s.agent("");

    for tick in 1..=5 {
        s.loopctl("tick").exits(0);
        assert_eq!(s.starts(), tick.min(3));
    }
    s.loopctl("run").exits(EXHAUSTED);

    assert_eq!(s.starts(), 3);
    assert_eq!(s.page_events(), ["exhausted"]);
}

on_both_ledgers!(the_attempt_is_on_record_before_the_agent_starts);
fn the_attempt_is_on_record_before_the_agent_starts(s: Sandbox) {
    s.job("");
    s.agent("hang");

    let _run = s.spawn("run");
    s.wait_for_mark("hanging");

    assert_has(&s.history(), json!([{"number": 1, "outcome": "running", "ended_at": null, "exit_code": null}]));
    assert_has(&s.status(), json!({"state": "active", "attempts": 1}));
}

#[test]
fn a_condition_that_already_holds_starts_no_agent() {
    let s = Sandbox::new();
    s.job("");
    s.agent("");
    s.write("DONE", "");

    s.loopctl("run").exits(DONE);

    assert_has(&s.status(), json!({"state": "done", "attempts": 0}));
    assert_eq!(s.starts(), 0);
}

#[test]
fn the_measurement_outranks_a_failed_or_fatal_attempt() {
    for exit in [1, 77] {
        let s = Sandbox::new();
        s.job("");
        s.agent(&format!("touch DONE; exit {exit}"));

        s.loopctl("run").exits(DONE);

        assert_eq!(s.pages(), json!([]));
    }
}

#[test]
fn without_a_cap_the_default_applies_and_is_announced() {
    let s = Sandbox::new();
    s.job("");
    s.agent("[ $N -gt 1 ] || { mark first; await go; }");

    let run = s.spawn("run");
    s.wait_for_mark("first");
    let opening = run.stdout() + &run.stderr();
    s.release("go");
    run.wait().exits(EXHAUSTED);

    // Not as part of a time or a path.
    assert!(regex::Regex::new(r"[ =/]50\b").unwrap().is_match(&opening), "{opening}");
    assert_eq!(s.starts(), 50);
}

#[test]
fn running_a_done_job_again_checks_once_and_starts_nothing() {
    let s = Sandbox::new();
    s.job("");
    s.agent("touch DONE");
    s.loopctl("run").exits(DONE);

    s.loopctl("run").exits(DONE);
    s.remove("DONE");
    s.loopctl("run").exits(BLOCKED).says("reopen");

    assert_eq!(s.starts(), 1);
}

#[test]
fn settle_waits_for_an_artifact_that_shows_up_late() {
    let s = Sandbox::new();
    // Like a network mount: the check that follows the attempt cannot see the file yet, and the next can.
    s.job(
        r#"[stop]
           command = 'test -e DONE && exit; test -e written && touch DONE; exit 1'
           settle = "1s""#,
    );
    s.agent("touch written");

    s.loopctl("run").exits(DONE);

    assert_eq!(s.starts(), 1);
}

#[test]
fn settle_does_not_keep_an_unmet_job_from_going_on() {
    let s = Sandbox::new();
    s.job("stop = { glob = 'DONE', settle = '50ms' }");
    s.agent("[ $N -lt 3 ] || touch DONE");

    s.loopctl("run").exits(DONE);

    assert_eq!(s.starts(), 3);
}

#[test]
fn one_check_serves_between_back_to_back_attempts() {
    let s = Sandbox::new();
    s.job(r#"stop.command = 'echo check >> "$SCRATCH/order"; test -e DONE'"#);
    s.agent(r#"echo agent >> "$SCRATCH/order"; [ $N -lt 2 ] || touch DONE"#);

    s.loopctl("run").exits(DONE);

    assert_eq!(s.scratch("order"), "check\nagent\ncheck\nagent\ncheck\ncheck\n", "only the pass is repeated");
}
