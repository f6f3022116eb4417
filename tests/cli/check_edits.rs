//! Files that change while a check runs: what lands has still passed, and protected files are still guarded.

use crate::git::{add_submodule, git, worktree};
use crate::support::*;

const AS_A_STOP: &str = "stop = { protect = ['tests'], command = 'CHECK' }";
const AS_A_TASK: &str = "stop = { protect = ['tests'], glob = 'code' }\ntasks = { plan = 'PLAN.md', verify = 'CHECK' }";
const IN_A_SLOT: &str =
    "stop = { protect = ['tests'], glob = 'code' }\ntasks = { plan = 'PLAN.md', verify = 'CHECK', parallel = 2 }";

fn project(job: &str, check: &str, agent: &str) -> Sandbox {
    plain_project(&format!("git.worktree = true\nlimits.max_iterations = 1\n{}", job.replace("CHECK", check)), agent)
}

fn plain_project(job: &str, agent: &str) -> Sandbox {
    let s = Sandbox::new();
    s.job(job);
    s.write("PLAN.md", "- [ ] T1: Mend the code\n");
    s.write("code", "true\n");
    s.write("tests/golden", "right\n");
    s.agent(agent);
    s.git_init();
    s
}

#[test]
fn a_check_that_breaks_what_it_has_tested_lands_nothing() {
    for job in [AS_A_STOP, AS_A_TASK, IN_A_SLOT] {
        for fixer in ["echo broken > code", "rm code"] {
            let s = project(job, &format!("grep -qs mended code && {fixer} || false"), "echo mended > code");

            s.loopctl("run").exits(EXHAUSTED).says("a pass during which code changed");

            assert_eq!(git(&s, "show loopctl/job:code"), "true");
        }
    }
}

#[test]
fn a_check_that_writes_a_new_report_each_time_passes_on_its_second_run() {
    let check = "echo run >> tests/report; grep -q mended code && echo >> $SCRATCH/passes";
    for job in [AS_A_STOP, AS_A_TASK] {
        let s = project(job, check, "echo mended > code; touch $SCRATCH/passes");

        s.loopctl("run").exits(DONE);

        assert_eq!(git(&s, "show loopctl/job:code"), "mended");
        assert_eq!(
            s.sh("wc -l < $SCRATCH/passes").stdout.trim(),
            "3",
            "twice in place, and once with the report as it was"
        );
    }
}

#[test]
fn code_that_rewrites_a_protected_file_under_the_check_is_undone_once_and_then_blocks_the_job() {
    for job in [AS_A_STOP, AS_A_TASK, IN_A_SLOT] {
        let checks = [
            "sh code; grep -q wrong tests/golden",
            // This fails as it writes, as a snapshot tool does, and would pass from then on.
            "grep -q wrong tests/golden || { sh code; false; }",
            "grep -q wrong code || exit 1; sh code; exit 127",
            "grep -q wrong code && if test -e formatted; then sh code; else touch formatted; fi",
        ];
        for check in checks {
            let s = project(job, check, "echo 'echo wrong > tests/golden' > code");
            s.sh("sed -i 's/max_iterations = 1/max_iterations = 3/' loop.toml; git commit -qam More").exits(0);

            s.loopctl("run").exits(BLOCKED).says("while the check ran, the protected file tests/golden changed");

            assert_eq!(s.starts(), 2);
            assert_mentions(&s.prompt(2), "tests/golden changed; that was undone");
            assert_eq!(git(&s, "show loopctl/job:tests/golden"), "right");
        }
    }
}

#[test]
fn a_job_in_the_users_checkout_is_blocked_too_by_a_check_that_rewrites_a_protected_file() {
    let job = AS_A_STOP.replace("CHECK", "sh code; grep -q wrong tests/golden");
    let s = plain_project(&job, "echo 'echo wrong > tests/golden' > code");

    s.loopctl("run").exits(BLOCKED).says("while the check ran, the protected file tests/golden changed");

    s.loopctl("recover job --yes").exits(0);
    assert_eq!(git(&s, "status --porcelain"), "");
}

#[test]
fn a_protected_file_counts_although_it_leaves_the_index_or_lies_in_a_submodule() {
    let edits = [
        ("git rm -q tests/golden", "tests/golden"),
        ("git mv tests/golden tests/other; git commit -qm Rename", "tests/golden"),
        ("git rm -q --cached tests/golden; echo wrong > tests/golden", "tests/golden"),
        ("echo wrong > library/code", "library/code"),
    ];
    for (edit, file) in edits {
        let job = "stop = { protect = ['tests', 'library'], command = 'sh code; grep -q mended code' }";
        let s = plain_project(job, &format!("echo '{edit} # mended' > code"));
        add_submodule(&s);

        s.loopctl("run").exits(BLOCKED).says(&format!("the protected file {file} "));
    }
}

#[test]
fn a_job_goes_on_once_the_checks_own_output_is_taken_out_of_git() {
    let job = AS_A_STOP.replace("CHECK", "echo run >> tests/golden; grep -q mended code");
    let s = plain_project(&job, "echo mended > code");
    s.loopctl("run").exits(BLOCKED);

    s.sh("git rm -q --cached tests/golden && git commit -qm Untrack").exits(0);
    s.loopctl("resume job").exits(0);

    s.loopctl("run").exits(DONE);
    assert_eq!((s.starts(), s.read("code").as_str()), (1, "mended\n"));
}

#[test]
fn output_that_a_check_leaves_beside_the_tests_is_blamed_on_nobody() {
    let job = AS_A_STOP.replace("CHECK", "echo run >> tests/report; [ $(wc -l < code) = 4 ]");
    let s = plain_project(&job, "echo more >> code");

    s.loopctl("run").exits(DONE);

    assert_eq!(s.starts(), 3);
}

#[test]
fn what_the_jobs_own_commands_write_between_a_check_and_an_attempt_is_blamed_on_nobody() {
    for key in ["prepare = 'EDIT'", "gate = { command = 'EDIT', run_when = 'succeeds' }", "agent.input = 'EDIT'"] {
        let command = key.replace("EDIT", "echo more >> tests/golden");
        let stop = AS_A_STOP.replace("CHECK", "[ $(wc -l < code) = 4 ]");
        let s = plain_project(&format!("{command}\n{stop}"), "echo more >> code");

        s.loopctl("run").exits(DONE);

        assert!(s.read("tests/golden").lines().count() > 3, "{key} ran before each attempt");
    }
}

#[test]
fn the_checks_of_a_plan_that_follow_no_attempt_are_guarded_too() {
    let final_stop = "stop = { protect = ['tests'], command = 'CHECK' }\ntasks = { plan = 'PLAN.md', verify = 'grep -q wrong code' }";
    let before_a_task = "[ $LOOPCTL_TASK = T1 ] || sh code; grep -q wrong code";
    for (job, check, plan) in [(final_stop, "sh code", ""), (AS_A_TASK, before_a_task, "- [ ] T2: Go on\n")] {
        let s = project(job, check, "echo 'echo wrong > tests/golden' > code");
        s.write("PLAN.md", format!("- [ ] T1: Mend the code\n{plan}"));
        s.sh("sed -i 's/max_iterations = 1/max_iterations = 4/' loop.toml; git commit -qam Plan").exits(0);

        s.loopctl("run").exits(BLOCKED).says("while the check ran, the protected file tests/golden changed");

        assert_eq!(git(&s, "show loopctl/job:tests/golden"), "right");
    }
}

#[test]
fn an_edit_by_a_check_is_seen_although_the_check_is_interrupted() {
    let code = "echo wrong > tests/golden; echo 1 > $SCRATCH/edited; sleep 60";
    let s = project(AS_A_STOP, "grep -q wrong tests/golden || { sh code; false; }", &format!("echo '{code}' > code"));
    let run = s.spawn("run");
    s.wait_for_mark("edited");
    run.ctrl_c();
    run.wait().says("tests/golden changed; that was undone");

    assert_eq!(s.read(&format!("{}/tests/golden", worktree(&s))), "right\n");
}

#[test]
fn an_edit_lands_although_git_is_set_to_overlook_it() {
    // The file is made older than its index entry, so that git trusts the entry. Git compares whole seconds.
    let agent = "touch -d 2020-01-01 code; git status; sleep 1.1; echo mend > code; touch -d 2020-01-01 code";
    for setting in ["core.trustctime false", "core.checkStat minimal"] {
        let s = project(AS_A_STOP, "grep -q mend code", agent);
        git(&s, &format!("config {setting}"));

        s.loopctl("run").exits(DONE);

        assert_eq!(git(&s, "show loopctl/job:code"), "mend");
    }
}
