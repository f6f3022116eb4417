//! A `.flow/` folder: specs and tasks as JSON and Markdown files, with a live state kept elsewhere.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::{edit, json_edit, parse_json, size, text_of, title_of};
use crate::model::plan::{Board, PlannedTask, TaskState};
use crate::model::{TaskId, text};

/// A spec, a task or a task's live state: they share their keys.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Entry {
    id: String,
    title: Option<String>,
    status: Option<String>,
    priority: Option<i64>,
    spec: Option<String>,
    depends_on: Option<Vec<String>>,
    // The older names. They are no aliases, since serde refuses a file that has both.
    epic: Option<String>,
    depends_on_epics: Option<Vec<String>>,
    spec_path: Option<PathBuf>,
    #[serde(skip)]
    file: PathBuf,
}

impl Entry {
    fn read(file: &Path) -> Result<Self, String> {
        let entry = text_of(file).and_then(|text| parse_json::<Self>(&text));
        entry
            .map(|entry| Self { file: file.to_owned(), ..entry })
            .map_err(|cause| format!("{}: {cause}", file.display()))
    }

    /// In the order in which people count: `fn-1.2` before `fn-1.10`.
    fn all_in(folder: &Path) -> Result<Vec<Self>, String> {
        let files = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        let is_entry = |file: &PathBuf| {
            file.to_str().is_some_and(|name| name.ends_with(".json") && !name.ends_with(".state.json"))
        };
        let files: Vec<_> = files.filter(is_entry).take(size::MOST_TASKS + 1).collect();
        size::check_tasks(files.len())?;
        size::check_bytes(files.iter().filter_map(|file| file.metadata().ok()).map(|metadata| metadata.len()).sum())?;
        let mut entries = files.iter().map(|file| Self::read(file)).collect::<Result<Vec<_>, _>>()?;
        let numbers = |id: &str| id.split(['-', '.']).filter_map(|part| part.parse::<u64>().ok()).collect::<Vec<_>>();
        entries.sort_by_cached_key(|entry| (numbers(&entry.id), entry.id.clone()));
        Ok(entries)
    }

    fn state(&self) -> TaskState {
        match self.status.as_deref().map(str::to_lowercase).as_deref() {
            Some("done") => TaskState::Done,
            Some("blocked") => TaskState::Blocked,
            _ => TaskState::Todo,
        }
    }

    fn spec_id(&self) -> &str {
        self.spec
            .as_deref()
            .or(self.epic.as_deref())
            .or(self.id.rsplit_once('.').map(|(spec, _)| spec))
            .unwrap_or_default()
    }

    /// The file that holds this task's status: the live one wins over the committed one.
    fn live(&self, state_folder: &Path) -> Result<Option<Self>, String> {
        let file =
            state_folder.join("tasks").join(self.file.with_extension("state.json").file_name().unwrap_or_default());
        file.is_file().then(|| Self::read(&file)).transpose()
    }
}

fn state_folder(flow: &Path) -> PathBuf {
    let common_git_folder = || {
        let git = flow.ancestors().map(|folder| folder.join(".git")).find(|git| git.exists())?;
        // In a worktree `.git` is a file that names a folder, which names the common one.
        let Ok(link) = text_of(&git) else { return Some(git) };
        let own = git.parent()?.join(link.trim().strip_prefix("gitdir: ")?);
        Some(own.join(text_of(&own.join("commondir")).unwrap_or_default().trim()))
    };
    let chosen = std::env::var_os("FLOW_STATE_DIR").map(PathBuf::from);
    chosen.or_else(|| Some(common_git_folder()?.join("flow-state"))).unwrap_or_else(|| flow.join("state"))
}

/// Their JSON was in `epics` at first. Where both folders have a spec, the newer one counts.
fn specs_in(flow: &Path) -> Result<Vec<Entry>, String> {
    let mut specs = Entry::all_in(&flow.join("specs"))?;
    let moved: HashSet<_> = specs.iter().map(|spec| spec.id.clone()).collect();
    specs.extend(Entry::all_in(&flow.join("epics"))?.into_iter().filter(|spec| !moved.contains(&spec.id)));
    Ok(specs)
}

pub(super) fn tasks(flow: &Path, known: &Board) -> Result<Vec<PlannedTask>, String> {
    let all_specs = specs_in(flow)?;
    let specs: HashMap<_, _> = all_specs.iter().map(|spec| (spec.id.as_str(), spec)).collect();
    let (mut entries, state_folder) = (Entry::all_in(&flow.join("tasks"))?, state_folder(flow));
    // An open spec with no tasks is unfinished work, so it is a task itself. It stays one once work on it has begun.
    let planned: HashSet<_> = entries.iter().map(|task| task.spec_id().to_owned()).collect();
    let begun: HashSet<_> = known.0.iter().filter(|task| task.attempts > 0).map(|task| task.id.as_str()).collect();
    let is_a_task = |spec: &&Entry| {
        begun.contains(spec.id.as_str()) || (spec.state() != TaskState::Done && !planned.contains(&spec.id))
    };
    let as_a_task = |spec: &Entry| Entry { spec: Some(spec.id.clone()), depends_on: None, ..spec.clone() };
    entries.extend(all_specs.iter().filter(is_a_task).map(as_a_task));
    let mut by_spec: HashMap<_, Vec<_>> = HashMap::new();
    entries.iter().for_each(|task| by_spec.entry(task.spec_id()).or_default().push(task.id.clone()));

    let task = |entry: &Entry| {
        let spec = specs.get(entry.spec_id());
        let mut depends_on = entry.depends_on.clone().unwrap_or_default();
        for earlier in spec.iter().flat_map(|spec| spec.depends_on_epics.iter().chain(&spec.depends_on).flatten()) {
            if !specs.contains_key(earlier.as_str()) {
                return Err(format!("{} depends on the unknown spec {earlier}", entry.spec_id()));
            }
            depends_on.extend(by_spec.get(earlier.as_str()).into_iter().flatten().cloned());
            size::check_dependencies(depends_on.len())?;
        }
        let markdown = entry.spec_path.as_ref().zip(flow.parent()).map(|(path, root)| root.join(path));
        let markdown = markdown.filter(|file| file.is_file()).unwrap_or_else(|| entry.file.with_extension("md"));
        let words = if markdown.exists() { text_of(&markdown) } else { Ok(String::new()) };
        let words = words.map_err(|cause| format!("{}: {cause}", markdown.display()))?;
        let part_of = spec.filter(|spec| spec.id != entry.id).map(|spec| {
            let file = spec.spec_path.as_ref().map(|path| format!(" (see {})", path.display())).unwrap_or_default();
            format!("Part of: {}{file}\n\n", spec.title.as_ref().unwrap_or(&spec.id))
        });
        let closed = spec.is_some_and(|spec| spec.state() == TaskState::Done);
        let live = entry.live(&state_folder)?.filter(|live| live.status.is_some());
        Ok(PlannedTask {
            id: entry.id.as_str().into(),
            title: title_of(entry.title.as_ref().unwrap_or(&entry.id)),
            spec: part_of.unwrap_or_default() + text::as_typed(&words).trim(),
            priority: entry.priority,
            depends_on: depends_on.into_iter().map(TaskId::from).collect(),
            claimed: if closed { TaskState::Done } else { live.as_ref().unwrap_or(entry).state() },
            ..PlannedTask::default()
        })
    };
    // Specs and inherited dependencies come from other files, so their size shows only as the tasks are put together.
    let mut tasks = Vec::new();
    let mut spec_bytes = 0;
    let mut dependencies = 0;
    for entry in &entries {
        let task = task(entry)?;
        spec_bytes += task.spec.len();
        dependencies += task.depends_on.len();
        size::check_task_texts(spec_bytes)?;
        size::check_dependencies(dependencies)?;
        tasks.push(task);
    }
    Ok(tasks)
}

pub(super) fn mark(flow: &Path, board: &Board) -> Result<(), String> {
    let known: HashMap<_, _> = board.0.iter().map(|task| (task.id.as_str(), task)).collect();
    let state_folder = state_folder(flow);
    for committed in Entry::all_in(&flow.join("tasks"))? {
        let Some(task) = known.get(committed.id.as_str()).filter(|task| !task.done_before) else { continue };
        let truth = if task.state == TaskState::InProgress { TaskState::Todo } else { task.state };
        for entry in committed.live(&state_folder)?.iter().chain([&committed]).filter(|entry| entry.state() != truth) {
            edit(&entry.file, |text| {
                Ok(json_edit::apply(text, [json_edit::set(text, text, "status", &format!("\"{truth}\""))?]))
            })?;
        }
    }
    for spec in specs_in(flow)? {
        let Some(task) = known.get(spec.id.as_str()) else { continue };
        let is_done = task.state == TaskState::Done;
        if is_done != (spec.state() == TaskState::Done) {
            let status = if is_done { "\"done\"" } else { "\"open\"" };
            edit(&spec.file, |text| Ok(json_edit::apply(text, [json_edit::set(text, text, "status", status)?])))?;
        }
    }
    Ok(())
}
