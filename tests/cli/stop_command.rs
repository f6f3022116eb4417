//! The `command` and `all` stop conditions, and what a broken check does to a job.

use crate::support::*;

/// Broken while the file `broken` exists.
const FRAGILE: &str = "stop.command = 'test -e broken && exit 127; test -e DONE'";

#[test]
fn the_exit_status_is_the_verdict() {
    let s = Sandbox::new();
    let cases = [
        ("exit 0", "met"),
        ("exit 1", "unmet"),
        ("exit 101", "unmet"),
        ("ulimit -c 0; kill -SEGV $$", "unmet"),
        ("exit 126", "error"),
        ("no-such-check", "error"),
        ("true &&", "error"),
        ("sh -c \"true &&\"", "unmet"),
        ("python3 -S -m pytest", "error"),
        ("python3 -S -m shop", "unmet"),
        ("exit 137", "error"),
        ("exit 143", "error"),
        ("kill -KILL $$", "error"),
    ];
    for (command, verdict) in cases {
        s.job(&format!("stop.command = '{command}'"));
        s.check(verdict);
    }
}

#[test]
fn a_comparison_reads_the_last_line_of_stdout() {
    let s = Sandbox::new();

    s.job("stop = { command = 'echo 99; echo \"  7.5 \"; echo 42 >&2', at_least = 8 }");
    assert_has(&s.check("unmet"), json!({"value": 7.5}));

    s.job("stop = { command = 'echo 99; echo lots', at_least = 8 }");
    assert_mentions(&s.check("error"), "lots");
}

#[test]
fn a_check_that_never_gave_a_verdict_and_times_out_is_broken() {
    let s = Sandbox::new();
    s.job("stop = { command = 'sleep 600', timeout = '200ms' }");
    s.agent("");

    s.loopctl("run").exits(FAILED).says("time");

    assert_eq!(s.starts(), 0);
}

#[test]
fn a_hang_that_the_agent_wrote_is_unmet() {
    let s = Sandbox::new();
    s.job("stop = { command = 'test -e hang && sleep 600; test -e DONE', timeout = '2s' }");
    s.agent("if [ $N -eq 1 ]; then touch hang; else rm hang; touch DONE; fi");

    s.loopctl("tick").exits(0);
    assert_eq!(s.status()["last_check"]["verdict"], "unmet");
    s.loopctl("run").exits(DONE);
}

#[test]
fn all_needs_every_part_and_an_error_outranks_unmet() {
    let s = Sandbox::new();
    s.job("stop.all = [{ glob = 'report.md' }, { all = [{ command = 'exit $(cat code)' }] }]");

    s.write("code", "0");
    assert_mentions(&s.check("unmet"), "report.md");
    s.write("code", "127");
    s.check("error");
    s.write("report.md", "");
    s.write("code", "1");
    s.check("unmet");
    s.write("code", "0");
    s.check("met");
}

on_both_ledgers!(a_broken_check_spends_nothing_and_pages_once_an_episode);
fn a_broken_check_spends_nothing_and_pages_once_an_episode(s: Sandbox) {
    s.job(FRAGILE);
    s.agent("touch DONE");
    s.write("broken", "");

    for tick in 1..=7 {
        s.loopctl("tick").exits(0);
        assert_eq!(s.page_events(), vec!["check_failing"; usize::from(tick >= 5)], "after tick {tick}");
    }
    assert_has(&s.status(), json!({"state": "active", "attempts": 0, "last_check": {"verdict": "error"}}));
    assert_eq!(s.starts(), 0);

    s.remove("broken");
    s.loopctl("tick").exits(0);
    assert_eq!(s.status()["state"], "done");
}

#[test]
fn a_check_that_breaks_during_a_run_is_retried_until_it_mends() {
    let s = Sandbox::new();
    // A check that prints no number has not been killed, and was found, so nothing points at the agent.
    let stop = "stop = { command = 'test -e broken || ls DONE | wc -l', at_least = 1 }";
    s.job(&format!("{stop}\nbackoff.steps = ['20ms']\nlimits.max_stalled = 1"));
    s.agent("touch broken DONE");

    let run = s.spawn("run");
    wait_until("the page about the check", || s.scratch("pages").contains("check_failing"));
    s.remove("broken");

    run.wait().exits(DONE);
    assert_eq!(s.starts(), 1);
}

#[test]
fn on_error_dispatch_lets_the_agent_mend_the_check() {
    let s = Sandbox::new();
    s.job(&format!("{FRAGILE}\nstop.on_error = 'dispatch'"));
    s.agent("[ $N -lt 2 ] || { rm broken; touch DONE; }");
    s.write("broken", "");

    s.loopctl("run").exits(DONE);

    assert_eq!(s.starts(), 2);
}

#[test]
fn on_error_dispatch_still_keeps_to_the_cap() {
    let s = Sandbox::new();
    s.job(&format!("{FRAGILE}\nstop.on_error = 'dispatch'\nlimits.max_iterations = 3"));
    s.agent("");
    s.write("broken", "");

    s.loopctl("run").exits(EXHAUSTED);

    assert_eq!(s.starts(), 3);
}
