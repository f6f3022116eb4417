//! Reading a job's past, for the report and the pages.

use super::session::sql;
use super::{Ledger, Result};
use crate::model::agents::Attempt;
use crate::model::judge::Check;
use crate::model::record::Entry;

/// Notes and reloads may stand between an attempt and the check that judges it, but never this many.
const ENTRIES_TO_THE_NEXT_CHECK: u32 = 20;

/// The check that led to an attempt, and the first one after it.
#[derive(Clone, Debug, Default)]
pub struct SurroundingChecks {
    pub before: Option<Check>,
    pub after: Option<Check>,
}

impl Ledger {
    /// The waits and changes of state among the latest `limit` entries, oldest first.
    pub async fn waits_and_changes(&self, job: &str, limit: u32) -> Result<Vec<Entry>> {
        let latest = "SELECT detail FROM (SELECT id, decision, detail FROM wakes WHERE job = $1 ORDER BY id DESC LIMIT $2) \
                      latest WHERE decision NOT IN ('dispatch', 'review', 'task', 'note', 'loaded') ORDER BY id";
        self.fetch_history(job, sql!(latest, job, limit)).await
    }

    pub async fn checks_around(&self, job: &str, attempt: &Attempt) -> Result<SurroundingChecks> {
        // The entry that starts an attempt is committed with it, and bears the same time.
        let onward = "SELECT detail FROM wakes WHERE job = $1 AND id >= (SELECT id FROM wakes WHERE job = $1 AND at = $2 \
                      AND decision = 'dispatch' ORDER BY id DESC LIMIT 1) ORDER BY id LIMIT $3";
        let entries =
            self.fetch_history::<Entry>(job, sql!(onward, job, attempt.started_at, ENTRIES_TO_THE_NEXT_CHECK)).await?;
        let mut entries = entries.into_iter();
        let before = entries.next().and_then(|start| start.check);
        let mut later = entries.take_while(|entry| entry.round == attempt.round).filter_map(|entry| entry.check);
        // An attempt that is given time to settle is measured again; its value is that of the check which stood.
        let after = later.find(|check| attempt.value.is_none() || check.value == attempt.value);
        Ok(SurroundingChecks { before, after })
    }
}
