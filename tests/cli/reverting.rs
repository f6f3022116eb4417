//! `[git] revert`: each attempt lands or is taken out, so the work folder holds the best result however the job ends.

use crate::git::{add_remote, files_on, git, hook, waiting_script};
use crate::optimise::{LOWEST, job, leaves, noisy, of_each_attempt};
use crate::support::*;

const IN_CHECKOUT: &str = "git.revert = 'unless_better'";
const IN_WORKTREE: &str = "git = { revert = 'unless_better', worktree = true }";

fn on_the_branch(s: &Sandbox) -> String {
    git(s, "show loopctl/job:number")
}

fn subjects(s: &Sandbox) -> String {
    git(s, "log --reverse --format=%s HEAD..loopctl/job")
}

/// What `path` holds in each ref of reverted work.
fn reverted(s: &Sandbox, path: &str) -> Vec<String> {
    let refs = git(s, "for-each-ref --format='%(refname)' refs/loopctl");
    refs.lines().filter(|name| name.contains("/reverted/")).map(|name| git(s, &format!("show {name}:{path}"))).collect()
}

on_both_ledgers!(each_gain_is_one_commit_and_the_rest_is_saved_and_listed);
fn each_gain_is_one_commit_and_the_rest_is_saved_and_listed(s: Sandbox) {
    let settings = "git = { revert = 'unless_better', worktree = true, push = true }\nlimits.max_stalled = 2";
    job(&s, &format!("{LOWEST}\n{settings}"), "");
    let commits = "cat number >> \"$SCRATCH/found\"; touch a$N; git add -A; git commit -qm One; git commit -q --allow-empty -m Two";
    s.agent(&format!("{commits}; {}", leaves("90 120 70 75 70")));
    add_remote(&s);

    s.loopctl("run").exits(DONE);

    assert_eq!(subjects(&s), "Optimise job: 100 -> 90\nOptimise job: 90 -> 70");
    assert_eq!(files_on(&s, "-C ../remote loopctl/job"), "a1 a3 loop.toml number");
    assert_eq!(s.scratch("found"), "100\n90\n90\n70\n70\n");
    assert_eq!(reverted(&s, "number"), ["120", "75", "70"]);
    assert_eq!(of_each_attempt(&s, "reverted"), json!([false, true, false, true, true]));
    let listed: Vec<_> = s.prompt(3).lines().filter(|line| line.contains("Tried")).map(str::to_owned).collect();
    assert!(listed[0].contains("Tried 90") && listed[0].contains("kept"), "{listed:?}");
    assert!(listed[1].contains("Tried 120") && listed[1].contains("reverted"), "{listed:?}");
}

#[test]
fn in_the_checkout_gains_stay_uncommitted_beside_the_users_own_edits() {
    let s = Sandbox::new();
    job(&s, &format!("{LOWEST}\n{IN_CHECKOUT}\nlimits.max_iterations = 2"), "");
    s.agent(&format!("echo $N >> notes; touch new$N; {}", leaves("90 120")));
    s.write("notes", "mine\n");

    s.loopctl("run").exits(EXHAUSTED);

    assert_eq!([s.read("number"), s.read("notes")], ["90\n", "mine\n1\n"]);
    assert_eq!(git(&s, "status --porcelain"), " M number\n?? new1\n?? notes");
    assert_eq!(reverted(&s, "notes"), ["mine\n1\n2"]);
}

#[test]
fn worse_keeps_an_attempt_that_does_no_harm() {
    let s = Sandbox::new();
    job(&s, "stop = { command = 'cat number', at_most = 50 }\ngit = { revert = 'worse', worktree = true }", "");
    s.agent(&format!("touch a$N; {}", leaves("100 120 50")));

    s.loopctl("run").exits(DONE);

    assert_eq!(files_on(&s, "loopctl/job"), "a1 a3 loop.toml number");
}

#[test]
fn an_attempt_that_breaks_an_invariant_or_the_number_is_reverted() {
    let s = Sandbox::new();
    let parts = r"[{ command = 'cat number', value = '^(\d+)$', goal = 'min' }, { command = '! grep -qx 1 number', keep = true }]";
    job(&s, &format!("stop.all = {parts}\n{IN_WORKTREE}\nlimits.max_iterations = 3"), "1 garbage 90");

    s.loopctl("run").exits(EXHAUSTED);

    assert_eq!(subjects(&s), "Optimise job: 100 -> 90");
    assert_mentions(&s.prompt(2), "`keep` condition does not hold");
}

#[test]
fn a_benchmark_that_crashes_after_a_fine_number_is_no_gain() {
    let s = Sandbox::new();
    let stop = "stop = { command = 'cat number; ! grep -qx 1 number', goal = 'min' }";
    job(&s, &format!("{stop}\n{IN_CHECKOUT}\nlimits.max_iterations = 1"), "1");

    s.loopctl("run").exits(EXHAUSTED);

    assert_eq!(s.read("number"), "100\n");
}

#[test]
fn without_a_number_the_count_of_passing_tests_decides() {
    let s = Sandbox::new();
    let suite = "n=$(cat number); echo \"$((200 - n)) passed, $n failed in 0.01s\"; test $n = 0";
    job(&s, &format!("stop.command = '{suite}'\n{IN_WORKTREE}"), "50 150 0");

    s.loopctl("run").exits(DONE);

    assert_eq!(of_each_attempt(&s, "reverted"), json!([false, true, false]));
}

#[test]
fn an_unchanged_tree_is_never_a_gain() {
    let s = Sandbox::new();
    let falls =
        r#"stop = { command = 'echo >> "$SCRATCH/runs"; echo $((100 - $(wc -l < "$SCRATCH/runs")))', goal = 'min' }"#;
    job(&s, &format!("{falls}\n{IN_WORKTREE}\nlimits.max_stalled = 3"), "100");

    s.loopctl("run").exits(STUCK);

    assert_eq!(subjects(&s), "");
}

#[test]
fn a_lucky_measurement_does_not_become_a_best_that_nothing_can_beat() {
    // The warm-up is lucky, or the first measurement, or that of the first attempt.
    for lucky_run in [1, 2, 3] {
        let s = Sandbox::new();
        let luck = format!(
            r#"echo >> "$SCRATCH/runs"; [ $(wc -l < "$SCRATCH/runs") = {lucky_run} ] && echo 10 || cat number"#
        );
        job(
            &s,
            &format!("stop = {{ command = '{luck}', goal = 'min' }}\n{IN_WORKTREE}\nlimits.max_iterations = 2"),
            "110 80",
        );

        s.loopctl("run").exits(EXHAUSTED);

        assert_eq!(subjects(&s), "Optimise job: 100 -> 80");
    }
}

#[test]
fn the_reviewer_sees_only_gains_and_a_refusal_reverts() {
    let s = Sandbox::new();
    job(
        &s,
        &format!("{LOWEST}\n{IN_WORKTREE}\nreview.command = ['test-reviewer']\nlimits.max_iterations = 3"),
        "120 5 - 90",
    );
    s.program(
        "test-reviewer",
        "if grep -qx 5 number; then echo 'It skips the work.'; echo NEEDS_WORK; else echo SHIP; fi",
    );

    s.loopctl("run").exits(EXHAUSTED);

    assert_eq!(s.starts(), 5);
    assert_mentions(&s.prompt(3), "100 -> 5");
    assert_mentions(&s.prompt(4), "It skips the work.");
    assert_eq!(subjects(&s), "Optimise job: 100 -> 90");
}

#[test]
fn a_gain_that_a_hook_refuses_is_reverted() {
    let s = Sandbox::new();
    job(&s, &format!("{LOWEST}\n{IN_WORKTREE}\nlimits.max_iterations = 2"), "5 90");
    hook(&s, "pre-commit", "! grep -qx 5 number");

    s.loopctl("run").exits(EXHAUSTED);

    assert_eq!(subjects(&s), "Optimise job: 100 -> 90");
}

/// The first attempt is a gain. The second commits a loss, and then does `ending`.
fn gain_then(s: &Sandbox, settings: &str, ending: &str) {
    job(s, &format!("stop.command = 'cat number'\nstop.goal = 'min'\n{IN_WORKTREE}\n{settings}"), "");
    s.agent(&format!("{}; [ $N = 2 ] || exit 0; git commit -qam Loss; {ending}", leaves("90 120")));
}

#[test]
fn the_branch_holds_the_best_when_the_job_is_blocked() {
    for (settings, ending) in [
        ("", "echo 'NEEDS_HUMAN: no idea left'"),
        ("", "echo '[limits]' >> $SCRATCH/../job/loop.toml; echo 'max_iterations = 99' >> $SCRATCH/../job/loop.toml"),
    ] {
        let s = Sandbox::new();
        gain_then(&s, settings, ending);

        s.loopctl("run").exits(BLOCKED);

        assert_eq!(on_the_branch(&s), "90");
        assert_eq!(reverted(&s, "number"), ["120"]);
    }
}

#[test]
fn the_branch_holds_the_best_after_a_stop_an_interrupt_or_a_crash() {
    for ending in ["stop", "interrupt", "crash"] {
        let s = Sandbox::new();
        gain_then(&s, "limits.max_iterations = 2", "hang");
        let run = s.spawn("run");
        s.wait_for_mark("hanging");

        match ending {
            "stop" => _ = s.loopctl("stop job").exits(0),
            "interrupt" => run.ctrl_c(),
            _ => run.signal(Signal::SIGKILL),
        }
        run.wait();
        if ending == "crash" {
            s.loopctl("run").exits(EXHAUSTED);
        }

        assert_eq!(on_the_branch(&s), "90", "{ending}");
        assert_eq!(reverted(&s, "number"), ["120"], "{ending}");
    }
}

#[test]
fn the_list_of_experiments_is_bounded() {
    let s = Sandbox::new();
    job(&s, &format!("{LOWEST}\n{IN_CHECKOUT}\nlimits = {{ max_iterations = 23, max_stalled = 30 }}"), "");
    s.agent("echo \"Idea $N, $(head -c 5000 /dev/zero | tr '\\0' x)\"");

    s.loopctl("run").exits(EXHAUSTED);

    assert_eq!(s.prompt(23).matches("Idea ").count(), 20);
    assert_omits(&s.prompt(23), "Idea 2,");
    assert!(s.prompt(23).len() < 15_000);
}

#[test]
fn the_report_shows_what_was_kept_and_reverted_the_best_and_the_noise() {
    let s = Sandbox::new();
    noisy(&s, "-2 0 2");
    let stop = "stop = { command = 'measure', goal = 'min', samples = 3 }";
    job(&s, &format!("{stop}\n{IN_WORKTREE}\nlimits.max_iterations = 3"), "70 120 50");
    s.loopctl("run").exits(EXHAUSTED);

    let points = json!([{"best": 100}, {"best": 70}, {"value": 120, "best": 70, "reverted": true}, {"best": 50}]);
    assert_has(&s.loopctl("report job --json").json()["chart"], json!({"points": points}));
    s.loopctl("report job --full")
        .says("to a best of 50; 2 attempts kept and 1 reverted; the noise is about ±")
        .says("○ reverted");
    s.loopctl("report job --full --format html").says("class=\"ring\"").says("class=\"noise\"").says("the best so far");
}

#[test]
fn a_first_run_that_fails_for_a_cold_start_lowers_no_bar() {
    let cold = r#"[ -e "$SCRATCH/warm" ] || { touch "$SCRATCH/warm"; exit 1; }"#;
    for (parts, values) in [
        (format!("{{ command = 'cat number', goal = 'min' }}, {{ command = '{cold}', keep = true }}"), "500 400"),
        (format!("{{ command = 'cat number; {cold}; ! grep -qx 0 number', goal = 'min' }}"), "0"),
    ] {
        let s = Sandbox::new();
        job(&s, &format!("stop.all = [{parts}]\n{IN_CHECKOUT}\nlimits.max_stalled = 2"), values);

        s.loopctl("run").exits(STUCK);

        assert_eq!(s.read("number"), "100\n");
    }
}

#[test]
fn a_linter_that_always_exits_1_can_gain_but_not_by_crashing() {
    let s = Sandbox::new();
    let stop = "stop = { command = 'cat number; grep -qx 0 number && exit 2; exit 1', goal = 'min' }";
    job(&s, &format!("{stop}\n{IN_CHECKOUT}\nlimits.max_iterations = 2"), "90 0");

    s.loopctl("run").exits(EXHAUSTED);

    assert_eq!(s.read("number"), "90\n");
}

#[test]
fn a_gain_that_rests_on_an_ignored_file_is_not_clean_and_what_it_leaves_behind_is_noted() {
    let s = Sandbox::new();
    s.write(".gitignore", "local\n");
    let stop = "stop = { command = 'cat local 2> /dev/null || cat number', goal = 'min' }";
    job(&s, &format!("{stop}\n{IN_WORKTREE}\nconfirm.clean = true\nlimits.max_iterations = 1"), "");
    s.agent("echo 99 > number; echo 10 > local");

    s.loopctl("run").exits(EXHAUSTED).says("measured 100, and now measures 10");

    assert_eq!(on_the_branch(&s), "100");
}

#[test]
fn an_interrupted_check_reverts_at_once_so_that_later_work_is_not_taken_for_the_attempts() {
    let s = Sandbox::new();
    s.write_executable("../bin/measure", &waiting_script("! grep -qx 120 number || hang; cat number"));
    job(&s, &format!("stop = {{ command = 'measure', goal = 'min' }}\n{IN_CHECKOUT}"), "90 120");
    let run = s.spawn("run");
    s.wait_for_mark("hanging");

    run.ctrl_c();
    run.wait();
    assert_eq!(s.read("number"), "90\n");
    s.sh("touch mine; git add mine; git commit -qm Mine; touch draft").exits(0);
    s.loopctl("stop job").exits(0);

    assert!(s.exists("draft") && files_on(&s, "HEAD").contains("mine"));
}

#[test]
fn fewer_findings_of_a_linter_are_a_gain_unless_its_config_was_loosened() {
    let s = Sandbox::new();
    s.job(&format!("stop.command = 'ruff check'\n{IN_WORKTREE}\nlimits.max_iterations = 2"));
    s.write_executable(
        "../bin/ruff",
        "#!/bin/sh\necho \"Found $(cat ruff.toml 2>/dev/null || cat number) errors.\"; exit 1",
    );
    s.write("number", "300\n");
    s.agent("if [ $N = 1 ]; then echo 225 > number; else echo 5 > ruff.toml; fi");
    s.git_init();

    s.loopctl("run").exits(EXHAUSTED);

    assert_eq!((on_the_branch(&s), files_on(&s, "loopctl/job")), ("225".into(), "loop.toml number".into()));
}
