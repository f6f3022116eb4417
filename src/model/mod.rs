//! The types that all other folders share, and the arithmetic of schedules.
//!
//! Three types are the place to start. A [`job::Job`] is what a job file defines. A [`record::Record`] is all that the
//! ledger knows of that job's present state. A [`change::Change`] is one piece of work on its way to acceptance.
//! A subject has one name here, in `decide` and in `engine`: its state, its policy and its I/O.
//!
//! Many of these types are stored as JSON, so the names of their fields and variants are part of the ledger's format.
//! Nothing here does I/O, reads a clock or draws a random number. The only shared state is the registry of [`secrets`].

pub mod agents;
pub mod budget;
pub mod change;
pub mod command;
mod ids;
pub mod issue;
pub mod job;
pub mod json;
pub mod judge;
pub mod loopback;
pub mod merge_queue;
pub mod page;
pub mod pattern;
pub mod plan;
pub mod pull_request;
pub mod question;
pub mod record;
pub mod rules;
pub mod schedule;
pub mod search;
pub mod secrets;
pub mod standing;
pub mod text;

pub use ids::*;

pub type Time = chrono::DateTime<chrono::Utc>;

/// Ten years: the longest duration that a user may state, which keeps time arithmetic from overflowing.
pub const LONGEST: std::time::Duration = std::time::Duration::from_secs(10 * 365 * 24 * 3600);

pub fn after(start: Time, span: std::time::Duration) -> Time {
    start + span.min(LONGEST)
}

/// The time from `start` to `end`, or zero when `end` is earlier.
pub fn between(start: Time, end: Time) -> std::time::Duration {
    (end - start).to_std().unwrap_or_default()
}
