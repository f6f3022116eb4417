//! Where the time went: each moment of a round belongs to exactly one phase.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::model::agents::{Attempt, Outcome, Role};
use crate::model::judge::Verdict;
use crate::model::record::{Decision, Entry};
use crate::model::{Time, between};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Progress,
    NoProgress,
    /// An attempt that is running, or that no check could judge.
    Unjudged,
    Review,
    /// From an attempt's start until it was found lost: nobody knows when its agent stopped.
    Lost,
    Backoff,
    UsageLimit,
    BrokenCheck,
    /// Paused or ended, until someone resumed it.
    Halted,
    /// Checks, the schedule, a daily limit, or no scheduler running.
    Between,
}

impl Phase {
    pub fn label(self) -> &'static str {
        match self {
            Self::Progress => "Work, with progress",
            Self::NoProgress => "Work, no progress",
            Self::Unjudged => "Work, not judged",
            Self::Review => "Review",
            Self::Lost => "Supervisor gone",
            Self::Backoff => "Backoff",
            Self::UsageLimit => "Usage limit",
            Self::BrokenCheck => "Broken check",
            Self::Halted => "Waiting for a person",
            Self::Between => "Between attempts",
        }
    }

    pub fn is_work(self) -> bool {
        self <= Self::Review
    }

    fn of(attempt: &Attempt) -> Self {
        match (attempt.role, attempt.progressed) {
            _ if attempt.outcome == Outcome::Lost => Self::Lost,
            (Role::Review, _) => Self::Review,
            (_, Some(true)) => Self::Progress,
            (_, Some(false)) => Self::NoProgress,
            (_, None) => Self::Unjudged,
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Timeline {
    pub since: Time,
    pub until: Time,
    pub lanes: Vec<Lane>,
    /// Empty unless tasks ran side by side. These overlap, where the lanes do not.
    pub slots: Vec<SlotLane>,
}

#[derive(Clone, Debug, Serialize)]
pub struct SlotLane {
    pub slot: u32,
    #[serde(flatten)]
    pub lane: Lane,
}

#[derive(Clone, Debug, Serialize)]
pub struct Lane {
    pub phase: Phase,
    pub seconds: f64,
    pub spans: Vec<(Time, Time)>,
}

impl Lane {
    fn of(phase: Phase, spans: Vec<(Time, Time)>) -> Self {
        let total: std::time::Duration = spans.iter().map(|(from, to)| between(*from, *to)).sum();
        Self { phase, seconds: total.as_secs_f64(), spans }
    }
}

/// Several may hold at once, as when a job is paused during an attempt; the first one set names the phase.
#[derive(Clone, Copy)]
enum Layer {
    Agent,
    Halt,
    Retry,
    Check,
}

type Turn = (Time, Layer, Option<Phase>);

impl Timeline {
    /// `attempts` are in the order of their starts. `None` when no time has passed.
    pub(super) fn of(attempts: &[&Attempt], entries: &[Entry], since: Time, until: Time) -> Option<Self> {
        // An agent that is being stopped outlasts its job's end.
        let until = attempts.iter().filter_map(|attempt| attempt.ended_at).fold(until, Time::max);
        let mut turns: Vec<_> = attempts.iter().flat_map(|attempt| turns_of_attempt(attempt)).collect();
        turns.extend(turns_of_agents(attempts));
        turns.extend(entries.iter().flat_map(turns_of_entry));
        turns.sort_by_key(|(at, ..)| *at);

        let mut spans: BTreeMap<Phase, Vec<(Time, Time)>> = BTreeMap::new();
        let (mut layers, mut from) = ([None; 4], since);
        for (at, layer, phase) in turns.into_iter().chain([(until, Layer::Agent, None)]) {
            let to = at.clamp(from, until.max(from));
            if to > from {
                let lane = spans.entry(layers.into_iter().flatten().next().unwrap_or(Phase::Between)).or_default();
                match lane.last_mut().filter(|(_, end)| *end == from) {
                    Some((_, end)) => *end = to,
                    None => lane.push((from, to)),
                }
            }
            (layers[layer as usize], from) = (phase, to);
        }
        let lanes = spans.into_iter().map(|(phase, spans)| Lane::of(phase, spans)).collect();
        (until > since).then(|| Self { since, until, lanes, slots: slots_of(attempts, since, until) })
    }

    /// Each lane with its label: the phases, and then the slots.
    pub fn rows(&self) -> impl Iterator<Item = (String, &Lane)> {
        let phases = self.lanes.iter().map(|lane| (lane.phase.label().to_owned(), lane));
        phases.chain(self.slots.iter().map(|it| (format!("Slot {}", it.slot), &it.lane)))
    }

    pub fn seconds(&self) -> f64 {
        between(self.since, self.until).as_secs_f64()
    }

    /// Where `time` lies, from 0 to 1.
    pub fn share_at(&self, time: Time) -> f64 {
        between(self.since, time).as_secs_f64() / self.seconds()
    }

    /// How much of each of `columns` equal stretches of time the lane fills, from 0 to 1.
    pub fn density(&self, lane: &Lane, columns: usize) -> Vec<f64> {
        let place = |time| self.share_at(time) * columns as f64;
        let mut filled = vec![0.0; columns];
        for (from, to) in lane.spans.iter().map(|(from, to)| (place(*from), place(*to))) {
            for (column, share) in filled.iter_mut().enumerate().take(to.ceil() as usize).skip(from as usize) {
                *share += to.min(column as f64 + 1.0) - from.max(column as f64);
            }
        }
        filled
    }
}

/// While several agents run, the time goes to the one whose phase is listed first.
fn turns_of_agents(attempts: &[&Attempt]) -> Vec<Turn> {
    let starts = attempts.iter().map(|attempt| (attempt.started_at, Phase::of(attempt), 1));
    let ends = attempts.iter().filter_map(|attempt| Some((attempt.ended_at?, Phase::of(attempt), -1)));
    let mut changes: Vec<_> = starts.chain(ends).collect();
    changes.sort_by_key(|(at, ..)| *at);
    let mut running = BTreeMap::<Phase, i32>::new();
    let turn = |(at, phase, change)| {
        *running.entry(phase).or_default() += change;
        (at, Layer::Agent, running.iter().find(|(_, agents)| **agents > 0).map(|(phase, _)| *phase))
    };
    changes.into_iter().map(turn).collect()
}

/// One row for each slot, with the attempts and reviews that ran in it.
fn slots_of(attempts: &[&Attempt], since: Time, until: Time) -> Vec<SlotLane> {
    let mut slots = BTreeMap::<u32, Vec<_>>::new();
    for (slot, attempt) in attempts.iter().filter_map(|attempt| Some((attempt.slot?, attempt))) {
        slots.entry(slot).or_default().push((attempt.started_at.max(since), attempt.ended_at.unwrap_or(until)));
    }
    slots.into_iter().map(|(slot, spans)| SlotLane { slot, lane: Lane::of(Phase::Unjudged, spans) }).collect()
}

fn turns_of_attempt(attempt: &Attempt) -> Vec<Turn> {
    let start = attempt.started_at;
    let mut turns = vec![(start, Layer::Retry, None), (start, Layer::Check, None)];
    if let Some((end, retry)) = attempt.ended_at.zip(attempt.retry_at) {
        let wait = if attempt.outcome == Outcome::Limited { Phase::UsageLimit } else { Phase::Backoff };
        turns.extend([(end, Layer::Retry, Some(wait)), (retry, Layer::Retry, None)]);
    }
    turns
}

fn turns_of_entry(entry: &Entry) -> Vec<Turn> {
    use Decision::{Approved, Blocked, Exhausted, Paused, Reopened, Resumed, Stopped, Stuck};
    match (entry.decision, &entry.check) {
        (Paused | Exhausted | Stuck | Blocked | Stopped, _) => {
            vec![(entry.at, Layer::Halt, Some(Phase::Halted))]
        }
        (Resumed | Reopened, _) => [Layer::Halt, Layer::Retry, Layer::Check].map(|it| (entry.at, it, None)).into(),
        (Approved, _) => vec![(entry.at, Layer::Halt, None)],
        (_, Some(check)) => {
            vec![(entry.at, Layer::Check, (check.verdict == Verdict::Error).then_some(Phase::BrokenCheck))]
        }
        (_, None) => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(second: i64) -> Time {
        Time::from_timestamp(second, 0).unwrap()
    }

    fn attempt(from: i64, to: i64, progressed: bool) -> Attempt {
        let (started_at, ended_at, progressed) = (at(from), Some(at(to)), Some(progressed));
        Attempt { outcome: Outcome::Ok, started_at, ended_at, progressed, ..Attempt::default() }
    }

    fn entry(second: i64, decision: Decision) -> Entry {
        let (reason, actor) = Default::default();
        Entry { at: at(second), round: 1, decision, reason, actor, attempt: None, check: None }
    }

    fn seconds(timeline: &Timeline) -> Vec<(Phase, f64)> {
        timeline.lanes.iter().map(|lane| (lane.phase, lane.seconds)).collect()
    }

    #[test]
    fn a_pause_counts_from_the_end_of_the_attempt_that_it_fell_in() {
        let entries = [entry(5, Decision::Paused), entry(50, Decision::Resumed)];
        let timeline = Timeline::of(&[&attempt(0, 10, true)], &entries, at(0), at(60)).unwrap();
        assert_eq!(seconds(&timeline), [(Phase::Progress, 10.0), (Phase::Halted, 40.0), (Phase::Between, 10.0)]);
    }

    #[test]
    fn agents_that_overlap_fill_each_moment_once_and_each_slot_has_its_own_row() {
        let in_slot = |slot, attempt| Attempt { slot: Some(slot), ..attempt };
        let attempts = [&in_slot(0, attempt(0, 30, false)), &in_slot(1, attempt(5, 10, true))];
        let timeline = Timeline::of(&attempts, &[], at(0), at(30)).unwrap();
        assert_eq!(seconds(&timeline), [(Phase::Progress, 5.0), (Phase::NoProgress, 25.0)]);
        assert_eq!(Vec::from_iter(timeline.slots.iter().map(|it| it.lane.seconds)), [30.0, 5.0]);
    }

    #[test]
    fn a_wait_counts_only_as_far_as_it_has_lasted() {
        let limited = Attempt { outcome: Outcome::Limited, retry_at: Some(at(9000)), ..attempt(0, 10, false) };
        let timeline = Timeline::of(&[&limited], &[], at(0), at(40)).unwrap();
        assert_eq!(seconds(&timeline), [(Phase::NoProgress, 10.0), (Phase::UsageLimit, 30.0)]);
        assert_eq!(timeline.density(&timeline.lanes[1], 2), [0.5, 1.0]);
    }
}
