//! The `events` table: what has happened that no attempt has dealt with yet.

use super::lenient::Lenient;
use super::session::{Statement, sql};
use super::{Ledger, Result, from_json, to_row};
use crate::model::record::Record;
use crate::model::standing::Event;

pub(super) fn store(job: &str, (number, event): &(u64, Event)) -> Statement {
    sql!("INSERT INTO events (job, number, detail) VALUES ($1, $2, $3)", job, *number as i64, to_row(event))
}

pub(super) fn settle(job: &str, through: u64) -> Statement {
    sql!("DELETE FROM events WHERE job = $1 AND number <= $2", job, through as i64)
}

impl Ledger {
    /// The events that `record` counts as pending, oldest first, with their numbers.
    pub async fn events(&self, record: &Record) -> Result<Vec<(u64, Event)>> {
        if record.inbox.pending() == 0 {
            return Ok(Vec::new());
        }
        let pending =
            "SELECT number, detail FROM events WHERE job = $1 AND number > $2 AND number <= $3 ORDER BY number";
        let pending = sql!(pending, &record.name, record.inbox.settled as i64, record.inbox.newest as i64);
        let rows: Vec<(i64, Lenient<String>)> = self.fetch(pending).await?;
        // The attempt is told of a damaged event and settles it. Otherwise it would hold up the job for ever.
        let stand_in = |number| {
            tracing::warn!(job = record.name, "event {number} cannot be read, so its text is lost");
            let text = "An event came, but its row in the ledger cannot be read.".into();
            Event { at: record.inbox.waking_at, source: "loopctl".into(), text, quiet: false }
        };
        let event = |(number, detail): (i64, Lenient<String>)| {
            (number as u64, from_json(&detail.or_default()).unwrap_or_else(|_| stand_in(number)))
        };
        Ok(rows.into_iter().map(event).collect())
    }
}
