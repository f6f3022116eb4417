//! Jobs that do not end at done: episodes, re-arming, the daily cap and `prepare`.

use crate::support::*;

/// A standing job without `[stop]`, which the default job cannot be made into. `toml` starts at the top level.
pub fn job_without_stop(s: &Sandbox, toml: &str) {
    s.job(&format!("standing = true\n{toml}"));
    let mut job: toml::Table = s.read("loop.toml").parse().unwrap();
    job.remove("stop");
    s.write("loop.toml", job.to_string());
}

pub fn why_text(s: &Sandbox) -> String {
    s.loopctl("why job --json").stdout
}

#[track_caller]
pub fn wait_for_why(s: &Sandbox, words: &str) {
    wait_until(&format!("`why` to say {words:?}"), || why_text(s).contains(words));
}

/// Waits until that many attempts have been made, and nothing is running or due.
#[track_caller]
pub fn wait_for_rest(s: &Sandbox, attempts: usize) -> Value {
    let status = s.wait_for_status("job", &format!("rest after {attempts} attempts"), |status| {
        status["attempts_total"].as_u64() >= Some(attempts as u64) && status["reason"] == "waiting for an event"
    });
    assert_eq!(s.starts(), attempts);
    status
}

fn each_episode_is_a_round_with_its_own_cap(s: Sandbox) {
    s.job("standing = true\nlimits.max_iterations = 1");
    s.agent("touch DONE");

    for episode in 1..=3 {
        s.loopctl("tick").exits(0);
        s.loopctl("tick").exits(0);

        assert_eq!(s.starts(), episode);
        assert_has(&s.status(), json!({ "state": "active", "kill_flag": false, "round": episode, "attempts": 1 }));
        s.remove("DONE");
    }
    assert_eq!(s.pages(), json!([]));
}
on_both_ledgers!(each_episode_is_a_round_with_its_own_cap);

fn rearms_after(limits: &str, end: &str) {
    let s = Sandbox::new();
    s.job(&format!("standing = true\n{limits}"));
    s.agent("echo broken >&2; exit 1");
    (0..4).for_each(|_| _ = s.loopctl("tick").exits(0));
    assert_has(&s.status(), json!({ "state": end }));
    assert_eq!((s.starts(), s.page_events()), (2, vec![end.to_owned()]));

    s.write("DONE", "");
    s.loopctl("tick").exits(0);
    assert_has(&s.status(), json!({ "state": "active" }));
    assert_mentions(&why_text(&s), "re-armed");

    s.remove("DONE");
    s.loopctl("tick").exits(0);
    assert_has(&s.status(), json!({ "round": 2, "attempts": 1, "attempts_total": 3 }));
}

#[test]
fn an_exhausted_episode_pages_once_and_rearms_when_the_condition_holds() {
    rearms_after("limits.max_iterations = 2", "exhausted");
}

#[test]
fn a_stuck_episode_pages_once_and_rearms_when_the_condition_holds() {
    rearms_after("limits.max_stalled = 1", "stuck");
}

#[test]
fn run_outlasts_a_bad_episode_until_it_is_stopped() {
    let s = Sandbox::new();
    s.job("standing = true\nlimits.max_iterations = 1");
    s.agent("true");
    let run = s.spawn("run");
    s.wait_for_state("job", "exhausted");

    s.write("DONE", "");
    s.loopctl("send job 'mended by hand'").exits(0);
    s.wait_for_state("job", "active");
    s.loopctl("stop job").exits(0);

    run.wait().exits(STOPPED);
    assert_has(&s.status(), json!({ "state": "stopped", "kill_flag": true, "attempts_total": 1 }));
    assert_mentions(&why_text(&s), "stopped by");
    s.loopctl("send job late").exits(REFUSED).says("loopctl reopen job");
}

#[test]
fn an_event_starts_an_episode_that_is_seen_through() {
    let s = Sandbox::new();
    s.job("standing = true\ntrigger = [{ socket = 'in.sock' }]");
    s.agent("[ $N -lt 3 ] || touch DONE");
    let serve = s.spawn("serve");
    serve.wait_for_log("listening on");
    wait_for_rest(&s, 0);

    s.loopctl("send job 'main is red'").exits(0);

    assert_has(&wait_for_rest(&s, 3), json!({ "round": 1, "last_check": { "verdict": "met" } }));
}

#[test]
fn the_daily_cap_spans_the_rounds_and_is_50_by_default() {
    let s = Sandbox::new();
    job_without_stop(&s, "");
    s.agent("true");
    let run = s.spawn("run");

    wait_until("a page", || !s.scratch("pages").is_empty());

    run.signal(Signal::SIGTERM);
    run.wait();
    assert_eq!((s.starts(), s.page_events()), (50, vec!["daily_limit".to_owned()]));
    assert_has(&s.status(), json!({ "state": "active", "round": 50, "wait": { "cause": "daily_limit" } }));
}

#[test]
fn events_wait_out_the_daily_cap() {
    let s = Sandbox::new();
    job_without_stop(&s, "limits.max_iterations_per_day = 1\ntrigger = [{ socket = 'in.sock' }]");
    s.agent("true");
    s.loopctl("tick").exits(0);
    for event in ["first", "second", "third"] {
        s.loopctl(&format!("send job {event}-event")).exits(0);
        s.loopctl("tick").exits(0);
    }
    assert_eq!(s.starts(), 1);

    s.loopctl_at("+1d", "tick").exits(0);

    assert_mentions(&s.prompt(2), "second-event");
    assert_mentions(&s.prompt(2), "third-event");
}

#[test]
fn without_stop_each_wake_is_one_attempt() {
    let s = Sandbox::new();
    job_without_stop(&s, "limits = { max_iterations = 1, max_stalled = 1 }");
    s.agent("true");

    (0..3).for_each(|_| _ = s.loopctl("tick").exits(0));

    assert_has(&s.status(), json!({ "state": "active", "round": 3, "attempts_total": 3 }));
}

#[test]
fn a_job_whose_condition_holds_rests_before_it_looks_again() {
    let s = Sandbox::new();
    s.job("standing = true\nstop.command = 'echo >> \"$SCRATCH/checks\"'");
    let _run = s.spawn("run");
    wait_for_why(&s, "the condition holds");

    s.loopctl("send job look").exits(0);
    wait_for_why(&s, "1 event needed no attempt");

    assert_has(&s.status(), json!({ "wait": { "cause": "resting" }, "events_pending": 0 }));
    assert_eq!(s.scratch("checks").lines().count(), 2);
}

#[test]
fn prepare_runs_before_each_wakes_first_check() {
    let s = Sandbox::new();
    s.job(
        r#"prepare = 'echo prepare >> "$SCRATCH/order"'
           stop.command = 'echo check >> "$SCRATCH/order"; test -e DONE'"#,
    );
    s.agent(r#"echo agent >> "$SCRATCH/order"; [ $N -lt 2 ] || touch DONE"#);

    s.loopctl("run").exits(DONE);

    assert_eq!(s.scratch("order").replace('\n', " "), "prepare check agent check ".repeat(2) + "check ");
}

#[test]
fn a_failing_prepare_is_a_check_error() {
    let s = Sandbox::new();
    s.job("standing = true\nprepare = 'echo no such remote >&2; exit 1'");
    s.agent("true");

    s.loopctl("tick").exits(0);

    assert_has(&s.status(), json!({ "attempts": 0, "last_check": { "verdict": "error" } }));
    assert_mentions(&s.status()["last_check"], "no such remote");
}

#[test]
fn what_prepare_changes_is_no_progress_of_the_agent() {
    let s = Sandbox::new();
    s.job("prepare = 'echo more >> pulled'\nlimits.max_stalled = 2");
    s.agent("true");
    s.git_init();

    s.loopctl("run").exits(STUCK);

    assert_has(&s.status(), json!({ "attempts": 2, "verified": 0 }));
}
