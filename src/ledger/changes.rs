//! The `changes` table: the changes that have landed or were discarded. Open ones are in their job's record.

use super::session::{Statement, sql};
use super::{Ledger, Result, to_row};
use crate::model::change::{Change, ClosedChange};
use crate::model::record::Record;

pub(super) fn write(job: &str, closed: &ClosedChange) -> Statement {
    let write = "INSERT INTO changes (job, id, task, closed_at, detail) VALUES ($1, $2, $3, $4, $5)";
    sql!(write, job, closed.change.id, closed.change.subject.task().map(|id| &**id), closed.closed_at, to_row(closed))
}

impl Ledger {
    pub async fn closed_change(&self, job: &str, id: u32) -> Result<Option<ClosedChange>> {
        Ok(self.fetch_json(sql!("SELECT detail FROM changes WHERE job = $1 AND id = $2", job, id)).await?.pop())
    }

    /// The latest `limit` closed changes, oldest first.
    pub async fn latest_changes(&self, job: &str, limit: u32) -> Result<Vec<ClosedChange>> {
        let latest = "SELECT detail FROM changes WHERE job = $1 ORDER BY id DESC LIMIT $2";
        let mut changes = self.fetch_history(job, sql!(latest, job, limit)).await?;
        changes.reverse();
        Ok(changes)
    }

    /// Every change to one of the job's tasks, oldest first, and then its open ones.
    pub async fn changes_to_tasks(&self, record: &Record) -> Result<Vec<Change>> {
        if record.settings.plan.is_none() {
            return Ok(Vec::new());
        }
        let to_tasks = "SELECT detail FROM changes WHERE job = $1 AND task IS NOT NULL ORDER BY id";
        let closed: Vec<ClosedChange> = self.fetch_history(&record.name, sql!(to_tasks, &record.name)).await?;
        Ok(closed.into_iter().map(|closed| closed.change).chain(record.changes().cloned()).collect())
    }
}
