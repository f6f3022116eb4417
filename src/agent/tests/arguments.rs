use std::path::Path;

use super::*;
use crate::agent::{Request, invocation};

fn line(agent: &Agent, budget_left_usd: Option<f64>, read_only: bool) -> String {
    let (workdir, prompt_file) = (Path::new("/project"), Path::new("/state/prompt"));
    invocation(&Request {
        agent,
        workdir,
        prompt_file,
        budget_left_usd,
        permit: if read_only { crate::agent::Permit::Read } else { crate::agent::Permit::Write },
        boundary: crate::agent::Boundary::None,
    })
    .argv
    .join(" ")
}

fn words(line: &str) -> Vec<String> {
    line.split(' ').map(str::to_owned).collect()
}

#[test]
fn the_wrapper_comes_first_and_the_jobs_arguments_last() {
    let runner = Runner::Preset { cli: Cli::Ollama, program: Some("/opt/ollama".into()) };
    let agent =
        Agent { wrap: words("nice -n 5"), args: words("--think=false"), model: Some("m".into()), ..Agent::new(runner) };
    assert_eq!(line(&agent, None, false), "nice -n 5 /opt/ollama run --verbose --nowordwrap m --think=false");
}

#[test]
fn the_jobs_own_permissions_replace_the_presets() {
    let codex = Agent { args: words("--sandbox=danger-full-access"), ..preset(Cli::Codex) };
    assert_eq!(line(&codex, None, false).matches("--sandbox").count(), 1);
    let claude = Agent { args: words("--permission-mode auto"), ..preset(Cli::Claude) };
    assert!(!line(&claude, None, false).contains("Bash"));
}

#[test]
fn the_budget_that_is_left_never_rounds_to_nothing() {
    assert!(line(&preset(Cli::Claude), Some(1.25), false).ends_with("--max-budget-usd 1.2500"));
    assert!(line(&preset(Cli::Claude), Some(1e-9), false).ends_with("--max-budget-usd 0.0001"));
    assert!(!line(&preset(Cli::Claude), None, false).contains("budget"));
}

#[test]
fn a_reviewer_does_not_get_a_workers_permissions() {
    for (cli, permission) in [
        (Cli::Claude, "acceptEdits"),
        (Cli::Codex, "workspace-write"),
        (Cli::Gemini, "yolo"),
        (Cli::Opencode, "--auto"),
        (Cli::Cursor, "--force"),
        (Cli::Amp, "--dangerously-allow-all"),
    ] {
        assert!(line(&preset(cli), None, false).contains(permission), "{cli}");
        assert!(!line(&preset(cli), None, true).contains(permission), "{cli}");
    }
}

#[test]
fn a_shell_lines_arguments_start_at_the_first() {
    assert_eq!(line(&Agent { args: words("a b"), ..command() }, None, false), "/bin/sh -c work sh a b");
}
