//! Handing events and orders to a job, through the ledger.

use super::{Error, Operator};
use crate::model::record::Record;
use crate::model::standing::{Event, Order};
use crate::model::text;

impl Operator<'_> {
    /// `events` sees the record as it stands, to tell the job's own changes from other people's.
    pub async fn send(&self, job: &str, events: impl FnOnce(&Record) -> Vec<Event>) -> Result<Record, Error> {
        let mut dropped = 0;
        let record = self
            .amend(job, |draft| draft.receive(&events(draft.record()), self.now).map(|count| dropped = count))
            .await?;
        if dropped > 0 {
            tracing::warn!(
                job,
                "dropped {} (max_events = {})",
                text::count(dropped, "event"),
                record.settings.max_events
            );
        }
        Ok(record)
    }

    pub fn event(&self, text: &str) -> Event {
        Event { at: self.now, source: self.actor.clone(), text: text.replace('\0', "").into(), quiet: false }
    }

    pub async fn order(
        &self,
        job: &str,
        command: String,
        args: std::collections::BTreeMap<String, String>,
    ) -> Result<Record, Error> {
        let order = Order { at: self.now, by: self.actor.clone(), command, args, started: false };
        let mut accepted = Ok(());
        let record = self.amend(job, |draft| {
            accepted = draft.order(&order, self.now);
            Ok(())
        });
        let record = record.await?;
        Ok(accepted.map(|()| record)?)
    }
}
