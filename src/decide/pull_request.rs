//! A job with a pull request is done when the checks of its last pushed commit have passed. loopctl never merges it.

use std::time::Duration;

use super::{Draft, Step};
use crate::model::change::{FolderState, Setback, Subject, TreeMark};
use crate::model::judge::{Doubt, DoubtKind, Settler, Standing};
use crate::model::pull_request::{Checks, PullRequest, PullRequestState, Settlement};
use crate::model::record::LaneId::Own;
use crate::model::record::{BlockCause, Decision, Record};
use crate::model::text::{count, one_line, some_of, span};
use crate::model::{CommitId, Time, after, between};

/// After this long without a single check, the repository is taken to have none.
const TIME_TO_APPEAR: Duration = Duration::from_secs(120);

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
    NoChecks,
    Running(u32),
    Passed(u32),
    /// Holds the findings for the agent, and the work folder as it stands.
    Failed {
        findings: String,
        names: Vec<String>,
        folder: Box<FolderState>,
    },
    /// These had failed, and are now missing or skipped.
    Gone(Vec<String>, Box<FolderState>),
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

pub(super) fn description_owed(record: &Record) -> Option<Step> {
    let is_owed = matches!(checks_of_the_pushed_commit(record), None | Some(Checks::Settled { .. }));
    (is_owed && pushed_commit(record).is_some() && record.round.pull_request.destination().is_some())
        .then_some(Step::DescribePullRequest)
}

/// Once the job has begun to wait, it asks GitHub alone, and does not run its own check each time.
pub(super) fn owed_step(record: &Record) -> Option<Step> {
    let is_awaited =
        matches!(checks_of_the_pushed_commit(record), Some(Checks::Awaited { .. })) && !record.has_changes();
    description_owed(record).or(is_awaited.then_some(Step::AskForChecks))
}

/// For a job that would otherwise be done.
pub(super) fn step_before_done(record: &Record) -> Option<Step> {
    pushed_commit(record)?;
    let is_settled = checks_of_the_pushed_commit(record).and_then(Checks::settlement).is_some();
    (!is_settled).then_some(Step::AskForChecks)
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
            PullRequestNews::Gone(names, folder) => self.take_gone_checks(names, folder, now),
            PullRequestNews::NoChecks | PullRequestNews::Running(_) | PullRequestNews::Passed(_) => {
                self.await_checks(news, now)
            }
        }
    }

    fn set_checks(&mut self, checks: Checks) {
        if let PullRequestState::Opened { pull_request, .. } = &mut self.record.round.pull_request {
            pull_request.checks = checks;
        }
    }

    fn take_description(&mut self, number: u64, url: &str, commit: &CommitId, now: Time) {
        let new =
            PullRequest { number, url: url.into(), commit: commit.clone(), since: now, checks: Checks::NotAwaited };
        match &mut self.record.round.pull_request {
            PullRequestState::Opened { pull_request: known, .. } if known.commit == *commit => {
                known.checks = known.checks.settlement().map_or(known.checks, |result| Checks::Described { result });
            }
            PullRequestState::Opened { pull_request, .. } => *pull_request = new,
            PullRequestState::Planned { earlier, to } => {
                self.record.round.pull_request =
                    PullRequestState::Opened { earlier: *earlier, to: to.clone(), pull_request: new };
                self.log(Decision::Task, format!("the work is in the pull request {url}"), now);
            }
            PullRequestState::Unknown { .. } => {}
        }
    }

    fn await_checks(&mut self, news: &PullRequestNews, now: Time) {
        let Some(PullRequest { url, since: pushed_at, checks, .. }) = self.record.round.pull_request.opened().cloned()
        else {
            return;
        };
        let (since, asks, passed_before) = match checks {
            Checks::Awaited { since, asks, passed } => (since, asks + 1, passed),
            _ => (now, 1, None),
        };
        let mut deadline = after(since, LONGEST_WAIT);
        let (state, passed) = match *news {
            // One check may pass before the next has appeared, so the same answer has to come twice.
            PullRequestNews::Passed(checks) if passed_before == Some(checks) => {
                return self.settle(Settlement::Passed(checks), now);
            }
            PullRequestNews::Passed(checks) => {
                (format!("{} passed, and more may appear", count(checks, "check")), Some(checks))
            }
            PullRequestNews::Running(checks) => (format!("{} yet to finish", count(checks, "check")), None),
            _ if between(pushed_at, now) >= TIME_TO_APPEAR => return self.settle(Settlement::NoChecks, now),
            _ => {
                deadline = after(pushed_at, TIME_TO_APPEAR);
                ("no check has appeared yet".into(), None)
            }
        };
        if passed.is_none() && now >= deadline {
            self.set_checks(Checks::NotAwaited);
            let reason = format!("{url} still has {state} after {}", span(LONGEST_WAIT));
            return self.block(BlockCause::PullRequest.because(reason), now);
        }
        self.set_checks(Checks::Awaited { since, asks, passed });
        let asks = if passed.is_some() { asks.min(4) } else { asks };
        self.ask_again_later(asks, deadline.max(after(now, Duration::from_secs(1))), format!("{url}: {state}"), now);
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
