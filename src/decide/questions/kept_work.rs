//! A task's question holds up only that task. Its work leaves the tree meanwhile, so that it cannot land with
//! another's, and is merged back in after the answer. A merge that a person has asked for comes in the same way.

use crate::decide::change::Event;
use crate::decide::{Draft, Refusal};
use crate::model::agents::Role;
use crate::model::change::{Change, Drafts, Edit, FolderState, Stage, Subject};
use crate::model::judge::{Baseline, Doubt, Remark, Settler, Standing};
use crate::model::merge_queue::PlannedMerge;
use crate::model::page::PageEvent;
use crate::model::plan::TaskState;
use crate::model::question::{Asked, KeptWork, Request, Said};
use crate::model::record::LaneId::{self, Own};
use crate::model::record::{Block, Decision, Setup};
use crate::model::text::some_of;
use crate::model::{CommitId, TaskId, Time};

/// What is to be merged into a lane.
#[derive(Clone, Debug, PartialEq)]
pub enum Incoming {
    Kept(Box<KeptWork>),
    Commit(CommitId),
}

/// What has to come into the lane before any attempt there.
pub fn incoming(draft: &Draft, lane: LaneId) -> Option<Incoming> {
    let Some(change) = draft.record.change(lane) else {
        let commit = |it: &Request| if let Request::Merge(_, commit) = it { Some(commit.clone()) } else { None };
        return draft.record.round.requests.iter().filter(|_| lane == Own).find_map(commit).map(Incoming::Commit);
    };
    let task = change.subject.task().filter(|_| change.stage == Stage::Working && change.first_attempt.is_none());
    draft.board.get(task?)?.kept.clone().map(Incoming::Kept)
}

impl Draft {
    /// Pages if the job goes on with other tasks. Otherwise its own end will.
    pub(in crate::decide) fn ask_about_task(&mut self, id: &TaskId, Block { cause, reason }: Block, now: Time) {
        self.block_task(id, reason.clone(), now);
        self.edit_task(id, |task| task.asked = Some(Asked { cause, at: now, accepted_by: None }));
        if self.board.next().is_some() {
            self.clear(PageEvent::Blocked, now);
            self.raise_about(
                Some(id),
                PageEvent::Blocked,
                &format!("goes on without task {id}, which is blocked: {reason}"),
                now,
            );
        }
    }

    /// The task of the lane's change, if others could go on once its work is out of the tree.
    pub(in crate::decide) fn task_to_set_aside(&self, lane: LaneId) -> Option<TaskId> {
        let change = self.record.change(lane).filter(|change| change.base.snapshot.is_some())?;
        let id = change.subject.task()?;
        self.board.next_of(|other| other.id != *id).map(|_| id.clone())
    }

    pub(in crate::decide) fn keep_work(&mut self, id: &TaskId, change: &Change, saved_as: &str) {
        self.edit_task(id, |task| {
            task.saved_as = Some(saved_as.into());
            task.kept =
                task.asked.as_ref().map(|_| Box::new(KeptWork { change: change.clone(), saved_as: saved_as.into() }));
        });
    }

    pub(in crate::decide) fn accept_kept_work(&mut self, id: &TaskId, now: Time) -> Result<(), Refusal> {
        let by = self.actor.clone();
        self.unblock(id, now)?;
        self.edit_task(id, |task| task.asked.iter_mut().for_each(|asked| asked.accepted_by = Some(by.clone())));
        Ok(())
    }

    /// Without a `merge`, the kept work cannot come back by itself, and the agent is told where it is.
    pub(in crate::decide) fn take_planned_receipt(&mut self, lane: LaneId, merge: Option<&PlannedMerge>, now: Time) {
        match (incoming(self, lane), merge) {
            (Some(Incoming::Commit(_)), Some(merge)) => self.begin_requested_merge(merge, now),
            (Some(Incoming::Kept(kept)), Some(merge)) => self.take_up(lane, kept.change, merge, now),
            (Some(Incoming::Kept(kept)), None) => {
                let words = format!(
                    "Your earlier work on this task could not be put back. `git show {}` has it.",
                    kept.saved_as
                );
                let Some(id) = kept.change.subject.task() else { return };
                self.note_said(Said { task: Some(id.clone()), question: None, words: words.into() });
                self.edit_task(id, |task| (task.kept, task.asked) = (None, None));
            }
            _ => {}
        }
    }

    fn take_up(&mut self, lane: LaneId, old: Change, merge: &PlannedMerge, now: Time) {
        let Some((id, change)) = old.subject.task().zip(self.change_mut(lane)) else { return };
        change.base = merge.saved.state.clone();
        (change.first_attempt, change.began_at) = (old.first_attempt, old.began_at);
        (change.doubts, change.closing_words) = (old.doubts, old.closing_words);
        (change.review.findings, change.review.opinion) = (old.review.findings, old.review.opinion);
        change.asked_to_change = old.asked_to_change;
        if change.asked_to_change.is_some() {
            change.passed_before = None;
        }
        for (key, baseline) in &mut change.baselines {
            baseline.doubt = old.baselines.get(key).and_then(|old| old.doubt).map(|it| it.against(baseline.ran));
        }
        self.begin_period(lane, &merge.saved.state);
        self.edit_task(id, |task| (task.state, task.kept) = (TaskState::InProgress, None));
        self.advance(lane, Event::Receiving(merge.clone()), now);
    }

    /// The merge is a draft, so the work lands as one commit with both parents. Only what follows it is the agent's.
    fn begin_requested_merge(&mut self, merge: &PlannedMerge, now: Time) {
        let requests = &mut self.record.round.requests;
        let Some(Request::Merge(branch, _)) = requests.extract_if(.., |it| matches!(it, Request::Merge(..))).next()
        else {
            return;
        };
        if !merge.conflicts.is_empty() {
            requests.push(Request::Resolution);
            let words = format!("was to resolve conflicts with {branch} in {}", some_of(&merge.conflicts, 20)).into();
            self.record.round.evidence.remarks.push(Remark { by: Role::Work, task: None, words });
        }
        let conflicts = match merge.conflicts.as_slice() {
            [] => String::new(),
            paths => {
                format!(" It conflicts in {}. Resolve each, also where a file has no markers.", some_of(paths, 20))
            }
        };
        let words = format!(
            "The branch {branch} has been merged into this folder.{conflicts} What both sides did has to keep working."
        );
        self.note_said(Said { task: None, question: None, words: words.into() });
        let base = FolderState { snapshot: Some(merge.onto.clone()), tree: None, ..merge.saved.state.clone() };
        let change = self.open_change(Own, Subject::Job, base, now);
        change.drafts = change.base.head.clone().map(|floor| Drafts { floor, earlier: Vec::new() });
        self.record.lifetime.baselines.values_mut().for_each(|baseline| baseline.may_rise = true);
        self.log(Decision::Task, format!("{branch} is merged into the job's branch, and the result is checked"), now);
        self.advance(Own, Event::Receiving(merge.clone()), now);
    }

    pub(in crate::decide) fn take_receipt(&mut self, lane: LaneId, folder: &FolderState, now: Time) {
        let Some(Change { stage: Stage::Receiving { merge }, subject, .. }) = self.record.change(lane).cloned() else {
            return;
        };
        self.advance(lane, Event::Received, now);
        self.change_mut(lane).into_iter().for_each(|change| change.tree.clone_from(&folder.tree));
        let Some(id) = subject.task() else {
            self.record.lanes[lane].setup = Setup::Owed;
            self.advance(lane, Event::Edited(Edit::Other), now);
            return;
        };
        let accepted_by = self.board.get(id).and_then(|task| task.asked.clone()?.accepted_by);
        self.edit_task(id, |task| task.asked = None);
        self.log(Decision::Task, format!("the work on task {id} is back in the tree"), now);
        if !merge.conflicts.is_empty() {
            let paths = some_of(&merge.conflicts, 20);
            self.send_back(
                lane,
                format!(
                    "your earlier work is back in this folder, and conflicts in {paths} with what has landed since"
                ),
                now,
            );
        } else if let Some(by) = accepted_by {
            let settler = Settler::Person(by);
            self.settle_counts(lane, &settler, Baseline::accept);
            let settle = |doubt: &mut Doubt| {
                if doubt.is_open() {
                    doubt.standing = Standing::Settled(settler.clone());
                }
            };
            self.change_mut(lane).into_iter().flat_map(|change| &mut change.doubts).for_each(settle);
            self.advance(lane, Event::Edited(Edit::Other), now);
        }
    }
}
