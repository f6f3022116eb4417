//! Waiting out an outage of the ledger.

use std::time::{Duration, Instant};

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};

use super::Engine;
use crate::ledger::LedgerError;
use crate::model::text::span;

/// How long a ledger outage is still waited out after a signal, so that a result is not lost.
const PATIENCE_WHEN_CANCELLED: Duration = Duration::from_secs(3);

pub struct Outage<'a> {
    engine: &'a Engine,
    began: Instant,
    delays: ExponentialBackoff,
}

impl Outage<'_> {
    /// Sleeps if another try is worthwhile, and otherwise hands the error back.
    pub async fn wait_or_give_up(&mut self, error: LedgerError) -> Result<(), LedgerError> {
        let Engine { disk_alarm, ledger, .. } = self.engine;
        if error.is_out_of_room() || ledger.address().sqlite_file().is_some_and(crate::files::is_disk_full) {
            disk_alarm.sound(&error.to_string()).await;
        }
        let cancelled = self.engine.shutdown.cancel.cause().is_some();
        let outage_timeout = if cancelled {
            PATIENCE_WHEN_CANCELLED.min(self.engine.outage_timeout)
        } else {
            self.engine.outage_timeout
        };
        let Some(delay) = self.delays.next().filter(|_| error.is_transient() && self.began.elapsed() < outage_timeout)
        else {
            return Err(error);
        };
        tracing::warn!("{error}; trying again in {}", span(delay));
        tokio::time::sleep(delay).await;
        Ok(())
    }
}

impl Engine {
    pub fn outage(&self) -> Outage<'_> {
        let delays =
            ExponentialBuilder::new().with_min_delay(Duration::from_millis(50)).with_max_delay(Duration::from_secs(2));
        Outage { engine: self, began: Instant::now(), delays: delays.without_max_times().with_jitter().build() }
    }

    /// Repeats `operation`, which must be safe to repeat, until the ledger answers or `outage_timeout` has passed.
    pub async fn with_retry<T, F>(&self, mut operation: impl FnMut() -> F) -> Result<T, LedgerError>
    where
        F: Future<Output = Result<T, LedgerError>>,
    {
        let mut outage = self.outage();
        loop {
            // Boxed, or every caller up to `main` would hold room for a transaction on its stack.
            match Box::pin(operation()).await {
                Ok(answer) => return Ok(answer),
                Err(error) => outage.wait_or_give_up(error).await?,
            }
        }
    }
}
