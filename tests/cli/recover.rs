//! `loopctl recover`: back to the tree before an attempt, with nothing lost.

use crate::git::git;
use crate::plans::{WORK, plan, states, worked_on};
use crate::support::*;

/// HEAD, and every file with its content.
fn tree(s: &Sandbox) -> String {
    s.sh("git rev-parse HEAD; git status --short; grep -r --exclude-dir=.git '' . | sort").exits(0).stdout
}

/// Gives the tree as it stood before each of two attempts, of which the second makes a mess.
fn two_attempts(s: &Sandbox) -> [String; 2] {
    s.job("");
    s.agent(
        "echo $N >> code
        [ $N = 1 ] || { git commit -qm Mess code; rm mine tracked; mkdir -p new/deep; echo junk > 'new/deep/a file'; }",
    );
    s.write("code", "0\n");
    s.write("tracked", "tracked\n");
    s.write(".gitignore", "ignored\n");
    s.git_init();
    s.write("mine", "untracked\n");
    s.write("ignored", "ignored\n");
    [(); 2].map(|()| {
        let before = tree(s);
        s.loopctl("tick").exits(0);
        before
    })
}

#[test]
fn it_names_the_files_that_git_overlooks_since_it_cannot_restore_them() {
    let s = Sandbox::new();
    s.job("");
    s.write("local.conf", "shared\n");
    s.agent("echo theirs > local.conf");
    s.git_init();
    s.sh("git update-index --skip-worktree local.conf").exits(0);
    s.loopctl("tick").exits(0);

    s.loopctl("recover job --yes").exits(0).says("not to look at local.conf");
}

on_both_ledgers!(it_goes_back_one_attempt_and_the_printed_line_undoes_that);
fn it_goes_back_one_attempt_and_the_printed_line_undoes_that(s: Sandbox) {
    let [_, before] = two_attempts(&s);
    let after = tree(&s);

    let output = s.loopctl("recover job --yes").exits(0);
    assert_eq!(tree(&s), before);
    assert!(!s.exists("new"));

    s.sh(output.stdout.lines().last().unwrap()).exits(0);
    assert_eq!(tree(&s), after);
}

#[test]
fn it_goes_back_to_before_any_attempt() {
    let s = Sandbox::new();
    let [first, _] = two_attempts(&s);

    let recovered = s.loopctl("recover job --to 1 --yes --json").exits(0).json();

    assert_eq!(tree(&s), first);
    assert_eq!(git(&s, &format!("show '{}:new/deep/a file'", recovered["saved_as"].as_str().unwrap())), "junk");
    s.loopctl("recover job --to 1").exits(0).says("nothing of attempt 1");
    s.loopctl("recover job --to 9 --yes").exits(REFUSED).says("no attempt 9");
}

#[test]
fn it_shows_what_would_go_and_changes_nothing_without_a_yes() {
    let s = Sandbox::new();
    let [before, _] = two_attempts(&s);
    let after = tree(&s);
    let answering = |answer: &str| s.sh(&format!("echo {answer} | script -qec 'loopctl recover job --to 1' /dev/null"));

    let shown = s.loopctl("recover job").exits(REFUSED).says("--yes");
    shown.says("Mess").says("delete new/deep/a file").says("bring back mine").says("revert code");
    answering("n").exits(REFUSED);
    assert_eq!(tree(&s), after);

    answering("y").exits(0);
    assert_eq!(tree(&s), before);
}

#[test]
fn tasks_whose_work_it_takes_back_are_open_again() {
    let s = Sandbox::new();
    plan(&s, "- [ ] a\n- [ ] b\n", "git.worktree = true");
    s.agent(WORK);
    s.git_init();
    s.loopctl("run").exits(DONE);

    s.loopctl("recover job --yes").exits(0).says("loopctl reopen job");

    assert_eq!(states(&s), "a:done b:todo");
    assert_eq!(git(&s, "log --format=%s loopctl/job"), "a\nstart");
    s.loopctl("run").exits(BLOCKED).says("no longer holds");
    s.loopctl("reopen job").exits(0);
    s.loopctl("run").exits(DONE);
    assert_eq!(worked_on(&s), ["a", "b", "b"]);
}

#[test]
fn it_refuses_on_another_branch() {
    let s = Sandbox::new();
    two_attempts(&s);
    git(&s, "switch -qc other");
    let after = tree(&s);

    s.loopctl("recover job --yes").exits(REFUSED).says("another branch");

    assert_eq!(tree(&s), after);
}

#[test]
fn it_refuses_while_an_agent_works() {
    let s = Sandbox::new();
    s.job("");
    s.agent("touch draft; hang");
    s.git_init();
    let _run = s.spawn("run");
    s.wait_for_mark("hanging");

    s.loopctl("recover job --yes").exits(REFUSED).says("at work");

    assert!(s.exists("draft"));
}

#[test]
fn it_refuses_outside_git() {
    let s = Sandbox::new();
    s.job("");
    s.agent("touch DONE");
    s.loopctl("run").exits(DONE);

    s.loopctl("recover job --yes").exits(REFUSED).says("git repository");
}
