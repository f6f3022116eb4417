//! The daemon: many jobs, a bounded number at once, the longest waiting first.

use std::collections::{HashMap, HashSet, VecDeque};
use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::task::{JoinHandle, JoinSet};
use tokio::time::Instant;

use super::registry::JobRegistry;
use super::{Answers, Threads, isolate, ping, triggers, visit_if_due};
use crate::engine::{Engine, PageSender, Result, Scope, WakeRequest, now};
use crate::jobfile::Source;
use crate::ledger::{Ledger, LedgerError};
use crate::model::job::Job;
use crate::model::text::count;
use crate::model::{Time, after, between};

/// Other replicas and operators change the ledger unannounced, so it is read this often.
const POLL_EVERY: Duration = Duration::from_secs(1);
/// The pause between scans of the job files is this many times as long as a scan, so that scanning stays cheap.
const SCAN_PAUSE_FACTOR: u32 = 400;
const LONGEST_BETWEEN_SCANS: Duration = Duration::from_secs(30);
/// For this long after the start, leased jobs are tried too. The lease may belong to this host's previous daemon,
/// whose agents take some seconds to end.
const AFTER_A_RESTART: Duration = Duration::from_secs(15);
const AFTER_AN_ERROR: Duration = Duration::from_secs(5);

/// Runs until a shutdown, and returns when every visit has been recorded. `ready` is set once the files are loaded.
pub async fn serve(engine: &Arc<Engine>, scope: &Scope, concurrency: usize, ready: &AtomicBool) -> Result<()> {
    let mut registry = JobRegistry::new(engine, scope);
    let names = registry.refresh().await?;
    tracing::info!(
        "serving {} from the ledger {}, {concurrency} at once",
        count(names.len(), "job"),
        engine.ledger.address()
    );
    ready.store(true, Ordering::Relaxed);
    let mut daemon = Daemon {
        engine,
        registry,
        concurrency,
        started: Instant::now(),
        queue: VecDeque::new(),
        visits: JoinSet::new(),
        visiting: HashSet::new(),
        retry_at: HashMap::new(),
        others_wait: Arc::default(),
        listeners: HashMap::new(),
        fatal: None,
    };
    let page_sender = PageSender { engine, scope, longest_pause: Duration::from_secs(60) };
    page_sender.alongside(Answers::new(engine).alongside(Threads::new(engine, scope).around(daemon.run()))).await;
    daemon.fatal.map_or(Ok(()), |error| Err(error.into()))
}

struct Daemon<'a> {
    engine: &'a Arc<Engine>,
    registry: JobRegistry<'a>,
    concurrency: usize,
    started: Instant,
    /// Jobs that are due, or will be before the next poll.
    queue: VecDeque<(String, Time)>,
    visits: JoinSet<(String, Duration)>,
    visiting: HashSet<String>,
    /// Jobs that could not be visited, and when to try them again.
    retry_at: HashMap<String, Instant>,
    others_wait: Arc<AtomicBool>,
    /// For each job with triggers: the version of it that is listened for, and the task that listens.
    listeners: HashMap<String, (Arc<Job>, JoinHandle<Infallible>)>,
    /// Why the daemon ended without being asked to.
    fatal: Option<LedgerError>,
}

impl Daemon<'_> {
    async fn run(&mut self) {
        let draining = &self.engine.shutdown.draining;
        let mut next_scan = Instant::now() + POLL_EVERY;
        let mut next_poll = Instant::now();
        let mut next_ping = Instant::now();
        let mut next_note = Instant::now();
        self.renew_listeners().await;
        while !draining.is_cancelled() {
            if next_scan <= Instant::now() {
                next_scan = self.scan().await;
                self.renew_listeners().await;
            }
            if next_poll <= Instant::now() {
                next_poll = Instant::now() + POLL_EVERY;
                if self.poll_ledger().await && next_ping <= Instant::now() {
                    next_ping = Instant::now() + ping::PING_EVERY;
                    tokio::spawn(ping::heartbeats(self.registry.resident.values().cloned().collect()));
                }
            }
            self.start_visits();
            if next_note <= Instant::now() && self.note_queue().await {
                next_note = Instant::now() + Ledger::RENEW_QUEUE_EVERY;
            }
            let next_due = if self.visits.len() < self.concurrency { self.queue.front() } else { None };
            let alarm = next_due.map_or(next_poll, |(_, at)| next_poll.min(Instant::now() + between(now(), *at)));
            tokio::select! {
                () = draining.cancelled() => {}
                () = tokio::time::sleep_until(alarm) => {}
                () = self.engine.event_stored.notified() => {
                    self.retry_at.retain(|name, _| !self.listeners.contains_key(name));
                    next_poll = Instant::now();
                }
                Some(visit) = self.visits.join_next() => {
                    let (name, rest) = visit.expect("a visit catches its own panic");
                    self.visiting.remove(&name);
                    self.retry_at.insert(name, Instant::now() + rest);
                    // The job may be due again before the next poll.
                    if self.queue.front().is_none_or(|(_, at)| *at > now()) {
                        next_poll = Instant::now();
                    }
                }
            }
        }
        while self.visits.join_next().await.is_some() {}
        self.registry.resident.clear();
        self.renew_listeners().await;
    }

    async fn renew_listeners(&mut self) {
        let resident = &self.registry.resident;
        let outdated =
            self.listeners.extract_if(|name, (job, _)| resident.get(name).is_none_or(|now| !Arc::ptr_eq(now, job)));
        for (_, (_, task)) in outdated.collect::<Vec<_>>() {
            task.abort();
            // Its socket is closed before another takes the path.
            _ = task.await;
        }
        for (name, job) in resident.iter().filter(|(_, job)| job.settings.triggered) {
            self.listeners.entry(name.clone()).or_insert_with(|| {
                let (engine, listened) = (self.engine.clone(), job.clone());
                (job.clone(), tokio::spawn(async move { triggers::listen(&engine, &listened).await }))
            });
        }
    }

    /// Gives the time of the next scan.
    async fn scan(&mut self) -> Instant {
        let began = Instant::now();
        match self.registry.refresh().await {
            Ok(registered) if registered.is_empty() => {
                began + (began.elapsed() * SCAN_PAUSE_FACTOR).clamp(POLL_EVERY, LONGEST_BETWEEN_SCANS)
            }
            Ok(_) => Instant::now() + POLL_EVERY,
            Err(error) => {
                tracing::error!("cannot load the job files: {error}");
                Instant::now() + AFTER_AN_ERROR
            }
        }
    }

    /// Refills the queue with the jobs that are due. Returns false when the ledger does not answer.
    async fn poll_ledger(&mut self) -> bool {
        self.retry_at.retain(|_, until| *until > Instant::now());
        match self.engine.ledger.due_by(after(now(), POLL_EVERY), self.started.elapsed() < AFTER_A_RESTART).await {
            Ok(due) => {
                due.iter().for_each(|(name, _)| self.registry.adopt_issue(name));
                let ours = |name: &String| self.registry.jobs.contains_key(name) && !self.retry_at.contains_key(name);
                self.queue = due.into_iter().filter(|(name, _)| ours(name) && !self.visiting.contains(name)).collect();
                true
            }
            // Only a new process can open the ledger that takes its place, and a service manager starts one.
            Err(error @ LedgerError::Deleted(_)) => {
                self.fatal = Some(error);
                self.queue.clear();
                self.engine.shutdown.draining.cancel();
                false
            }
            Err(error) => {
                tracing::warn!("{error}");
                false
            }
        }
    }

    /// Records which due jobs are only waiting for room, so that `status` does not call them overdue. Returns false
    /// if there are none.
    async fn note_queue(&self) -> bool {
        let due = self.queue.iter().take_while(|(_, at)| after(*at, POLL_EVERY / 2) <= now());
        let waiting: Vec<_> = due.map(|(name, _)| name.clone()).collect();
        if waiting.is_empty() {
            return false;
        }
        // A failure is ignored, since this row only informs `status`, and the next poll reports an outage.
        _ = self.engine.ledger.note_queue(&self.engine.actor, &waiting).await;
        true
    }

    fn start_visits(&mut self) {
        let now = now();
        while self.visits.len() < self.concurrency
            && let Some((name, _)) = self.queue.pop_front_if(|(_, at)| *at <= now)
        {
            let source = self.registry.jobs.get(&name).cloned().flatten();
            self.visiting.insert(name.clone());
            self.visits.spawn(visit(self.engine.clone(), name, source, self.others_wait.clone()));
        }
        self.others_wait.store(self.queue.front().is_some_and(|(_, at)| *at <= now), Ordering::Relaxed);
    }
}

/// Gives the job's name, and how long to leave it alone.
async fn visit(
    engine: Arc<Engine>,
    name: String,
    mut source: Option<Source>,
    others_wait: Arc<AtomicBool>,
) -> (String, Duration) {
    let request = WakeRequest { source: source.as_mut(), others_wait: Some(&others_wait), ..WakeRequest::default() };
    let visited = async {
        let Some(stored) = engine.ledger.job(&name).await? else { return Ok(None) };
        visit_if_due(&engine, &stored, request).await
    };
    let rest = match isolate::for_job(&engine, &name, visited).await {
        Ok(Some(visited)) if visited.first_check.is_some() || visited.dispatched => Duration::ZERO,
        Ok(_) => POLL_EVERY / 2,
        Err(error) => {
            tracing::error!(job = name, "{error}");
            AFTER_AN_ERROR
        }
    };
    (name, rest)
}
