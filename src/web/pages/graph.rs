//! The layout of a plan's task graph. Each task stands below all that it depends on.

use std::collections::HashMap;

use serde::Serialize;

use crate::model::plan::{Task, TaskState};
use crate::model::text::one_line;
use crate::report::words;

/// Past these a drawing says less than the table does.
const MOST_TASKS: usize = 120;
const MOST_EDGES: usize = 600;

const IN_A_ROW: usize = 6;
const NODE: (usize, usize) = (160, 32);
const GAP: usize = 18;
const GAP_BETWEEN_LEVELS: usize = 44;
const LABEL_CHARACTERS: usize = 16;

#[derive(Serialize)]
pub(super) struct Graph {
    width: usize,
    height: usize,
    node: (usize, usize),
    nodes: Vec<Node>,
    /// SVG paths.
    edges: Vec<String>,
}

#[derive(Serialize)]
struct Node {
    x: usize,
    y: usize,
    state: TaskState,
    /// Begins with a sign for the state, which must not show in its colour alone.
    label: String,
    title: String,
    path: String,
}

impl Graph {
    /// `None` for a plan that is too small or too large to be worth drawing.
    pub fn of(tasks: &[Task]) -> Option<Self> {
        let edges: usize = tasks.iter().map(|task| task.depends_on.len()).sum();
        if !(2..=MOST_TASKS).contains(&tasks.len()) || edges > MOST_EDGES {
            return None;
        }
        let (mut places, mut y) = (HashMap::new(), 1);
        let mut left: Vec<_> = tasks.iter().collect();
        while !left.is_empty() {
            let waits = |task: &&Task| task.depends_on.iter().any(|on| left.iter().any(|other| other.id == *on));
            let (later, level): (Vec<&Task>, Vec<_>) = left.iter().partition(|task| waits(task));
            if level.is_empty() {
                return None;
            }
            for row in level.chunks(IN_A_ROW) {
                let columns = (0..).map(|column| 1 + column * (NODE.0 + GAP));
                places.extend(row.iter().zip(columns).map(|(task, x)| (task.id.as_str(), (x, y))));
                y += NODE.1 + GAP;
            }
            (left, y) = (later, y + GAP_BETWEEN_LEVELS - GAP);
        }
        let edges = tasks.iter().flat_map(|task| {
            let to = places[task.id.as_str()];
            task.depends_on.iter().filter_map(|on| places.get(on.as_str())).map(move |from| edge(*from, to))
        });
        Some(Self {
            width: places.values().map(|(x, _)| x + NODE.0 + 1).max()?,
            height: y - GAP_BETWEEN_LEVELS + 1,
            node: NODE,
            edges: edges.collect(),
            nodes: tasks.iter().map(|task| node(task, places[task.id.as_str()])).collect(),
        })
    }
}

fn edge(from: (usize, usize), to: (usize, usize)) -> String {
    let (x1, y1) = (from.0 + NODE.0 / 2, from.1 + NODE.1);
    let (x2, y2) = (to.0 + NODE.0 / 2, to.1);
    let middle = (y1 + y2) / 2;
    format!("M{x1} {y1}C{x1} {middle} {x2} {middle} {x2} {y2}")
}

fn node(task: &Task, (x, y): (usize, usize)) -> Node {
    let sign = match task.state {
        TaskState::Done => '✓',
        TaskState::InProgress => '▸',
        TaskState::Blocked => '!',
        TaskState::Todo => '·',
    };
    let id = console::truncate_str(&task.id, LABEL_CHARACTERS, "…");
    let state = task.state.to_string().replace('_', " ");
    Node {
        x,
        y,
        state: task.state,
        label: format!("{sign} {id}"),
        title: format!("{}, {state}: {}", task.id, one_line(&task.title, 200)),
        path: format!("/tasks/{}", words::in_address(&task.id)),
    }
}
