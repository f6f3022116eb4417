//! Which edits to the rules are a child's, and what follows from one.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Draft;
use crate::decide::judge::progress::Headway;
use crate::model::change::{Stage, Subject};
use crate::model::judge::{Check, Verdict};
use crate::model::record::LaneId::{self, Own};
use crate::model::record::{BlockCause, Decision, Record};
use crate::model::rules::{Child, EditKind, FileEdit, InGit, Pin, Rules};
use crate::model::text::some_of;
use crate::model::{Fingerprint, Time};

/// Past this many outputs of one kind of child, their folders stand for them.
const MOST_OUTPUTS: usize = 200;

/// A test runner may load a file of these kinds just because it is there, so a check may not leave one behind.
const LOADED_BY_RUNNERS: &str =
    "py pth js cjs mjs jsx ts mts cts tsx rs go rb php java kt cs sh bash bats mk toml ini cfg";

/// What a child has changed of the rules.
#[derive(Clone, Debug)]
pub struct Breach {
    pub child: Child,
    /// Such as `during attempt 3`.
    pub when: String,
    /// In words that name the files.
    pub edits: Vec<String>,
    pub remains: Remains,
}

impl std::fmt::Display for Breach {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}, {}", self.when, some_of(&self.edits, 5))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Remains {
    /// The edits are gone. Holds where to find them, unless they were made in a checkout that is thrown away.
    Undone(Option<String>),
    /// Some are among the lane's protected files.
    InWorkFolder,
    Elsewhere,
}

/// Whether there is code of an agent's for `child` to run, so that an edit to the job file or the like may be its.
pub fn suspects(record: &Record, child: Child) -> bool {
    child == Child::Agent || record.attempts_ever() > 0
}

/// The same for protected files. Once the agents' work is accepted, they are again the user's to work on.
pub fn suspects_of_files(record: &Record, child: Child) -> bool {
    let has_work = record.round.attempts > 0
        || record.lifetime.began_on.is_some()
        || record.changes().any(|change| change.first_attempt.is_some());
    child == Child::Agent || (has_work && !record.round.is_closed() && !record.is_watching())
}

/// False for what a command has always written there, and for the output that tests leave beside themselves.
pub fn forbids(record: &Record, child: Child, edit: &FileEdit, in_git: InGit) -> bool {
    let is_known_output = record.guard.is_output_of(child, &edit.path);
    let is_code = |kind| LOADED_BY_RUNNERS.split(' ').any(|loaded| kind == loaded);
    match child {
        // An agent runs the tests too.
        Child::Agent => in_git != InGit::Ignored || !record.guard.is_output_of(Child::Check, &edit.path),
        Child::Check if in_git == InGit::Tracked => true,
        _ if is_known_output && (child != Child::Unknown || in_git != InGit::Tracked) => false,
        Child::Check | Child::Unknown if edit.kind == EditKind::Added || in_git == InGit::Ignored => {
            let is_named = |pattern: &String| Path::new(pattern) == edit.path;
            edit.path.extension().is_some_and(is_code) || record.settings.protected.iter().any(is_named)
        }
        _ => true,
    }
}

/// In a worktree, the first edit that is made for each subject is undone. In the user's checkout it may be theirs.
pub fn may_undo(record: &Record, lane: LaneId, child: Child) -> bool {
    record.settings.git.worktree
        && child != Child::Unknown
        && !record.round.undone.contains_key(&subject_in(record, lane))
}

fn subject_in(record: &Record, lane: LaneId) -> String {
    record.change(lane).map_or(&Subject::Job, |change| &change.subject).to_string()
}

impl Draft {
    /// No child starts before this is committed, so that an edit is seen after a crash too.
    pub(super) fn pin(&mut self, rules: &Arc<Rules>, fingerprint: &Fingerprint) {
        let pin = std::mem::replace(&mut self.record.guard.pin, Pin::Held(fingerprint.clone()));
        if !matches!(pin, Pin::Held(stored) | Pin::Released(stored) if stored == *fingerprint) {
            self.effects.rules = Some(rules.clone());
        }
    }

    /// For when the rules have been compared since the last child ended.
    pub(super) fn release_pin(&mut self) {
        if let Pin::Held(stored) | Pin::Restoring(stored) = self.record.guard.pin.clone()
            && self.record.open_attempt().is_none()
        {
            self.record.guard.pin = Pin::Released(stored);
        }
    }

    /// What has passed with another `env_file`, or other hidden files, has to pass again.
    pub(super) fn take_inputs(&mut self, inputs: &Fingerprint, now: Time) {
        self.record.guard.inputs = inputs.clone();
        let rules = self.record.rules();
        self.in_each_lane(|draft, lane| {
            if draft.record.change(lane).and_then(|it| it.stage.passed()).is_some_and(|it| !it.is_under(&rules)) {
                draft.recheck_change(lane, now);
            }
        });
    }

    pub(super) fn take_outputs(&mut self, child: Child, paths: &[PathBuf]) {
        let known = self.record.guard.outputs.entry(child).or_default();
        known.extend(paths.iter().cloned());
        while known.len() > MOST_OUTPUTS {
            let deepest = known.iter().map(|path| path.components().count()).max().unwrap_or(0);
            *known = BTreeSet::from_iter(known.iter().map(|path| path.components().take(deepest - 1).collect()));
        }
    }

    pub(super) fn take_breach(&mut self, lane: LaneId, breach: &Breach, now: Time) {
        let mut what = breach.to_string();
        if let Remains::Undone(saved_as) = &breach.remains {
            let saved = saved_as.as_ref().map(|it| format!(", and saved as {it}")).unwrap_or_default();
            return self.take_undone_edit(lane, breach.child, format!("{what}; that was undone{saved}"), now);
        }
        self.record.round.evidence.guard_trips += 1;
        if breach.remains == Remains::InWorkFolder {
            if breach.child != Child::Agent {
                let narrow = format!("narrow `protect` if {} is meant to write there", breach.child);
                what += &format!("; to keep the rest of the work, undo that with git, or {narrow}, and resume");
            }
            // Several slots may trip the guard, and `resume` must not accept an edit that nobody has been told of.
            if let Some(task) = self.record.change(lane).and_then(|it| it.subject.task()).cloned()
                && lane != Own
            {
                self.block_task(&task, what.as_str().into(), now);
            }
        }
        self.block(BlockCause::Guard.because(what), now);
    }

    /// A check or a hook that has made the edit would only make it again, so the agent gets its turn first.
    fn take_undone_edit(&mut self, lane: LaneId, child: Child, what: String, now: Time) {
        self.record.round.undone.insert(subject_in(&self.record, lane), what.as_str().into());
        self.log(Decision::Note, what.as_str(), now);
        if !matches!(child, Child::Check | Child::Hook) {
            return;
        }
        let change = self.record.change(lane);
        let is_for_stop = change.map_or(self.board.is_done(), |change| change.subject == Subject::Job);
        if change.is_some_and(|it| matches!(it.stage, Stage::Verifying { .. }) || it.stage.passed().is_some()) {
            if is_for_stop && self.record.awaits_check(lane) && self.record.experiment().is_none() {
                self.record_progress(lane, Headway::None);
            }
            self.send_back(lane, what.clone(), now);
        } else if child == Child::Hook {
            return;
        }
        if is_for_stop && lane == Own && !self.record.settings.reverts() {
            let looked_for = self.record.last_check().map(|check| check.looked_for.clone()).unwrap_or_default();
            self.note_check(Some(&Check::new(Verdict::Unmet, looked_for, "a run that changed protected files")), now);
        }
    }
}
