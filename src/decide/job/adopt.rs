//! Bringing a record in line with its job file and with the clock.

use std::time::Duration;

use crate::decide::change::Event;
use crate::decide::{Draft, Pace};
use crate::model::change::{Edit, FolderState, Subject};
use crate::model::job::{Job, Settings};
use crate::model::plan::Board;
use crate::model::record::LaneId::{self, Own};
use crate::model::record::{BlockCause, Decision, Phase, Record, Round, Transition};
use crate::model::schedule::{Wait, WaitCause};
use crate::model::text::{Prose, moment};
use crate::model::{Time, after, between};

/// Hosts' clocks may differ by this much before a stored time counts as impossible.
const CLOCK_SLACK: Duration = Duration::from_secs(60);

pub(in crate::decide) fn first_due(settings: &Settings, now: Time) -> Time {
    settings.schedule.as_ref().map_or(now, |schedule| schedule.first_due(now, settings.timezone))
}

impl Draft {
    /// A job that the ledger has not seen before.
    pub fn register(job: &Job, uid: String, actor: &str, now: Time) -> Self {
        let record = Record {
            name: job.name.clone(),
            uid,
            changed: Transition { reason: "registered".into(), at: now, by: actor.to_owned() },
            scheduled: now,
            round: Round { number: 1, ..Round::default() },
            ..Record::default()
        };
        let mut draft = Self::new(record, Board::default(), actor, Pace::default());
        draft.adopt(job, now);
        draft
    }

    /// Takes the job file's settings into use, unless the file may be an agent's doing: while a child may be running, or
    /// after a tripped guard.
    pub fn adopt(&mut self, job: &Job, now: Time) {
        if !self.record.is_blocked_by(BlockCause::Guard) {
            self.accept(job, now);
        }
    }

    /// Takes the job file as it stands on an operator's word, even if an agent changed it.
    pub fn accept(&mut self, job: &Job, now: Time) {
        if self.record.is_at_work() {
            return;
        }
        self.mend_times(now);
        let record = &mut self.record;
        let was_refused = record.loaded.refusal.take().is_some();
        if record.settings == job.settings && !was_refused {
            return;
        }
        let old = std::mem::replace(&mut record.settings, job.settings.clone());
        if (&old.schedule, old.timezone) != (&job.settings.schedule, job.settings.timezone) {
            record.scheduled = first_due(&job.settings, now);
        }
        if let Phase::Closed(since) = record.round.phase
            && !job.settings.standing
        {
            record.round.phase = Phase::Open(since);
        }
        record.round.refused_paths.retain(|path| !job.sandbox.write.iter().any(|allowed| path.starts_with(allowed)));
        if job.settings.plan.is_none() {
            self.board = Default::default();
        }
        if job.settings.criteria.is_empty() {
            record.round.search = None;
        }
        if old.goal != job.settings.goal {
            record.round.progress.marks.clear();
            record.round.search = None;
            record.lifetime.tried.clear();
            record.round.progress.first_tests = None;

            record.round.flakes = 0;
            record
                .lifetime
                .baselines
                .retain(|key, _| job.settings.counted.stop.iter().flatten().any(|counted| counted == key));
        }
        // The edit to the job file may be the fix that the job is waiting for.
        if record.next.wait().is_some_and(|wait| !matches!(wait.cause, WaitCause::Backoff | WaitCause::UsageLimit)) {
            record.next.cut_short(now);
        }
        self.wake.forget_check();
        self.fit_troubles_to(&old, now);
        self.fit_push_to(&old, now);
        self.record.streaks.pending = None;
        self.in_each_lane(|draft, lane| draft.fit_change_to(lane, &old, now));
        let record = &mut self.record;
        if old.version == job.settings.version && !was_refused {
            return;
        }
        if old.version != job.settings.version {
            (record.loaded.at, record.loaded.after_attempts) = (now, record.attempts_ever());
        }
        self.effects.definition = Some(job.text.clone());
        let reason = match old.version.as_str() {
            replaced if replaced.is_empty() || replaced == job.settings.version => {
                format!("version {}", job.settings.version)
            }
            replaced => format!("the job file changed: version {} replaces {replaced}", job.settings.version),
        };
        self.log(Decision::Loaded, format!("{reason}; {}", job.settings.describe_limits()), now);
    }

    /// What passed under the `old` settings has not passed under the present ones.
    fn fit_change_to(&mut self, lane: LaneId, old: &Settings, now: Time) {
        let settings = self.record.settings.clone();

        if old.goal != settings.goal && settings.reverts() {
            self.revert("the stop condition was edited, so it cannot be compared with the best".into(), now);
        }
        if let Some(change) = self.change_mut(lane).filter(|change| !settings.reverts() && !change.stage.is_given_up())
        {
            change.experiment = None;
        }
        let Some(change) = self.record.change(lane) else { return };
        let has_lost_its_plan = change.subject != Subject::Job && settings.plan.is_none();
        if old.git.worktree != settings.git.worktree {
            let reason = "`worktree` was changed, which `parallel` and `pull_request` also turn on, so the work so far \
                          stays where it was done; `git worktree list` shows the folders";
            self.log(Decision::Note, reason, now);
            self.advance(lane, Event::Dropped { reason: reason.into(), saved_as: None }, now);
        } else if has_lost_its_plan && change.in_slot.is_some() {
            let reason = Prose::from("the job no longer has a plan");
            let has_work = change.first_attempt.is_some();
            self.advance(lane, Event::Released, now);
            self.advance(
                lane,
                if has_work { Event::GivenUp(reason) } else { Event::Dropped { reason, saved_as: None } },
                now,
            );
        } else if has_lost_its_plan && !change.stage.is_given_up() {
            self.open_change(lane, Subject::Job, FolderState::default(), now);
            self.advance(lane, Event::Edited(Edit::Other), now);
        } else if (&old.goal, old.review, old.git) != (&settings.goal, settings.review, settings.git) {
            self.recheck_change(lane, now);
        }
    }

    /// Records why the job file cannot be used, once for each cause.
    pub fn refuse(&mut self, cause: &str, now: Time) {
        if self.record.loaded.refusal.as_deref() != Some(cause) {
            self.record.loaded.refusal = Some(cause.into());
            self.log(Decision::Refused, cause, now);
        }
    }

    /// Recomputes the times that only a clock running far ahead can have written.
    fn mend_times(&mut self, now: Time) {
        let record = &mut self.record;
        let soon = after(now, CLOCK_SLACK);
        let settings = &record.settings;
        let mut impossible = None;
        if record.scheduled > soon
            && settings.schedule.as_ref().is_none_or(|it| record.scheduled > it.due_after(soon, settings.timezone))
        {
            impossible = Some(std::mem::replace(&mut record.scheduled, first_due(settings, now)));
        }
        if let Some(wait) = record.next.wait().filter(|wait| wait.since > soon).cloned() {
            impossible = Some(wait.until);
            let until = after(now, between(wait.since, wait.until));
            record.next.set_step(record.next.step_at().map(|at| at.min(until)));
            record.next.set_wait(Some(Wait { since: now, until, ..wait }));
        }
        for absence in record.lineup.troubles.iter_mut().flat_map(|it| &mut it.absence).filter(|it| it.since > soon) {
            absence.until = absence.until.map(|until| after(now, between(absence.since, until)));
            absence.since = now;
        }
        let awaits_check = record.awaits_check(Own);
        let ended_at = record.lanes[Own].attempt.as_mut().and_then(|attempt| attempt.ended_at.as_mut());
        if let Some(ended_at) = ended_at.filter(|ended_at| awaits_check && **ended_at > soon) {
            impossible = Some(std::mem::replace(ended_at, now));
            record.next.set_step(Some(now));
        }
        if let Phase::Open(began_at) | Phase::Closed(began_at) = &mut record.round.phase
            && *began_at > soon
        {
            impossible.get_or_insert(std::mem::replace(began_at, now));
        }
        record.inbox.waking_at = if record.inbox.waking_at > soon { now } else { record.inbox.waking_at };
        if let Some(time) = impossible {
            let note = format!("the stored time {} is impossible: a clock was ahead; recomputed it", moment(time));
            self.log(Decision::Note, note, now);
        }
    }
}
