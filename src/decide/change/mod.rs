//! The state machine of a change.
//!
//! ```text
//! Working -> Verifying -> Confirming -> Reviewing -> Landing -> Landed
//!    ^___________|____________|_____________|___________|        back, with findings for the agent
//! Claimed -> Opening -> Working                                  how a change in a slot begins
//! Working -> Receiving -> Working                                kept work, or another branch, comes in
//! Landing -> Merging -> Verifying                                if the job's branch has moved under it
//! any open stage -> Discarding -> Discarded                      saved first
//! any open stage -> Held -> the same stage                       a person decides
//! ```
//!
//! [`next_stage`] is that diagram, and nothing else moves a change on. What follows from entering one,
//! for the job and its tasks, is in `Draft::enter`.

pub mod landing;
pub mod verify;

use crate::decide::Draft;
use crate::decide::confirm::{self, needs_fresh_checkout};
use crate::decide::counts::shortfalls_for_review;
use crate::decide::doubts::settle;
use crate::model::change::{Change, ClosedChange, Edit, FolderState, Opinion, Purpose, Saved, Stage, Subject};
use crate::model::job::Settings;
use crate::model::judge::Passed;
use crate::model::merge_queue::{InSlot, PlannedMerge};
use crate::model::plan::{PlanState, Sanction};
use crate::model::record::LaneId::{self, Own};
use crate::model::record::{Block, Record};
use crate::model::text::Prose;
use crate::model::{CommitId, Time};

/// Something that happened to a change.
#[derive(Clone, Debug)]
pub(in crate::decide) enum Event {
    SlotReset,
    Opened,
    Receiving(PlannedMerge),
    Received,
    AttemptStarted,
    /// The tree or the rules may be others than those that were last checked.
    Edited(Edit),
    Passed {
        passed: Passed,
        left_out: Vec<String>,
    },
    Confirmed,
    /// The job has nothing to measure, and the attempt succeeded.
    Succeeded,
    Shipped,
    MergePlanned(PlannedMerge),
    Merged,
    Committed(CommitId),
    SentBack,
    GivenUp(Prose),
    /// `None` takes an earlier save back, since the work folder has moved on.
    Saved(Option<Saved>),
    TakenOut,
    /// Closes the change where there is nothing for loopctl to take out of the tree.
    Dropped {
        reason: Prose,
        saved_as: Option<String>,
    },
    Held(Block),
    /// The work is saved, and a person takes it out in place of loopctl.
    LeftToAPerson(Block),
    Released,
}

/// `None` when the event does not apply in this stage, as when an operator has overtaken a step.
fn next_stage(change: &Change, record: &Record, event: Event) -> Option<Stage> {
    use Stage::{
        Claimed, Confirming, Discarded, Discarding, Held, Landed, Landing, Merging, Opening, Receiving, Reviewing,
        Verifying, Working,
    };

    let settings = &record.settings;
    let held = |block, then| Held { block, then: Box::new(then) };
    let reference = |saved: Option<Saved>| saved.map(|saved| saved.reference);
    Some(match (change.stage.clone(), event) {
        (Landed { .. } | Discarded { .. }, _) => return None,
        (_, Event::Dropped { reason, saved_as }) => Discarded { reason, saved_as },

        (Held { then, .. }, Event::Released) => *then,
        (Held { .. }, _) => return None,
        (stage, Event::Held(block)) => held(block, stage),

        (Discarding { reason, .. }, Event::Saved(saved)) => Discarding { reason, saved },
        (Discarding { reason, saved: saved @ Some(_) }, Event::TakenOut) => {
            Discarded { reason, saved_as: reference(saved) }
        }
        (Discarding { reason, saved: saved @ Some(_) }, Event::LeftToAPerson(block)) => {
            held(block, Discarded { reason, saved_as: reference(saved) })
        }
        (Discarding { .. }, _) => return None,
        (_, Event::GivenUp(reason)) => Discarding { reason, saved: None },

        (Claimed, Event::SlotReset) => Opening,
        (Opening, Event::Opened) => Working,
        (Landing { .. }, Event::MergePlanned(merge)) => Merging { merge },
        (Merging { .. }, Event::Merged) => Verifying { after: Edit::Merge },
        (Working, Event::Receiving(merge)) => Receiving { merge },
        (Receiving { .. }, Event::Received) => Working,
        (Claimed | Opening | Merging { .. } | Receiving { .. }, _) => return None,

        (_, Event::AttemptStarted | Event::SentBack) => Working,
        (_, Event::Edited(after)) => Verifying { after },
        (_, Event::Passed { passed, left_out })
            if !left_out.is_empty()
                || change.is_delivered(settings)
                || needs_fresh_checkout(change, settings)
                || settle::needs_examining(change, settings, &passed) =>
        {
            Confirming { passed, left_out }
        }
        (_, Event::Passed { passed, .. }) | (Confirming { passed, .. }, Event::Confirmed) => {
            if needs_review(change, record, &passed) {
                Reviewing { passed }
            } else {
                accepted(change, settings, passed)
            }
        }
        (_, Event::Succeeded) => Landed { commit: None },
        (Reviewing { passed }, Event::Shipped) => accepted(change, settings, passed),
        (Landing { .. }, Event::Committed(commit)) => Landed { commit: Some(commit) },
        _ => return None,
    })
}

/// True when every change to `subject` is reviewed, and not only one that is in doubt.
pub(in crate::decide) fn has_reviewer(subject: &Subject, settings: &Settings) -> bool {
    settings.review.is_some_and(|review| review.plan || *subject != Subject::Plan)
}

/// The very tree that was shipped needs no second review, as when its commit had to be made again.
fn needs_review(change: &Change, record: &Record, passed: &Passed) -> bool {
    let shipped =
        matches!(&change.review.opinion, Some(Opinion::Shipped(tree)) if tree.is_exactly(&passed.tree().fingerprint));
    let has_unseen_work = change.purpose == Purpose::Work && !shipped;
    let is_in_doubt = !shortfalls_for_review(record, change.lane()).is_empty()
        || settle::for_review(change, &record.settings).next().is_some();
    (has_reviewer(&change.subject, &record.settings) && has_unseen_work)
        || (record.settings.has_a_reviewer() && is_in_doubt)
}

fn accepted(change: &Change, settings: &Settings, passed: Passed) -> Stage {
    if change.is_delivered(settings) { Stage::Landing { passed } } else { Stage::Landed { commit: None } }
}

impl Draft {
    pub(in crate::decide) fn change_mut(&mut self, lane: LaneId) -> Option<&mut Change> {
        self.record.lanes[lane].change.as_mut()
    }

    pub(in crate::decide) fn in_each_lane(&mut self, edit: impl Fn(&mut Self, LaneId)) {
        self.record.lanes.ids().into_iter().for_each(|lane| edit(self, lane));
    }

    /// Gives the open change for `subject`. Work that an open change has already done on another
    /// subject is in the same tree, so that change goes on under the new one and keeps its base.
    pub(in crate::decide) fn open_change(
        &mut self,
        lane: LaneId,
        subject: Subject,
        base: FolderState,
        now: Time,
    ) -> &mut Change {
        let Record { lanes, lifetime, .. } = &mut self.record;
        let change = lanes[lane].change.get_or_insert_with(|| {
            lifetime.changes += 1;
            let in_slot = lane.slot().map(|slot| InSlot { slot, ..InSlot::default() });
            let stage = if in_slot.is_some() { Stage::Claimed } else { Stage::Working };
            Change { in_slot, stage, ..Change::new(lifetime.changes, subject.clone(), base, now) }
        });
        if change.subject != subject {
            change.subject = subject;
            change.tries = 0;
            change.passed_before = None;
            change.baselines.clear();
            change.doubts.clear();
            change.review.rounds = 0;
        }
        change
    }

    /// Moves the open change on. False when there is none, or the event does not apply to it.
    pub(in crate::decide) fn advance(&mut self, lane: LaneId, event: Event, now: Time) -> bool {
        let Some(stage) = self.record.change(lane).and_then(|change| next_stage(change, &self.record, event)) else {
            return false;
        };
        self.enter(lane, stage, now);
        true
    }

    fn enter(&mut self, lane: LaneId, stage: Stage, now: Time) {
        let Some(change) = self.change_mut(lane) else { return };
        if stage.is_given_up() && !change.stage.is_given_up() {
            change.rechecks = 0;
        }
        change.stage = stage.clone();
        if !matches!(
            stage,
            Stage::Landing { .. } | Stage::Merging { .. } | Stage::Verifying { .. } | Stage::Confirming { .. }
        ) {
            self.give_up_turn(lane);
        }
        if matches!(stage, Stage::Opening | Stage::Working) {
            return;
        }
        // Whatever is owed from here on must not wait for the schedule if this process dies.
        self.record.next.owe_step(now);
        match stage {
            Stage::Verifying { .. } => self.forget_check(lane),
            Stage::Held { block, .. } => self.block(block, now),
            Stage::Landed { .. } | Stage::Discarded { .. } => self.close_change(lane, now),
            _ => {}
        }
    }

    fn close_change(&mut self, lane: LaneId, now: Time) {
        self.close_experiment(now);
        let Some(mut change) = self.record.lanes[lane].change.take() else { return };
        if let Stage::Landed { .. } = change.stage {
            self.keep_doubts(&change);
            self.keep_remarks(&change);
            change.giving_up.take().inspect(|question| self.keep_question(&change.subject, question, now));
        }
        match (&change.stage, &change.subject) {
            (Stage::Landed { .. }, Subject::Task(id)) => self.finish_task(&change, id, now),
            (Stage::Landed { .. }, Subject::Plan) => {
                let PlanState { sanction, version, .. } = &mut self.record.round.plan;
                if let Sanction::Proposed { shipped, .. } = sanction {
                    *shipped = Some(version.clone());
                }
            }
            (Stage::Landed { commit: None }, Subject::Job)
                if confirm::checks_hidden(&change, &self.record.settings) =>
            {
                self.release_push(now)
            }
            (Stage::Discarded { saved_as, .. }, subject) => {
                if let Some((id, saved_as)) = subject.task().zip(saved_as.as_ref()) {
                    self.keep_work(id, &change, saved_as);
                }
                self.forget_check(lane);
            }
            _ => {}
        }
        if lane != Own {
            self.record.lanes[lane].stalls = 0;
        }
        change.footprint.clear();
        (change.others_edits, change.failed_before, change.closing_words) = Default::default();
        change.review.parting_words = Prose::default();
        self.record.round.flakes = 0;
        self.clear_step_failures(now);
        self.effects.closed_changes.push(ClosedChange { round: self.record.round.number, closed_at: now, change });
    }

    /// An operator has looked at the job, and may have mended its tree or edited its file.
    pub(in crate::decide) fn release_change(&mut self, lane: LaneId, now: Time) {
        if let Some(search) = &mut self.record.round.search {
            search.hidden_failures = 0;
        }
        self.record.lanes[lane].stalls = 0;
        let was_held = self.advance(lane, Event::Released, now);
        let Some(change) = self.change_mut(lane) else { return };
        change.review.rounds = 0;
        change.rechecks = 0;
        change.hidden_failures = 0;
        // A mere pause gives no reason to doubt a check that has passed.
        if was_held || change.stage.passed().is_none() {
            self.recheck_change(lane, now);
        }
    }

    /// Sends the change through its check again, if it has been through it before.
    pub(in crate::decide) fn recheck_change(&mut self, lane: LaneId, now: Time) {
        let (Some(change), None) = (self.record.change(lane), self.record.lanes[lane].running()) else { return };
        let was_sent_back = change.stage == Stage::Working && change.setback.is_some();
        if was_sent_back || change.stage.passed().is_some() {
            self.advance(lane, Event::Edited(Edit::Other), now);
        }
    }
}
