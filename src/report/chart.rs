//! The measured value after each attempt, against the target.

use serde::Serialize;

use crate::model::agents::Attempt;
use crate::model::judge::{Check, Verdict};
use crate::model::plan::{Task, TaskState};
use crate::model::search::{Samples, rounded};
use crate::summary::Summary;

#[derive(Clone, Debug, Serialize)]
pub struct Chart {
    pub target: Option<f64>,
    /// The stop condition is no longer the one that the first point was measured by.
    pub condition_changed: bool,
    /// The value before the first attempt, where it is known, and then one for each ended attempt.
    pub points: Vec<Point>,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Point {
    pub after_attempt: u32,
    /// `None` where the check was broken or has yet to run.
    pub value: Option<f64>,
    pub progressed: Option<bool>,
    pub reverted: bool,
    /// The standard deviation of the value's samples.
    pub deviation: Option<f64>,
    /// The best value so far, in a job that ranks its results.
    pub best: Option<f64>,
}

impl Chart {
    /// `None` where there is no number, or no attempt has ended.
    pub(super) fn of(attempts: &[Attempt], baseline: Option<&Check>, job: &Summary, tasks: &[Task]) -> Option<Self> {
        attempts.iter().find(|attempt| !attempt.is_open())?;
        if !tasks.is_empty() {
            return Some(Self::of_plan(attempts, tasks));
        }
        let (last, search) = (job.last_check.as_ref(), job.record.round.search.as_ref());
        let first_after = |number: u32| search.filter(|it| it.since == number).and_then(|it| it.first.value);
        let is_sound = |check: &&Check| check.verdict != Verdict::Error;
        let (baseline, last) = (baseline.filter(is_sound), last.filter(is_sound));
        let start = baseline.filter(|check| check.value.is_some()).map(|check| Point {
            after_attempt: attempts[0].number - 1,
            value: check.value,
            progressed: None,
            reverted: false,
            deviation: check.deviation,
            best: first_after(attempts[0].number - 1)
                .or(check.value.filter(|_| search.is_some_and(|it| it.since < attempts[0].number))),
        });
        let mut best = start.and_then(|point| point.best);
        let points = attempts.iter().filter(|attempt| !attempt.is_open()).map(|attempt| {
            let &Attempt { number, value, progressed, reverted, deviation, .. } = attempt;
            let is_kept =
                progressed == Some(true) || (job.record.settings.reverts() && progressed.is_some() && !reverted);
            if is_kept && search.is_some_and(|it| it.since < number) {
                best = value.or(best);
            }
            let as_reported = job.best.filter(|it| it.attempt == Some(number)).map(|it| it.value);
            best = as_reported.or(first_after(number)).or(best);
            Point { after_attempt: number, value, progressed, reverted, deviation, best }
        });
        let chart = Self {
            target: last.or(baseline).and_then(|check| check.target),
            condition_changed: baseline.zip(last).is_some_and(|(first, last)| first.looked_for != last.looked_for),
            points: start.into_iter().chain(points).collect(),
        };
        let has_a_value = chart.values().next().is_some();
        has_a_value.then_some(chart)
    }

    /// Slots finish out of order, so each task counts from the attempt that finished it.
    fn of_plan(attempts: &[Attempt], tasks: &[Task]) -> Self {
        let done = tasks.iter().filter(|task| task.state == TaskState::Done);
        let mut finished_in = Vec::from_iter(done.map(|task| task.done_in.unwrap_or(0)));
        finished_in.sort_unstable();
        let point = |after_attempt: u32, progressed| {
            let value = Some(finished_in.partition_point(|number| *number <= after_attempt) as f64);
            Point { after_attempt, value, progressed, reverted: false, deviation: None, best: None }
        };
        let ended = attempts.iter().filter(|attempt| !attempt.is_open()).map(|it| point(it.number, it.progressed));
        let points = [point(attempts[0].number - 1, None)].into_iter().chain(ended).collect();
        Self { target: Some(tasks.len() as f64), condition_changed: false, points }
    }

    pub fn values(&self) -> impl DoubleEndedIterator<Item = f64> {
        self.points.iter().filter_map(|point| point.value)
    }

    /// The usual deviation of a measurement's samples, unless they agree.
    pub fn noise(&self) -> Option<f64> {
        let deviations = Samples(self.points.iter().filter_map(|point| point.deviation).collect());
        deviations.median().filter(|noise| *noise > 0.0).map(|noise| rounded(noise, 2))
    }

    /// The least and the greatest of the values and the target.
    pub fn range(&self) -> (f64, f64) {
        let widen = |(low, high): (f64, f64), value: f64| (low.min(value), high.max(value));
        self.values().chain(self.target).fold((f64::INFINITY, f64::NEG_INFINITY), widen)
    }

    /// At most `most` points, evenly spaced, with the first and the last among them.
    pub fn sample(&self, most: usize) -> Vec<Point> {
        match self.points.len() {
            points if points <= most => self.points.clone(),
            points => (0..most).map(|index| self.points[index * (points - 1) / (most - 1)]).collect(),
        }
    }
}

/// Where `value` lies in a range, from 0 to 1.
pub fn height_of(value: f64, (low, high): (f64, f64)) -> f64 {
    if high > low { (value - low) / (high - low) } else { 0.5 }
}
