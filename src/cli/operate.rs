//! `loopctl pause`, `resume`, `stop`, `reopen` and `move`

use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::context::Global;
use super::exit::{Failure, Outcome, SUCCESS};
use super::{ask, detach, show};
use crate::decide::{Operation, Pace, timing};
use crate::engine::{WakeRequest, now};
use crate::jobfile::Source;
use crate::model::record::State;
use crate::model::text::{self, plain};
use crate::summary::Summary;

/// Beyond the lease: time for an agent to be interrupted, terminated and killed.
const STOP_PATIENCE: Duration = Duration::from_secs(20);

#[derive(clap::Args)]
pub struct Args {
    /// A job's name or file [default: this folder's job]
    job: Option<String>,
    #[command(flatten)]
    common: Options,
}

#[derive(clap::Args)]
struct Options {
    /// Why, for the record
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    /// Print the JSON of `status`
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct MoveArgs {
    /// A job's name or file
    job: String,
    /// The job's new workdir
    workdir: PathBuf,
    #[command(flatten)]
    common: Options,
}

#[derive(clap::Args)]
pub struct ResumeArgs {
    #[command(flatten)]
    args: Args,
    /// A new cap on attempts, for a job that has no file
    #[arg(long, value_name = "N")]
    max_iterations: Option<u32>,
    /// A new budget in US dollars, for a job that has no file
    #[arg(long, value_name = "USD")]
    max_cost: Option<f64>,
}

pub async fn resume(ResumeArgs { args, max_iterations, max_cost }: ResumeArgs, global: &Global) -> Outcome {
    let limits =
        [("max_iterations", max_iterations.map(toml::Value::from)), ("max_cost", max_cost.map(toml::Value::from))];
    let limits: toml::Table = limits.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect();
    if limits.is_empty() {
        return execute(Operation::Resume, args, global).await;
    }
    let mut record = global.find_or_here(&args.job).await?.record;
    if let Some(file) = &record.settings.file {
        return Err(Failure::usage(format!(
            "{} has its limits under [limits] in {}; raise them there",
            record.name,
            file.display()
        )));
    }
    if record.open_attempt().is_some() {
        return Err(Failure::usage(format!(
            "{} is at work, and would not see new limits; try again once it has ended",
            record.name
        )));
    }
    let mut definition: toml::Table = global.definition_of(&record).await?.parse().unwrap_or_default();
    let earlier = definition.remove("limits").and_then(|limits| limits.as_table().cloned()).unwrap_or_default();
    definition.insert("limits".into(), toml::Table::from_iter(earlier.into_iter().chain(limits)).into());
    // The line that was typed at first would bring the old limits back.
    record.settings.run_command = format!("loopctl run {}", text::shell_word(&record.name));
    let job = Source::from_definition(definition.to_string(), &record.settings)?.load()?;
    global.operator().await?.resume_as(&record, &job, args.common.reason.as_deref()).await?;
    print_result(&record.name, args.common.json, global).await
}

pub async fn relocate(args: MoveArgs, global: &Global) -> Outcome {
    let workdir =
        args.workdir.canonicalize().map_err(|error| Failure::usage(format!("{}: {error}", args.workdir.display())))?;
    let record = global.find(&args.job).await?.record;
    let inside = record.settings.file.as_ref().and_then(|file| file.strip_prefix(&record.settings.workdir).ok());
    let job = inside.and_then(|file| Source::file(workdir.join(file)).load().ok().map(|job| (job, workdir.join(file))));
    // Under another name it would start afresh beside this job, with no cap used and no kill flag.
    if let Some((job, file)) = job.as_ref().filter(|(job, _)| job.name != record.name) {
        let file = file.display();
        let now_named = &job.name;
        let name = &record.name;
        return Err(Failure::usage(format!(
            "{file} now defines another job, {now_named}; add name = {name:?} to it first"
        )));
    }
    global.operator().await?.operate(&record, &Operation::Move(workdir), args.common.reason.as_deref()).await?;
    let engine = global.engine("move", Duration::ZERO).await?;
    if let Some((job, _)) = job {
        engine.register(&job).await?;
    }
    // A supervisor that holds the job does this itself.
    let moved = global.find(&record.name).await?.record;
    let guardian = crate::engine::guardian_for_git(&moved.settings)?;
    if moved.settings.git.worktree
        && let Ok(moved) = super::context::lock_idle_job(global, &engine, &guardian, &moved).await
    {
        engine.follow_move(&moved, &guardian, &engine.shutdown.cancel).await?;
    }
    print_result(&record.name, args.common.json, global).await
}

pub async fn execute(operation: Operation, args: Args, global: &Global) -> Outcome {
    let record = global.find_or_here(&args.job).await?.record;
    let reason = args.common.reason.map(|reason| text::one_line(&reason, 500));
    let record = global.operator().await?.operate(&record, &operation, reason.as_deref()).await?;
    if operation == Operation::Stop {
        await_closing(&record.name, global).await?;
    }
    print_result(&record.name, args.common.json, global).await
}

pub async fn print_result(name: &str, json: bool, global: &Global) -> Outcome {
    let summary = Summary::of(global.ledger().await?, global.find(name).await?, now()).await?;
    let record = &summary.record;
    if json {
        show::json(&summary);
        return Ok(SUCCESS);
    }
    show::line(format!("{} is {}: {}", record.name, show::state(record.state()), plain(&record.changed.reason)));
    match (record.state(), record.open_attempt()) {
        (State::Paused, Some(_)) => {
            record
                .open_attempts()
                .for_each(|attempt| show::line(format!("{} goes on until it ends.", attempt.label())));
        }
        (State::Active, None) if summary.owner.is_none() && !detach::is_running(record) => {
            show::line(format!("If nothing else runs it: {}", plain(&record.settings.run_command)))
        }
        _ => {}
    }
    if let Some(block) = record.guard_behind_a_stop() {
        show::line(format!("Note: {}.", plain(&block.reason)));
    }
    ask::print_questions(&summary);
    Ok(SUCCESS)
}

/// Where the attempt's supervisor is dead, this process stands in for it and closes the attempt as lost.
/// It does the same for a revert that is owed, if the job's files are on this host.
async fn await_closing(name: &str, global: &Global) -> Result<(), Failure> {
    let engine = global.engine("stop", Duration::ZERO).await?;
    let deadline = Instant::now() + global.lease + STOP_PATIENCE;
    loop {
        let record = global.find(name).await?.record;
        let can_revert = timing::is_due(&record, Pace::default(), now()) && record.settings.workdir.is_dir();
        let left_to_do = match record.open_attempt() {
            Some(attempt) => {
                format!("{} is still open under {}; look at that process", attempt.label(), attempt.supervisor)
            }
            None if record.is_at_work() => "a check or a command of its is still running".into(),
            None if can_revert => "its last attempt is still being reverted".into(),
            None => return Ok(()),
        };
        if Instant::now() > deadline {
            return Err(Failure::trouble(format!("{name} is stopped, but {left_to_do}")));
        }
        if engine.visit(&record, WakeRequest::default()).await?.is_none() {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }
}
