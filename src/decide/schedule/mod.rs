//! When a job wakes.

pub mod backoff;
pub mod timing;
