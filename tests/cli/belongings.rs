//! The user's own things: what an agent that is not confined does to them is kept and named, and their later work is theirs.

use crate::git::{files_on, git};
use crate::plans::plan;
use crate::support::*;

fn notices(s: &Sandbox) -> String {
    s.status()["notices"].to_string()
}

#[test]
fn what_an_agent_in_a_worktree_does_to_the_users_repository_is_named() {
    let s = Sandbox::new();
    s.job("git.worktree = true");
    s.agent(r#"git branch -D other; git config user.name agent; git stash drop; echo stray > "$LOOPCTL_CHECKOUT/letter"; touch DONE"#);
    s.write("letter", "old");
    s.git_init();
    s.sh("git switch -qc other; git commit -q --allow-empty -m Unmerged; git switch -q -; echo draft > letter; git stash -q").exits(0);

    s.loopctl("run").exits(DONE).says("letter changed in your checkout");

    ["other was deleted", "user.name", "left the stash"].iter().for_each(|words| assert_mentions(&notices(&s), words));
    s.loopctl("report").says("other was deleted");
    s.loopctl("rm --yes").exits(0).says("refs/loopctl/job/lost/other");
    ["Unmerged", "+draft"]
        .iter()
        .for_each(|kept| assert_mentions(&git(&s, "log --all -p --diff-merges=first-parent"), kept));
}

#[test]
fn an_ordinary_job_has_nothing_to_notice() {
    for settings in ["", "git.worktree = true"] {
        let s = Sandbox::new();
        s.job(settings);
        s.agent("echo $N > made.out; echo $N >> kept.out; rm -rf build; mkdir build; [ $N != 3 ] || { rm made.out; touch DONE; git add -A; git commit -qm Work; }");
        s.sh(r"printf '*.out\nbuild\n' > .gitignore; echo mine > kept.out; mkdir build; touch build/old").exits(0);
        s.git_init();

        s.loopctl("run").exits(DONE);

        assert_eq!(notices(&s), "[]");
    }
}

#[test]
fn uncommitted_work_that_an_agent_wipes_is_named_and_outlives_the_job() {
    for wipe in
        ["git reset -q --hard; git clean -fq notes", "git stash -qu; git stash drop", "echo new | tee letter > notes"]
    {
        let s = Sandbox::new();
        s.job("");
        s.agent(&format!("{wipe}; touch DONE"));
        s.write("letter", "old\n");
        s.git_init();
        s.sh("echo staged > letter; git add letter; echo edited > letter; echo untracked > notes").exits(0);

        s.loopctl("run").exits(DONE).says("your uncommitted work in letter, notes was wiped");
        s.loopctl("rm --yes").exits(0).says("refs/loopctl/job/lost/uncommitted-");

        let kept = git(&s, "for-each-ref --format='%(refname)' refs/loopctl/job/lost");
        let [kept, texts] = [kept.trim(), "staged\nedited\nuntracked"];
        assert_eq!(git(&s, &format!("show {kept}^2:letter {kept}:letter {kept}:notes")).trim(), texts);
    }
}

#[test]
fn what_the_first_check_wrote_is_not_your_uncommitted_work() {
    let s = Sandbox::new();
    s.job("stop.command = 'sleep 0.1; date +%N > last-run; test -e DONE'");
    s.agent("date +%N > last-run; touch DONE");
    s.git_init();

    s.loopctl("run").exits(DONE);

    assert_eq!(notices(&s), "[]");
}

#[test]
fn uncommitted_work_that_an_agent_builds_on_or_commits_is_not_wiped() {
    for work in [
        "echo more | tee -a letter >> notes",
        "git add -A; git commit -qm Work",
        "mv notes memo",
        "sed -i s/x/n/ notes",
    ] {
        let s = Sandbox::new();
        s.job("");
        s.agent(&format!("{work}; touch DONE"));
        s.write("letter", "old\n");
        s.git_init();
        s.sh("echo edited >> letter; echo twice x > notes").exits(0);

        s.loopctl("run").exits(DONE);

        assert_eq!(notices(&s), "[]", "{work}");
    }
}

fn project_with_ignored_files(s: &Sandbox) {
    s.write(".gitignore", ".env\nprivate/\n");
    s.git_init();
    s.sh("mkdir private; echo 'the only copy' > private/deploy; echo A=1 > .env; chmod 600 .env").exits(0);
}

#[test]
fn an_ignored_file_that_an_agent_or_its_check_destroys_is_named_and_recovered() {
    const HARM: &str = "git clean -fdXq; echo B=2 > .env";
    for (check, agent) in [("true", HARM), ("sh harm", &*format!("echo '{HARM}' > harm"))] {
        let s = Sandbox::new();
        s.job(&format!("stop.command = 'test -e DONE && {check}'"));
        s.agent(&format!("{agent}; touch DONE"));
        project_with_ignored_files(&s);

        s.loopctl("run").exits(DONE).says("private/deploy was deleted").says(".env was overwritten");
        s.loopctl("recover --yes").exits(0).says("bring back private/deploy");

        assert_eq!([s.read("private/deploy"), s.read(".env")], ["the only copy\n", "A=1\n"]);
        s.sh("test $(stat -c %a .env) = 600").exits(0);
    }
}

#[test]
fn keys_and_env_files_reach_no_git_object_and_their_copies_go_with_the_job() {
    let s = Sandbox::new();
    s.job("limits.max_iterations = 1");
    s.agent("true");
    s.git_init();
    s.sh("echo marker-of-a-key | tee id_ed25519 > .env").exits(0);

    s.loopctl("run").exits(EXHAUSTED);
    assert_omits(&git(&s, "cat-file --batch-all-objects --batch-check"), &git(&s, "hash-object .env"));
    s.loopctl("rm --yes").exits(0);

    s.sh("! grep -r marker-of-a-key ../home && ! test -e .git/loopctl").exits(0);
    assert_eq!(git(&s, "for-each-ref refs/loopctl"), "");
}

const MINE: &str = "echo mine > feature; git add feature; git commit -qm Mine; echo mine > draft";

#[test]
fn recover_and_diff_leave_out_what_the_user_did_after_and_between_attempts() {
    let s = Sandbox::new();
    s.job("");
    s.agent("echo $N > work.$N; echo $N >> shared; [ $N = 1 ] || touch DONE");
    s.git_init();
    s.loopctl("tick").exits(0);
    s.write("between", "mine");
    s.loopctl("run").exits(DONE);
    s.sh(&format!("{MINE}; echo mine >> shared")).exits(0);

    assert_omits(&s.loopctl("diff").exits(0).says("work.1").says("work.2"), "mine");
    s.loopctl("recover --to 1 --yes").exits(0).says("This leaves shared");

    assert_eq!(s.sh("echo *").stdout, "between draft feature loop.toml shared\n");
    assert_eq!(git(&s, "log -1 --format=%s"), "Mine");
}

fn crash_during_the_first_attempt(s: &Sandbox) {
    let run = s.spawn("run");
    let agent = s.wait_for_mark("hanging");
    run.kill();
    wait_until("the job's lock to be free", || {
        !is_alive(agent) && s.sh("flock -n ../home/state/loopctl/jobs/*/lock true").code == 0
    });
}

#[test]
fn what_the_user_does_after_a_crash_outlasts_the_discarding_of_the_task() {
    let s = Sandbox::new();
    plan(&s, "- [ ] a: Make it\n", "limits.max_iterations = 9");
    s.agent("echo $N > scratch; [ $N != 1 ] || hang");
    s.git_init();
    crash_during_the_first_attempt(&s);
    s.sh(MINE).exits(0);

    s.loopctl("run").exits(BLOCKED);

    assert_mentions(&files_on(&s, "HEAD"), "feature");
    assert!(s.exists("draft") && !s.exists("scratch"));
}

#[test]
fn a_file_that_both_may_have_edited_around_a_crash_stays_and_is_asked_about() {
    let s = Sandbox::new();
    plan(&s, "- [ ] a: Make it\n", "limits.max_iterations = 9");
    s.write("shared", "old\n");
    s.agent("[ $N != 1 ] || { echo agent >> shared; hang; }");
    s.git_init();
    crash_during_the_first_attempt(&s);
    s.sh("echo mine >> shared").exits(0);

    s.loopctl("run").exits(BLOCKED).says("shared changed after loopctl was cut off");

    assert_eq!(s.read("shared"), "old\nagent\nmine\n");
}

#[test]
fn recover_right_after_a_crash_takes_out_only_the_attempts_files() {
    let s = Sandbox::new();
    s.job("");
    s.agent("touch half-done; hang");
    s.git_init();
    crash_during_the_first_attempt(&s);
    s.sh(MINE).exits(0);

    s.loopctl("recover --yes").exits(0);

    assert_eq!(s.sh("echo *").stdout, "draft feature loop.toml\n");
}

#[test]
fn an_edit_that_git_is_told_to_overlook_is_kept() {
    let s = Sandbox::new();
    s.job("");
    s.agent("echo agent > settings.ini; touch DONE");
    s.write("settings.ini", "shared");
    s.git_init();
    s.sh("git update-index --skip-worktree settings.ini; echo mine > settings.ini").exits(0);

    s.loopctl("run").exits(DONE).says("settings.ini was overwritten");

    s.loopctl("recover job --to 1 --yes").exits(0);
    assert_eq!(s.read("settings.ini"), "mine\n");
}
