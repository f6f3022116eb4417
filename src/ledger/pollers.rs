//! The `pollers` table. One process at a time asks for a Telegram bot's updates, or sees to a job's thread on GitHub.

use std::time::Duration;

use super::session::sql;
use super::{Ledger, Result, from_json};
use crate::model::page::Channel;

impl Ledger {
    /// Each job that has paged by Telegram and can still be answered, with the channel.
    pub async fn telegram_channels(&self) -> Result<Vec<(String, Channel)>> {
        let paged = "SELECT DISTINCT job, channel FROM pages JOIN jobs ON name = job WHERE service = 'telegram' AND NOT kill_flag";
        let rows: Vec<(String, String)> = self.fetch(sql!(paged)).await?;
        Ok(rows.into_iter().filter_map(|(job, channel)| Some((job, from_json(&channel).ok()?))).collect())
    }

    /// False while another process polls `source`.
    pub async fn hold_poller(&self, source: &str, holder: &str, time: Duration) -> Result<bool> {
        let hold = "INSERT INTO pollers (source, holder, holds_until) VALUES ($1, $2, {NOW} + $3) \
                    ON CONFLICT (source) DO UPDATE SET holder = excluded.holder, holds_until = excluded.holds_until \
                    WHERE pollers.holder = excluded.holder OR pollers.holds_until < {NOW} OR pollers.holds_until > {NOW} + 2 * $3";
        Ok(self.execute(sql!(hold, source, holder, time.as_millis() as i64)).await? == 1)
    }

    pub async fn release_pollers(&self, holder: &str) -> Result<()> {
        self.execute(sql!("DELETE FROM pollers WHERE holder = $1", holder)).await.map(drop)
    }
}
