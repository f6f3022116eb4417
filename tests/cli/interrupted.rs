//! A command that is cut off or meets a full disk loses nothing, and the same command finishes it.

use crate::git::{files_on, git, waiting_script, worktree};
use crate::support::*;

const WAITS_IF_TOLD: &str = r#"if [ -e "$SCRATCH/slow" ]; then mark waiting; await go; fi"#;

fn finished_job(s: &Sandbox) {
    s.job("git = { worktree = true, copy = ['.env'] }\nstop.command = 'slow-step; test -e DONE'");
    s.write_executable("../bin/slow-step", &waiting_script(WAITS_IF_TOLD));
    s.agent("for name in a b c; do echo new > $name; done; rm d; touch DONE");
    s.sh("for name in a b c d; do echo old > $name; done; echo .env > .gitignore; echo A_TOKEN=k29fj47xq81zm > .env")
        .exits(0);
    s.git_init();
    s.loopctl("run").exits(DONE);
}

#[track_caller]
fn assert_lands_and_leaves_nothing(s: &Sandbox) {
    s.release("go");
    wait_until("land to have the job", || s.loopctl("land job").code != REFUSED);
    assert_eq!((git(s, "status --short").as_str(), s.read("b").as_str()), ("", "new\n"));
    assert_eq!(files_on(s, "HEAD"), ".gitignore DONE a b c loop.toml");
    s.loopctl("rm job --yes").exits(0);
    assert_eq!((git(s, "worktree list").lines().count(), git(s, "for-each-ref refs/loopctl").as_str()), (1, ""));
    s.sh("! grep -r k29fj47xq81zm ../home").exits(0);
}

#[test]
fn a_land_that_is_cut_off_in_its_check_or_while_it_writes_the_files_has_changed_nothing() {
    for (is_in_a_filter, is_killed) in [(false, false), (false, true), (true, false), (true, true)] {
        let s = Sandbox::new();
        finished_job(&s);
        if is_in_a_filter {
            s.write_executable(
                "../bin/download",
                &waiting_script(&format!(
                    "[ \"$(pwd -P)\" != {:?} ] || {{ mark waiting; await go; }}; cat",
                    s.path("").canonicalize().unwrap()
                )),
            );
            s.sh("echo 'b filter=large' > .git/info/attributes; git config filter.large.smudge download").exits(0);
        } else {
            s.release("slow");
        }
        let land = s.spawn("land job");
        s.wait_for_mark("waiting");

        if is_killed {
            land.kill();
        } else {
            land.ctrl_c();
            land.wait().exits(130);
        }

        assert_eq!((git(&s, "status --short").as_str(), s.read("a").as_str()), ("", "old\n"));
        assert_lands_and_leaves_nothing(&s);
    }
}

#[test]
fn a_checkout_that_is_half_moved_is_moved_the_rest_of_the_way() {
    let s = Sandbox::new();
    finished_job(&s);
    s.sh("echo new > a; rm d; touch DONE").exits(0);

    assert_lands_and_leaves_nothing(&s);
}

#[test]
fn a_worktree_that_is_half_deleted_is_no_work_that_deletes_files() {
    let s = Sandbox::new();
    finished_job(&s);
    let top = worktree(&s);
    s.sh(&format!("git merge -q loopctl/job; mv {top} {top}.removed; rm {top}.removed/a")).exits(0);

    assert_lands_and_leaves_nothing(&s);
}

#[test]
fn land_checks_a_merge_that_was_made_by_hand() {
    let s = Sandbox::new();
    finished_job(&s);
    s.sh("git merge -q --no-ff --no-commit loopctl/job; git rm -qf DONE; git commit -qm Merge").exits(0);

    s.loopctl("land").exits(FAILED).says("the check does not pass there");

    s.sh("touch DONE; git add DONE; git commit -qm Mend").exits(0);
    assert_lands_and_leaves_nothing(&s);
}

#[test]
fn a_job_whose_project_has_moved_lands_there() {
    let s = Sandbox::new();
    s.job("name = 'job'\ngit.worktree = true");
    s.agent("touch DONE");
    s.git_init();
    s.loopctl("run").exits(DONE);

    s.sh("mv ../job ../moved; mkdir ../job; cd ../moved; loopctl move job .; loopctl land job; test -e DONE").exits(0);

    assert_eq!(git(&s, "-C ../moved worktree list").lines().count(), 1);
}

#[test]
fn a_job_whose_project_is_gone_is_removed_and_its_last_files_are_named() {
    let s = Sandbox::new();
    finished_job(&s);
    s.sh("rm -rf .git ./*").exits(0);

    let kept = s.loopctl("rm job --yes --json").exits(0).json();

    s.sh(&format!("grep -rqx new {}", kept["set_aside"])).exits(0);
}

#[test]
fn run_detach_takes_over_from_a_supervisor_that_was_killed() {
    let s = Sandbox::new();
    s.job("");
    s.agent("[ $N != 1 ] || hang; touch DONE");
    let run = s.spawn("run");
    s.wait_for_mark("hanging");
    run.kill();
    wait_until("the job's lock to be free", || s.sh("flock -n ../home/state/loopctl/jobs/*/lock true").code == 0);

    s.loopctl("run --detach").exits(0);

    s.wait_for_state("job", "done");
}

/// Frees `$DISK` once the test says so.
const TIDIES: &str =
    r#"(while [ -d "$SCRATCH" ] && [ ! -e "$SCRATCH/tidy" ]; do sleep 0.05; done; rm "$DISK/filler") &"#;

#[test]
fn a_revert_on_a_full_disk_pages_and_then_brings_the_users_file_back_whole() {
    let s = Sandbox::new();
    s.job("stop = { command = 'cat number', goal = 'min' }\ngit.revert = 'unless_better'\nlimits.max_iterations = 1\nbackoff.steps = ['1s']");
    s.agent(r#"echo 9 > number; echo small > data; cat /dev/zero > "$DISK/filler"; truncate -s -100K "$DISK/filler""#);
    let run = s.spawn_with_own_mounts(&format!(
        r#"export DISK=$PWD/../disk; mkdir "$DISK"; mount -t tmpfs -o size=4m small "$DISK"; mkdir "$DISK/job"; cp loop.toml "$DISK/job"
           cd "$DISK/job"; echo 5 > number; git init -q; git add .; git commit -qm Start; yes | head -c 400000 > data
           {TIDIES}
           loopctl run > /dev/null || true
           cat number; wc -c < data"#
    ));
    wait_until("the page", || s.scratch("pages").contains("disk_full"));

    s.release("tidy");

    assert_eq!(run.wait().exits(0).stdout, "5\n400000\n");
}

#[test]
fn a_ledger_on_a_full_disk_pages_once_however_many_ticks_meet_it() {
    for (agent, first) in [
        (r#"cat /dev/zero > "$DISK/filler""#, "loopctl tick --lease 1s"),
        ("true", r#"loopctl tick; cat /dev/zero > "$DISK/filler""#),
    ] {
        let s = Sandbox::new();
        s.job("");
        s.agent(&format!("if [ $N = 1 ]; then {agent}; else touch DONE; fi"));
        let line = format!(
            r#"export DISK=$XDG_STATE_HOME; mkdir -p "$DISK"; mount -t tmpfs -o size=4m small "$DISK"
               {{ {first}; }} || true; loopctl tick --lease 1s || true; loopctl tick --lease 1s || true
               rm "$DISK/filler"; loopctl run; ! ls "$DISK"/loopctl/disk-full*"#
        );

        s.spawn_with_own_mounts(&line).wait().exits(0);

        assert_eq!(s.page_events(), ["disk_full"]);
    }
}
