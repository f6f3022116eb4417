//! Runs jobs: it reads the ledger, asks `decide` for a step, carries the step out, and commits the result.
//!
//! [`Engine::visit`] is the way in. It takes the job's lock on this host and its lease in the ledger, and runs wakes
//! until the job has to wait or has ended. Each of these imports only from those after it:
//!
//! - `driver` is the one loop, and the only part that changes a record. `branch` is `land`, and `removal` is `rm`.
//! - `agents`, `change`, `commands`, `issues`, `merge_queue`, `plan` and `pull_request` are the steps, by subject.
//! - `belongings` watches the user's own things around them.
//! - `step` is what a step works with.
//! - `doubts` looks for reasons not to believe a pass.
//! - `judge` runs every check, and `rules` compares the rules around every child.
//! - `host` is this process: its ledger, its folders, its sandbox and its logs.

mod agents;
mod belongings;
mod branch;
mod change;
mod commands;
mod doubts;
mod driver;
mod host;
mod issues;
mod judge;
mod merge_queue;
mod plan;
mod plan_copy;
mod pull_request;
mod removal;
mod rules;
mod step;

pub use agents::brief::preview_prompt;
pub use belongings::crash::as_the_job_left_it;
pub use branch::{Merge, Portion};
pub use driver::{Visited, WakeRequest};
pub use host::billing::billing_warnings;
pub use host::confinement::{guardian_for, guardian_for_git, hide_ledger, sandbox_of};
pub use host::disk_alarm::DiskAlarm;
pub use host::page_sender::{PageSender, Scope};
pub use host::scratch::{Scratch, sweep};
pub use host::work_folder::environment;
pub use host::work_folder::{folder_to_read, in_worktree};
pub use host::{Engine, Error, Result, Shutdown, Watcher, host_name, now};
pub use judge::audit::{Audit, measure_alone, measure_clean, measure_each_part, measure_noise};

pub use removal::{Kept, Traces};
