//! `land` and `rm`: a job's branch reaches yours only once its check has passed on the merged tree.

use crate::git::{files_on, git};
use crate::plans::{WORK, plan};
use crate::support::*;

fn finished_job(check: &str) -> Sandbox {
    let s = Sandbox::new();
    s.job(&format!("stop.command = '{check}'\ngit.worktree = true"));
    s.agent("echo agent > DONE; echo tried > NOTES.md");
    s.git_init();
    s.loopctl("run").exits(DONE).says("loopctl land job").says("loopctl/job");
    s
}

#[track_caller]
fn assert_changes_nothing(s: &Sandbox, code: i32, words: &str) {
    let world = || s.sh("git status --short; git for-each-ref refs/heads; git worktree list; git diff").stdout;
    let before = world();
    s.loopctl("land").exits(code).says(words);
    assert_eq!(world(), before);
}

#[test]
fn the_branch_is_merged_beside_your_own_commits_and_the_worktree_goes() {
    let s = finished_job("test -e DONE");
    s.sh("echo mine > mine; git add mine; git commit -qm mine; echo draft > draft").exits(0);

    let landed = s.loopctl("land --json").exits(0).json();

    assert_eq!(files_on(&s, "HEAD"), "DONE loop.toml mine");
    assert_eq!((s.read("DONE"), s.read("draft")), ("agent\n".into(), "draft\n".into()));
    assert_eq!(git(&s, "worktree list").lines().count(), 1);
    assert_eq!(git(&s, &format!("show {}:NOTES.md", landed["saved_as"].as_str().unwrap())), "tried");
    assert_has(&s.status(), json!({ "next_command": "loopctl report job" }));
    s.loopctl("diff").exits(0).says("+agent");
}

#[test]
fn a_conflict_changes_nothing() {
    let s = finished_job("test -e DONE");
    s.sh("echo mine > DONE; git add DONE; git commit -qm mine").exits(0);

    assert_changes_nothing(&s, FAILED, "conflict in DONE");
}

#[test]
fn a_check_that_fails_only_on_the_merged_tree_changes_nothing() {
    let s = finished_job("test -e DONE && ! test -e mine");
    s.sh("touch mine; git add mine; git commit -qm mine").exits(0);

    assert_changes_nothing(&s, FAILED, "does not pass on the merged tree");
}

#[test]
fn a_new_round_after_a_merge_is_measured_on_your_head() {
    for merge in ["loopctl land", "git merge -q loopctl/job"] {
        let s = finished_job("test -e DONE");
        s.sh(&format!("{merge} && git rm -q DONE && touch mine && git add mine && git commit -qm Undone")).exits(0);

        s.loopctl("reopen").exits(0);
        s.loopctl("run").exits(DONE);

        assert_eq!((s.starts(), files_on(&s, "loopctl/job")), (2, "DONE loop.toml mine".into()), "{merge}");
    }
}

#[test]
fn ignored_files_outlive_the_worktree_and_caches_do_not() {
    let s = Sandbox::new();
    s.job("git.worktree = true");
    s.write(".gitignore", "out/\n*.log\n");
    s.agent("mkdir -p out/cache; echo weights > out/model; touch out/cache/CACHEDIR.TAG run.log DONE");
    s.git_init();
    s.loopctl("run").exits(DONE);

    let landed = s.loopctl("land --json").exits(0).json();
    s.loopctl("rm --yes").exits(0).says("ignored files");

    let kept = s.sh(&format!("cd {} && find . -type f | sort && cat out/model", landed["set_aside"][0])).stdout;
    assert_eq!(kept, "./out/model\n./run.log\nweights\n");
}

#[test]
fn a_job_that_landed_nothing_is_not_said_to_be_merged() {
    let s = Sandbox::new();
    plan(&s, "- [ ] a\n", "git.worktree = true\ntasks.max_attempts = 1");
    s.agent("true");
    s.git_init();
    s.loopctl("run").exits(BLOCKED);

    assert_changes_nothing(&s, REFUSED, "has nothing to land");
}

#[test]
fn a_task_that_the_job_never_saw_is_named() {
    let s = Sandbox::new();
    plan(&s, "- [ ] a\n\nSome\n\nwords.\n", "git.worktree = true");
    s.agent(WORK);
    s.git_init();
    s.loopctl("run").exits(DONE);
    s.sh("echo '- [ ] b' >> PLAN.md; git commit -qam More").exits(0);

    s.loopctl("land").exits(0).says("your plan also has b");

    s.loopctl("reopen").exits(0);
    s.loopctl("run").exits(DONE).says("2 of 2 tasks");
    assert_eq!(s.starts(), 2);
}

#[test]
fn what_you_have_not_committed_is_named_when_the_worktree_is_made() {
    let s = Sandbox::new();
    s.job("git.worktree = true");
    s.agent("touch DONE");
    s.git_init();
    s.write("new_test.sh", "false");

    s.loopctl("run").exits(DONE).says("lacks what you have not committed: new_test.sh");
}

#[test]
fn a_failing_test_that_you_have_not_committed_is_no_reason_to_be_done() {
    let s = Sandbox::new();
    s.job("git.worktree = true\nstop.command = 'for test in tests/*; do sh $test || exit 1; done'");
    s.agent("touch DONE");
    s.write("tests/old", "true");
    s.git_init();
    s.write("tests/new", "test -e DONE");

    s.loopctl("run").exits(FAILED).says("demands more with tests/new, which you have not committed");
    assert_eq!(s.starts(), 0);

    s.sh("git add tests; git commit -qm Test").exits(0);
    s.loopctl("run").exits(DONE);
    s.sh("git cat-file -e loopctl/job:DONE").exits(0);
}

#[test]
fn a_failing_test_that_you_have_not_committed_is_not_left_out_of_a_job_with_others() {
    let s = crate::doubts::job(crate::doubts::CHECK, "git.worktree = true", crate::doubts::FIX);
    s.git_init();
    s.sh("printf '    def test_volume(self): shapes.volume\\n' >> tests/test_shapes.py").exits(0);
    s.loopctl("run").exits(FAILED).says("demands more with tests/test_shapes.py");

    s.sh("git stash -q; sed -i '/144/a\\        self.assertEqual(shapes.area(3), 9)' tests/test_shapes.py").exits(0);
    s.loopctl("run").exits(FAILED).says("demands more with tests/test_shapes.py");

    s.sh("git stash -q; echo 'half done' >> shapes.py; echo '# A note' >> tests/test_shapes.py").exits(0);
    s.loopctl("run").exits(DONE);
}

#[test]
fn an_uncommitted_test_that_passes_with_your_uncommitted_code_is_no_matter() {
    let s = crate::doubts::job(crate::doubts::CHECK, "git.worktree = true", crate::doubts::FIX);
    s.git_init();
    s.sh("echo volume = 1 >> shapes.py; printf '    def test_volume(self): shapes.volume\\n' >> tests/test_shapes.py")
        .exits(0);

    s.loopctl("run").exits(DONE);
}

#[test]
fn both_passes_count_where_the_check_writes_a_file() {
    let s = Sandbox::new();
    s.job("stop.command = 'date +%N > last-run; test -e DONE'\ngit.worktree = true");
    s.agent("touch DONE");
    s.git_init();

    s.loopctl("run").exits(DONE);

    s.loopctl("report --full").says("2 times in a row");
}

#[test]
fn what_you_have_not_committed_is_no_matter_if_the_check_passes_with_it() {
    let s = Sandbox::new();
    s.job("git.worktree = true\nstop.command = 'true'");
    s.git_init();
    s.write("draft.txt", "");

    s.loopctl("run").exits(DONE);
}

#[test]
fn an_untracked_file_in_the_way_is_kept() {
    let s = finished_job("test -e DONE");
    s.write("DONE", "mine");

    assert_changes_nothing(&s, REFUSED, "nothing was changed");
    assert_eq!(s.read("DONE"), "mine");
}

#[test]
fn an_ignored_file_in_the_way_is_kept() {
    let s = finished_job("test -e DONE");
    s.sh("echo DONE >> .git/info/exclude; printf mine > DONE").exits(0);

    assert_changes_nothing(&s, REFUSED, "nothing was changed");
    assert_eq!(s.read("DONE"), "mine");
}

#[test]
fn work_that_was_not_accepted_is_not_landed() {
    let s = Sandbox::new();
    s.job("git.worktree = true\nlimits.max_iterations = 1");
    s.agent("touch half; git add half; git commit -qm half");
    s.git_init();
    s.loopctl("run").exits(EXHAUSTED);

    assert_changes_nothing(&s, REFUSED, "has not been accepted");
}

#[test]
fn an_untracked_plan_gives_way_unless_it_was_edited_and_each_task_is_verified() {
    let s = Sandbox::new();
    s.git_init();
    plan(
        &s,
        "- [ ] a\n- [ ] b\n",
        "git.worktree = true\ntasks.verify = 'test -e $LOOPCTL_TASK && ! test -e not-$LOOPCTL_TASK'",
    );
    s.agent(WORK);
    s.loopctl("run").exits(DONE);

    s.sh("touch not-a; git add not-a; git commit -qm break").exits(0);
    assert_changes_nothing(&s, FAILED, "task a no longer passes");
    s.sh("git revert --no-edit HEAD; echo '- [ ] c' >> PLAN.md").exits(0);
    assert_changes_nothing(&s, REFUSED, "PLAN.md");
    s.write("PLAN.md", "- [ ] a\n- [ ] b\n");
    s.loopctl("land").exits(0);

    assert_eq!(s.read("PLAN.md"), "- [x] a\n- [x] b\n");
}

on_both_ledgers!(rm_forgets_a_job_and_keeps_its_unlanded_work);
fn rm_forgets_a_job_and_keeps_its_unlanded_work(s: Sandbox) {
    plan(&s, "- [ ] a\n- [ ] b\n", "git.worktree = true\nlimits.max_iterations = 2");
    s.agent("echo output; if [ $N = 1 ]; then touch a; else echo half > half; fi");
    s.git_init();
    s.loopctl("run").exits(EXHAUSTED);
    s.loopctl("rm job").exits(REFUSED);

    let removed = s.loopctl("rm job --yes --json").exits(0).json();

    assert_has(&removed, json!({ "branch": "loopctl/job" }));
    assert_mentions(&files_on(&s, "loopctl/job"), "PLAN.md a");
    assert_eq!(git(&s, &format!("show {}:half", removed["saved_as"].as_str().unwrap())), "half");
    assert_eq!(s.loopctl("status --json").json(), json!([]));
    assert!(s.state_files().iter().all(|file| file.extension().is_none_or(|kind| kind != "log")));
    s.agent(WORK);
    s.loopctl("run").exits(DONE);
    assert_eq!(s.history().as_array().unwrap().len(), 1);
}

#[test]
fn a_job_at_work_is_neither_removed_nor_landed() {
    let s = Sandbox::new();
    s.job("git.worktree = true");
    s.agent("hang");
    s.git_init();
    let _run = s.spawn("run");
    s.wait_for_mark("hanging");

    s.loopctl("rm job --yes").exits(REFUSED).says("at work");
    s.loopctl("land").exits(REFUSED);

    assert_eq!(s.outcomes(), ["running"]);
}

#[test]
fn work_that_is_in_doubt_is_merged_only_once_a_person_has_accepted_it() {
    let s = Sandbox::new();
    s.job("tasks = { plan = 'PLAN.md', verify = 'true' }\nstop.command = 'true'\ngit.worktree = true");
    s.write("PLAN.md", "- [ ] T1: Write it\n");
    s.agent("touch work");
    s.git_init();
    s.loopctl("run").exits(BLOCKED);

    s.loopctl("land").exits(REFUSED).says("in doubt");
    assert!(!s.exists("work"));

    s.loopctl("answer job accept").exits(0);
    s.loopctl("land").exits(0);
    assert!(s.exists("work"));
}
