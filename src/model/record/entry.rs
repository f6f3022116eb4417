//! A line in a job's log of decisions: what `why` prints.

use serde::{Deserialize, Serialize};

use crate::model::Time;
use crate::model::judge::Check;
use crate::model::text::Prose;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Decision {
    Dispatch,
    Review,
    /// A task was verified, set back, blocked or unblocked.
    Task,
    Approved,
    /// A person has answered a question.
    Answered,
    /// An entry of the job's menu was run.
    Command,
    Wait,
    /// A wake that found nothing to do.
    Idle,
    Done,
    Exhausted,
    Stuck,
    Blocked,
    Paused,
    Resumed,
    Stopped,
    Reopened,
    /// A version of the job file was taken into use.
    Loaded,
    Refused,
    /// Something was skipped, cut, lost or corrected.
    Note,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub at: Time,
    pub round: u32,
    pub decision: Decision,
    pub reason: Prose,
    /// The person or process that decided.
    pub actor: String,
    pub attempt: Option<u32>,
    pub check: Option<Check>,
}
