//! `[tasks] parallel`: tasks run side by side, and each lands verified on top of the others.

use crate::git::{add_remote, files_on, git, hook, saved_as, waiting_script, worktree};
use crate::plans::{WORK, plan, states};
use crate::support::*;
use crate::ui::Site;

/// Keeps the agents of `a` and `b` until both are at work.
const TOGETHER: &str = "mark $LOOPCTL_TASK; await a; await b";

fn job(s: &Sandbox, tasks: &str, more: &str, agent: &str) {
    let checklist: String = tasks.split(' ').map(|task| format!("- [ ] {task}\n")).collect();
    plan(s, &checklist, &format!("tasks.parallel = 2\n{more}"));
    s.agent(agent);
    s.git_init();
}

/// Starts the job, and returns once `a` and `b` are at work. They go on at `release("go")`.
fn at_work(s: &Sandbox, more: &str) -> Process {
    job(
        s,
        "a b c",
        more,
        &format!("echo begun > $LOOPCTL_TASK.draft; echo at $LOOPCTL_TASK; {TOGETHER}; await go; {WORK}"),
    );
    let run = s.spawn("run");
    s.wait_for_mark("a");
    s.wait_for_mark("b");
    run
}

/// `verify` passes for every task that a commit of the job's branch has ticked, on that commit.
#[track_caller]
fn assert_the_branch_never_failed(s: &Sandbox, verify: &str) {
    s.sh(&format!(
        "git clone -q . ../audit; cd ../audit; for commit in $(git rev-list origin/loopctl/job); do git checkout -q $commit
         for task in $(sed -n 's/^- \\[x\\] //p' PLAN.md); do LOOPCTL_TASK=$task; {{ {verify}; }} || exit 1; done; done"
    ))
    .exits(0);
}

on_both_ledgers!(each_task_lands_as_one_commit_and_each_slot_is_set_up_once);
fn each_task_lands_as_one_commit_and_each_slot_is_set_up_once(s: Sandbox) {
    let agent = format!(
        "{TOGETHER}; {WORK}; echo $LOOPCTL_SLOT >> $SCRATCH/slots; echo noted >> NOTES.md; sed -i 's/\\[ /[x/' PLAN.md"
    );
    job(&s, "a b c d e", "setup = 'echo $PWD >> $SCRATCH/set-up'\ngit.push = true", &agent);
    add_remote(&s);

    s.loopctl("run").exits(DONE);

    assert_eq!((s.starts(), files_on(&s, "-C ../remote loopctl/job")), (5, "PLAN.md a b c d e loop.toml".into()));
    assert_eq!(git(&s, "rev-list --count --first-parent HEAD..loopctl/job"), "5");
    // The job's own worktree is set up again for its last check, since the tasks may have added dependencies.
    assert_eq!(
        s.sh("sort $SCRATCH/set-up | uniq -d; sort -u $SCRATCH/slots").stdout,
        format!("{}\n0\n1\n", worktree(&s))
    );
    assert_eq!(git(&s, &format!("-C {} status --short", worktree(&s))), "");
    assert_the_branch_never_failed(&s, "test -e $LOOPCTL_TASK");

    s.loopctl("land").exits(0);
    assert_eq!((git(&s, "worktree list").lines().count(), git(&s, "branch --list '*slot*'")), (1, String::new()));
}

#[test]
fn two_tasks_that_edit_one_line_both_land_once_the_agent_has_resolved_it() {
    let s = Sandbox::new();
    let verify = "grep -qw $LOOPCTL_TASK line && test $(wc -l < line) = 1";
    s.write("line", "none\n");
    let agent =
        format!("{TOGETHER}; if grep -q '^<<<<<<<' line; then echo a b > line; else echo $LOOPCTL_TASK > line; fi");
    job(&s, "a b", &format!("tasks.verify = '{verify}'\ntasks.max_attempts = 1"), &agent);

    s.loopctl("run").exits(DONE);

    assert_mentions(&s.prompt(3), "conflicts with what has landed meanwhile");
    assert_eq!((s.starts(), git(&s, "show loopctl/job:line")), (3, "a b".into()));
    assert_the_branch_never_failed(&s, verify);
}

/// Only `a` fails, and only once `b` is there too, so that the task which lands second passes its own check.
const CLASH: &str = "test -e $LOOPCTL_TASK && { test $LOOPCTL_TASK = b || ! test -e b || test -e peace; }";

fn clashing(s: &Sandbox, mend: &str) -> Process {
    let agent = format!("{TOGETHER}; [ $LOOPCTL_TASK = a ] || await landed; [ $N -le 2 ] || {mend}; {WORK}");
    job(s, "a b", &format!("tasks.verify = '{CLASH}'\ntasks.max_attempts = 1"), &agent);
    let run = s.spawn("run");
    wait_for("a to land", || files_on(s, "loopctl/job").contains(" a ").then_some(()));
    s.release("landed");
    run
}

#[test]
fn two_tasks_that_pass_alone_and_fail_together_land_once_the_agent_has_mended_that() {
    let s = Sandbox::new();

    clashing(&s, "touch peace").wait().exits(DONE);

    assert_eq!(files_on(&s, "loopctl/job"), "PLAN.md a b loop.toml peace");
    assert_the_branch_never_failed(&s, CLASH);
}

#[test]
fn a_task_that_goes_on_breaking_another_is_blocked_and_its_work_is_saved() {
    let s = Sandbox::new();

    clashing(&s, "true").wait().exits(BLOCKED);

    assert_eq!((states(&s), files_on(&s, "loopctl/job")), ("a:done b:blocked".into(), "PLAN.md a loop.toml".into()));
    assert_eq!(git(&s, &format!("show {}:b", saved_as(&s, "b"))), "work");
}

/// `b` does `work` once `a` has landed, so it goes through a merge.
fn merged_after_a(s: &Sandbox, work: &str) {
    let after_a = "until git cat-file -e loopctl/job:a; do sleep 0.05; done";
    job(s, "a b", "", &format!("{TOGETHER}; {WORK}; [ $LOOPCTL_TASK = a ] || {{ {after_a}; {work}; }}"));
    s.loopctl("run").exits(DONE);
}

#[test]
fn a_merge_keeps_what_only_the_index_says() {
    let s = Sandbox::new();
    s.sh("echo '*.log' > .gitignore; touch old.log .env; git init -q; git add -f old.log").exits(0);

    merged_after_a(&s, "git mv old.log new.log; git rm -q --cached .env; echo .env >> .gitignore; git commit -qam B");

    assert_eq!(files_on(&s, "loopctl/job"), ".gitignore PLAN.md a b loop.toml new.log");
}

#[test]
fn an_agent_that_catches_up_by_itself_keeps_its_edits_to_what_it_got() {
    let s = Sandbox::new();
    s.write("c", "");

    merged_after_a(&s, "git merge -q loopctl/job; echo better > a; rm c");

    assert_eq!((s.starts(), git(&s, "show loopctl/job:a")), (2, "better".into()));
}

#[test]
fn a_task_waits_for_those_that_it_depends_on_and_the_stop_condition_comes_last() {
    let s = Sandbox::new();
    s.write(
        "plan.json",
        r#"[{"id": "a", "title": "A"}, {"id": "b", "title": "B"}, {"id": "c", "title": "C", "dependsOn": ["a", "b"]}]"#,
    );
    let agent = format!("case $LOOPCTL_TASK in a | b) {WORK} ;; c) cat a b > c ;; *) cp c DONE ;; esac");
    job(&s, "", "tasks.plan = 'plan.json'\nstop.glob = 'DONE'", &agent);

    s.loopctl("run").exits(DONE);

    assert_eq!((s.starts(), git(&s, "show loopctl/job:DONE")), (4, "work\nwork".into()));
    let page = Site::start(&s, "ui").page("/jobs/job", 200);
    assert_mentions(&page, "Slot 1");
}

#[test]
fn the_cap_is_exact_and_a_budget_is_passed_by_one_attempt_at_most() {
    for (limit, starts) in [("max_iterations = 3", 3), ("max_cost = 1", 1), ("max_cost = 2.5", 3)] {
        let s = Sandbox::new();
        job(&s, "a b c d e", &format!("agent.cli = 'claude'\nlimits.{limit}"), "");
        s.program("claude", &format!("{WORK}; claude_ok 1"));

        s.loopctl("run").exits(EXHAUSTED);

        assert_eq!((s.starts(), states(&s).matches("done").count()), (starts, starts), "{limit}");
    }
}

#[test]
fn an_attempt_that_was_turned_away_or_a_review_opens_no_way_past_the_budget() {
    const REVIEWS: &str =
        r#"case "$(cat "$SCRATCH/prompt.$N")" in *NEEDS_WORK*) claude_ok 1 | sed s/Finished./SHIP/; exit; esac"#;
    for (settings, first) in
        [("", "[ $N != 1 ] || claude_error 529 overloaded Overloaded"), ("review.cli = 'claude'", REVIEWS)]
    {
        let s = Sandbox::new();
        job(&s, "a b c d e f", &format!("agent.cli = 'claude'\nlimits.max_cost = 3.5\n{settings}"), "");
        s.write("loop.toml", s.read("loop.toml").replace("parallel = 2", "parallel = 6"));
        s.program("claude", &format!("{first}; {WORK}; claude_ok 1"));

        s.loopctl("run").exits(EXHAUSTED);

        assert_has(&s.status(), json!({"cost_usd": 4.0}));
    }
}

#[test]
fn a_tick_runs_one_batch() {
    let s = Sandbox::new();
    job(&s, "a b c d e", "", WORK);

    s.loopctl("tick").exits(0);

    assert_eq!(states(&s), "a:done b:done c:todo d:todo e:todo");
}

#[test]
fn every_view_shows_both_attempts_and_a_pause_lets_both_finish() {
    let s = Sandbox::new();
    let run = at_work(&s, "");

    let mut running = column(&s.status()["running"], "task");
    running.sort();
    assert_eq!(running, ["a", "b"]);
    s.loopctl("status job").says("at work on 2 tasks").says("slot 0").says("slot 1");
    s.loopctl("tasks").says("working in slot 1");
    s.loopctl("diff job --task b").exits(0).says("b.draft");
    let logs = s.spawn("logs -f");
    wait_for("both logs", || {
        (logs.stdout().contains("[a] at a\n") && logs.stdout().contains("[b] at b\n")).then_some(())
    });

    s.loopctl("pause").exits(0).says("attempt 1 goes on").says("attempt 2 goes on");
    s.release("go");
    wait_for("both to land", || (states(&s) == "a:done b:done c:todo").then_some(()));
    logs.wait().exits(0);
    assert_eq!(s.starts(), 2);
    s.loopctl("resume").exits(0);
    run.wait().exits(DONE);
}

on_both_ledgers!(a_stop_or_a_crash_ends_every_agent_and_loses_no_work);
fn a_stop_or_a_crash_ends_every_agent_and_loses_no_work(s: Sandbox) {
    let agents = || [s.wait_for_mark("a"), s.wait_for_mark("b")];
    let run = at_work(&s, "");
    let first = agents();
    s.loopctl("stop").exits(0);
    run.wait();
    assert_eq!(first.map(is_alive), [false; 2]);

    s.loopctl("reopen").exits(0);
    let run = s.spawn("run");
    let second = wait_for("two new agents", || Some(agents()).filter(|new| new[0] != first[0] && new[1] != first[1]));
    run.kill();
    wait_for("both to be gone", || (second.map(is_alive) == [false; 2]).then_some(()));

    s.agent(WORK);
    s.loopctl("run").exits(DONE);
    assert_eq!(files_on(&s, "loopctl/job"), "PLAN.md a a.draft b b.draft c loop.toml");
    assert_eq!(s.outcomes().iter().filter(|outcome| *outcome == "lost").count(), 2);
}

#[test]
fn a_crash_inside_a_landing_lands_the_task_once() {
    let s = Sandbox::new();
    job(&s, "a b", "", &format!("{TOGETHER}; {WORK}"));
    hook(&s, "post-commit", "[ -e $SCRATCH/hanging ] || hang");
    let run = s.spawn("run");
    s.wait_for_mark("hanging");
    run.kill();

    s.loopctl("run").exits(DONE);

    assert_eq!((s.starts(), git(&s, "rev-list --count HEAD..loopctl/job")), (2, "2".into()));
    assert_the_branch_never_failed(&s, "test -e $LOOPCTL_TASK");
}

#[test]
fn a_usage_limit_holds_back_every_slot() {
    let s = Sandbox::new();
    job(&s, "a b c d", "agent.cli = 'claude'", "");
    s.program(
        "claude",
        &format!(
            "{TOGETHER}; [ $LOOPCTL_TASK = b ] || claude_limit $(($(date +%s) + 3600)); await go; {WORK}; claude_ok"
        ),
    );
    let run = s.spawn("run");
    run.wait_for_log("limit");
    s.release("go");

    let status = s.wait_for_status("job", "the wait", |status| status["owner"].is_null() && !status["wait"].is_null());

    assert_eq!((s.starts(), status["running"].clone()), (2, json!([])));
    run.kill();
    s.program("claude", &format!("{WORK}; claude_ok"));
    s.loopctl_at("+2h", "run").exits(DONE);
    assert_eq!(s.starts(), 5);
}

#[test]
fn a_clean_merge_needs_no_second_review_and_rejected_work_does_not_land() {
    let s = Sandbox::new();
    let review =
        "echo $LOOPCTL_TASK >> $SCRATCH/reviews; if [ $LOOPCTL_TASK = c ]; then v=NEEDS_WORK; else v=SHIP; fi; echo $v";
    s.write_executable("../bin/reviewer", &waiting_script(&format!("cat > /dev/null; {review}")));
    job(&s, "a b c", "review.command = ['reviewer']\ntasks.max_attempts = 1", &format!("{TOGETHER}; {WORK}"));

    s.loopctl("run").exits(BLOCKED);

    assert_eq!(s.sh("sort $SCRATCH/reviews").stdout, "a\nb\nc\n");
    assert_eq!(files_on(&s, "loopctl/job"), "PLAN.md a b loop.toml");
}

#[test]
fn a_task_that_edits_a_protected_file_never_lands() {
    let s = Sandbox::new();
    s.write("test.sh", "true\n");
    job(
        &s,
        "a b",
        "stop = { glob = 'a', protect = ['test.sh'] }",
        &format!(
            "{TOGETHER}; [ $LOOPCTL_TASK = a ] || echo exit >> test.sh; [ $LOOPCTL_TASK = b -a $N -le 2 ] || {WORK}"
        ),
    );

    s.loopctl("run").exits(BLOCKED);
    s.loopctl("resume").exits(0);
    s.loopctl("run").exits(BLOCKED);

    assert_eq!((states(&s), git(&s, "show loopctl/job:test.sh")), ("a:done b:blocked".into(), "true".into()));
}

#[test]
fn sandboxed_agents_commit_in_their_slots() {
    let s = Sandbox::new();
    job(
        &s,
        "a b c",
        "sandbox.write = ['../scratch']",
        &format!("{TOGETHER}; {WORK}; git add -A; git commit -qm Mine || rm $LOOPCTL_TASK"),
    );

    s.loopctl("run").exits(DONE);

    assert_eq!((s.starts(), files_on(&s, "loopctl/job")), (3, "PLAN.md a b c loop.toml".into()));
}
