//! How long to wait after failures in a row.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};

use crate::model::schedule::Backoff;

/// More doublings than this pass any cap that a job file can state.
const MOST_DOUBLINGS: usize = 64;

/// `seed` decides the jitter, which adds up to the delay itself and never passes the cap.
pub(in crate::decide) fn delay(backoff: &Backoff, failures: u32, seed: u64) -> Duration {
    let index = failures.saturating_sub(1) as usize;
    match backoff {
        Backoff::Steps(steps) => steps.get(index).or(steps.last()).copied().unwrap_or_default(),
        &Backoff::Doubling { initial, max } => {
            let doubling = ExponentialBuilder::new().with_min_delay(initial).with_max_delay(max).without_max_times();
            let delay = doubling.with_jitter().with_jitter_seed(seed).build().nth(index.min(MOST_DOUBLINGS));
            // backon adds its jitter after the cap.
            delay.unwrap_or(max).min(max)
        }
    }
}
