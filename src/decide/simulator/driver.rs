//! The simulated ledger, its operators, and a driver that treats them as the real one does.

use std::sync::Arc;
use std::time::Duration;

use super::rules::Witness;
use crate::decide::Refusal;
use crate::decide::questions::{self, Reply};
use crate::decide::{Draft, Observation, Operation, Pace, Step, next, timing};
use crate::model::agents::{Agent, Candidate, Outcome, Runner, Seat};
use crate::model::budget::Limits;
use crate::model::command::CommandLine;
use crate::model::job::{ConfirmSettings, Counted, GitSettings, Job, PlanSettings, ReviewSettings, Settings};
use crate::model::page::{Channel, Service};
use crate::model::plan::Board;
use crate::model::record::LaneId::Own;
use crate::model::record::{Record, Round};
use crate::model::schedule::Backoff;
use crate::model::search::{Criterion, Revert};
use crate::model::secrets::Template;
use crate::model::standing::Event;
use crate::model::{Time, after};

const VISITS: usize = 60;
/// Far more than the caps below allow, so a visit that takes this many is spinning.
const MOST_STEPS: usize = 3000;

pub struct World {
    pub dice: fastrand::Rng,
    pub now: Time,
    pub record: Record,
    board: Board,
    /// An operator has committed since the visit last did.
    is_overtaken: bool,
    /// The content of the work folder. Every edit gives it a new number, though some go back to an earlier one.
    pub tree: u32,
    pub trees_ever: u32,
    /// A change that the step in hand opens, before its own observation.
    pub opening: Option<Observation>,
    pub witness: Witness,
}

/// A process that holds the job.
pub struct Visit {
    pub draft: Draft,
    committed: Draft,
    uncommitted: Vec<(Observation, Time)>,
}

impl Visit {
    pub fn observe(&mut self, observation: Observation, now: Time) {
        self.draft.observe(Own, &observation, now);
        self.uncommitted.push((observation, now));
    }
}

fn settings(dice: &mut fastrand::Rng) -> Settings {
    let standing = dice.u8(..3) == 0;
    let schedule = dice.choice([None, None, Some("every 1h"), Some("0 3 * * *")]).flatten();
    let has_plan = !standing && dice.u8(..3) > 0;
    let unmeasured = standing && dice.u8(..3) == 0;
    let revert = dice.choice([None, Some(Revert::Worse), Some(Revert::UnlessBetter)]).flatten();
    let revert = if !has_plan && !unmeasured { revert } else { None };
    let webhook = Service::Webhook(Template("u".into()));
    let fallbacks = 0..=dice.u32(..3);
    let review =
        (!unmeasured && dice.bool()).then_some(ReviewSettings { max_rounds: 2, plan: has_plan && dice.bool() });
    // Without `[review]`, a preset has a reviewer for its doubts, and a plain command has none.
    let has_a_reviewer = review.is_some() || dice.bool();
    let reviewers = fallbacks.clone().map(Seat::Reviewer).filter(|_| has_a_reviewer);
    let seats = fallbacks.map(Seat::Worker).chain(reviewers);
    let seats = dice.bool().then_some(Seat::Escalation).into_iter().chain(seats);
    Settings {
        agents: seats
            .map(|seat| Candidate { seat, name: "a".into(), account: None, identity: String::new() })
            .collect(),
        schedule: schedule.map(|text| text.parse().unwrap()),
        limits: Limits {
            max_iterations: dice.u32(1..10),
            max_stalled: dice.u32(1..6),
            max_cost: (dice.u8(..3) == 0).then_some(5.0),
            max_duration: (dice.u8(..5) == 0).then_some(Duration::from_secs(86_400)),
            max_iterations_per_day: (standing || dice.bool()).then(|| dice.u32(1..6)),
            ..Limits::default()
        },
        backoff: if dice.bool() { Backoff::default() } else { Backoff::Steps(vec![Duration::ZERO]) },
        dispatch_on_error: dice.u8(..4) == 0,
        settle: (dice.u8(..3) == 0).then_some(Duration::from_secs(10)),
        channels: vec![Channel { service: webhook, url: None, headers: [].into(), on: None, ui: None }],
        plan: has_plan.then_some(PlanSettings {
            max_attempts: 2,
            approve: dice.u8(..4) == 0,
            sets_cap: false,
            allows_known_failures: false,
            parallel: 1,
        }),
        review,
        git: GitSettings {
            push: !unmeasured && dice.bool(),
            worktree: !unmeasured && dice.bool(),
            require_commit: false,
            pull_request: false,
            until_merged: false,
            revert,
        },
        counted: Counted { stop: vec![Some("stop".into())], verify: Some("verify".into()) },
        criteria: Vec::from_iter(revert.map(|_| Criterion::default())),
        confirm: ConfirmSettings {
            times: 1,
            clean: !unmeasured && dice.u8(..4) == 0,
            max_failures: (!unmeasured && dice.u8(..4) == 0).then_some(2),
        },
        may_give_up: dice.bool(),
        sets_up: dice.bool(),
        prepares: dice.u8(..3) == 0,
        gated: dice.u8(..4) == 0,
        triggered: dice.u8(..4) == 0,
        max_events: 3,
        standing,
        unmeasured,
        ..Settings::default()
    }
}

impl World {
    pub fn new(seed: u64) -> Self {
        let mut dice = fastrand::Rng::with_seed(seed);
        let now = "2030-01-01T00:00:00Z".parse().unwrap();
        let round = Round { number: 1, ..Round::default() };
        let record = Record { settings: settings(&mut dice), scheduled: now, round, ..Record::default() };
        let (board, witness) = Default::default();
        Self { dice, now, record, board, is_overtaken: false, tree: 0, trees_ever: 0, opening: None, witness }
    }

    pub fn one_in(&mut self, chances: u8) -> bool {
        self.dice.u8(..chances) == 0
    }

    pub fn edit_tree(&mut self) {
        self.trees_ever += 1;
        self.tree = if self.one_in(6) { self.dice.u32(..self.trees_ever) } else { self.trees_ever };
    }

    pub fn live(&mut self) {
        for _ in 0..VISITS {
            let due = timing::next_wake(&self.record).filter(|_| self.dice.bool());
            self.now = due.unwrap_or(self.now).max(after(self.now, Duration::from_secs(self.dice.u64(..100))));
            if self.dice.bool() {
                self.operate();
            }
            self.visit();
        }
    }

    /// An operator's command, which takes no lease.
    pub fn operate(&mut self) {
        let mut draft = Draft::new(self.record.clone(), self.board.clone(), "operator", Pace::default());
        let now = self.now;
        let accepted = match self.dice.u8(..24) {
            0 => draft.operate(&Operation::Pause, None, now),
            1 => draft.operate(&Operation::Stop, None, now),
            2..7 => draft.operate(&Operation::Resume, None, now),
            7..9 => draft.operate(&Operation::Reopen, None, now),
            9..11 => draft.approve(None, now),
            11 => draft.unblock(&if self.dice.bool() { "a" } else { "c" }.into(), now),
            // The job file has been edited, so that what passed before has not passed under the new check.
            12 if self.record.open_attempt().is_none() => {
                let settings = Settings { goal: self.dice.u32(..).to_string().into(), ..self.record.settings.clone() };
                let agent = Agent::new(Runner::Command(CommandLine::Shell("true".into())));
                draft.observe(Own, &Observation::Loaded(Arc::new(Job::new(String::new(), settings, agent))), now);
                Ok(())
            }
            16..23 => self.answer(&mut draft),
            23 => draft.redo(self.dice.bool().then(|| "a".into()).as_ref(), "once more", now),
            _ => draft.receive(&[Event { at: now, source: "s".into(), text: "t".into(), quiet: false }], now).map(drop),
        };
        if accepted.is_ok() {
            self.store(&mut draft);
            self.is_overtaken = true;
        }
    }

    /// Any answer to any open question has to be taken, and has to settle it.
    fn answer(&mut self, draft: &mut Draft) -> Result<(), Refusal> {
        let now = self.now;
        let open = |draft: &Draft| questions::of(draft.record(), &draft.board().0, &[], now);
        let question = self.dice.choice(open(draft)).ok_or(Refusal("nothing is asked".into()))?;
        let choice = self.dice.choice(&question.answers).unwrap().name;
        let reply = Reply { question: question.id.clone(), choice, words: Some("words".into()), plan_version: None };
        draft
            .answer(&reply, &[], Err("not at hand"), now)
            .unwrap_or_else(|refusal| panic!("{choice} to {question:?}: {refusal}"));
        assert!(open(draft).iter().all(|it| it.id != question.id), "{choice} has not settled {question:?}");
        self.witness.seen.insert(format!("answered {}", question.kind));
        Ok(())
    }

    fn visit(&mut self) {
        let ticking = self.dice.bool();
        let pace = Pace { ticking, retry_check: ticking, at_once: ticking && self.dice.bool(), judge_only: false };
        let draft = Draft::new(self.record.clone(), self.board.clone(), "test", pace);
        let mut visit = Visit { committed: draft.without_tasks(), draft, uncommitted: Vec::new() };
        self.is_overtaken = false;
        self.witness.fresh_verdict = None;
        if self.record.open_attempt().is_some() {
            self.end_agent(&mut visit, Outcome::Lost);
            self.commit(&mut visit, None, |_, _| {});
        }
        for _ in 0..MOST_STEPS {
            let step = next(&visit.draft, self.now);
            if step == Step::Rest {
                self.commit(&mut visit, None, |_, _| {});
                return;
            }
            if self.one_in(20) {
                self.operate();
            }
            // A person has edited `env_file`, and the guard sees that before the next child starts.
            if self.one_in(60) && matches!(step, Step::Measure | Step::Verify | Step::Confirm | Step::Land) {
                self.commit(&mut visit, None, |_, _| {});
                visit.observe(Observation::Inputs(self.dice.u32(..).to_string().into()), self.now);
                continue;
            }
            if self.one_in(25) {
                self.edit_tree();
            }
            // A crash: whatever was not committed is gone, though the step may have had its effect.
            if !self.take(step, &mut visit) || self.one_in(40) {
                return;
            }
            if self.one_in(3) {
                self.commit(&mut visit, None, |_, _| {});
            }
        }
        panic!("the visit does not end: {:?}", next(&visit.draft, self.now));
    }

    /// Commits what was observed, and `decision` too if `step` is still the next one. Says whether it was.
    pub fn commit(
        &mut self,
        visit: &mut Visit,
        step: Option<&Step>,
        decision: impl FnOnce(&mut Self, &mut Draft),
    ) -> bool {
        if std::mem::take(&mut self.is_overtaken) {
            self.witness.seen.insert("raced".into());
            visit.draft = visit.committed.rebased(self.record.clone(), self.board.clone());
            visit.uncommitted.iter().for_each(|(observation, at)| visit.draft.observe(Own, observation, *at));
        }
        let is_taken = step == Some(&next(&visit.draft, self.now));
        if is_taken {
            decision(self, &mut visit.draft);
        }
        self.store(&mut visit.draft);
        visit.committed = visit.draft.without_tasks();
        visit.uncommitted.clear();
        is_taken
    }

    fn store(&mut self, draft: &mut Draft) {
        self.witness.check_commit(&self.record, draft);
        self.record = draft.record().clone();
        self.board = Board::clone(draft.board());
        draft.committed();
    }
}
