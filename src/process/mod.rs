//! Runs child processes so that they cannot outlive the job's lease.
//!
//! The lease keeps a stale supervisor from writing to the ledger, but it cannot keep that supervisor's agent from
//! writing files. Agents and checks are therefore started by a *guardian*: a small separate process that ends a child
//! and all its descendants when the supervisor dies, stops renewing the deadline, or asks it to. Children inherit the
//! job's lock, so no new agent starts on this host while an old one is alive.
//!
//! `client`, `run` and `capture` are the supervisor's side. `guardian`, `tree`, `family` and `lock` run in the guardian, and
//! `protocol` has the messages between the two.

mod capture;
mod client;
mod confined;
mod family;
mod guardian;
mod init;
mod lock;
mod protocol;
mod run;
mod tree;

pub use capture::{Captured, Tail};
pub use client::{Bounds, Guardian};
pub use confined::{INIT_FLAG, init as init_sandbox};
pub use guardian::{GUARDIAN_NAME, guard};
pub use init::reap_as_pid_1;
pub use lock::LockAddress;
pub use protocol::{Deadline, Launch};
pub use run::{Cancel, Ended, Flow, Limits, Side};

/// The running binary, even if an upgrade has replaced its file since.
fn own_program() -> std::io::Result<std::path::PathBuf> {
    if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { std::env::current_exe() }
}
