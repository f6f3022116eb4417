//! Folding what the engine saw into the record.
//!
//! Observations are facts, so when a commit loses a race with an operator they are replayed on the new record.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use super::change::Event;
use super::confirm::Confirmation;
use super::issues::{Intake, NoRoomToday};
use super::pull_request::PullRequestNews;
use super::{Batch, Breach, Checked, Draft, Finish, StepFailure, Verified, counts, experiment, timing};
use crate::model::agents::{Absence, AbsenceCause, Role, Seat};
use crate::model::budget::{AccountHold, AccountLoad};
use crate::model::change::{BranchCommit, Edit, FolderState, Purpose, Push, Saved, Stage, Subject, TreeMark};
use crate::model::issue::Issue;
use crate::model::job::Job;
use crate::model::judge::{Baseline, Check, FailedTests, Gauge, Measurement, Verdict};
use crate::model::merge_queue::PlannedMerge;
use crate::model::plan::{Plan, Task, TaskState, Verification};
use crate::model::pull_request::{Destination, PullRequestState};
use crate::model::record::LaneId::{self, Own};
use crate::model::record::{BlockCause, Decision, LastCheck, Phase, Setup};
use crate::model::rules::{Child, Rules};
use crate::model::schedule::{MOST_MISSED_COUNTED, Next, Wait};
use crate::model::text::{Prose, count, moment};
use crate::model::{CommitId, Fingerprint, TaskId, Time, TreeId};

/// A fact that the engine reports to `decide`. It may be applied again on a newer record, if a commit loses a race.
#[derive(Clone, Debug)]
pub enum Observation {
    /// The rules as they stand before a child starts, and their fingerprint.
    Pinned(Arc<Rules>, Fingerprint),
    /// They have been compared since the last child ended.
    Unpinned,
    /// A person has edited `env_file` or the hidden files. Holds their fingerprint.
    Inputs(Fingerprint),
    /// Protected files that this kind of child writes, with no blame to an agent.
    Outputs(Child, Vec<PathBuf>),
    Breach(Breach),
    /// Holds when a child did that.
    PlanEdited(String),
    /// The sandbox has kept a child from these paths.
    KeptFrom(BTreeSet<PathBuf>),
    /// Something of the user's has changed while a child ran, in words for them.
    Noticed(String),
    /// This finished task no longer passes.
    Regressed(TaskId, Verification),
    /// Says how many attempts the slots may start from here on.
    BatchBegan(Option<Batch>),
    BatchEnded,
    SlotReset,
    MergePlanned(Box<PlannedMerge>),
    Merged {
        folder: Box<FolderState>,
        is_exact: bool,
    },
    /// `None` where the work cannot come into the lane.
    ReceiptPlanned(Option<Box<PlannedMerge>>),
    Received(Box<FolderState>),
    Destination(Destination),
    PullRequest(PullRequestNews),
    Issue(Issue),
    Intake(Intake),
    NoRoomToday(NoRoomToday),
    /// In a fresh checkout, the check does not know yet.
    Pending(Check),
    /// The job file as it now stands.
    Loaded(Arc<Job>),
    Refused(String),
    /// A replay must not claim to have looked at an event that came after the check.
    WakeBegan {
        newest_event: u64,
    },
    RoundOpened,
    /// The worktree is whole. One that had to be made anew needs `setup` again.
    WorktreeReady {
        is_new: bool,
    },
    WorktreeLost,
    SetUp,
    Preparing,
    Prepared,
    Planned(Arc<Plan>),
    Measured(Measurement, Box<Checked>),
    /// The job has nothing to measure.
    Unmeasured,
    /// Met means open.
    Gated(Measurement),
    /// Something that a measurement rests on gave no verdict: `setup`, `prepare`, the plan, `verify` or the gate.
    Broke(Check),
    /// The parts of a plan's `[stop]`, before any task.
    Counted(Vec<Gauge>),
    Opened(Box<Opening>),
    Finished(Box<Finish>),
    Verified(Box<Verified>),
    Confirmed(Confirmation),
    HiddenCheckFailed(Verification),
    /// It gave no verdict. This only keeps its output for the operator.
    HiddenCheckBroke(Verification),
    /// The tree is no longer the one that passed. Holds the paths that differ, where git can name them.
    TreeChanged(Vec<String>),
    /// The work cannot land, for a reason that the agent can mend.
    Finding(String),
    Landed {
        at: BranchCommit,
        /// That commit's tree.
        tree: TreeId,
        /// Those of the change, each as its id and subject.
        commits: Vec<Prose>,
    },
    Pushed {
        pushed: BranchCommit,
        remote: String,
    },
    /// The branch has moved in a way that the commit which is owed cannot be pushed past.
    PushOvertaken {
        owed: BranchCommit,
        /// The latest commit that the branch shares with it.
        common: Option<CommitId>,
    },
    /// The work of a change that was given up is under a ref.
    Saved(Saved),
    /// The work folder has changed since it was saved under this ref.
    SaveOutdated(String),
    /// That work cannot be taken out without harm to other people's, for this reason.
    Mixed(String),
    TakenOut,
    /// There is no git to save that work in, so it stays where it is.
    LeftInPlace,
    /// A command from the menu has ended.
    Ordered(Decision, String),
    /// The work was cut short between an attempt and its verdict. Holds the work folder as it was left, where that matters.
    Interrupted(Box<Checked>),
    /// The user's checkout as an attempt left it, where no check has said so.
    Left(Box<Checked>),
    /// Another job has run into a usage limit on the account that this one was about to use.
    AccountHeld(Seat, AccountHold),
    /// The account of this agent has no room under its daily cap.
    AccountFull(Seat, String, AccountLoad),
    Failed {
        failure: StepFailure,
        jitter_seed: u64,
    },
    Logged(Decision, String),
}

/// How a change's subject stands before any work on it.
#[derive(Clone, Debug)]
pub struct Opening {
    pub subject: Subject,
    pub purpose: Purpose,
    pub base: FolderState,
    /// What the task's `verify` gave.
    pub verify: Option<Gauge>,
}

impl Draft {
    pub fn observe(&mut self, lane: LaneId, observation: &Observation, now: Time) {
        match observation {
            // An operator has taken an edited job file into use while the check ran, so it is made again.
            Observation::Measured(_, checked) if checked.rules != self.record.rules() => {}
            Observation::Verified(verified) if verified.checked.rules != self.record.rules() => {}
            Observation::Pinned(rules, fingerprint) => self.pin(rules, fingerprint),
            Observation::Unpinned => self.release_pin(),
            Observation::Inputs(inputs) => self.take_inputs(inputs, now),
            Observation::Outputs(child, paths) => self.take_outputs(*child, paths),
            Observation::Breach(breach) => self.take_breach(lane, breach, now),
            Observation::PlanEdited(when) => self.take_plan_edit(when),
            Observation::KeptFrom(paths) => self.note_refused_paths(paths, now),
            Observation::Noticed(what) => self.notice(what, now),
            Observation::Regressed(task, failure) => self.take_regression(task, failure, now),
            Observation::BatchBegan(batch) => self.wake.slots.batch = *batch,
            Observation::BatchEnded => {
                self.wake.slots.batch = None;
                self.wake.slots.started.clear();
                if !self.wake.measured {
                    self.wake.forget_check();
                }
            }
            Observation::SlotReset => {
                self.note_others_work(lane);
                self.advance(lane, Event::SlotReset, now);
            }
            Observation::MergePlanned(merge) => self.record_merge_plan(lane, merge, now),
            Observation::Merged { folder, is_exact } => self.record_merge(lane, folder, *is_exact, now),
            Observation::ReceiptPlanned(merge) => self.take_planned_receipt(lane, merge.as_deref(), now),
            Observation::Received(folder) => self.take_receipt(lane, folder, now),
            Observation::Destination(destination) => {
                let (earlier, to) = (self.record.round.pull_request.earlier(), destination.clone());
                self.record.round.pull_request = PullRequestState::Planned { earlier, to };
                self.clear_step_failures(now);
            }
            Observation::PullRequest(news) => self.take_news(news, now),
            Observation::Issue(issue) => self.pin_issue(issue, now),
            Observation::Intake(intake) => self.take_intake(intake, now),
            Observation::NoRoomToday(no_room) => self.wait_for_room(no_room, now),
            Observation::Pending(check) => self.take_pending_check(lane, check, now),
            Observation::Loaded(job) => {
                self.release_pin();
                self.adopt(job, now);
            }
            Observation::Refused(cause) => self.refuse(cause, now),
            Observation::WakeBegan { newest_event } => self.begin_wake(*newest_event, now),
            Observation::RoundOpened => self.open_episode(now),
            Observation::WorktreeReady { is_new } => {
                self.wake.whole.insert(lane);
                if *is_new {
                    self.record.lanes[lane].setup = Setup::Owed;
                }
            }
            Observation::WorktreeLost => {
                self.wake.whole.remove(&lane);
                self.forget_check(lane);
                self.record.next.owe_step(now);
                self.note_restart(lane, "something keeps deleting the job's worktree".into(), now);
            }
            Observation::SetUp => self.record.lanes[lane].setup = Setup::Done,
            Observation::Preparing => self.begin_own_work(now),
            Observation::Prepared => {
                self.end_own_work(now);
                self.wake.prepared = true;
            }
            Observation::Planned(plan) => self.reconcile(plan, now),
            Observation::Measured(measurement, checked) => self.take_measurement(measurement, checked, now),
            Observation::Unmeasured => {
                self.note_check(None, now);
                self.take_unmeasured(now);
            }
            Observation::Gated(gate) => self.wake.gate = Some(gate.clone()),
            Observation::Broke(check) => {
                self.note_check(Some(check), now);
                self.wake.broken = true;
            }
            Observation::Counted(gauges) => _ = self.note_stop_counts(gauges, true),
            Observation::Opened(opening) => self.take_opening(lane, opening, now),
            Observation::Finished(finish) => self.finish_attempt(lane, finish, now),
            Observation::Verified(verified) => self.take_verification(lane, verified, now),
            Observation::Confirmed(confirmation) => self.take_confirmation(lane, confirmation, now),
            Observation::HiddenCheckFailed(failure) => self.take_hidden_failure(lane, failure, now),
            Observation::HiddenCheckBroke(failure) => self.record.round.evidence.hidden_failure = Some(failure.clone()),
            Observation::TreeChanged(paths) => self.take_tree_change(lane, paths, now),
            Observation::Finding(finding) => self.send_back(lane, finding.clone(), now),
            Observation::Landed { at, tree, commits } => self.take_commit(lane, at, tree, commits, now),
            Observation::Pushed { pushed, remote } => {
                self.record.push.take_if(|push| *push == Push::Owed(pushed.clone()));
                self.clear_step_failures(now);
                self.log(Decision::Task, format!("pushed {} to {remote}", pushed.branch), now);
            }
            Observation::PushOvertaken { owed, common } => self.take_overtaken_push(owed, common.clone(), now),
            Observation::Saved(saved) => _ = self.advance(lane, Event::Saved(Some(saved.clone())), now),
            Observation::SaveOutdated(reference) => self.take_outdated_save(lane, reference, now),
            Observation::Mixed(reason) => {
                self.advance(lane, Event::LeftToAPerson(BlockCause::MixedWork.because(reason.as_str())), now);
            }
            Observation::TakenOut => _ = self.advance(lane, Event::TakenOut, now),
            Observation::LeftInPlace if self.record.experiment().is_some() => {
                let reason = "`revert` needs a work folder that git does not ignore, so the attempt stays in the tree";
                self.advance(lane, Event::Held(BlockCause::Git.because(reason)), now);
            }
            Observation::LeftInPlace => {
                if let Some(Stage::Discarding { reason, .. }) = self.record.change(lane).map(|change| &change.stage) {
                    self.advance(lane, Event::Dropped { reason: reason.clone(), saved_as: None }, now);
                }
            }
            Observation::Ordered(decision, outcome) => {
                self.end_own_work(now);
                self.log(*decision, outcome.clone(), now);
            }
            Observation::AccountHeld(seat, hold) => {
                self.record.lineup.last_account = Some(hold.account.clone());
                let reason = format!("account {} has hit its usage limit: {}", hold.account, hold.reason).into();
                self.trouble_mut(*seat).absence =
                    Some(Absence { cause: AbsenceCause::UsageLimit, since: now, until: Some(hold.until), reason });
            }
            Observation::Interrupted(left) => {
                self.end_period(lane, left);
                self.revert("it was interrupted".into(), now);
            }
            Observation::Left(left) => self.end_period(lane, left),
            Observation::AccountFull(seat, account, load) => self.take_account_load(*seat, account, load, now),
            Observation::Failed { failure, jitter_seed } => self.take_failure(lane, failure, *jitter_seed, now),
            Observation::Logged(decision, what) => _ = self.log(*decision, what.clone(), now),
        }
    }

    /// Ends the wake, and takes up whatever it was doing when the wait is over.
    pub(super) fn defer(&mut self, wait: Wait) {
        self.record.next = Next::Retry(wait);
        self.wake.deferred = true;
    }

    /// Gives back the schedule's time that this wake took, because no agent could work at it. The job then goes on as
    /// soon as an agent can, and does not wait for the next.
    pub(super) fn restore_due_time(&mut self, role: Role) {
        if let Some(due) = self.wake.due.take()
            && role == Role::Work
        {
            self.record.scheduled = due;
        }
    }

    fn begin_wake(&mut self, newest_event: u64, now: Time) {
        let (record, wake) = (&mut self.record, &mut self.wake);
        wake.began_at = Some(now);
        wake.may_dispatch = true;
        wake.prepared = false;
        wake.gate = None;
        wake.task_passed = None;
        wake.newest_event = newest_event;
        wake.due = None;
        // Between back-to-back attempts one check serves as both, unless something comes between.
        if record.settings.prepares {
            wake.forget_check();
        }
        record.next.set_wait(None);
        if record.round.phase == Phase::Unbegun {
            record.round.phase = Phase::Open(now);
        }
        let Some(schedule) = &record.settings.schedule else {
            record.scheduled = now;
            return;
        };
        if timing::is_scheduled(record, wake.pace, now) {
            let due = record.scheduled;
            wake.due = Some(due);
            let (next, missed) = schedule.take(due, now, record.settings.timezone);
            record.scheduled = next;
            if missed > 0 {
                let more = if missed == MOST_MISSED_COUNTED { " or more" } else { "" };
                let note = format!(
                    "missed {}{more} since {}; one wake stands for all",
                    count(missed, "scheduled time"),
                    moment(due)
                );
                self.log(Decision::Note, note, now);
            }
        }
    }

    fn take_opening(&mut self, lane: LaneId, Opening { subject, purpose, base, verify }: &Opening, now: Time) {
        // An operator has closed the round while the check ran, so there is no work left to confirm.
        if *purpose == Purpose::Confirmation && self.record.round.is_closed() {
            return;
        }
        let passes = verify.as_ref().is_some_and(|it| it.met);
        // A task that was opened again may have been mended along with another.
        if let Some(id) = subject.task().filter(|id| passes && self.board.get(id).is_some_and(Task::has_regressed)) {
            self.advance(lane, Event::Dropped { reason: "it passes again".into(), saved_as: None }, now);
            self.edit_task(id, |task| (task.state, task.reason) = (TaskState::Done, None));
            self.log(Decision::Task, format!("task {id} passes again"), now);
            return self.forget_check(lane);
        }
        // The task may have left the plan meanwhile.
        if lane != Own && !self.advance(lane, Event::Opened, now) {
            return;
        }
        let key = self.record.settings.counted.verify.clone();
        // What has broken a finished task may have switched its tests off.
        let regressed = subject.task().and_then(|id| self.board.get(id)).filter(|task| task.has_regressed());
        let landed = regressed.map(|task| counts::as_it_landed(task, counts::has_kept_every_test(&self.record)));
        let failed_before = FailedTests::of(verify);
        if self.record.settings.plan.is_some_and(|plan| plan.allows_known_failures)
            && let Some(failed) = &failed_before
        {
            // `verify` allows these, also when it is run again on the finished plan.
            self.record.lifetime.failed_before.get_or_insert_default().add(failed);
        }
        let change = self.open_change(lane, subject.clone(), base.clone(), now);
        change.failed_before = failed_before;
        if change.in_slot.is_some() {
            change.base = base.clone();
        }
        change.purpose = *purpose;
        change.passed_before = if passes { base.fingerprint().map(TreeMark::of) } else { None };
        change.baselines.extend(key.zip(landed.or(verify.as_ref().map(|verify| Baseline::of(verify.tests)))));
        // A plan is there to be reviewed before anyone has worked on it.
        if *subject == Subject::Plan {
            self.advance(lane, Event::Edited(Edit::Other), now);
        }
    }

    pub(super) fn note_check(&mut self, check: Option<&Check>, now: Time) {
        let record = &mut self.record;
        self.wake.measured = true;
        self.wake.check = check.cloned();
        self.wake.rules = record.rules();
        let output = record.checked.take().map(|last| last.output).unwrap_or_default();
        record.checked = Some(LastCheck { at: now, check: check.cloned(), output });
        record.next.set_step(None);
    }

    fn take_measurement(&mut self, measurement: &Measurement, checked: &Checked, now: Time) {
        if measurement.check.pending {
            return self.take_pending_check(Own, &measurement.check, now);
        }
        self.clear_pending_check();
        let verdict = measurement.check.verdict;
        self.note_check(Some(&measurement.check), now);
        let output = if verdict == Verdict::Met { Prose::default() } else { measurement.evidence.clone() };
        if let Some(last) = &mut self.record.checked {
            last.output = output.clone();
        }
        if self.record.awaits_check(Own) && !output.is_empty() {
            self.edit_last_attempt(Own, |attempt| attempt.check_output = Some(output));
        }
        let takes_new_baselines = self.takes_new_baselines();
        if verdict == Verdict::Unmet && self.record.round.is_closed() {
            self.open_episode(now);
        }
        let is_experiment = self.record.experiment().is_some();
        // If the check is still broken once the attempt is out of the tree, the attempt was not the cause.
        if verdict == Verdict::Error && is_experiment {
            return self.take_experiment(measurement, checked, now);
        }
        if verdict == Verdict::Error || self.defer_until_settled(measurement, now) {
            return;
        }
        let lasting_doubt = self.note_stop_counts(&measurement.gauges, takes_new_baselines);
        self.note_passes(checked, experiment::passes(&self.record, measurement), now);
        self.note_evidence(measurement, checked);
        if is_experiment {
            return self.take_experiment(measurement, checked, now);
        }
        self.note_drift(measurement, now);
        self.take_verdict(measurement, checked, now);
        if let Some(doubt) = lasting_doubt
            && !self.has_given_up(Own)
        {
            self.hold_for_counts(Own, doubt, now);
        }
    }
}
