//! Whether `verify` does the same for every task, so that on one tree a single run can stand for all.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::engine::host::off_thread;
use crate::engine::host::work_folder::environment;
use crate::model::job::{Job, Tasks};
use crate::model::judge::{Condition, Probe};

const VARIABLE: &str = "LOOPCTL_TASK";
const LARGEST_SCRIPT_MIB: u64 = 1;

/// Past this many files that name each other, it is taken to depend on the task.
const MOST_SCRIPTS: usize = 200;

/// False if the command, a script that it names, or any file of the work folder that a runner might load mentions the variable.
pub async fn is_same_for_all_tasks(job: &Job) -> bool {
    let Some(Tasks { verify: Condition { probe: Probe::Command(command), .. }, .. }) = &job.tasks else { return false };
    let (line, job) = (command.argv().join(" "), job.clone());
    !line.contains(VARIABLE)
        && off_thread(move || !a_script_mentions_it(&job, line) && !the_folder_mentions_it(&job)).await
}

fn text_of(file: &Path) -> Option<String> {
    crate::files::read_text(file, LARGEST_SCRIPT_MIB).ok()
}

fn a_script_mentions_it(job: &Job, line: String) -> bool {
    let variable = |name: &str| {
        environment(job).into_iter().find(|(own, _)| own == name).map(|(_, it)| it).or(std::env::var(name).ok())
    };
    let on_path: Vec<_> = std::env::split_paths(&variable("PATH").unwrap_or_default()).collect();
    let (mut texts, mut seen) = (vec![line], HashSet::<PathBuf>::new());
    while let Some(text) = texts.pop() {
        if text.contains(VARIABLE) || seen.len() > MOST_SCRIPTS {
            return true;
        }
        let text = text.replace(['"', '\'', '{', '}'], "").replace("~/", "$HOME/");
        for word in HashSet::<&str>::from_iter(text.split(|it: char| it.is_whitespace() || ";&|()<>=,`".contains(it))) {
            let word = match word.strip_prefix('$').map(|rest| rest.split_at(rest.find('/').unwrap_or(rest.len()))) {
                Some((name, rest)) => variable(name).unwrap_or_default() + rest,
                None => word.to_owned(),
            };
            // A script may name another from its own folder, as `$(dirname "$0")/lib.sh` does.
            let beside = seen.iter().filter_map(|script| Some(script.parent()?.join(word.trim_start_matches('/'))));
            let places =
                [job.workdir()].into_iter().chain(on_path.iter().map(PathBuf::as_path)).map(|it| it.join(&word));
            let found = places.chain(beside).find(|file| file.is_file()).filter(|file| !seen.contains(file));
            if let Some((text, file)) =
                found.and_then(|file| text_of(&file).filter(|it| !it.contains('\0')).zip(Some(file)))
            {
                seen.insert(file);
                texts.push(text);
            }
        }
    }
    false
}

/// `make`, `npm` and `pytest` reach files that no command names.
fn the_folder_mentions_it(job: &Job) -> bool {
    let job_file = job.settings.file.as_ref().and_then(|file| file.file_name());
    let is_no_script = |file: &Path| file.file_name() == job_file || file.extension().is_some_and(|kind| kind == "md");
    let files =
        ignore::WalkBuilder::new(job.workdir()).hidden(false).filter_entry(|it| it.file_name() != ".git").build();
    let mut scripts = files.flatten().filter(|it| it.path().is_file() && !is_no_script(it.path()));
    scripts.any(|script| text_of(script.path()).is_some_and(|text| text.contains(VARIABLE)))
}
