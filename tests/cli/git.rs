//! `[git]`, `setup`, and what becomes of a blocked task's work.

use crate::plans::{WORK, plan, states, task};
use crate::support::*;

pub fn git(s: &Sandbox, arguments: &str) -> String {
    s.sh(&format!("git {arguments}")).exits(0).stdout.trim_end().to_owned()
}

pub fn saved_as(s: &Sandbox, id: &str) -> String {
    task(s, id)["saved_as"].as_str().expect("a ref").to_owned()
}

pub fn add_remote(s: &Sandbox) {
    s.sh("git init -q --bare ../remote && git remote add origin \"$PWD/../remote\"").exits(0);
}

/// The files on a branch, separated by spaces. `git` may start with `-C ../remote`.
pub fn files_on(s: &Sandbox, git_and_branch: &str) -> String {
    let (at, branch) = git_and_branch.rsplit_once(' ').unwrap_or(("", git_and_branch));
    s.sh(&format!("git {at} ls-tree -r --name-only {branch} || true"))
        .stdout
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
}

/// A hook of the user's repository. It can use `mark` and `await`, as an agent can.
pub fn hook(s: &Sandbox, name: &str, script: &str) {
    s.write_executable(&format!(".git/hooks/{name}"), &waiting_script(script));
}

pub fn waiting_script(script: &str) -> String {
    let helpers = include_str!("support/agent.sh").split_once("# Tells the test").unwrap().1;
    format!("#!/bin/sh\n# Tells the test{helpers}\n{script}\n")
}

/// The submodule `library`, with the file `code`.
pub fn add_submodule(s: &Sandbox) {
    s.sh("git config --global protocol.file.allow always; git init -q ../library; cd ../library
          echo old > code; git add code; git commit -qm Library
          cd ../job; git submodule -q add \"$PWD/../library\" library; git commit -qm 'Add the library'")
        .exits(0);
}

pub fn worktree(s: &Sandbox) -> String {
    git(s, "worktree list --porcelain").lines().filter_map(|line| line.strip_prefix("worktree ")).nth(1).unwrap().into()
}

#[test]
fn a_worktree_leaves_the_checkout_alone() {
    let s = Sandbox::new();
    s.write("mine", "committed\n");
    s.git_init();
    s.write("mine", "edited\n");
    plan(&s, "- [ ] a\n- [ ] b\n", "git.worktree = true");
    s.agent(&format!("{WORK}; echo thought >> NOTES.md"));
    let before = git(&s, "status --short --branch");

    s.loopctl("run").exits(DONE);

    assert_eq!(git(&s, "status --short --branch"), before);
    assert_eq!(s.read("PLAN.md"), "- [ ] a\n- [ ] b\n");
    assert_eq!(git(&s, "log --format=%s loopctl/job"), "b\na\nstart");
    assert_eq!(git(&s, "diff --name-only HEAD loopctl/job"), "PLAN.md\na\nb");
    assert_eq!(git(&s, "show loopctl/job:PLAN.md"), "- [x] a\n- [x] b");
    assert_has(&task(&s, "b"), json!({"commits": [git(&s, "log -1 --format='%H %s' loopctl/job")]}));
}

#[test]
fn setup_runs_in_the_worktree_once_a_round_and_again_when_the_worktree_is_lost() {
    let s = Sandbox::new();
    plan(&s, "- [ ] a\n- [ ] b\n- [ ] c\n", "git.worktree = true\nsetup = 'touch tools; pwd >> \"$SCRATCH/setups\"'");
    s.write(".gitignore", "tools\n");
    s.agent(&format!("test -e tools && {WORK}"));
    s.git_init();

    s.loopctl("tick").exits(0);
    s.loopctl("tick").exits(0);
    let worktree = s.scratch("setups");
    assert_eq!(worktree.lines().count(), 1);
    assert!(!s.exists("tools"));
    std::fs::remove_dir_all(worktree.trim()).unwrap();
    s.loopctl("run").exits(DONE);

    assert_eq!(s.scratch("setups").lines().count(), 2);
    assert_eq!(git(&s, "log --format=%s loopctl/job"), "c\nb\na\nstart");
}

#[test]
fn a_failing_setup_starts_no_agent() {
    let s = Sandbox::new();
    plan(&s, "- [ ] a\n", "setup = 'echo no registry; exit 1'");
    s.agent(WORK);

    s.loopctl("run").exits(FAILED).says("no registry");

    assert_eq!(s.starts(), 0);
}

#[test]
fn what_is_approved_is_the_plan_as_the_checkout_has_it() {
    let s = Sandbox::new();
    plan(&s, "- [ ] a\n", "git.worktree = true\ntasks.approve = true");
    s.agent(WORK);
    s.git_init();
    s.loopctl("tick").exits(0);

    s.write("PLAN.md", "- [ ] b\n");

    s.loopctl("approve job").exits(0);
    s.loopctl("run").exits(DONE);
    assert_eq!(states(&s), "b:done");
}

#[test]
fn require_commit_counts_only_committed_work() {
    let s = Sandbox::new();
    plan(&s, "- [ ] a\n", "git.require_commit = true");
    s.agent(&format!("{WORK}; [ $N = 1 ] || {{ git add a; git commit -qm 'Add a'; }}"));
    s.git_init();
    let start = git(&s, "rev-parse HEAD");

    s.loopctl("run").exits(DONE);

    assert_mentions(&s.prompt(2), "the work is not committed");
    let end = git(&s, "rev-parse HEAD");
    assert_has(
        &s.history(),
        json!([{"head_before": start, "head_after": start}, {"head_before": start, "head_after": end}]),
    );
}

#[test]
fn without_tasks_require_commit_makes_uncommitted_changes_a_stall() {
    let s = Sandbox::new();
    s.job("git.require_commit = true\nlimits.max_stalled = 2");
    s.agent("echo $N >> draft");
    s.git_init();

    s.loopctl("run").exits(STUCK);
}

#[test]
fn a_blocked_tasks_work_is_saved_and_neither_fails_the_next_task_nor_is_pushed() {
    let s = Sandbox::new();
    plan(
        &s,
        "- [ ] a\n- [ ] b\n",
        r#"git.push = true
        tasks = { max_attempts = 1, verify = 'test -e "$LOOPCTL_TASK" && ! test -e broken' }"#,
    );
    s.agent(&format!(
        "{WORK}; [ $N != 1 ] || {{ touch broken; echo more >> mine; }}; git add ?; git commit -qm $LOOPCTL_TASK; echo $N >> NOTES.md"
    ));
    s.git_init();
    add_remote(&s);
    s.write("mine", "uncommitted\n");

    s.loopctl("run").exits(BLOCKED);

    assert_eq!(states(&s), "a:blocked b:done");
    assert_eq!(git(&s, "-C ../remote log --all --format=%s"), "b\nstart");
    assert_eq!((s.read("mine"), s.read("NOTES.md")), ("uncommitted\n".into(), "1\n2\n".into()));
    let saved = saved_as(&s, "a");
    assert_eq!(git(&s, &format!("show {saved}:a {saved}:broken {saved}:mine")), "work\nuncommitted\nmore");
}

#[test]
fn unfinished_work_is_not_pushed() {
    let s = Sandbox::new();
    s.job("git = { push = true, worktree = true }\nlimits.max_iterations = 1");
    s.agent("if [ $N = 1 ]; then git commit -q --allow-empty -m Draft; else touch DONE; fi");
    s.git_init();
    add_remote(&s);

    s.loopctl("run").exits(EXHAUSTED);
    assert_eq!(git(&s, "ls-remote origin"), "");

    s.loopctl("reopen job").exits(0);
    s.loopctl("run").exits(DONE);
    assert_eq!(git(&s, "-C ../remote log --format=%s loopctl/job"), "Draft\nstart");
}

#[test]
fn a_job_is_not_done_until_its_push_has_succeeded() {
    let s = Sandbox::new();
    plan(&s, "- [ ] a\n", "git = { push = true, worktree = true }");
    s.agent(WORK);
    s.git_init();

    s.loopctl("tick").exits(0).says("could not be delivered");
    assert_eq!(s.status()["state"], "active");

    add_remote(&s);
    s.loopctl("run").exits(DONE);
    assert_eq!((s.starts(), git(&s, "-C ../remote show loopctl/job:a")), (1, "work".into()));
}

#[test]
fn shelving_moves_no_other_branch_and_deletes_no_ignored_file() {
    let s = Sandbox::new();
    plan(&s, "- [ ] a\n", "tasks.max_attempts = 1");
    s.write(".gitignore", "data\n");
    s.write("data", "precious\n");
    s.git_init();
    s.sh("git switch -qc other && git commit -q --allow-empty -m Theirs && git switch -q -").exits(0);
    s.agent("git switch -q other; echo build > .gitignore");
    let before = git(&s, "status --short --branch");

    s.loopctl("run").exits(BLOCKED);

    assert_eq!(git(&s, "status --short --branch"), before);
    assert_eq!(git(&s, "log -1 --format=%s other"), "Theirs");
    assert_eq!(s.read("data"), "precious\n");
}

#[test]
fn a_blocked_first_commit_leaves_the_branch() {
    let s = Sandbox::new();
    plan(&s, "- [ ] a\n", "tasks.max_attempts = 1");
    s.agent("touch broken; git add broken; git commit -qm Broken");
    git(&s, "init -q");

    s.loopctl("run").exits(BLOCKED);

    assert_eq!(git(&s, "branch"), "");
    assert_eq!(git(&s, "status --short"), "?? PLAN.md\n?? loop.toml");
    assert_eq!(git(&s, &format!("log -1 --format=%s {}^", saved_as(&s, "a"))), "Broken");
}

#[test]
fn a_ref_left_by_another_ledger_does_not_stand_in_for_new_work() {
    let mut s = Sandbox::new();
    plan(&s, "- [ ] a\n", "tasks.max_attempts = 1");
    s.agent("echo $N > draft");
    s.git_init();
    s.loopctl("run").exits(BLOCKED);
    let first = saved_as(&s, "a");

    git(&s, "commit -q --allow-empty -m Later");
    s.set_env("XDG_STATE_HOME", &s.path("../other-state").display().to_string());
    s.loopctl("run").exits(BLOCKED);

    assert_eq!(git(&s, &format!("show {first}:draft {}:draft", saved_as(&s, "a"))), "1\n2");
}
