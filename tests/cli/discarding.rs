//! Nothing is discarded before it is saved, and in the user's checkout nothing but the change's own work.

use crate::git::{add_remote, add_submodule, files_on, git, saved_as, worktree};
use crate::plans::{WORK, plan, states};
use crate::support::*;

/// One task that never passes, with two attempts.
fn doomed(s: &Sandbox, more: &str, agent: &str) {
    plan(s, "- [ ] a\n", &format!("tasks.max_attempts = 2\n{more}"));
    s.agent(agent);
    s.git_init();
}

#[track_caller]
fn assert_set_aside(s: &Sandbox, path: &str, content: &str) {
    assert_eq!(s.sh(&format!("cat .git/loopctl/set-aside/*/'{path}'")).exits(0).stdout, content);
    assert_mentions(&json!(s.why()), "set-aside");
}

#[test]
fn what_the_user_does_between_attempts_stays() {
    let s = Sandbox::new();
    s.write("theirs", "old\n");
    doomed(&s, "", "echo $N >> wreck");
    s.loopctl("tick").exits(0);
    s.sh("echo new > theirs; git commit -qam Mine; echo staged > staged; git add staged; echo loose > loose").exits(0);

    s.loopctl("run").exits(BLOCKED).says("only blocked tasks");

    assert_eq!(git(&s, "status --short"), "A  staged\n?? loose");
    assert_eq!(git(&s, "log --format=%s"), "Mine\nstart");
    assert_eq!(git(&s, &format!("show {}:wreck", saved_as(&s, "a"))), "1\n2");
}

#[test]
fn work_that_is_mixed_with_someone_elses_is_saved_and_left_to_a_person() {
    let cases = [
        ("echo $N >> text", "echo mine >> text", "has changed or committed text"),
        ("echo 1 > text", "git add text; git commit -qm Mine", "has changed or committed text"),
        (
            "[ $N != 1 ] || { touch text; git add text; git commit -qm Wreck; }",
            "git commit -q --allow-empty -m Mine",
            "on top",
        ),
        ("echo $N > text; git add text; git commit -qm Wreck; git push -q origin HEAD", "true", "on a remote"),
        ("echo $N > text", "git switch -qc mine", "no longer on"),
    ];
    for (agent, user, why) in cases {
        let s = Sandbox::new();
        doomed(&s, "", agent);
        add_remote(&s);
        s.loopctl("tick").exits(0);
        s.sh(user).exits(0);
        let head = git(&s, "rev-parse HEAD");

        s.loopctl("run").exits(BLOCKED).says(why);

        assert_has(&s.pages(), json!([{"blocked_by": "mixed_work"}]));
        assert!(s.exists("text"), "{why}");
        git(&s, &format!("merge-base --is-ancestor {head} HEAD"));

        s.loopctl("resume job").exits(0);
        s.loopctl("run").exits(BLOCKED).says("only blocked tasks");
        git(&s, &format!("cat-file -e {}:text", saved_as(&s, "a")));
    }
}

#[test]
fn what_another_job_wrote_during_an_attempt_is_not_taken_out() {
    let s = Sandbox::new();
    s.job_at("other.toml", "agent.command = 'touch DONE'");
    doomed(&s, "", "touch wreck; [ $N != 1 ] || { mark working; await go; }");
    let run = s.spawn("run");
    s.wait_for_mark("working");
    s.loopctl("run other.toml --ledger sqlite://../other.db").exits(DONE);
    s.release("go");

    run.wait().exits(BLOCKED).says("the job other worked in the same files");

    assert!(s.exists("DONE"));
    s.loopctl("recover job --to 1 --yes").exits(REFUSED).says("the job other");
}

#[test]
fn the_users_merge_is_left_whole_and_the_work_is_taken_out_after_it() {
    let s = Sandbox::new();
    doomed(&s, "", "touch wreck");
    s.sh("git switch -qc feature; touch feature; git add feature; git commit -qm Feature; git switch -q -").exits(0);
    s.loopctl("tick").exits(0);
    git(&s, "merge -q --no-ff --no-commit feature");

    s.loopctl("run").exits(BLOCKED).says("a merge is in progress");
    s.loopctl("recover job --yes").exits(REFUSED).says("a merge is in progress");
    git(&s, "commit -qm Merge");
    s.loopctl("resume job").exits(0);
    s.loopctl("run").exits(BLOCKED).says("only blocked tasks");

    assert_eq!((files_on(&s, "HEAD"), s.exists("wreck")), ("PLAN.md feature loop.toml".into(), false));
}

#[test]
fn a_large_file_in_the_way_is_moved_aside() {
    let s = Sandbox::new();
    s.write("data", "small\n");
    doomed(&s, "", "[ -d data ] || { rm data; mkdir data; truncate -s 33M data/large; echo inside > data/index; }");

    s.loopctl("run").exits(BLOCKED);

    assert_eq!(s.read("data"), "small\n");
    assert_eq!(s.sh("stat -c %s .git/loopctl/set-aside/*/data/large").stdout, "34603008\n");
    assert_eq!(git(&s, &format!("show {}:data/index", saved_as(&s, "a"))), "inside");
}

#[test]
fn a_large_file_that_the_task_shrank_is_not_taken_for_its_own() {
    let s = Sandbox::new();
    doomed(&s, "", "echo what is left > dataset");
    s.sh("truncate -s 33M dataset").exits(0);

    s.loopctl("run").exits(BLOCKED);

    assert_eq!(s.read("dataset"), "what is left\n");
}

#[test]
fn bytes_that_a_filter_keeps_from_git_are_moved_aside() {
    let s = Sandbox::new();
    s.write(".gitattributes", "notebook filter=strip\n");
    s.write("notebook", "code\n");
    doomed(&s, "", r"printf 'more code\noutput of a day\n' > notebook");
    git(&s, "config filter.strip.clean 'grep -v output'");

    s.loopctl("run").exits(BLOCKED);

    assert_eq!(s.read("notebook"), "code\n");
    assert_set_aside(&s, "notebook", "more code\noutput of a day\n");
}

#[test]
fn what_only_a_blocked_tasks_gitignore_hid_does_not_land_with_the_next() {
    let s = Sandbox::new();
    plan(&s, "- [ ] a\n- [ ] b\n", "git.worktree = true\ntasks.max_attempts = 1");
    s.agent(&format!("if [ $N = 1 ]; then echo hidden > .gitignore; echo kept > hidden; else {WORK}; fi"));
    s.git_init();

    s.loopctl("run").exits(BLOCKED);

    assert_eq!(files_on(&s, "loopctl/job"), "PLAN.md b loop.toml");
    assert_eq!(s.sh("cat ../home/state/loopctl/jobs/*/set-aside/*/hidden").stdout, "kept\n");
}

#[test]
fn in_a_worktree_any_mess_is_cleared_for_the_next_task() {
    let messes = [
        "echo ours > text; git commit -qam Ours; git merge theirs",
        "echo ours > text; git commit -qam Ours; git rebase theirs",
        "touch wreck; git add wreck; git commit -qm Wreck; git switch -q --detach HEAD~1",
        "cd library; echo wreck > code; git commit -qam Wreck",
    ];
    for mess in messes {
        let s = Sandbox::new();
        s.write("text", "base\n");
        plan(&s, "- [ ] a\n- [ ] b\n", "git.worktree = true\ntasks.max_attempts = 1");
        s.agent(&format!("if [ $N = 1 ]; then {mess}; true; else {WORK}; fi"));
        s.git_init();
        add_submodule(&s);
        s.sh("git switch -qc theirs; echo theirs > text; git commit -qam Theirs; git switch -q -").exits(0);

        s.loopctl("run").exits(BLOCKED);

        assert_eq!(states(&s), "a:blocked b:done", "{mess}");
        assert_eq!(git(&s, "diff --name-only HEAD loopctl/job"), "PLAN.md\nb");
        let saved = saved_as(&s, "a");
        let log = git(&s, &format!("log --format=%s {saved}; git -C '{}/library' log --all --format=%s", worktree(&s)));
        assert!(log.contains("Ours") || log.contains("Wreck"), "{mess}: {log}");
    }
}

#[test]
fn when_saving_fails_nothing_is_removed_and_no_other_task_starts() {
    let s = Sandbox::new();
    plan(&s, "- [ ] a\n- [ ] b\n", "git.worktree = true\ntasks.max_attempts = 1");
    s.agent(&format!("if [ $N = 1 ]; then touch wreck; else {WORK}; fi"));
    s.git_init();
    // A ref of this name leaves no room for any below it.
    git(&s, "update-ref refs/loopctl/job/blocked HEAD");

    s.loopctl("run").exits(BLOCKED).says("stays in the tree");
    assert_eq!(s.starts(), 1);
    s.sh(&format!("test -e '{}/wreck'", worktree(&s))).exits(0);

    git(&s, "update-ref -d refs/loopctl/job/blocked");
    s.loopctl("resume job").exits(0);
    s.loopctl("run").exits(BLOCKED);
    assert_eq!(files_on(&s, "loopctl/job"), "PLAN.md b loop.toml");
}

#[test]
fn the_work_on_a_task_that_the_user_drops_does_not_land_with_the_next() {
    let s = Sandbox::new();
    plan(&s, "- [ ] a\n- [ ] b\n", "git.worktree = true");
    s.agent(&format!("if [ $N = 1 ]; then touch half; else {WORK}; fi"));
    s.git_init();
    s.loopctl("tick").exits(0);

    s.sh(&format!("sed -i '/ a$/d' '{}/PLAN.md'", worktree(&s))).exits(0);
    s.loopctl("run").exits(DONE);

    assert_eq!(files_on(&s, "loopctl/job"), "PLAN.md b loop.toml");
    s.sh("git cat-file -e $(git for-each-ref --format='%(refname)' refs/loopctl/job/blocked):half").exits(0);
}

#[test]
fn recover_keeps_what_was_ignored_or_only_staged_and_brings_back_a_deleted_job_file() {
    let s = Sandbox::new();
    s.job("");
    s.write("text", "committed\n");
    s.agent("echo local > .gitignore; echo tuned > local; echo staged > text; git add text; echo later > text; rm loop.toml");
    s.git_init();
    s.write("local", "defaults\n");
    s.loopctl("run").exits(BLOCKED);

    let recovered = s.loopctl("recover job --yes --json").exits(0).json();

    assert_eq!((git(&s, "status --short"), s.read("local")), ("?? local".into(), "defaults\n".into()));
    assert_eq!(s.sh(&format!("cat '{}/local'", recovered["set_aside"].as_str().unwrap())).stdout, "tuned\n");
    assert_eq!(git(&s, &format!("show {0}:text {0}^2:text", recovered["saved_as"].as_str().unwrap())), "later\nstaged");
}

#[test]
fn recover_drops_no_commit_that_a_remote_has() {
    let s = Sandbox::new();
    s.job("");
    s.agent("git commit -q --allow-empty -m Shared; git push -q origin HEAD");
    s.git_init();
    add_remote(&s);
    s.loopctl("tick").exits(0);

    s.loopctl("recover job --yes").exits(REFUSED).says("are on a remote");

    assert_eq!(git(&s, "log -1 --format=%s"), "Shared");
}

#[test]
fn what_the_agent_has_only_staged_leaves_the_index_and_what_the_user_has_staged_stays() {
    let s = Sandbox::new();
    doomed(&s, "", "echo wreck > wreck; git add wreck; rm wreck");
    s.sh("echo mine > mine; git add mine").exits(0);

    s.loopctl("run").exits(BLOCKED);

    assert_eq!(git(&s, "status --short"), "A  mine");
    assert_eq!(git(&s, &format!("show {}^2:wreck", saved_as(&s, "a"))), "wreck");
}

#[test]
fn a_file_that_only_its_owner_may_read_stays_so() {
    let s = Sandbox::new();
    doomed(&s, "", "echo wreck > key");
    s.sh("echo mine > key; chmod 600 key").exits(0);

    s.loopctl("run").exits(BLOCKED);

    assert_eq!(s.sh("cat key; stat -c %a key").exits(0).stdout, "mine\n600\n");
}

#[test]
fn what_the_user_does_after_interrupting_an_attempt_is_no_part_of_it() {
    let s = Sandbox::new();
    plan(&s, "- [ ] a\n", "tasks.max_attempts = 1\nlimits.max_iterations = 2");
    s.agent("touch junk$N; [ $N != 1 ] || hang");
    s.git_init();
    let run = s.spawn("run");
    s.wait_for_mark("hanging");
    run.ctrl_c();
    run.wait();

    s.write("mine", "my work");
    s.loopctl("run").exits(BLOCKED);

    assert_eq!(["mine", "junk1", "junk2"].map(|file| s.exists(file)), [true, false, false]);
}
