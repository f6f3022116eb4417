//! Every policy of the loop: what a job does next, and what each result means for it.
//!
//! A [`Draft`] is a job's record with the edits that are not committed yet. [`next`] looks at a draft and names one
//! [`Step`]. The engine carries that step out, and reports what it saw as [`Observation`]s, which the draft then takes
//! in. Each folder adds the methods for one subject to `Draft`. Those named `take_*` mostly handle one kind of
//! observation.
//!
//! Nothing here does I/O, reads a clock or draws a random number: the time and the seed for jitter are passed in. That
//! is what lets the engine replay observations on a newer record when an operator has changed it first, and lets a
//! simulator test the policies without any process or database.
//!
//! Start with `step.rs` for the order of the steps, and `change` for the stages of a piece of work.

mod agents;
mod budget;
mod change;
pub mod doubts;
mod draft;
pub mod issues;
mod job;
mod judge;
mod merge_queue;
mod observe;
pub mod plan;
pub mod pull_request;
pub mod questions;
pub mod rules;
mod schedule;
pub mod search;
#[cfg(test)]
mod simulator;
mod standing;
mod step;

pub use agents::attempt::{Finish, LONGEST_HOLD, Start, TreeAfterReview};
pub use agents::fallback;
pub use budget::{accounts, limits};
pub use change::verify::{AttemptEdits, Checked, Verified, may_have_stray_edits};
pub use draft::{Draft, Pace};
pub use job::failure::{Remedy, StepFailure};
pub use job::operate::{Operation, Refusal};
pub use job::{notices, to_read};
pub use judge::counts::CountGuard;
pub use judge::{confirm, counts, progress};
pub use merge_queue::slots::{self, Batch, Line, lines};
pub use observe::{Observation, Opening};
pub use plan::same_failure;
pub use rules::Breach;
use schedule::backoff;
pub use schedule::timing;
pub use search::{experiment, noise};
pub use step::{Assignment, Conclusion, Step, assignment, next, revert_step};

/// Failures in a row after which `backing_off` and `check_failing` page.
const PAGE_AFTER: u32 = 5;
