//! `init` and `prove`.

use crate::support::*;

#[test]
fn init_writes_a_valid_job_that_suits_the_project() {
    let projects = [
        ("Cargo.toml", "[package]\nname = 'app'\n", "cargo test"),
        ("package.json", r#"{"scripts": {"test": "jest"}}"#, "npm test"),
        ("pyproject.toml", "[tool.pytest.ini_options]\n", "pytest"),
        ("Makefile", "test:\n\ttrue\n", "make test"),
    ];
    for (file, content, check) in projects {
        let s = Sandbox::new();
        s.write(file, content);

        s.loopctl("init").exits(0);

        let job: toml::Table = s.read("loop.toml").parse().unwrap();
        assert_mentions(&job["stop"]["command"], check);
        assert!(!s.read("PROMPT.md").trim().is_empty());
        s.loopctl("validate").exits(0);
    }
}

#[test]
fn what_init_writes_from_flags_runs_to_done() {
    let s = Sandbox::new();
    s.program("claude", "touch \"it's done\"; claude_ok | sed s/Finished./SHIP/");

    s.loopctl(r#"init -p 'Make the file.' --until "test -e \"it's done\"""#).exits(0);

    s.loopctl("run").exits(DONE);
    assert_mentions(&s.prompt(1), "Make the file.");
}

#[test]
fn init_overwrites_nothing() {
    for file in ["loop.toml", "PROMPT.md"] {
        let s = Sandbox::new();
        s.write("Cargo.toml", "[package]\nname = 'app'\n");
        s.write(file, "# Mine");

        s.loopctl("init").says(file);

        assert_eq!(s.read(file), "# Mine");
    }
}

on_both_ledgers!(prove_passes_when_one_recorded_attempt_moves_the_measurement);
fn prove_passes_when_one_recorded_attempt_moves_the_measurement(s: Sandbox) {
    s.job("schedule = '@yearly'\nstop = { glob = '*.md', at_least = 60 }");
    s.agent("touch $N.md");

    s.loopctl("prove").exits(0);

    assert_has(&s.status(), json!({"state": "active", "attempts": 1, "verified": 1}));
    assert_eq!(s.starts(), 1);
}

#[test]
fn prove_passes_when_the_attempt_finishes_the_job() {
    let s = Sandbox::new();
    s.job("");
    s.agent("touch DONE");

    s.loopctl("prove").exits(0);

    assert_eq!(s.status()["state"], "done");
}

#[test]
fn prove_fails_without_an_attempt_when_the_check_is_met_or_broken() {
    for (check, cause) in [("true", "before"), ("no-such-check", "no-such-check")] {
        let s = Sandbox::new();
        s.job(&format!("stop.command = '{check}'"));
        s.agent("");

        s.loopctl("prove").exits(FAILED).says(cause);

        assert_eq!(s.starts(), 0);
    }
}

#[test]
fn prove_fails_with_the_near_miss_when_only_the_tree_moved() {
    let s = Sandbox::new();
    s.job("");
    s.agent("touch done.txt");
    s.git_init();

    let output = s.loopctl("prove").exits(FAILED);

    assert_mentions(&output.stdout, "done.txt");
    assert_eq!(s.starts(), 1);
}

#[test]
fn init_that_can_guess_no_check_writes_no_job_that_runs() {
    let s = Sandbox::new();
    s.program("claude", "claude_ok");
    s.loopctl("init");

    assert_ne!(s.loopctl("run").code, DONE);

    assert_eq!(s.starts(), 0);
}
