//! Whether a measurement is better or worse than an earlier one, given that numbers are noisy.
//!
//! Three things keep noise from counting as a gain. A difference has to stand out from the samples' noise. It has to
//! do so again on fresh samples, since the best of many tries is usually a lucky one. And under `revert`, each new
//! measurement of the best tree corrects what is known of it, so that neither luck nor a machine that has grown
//! slower leaves a best which nothing can beat.

use crate::model::judge::{Comparison, Gauge};
use crate::model::search::{Criterion, ENOUGH_FOR_NOISE, Samples, Score, Scores, leading_part};

/// Standard errors by which a gain has to stand out.
pub const GAIN_ERRORS: f64 = 3.0;

/// The same for a loss, which is cheap to revert, and for the sum of gains that have each been shown already.
const LOSS_ERRORS: f64 = 2.0;

/// The best's samples are those of its latest measurements: this many of them, or more to make up `LEAST_POOLED`.
const BATCHES_POOLED: usize = 4;
const LEAST_POOLED: usize = 12;

/// Rounding must not turn a gain of exactly `min_delta` into one that is too small.
const TOLERANCE: f64 = 1e-9;

/// How a measurement compares with the best. The string says why it is no gain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rank {
    Better,
    Same(&'static str),
    Worse(&'static str),
}

const NO_BETTER: Rank = Rank::Same("it is no better");
const WORSE: Rank = Rank::Worse("it is worse");
pub(in crate::decide) const BREAKS_AN_INVARIANT: Rank = Rank::Worse("a `keep` condition does not hold");

/// `gauges` and the parts of `best` are in the order of `criteria`.
pub(in crate::decide) fn rank(criteria: &[Criterion], best: &Scores, gauges: &[Gauge]) -> Rank {
    if !invariants_hold(criteria, gauges.iter().map(|gauge| gauge.met)) {
        return BREAKS_AN_INVARIANT;
    }
    // A number that was measured on broken code is no mark to beat.
    if !is_sound(criteria, best) {
        return Rank::Better;
    }
    let parts = deciding_parts(criteria).map(|part| of_part(&criteria[part], &best.parts[part], &gauges[part]));
    let weight = |rank: &Rank| match rank {
        Rank::Same(_) => 0,
        Rank::Better => 1,
        Rank::Worse(_) => 2,
    };
    parts.max_by_key(weight).unwrap_or(NO_BETTER)
}

/// The goal alone, or else every part that is no invariant.
pub(in crate::decide) fn deciding_parts(criteria: &[Criterion]) -> impl Iterator<Item = usize> {
    let lead = leading_part(criteria);
    (0..criteria.len()).filter(move |part| lead.map_or(!criteria[*part].keep, |lead| lead == *part))
}

pub(in crate::decide) fn invariants_hold(criteria: &[Criterion], met: impl Iterator<Item = bool>) -> bool {
    criteria.iter().zip(met).all(|(criterion, met)| met || !criterion.keep)
}

pub(in crate::decide) fn is_sound(criteria: &[Criterion], scores: &Scores) -> bool {
    invariants_hold(criteria, scores.parts.iter().map(|score| score.met))
}

pub(in crate::decide) fn of_part(criterion: &Criterion, best: &Score, gauge: &Gauge) -> Rank {
    let lacks_its_number = criterion.has_a_number() && gauge.batches.is_empty();
    match (best.met, gauge.met) {
        _ if lacks_its_number && best.samples.count() > 0 => Rank::Worse("it gives no number"),
        // A tool that has crashed may still print a low number.
        _ if gauge.exit_status > best.exit_status => Rank::Worse("it makes the command fail"),
        _ if criterion.is_goal() => by_number(criterion, &best.samples, &gauge.batches),
        (true, true) => NO_BETTER,
        (true, false) => WORSE,
        (false, true) => Rank::Better,
        (false, false) if criterion.has_a_number() => by_number(criterion, &best.samples, &gauge.batches),
        (false, false) => by_tests(best, gauge),
    }
}

/// Compares by the number of passed tests. Failures would mislead, since a runner that stops early may show more of
/// them the further it gets. A linter's findings decide where the tests do not.
fn by_tests(best: &Score, gauge: &Gauge) -> Rank {
    let order = match (best.tests, gauge.tests) {
        (Some(old), Some(new)) if old.is_complete() && new.is_complete() => new.passed.cmp(&old.passed),
        (Some(old), Some(new)) => old.failed.cmp(&new.failed),
        (old, new) => new.is_some().cmp(&old.is_some()),
    };
    let by_findings = || best.gap.zip(gauge.gap).map_or(order, |(old, new)| old.total_cmp(&new));
    match if best.tests == gauge.tests { by_findings() } else { order } {
        std::cmp::Ordering::Greater => Rank::Better,
        std::cmp::Ordering::Equal => NO_BETTER,
        std::cmp::Ordering::Less => WORSE,
    }
}

/// Each batch has to be a gain by itself. A loss is judged on all of them together.
fn by_number(criterion: &Criterion, best: &Samples, batches: &[Samples]) -> Rank {
    let Some(best_value) = best.median() else {
        return if batches.is_empty() { NO_BETTER } else { Rank::Better };
    };
    let all = Samples::joined(batches);
    let least = criterion.min_delta.map_or(0.0, |delta| delta.amount(best_value) * (1.0 - TOLERANCE));
    let counts = |batch: &Samples| {
        let gain = gain(criterion, best, batch);
        gain >= least && gain > noise(best, batch, GAIN_ERRORS)
    };
    match gain(criterion, best, &all) {
        _ if batches.iter().all(counts) => Rank::Better,
        gain if -gain > noise(best, &all, LOSS_ERRORS) => WORSE,
        0.0 => NO_BETTER,
        _ if batches.len() > 1 => Rank::Same("its gain did not show again"),
        gain if gain > 0.0 && gain < least => Rank::Same("its gain is less than min_delta"),
        _ => Rank::Same("the difference is within the noise"),
    }
}

/// By how much the median of `new` is better than that of `old`.
fn gain(criterion: &Criterion, old: &Samples, new: &Samples) -> f64 {
    let cost = |samples: &Samples| {
        let value = samples.median().unwrap_or_default();
        match &criterion.comparison {
            Some(Comparison::Lowest | Comparison::AtMost(_)) => value,
            Some(Comparison::Highest | Comparison::AtLeast(_)) => -value,
            other => other.as_ref().and_then(|comparison| comparison.gap(value)).unwrap_or_default(),
        }
    };
    cost(old) - cost(new)
}

/// The difference that noise could explain. A sample or two have no noise of their own, so the best's stands in.
fn noise(best: &Samples, new: &Samples, errors: f64) -> f64 {
    if new.count() >= ENOUGH_FOR_NOISE { errors * best.standard_error(new) } else { best.spread() }
}

fn differs(best: &Samples, new: &Samples) -> bool {
    let difference = best.median().zip(new.median()).map(|(best, new)| (best - new).abs());
    difference.is_none_or(|difference| difference > noise(best, new, GAIN_ERRORS))
}

/// True when a part that looks like a gain needs a further batch: a second, or a third sample where two disagree.
pub(in crate::decide) fn gain_needs_more(gauge: &Gauge) -> bool {
    let all = Samples::joined(&gauge.batches);
    gauge.batches.len() == 1 || (all.count() < ENOUGH_FOR_NOISE && !all.are_all_equal())
}

/// True when the best tree has measured differently, in too few samples to tell which measurement was luck.
pub(in crate::decide) fn correction_needs_more(best: &Score, gauge: &Gauge) -> bool {
    let all = Samples::joined(&gauge.batches);
    let is_newly_met = gauge.met && !best.met && gauge.batches.len() == 1;
    is_newly_met || (all.count() < ENOUGH_FOR_NOISE && (gauge.batches.len() > 1 || differs(&best.samples, &all)))
}

impl Score {
    /// The batch that was singled out as a gain is left out, where the fresh one is enough.
    pub(in crate::decide) fn of(gauge: &Gauge) -> Self {
        let fresh = gauge.batches.last().filter(|batch| batch.count() >= ENOUGH_FOR_NOISE);
        let samples = fresh.cloned().unwrap_or_else(|| Samples::joined(&gauge.batches));
        Self { met: gauge.met, samples, tests: gauge.tests, gap: gauge.gap, exit_status: gauge.exit_status }
    }

    /// Takes in a new measurement of the same tree. One that disagrees with the old samples replaces them.
    pub(in crate::decide) fn correct(&mut self, criterion: &Criterion, gauge: &Gauge) {
        let mut new = Self::of(gauge);
        if !differs(&self.samples, &new.samples) {
            let mut pooled = Samples::joined([&self.samples, &new.samples]).0;
            pooled.drain(..pooled.len().saturating_sub((BATCHES_POOLED * criterion.samples).max(LEAST_POOLED)));
            new.samples = Samples(pooled);
        }
        *self = new;
    }
}

/// True when `gauge` shows at least half of the gain over `best` that was `claimed`.
pub(in crate::decide) fn reproduces_gain(criterion: &Criterion, best: &Score, claimed: &Score, gauge: &Gauge) -> bool {
    let measured = Samples::joined(&gauge.batches);
    let has_numbers = [&best.samples, &claimed.samples, &measured].iter().all(|samples| samples.count() > 0);
    !has_numbers || 2.0 * gain(criterion, &best.samples, &measured) >= gain(criterion, &best.samples, &claimed.samples)
}

/// True when the goal's part, as it measures now, is better than it was at first by more than noise.
pub(in crate::decide) fn beats(criterion: &Criterion, first: &Score, gauge: &Gauge) -> bool {
    let now = Samples::joined(&gauge.batches);
    let has_begun_to_fail = gauge.exit_status > first.exit_status;
    let is_better = gain(criterion, &first.samples, &now) > noise(&first.samples, &now, LOSS_ERRORS);
    now.count() > 0 && !has_begun_to_fail && is_better
}
