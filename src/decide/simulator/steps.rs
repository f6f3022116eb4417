//! What each step observes in the simulated world.

use std::sync::Arc;
use std::time::Duration;

use strum::VariantArray;

use super::driver::{Visit, World};
use crate::decide::{
    Breach, Checked, CountGuard, Draft, Finish, Observation, Opening, Remedy, Start, Step, StepFailure,
    TreeAfterReview, Verified, confirm, counts, experiment, plan, rules,
};
use crate::model::agents::{Outcome, Report, Role};
use crate::model::budget::AccountHold;
use crate::model::change::{BranchCommit, FolderState, Purpose, Saved, Subject, Tree};
use crate::model::judge::{Check, Gauge, Measurement, Passed, TestCounts, Venue, Verdict, What};
use crate::model::merge_queue::PlannedMerge;
use crate::model::plan::{Plan, PlannedTask, TaskState, Verification};
use crate::model::record::LaneId::Own;
use crate::model::record::{BlockCause, Record};
use crate::model::rules::Child;
use crate::model::text::Prose;
use crate::model::{TreeId, after};

impl World {
    /// False when the supervisor dies while its agent runs.
    pub fn take(&mut self, step: Step, visit: &mut Visit) -> bool {
        match &step {
            Step::Dispatch(_) | Step::Review(_) => return self.start_agent(&step, visit),
            Step::Conclude(conclusion) => {
                self.commit(visit, Some(&step), |world, draft| {
                    world.witness.check_conclusion(conclusion, draft.record());
                    draft.conclude(conclusion.clone(), world.dice.u64(..), world.now);
                });
            }
            _ if step.is_irreversible() && !self.commit(visit, Some(&step), |_, _| {}) => {}
            // A check that has changed the rules has given no verdict.
            Step::Measure | Step::Verify | Step::Confirm if self.one_in(60) => self.break_a_rule(Child::Check, visit),
            _ => {
                let observation = self.observe(step, &visit.draft);
                if let Some(opening) = self.opening.take() {
                    visit.observe(opening, self.now);
                }
                visit.observe(observation, self.now);
            }
        }
        true
    }

    fn break_a_rule(&mut self, child: Child, visit: &mut Visit) {
        let record = visit.draft.record();
        if record.settings.unmeasured || !rules::suspects_of_files(record, child) {
            return;
        }
        let remains = if rules::may_undo(record, Own, child) {
            rules::Remains::Undone(None)
        } else {
            rules::Remains::InWorkFolder
        };
        self.witness.seen.insert(format!("{remains:?}"));
        self.witness.fresh_verdict = Some(Verdict::Unmet);
        let breach = Breach { child, when: String::new(), edits: vec!["a test changed".into()], remains };
        visit.observe(Observation::Breach(breach), self.now);
    }

    fn observe(&mut self, step: Step, draft: &Draft) -> Observation {
        let record = draft.record();
        let verdict = self.dice.choice([Verdict::Met, Verdict::Unmet]).filter(|_| !self.one_in(8));
        let check = Check::new(verdict.unwrap_or(Verdict::Error), "it", "that");
        let has_changed =
            record.change(Own).and_then(|it| it.stage.passed()).is_some_and(|it| *it.tree() != self.tree());
        match step {
            Step::Begin => {
                self.witness.check_wake(record, self.now);
                Observation::WakeBegan { newest_event: record.inbox.newest }
            }
            Step::OpenRound => {
                assert!(!record.has_changes(), "a new episode begins beside an open change");
                Observation::RoundOpened
            }
            Step::Measure if record.settings.unmeasured => {
                self.witness.fresh_verdict = Some(Verdict::Unmet);
                Observation::Unmeasured
            }
            Step::Measure => {
                let measurement = match draft.board().is_done() {
                    true => self.run_tests(check, &CountGuard::on_stop(record)),
                    false => plan::measure(draft.board(), ""),
                };
                let is_met = measurement.check.is_met();
                self.witness.fresh_verdict = Some(measurement.check.verdict);
                self.witness.doubted = is_met && counts::shortfall_in(&measurement.gauges).is_some();
                self.witness.is_unfinished = !is_met;
                let stop = if is_met { What::Stop } else { What::Gain };
                let whats = record.settings.plan.map(|_| What::Tasks).into_iter().chain([stop]);
                let whats = if experiment::passes(record, &measurement) { whats.collect() } else { Vec::new() };
                let checked = self.check(draft, Subject::Job, whats);
                Observation::Measured(measurement, Box::new(checked))
            }
            Step::TakeBaseline => Observation::Counted(self.run_tests(check, &CountGuard::on_stop(record)).gauges),
            Step::Confirm | Step::Land if has_changed => Observation::TreeChanged(Vec::new()),
            Step::EnsureWorktree | Step::Confirm | Step::Land | Step::Push(_) | Step::Save | Step::TakeOut(_)
                if verdict.is_none() =>
            {
                let remedy =
                    self.dice.choice([Remedy::Time, Remedy::Unclear, Remedy::Person(BlockCause::Git)]).unwrap();
                Observation::Failed { failure: StepFailure { remedy, reason: "git".into() }, jitter_seed: 0 }
            }
            Step::Confirm | Step::Land if self.one_in(4) => Observation::Finding("a hook".into()),
            Step::EnsureWorktree => Observation::WorktreeReady { is_new: self.one_in(10) },
            Step::Confirm
                if confirm::checks_hidden(record.change(Own).unwrap(), &record.settings) && self.one_in(2) =>
            {
                let failure = Verification {
                    at: self.now,
                    passed: false,
                    found: Prose::default(),
                    output: Prose::default(),
                    tests: None,
                };
                Observation::HiddenCheckFailed(failure)
            }
            Step::Confirm => {
                let (change, tree) = (record.change(Own).unwrap(), self.tree().fingerprint);
                self.witness.note_confirmation(record, change.subject.clone(), tree.to_string());
                let mut whats = vec![change.subject.task().cloned().map_or(What::Stop, What::Task)];
                if confirm::checks_hidden(change, &record.settings) {
                    self.witness.hidden_passed.insert((record.rules(), tree.to_string()));
                    whats.push(What::Hidden);
                }
                let passed = certify(whats, Venue::Fresh, &self.folder(), record);
                Observation::Confirmed(confirm::Confirmation { passed, ..Default::default() })
            }
            Step::Land => {
                let at = BranchCommit { branch: "job".into(), commit: self.tree.to_string().into() };
                self.witness.check_landing(record, &at.commit);
                Observation::Landed { at, tree: TreeId::default(), commits: Vec::new() }
            }
            Step::Push(pushed) => {
                self.witness.check_push(&pushed);
                Observation::Pushed { pushed, remote: "origin".into() }
            }
            Step::Save => Observation::Saved(Saved { reference: self.tree.to_string(), state: self.folder() }),
            Step::TakeOut(saved) if saved.state != self.folder() => Observation::SaveOutdated(saved.reference),
            Step::TakeOut(_) if self.one_in(4) => Observation::Mixed("pushed".into()),
            Step::TakeOut(_) => {
                self.tree = record.change(Own).unwrap().base.snapshot.as_ref().unwrap().parse().unwrap();
                Observation::TakenOut
            }
            Step::PlanReceipt(_) if self.one_in(6) => Observation::ReceiptPlanned(None),
            Step::PlanReceipt(_) => {
                let (saved, onto) =
                    (Saved { reference: "before".into(), state: self.folder() }, self.tree.to_string().into());
                let conflicts = Vec::from_iter(self.one_in(4).then(|| "file".to_owned()));
                Observation::ReceiptPlanned(Some(Box::new(PlannedMerge {
                    saved,
                    onto,
                    tree: TreeId::default(),
                    conflicts,
                })))
            }
            Step::Receive(_) => {
                self.edit_tree();
                Observation::Received(Box::new(self.folder()))
            }
            _ if verdict.is_none() => {
                self.witness.fresh_verdict = None;
                Observation::Broke(check)
            }
            Step::SetUp => Observation::SetUp,
            Step::Prepare => Observation::Prepared,
            Step::Gate => Observation::Gated(check.into()),
            Step::ReadPlan => Observation::Planned(self.plan(draft)),
            Step::OpenChange(subject) => {
                let verify = Gauge { met: self.one_in(3), tests: Some(self.counts()), ..Gauge::default() };
                let verify = (subject != Subject::Plan).then_some(verify);
                self.opening_of(subject, Purpose::Work, verify)
            }
            Step::Verify => {
                let subject = record.change(Own).unwrap().subject.clone();
                let verdict = if self.one_in(3) { Verdict::Unmet } else { Verdict::Met };
                let Measurement { check, mut gauges, .. } =
                    self.run_tests(Check { verdict, ..check }, &CountGuard::on_verify(record, Own));
                gauges.retain(|_| subject != Subject::Plan);
                let passed = subject == Subject::Plan || check.verdict == Verdict::Met;
                self.witness.doubted = passed && counts::shortfall_in(&gauges).is_some();
                let verification = Verification {
                    at: self.now,
                    passed,
                    found: Prose::default(),
                    output: Prose::default(),
                    tests: None,
                };
                let verification = (subject != Subject::Plan).then_some(verification);
                let what = subject.task().cloned().map_or(What::Plan, What::Task);
                let checked = self.check(draft, subject, Vec::from_iter(passed.then_some(what)));
                Observation::Verified(Box::new(Verified {
                    verification,
                    gauges,
                    checked,
                    commits: Vec::new(),
                    lacks: Vec::new(),
                }))
            }
            other => unreachable!("{other:?} is not ordered here, or is taken by the driver"),
        }
    }

    fn opening_of(&self, subject: Subject, purpose: Purpose, verify: Option<Gauge>) -> Observation {
        Observation::Opened(Box::new(Opening { subject, purpose, base: self.folder(), verify }))
    }

    /// Now and then a test is missing.
    fn counts(&mut self) -> TestCounts {
        TestCounts { passed: if self.one_in(4) { 4 } else { 5 }, ..TestCounts::default() }
    }

    fn run_tests(&mut self, check: Check, guard: &CountGuard) -> Measurement {
        let mut measurement = Measurement::from(check);
        measurement.gauges[0].tests = Some(self.counts());
        guard.apply(&mut measurement);
        measurement
    }

    fn tree(&self) -> Tree {
        Tree { id: None, fingerprint: self.tree.to_string().into() }
    }

    fn folder(&self) -> FolderState {
        FolderState { snapshot: Some(self.tree.to_string().into()), tree: Some(self.tree()), ..FolderState::default() }
    }

    /// A check may itself write to the tree, and may pass beside something that cannot land.
    fn check(&mut self, draft: &Draft, subject: Subject, whats: Vec<What>) -> Checked {
        let (before, has_passed) = (self.folder(), !whats.is_empty());
        let untouched = draft.record().change(Own).filter(|change| change.base.tree == before.tree);
        self.witness.untouched.extend(untouched.map(|change| change.id));
        if self.one_in(5) {
            self.edit_tree();
        }
        let (record, settings) = (draft.record(), &draft.record().settings);
        let is_owed = self.witness.doubted || confirm::is_owed(record, Some(&self.tree()));
        if has_passed && is_owed && !record.has_changes() {
            self.opening = Some(self.opening_of(Subject::Job, Purpose::Confirmation, None));
        }
        let would_land = has_passed && record.change(Own).is_some_and(|change| change.is_delivered(settings));
        let left_out = Vec::from_iter((would_land && self.one_in(4)).then(|| "large".to_owned()));
        let finding = (would_land && self.one_in(8)).then(|| "another branch".to_owned());
        if has_passed && finding.is_none() {
            let ends_the_job = subject == Subject::Job && !self.witness.is_unfinished;
            let is_asked_for =
                confirm::checks_clean(&subject, settings) || (ends_the_job && settings.confirm.max_failures.is_some());
            let is_confirmed = !record.has_changes() && self.opening.is_none();
            let needs_confirming = !left_out.is_empty() || (is_asked_for && !is_confirmed);
            self.witness.note_pass(record, subject, self.tree.to_string(), needs_confirming);
        }
        let passed = certify(whats, Venue::WorkFolder, &self.folder(), record);
        Checked { before, after: self.folder(), finding, left_out, passed, ..Checked::unread(draft.record()) }
    }

    /// Once an agent has run, the file claims that everything is done. Now and then a task is missing from it.
    fn plan(&mut self, draft: &Draft) -> Arc<Plan> {
        let has_begun = draft.record().attempts_ever() > 0;
        let task = |id: &str, after: &[&str]| PlannedTask {
            id: id.into(),
            depends_on: after.iter().map(|id| (*id).into()).collect(),
            claimed: if has_begun && id != "c" { TaskState::Done } else { TaskState::Todo },
            ..PlannedTask::default()
        };
        let mut tasks = vec![task("a", &[]), task("b", &["a"])];
        tasks.extend((!self.one_in(15)).then(|| task("c", &[])));
        Arc::new(Plan { tasks })
    }

    fn start_agent(&mut self, step: &Step, visit: &mut Visit) -> bool {
        let passed = visit.draft.record().change(Own).and_then(|change| change.stage.passed());
        let (seat, is_review) = match step {
            Step::Dispatch(assignment) => (assignment.seat, false),
            Step::Review(seat) => (*seat, true),
            _ => unreachable!("{step:?} starts no agent"),
        };
        if self.one_in(15) {
            let until = after(self.now, Duration::from_secs(self.dice.u64(1..7200)));
            let hold = AccountHold { account: "shared".into(), until, reason: "limit".into() };
            visit.observe(Observation::AccountHeld(seat, hold), self.now);
            return true;
        }
        if is_review && passed.is_some_and(|passed| *passed.tree() != self.tree()) {
            visit.observe(Observation::TreeChanged(Vec::new()), self.now);
            return true;
        }
        let has_started = self.commit(visit, Some(step), |world, draft| {
            world.witness.check_choice(draft.record(), seat, world.now);
            let start = Start { folder: world.folder(), last_event: draft.record().inbox.newest, ..Start::default() };
            match step {
                Step::Dispatch(assignment) => {
                    world.witness.check_start(draft.record(), world.now);
                    draft.start_attempt(Own, assignment, start, world.now);
                }
                _ => draft.start_review(Own, seat, start, world.now),
            }
        });
        if !has_started {
            return true;
        }
        self.witness.fresh_verdict = None;
        self.now = after(self.now, Duration::from_secs(self.dice.u64(1..7200)));
        if self.one_in(8) {
            self.operate();
        }
        let edits = if is_review { self.one_in(8) } else { !self.one_in(5) };
        if edits {
            self.edit_tree();
        }
        let outcome = if self.one_in(4) { *self.dice.choice(&Outcome::VARIANTS[1..]).unwrap() } else { Outcome::Ok };
        if outcome != Outcome::Lost {
            self.end_agent(visit, outcome);
        }
        outcome != Outcome::Lost
    }

    pub fn end_agent(&mut self, visit: &mut Visit, outcome: Outcome) {
        let open = visit.draft.record().open_attempt().unwrap();
        let answers = match open.role {
            Role::Review => ["SHIP", "SHIP", "SHIP", "NEEDS_WORK", "NEEDS_WORK", "NEEDS_HUMAN", ""],
            Role::Work => ["DONE", "SHIP", "{\"status\":\"done\"}", "NEEDS_HUMAN: why", "", "", ""],
        };
        let answer = self.dice.choice(answers).unwrap();
        let tree = match open.snapshot == self.folder().snapshot {
            _ if open.role == Role::Work || matches!(outcome, Outcome::Lost | Outcome::Cancelled) => {
                TreeAfterReview::Unknown
            }
            true => TreeAfterReview::Unchanged,
            false => TreeAfterReview::Changed(Vec::new()),
        };
        if (outcome, answer, &tree) == (Outcome::Ok, "SHIP", &TreeAfterReview::Unchanged) {
            self.witness.doubted = false;
            self.witness.shipped.insert((open.change.unwrap(), self.tree.to_string()));
        }
        let report = Report {
            error: (outcome != Outcome::Ok).then(|| "trouble".into()),
            resets_at: self.dice.bool().then(|| after(self.now, Duration::from_secs(3600))),
            cost_usd: (!self.one_in(4)).then(|| self.dice.f64() * 2.0),
            answer: answer.into(),
            ..Report::bare(outcome, "")
        };
        let has_broken_a_rule = self.one_in(40);
        let finish = Finish {
            report,
            exit_code: None,
            output_tail: Prose::default(),
            output_cut_bytes: 0,
            head: None,
            has_broken_a_rule,
            tree,
            jitter_seed: self.dice.u64(..),
        };
        visit.observe(Observation::Finished(Box::new(finish)), self.now);
        if has_broken_a_rule {
            self.break_a_rule(Child::Agent, visit);
        }
    }
}

#[expect(clippy::disallowed_methods, reason = "the world plays the judge")]
pub fn certify(whats: Vec<What>, venue: Venue, folder: &FolderState, record: &Record) -> Vec<Passed> {
    whats.into_iter().map(|what| Passed::new(what, venue, folder, record.rules())).collect()
}
