//! Deleting old rows. Counts, spend and caps live in a job's record, so they stay true.

use super::session::{Statement, sql};
use super::{Ledger, Result};
use crate::model::Time;
use crate::model::record::Record;

/// Rows deleted in one statement, so that running jobs are not held up.
const BATCH: i64 = 5000;

#[derive(Clone, Copy, Debug, Default)]
pub struct Pruned {
    pub attempts: u64,
    pub wakes: u64,
    pub pages: u64,
}

impl Ledger {
    /// Keeps the job's last attempt, the changes that are its tasks' evidence, and every page that is pending or still firing.
    pub async fn prune(&self, record: &Record, before: Time, pruned: &mut Pruned) -> Result<()> {
        let job = &record.name;
        let attempts = "DELETE FROM attempts WHERE job = $1 AND (role, number) IN (SELECT role, number FROM attempts \
                        WHERE job = $1 AND ended_at < $2 AND NOT (role = 'work' AND number = $4) LIMIT $3)";
        pruned.attempts += self.delete_all(|| sql!(attempts, job, before, BATCH, record.attempts_ever())).await?;
        let wakes =
            "DELETE FROM wakes WHERE job = $1 AND id IN (SELECT id FROM wakes WHERE job = $1 AND at < $2 LIMIT $3)";
        pruned.wakes += self.delete_all(|| sql!(wakes, job, before, BATCH)).await?;
        self.execute(sql!("DELETE FROM changes WHERE job = $1 AND closed_at < $2 AND task IS NULL", job, before))
            .await?;
        let pages = "DELETE FROM pages WHERE job = $1 AND created_at < $2 AND status <> 'pending' AND NOT firing";
        pruned.pages += self.execute(sql!(pages, job, before)).await?;
        Ok(())
    }

    /// Deletes the job and all its rows. False, with nothing deleted, if a process holds it.
    pub async fn forget(&self, record: &Record) -> Result<bool> {
        const ROWS: [&str; 8] = [
            "DELETE FROM rules WHERE job = $1",
            "DELETE FROM attempts WHERE job = $1",
            "DELETE FROM wakes WHERE job = $1",
            "DELETE FROM versions WHERE job = $1",
            "DELETE FROM pages WHERE job = $1",
            "DELETE FROM tasks WHERE job = $1",
            "DELETE FROM events WHERE job = $1",
            "DELETE FROM changes WHERE job = $1",
        ];
        let mut session = self.session().await?;
        session.begin().await?;
        let unheld = "DELETE FROM jobs WHERE name = $1 AND COALESCE(lease_until, 0) < {NOW}";
        let is_free = session.execute(sql!(unheld, &record.name)).await? == 1;
        if is_free {
            for rows in ROWS {
                session.execute(sql!(rows, &record.name)).await?;
            }
        }
        session.commit().await.map(|()| is_free)
    }

    async fn delete_all(&self, batch: impl Fn() -> Statement) -> Result<u64> {
        let mut deleted = 0;
        loop {
            match self.execute(batch()).await? {
                0 => return Ok(deleted),
                rows => deleted += rows,
            }
        }
    }
}
