//! `pause`, `resume`, `stop` and `reopen`.

use crate::support::*;

on_both_ledgers!(a_paused_job_starts_nothing_until_it_is_resumed);
fn a_paused_job_starts_nothing_until_it_is_resumed(s: Sandbox) {
    s.job("");
    s.agent("");
    s.loopctl("tick").exits(0);

    s.loopctl("pause job").exits(0);
    s.loopctl("tick --now").exits(0);
    assert_has(&s.status(), json!({"state": "paused", "kill_flag": false}));
    assert_eq!(s.starts(), 1);
    let pause = s.why().into_iter().find(|row| row["decision"].to_string().contains("pause")).expect("a record");
    assert!(pause["actor"].as_str().is_some_and(|actor| !actor.is_empty()), "{pause}");

    s.loopctl("resume job").exits(0);
    s.loopctl("tick").exits(0);
    assert_eq!(s.starts(), 2);
}

on_both_ledgers!(pause_lets_the_attempt_finish_and_run_waits_for_resume);
fn pause_lets_the_attempt_finish_and_run_waits_for_resume(s: Sandbox) {
    s.job("");
    s.agent("if [ $N -eq 1 ]; then mark started; await go; else touch DONE; fi");
    let mut run = s.spawn("run");
    s.wait_for_mark("started");

    s.loopctl("pause job").exits(0);
    s.release("go");
    let status = s.wait_for_status("job", "finish its attempt", |status| status["last_attempt"]["outcome"] == "ok");
    assert_has(&status, json!({"state": "paused", "attempts": 1}));
    assert!(run.is_running());

    s.loopctl("resume job").exits(0);
    run.wait().exits(DONE);
    assert_eq!(s.starts(), 2);
}

on_both_ledgers!(stop_ends_the_agent_and_returns_once_the_attempt_is_closed);
fn stop_ends_the_agent_and_returns_once_the_attempt_is_closed(s: Sandbox) {
    s.job("");
    s.agent("hang");
    let run = s.spawn("run");
    let agent = s.wait_for_mark("hanging");

    s.loopctl("stop job").exits(0);

    assert!(!is_alive(agent));
    assert_eq!(s.outcomes(), ["cancelled"]);
    run.wait().exits(STOPPED);
    s.loopctl("tick --now").exits(0);
    s.loopctl("run").exits(STOPPED);
    assert_has(&s.status(), json!({"state": "stopped", "kill_flag": true}));
    assert_eq!(s.starts(), 1);
    assert_eq!(s.pages(), json!([]));
}

on_both_ledgers!(stop_reaches_a_run_that_is_backing_off);
fn stop_reaches_a_run_that_is_backing_off(s: Sandbox) {
    s.job("backoff.steps = ['1h']");
    s.agent("exit 75");
    let run = s.spawn("run");
    s.wait_for_status("job", "back off", |status| status["last_attempt"]["outcome"] == "transient");

    s.loopctl("stop job").exits(0);

    run.wait().exits(STOPPED);
}

on_both_ledgers!(stop_does_not_wait_forever_for_a_dead_supervisor);
fn stop_does_not_wait_forever_for_a_dead_supervisor(s: Sandbox) {
    s.job("");
    s.agent("[ $N -gt 1 ] || hang; touch DONE");
    let run = s.spawn("run --lease 2s");
    s.wait_for_mark("hanging");
    run.kill();

    s.loopctl("stop job").exits(0);
    s.loopctl("tick").exits(0);
    s.loopctl("reopen job").exits(0);

    s.loopctl("run").exits(DONE);
    assert_eq!(s.outcomes(), ["lost", "ok"]);
}

on_both_ledgers!(resume_clears_a_backoff);
fn resume_clears_a_backoff(s: Sandbox) {
    s.job("backoff.steps = ['1h']");
    s.agent("[ $N -gt 1 ] || exit 75; touch DONE");
    let run = s.spawn("run");
    s.wait_for_status("job", "back off", |status| status["last_attempt"]["outcome"] == "transient");

    s.loopctl("resume job").exits(0);

    run.wait().exits(DONE);
}

on_both_ledgers!(resume_clears_stalls_but_never_the_count_of_attempts);
fn resume_clears_stalls_but_never_the_count_of_attempts(s: Sandbox) {
    s.job("stop = { glob = '*.md', at_least = 9 }\nlimits = { max_stalled = 2, max_iterations = 5 }");
    s.agent("");

    for (ending, starts) in [(STUCK, 2), (STUCK, 4)] {
        s.loopctl("run").exits(ending);
        assert_eq!(s.starts(), starts);
        s.loopctl("resume job").exits(0);
    }
    s.loopctl("run").exits(EXHAUSTED);

    assert_eq!(s.starts(), 5);
    assert_eq!(s.page_events(), ["stuck", "stuck", "exhausted"]);
}

on_both_ledgers!(resume_is_refused_at_the_cap_until_the_cap_is_raised);
fn resume_is_refused_at_the_cap_until_the_cap_is_raised(s: Sandbox) {
    s.job("limits.max_iterations = 2");
    s.agent("");
    s.loopctl("run").exits(EXHAUSTED);

    s.loopctl("resume job").exits(REFUSED).says("max_iterations").says("reopen");

    s.job("limits.max_iterations = 3");
    s.loopctl("resume job").exits(0);
    s.loopctl("run").exits(EXHAUSTED);
    assert_eq!(s.starts(), 3);
}

#[test]
fn resume_goes_on_after_a_fatal_error() {
    let s = Sandbox::new();
    s.job("");
    s.agent("[ $N -gt 1 ] || exit 77; touch DONE");
    s.loopctl("run").exits(BLOCKED);
    s.loopctl("run").exits(BLOCKED).says("loopctl answer job retry");

    s.loopctl("resume job").exits(0);

    s.loopctl("run").exits(DONE);
    assert_eq!(s.outcomes(), ["fatal", "ok"]);
}

on_both_ledgers!(reopen_starts_a_new_round_and_keeps_the_history);
fn reopen_starts_a_new_round_and_keeps_the_history(s: Sandbox) {
    s.job("limits.max_iterations = 2");
    s.agent("[ $LOOPCTL_ITERATION -lt 2 ] || touch DONE");
    s.loopctl("run").exits(DONE);
    s.remove("DONE");
    s.loopctl("resume job").exits(REFUSED).says("reopen");

    s.loopctl("reopen job").exits(0);

    assert_has(&s.status(), json!({"state": "active", "kill_flag": false, "round": 2, "attempts": 0, "verified": 0}));
    s.loopctl("run").exits(DONE);
    let row = |(number, round, iteration)| json!({"number": number, "round": round, "iteration": iteration});
    assert_has(&s.history(), json!([(1, 1, 1), (2, 1, 2), (3, 2, 1), (4, 2, 2)].map(row)));
}

on_both_ledgers!(reopen_is_refused_while_an_attempt_is_open);
fn reopen_is_refused_while_an_attempt_is_open(s: Sandbox) {
    s.job("");
    s.agent("hang");
    let _run = s.spawn("run");
    let agent = s.wait_for_mark("hanging");

    s.loopctl("reopen job").exits(REFUSED);

    assert!(is_alive(agent));
    assert_has(&s.status(), json!({"round": 1, "attempts": 1}));
}

on_both_ledgers!(a_command_that_lands_during_the_check_prevents_the_start);
fn a_command_that_lands_during_the_check_prevents_the_start(s: Sandbox) {
    s.job("stop.command = 'echo $$ > $SCRATCH/checking; until [ -e $SCRATCH/go ]; do sleep 0.05; done; false'");
    s.agent("");
    let tick = s.spawn("tick");
    s.wait_for_mark("checking");

    s.loopctl("pause job").exits(0);
    s.release("go");

    tick.wait().exits(0);
    assert_has(&s.status(), json!({"state": "paused", "attempts": 0}));
    assert_eq!(s.starts(), 0);
}

#[test]
fn move_refuses_a_file_that_the_new_folder_would_rename() {
    let s = Sandbox::new();
    let job = "stop.glob = 'DONE'\nagent.command = 'true'";
    s.write("old/loop.toml", job);
    s.sh("loopctl tick old && mv old new").exits(0);

    s.loopctl("move old new").exits(REFUSED).says("name = \"old\"");

    s.write("new/loop.toml", format!("name = 'old'\n{job}"));
    s.loopctl("move old new").exits(0).says("new/loop.toml");
    assert_has(&s.status_of("old"), json!({ "attempts": 1 }));
}
