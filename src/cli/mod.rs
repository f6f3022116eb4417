//! The command line. Each command has a file, with its arguments and an `execute` function that returns the exit
//! code.
//!
//! Results go to stdout and logs go to stderr, so that a script can parse the one while a person reads the other.
//! `context` opens what the commands share, such as the ledger, and `exit` maps errors and job states to exit codes.
//!
//! The doc comments on clap's types are the text of `--help`.

mod answer;
mod approve;
mod ask;
mod attend;
mod check;
mod context;
mod cost;
mod detach;
mod diff;
mod exit;
mod generate;
mod help;
mod history;
mod init;
mod interview;
mod land;
mod logs;
mod operate;
mod page;
mod prompt;
mod prove;
mod prune;
mod recover;
mod redo;
mod report;
mod rm;
mod run;
mod send;
mod serve;
mod show;
mod signals;
mod status;
mod tasks;
mod tell;
mod tick;
mod ui;
mod validate;
mod watch;
mod why;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use self::context::Global;
use self::exit::Outcome;
use crate::decide::Operation;
use crate::telemetry;

/// Runs a coding agent again and again until your check passes, within a budget, and tells you if it needs you.
#[derive(Parser)]
#[command(name = "loopctl", version, max_term_width = 110)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: Global,
}

#[derive(Subcommand)]
enum Command {
    /// Loop one job in the foreground until it ends
    Run(run::Args),
    /// Wake each due job once, then exit: for a timer or a CronJob
    Tick(tick::Args),
    /// Wake jobs as they fall due, as a daemon
    Serve(serve::Args),
    /// Write a loop.toml and a PROMPT.md that suit this project
    Init(init::Args),
    /// Sharpen a vague spec by answering an agent's questions, and get a job file for it
    Interview(interview::Args),
    /// Measure the stop condition once; exits 0 met, 1 unmet, 2 error
    Check(check::Args),
    /// Print a job's effective settings and its coming wakes
    Validate(validate::Args),
    /// Measure, make one attempt and measure again; exits 0 if the measurement moved
    Prove(prove::Args),
    /// Show every job, or one job's diagnostics
    Status(status::Args),
    /// Show what a job asks of you, or answer it
    Answer(answer::Args),
    /// Ask for one more change to finished work
    Redo(redo::Args),
    /// Say whether a job's work is ready to merge, what to read first, and what changed
    Report(report::Args),
    /// Serve live pages of every job
    Ui(ui::Args),
    /// List a job's attempts
    History(history::Args),
    /// Sum up what was spent, by job, day, account or model
    Cost(cost::Args),
    /// List what a job looked for, found and decided
    Why(why::Args),
    /// Print an attempt's output
    Logs(logs::Args),
    /// Show what the round, an attempt or a task changed
    Diff(diff::Args),
    /// Merge a job's branch, once its check has passed on the merged tree
    Land(land::Args),
    /// Print the prompt that the next attempt would get
    Prompt(prompt::Args),
    /// Add your words to every later prompt
    Tell(tell::Args),
    /// List a plan's tasks, show one with its evidence, or unblock one
    Tasks(tasks::Args),
    /// Approve a job's plan, so that work on it can begin
    Approve(approve::Args),
    /// Return the tree to where it stood before an attempt
    Recover(recover::Args),
    /// Hand a job an event, or order a command from its menu
    Send(send::Args),
    /// Start no more attempts until `resume`; a running one finishes
    Pause(operate::Args),
    /// Clear stalls and backoff, accept a changed file, and go on
    Resume(operate::ResumeArgs),
    /// End a job and its agent, and set its kill flag
    Stop(operate::Args),
    /// Start a new round of an ended job, with counts and spend at 0
    Reopen(operate::Args),
    /// Keep a job's history after its folder has moved
    Move(operate::MoveArgs),
    /// Forget a job with its history and logs; unlanded work stays on its branch
    Rm(rm::Args),
    /// Try a job's pagers
    #[command(subcommand)]
    Page(page::Command),
    /// Delete old attempts, wakes, pages and logs; totals and caps stay true
    Prune(prune::Args),
    /// Print shell completions, the man page, the schema of job files, or a skill for your agent
    #[command(subcommand)]
    Generate(generate::Command),
}

fn program() -> clap::Command {
    help::with_groups(Cli::command())
}

pub fn main() -> ExitCode {
    let Cli { command, global } = Cli::from_arg_matches(&program().get_matches()).unwrap_or_else(|error| error.exit());
    crate::jobfile::register_inherited_secrets();
    global.hide_ledger_from_sandboxes();
    let _telemetry = telemetry::init(global.log_format);
    // The exit code of `run` is the state of its job, whatever became of its summary.
    let needs_its_output = !matches!(command, Command::Run(_));
    let mut builder = match command {
        Command::Serve(_) => tokio::runtime::Builder::new_multi_thread(),
        _ => tokio::runtime::Builder::new_current_thread(),
    };
    // Agents do the work, so a few threads serve any fleet.
    builder.worker_threads(std::thread::available_parallelism().map_or(1, |cores| cores.get().min(4)));
    // As much as the main thread has. Unoptimised, a wake with slots takes over 3 MiB, and the default is 2.
    builder.thread_stack_size(8 * 1024 * 1024);
    let outcome = builder.enable_all().build().map_err(Into::into).and_then(|runtime| {
        let outcome = runtime.block_on(async {
            let outcome = Box::pin(command.execute(&global)).await;
            global.close().await;
            outcome
        });
        // A glob check may be stuck on a dead mount.
        runtime.shutdown_background();
        outcome
    });
    let outcome = match outcome {
        Ok(exit::SUCCESS) if needs_its_output && show::ran_out_of_room() => {
            Err(exit::Failure::trouble("the output could not be written; check that its disk has room"))
        }
        other => other,
    };
    exit::report(outcome, global.log_format)
}

impl Command {
    async fn execute(self, global: &Global) -> Outcome {
        match self {
            Self::Run(args) => run::execute(args, global).await,
            Self::Tick(args) => tick::execute(args, global).await,
            Self::Serve(args) => serve::execute(args, global).await,
            Self::Init(args) => init::execute(args),
            Self::Interview(args) => interview::execute(args, global).await,
            Self::Check(args) => check::execute(args, global).await,
            Self::Validate(args) => validate::execute(&args),
            Self::Prove(args) => prove::execute(args, global).await,
            Self::Status(args) => status::execute(args, global).await,
            Self::Answer(args) => answer::execute(args, global).await,
            Self::Redo(args) => redo::execute(args, global).await,
            Self::Report(args) => report::execute(args, global).await,
            Self::Ui(args) => ui::execute(args, global).await,
            Self::History(args) => history::execute(args, global).await,
            Self::Cost(args) => cost::execute(args, global).await,
            Self::Why(args) => why::execute(args, global).await,
            Self::Logs(args) => logs::execute(args, global).await,
            Self::Diff(args) => diff::execute(args, global).await,
            Self::Land(args) => land::execute(args, global).await,
            Self::Rm(args) => rm::execute(args, global).await,
            Self::Prompt(args) => prompt::execute(args, global).await,
            Self::Tell(args) => tell::execute(args, global).await,
            Self::Tasks(args) => tasks::execute(args, global).await,
            Self::Approve(args) => approve::execute(args, global).await,
            Self::Recover(args) => recover::execute(args, global).await,
            Self::Send(args) => send::execute(args, global).await,
            Self::Pause(args) => operate::execute(Operation::Pause, args, global).await,
            Self::Resume(args) => operate::resume(args, global).await,
            Self::Stop(args) => operate::execute(Operation::Stop, args, global).await,
            Self::Reopen(args) => operate::execute(Operation::Reopen, args, global).await,
            Self::Move(args) => operate::relocate(args, global).await,
            Self::Page(command) => page::execute(command).await,
            Self::Generate(command) => generate::execute(&command),
            Self::Prune(args) => prune::execute(args, global).await,
        }
    }
}
