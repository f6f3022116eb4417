//! The three schedulers, which decide when a job is visited. What happens during a visit is up to the engine.
//!
//! [`Foreground`] loops one job until it ends, for `run`. [`tick()`] wakes each due job once, for an outside timer.
//! [`serve()`] keeps waking many jobs as they fall due.
//!
//! Due times and leases are in the ledger, so a scheduler can be restarted, or run beside another, without losing a
//! job or running it twice. Under `tick` and `serve`, a failure that concerns one job does not stop the others.

mod answers;
mod foreground;
mod isolate;
mod ping;
mod registry;
mod serve;
mod threads;
mod tick;
mod triggers;

pub use answers::Answers;
pub use foreground::{Foreground, LoopExit, Stint};
pub use serve::serve;
pub use threads::Threads;
pub use tick::tick;

use crate::decide::timing;
use crate::engine::{Engine, Error, Result, Visited, WakeRequest, now};
use crate::jobfile::Source;
use crate::ledger::StoredJob;

/// Registers the jobs that name this one in `then`, so that it waits for them. When its file is given alone, the
/// ledger may not know of them yet.
async fn link_to_predecessors(engine: &Engine, stored: StoredJob, source: &Source) -> Result<StoredJob> {
    let record = &stored.record;
    if record.round.began_at().is_none() && record.chain.awaits().is_none() {
        for predecessor in source.predecessors_of(&record.name) {
            match engine.register(&predecessor).await {
                Ok(_) | Err(Error::Refused(_)) => {}
                Err(error) => return Err(error),
            }
        }
    }
    Ok(StoredJob { record: engine.follow(stored.record).await?, ..stored })
}

/// Visits the job if it is due, or may have been left at work by its supervisor.
async fn visit_if_due(engine: &Engine, stored: &StoredJob, request: WakeRequest<'_>) -> Result<Option<Visited>> {
    let followed = match stored.record.chain.awaits() {
        Some(_) => Some(engine.follow(stored.record.clone()).await?),
        None => None,
    };
    let record = followed.as_ref().unwrap_or(&stored.record);
    let is_due = (request.source.is_some() || record.is_over()) && timing::is_due(record, request.pace, now());
    if is_due || record.is_at_work() { Box::pin(engine.visit(record, request)).await } else { Ok(None) }
}
