//! What counts as progress, and when a job without any is stuck.

use crate::support::*;

/// Measures the number in `$SCRATCH/value`, which git cannot see.
fn counter(s: &Sandbox, start: i32, comparison: &str, limits: &str) {
    s.write("../scratch/value", start.to_string());
    s.job(&format!("stop = {{ command = 'cat \"$SCRATCH/value\"', {comparison} }}\nlimits = {{ {limits} }}"));
}

/// An agent that sets the counter to each of these values in turn.
fn counts(s: &Sandbox, values: &str) {
    s.agent(&format!(r#"echo {values} | cut -d ' ' -f $N > "$SCRATCH/value""#));
}

fn marker_job_in_git(s: &Sandbox, script: &str) {
    s.job("limits = { max_stalled = 2, max_iterations = 15 }");
    s.agent(script);
    s.git_init();
}

on_both_ledgers!(only_a_new_best_is_progress);
fn only_a_new_best_is_progress(s: Sandbox) {
    counter(&s, 0, "at_least = 10", "max_stalled = 3");
    counts(&s, "3 1 4 2 3 4 9");

    s.loopctl("run").exits(STUCK);

    assert_has(&s.status(), json!({"state": "stuck", "attempts": 6, "verified": 2, "stalled": 3}));
    assert_eq!(s.page_events(), ["stuck"]);
}

#[test]
fn progress_is_nearness_to_the_target_from_either_side() {
    for (start, comparison, values) in [(9, "at_most = 2", "7 4 2"), (0, "equals = 10", "6 12 10")] {
        let s = Sandbox::new();
        counter(&s, start, comparison, "max_stalled = 1");
        counts(&s, values);

        s.loopctl("run").exits(DONE);

        assert_has(&s.status(), json!({"attempts": 3, "verified": 3}));
    }
}

#[test]
fn busy_edits_do_not_hide_a_number_that_stands_still() {
    let s = Sandbox::new();
    counter(&s, 0, "at_least = 10", "max_stalled = 2");
    s.agent("echo $N > draft.md");
    s.git_init();

    s.loopctl("run").exits(STUCK);

    assert_eq!(s.starts(), 2);
}

#[test]
fn useful_edits_before_the_marker_file_are_progress() {
    let s = Sandbox::new();
    // One file throughout, so `git status` reads the same after every attempt.
    marker_job_in_git(&s, "if [ $N -le 10 ]; then echo line $N >> draft.md; else touch DONE; fi");

    s.loopctl("run").exits(DONE);

    assert_has(&s.status(), json!({"attempts": 11, "verified": 11}));
    assert_eq!(s.sh("git diff --cached --name-only; git rev-list --count HEAD").stdout, "1\n", "git was left alone");
}

#[test]
fn commits_that_leave_a_clean_tree_are_progress() {
    for stop in ["{ glob = '*.md', at_least = 5 }", "{ glob = '5.md' }"] {
        let s = Sandbox::new();
        s.job(&format!("stop = {stop}\nlimits.max_stalled = 1"));
        s.agent("echo $N > $N.md; git add -A; git commit -qm $N");
        s.git_init();

        s.loopctl("run").exits(DONE);

        assert_has(&s.status(), json!({"attempts": 5, "verified": 5}));
    }
}

on_both_ledgers!(flipping_between_two_drafts_is_stuck_even_across_processes);
fn flipping_between_two_drafts_is_stuck_even_across_processes(s: Sandbox) {
    marker_job_in_git(&s, "echo $((N % 2)) > draft.md");

    for _ in 0..6 {
        s.loopctl("tick").exits(0);
    }

    assert_has(&s.status(), json!({"state": "stuck", "attempts": 4, "verified": 2}));
}

#[test]
fn what_the_check_writes_is_no_progress() {
    let s = Sandbox::new();
    s.job("stop.command = 'date +%N > last-run; test -e DONE'\nlimits = { max_stalled = 2, max_iterations = 9 }");
    s.agent("");
    s.git_init();

    s.loopctl("run").exits(STUCK);

    assert_eq!(s.starts(), 2);
}

#[test]
fn writing_the_same_draft_again_is_stuck() {
    let s = Sandbox::new();
    marker_job_in_git(&s, "echo same > draft.md");

    s.loopctl("run").exits(STUCK);

    assert_has(&s.status(), json!({"attempts": 3, "verified": 1}));
}

#[test]
fn notes_ignored_files_and_empty_commits_are_not_progress() {
    for script in ["echo $N >> NOTES.md", "echo $N > build.log", "git commit -q --allow-empty -m $N"] {
        let s = Sandbox::new();
        s.write(".gitignore", "*.log\n");
        marker_job_in_git(&s, script);

        s.loopctl("run").exits(STUCK);

        assert_eq!(s.starts(), 2, "for `{script}`");
    }
}

#[test]
fn changes_outside_the_workdir_are_not_progress() {
    let s = Sandbox::new();
    s.job("workdir = 'docs'\nlimits.max_stalled = 2");
    s.write("docs/index.md", "");
    s.agent("if [ $N -eq 1 ]; then echo $N > index.md; else echo $N > ../code.rs; fi");
    s.git_init();

    s.loopctl("run").exits(STUCK);

    assert_has(&s.status(), json!({"attempts": 3, "verified": 1}));
}

#[test]
fn a_ledger_or_state_folder_in_the_workdir_is_not_progress() {
    for (name, value) in [("LOOPCTL_LEDGER", "sqlite://ledger.db"), ("LOOPCTL_STATE_DIR", "state")] {
        let mut s = Sandbox::new();
        s.set_env(name, value);
        marker_job_in_git(&s, "echo thinking");

        s.loopctl("run").exits(STUCK);

        assert_eq!(s.starts(), 2, "with {name}");
    }
}

#[test]
fn a_repository_without_a_commit_shows_progress_too() {
    let s = Sandbox::new();
    s.job("limits.max_stalled = 2");
    s.agent("[ $N -gt 3 ] || echo $N > draft.md");
    s.sh("git init -q").exits(0);

    s.loopctl("run").exits(STUCK);

    assert_has(&s.status(), json!({"attempts": 5, "verified": 3}));
}

#[test]
fn any_part_of_all_getting_nearer_is_progress() {
    let s = Sandbox::new();
    s.job("stop.all = [{ glob = '*.md', at_least = 3 }, { glob = '*.png', at_least = 3 }]\nlimits.max_stalled = 1");
    s.agent("if [ $N -le 3 ]; then touch $N.png; else touch $N.md; fi");

    s.loopctl("run").exits(DONE);

    assert_has(&s.status(), json!({"attempts": 6, "verified": 6}));
}

#[test]
fn outside_git_only_the_same_error_repeating_is_a_stall() {
    let cases = [
        ("echo 'cannot parse config' >&2; exit 1", STUCK),
        ("echo one two three four five six | cut -d ' ' -f $N >&2; exit 1", EXHAUSTED),
        ("true", EXHAUSTED),
    ];
    for (script, ending) in cases {
        let s = Sandbox::new();
        s.job("limits = { max_stalled = 2, max_iterations = 6 }");
        s.agent(script);

        s.loopctl("run").exits(ending);
    }
}

#[test]
fn transient_attempts_are_not_stalls() {
    let s = Sandbox::new();
    counter(&s, 0, "at_least = 5", "max_stalled = 2");
    s.agent(r#"[ $N -gt 4 ] || exit 75; echo 5 > "$SCRATCH/value""#);

    s.loopctl("run").exits(DONE);

    assert_eq!(s.starts(), 5);
}

#[test]
fn exhausted_outranks_stuck() {
    let s = Sandbox::new();
    counter(&s, 0, "at_least = 5", "max_stalled = 2, max_iterations = 2");
    s.agent("");

    s.loopctl("run").exits(EXHAUSTED);

    assert_eq!(s.page_events(), ["exhausted"]);
}

#[test]
fn status_warns_when_the_pace_cannot_reach_the_target_within_the_cap() {
    for (cap, warns) in [(10, true), (200, false)] {
        let s = Sandbox::new();
        counter(&s, 0, "at_least = 100", &format!("max_iterations = {cap}"));
        counts(&s, "1 2 3 4 5");

        for _ in 0..5 {
            s.loopctl("tick").exits(0);
        }

        assert_eq!(!s.status()["pace_warning"].is_null(), warns, "with a cap of {cap}");
    }
}

/// Each test runner's summary, as a shell word in which `$p` tests pass and `$f` fail.
const SUMMARIES: [&str; 5] = [
    r#"echo "test result: FAILED. $p passed; $f failed; 0 ignored; 0 measured; 0 filtered out; finished in 0.02s""#,
    r#"echo "=========== $f failed, $p passed in 0.31s ===========""#,
    r#"echo "Tests:       $f failed, $p passed, $((p + f)) total" >&2"#,
    r#"echo "      Tests  $f failed | $p passed ($((p + f)))""#,
    r#"seq -f '--- PASS: TestGood%g (0.00s)' $p; seq -f '--- FAIL: TestBad%g (0.00s)' $f; echo FAIL"#,
];

/// A suite whose counts the agent sets through `$SCRATCH/counts`, so the git tree never changes.
fn suite(s: &Sandbox, summary: &str, counts: &str) {
    s.write("../scratch/counts", "p=2 f=14");
    s.write("suite.sh", format!(". \"$SCRATCH/counts\"\n{summary}\n[ $f -eq 0 ]\n"));
    s.job("stop.command = 'sh suite.sh'\nlimits = { max_stalled = 2, max_iterations = 10 }");
    s.agent(&format!(r#"echo "{counts}" > "$SCRATCH/counts""#));
    s.git_init();
}

#[test]
fn fewer_failing_tests_are_progress_for_each_test_runner() {
    for summary in SUMMARIES {
        let s = Sandbox::new();
        suite(&s, summary, "p=$((2 + N * 2)) f=$((14 - N * 2))");

        s.loopctl("run").exits(DONE);

        assert_has(&s.status(), json!({"attempts": 7, "verified": 7}));
    }
}

#[test]
fn more_passing_tests_are_progress_while_as_many_fail() {
    let s = Sandbox::new();
    suite(&s, SUMMARIES[0], "p=$((N < 5 ? 2 + N : 20)) f=$((N < 5 ? 14 : 0))");

    s.loopctl("run").exits(DONE);

    assert_has(&s.status(), json!({"attempts": 5, "verified": 5}));
}

#[test]
fn the_exit_status_gives_the_verdict_whatever_the_counts_say() {
    let s = Sandbox::new();
    s.job("stop.command = 'echo \"===== 16 passed in 0.31s =====\"; exit 1'");

    s.check("unmet");
}

#[test]
fn the_summary_warns_when_tests_have_disappeared_and_nothing_counts_them() {
    let s = Sandbox::new();
    suite(&s, SUMMARIES[0], "p=2 f=0");
    s.write("loop.toml", s.read("loop.toml").replace("[stop]", "[stop]\ncount_tests = false"));

    let output = s.loopctl("run").exits(DONE).to_string();

    let warns = |line: &str| line.contains("tests") && line.contains(" 16") && line.contains(" 2");
    assert!(output.lines().any(warns), "no line says that 16 tests became 2:\n{output}");
}
