//! Work that a person asks for although the check holds: one more change, or a merge with their own branch.

use crate::decide::change::Event;
use crate::decide::{Draft, Operation, Refusal, pull_request};
use crate::model::change::{Change, FolderState, Subject, TreeMark};
use crate::model::judge::Check;
use crate::model::plan::TaskState;
use crate::model::question::{Conflict, LONGEST_TEXT, Request, Said};
use crate::model::record::{BlockCause, Decision, LaneId, Record, State};
use crate::model::text::{one_line, shell_word};
use crate::model::{TaskId, Time, between};

/// A request leaves the job at least this many attempts.
const ATTEMPTS: u32 = 5;

/// True when work on `subject` has been asked for, and no attempt at it has started.
pub fn awaits_an_attempt(record: &Record, subject: &Subject) -> bool {
    record.round.requests.iter().any(|request| is_for(request, subject))
}

fn is_for(request: &Request, subject: &Subject) -> bool {
    match request {
        Request::Change(wanted) => wanted == subject,
        Request::Resolution | Request::Issue | Request::Rest => *subject == Subject::Job,
        Request::Merge(..) => false,
    }
}

/// True for a `redo` of the whole job that is under way, on top of work that has landed.
pub(super) fn may_withdraw(record: &Record) -> bool {
    let is_a_redo = |change: &Change| {
        change.subject == Subject::Job
            && change.asked_to_change.as_ref().is_some_and(|mark| *mark != TreeMark::default())
    };
    let is_asked =
        record.change(LaneId::Own).is_some_and(is_a_redo) || record.round.requests == [Request::Change(Subject::Job)];
    is_asked && record.branch_to_land().is_some()
}

impl Draft {
    pub(super) fn withdraw_request(&mut self, now: Time) {
        self.record.round.requests.clear();
        self.record.round.said.retain(|said| said.task.is_some());
        self.advance(LaneId::Own, Event::GivenUp("the request for it was withdrawn".into()), now);
    }

    pub fn redo(&mut self, task: Option<&TaskId>, words: &str, now: Time) -> Result<(), Refusal> {
        let (name, settings) = (shell_word(&self.record.name), &self.record.settings);
        if words.trim().is_empty() || words.len() > LONGEST_TEXT {
            return Err(Refusal("say what is to change with --text, in 16 KiB at most".into()));
        }
        if settings.standing || settings.lists_what_was_tried() {
            let advice = format!(
                "`loopctl tell {name}` gives its agent your words, and `loopctl reopen {name}` starts a new round"
            );
            return Err(Refusal(format!(
                "{name} is standing or keeps only gains, so it takes no single change; {advice}"
            )));
        }
        match task.map(|id| self.board.get(id).ok_or(id)) {
            Some(Err(id)) => return Err(Refusal(format!("{name} has no task {:?}", id.as_str()))),
            Some(Ok(task)) if task.state != TaskState::Done || task.missing => {
                return Err(Refusal(format!(
                    "task {} is not a finished one of the plan; `loopctl status {name}` says how it goes on",
                    task.id
                )));
            }
            None if self.record.state() != State::Done && !pull_request::awaits_a_merge(&self.record) => {
                let state = self.record.state();
                return Err(Refusal(format!(
                    "{name} is {state}, so its work is not finished; `loopctl status {name}` says how it goes on"
                )));
            }
            _ => {}
        }
        let subject = task.map_or(Subject::Job, |id| Subject::Task(id.clone()));
        let reason = format!("{} asks for one more change to {subject}: {}", self.actor, one_line(words, 300));
        self.take_up_again(&reason, now)?;
        task.into_iter().for_each(|id| self.open_again(id));
        self.note_said(Said { task: task.cloned(), question: None, words: words.into() });
        self.record.round.requests.push(Request::Change(subject));
        Ok(())
    }

    pub fn note_conflict(&mut self, conflict: Conflict) {
        self.log(Decision::Note, conflict.reason.clone(), conflict.at);
        self.record.round.conflict = Some(conflict);
    }

    /// True when an agent could be given a conflict of `land`'s.
    pub fn may_resolve_conflicts(&self) -> bool {
        self.record.state() == State::Done && !self.record.settings.lists_what_was_tried()
    }

    pub(super) fn resolve_conflict(&mut self, now: Time) -> Result<(), Refusal> {
        let Some(Conflict { into, commit, .. }) = self.record.round.conflict.take() else { return Ok(()) };
        self.take_up_again(&format!("{} asks for a merge with {into}", self.actor), now)?;
        self.record.round.requests.push(Request::Merge(into, commit));
        Ok(())
    }

    /// Work that has not been merged goes on in its round, so that one report covers all that `land` would bring.
    pub(in crate::decide) fn take_up_again(&mut self, reason: &str, now: Time) -> Result<(), Refusal> {
        let is_merged = self.record.round.last_landing.as_ref().is_some_and(|landing| landing.is_merged);
        match self.record.state() {
            State::Stopped => self.operate(&Operation::Reopen, Some(reason), now)?,
            State::Done if is_merged => self.operate(&Operation::Reopen, Some(reason), now)?,
            State::Done => self.go_on(reason, now),
            _ if self.record.blocked_by() == Some(BlockCause::Tasks) => self.go_on(reason, now),
            _ => _ = self.log(Decision::Task, reason, now),
        }
        self.stop_watching(now);
        let (round, limits) = (&mut self.record.round, self.record.settings.limits);
        round.raised.max_iterations = round.raised.max_iterations.max(round.attempts + ATTEMPTS);
        // The hours in which the job waited for its morning are not its own.
        if let Some((began, most)) = round.began_at().zip(limits.max_duration) {
            round.raised.max_duration = between(began, now) + most;
        }
        round.conflict = None;
        round.passed.clear();
        Ok(())
    }

    /// For the start of an attempt, in a folder that stands as `before`.
    pub(in crate::decide) fn begin_request(&mut self, lane: LaneId, subject: &Subject, before: &FolderState) {
        let begun = Vec::from_iter(self.record.round.requests.extract_if(.., |request| is_for(request, subject)));
        let has_passed = self.record.last_check().is_some_and(Check::is_met);
        let (Some(change), mark) = (self.change_mut(lane), before.fingerprint().map(TreeMark::of)) else { return };
        if begun.iter().any(|request| matches!(request, Request::Change(_))) {
            // Of course the check passed before. The person who asked is the one to judge the change.
            (change.asked_to_change, change.passed_before) = (mark, None);
        } else if begun.contains(&Request::Resolution) {
            // To keep one side of a file changes nothing, so this marks no tree. The attempt still has to end well.
            change.asked_to_change = Some(TreeMark::default());
        } else if begun.contains(&Request::Issue) && has_passed {
            (change.asked_to_change, change.passed_before) = (mark.clone(), mark);
        }
    }
}
