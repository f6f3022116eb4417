//! Rewriting the records that an older format left, which SQL alone cannot do. Nothing else knows of those formats.
//!
//! The migration lists the jobs in `jobs_to_upgrade`. Each is rewritten in a transaction that takes it
//! off the list, so a crash or a second process in between does no harm.

mod format_2;
mod format_3;

use serde_json::Value;

use super::lenient::Lenient;
use super::session::sql;
use super::{Ledger, Result, changes, jobs, rules};

impl Ledger {
    pub(super) async fn upgrade_records(&self) -> Result<()> {
        for (name,) in self.fetch::<(String,)>(sql!("SELECT name FROM jobs_to_upgrade")).await? {
            self.upgrade_record(&name).await?;
        }
        Ok(())
    }

    async fn upgrade_record(&self, name: &str) -> Result<()> {
        let mut session = self.session().await?;
        let mut rows = async |query| {
            let rows = session.fetch::<(Lenient<String>,)>(sql!(query, name)).await?;
            Result::Ok(rows.into_iter().map(|(text,)| text.or_default()).collect::<Vec<_>>())
        };
        let record = rows("SELECT record FROM jobs WHERE name = $1").await?.concat();
        let tasks = rows("SELECT detail FROM tasks WHERE job = $1").await?;
        let guards = "SELECT '[' || detail || ',' || guard || ']' FROM attempts \
                      WHERE job = $1 AND ended_at IS NULL AND guard IS NOT NULL";
        let guards = rows(guards).await?;
        let definitions = rows("SELECT definition FROM versions WHERE job = $1 ORDER BY loaded_at DESC").await?;
        let upgrade = || {
            let mut record: Value = serde_json::from_str(&record)?;
            let closed =
                if record.get("format").is_none() { format_2::upgrade(&mut record, &tasks)? } else { Vec::new() };
            format_3::upgrade(record, &guards, &definitions).map(|(record, pinned)| (record, pinned, closed))
        };
        // A damaged record stays on the list, to be upgraded once it is restored. Its job shows the damage.
        let Ok((record, pinned, closed)) = upgrade() else { return Ok(()) };

        session.begin().await?;
        if session.execute(sql!("DELETE FROM jobs_to_upgrade WHERE name = $1", name)).await? == 1 {
            // With a new token, an older loopctl that still holds the job ends its agent and lets go.
            let update = "UPDATE jobs SET file = $2, successor = $3, state = $4, kill_flag = $5, due_at = $6, record = $7, \
                          revision = revision + 1, lease_token = lease_token + 1 WHERE name = $1";
            session.execute(jobs::with_columns(update, &record)).await?;
            session.execute(rules::write(name, &pinned)).await?;
            for closed in &closed {
                session.execute(changes::write(name, closed)).await?;
            }
        }
        session.commit().await
    }
}
