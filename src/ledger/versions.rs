//! The `versions` table: the text of each version of a job file that was used.

use super::session::{Statement, sql};
use super::{Ledger, Result};
use crate::model::record::Record;

pub(super) fn keep(record: &Record, definition: &str) -> Statement {
    let keep = "INSERT INTO versions (job, version, loaded_at, definition) VALUES ($1, $2, $3, $4) \
                ON CONFLICT (job, version) DO NOTHING";
    sql!(keep, &record.name, &record.settings.version, record.loaded.at, definition)
}

impl Ledger {
    pub async fn definition(&self, job: &str, version: &str) -> Result<Option<String>> {
        let text = sql!("SELECT definition FROM versions WHERE job = $1 AND version = $2", job, version);
        Ok(self.fetch::<(String,)>(text).await?.pop().map(|(definition,)| definition))
    }
}
