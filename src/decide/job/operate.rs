//! The operations that an operator may ask for, such as pause and resume. They only edit the record, and never touch a
//! lease or an attempt.

use crate::decide::change::Event;
use crate::decide::job::adopt::first_due;
use crate::decide::{Draft, fallback, limits, questions};
use crate::model::change::{Change, Edit, Stage, Subject};
use crate::model::judge::{Baseline, Evidence, Settler};
use crate::model::plan::TaskState;
use crate::model::pull_request::PullRequestState;
use crate::model::record::LaneId::{self, Own};
use crate::model::record::{BlockCause, Decision, Instruction, Round, Setup, State, Status, Streaks};
use crate::model::{Time, text};

/// For all of an operator's words together, since each prompt carries them.
const MOST_TOLD_BYTES: usize = 16 * 1024;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Operation {
    Pause,
    Resume,
    Stop,
    Reopen,
    Tell(String),
    ClearTold,
    /// The job's folder has moved here.
    Move(std::path::PathBuf),
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Refusal(pub String);

impl Draft {
    /// Asking for the state that the job is already in changes nothing.
    pub fn operate(&mut self, operation: &Operation, why: Option<&str>, now: Time) -> Result<(), Refusal> {
        let (name, state) = (self.record.name.clone(), self.record.state());
        let by = format!("by {}{}", self.actor, why.map(|why| format!(": {why}")).unwrap_or_default());
        match operation {
            Operation::Pause if state == State::Paused => {}
            Operation::Pause if self.record.is_over() => {
                return Err(Refusal(format!("{name} is {state}: nothing to pause")));
            }
            Operation::Pause => {
                let block = self.record.status.block().cloned();
                self.change_status(Status::Paused { block }, Decision::Paused, format!("paused {by}"), now);
            }
            Operation::Stop if state.kill_flag() => {}
            Operation::Stop => self.end(Status::Stopped { guard: None }, &format!("stopped {by}"), now),
            Operation::Move(workdir) => {
                self.ensure_closed()?;
                let from = std::mem::replace(&mut self.record.settings.workdir, workdir.clone());
                self.log(Decision::Note, format!("moved from {} to {} {by}", from.display(), workdir.display()), now);
            }
            Operation::Resume => {
                self.allow_resume(now)?;
                self.accept_doubts(now);
                self.go_on(&format!("resumed {by}"), now);
            }
            Operation::Reopen => {
                self.allow_reopen()?;
                if state == State::Done {
                    self.record.lifetime.began_on = None;
                    self.record.guard.outputs.clear();
                }
                self.record.lifetime.baselines.values_mut().for_each(|baseline| baseline.may_rise = true);
                let unseen = self.record.guard_behind_a_stop().cloned();
                // Work that is not done goes on in the new round, and so does what was found in it.
                let Evidence { guard_trips, doubts, questions, remarks, .. } =
                    if state == State::Done { Evidence::default() } else { self.record.round.evidence.clone() };
                self.start_afresh(now);
                let ended = if state == State::Done { Round::default() } else { self.record.round.clone() };
                self.open_round();
                self.carry_pull_request_over(&ended);
                (self.record.round.said, self.record.round.requests) = (ended.said, ended.requests);
                self.record.round.evidence =
                    Evidence { guard_trips, doubts, questions, remarks, ..Evidence::default() };
                self.in_each_lane(|draft, lane| draft.carry_change_over(lane, now));
                self.record.scheduled = first_due(&self.record.settings, now);
                let reason = format!("round {} opened {by}", self.record.round.number);
                self.change_status(Status::default(), Decision::Reopened, reason, now);
                if let Some(block) = unseen {
                    self.block(block, now);
                }
            }
            Operation::Tell(words) => self.tell(words, now)?,
            Operation::ClearTold => {
                let cleared = text::count(std::mem::take(&mut self.record.told).len(), "message");
                self.log(Decision::Note, format!("{cleared} to the agent cleared {by}"), now);
            }
        }
        Ok(())
    }

    /// Settles the doubts for which the job is blocked, if it is.
    pub(in crate::decide) fn accept_doubts(&mut self, now: Time) {
        let Some(cause @ (BlockCause::Doubt | BlockCause::TestCounts)) = self.record.status.block().map(|it| it.cause)
        else {
            return;
        };
        let is_held = |change: &Change| matches!(change.stage, Stage::Held { .. });
        let in_doubt = self.board.in_state(TaskState::Blocked).filter(|task| questions::cause_of(task) == cause);
        let in_doubt = Vec::from_iter(in_doubt.map(|task| task.id.clone()));
        if !in_doubt.is_empty() && !self.record.changes().any(is_held) {
            return in_doubt.iter().for_each(|id| _ = self.accept_kept_work(id, now));
        }
        if cause == BlockCause::Doubt {
            return self.settle_by_person();
        }
        self.in_each_lane(|draft, lane| {
            if lane == Own || draft.record.change(lane).is_some_and(is_held) {
                draft.settle_counts(lane, &Settler::Person(draft.actor.clone()), Baseline::accept_unless_restored);
            }
        });
    }

    /// Makes the job active, whatever it was.
    pub(in crate::decide) fn go_on(&mut self, reason: &str, now: Time) {
        self.start_afresh(now);
        self.change_status(Status::default(), Decision::Resumed, reason, now);
    }

    /// `land` has merged the job's branch as it stood at `tip`.
    pub fn note_merge(&mut self, tip: &str, into: &str, commit: &str, now: Time) {
        let is_all = self.record.state() == State::Done;
        if let Some(landing) = self.record.round.last_landing.as_mut().filter(|it| is_all || *it.at.commit == *tip) {
            landing.is_merged = true;
        }
        self.record.round.conflict = None;
        self.log(Decision::Task, format!("its branch was merged into {into} as {commit:.12} by {}", self.actor), now);
    }

    fn allow_resume(&self, now: Time) -> Result<(), Refusal> {
        let (name, state) = (&self.record.name, self.record.state());
        if state.kill_flag() {
            return Err(Refusal(format!("{name} is {state}; `loopctl reopen {name}` starts a new round")));
        }
        match limits::bars_resume(&self.record, now) {
            Some(limit) => Err(Refusal(format!(
                "{name} {limit}; `loopctl answer {name}` offers to raise the limit, and `loopctl reopen {name}` starts a new round"
            ))),
            None => Ok(()),
        }
    }

    pub(in crate::decide) fn ensure_closed(&self) -> Result<(), Refusal> {
        let (name, Some(attempt)) = (&self.record.name, self.record.open_attempt()) else { return Ok(()) };
        Err(Refusal(format!("{} of {name} is still open; `loopctl stop {name}` ends it and waits", attempt.label())))
    }

    fn allow_reopen(&self) -> Result<(), Refusal> {
        self.ensure_closed()?;
        let (name, state) = (&self.record.name, self.record.state());
        if !state.has_ended() {
            return Err(Refusal(format!("{name} is {state}, and has not ended; `loopctl stop {name}` ends its round")));
        }
        Ok(())
    }

    /// Forgets the trouble that an operator has now looked at.
    fn start_afresh(&mut self, now: Time) {
        self.clear_alerts(now);
        let held = fallback::absent(&self.record, now).filter_map(|(agent, _)| agent.account.clone());
        self.effects.lifted_accounts = held.chain(self.record.lineup.last_account.clone()).collect();
        let record = &mut self.record;
        record.lineup.troubles.clear();
        record.round.plan.same_failure = None;
        record.next.cut_short(now);
        if record.is_blocked_by(BlockCause::BranchRewritten) {
            record.round.last_landing = None;
            record.round.plan.in_worktree = None;
        }
        record.streaks = Streaks::default();
        match &mut record.round.pull_request {
            PullRequestState::Opened { pull_request, .. } => pull_request.reruns.clear(),
            state => *state = PullRequestState::Unknown { earlier: state.earlier() },
        }
        self.in_each_lane(|draft, lane| draft.release_change(lane, now));
    }

    pub(in crate::decide) fn open_round(&mut self) {
        let record = &mut self.record;
        record.round = Round { number: record.round.number + 1, ..Round::default() };
        for id in record.lanes.ids() {
            (record.lanes[id].setup, record.lanes[id].stalls) = (Setup::Owed, 0);
        }
        record.next.set_step(None);
    }

    /// A job's end discards nothing: its open change goes on in the new round, with fresh attempts.
    fn carry_change_over(&mut self, lane: LaneId, now: Time) {
        // The last attempt belongs to the old round, so it must not count as progress in this one.
        if self.record.awaits_check(lane) {
            self.advance(lane, Event::Edited(Edit::Other), now);
        }
        if self.record.change(lane).is_some_and(|change| change.in_slot.is_some() && change.first_attempt.is_none()) {
            self.advance(
                lane,
                Event::Dropped { reason: "its round ended before any work".into(), saved_as: None },
                now,
            );
        }
        let Some(change) = self.change_mut(lane) else { return };
        change.tries = 0;
        if change.subject != Subject::Plan && change.first_attempt.is_some() {
            self.record.round.plan.sanction.put_in_force();
        }
        self.record.next.set_step(None);
    }

    fn tell(&mut self, words: &str, now: Time) -> Result<(), Refusal> {
        let record = &mut self.record;
        if words.trim().is_empty() {
            return Err(Refusal("there is nothing to tell: the text is empty".into()));
        }
        if record.told.iter().map(|told| told.text.len()).sum::<usize>() + words.len() > MOST_TOLD_BYTES {
            return Err(Refusal(format!(
                "that passes the limit of 16 KiB for all messages; put it in the prompt, or `loopctl tell {} --clear`",
                record.name
            )));
        }
        record.told.push(Instruction { at: now, by: self.actor.clone(), text: words.into() });
        self.log(Decision::Note, format!("told the agent: {}", text::one_line(words, 200)), now);
        Ok(())
    }
}
