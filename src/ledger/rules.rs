//! The `rules` table: each job's rules, as they were last pinned.

use super::session::{Statement, sql};
use super::{Ledger, Result, to_row};
use crate::model::rules::Rules;

pub(super) fn write(job: &str, rules: &Rules) -> Statement {
    let write =
        "INSERT INTO rules (job, detail) VALUES ($1, $2) ON CONFLICT (job) DO UPDATE SET detail = excluded.detail";
    sql!(write, job, to_row(rules))
}

impl Ledger {
    pub async fn rules(&self, job: &str) -> Result<Rules> {
        Ok(self.fetch_json(sql!("SELECT detail FROM rules WHERE job = $1", job)).await?.pop().unwrap_or_default())
    }
}
