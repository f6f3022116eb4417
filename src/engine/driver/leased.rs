//! A job's record while this process holds its lease: taking observations in, and committing them.
//!
//! Observations are facts, so they are kept until they are committed, and applied again if an operator has changed the
//! record first. Decisions are not kept: they are made again on the record as it then stands.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tracing::Span;

use crate::decide::{Batch, Draft, Line, Observation, Pace, Step};
use crate::engine::agents::Prepared;
use crate::engine::host::confinement::bounds_of;
use crate::engine::host::work_folder::in_worktree;
use crate::engine::host::{Error, Result, now, spans};
use crate::engine::step::{Failure, StepResult, Tools};
use crate::jobfile::Source;
use crate::ledger::{Committed, Lease};
use crate::model::Time;
use crate::model::job::Job;
use crate::model::judge::Check;
use crate::model::record::LaneId::{self, Own};
use crate::model::record::{Decision, Instruction};
use crate::model::standing::Trigger;

/// What a caller wants of a visit.
#[derive(Default)]
pub struct WakeRequest<'a> {
    /// Without one, the visit only sees to what a dead supervisor left, and reverts what is owed.
    pub source: Option<&'a mut Source>,
    pub pace: Pace,
    /// Leave after one attempt and its check.
    pub once: bool,
    /// Set while other jobs wait for room: leave after this wake.
    pub others_wait: Option<&'a AtomicBool>,
}

pub struct Leased<'a, 'e> {
    tools: Tools<'a>,
    lease: Lease,
    pub request: WakeRequest<'e>,
    pub draft: Draft,
    /// The draft as it was last committed, and what has been observed since: enough to start over after a race.
    committed: Draft,
    uncommitted: Vec<(LaneId, Observation, Time)>,
    /// The job as its file defines it, and the same job with its paths moved into its worktree.
    pub job: Option<(Arc<Job>, Arc<Job>)>,
    pub first_check: Option<Check>,
    /// How many lines are in the middle of a step. `None` once they are to take no other, and commit nothing.
    pub busy: Option<usize>,
}

impl<'a, 'e> Leased<'a, 'e> {
    pub fn new(tools: Tools<'a>, lease: Lease, draft: Draft, request: WakeRequest<'e>) -> Self {
        let committed = draft.without_tasks();
        Self {
            tools,
            lease,
            request,
            draft,
            committed,
            uncommitted: Vec::new(),
            job: None,
            first_check: None,
            busy: Some(0),
        }
    }

    /// Commits what `step` needs to have on record, and gives it its view of the job.
    pub async fn ready_for(&mut self, step: &Step, job: &Job) -> Result<Draft> {
        if *step == Step::Prepare {
            self.observe(Own, Observation::Preparing);
        }
        // A watch trigger asks the ledger whether the job itself is editing files. Only what is committed goes into the plan.
        let is_watched = *step == Step::Prepare && job.triggers.iter().any(|it| matches!(it, Trigger::Watch { .. }));
        if is_watched || (*step == Step::Measure && job.tasks.is_some()) {
            self.flush().await?;
        }
        Ok(self.draft.view())
    }

    /// Commits the start of an attempt or a review, and says whether the agent may now run. `told` holds the operators'
    /// messages that its prompt was built with.
    pub async fn commit_start(
        &mut self,
        line: Line,
        step: &Step,
        prepared: &Prepared,
        told: &[Instruction],
    ) -> Result<bool> {
        if self.tools.cancel.cause().is_some() {
            return Ok(false);
        }
        prepared
            .notes
            .iter()
            .for_each(|note| self.observe(line.lane(), Observation::Logged(Decision::Note, note.clone())));
        // A start locks its account's row. The last attempt's cost is saved first, or two jobs could deadlock.
        if self.draft.record().settings.limits.max_account_cost_per_day.is_some() {
            self.flush().await?;
        }
        let start = |draft: &mut Draft, now| {
            // An operator's new words belong in the prompt. New events can wait for the next one.
            let is_current = draft.record().told == told;
            match step {
                Step::Dispatch(assignment) if is_current => {
                    draft.start_attempt(line.lane(), assignment, prepared.start.clone(), now)
                }
                Step::Review(seat) if is_current => draft.start_review(line.lane(), *seat, prepared.start.clone(), now),
                _ => {}
            }
            is_current
        };
        self.commit_decision(line, step, start).await
    }

    pub fn close_attempt(&mut self, lane: LaneId, observations: Vec<Observation>, span: Span) {
        observations.into_iter().for_each(|observation| self.observe(lane, observation));
        if let Some(row) = self.draft.effects().attempts.iter().rfind(|row| row.output_tail.is_some()) {
            spans::describe_attempt(span, &self.draft.record().name, &row.attempt);
        }
    }

    /// Takes in what `step` saw, in `lane`.
    pub fn apply(&mut self, lane: LaneId, step: &Step, seen: StepResult) -> Result<()> {
        if (matches!(step, Step::OpenChange(_)) || lane != Own) && self.draft.record().round.attempts == 0 {
            // A `verify` that cannot run before any work counts as a broken first check, so `run` stops at a typo.
            if seen.as_ref().is_ok_and(|seen| matches!(seen[..], [Observation::Broke(_)])) {
                self.first_check = None;
            }
        }
        match seen {
            Ok(observations) => observations.into_iter().for_each(|observation| self.observe(lane, observation)),
            Err(Failure::Ledger(error)) => return Err(error.into()),
            // An interruption is no failure of the job's, so it is not recorded as one.
            Err(Failure::Step(_)) if self.tools.cancel.cause().is_some() => {}
            Err(Failure::Step(_)) if self.has_lost_its_worktree(lane) => self.observe(lane, Observation::WorktreeLost),
            Err(Failure::Step(failure)) => {
                self.observe(lane, Observation::Failed { failure, jitter_seed: fastrand::u64(..) })
            }
        }
        Ok(())
    }

    pub fn observe(&mut self, lane: LaneId, observation: Observation) {
        match &observation {
            Observation::Measured(measurement, _) => {
                _ = self.first_check.get_or_insert_with(|| measurement.check.clone())
            }
            Observation::Broke(check) => _ = self.first_check.get_or_insert_with(|| check.clone()),
            _ => {}
        }
        let now = now();
        self.draft.observe(lane, &observation, now);
        self.uncommitted.push((lane, observation, now));
    }

    fn has_an_edited_file(&mut self) -> bool {
        let (Some(source), Some((held, _))) = (self.request.source.as_mut(), &self.job) else { return false };
        !source.load().is_ok_and(|loaded| Arc::ptr_eq(held, &loaded))
    }

    pub fn should_yield(&self) -> bool {
        let others_wait = self.request.others_wait.is_some_and(|flag| flag.load(Ordering::Relaxed));
        self.draft.has_dispatched() && (self.request.once || others_wait)
    }

    pub fn reload(&mut self) -> Result<Option<Arc<Job>>> {
        let record = self.draft.record();
        let (Some(source), false) = (self.request.source.as_mut(), record.is_over()) else { return Ok(None) };
        let loaded = source.load().map_err(|error| error.brief()).and_then(|job| {
            let same = job.name == record.name && job.settings.workdir == record.settings.workdir;
            if same { Ok(job) } else { Err("the job file now has another name or workdir".to_owned()) }
        });
        let loaded = loaded.and_then(|job| self.confine(&job).map(|()| job).map_err(|error| error.to_string()));
        match loaded {
            Ok(loaded) => {
                if self.job.as_ref().is_none_or(|(held, _)| !Arc::ptr_eq(held, &loaded)) {
                    let job = in_worktree(&loaded, &self.tools.engine.state);
                    self.observe(Own, Observation::Loaded(loaded.clone()));
                    self.job = Some((loaded, job));
                }
                Ok(self.job.as_ref().map(|(_, job)| job.clone()))
            }
            Err(cause) => {
                self.observe(Own, Observation::Refused(cause.clone()));
                Err(Error::Refused(cause))
            }
        }
    }

    /// From here on, the guardian starts every command in the sandbox of the job as it was just loaded.
    fn confine(&self, loaded: &Arc<Job>) -> Result<()> {
        if self.job.as_ref().is_none_or(|(held, _)| !Arc::ptr_eq(held, loaded)) {
            self.tools.guardian.set_bounds(bounds_of(loaded)?);
        }
        Ok(())
    }

    pub async fn flush(&mut self) -> Result<()> {
        if !self.uncommitted.is_empty() {
            Box::pin(self.commit(|_| {})).await?;
        }
        Ok(())
    }

    /// As [`Self::commit_decision`], for a `decision` that cannot decline.
    pub async fn commit_if_current(
        &mut self,
        line: Line,
        step: &Step,
        decision: impl Fn(&mut Draft, Time),
    ) -> Result<bool> {
        let agreeing = |draft: &mut Draft, now| {
            decision(draft, now);
            true
        };
        self.commit_decision(line, step, agreeing).await
    }

    /// Commits `decision` along with what has been observed, if `step` is still what `decide` asks of `line`
    /// on the record as the ledger has it. True only if that holds, `decision` agrees and the commit is made.
    async fn commit_decision(
        &mut self,
        line: Line,
        step: &Step,
        decision: impl Fn(&mut Draft, Time) -> bool,
    ) -> Result<bool> {
        let mut is_taken = false;
        let decide = |draft: &mut Draft| {
            let now = now();
            is_taken = line.next(draft, now).as_ref() == Some(step) && decision(draft, now);
        };
        let is_committed = self.commit(decide).await?;
        Ok(is_committed && is_taken)
    }

    /// False when the account's daily cap refuses the start that was decided. The job is then as the ledger has it.
    async fn commit(&mut self, mut decide: impl FnMut(&mut Draft)) -> Result<bool> {
        if self.busy.is_none() {
            return Ok(false);
        }
        let engine = self.tools.engine;
        let id = format!("{:x}", fastrand::u64(..));
        let wake = Span::current();
        let trace = || crate::telemetry::traceparent(&wake);
        decide(&mut self.draft);
        let mut start_over = |record, board| {
            let mut draft = self.committed.rebased(record, board);
            self.uncommitted.iter().for_each(|(lane, observation, at)| draft.observe(*lane, observation, *at));
            decide(&mut draft);
            draft
        };
        let mut outage = engine.outage();
        loop {
            match engine.ledger.commit(&mut self.lease, &id, &mut self.draft, &mut start_over, &trace).await {
                Ok(Committed::Yes) => break,
                Ok(Committed::NoRoom) => return self.start_over_from_the_ledger().await.map(|()| false),
                Ok(Committed::Fenced) => return Err(Error::Fenced),
                Err(error) => outage.wait_or_give_up(error).await?,
            }
        }
        Box::pin(engine.disk_alarm.clear()).await;
        spans::log_entries(&self.draft);
        if !self.draft.effects().notices.is_empty() {
            engine.pages_raised.notify_one();
        }
        self.draft.committed();
        self.committed = self.draft.without_tasks();
        self.uncommitted.clear();
        if let Some(watcher) = &engine.watcher {
            watcher.record_changed(self.draft.record());
        }
        Ok(true)
    }

    /// The lease's revision is no newer than what is read here, so the next commit still notices an operator's change.
    async fn start_over_from_the_ledger(&mut self) -> Result<()> {
        let engine = self.tools.engine;
        let record = engine.with_retry(|| engine.ledger.job(&self.lease.job)).await?.ok_or(Error::Fenced)?.record;
        let board = engine.with_retry(|| engine.ledger.board(&record)).await?;
        self.draft = self.committed.rebased(record, board);
        self.uncommitted.iter().for_each(|(lane, observation, at)| self.draft.observe(*lane, observation, *at));
        Ok(())
    }

    /// The next step of `line`, unless an interruption forbids it.
    pub fn step_of(&mut self, line: Line) -> Option<Step> {
        let step = line.next(&self.draft, now()).filter(|step| !self.tools.is_interrupted(step))?;
        if matches!(step, Step::Claim(_) | Step::Dispatch(_)) && self.shorten_batch() {
            return self.step_of(line);
        }
        Some(step)
    }

    /// Ends the batch early if the job file was edited or other jobs are waiting, and says whether it did. An edited
    /// file is loaded only while no agent runs, and other jobs get their turn only between wakes.
    fn shorten_batch(&mut self) -> bool {
        let others_wait = self.request.others_wait.is_some_and(|flag| flag.load(Ordering::Relaxed));
        let shorter = match self.draft.batch() {
            _ if self.has_an_edited_file() => None,
            Some(Batch::Continuous) if others_wait => Some(Batch::OneEach),
            _ => return false,
        };
        self.observe(Own, Observation::BatchBegan(shorter));
        true
    }

    pub fn has_lost_its_worktree(&self, lane: LaneId) -> bool {
        let link = || self.tools.engine.state.worktree_of(self.draft.record(), lane).join(".git");
        self.draft.record().settings.git.worktree && self.draft.has_worktree(lane) && !link().is_file()
    }
}
