//! The `attempts` table.

use super::lenient::Lenient;
use super::session::{Statement, sql};
use super::{Ledger, Result, to_json, to_row};
use crate::model::Time;
use crate::model::agents::{Attempt, Role};
use crate::model::record::AttemptRow;
use crate::model::text::Prose;

/// Enough for a rate, and few enough that `status` takes the same time on any ledger.
const RATE_SAMPLE: i64 = 200;

const ROWS_AT_ONCE: i64 = 2000;

/// A job's latest attempts within some period.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Activity {
    pub attempts: i64,
    pub charged_usd: Option<f64>,
    pub since: Time,
    pub until: Time,
}

macro_rules! on_conflict {
    () => {
        "ON CONFLICT (job, role, number) DO UPDATE SET outcome = excluded.outcome, ended_at = excluded.ended_at, \
         charged_usd = excluded.charged_usd, detail = excluded.detail, \
         output_tail = COALESCE(excluded.output_tail, attempts.output_tail)"
    };
}
pub(super) use on_conflict;

/// The values of [`write`], for Postgres's `json_to_recordset`.
pub(super) fn as_json(rows: &[AttemptRow]) -> String {
    let row = |AttemptRow { attempt, output_tail }: &AttemptRow| {
        serde_json::json!({
            "role": attempt.role, "number": attempt.number, "outcome": attempt.outcome,
            "started_at": attempt.started_at, "ended_at": attempt.ended_at, "charged_usd": attempt.charged_usd(),
            "detail": to_row(attempt), "output_tail": output_tail,
            "slot": attempt.slot.unwrap_or(0),
        })
    };
    to_json(&rows.iter().map(row).collect::<Vec<_>>())
}

pub(super) fn write(job: &str, row: &AttemptRow) -> Statement {
    let attempt = &row.attempt;
    sql!(
        concat!(
            "INSERT INTO attempts (job, role, number, outcome, started_at, ended_at, charged_usd, detail, output_tail, \
             slot) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10) ",
            on_conflict!()
        ),
        job,
        attempt.role.to_string(),
        attempt.number,
        attempt.outcome.to_string(),
        attempt.started_at,
        attempt.ended_at,
        attempt.charged_usd(),
        to_row(attempt),
        row.output_tail.as_deref(),
        attempt.slot.unwrap_or(0),
    )
}

impl Ledger {
    /// Up to `limit` attempts numbered below `before`: the latest of them, oldest first.
    pub async fn attempts(&self, job: &str, role: Role, before: u32, limit: u32) -> Result<Vec<Attempt>> {
        let latest =
            "SELECT detail FROM attempts WHERE job = $1 AND role = $2 AND number < $3 ORDER BY number DESC LIMIT $4";
        let mut attempts = self.fetch_history(job, sql!(latest, job, role.to_string(), before, limit)).await?;
        attempts.reverse();
        Ok(attempts)
    }

    /// The latest attempts and reviews of a task, the latest first.
    pub async fn attempts_on_task(&self, job: &str, task: &str, limit: u32) -> Result<Vec<Attempt>> {
        let named = format!("%\"task\":{}%", to_json(&task).replace('!', "!!").replace('%', "!%").replace('_', "!_"));
        let latest = "SELECT detail FROM attempts WHERE job = $1 AND detail LIKE $2 ESCAPE '!' ORDER BY started_at DESC LIMIT $3";
        let mut attempts = self.fetch_history::<Attempt>(job, sql!(latest, job, named, limit)).await?;
        // SQLite's LIKE ignores case.
        attempts.retain(|attempt| attempt.task.as_deref() == Some(task));
        Ok(attempts)
    }

    /// An attempt and the end of its output.
    pub async fn attempt(&self, job: &str, role: Role, number: u32) -> Result<Option<(Attempt, Option<Prose>)>> {
        let one = "SELECT detail, output_tail FROM attempts WHERE job = $1 AND role = $2 AND number = $3";
        let row = self.fetch::<(String, Option<String>)>(sql!(one, job, role.to_string(), number)).await?.pop();
        row.map(|(detail, tail)| Ok((super::from_json(&detail)?, tail.map(Into::into)))).transpose()
    }

    /// Every attempt and review that was open at `since` or later, with its job's name. Damaged rows are left out.
    pub async fn each_attempt_since(&self, since: Time, mut visit: impl FnMut(&str, Attempt)) -> Result<()> {
        let batch = "SELECT job, role, number, detail FROM attempts WHERE (job, role, number) > ($1, $2, $3) \
                     AND (ended_at IS NULL OR ended_at >= $4) ORDER BY job, role, number LIMIT $5";
        let mut last = (String::new(), String::new(), 0_i64);
        loop {
            let next = sql!(batch, &last.0, &last.1, last.2, since, ROWS_AT_ONCE);
            let rows = self.fetch::<(String, String, i64, Lenient<String>)>(next).await?;
            if rows.is_empty() {
                return Ok(());
            }
            for (job, role, number, detail) in rows {
                if let Ok(attempt) = super::from_json(&detail.or_default()) {
                    visit(&job, attempt);
                }
                last = (job, role, number);
            }
        }
    }

    /// The latest attempts among those numbered `first` to `last`.
    pub async fn activity(&self, job: &str, first: u32, last: u32) -> Result<Option<Activity>> {
        let sums = "SELECT COUNT(*), SUM(charged_usd), MIN(started_at), MAX(COALESCE(ended_at, started_at)) FROM attempts \
                    WHERE job = $1 AND role = 'work' AND number >= $2 AND number <= $3";
        let first = i64::from(first).max(i64::from(last) - RATE_SAMPLE + 1);
        let row =
            self.fetch::<(i64, Option<f64>, Option<Time>, Option<Time>)>(sql!(sums, job, first, last)).await?.pop();
        Ok(row.and_then(|(attempts, charged_usd, since, until)| {
            Some(Activity { attempts, charged_usd, since: since?, until: until? })
        }))
    }
}
