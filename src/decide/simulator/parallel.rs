//! The rules of the merge queue, held against a world in which the slots' steps overlap in any order.
//!
//! A tree is a version number for each task whose work it has. Every step is begun and finished separately, so
//! other slots, operators and crashes come in between.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use super::steps::certify;
use crate::decide::{
    Batch, Checked, Conclusion, Draft, Finish, Line, Observation, Opening, Operation, Pace, Start, Step,
    TreeAfterReview, Verified, lines, plan, timing,
};
use crate::model::agents::{Candidate, Outcome, Report, Role, Seat};
use crate::model::budget::Limits;
use crate::model::change::{BranchCommit, Change, FolderState, Purpose, Saved, Tree};
use crate::model::job::{GitSettings, PlanSettings, ReviewSettings, Settings};
use crate::model::judge::{Gauge, Passed, Venue, What};
use crate::model::merge_queue::PlannedMerge;
use crate::model::plan::{Board, Plan, PlannedTask, TaskState, Verification};
use crate::model::record::LaneId::{self, Own};
use crate::model::record::{Record, Round, State};
use crate::model::schedule::Backoff;
use crate::model::text::Prose;
use crate::model::{Time, TreeId, after};

/// Each task, with those that it waits for.
const PLAN: [(&str, &[&str]); 5] = [("a", &[]), ("b", &[]), ("c", &[]), ("d", &["a", "b"]), ("e", &[])];
const VISITS: usize = 25;
const MOST_STEPS: usize = 5000;

type Content = BTreeMap<String, u32>;

fn name_of<T: From<String>>(content: &Content) -> T {
    serde_json::json!(content).to_string().into()
}

fn content_of(name: &str) -> Content {
    serde_json::from_str(name).unwrap()
}

fn state_of(content: &Content, head: &Content) -> FolderState {
    let tree = Some(Tree { id: None, fingerprint: name_of(content) });
    FolderState { head: Some(name_of(head)), snapshot: Some(name_of(content)), tree, ..FolderState::default() }
}

pub struct World {
    dice: fastrand::Rng,
    now: Time,
    /// All that it observes is committed at once, as the slots' driver does.
    draft: Draft,
    /// The job's branch. A commit has the name of its content.
    branch: Content,
    pushed: Content,
    slots: HashMap<u32, Content>,
    /// The commit on which each slot stands.
    heads: HashMap<u32, Content>,
    versions: u32,
    /// The tasks that the branch had when each task was last started afresh.
    begun_on: HashMap<String, BTreeSet<String>>,
    passed: HashSet<(String, Content)>,
    /// The versions of work that a reviewer shipped.
    shipped: HashSet<u32>,
    starts_in_round: HashMap<u32, u32>,
    pub seen: HashSet<String>,
}

impl World {
    pub fn new(seed: u64) -> Self {
        let mut dice = fastrand::Rng::with_seed(seed);
        let now = "2030-01-01T00:00:00Z".parse().unwrap();
        let candidate = |seat| Candidate { seat, name: "a".into(), account: None, identity: String::new() };
        let settings = Settings {
            agents: [Seat::Worker(0), Seat::Reviewer(0)].map(candidate).into(),
            limits: Limits { max_iterations: dice.u32(2..30), max_stalled: 5, ..Limits::default() },
            backoff: Backoff::Steps(vec![Duration::from_secs(dice.u64(..2))]),
            plan: Some(PlanSettings {
                max_attempts: 2,
                approve: false,
                sets_cap: false,
                allows_known_failures: false,
                parallel: dice.u32(2..5),
            }),
            review: dice.bool().then_some(ReviewSettings { max_rounds: 2, plan: false }),
            git: GitSettings { worktree: true, push: dice.bool(), ..GitSettings::default() },
            ..Settings::default()
        };
        let record =
            Record { settings, scheduled: now, round: Round { number: 1, ..Round::default() }, ..Record::default() };
        Self {
            dice,
            now,
            draft: Draft::new(record, Board::default(), "test", Pace::default()),
            branch: Content::new(),
            pushed: Content::new(),
            slots: HashMap::new(),
            heads: HashMap::new(),
            versions: 0,
            begun_on: HashMap::new(),
            passed: HashSet::new(),
            shipped: HashSet::new(),
            starts_in_round: HashMap::new(),
            seen: HashSet::new(),
        }
    }

    fn one_in(&mut self, chances: u8) -> bool {
        self.dice.u8(..chances) == 0
    }

    pub fn live(&mut self) {
        for _ in 0..VISITS {
            self.now = timing::next_wake(self.draft.record()).unwrap_or(self.now).max(self.now);
            self.operate();
            let board = Board::clone(self.draft.board());
            self.draft = Draft::new(self.draft.record().clone(), board, "test", Pace::default());
            while let Some(lost) = self.draft.record().open_attempt().cloned() {
                let finished = self.end_agent(LaneId::of(lost.slot), Outcome::Lost);
                self.observe(LaneId::of(lost.slot), finished);
            }
            self.visit();
        }
    }

    fn operate(&mut self) {
        let mut draft =
            Draft::new(self.draft.record().clone(), Board::clone(self.draft.board()), "operator", Pace::default());
        let is_done = draft.record().state() == State::Done;
        let accepted = match self.dice.u8(..10) {
            0 => draft.operate(&Operation::Pause, None, self.now),
            1 => draft.operate(&Operation::Stop, None, self.now),
            2..6 => draft.operate(&Operation::Resume, None, self.now),
            6 if !is_done => draft.operate(&Operation::Reopen, None, self.now),
            _ => draft.unblock(&PLAN[self.dice.usize(..PLAN.len())].0.into(), self.now),
        };
        if accepted.is_ok() {
            self.draft = self.draft.rebased(draft.record().clone(), Board::clone(draft.board()));
        }
    }

    fn visit(&mut self) {
        for _ in 0..MOST_STEPS {
            match Line::Main.next(&self.draft, self.now).unwrap() {
                Step::Rest => return,
                Step::RunSlots { may_start } => {
                    if !self.run_slots(may_start) {
                        return;
                    }
                }
                Step::Conclude(conclusion) => {
                    if let Conclusion::Done(proof, _) = &conclusion {
                        let is_of_the_branch = |it: &Passed| content_of(&it.tree().fingerprint) == self.branch;
                        assert!(proof.passed().iter().all(is_of_the_branch), "done on the proof of another tree");
                        assert_eq!(self.branch.len(), PLAN.len(), "done without every task on the branch");
                        assert!(!self.draft.record().settings.git.push || self.pushed == self.branch, "done unpushed");
                    }
                    self.draft.conclude(conclusion, 0, self.now);
                    self.commit();
                }
                step => {
                    let observation = self.carry_out(Own, &step, &self.draft.view());
                    self.observe(Own, observation);
                }
            }
        }
        panic!("the visit does not end: {:?}", Line::Main.next(&self.draft, self.now));
    }

    /// False after a crash.
    fn run_slots(&mut self, may_start: bool) -> bool {
        let batch = self.dice.choice([Batch::Continuous, Batch::Continuous, Batch::OneEach]).filter(|_| may_start);
        self.observe(Own, Observation::BatchBegan(batch));
        let (all, mut under_way) = (lines(self.draft.record()), Vec::<(Line, Step, Draft)>::new());
        for _ in 0..MOST_STEPS {
            self.now = after(self.now, Duration::from_millis(100));
            if self.one_in(60) {
                self.operate();
            }
            let free = all.iter().filter(|line| under_way.iter().all(|(busy, ..)| busy != *line));
            let ready: Vec<_> = free.filter_map(|line| Some((*line, line.next(&self.draft, self.now)?))).collect();
            if ready.is_empty() && under_way.is_empty() {
                self.observe(Own, Observation::BatchEnded);
                return true;
            }
            let choice = self.dice.usize(..ready.len() + under_way.len());
            if let Some((line, step)) = ready.get(choice).cloned() {
                let lands = |step: &Step| matches!(step, Step::Land | Step::Merge(_));
                assert!(!lands(&step) || !under_way.iter().any(|(_, other, _)| lands(other)), "two land at once");
                if self.begin(line.lane(), &step) {
                    under_way.push((line, step, self.draft.view()));
                }
                continue;
            }
            let (line, step, view) = under_way.swap_remove(choice - ready.len());
            let observation = self.carry_out(line.lane(), &step, &view);
            // The step has had its effect, and the ledger never hears of it.
            if self.one_in(80) {
                return false;
            }
            self.observe(line.lane(), observation);
        }
        panic!("the slots do not come to rest");
    }

    /// Commits what has to be committed before `step`. False if that is all there is to it.
    fn begin(&mut self, lane: LaneId, step: &Step) -> bool {
        let (now, record) = (self.now, self.draft.record());
        let start = Start { folder: self.folder(lane), ..Start::default() };
        if let Step::Dispatch(assignment) = step {
            let starts = self.starts_in_round.entry(record.round.number).or_default();
            *starts += 1;
            assert!(*starts <= record.max_iterations(), "passed the cap");
            assert_eq!(record.state(), State::Active, "started an agent for a job that is not active");
            let (_, waits_for) =
                PLAN.iter().find(|(id, _)| *id == assignment.subject.task().unwrap().as_str()).unwrap();
            let has = &self.slots[&lane.slot().unwrap()];
            assert!(waits_for.iter().all(|id| has.contains_key(*id)), "started without the work that it depends on");
        }
        match step {
            Step::Claim(task) => self.draft.claim(lane, task, now),
            Step::TakeTurn => self.draft.take_turn(lane),
            Step::Dispatch(assignment) => self.draft.start_attempt(lane, assignment, start, now),
            Step::Review(seat) => self.draft.start_review(lane, *seat, start, now),
            _ => {}
        }
        self.commit();
        !matches!(step, Step::Claim(_) | Step::TakeTurn)
    }

    fn folder(&self, lane: LaneId) -> FolderState {
        let content = lane.slot().and_then(|slot| self.slots.get(&slot)).unwrap_or(&self.branch);
        state_of(content, lane.slot().and_then(|slot| self.heads.get(&slot)).unwrap_or(&self.branch))
    }

    /// `view` is the job as the step saw it when it began.
    fn carry_out(&mut self, lane: LaneId, step: &Step, view: &Draft) -> Observation {
        let record = view.record();
        let (slot, change) = (lane.slot().unwrap_or_default(), record.change(lane));
        let task = change.and_then(|change| change.subject.task()).cloned().unwrap_or_default().to_string();
        let saved = Saved { reference: "saved".into(), state: self.folder(lane) };
        match step {
            Step::Begin => Observation::WakeBegan { newest_event: 0 },
            Step::EnsureWorktree => Observation::WorktreeReady { is_new: false },
            Step::SetUp => Observation::SetUp,
            Step::TakeBaseline => Observation::Counted(Vec::new()),
            Step::ReadPlan => Observation::Planned(plan(view.board())),
            Step::Measure => {
                let after = self.folder(lane);
                let whats = Vec::from_iter(view.board().is_done().then_some(What::Tasks));
                let passed = certify(whats, Venue::WorkFolder, &after, record);
                let checked = Checked { after, passed, ..Checked::unread(record) };
                Observation::Measured(plan::measure(view.board(), ""), Box::new(checked))
            }
            Step::ResetSlot => {
                self.slots.insert(slot, self.branch.clone());
                self.heads.insert(slot, self.branch.clone());
                self.begun_on.insert(task, self.branch.keys().cloned().collect());
                Observation::SlotReset
            }
            Step::OpenChange(subject) => {
                let (base, verify) = (self.folder(lane), Some(Gauge::default()));
                Observation::Opened(Box::new(Opening {
                    subject: subject.clone(),
                    purpose: Purpose::Work,
                    base,
                    verify,
                }))
            }
            Step::Dispatch(_) | Step::Review(_) => {
                if matches!(step, Step::Dispatch(_)) {
                    self.versions += 1;
                    self.slots.get_mut(&slot).unwrap().insert(task, self.versions);
                }
                let outcome = if self.one_in(8) { Outcome::Transient } else { Outcome::Ok };
                self.end_agent(lane, outcome)
            }
            Step::Verify => self.verify(view, slot, task),
            Step::Confirm => Observation::Confirmed(Default::default()),
            Step::Land => self.land(change.unwrap(), record, saved),
            Step::Merge(merge) => {
                self.slots.insert(slot, content_of(&merge.tree));
                self.heads.insert(slot, content_of(&merge.onto));
                Observation::Merged { folder: Box::new(self.folder(lane)), is_exact: true }
            }
            Step::Push(pushed) => {
                self.pushed = content_of(&pushed.commit);
                assert!(
                    self.pushed.iter().all(|(id, it)| self.branch.get(id) == Some(it)),
                    "pushed what had not landed"
                );
                Observation::Pushed { pushed: pushed.clone(), remote: "origin".into() }
            }
            Step::Save => Observation::Saved(saved),
            Step::TakeOut(_) => {
                self.slots.get_mut(&slot).unwrap().remove(&task);
                Observation::TakenOut
            }
            other => unreachable!("{other:?} is not ordered here"),
        }
    }

    /// As the engine does, it checks the task and those that `decide` says were merged into it.
    fn verify(&mut self, view: &Draft, slot: u32, task: String) -> Observation {
        let (record, content) = (view.record(), self.slots[&slot].clone());
        let merged = &record.change(LaneId::Slot(slot)).unwrap().in_slot.as_ref().unwrap().merged;
        let passed = content.contains_key(&task) && !self.one_in(4);
        if passed {
            self.passed
                .extend(merged.iter().map(ToString::to_string).chain([task.clone()]).map(|id| (id, content.clone())));
        }
        let verification =
            Verification { at: self.now, passed, found: Prose::default(), output: Prose::default(), tests: None };
        let after = self.folder(LaneId::Slot(slot));
        let passed =
            certify(Vec::from_iter(passed.then(|| What::Task(task.into()))), Venue::WorkFolder, &after, record);
        Observation::Verified(Box::new(Verified {
            verification: Some(verification),
            gauges: Vec::new(),
            checked: Checked { before: after.clone(), after, passed, ..Checked::unread(record) },
            commits: Vec::new(),
            lacks: Vec::new(),
        }))
    }

    fn land(&mut self, change: &Change, record: &Record, saved: Saved) -> Observation {
        let (task, content) =
            (change.subject.task().unwrap().as_str(), self.slots[&change.lane().slot().unwrap()].clone());
        let is_behind = change.base.head != Some(name_of(&self.branch));
        if is_behind && content != self.branch {
            let mut tree = self.branch.clone();
            tree.insert(task.to_owned(), content[task]);
            let conflicts = Vec::from_iter(self.one_in(4).then(|| "file".to_owned()));
            let merge = PlannedMerge { saved, onto: name_of(&self.branch), tree: name_of(&tree), conflicts };
            return Observation::MergePlanned(Box::new(merge));
        }
        let mut others = self.branch.iter().filter(|(id, _)| *id != task);
        assert!(others.all(|(id, it)| content.get(id) == Some(it)), "a landing undid another task's work");
        for id in content.keys().filter(|id| !self.begun_on[task].contains(*id)) {
            assert!(
                self.passed.contains(&(id.clone(), content.clone())),
                "{task} landed, and {id} had not passed with it"
            );
        }
        assert!(
            record.settings.review.is_none() || self.shipped.contains(&content[task]),
            "landed what was not shipped"
        );
        self.branch = content;
        let at = BranchCommit { branch: "job".into(), commit: name_of(&self.branch) };
        Observation::Landed { at, tree: TreeId::default(), commits: Vec::new() }
    }

    fn end_agent(&mut self, lane: LaneId, outcome: Outcome) -> Observation {
        let open = self.draft.record().lanes[lane].running().cloned().unwrap();
        let ships = open.role == Role::Review && outcome == Outcome::Ok && !self.one_in(4);
        if ships {
            self.shipped.insert(self.slots[&lane.slot().unwrap()][open.task.as_deref().unwrap()]);
        }
        Observation::Finished(Box::new(Finish {
            report: Report { answer: if ships { "SHIP" } else { "NEEDS_WORK" }.into(), ..Report::bare(outcome, "") },
            exit_code: None,
            output_tail: Prose::default(),
            output_cut_bytes: 0,
            head: None,
            has_broken_a_rule: false,
            tree: if open.role == Role::Review { TreeAfterReview::Unchanged } else { TreeAfterReview::Unknown },
            jitter_seed: 0,
        }))
    }

    fn observe(&mut self, lane: LaneId, observation: Observation) {
        self.draft.observe(lane, &observation, self.now);
        self.commit();
    }

    fn commit(&mut self) {
        let record = self.draft.record();
        let agents: Vec<_> = record.open_attempts().map(|attempt| attempt.slot).collect();
        assert!(agents.len() as u32 <= record.parallel(), "more agents than `parallel`");
        let tasks = BTreeSet::from_iter(record.changes().map(|change| change.subject.task()));
        assert_eq!(tasks.len(), record.changes().count(), "two changes share a task");
        assert!(record.state() != State::Done || !record.has_changes(), "done with an open change");
        for task in self.draft.board().in_state(TaskState::Done) {
            assert!(self.branch.contains_key(task.id.as_str()), "a task is done, and not on the branch");
        }
        self.seen.extend([record.state().to_string(), format!("{} agents", agents.len())]);
        self.seen.extend(record.changes().map(|change| change.stage.name().to_owned()));
        self.draft.committed();
    }
}

/// The file has a tick for each task that loopctl has written back.
fn plan(board: &Board) -> Arc<Plan> {
    let task = |(id, waits_for): (&str, &[&str])| PlannedTask {
        id: id.into(),
        depends_on: waits_for.iter().map(|id| (*id).into()).collect(),
        claimed: board
            .get(&id.into())
            .map(|task| task.state)
            .filter(|state| *state == TaskState::Done)
            .unwrap_or(TaskState::Todo),
        ..PlannedTask::default()
    };
    Arc::new(Plan { tasks: PLAN.map(task).into() })
}
