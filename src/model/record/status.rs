//! Where a job stands, and why.

use serde::{Deserialize, Serialize};

use crate::model::Time;
use crate::model::judge::Proof;
use crate::model::text::Prose;

/// A job's [`State`], with what only that state has.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum Status {
    /// With `block`, the job is blocked after its next check, unless that finds it done.
    Active {
        block: Option<Block>,
    },
    Paused {
        block: Option<Block>,
    },
    Done(Proof),
    Exhausted,
    Stuck,
    Blocked(Block),
    /// `guard` is what a guard found in the work that `stop` ended. Nobody has been paged over it.
    Stopped {
        guard: Option<Block>,
    },
}

impl Default for Status {
    fn default() -> Self {
        Self::Active { block: None }
    }
}

impl Status {
    pub fn state(&self) -> State {
        match self {
            Self::Active { .. } => State::Active,
            Self::Paused { .. } => State::Paused,
            Self::Done(_) => State::Done,
            Self::Exhausted => State::Exhausted,
            Self::Stuck => State::Stuck,
            Self::Blocked(_) => State::Blocked,
            Self::Stopped { .. } => State::Stopped,
        }
    }

    /// Also a block that is still to come.
    pub fn block(&self) -> Option<&Block> {
        match self {
            Self::Active { block } | Self::Paused { block } | Self::Stopped { guard: block } => block.as_ref(),
            Self::Blocked(block) => Some(block),
            Self::Done(_) | Self::Exhausted | Self::Stuck => None,
        }
    }
}

/// The latest change of a job's state.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Transition {
    pub reason: Prose,
    pub at: Time,
    pub by: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum State {
    #[default]
    Active,
    Paused,
    Done,
    Exhausted,
    Stuck,
    Blocked,
    Stopped,
}

impl State {
    pub fn has_ended(self) -> bool {
        !matches!(self, Self::Active | Self::Paused)
    }

    pub fn kill_flag(self) -> bool {
        matches!(self, Self::Done | Self::Stopped)
    }

    pub fn needs_a_person(self) -> bool {
        matches!(self, Self::Exhausted | Self::Stuck | Self::Blocked)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Block {
    pub cause: BlockCause,
    pub reason: Prose,
}

/// Why a job needs a person. The question that they are asked follows from it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum BlockCause {
    /// The agent changed what it must not, and no operator has accepted that yet.
    Guard,
    FatalError,
    /// Attempts report no cost, so the budget means nothing.
    CostUnknown,
    /// The reviewer asked for a person, or ran out of rounds.
    Review,
    /// The agent asked for a person.
    NeedsHuman,
    /// The check exits 0, but the test-count guard does not believe it.
    TestCounts,
    /// The check passes, but there is a doubt that only a person can settle.
    Doubt,
    /// The worktree lacks something without which the check cannot run.
    Worktree,
    /// The hidden check has failed `max_failures` times.
    HiddenCheck,
    /// Only blocked tasks and their dependants are left.
    Tasks,
    /// Several tasks in a row were blocked by one failure of `verify`.
    SameFailure,
    /// The tree changes each time after it has passed its check.
    UnstableTree,
    /// The remote refused a push.
    Push,
    /// `gh` has no login, or the pull request cannot go on without a person.
    PullRequest,
    /// The job's branch or work folder no longer holds the work of its done tasks.
    BranchRewritten,
    /// Work that was given up is mixed with other people's, or has been pushed.
    MixedWork,
    /// Anything else that git cannot do without a person.
    Git,
}

impl BlockCause {
    pub fn because(self, reason: impl Into<Prose>) -> Block {
        Block { cause: self, reason: reason.into() }
    }
}
