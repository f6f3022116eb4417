//! What a job asks of a person, and what each answer does. Every view and every pager shows these same values.

mod answer;
mod kept_work;
mod menu;
pub mod requests;

pub use answer::Reply;
pub use kept_work::{Incoming, incoming};

use crate::decide::timing;
use crate::model::change::{Change, Stage};
use crate::model::page::PageTrouble;
use crate::model::plan::{Task, TaskState};
use crate::model::question::{Action, Answer, Choice, Question, QuestionKind};
use crate::model::record::{Block, BlockCause, Record, State, Status};
use crate::model::text::{self, Prose, count};
use crate::model::{TaskId, Time};

/// The job's open questions, the most pressing first. `tasks` has at least its blocked ones.
pub fn of(record: &Record, tasks: &[Task], pages: &[PageTrouble], now: Time) -> Vec<Question> {
    let (asker, mut all) = (Asker { record, tasks, now }, Vec::new());
    // An interview has a terminal of its own to ask on.
    if !record.state().kill_flag() && !record.settings.read_only {
        let blocked = Vec::from_iter(tasks.iter().filter(|task| task.state == TaskState::Blocked));
        let is_for_all = record.is_blocked_by(BlockCause::SameFailure);
        all.extend(asker.on_its_file());
        all.extend(asker.on_its_state(&blocked).map(|mut question| {
            let is_on_the_work =
                !matches!(question.kind, QuestionKind::Guard | QuestionKind::Trouble | QuestionKind::Check);
            if is_on_the_work && requests::may_withdraw(record) {
                question.answers.insert(question.answers.len() - 1, menu::withdraw());
            }
            question
        }));
        all.extend(blocked.into_iter().filter(|_| !is_for_all).map(|task| asker.on_task(task)));
    }
    all.extend(asker.on_a_conflict());
    all.extend(asker.on_pages(pages));
    all
}

/// True when the job is blocked only since these tasks are, so that theirs are the questions.
fn is_a_dead_end<'t>(record: &Record, mut blocked: impl Iterator<Item = &'t Task>) -> bool {
    let Some(cause) = record.blocked_by().filter(|_| held_change(record).is_none()) else { return false };
    let is_a_doubt = matches!(cause, BlockCause::Doubt | BlockCause::TestCounts);
    blocked.any(|task| cause == BlockCause::Tasks || (is_a_doubt && cause_of(task) == cause))
}

pub(in crate::decide) fn cause_of(task: &Task) -> BlockCause {
    task.asked.as_ref().map_or(BlockCause::Tasks, |asked| asked.cause)
}

fn held_change(record: &Record) -> Option<&Change> {
    let is_the_cause =
        |it: &&Change| matches!(&it.stage, Stage::Held { block, .. } if Some(block) == record.status.block());
    record.changes().find(is_the_cause)
}

fn kind_of(cause: BlockCause) -> QuestionKind {
    match cause {
        BlockCause::NeedsHuman => QuestionKind::Agent,
        BlockCause::Review => QuestionKind::Review,
        BlockCause::Doubt | BlockCause::TestCounts => QuestionKind::Doubt,
        BlockCause::Guard => QuestionKind::Guard,
        _ => QuestionKind::Trouble,
    }
}

fn offer(action: Action, does: impl Into<Prose>) -> Answer {
    Answer { name: Choice::Action(action), does: does.into() }
}

fn doubts_of(change: &Change) -> String {
    Vec::from_iter(change.doubts.iter().filter(|it| it.is_open()).map(ToString::to_string)).join("\n\n")
}

struct Asker<'r> {
    record: &'r Record,
    tasks: &'r [Task],
    now: Time,
}

impl Asker<'_> {
    /// `occasion` tells this question from an earlier one in the same words.
    fn ask(
        &self,
        kind: QuestionKind,
        task: Option<&TaskId>,
        occasion: impl std::fmt::Debug,
        text: &str,
        answers: Vec<Answer>,
    ) -> Question {
        let id = text::digest(format!("{} {} {kind} {task:?} {occasion:?}", self.record.uid, self.record.round.number));
        Question {
            id: id[..8].into(),
            kind,
            task: task.cloned(),
            text: text.into(),
            answers,
            evidence: Prose::default(),
        }
    }

    fn on_its_file(&self) -> Option<Question> {
        let text = format!("its job file was refused: {}", self.record.loaded.refusal.as_ref()?);
        let answers = vec![offer(Action::Retry, "Load the file again, once you have mended it"), menu::stop()];
        Some(self.ask(QuestionKind::JobFile, None, (self.record.changed.at, &text), &text, answers))
    }

    fn on_its_state(&self, blocked: &[&Task]) -> Option<Question> {
        let record = self.record;
        let (kind, text, answers) = match &record.status {
            Status::Blocked(_) if is_a_dead_end(record, blocked.iter().copied()) => return None,
            Status::Blocked(block) => return Some(self.on_block(block)),
            Status::Exhausted => {
                (QuestionKind::Limit, record.changed.reason.to_string(), menu::at_a_limit(record, self.now))
            }
            Status::Stuck => (QuestionKind::Stuck, record.changed.reason.to_string(), menu::when_stuck()),
            _ if timing::waiting_for(record, self.now) == timing::Waiting::ForApproval
                && !record.round.plan.version.is_empty() =>
            {
                let text = format!("version {} of the plan waits for approval", record.round.plan.version);
                (QuestionKind::Approval, text, vec![offer(Action::Approve, "Start on its tasks"), menu::stop()])
            }
            Status::Active { .. } if record.streaks.check_errors > 0 && !record.settings.dispatch_on_error => {
                let found = record.last_check().map_or("", |check| &check.found);
                let retry = offer(Action::Retry, "Measure again without waiting, once you have mended it");
                (
                    QuestionKind::Check,
                    format!("its check is broken, so no work is done: {found}"),
                    vec![retry, menu::stop()],
                )
            }
            _ => return None,
        };
        Some(Question { evidence: self.last_output(), ..self.ask(kind, None, record.changed.at, &text, answers) })
    }

    fn last_output(&self) -> Prose {
        self.record.checked.as_ref().map(|checked| checked.output.clone()).unwrap_or_default()
    }

    fn on_block(&self, block: &Block) -> Question {
        let (record, held) = (self.record, held_change(self.record));
        let kind = kind_of(block.cause);
        let task = held.and_then(|change| change.subject.task()).filter(|_| kind != QuestionKind::Trouble);
        let evidence = match (kind, held) {
            (QuestionKind::Doubt, Some(change)) => doubts_of(change).into(),
            (QuestionKind::Review, Some(change)) => change.review.findings.clone().unwrap_or_default(),
            (QuestionKind::Guard | QuestionKind::Doubt, _) => Prose::default(),
            _ => self.last_output(),
        };
        let mut answers = menu::on_block(record, block);
        answers.extend(task.map(|id| menu::skip(self.tasks.iter().find(|task| task.id == *id))));
        answers.push(menu::stop());
        Question { evidence, ..self.ask(kind, task, (record.changed.at, block), &block.reason, answers) }
    }

    fn on_task(&self, task: &Task) -> Question {
        let block = cause_of(task).because(task.reason.clone().unwrap_or_default());
        let (kind, mut answers) = match &task.asked {
            _ if task.missing => (QuestionKind::Task, Vec::new()),
            Some(asked) => (kind_of(asked.cause), menu::on_block(self.record, &block)),
            None => (QuestionKind::Task, menu::on_a_failed_task()),
        };
        answers.push(menu::skip(Some(task)));
        let change = task.kept.as_ref().map(|kept| &kept.change).or(self.record.change_to(&task.id));
        let evidence = match (kind, change) {
            (QuestionKind::Doubt, Some(change)) => doubts_of(change).into(),
            _ => task.verify.as_ref().map(|verify| verify.output.clone()).unwrap_or_default(),
        };
        let occasion = (task.attempts, task.asked.as_ref().map(|asked| asked.at), &block.reason);
        Question { evidence, ..self.ask(kind, Some(&task.id), occasion, &block.reason, answers) }
    }

    fn on_a_conflict(&self) -> Option<Question> {
        let conflict = self.record.round.conflict.as_ref().filter(|_| self.record.state() == State::Done)?;
        let answers = vec![
            offer(
                Action::Resolve,
                format!("Merge {} into the job's branch, have the agent mend the result, and check it", conflict.into),
            ),
            offer(Action::Dismiss, "Leave it to you: merge by hand, and `land` then checks the result"),
        ];
        Some(self.ask(QuestionKind::Conflict, None, conflict.at, &conflict.reason, answers))
    }

    /// A page that has only just been raised is on its way.
    fn on_pages(&self, pages: &[PageTrouble]) -> Option<Question> {
        let is_late = |it: &&PageTrouble| it.error.is_some() || self.now - it.since > chrono::TimeDelta::seconds(30);
        let describe = |it: &PageTrouble| {
            let error = it.error.as_ref().map(|error| format!(": {error}")).unwrap_or_default();
            format!("{} {} for {}{error}", count(it.pages, "page"), it.status, it.service)
        };
        let since = pages.iter().filter(is_late).map(|it| it.since).min()?;
        let answers = vec![
            offer(Action::Retry, "Send them again, to the pagers that the job has now"),
            offer(Action::Dismiss, "Give them up"),
        ];
        let text = Vec::from_iter(pages.iter().filter(is_late).map(describe)).join("\n");
        Some(self.ask(QuestionKind::Page, None, since, &text, answers))
    }
}

/// The command for the usual answer to the first of `questions`, and what that does.
pub fn usual_answer(record: &Record, questions: &[Question]) -> Option<(String, String)> {
    let question = questions.first()?;
    let answer = question.answers.first()?;
    Some((question.command(&record.name, answer.name, questions.len() == 1), answer.does.to_string()))
}
