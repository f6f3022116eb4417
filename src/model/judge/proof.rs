//! What has passed, on which tree and under which rules.

use serde::{Deserialize, Serialize};

use crate::model::change::{FolderState, Tree};
use crate::model::job::Settings;
use crate::model::{CommitId, RulesId, TaskId};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum What {
    Stop,
    /// `[stop]` does not hold, but the result is good enough to keep under `revert`.
    Gain,
    Task(TaskId),
    /// Every task that loopctl has finished.
    Tasks,
    /// A revised plan can be read.
    Plan,
    Hidden,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Venue {
    WorkFolder,
    /// A checkout of what would land, and of nothing else.
    Fresh,
}

/// The judge's word that something has passed. It says nothing of another tree, or of other rules.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Passed {
    what: What,
    venue: Venue,
    tree: Tree,
    head: Option<CommitId>,
    rules: RulesId,
}

impl Passed {
    /// `clippy.toml` lets only the judge call this.
    pub fn new(what: What, venue: Venue, folder: &FolderState, rules: RulesId) -> Self {
        Self { what, venue, tree: folder.tree.clone().unwrap_or_default(), head: folder.head.clone(), rules }
    }

    pub fn is(&self, what: &What, venue: Venue) -> bool {
        self.what == *what && self.venue == venue
    }

    pub fn is_fresh(&self) -> bool {
        self.venue == Venue::Fresh
    }

    pub fn tree(&self) -> &Tree {
        &self.tree
    }

    pub fn head(&self) -> Option<&CommitId> {
        self.head.as_ref()
    }

    pub fn is_under(&self, rules: &RulesId) -> bool {
        self.rules == *rules
    }

    pub fn holds_for(&self, tree: &Tree, rules: &RulesId) -> bool {
        self.tree.fingerprint == tree.fingerprint && self.is_under(rules)
    }
}

/// Everything that a job asks for has passed, on one tree and under one set of rules.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Proof {
    passed: Vec<Passed>,
}

impl Proof {
    /// `None` if `passed` lacks something that `settings` ask for.
    pub fn of(passed: &[Passed], settings: &Settings, rules: &RulesId) -> Option<Self> {
        let tree = &passed.iter().find(|it| !it.is_fresh())?.tree;
        let find = |(what, venue)| passed.iter().find(|it| it.is(&what, venue) && it.holds_for(tree, rules)).cloned();
        Some(Self { passed: Self::parts(settings).map(find).collect::<Option<_>>()? })
    }

    /// For showing a past round, whose proof is not kept.
    pub fn forgotten() -> Self {
        Self { passed: Vec::new() }
    }

    pub fn parts(settings: &Settings) -> impl Iterator<Item = (What, Venue)> {
        let parts = [
            settings.plan.map(|_| (What::Tasks, Venue::WorkFolder)),
            settings.has_stop().then_some((What::Stop, Venue::WorkFolder)),
            (settings.has_stop() && settings.confirm.clean).then_some((What::Stop, Venue::Fresh)),
            settings.confirm.max_failures.map(|_| (What::Hidden, Venue::Fresh)),
        ];
        parts.into_iter().flatten()
    }

    #[cfg(test)]
    pub fn passed(&self) -> &[Passed] {
        &self.passed
    }
}
