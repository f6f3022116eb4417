//! One job, looped until it ends.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{link_to_predecessors, ping, registry, triggers, visit_if_due};
use crate::decide::Pace;
use crate::decide::timing::{self, Waiting};
use crate::engine::{Engine, Error, Result, WakeRequest, now};
use crate::jobfile::Source;
use crate::ledger::StoredJob;
use crate::model::between;
use crate::model::job::Job;
use crate::model::judge::{Check, Verdict};
use crate::model::record::{Record, State};
use crate::model::schedule::Next;
use crate::model::text::moment;

/// How often a waiting job is read again, for an operator's command or an edit of its file.
const LOOK_EVERY: Duration = Duration::from_millis(500);

pub struct Foreground<'a> {
    pub engine: &'a Engine,
    pub source: Source,
    /// Leave after one attempt has been measured, and do not wait for the schedule.
    pub once: bool,
}

/// How one call of [`Foreground::run`] differs from the usual.
#[derive(Clone, Copy, Default)]
pub struct Stint {
    /// It follows an answer, so a broken check is waited out like any later one.
    pub is_resumed: bool,
    pub leaves_for_approval: bool,
}

/// Why the loop was left.
#[derive(Debug)]
pub enum LoopExit {
    /// Or it awaits approval, for a caller that will ask for it.
    Ended,
    /// With `once`: the attempt was made, or cannot be made without waiting.
    StillActive,
    FirstCheckBroken(Check),
    Signalled,
}

impl Foreground<'_> {
    /// Registers the job. If its file is refused, whatever the file's earlier job left open is closed first.
    pub async fn register(&mut self) -> Result<(Arc<Job>, StoredJob)> {
        let registered = match self.source.load().and_then(|job| crate::jobfile::check_chain(&job, &[]).map(|()| job)) {
            Ok(job) => self.engine.register(&job).await.map(|stored| (job, stored)),
            Err(error) => Err(Error::Refused(error.to_string())),
        };
        if let (Err(Error::Refused(cause)), Some(file)) = (&registered, self.source.path()) {
            for stored in self.engine.ledger.jobs_from(file).await? {
                registry::close_out_orphan(self.engine, &stored.record.name, cause.lines().next().unwrap_or_default())
                    .await?;
            }
        }
        let (job, stored) = registered?;
        Ok((job, link_to_predecessors(self.engine, stored, &self.source).await?))
    }

    pub async fn run(&mut self, job: &Arc<Job>, stint: Stint) -> Result<LoopExit> {
        let pings = async {
            loop {
                if job.heartbeat.is_some() && self.engine.ledger.job(&job.name).await.is_ok() {
                    ping::heartbeats(vec![job.clone()]).await;
                }
                tokio::time::sleep(ping::PING_EVERY).await;
            }
        };
        let listening = listen(self.engine, self.source.clone(), job.clone());
        let mut job_loop = Loop { engine: self.engine, source: &mut self.source, once: self.once, said: String::new() };
        tokio::select! {
            left = job_loop.run_until_exit(&job.name, stint) => left,
            never = pings => never,
            never = listening => match never {},
        }
    }
}

/// Listens to the job's triggers as its file has them from moment to moment.
async fn listen(engine: &Engine, mut source: Source, mut job: Arc<Job>) -> std::convert::Infallible {
    loop {
        let edited = async {
            loop {
                tokio::time::sleep(2 * LOOK_EVERY).await;
                match source.load() {
                    Ok(edited) if edited.name == job.name && edited.settings.version != job.settings.version => {
                        break edited;
                    }
                    _ => {}
                }
            }
        };
        job = tokio::select! { edited = edited => edited, never = triggers::listen(engine, &job) => match never {} };
    }
}

struct Loop<'a> {
    engine: &'a Engine,
    source: &'a mut Source,
    once: bool,
    /// The last thing said about a wait, so that it is said once.
    said: String,
}

impl Loop<'_> {
    async fn run_until_exit(&mut self, name: &str, stint: Stint) -> Result<LoopExit> {
        let engine = self.engine;
        let mut measured = false;
        let mut dispatched = false;
        let mut visited = false;
        while engine.shutdown.cancel.cause().is_none() {
            let stored = self.current(name).await?;
            let record = &stored.record;
            if let Some(watcher) = &engine.watcher {
                watcher.record_changed(record);
            }
            let has_loose_ends = record.is_at_work() || timing::is_due(record, Pace::default(), now());
            let is_to_approve = stint.leaves_for_approval && timing::waiting_for(record, now()) == Waiting::ForApproval;
            if (record.is_over() || is_to_approve) && (!has_loose_ends || stored.owner.is_some()) {
                return Ok(LoopExit::Ended);
            }
            let pace = Pace {
                ticking: false,
                retry_check: !measured,
                at_once: self.once,
                judge_only: self.once && dispatched,
            };
            let settling = record.state() == State::Active && matches!(record.next, Next::Check { .. });
            let has_had_its_turn = dispatched || measured;
            if self.once && !settling && (has_had_its_turn || !timing::is_due(record, pace, now())) {
                return Ok(LoopExit::StillActive);
            }
            let began = Instant::now();
            let request = WakeRequest { source: Some(&mut *self.source), pace, once: self.once, others_wait: None };
            let Some(visit) = visit_if_due(engine, &stored, request).await? else {
                self.wait(record, !visited, pace).await;
                continue;
            };
            let is_first =
                !measured && !visit.dispatched && !visit.record.settings.dispatch_on_error && !visit.record.is_over();
            // A job without `[stop]` gets past its check with no verdict to show for it.
            measured |= visit.first_check.is_some() || visit.record.checked_at() != record.checked_at();
            dispatched |= visit.dispatched;
            visited = true;
            self.said.clear();
            match visit.first_check {
                Some(check) if is_first && !stint.is_resumed && check.verdict == Verdict::Error => {
                    return Ok(LoopExit::FirstCheckBroken(check));
                }
                Some(_) => {}
                None if visit.dispatched => {}
                // A visit that measured nothing has no reason to be repeated at once.
                None => tokio::time::sleep(Duration::from_millis(20).saturating_sub(began.elapsed())).await,
            }
        }
        Ok(LoopExit::Signalled)
    }

    /// The job as it stands. A file that has become unusable stops the loop only when the job is next due.
    async fn current(&mut self, name: &str) -> Result<StoredJob> {
        let engine = self.engine;
        // Registering it again would start a job afresh that `rm` has just removed.
        let stored = engine.with_retry(|| engine.ledger.job(name)).await?;
        let stored = stored.ok_or_else(|| Error::Refused(format!("the job {name} is no longer in the ledger")))?;
        if let Some(job) = self.source.load().ok().filter(|job| job.name == name) {
            match engine.register(&job).await {
                Err(Error::Refused(_)) => {}
                registered => return registered,
            }
        }
        Ok(stored)
    }

    async fn wait(&mut self, record: &Record, inherited: bool, pace: Pace) {
        let now = now();
        let held_elsewhere = record.is_at_work() || timing::is_due(record, pace, now);
        let due = if held_elsewhere { None } else { timing::next_wake(record) };
        // A wait that this process decided on has been logged with that decision.
        let why = match (due, record.next.wait()) {
            _ if record.state() == State::Paused => format!("paused, and waiting: {}", record.changed.reason),
            _ if let Some(predecessor) = record.chain.awaits() => {
                format!("waiting for the job {predecessor} to be done")
            }
            _ if held_elsewhere => {
                "another process, or an agent that it left behind, holds the job; standing by".into()
            }
            (Some(at), Some(wait)) if inherited => format!("waiting until {}: {}", moment(at), wait.reason),
            (Some(at), None) if inherited => format!("waiting until {}: the next wake", moment(at)),
            (None, _) if inherited => "waiting for an event".into(),
            _ => String::new(),
        };
        if why != self.said && !why.is_empty() {
            tracing::info!(job = record.name, "{why}");
        }
        self.said = why;
        let pause = due.map_or(LOOK_EVERY, |at| between(now, at).min(LOOK_EVERY));
        tokio::select! {
            () = tokio::time::sleep(pause) => {}
            () = self.engine.event_stored.notified() => {}
            _ = self.engine.shutdown.cancel.fired() => {}
        }
    }
}
