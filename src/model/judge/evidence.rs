//! What a job's "done" rests on. It is gathered as the round goes, and fixed when the job ends.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::model::agents::Role;
use crate::model::judge::{Check, Doubt};
use crate::model::plan::{ReviewVerdict, Verification};
use crate::model::text::Prose;
use crate::model::{CommitId, TaskId, Time, TreeId};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Evidence {
    /// The git tree that passed, without the agent's notes. `None` outside git.
    pub tree: Option<TreeId>,
    /// A commit that holds exactly that tree. `None` where the work is not committed.
    pub commit: Option<CommitId>,
    pub first_check: Option<Check>,
    /// `None` where the check was made once, and only in the work folder.
    pub confirmed: Option<Confirmed>,
    /// The review that shipped the last of the work.
    pub review: Option<Shipped>,
    /// The patterns of the files that no attempt of the round could change unnoticed.
    pub protected: Vec<String>,
    /// How often a guard tripped all the same, and an operator let the job go on.
    pub guard_trips: u32,
    /// Every attempt of the round ran in the sandbox.
    pub sandboxed: bool,
    /// Those of the changes that have landed.
    pub doubts: Vec<Doubt>,
    /// What agents asked, whose work was accepted all the same.
    pub questions: Vec<Prose>,
    /// What agents and reviewers have said of work that was accepted.
    pub remarks: Vec<Remark>,
    /// Tests that changed their result on one tree.
    pub flaky: BTreeSet<Prose>,
    /// Why the judge's checkout could not run the check.
    pub unchecked: Option<Prose>,
    /// The hidden check's latest run, unless it passed. It is for operators, and must reach no prompt.
    pub hidden_failure: Option<Verification>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Remark {
    pub by: Role,
    pub task: Option<TaskId>,
    pub words: Prose,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Confirmed {
    /// How often in a row the check passed in the work folder.
    pub times: u32,
    /// It passed in a fresh checkout too.
    pub clean: bool,
    /// The hidden check passed there.
    pub hidden: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shipped {
    pub review: u32,
    pub at: Option<Time>,
    pub reviewer: String,
    pub verdict: ReviewVerdict,
}

/// Where in git the content of a work folder is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Content {
    pub tree: TreeId,
    /// HEAD, if it has that tree.
    pub commit: Option<CommitId>,
}

impl Confirmed {
    pub fn describe(self) -> String {
        let parts = [
            (self.times > 1).then(|| format!("{} times in a row", self.times)),
            self.clean.then(|| "in a fresh checkout".to_owned()),
            self.hidden.then(|| "by the hidden check".to_owned()),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }
}
