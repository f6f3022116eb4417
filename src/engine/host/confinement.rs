//! Putting a job in its sandbox.
//!
//! Every command of a job goes through a guardian. So the sandbox is given to the guardian, and no step needs to know.

use std::path::PathBuf;
use std::sync::OnceLock;

use super::{Error, Result};
use crate::jobfile::Source;
use crate::model::job::{Job, Settings};
use crate::process::Guardian;
use crate::sandbox::Confinement;
use crate::workspace::StateFolder;

/// A process has one ledger, which has to be hidden also by a command that never opens it, such as `check`.
static LEDGER_FILE: OnceLock<PathBuf> = OnceLock::new();

pub fn hide_ledger(file: PathBuf) {
    LEDGER_FILE.get_or_init(|| file);
}

/// `None` for a job without a sandbox. One whose sandbox cannot work here is refused.
pub fn confinement_of(job: &Job) -> Result<Option<Confinement>> {
    if job.sandbox.is_none() {
        return Ok(None);
    }
    let confinement = Confinement::of(job, &StateFolder::locate()?.0, LEDGER_FILE.get().map(PathBuf::as_path));
    if let Some(confinement) = &confinement {
        confinement.probe().map_err(Error::Refused)?;
    }
    Ok(confinement)
}

/// A guardian for running a job's commands outside any lease.
pub fn guardian_for(job: &Job) -> Result<Guardian> {
    let guardian = Guardian::spawn()?;
    guardian.confine(confinement_of(job)?);
    Ok(guardian)
}

/// A guardian for running git in a job's work folder, where its file may be gone.
pub fn guardian_for_git(settings: &Settings) -> Result<Guardian> {
    let guardian = Guardian::spawn()?;
    guardian.confine(confinement_for_git(settings)?);
    Ok(guardian)
}

pub fn confinement_for_git(settings: &Settings) -> Result<Option<Confinement>> {
    if !settings.sandboxed {
        return Ok(None);
    }
    let job = Source::as_last_run(settings).and_then(|mut source| source.load().ok());
    if let Some(job) = job.filter(|job| job.sandbox.is_some() && job.settings.workdir == settings.workdir) {
        return confinement_of(&job);
    }
    let ledger = LEDGER_FILE.get().map(PathBuf::as_path);
    let confinement = Confinement::by_default(settings, &StateFolder::locate()?.0, ledger);
    confinement.probe().map_err(Error::Refused)?;
    Ok(Some(confinement))
}
