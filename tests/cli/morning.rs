//! Seeing what a night came to, and going on from there: `diff`, `logs`, `history`, and jobs by name.

use crate::plans::{WORK, plan, states};
use crate::support::*;

fn files_in(s: &Sandbox, command: &str) -> Vec<String> {
    let patch = s.loopctl(command).exits(0).stdout;
    patch.lines().filter_map(|line| line.strip_prefix("+++ b/")).map(str::to_owned).collect()
}

on_both_ledgers!(diff_shows_an_attempt_a_task_or_the_round_also_where_work_was_taken_out);
fn diff_shows_an_attempt_a_task_or_the_round_also_where_work_was_taken_out(s: Sandbox) {
    plan(&s, "- [ ] a\n- [ ] b\n", "git.worktree = true\ntasks.max_attempts = 2");
    s.agent("case $N in 1) echo 1 > first ;; 2) echo 2 > a ;; *) echo $N > wreck$N ;; esac; echo \"Did step $N.\"");
    s.git_init();
    s.loopctl("run").exits(BLOCKED);

    assert_eq!(files_in(&s, "diff job 1"), ["first"]);
    assert_eq!(files_in(&s, "diff job 4"), ["wreck4"]);
    assert_eq!(files_in(&s, "diff job --task a"), ["a", "first"]);
    assert_eq!(files_in(&s, "diff job --task b"), ["wreck3", "wreck4"]);
    assert_eq!(files_in(&s, "diff"), ["a", "first"]);
    s.loopctl("diff --stat").exits(0).says("2 files changed");
    s.loopctl("diff job 9").exits(REFUSED).says("the latest is 4");
    s.sh("loopctl diff | git apply").exits(0);
    assert_has(&s.history()[1], json!({ "files": ["a"], "summary": "Did step 2." }));
}

#[test]
fn logs_are_readable_on_request_and_raw_in_a_pipe() {
    let s = Sandbox::new();
    s.job("agent.cli = 'claude'");
    let refusal =
        r#"{"type":"user","message":{"content":[{"type":"tool_result","is_error":true,"content":"Denied"}]}}"#;
    s.program(
        "claude",
        &format!("claude_says Looking.; claude_runs ls README; echo '{refusal}'; touch DONE; claude_ok"),
    );
    s.loopctl("run").exits(DONE);

    let pretty = s.loopctl("logs --pretty").exits(0).stdout;

    assert_eq!(pretty, "Looking.\n> Bash ls\n    README\n    ✗ failed\n    Denied\n");
    assert_mentions(&s.loopctl("logs").exits(0).stdout, refusal);
    assert_has(&s.history(), json!([{ "summary": "Finished." }]));
}

#[test]
fn a_one_liner_gets_new_limits_and_runs_by_name_from_anywhere() {
    let (s, pager) = (Sandbox::new(), Server::start());
    s.program("claude", "[ $N -lt 3 ] || touch DONE; claude_ok");
    let line = format!("run -p Work --until 'test -e DONE' --name quick --max-iterations 2 --page {}", pager.url);
    s.loopctl(&line).exits(EXHAUSTED).says("loopctl answer quick more");

    s.loopctl("resume --max-iterations 2").exits(REFUSED);
    s.loopctl("resume --max-iterations 3 --max-cost 9").exits(0).says("loopctl run quick");
    s.sh("cd /; loopctl run quick").exits(DONE);

    assert_has(&s.status_of("quick"), json!({ "attempts": 3, "max_iterations": 3, "max_cost": 9 }));
    assert_eq!(column(&pager.bodies(), "event"), ["exhausted", "done"]);
}

#[test]
fn the_job_may_be_left_out_only_where_the_folder_has_one() {
    let s = Sandbox::new();
    s.loopctl("history").exits(REFUSED).says("no job has run in this folder");
    s.job("");
    s.job_at("other.toml", "");
    s.agent("touch DONE");
    s.loopctl("run").exits(DONE);
    s.loopctl("why").exits(0);

    s.loopctl("run other.toml").exits(DONE);

    s.loopctl("stop").exits(REFUSED).says("job, other");
}

#[test]
fn every_blocked_task_is_unblocked_at_once() {
    let s = Sandbox::new();
    plan(&s, "- [ ] a\n- [ ] b\n", "tasks.max_attempts = 1\nlimits.max_iterations = 9");
    s.agent("true");
    s.loopctl("run").exits(BLOCKED);
    s.agent(WORK);

    s.loopctl("tasks --unblock all").exits(0);
    s.loopctl("run").exits(DONE);

    assert_eq!(states(&s), "a:done b:done");
}

#[test]
fn the_report_of_an_earlier_round_has_its_own_end_and_spend() {
    let s = Sandbox::new();
    s.job("agent.cli = 'claude'\nlimits.max_iterations = 2");
    s.program("claude", "[ $N -lt 3 ] || touch DONE; claude_ok $N");
    s.loopctl("run").exits(EXHAUSTED);
    s.loopctl("reopen").exits(0);
    s.loopctl("run").exits(DONE);

    let status =
        |round: u32| s.loopctl(&format!("report job --round {round} --json")).exits(0).json()["status"].clone();

    assert_has(&status(1), json!({ "round": 1, "state": "exhausted", "attempts": 2, "cost_usd": 3 }));
    assert_has(&status(2), json!({ "round": 2, "state": "done", "attempts": 1, "cost_usd": 3 }));
    s.loopctl("report job --round 3").exits(REFUSED);
}
