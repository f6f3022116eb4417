//! Doing what an answer says. `resume`, `reopen`, `approve` and `tasks --unblock` rest on the same methods.

use super::{held_change, is_a_dead_end};
use crate::decide::{Draft, Operation, Refusal, limits};
use crate::model::change::Subject;
use crate::model::job::Job;
use crate::model::page::{PageEvent, PageTrouble};
use crate::model::plan::{Task, TaskState};
use crate::model::question::{Action, Choice, LONGEST_TEXT, Question, QuestionKind, Request, Said};
use crate::model::record::{BlockCause, Decision, Notice};
use crate::model::rules::Pin;
use crate::model::text::{one_line, some_of};
use crate::model::{TaskId, Time};

/// Of the things that were said on one subject, since each of its prompts carries them.
const MOST_SAID: usize = 10;

#[derive(Clone, Debug)]
pub struct Reply {
    /// Its id.
    pub question: String,
    pub choice: Choice,
    pub words: Option<String>,
    /// The version of the plan that the person has before them, if that may be newer than the ledger's.
    pub plan_version: Option<String>,
}

impl Draft {
    /// `file` is the job's file as this host reads it, or why it cannot. Gives the question that is now settled.
    pub fn answer(
        &mut self,
        reply: &Reply,
        pages: &[PageTrouble],
        file: Result<&Job, &str>,
        now: Time,
    ) -> Result<Question, Refusal> {
        let open = super::of(&self.record, &self.board.0, pages, now);
        let stale =
            || Refusal(format!("question {} is no longer open, so nothing was changed", one_line(&reply.question, 40)));
        let question = open.into_iter().find(|it| it.id == reply.question).ok_or_else(stale)?;
        let (action, words) = read(reply, &question)?;
        match (question.kind, action, file) {
            (QuestionKind::JobFile, Action::Retry, Err(cause)) => {
                return Err(Refusal(format!("it is still refused: {cause}")));
            }
            (QuestionKind::Guard, Action::Accept, Ok(job)) => self.accept(job, now),
            (_, _, Ok(job)) => self.adopt(job, now),
            _ => {}
        }
        let quoted = words.as_ref().map(|words| format!(": {}", one_line(words, 500))).unwrap_or_default();
        let what = format!(
            "{} answered {} to question {} ({}){quoted}",
            self.actor,
            reply.choice,
            question.id,
            question.title()
        );
        self.log(Decision::Answered, what, now);
        if let Some(words) = words {
            self.note_said(Said {
                task: question.task.clone(),
                question: Some(question.text.clone()),
                words: words.into(),
            });
        }
        let blocked =
            question.task.as_ref().filter(|id| self.board.get(id).is_some_and(|it| it.state == TaskState::Blocked));
        match (blocked, question.kind, action) {
            (_, _, Action::Skip) => {
                self.skip(question.task.as_ref().expect("only a task's question offers this"), now)?
            }
            (Some(task), ..) => self.answer_for_task(task, action, now)?,
            (_, _, Action::Stop) => self.operate(&Operation::Stop, None, now)?,
            (_, _, Action::Reopen) => self.operate(&Operation::Reopen, None, now)?,
            (_, _, Action::Approve) => self.approve(reply.plan_version.clone(), now)?,
            (_, QuestionKind::Page, Action::Retry) => {
                self.effects.notices.push(Notice::Resend(self.record.settings.channels.clone()))
            }
            (_, QuestionKind::Page, _) => self.effects.notices.push(Notice::Dismiss),
            (_, QuestionKind::Conflict, Action::Resolve) => self.resolve_conflict(now)?,
            (_, QuestionKind::Conflict, _) => self.record.round.conflict = None,
            (_, QuestionKind::JobFile, _) => {}
            _ => self.answer_for_job(&question, action, now)?,
        }
        Ok(question)
    }

    pub(in crate::decide) fn note_said(&mut self, new: Said) {
        let said = &mut self.record.round.said;
        let earlier = Vec::from_iter((0..said.len()).filter(|at| said[*at].task == new.task));
        if earlier.len() >= MOST_SAID {
            said.remove(earlier[0]);
        }
        said.push(new);
    }

    fn answer_for_job(&mut self, question: &Question, action: Action, now: Time) -> Result<(), Refusal> {
        let held = held_change(&self.record).map(|change| change.lane());
        match action {
            Action::Accept => self.accept_doubts(now),
            Action::More => {
                self.record.round.raised = limits::raise(&self.record, now).map_or(self.record.round.raised, |it| it.0)
            }
            Action::Undo if let Pin::Released(rules) | Pin::Held(rules) = self.record.guard.pin.clone() => {
                self.record.guard.pin = Pin::Restoring(rules);
            }
            Action::Retry if self.record.is_blocked_by(BlockCause::SameFailure) => {
                let failed = |task: &&Task| task.asked.is_none() && !task.missing;
                let blocked =
                    Vec::from_iter(self.board.in_state(TaskState::Blocked).filter(failed).map(|it| it.id.clone()));
                blocked.iter().try_for_each(|id| self.unblock(id, now))?;
            }
            _ => {}
        }
        self.go_on(&format!("answered by {}", self.actor), now);
        if action == Action::Dismiss {
            self.withdraw_request(now);
        }
        let is_about_the_work = matches!(question.kind, QuestionKind::Doubt | QuestionKind::Review);
        match (held, action) {
            (Some(lane), Action::Reject | Action::Reply) if is_about_the_work => {
                self.change_mut(lane).into_iter().for_each(|change| change.tries = 0);
                self.spare_attempts();
                self.send_back(lane, format!("a person has sent the work back: {}", question.text), now);
            }
            (None, Action::Reject | Action::Reply) if question.kind == QuestionKind::Doubt => {
                self.reject_landed_work(question)
            }
            _ => {}
        }
        Ok(())
    }

    /// For doubts on work that has landed, which are asked about once nothing else is left to do.
    fn reject_landed_work(&mut self, question: &Question) {
        let open = Vec::from_iter(self.record.round.evidence.doubts.extract_if(.., |doubt| doubt.is_open()));
        for doubt in open {
            let words = format!("The work is not accepted. {}", doubt.detail).into();
            self.note_said(Said { task: doubt.task.clone(), question: Some(question.text.clone()), words });
            match &doubt.task {
                Some(task) => self.open_again(task),
                None => self.record.round.requests.push(Request::Change(Subject::Job)),
            }
        }
    }

    fn answer_for_task(&mut self, id: &TaskId, action: Action, now: Time) -> Result<(), Refusal> {
        let was_a_dead_end = is_a_dead_end(&self.record, self.board.in_state(TaskState::Blocked));
        match action {
            Action::Accept => self.accept_kept_work(id, now)?,
            Action::Reject => {
                let question = self.board.get(id).and_then(|task| task.reason.clone());
                let words = "That is not accepted. Take it out, and do the task without it.".into();
                self.note_said(Said { task: Some(id.clone()), question, words });
                self.unblock(id, now)?;
            }
            _ => self.unblock(id, now)?,
        }
        self.go_on_after_a_task(was_a_dead_end, now);
        Ok(())
    }

    /// A job that was blocked only by its tasks goes on as well.
    pub fn retry_tasks(&mut self, tasks: &[TaskId], now: Time) -> Result<(), Refusal> {
        let was_held_up = is_a_dead_end(&self.record, self.board.in_state(TaskState::Blocked))
            || self.record.blocked_by() == Some(BlockCause::SameFailure);
        tasks.iter().try_for_each(|id| self.unblock(id, now))?;
        self.go_on_after_a_task(was_held_up && !tasks.is_empty(), now);
        Ok(())
    }

    fn go_on_after_a_task(&mut self, was_held_up: bool, now: Time) {
        if was_held_up {
            self.go_on(&format!("answered by {}", self.actor), now);
        } else if self.record.blocked_by().is_none()
            && self.board.in_state(TaskState::Blocked).all(|it| it.asked.is_none())
        {
            self.clear(PageEvent::Blocked, now);
        }
    }

    fn skip(&mut self, id: &TaskId, now: Time) -> Result<(), Refusal> {
        let is_held = held_change(&self.record).is_some_and(|change| change.subject.task() == Some(id));
        self.go_on_after_a_task(is_held || is_a_dead_end(&self.record, self.board.in_state(TaskState::Blocked)), now);
        let skipped = self.leave_out(id, now);
        self.log(Decision::Task, format!("task {} skipped by {}", some_of(&skipped, 10), self.actor), now);
        // Done would say that there was work, and that it passed.
        if self.board.0.iter().all(|task| task.state == TaskState::Skipped) {
            self.operate(&Operation::Stop, Some("every task was skipped"), now)?;
        }
        Ok(())
    }
}

/// The action, and the words for the agent.
fn read(reply: &Reply, question: &Question) -> Result<(Action, Option<String>), Refusal> {
    let names = Vec::from_iter(question.answers.iter().map(|answer| answer.name.to_string())).join(", ");
    let unknown = || Refusal(format!("{} is no answer to question {}, which takes {names}", reply.choice, question.id));
    let answer = question.answer(reply.choice).ok_or_else(unknown)?;
    let words = reply.words.clone().filter(|words| !words.trim().is_empty());
    if words.as_ref().is_some_and(|words| words.len() > LONGEST_TEXT) {
        return Err(Refusal("those words pass the limit of 16 KiB; put them in a file, and name that".into()));
    }
    match (reply.choice, words) {
        (Choice::REPLY, None) => Err(Refusal("a reply needs words".into())),
        (Choice::Action(action), words) => Ok((action, words)),
        (Choice::Option(_), None) => Ok((Action::Reply, Some(answer.does.to_string()))),
        (Choice::Option(_), Some(words)) => Ok((Action::Reply, Some(format!("{}\n{words}", answer.does)))),
    }
}
