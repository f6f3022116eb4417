//! Draining the outbox. Each job's channel is a queue of its own, so a dead one holds up nothing else.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::{Engine, Result, now, spans};
use crate::jobfile;
use crate::ledger::{PageRow, StoredJob};
use crate::model::job::Settings;
use crate::model::page::{PageAction, Service};
use crate::pager::{self, Delivery};

const QUEUES_AT_ONCE: usize = 64;
/// For retries, and for pages that other processes raised.
const POLL_INTERVAL: Duration = Duration::from_secs(1);

/// The jobs that a process answers for, whether or not their files still exist.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    /// Job files and folders of them, absolute.
    pub paths: Vec<PathBuf>,
    pub name: Option<String>,
}

impl Scope {
    pub fn covers(&self, name: &str, file: Option<&Path>) -> bool {
        let is_given =
            |file: &Path| self.paths.iter().any(|path| path == file || Some(path.as_path()) == file.parent());
        self.name.as_deref() == Some(name) || file.is_some_and(is_given)
    }
}

pub struct PageSender<'a> {
    pub engine: &'a Engine,
    pub scope: &'a Scope,
    /// Pauses between tries of a page double from a second up to this.
    pub longest_pause: Duration,
}

impl PageSender<'_> {
    /// Delivers pages for as long as `work` runs, and gives those that it raised last a try.
    pub fn alongside<T>(&self, work: impl Future<Output = T>) -> impl Future<Output = T> {
        // Boxed first, since each layer around it would otherwise hold a copy on the stack.
        let work = Box::pin(work);
        async {
            let finished = CancellationToken::new();
            let work = async {
                let _guard = finished.drop_guard_ref();
                work.await
            };
            tokio::join!(work, self.send_until(&finished)).0
        }
    }

    async fn send_until(&self, finished: &CancellationToken) {
        let mut passes = FuturesUnordered::new();
        passes.push(self.send_pending());
        // Only `tick` has no pauses. It does not retry, since the next tick will.
        let looks_again = !self.longest_pause.is_zero();
        let mut look = tokio::time::interval_at(tokio::time::Instant::now() + POLL_INTERVAL, POLL_INTERVAL);
        look.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        let mut raised = false;
        loop {
            tokio::select! {
                biased;
                () = self.engine.pages_raised.notified() => {
                    raised |= !passes.is_empty();
                    passes.push(self.send_pending());
                }
                () = finished.cancelled() => break,
                // The loop that this runs beside reports an outage of the ledger.
                Some(_) = passes.next() => {}
                _ = look.tick(), if looks_again && passes.len() < QUEUES_AT_ONCE => passes.push(self.send_pending()),
            }
        }
        while passes.next().await.is_some() {}
        // A new page may have queued behind one that an earlier pass was still sending.
        if raised {
            _ = PageSender { longest_pause: self.longest_pause.max(POLL_INTERVAL), ..*self }.send_pending().await;
        }
    }

    /// Tries each queue once, and gives the number of pages that are still pending.
    pub async fn send_pending(&self) -> Result<usize> {
        let mut queues: HashMap<_, Vec<PageRow>> = HashMap::new();
        for row in self.engine.ledger.outbox().await? {
            queues.entry((row.page.job.clone(), serde_json::json!(row.channel).to_string())).or_default().push(row);
        }
        let drains: Vec<_> = queues.into_iter().map(|((job, _), rows)| self.drain(job, rows)).collect();
        let left: Vec<_> = futures_util::stream::iter(drains).buffer_unordered(QUEUES_AT_ONCE).collect().await;
        left.into_iter().sum()
    }

    async fn drain(&self, job: String, rows: Vec<PageRow>) -> Result<usize> {
        let ledger = &self.engine.ledger;
        let stored = match ledger.job(&job).await {
            // Its pages stay pending, and the other jobs' go out.
            Err(error) if error.is_damaged_row() => None,
            stored => stored?,
        };
        let Some(stored) = stored.filter(|stored| self.answers_for(stored, &rows[0])) else { return Ok(0) };
        let settings = stored.record.settings;
        for (place, row) in rows.iter().enumerate() {
            let pause = Duration::from_millis(500 << row.tries.min(20)).min(self.longest_pause);
            let is_behind_us =
                row.since_last_try >= pause && ledger.claim_page(row).await? && self.send(row, &settings).await?;
            if !is_behind_us && !row.is_repeat {
                return Ok(rows[place..].iter().filter(|row| !row.is_repeat).count());
            }
        }
        Ok(0)
    }

    /// A scheduler also sends what a finished `run` has left, if it has all that the channel needs.
    fn answers_for(
        &self,
        StoredJob { record, owner }: &StoredJob,
        PageRow { channel, is_repeat, .. }: &PageRow,
    ) -> bool {
        let (settings, is_a_scheduler) = (&record.settings, self.scope.name.is_none());
        let has_what_it_needs = || {
            let secrets = jobfile::secrets_for(channel.templates(), settings.env_file.as_deref());
            channel.templates().all(|it| secrets.expand(it).is_ok())
                && (!matches!(channel.service, Service::Command(_)) || settings.workdir.is_dir())
        };
        self.scope.covers(&record.name, settings.file.as_deref())
            || (is_a_scheduler && !is_repeat && owner.is_none() && !record.can_wake() && has_what_it_needs())
    }

    /// False when the page has to be tried again.
    async fn send(&self, row: &PageRow, settings: &Settings) -> Result<bool> {
        let PageRow { channel, page, action, .. } = row;
        let secrets = jobfile::secrets_for(channel.templates(), settings.env_file.as_deref());
        let delivery =
            Delivery { channel, page, action: *action, secrets: &secrets, workdir: &settings.workdir, now: now() };
        let span = if row.is_repeat {
            tracing::Span::none()
        } else {
            spans::page(page, channel, *action, row.trace.as_deref())
        };
        let trouble = pager::deliver(&delivery).instrument(span.clone()).await.err();
        if !row.is_repeat || trouble.is_some() {
            let kind = if *action == PageAction::Resolve { "the end of the alert" } else { "the page" };
            spans::describe_page(
                span,
                page,
                &format!("{kind} \"{}\" to {}", page.event, channel.kind()),
                trouble.as_ref(),
            );
        }
        self.engine.with_retry(|| self.engine.ledger.settle_page(row, trouble.as_ref())).await?;
        Ok(trouble.is_none_or(|trouble| trouble.permanent))
    }
}
