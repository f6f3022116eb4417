//! A plan's tasks, each with the evidence for its state.

use std::collections::HashSet;
use std::ops::Range;

use super::Detail;
use super::table::{Cell, Note, Table};
use super::words::{self, number};
use crate::model::TaskId;
use crate::model::agents::Role;
use crate::model::plan::{Task, TaskState};
use crate::model::text::{head, one_line, tail};

const LINE_BYTES: usize = 200;
const DETAIL_BYTES: usize = 3000;
const LISTED: usize = 5;

/// Blocked tasks come first, then the one in progress, then the others in the plan's order.
pub fn table(tasks: &[Task], shown: Range<usize>, detail: Detail) -> Table {
    let mut ordered: Vec<_> = tasks.iter().collect();
    ordered.sort_by_key(|task| (task.state != TaskState::Blocked, task.state != TaskState::InProgress));
    let rows = ordered.into_iter().skip(shown.start).map(|task| row(task, detail));
    let header = vec!["Task", "State", "Attempts", if detail == Detail::Full { "Title and evidence" } else { "Title" }];
    Table { id: "tasks", title: "Tasks", lead: Some(lead(tasks)), header, ..Table::default() }.filled(rows, shown.len())
}

/// The hashes of the commits that were taken out of the tree with a blocked task.
pub(super) fn shelved_commits(tasks: &[Task]) -> HashSet<&str> {
    let shelved = tasks.iter().filter(|task| task.state == TaskState::Blocked && task.saved_as.is_some());
    shelved.flat_map(|task| &task.commits).map(|commit| hash_and_subject(commit).0).collect()
}

fn hash_and_subject(commit: &str) -> (&str, &str) {
    commit.split_once(' ').unwrap_or((commit, ""))
}

fn lead(tasks: &[Task]) -> String {
    let those = |holds: fn(&Task) -> bool| tasks.iter().filter(|task| holds(task)).count() as f64;
    let remarks = [
        (those(|task| task.state == TaskState::Skipped), "skipped"),
        (those(|task| task.state == TaskState::Done && task.done_before), "done before the job began"),
        (those(|task| task.state == TaskState::Done && task.weakly_verified), "weakly verified"),
        (those(|task| task.state == TaskState::Blocked), "blocked"),
    ];
    let remarks = remarks.into_iter().filter(|(tasks, _)| *tasks > 0.0);
    let remarks: String = remarks.map(|(tasks, remark)| format!("; {} {remark}", number(tasks))).collect();
    format!("{} of {} done{remarks}.", number(those(|task| task.state == TaskState::Done)), number(tasks.len() as f64))
}

fn row(task: &Task, detail: Detail) -> Vec<Cell> {
    let state = Cell { is_badge: true, ..task.state.to_string().replace('_', " ").into() };
    let title =
        if detail == Detail::Full { title_with_evidence(task) } else { one_line(&task.title, LINE_BYTES).into() };
    let id = Cell { path: Some(path_of(&task.id)), ..Cell::code(one_line(&task.id, 40)) };
    vec![id, state, number(task.attempts).into(), title]
}

/// The address of a task's page, below that of its job.
pub fn path_of(id: &str) -> String {
    format!("/tasks/{}", words::in_address(id))
}

pub fn title_with_evidence(task: &Task) -> Cell {
    Cell { notes: evidence(task), ..one_line(&task.title, LINE_BYTES).into() }
}

fn evidence(task: &Task) -> Vec<Note> {
    let note = |text: String| Note { text: one_line(&text, 2 * LINE_BYTES), ..Note::default() };
    let mut notes: Vec<_> = task.reason.iter().map(|reason| note(reason.to_string())).collect();
    if task.state == TaskState::Done {
        notes.extend(task.done_before.then(|| note("ticked before the job began, and never verified".into())));
        notes.extend(task.weakly_verified.then(|| note("weakly verified: verify passed before the work too".into())));
    } else if task.state == TaskState::Todo && !task.depends_on.is_empty() {
        let link = |id: &TaskId| Note { path: Some(path_of(id)), ..note(format!("comes after {id}")) };
        notes.extend(task.depends_on.iter().take(LISTED).map(link));
        notes.extend(task.depends_on.get(LISTED).map(|_| note(format!("and {} more", task.depends_on.len() - LISTED))));
    }
    notes.extend(task.done_in.map(|attempt| Note {
        path: Some(words::path_of(Role::Work, attempt)),
        ..note(format!("finished in attempt {attempt}"))
    }));
    notes.extend(task.verify.iter().map(|verify| Note {
        detail: tail(verify.output.trim_end(), DETAIL_BYTES).to_owned(),
        ..note(format!("verify {}: {}", if verify.passed { "passed" } else { "failed" }, verify.found))
    }));
    notes.extend(task.reviews.iter().map(|receipt| Note {
        detail: head(&receipt.findings, DETAIL_BYTES),
        path: Some(words::path_of(Role::Review, receipt.review)),
        ..note(format!("review {} by {}: {}", receipt.review, receipt.reviewer, receipt.verdict))
    }));
    notes.extend(task.commits.iter().take(LISTED).map(|commit| {
        let (hash, subject) = hash_and_subject(commit);
        note(format!("commit {} {subject}", words::short_hash(hash)))
    }));
    let more = task.commits.len().saturating_sub(LISTED);
    notes.extend((more > 0).then(|| note(format!("and {more} more"))));
    notes.extend(task.saved_as.iter().map(|name| note(format!("its work is saved as {name}"))));
    notes
}
