//! An agent's commits in a worktree are drafts. A change lands as one commit that loopctl makes.

use crate::git::{add_remote, files_on, git, hook, worktree};
use crate::support::*;

fn job(agent: &str) -> Sandbox {
    let s = Sandbox::new();
    s.job("git = { worktree = true, push = true }");
    s.agent(agent);
    s.git_init();
    add_remote(&s);
    s
}

fn pushed_messages(s: &Sandbox) -> String {
    git(s, "log --format=%B HEAD..origin/loopctl/job")
}

fn pushed_commits(s: &Sandbox) -> String {
    git(s, "rev-list --count HEAD..origin/loopctl/job")
}

#[test]
fn several_commits_land_as_one_that_names_them_and_has_been_through_the_hooks() {
    let s =
        job("touch wrong; git add -A; git commit -qnm 'Try one way'; git mv wrong DONE; git commit -qnm 'Try another'");
    hook(&s, "pre-commit", "echo >> $SCRATCH/hooked");

    s.loopctl("run").exits(DONE);

    assert_eq!((pushed_commits(&s).as_str(), s.scratch("hooked").len()), ("1", 1));
    assert_mentions(&pushed_messages(&s), "Try one way");
    assert_mentions(&pushed_messages(&s), "Try another");
    assert_eq!(git(&s, "rev-list origin/loopctl/job -- wrong"), "");
}

#[test]
fn a_lone_commit_keeps_its_message() {
    let s = job("touch DONE; git add -A; git commit -qm 'Mend it' -m 'It was off by one.'");

    s.loopctl("run").exits(DONE);

    assert!(pushed_messages(&s).starts_with("Mend it\n\nIt was off by one."), "{}", pushed_messages(&s));
}

#[test]
fn commits_on_a_side_branch_of_the_agents_own_are_drafts_too() {
    let s = job(
        "git checkout -qb side; touch wrong; git add -A; git commit -qm Wrong; git mv wrong DONE; git commit -qm Right
                 git checkout -q loopctl/job; git merge -q --no-ff side -m Merge",
    );

    s.loopctl("run").exits(DONE);

    assert_eq!((pushed_commits(&s), git(&s, "rev-list origin/loopctl/job -- wrong")), ("1".into(), String::new()));
}

#[test]
fn a_change_that_merges_a_persons_branch_keeps_it_as_a_second_parent() {
    let s = job("touch DONE; git add -A; git commit -qm Work; git merge -q theirs -m Merge");
    s.sh("git checkout -qb theirs; touch theirs; git add theirs; git commit -qm Theirs; git checkout -q -").exits(0);

    s.loopctl("run").exits(DONE);

    assert_eq!(git(&s, "rev-parse origin/loopctl/job^1 origin/loopctl/job^2"), git(&s, "rev-parse HEAD heads/theirs"));
    assert_eq!(files_on(&s, "origin/loopctl/job"), "DONE loop.toml theirs");
}

#[test]
fn the_drafts_trailers_are_kept_for_a_hook_that_asks_for_them() {
    let s = job("for file in one DONE; do touch $file; git add $file; git commit -qsm \"Add $file\"; done");
    hook(&s, "commit-msg", "grep -q ^Signed-off-by $1");

    s.loopctl("run").exits(DONE);

    assert_eq!((s.starts(), pushed_messages(&s).matches("Signed-off-by").count()), (1, 1));
}

#[test]
fn a_persons_commit_that_an_agent_resets_away_is_not_undone_by_the_landing() {
    let s = job(
        "case $N in 2) git reset -q --hard HEAD~ ;; 3) git checkout 'HEAD@{1}' -- theirs ;; esac; [ $N = 1 ] || touch DONE",
    );
    s.loopctl("tick").exits(0);
    s.sh(&format!("cd {}; touch theirs; git add theirs; git commit -qm Theirs", worktree(&s))).exits(0);

    s.loopctl("run").exits(DONE);

    assert_mentions(&s.prompt(3), "has lost what the commit");
    assert_eq!(files_on(&s, "origin/loopctl/job"), "DONE loop.toml theirs");
}
