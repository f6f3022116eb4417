//! The morning's choices: to merge or not, `land --done`, a conflict for the agent, and `redo`.

use crate::git::{files_on, git};
use crate::plans::{WORK, plan, states};
use crate::questions::{question, settle};
use crate::support::*;

/// Done, in a worktree, with `greeting` changed. Later attempts do `later`.
fn finished(s: &Sandbox, later: &str) {
    s.write("greeting", "hi\n");
    s.job("stop.command = 'grep -q hello greeting'\ngit.worktree = true");
    s.agent(&format!(
        "if [ $N != 1 ]; then {later}; exit; fi; echo hello > greeting; echo x > debug_tmp.py; echo 'WARNING: French is untested.'"
    ));
    s.git_init();
    s.loopctl("run").exits(DONE).says("Ready to merge").says("French is untested").says("2 files");
}

#[test]
fn the_report_opens_with_whether_to_merge_and_what_to_read() {
    let s = Sandbox::new();
    finished(&s, ":");

    let report = s.loopctl("report").exits(0).stdout;
    let places =
        ["Ready to merge", "French is untested", "may be left over: debug_tmp.py", "+1 -1"].map(|it| report.find(it));
    assert!(places[0].is_some() && places.is_sorted(), "{report}");
    assert_omits(&report, "timeline");
    s.loopctl("report --full").says("timeline");

    s.sh("echo x > other && git add other && git commit -qm Other").exits(0);
    s.loopctl("report").says("Ready to merge").says("moved on by 1 commit");
    assert_omits(&s.loopctl("diff"), "other");
    s.sh("echo hey > greeting && git commit -qam Hey").exits(0);
    s.loopctl("report").says("Not ready to merge").says("conflicts in greeting");
    assert_eq!(s.loopctl("report --json").json()["morning"]["ready"], false);
}

on_both_ledgers!(redo_makes_one_more_change_although_the_check_holds);
fn redo_makes_one_more_change_although_the_check_holds(s: Sandbox) {
    finished(&s, "case $N in 2) ;; 3) echo broken > greeting ;; *) echo hello > greeting; rm debug_tmp.py ;; esac");

    s.sh("loopctl redo --text 'Drop the `debug` file.'").exits(0);
    s.loopctl("land").exits(REFUSED).says("still to be done");
    s.loopctl("run").exits(DONE);

    (2..=4).for_each(|n| assert_mentions(&s.prompt(n), "Drop the `debug` file."));
    s.loopctl("diff").says("+hello");
    s.loopctl("land").exits(0);
    assert_eq!((s.read("greeting").as_str(), s.path("debug_tmp.py").exists()), ("hello\n", false));
}

#[test]
fn redo_after_land_starts_from_what_the_user_has() {
    let s = Sandbox::new();
    finished(&s, "cp other more");
    s.loopctl("land").exits(0);
    s.sh("echo x > other && git add other && git commit -qm Other").exits(0);

    s.loopctl("redo --text More.").exits(0);
    s.loopctl("run").exits(DONE);
    s.loopctl("land").exits(0);

    assert_eq!(s.read("more"), "x\n");
}

#[test]
fn redo_of_a_task_reaches_that_task_alone() {
    for parallel in [1, 2] {
        let s = Sandbox::new();
        plan(&s, "- [ ] a\n- [ ] b\n", &format!("git.worktree = true\ntasks.parallel = {parallel}"));
        s.agent("echo $N > $LOOPCTL_TASK");
        s.git_init();
        s.loopctl("run").exits(DONE);
        s.loopctl("redo job c --text Again.").exits(REFUSED).says("no task");

        s.loopctl("redo a --text Again.").exits(0);
        s.loopctl("run").exits(DONE);

        assert_eq!((git(&s, "show loopctl/job:a").trim(), s.starts()), ("3", 3));
        assert_mentions(&s.prompt(3), "Again.");
    }
}

#[test]
fn a_conflict_goes_to_the_agent_and_the_result_is_checked() {
    for answer in ["resolve", "dismiss"] {
        let s = Sandbox::new();
        finished(&s, "case $N in 2) echo hey > greeting ;; *) echo hello, hey > greeting ;; esac");
        s.sh("echo hey > greeting; echo x > mine; git add -A; git commit -qm Hey").exits(0);
        s.loopctl("land").exits(FAILED).says("loopctl answer job resolve");

        settle(&s, &question(&s, "conflict", "resolve dismiss"), answer);

        if answer == "dismiss" {
            assert_eq!((s.status()["state"].clone(), s.starts()), (json!("done"), 1));
            continue;
        }
        s.loopctl("run").exits(DONE).says("Ready to merge");
        assert_mentions(&s.prompt(2), "conflicts in greeting");
        s.loopctl("land").exits(0);
        assert_eq!((s.read("greeting").as_str(), s.read("mine").as_str()), ("hello, hey\n", "x\n"));
    }
}

#[test]
fn finished_tasks_land_while_another_waits() {
    let s = Sandbox::new();
    plan(&s, "- [ ] a\n- [ ] b\n- [ ] c\n", "git.worktree = true");
    s.agent(&format!("if [ $N = 2 ]; then echo half > half; echo 'NEEDS_HUMAN: how?'; else {WORK}; fi"));
    s.git_init();
    s.loopctl("run").exits(BLOCKED).says("loopctl land job --done");
    s.loopctl("land").exits(FAILED).says("--done");

    s.loopctl("land --done").exits(0);
    assert_eq!(
        (files_on(&s, "HEAD").as_str(), s.read("PLAN.md").as_str()),
        ("PLAN.md a c loop.toml", "- [x] a\n- [ ] b\n- [x] c\n")
    );

    s.loopctl("answer --text So.").exits(0);
    s.loopctl("run").exits(DONE);
    s.loopctl("land").exits(0);
    assert_eq!(files_on(&s, "HEAD"), "PLAN.md a b c half loop.toml");
}

#[test]
fn an_edit_to_the_checkouts_plan_reaches_the_job() {
    for then in ["", "git commit -qam More"] {
        let s = Sandbox::new();
        plan(&s, "- [ ] a\n- [ ] b\n", "git.worktree = true");
        s.agent(WORK);
        s.git_init();
        s.loopctl("tick").exits(0);

        s.sh(&format!("printf -- '  In capitals.\\n- [ ] c\\n' >> PLAN.md; {then}")).exits(0);
        s.loopctl("run").exits(DONE);

        assert_eq!(states(&s), "a:done b:done c:done");
        assert_mentions(&s.prompt(2), "In capitals.");
        s.loopctl("land").exits(0);
        assert_eq!(s.read("PLAN.md"), "- [x] a\n- [x] b\n  In capitals.\n- [x] c\n");
    }
}

#[test]
fn a_one_liner_that_made_no_attempt_leaves_no_job() {
    let s = Sandbox::new();
    s.program("claude", "claude_ok");

    s.loopctl("run -p Work --until no-such-program").exits(FAILED);
    s.loopctl("run -p Work --until true").exits(DONE).says("no job is kept");

    assert_eq!(s.loopctl("status --json").json(), json!([]));
}

#[test]
fn a_plain_commands_json_is_readable() {
    let s = Sandbox::new();
    s.job("");
    s.agent("claude_says 'I will look.'; claude_runs 'ls -l' 'total 0'; touch DONE");
    s.loopctl("run").exits(DONE);

    assert_omits(&s.loopctl("logs --pretty").says("I will look.").says("ls -l"), "\"type\"");
}

#[test]
fn a_redo_that_was_cut_short_is_not_done_and_can_be_withdrawn() {
    for ending in ["exit 1", "echo 'NEEDS_HUMAN: how?'"] {
        let s = Sandbox::new();
        finished(&s, &format!("echo half > half; {ending}"));
        s.loopctl("redo --text More.").exits(0);
        assert!([STUCK, BLOCKED].contains(&s.loopctl("run").code));
        s.loopctl("land").exits(REFUSED);

        s.loopctl("answer dismiss").exits(0);

        s.loopctl("run").exits(DONE);
        s.loopctl("land").exits(0);
        assert_eq!((s.read("greeting").as_str(), s.exists("half")), ("hello\n", false));
    }
}

#[test]
fn a_conflict_without_markers_needs_an_attempt_that_ends_well() {
    let s = Sandbox::new();
    finished(&s, "[ $N != 2 ]");
    s.sh("git rm -q greeting; git commit -qm Gone").exits(0);
    s.loopctl("land").exits(FAILED);
    s.loopctl("answer resolve").exits(0);

    s.loopctl("run").exits(DONE).says("conflicts with master in greeting");

    assert_eq!(s.starts(), 3);
}

#[test]
fn a_landed_task_that_is_open_again_neither_lands_nor_is_skipped_past_its_verify() {
    let s = Sandbox::new();
    plan(&s, "- [ ] a\n- [ ] b\n", "git.worktree = true");
    s.agent(&format!("case $N in 1) {WORK} ;; 2) {WORK}; rm a ;; *) echo 'NEEDS_HUMAN: which?' ;; esac"));
    s.git_init();
    s.loopctl("run").exits(BLOCKED);

    s.loopctl("land --done").exits(FAILED).says("task a is open again");
    s.loopctl("answer skip").exits(0);

    s.loopctl("run").exits(BLOCKED);
}

#[test]
fn a_title_that_changes_during_an_attempt_reaches_its_task_and_the_report() {
    let s = Sandbox::new();
    plan(&s, "- [ ] T1: a\n- [ ] T2: add three\n", "git.worktree = true");
    s.agent(&format!("[ $N != 1 ] || {{ mark begun; await edited; }}; {WORK}"));
    s.git_init();
    let run = s.spawn("run");
    s.wait_for_mark("begun");

    s.write("PLAN.md", "- [ ] T1: a\n- [ ] T2: add thirty\n");
    s.release("edited");

    run.wait().exits(DONE).says("earlier title too");
    ["add three", "add thirty"].iter().for_each(|words| assert_mentions(&s.prompt(2), words));
}
