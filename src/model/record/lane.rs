//! Lanes: a work folder with the change that is open in it, and the one agent that may run there.
//!
//! Every job has a lane of its own. Under `parallel` it also has one for each *slot*, a worktree in which tasks run.

use std::collections::BTreeMap;
use std::ops::{Index, IndexMut};

use serde::{Deserialize, Serialize};

use crate::model::agents::Attempt;
use crate::model::change::Change;
use crate::model::text::Prose;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LaneId {
    #[default]
    Own,
    Slot(u32),
}

impl LaneId {
    pub fn of(slot: Option<u32>) -> Self {
        slot.map_or(Self::Own, Self::Slot)
    }

    pub fn slot(self) -> Option<u32> {
        if let Self::Slot(slot) = self { Some(slot) } else { None }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Lane {
    pub change: Option<Change>,
    /// The latest of each.
    pub attempt: Option<Attempt>,
    pub review: Option<Attempt>,
    /// The error of the attempt before the latest.
    pub previous_error: Option<Prose>,
    pub setup: Setup,
    /// Attempts in a row without progress.
    pub stalls: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Setup {
    /// It has not run here in this round.
    #[default]
    Owed,
    Done,
    /// The folder has received other tasks' work since, which may need more.
    Stale,
}

impl Lane {
    pub fn runs(&self) -> impl Iterator<Item = &Attempt> {
        self.attempt.iter().chain(&self.review)
    }

    pub fn running(&self) -> Option<&Attempt> {
        self.runs().find(|run| run.is_open())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Lanes {
    own: Lane,
    slots: BTreeMap<u32, Lane>,
}

impl Lanes {
    pub fn iter(&self) -> impl Iterator<Item = &Lane> {
        [&self.own].into_iter().chain(self.slots.values())
    }

    pub fn ids(&self) -> Vec<LaneId> {
        [LaneId::Own].into_iter().chain(self.slots.keys().copied().map(LaneId::Slot)).collect()
    }
}

impl Index<LaneId> for Lanes {
    type Output = Lane;

    fn index(&self, id: LaneId) -> &Lane {
        static UNUSED: std::sync::LazyLock<Lane> = std::sync::LazyLock::new(Lane::default);
        id.slot().map_or(&self.own, |slot| self.slots.get(&slot).unwrap_or(&UNUSED))
    }
}

impl IndexMut<LaneId> for Lanes {
    fn index_mut(&mut self, id: LaneId) -> &mut Lane {
        id.slot().map_or(&mut self.own, |slot| self.slots.entry(slot).or_default())
    }
}
