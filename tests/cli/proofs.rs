//! `done` means that everything has passed on the final tree, and how the judge gets there.

use crate::git::{add_remote, files_on, git};
use crate::plans::{WORK, plan, states};
use crate::support::*;

#[test]
fn a_finished_task_that_later_work_breaks_goes_back_to_an_agent() {
    for parallel in [1, 2] {
        let s = Sandbox::new();
        let more = format!("git.worktree = true\ntasks.parallel = {parallel}");
        plan(&s, "- [ ] a\n- [ ] b\n- [ ] c\n- [ ] d\n", &more);
        s.agent(&format!("{WORK}; [ $LOOPCTL_TASK != d ] || rm -f a b"));
        s.git_init();

        s.loopctl("run").exits(DONE);

        assert_eq!(files_on(&s, "loopctl/job"), "PLAN.md a b c d loop.toml");
        assert_mentions(&s.prompt(s.starts()), "later work has broken it");
    }
}

#[test]
fn two_tasks_that_undo_each_other_never_end_done() {
    let s = Sandbox::new();
    plan(&s, "- [ ] a\n- [ ] b\n", "limits.max_iterations = 30");
    s.agent(&format!("rm -f a b; {WORK}"));
    s.git_init();

    s.loopctl("run").exits(BLOCKED);

    assert_eq!(states(&s), "a:blocked b:done");
    assert!(s.starts() <= 5, "{} starts", s.starts());
}

#[test]
fn tasks_share_one_run_of_verify_unless_it_or_its_script_names_the_task() {
    let count = "echo >> $SCRATCH/runs";
    let runs_of_land = |script: &str| {
        let s = Sandbox::new();
        plan(
            &s,
            "- [ ] a\n- [ ] b\n- [ ] c\n",
            "git.worktree = true\ntasks.verify = 'sh verify.sh'\nconfirm.accept = ['unproven']",
        );
        s.write("verify.sh", script);
        s.agent(WORK);
        s.git_init();
        s.loopctl("run").exits(DONE);
        s.remove("../scratch/runs");
        s.loopctl("check --clean").exits(0);
        s.scratch("runs").len()
    };

    assert_eq!(runs_of_land(count), 1);
    assert_eq!(runs_of_land(&format!("{count}; test -e $LOOPCTL_TASK")), 3);
}

#[test]
fn with_a_hidden_check_nothing_is_pushed_before_it_has_passed() {
    for (hidden, code, pushed) in [("false", BLOCKED, ""), ("true", DONE, "PLAN.md a b loop.toml")] {
        let s = Sandbox::new();
        let more =
            format!("git = {{ worktree = true, push = true }}\nconfirm = {{ command = '{hidden}', max_failures = 1 }}");
        plan(&s, "- [ ] a\n- [ ] b\n", &more);
        s.agent(&format!("{WORK}; git ls-remote origin >> $SCRATCH/pushed"));
        s.git_init();
        add_remote(&s);

        s.loopctl("run").exits(code);

        assert_eq!((s.scratch("pushed").as_str(), files_on(&s, "-C ../remote loopctl/job").as_str()), ("", pushed));
    }
}

#[test]
fn a_check_that_breaks_right_after_an_attempt_is_tried_again_and_is_then_the_agents_to_mend() {
    for breakage in ["rm test.sh", "chmod -x test.sh", "echo 'kill -9 $$' > crash"] {
        let s = Sandbox::new();
        s.job("stop.command = 'echo >> $SCRATCH/runs; exec ./test.sh'");
        s.write_executable("test.sh", "#!/bin/sh\n[ ! -e crash ] || . ./crash\ntest -e DONE\n");
        s.agent(&format!("if [ $N = 1 ]; then {breakage}; else git checkout -q .; rm -f crash; touch DONE; fi"));
        s.git_init();

        s.loopctl("run").exits(DONE);

        assert_eq!((s.starts(), s.scratch("runs").len()), (2, 5), "{breakage}");
        assert_mentions(&s.prompt(2), "mend what broke it");
    }
}

#[test]
fn a_worktree_that_keeps_vanishing_is_waited_for_and_paged_about() {
    let s = Sandbox::new();
    s.job("git.worktree = true\nsetup = 'rm -rf $PWD'\nbackoff.steps = ['10ms']");
    s.agent("touch DONE");
    s.git_init();

    let run = s.spawn("run");
    wait_until("a page", || !s.page_events().is_empty());

    assert_mentions(&run.stderr(), "waiting 10ms");
    assert_eq!((s.starts(), git(&s, "rev-list --count HEAD..loopctl/job")), (0, "0".into()));
}

#[test]
fn a_finished_task_whose_tests_later_work_switches_off_goes_back_to_an_agent() {
    let s = Sandbox::new();
    plan(&s, "- [ ] a\n- [ ] b\n", "tasks.verify = 'cat $LOOPCTL_TASK'");
    s.agent("echo '3 passed in 0.10s' > $LOOPCTL_TASK; [ $N != 2 ] || echo '1 passed, 2 skipped in 0.10s' > a");
    s.git_init();

    s.loopctl("run").exits(DONE);

    assert_eq!((s.starts(), s.read("a").as_str()), (3, "3 passed in 0.10s\n"));
}
