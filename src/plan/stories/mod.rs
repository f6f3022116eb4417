//! A JSON list of stories: a `prd.json`, a feature list or Taskmaster's `tasks.json`.
//!
//! Models write most of these files, so their keys vary. One tolerant reader takes them all.

mod entry;
mod lists;

use std::collections::{HashMap, HashSet};

use self::entry::{Entry, Progress, StateField};
pub(super) use self::lists::{tag_file, tag_of};

use super::{identity, json_edit, size};
use crate::model::TaskId;
use crate::model::plan::{Board, PlannedTask, TaskState};

/// An entry of the file that is work.
struct Story<'t> {
    id: String,
    /// The phase that it is in, by its place and its name.
    phase: (usize, String),
    entry: Entry<'t>,
}

/// The stories, and the ids of the entries that are cancelled or deferred.
fn stories<'t>(text: &'t str, tag: &str, known: &Board) -> Result<(Vec<Story<'t>>, HashSet<String>), String> {
    let phases = lists::phases(text, tag)?;
    size::check_tasks(phases.iter().map(|phase| phase.entries.len()).sum())?;
    let (mut stories, mut left_alone) = (Vec::new(), HashSet::new());
    for (place, phase) in phases.into_iter().enumerate() {
        for raw in phase.entries {
            let line = || text[..raw.get().as_ptr().addr() - text.as_ptr().addr()].matches('\n').count() + 1;
            let entry = Entry::read(raw.get()).map_err(|cause| format!("the entry at line {} {cause}", line()))?;
            match entry.progress {
                Progress::LeftAlone => left_alone.extend(entry.id),
                _ => stories.push(Story { id: String::new(), phase: (place, phase.name.clone()), entry }),
            }
        }
    }
    let unnamed = stories.iter().filter(|story| story.entry.id.is_none());
    let unnamed: Vec<_> = unnamed.map(|story| (story.entry.title.as_str(), story.phase.1.clone())).collect();
    let mut made_up = identity::assign(&unnamed, known).into_iter();
    for story in &mut stories {
        story.id = story.entry.id.clone().or_else(|| Some(made_up.next()?.to_string())).unwrap_or_default();
    }
    Ok((stories, left_alone))
}

pub(super) fn tasks(text: &str, tag: &str, known: &Board) -> Result<Vec<PlannedTask>, String> {
    let (stories, left_alone) = stories(text, tag, known)?;
    if stories.is_empty() {
        return Err("it has no tasks, or only cancelled and deferred ones; add one to its list".into());
    }
    let ids: HashSet<_> = stories.iter().map(|story| story.id.as_str()).collect();
    // Subtasks are part of their task, so to wait for `3.1` is to wait for `3`.
    let task_of = |on: &String| match on.rsplit_once('.') {
        Some((task, _)) if !ids.contains(on.as_str()) && (ids.contains(task) || left_alone.contains(task)) => {
            task.into()
        }
        _ => on.clone(),
    };
    let (mut tasks, mut dependencies) = (Vec::new(), 0);
    let mut earlier_phase: &[Story] = &[];
    for phase in stories.chunk_by(|a, b| a.phase.0 == b.phase.0) {
        for Story { id, phase: (_, part_of), entry } in phase {
            let stated = entry.depends_on.iter().map(task_of).filter(|on| !left_alone.contains(on));
            let mut seen = HashSet::new();
            let waits_for = stated.chain(earlier_phase.iter().map(|story| story.id.clone()));
            let depends_on: Vec<_> = waits_for.filter(|on| seen.insert(on.clone())).collect();
            dependencies += depends_on.len();
            size::check_dependencies(dependencies)?;
            let context = if part_of.is_empty() { String::new() } else { format!("Part of: {part_of}\n\n") };
            tasks.push(PlannedTask {
                id: id.as_str().into(),
                title: entry.title.clone(),
                part_of: part_of.clone(),
                spec: context + &entry.text,
                priority: entry.priority,
                depends_on: depends_on.into_iter().map(TaskId::from).collect(),
                claimed: match entry.progress {
                    Progress::Done => TaskState::Done,
                    Progress::Blocked => TaskState::Blocked,
                    Progress::Open | Progress::LeftAlone => TaskState::Todo,
                },
            });
        }
        earlier_phase = phase;
    }
    Ok(tasks)
}

pub(super) fn mark(text: &str, tag: &str, board: &Board) -> Result<String, String> {
    let (stories, _) = stories(text, tag, board)?;
    let done: HashMap<_, _> = board.in_state(TaskState::Done).map(|task| (task.id.as_str(), task)).collect();
    let own_word =
        |wanted: fn(&Entry) -> bool| stories.iter().find_map(|it| it.entry.status().filter(|_| wanted(&it.entry)));
    let done_word = own_word(|entry| entry.progress == Progress::Done).unwrap_or("done");
    let open_word = own_word(|entry| entry.is_untouched()).unwrap_or("pending");
    let usual_field =
        stories.iter().find_map(|story| story.entry.field.clone()).unwrap_or(StateField::Flag("passes".into()));

    let mut edits = Vec::new();
    for Story { id, entry, .. } in &stories {
        let task = done.get(id.as_str());
        let finished_here = task.is_some_and(|task| !task.done_before);
        let subtasks = entry.subtasks.iter().filter(|it| finished_here && it.progress != Progress::LeftAlone);
        let subtasks = subtasks.filter(|subtask| subtask.field.is_some());
        for entry in subtasks.chain([entry]).filter(|entry| (entry.progress == Progress::Done) != task.is_some()) {
            let (key, value) = match entry.field.as_ref().unwrap_or(&usual_field) {
                StateField::Flag(key) => (key, serde_json::json!(task.is_some())),
                StateField::Word(key, _) => {
                    (key, serde_json::json!(if task.is_some() { done_word } else { open_word }))
                }
            };
            edits.push(json_edit::set(text, entry.raw, key, &value.to_string())?);
        }
    }
    Ok(json_edit::apply(text, edits))
}
