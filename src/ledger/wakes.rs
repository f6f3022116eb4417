//! The `wakes` table: what a job looked for, found and decided.

use std::collections::HashMap;

use super::lenient::Lenient;
use super::session::{Statement, sql};
use super::{Ledger, Result, from_json, to_json, to_row};
use crate::model::Time;
use crate::model::record::{Decision, Entry, Record};
use crate::model::secrets::is_same_text;

/// The prefix of a failed wake's note. The job is shown with that fault for as long as the note is its latest entry.
const FAILED: &str = "its wake failed: ";

pub(super) fn append(job: &str, entry: &Entry) -> Statement {
    let append = "INSERT INTO wakes (job, at, decision, detail) VALUES ($1, $2, $3, $4)";
    sql!(append, job, entry.at, entry.decision.to_string(), to_row(entry))
}

/// The values of [`append`], for Postgres's `json_to_recordset`.
pub(super) fn as_json(entries: &[Entry]) -> String {
    let row =
        |entry: &Entry| serde_json::json!({ "at": entry.at, "decision": entry.decision, "detail": to_row(entry) });
    to_json(&entries.iter().map(row).collect::<Vec<_>>())
}

pub(super) fn sweep(job: &str, before: Time) -> Statement {
    sql!("DELETE FROM wakes WHERE job = $1 AND at < $2 AND decision IN ('idle', 'wait')", job, before)
}

impl Ledger {
    /// Notes why the job's wake could not be carried out, unless that is its latest entry already.
    pub async fn note_fault(&self, record: &Record, cause: &str, actor: &str, at: Time) -> Result<()> {
        let job = &record.name;
        let reason = format!("{FAILED}{cause}");
        if self.faults(Some(job)).await?.get(job).is_some_and(|noted| is_same_text(noted, &reason)) {
            return Ok(());
        }
        let round = record.round.number;
        let entry = Entry {
            at,
            round,
            decision: Decision::Note,
            reason: reason.into(),
            actor: actor.to_owned(),
            attempt: None,
            check: None,
        };
        self.execute(append(job, &entry)).await.map(drop)
    }

    /// Why the latest wake failed, by job: for one job, or for all.
    pub async fn faults(&self, job: Option<&str>) -> Result<HashMap<String, String>> {
        // One subquery for each job, so that no plan scans the whole log.
        macro_rules! latest_notes {
            ($filter:literal) => {
                concat!(
                    "SELECT name, (SELECT CASE WHEN decision = 'note' THEN detail END FROM wakes \
                     WHERE job = jobs.name ORDER BY id DESC LIMIT 1) FROM jobs ",
                    $filter
                )
            };
        }
        let notes = job.map_or(sql!(latest_notes!("")), |job| sql!(latest_notes!("WHERE name = $1"), job));
        let fault = |(job, detail): (String, Lenient<String>)| {
            let entry: Entry = from_json(&detail.or_default()).ok()?;
            entry.reason.starts_with(FAILED).then(|| (job, entry.reason.to_string()))
        };
        Ok(self.fetch(notes).await?.into_iter().filter_map(fault).collect())
    }

    /// The latest `limit` entries, oldest first.
    pub async fn wakes(&self, job: &str, limit: u32) -> Result<Vec<Entry>> {
        let latest = "SELECT detail FROM wakes WHERE job = $1 ORDER BY id DESC LIMIT $2";
        let mut entries = self.fetch_history(job, sql!(latest, job, limit)).await?;
        entries.reverse();
        Ok(entries)
    }
}
