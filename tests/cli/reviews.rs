//! `[review]`: a second agent judges the plan, each task, or the whole job.

use crate::plans::{WORK, plan, states, task, worked_on};
use crate::support::*;

const REVIEW: &str = "review.command = ['test-reviewer']";

/// One task. The reviewer's starts are numbered along with the agent's.
fn reviewed(s: &Sandbox, reviewer: &str, more: &str) {
    plan(s, "- [ ] a\n  - must parse dates\n", &format!("{REVIEW}\n{more}"));
    s.agent(r#"echo "work $N" >> "$LOOPCTL_TASK""#);
    s.program("test-reviewer", reviewer);
}

fn verdicts(s: &Sandbox) -> Vec<String> {
    column(&task(s, "a")["reviews"], "verdict")
}

on_both_ledgers!(findings_reach_the_next_attempt_and_the_receipts_are_kept);
fn findings_reach_the_next_attempt_and_the_receipts_are_kept(s: Sandbox) {
    reviewed(&s, r"if [ $N = 2 ]; then printf 'Leap years fail.\nNEEDS_WORK\n'; else echo SHIP; fi", "");
    s.agent(r#"echo "work $N" >> a; git add a; git commit -qm "Step $N""#);
    s.git_init();

    s.loopctl("run").exits(DONE);

    assert_mentions(&s.prompt(2), "must parse dates");
    assert_mentions(&s.prompt(2), "+work 1");
    assert_mentions(&s.prompt(3), "Leap years fail.");
    assert_mentions(&s.prompt(4), "+work 1\n+work 3");
    assert_eq!(verdicts(&s), ["NEEDS_WORK", "SHIP"]);
    assert_eq!(s.status()["attempts"], 2, "a review is no attempt");
    s.loopctl("tasks job a").exits(0).says("Step 1").says("Step 3").says("passed at").says("Leap years fail.");
}

#[test]
fn only_a_last_line_of_ship_passes() {
    for reviewer in [
        "true",
        "echo SHIP; exit 1",
        "echo SHIP; echo or not",
        "echo Do not SHIP",
        "echo SHIP >&2",
        r#"cat "$SCRATCH/prompt.$N""#,
    ] {
        let s = Sandbox::new();
        reviewed(&s, reviewer, "review.max_rounds = 2");

        s.loopctl("run").exits(BLOCKED).says("max_rounds");

        assert_eq!(verdicts(&s), ["NO_VERDICT", "NO_VERDICT"], "{reviewer}");
        assert_eq!(worked_on(&s), ["a"]);
    }
}

#[test]
fn a_reviewer_that_is_never_content_blocks_the_task_after_max_rounds() {
    let s = Sandbox::new();
    reviewed(&s, "echo Too slow.; echo NEEDS_WORK", "review.max_rounds = 2");

    s.loopctl("run").exits(BLOCKED).says("Too slow.");

    assert_eq!(verdicts(&s), ["NEEDS_WORK", "NEEDS_WORK"]);
}

#[test]
fn work_that_ignores_the_findings_gets_no_second_opinion() {
    let s = Sandbox::new();
    reviewed(
        &s,
        "if [ $N = 2 ]; then echo NEEDS_WORK; else echo SHIP; fi",
        "tasks.verify = 'echo ran >> report; test -e a'",
    );
    s.agent(WORK);

    s.loopctl("run").exits(BLOCKED).says("nothing has changed since the review");

    assert_eq!(verdicts(&s), ["NEEDS_WORK"]);
}

#[test]
fn needs_human_blocks_at_once() {
    let s = Sandbox::new();
    reviewed(&s, "echo Which licence?; echo NEEDS_HUMAN", "");

    s.loopctl("run").exits(BLOCKED);

    assert_eq!(s.starts(), 2);
    assert_mentions(&s.pages()[0]["summary"], "Which licence?");
}

#[test]
fn a_review_that_changes_the_tree_ships_nothing() {
    let s = Sandbox::new();
    reviewed(&s, "echo $N >> a; echo SHIP", "");

    s.loopctl("run").exits(BLOCKED).says("changed the tree");
}

#[test]
fn in_a_worktree_what_a_reviewer_wrote_never_reaches_the_branch() {
    let s = Sandbox::new();
    reviewed(&s, "[ $N != 2 ] || touch smuggled; echo SHIP", "git.worktree = true");
    s.git_init();

    s.loopctl("run").exits(DONE);

    assert_eq!(verdicts(&s), ["SHIP"]);
    assert_eq!(s.sh("git ls-tree --name-only loopctl/job").stdout, "PLAN.md\na\nloop.toml\n");
}

#[test]
fn a_task_that_the_reviewer_deletes_is_not_done() {
    let s = Sandbox::new();
    reviewed(&s, "sed -i '/ b$/d' PLAN.md; echo SHIP", "");
    s.write("PLAN.md", "- [ ] a\n- [ ] b\n");

    s.loopctl("run").exits(BLOCKED);

    assert_eq!(states(&s), "a:done b:blocked");
}

#[test]
fn a_failing_verify_is_never_put_to_the_reviewer() {
    let s = Sandbox::new();
    reviewed(&s, "echo SHIP", "tasks.verify = 'false'");

    s.loopctl("run").exits(BLOCKED);

    assert_eq!(s.starts(), 3);
    assert!(verdicts(&s).is_empty());
}

#[test]
fn a_shipped_task_is_not_weakly_verified() {
    let s = Sandbox::new();
    reviewed(&s, "echo '**SHIP**'", "tasks.verify = 'true'");

    s.loopctl("run").exits(DONE);

    assert_eq!(task(&s, "a")["weakly_verified"], false);
}

#[test]
fn a_reviewers_limits_retry_the_review_and_spend_no_round() {
    let s = Sandbox::new();
    plan(&s, "- [ ] a\n", "review = { cli = 'claude', max_rounds = 1 }");
    s.agent(WORK);
    s.program(
        "claude",
        r#"case $N in
            2) claude_error 429 rate_limit "Too many requests" ;;
            3) claude_limit $(($(date +%s) + 2)) ;;
            *) claude_ok 0.25 | sed s/Finished./SHIP/ ;;
        esac"#,
    );

    s.loopctl("run").exits(DONE);

    assert_eq!((s.starts(), worked_on(&s).len(), verdicts(&s).len()), (4, 1, 1));
    assert!(s.args(4).contains(&"--disallowedTools".to_owned()), "the reviewer may write: {:?}", s.args(4));
    assert_has(&s.status(), json!({"cost_usd": 0.25}));
}

#[test]
fn reviews_have_a_cap_of_their_own() {
    let s = Sandbox::new();
    reviewed(&s, "exit 75", "review.max_rounds = 2\nlimits.max_iterations = 1");

    s.loopctl("run").exits(EXHAUSTED).says("used 4 reviews");

    assert_eq!(s.starts(), 5);
}

#[test]
fn reviews_are_held_to_the_budget() {
    let s = Sandbox::new();
    plan(&s, "- [ ] a\n", "agent.cli = 'claude'\nreview.cli = 'claude'\nlimits.max_cost = 1.0");
    s.program("claude", "[ $N != 1 ] || touch a; claude_ok 0.6");

    s.loopctl("run").exits(EXHAUSTED).says("max_cost");

    assert_eq!(s.starts(), 2);
}

on_both_ledgers!(a_kill_between_verify_and_review_redoes_no_work);
fn a_kill_between_verify_and_review_redoes_no_work(s: Sandbox) {
    // A pause holds the job at exactly that point.
    reviewed(&s, "echo SHIP", r#"tasks.verify = 'echo >> "$SCRATCH/verifies"; test -e a'"#);
    s.agent(&format!("{WORK}; mark working; await go"));
    let run = s.spawn("run");
    s.wait_for_mark("working");
    s.loopctl("pause job").exits(0);
    s.release("go");
    wait_until("the task to be verified", || task(&s, "a")["verify"]["passed"] == true);
    run.kill();
    assert_eq!(s.starts(), 1);

    s.loopctl("resume job").exits(0);
    s.loopctl("run").exits(DONE);

    assert_eq!((s.starts(), worked_on(&s).len()), (2, 1));
    assert_eq!(s.scratch("verifies").len(), 4, "before the work, twice after it, and for the finished plan");
}

on_both_ledgers!(a_kill_during_the_review_redoes_only_the_review);
fn a_kill_during_the_review_redoes_only_the_review(s: Sandbox) {
    reviewed(&s, "[ $N != 2 ] || hang; echo SHIP", "review.max_rounds = 1");
    let run = s.spawn("run");
    s.wait_for_mark("hanging");
    run.kill();

    s.loopctl("run").exits(DONE);

    assert_eq!((s.starts(), worked_on(&s).len()), (3, 1));
}

#[test]
fn without_tasks_the_review_gates_done() {
    let s = Sandbox::new();
    s.job(REVIEW);
    s.agent("[ $N = 1 ] || echo $N >> DONE");
    s.program("test-reviewer", "if [ $N = 3 ]; then echo Too short.; echo NEEDS_WORK; else echo SHIP; fi");
    s.git_init();

    s.loopctl("run").exits(DONE);

    assert_eq!((s.starts(), s.outcomes().len()), (5, 3));
    assert_mentions(&s.prompt(4), "Too short.");
    assert_mentions(&s.prompt(5), "+2\n+4");
}

#[test]
fn a_job_that_its_reviewer_never_ships_is_not_done() {
    for (reviewer, more, ending) in [
        ("echo NEEDS_WORK", "", BLOCKED),
        ("echo NEEDS_WORK", "limits.max_iterations = 1", EXHAUSTED),
        ("echo NEEDS_HUMAN", "", BLOCKED),
        ("exit 1", "", BLOCKED),
    ] {
        let s = Sandbox::new();
        s.job(&format!("{REVIEW}\n{more}"));
        s.agent("echo $N >> DONE");
        s.program("test-reviewer", reviewer);

        s.loopctl("run").exits(ending);
    }
}

#[test]
fn the_plan_is_reviewed_and_revised_before_any_task() {
    let s = Sandbox::new();
    reviewed(&s, "grep -q ' b$' PLAN.md && echo SHIP || { echo It lacks b.; echo NEEDS_WORK; }", "review.plan = true");
    s.agent(&format!(r#"if [ -z "$LOOPCTL_TASK" ]; then echo '- [ ] b' >> PLAN.md; else {WORK}; fi"#));

    s.loopctl("run").exits(DONE);

    assert_mentions(&s.prompt(1), "must parse dates");
    assert_mentions(&s.prompt(2), "It lacks b.");
    assert_has(&s.history(), json!([{"task": null}, {"task": "a"}, {"task": "b"}]));
}

#[test]
fn a_plan_that_is_not_shipped_starts_no_task() {
    let s = Sandbox::new();
    reviewed(&s, "echo NEEDS_HUMAN", "review.plan = true");

    s.loopctl("run").exits(BLOCKED);

    assert_eq!(s.history(), json!([]));
}
