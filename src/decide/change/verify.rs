//! What a check means for the open change, and the ways in which a change goes back to its agent.

use super::Event;
use crate::decide::Draft;
use crate::decide::counts::shortfall_in;
use crate::decide::judge::progress::Headway;
use crate::decide::pull_request::feedback;
use crate::decide::questions::requests;
use crate::model::agents::Outcome;
use crate::model::change::{
    Change, Company, Edit, FolderState, Opinion, Period, Setback, Stage, Subject, Tree, TreeMark,
};
use crate::model::judge::{Baseline, Content, DoubtKind, Gauge, Measurement, Passed, Settler, Shortfall};
use crate::model::plan::{TaskState, Verification};
use crate::model::record::LaneId::{self, Own};
use crate::model::record::{BlockCause, Decision, Record};
use crate::model::text::{Prose, count, excerpt};
use crate::model::{Fingerprint, RulesId, TaskId, Time, TreeId};

/// Past this many periods the oldest two become one, so that a record stays small.
const MOST_PERIODS: usize = 50;

const REASON_BYTES: usize = 600;

/// The work folder around a check.
#[derive(Clone, Debug)]
pub struct Checked {
    /// Those under which the check was made.
    pub rules: RulesId,
    /// Empty where the folder is read only after the check.
    pub before: FolderState,
    pub after: FolderState,
    /// Why the work cannot land although the check passed, in words for the agent.
    pub finding: Option<String>,
    /// The files that the check could see and that would not land.
    pub left_out: Vec<String>,
    /// Who else has been at work in the same files since the attempt began.
    pub shared_with: Option<Company>,
    /// How many runs of the check passed. It is flaky if some did and its verdict is unmet.
    pub passes: u32,
    /// The tests that changed their result between those runs.
    pub flaky: Vec<String>,
    /// What the judge found to pass, with the subject of the open change last.
    pub passed: Vec<Passed>,
    /// Where in git the work folder's content is, for the evidence of a job whose condition holds.
    pub content: Option<Content>,
    /// For the check that follows an attempt.
    pub made: Option<AttemptEdits>,
}

/// What an attempt has changed.
#[derive(Clone, Debug)]
pub struct AttemptEdits {
    pub tree: TreeId,
    pub files: Vec<String>,
}

impl Checked {
    /// For a check of `record`'s goal around which the work folder was not read.
    pub fn unread(record: &Record) -> Self {
        Self {
            rules: record.rules(),
            before: FolderState::default(),
            after: FolderState::default(),
            finding: None,
            left_out: Vec::new(),
            shared_with: None,
            passes: 0,
            flaky: Vec::new(),
            passed: Vec::new(),
            content: None,
            made: None,
        }
    }
}

/// The result of verifying a task or a revised plan.
#[derive(Clone, Debug)]
pub struct Verified {
    /// `None` for a plan, which passes by being readable.
    pub verification: Option<Verification>,
    pub gauges: Vec<Gauge>,
    pub checked: Checked,
    /// Those made since the change was opened.
    pub commits: Vec<Prose>,
    /// What the user's checkout has and the worktree lacks, where one failure keeps blocking tasks.
    pub lacks: Vec<String>,
}

/// Whether the tree is still the one that was judged before, for each judgement that a change remembers.
pub(in crate::decide) struct Unchanged {
    since_base: bool,
    since_setback: bool,
    since_veto: bool,
    since_request: bool,
    since_last_check: bool,
}

/// True when the job's condition may hold thanks to edits that belong to no change, such as a person's.
/// They would be missing from the branch or the remote, so they are given a change of their own.
pub fn may_have_stray_edits(record: &Record) -> bool {
    let has_landed = record.round.last_landing.as_ref().is_some_and(|landing| landing.subject == Subject::Job);
    // Under `revert`, work lands long before the job is done.
    let has_landed = has_landed && !record.settings.reverts();
    let ends_on_a_branch = record.settings.git.delivers() && !record.settings.standing;
    ends_on_a_branch && !record.has_changes() && record.attempts_ever() > 0 && !has_landed
}

impl Draft {
    /// A plan's tasks are no part of the tree, so for a change to the plan its version is added.
    pub(in crate::decide) fn fingerprint_to_judge(&self, lane: LaneId, tree: Option<&Tree>) -> Fingerprint {
        let fingerprint = tree.map(|tree| tree.fingerprint.clone()).unwrap_or_default();
        match self.record.change(lane) {
            Some(Change { subject: Subject::Plan, .. }) => {
                format!("{fingerprint} {}", self.record.round.plan.version).into()
            }
            _ => fingerprint,
        }
    }

    /// Notes where the work folder stands as an attempt begins.
    pub(in crate::decide) fn begin_period(&mut self, lane: LaneId, before: &FolderState) {
        let is_tracked = self.record.settings.tracks_footprints();
        let Some(change) = self.change_mut(lane) else { return };
        if !is_tracked || before.snapshot.is_none() {
            return;
        }
        match change.footprint.last_mut() {
            Some(last) if last.runs_on_into(before.tree.as_ref(), before) => last.after = None,
            _ => change.footprint.push(Period { before: before.clone(), after: None, shared_with: None }),
        }
        if change.footprint.len() > MOST_PERIODS {
            let oldest = change.footprint.remove(0);
            change.footprint[0].before = oldest.before;
        }
    }

    /// Ends the change's current period of edits before any check has run, so that later edits count as someone else's.
    pub(in crate::decide) fn end_period(&mut self, lane: LaneId, left: &Checked) {
        self.note_made(lane, left);
        let last = self.change_mut(lane).and_then(|change| change.footprint.last_mut());
        if let Some(last) = last.filter(|last| last.after.is_none() && left.after.snapshot.is_some()) {
            last.after = Some(left.after.clone());
            last.shared_with = last.shared_with.take().or(left.shared_with.clone());
        }
    }

    fn note_made(&mut self, lane: LaneId, checked: &Checked) {
        if let Some(AttemptEdits { tree, files }) = checked.made.clone() {
            self.edit_last_attempt(lane, |attempt| (attempt.tree_after, attempt.files) = (Some(tree), Some(files)));
        }
        let is_unknown = self.record.lanes[lane].attempt.as_ref().is_some_and(|it| !it.is_open() && it.left.is_none());
        if is_unknown
            && !self.record.settings.git.worktree
            && checked.after.tree.as_ref().is_some_and(|it| it.id.is_some())
        {
            self.edit_last_attempt(lane, |attempt| attempt.left = Some(checked.after.clone()));
        }
    }

    /// Records the tree that a check saw, and compares it with those that were judged before.
    pub(in crate::decide) fn note_tree(&mut self, lane: LaneId, checked: &Checked) -> Option<Unchanged> {
        self.note_made(lane, checked);
        let after = self.fingerprint_to_judge(lane, checked.after.tree.as_ref());
        let before = self.fingerprint_to_judge(lane, checked.before.tree.as_ref().or(checked.after.tree.as_ref()));
        if !matches!(self.record.change(lane)?.stage, Stage::Verifying { after: Edit::Attempt | Edit::Review }) {
            self.note_others_edits(lane, checked.before.tree.as_ref().or(checked.after.tree.as_ref()));
        }
        let is_edited = self.note_edit_between_checks(lane, checked.before.fingerprint());
        if checked.before.head.is_some() {
            self.note_drafts(lane, checked.before.head.as_ref(), checked.after.head.as_ref());
        }
        let is_reviewed = self.record.settings.has_a_reviewer();
        let change = self.change_mut(lane)?;
        change.tree.clone_from(&checked.after.tree);
        // What a check writes belongs to the change, unless someone else has been at the tree since the last one.
        if let Some(last) = change.footprint.last_mut()
            && checked.after.snapshot.is_some()
            && last.runs_on_into(checked.before.tree.as_ref(), &checked.after)
        {
            if last.after.is_none() && last.shared_with.is_none() {
                last.shared_with.clone_from(&checked.shared_with);
            }
            last.after = Some(checked.after.clone());
        }
        let since_veto = match &mut change.review.opinion {
            Some(Opinion::Vetoed(mark)) => mark.is_unchanged(&before, &after) && is_reviewed,
            _ => false,
        };
        Some(Unchanged {
            since_base: change.passed_before.as_mut().is_some_and(|mark| mark.is_unchanged(&before, &after)),
            since_setback: change.setback.as_mut().is_some_and(|setback| setback.tree.is_unchanged(&before, &after)),
            since_veto,
            since_request: change.asked_to_change.as_mut().is_some_and(|mark| mark.is_unchanged(&before, &after)),
            since_last_check: !is_edited,
        })
    }

    /// A verdict on `[stop]`. It judges the last attempt, and it verifies a change whose subject is the job.
    pub(in crate::decide) fn take_verdict(&mut self, measurement: &Measurement, checked: &Checked, now: Time) {
        let is_met = measurement.check.is_met();
        let is_for_the_job = self.record.change(Own).is_some_and(|change| change.subject == Subject::Job);
        let unchanged = if is_for_the_job { self.note_tree(Own, checked) } else { None };
        let is_refused_again =
            is_met && unchanged.as_ref().is_some_and(|it| it.since_veto || it.since_setback || it.since_request);
        let progressed =
            if self.record.round.is_closed() { Headway::Unknown } else { self.assess_progress(measurement, checked) };
        if is_for_the_job && self.record.awaits_check(Own) {
            // Switching tests off changes the tree, and must not look like a step forward for that.
            let has_lost_tests = !is_met && shortfall_in(&measurement.gauges).is_some_and(Shortfall::is_for_a_reviewer);
            self.note_value(&measurement.check);
            if self.record.settings.has_goal() {
                self.note_tried(if progressed == Headway::Made { "a gain" } else { "no gain" }.into());
            }
            self.record_progress(Own, if is_refused_again || has_lost_tests { Headway::None } else { progressed });
        }
        let (Some(unchanged), Some(change)) = (unchanged, self.change_mut(Own)) else { return };
        change.broke_check = measurement.gauges.iter().any(|gauge| gauge.is_broken);
        let awaits_its_agent = change.stage == Stage::Working && change.setback.is_some();
        if !is_met {
            change.setback = None;
            self.advance(Own, Event::SentBack, now);
        } else if !(awaits_its_agent && (unchanged.since_setback || unchanged.since_last_check)) {
            self.pass_unless_refused(Own, checked, &unchanged, now);
        }
    }

    /// A job with nothing to measure accepts each attempt that succeeds.
    pub(in crate::decide) fn take_unmeasured(&mut self, now: Time) {
        if self.record.awaits_check(Own) {
            self.record_progress(Own, if self.repeats_its_error() { Headway::None } else { Headway::Unknown });
        }
        self.advance(Own, if self.record.round.is_closed() { Event::Succeeded } else { Event::SentBack }, now);
    }

    pub(in crate::decide) fn take_verification(&mut self, lane: LaneId, verified: &Verified, now: Time) {
        let Verified { verification, gauges, checked, commits, lacks } = verified;
        let Some(change) = self.record.change(lane).filter(|change| matches!(change.stage, Stage::Verifying { .. }))
        else {
            return;
        };
        let (subject, follows_an_attempt) = (change.subject.clone(), self.record.awaits_check(lane));
        let follows_a_merge = change.stage == Stage::Verifying { after: Edit::Merge };
        // loopctl itself takes a slot's commits back, to merge them.
        let was_committed = change.drafts.as_ref().is_some_and(|drafts| !drafts.earlier.is_empty());
        let Some(unchanged) = self.note_tree(lane, checked) else { return };
        match &subject {
            Subject::Task(id) => {
                self.edit_task(id, |task| {
                    task.verify.clone_from(verification);
                    task.commits.clone_from(commits);
                });
                if follows_an_attempt {
                    self.edit_last_attempt(lane, |attempt| attempt.verify.clone_from(verification));
                }
            }
            _ if follows_an_attempt && unchanged.since_veto => self.record_progress(lane, Headway::None),
            _ if follows_an_attempt => self.record_progress(lane, Headway::Unknown),
            _ => {}
        }
        self.note_passes(checked, verification.as_ref().is_some_and(|it| it.passed), now);
        if lane == Own {
            self.wake.task_passed = checked.passed.last().cloned();
        }
        if let Some(change) = self.change_mut(lane) {
            change.broke_check = gauges.iter().any(|gauge| gauge.is_broken);
        }
        if let Some(doubt) = self.note_verify_counts(lane, gauges)
            && !self.has_given_up(lane)
        {
            return self.hold_for_counts(lane, doubt, now);
        }
        let lacks_a_commit =
            self.record.settings.git.require_commit && commits.is_empty() && subject != Subject::Plan && !was_committed;
        match verification {
            Some(failed) if !failed.passed && follows_a_merge => {
                self.refund_first_merge_setback(lane);
                let finding = "your work passed alone, but not together with the tasks that landed meanwhile, whose work is now in this folder too";
                self.send_back(lane, format!("{finding}: {}", failed.found), now);
            }
            Some(failed) if !failed.passed => {
                self.send_back(lane, format!("verify failed: {}", failed.found.trim_start_matches("that ")), now);
                let is_blocked = |id: &&TaskId| self.board.get(id).is_some_and(|task| task.state == TaskState::Blocked);
                if let Some(id) = subject.task().filter(is_blocked) {
                    self.note_task_failure(id, failed, lacks, now);
                }
            }
            // The check cannot show that the question no longer matters.
            _ if self.record.change(lane).is_some_and(|it| it.giving_up.is_some() && it.passed_before.is_some()) => {
                self.send_back(lane, "verify passed before the task began".into(), now);
            }
            // A task such as "Run the tests" needs no edit. That is a doubt, unless the attempt has failed.
            _ if unchanged.since_base
                && self.record.lanes[lane].attempt.as_ref().is_none_or(|it| it.outcome != Outcome::Ok) =>
            {
                self.send_back(lane, "verify passed before the task began, and nothing has changed since".into(), now);
            }
            _ if lacks_a_commit && !unchanged.since_veto && !unchanged.since_base => {
                self.send_back(lane, "the work is not committed".into(), now)
            }
            _ => self.pass_unless_refused(lane, checked, &unchanged, now),
        }
    }

    fn pass_unless_refused(&mut self, lane: LaneId, checked: &Checked, unchanged: &Unchanged, now: Time) {
        if unchanged.since_veto {
            return self.send_back(lane, "nothing has changed since the review".into(), now);
        }
        let is_awaited =
            self.record.change(lane).is_some_and(|it| requests::awaits_an_attempt(&self.record, &it.subject));
        if is_awaited || (unchanged.since_request && !self.has_explained_itself()) {
            return self.send_back(lane, "what a person has asked for is still to be done".into(), now);
        }
        // The check passed before too, so it cannot tell half of the work from all of it.
        let was_cut_short = self.record.lanes[lane].attempt.as_ref().is_some_and(|it| it.outcome != Outcome::Ok);
        if self.record.change(lane).is_some_and(|it| it.asked_to_change.is_some())
            && (was_cut_short || self.has_given_up(lane))
        {
            return self.send_back(lane, "the last attempt did not finish what a person has asked for".into(), now);
        }
        if let passed_over @ [_, ..] = &feedback::passed_over(&self.record)[..] {
            let numbers = Vec::from_iter(passed_over.iter().map(usize::to_string)).join(", ");
            return self.send_back(lane, format!("comment {numbers} has yet to get its line of DONE or KEPT"), now);
        }
        self.pass_unless_finding(lane, checked, now);
    }

    pub(in crate::decide) fn pass_unless_finding(&mut self, lane: LaneId, checked: &Checked, now: Time) {
        if let Some(finding) = &checked.finding {
            return self.send_back(lane, finding.clone(), now);
        }
        let Some(passed) = checked.passed.last().cloned() else { return };
        if let Some(change) = self.change_mut(lane) {
            change.setback = None;
        }
        if self.record.settings.accepted_doubts.contains(&DoubtKind::TestCounts) {
            self.settle_counts(lane, &Settler::JobFile, Baseline::accept);
        }
        self.advance(lane, Event::Passed { passed, left_out: checked.left_out.clone() }, now);
    }

    /// Returns the change to its agent with a finding. An experiment, or a task with no attempts left, is given up instead.
    pub(in crate::decide) fn send_back(&mut self, lane: LaneId, finding: String, now: Time) {
        if self.record.experiment().is_some() {
            return self.revert(finding, now);
        }
        let tree = self.fingerprint_to_judge(lane, self.record.change(lane).and_then(|change| change.tree.as_ref()));
        if !self.advance(lane, Event::SentBack, now) {
            return;
        }
        let reason = excerpt(&finding, REASON_BYTES);
        let Some(change) = self.change_mut(lane) else { return };
        change.setback = Some(Setback { finding: finding.into(), tree: TreeMark::of(&tree) });
        let (subject, tries, giving_up) = (change.subject.clone(), change.tries, change.giving_up.take());
        if let Subject::Task(id) = &subject {
            self.record_task_progress(lane, id, Headway::None);
            if let Some(reason) = giving_up {
                return self.ask_about_task(id, BlockCause::NeedsHuman.because(reason), now);
            }
            if self.record.settings.plan.is_some_and(|plan| tries >= plan.max_attempts) {
                return self.block_task(
                    id,
                    format!("after {} (max_attempts), {reason}", count(tries, "attempt")).into(),
                    now,
                );
            }
            self.edit_task(id, |task| {
                task.state = TaskState::InProgress;
                task.reason = Some(reason.clone());
            });
        }
        self.log(Decision::Task, format!("{subject} is not done: {reason}"), now);
    }
}
