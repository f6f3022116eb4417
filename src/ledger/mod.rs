//! The database, SQLite or Postgres, that holds every job's record, history, lease and pages. Most tables have a file
//! of their own here.
//!
//! A record is written in one transaction with the rows that follow from it, such as attempts and pages, so a crash
//! cannot separate them. A supervisor's write succeeds only while its lease token is the current one. An operator
//! writes without a lease and raises the record's revision, which makes the supervisor redo its edit on top of
//! theirs.
//!
//! Leases are timed by the database's clock alone, and every statement has a deadline.

mod accounts;
mod attempts;
mod changes;
mod commit;
mod effects;
mod error;
mod events;
mod history;
mod jobs;
mod lease;
mod lenient;
mod open;
mod outbox;
mod pollers;
mod prune;
mod queues;
mod refused_files;
mod rules;
mod session;
mod tasks;
mod upgrade;
mod versions;
mod wakes;

pub use attempts::Activity;
pub use commit::Committed;
pub use error::{LedgerError, Result};
pub use jobs::{StoredJob, Unreadable};
pub use lease::{Lease, Renewal};
pub use open::Address;
pub use outbox::PageRow;
pub use prune::Pruned;
pub use session::Ledger;

fn to_json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("the model has only string keys")
}

/// The format in which this program writes rows. Each row of JSON begins with it, so that a later one can tell.
const FORMAT: u32 = 4;

fn to_row(value: &impl serde::Serialize) -> String {
    to_json(value).replacen('{', &format!("{{\"format\":{FORMAT},"), 1)
}

fn from_json<T: serde::de::DeserializeOwned>(text: &str) -> Result<T> {
    serde_json::from_str(text).map_err(|error| LedgerError::Damaged(error.to_string()))
}
