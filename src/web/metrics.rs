//! The fleet as metrics: scraped at `/metrics`, or pushed. They are read from the ledger, so every process gives the same.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use strum::VariantArray;

use super::WebState;
use crate::engine::now;
use crate::ledger::{self, Ledger};
use crate::model::judge::Verdict;
use crate::model::{Time, between, record};
use crate::summary::Summary;
use crate::summary::spend::{self, AccountSpend};
use crate::telemetry::metrics::{self, Metric, Sample};

/// Not `job`, which Prometheus keeps for the scrape's own name.
const JOB: &str = "loopctl_job";
/// The most that a silent ledger delays an exit.
const LAST_READING: Duration = Duration::from_secs(2);

static PUSHING: AtomicBool = AtomicBool::new(false);

pub(super) fn routes(web: &WebState) -> Router {
    Router::new().route("/metrics", get(scrape)).with_state(web.clone())
}

async fn scrape(State(web): State<WebState>) -> Response {
    let format = [(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")];
    match read(&web.ledger).await {
        Ok(reading) => (format, metrics::exposition(&reading)).into_response(),
        Err(_) => (StatusCode::SERVICE_UNAVAILABLE, "the ledger does not answer\n").into_response(),
    }
}

/// Pushes a reading at intervals from now on, if a collector is set.
pub fn push_metrics(ledger: &Ledger) {
    let (Some(interval), ledger) = (metrics::push_interval(), ledger.clone()) else { return };
    PUSHING.store(true, Ordering::Relaxed);
    tokio::spawn(async move {
        loop {
            tokio::time::sleep(interval).await;
            // The scheduler itself reports an outage of the ledger.
            if let Ok(reading) = read(&ledger).await {
                metrics::stage(reading);
                _ = tokio::task::spawn_blocking(metrics::flush).await;
            }
        }
    });
}

/// After [`push_metrics`], takes the reading that goes out when the process exits.
pub async fn push_last_metrics(ledger: &Ledger) {
    if PUSHING.load(Ordering::Relaxed) {
        match tokio::time::timeout(LAST_READING, read(ledger)).await {
            Ok(Ok(reading)) => metrics::stage(reading),
            _ => tracing::warn!("the last metrics are not exported: the ledger does not answer"),
        }
    }
}

async fn read(ledger: &Ledger) -> ledger::Result<Vec<Metric>> {
    let now = now();
    let fleet = Summary::fleet(ledger, now).await?;
    let in_state = |state: &record::State| Sample {
        labels: vec![("state", state.to_string())],
        value: fleet.iter().filter(|job| job.state == *state).count() as f64,
    };
    let has_fault = |job: &Summary| Sample { labels: vec![(JOB, job.name.clone())], value: job.fault.is_some().into() };
    let mut reading = vec![
        Metric {
            name: "loopctl_read_timestamp_seconds",
            help: "When these metrics were read from the ledger.",
            samples: vec![Sample { labels: Vec::new(), value: timestamp(now) }],
        },
        Metric {
            name: "loopctl_jobs",
            help: "Jobs in the ledger, by state.",
            samples: record::State::VARIANTS.iter().map(in_state).collect(),
        },
        Metric {
            name: "loopctl_job_fault",
            help: "1 if the job's record cannot be read, or its latest wake failed.",
            samples: fleet.iter().map(has_fault).collect(),
        },
    ];
    let accounts = spend::by_account(ledger, &fleet, now).await?;
    let of_each_account = |name, help, value: fn(&AccountSpend) -> Option<f64>| {
        let sample = |(account, spend): (&String, _)| {
            Some(Sample { labels: vec![("account", account.clone())], value: value(spend)? })
        };
        Metric { name, help, samples: accounts.iter().filter_map(sample).collect() }
    };
    reading.extend([
        of_each_account("loopctl_account_spend_today_usd", "Charged to it on this UTC day.", |it| Some(it.charged_usd)),
        of_each_account("loopctl_account_daily_cap_usd", "The lowest cap that a job sets for it.", |it| it.cap_usd),
    ]);
    for &(name, help, value) in OF_EACH_JOB {
        let sample = |job: &Summary| Some(Sample { labels: vec![(JOB, job.name.clone())], value: value(job, now)? });
        reading.push(Metric {
            name,
            help,
            samples: fleet.iter().filter(|job| !job.unreadable).filter_map(sample).collect(),
        });
    }
    for &(name, help, label, parts) in SPLIT_FOR_EACH_JOB {
        let samples = fleet.iter().flat_map(|job| {
            let sample = |(part, value)| Sample { labels: vec![(JOB, job.name.clone()), (label, part)], value };
            parts(job).into_iter().map(sample)
        });
        reading.push(Metric { name, help, samples: samples.collect() });
    }
    Ok(reading)
}

/// `None` leaves the series out: what is unknown is never 0.
type Value = fn(&Summary, Time) -> Option<f64>;

const OF_EACH_JOB: &[(&str, &str, Value)] = &[
    ("loopctl_job_iterations", "Attempts started in this round.", |job, _| Some(job.attempts.into())),
    ("loopctl_job_max_iterations", "The cap on a round's attempts.", |job, _| Some(job.max_iterations.into())),
    ("loopctl_job_verified", "Attempts of this round that progressed.", |job, _| Some(job.verified.into())),
    ("loopctl_job_stalled", "Attempts in a row without progress.", |job, _| Some(job.stalled.into())),
    ("loopctl_job_value", "What the last check measured.", |job, _| job.last_check.as_ref()?.value),
    ("loopctl_job_target", "What the measured value is compared with.", |job, _| job.last_check.as_ref()?.target),
    ("loopctl_job_check_broken", "1 if the last check gave no verdict.", |job, _| {
        Some(job.last_check.as_ref().is_some_and(|check| check.verdict == Verdict::Error).into())
    }),
    ("loopctl_job_refused", "1 if the file of a job that has not ended is refused or gone.", |job, _| {
        Some((job.refusal.is_some() && !job.state.has_ended()).into())
    }),
    ("loopctl_job_running_seconds", "The age of the oldest open attempt, or 0.", |job, now| {
        Some(job.running.iter().map(|attempt| between(attempt.started_at, now).as_secs_f64()).fold(0.0, f64::max))
    }),
    ("loopctl_job_wait_seconds", "What is left of a backoff or another wait, or 0.", |job, now| {
        Some(job.wait.as_ref().map_or(0.0, |wait| between(now, wait.until).as_secs_f64()))
    }),
    ("loopctl_job_overdue_seconds", "How long the job has waited for a scheduler that is late, or 0.", |job, now| {
        // A job that is queued behind `--concurrency` counts as late here, so that an operator sees when to raise it.
        let late_since =
            job.overdue_since.or(crate::decide::timing::overdue_since(&job.record, now).filter(|_| job.queued));
        Some(late_since.map_or(0.0, |due| between(due, now).as_secs_f64()))
    }),
    ("loopctl_job_next_wake_timestamp_seconds", "When the job is next due.", |job, _| job.next_wake.map(timestamp)),
    ("loopctl_job_round_spend_usd", "Charged in this round, estimates included.", |job, _| {
        job.record.round.spend.charged_usd()
    }),
    ("loopctl_job_max_cost_usd", "The cap on a round's spend.", |job, _| job.max_cost),
    ("loopctl_job_attempts_total", "Attempts started in all rounds.", |job, _| Some(job.record.attempts_ever().into())),
    ("loopctl_job_spend_usd_total", "Charged in all rounds, estimates included.", |job, _| {
        // Until an attempt has ended the spend is known to be 0, and starting there lets a rate see the first cost.
        let ended = job.record.attempts_ever().saturating_sub(job.record.open_attempts().count() as u32);
        job.record.lifetime.spend.charged_usd().or((ended == 0).then_some(0.0))
    }),
    ("loopctl_job_pages_total", "Pages raised in all rounds.", |job, _| Some(job.record.lifetime.pages as f64)),
];

type Parts = fn(&Summary) -> Vec<(String, f64)>;

/// Each with its further label. A part that falls to 0 is still given, since nothing marks a pushed series as gone.
const SPLIT_FOR_EACH_JOB: &[(&str, &str, &str, Parts)] = &[
    ("loopctl_job_state", "1 for the job's state, and 0 for the others.", "state", |job| {
        record::State::VARIANTS.iter().map(|state| (state.to_string(), (*state == job.state).into())).collect()
    }),
    ("loopctl_job_undelivered_pages", "Pages that are pending, or were refused for good.", "status", |job| {
        vec![("pending".into(), job.pages_pending as f64), ("failed".into(), job.pages_failed as f64)]
    }),
    ("loopctl_job_tokens_total", "Tokens used in all rounds; input is uncached.", "kind", |job| {
        let used = job.record.lifetime.spend.tokens;
        let kinds = ["input", "output", "cache_read", "cache_write"].into_iter();
        let counts = kinds.zip([used.input, used.output, used.cache_read, used.cache_write]);
        counts.filter_map(|(kind, count)| Some((kind.into(), count? as f64))).collect()
    }),
];

fn timestamp(time: Time) -> f64 {
    time.timestamp_millis() as f64 / 1000.0
}
