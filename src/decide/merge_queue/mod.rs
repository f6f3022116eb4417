//! How the changes of parallel tasks are merged and landed, one at a time.
//!
//! One change at a time holds the *turn*. If the job's branch has moved since its base, it is merged with that, and
//! verified again together with each task that landed meanwhile. It keeps the turn through that check, so the branch
//! cannot move again under it, and gives the turn up if it has to go back to its agent or its reviewer.

pub mod slots;

use crate::decide::change::Event;
use crate::decide::{Draft, plan};
use crate::model::change::{Change, Drafts, FolderState, Opinion, Stage, Subject, TreeMark};
use crate::model::merge_queue::{InSlot, PlannedMerge};
use crate::model::record::LaneId::{self, Own};
use crate::model::record::{Decision, LastCheck, Setup};
use crate::model::text::some_of;
use crate::model::{TaskId, Time};

impl Draft {
    pub(in crate::decide) fn in_slot_mut(&mut self, lane: LaneId) -> Option<&mut InSlot> {
        self.change_mut(lane)?.in_slot.as_mut()
    }

    /// Gives the slot this task, so that no other takes it.
    pub fn claim(&mut self, lane: LaneId, task: &TaskId, now: Time) {
        self.open_change(lane, Subject::Task(task.to_owned()), FolderState::default(), now);
    }

    pub fn take_turn(&mut self, lane: LaneId) {
        self.record.landing_turn = lane.slot();
    }

    pub(in crate::decide) fn give_up_turn(&mut self, lane: LaneId) {
        if self.record.landing_turn.take_if(|slot| Some(*slot) == lane.slot()).is_some() {
            self.wake.slots.plan_is_stale = true;
        }
    }

    pub(in crate::decide) fn record_merge_plan(&mut self, lane: LaneId, merge: &PlannedMerge, now: Time) {
        if self.advance(lane, Event::MergePlanned(merge.clone()), now)
            && let Some(InSlot { merged, unmerged, .. }) = self.in_slot_mut(lane)
        {
            merged.append(unmerged);
        }
    }

    /// `is_exact` says that the slot holds the merge's result, and nothing that someone has written since.
    pub(in crate::decide) fn record_merge(&mut self, lane: LaneId, folder: &FolderState, is_exact: bool, now: Time) {
        let Some(change) = self.change_mut(lane) else { return };
        let Stage::Merging { merge: PlannedMerge { onto, conflicts, saved, .. } } = change.stage.clone() else {
            return;
        };
        let mut earlier = change.drafts.take().map(|drafts| drafts.earlier).unwrap_or_default();
        earlier.extend(saved.state.head.filter(|head| Some(head) != change.base.head.as_ref()));
        change.drafts = Some(Drafts { floor: onto.clone(), earlier });
        change.base = FolderState { branch: change.base.branch.clone(), ..FolderState::at_commit("", Some(onto)) };
        change.tree.clone_from(&folder.tree);
        change.others_edits.clear();
        if change.review.is_shipped() && is_exact && conflicts.is_empty() {
            change.review.opinion =
                Some(Opinion::Shipped(TreeMark::of(&folder.tree.clone().unwrap_or_default().fingerprint)));
        }
        let others = change.in_slot.as_ref().map(|it| some_of(&it.merged, 8)).filter(|tasks| !tasks.is_empty());
        let others = others.map_or("the job's branch".into(), |tasks| format!("what has landed meanwhile ({tasks})"));
        let subject = change.subject.clone();
        self.note_others_work(lane);
        self.advance(lane, Event::Merged, now);
        if conflicts.is_empty() {
            self.log(Decision::Task, format!("{subject} is merged with {others}, and is verified again"), now);
            return;
        }
        self.refund_first_merge_setback(lane);
        let finding = format!(
            "your work passed, but it conflicts with {others} in {}. Their work is now in this folder. Where a \
             file has no conflict markers, as a binary one cannot, it may be theirs alone: `git show {}:PATH` prints \
             yours. Resolve each so that both keep working",
            some_of(&conflicts, 20),
            saved.reference
        );
        self.send_back(lane, finding, now);
    }

    pub(in crate::decide) fn note_others_work(&mut self, lane: LaneId) {
        let setup = &mut self.record.lanes[lane].setup;
        if *setup == Setup::Done {
            *setup = Setup::Stale;
        }
    }

    /// Does not count the first failed merge against `max_attempts`, since the agent could not have known of the other
    /// tasks' work.
    pub(in crate::decide) fn refund_first_merge_setback(&mut self, lane: LaneId) {
        let Some(Change { in_slot: Some(in_slot), tries, .. }) = self.change_mut(lane) else { return };
        in_slot.merge_setbacks += 1;
        if in_slot.merge_setbacks == 1 {
            *tries = tries.saturating_sub(1);
            self.record.round.plan.spared_attempts += 1;
        }
    }

    /// Adds the task to what each other slot still has to merge. It also counts the done tasks again, since no check
    /// runs while the slots work.
    pub(in crate::decide) fn note_landing_from(&mut self, lane: LaneId, task: &TaskId, now: Time) {
        if lane == Own {
            return;
        }
        self.forget_check(lane);
        self.in_each_lane(|draft, other| {
            draft.in_slot_mut(other).into_iter().for_each(|it| it.unmerged.push(task.clone()))
        });
        if self.board.is_done() {
            // The tasks may have changed what has to be installed, and the finished plan is checked in this folder.
            self.record.lanes[Own].setup = Setup::Owed;
        } else if let Some(LastCheck { check: Some(last), at, .. }) = &mut self.record.checked
            && !self.wake.broken
        {
            (*last, *at) = (plan::measure(&self.board, &last.looked_for).check, now);
        }
    }
}
