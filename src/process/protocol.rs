//! What a supervisor and its guardian say to each other, as one JSON value a line.

use std::path::PathBuf;
use std::time::Duration;

use nix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Request {
    /// Take a job's lock, and keep it until the deadline.
    Hold(super::LockAddress, Deadline),
    /// Let the guardians of the job's slots hold the lock too.
    Share,
    /// Hold a lock that has been shared.
    Join(super::LockAddress, Deadline),
    Extend(Deadline),
    Release,
    /// Comes with three descriptors: the child's stdin, stdout and stderr.
    Spawn(Launch, Restraints),
    End,
}

/// What a child is started under.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Restraints {
    pub wrapper: Option<Wrapper>,
    /// In bytes. `None` leaves it to the machine's size.
    pub max_memory: Option<u64>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Wrapper {
    /// Its ruleset comes as a fourth descriptor.
    Landlock,
    /// Its command line.
    Bubblewrap(Vec<String>),
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Reply {
    /// The lock is held. The text identifies it, and differs from that of any lock on another host.
    Held(String),
    Busy,
    Released,
    Failed(String),
    Started(i32),
    /// The child and everything that it started are gone.
    Gone(Termination),
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Termination {
    pub code: Option<i32>,
    pub signal: Option<i32>,
    /// Processes that outlived the child and had to be ended.
    pub leftovers: usize,
    /// It was ended, or never started, because the hold ran out.
    pub expired: bool,
    /// It was ended for holding more memory than this.
    pub over_memory: Option<u64>,
    /// Why the program could not be started in its sandbox.
    pub not_started: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Launch {
    pub argv: Vec<String>,
    /// Added to the supervisor's environment.
    pub env: Vec<(String, String)>,
    /// Taken out of the environment again.
    pub withheld: Vec<String>,
    pub workdir: PathBuf,
    /// Whether the kernel kills the child if the guardian is killed. Asking for that takes a `fork`, which costs as
    /// much as a short program's whole run. A child that survives still holds the job's lock.
    pub dies_with_guardian: bool,
}

impl Launch {
    pub fn new(argv: Vec<String>, env: Vec<(String, String)>, workdir: &std::path::Path) -> Self {
        Self { argv, env, withheld: Vec::new(), workdir: workdir.to_owned(), dies_with_guardian: true }
    }
}

/// When a guardian starts to end its children, and when it kills them, unless it hears of a renewal.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Deadline {
    pub(super) end_at: Duration,
    pub(super) kill_at: Duration,
}

impl Deadline {
    /// The deadline for a lease of this length. Call it before requesting the lease, so that the children are gone
    /// before the lease expires.
    pub fn within(lease: Duration) -> Self {
        let now = uptime();
        Self { end_at: now + lease.mul_f64(0.8), kill_at: now + lease.mul_f64(0.9) }
    }

    pub fn has_passed(&self) -> bool {
        uptime() >= self.end_at
    }
}

/// A clock that all processes share, that nobody sets, and that runs on while a laptop sleeps.
pub(super) fn uptime() -> Duration {
    #[cfg(target_os = "linux")]
    let clock = ClockId::CLOCK_BOOTTIME;
    #[cfg(not(target_os = "linux"))]
    let clock = ClockId::CLOCK_MONOTONIC;
    clock_gettime(clock).expect("the system has a monotonic clock").into()
}
