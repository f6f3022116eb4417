//! The `tasks` table: each task's true state, and its evidence.

use super::session::{Session, Statement, sql};
use super::{Ledger, Result, from_json, to_row};
use crate::model::plan::{Board, Task};
use crate::model::record::Record;

pub(super) fn write(job: &str, task: &Task) -> Statement {
    let write = "INSERT INTO tasks (job, id, detail) VALUES ($1, $2, $3) \
                 ON CONFLICT (job, id) DO UPDATE SET detail = excluded.detail";
    sql!(write, job, &*task.id, to_row(task))
}

pub(super) fn delete(job: &str, id: &str) -> Statement {
    sql!("DELETE FROM tasks WHERE job = $1 AND id = $2", job, id)
}

/// In the plan's order. Empty, and free, for a job without a plan.
pub(super) async fn board(session: &mut Session<'_>, record: &Record) -> Result<Board> {
    if record.settings.plan.is_none() {
        return Ok(Board::default());
    }
    let rows: Vec<(String,)> = session.fetch(sql!("SELECT detail FROM tasks WHERE job = $1", &record.name)).await?;
    let mut tasks = rows.iter().map(|(detail,)| from_json(detail)).collect::<Result<Vec<Task>>>()?;
    tasks.sort_by_key(|task| (task.missing, task.position));
    Ok(Board(tasks))
}

impl Ledger {
    pub async fn board(&self, record: &Record) -> Result<Board> {
        if record.settings.plan.is_none() {
            return Ok(Board::default());
        }
        board(&mut self.session().await?, record).await
    }
}
