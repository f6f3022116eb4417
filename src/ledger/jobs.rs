//! The `jobs` table: reading records, and changing them without a lease.

use std::path::PathBuf;

use super::effects::write_effects;
use super::lenient::Lenient;
use super::session::{Session, Statement, sql};
use super::{Ledger, LedgerError, Result, from_json, to_row};
use crate::decide::{Draft, issues, timing};
use crate::model::Time;
use crate::model::plan::Board;
use crate::model::record::Record;

#[derive(Clone, Debug)]
pub struct StoredJob {
    pub record: Record,
    /// The process that holds a live lease.
    pub owner: Option<String>,
}

/// A job whose record cannot be read.
#[derive(Debug)]
pub struct Unreadable {
    /// Only the name, the state and the file are true: the row has those in columns of their own.
    pub stand_in: StoredJob,
    pub error: LedgerError,
}

macro_rules! select_jobs {
    ($rest:literal) => {
        concat!(
            "SELECT name, state, file, record, CASE WHEN lease_until >= {NOW} THEN lease_owner END FROM jobs ",
            $rest
        )
    };
}

type Columns = (String, Lenient<String>, Option<Lenient<String>>, Lenient<String>, Option<Lenient<String>>);

fn read((name, state, file, record, owner): Columns) -> std::result::Result<StoredJob, Box<Unreadable>> {
    let owner = owner.map(Lenient::or_default);
    let cause = match serde_json::from_str::<Record>(&record.or_default()) {
        Ok(record) if record.name == name => return Ok(StoredJob { record, owner }),
        Ok(_) => "it does not bear the job's name".to_owned(),
        Err(error) => error.to_string(),
    };
    let status = serde_json::json!({ "state": state.or_default(), "cause": "git", "reason": "", "passed": [] });
    let mut record =
        Record { name: name.clone(), status: serde_json::from_value(status).unwrap_or_default(), ..Record::default() };
    record.settings.file = file.and_then(|file| file.0).map(Into::into);
    let error = LedgerError::UnreadableJob { job: name, cause };
    Err(Box::new(Unreadable { stand_in: StoredJob { record, owner }, error }))
}

fn stored(rows: Vec<Columns>) -> Result<Vec<StoredJob>> {
    rows.into_iter().map(|row| read(row).map_err(|unreadable| unreadable.error)).collect()
}

/// Binds `$1` to `$7`: name, file, successor, state, kill flag, due time and record.
pub(super) fn with_columns(sql: &'static str, record: &Record) -> Statement {
    let file = record.settings.file.as_ref().map(|file| file.to_string_lossy().into_owned());
    let (state, then) = (record.state(), record.settings.then.as_ref());
    // What the views show, and SQL could not well work out.
    let wait = record.next.wait();
    let for_views = serde_json::json!({
        "max_iterations": record.max_iterations(), "stalled": record.stalls(), "max_cost": record.limits().max_cost,
        "wait_cause": wait.map(|wait| wait.cause), "wait_until": wait.map(|wait| wait.until),
    });
    let row = to_row(record).replacen(',', &format!(",\"for_views\":{for_views},"), 1);
    sql!(sql, &record.name, file, then, state.to_string(), state.kill_flag(), due_at(record), row)
}

/// When a scheduler should look at the job. A child that may be running needs one as soon as its lease
/// is gone, and a successor has to keep asking whether its turn has come.
fn due_at(record: &Record) -> Option<Time> {
    let at_once = record.is_at_work() || (record.chain.awaits().is_some() && record.can_wake());
    // Any past time would do. A constant one saves Postgres from updating its indexes on each commit.
    at_once.then_some(Time::UNIX_EPOCH).or_else(|| timing::next_wake(record))
}

/// Whether the daily limits that a template's jobs share allow the start in `record`. The template's row stays locked
/// until the transaction ends, so starts take turns.
pub(super) async fn has_room_today(session: &mut Session<'_>, record: &Record, now: Time) -> Result<bool> {
    let (template, file) =
        (record.settings.template().unwrap_or_default(), record.settings.file.clone().unwrap_or_default());
    session.execute(sql!("UPDATE jobs SET revision = revision WHERE name = $1", template)).await?;
    let rows = session.fetch(sql!(select_jobs!("WHERE file = $1"), file.to_string_lossy().into_owned())).await?;
    let all = Vec::from_iter(rows.into_iter().filter_map(|row| Some(read(row).ok()?.record)));
    Ok(issues::room_today(record, &all, 0, now).is_ok())
}

impl Ledger {
    pub async fn job(&self, name: &str) -> Result<Option<StoredJob>> {
        Ok(stored(self.fetch(sql!(select_jobs!("WHERE name = $1"), name)).await?)?.pop())
    }

    /// Every job, by name. One that cannot be read does not hide the others.
    pub async fn jobs(&self) -> Result<Vec<std::result::Result<StoredJob, Box<Unreadable>>>> {
        Ok(self.fetch(sql!(select_jobs!("ORDER BY name"))).await?.into_iter().map(read).collect())
    }

    /// The jobs that were last loaded from `file`. An unreadable one is left out, so that the file can take a new name.
    pub async fn jobs_from(&self, file: &std::path::Path) -> Result<Vec<StoredJob>> {
        let rows = self.fetch(sql!(select_jobs!("WHERE file = $1"), file.to_string_lossy().into_owned())).await?;
        Ok(rows.into_iter().filter_map(|row| read(row).ok()).collect())
    }

    /// The unfinished jobs whose questions are posted on GitHub.
    pub async fn jobs_on_github(&self) -> Result<Vec<StoredJob>> {
        let asking = select_jobs!(
            r#"WHERE NOT kill_flag AND (record LIKE '%"until_merged":true%' OR record LIKE '%"issues":{"one"%')"#
        );
        let jobs = self.fetch(sql!(asking)).await?.into_iter().filter_map(|row| read(row).ok());
        Ok(jobs.filter(|job| job.record.settings.asks_on_github()).collect())
    }

    /// The jobs that name `successor` in `then`.
    pub async fn predecessors(&self, successor: &str) -> Result<Vec<StoredJob>> {
        stored(self.fetch(sql!(select_jobs!("WHERE successor = $1 ORDER BY name"), successor)).await?)
    }

    /// Each job's name and file.
    pub async fn directory(&self) -> Result<Vec<(String, Option<PathBuf>)>> {
        let rows: Vec<(String, Option<Lenient<String>>)> =
            self.fetch(sql!("SELECT name, file FROM jobs ORDER BY name")).await?;
        Ok(rows.into_iter().map(|(name, file)| (name, file.and_then(|file| file.0).map(Into::into))).collect())
    }

    /// The jobs that need a process by `horizon`, the longest waiting first. Those under a live lease only on request.
    pub async fn due_by(&self, horizon: Time, even_held: bool) -> Result<Vec<(String, Time)>> {
        let due = "SELECT name, due_at FROM jobs WHERE due_at <= $1 AND ($2 OR lease_until IS NULL OR lease_until < {NOW}) \
                   ORDER BY due_at";
        let rows: Vec<(String, Lenient<Time>)> = self.fetch(sql!(due, horizon, even_held)).await?;
        // The record says whether a job with a damaged time is really due.
        Ok(rows.into_iter().map(|(name, due_at)| (name, due_at.or_default())).collect())
    }

    /// Adds a job, unless its name is taken.
    pub async fn register(&self, draft: &Draft) -> Result<bool> {
        let record = draft.record();
        let mut session = self.session().await?;
        session.begin().await?;
        let insert = "INSERT INTO jobs (name, file, successor, state, kill_flag, due_at, record) \
                      VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT (name) DO NOTHING";
        let added = session.execute(with_columns(insert, record)).await? == 1;
        if added {
            write_effects(&mut session, record, draft.effects(), None).await?;
        }
        session.commit().await?;
        Ok(added)
    }

    /// Changes a record while its row is locked, so that even a busy owner cannot starve the change.
    /// The owner learns of it by the new revision. `None` means that there is no such job.
    pub async fn amend<E>(
        &self,
        name: &str,
        change: impl FnOnce(Record) -> std::result::Result<Draft, E>,
    ) -> Result<Option<std::result::Result<Draft, E>>> {
        self.amend_with(name, false, |record, _| change(record)).await
    }

    /// As [`Self::amend`]. The tasks are read under the same lock, or an edit of one could undo the owner's.
    pub async fn amend_with<E>(
        &self,
        name: &str,
        with_tasks: bool,
        change: impl FnOnce(Record, Board) -> std::result::Result<Draft, E>,
    ) -> Result<Option<std::result::Result<Draft, E>>> {
        let mut session = self.session().await?;
        session.begin().await?;
        let lock = sql!("UPDATE jobs SET revision = revision + 1 WHERE name = $1 RETURNING record", name);
        let record = session.fetch::<(String,)>(lock).await?.pop().map(|(record,)| from_json(&record)).transpose()?;
        let board = match record.as_ref().filter(|_| with_tasks) {
            Some(record) => super::tasks::board(&mut session, record).await,
            None => Ok(Board::default()),
        };
        // A task's row that cannot be read must not keep an operator from stopping the job.
        let board = board.or_else(|error| if error.is_damaged_row() { Ok(Board::default()) } else { Err(error) })?;
        let changed = record.map(|record| change(record, board));
        if let Some(Ok(draft)) = &changed {
            let update = "UPDATE jobs SET file = $2, successor = $3, state = $4, kill_flag = $5, due_at = $6, record = $7 \
                          WHERE name = $1";
            session.execute(with_columns(update, draft.record())).await?;
            write_effects(&mut session, draft.record(), draft.effects(), None).await?;
        }
        session.commit().await?;
        Ok(changed)
    }
}
