//! The `tasks` table: each task's true state, and its evidence.

use std::collections::HashMap;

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
    /// Those of one job or of all, in their plans' order. A row that cannot be read is left out.
    pub async fn blocked_tasks(&self, job: Option<&str>) -> Result<HashMap<String, Vec<Task>>> {
        let all = sql!(r#"SELECT job, detail FROM tasks WHERE detail LIKE '%"state":"blocked"%'"#);
        let of_job = |job: &str| {
            sql!(r#"SELECT job, detail FROM tasks WHERE job = $1 AND detail LIKE '%"state":"blocked"%'"#, job)
        };
        let mut blocked = HashMap::<String, Vec<Task>>::new();
        let rows: Vec<(String, String)> = self.fetch(job.map_or(all, of_job)).await?;
        for (job, detail) in rows {
            blocked.entry(job).or_default().extend(from_json::<Task>(&detail).ok());
        }
        blocked.values_mut().for_each(|tasks| tasks.sort_by_key(|task| (task.missing, task.position)));
        Ok(blocked)
    }

    pub async fn board(&self, record: &Record) -> Result<Board> {
        if record.settings.plan.is_none() {
            return Ok(Board::default());
        }
        board(&mut self.session().await?, record).await
    }
}
