//! The test-count guard: an exit 0 is believed only if no fewer tests ran than before the work, and none failed.

use crate::decide::Draft;
use crate::model::Time;
use crate::model::change::{Change, Subject};
use crate::model::job::Settings;
use crate::model::judge::{
    Baseline, Baselines, DoubtKind, FailedTests, Gauge, Measurement, Shortfall, TestCounts, Verdict,
};
use crate::model::plan::Task;
use crate::model::record::LaneId::{self, Own};
use crate::model::record::{BlockCause, Lifetime, Record};
use crate::model::search::leading_part;
use crate::model::text::some_of;

/// The guard on one measurement: the key of each part that is counted, and the baselines under those keys.
pub struct CountGuard {
    keys: Vec<Option<String>>,
    baselines: Baselines,
    /// Whether a shortfall is for someone else to weigh, and so leaves the check met.
    is_for_others: fn(Shortfall) -> bool,
    /// The part whose value is that of the whole check, if any is.
    lead: Option<usize>,
}

impl CountGuard {
    pub fn on_stop(record: &Record) -> Self {
        let (keys, baselines) = (record.settings.counted.stop.clone(), record.lifetime.baselines.clone());
        let lead = if keys.len() == 1 { Some(0) } else { leading_part(&record.settings.criteria) };
        let guard = Self { keys, baselines, is_for_others: left_to_others(&record.settings), lead };
        if takes_new_baselines(record) { guard.against_failures_only() } else { guard }
    }

    /// On the `verify` of the open change's task.
    pub fn on_verify(record: &Record, lane: LaneId) -> Self {
        let baselines = record.change(lane).map(|change| change.baselines.clone()).unwrap_or_default();
        let keys = vec![record.settings.counted.verify.clone()];
        Self { keys, baselines, is_for_others: left_to_others(&record.settings), lead: Some(0) }
    }

    /// On the `verify` of a task that has landed. With `exactly`, none of the tests that it ran then may be gone.
    /// Otherwise later tasks may have been allowed to remove some, though not all.
    pub fn on_landed_task(record: &Record, task: &Task, exactly: bool) -> Self {
        let baselines =
            record.settings.counted.verify.iter().map(|key| (key.clone(), as_it_landed(task, exactly))).collect();
        Self { baselines, is_for_others: |_| false, ..Self::on_verify(record, Own) }
    }

    /// A reviewer may accept tests that are missing from the work folder too, but not tests that are missing only from
    /// the fresh checkout.
    pub fn in_a_fresh_checkout(mut self) -> Self {
        let is_for_others = std::mem::replace(&mut self.is_for_others, |_| false);
        self.baselines
            .values_mut()
            .filter(|baseline| baseline.doubt.is_some_and(is_for_others))
            .for_each(Baseline::accept);
        self
    }

    /// For a run that sets the baseline, or has none.
    fn against_failures_only(mut self) -> Self {
        for key in self.keys.iter().flatten() {
            let baseline = self.baselines.entry(key.clone()).or_default();
            (baseline.ran, baseline.peak) = (Some(0), (0, 0));
        }
        self
    }

    /// Notes each doubt in the part's gauge and in what was found. Unless a reviewer is to weigh it, the part is unmet.
    pub fn apply(&self, measurement: &mut Measurement) {
        let Measurement { check, gauges, .. } = measurement;
        for (part, (key, gauge)) in self.keys.iter().zip(gauges).enumerate().filter(|(_, (_, gauge))| gauge.met) {
            let baseline = key.as_ref().map(|key| self.baselines.get(key).copied().unwrap_or_default());
            let Some(doubt) = baseline.and_then(|baseline| baseline.shortfall_of(gauge.tests)) else { continue };
            gauge.doubt = Some(doubt);
            check.found += &format!("; but {doubt}");
            if (self.is_for_others)(doubt) {
                continue;
            }
            gauge.met = false;
            check.verdict = check.verdict.max(Verdict::Unmet);
            if self.lead.is_none() {
                check.value = check.value.map(|parts_met| parts_met - 1.0);
            } else if self.lead == Some(part) && doubt.is_for_a_reviewer() {
                // "No failures left" would read as the target reached.
                (check.value, check.target) = (None, None);
            }
            if doubt.is_for_a_reviewer() {
                gauge.gap = None;
            }
        }
    }
}

pub(in crate::decide) fn as_it_landed(task: &Task, exactly: bool) -> Baseline {
    let tests = task.verify.as_ref().and_then(|verify| verify.tests);
    let ran = Baseline::of(tests).ran.map(|ran| if exactly { ran } else { ran.min(1) });
    // An operator may have accepted failures beside an exit 0.
    Baseline { ran, failed: tests.map_or(0, |tests| tests.failed), ..Baseline::default() }
}

/// True unless someone has accepted that tests are gone, or may have in an earlier round.
pub fn has_kept_every_test(record: &Record) -> bool {
    record.round.number == 1 && record.round.evidence.doubts.iter().all(|doubt| doubt.kind != DoubtKind::TestCounts)
}

fn left_to_others(settings: &Settings) -> fn(Shortfall) -> bool {
    if settings.review.is_some() || settings.accepted_doubts.contains(&DoubtKind::TestCounts) {
        Shortfall::is_for_a_reviewer
    } else if settings.has_a_reviewer() {
        // An agent's own CLI may weigh which tests were removed, but not that none is reported.
        |shortfall| matches!(shortfall, Shortfall::Fewer { .. })
    } else {
        |_| false
    }
}

/// True while the tree has no work of an agent's that is still to be accepted, so that what fails there is known.
pub fn is_before_the_work(record: &Record) -> bool {
    let is_unbegun = record.round.attempts == 0 && record.lifetime.began_on.is_none();
    record.round.is_closed() || (is_unbegun && record.changes().all(|change| change.first_attempt.is_none()))
}

/// Takes one part's run for met if each test that fails is `known`. Before the work, all are.
pub fn excuse_known_failures(run: &mut Measurement, known: impl Fn(&str) -> bool) {
    let (check, [gauge]) = (&mut run.check, &mut run.gauges[..]) else { return };
    let Some(tests) = gauge.tests.filter(|tests| tests.failed > 0 && check.verdict == Verdict::Unmet) else { return };
    let Some(failing) = gauge.failing.as_ref().filter(|_| tests.passed > 0 || tests.partial) else {
        check.hint = Some("`known_failures` needs a run in which some tests pass, and each that fails is named".into());
        return;
    };
    let says = |words: &str| run.evidence.contains(words);
    let has_cargo_stopped = says("test failed, to rerun pass") && !says("target failed:") && !says("targets failed:");
    if has_cargo_stopped || says("!! stopping after ") {
        let hint = "`known_failures` needs a run that goes on after a failure: add `--no-fail-fast`, or take out `-x`";
        check.hint = Some(hint.into());
        return;
    }
    let new: Vec<_> = failing.iter().filter(|name| !known(name)).collect();
    if new.is_empty() {
        check.found += "; each of those failed before the work too";
        gauge.tests = Some(TestCounts { failed: 0, total: Some(tests.ran() + tests.skipped), ..tests });
        (gauge.met, check.verdict) = (true, Verdict::Met);
    } else {
        check.found += &format!("; new among them: {}", some_of(&new, 5));
    }
    gauge.gap = Some(new.len() as f64);
    check.value = gauge.gap;
}

/// True while no agent has touched the tests since they last stood as a person left them.
fn takes_new_baselines(record: &Record) -> bool {
    record.attempts_ever() == 0 || record.round.is_closed()
}

/// True for a plan whose `[stop]` has not been counted. Left to the end, it would be too late for a baseline.
pub(in crate::decide) fn lacks_a_baseline(record: &Record) -> bool {
    let is_missing = |key: &String| !record.lifetime.baselines.contains_key(key);
    !record.has_changes() && record.settings.counted.stop.iter().flatten().any(is_missing)
}

/// The first doubt that these parts raise.
pub fn shortfall_in(gauges: &[Gauge]) -> Option<Shortfall> {
    gauges.iter().find_map(|gauge| gauge.doubt)
}

/// Takes in a run. Gives a doubt that the attempt before it was told of, and has not lessened.
/// `has_been_worked_on` is false for a run that does not follow an attempt with a fair chance.
fn take_counts(
    baselines: &mut Baselines,
    keys: &[Option<String>],
    gauges: &[Gauge],
    has_been_worked_on: bool,
) -> Option<Shortfall> {
    let mut lasting = None;
    for (key, gauge) in keys.iter().zip(gauges) {
        let Some(key) = key else { continue };
        let baseline = baselines.entry(key.clone()).or_default();
        if gauge.doubt.is_none() {
            baseline.learn(gauge.tests);
        }
        baseline.may_rise = false;
        if let (Some(doubt), Some(earlier)) = (gauge.doubt, baseline.doubt)
            && has_been_worked_on
            && !gauge.met
            && !doubt.is_less_than(earlier)
        {
            lasting = lasting.or(Some(doubt));
        }
        baseline.doubt = gauge.doubt;
    }
    lasting
}

impl Draft {
    fn follows_a_fair_attempt(&self, lane: LaneId) -> bool {
        self.record.awaits_check(lane)
            && self.record.lanes[lane].attempt.as_ref().is_some_and(|it| it.outcome.had_its_chance())
    }

    /// `gauges` are those of `[stop]`. Gives a doubt that calls for a person.
    pub(in crate::decide) fn note_stop_counts(&mut self, gauges: &[Gauge], starts_afresh: bool) -> Option<Shortfall> {
        let has_been_worked_on = self.follows_a_fair_attempt(Own);
        if is_before_the_work(&self.record) && gauges.iter().any(|gauge| gauge.tests.is_some()) {
            self.record.lifetime.failed_before = FailedTests::of(gauges);
        }
        let Record { lifetime: Lifetime { baselines, .. }, settings, .. } = &mut self.record;
        let keys = &settings.counted.stop;
        if !starts_afresh {
            return take_counts(baselines, keys, gauges, has_been_worked_on);
        }
        for (key, gauge) in keys.iter().zip(gauges).filter_map(|(key, gauge)| Some((key.clone()?, gauge))) {
            let baseline = baselines.entry(key).or_default();
            *baseline = Baseline { failed: baseline.failed, ..Baseline::of(gauge.tests) };
        }
        None
    }

    pub(in crate::decide) fn takes_new_baselines(&self) -> bool {
        takes_new_baselines(&self.record)
    }

    /// As [`Self::note_stop_counts`], for the open change's `verify`.
    pub(in crate::decide) fn note_verify_counts(&mut self, lane: LaneId, gauges: &[Gauge]) -> Option<Shortfall> {
        let has_been_worked_on = self.follows_a_fair_attempt(lane);
        let keys = [self.record.settings.counted.verify.clone()];
        take_counts(&mut self.change_mut(lane)?.baselines, &keys, gauges, has_been_worked_on)
    }

    pub(in crate::decide) fn hold_for_counts(&mut self, lane: LaneId, doubt: Shortfall, now: Time) {
        let subject = self.record.change(lane).map(|change| change.subject.to_string()).unwrap_or_default();
        let reason = format!("the check of {subject} exits 0, but {doubt}, and a further attempt has left it so");
        self.hold(lane, BlockCause::TestCounts.because(reason), now);
    }

    /// Applies `edit` to the baselines by which the open change is judged.
    pub(in crate::decide) fn edit_baselines(&mut self, lane: LaneId, edit: impl Fn(&mut Baseline)) {
        let baselines = match &mut self.record.lanes[lane].change {
            Some(change) if change.subject != Subject::Job => &mut change.baselines,
            _ => &mut self.record.lifetime.baselines,
        };
        baselines.values_mut().for_each(edit);
    }
}

/// What a reviewer of the open change has to decide about the tests.
pub fn shortfalls_for_review(record: &Record, lane: LaneId) -> Vec<Shortfall> {
    let counted = &record.settings.counted;
    let (keys, baselines) = match record.change(lane) {
        Some(Change { subject: Subject::Task(_), baselines, .. }) => (std::slice::from_ref(&counted.verify), baselines),
        Some(Change { subject: Subject::Job, .. }) => (&counted.stop[..], &record.lifetime.baselines),
        _ => return Vec::new(),
    };
    keys.iter().flatten().filter_map(|key| baselines.get(key)?.doubt).collect()
}
