//! The `pages` table: an outbox, written with the change that causes a page and read until it is delivered.

use std::time::Duration;

use super::lenient::Lenient;
use super::session::{Statement, sql};
use super::{Ledger, LedgerError, Result, from_json, to_json};
use crate::model::Time;
use crate::model::page::{Channel, Page, PageAction, PageTrouble, Undelivered};
use crate::model::record::Notice;

/// Longer than a delivery may take, so that two processes seldom send the same page.
const CLAIM: Duration = Duration::from_secs(15);
/// The most that a service's `Retry-After` is obeyed; a longer hold came from a wrong clock.
const LONGEST_HOLD: Duration = Duration::from_secs(3600);
/// Alertmanager forgets its alerts when it restarts, so they are sent again this often.
const REPEAT_AFTER: Duration = Duration::from_secs(60);

#[derive(Clone, Debug)]
pub struct PageRow {
    pub id: i64,
    pub channel: Channel,
    pub page: Page,
    pub action: PageAction,
    /// It was delivered before, and is only being kept alive.
    pub is_repeat: bool,
    pub tries: u32,
    pub since_last_try: Duration,
    pub trace: Option<String>,
}

type Text = Lenient<String>;
type Columns = (i64, Text, Text, Text, String, Lenient<i64>, Lenient<i64>, Option<Text>);

fn read((id, channel, body, action, status, tries, age, trace): Columns) -> Result<PageRow> {
    let action = action.or_default();
    Ok(PageRow {
        id,
        channel: from_json(&channel.or_default())?,
        page: from_json(&body.or_default())?,
        action: action.parse().map_err(|_| LedgerError::Damaged(format!("a page's action is {action:?}")))?,
        is_repeat: status == "delivered",
        tries: tries.or_default() as u32,
        since_last_try: Duration::from_millis(age.or_default().unsigned_abs()),
        trace: trace.and_then(|trace| trace.0),
    })
}

pub(super) fn enqueue(job: &str, notice: &Notice, trace: Option<&str>) -> Vec<Statement> {
    match notice {
        Notice::Raise(page, channels) => {
            let row = |channel: &Channel| {
                let raise = "INSERT INTO pages (job, event, action, service, channel, body, firing, created_at, trace) \
                             VALUES ($1, $2, 'trigger', $3, $4, $5, $6, $7, $8)";
                let firing = channel.resolves() && page.event.is_alert();
                sql!(
                    raise,
                    job,
                    page.event.to_string(),
                    channel.kind(),
                    to_json(channel),
                    to_json(page),
                    firing,
                    page.at,
                    trace
                )
            };
            channels.iter().map(row).collect()
        }
        Notice::Resolve(event, at) => vec![
            sql!(
                "INSERT INTO pages (job, event, action, service, channel, body, firing, created_at, trace) \
                 SELECT job, event, 'resolve', service, channel, body, FALSE, $3, $4 FROM pages \
                 WHERE job = $1 AND event = $2 AND firing AND status <> 'failed' ORDER BY id",
                job,
                event.to_string(),
                *at,
                trace,
            ),
            sql!("UPDATE pages SET firing = FALSE WHERE job = $1 AND event = $2 AND firing", job, event.to_string()),
        ],
        Notice::Resend(channels) => {
            let resend = "UPDATE pages SET status = 'pending', channel = $3, error = NULL, held_until = 0, tried_at = 0 \
                          WHERE job = $1 AND service = $2 AND id IN (SELECT id FROM undelivered_pages WHERE job = $1)";
            let is_alone = |it: &&Channel| channels.iter().filter(|other| other.kind() == it.kind()).count() == 1;
            let mut statements =
                Vec::from_iter(channels.iter().filter(is_alone).map(|it| sql!(resend, job, it.kind(), to_json(it))));
            let for_a_lost_service = "UPDATE pages SET service = $2, channel = $3 WHERE $4 NOT LIKE '% ' || service || ' %' \
                                      AND id IN (SELECT id FROM undelivered_pages WHERE job = $1)";
            let services = String::from_iter(channels.iter().map(|it| format!(" {} ", it.kind())));
            statements
                .extend(channels.first().map(|it| sql!(for_a_lost_service, job, it.kind(), to_json(it), services)));
            // Among several channels of one service, each page keeps its own.
            let rest = "UPDATE pages SET status = 'pending', error = NULL, held_until = 0, tried_at = 0 \
                        WHERE id IN (SELECT id FROM undelivered_pages WHERE job = $1)";
            statements.push(sql!(rest, job));
            statements
        }
        Notice::Dismiss => vec![sql!(
            "UPDATE pages SET status = 'dismissed', firing = FALSE WHERE id IN (SELECT id FROM undelivered_pages WHERE job = $1)",
            job
        )],
    }
}

impl Ledger {
    /// Every page that waits to be sent, oldest first. One that cannot be read is marked as failed, which its job shows.
    pub async fn outbox(&self) -> Result<Vec<PageRow>> {
        let waiting = "SELECT id, channel, body, action, status, tries, {NOW} - tried_at, trace FROM pages \
                       WHERE (status = 'pending' OR firing) AND (status = 'pending' OR \
                       (status = 'delivered' AND service = 'alertmanager' AND ABS({NOW} - tried_at) > $1)) ORDER BY id";
        let mut pages = Vec::new();
        for columns in self.fetch::<Columns>(sql!(waiting, REPEAT_AFTER.as_millis() as i64)).await? {
            let id = columns.0;
            match read(columns) {
                Ok(page) => pages.push(page),
                Err(error) => {
                    tracing::error!("page {id} cannot be sent: {error}");
                    let give_up = "UPDATE pages SET status = 'failed', error = $2 WHERE id = $1";
                    self.execute(sql!(give_up, id, "its row in the ledger cannot be read")).await?;
                }
            }
        }
        Ok(pages)
    }

    /// False when another process has sent the page or is sending it, or when its service asked for a pause.
    pub async fn claim_page(&self, row: &PageRow) -> Result<bool> {
        let claim = "UPDATE pages SET held_until = {NOW} + $3 WHERE id = $1 AND tries = $2 AND (status = 'pending' OR firing) \
                     AND (held_until <= {NOW} OR held_until > {NOW} + $4)";
        let claim = sql!(claim, row.id, row.tries, CLAIM.as_millis() as i64, LONGEST_HOLD.as_millis() as i64);
        Ok(self.execute(claim).await? == 1)
    }

    pub async fn settle_page(&self, row: &PageRow, trouble: Option<&Undelivered>) -> Result<()> {
        let status = match trouble {
            Some(trouble) if !row.is_repeat => {
                if trouble.permanent {
                    "failed"
                } else {
                    "pending"
                }
            }
            _ => "delivered",
        };
        let pause = trouble.and_then(|trouble| trouble.retry_after).unwrap_or_default().min(LONGEST_HOLD);
        let settle = "UPDATE pages SET status = $2, error = $3, tries = tries + 1, tried_at = {NOW}, held_until = {NOW} + $4 \
                      WHERE id = $1";
        let error = trouble.map(|trouble| &trouble.error);
        self.execute(sql!(settle, row.id, status, error, pause.as_millis() as i64)).await.map(drop)
    }

    /// For one job, or for all.
    pub async fn page_trouble(&self, job: Option<&str>) -> Result<Vec<PageTrouble>> {
        macro_rules! trouble {
            ($filter:literal) => {
                concat!(
                    "SELECT job, service, status, COUNT(*), MIN(created_at), MAX(error) FROM undelivered_pages ",
                    $filter,
                    " GROUP BY job, service, status ORDER BY job, service, status"
                )
            };
        }
        let rows = self.fetch(job.map_or(sql!(trouble!("")), |job| sql!(trouble!("WHERE job = $1"), job))).await?;
        let trouble =
            |(job, service, status, pages, since, error): (_, Text, _, _, Lenient<Time>, Option<Text>)| PageTrouble {
                job,
                service: service.or_default(),
                status,
                pages,
                since: since.or_default(),
                error: error.and_then(|error| error.0),
            };
        Ok(rows.into_iter().map(trouble).collect())
    }
}
