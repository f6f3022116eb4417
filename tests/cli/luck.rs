//! Known failures, flaky tests, noise and collisions: none of them is the agent's fault, and none ends a job.

use crate::doubts::{CHECK, FIX, project};
use crate::git::files_on;
use crate::plans::{WORK, plan};
use crate::support::*;

#[test]
fn a_command_that_had_failed_has_to_pass_twice_unless_told_otherwise() {
    for (more, code) in [("", EXHAUSTED), ("confirm.times = 1", DONE)] {
        let s = Sandbox::new();
        s.job(&format!("stop.command = 'rm $SCRATCH/lucky'\nlimits.max_iterations = 3\n{more}"));
        s.agent("touch $SCRATCH/lucky");

        s.loopctl("run").exits(code);
    }
}

#[test]
fn known_failures_are_allowed_by_name() {
    let breaks_another = format!("{FIX}; sed -i s/square/box/ shapes.py");
    let deletes_it = "sed -i '/def test_area/,+1d' tests/test_shapes.py";
    for (work, is_done) in [("true", true), (FIX, true), (&breaks_another, false), (deletes_it, false)] {
        let s = Sandbox::new();
        project(&s);
        s.job(&format!("stop.all = [{{ command = '{CHECK}', known_failures = 'allow' }}, {{ glob = 'DONE' }}]\nlimits.max_iterations = 1"));
        s.sh("printf '\\n    def test_true(self): pass\\n' >> tests/test_shapes.py").exits(0);
        s.agent(&format!("{work}; touch DONE"));
        s.git_init();

        s.loopctl("run").exits(if is_done { DONE } else { EXHAUSTED });
    }
}

#[test]
fn a_known_failure_excuses_nothing_else() {
    let s = Sandbox::new();
    for (check, words) in [("pytest && ruff check", "nothing may follow"), ("cargo test", "--no-fail-fast")] {
        s.job(&format!("stop = {{ command = '{check}', known_failures = 'allow' }}"));
        s.loopctl("validate").exits(REFUSED).says(words);
    }
    let of_go = "--- FAIL: TestOld (0.00s)\nFAIL\nFAIL\tx\t0.1s\n";
    let of_cargo = "running 2 tests\ntest old ... FAILED\n\ntest result: FAILED. 1 passed; 1 failed; 0 ignored\n\
                    error: test failed, to rerun pass `--lib`\n";
    let of_tap = "TAP version 13\nok 1 - 2000\nnot ok 2 - 1900\nnot ok 3 - 2100\n1..3\n# tests 3\n# pass 1\n# fail 2\n";
    for (before, added, exit) in [
        (of_tap, "", DONE),
        (of_go, "", DONE),
        (of_go, "FAIL\tx/b [build failed]\n", EXHAUSTED),
        (of_cargo, "", EXHAUSTED),
        (&format!("{of_cargo}error: 1 target failed:\n"), "", DONE),
    ] {
        let s = Sandbox::new();
        s.write("output", before);
        s.write("../scratch/added", added);
        s.job("stop.all = [{ command = 'cat output; false', known_failures = 'allow' }, { glob = 'DONE' }]\nlimits.max_iterations = 1");
        s.agent("cat $SCRATCH/added >> output; touch DONE");
        s.loopctl("run").exits(exit);
    }
}

#[test]
fn a_plans_verify_may_have_known_failures() {
    let s = Sandbox::new();
    project(&s);
    plan(
        &s,
        "- [ ] a\n- [ ] b\n",
        &format!("tasks.verify = '{CHECK}'\ntasks.known_failures = 'allow'\ngit.worktree = true"),
    );
    s.agent(r#"echo "$LOOPCTL_TASK = 1" >> shapes.py; printf '\n    def test_%s(self): shapes.%s\n' $LOOPCTL_TASK $LOOPCTL_TASK >> tests/test_shapes.py"#);
    s.git_init();

    s.loopctl("run").exits(DONE);
    s.loopctl("land").exits(0);

    assert_eq!(s.starts(), 2);
}

#[test]
fn a_flaky_test_is_named_and_costs_no_attempt() {
    let s = Sandbox::new();
    project(&s);
    let flaky = "import os, unittest\nclass Net(unittest.TestCase):\n    def test_net(self):\n        \
                 if os.path.exists(down := os.environ['SCRATCH'] + '/down'): os.remove(down); self.fail()\n";
    s.write("tests/test_net.py", flaky);
    s.job(&format!("stop.command = '{CHECK}'"));
    s.agent(&format!("{FIX}; touch $SCRATCH/down"));
    s.git_init();

    s.loopctl("run").exits(DONE);

    assert_eq!(s.starts(), 1);
    assert_mentions(&s.status()["evidence"]["flaky"], "test_net");
}

#[test]
fn a_noisy_number_is_sampled_before_it_ends_a_job() {
    for stop in ["at_most = 95", "goal = 'min'"] {
        let s = Sandbox::new();
        // The truth is 100, and now and then two runs in a row lie below 95.
        s.write("../scratch/numbers", "101\n93\n94\n99\n102\n100\n104\n".repeat(100));
        let measure = "head -1 $SCRATCH/numbers; sed -i 1d $SCRATCH/numbers";
        s.job(&format!(
            "stop = {{ command = '{measure}', {stop} }}\nlimits = {{ max_iterations = 9, max_stalled = 3 }}"
        ));
        s.agent("echo $N > code");
        s.git_init();

        s.loopctl("run");

        assert_ne!(s.status()["state"], "done", "{stop}");
    }
}

#[test]
fn fewer_findings_of_a_linter_are_progress_and_a_suite_that_no_longer_loads_is_not() {
    let outputs = [
        ("Found 9 errors.", "Found 7 errors.", true),
        (
            "Found 9 errors in 2 files (checked 5 source files)",
            "Found 12 errors in 2 files (checked 5 source files)",
            false,
        ),
        ("✖ 9 problems (9 errors, 0 warnings)", "✖ 3 problems (3 errors, 0 warnings)", true),
        (
            "a.ts(1,1): error TS2304: No\nb.ts(1,1): error TS2304: No",
            "a.ts(1,1): error TS2304: No\nb.ts(2,1): error TS2304: No",
            false,
        ),
        ("16 failed, 892 passed in 3.10s", "1 error in 0.20s", false),
        ("1 failed, 892 passed in 3.10s", "1 error in 0.20s", false),
    ];
    for (before, after, is_progress) in outputs {
        let s = Sandbox::new();
        s.write("output", format!("{before}\n"));
        s.write("../scratch/after", format!("{after}\n"));
        s.job("stop.command = 'cat output; false'\nlimits.max_iterations = 1");
        s.agent("cp $SCRATCH/after output");
        s.git_init();

        s.loopctl("run").exits(EXHAUSTED);

        assert_eq!(s.history()[0]["progressed"], is_progress, "{after}");
    }
}

#[test]
fn checks_that_collide_cost_no_attempt() {
    let s = Sandbox::new();
    // The first to hold the port keeps it until the other has failed on it.
    let verify = "test -e $LOOPCTL_TASK || exit 1; mkdir $SCRATCH/port || { touch $SCRATCH/collided; exit 1; }; \
                  until [ -e $SCRATCH/collided ]; do sleep 0.05; done; rmdir $SCRATCH/port";
    plan(&s, "- [ ] a\n- [ ] b\n", &format!("tasks.parallel = 2\ntasks.verify = '{verify}'"));
    s.agent(WORK);
    s.git_init();

    s.loopctl("run").exits(DONE);

    assert_eq!(s.starts(), 2);
}

#[test]
fn setup_runs_again_before_an_agent_is_blamed_for_another_tasks_dependency() {
    let s = Sandbox::new();
    let verify = "test -e $LOOPCTL_TASK && cmp manifest installed";
    plan(
        &s,
        "- [ ] a\n- [ ] b\n",
        &format!("setup = 'cp manifest installed'\ntasks.parallel = 2\ntasks.verify = '{verify}'"),
    );
    s.write("manifest", "base\n");
    s.write(".gitignore", "installed\n");
    s.agent(&format!(
        "{WORK}; mark $LOOPCTL_TASK; await b
         if [ $LOOPCTL_TASK = a ]; then echo yaml | tee -a manifest >> installed
         else until git cat-file -e loopctl/job:a; do sleep 0.05; done; fi"
    ));
    s.git_init();

    s.loopctl("run").exits(DONE);

    assert_eq!((s.starts(), files_on(&s, "loopctl/job").as_str()), (2, ".gitignore PLAN.md a b loop.toml manifest"));
}

#[test]
fn subtests_retries_and_a_tests_own_print_do_not_distort_the_counts() {
    let subtests =
        "uuF.    [100%]\n___ test_a (i=1) ___\n___ test_a (i=2) ___\n___ test_a ___\n3 failed, 1 passed in 0.02s\n";
    let go = "=== RUN   TestA\nloading--- PASS: TestA (0.00s)\n=== RUN   TestB\n--- FAIL: TestB (0.00s)\nFAIL\nFAIL\tshop\t0.002s\n";
    let cases = r#"<testcase classname="t" name="a"/><testcase classname="t" name="b"/><testcase classname="t" name="a"><failure/></testcase>"#;
    let retries = format!(r#"<testsuite tests="2">{cases}</testsuite>"#);
    let outputs = [
        (subtests, "", json!({ "passed": 1, "total": 2 })),
        ("uuF.    [100%]\n3 failed, 1 passed in 0.02s\n", "", json!({ "partial": true })),
        (go, "", json!({ "passed": 1, "failed": 1 })),
        (&retries, "stop.junit = 'report.xml'", json!({ "passed": 1, "failed": 1 })),
    ];
    for (output, more, counts) in outputs {
        let s = Sandbox::new();
        s.write("output", output);
        s.job(&format!("stop.command = 'tee report.xml < output; false'\n{more}"));

        assert_has(&s.check("unmet")["tests"], counts);
    }
}
