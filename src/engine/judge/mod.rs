//! The judge. Every check is run here, in the loop and outside it, so that all agree on the environment, the test
//! counts, the repeats and the samples. Only the judge makes a [`Passed`].

pub mod audit;
pub mod checkout;
pub mod fresh;
mod hidden;
mod prove;
mod sharing;

use tracing::Instrument;

use crate::decide::{CountGuard, Draft, confirm, counts, experiment, plan, search};
use crate::engine::host::work_folder::{environment, task_environment};
use crate::engine::host::{now, spans};
use crate::model::TaskId;
use crate::model::change::{FolderState, Tree};
use crate::model::job::Job;
use crate::model::judge::{Blame, Check, Condition, Gauge, Measurement, Passed, Venue, Verdict, What};
use crate::model::plan::{Task, TaskState, Verification};
use crate::model::search::leading_part;
use crate::model::text::count;
use crate::probe::{self, ProbeContext};
use crate::process::{Cancel, Guardian};

pub const IN_A_FRESH_CHECKOUT: &str = ", in a fresh checkout";

/// `job` is as it runs in the folder that is judged.
#[derive(Clone, Copy)]
pub struct Judge<'a> {
    pub job: &'a Job,
    pub draft: &'a Draft,
    pub guardian: &'a Guardian,
    pub cancel: &'a Cancel,
    pub court: Court,
}

/// Where a check is run, and for whom.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Court {
    /// A lane's work folder, for the loop.
    Lane,
    /// A work folder, for a person who only looks.
    Aside,
    /// A checkout of loopctl's own, in which no agent has worked: the fresh one of `[confirm]`, or the judge's.
    Fresh,
}

/// What is to be checked.
#[derive(Clone, Copy)]
pub enum Trial<'t> {
    /// The finished tasks and then `[stop]`, or for a plan that is not done, the count of its tasks.
    /// `tree` is what the folder holds, where that is known.
    Job { tree: Option<&'t Tree> },
    /// `[stop]` alone.
    Stop,
    /// A task's `verify`, and then that of each task which its work must not break.
    Task(&'t Task),
    /// A revised plan, which passes by having been read.
    Plan,
}

/// What came of a [`Trial`], over all of its runs.
pub struct Ruling {
    pub measurement: Measurement,
    /// How many runs passed. The check is flaky if some did and its verdict is unmet.
    pub passes: u32,
    /// The finished tasks that no longer pass.
    pub regressed: Vec<(TaskId, Verification)>,
    /// The tests that changed their result from one run to the next.
    pub flaky: Vec<String>,
    /// The checks that passed, in the order of their runs.
    passed: Vec<What>,
}

impl Ruling {
    fn of(measurement: Measurement, passes: u32, passed: impl IntoIterator<Item = What>) -> Self {
        Self { measurement, passes, regressed: Vec::new(), flaky: Vec::new(), passed: passed.into_iter().collect() }
    }

    pub fn with_flaky(self, flaky: Vec<String>) -> Self {
        Self { flaky, ..self }
    }

    /// Not the same as met: an experiment passes with a gain, and finished tasks are not enough where `[stop]` fails.
    pub fn has_passed(&self) -> bool {
        self.passed.last().is_some_and(|what| *what != What::Tasks || self.measurement.check.is_met())
    }
}

pub fn verification(Measurement { check, evidence, .. }: &Measurement) -> Verification {
    Verification {
        at: now(),
        passed: check.is_met(),
        found: check.found.clone(),
        output: evidence.clone(),
        tests: check.tests,
    }
}

/// In a build folder that checkouts share, cargo would give one's test programs to the next.
fn keep_builds_apart(job: &mut Job) {
    const VARIABLE: &str = "CARGO_TARGET_DIR";
    if std::env::var_os(VARIABLE).is_some() || job.environment.contains_key(VARIABLE) {
        job.environment.insert(VARIABLE.into(), job.workdir().join("target").to_string_lossy().into_owned());
    }
}

impl Judge<'_> {
    /// Runs what `trial` names, as often as it has to pass.
    pub async fn hear(&self, trial: Trial<'_>) -> Ruling {
        match trial {
            Trial::Job { tree } => Box::pin(self.job(tree)).await,
            Trial::Stop => Box::pin(self.measure_stop()).await,
            Trial::Task(task) => Box::pin(self.task(task)).await,
            Trial::Plan => Ruling::of(Check::new(Verdict::Met, "", "").into(), 0, [What::Plan]),
        }
    }

    /// What `ruling` found to pass. `folder` is what was judged, as the check left it.
    #[expect(clippy::disallowed_methods, reason = "this is the judge")]
    pub fn certify(&self, ruling: &Ruling, folder: &FolderState) -> Vec<Passed> {
        let venue = if self.court == Court::Fresh { Venue::Fresh } else { Venue::WorkFolder };
        ruling.passed.iter().map(|what| Passed::new(what.clone(), venue, folder, self.draft.record().rules())).collect()
    }

    /// A task's `verify` before any work on it.
    pub async fn before_work(&self, task: &Task) -> Measurement {
        let blame = if task.has_regressed() { Blame::ForBreaking } else { Blame::Nobody };
        let counts =
            task.has_regressed().then(|| CountGuard::on_landed_task(self.draft.record(), task, self.counts_exactly()));
        self.verify(task, blame, counts, ", before any work").await
    }

    /// Runs only the parts of `[stop]` whose tests are counted, since the others may be slow or mean nothing this early.
    pub async fn count_tests(&self) -> Vec<Gauge> {
        let keys = &self.draft.record().settings.counted.stop;
        let mut gauges = vec![Gauge::default(); keys.len()];
        for ((part, _), gauge) in
            self.job.stop.chunks(1).zip(keys).zip(&mut gauges).filter(|((_, key), _)| key.is_some())
        {
            let span = spans::check(self.draft.record());
            let Measurement { mut check, gauges, .. } =
                self.once(part, None, Blame::Nobody).instrument(span.clone()).await;
            check.looked_for += ", only to count its tests before any task";
            spans::describe_check(span, &self.job.name, &check);
            *gauge = gauges[0].clone();
        }
        gauges
    }

    fn context(&self, task: Option<&Task>, blame: Blame) -> ProbeContext<'_> {
        let Self { job, guardian, cancel, .. } = *self;
        let env = [environment(job), task_environment(task)].concat();
        ProbeContext { workdir: job.workdir(), env, secrets: &job.secrets, guardian, cancel, blame }
    }

    /// One run, with nothing compared.
    async fn once(&self, parts: &[Condition], task: Option<&Task>, blame: Blame) -> Measurement {
        probe::combine(self.each_once(parts, task, blame).await, None)
    }

    pub async fn each_once(&self, parts: &[Condition], task: Option<&Task>, blame: Blame) -> Vec<Measurement> {
        let (record, id) = (self.draft.record(), task.map(|task| &task.id));
        let mut runs = probe::measure_each(parts, &self.context(task, blame)).await;
        let is_before_the_work = task.map_or(counts::is_before_the_work(record), |task| {
            let has_begun = record.change_to(&task.id).is_some_and(|change| change.first_attempt.is_some());
            !has_begun && task.state != TaskState::Done && !task.has_regressed()
        });
        for (_, run) in parts.iter().zip(&mut runs).filter(|(part, _)| part.allows_known_failures) {
            let is_known =
                |name: &str| is_before_the_work || record.failed_before(id).is_some_and(|failed| failed.has(name));
            counts::excuse_known_failures(run, is_known);
        }
        runs
    }

    /// Whether a finished task has to run as many tests as when it landed. Not if anyone may have removed some since.
    fn counts_exactly(&self) -> bool {
        self.court == Court::Lane && counts::has_kept_every_test(self.draft.record())
    }

    fn blame(&self) -> Blame {
        match self.court {
            Court::Lane => confirm::blame(self.draft.record(), self.job.lane),
            Court::Aside => Blame::Nobody,
            Court::Fresh => Blame::ForHanging,
        }
    }

    fn apply(&self, counts: CountGuard, measurement: &mut Measurement) {
        if self.court == Court::Fresh {
            counts.in_a_fresh_checkout().apply(measurement);
            measurement.check.looked_for += IN_A_FRESH_CHECKOUT;
        } else {
            counts.apply(measurement);
        }
    }

    /// Runs `measure` until it has passed as often in a row as the job asks, or has not passed.
    async fn repeat<F: Future<Output = Measurement>>(&self, what: What, measure: impl Fn() -> F) -> Ruling {
        let record = self.draft.record();
        let needed = if self.court == Court::Lane { confirm::passes_needed(record) } else { 1 };
        for passes in 0.. {
            let mut measurement = measure().await;
            let has_passed = experiment::passes(record, &measurement);
            let check = &mut measurement.check;
            if has_passed && passes + 1 >= needed {
                if needed > 1 {
                    check.found += &format!(", {needed} times in a row");
                }
                let what = if check.is_met() { what } else { What::Gain };
                return Ruling::of(measurement, needed, [what]);
            } else if !has_passed {
                if passes > 0 && check.verdict == Verdict::Unmet && !check.pending {
                    let runs = count(passes, "run");
                    check.found =
                        format!("a flaky check: it passed {runs} of {needed}, and then gave {}", check.found).into();
                }
                return Ruling::of(measurement, passes, None);
            }
        }
        unreachable!("a run either passes or fails")
    }

    async fn job(&self, tree: Option<&Tree>) -> Ruling {
        let (job, board) = (self.job, self.draft.board());
        if job.tasks.is_none() {
            return self.measure_stop().await;
        }
        let of_board = plan::measure(board, &job.goal());
        if (board.is_done() || self.court == Court::Fresh)
            && let Some(failed) = self.finished_tasks(tree).await
        {
            return failed;
        }
        if !board.is_done() || job.stop.is_empty() {
            return Ruling::of(of_board, 0, board.is_done().then_some(What::Tasks));
        }
        let mut ruling = self.measure_stop().await;
        let check = &mut ruling.measurement.check;
        (check.looked_for, check.found) =
            (of_board.check.looked_for, format!("{}, and {}", of_board.check.found, check.found).into());
        ruling.passed.insert(0, What::Tasks);
        ruling
    }

    /// `[stop]`. A number that differs between a first run and the next is noisy, and is then sampled.
    async fn measure_stop(&self) -> Ruling {
        let record = self.draft.record();
        let mut warm_up = None;
        if self.court == Court::Lane && search::needs_a_warm_up(record) {
            let run = self.stop_once().await;
            // A second run would only take as long to report the same.
            if run.check.verdict == Verdict::Error {
                return Ruling::of(run, 0, None);
            }
            warm_up = Some(run);
        }
        let lacks_samples =
            self.job.stop.iter().any(|part| part.criterion.has_a_number() && part.criterion.samples == 1);
        if !lacks_samples || self.court != Court::Lane || !search::is_noisy(record) {
            let ruling = self.repeat(What::Stop, || self.stop_once()).await;
            if !lacks_samples || warm_up.is_none_or(|run| !run.differs_in_a_number(&ruling.measurement)) {
                return ruling;
            }
        }
        self.sample(search::SAMPLES_OF_NOISE).await
    }

    /// `[stop]`, with this many samples of each number for which the job has set none.
    async fn sample(&self, samples: usize) -> Ruling {
        let mut job = self.job.clone();
        job.stop
            .iter_mut()
            .filter(|part| part.criterion.samples == 1)
            .for_each(|part| part.criterion.samples = samples);
        let judge = Judge { job: &job, ..*self };
        judge.repeat(What::Stop, || judge.stop_once()).await
    }

    /// Each number is measured as often as it takes to tell a gain from noise.
    async fn stop_once(&self) -> Measurement {
        let (job, record, context) = (self.job, self.draft.record(), self.context(None, self.blame()));
        let mut parts = self.each_once(&job.stop, None, self.blame()).await;
        // The record's settings lag behind the job file while a guard is tripped.
        if record.settings.criteria == job.settings.criteria {
            while parts.iter().all(|part| part.check.verdict != Verdict::Error) {
                let gauges: Vec<_> = parts.iter().flat_map(|part| part.gauges.clone()).collect();
                let Some(&part) = search::parts_to_measure_again(record, &gauges).first() else { break };
                parts[part] = probe::measure_again(&job.stop[part], &parts[part], &context).await;
            }
            search::judge_goal(record, &mut parts);
        }
        let mut measurement = probe::combine(parts, leading_part(&job.settings.criteria));
        self.apply(CountGuard::on_stop(record), &mut measurement);
        measurement
    }

    async fn task(&self, task: &Task) -> Ruling {
        let (record, lane) = (self.draft.record(), self.job.lane);
        let run = || self.verify(task, self.blame(), Some(CountGuard::on_verify(record, lane)), "");
        let ruling = self.repeat(What::Task(task.id.clone()), run).await;
        if !ruling.has_passed() || self.court != Court::Lane {
            return ruling;
        }
        // Two tasks that undo each other would otherwise take turns for ever.
        let merged = record.change(lane).and_then(|it| it.in_slot.as_ref()).map_or(&[][..], |it| &it.merged);
        let others = self.draft.board().finished().filter(|other| task.has_regressed() || merged.contains(&other.id));
        let failed = self.failing(others.collect(), Some(&ruling.measurement), !task.has_regressed(), 1).await.pop();
        let Some((_, Measurement { check, evidence, .. })) = failed else { return ruling };
        Ruling::of(
            Measurement { check: Check { verdict: Verdict::Unmet, ..check }, evidence, ..ruling.measurement },
            0,
            None,
        )
    }

    /// `when` is appended to what the check looked for.
    async fn verify(&self, task: &Task, blame: Blame, counts: Option<CountGuard>, when: &str) -> Measurement {
        let span = spans::check(self.draft.record());
        let mut measurement = self.verify_once(task, blame).instrument(span.clone()).await;
        measurement.check.looked_for += &format!(" for task {}{when}", task.id);
        counts.into_iter().for_each(|counts| self.apply(counts, &mut measurement));
        if measurement.check.verdict != Verdict::Error && self.cancel.cause().is_none() {
            spans::describe_check(span, &self.job.name, &measurement.check);
        }
        measurement
    }

    async fn verify_once(&self, task: &Task, blame: Blame) -> Measurement {
        match &self.job.tasks {
            Some(tasks) => self.once(std::slice::from_ref(&tasks.verify), Some(task), blame).await,
            None => Check::new(Verdict::Error, "", "that the job file no longer has [tasks]").into(),
        }
    }

    /// `None` if every task that loopctl finished passes.
    async fn finished_tasks(&self, tree: Option<&Tree>) -> Option<Ruling> {
        let record = self.draft.record();
        let passed = self.draft.task_passed().filter(|it| tree.is_some_and(|tree| it.holds_for(tree, &record.rules())));
        let has_just_passed =
            |task: &&Task| passed.is_some_and(|it| it.is(&What::Task(task.id.clone()), Venue::WorkFolder));
        let (just_passed, tasks): (Vec<_>, Vec<_>) = self.draft.board().finished().partition(has_just_passed);
        if tasks.is_empty() || (!just_passed.is_empty() && sharing::is_same_for_all_tasks(self.job).await) {
            return None;
        }
        // Work that is under way has to mend what it broke. Without any, each task goes back to an agent of its own.
        let reopens = self.court == Court::Lane && !record.has_changes();
        let failed = self.failing(tasks, None, self.counts_exactly(), if reopens { usize::MAX } else { 1 }).await;
        let mut ruling = Ruling::of(failed.first()?.1.clone(), 0, None);
        if !self.job.stop.is_empty() || reopens {
            ruling.measurement.gauges.clear();
            (ruling.measurement.check.value, ruling.measurement.check.target, ruling.measurement.check.tests) =
                Default::default();
        }
        let unmet = failed.iter().filter(|(_, it)| reopens && it.check.verdict == Verdict::Unmet);
        ruling.regressed.extend(unmet.map(|(task, measurement)| (task.id.clone(), verification(measurement))));
        Some(ruling)
    }

    /// Up to `most` of these finished tasks that no longer pass. `earlier` is a run of `verify` on this very tree.
    /// With `exactly`, each has to run as many tests as when it landed.
    async fn failing<'t>(
        &self,
        tasks: Vec<&'t Task>,
        earlier: Option<&Measurement>,
        exactly: bool,
        most: usize,
    ) -> Vec<(&'t Task, Measurement)> {
        let runs = tasks.len() + usize::from(earlier.is_some());
        let is_shared = runs > 1 && !tasks.is_empty() && sharing::is_same_for_all_tasks(self.job).await;
        // It ran when the task landed, so whatever keeps it from running now is later work's doing.
        let blame = if self.court == Court::Lane { Blame::ForBreaking } else { self.blame() };
        let (mut last, mut failed) = (earlier.cloned(), Vec::new());
        for task in tasks {
            let mut measurement = match &last {
                Some(shared) if is_shared => shared.clone(),
                _ => last.insert(self.verify_once(task, blame).await).clone(),
            };
            self.apply(CountGuard::on_landed_task(self.draft.record(), task, exactly), &mut measurement);
            let check = &mut measurement.check;
            if !check.is_met() {
                check.looked_for += &format!(" for task {}", task.id);
                check.found = format!("that task {} no longer passes: {}", task.id, check.found).into();
                let is_last = is_shared || check.verdict == Verdict::Error || failed.len() + 1 >= most;
                failed.push((task, measurement));
                if is_last {
                    break;
                }
            }
        }
        failed
    }
}
