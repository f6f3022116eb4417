//! Whether an attempt brought the job nearer to done.

use crate::decide::search::ranking::{self, Rank};
use crate::decide::{Checked, Draft};
use crate::model::agents::{Attempt, Role};
use crate::model::judge::{Check, Gauge, Measurement, Verdict};
use crate::model::record::LaneId::{self, Own};
use crate::model::record::{Lane, Mark, Record};
use crate::model::text::count;
use crate::model::{Time, after};

/// How many recent trees are kept to notice a repeat. A longer cycle goes unnoticed, and only the cap ends it.
const TREES_REMEMBERED: usize = 128;

/// Attempts without progress after which the prompt asks for another approach and `[escalate]` takes over.
const STALLS_BEFORE_ESCALATION: u32 = 2;

/// How many attempts must have been judged before a warning about the pace is given.
const PACE_SAMPLE: u32 = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::decide) enum Headway {
    Made,
    None,
    /// Nobody can tell.
    Unknown,
}

/// Whether the numbers are too coarse to show progress, so that the working tree has to.
pub fn needs_tree(record: &Record, measurement: &Measurement) -> bool {
    let first_gap = |part: usize, gauge: &Gauge| {
        record.round.progress.marks.get(part).and_then(|mark| mark.first_gap).or(gauge.gap)
    };
    let coarse =
        |(part, gauge): (usize, &Gauge)| !gauge.met && (gauge.gap.is_none() || first_gap(part, gauge) == Some(1.0));
    let is_coarse = !record.settings.lists_what_was_tried() && measurement.gauges.iter().enumerate().any(coarse);
    measurement.check.verdict == Verdict::Unmet && is_coarse
}

pub fn is_stalling(record: &Record, lane: LaneId) -> bool {
    record.lanes[lane].stalls >= STALLS_BEFORE_ESCALATION
}

/// A warning, if the progress so far is too slow to reach the target within the cap.
pub fn pace_warning(record: &Record) -> Option<String> {
    let round = &record.round;
    let left = record.max_iterations().saturating_sub(round.attempts);
    let judged = round.attempts.saturating_sub(u32::from(record.awaits_check(Own) || record.open_attempt().is_some()));
    if record.state().has_ended() || judged < PACE_SAMPLE {
        return None;
    }
    round.progress.marks.iter().find_map(|mark| {
        let (first, best) = (mark.first_gap.filter(|gap| *gap != 1.0)?, mark.best_gap.filter(|gap| *gap > 0.0)?);
        let needed = (best / ((first - best) / f64::from(judged))).ceil();
        let left = left + (round.attempts - judged);
        (needed > f64::from(left)).then(|| match needed.is_finite() {
            true => format!("at this pace the target needs about {needed} more attempts, and the cap leaves {left}"),
            false => format!("at this pace the target is never reached: no gain in {}", count(judged, "attempt")),
        })
    })
}

/// A warning, if fewer tests run than when the round began. Deleting a test is the easiest way to make a suite pass.
pub fn lost_tests(record: &Record) -> Option<String> {
    let first = record.round.progress.first_tests.filter(|tests| tests.is_complete())?.ran();
    let last = record.round.progress.last_tests.filter(|tests| tests.is_complete())?.ran();
    (last < first).then(|| format!("the number of tests fell from {first} to {last}"))
}

impl Mark {
    /// Takes in a reading, and says whether it is the best of the round.
    fn improve(&mut self, gauge: &Gauge) -> bool {
        let passed = gauge.tests.map(|tests| tests.passed);
        // A suite that no longer loads has one failure, where it had many.
        let has_lost_passes = passed.is_some() && passed < self.most_passed;
        let nearer = !has_lost_passes && gauge.gap.is_some_and(|gap| self.best_gap.is_none_or(|best| gap < best));
        let improved = nearer || passed > self.most_passed || (gauge.met && !self.was_met);
        if nearer {
            self.best_gap = gauge.gap;
        }
        self.first_gap = self.first_gap.or(gauge.gap);
        self.most_passed = self.most_passed.max(passed);
        self.was_met |= gauge.met;
        improved
    }
}

impl Draft {
    /// True when an unmet condition does not count yet, since the last attempt's result may still arrive.
    pub(in crate::decide) fn defer_until_settled(&mut self, measurement: &Measurement, now: Time) -> bool {
        let record = &mut self.record;
        let ended_at = record.last(Role::Work).and_then(|attempt| attempt.ended_at);
        let settled_at = ended_at.zip(record.settings.settle).map(|(ended_at, settle)| after(ended_at, settle));
        let is_early = record.awaits_check(Own) && settled_at.is_some_and(|at| at > now);
        if measurement.check.verdict != Verdict::Unmet || !is_early {
            return false;
        }
        record.next.set_step(settled_at);
        self.wake.deferred = true;
        true
    }

    /// Updates the round's best marks from a verdict, and says whether the last attempt made progress.
    pub(in crate::decide) fn assess_progress(&mut self, measurement: &Measurement, checked: &Checked) -> Headway {
        let tree = checked.after.fingerprint();
        let repeated_error = self.repeats_its_error();
        let rank = self.rank(measurement);
        let record = &mut self.record;
        let coarse = needs_tree(record, measurement);
        let uncommitted =
            |attempt: &Attempt| record.settings.git.require_commit && attempt.head_before == attempt.head_after;
        let uncommitted = record.last(Role::Work).is_some_and(uncommitted);
        let attempts_ever = record.attempts_ever();
        let round = &mut record.round;
        let has_baseline = round.progress.marks.len() == measurement.gauges.len();
        if !has_baseline {
            round.progress.marks = vec![Mark::default(); measurement.gauges.len()];
            round.progress.first_value = measurement.check.value;
        }
        let no_longer_loads =
            |(mark, gauge): (&Mark, &Gauge)| gauge.tests.is_some_and(|it| it.passed == 0) && mark.most_passed > Some(0);
        let has_broken_the_suite = round.progress.marks.iter().zip(&measurement.gauges).any(no_longer_loads);
        let marks = round.progress.marks.iter_mut().zip(&measurement.gauges);
        let improved = marks.fold(false, |any, (mark, gauge)| mark.improve(gauge) | any);
        if rank.is_none() && (improved || !has_baseline) {
            round.progress.best_after = Some(attempts_ever);
        }
        let improved = rank.map_or(improved, |rank| rank == Rank::Better);
        // What the check itself has written, such as a report with the time in it, is no progress.
        let has_left_a_known_tree = checked.before.fingerprint().is_some_and(|it| round.progress.trees.contains(it));
        let new_tree = tree.filter(|tree| coarse && !round.progress.trees.contains(tree));
        round.progress.trees.extend(new_tree.cloned());
        round.progress.trees.drain(..round.progress.trees.len().saturating_sub(TREES_REMEMBERED));
        let tests = measurement.gauges.iter().find_map(|gauge| gauge.tests);
        round.progress.first_tests = round.progress.first_tests.or(tests);
        round.progress.last_tests = tests.or(round.progress.last_tests);

        let progressed = match measurement.check.is_met() {
            true => Headway::Made,
            false if uncommitted || has_broken_the_suite || rank == Some(ranking::BREAKS_AN_INVARIANT) => Headway::None,
            false if !has_baseline => Headway::Unknown,
            false if improved || (new_tree.is_some() && !has_left_a_known_tree) => Headway::Made,
            false if coarse && tree.is_none() && !repeated_error => Headway::Unknown,
            false => Headway::None,
        };
        // Late results and other people's work end a stall too, though no attempt is credited with them.
        if improved && has_baseline && !record.awaits_check(Own) {
            record.lanes[Own].stalls = 0;
        }
        progressed
    }

    pub(in crate::decide) fn repeats_its_error(&self) -> bool {
        let Lane { attempt, previous_error, .. } = &self.record.lanes[Own];
        previous_error.is_some() && attempt.as_ref().is_some_and(|attempt| attempt.error == *previous_error)
    }

    /// Records what the check after the last attempt measured.
    pub(in crate::decide) fn note_value(&mut self, check: &Check) {
        self.edit_last_attempt(Own, |attempt| (attempt.value, attempt.deviation) = (check.value, check.deviation));
    }

    /// Records whether the lane's last attempt made progress.
    pub(in crate::decide) fn record_progress(&mut self, lane: LaneId, headway: Headway) {
        let Lane { attempt: Some(attempt), stalls, .. } = &mut self.record.lanes[lane] else { return };
        match headway {
            Headway::None | Headway::Unknown if !attempt.outcome.had_its_chance() => {}
            Headway::None => *stalls += 1,
            Headway::Made | Headway::Unknown => *stalls = 0,
        }
        self.record.round.progress.attempts += u32::from(headway == Headway::Made);
        let progressed = (headway != Headway::Unknown).then_some(headway == Headway::Made);
        self.edit_last_attempt(lane, |attempt| attempt.progressed = progressed);
        self.measure_a_levelled_goal();
    }
}
