//! The search for a better number: which result is the best, when to measure again, and when a goal is reached.

pub mod experiment;
pub mod noise;
pub mod ranking;

use crate::decide::Draft;
use crate::decide::search::ranking::Rank;
use crate::model::Time;
use crate::model::agents::Attempt;
use crate::model::judge::{Gauge, Measurement, Verdict};
use crate::model::record::LaneId::Own;
use crate::model::record::{Decision, Lifetime, Record};
use crate::model::search::{Criterion, Score, Scores, Search, Tried, leading_part};
use crate::model::text::count;

/// The prompt lists this many earlier attempts.
const TRIED_REMEMBERED: usize = 20;

/// The share by which the best tree's value may move before a person is told.
const NOTABLE_DRIFT: f64 = 0.15;

/// The job's search, if `gauges` are those of its `[stop]` and have something to be compared with.
pub(in crate::decide) fn search_for<'r>(record: &'r Record, gauges: &[Gauge]) -> Option<&'r Search> {
    record.round.search.as_ref().filter(|search| search.best.parts.len() == gauges.len() && !record.round.is_closed())
}

/// True when the next measurement is the one that all others are compared with. A first run is often slow, or fails,
/// for a cold cache, so that one is made twice.
pub fn needs_a_warm_up(record: &Record) -> bool {
    record.settings.lists_what_was_tried() && record.round.search.is_none() && !record.round.is_closed()
}

/// For a number that differs between two runs on one tree, in a job that has not set `samples`.
pub const SAMPLES_OF_NOISE: usize = 5;

/// True once the round's first measurement has shown that.
pub fn is_noisy(record: &Record) -> bool {
    let first = record.round.search.iter().flat_map(|search| &search.first.parts);
    first.into_iter().any(|part| !part.samples.are_all_equal())
}

/// The parts that have to be measured once more before anything follows from `gauges`.
pub fn parts_to_measure_again(record: &Record, gauges: &[Gauge]) -> Vec<usize> {
    let settings = &record.settings;
    let criteria = &settings.criteria;
    let Some(Search { best, .. }) = search_for(record, gauges) else { return Vec::new() };
    if !ranking::invariants_hold(criteria, gauges.iter().map(|gauge| gauge.met)) {
        return Vec::new();
    }
    let is_the_best_tree = settings.reverts() && record.experiment().is_none();
    let needs_more = |part: &usize| {
        let criterion = &criteria[*part];
        let best = &best.parts[*part];
        let gauge = &gauges[*part];
        match is_the_best_tree {
            _ if gauge.batches.is_empty() => false,
            true => ranking::correction_needs_more(best, gauge),
            false => ranking::of_part(criterion, best, gauge) == Rank::Better && ranking::gain_needs_more(gauge),
        }
    };
    ranking::deciding_parts(criteria).filter(needs_more).collect()
}

/// A goal has no target, so it is met once attempts have stopped gaining, if the tree is then better than at first.
/// `parts` are the measurements of the condition's parts.
pub fn judge_goal(record: &Record, parts: &mut [Measurement]) {
    let criteria = &record.settings.criteria;
    let goal = if has_levelled_off(record) { criteria.iter().position(Criterion::is_goal) } else { None };
    let Some((part, search)) = goal.zip(record.round.search.as_ref()) else { return };
    let Measurement { check, gauges, .. } = &mut parts[part];
    let (Some(first), Verdict::Met | Verdict::Unmet) = (search.first.value, check.verdict) else { return };
    if search.gains > 0 && ranking::beats(&criteria[part], &search.first.parts[part], &gauges[0]) {
        (check.verdict, gauges[0].met) = (Verdict::Met, true);
        check.found += &format!(", from {first} at first, and no gain in {}", count(record.stalls(), "attempt"));
    } else {
        check.found += &format!(", which does not beat the first value, {first}");
    }
    let has_lost_the_best = !record.settings.reverts()
        && matches!(ranking::of_part(&criteria[part], &search.best.parts[part], &gauges[0]), Rank::Worse(_));
    if let Some(best) = search.best.value
        && has_lost_the_best
    {
        check.hint = Some(format!("the best was {best}; `loopctl recover --best` returns to it").into());
    }
}

fn has_levelled_off(record: &Record) -> bool {
    let is_judging = record.awaits_check(Own) || record.experiment().is_some();
    record.settings.has_goal() && record.stalls() >= record.settings.limits.max_stalled && !is_judging
}

pub(in crate::decide) fn scores_of(criteria: &[Criterion], measurement: &Measurement) -> Scores {
    let mut scores = Scores { value: None, parts: measurement.gauges.iter().map(Score::of).collect() };
    scores.set_value(criteria, measurement);
    scores
}

impl Scores {
    fn set_value(&mut self, criteria: &[Criterion], measurement: &Measurement) {
        let lead = leading_part(criteria).and_then(|part| self.parts[part].samples.median());
        self.value = lead.or(measurement.check.value);
    }
}

impl Draft {
    /// Takes in a measurement that is no experiment's. `None` for a job that does not rank its results.
    pub(in crate::decide) fn rank(&mut self, measurement: &Measurement) -> Option<Rank> {
        let (record, gauges) = (&self.record, &measurement.gauges);
        let criteria = record.settings.criteria.clone();
        if criteria.len() != gauges.len() || (record.settings.plan.is_some() && !self.board.is_done()) {
            return None;
        }
        let mut scores = scores_of(&criteria, measurement);
        let Some(Search { best, .. }) = search_for(record, gauges) else {
            self.begin_search(scores);
            return Some(Rank::Same("it is the first"));
        };
        if record.settings.reverts() {
            self.correct_best(&criteria, measurement);
            return Some(Rank::Same("it is the best"));
        }
        let mut rank = ranking::rank(&criteria, best, gauges);
        // Without `revert` no part has to wait for the others: each one's best is progress.
        if rank != ranking::BREAKS_AN_INVARIANT && ranking::is_sound(&criteria, best) {
            for part in ranking::deciding_parts(&criteria) {
                match ranking::of_part(&criteria[part], &best.parts[part], &gauges[part]) {
                    Rank::Better => rank = Rank::Better,
                    _ => scores.parts[part] = best.parts[part].clone(),
                }
            }
        }
        if rank == Rank::Better {
            self.take_as_best(scores);
        }
        Some(rank)
    }

    /// The same tree should measure the same. A revert cannot undo what an attempt did to ignored files or elsewhere.
    pub(in crate::decide) fn note_drift(&mut self, measurement: &Measurement, now: Time) {
        let Record { settings, .. } = &self.record;
        let search = search_for(&self.record, &measurement.gauges);
        let Some((was, is)) = search.and_then(|it| it.best.value).zip(scores_of(&settings.criteria, measurement).value)
        else {
            return;
        };
        if settings.reverts() && settings.has_goal() && (is - was).abs() > was.abs() * NOTABLE_DRIFT {
            let note = format!(
                "the best tree measured {was}, and now measures {is}: the number is noisy, or depends on something that \
                 a revert does not restore, such as an ignored or large file, one outside workdir, or the machine's load"
            );
            self.log(Decision::Note, note, now);
        }
    }

    /// For a measurement that is not recorded. It is compared with nothing, so a goal is unmet.
    pub fn forget_search(&mut self) {
        self.record.round.search = None;
    }

    fn begin_search(&mut self, scores: Scores) {
        self.record.round.search = Some(Search {
            first: scores.clone(),
            best: scores,
            since: self.record.attempts_ever(),
            ..Search::default()
        });
        self.record.round.progress.best_after = Some(self.record.attempts_ever());
    }

    pub(in crate::decide) fn take_as_best(&mut self, scores: Scores) {
        let Record { round, settings, .. } = &mut self.record;
        match round.search.as_mut().filter(|search| ranking::is_sound(&settings.criteria, &search.best)) {
            Some(search) => {
                (search.best, search.gains, search.kept_since_best) = (scores, search.gains + 1, None);
                self.record.round.progress.best_after = Some(self.record.attempts_ever());
            }
            // The first result that keeps the invariants is the one to beat.
            None => self.begin_search(scores),
        }
    }

    /// Between experiments, the work folder holds the best tree, or what a person has made of it.
    fn correct_best(&mut self, criteria: &[Criterion], measurement: &Measurement) {
        let Some(search) = self.record.round.search.as_mut() else { return };
        // Otherwise a flaky invariant would make any next attempt look like its repair.
        let holds = ranking::invariants_hold(criteria, measurement.gauges.iter().map(|gauge| gauge.met));
        if !holds && ranking::is_sound(criteria, &search.best) {
            return;
        }
        for ((score, criterion), gauge) in search.best.parts.iter_mut().zip(criteria).zip(&measurement.gauges) {
            score.correct(criterion, gauge);
        }
        search.best.set_value(criteria, measurement);
        if search.gains == 0 && search.kept_since_best.is_none() {
            search.first = search.best.clone();
        }
    }

    /// Adds the last attempt to what the next prompts list.
    pub(in crate::decide) fn note_tried(&mut self, result: String) {
        let Record { lanes, lifetime: Lifetime { tried, .. }, .. } = &mut self.record;
        let Some(Attempt { number, summary, value, outcome, .. }) = &lanes[Own].attempt else { return };
        // An attempt that was cut short says nothing against its idea.
        if outcome.had_its_chance() || summary.is_some() {
            tried.push(Tried { attempt: *number, summary: summary.clone(), value: *value, result: result.into() });
            tried.drain(..tried.len().saturating_sub(TRIED_REMEMBERED));
        }
    }

    /// Has the goal measured once more when the search has just levelled off, since the last measurement was made
    /// before that was known.
    pub(in crate::decide) fn measure_a_levelled_goal(&mut self) {
        if self.record.settings.has_goal() && self.record.stalls() >= self.record.settings.limits.max_stalled {
            self.wake.forget_check();
            self.record.next.set_step(self.record.checked_at());
        }
    }

    /// Allows one more attempt after a finding. A goal is met only once the job has used up its stalled attempts, so
    /// the finding would otherwise never reach the agent.
    pub(in crate::decide) fn allow_an_attempt_at_findings(&mut self) {
        let Record { lanes, settings, .. } = &mut self.record;
        if settings.has_goal() && !settings.reverts() {
            lanes[Own].stalls = lanes[Own].stalls.min(settings.limits.max_stalled.saturating_sub(1));
        }
    }
}
