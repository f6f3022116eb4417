//! `run -p TEXT --until CMD`, the user's config file, and watching a run.

use crate::support::*;

const LINE: &str = "run -p 'Fix the tests' --until 'test -e DONE'";

fn jobs(s: &Sandbox) -> Value {
    s.loopctl("status --json").exits(0).json()
}

fn has_pair(args: &[String], flag: &str, value: &str) -> bool {
    args.windows(2).any(|pair| pair == [flag, value])
}

on_both_ledgers!(one_line_drives_the_default_agent_to_done);
fn one_line_drives_the_default_agent_to_done(s: Sandbox) {
    s.program("claude", "[ $N -lt 2 ] || touch DONE; claude_ok 0.25");

    s.loopctl(LINE).exits(DONE).says("$0.50");

    assert!(s.prompt(1).starts_with("Fix the tests"));
    assert_has(&jobs(&s), json!([{"state": "done", "attempts": 2, "cost_usd": 0.5}]));
    assert_eq!(s.sh("ls -A").stdout, "DONE\n");
}

#[test]
fn the_same_line_goes_on_with_the_same_job_and_its_cap() {
    let s = Sandbox::new();
    s.program("claude", "claude_ok");
    let line = format!("{LINE} --max-iterations 3");

    s.loopctl(&format!("{line} --once")).exits(7);
    assert_eq!(s.starts(), 1);
    s.loopctl(&line).exits(EXHAUSTED);
    s.loopctl(&line).exits(EXHAUSTED).says("reopen");

    assert_eq!(s.starts(), 3);
    assert_has(&jobs(&s), json!([{"round": 1, "attempts": 3}]));
}

#[test]
fn the_same_line_opens_a_new_round_when_a_done_condition_no_longer_holds() {
    let s = Sandbox::new();
    s.program("claude", "touch DONE; claude_ok");
    s.loopctl(LINE).exits(DONE);
    s.loopctl(LINE).exits(DONE);
    assert_eq!(s.starts(), 1);

    s.remove("DONE");
    s.loopctl(LINE).exits(DONE).says("round");

    assert_has(&jobs(&s), json!([{"round": 2, "attempts": 1}]));
}

#[test]
fn another_prompt_condition_or_folder_is_another_job() {
    let s = Sandbox::new();
    s.write("elsewhere/.keep", "");

    s.program("claude", "claude_ok");

    s.loopctl("run -p One --until false --max-iterations 1").exits(EXHAUSTED);
    s.loopctl("run -p Two --until false --max-iterations 1").exits(EXHAUSTED);
    s.loopctl("run -p One --until 'exit 1' --max-iterations 1").exits(EXHAUSTED);
    s.sh("cd elsewhere; loopctl run -p One --until false --max-iterations 1").exits(EXHAUSTED);
    s.loopctl("run -p One --until false --max-iterations 7").exits(EXHAUSTED);

    assert_eq!(column(&jobs(&s), "name").len(), 4);
}

#[test]
fn flags_set_the_name_prompt_model_budget_and_pager() {
    let (s, pager) = (Sandbox::new(), Server::start());
    s.program("claude", "claude_ok 0.6");
    s.write("TASK.md", "From a file.");
    let flags = format!("--name job --prompt-file TASK.md --cli claude --model opus --max-cost 1 --page {}", pager.url);

    s.loopctl(&format!("run --until false {flags}")).exits(EXHAUSTED);

    assert!(s.prompt(1).starts_with("From a file."));
    assert!(has_pair(&s.args(1), "--model", "opus"));
    assert_eq!(s.starts(), 2);
    assert_has(&pager.bodies(), json!([{"job": "job", "event": "exhausted"}]));
}

#[test]
fn flags_set_the_timeout_and_the_protected_files() {
    let s = Sandbox::new();
    s.write("tests/a.txt", "strict");

    s.program("claude", "hang");
    s.loopctl(&format!("{LINE} --name job --timeout 500ms --max-iterations 1")).exits(EXHAUSTED);
    assert_eq!(s.outcomes(), ["timeout"]);

    s.program("claude", "echo lax > tests/a.txt; touch DONE; claude_ok");
    s.loopctl(&format!("{LINE} --protect 'tests/**'")).exits(BLOCKED).says("tests/a.txt");
}

#[test]
fn half_a_line_is_refused() {
    let s = Sandbox::new();
    s.program("claude", "claude_ok");

    s.loopctl("run -p Fix").exits(REFUSED).says("--until");
    s.loopctl("run --until false").exits(REFUSED).says("prompt");
    s.loopctl("run -p '' --until false").exits(REFUSED).says("prompt");
    s.loopctl("run -p Fix --until false --cli cluade").exits(REFUSED).says("claude");
    s.loopctl("run -p Fix --until false --max-iterations 0").exits(REFUSED);

    assert_eq!(s.starts(), 0);
}

#[test]
fn a_misspelt_check_costs_nothing() {
    let s = Sandbox::new();
    s.program("claude", "claude_ok");

    s.loopctl("run -p Fix --until 'crago test'").exits(FAILED).says("crago");

    assert_eq!(s.starts(), 0);
}

#[test]
fn the_users_config_supplies_what_the_job_and_the_flags_leave_out() {
    let (s, pager) = (Sandbox::new(), Server::start());
    let config = format!("agent.model = 'haiku'\nlimits.max_iterations = 2\npage = [{{ webhook = '{}' }}]", pager.url);
    s.write("../home/config/loopctl/config.toml", config);
    s.program("claude", "claude_ok");

    s.loopctl(LINE).exits(EXHAUSTED);
    assert_eq!(s.starts(), 2);
    assert!(has_pair(&s.args(1), "--model", "haiku"));
    assert_eq!(column(&pager.bodies(), "event"), ["exhausted"]);

    s.loopctl("run -p Other --until false --model opus --max-iterations 1").exits(EXHAUSTED);
    assert_eq!(s.starts(), 3);
    assert!(has_pair(&s.args(3), "--model", "opus"));
}

#[test]
fn validate_shows_where_each_value_came_from() {
    let s = Sandbox::new();
    s.write("../home/config/loopctl/config.toml", "[limits]\nmax_iterations = 222\nmax_stalled = 333\n");
    s.job("limits.max_stalled = 444");

    let report = s.loopctl("validate").exits(0).stdout;

    let line = |key| report.lines().find(|line| line.contains(key)).unwrap_or_else(|| panic!("no {key} in {report}"));
    assert!(line("max_iterations").contains("222") && line("max_iterations").contains("config"), "{report}");
    assert!(line("max_stalled").contains("444") && !line("max_stalled").contains("config"), "{report}");
}

#[test]
fn a_mistake_in_the_users_config_is_refused_with_its_place() {
    let s = Sandbox::new();
    s.write("../home/config/loopctl/config.toml", "[limits]\nmax_cots = 5\n");

    s.loopctl(LINE).exits(REFUSED).says("config.toml:2:").says("max_cost");
}

#[test]
fn watch_streams_tool_calls_and_verbose_adds_the_models_words() {
    for (flag, tools, words) in [("", false, false), ("--watch", true, false), ("--watch=verbose", true, true)] {
        let s = Sandbox::new();
        s.program("claude", r"claude_says 'Let me \u001b[2Jponder'; claude_runs 'make lint' ok; touch DONE; claude_ok");

        let output = s.loopctl(&format!("{LINE} {flag}")).exits(DONE).to_string();

        assert_eq!((output.contains("make lint"), output.contains("ponder")), (tools, words), "{flag}: {output}");
        assert!(!output.contains(['\x1b', '\r']), "piped output is plain lines: {output:?}");
    }
}

#[test]
fn the_one_liner_can_be_reviewed_in_a_worktree_and_checked_afresh() {
    for (flags, starts) in [("", 1), ("--worktree --review --accept fitted", 2)] {
        let s = Sandbox::new();
        s.program("claude", "touch DONE; claude_ok | sed s/Finished./SHIP/");
        s.git_init();

        s.loopctl(&format!("run -p Work --until 'test -e DONE' {flags}")).exits(DONE);

        assert_eq!((s.starts(), s.exists("DONE")), (starts, flags.is_empty()));
        s.loopctl("check --clean").exits(0);
    }
}
