//! Putting a job in its sandbox.
//!
//! Every command of a job goes through a guardian. So the sandbox is given to the guardian, and no step needs to know.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use super::work_folder::search_path;
use super::{Error, Result};
use crate::agent::can_confine_itself;
use crate::jobfile::Source;
use crate::model::agents::{Runner, Seat};
use crate::model::job::{Job, Level, Settings};
use crate::process::{Bounds, Guardian};
use crate::sandbox::{Confinement, has_landlock};
use crate::workspace::StateFolder;

/// A process has one ledger, which has to be hidden also by a command that never opens it, such as `check`.
static LEDGER_FILE: OnceLock<PathBuf> = OnceLock::new();

pub fn hide_ledger(file: PathBuf) {
    LEDGER_FILE.get_or_init(|| file);
}

fn ledger_file() -> Option<&'static Path> {
    LEDGER_FILE.get().map(PathBuf::as_path)
}

/// `None` for a job without a sandbox. One whose sandbox cannot work here is refused.
pub fn sandbox_of(job: &Job) -> Result<Option<Confinement>> {
    if !job.settings.is_sandboxed() {
        return Ok(None);
    }
    let confinement = Confinement::of(job, &StateFolder::locate()?.0, ledger_file());
    match &confinement {
        Some(strict) if strict.is_strict() => strict.probe().map_err(Error::Refused)?,
        _ if relies_on_its_clis(job) => refuse_an_agent_without_a_sandbox(job)?,
        _ => {}
    }
    Ok(confinement)
}

/// True where the level is `basic` and there is no Landlock, so that each CLI's own sandbox has to do.
pub fn relies_on_its_clis(job: &Job) -> bool {
    job.settings.sandbox == Level::Basic && !has_landlock()
}

fn refuse_an_agent_without_a_sandbox(job: &Job) -> Result<()> {
    let path = search_path(job);
    let is_installed = |program: &str| std::env::split_paths(&path).any(|folder| folder.join(program).is_file());
    // A reviewer that is a plain command is the user's own program.
    let owed_one =
        job.agents().filter(|(seat, agent)| *seat == Seat::Worker(0) || matches!(agent.runner, Runner::Preset { .. }));
    let Some((_, agent)) = owed_one.into_iter().find(|(_, agent)| !can_confine_itself(agent, is_installed)) else {
        return Ok(());
    };
    let line = match job.settings.file {
        Some(_) => "put `sandbox.level = \"off\"` at the top of the job file",
        None => "add --no-sandbox",
    };
    Err(Error::Refused(format!(
        "{} cannot be confined here, since there is no Landlock (Linux 5.19 or later) and it has no sandbox of its own to \
         turn on; to let it do whatever you can, {line}",
        agent.kind()
    )))
}

pub fn bounds_of(job: &Job) -> Result<Bounds> {
    let confinement = sandbox_of(job)?.filter(|_| !relies_on_its_clis(job));
    Ok(Bounds { confinement: confinement.map(Arc::new), max_memory: job.settings.limits.max_memory })
}

/// A guardian for running a job's commands outside any lease.
pub fn guardian_for(job: &Job) -> Result<Guardian> {
    let guardian = Guardian::spawn()?;
    guardian.set_bounds(bounds_of(job)?);
    Ok(guardian)
}

/// A guardian for running git in a job's work folder, where its file may be gone.
pub fn guardian_for_git(settings: &Settings) -> Result<Guardian> {
    let guardian = Guardian::spawn()?;
    guardian.set_bounds(bounds_for_git(settings)?);
    Ok(guardian)
}

/// Only the strict level confines git's bookkeeping.
pub fn bounds_for_git(settings: &Settings) -> Result<Bounds> {
    if settings.sandbox != Level::Strict {
        return Ok(Bounds::default());
    }
    let job = Source::as_last_run(settings).and_then(|mut source| source.load().ok());
    if let Some(job) =
        job.filter(|job| job.settings.sandbox == Level::Strict && job.settings.workdir == settings.workdir)
    {
        return bounds_of(&job);
    }
    let confinement = Confinement::by_default(settings, &StateFolder::locate()?.0, ledger_file());
    confinement.probe().map_err(Error::Refused)?;
    Ok(Bounds { confinement: Some(confinement.into()), max_memory: None })
}
