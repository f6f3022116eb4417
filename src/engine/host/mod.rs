//! This process as the host of jobs: its ledger, its folders, its sandbox and its logs.

pub mod billing;
pub mod confinement;
pub mod copy;
pub mod disk_alarm;
pub mod overlap;
pub mod page_sender;
mod register;
mod retry;
pub mod scratch;
pub mod spans;
pub mod work_folder;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use crate::decide::Breach;
use crate::git::GitError;
use crate::ledger::{Ledger, LedgerError};
use crate::model::agents::{Activity, Attempt};
use crate::model::record::Record;
use crate::process::{Cancel, Guardian};
use crate::workspace::StateFolder;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Ledger(#[from] LedgerError),
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// The job file, or what was asked of the job, cannot be accepted.
    #[error("{0}")]
    Refused(String),
    /// Outside the loop, a check has changed the rules.
    #[error("{0}, so its result does not count")]
    Breach(Breach),
    #[error("another process took the job over")]
    Fenced,
}

/// Outside the loop, nothing is tried again.
impl From<GitError> for Error {
    fn from(error: GitError) -> Self {
        Self::Refused(error.message)
    }
}

pub type Result<T> = std::result::Result<T, Error>;

/// Someone who follows a job as it runs.
pub trait Watcher: Send + Sync {
    fn record_changed(&self, record: &Record);
    /// Whether [`Self::activity`] is wanted, since reading it out of an agent's output has a cost.
    fn follows_activity(&self) -> bool;
    fn activity(&self, of: &Attempt, activity: &Activity);
    /// An agent's closing message.
    fn answered(&self, _answer: &str) {}
}

#[derive(Clone, Default)]
pub struct Shutdown {
    /// Start nothing new.
    pub draining: CancellationToken,
    /// End what is running.
    pub cancel: Cancel,
}

pub struct Engine {
    pub ledger: Ledger,
    pub state: StateFolder,
    pub lease: Duration,
    /// This process, as the ledger names it.
    pub actor: String,
    pub shutdown: Shutdown,
    /// How long an outage of the ledger is waited out.
    pub outage_timeout: Duration,
    pub disk_alarm: disk_alarm::DiskAlarm,
    pub watcher: Option<Arc<dyn Watcher>>,
    /// Guardians that hold no job, kept for the next visit.
    pub(super) spare_guardians: Mutex<Vec<Guardian>>,
    pub(super) pages_raised: Notify,
    /// Notified when this process has stored an event, so that its scheduler need not wait for its next poll.
    pub event_stored: Notify,
}

impl Engine {
    pub fn new(ledger: Ledger, state: StateFolder, lease: Duration, actor: String) -> Self {
        Self {
            disk_alarm: disk_alarm::DiskAlarm::new(&state),
            ledger,
            state,
            lease,
            actor,
            shutdown: Shutdown::default(),
            outage_timeout: Duration::ZERO,
            watcher: None,
            spare_guardians: Mutex::default(),
            pages_raised: Notify::new(),
            event_stored: Notify::new(),
        }
    }
}

pub fn host_name() -> String {
    nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into_owned()
}

/// The one place where the clock is read. Milliseconds survive both databases and JSON unchanged.
pub fn now() -> crate::model::Time {
    chrono::SubsecRound::trunc_subsecs(chrono::Utc::now(), 3)
}

/// Reading and hashing many files must not hold up the heartbeat.
pub async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    tokio::task::spawn_blocking(work).await.unwrap_or_else(|failed| std::panic::resume_unwind(failed.into_panic()))
}
