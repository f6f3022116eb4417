//! What happens to work that has passed: it lands and is pushed, unless its tree changes first.

use super::Event;
use crate::decide::{Draft, backoff, confirm};
use crate::model::change::{BranchCommit, Drafts, Edit, FolderState, Landing, Push, Subject};
use crate::model::job::Settings;
use crate::model::record::LaneId::{self, Own};
use crate::model::record::{BlockCause, Decision, Record};
use crate::model::schedule::{Wait, WaitCause};
use crate::model::text::{Prose, some_of};
use crate::model::{CommitId, Time, TreeId, after};

/// How often a tree may change under a step, with no attempt in between, before a person is asked.
const MOST_RECHECKS: u32 = 3;

impl Draft {
    /// Notes that a child of the change has moved HEAD. What lies below the first such move is a person's.
    pub(in crate::decide) fn note_drafts(&mut self, lane: LaneId, before: Option<&CommitId>, after: Option<&CommitId>) {
        if let Some((change, floor)) = self.change_mut(lane).zip(before)
            && before != after
        {
            change.drafts.get_or_insert_with(|| Drafts { floor: floor.clone(), earlier: Vec::new() });
        }
    }

    /// The work folder no longer has the tree that passed, so what passed says nothing about it.
    pub(in crate::decide) fn take_tree_change(&mut self, lane: LaneId, paths: &[String], now: Time) {
        if self.record.change(lane).is_some_and(|change| change.stage.passed().is_some()) {
            let files = if paths.is_empty() { "the work folder".into() } else { some_of(paths, 5) };
            self.advance(lane, Event::Edited(Edit::Other), now);
            self.go_round_again(lane, format!("{files} changed after the check"), "so it is made again", now);
        }
    }

    pub(in crate::decide) fn take_outdated_save(&mut self, lane: LaneId, reference: &str, now: Time) {
        if self.advance(lane, Event::Saved(None), now) {
            let what = format!("the work folder has changed since its work was saved as {reference}");
            self.go_round_again(lane, what, "so it is saved again", now);
        }
    }

    /// The first time that is done at once, then after a backoff, and then not before a person has looked.
    fn go_round_again(&mut self, lane: LaneId, what: String, so: &str, now: Time) {
        let Some(change) = self.change_mut(lane) else { return };
        change.rechecks += 1;
        match change.rechecks {
            1 => _ = self.log(Decision::Task, format!("{what}, {so}"), now),
            times @ ..MOST_RECHECKS => {
                let until = after(now, backoff::delay(&self.record.settings.backoff, times - 1, 0));
                let reason = format!("{what}, {so}").into();
                self.defer_step(Wait { cause: WaitCause::Backoff, since: now, until, reason }, now);
            }
            times => {
                let reason = format!("{what} {times} times in a row; stop what writes there, or have git ignore it");
                self.hold_or_block(lane, BlockCause::UnstableTree.because(reason), now);
            }
        }
    }

    /// `commits` are those of the change, with loopctl's own among them.
    pub(in crate::decide) fn take_commit(
        &mut self,
        lane: LaneId,
        at: &BranchCommit,
        tree: &TreeId,
        commits: &[Prose],
        now: Time,
    ) {
        let Some(change) = self.record.change(lane) else { return };
        let (subject, settings) = (change.subject.clone(), &self.record.settings);
        let lacks_the_hidden_check =
            settings.confirm.max_failures.is_some() && !confirm::checks_hidden(change, settings);
        let closing_words = change.closing_words.clone();
        if !self.advance(lane, Event::Committed(at.commit.clone()), now) {
            return;
        }
        self.close_feedback(&at.commit, &closing_words);
        self.log(Decision::Task, format!("{subject} landed on {} as {:.12}", at.branch, at.commit), now);
        if let Subject::Task(id) = &subject {
            self.edit_task(id, |task| task.commits = commits.to_vec());
            self.note_landing_from(lane, id, now);
        }
        let Record { round, push, settings, .. } = &mut self.record;
        (round.evidence.tree, round.evidence.commit) = (Some(tree.clone()), Some(at.commit.clone()));
        round.last_landing = Some(Landing { subject, at: at.clone(), is_merged: false });
        let as_push = if lacks_the_hidden_check { Push::Withheld } else { Push::Owed };
        *push = settings.git.push.then(|| as_push(at.clone()));
    }

    /// For when nothing stands in the way of a push that has waited for the hidden check.
    pub(in crate::decide) fn release_push(&mut self, now: Time) {
        if let Some(Push::Withheld(commit)) = self.record.push.clone() {
            self.record.push = Some(Push::Owed(commit));
            self.record.next.owe_step(now);
        }
    }

    /// `old` are the settings before an edit of the job file.
    pub(in crate::decide) fn fit_push_to(&mut self, old: &Settings, now: Time) {
        let Record { round, push, settings, .. } = &mut self.record;
        if !settings.git.push {
            *push = None;
        } else if !old.git.push && settings.git.pull_request {
            *push = round.last_landing.as_ref().map(|landing| Push::Withheld(landing.at.clone()));
        }
        if settings.confirm.max_failures.is_none() {
            self.release_push(now);
        }
    }

    /// A person has rewritten the branch or merged into it, so the commit that was owed is no longer the one to push.
    /// The branch as it stands lands with the next task, or else as a change of its own from the `common` commit.
    pub(in crate::decide) fn take_overtaken_push(&mut self, owed: &BranchCommit, common: Option<CommitId>, now: Time) {
        if self.record.push_owed() != Some(owed) {
            return;
        }
        self.record.push = None;
        let moved = format!("{} has moved since {:.12} landed", owed.branch, owed.commit);
        self.log(Decision::Task, format!("{moved}, so it is checked again"), now);
        if self.record.settings.plan.is_none() || self.board.is_done() {
            self.open_change(Own, Subject::Job, FolderState::at_commit(&owed.branch, common), now);
            self.advance(Own, Event::Edited(Edit::Other), now);
        }
        self.note_restart(Own, moved, now);
    }
}
