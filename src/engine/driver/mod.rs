//! The driver: it asks `decide` for a step, has it carried out, and commits what was observed to the ledger.
//!
//! A *line* is a sequence of steps. The main line has the job to itself until it hands over to the slots, whose lines
//! then run side by side. All share the one leased job, and lock it only to decide and to commit, so the record has a
//! single writer.

mod heartbeat;
mod leased;
mod loose_ends;
mod slot_guardians;
mod steps;
mod visit;

use std::sync::Arc;
use std::time::Duration;

use leased::Leased;
pub use leased::WakeRequest;
use loose_ends::{finish_reverting, note_what_is_left, salvage};
use slot_guardians::SlotGuardians;
use tokio::sync::{Mutex, Notify};
use tracing::Instrument;

use crate::decide::{self, Batch, Conclusion, Draft, Line, Observation, Step};
use crate::engine::host::work_folder::in_lane;
use crate::engine::host::{Error, Result, now, spans};
use crate::engine::rules::Site;
use crate::engine::step::Tools;
use crate::git::Reading;
use crate::model::command::Ending;
use crate::model::job::Job;
use crate::model::judge::Check;
use crate::model::record::LaneId::Own;
use crate::model::record::{Decision, Record};

/// How often an idle line asks for a step again, so that it notices the end of a wait.
const POLL_INTERVAL: Duration = Duration::from_millis(250);

#[derive(Debug)]
pub struct Visited {
    pub record: Record,
    pub first_check: Option<Check>,
    pub dispatched: bool,
}

struct Driver<'a, 'e> {
    tools: Tools<'a>,
    slot_guardians: &'a SlotGuardians,
    leased: Mutex<Leased<'a, 'e>>,
    /// Notified when a line has taken a step, which may give the others one.
    changed: Notify,
}

/// What a line carries from one step to the next.
struct Course {
    line: Line,
    /// As it runs in the line's lane.
    job: Arc<Job>,
    /// The work folder as the last step read it when it ended.
    reading: Option<Reading>,
    has_begun: bool,
}

impl Driver<'_, '_> {
    async fn work(self) -> Result<Visited> {
        let outcome = self.wakes().await;
        let mut leased = self.leased.into_inner();
        if matches!(outcome, Ok(()) | Err(Error::Refused(_) | Error::Io(_))) {
            leased.busy = Some(0);
            if leased.draft.record().guard.is_watching() {
                leased.observe(Own, Observation::Unpinned);
            }
            Box::pin(note_what_is_left(self.tools, &mut leased)).await;
            leased.flush().await?;
            Box::pin(finish_reverting(self.tools, &mut leased)).await?;
        }
        outcome?;
        Ok(Visited {
            dispatched: leased.draft.has_dispatched(),
            record: leased.draft.into_record(),
            first_check: leased.first_check,
        })
    }

    async fn wakes(&self) -> Result<()> {
        Box::pin(salvage(self.tools, &mut *self.leased.lock().await)).await?;
        let mut last = None::<Course>;
        loop {
            let mut leased = self.leased.lock().await;
            let Some(job) = leased.reload()? else { return Ok(()) };
            if decide::next(&leased.draft, now()) == Step::Rest {
                return Ok(());
            }
            let span = spans::wake(leased.draft.record());
            drop(leased);
            // Between back-to-back attempts, one reading of the tree serves the check and the next snapshot.
            let reading = last.take().filter(|last| Arc::ptr_eq(&last.job, &job)).and_then(|last| last.reading);
            let course = last.insert(Course { line: Line::Main, job, reading, has_begun: false });
            let outcome = self.drive(course).instrument(span.clone()).await;
            let leased = self.leased.lock().await;
            spans::describe_wake(&span, leased.draft.record(), now());
            outcome?;
            if self.tools.is_interrupted(&Step::Begin) || decide::next(&leased.draft, now()) != Step::Begin {
                return Ok(());
            }
        }
    }

    /// The one loop. It ends when its line has no step left, or for the main line, when its wake is over.
    async fn drive(&self, course: &mut Course) -> Result<()> {
        let line = course.line;
        loop {
            let next =
                if line == Line::Main { self.next_in_wake(course).await } else { self.next_in_batch(course).await };
            let outcome = match next {
                Ok(None) => return Ok(()),
                Ok(Some(Step::RunSlots { may_start })) => Box::pin(self.run_slots(&course.job, may_start)).await,
                // Boxed, or every caller up to `main` would hold room for the largest step on its stack.
                Ok(Some(step)) => Box::pin(self.take(&step, course)).await,
                Err(error) => Err(error),
            };
            let mut leased = self.leased.lock().await;
            // A decision is logged when it is committed, and has to appear before whatever the next step logs.
            let outcome = if outcome.is_ok() && !leased.draft.effects().entries.is_empty() {
                leased.flush().await
            } else {
                outcome
            };
            if line != Line::Main {
                leased.busy = if outcome.is_ok() { leased.busy.map(|busy| busy - 1) } else { None };
                self.changed.notify_waiters();
                // Nothing that the other agents do could be recorded any more.
                if outcome.is_err() {
                    self.tools.cancel.fire(Ending::Abandoned);
                }
            }
            outcome?;
        }
    }

    /// The main line's next step that does I/O. `None` when the wake is over.
    async fn next_in_wake(&self, course: &mut Course) -> Result<Option<Step>> {
        let leased = &mut *self.leased.lock().await;
        loop {
            let step = decide::next(&leased.draft, now());
            let is_a_later_wake = std::mem::replace(&mut course.has_begun, true) && step == Step::Begin;
            let is_draining = self.tools.engine.shutdown.draining.is_cancelled();
            // The file may have been edited during the last step: a guard must not blame the agent for that, and the job
            // must not be done under the rules that it replaces.
            let needs_the_file = matches!(step, Step::Conclude(Conclusion::Done(..)))
                || !(matches!(step, Step::Rest | Step::Conclude(_) | Step::Begin) || self.tools.is_interrupted(&step));
            match &step {
                Step::Rest => return Ok(None),
                Step::Save | Step::TakeOut(_) if leased.draft.record().is_over() => return Ok(None),
                _ if needs_the_file
                    && let Some(edited) = leased.reload()?.filter(|it| !Arc::ptr_eq(it, &course.job)) =>
                {
                    (course.job, course.reading) = (edited, None);
                }
                Step::Conclude(conclusion) => conclude(leased, &step, conclusion).await?,
                _ if is_a_later_wake && (is_draining || leased.should_yield()) => {
                    conclude(leased, &step, &Conclusion::Sleep).await?
                }
                _ if self.tools.is_interrupted(&step) => {
                    if leased.draft.is_owed_an_attempt() {
                        let cause = self
                            .tools
                            .interruption()
                            .map_or("loopctl is shutting down".into(), |cause| cause.to_string());
                        leased.observe(
                            Own,
                            Observation::Logged(Decision::Note, format!("the wake was cut short ({cause})")),
                        );
                    }
                    return Ok(None);
                }
                _ if is_a_later_wake => return Ok(None),
                Step::Begin => {
                    leased.observe(Own, Observation::WakeBegan { newest_event: leased.draft.record().inbox.newest })
                }
                Step::OpenRound => leased.observe(Own, Observation::RoundOpened),
                _ => return Ok(Some(step)),
            }
            if !leased.draft.effects().entries.is_empty() {
                leased.flush().await?;
            }
        }
    }

    /// Waits for the line to have a step. `None` once no line has any.
    async fn next_in_batch(&self, course: &mut Course) -> Result<Option<Step>> {
        loop {
            let mut leased = self.leased.lock().await;
            let Some(busy) = leased.busy else { return Ok(None) };
            if let Some(step) = leased.step_of(course.line) {
                leased.busy = Some(busy + 1);
                return Ok(Some(step));
            }
            course.reading = None;
            let lines = decide::lines(leased.draft.record());
            if busy == 0 && lines.into_iter().all(|line| leased.step_of(line).is_none()) {
                leased.busy = None;
                self.changed.notify_waiters();
                return Ok(None);
            }
            let changed = self.changed.notified();
            leased.flush().await?;
            drop(leased);
            _ = tokio::time::timeout(POLL_INTERVAL, changed).await;
        }
    }

    async fn run_slots(&self, job: &Arc<Job>, may_start: bool) -> Result<()> {
        let (mut leased, settings) = (self.leased.lock().await, &job.settings);
        // Each of these has to be consulted before an attempt, which only happens between batches.
        let is_paced = settings.schedule.is_some() || settings.gated || settings.prepares || settings.triggered;
        let batch = match leased.request.pace.ticking || is_paced {
            _ if leased.request.once => Batch::OneAttempt,
            true => Batch::OneEach,
            false => Batch::Continuous,
        };
        leased.observe(Own, Observation::BatchBegan(may_start.then_some(batch)));
        let record = leased.draft.record();
        let in_its_lane = |line: Line| (line, Arc::new(in_lane(job, &self.tools.engine.state, record, line.lane())));
        let lines: Vec<_> = decide::lines(record).into_iter().map(in_its_lane).collect();
        drop(leased);
        self.tools.guardian.share_lock().await?;

        self.settle(job).await;
        let mut courses = Vec::from_iter(lines.iter().map(|(line, job)| Course {
            line: *line,
            job: job.clone(),
            reading: None,
            has_begun: false,
        }));
        let outcomes =
            futures_util::future::join_all(Vec::from_iter(courses.iter_mut().map(|course| self.drive(course)))).await;
        for (_, job) in &lines {
            self.settle(job).await;
        }
        let mut leased = self.leased.lock().await;
        leased.busy = Some(0);
        leased.observe(Own, Observation::BatchEnded);
        outcomes.into_iter().collect()
    }

    /// Has the guard look at a folder that children of other lanes are about to reach, or could.
    async fn settle(&self, job: &Job) {
        let mut leased = self.leased.lock().await;
        let site = Site { job, record: leased.draft.record(), guardian: self.tools.guardian, engine: None };
        if leased.draft.has_worktree(job.lane)
            && let Some(breach) = self.tools.guard.settle(site).await
        {
            leased.observe(job.lane, Observation::Breach(breach));
        }
    }
}

async fn conclude(leased: &mut Leased<'_, '_>, step: &Step, conclusion: &Conclusion) -> Result<()> {
    let conclude = |draft: &mut Draft, now| draft.conclude(conclusion.clone(), fastrand::u64(..), now);
    leased.commit_if_current(Line::Main, step, conclude).await.map(drop)
}
