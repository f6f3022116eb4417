//! What a change in a slot needs, to be merged with the tasks that land beside it.

use serde::{Deserialize, Serialize};

use super::{CommitId, TaskId, TreeId};
use crate::model::change::Saved;

pub const MOST_SLOTS: u32 = 32;

/// What only a change in a slot has.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct InSlot {
    pub slot: u32,
    /// The tasks that have landed since it was claimed, and whose work it does not have yet.
    pub unmerged: Vec<TaskId>,
    /// Those whose work it has. Each of their `verify` has to pass along with its own.
    pub merged: Vec<TaskId>,
    /// How often a merge has sent it back. The first time is free.
    pub merge_setbacks: u32,
}

/// A merge that has been worked out, and is still to be put into the lane's files.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PlannedMerge {
    /// The lane as it was before.
    pub saved: Saved,
    /// The commit that the lane is to stand on. For a slot that lands, the tip of the job's branch.
    pub onto: CommitId,
    /// The result, with markers in the files that conflict.
    pub tree: TreeId,
    pub conflicts: Vec<String>,
}
