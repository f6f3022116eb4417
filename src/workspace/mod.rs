//! The files that loopctl keeps or watches for a job, apart from git and the ledger.
//!
//! [`StateFolder`] is loopctl's own folder, with a [`JobFolder`] for each job's logs and prompts. Only its owner can
//! read it, and secrets are redacted from a log as it is written. [`rules`] reads the files that no agent may
//! change. The other modules read the agent's notes, or copy
//! files for a check or before a worktree is removed.

pub mod backup;
pub mod edits;
pub mod hooks;
pub mod leftovers;
mod listing;
pub mod logs;
pub mod mirror;
pub mod notes;
pub mod overlay;
pub mod packages;
mod redact;
pub mod rules;
pub mod scratch;
mod state;

pub use listing::Listing;
pub use state::{JobFolder, StateFolder};
