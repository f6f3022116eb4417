//! The chart and the timeline as shapes for SVG, in percent, so that they fit any width without a script.

use chrono_tz::Tz;
use serde::Serialize;

use super::chart::{Chart, Point, height_of};
use super::timeline::{self, Phase, Timeline};
use super::words::{self, number};
use crate::model::Time;
use crate::model::search::rounded;

const MOST_POINTS: usize = 600;
/// Beyond this many points, a dot on each would blot out the line.
const MOST_DOTS: usize = 40;
const MOST_CROSSES: usize = 120;
const COLUMNS: usize = 200;
const MOST_BARS: usize = 150;
/// In columns.
const THINNEST_BAR: f64 = 0.3;

#[derive(Debug, Serialize)]
pub struct Plot {
    line: String,
    area: String,
    marks: Vec<Mark>,
    /// The line is the best so far, and does not join the marks.
    shows_best: bool,
    has_crosses: bool,
    has_rings: bool,
    /// A stroke through each mark, one deviation up and down.
    noise: String,
    target: Option<Tick>,
    values: Vec<Tick>,
    attempts: Vec<Tick>,
}

#[derive(Debug, Serialize)]
struct Mark {
    x: f64,
    y: f64,
    shape: Shape,
    title: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Shape {
    Dot,
    /// The attempt made no progress.
    Cross,
    /// The attempt was reverted.
    Ring,
}

#[derive(Debug, Serialize)]
struct Tick {
    at: f64,
    label: String,
}

impl Plot {
    pub fn of(chart: &Chart) -> Self {
        let (points, (low, high)) = (chart.sample(MOST_POINTS), chart.range());
        let step = round_step(high - low);
        let range = ((low / step).floor() * step, (high / step).ceil() * step);
        let attempts = (f64::from(points[0].after_attempt), f64::from(points[points.len() - 1].after_attempt));
        let x = |attempt: f64| percent(height_of(attempt, attempts));
        let y = |value: f64| percent(1.0 - height_of(value, range));
        let place = |point: &Point| Some((x(point.after_attempt.into()), y(point.value?)));

        let shows_best = points.last().is_some_and(|point| point.best.is_some());
        // The line breaks where a value is unknown.
        let runs: Vec<Vec<_>> = match shows_best {
            true => vec![steps_of_best(&points).map(|(attempt, best)| (x(attempt.into()), y(best))).collect()],
            false => points.split(|it| it.value.is_none()).map(|run| run.iter().filter_map(place).collect()).collect(),
        };
        let (mut line, mut area) = (String::new(), String::new());
        for places in runs.iter().filter(|places| !places.is_empty()) {
            let path = places.iter().map(|(x, y)| format!("{x},{y}")).collect::<Vec<_>>().join(" ");
            line += &format!("M{path}");
            area += &format!("M{},100 {path} {},100Z", places[0].0, places[places.len() - 1].0);
        }

        let (mut marks, mut noise) = (Vec::new(), String::new());
        let crosses = points.iter().filter(|point| point.progressed == Some(false)).count();
        for (index, point) in points.iter().enumerate() {
            let Some((value, (x, middle))) = point.value.zip(place(point)) else { continue };
            let shape = match point.progressed {
                _ if point.reverted => Shape::Ring,
                Some(false) if shows_best || crosses <= MOST_CROSSES => Shape::Cross,
                _ => Shape::Dot,
            };
            let ends_a_run = points.get(index + 1).is_none_or(|next| next.value.is_none());
            if shape != Shape::Dot || shows_best || points.len() <= MOST_DOTS || ends_a_run {
                marks.push(Mark { x, y: middle, shape, title: title_of(point, value) });
            }
            if let Some(deviation) = point.deviation.filter(|deviation| *deviation > 0.0) {
                let [top, bottom] = [value + deviation, value - deviation].map(|end| y(end).clamp(0.0, 100.0));
                noise += &format!("M{x},{top}V{bottom}");
            }
        }
        let ticks = |(low, high): (f64, f64), step: f64, place: &dyn Fn(f64) -> f64| {
            let multiples = (low / step - 1e-9).ceil() as i64..=(high / step + 1e-9).floor() as i64;
            multiples.map(|n| n as f64 * step).map(|value| Tick { at: place(value), label: number(value) }).collect()
        };
        let is_whole = chart.values().chain(chart.target).all(|value| value.fract() == 0.0);
        Self {
            line,
            area,
            shows_best,
            has_crosses: marks.iter().any(|mark| mark.shape == Shape::Cross),
            has_rings: marks.iter().any(|mark| mark.shape == Shape::Ring),
            noise,
            marks,
            target: chart.target.map(|target| Tick { at: y(target), label: number(target) }),
            values: ticks(range, if is_whole { step.max(1.0) } else { step }, &y),
            attempts: ticks(attempts, round_step(attempts.1 - attempts.0).max(1.0), &x),
        }
    }
}

/// The corners of a line that holds each best until the attempt that beats it.
fn steps_of_best(points: &[Point]) -> impl Iterator<Item = (u32, f64)> {
    let earlier = std::iter::once(None).chain(points.iter().map(|point| point.best));
    let corners = points.iter().zip(earlier).flat_map(|(point, earlier)| {
        [earlier.filter(|earlier| Some(*earlier) != point.best), point.best]
            .map(|best| Some((point.after_attempt, best?)))
    });
    corners.flatten()
}

fn title_of(point: &Point, value: f64) -> String {
    let noise = point.deviation.filter(|it| *it > 0.0).map(|it| format!(" ±{}", number(rounded(it, 2))));
    let fate = if point.reverted { ", reverted" } else { "" };
    format!("{}{} after attempt {}{fate}", number(value), noise.unwrap_or_default(), point.after_attempt)
}

/// One, two or five times a power of ten, which cuts `extent` into five parts at most.
fn round_step(extent: f64) -> f64 {
    let least = if extent > 0.0 { extent / 5.0 } else { 1.0 };
    let power = 10_f64.powf(least.log10().floor());
    [1.0, 2.0, 5.0].map(|factor| factor * power).into_iter().find(|step| *step >= least).unwrap_or(10.0 * power)
}

fn percent(share: f64) -> f64 {
    (share * 10_000.0).round() / 100.0
}

#[derive(Debug, Serialize)]
pub struct Lanes {
    since: String,
    until: String,
    columns: usize,
    lanes: Vec<Lane>,
}

#[derive(Debug, Serialize)]
struct Lane {
    phase: Phase,
    label: String,
    total: String,
    share: String,
    /// In a box that is `COLUMNS` wide and 10 high.
    outline: String,
}

impl Lanes {
    pub fn of(timeline: &Timeline, zone: Tz) -> Self {
        let lanes = timeline.rows().map(|(label, lane)| Lane {
            phase: lane.phase,
            label,
            total: words::seconds(lane.seconds),
            share: words::percent(lane.seconds / timeline.seconds()),
            outline: if lane.spans.len() <= MOST_BARS { bars(timeline, lane) } else { columns(timeline, lane) },
        });
        Self {
            since: words::clock(timeline.since, zone),
            until: words::clock(timeline.until, zone),
            columns: COLUMNS,
            lanes: lanes.collect(),
        }
    }
}

fn bars(timeline: &Timeline, lane: &timeline::Lane) -> String {
    let place = |time| timeline.share_at(time) * COLUMNS as f64;
    let bar = |(from, to): &(Time, Time)| {
        let (left, width) = (place(*from).min(COLUMNS as f64 - THINNEST_BAR), place(*to) - place(*from));
        format!("M{left:.2},0h{:.2}v10H{left:.2}Z", width.max(THINNEST_BAR))
    };
    lane.spans.iter().map(bar).collect()
}

/// A column is as tall as the share of its time that the phase took, so many brief spans do not add up to a wall.
fn columns(timeline: &Timeline, lane: &timeline::Lane) -> String {
    let height = |share: f64| if share > 0.0 { (share * 10.0).round().clamp(1.0, 10.0) as u8 } else { 0 };
    let heights: Vec<_> = timeline.density(lane, COLUMNS).into_iter().map(height).collect();
    let runs = heights.chunk_by(|a, b| a == b).map(|run| format!("V{}h{}", 10 - run[0], run.len()));
    format!("M0,10{}V10Z", runs.collect::<String>())
}
