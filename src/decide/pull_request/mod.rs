//! A job with a pull request is done when the checks of its last pushed commit have passed, or under
//! `until_merged` when a person has merged it. loopctl never merges it.

pub mod feedback;
pub mod green;

use std::time::Duration;

use crate::decide::{Draft, Step};
use crate::model::agents::Role;
use crate::model::change::{FolderState, Push, Setback, Subject, TreeMark};
use crate::model::judge::{Doubt, DoubtKind, Settler, Standing};
use crate::model::pull_request::{
    CheckReport, CheckState, Checks, Comment, FeedbackStage, PullRequest, PullRequestState, Settlement,
};
use crate::model::question::Request;
use crate::model::record::LaneId::Own;
use crate::model::record::{BlockCause, Decision, Record, Round};
use crate::model::schedule::{Wait, WaitCause};
use crate::model::text::{one_line, some_of, span};
use crate::model::{CommitId, Time, after, between};

/// After this long without a single check, the repository is taken to have none.
const TIME_TO_APPEAR: Duration = Duration::from_secs(120);

/// A check that answers at once says nothing of those that have yet to start.
const TIME_TO_START: Duration = Duration::from_secs(60);

/// A green pull request is looked at again after a quarter of the time since its last push, within these bounds.
const WATCH_EVERY: [Duration; 2] = [Duration::from_secs(15), Duration::from_secs(120)];

const MOST_UNASKED: usize = 20;

/// GitHub itself ends a job of its hosted runners after six hours.
const LONGEST_WAIT: Duration = Duration::from_secs(7 * 3600);

/// What GitHub has said of the pull request and of the commit that the job last pushed.
#[derive(Clone, Debug)]
pub enum PullRequestNews {
    /// It is open, and its body describes this commit.
    Described {
        number: u64,
        url: String,
        commit: CommitId,
    },
    /// Someone has merged it. `has_all` says whether the job's last commit was in it.
    Merged {
        number: u64,
        url: String,
        commit: CommitId,
        has_all: bool,
    },
    /// Holds what is waited for.
    Pending(String),
    /// Nothing has failed, is running or is missing. Holds the work folder as it stands, if a check that had failed is gone.
    Green(CheckReport, Option<Box<FolderState>>),
    /// These checks have failed on the commits that were not asked about before.
    FailedEarlier(Vec<String>),
    /// Each check that was asked to run again, with its lost run.
    Reruns(Vec<(String, u64)>),
    /// This commit of the branch with this name has to be merged in.
    Moved(String, CommitId),
    Comments(Vec<Comment>),
    Replied,
    /// Holds the findings for the agent, and the work folder as it stands.
    Failed {
        findings: String,
        names: Vec<String>,
        folder: Box<FolderState>,
    },
}

/// The commit that the pull request should have. `None` until one has been pushed.
pub fn pushed_commit(record: &Record) -> Option<&CommitId> {
    let landing = record.round.last_landing.as_ref()?;
    (record.settings.git.pull_request && record.push.is_none()).then_some(&landing.at.commit)
}

fn checks_of_the_pushed_commit(record: &Record) -> Option<Checks> {
    let pull_request = record.round.pull_request.opened()?;
    (Some(&pull_request.commit) == pushed_commit(record)).then_some(pull_request.checks)
}

pub(in crate::decide) fn description_owed(record: &Record) -> Option<Step> {
    let is_owed = matches!(checks_of_the_pushed_commit(record), None | Some(Checks::Settled { .. }));
    (is_owed && pushed_commit(record).is_some() && record.round.pull_request.destination().is_some())
        .then_some(Step::DescribePullRequest)
}

/// True when the pull request is green, and the job goes on until a person merges it.
pub fn awaits_a_merge(record: &Record) -> bool {
    let settlement = checks_of_the_pushed_commit(record).and_then(Checks::settlement);
    record.settings.git.until_merged && settlement.is_some_and(|result| result != Settlement::Merged)
}

/// Once the job has begun to wait, it asks GitHub alone, and does not run its own check each time.
pub(super) fn waits_for_github(record: &Record) -> bool {
    let waits = matches!(checks_of_the_pushed_commit(record), Some(Checks::Awaited { .. })) || awaits_a_merge(record);
    waits && !record.has_changes() && record.round.requests.is_empty()
}

pub(super) fn owed_step(record: &Record) -> Option<Step> {
    let has_landed = record.round.feedback.as_ref().is_some_and(|it| matches!(it.stage, FeedbackStage::Landed(_)));
    let reply = (has_landed && pushed_commit(record).is_some()).then_some(Step::ReplyToComments);
    description_owed(record).or(reply).or(waits_for_github(record).then_some(Step::AskForChecks))
}

/// For a job that would otherwise be done.
pub(super) fn step_before_done(record: &Record) -> Option<Step> {
    pushed_commit(record)?;
    let is_settled = checks_of_the_pushed_commit(record).and_then(Checks::settlement).is_some();
    (!is_settled || awaits_a_merge(record)).then_some(Step::AskForChecks)
}

/// The checks that had failed, and have not passed in `report`.
pub fn gone_checks(record: &Record, report: &CheckReport) -> Vec<String> {
    let passed = report.names(CheckState::Passed);
    record.round.failed_checks.iter().filter(|name| !passed.contains(name)).cloned().collect()
}

impl Draft {
    pub(super) fn take_news(&mut self, news: &PullRequestNews, now: Time) {
        self.clear_step_failures(now);
        match news {
            PullRequestNews::Described { number, url, commit } => self.take_description(*number, url, commit, now),
            PullRequestNews::Merged { number, url, commit, has_all: true } => {
                self.take_description(*number, url, commit, now);
                self.set_checks(Checks::Described { result: Settlement::Merged });
                self.clear_pending_check();
            }
            PullRequestNews::Merged { url, .. } => {
                let earlier = self.record.round.pull_request.earlier() + 1;
                self.record.round.pull_request = PullRequestState::Unknown { earlier };
                let reason =
                    format!("{url} was merged without the job's latest commits; going on opens another for them");
                self.block(BlockCause::PullRequest.because(reason), now);
            }
            PullRequestNews::Failed { findings, names, folder } => {
                self.record.round.failed_checks.extend(names.iter().cloned());
                self.take_failed_checks(findings, folder, now);
            }
            PullRequestNews::FailedEarlier(names) => {
                self.record.round.failed_checks.extend(names.iter().cloned());
                self.edit_pull_request(|pull_request| pull_request.unasked.clear());
            }
            PullRequestNews::Reruns(runs) => {
                self.edit_pull_request(|it| it.reruns.extend(runs.iter().map(|(name, id)| (name.clone(), (*id, now)))));
                let names = some_of(&Vec::from_iter(runs.iter().map(|(name, _)| name)), 5);
                self.await_checks(
                    format!("the check {names} was cancelled or lost, and is asked to run again"),
                    None,
                    now,
                );
            }
            PullRequestNews::Moved(branch, commit) => self.take_moved_branch(branch, commit, now),
            PullRequestNews::Comments(comments) => self.take_comments(comments, now),
            PullRequestNews::Replied => {
                self.record.round.feedback.iter_mut().for_each(|it| it.stage = FeedbackStage::Replied)
            }
            PullRequestNews::Pending(what) => self.await_checks(what.clone(), None, now),
            PullRequestNews::Green(..) if awaits_a_merge(&self.record) => self.watch(now),
            PullRequestNews::Green(report, folder) => {
                self.take_green(report, now);
                folder.iter().for_each(|folder| self.take_gone_checks(&gone_checks(&self.record, report), folder, now));
            }
        }
    }

    fn edit_pull_request(&mut self, edit: impl FnOnce(&mut PullRequest)) {
        if let PullRequestState::Opened { pull_request, .. } = &mut self.record.round.pull_request {
            edit(pull_request);
        }
    }

    fn set_checks(&mut self, checks: Checks) {
        self.edit_pull_request(|pull_request| pull_request.checks = checks);
    }

    /// Without that, a new round would have nothing to wait for, and be done whatever the checks say.
    pub(super) fn carry_pull_request_over(&mut self, ended: &Round) {
        if self.record.settings.git.pull_request {
            let round = &mut self.record.round;
            round.last_landing.clone_from(&ended.last_landing);
            round.pull_request.clone_from(&ended.pull_request);
            round.failed_checks.clone_from(&ended.failed_checks);
            round.feedback.clone_from(&ended.feedback);
            self.set_checks(Checks::NotAwaited);
        }
    }

    /// For new work, which is not to wait for the next look at the pull request.
    pub(super) fn stop_watching(&mut self, now: Time) {
        if awaits_a_merge(&self.record) {
            self.set_checks(Checks::NotAwaited);
            self.record.next.cut_short(now);
        }
    }

    fn watch(&mut self, now: Time) {
        let Some(PullRequest { url, since, .. }) = self.record.round.pull_request.opened() else { return };
        let until = after(now, (between(*since, now) / 4).clamp(WATCH_EVERY[0], WATCH_EVERY[1]));
        let reason = format!("{url} is green, and waits for a review or its merge").into();
        self.restore_due_time(Role::Work);
        self.defer_step(Wait { cause: WaitCause::Pending, since: now, until, reason }, now);
    }

    fn take_moved_branch(&mut self, branch: &str, commit: &CommitId, now: Time) {
        self.set_checks(Checks::NotAwaited);
        self.clear_pending_check();
        if self.record.settings.lists_what_was_tried() {
            let reason = format!("{branch} has moved; merge that into the job's branch in its worktree");
            return self.block(BlockCause::PullRequest.because(reason), now);
        }
        if let PullRequestState::Opened { to, .. } = &mut self.record.round.pull_request
            && to.base == branch
        {
            to.base_commit = Some(commit.clone());
        }
        // The remote would refuse it. It goes there with the merge.
        if let Some(owed) = self.record.push_owed().cloned() {
            self.record.push = Some(Push::Withheld(owed));
        }
        self.record.lanes[Own].stalls = 0;
        self.record.round.requests.push(Request::Merge(branch.into(), commit.clone()));
    }

    fn take_description(&mut self, number: u64, url: &str, commit: &CommitId, now: Time) {
        let new = PullRequest {
            number,
            url: url.into(),
            commit: commit.clone(),
            since: now,
            checks: Checks::NotAwaited,
            unasked: Vec::new(),
            reruns: Default::default(),
        };
        match &mut self.record.round.pull_request {
            PullRequestState::Opened { pull_request: known, .. } if known.commit == *commit => {
                known.checks = known.checks.settlement().map_or(known.checks, |result| Checks::Described { result });
            }
            PullRequestState::Opened { pull_request, .. } => {
                let mut unasked = std::mem::take(&mut pull_request.unasked);
                unasked.drain(..unasked.len().saturating_sub(MOST_UNASKED));
                unasked.push(pull_request.commit.clone());
                *pull_request = PullRequest { unasked, ..new };
            }
            PullRequestState::Planned { earlier, to } => {
                self.record.round.pull_request =
                    PullRequestState::Opened { earlier: *earlier, to: to.clone(), pull_request: new };
                self.log(Decision::Task, format!("the work is in the pull request {url}"), now);
            }
            PullRequestState::Unknown { .. } => {}
        }
    }

    fn take_green(&mut self, report: &CheckReport, now: Time) {
        let Some(PullRequest { since, checks, .. }) = self.record.round.pull_request.opened() else { return };
        let [passed, skipped] = [CheckState::Passed, CheckState::Skipped].map(|state| report.names(state).len() as u32);
        let (result, least) = match (passed, skipped) {
            (0, 0) => (Settlement::NoChecks, TIME_TO_APPEAR),
            (_, 0) => (Settlement::Passed(passed), TIME_TO_START),
            _ => (Settlement::PartlySkipped { passed, skipped }, TIME_TO_START),
        };
        // One check may pass before the next has appeared, so the same answer has to come twice.
        let is_as_before = matches!(checks, Checks::Awaited { passed: Some(before), .. } if *before == passed);
        match (result, after(*since, least)) {
            (_, settles_at) if is_as_before && settles_at <= now => self.settle(result, now),
            (Settlement::NoChecks, settles_at) => {
                self.await_checks("no check has appeared yet".into(), Some((0, settles_at)), now)
            }
            (_, settles_at) => {
                self.await_checks(format!("{result}, and more may appear"), Some((passed, settles_at)), now)
            }
        }
    }

    /// `green` has how many checks have passed, and from when that counts, if nothing else is waited for.
    fn await_checks(&mut self, state: String, green: Option<(u32, Time)>, now: Time) {
        let Some(PullRequest { url, checks, .. }) = self.record.round.pull_request.opened().cloned() else { return };
        let (since, asks) = if let Checks::Awaited { since, asks, .. } = checks { (since, asks + 1) } else { (now, 1) };
        let deadline = green.map_or(after(since, LONGEST_WAIT), |(_, settles_at)| settles_at);
        if green.is_none() && now >= deadline {
            self.set_checks(Checks::NotAwaited);
            let reason = format!("{url} is not green after {}: {state}", span(LONGEST_WAIT));
            return self.block(BlockCause::PullRequest.because(reason), now);
        }
        self.set_checks(Checks::Awaited { since, asks, passed: green.map(|(passed, _)| passed) });
        self.ask_again_later(asks, deadline.max(after(now, Duration::from_secs(5))), format!("{url}: {state}"), now);
    }

    fn settle(&mut self, result: Settlement, now: Time) {
        self.set_checks(Checks::Settled { result });
        self.clear_pending_check();
        self.log(Decision::Task, format!("the pull request needs no more waiting: {result}"), now);
    }

    /// Until the checks have settled, those may still appear. The agent is told once, and then a person is asked.
    fn take_gone_checks(&mut self, names: &[String], folder: &FolderState, now: Time) {
        if checks_of_the_pushed_commit(&self.record).and_then(Checks::settlement).is_none() {
            return;
        }
        let detail = format!("the pull request's check {} had failed, and is now gone or skipped", some_of(names, 5));
        let doubt = Doubt::new(DoubtKind::CiChanged, Vec::new(), detail.as_str());
        let (is_accepted, doubts) =
            (self.record.settings.accepted_doubts.contains(&doubt.kind), &mut self.record.round.evidence.doubts);
        match doubts.iter().rfind(|it| it.kind == doubt.kind) {
            // Whoever accepted the edit to its workflow has seen that.
            Some(earlier) if !earlier.is_open() => {}
            Some(_) => {
                self.set_checks(Checks::NotAwaited);
                self.block(BlockCause::Doubt.because(detail), now);
            }
            None if is_accepted => doubts.push(Doubt { standing: Standing::Settled(Settler::JobFile), ..doubt }),
            None => {
                doubts.push(Doubt { standing: Standing::Told, ..doubt });
                self.take_failed_checks(&format!("{detail}. Put it back, and mend what made it fail."), folder, now);
            }
        }
    }

    fn take_failed_checks(&mut self, findings: &str, folder: &FolderState, now: Time) {
        self.set_checks(Checks::NotAwaited);
        self.clear_pending_check();
        let reason = one_line(findings.lines().next().unwrap_or_default(), 600);
        // An attempt that only mended this would be no gain, and would not be kept.
        if self.record.settings.lists_what_was_tried() {
            return self.block(BlockCause::PullRequest.because(reason), now);
        }
        let change = self.open_change(Own, Subject::Job, folder.clone(), now);
        let tree = change.tree.insert(folder.tree.clone().unwrap_or_default());
        change.setback = Some(Setback { finding: findings.into(), tree: TreeMark::of(&tree.fingerprint) });
        self.log(Decision::Task, format!("the work is not done: {reason}"), now);
    }
}
