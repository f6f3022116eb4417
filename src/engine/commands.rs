//! The steps that run a job's own commands: `setup`, `prepare`, the gate, and orders from its menu.

use std::time::Duration;

use crate::decide::Observation;
use crate::engine::host::work_folder::environment;
use crate::engine::judge::fresh::SETUP_TIMEOUT;
use crate::engine::step::{Context, StepResult};
use crate::model::command::{CommandLine, Ending};
use crate::model::judge::{Check, Measurement, Verdict};
use crate::model::record::Decision;
use crate::model::secrets::redact;
use crate::model::standing::Gate;
use crate::model::text;
use crate::probe;
use crate::process::{Captured, Launch};

const GATE_OUTPUT_BYTES: usize = 4000;

/// What a gate said.
struct Answer {
    is_open: bool,
    found: String,
    output: String,
}

async fn capture(
    Context { job, guardian, cancel, .. }: &Context<'_>,
    argv: Vec<String>,
    timeout: Duration,
) -> Captured {
    let workdir = if job.workdir().is_dir() { job.workdir() } else { &job.settings.workdir };
    guardian.capture(Launch::new(argv, environment(job), workdir), timeout, cancel).await
}

pub async fn set_up(context: &Context<'_>) -> StepResult {
    failure_of(context, "setup", context.job.setup.as_ref()).await.unwrap_or(Ok(vec![Observation::SetUp]))
}

pub async fn prepare(context: &Context<'_>) -> StepResult {
    let mut seen = failure_of(context, "prepare", context.job.prepare.as_ref()).await.transpose()?.unwrap_or_default();
    seen.push(Observation::Prepared);
    Ok(seen)
}

/// Runs the command, if there is one. Its failure is a check error.
async fn failure_of(context: &Context<'_>, key: &str, command: Option<&CommandLine>) -> Option<StepResult> {
    let command = command?;
    let captured = capture(context, command.argv(), SETUP_TIMEOUT).await;
    if captured.ending == Ending::Exited(0) {
        return None;
    }
    let found = format!("that `{key}` failed: {}", captured.describe());
    Some(context.broke(&format!("exit 0 from `{command}`"), &found))
}

pub async fn gate(context: &Context<'_>) -> StepResult {
    let job = context.job;
    let (looked_for, answer) = match &job.gate {
        Some(Gate::Command { command, open_when_it_succeeds, timeout }) => {
            let captured = capture(context, command.argv(), *timeout).await;
            let found = captured.describe();
            let answer = match probe::succeeded(&captured.ending) {
                Some(succeeded) => {
                    Ok(Answer { is_open: succeeded == *open_when_it_succeeds, found, output: captured.output })
                }
                None => Err(found),
            };
            (format!("`{command}` to {}", if *open_when_it_succeeds { "succeed" } else { "fail" }), answer)
        }
        Some(Gate::Git { open_when_dirty }) => {
            let looked_for = format!("a {} git tree", if *open_when_dirty { "dirty" } else { "clean" });
            (looked_for, ask_git(context, *open_when_dirty).await)
        }
        None => ("no gate".into(), Ok(Answer { is_open: true, found: "none".into(), output: String::new() })),
    };
    match answer {
        Ok(Answer { is_open, found, output }) => {
            let check = Check::new(if is_open { Verdict::Met } else { Verdict::Unmet }, looked_for, found);
            let output = text::plain(&redact(text::tail(&output, 4 * GATE_OUTPUT_BYTES)));
            let evidence = text::tail(&output, GATE_OUTPUT_BYTES).into();
            Ok(vec![Observation::Gated(Measurement { evidence, ..check.into() })])
        }
        Err(cause) => context.broke(&looked_for, &format!("a broken gate: {cause}")),
    }
}

async fn ask_git(context: &Context<'_>, open_when_dirty: bool) -> Result<Answer, String> {
    let folder = context.work_folder().ok_or("workdir is not in a git repository")?;
    let changes = folder.uncommitted().await.map_err(|error| error.message)?;
    let found = text::count(changes.len(), "uncommitted change");
    Ok(Answer { is_open: changes.is_empty() != open_when_dirty, found, output: changes.join("\n") })
}

/// Runs the order that the driver has just committed as started.
pub async fn run_order(context: &Context<'_>) -> StepResult {
    let Some(order) = context.record.inbox.orders.first().filter(|order| order.started) else { return Ok(Vec::new()) };
    // The menu may have changed since the order was taken.
    let (decision, outcome) = match order.resolve(&context.job.settings.menu) {
        Ok((argv, item)) => {
            let captured = capture(context, argv, item.timeout).await;
            (Decision::Command, format!("{} ended: {}", order.command, captured.describe()))
        }
        Err(refusal) => (Decision::Refused, refusal),
    };
    Ok(vec![Observation::Ordered(decision, outcome)])
}
