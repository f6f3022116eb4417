//! Reads and updates plans in the formats that other tools write: a Markdown checklist, a JSON list of stories, or a
//! `.flow/` folder.
//!
//! [`read`] turns each format into the same list of tasks, and refuses a plan that is empty, too large, or has tasks
//! that could never be done. What the file says of a task's state is only a claim, since an agent can edit it. The
//! ledger has the true states, and [`write_back`] copies them into the file while leaving the rest as its author wrote
//! it.

mod flow;
mod graph;
mod identity;
mod json_edit;
mod markdown;
mod size;
mod stories;
#[cfg(test)]
mod tests;

use std::io::ErrorKind;
use std::path::Path;

use crate::model::plan::{Board, Plan};

enum Format {
    Markdown,
    Stories,
    Flow,
}

fn format_of(path: &Path) -> Format {
    match path.extension() {
        _ if path.is_dir() => Format::Flow,
        Some(extension) if extension.eq_ignore_ascii_case("json") => Format::Stories,
        _ => Format::Markdown,
    }
}

/// `known` lets a checklist's items keep their ids when they are reworded. An error names the file and the cause.
pub fn read(path: &Path, known: &Board) -> Result<Plan, String> {
    let read = || {
        let tasks = match format_of(path) {
            Format::Markdown => {
                let text = text_of(path)?;
                size::check_markdown(&text)?;
                markdown::check(&text)?;
                markdown::tasks(&text, known)?
            }
            Format::Stories => stories::tasks(&text_of(path)?, &stories::tag_of(path)?, known)?,
            Format::Flow => flow::tasks(path, known)?,
        };
        if tasks.is_empty() {
            return Err(format!("it has no tasks; {}", what_a_task_looks_like(path)));
        }
        graph::check(&tasks).map(|()| Plan { tasks })
    };
    read().map_err(|cause: String| format!("the plan {} cannot be used: {cause}", path.display()))
}

fn what_a_task_looks_like(path: &Path) -> &'static str {
    match format_of(path) {
        Format::Flow => "a folder is read as flow-next's, with a file `tasks/ID.json` for each",
        _ => "a checklist's tasks look like `- [ ] Add the parser`, and a JSON plan's name ends in .json",
    }
}

/// A file beside the plan that says which part of it counts.
pub fn companion_of(path: &Path) -> Option<std::path::PathBuf> {
    stories::tag_file(path)
}

/// Makes the plan say of each task what `board` knows, and disturbs nothing else.
pub fn write_back(path: &Path, board: &Board) -> Result<(), String> {
    match format_of(path) {
        Format::Markdown => edit(path, |text| size::check_markdown(text).map(|()| markdown::tick(text, board))),
        Format::Stories => edit(path, |text| stories::mark(text, &stories::tag_of(path)?, board)),
        Format::Flow => flow::mark(path, board),
    }
}

/// As it is on disk, byte-order mark and all, so that it can be written back unchanged.
fn text_of(path: &Path) -> Result<String, String> {
    crate::files::read_text(path, size::LARGEST_MIB).map_err(|error| match error.kind() {
        ErrorKind::FileTooLarge => format!("{error}; split it"),
        _ => error.to_string(),
    })
}

fn edit(path: &Path, change: impl FnOnce(&str) -> Result<String, String>) -> Result<(), String> {
    let text = text_of(path)?;
    let (mark, body) = text.split_at(text.len() - text.trim_start_matches('\u{feff}').len());
    match change(body)? {
        changed if changed == body => Ok(()),
        changed => crate::files::replace(path, [mark, &changed].concat().as_bytes()).map_err(|error| error.to_string()),
    }
}

fn parse_json<'a, T: serde::Deserialize<'a>>(text: &'a str) -> Result<T, String> {
    size::check_json(text)?;
    serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|error| match error.is_data() {
        true => error.to_string(),
        false => format!("it is not valid JSON: {error}"),
    })
}

fn title_of(text: &str) -> String {
    crate::model::text::one_line(text, 300)
}
