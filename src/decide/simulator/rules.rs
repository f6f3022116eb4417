//! What the simulated world has seen for itself, and the promises and rules that it holds `decide` to.

use std::collections::{HashMap, HashSet};

use crate::decide::{Conclusion, Draft};
use crate::model::agents::{Role, Seat};
use crate::model::change::{BranchCommit, Change, Opinion, Purpose, Stage, Subject};
use crate::model::judge::{Proof, Venue, Verdict, What};
use crate::model::plan::TaskState;
use crate::model::record::LaneId::Own;
use crate::model::record::{BlockCause, Notice, Record, State};
use crate::model::schedule::WaitCause;
use crate::model::{CommitId, RulesId, TaskId, Time, json};

#[derive(Default)]
pub struct Witness {
    /// What the last check said, unless an agent has run since.
    pub fresh_verdict: Option<Verdict>,
    /// Each tree that passed a check: for which subject, under which rules, and its fingerprint.
    passed: Vec<(Subject, RulesId, String)>,
    /// Those of them that have also passed in a fresh checkout, or needed none.
    confirmed: Vec<(Subject, RulesId, String)>,
    /// The rules and tree with which the hidden check passed.
    pub hidden_passed: HashSet<(RulesId, String)>,
    /// The latest check passed with fewer tests than before, and no reviewer has shipped that since.
    pub doubted: bool,
    /// The latest measurement of the job's condition was not met.
    pub is_unfinished: bool,
    /// Each change and tree that a reviewer shipped without touching it.
    pub shipped: HashSet<(u32, String)>,
    /// Each change whose attempt left the work folder as it found it.
    pub untouched: HashSet<u32>,
    landed_commits: HashSet<CommitId>,
    landed_tasks: HashSet<TaskId>,
    /// A landed commit that has not been pushed.
    unpushed: Option<CommitId>,
    /// Changes that have had an attempt, and have not been closed.
    open: HashSet<u32>,
    closed: HashSet<u32>,
    starts_in_round: HashMap<u32, u32>,
    starts_on_day: HashMap<chrono::NaiveDate, u32>,
    /// The states and stages that were reached.
    pub seen: HashSet<String>,
}

impl Witness {
    pub fn note_pass(&mut self, record: &Record, subject: Subject, tree: String, needs_confirming: bool) {
        if !needs_confirming {
            self.note_confirmation(record, subject.clone(), tree.clone());
        }
        self.passed.push((subject, record.rules(), tree));
    }

    pub fn note_confirmation(&mut self, record: &Record, subject: Subject, tree: String) {
        self.confirmed.push((subject, record.rules(), tree));
    }

    pub fn check_wake(&self, record: &Record, now: Time) {
        let holds = |cause| matches!(cause, WaitCause::Backoff | WaitCause::UsageLimit | WaitCause::DailyLimit);
        assert!(record.next.wait().is_none_or(|wait| !holds(wait.cause) || wait.until <= now), "woke during a backoff");
    }

    pub fn check_start(&mut self, record: &Record, now: Time) {
        let limits = record.limits();
        assert_eq!(record.state(), State::Active, "started an agent for a job that is not active");
        assert!(record.open_attempt().is_none(), "started a second agent");
        let is_withheld = record.settings.confirm.max_failures.is_some();
        assert!(self.unpushed.is_none() || is_withheld, "went on working with a push owed");
        match self.fresh_verdict {
            Some(Verdict::Unmet) => {}
            Some(Verdict::Error) => assert!(record.settings.dispatch_on_error, "a broken check spent an attempt"),
            Some(Verdict::Met) => assert!(
                record.change(Own).is_some() || !record.round.requests.is_empty(),
                "worked on what is met and accepted"
            ),
            None => panic!("started an agent without a verdict"),
        }
        let in_round = self.starts_in_round.entry(record.round.number).or_default();
        let today = self.starts_on_day.entry(now.date_naive()).or_default();
        *in_round += 1;
        *today += 1;
        assert!(*in_round <= limits.max_iterations.max(record.round.raised.max_iterations), "passed the cap");
        assert!(limits.max_iterations_per_day.is_none_or(|max| *today <= max), "passed the daily cap");
        assert!(limits.max_cost.is_none_or(|max| record.round.spend.charged_usd() < Some(max)), "started over budget");
    }

    /// An agent that is out is not started, and a fallback only after trouble with each agent before it.
    pub fn check_choice(&mut self, record: &Record, seat: Seat, now: Time) {
        let absence =
            |seat| record.lineup.troubles.iter().find(|it| it.seat == seat).and_then(|it| it.absence.as_ref());
        assert!(absence(seat).is_none_or(|absence| !absence.lasts_at(now)), "started an agent that is out");
        if seat.fallback().is_some() {
            let first = if seat.role() == Role::Work { Seat::Worker(0) } else { Seat::Reviewer(0) };
            assert!(absence(first).is_some(), "used a fallback for no reason");
            self.seen.insert(format!("{} fallback", seat.role()));
        }
    }

    /// Rule 2, at the moment of the commit: `tree` is what the work folder really holds.
    pub fn check_landing(&self, record: &Record, tree: &str) {
        self.check_accepted(record, record.change(Own).expect("a commit belongs to a change"), tree);
    }

    fn check_accepted(&self, record: &Record, change: &Change, tree: &str) {
        let pass = (change.subject.clone(), record.rules(), tree.to_owned());
        assert!(record.settings.unmeasured || self.passed.contains(&pass), "landed a tree that was not verified");
        let is_reviewed = record.settings.review.is_some_and(|review| review.plan || change.subject != Subject::Plan);
        let is_shipped = self.shipped.contains(&(change.id, tree.to_owned()));
        let has_work = change.first_attempt.is_some() || change.purpose == Purpose::Work;
        assert!(is_shipped || !is_reviewed || !has_work, "landed a tree that was not shipped");
        let is_confirmed = record.settings.unmeasured || self.confirmed.contains(&pass);
        assert!(is_confirmed, "landed what did not pass in a fresh checkout");
    }

    /// Rule 3: only a landed commit is pushed.
    pub fn check_push(&mut self, pushed: &BranchCommit) {
        assert!(self.landed_commits.contains(&pushed.commit), "pushed a commit that had not landed");
        self.unpushed = None;
        self.seen.insert("pushed".into());
    }

    /// Rule 3: a job is not done or re-armed while it has an open change.
    pub fn check_conclusion(&mut self, conclusion: &Conclusion, record: &Record) {
        if matches!(conclusion, Conclusion::Done(..) | Conclusion::Satisfied) {
            assert_eq!(self.fresh_verdict, Some(Verdict::Met), "done without a measurement");
            assert_eq!(self.unpushed, None, "done with a push owed");
            let (_, rules, tree) = self.passed.last().cloned().expect("a check has passed");
            if let Conclusion::Done(proof, _) = conclusion {
                self.check_proof(proof, record, &tree);
            }
            let needs_hidden = record.settings.confirm.max_failures.is_some() && !record.round.is_closed();
            assert!(!needs_hidden || self.hidden_passed.contains(&(rules, tree)), "done without the hidden check");
            assert!(!self.doubted, "done with fewer tests, and no reviewer's word for it");
            self.seen.extend(record.is_watching().then(|| "re-armed".into()));
        }
    }

    /// `tree` is what the world last saw pass.
    fn check_proof(&self, proof: &Proof, record: &Record, tree: &str) {
        let (settings, passed) = (&record.settings, proof.passed());
        assert!(passed.iter().all(|it| it.tree().fingerprint.as_str() == tree), "done on the proof of another tree");
        assert!(passed.iter().all(|it| it.is_under(&record.rules())), "done on a proof under other rules");
        let has = |what, venue| passed.iter().any(|it| it.is(&what, venue));
        assert!(has(What::Stop, Venue::WorkFolder));
        assert_eq!(has(What::Tasks, Venue::WorkFolder), settings.plan.is_some());
        assert_eq!(has(What::Stop, Venue::Fresh), settings.confirm.clean);
        assert_eq!(has(What::Hidden, Venue::Fresh), settings.confirm.max_failures.is_some());
        assert!(!record.is_blocked_by(BlockCause::Guard), "done past a guard that nobody has accepted");
    }

    pub fn check_commit(&mut self, before: &Record, draft: &Draft) {
        let (record, effects) = (draft.record(), draft.effects());
        for change in effects.closed_changes.iter().map(|closed| &closed.change) {
            self.check_closed(record, change);
        }
        // Rule 1: every attempt belongs to one open change, which stays open until it is closed for good.
        if let Some(attempt) = record.open_attempt() {
            let change = record.change(Own).expect("an attempt runs with no change open");
            assert_eq!((attempt.change, attempt.task.as_ref()), (Some(change.id), change.subject.task()));
            self.open.insert(change.id);
        }
        assert!(
            self.open.iter().all(|id| record.change(Own).is_some_and(|change| change.id == *id)),
            "a change vanished"
        );
        let has_come_to_rest =
            record.state() == State::Done || (record.round.is_closed() && !record.settings.unmeasured);
        assert!(!has_come_to_rest || !record.has_changes(), "done or re-armed with an open change");
        if let Some(change) = record.change(Own).filter(|change| change.experiment.is_some()) {
            let stage = if let Stage::Held { then, .. } = &change.stage { then } else { &change.stage };
            let is_on_its_way_out = matches!(stage, Stage::Discarding { .. } | Stage::Discarded { .. });
            let is_vetoed = matches!(change.review.opinion, Some(Opinion::Vetoed(_)));
            let is_over = record.state().has_ended() && record.open_attempt().is_none();
            assert!(is_on_its_way_out || !is_over, "the job has ended, and its experiment is not being reverted");
            assert!(is_on_its_way_out || !is_vetoed, "an experiment outlives its veto");
        }

        if record.state() != before.state() {
            assert!(!effects.entries.is_empty(), "the state changed in silence");
            // A task that is blocked may send a page of its own.
            let names_the_state = |notice: &&Notice| match notice {
                Notice::Raise(page, _) => {
                    page.event.to_string() == record.state().to_string() && !page.summary.contains("goes on without")
                }
                _ => false,
            };
            let pages = effects.notices.iter().filter(names_the_state).count();
            // A revert that fails after the job was blocked is a second thing to be told.
            let is_held = |change: &Change| change.experiment.is_some() && matches!(change.stage, Stage::Held { .. });
            let pages = if record.change(Own).is_some_and(is_held) { pages.min(1) } else { pages };
            assert_eq!(pages, usize::from(record.state().needs_a_person()), "pages for {}", record.state());
        }
        for task in draft.board().in_state(TaskState::Done) {
            assert!(self.landed_tasks.contains(&task.id), "a task is done on the plan's word");
        }
        self.seen.insert(record.state().to_string());
        self.seen.extend(record.blocked_by().map(|cause| cause.to_string()));
        record.changes().for_each(|change| self.note_stage(change));
    }

    fn check_closed(&mut self, record: &Record, change: &Change) {
        assert!(self.closed.insert(change.id), "a change was closed twice");
        self.open.remove(&change.id);
        self.note_stage(change);
        match &change.stage {
            Stage::Landed { commit } => {
                let tree = change.tree.clone().unwrap_or_default().fingerprint;
                self.check_accepted(record, change, &tree);
                assert_eq!(commit.is_some(), change.is_delivered(&record.settings));
                assert!(commit.iter().all(|commit| **commit == *tree), "the commit is not the tree that passed");
                self.landed_commits.extend(commit.clone());
                self.landed_tasks.extend(change.subject.task().cloned());
                self.unpushed = if record.settings.git.push { commit.clone() } else { None };
            }
            Stage::Discarded { saved_as, .. } => {
                let is_experiment = change.experiment.is_some();
                assert!(change.subject.task().is_some() || is_experiment, "a job's end discarded its work");
                let has_no_work =
                    change.first_attempt.is_none() || (is_experiment && self.untouched.contains(&change.id));
                assert!(saved_as.is_some() || has_no_work, "discarded before it was saved");
            }
            open => panic!("closed a change that is {}", open.name()),
        }
    }

    fn note_stage(&mut self, change: &Change) {
        let json::Change { subject, stage, .. } = change.into();
        self.seen.insert(format!("{subject} {stage}"));
    }
}
