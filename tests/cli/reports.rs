//! `status`, `history`, `why`, `logs`, and the log itself.

use crate::support::*;

/// A job that failed once, wrote the wrong file, and ran out of attempts.
fn exhausted_job(s: &Sandbox) {
    s.job("limits.max_iterations = 2");
    s.agent("echo output $N; if [ $N -eq 1 ]; then touch done.txt; else echo 'disk on fire' >&2; exit 9; fi");
    s.loopctl("run").exits(EXHAUSTED);
}

on_both_ledgers!(status_tells_the_whole_story_on_one_screen);
fn status_tells_the_whole_story_on_one_screen(s: Sandbox) {
    exhausted_job(&s);

    let screen = s.loopctl("status job").exits(0).stdout;

    for words in ["exhausted", "max_iterations", "DONE", "done.txt", "disk on fire", "loopctl answer job more"] {
        assert_mentions(&screen, words);
    }
    assert!(screen.lines().count() <= 24, "{screen}");
    let expected = json!({
        "name": "job", "state": "exhausted", "kill_flag": false, "round": 1, "attempts": 2, "verified": 0,
        "max_iterations": 2, "next_wake": null, "cost_usd": null, "pages_pending": 0, "pages_failed": 0,
        "last_check": {"verdict": "unmet", "value": 0}, "last_attempt": {"number": 2, "outcome": "failed"},
    });
    assert_has(&s.status(), expected);
    assert_mentions(&s.status()["next_command"], "loopctl");
}

on_both_ledgers!(status_without_a_job_lists_them_all);
fn status_without_a_job_lists_them_all(s: Sandbox) {
    assert_eq!(s.loopctl("status --json").exits(0).json(), json!([]));
    s.job_at("alpha.toml", "stop.command = 'true'");
    s.job_at("beta.toml", "");
    s.agent("");
    s.loopctl("tick .").exits(0);

    let jobs = s.loopctl("status --json").exits(0).json();

    assert_has(&jobs, json!([{"name": "alpha", "state": "done"}, {"name": "beta", "state": "active"}]));
    s.loopctl("status").exits(0).says("alpha").says("beta");
}

on_both_ledgers!(history_lists_attempts_oldest_first_and_leaves_the_unknown_null);
fn history_lists_attempts_oldest_first_and_leaves_the_unknown_null(s: Sandbox) {
    exhausted_job(&s);

    let history = s.history();

    let first = json!({"number": 1, "round": 1, "iteration": 1, "outcome": "ok", "exit_code": 0, "error": null,
                       "retry_at": null, "task": null, "cost_usd": null});
    assert_has(&history, json!([first, {"number": 2, "outcome": "failed", "exit_code": 9}]));
    assert!(history[0]["tokens"]["input"].is_null());
    assert!(time(&history[0]["ended_at"]) <= time(&history[1]["started_at"]));
    assert!(history[0]["started_at"].as_str().unwrap().ends_with('Z'));
    assert_mentions(&s.loopctl("history job").exits(0).stdout, "disk on fire");
}

on_both_ledgers!(why_gives_each_decision_with_its_evidence);
fn why_gives_each_decision_with_its_evidence(s: Sandbox) {
    exhausted_job(&s);

    let why = s.why();

    assert!(why.is_sorted_by_key(|row| time(&row["at"])));
    for attempt in [1, 2] {
        let dispatch = why.iter().find(|row| row["attempt"] == attempt).expect("a decision for each attempt");
        assert_has(dispatch, json!({"round": 1, "check": {"verdict": "unmet"}}));
        assert_mentions(&dispatch["check"]["looked_for"], "DONE");
    }
    assert_mentions(why.last().unwrap(), "max_iterations");
    assert_mentions(&s.loopctl("why job").exits(0).stdout, "DONE");
}

on_both_ledgers!(logs_prints_the_last_attempt_or_the_one_asked_for);
fn logs_prints_the_last_attempt_or_the_one_asked_for(s: Sandbox) {
    exhausted_job(&s);

    assert_eq!(s.loopctl("logs job 1").exits(0).stdout, "output 1\n");
    s.loopctl("logs job").exits(0).says("output 2").says("disk on fire");
    s.loopctl("logs job 3").exits(REFUSED);
}

#[test]
fn logs_on_another_host_falls_back_to_the_tail_in_the_ledger() {
    let mut s = Sandbox::on_postgres();
    exhausted_job(&s);

    s.set_env("LOOPCTL_STATE_DIR", &s.path("../other-host").display().to_string());

    s.loopctl("logs job 2").exits(0).says("disk on fire");
}

#[test]
fn logs_follows_a_running_attempt_to_its_end() {
    let s = Sandbox::new();
    s.job("");
    s.agent("echo early; mark started; await go; echo late; touch DONE");
    let run = s.spawn("run");
    s.wait_for_mark("started");

    let follower = s.spawn("logs job -f");
    wait_until("the output so far", || follower.stdout().contains("early"));
    s.release("go");

    assert_eq!(follower.wait().exits(0).stdout, "early\nlate\n");
    run.wait().exits(DONE);
}

#[test]
fn an_unknown_job_is_refused_with_the_nearest_name() {
    let s = Sandbox::new();
    s.job("name = 'manuscript'\nstop.command = 'true'");
    s.loopctl("run").exits(DONE);

    for command in ["status", "history", "why", "logs", "pause", "resume", "stop", "reopen", "prompt"] {
        let output = s.loopctl(&format!("{command} manuscrpit")).exits(REFUSED).says("manuscript");
        assert_eq!(output.stdout, "");
    }
}

#[test]
fn json_logs_are_one_object_a_line_and_say_what_was_looked_for() {
    let s = Sandbox::new();
    s.job("stop.glob = 'report.md'");
    s.agent("touch report.md");

    let log = s.loopctl("run --log-format json").exits(DONE).stderr;

    assert!(log.lines().all(|line| serde_json::from_str::<Value>(line).is_ok_and(|line| line.is_object())), "{log}");
    for words in ["looked_for", "found", "report.md"] {
        assert_mentions(&log, words);
    }
}

#[test]
fn an_agents_escape_codes_reach_no_report() {
    let s = Sandbox::new();
    s.job("limits.max_iterations = 1");
    s.agent(r"printf '\033]0;title\007\033[2J\033[31mred alert\033[0m\n' >&2; exit 1");

    for command in ["run --watch=verbose", "status job", "history job"] {
        assert_omits(&s.loopctl(command).says("red alert"), "\x1b");
    }
}

#[test]
fn a_reader_that_leaves_early_causes_no_panic() {
    let s = Sandbox::new();
    s.job("");
    s.agent("seq 200000; touch DONE");
    s.loopctl("run").exits(DONE);

    let output = s.sh("loopctl logs job | head -n 1");

    assert_eq!((&*output.stdout, &*output.stderr), ("1\n", ""));
}

#[test]
fn logs_and_the_ledger_are_out_of_other_users_reach() {
    use std::os::unix::fs::PermissionsExt;
    let s = Sandbox::new();
    exhausted_job(&s);

    let private = |path: &std::path::Path| path.metadata().unwrap().permissions().mode() & 0o077 == 0;
    let state = s.path("../home/state/loopctl");

    assert!(!s.state_files().is_empty());
    for file in s.state_files() {
        assert!(file.ancestors().take_while(|path| path.starts_with(&state)).any(private), "{}", file.display());
    }
}

#[test]
fn the_next_command_exists_in_every_state() {
    let cases = [("touch DONE", ""), ("exit 77", ""), ("exit 75", ""), ("", ""), ("", "pause job"), ("", "stop job")];
    for (script, command) in cases {
        let s = Sandbox::new();
        s.job("");
        s.agent(script);
        s.loopctl("tick").exits(0);
        if !command.is_empty() {
            s.loopctl(command).exits(0);
        }

        let next = s.status()["next_command"].as_str().expect("a command").to_owned();

        s.sh(&format!("{next} --help")).exits(0);
    }
}

#[test]
fn run_can_end_with_the_json_of_status() {
    let s = Sandbox::new();
    s.job("");
    s.agent("echo noise; touch DONE");

    let report = s.loopctl("run --json --watch=verbose").exits(DONE).json();

    assert_has(&report, json!({"name": "job", "state": "done", "attempts": 1}));
}
