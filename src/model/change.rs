//! A change: a piece of work on its way to acceptance.
//!
//! Every attempt belongs to one open change. The change moves through the stages below, and
//! `decide::change` holds the transitions. Open changes are part of their job's record, and closed
//! ones are rows of the `changes` table.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{CommitId, Fingerprint, TaskId, TreeId};
use crate::model::Time;
use crate::model::job::Settings;
use crate::model::judge::{Baselines, Doubt, FailedTests, Passed};
use crate::model::merge_queue::{InSlot, PlannedMerge};
use crate::model::record::{Block, LaneId};
use crate::model::search::Experiment;
use crate::model::text::Prose;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Change {
    /// Counts from 1 for each job, across its rounds.
    pub id: u32,
    pub subject: Subject,
    /// `None` for a change in the job's own work folder.
    pub in_slot: Option<InSlot>,
    pub opened_at: Time,
    /// The number of its first attempt, once there is one.
    pub first_attempt: Option<u32>,
    /// When that began.
    pub began_at: Option<Time>,
    /// The work folder before its first attempt.
    pub base: FolderState,
    /// Set when a task's `verify` passed before any work. It then proves nothing until the tree changes.
    pub passed_before: Option<TreeMark>,
    /// Its files, as they were when a new test failed without them. A merge that leaves those alone needs no new proof.
    pub proven: Option<Fingerprint>,
    /// Attempts in which the agent had a fair chance. These count against `max_attempts`.
    pub tries: u32,
    /// How often the tree has changed after passing its check, since the last attempt.
    pub rechecks: u32,
    /// The tree as its latest check left it.
    pub tree: Option<Tree>,
    /// Why it last went back to the agent, unless a failing `[stop]` says so itself.
    pub setback: Option<Setback>,
    pub review: Review,
    /// The periods in which its attempts ran, by which its edits are told from other people's.
    /// Kept only in the user's own checkout, and only where something may be pushed or taken out.
    pub footprint: Vec<Period>,
    pub purpose: Purpose,
    /// The test counts of a task's `verify` from before the work. Those of `[stop]` outlast a change, so the record has
    /// them.
    pub baselines: Baselines,
    /// How often the hidden check has failed. This counts against `max_failures`.
    pub hidden_failures: u32,
    /// Set under `revert`, from the start of the change's one attempt.
    pub experiment: Option<Experiment>,
    /// Set once its attempts or checks have made commits.
    pub drafts: Option<Drafts>,
    /// For a task: what failed of its `verify` before the work.
    pub failed_before: Option<FailedTests>,
    /// The tree before and after each edit that someone else has made between its attempts.
    pub others_edits: Vec<(TreeId, TreeId)>,
    /// Those of the latest tree that passed.
    pub doubts: Vec<Doubt>,
    /// The end of the last attempt's answer, for the reviewer.
    pub closing_words: Prose,
    /// Why the agent has given up on the task, until the attempt's check has had its say.
    pub giving_up: Option<Prose>,
    /// The tree of which a person has asked for one more change. It is not accepted as it is.
    pub asked_to_change: Option<TreeMark>,
    /// An attempt has left the check unable to run.
    pub broke_check: bool,
    pub stage: Stage,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", content = "id", rename_all = "snake_case")]
pub enum Subject {
    /// Making `[stop]` hold: a plain job, an episode of a standing one, or the fix after a plan's last task.
    #[default]
    Job,
    /// Revising the plan until its reviewer ships it.
    Plan,
    Task(TaskId),
}

/// Why a change was opened. Once an attempt starts on it, its purpose is always `Work`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    #[default]
    Work,
    /// The work has been accepted, but the branch or the remote lacks some of it. It lands with no review.
    Delivery,
    /// The job's condition holds with no work, and is still to be confirmed. Nothing lands.
    Confirmation,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(tag = "name", rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Stage {
    /// A slot has taken the task, and has yet to get the job's branch.
    Claimed,
    /// The slot has the job's branch, and `verify` has yet to run before the work.
    Opening,
    /// An attempt is running, or the change waits for its next one.
    #[default]
    Working,
    /// A task's kept work, or another branch, is on its way into the work folder.
    Receiving {
        merge: PlannedMerge,
    },
    Verifying {
        after: Edit,
    },
    /// The check has passed, and a fresh checkout is to follow: for `[confirm]`, or since some files cannot land.
    Confirming {
        passed: Passed,
        left_out: Vec<String>,
    },
    Reviewing {
        passed: Passed,
    },
    Landing {
        passed: Passed,
    },
    /// The job's branch has moved since the base of a change in a slot.
    Merging {
        merge: PlannedMerge,
    },
    Landed {
        /// `None` where loopctl neither commits nor pushes.
        commit: Option<CommitId>,
    },
    Discarding {
        reason: Prose,
        /// Nothing is taken out of the tree until this is set.
        saved: Option<Saved>,
    },
    Discarded {
        reason: Prose,
        /// `None` where there was nothing to save, or no git to save it in.
        saved_as: Option<String>,
    },
    /// A person has to decide. `resume` and `reopen` move the change on to `then`.
    Held {
        block: Block,
        then: Box<Stage>,
    },
}

/// What last touched the tree that is to be verified.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "by", rename_all = "snake_case")]
pub enum Edit {
    /// The check will also say whether that attempt made progress.
    Attempt,
    /// A reviewer that changed the tree, or may have.
    Review,
    /// A clean merge with the job's branch.
    Merge,
    /// A person, a hook or another program.
    Other,
}

/// The content of a work folder, without the notes and the plan.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tree {
    /// The git tree that holds it. `None` outside git.
    pub id: Option<TreeId>,
    /// Equal for equal content. Unlike `id`, it also covers what git does not hold.
    pub fingerprint: Fingerprint,
}

/// A work folder at one moment. Each part is `None` where it does not exist or was not asked for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct FolderState {
    pub branch: Option<String>,
    pub head: Option<CommitId>,
    /// A commit that holds the uncommitted files too.
    pub snapshot: Option<CommitId>,
    pub tree: Option<Tree>,
    /// A fingerprint of the files that no commit can hold.
    pub left_out: Option<Fingerprint>,
}

/// A tree that was judged, kept to tell whether anyone has changed it since.
/// The files that a check itself writes, such as a test report, are no such change.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TreeMark {
    /// The fingerprint when it was judged.
    judged: Fingerprint,
    /// The same tree as the latest check left it.
    checked: Fingerprint,
}

/// Why a change went back to its agent, and the tree that was refused.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Setback {
    /// For the agent. It may quote a hook's output over several lines.
    pub finding: Prose,
    pub tree: TreeMark,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Review {
    /// Reviews that did not ship the change. These count against `max_rounds`.
    pub rounds: u32,
    pub findings: Option<Prose>,
    pub opinion: Option<Opinion>,
    /// What it said as it shipped the work.
    #[serde(default)]
    pub parting_words: Prose,
}

/// The reviewer's latest verdict. It stands for as long as the tree is the one that was reviewed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Opinion {
    Shipped(TreeMark),
    Vetoed(TreeMark),
}

/// One attempt and its check, or several with nobody else's edit between them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Period {
    pub before: FolderState,
    /// `None` until the check after the attempt has run.
    pub after: Option<FolderState>,
    pub shared_with: Option<Company>,
}

/// Who else may have made some of a period's edits.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Company {
    /// It was at work in the same files meanwhile.
    Job(String),
    /// These paths changed after a crash had ended the agent, which may have changed them before.
    Unknown(Vec<String>),
}

/// Where a change's work was put before it is taken out of the tree.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Saved {
    pub reference: String,
    pub state: FolderState,
}

/// The commits that were made during a change. In a worktree they do not land as they are.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Drafts {
    /// The last commit below them, which is a landing or a person's.
    pub floor: CommitId,
    /// The tips of those that a merge has taken off the slot's branch.
    pub earlier: Vec<CommitId>,
}

/// The latest change that landed with a commit.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Landing {
    pub subject: Subject,
    pub at: BranchCommit,
    /// `land` has merged it into the user's branch.
    pub is_merged: bool,
}

/// A landed commit that has yet to reach the remote.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Push {
    /// Not before the hidden check has passed.
    Withheld(BranchCommit),
    Owed(BranchCommit),
}

/// A change that has landed or was discarded.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ClosedChange {
    pub round: u32,
    pub closed_at: Time,
    pub change: Change,
}

/// A landed commit and the branch that it landed on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BranchCommit {
    pub branch: String,
    pub commit: CommitId,
}

impl Change {
    pub fn new(id: u32, subject: Subject, base: FolderState, opened_at: Time) -> Self {
        Self { id, subject, base, opened_at, ..Self::default() }
    }

    pub fn lane(&self) -> LaneId {
        LaneId::of(self.in_slot.as_ref().map(|it| it.slot))
    }

    /// True when loopctl commits or pushes it. A revised plan is committed along with its first task.
    pub fn is_delivered(&self, settings: &Settings) -> bool {
        settings.git.delivers() && self.subject != Subject::Plan && self.purpose != Purpose::Confirmation
    }
}

impl Subject {
    pub fn task(&self) -> Option<&TaskId> {
        if let Self::Task(id) = self { Some(id) } else { None }
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Job => f.write_str("the work"),
            Self::Plan => f.write_str("the plan"),
            Self::Task(id) => write!(f, "task {id}"),
        }
    }
}

impl Stage {
    pub fn name(&self) -> &'static str {
        self.into()
    }

    /// What the check accepted, in the stages that come after it.
    pub fn passed(&self) -> Option<&Passed> {
        match self {
            Self::Confirming { passed, .. } | Self::Reviewing { passed } | Self::Landing { passed } => Some(passed),
            _ => None,
        }
    }

    /// True once the change has been given up, even while it is held on its way out.
    pub fn is_given_up(&self) -> bool {
        match self {
            Self::Discarding { .. } | Self::Discarded { .. } => true,
            Self::Held { then, .. } => then.is_given_up(),
            _ => false,
        }
    }
}

impl FolderState {
    /// The folder as a commit of `branch` has it.
    pub fn at_commit(branch: &str, commit: Option<CommitId>) -> Self {
        Self { branch: Some(branch.to_owned()), snapshot: commit.clone(), head: commit, ..Self::default() }
    }

    pub fn fingerprint(&self) -> Option<&Fingerprint> {
        self.tree.as_ref().map(|tree| &tree.fingerprint)
    }
}

impl Period {
    /// True when nobody has edited the work folder since this period ended, judging by its present tree and HEAD.
    pub fn runs_on_into(&self, tree: Option<&Tree>, state: &FolderState) -> bool {
        let is_same =
            |left: &FolderState| left.tree.as_ref() == tree && left.head == state.head && left.branch == state.branch;
        self.after.as_ref().is_none_or(is_same)
    }
}

impl TreeMark {
    pub fn of(fingerprint: &Fingerprint) -> Self {
        Self { judged: fingerprint.to_owned(), checked: fingerprint.to_owned() }
    }

    pub fn is_exactly(&self, fingerprint: &Fingerprint) -> bool {
        self.judged == *fingerprint
    }

    /// True for the judged tree as its latest check left it.
    pub fn stands_for(&self, fingerprint: &Fingerprint) -> bool {
        self.checked == *fingerprint
    }

    /// Takes in the tree before and after a check, and says whether it is still the marked one.
    pub fn is_unchanged(&mut self, before_check: &Fingerprint, after_check: &Fingerprint) -> bool {
        let unchanged = self.checked == *before_check || self.judged == *before_check || self.judged == *after_check;
        if unchanged {
            self.checked = after_check.to_owned();
        }
        unchanged
    }
}

impl Review {
    pub fn is_vetoed(&self) -> bool {
        matches!(self.opinion, Some(Opinion::Vetoed(_)))
    }

    pub fn is_shipped(&self) -> bool {
        matches!(self.opinion, Some(Opinion::Shipped(_)))
    }
}
