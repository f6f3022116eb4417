//! Where a job's work happens, and which of the files there are not work.

use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::Engine;
use crate::files;
use crate::git::{self, Git, Place, Repository, WorkFolder};
use crate::ledger::Ledger;
use crate::model::job::{Job, Settings};
use crate::model::plan::Task;
use crate::model::record::{LaneId, Record};
use crate::process::{Cancel, Guardian};
use crate::workspace::{StateFolder, packages};

/// The job as it runs: in its worktree, if it has one. That may not exist yet.
pub fn in_worktree(job: &Arc<Job>, state: &StateFolder) -> Arc<Job> {
    if !job.settings.git.worktree {
        return job.clone();
    }
    Arc::new(in_checkout(job, &state.worktree(&job.name, &job.settings.workdir)))
}

/// The job as it runs in one of its lanes.
pub fn in_lane(job: &Job, state: &StateFolder, record: &Record, lane: LaneId) -> Job {
    Job { lane, work_folder: Some(workdir_of(state, record, lane)), ..job.clone() }
}

pub fn workdir_of(state: &StateFolder, record: &Record, lane: LaneId) -> PathBuf {
    let settings = &record.settings;
    if settings.git.worktree {
        workdir_under(&state.worktree_of(record, lane), settings)
    } else {
        settings.workdir.clone()
    }
}

/// The job in another checkout of its repository, whose top is `top`.
pub fn in_checkout(job: &Job, top: &Path) -> Job {
    Job { work_folder: Some(workdir_under(top, &job.settings)), ..job.clone() }
}

fn workdir_under(top: &Path, settings: &Settings) -> PathBuf {
    let below =
        crate::jobfile::git_top(&settings.workdir).and_then(|own_top| settings.workdir.strip_prefix(own_top).ok());
    top.join(below.unwrap_or(Path::new(""))).components().collect()
}

/// The task's id and title as variables, so that no shell has to have them in its script.
pub fn task_environment(task: Option<&Task>) -> Vec<(String, String)> {
    let variables = task.map(|task| [("LOOPCTL_TASK", &*task.id), ("LOOPCTL_TASK_TITLE", &*task.title)]);
    variables.into_iter().flatten().map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
}

/// What every command of a job gets on top of loopctl's own environment.
pub fn environment(job: &Job) -> Vec<(String, String)> {
    let workdir = &job.settings.workdir;
    let checkout = crate::jobfile::git_top(workdir).unwrap_or(workdir).to_string_lossy().into_owned();
    let own = [
        ("LOOPCTL_JOB", job.name.clone()),
        ("LOOPCTL_CHECKOUT", checkout),
        ("LOOPCTL_SLOT", job.lane.slot().unwrap_or(0).to_string()),
    ];
    let own = own.into_iter().chain(pointed_at_the_work_folder(job)).map(|(name, value)| (name.to_owned(), value));
    job.environment.clone().into_iter().chain(own).collect()
}

fn variable(job: &Job, name: &str) -> Option<String> {
    job.environment.get(name).cloned().or_else(|| std::env::var(name).ok())
}

pub fn search_path(job: &Job) -> String {
    variable(job, "PATH").unwrap_or_default()
}

/// An activated environment or an editable install leads to the user's checkout, whose code is not the one under test.
fn pointed_at_the_work_folder(job: &Job) -> Vec<(&'static str, String)> {
    let workdir = &job.settings.workdir;
    let (Some(folder), Some(checkout)) = (&job.work_folder, crate::jobfile::git_top(workdir)) else {
        return Vec::new();
    };
    let depth = workdir.components().count() - checkout.components().count();
    let Some(top) = folder.ancestors().nth(depth).filter(|top| *top != checkout) else { return Vec::new() };
    let moved = |path: &Path| {
        Some(top.join(path.strip_prefix(checkout).ok()?)).filter(|it| !path.starts_with(top) && it.exists())
    };
    let is_python =
        [workdir, checkout].iter().any(|it| ["pyproject.toml", "setup.py"].iter().any(|name| it.join(name).exists()));
    let mut changed = Vec::new();
    for name in ["PATH", "VIRTUAL_ENV", "PYTHONPATH", "NODE_PATH"] {
        let old = Vec::from_iter(variable(job, name).iter().flat_map(std::env::split_paths));
        let mut new = Vec::from_iter(old.iter().map(|path| moved(path).unwrap_or_else(|| path.clone())));
        if name == "PYTHONPATH" && is_python {
            let mut prefixes = packages::python_prefixes(&search_path(job));
            prefixes.retain(|prefix| moved(prefix).is_none());
            new.extend(packages::editable_roots(&prefixes, checkout).iter().map(|root| top.join(root)));
        }
        if let (Ok(joined), true) = (std::env::join_paths(&new), new != old) {
            changed.push((name, joined.to_string_lossy().into_owned()));
        }
    }
    changed
}

/// The job as it runs, for a step that needs no job file, which an agent may have deleted.
pub fn without_its_file(record: &Record, state: &StateFolder) -> Arc<Job> {
    in_worktree(&Arc::new(Job::without_its_file(&record.name, &record.settings)), state)
}

/// The job's work folder for someone who only looks, and holds no lock. It is the user's checkout once the worktree is gone.
pub fn folder_to_read<'a>(
    ledger: &Ledger,
    state: &StateFolder,
    record: &Record,
    lane: LaneId,
    guardian: &'a Guardian,
    cancel: &'a Cancel,
    scratch: &Path,
) -> Option<WorkFolder<'a>> {
    let mut record = record.clone();
    let git = record.settings.git;
    record.settings.git.worktree &= state.worktree_of(&record, lane).join(".git").is_file();
    let engine = Engine::new(ledger.clone(), state.clone(), Duration::ZERO, String::new());
    let folder = engine.work_folder(&record, lane, guardian, cancel, Vec::new())?.with_state(scratch);
    Some(if git.delivers() { folder.with_whole_repository() } else { folder })
}

impl Engine {
    /// What loopctl itself writes or holds secret, should any of it lie in the workdir.
    pub fn private_paths(&self, settings: &Settings, workdir: &Path) -> Vec<PathBuf> {
        let mut paths = vec![self.state.0.clone()];
        if let Some(ledger) = self.ledger.address().sqlite_file() {
            paths.extend(
                ["", "-wal", "-shm", ".lock"].map(|suffix| PathBuf::from(format!("{}{suffix}", ledger.display()))),
            );
        }
        paths.extend([std::io::stdout().as_fd(), std::io::stderr().as_fd()].into_iter().filter_map(files::path_of));
        paths.extend(settings.env_file.clone());
        paths.retain(|path| !workdir.starts_with(path));
        paths
    }

    /// The job's work folder, or `None` outside git. It needs no job file, which an agent may have deleted.
    pub fn work_folder<'a>(
        &self,
        record: &Record,
        lane: LaneId,
        guardian: &'a Guardian,
        cancel: &'a Cancel,
        env: Vec<(String, String)>,
    ) -> Option<WorkFolder<'a>> {
        let settings = &record.settings;
        let (repository, place, workdir) = if settings.git.worktree {
            let top = self.state.worktree_of(record, lane);
            let place = Place::Worktree { branch: git::branch_of(&record.name, lane) };
            (Repository::at(&top), place, workdir_under(&top, settings))
        } else {
            (Repository::around(&settings.workdir)?, Place::Checkout, settings.workdir.clone())
        };
        let git = Git::new(repository, guardian, cancel, env);
        let state = self.state.job(record).of_lane(lane);
        let folder = WorkFolder::new(git, &record.name, place, &workdir, &state).in_lane(&record.name, lane);
        let mut private = self.private_paths(settings, &workdir);
        // The agent could read a hidden file out of a snapshot.
        let hidden = guardian.confinement().map(|confinement| confinement.hidden().to_vec()).unwrap_or_default();
        private.extend(hidden.into_iter().filter(|path| !workdir.starts_with(path)));
        let plan = settings.plan_file.as_ref().map(|plan| workdir.join(plan));
        let named = Vec::from_iter(
            settings.copied.iter().map(|name| settings.workdir.join(name)).chain(settings.env_file.clone()),
        );
        let users = crate::jobfile::git_top(&settings.workdir).unwrap_or(&settings.workdir);
        let folder = folder.with_local_files(users, &named, settings.git.delivers());
        Some(folder.with_private(&private).with_notes_and_plan(&workdir.join(&settings.notes), plan.as_deref()))
    }
}
