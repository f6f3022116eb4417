//! One wake of each due job, for a timer or a CronJob.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::sync::Mutex;
use std::time::Duration;

use futures_util::StreamExt;

use super::registry::JobRegistry;
use super::{Answers, Threads, isolate, link_to_predecessors, ping, triggers, visit_if_due};
use crate::decide::{Pace, timing};
use crate::engine::{Engine, Error, PageSender, Result, Scope, WakeRequest};
use crate::jobfile::Source;
use crate::ledger::{Ledger, StoredJob};
use crate::model::text::{moment, some_of};

/// Fails with [`Error::Refused`] if any file was refused, once the other jobs have run.
/// A job that fails for a cause of its own likewise fails the tick only at its end.
pub async fn tick(engine: &Engine, scope: &Scope, at_once: bool, concurrency: usize) -> Result<()> {
    let mut registry = JobRegistry::new(engine, scope);
    let mut names = registry.refresh().await?;
    let pace = Pace { ticking: true, retry_check: true, at_once, judge_only: false };
    // Templates come first, so that an issue's job has its first wake in the tick that makes it.
    let mut outcomes = Vec::new();
    for name in Vec::from_iter(
        names.extract_if(.., |name| registry.resident.get(name).is_some_and(|job| job.settings.is_a_template())),
    ) {
        let stored = engine.with_retry(|| engine.ledger.job(&name)).await?;
        let Some((stored, source)) = stored.zip(registry.jobs[&name].clone()) else { continue };
        outcomes
            .push((name.clone(), isolate::for_job(engine, &name, Box::pin(wake(engine, stored, source, pace))).await));
    }
    if !outcomes.is_empty() {
        registry.adopt_orphans().await?;
    }
    names.extend(
        registry
            .jobs
            .iter()
            .filter(|(_, source)| source.as_ref().is_some_and(Source::is_for_an_issue))
            .map(|(name, _)| name.clone()),
    );
    let scan = async || {
        for job in registry.resident.values() {
            triggers::scan_once(engine, job).await;
        }
    };
    scan().await;
    Box::pin(Answers::new(engine).take_waiting()).await;
    let page_sender = PageSender { engine, scope, longest_pause: Duration::ZERO };
    let mut threads = Threads::new(engine, scope);
    outcomes.extend(
        page_sender.alongside(threads.around(wake_all(engine, scope, &registry, names, pace, concurrency))).await?,
    );
    let ledger_answered =
        !outcomes.iter().any(|(_, outcome)| matches!(outcome, Err(Error::Ledger(error)) if !error.is_damaged_row()));
    if ledger_answered {
        // Scan again now, while the changes that the jobs made can still be told from other people's.
        scan().await;
        ping::heartbeats(registry.resident.values().cloned().collect()).await;
    }

    let mut refusals = registry.refused.len();
    let mut failed = registry.failed.clone();
    for (job, outcome) in outcomes {
        match outcome {
            Err(Error::Refused(_)) => refusals += 1,
            Err(error) if isolate::is_the_jobs_own(&error) => {
                tracing::error!(job, "{error}");
                failed.insert(job, error.to_string());
            }
            other => other?,
        }
    }
    if !failed.is_empty() {
        let names = some_of(&Vec::from_iter(failed.keys()), 8);
        return Err(std::io::Error::other(format!("could not wake {names}; the log above has the cause")).into());
    }
    match refusals {
        0 if registry.jobs.is_empty() => {
            Err(Error::Refused("no job files were found; `loopctl init` writes one".into()))
        }
        0 => Ok(()),
        _ => Err(Error::Refused(format!(
            "refused {}; the log above has the cause",
            crate::model::text::count(refusals, "job file")
        ))),
    }
}

/// The longest waiting first. Gives what came of each.
async fn wake_all(
    engine: &Engine,
    scope: &Scope,
    registry: &JobRegistry<'_>,
    names: Vec<String>,
    pace: Pace,
    concurrency: usize,
) -> Result<Vec<(String, Result<()>)>> {
    let mut jobs = Vec::new();
    for name in names {
        let stored = engine.with_retry(|| engine.ledger.job(&name)).await?;
        let Some((mut stored, source)) = stored.zip(registry.jobs.get(&name).cloned().flatten()) else { continue };
        if source.path().is_some_and(|file| scope.paths == [file]) {
            stored = link_to_predecessors(engine, stored, &source).await?;
        }
        jobs.push((stored, source));
    }
    jobs.sort_by_key(|(stored, _)| timing::next_wake(&stored.record));
    let waiting = Mutex::new(BTreeSet::from_iter(jobs.iter().map(|(stored, _)| stored.record.name.clone())));
    let wakes = jobs.into_iter().map(async |(stored, source): (StoredJob, Source)| {
        let name = stored.record.name.clone();
        waiting.lock().expect("no holder panics").remove(&name);
        let outcome = isolate::for_job(engine, &name, wake(engine, stored, source, pace)).await;
        (name, outcome)
    });
    tokio::select! {
        outcomes = futures_util::stream::iter(wakes).buffer_unordered(concurrency).collect() => Ok(outcomes),
        never = note_queue(engine, &waiting) => match never {},
    }
}

/// Keeps the jobs that this tick has yet to reach from being taken for overdue.
async fn note_queue(engine: &Engine, waiting: &Mutex<BTreeSet<String>>) -> Infallible {
    loop {
        tokio::time::sleep(Ledger::RENEW_QUEUE_EVERY).await;
        let names = Vec::from_iter(waiting.lock().expect("no holder panics").iter().cloned());
        if !names.is_empty() {
            _ = engine.ledger.note_queue(&engine.actor, &names).await;
        }
    }
}

async fn wake(engine: &Engine, stored: StoredJob, mut source: Source, pace: Pace) -> Result<()> {
    let request = WakeRequest { source: Some(&mut source), pace, ..WakeRequest::default() };
    if engine.shutdown.draining.is_cancelled() || visit_if_due(engine, &stored, request).await?.is_some() {
        return Ok(());
    }
    let record = &stored.record;
    let job = &record.name;
    match (timing::next_wake(record), record.next.wait()) {
        _ if let Some(predecessor) = record.chain.awaits() => tracing::info!(job, "waiting for the job {predecessor}"),
        _ if !record.can_wake() => tracing::info!(job, "{}: {}", record.state(), record.changed.reason),
        _ if record.is_at_work() || timing::is_due(record, pace, crate::engine::now()) => {
            tracing::info!(job, "skipped: another process, or an agent that it left behind, holds the job");
        }
        (Some(at), Some(wait)) if wait.until >= at => {
            tracing::info!(job, "waiting until {}: {}", moment(at), wait.reason)
        }
        (Some(at), _) => tracing::info!(job, "not due until {}", moment(at)),
        (None, _) => tracing::info!(job, "waiting for an event"),
    }
    Ok(())
}
