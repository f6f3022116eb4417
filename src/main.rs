//! loopctl: a durable outer loop for agent work. docs/architecture.md describes the layers.

mod agent;
mod cli;
mod control;
mod daemon;
mod decide;
mod engine;
mod files;
mod git;
mod github;
mod interview;
mod jobfile;
mod ledger;
mod model;
mod pager;
mod plan;
mod probe;
mod process;
mod prompt;
mod report;
mod sandbox;
mod summary;
mod telemetry;
mod trigger;
mod web;
mod workspace;

use std::process::ExitCode;

fn main() -> ExitCode {
    if std::env::args_os().next().is_some_and(|name| name == process::GUARDIAN_NAME) {
        return process::guard().map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS);
    }
    if let Some(ended) = run_for_a_sandbox() {
        return ended.inspect_err(|error| eprintln!("error: sandbox: {error}")).unwrap_or(ExitCode::FAILURE);
    }
    if std::process::id() == 1 {
        let code = process::reap_as_pid_1().inspect_err(|error| eprintln!("error: cannot run as PID 1: {error}"));
        return code.map_or(ExitCode::FAILURE, ExitCode::from);
    }
    #[expect(deprecated, reason = "it has no post-quantum key exchange, but aws-lc is the dearest crate to build")]
    rustls::crypto::ring::default_provider().install_default().expect("nothing has chosen a provider yet");
    cli::main()
}

/// loopctl starts itself as the first process of a sandbox, and in place of a git hook. `None` for any other start.
fn run_for_a_sandbox() -> Option<std::io::Result<ExitCode>> {
    let rest = || std::env::args_os().skip(2).map(|word| word.to_string_lossy().into_owned()).collect::<Vec<_>>();
    match std::env::args_os().nth(1)?.to_str()? {
        process::INIT_FLAG => Some(process::init_sandbox(&rest()).map(|()| ExitCode::SUCCESS)),
        sandbox::HOOK_FLAG => Some(sandbox::run_hook(&rest())),
        _ => None,
    }
}
