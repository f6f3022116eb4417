//! The run of an agent or a reviewer, and what it left.

use std::path::Path;

use tracing::{Instrument, Span};

use super::{Prepared, login, review, runaway};
use crate::agent::{self, Boundary, Permit, Request, Transcript};
use crate::decide::{Finish, Observation, TreeAfterReview, limits};
use crate::engine::host::confinement::{relies_on_its_clis, sandbox_of};
use crate::engine::host::work_folder::{environment, task_environment, workdir_of};
use crate::engine::host::{now, spans};
use crate::engine::step::{Context, Tools};
use crate::git::{Git, Repository};
use crate::model::agents::{Attempt, Outcome, Report, Role};
use crate::model::budget::Allowance;
use crate::model::command::Ending;
use crate::model::job::Level;
use crate::model::record::{Decision, Record};
use crate::model::secrets::redact;
use crate::model::text::{self, Prose};
use crate::process::{Cancel, Ended, Flow, Guardian, Launch, Limits, Side};
use crate::sandbox::Purpose;
use crate::workspace::JobFolder;
use crate::workspace::logs::{self, Log};

/// Runs the agent of the attempt or review that the driver has just committed.
pub async fn run_agent(context: &Context<'_>, prepared: &Prepared) -> (Vec<Observation>, Span) {
    let Context { engine, job, record, guardian, cancel, .. } = *context;
    let attempt = record.lanes[context.lane].running().expect("the driver has committed a start");
    let agent = &prepared.agent;
    let span = spans::attempt(&job.name, attempt);
    let watcher = engine.watcher.as_ref().filter(|watcher| watcher.follows_activity());
    let allowance = limits::allowance(record, prepared.account_left_usd, now());
    let mut transcript = Transcript::new(agent, crate::jobfile::machine_zone(), watcher.is_some()).within(allowance);
    let this_run = cancel.child();
    let (streak_sender, streaks) = tokio::sync::watch::channel(None);
    let mut log = Log::new(context.folder.log(attempt));
    let on_output = |stream, block: &[u8]| {
        log.append(stream, block);
        let activities = transcript.feed(stream, block, now());
        if let Some(ending) = transcript.runaway() {
            this_run.fire(ending);
        }
        streak_sender.send_if_modified(|known| std::mem::replace(known, transcript.streak()) != *known);
        if let Some(watcher) = watcher {
            for activity in &activities {
                watcher.activity(attempt, activity);
            }
        }
        if transcript.has_final_event() { Flow::Finished } else { Flow::Going }
    };
    let shares_a_checkout = attempt.role == Role::Work && !job.settings.git.worktree && attempt.snapshot.is_some();
    let shared_folder = if shares_a_checkout { context.work_folder() } else { None };
    let presence = shared_folder.and_then(|folder| folder.announce(&record.name, &record.uid));
    let limits = Limits { timeout: agent.timeout, idle_timeout: agent.idle_timeout };
    let login = login::from_the_keyring(context, agent).await;
    let ended = match launch(context, prepared, attempt, allowance, &span) {
        Ok((side, launch, input)) => tokio::select! {
            ended = guardian.run_on(side, Launch { env: [launch.env, login].concat(), ..launch }, input.as_bytes(), limits, &this_run, on_output).instrument(span.clone()) => ended,
            never = runaway::end_repeats(streaks, agent.max_repeats, prepared.apart.as_ref().unwrap_or(job).workdir(), &this_run) => match never {},
        },
        Err(cause) => Ended { ending: Ending::NotStarted(cause), leftovers: 0 },
    };
    drop(presence);

    let mut report = transcript.finish(&ended.ending, now());
    report.error = report.error.map(|error| text::one_line(&redact(&error), 1000));
    report.answer = text::plain(&redact(&report.answer));
    if let Some(watcher) = watcher {
        watcher.answered(&report.answer);
    }
    let closed = log.close();
    let mut notes = Vec::from_iter(redact_prompt(context.folder, attempt));
    notes.extend(closed.failure.map(|error| format!("the log of {} could not be written: {error}", attempt.label())));
    if ended.leftovers > 0 {
        notes.push(format!("ended what {} left running: {} in all", attempt.label(), ended.leftovers));
    }
    let mut finish = finish(guardian, job.workdir(), report, closed.tail).await;
    finish.exit_code = ended.ending.exit_code();
    finish.output_cut_bytes = closed.cut_bytes;
    if attempt.role == Role::Review {
        finish.tree = review::tree_after(context, prepared).await;
    }
    (observations(notes, finish), span)
}

fn observations(notes: impl IntoIterator<Item = String>, finish: Finish) -> Vec<Observation> {
    let notes = notes.into_iter().map(|note| Observation::Logged(Decision::Note, note));
    notes.chain([Observation::Finished(Box::new(finish))]).collect()
}

/// A prompt that was handed over as a file had to be whole while the agent ran. Gives a note if this fails.
fn redact_prompt(folder: &JobFolder, attempt: &Attempt) -> Option<String> {
    let error = logs::redact_prompt(&folder.prompt(attempt)).err()?;
    Some(format!("secrets could not be hidden in the saved prompt of {}: {error}", attempt.label()))
}

/// Where and how to start the agent, and what to write to its stdin.
fn launch<'p>(
    context: &Context<'_>,
    Prepared { agent, prompt, apart, .. }: &'p Prepared,
    attempt: &Attempt,
    allowance: Allowance,
    span: &Span,
) -> Result<(Side, Launch, &'p str), String> {
    let job = apart.as_ref().unwrap_or(context.job);
    let permit = match attempt.role {
        Role::Review if apart.is_some() => Permit::Try,
        Role::Work if !job.settings.read_only => Permit::Write,
        _ => Permit::Read,
    };
    let prompt_file = context.folder.prompt(attempt);
    let paths = sandbox_of(job).ok().flatten().filter(|_| relies_on_its_clis(job));
    let paths = paths.map(|sandbox| sandbox.overview(job.work_folder.as_deref()));
    let boundary = match (&paths, job.settings.sandbox) {
        (Some(paths), _) => Boundary::ItsOwn { writable: &paths.writable, hidden: &paths.hidden },
        (None, Level::Off) => Boundary::None,
        (None, Level::Basic) => Boundary::Landlock(&job.sandbox.write),
        (None, Level::Strict) => Boundary::Bubblewrap,
    };
    let invocation = agent::invocation(&Request {
        agent,
        workdir: job.workdir(),
        prompt_file: &prompt_file,
        budget_left_usd: allowance.usd,
        permit,
        boundary,
    });
    // Kept for whoever reads the attempt later; a script with no prompt is spared the write.
    let write = if invocation.needs_prompt_file { logs::hand_over_prompt } else { logs::save_prompt };
    if let Some(Err(error)) = agent.prompt.as_ref().map(|_| write(&prompt_file, prompt))
        && invocation.needs_prompt_file
    {
        return Err(format!("{}: cannot write {}: {error}", agent.kind(), prompt_file.display()));
    }
    let mut env = environment(job);
    env.extend(invocation.env);
    for (name, value) in &agent.env {
        env.push((name.clone(), job.secrets.expand(value).map_err(|unset| format!("{}: {unset}", agent.kind()))?));
    }
    env.push(("LOOPCTL_ITERATION".into(), attempt.iteration.to_string()));
    env.extend(task_environment(attempt.task.as_ref().and_then(|id| context.draft.board().get(id))));
    env.extend(crate::telemetry::traceparent(span).map(|parent| ("TRACEPARENT".into(), parent)));
    let input = if invocation.needs_prompt_file { "" } else { prompt };
    let is_outside = invocation.confines_itself && job.settings.sandbox == Level::Basic;
    let side = if is_outside { Side::Outside } else { Side::Inside(Purpose::Job) };
    Ok((side, Launch { withheld: invocation.withheld, ..Launch::new(invocation.argv, env, job.workdir()) }, input))
}

/// An attempt that is open when a lease is taken belongs to a supervisor that is gone.
pub async fn salvage_lost(
    Tools { engine, guardian, folder, .. }: Tools<'_>,
    record: &Record,
    attempt: &Attempt,
) -> (Vec<Observation>, Span) {
    let report = Report::bare(Outcome::Lost, format!("its supervisor, {}, died or lost the lease", attempt.supervisor));
    let workdir = workdir_of(&engine.state, record, attempt.lane());
    let finish = finish(guardian, &workdir, report, logs::salvage_tail(&folder.log(attempt))).await;
    (observations(redact_prompt(folder, attempt), finish), spans::attempt(&record.name, attempt))
}

async fn finish(guardian: &Guardian, workdir: &Path, report: Report, output_tail: Prose) -> Finish {
    // This cannot be cancelled, since an attempt that `stop` has ended may have made commits too.
    let head =
        async { Git::new(Repository::around(workdir)?, guardian, &Cancel::default(), Vec::new()).head().await.ok()? };
    Finish {
        report,
        exit_code: None,
        output_tail,
        output_cut_bytes: 0,
        head: head.await,
        has_broken_a_rule: false,
        tree: TreeAfterReview::Unknown,
        jitter_seed: fastrand::u64(..),
    }
}
