//! Whatever needs a person: a text, and a fixed menu of answers that each say what they will do.
//!
//! A question is worked out from the job as it stands (`decide/questions`), and is never stored by itself. Its id
//! changes with what it is about, so an answer that comes late, or twice, finds nothing to apply to.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::model::change::{Change, Subject};
use crate::model::record::BlockCause;
use crate::model::text::{Prose, shell_word};
use crate::model::{CommitId, TaskId, Time};

/// Of a question's text, and of a person's words.
pub const LONGEST_TEXT: usize = 16 * 1024;

/// Field names are part of the interface.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Question {
    pub id: String,
    pub kind: QuestionKind,
    pub task: Option<TaskId>,
    pub text: Prose,
    /// The usual one comes first.
    pub answers: Vec<Answer>,
    /// The output or the findings that it is about. Pagers do not get this.
    #[serde(skip)]
    pub evidence: Prose,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum QuestionKind {
    Agent,
    Review,
    Doubt,
    Guard,
    Approval,
    Task,
    Limit,
    Stuck,
    Conflict,
    /// Something has to be mended outside the job, such as a login.
    Trouble,
    Check,
    JobFile,
    Page,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    pub name: Choice,
    pub does: Prose,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum Choice {
    /// One of the agent's own, counted from 1.
    Option(u8),
    Action(Action),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Action {
    /// The one answer that needs words.
    Reply,
    Retry,
    Accept,
    Reject,
    Undo,
    Approve,
    More,
    Reopen,
    Resolve,
    Skip,
    Dismiss,
    Stop,
}

impl Choice {
    pub const REPLY: Self = Self::Action(Action::Reply);
}

impl fmt::Display for Choice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Option(number) => number.fmt(f),
            Self::Action(action) => action.fmt(f),
        }
    }
}

impl FromStr for Choice {
    type Err = strum::ParseError;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        name.parse().map(Self::Option).or_else(|_| name.parse().map(Self::Action))
    }
}

impl From<Choice> for String {
    fn from(choice: Choice) -> Self {
        choice.to_string()
    }
}

impl TryFrom<String> for Choice {
    type Error = strum::ParseError;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        name.parse()
    }
}

impl Question {
    pub fn answer(&self, choice: Choice) -> Option<&Answer> {
        self.answers.iter().find(|answer| answer.name == choice)
    }

    /// Such as `agent, on task T2`.
    pub fn title(&self) -> String {
        format!("{}{}", self.kind, self.task.as_ref().map(|task| format!(", on task {task}")).unwrap_or_default())
    }

    /// The line that gives `choice`. Where the job has no other question, it need not say which.
    pub fn command(&self, job: &str, choice: Choice, is_alone: bool) -> String {
        let which = if is_alone { String::new() } else { format!(" --question {}", self.id) };
        let choice = if choice == Choice::REPLY { "--text \"…\"".into() } else { choice.to_string() };
        format!("loopctl answer {} {choice}{which}", shell_word(job))
    }
}

/// What a person has said to a question, or has asked for unprompted. The prompts for its subject carry it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Said {
    /// `None` is for the whole job.
    pub task: Option<TaskId>,
    /// `None` for `redo`.
    pub question: Option<Prose>,
    pub words: Prose,
}

/// Why a blocked task waits for more than fresh attempts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Asked {
    pub cause: BlockCause,
    pub at: Time,
    /// Who has accepted the work as it is, so that it needs no further attempt.
    pub accepted_by: Option<String>,
}

/// A task's work, which is out of the tree while its question is open, and comes back after the answer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KeptWork {
    /// As it stood when it was given up.
    pub change: Change,
    pub saved_as: String,
}

/// Work that a person wants although the check holds. Until it has begun, the job is not done.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    /// One more change, which has to leave another tree.
    Change(Subject),
    /// To merge this commit of the branch with this name into the job's.
    Merge(String, CommitId),
    /// An attempt at the conflicts of that merge.
    Resolution,
    /// The first attempt at the job's issue.
    Issue,
    /// An attempt at what is left of any of these, since the agent broke off to ask.
    Rest,
}

/// Why `land` could not merge the job's branch with the user's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Conflict {
    pub into: String,
    /// The tip of that branch.
    pub commit: CommitId,
    pub reason: Prose,
    pub at: Time,
}
