//! Measures a condition by running a command, matching files, querying a database or making an HTTP request.
//!
//! Each kind of probe finds a value or a status, which is compared with the condition to give a verdict. Measuring
//! never returns an `Err`. A probe that cannot run, or whose answer cannot be read, gives the verdict `error`, so that
//! a broken check is taken for neither met nor unmet.

mod command;
mod compare;
mod glob;
mod http;
mod junit;
mod near_miss;
mod number;
mod sql;
mod test_counts;

use std::path::Path;

pub use command::succeeded;

use crate::model::judge::{Blame, Check, Condition, Gauge, Measurement, Probe, TestCounts, Verdict};
use crate::model::search::{Samples, rounded};
use crate::model::secrets::{Secrets, redact};
use crate::model::text::{self, Prose};
use crate::process::{Cancel, Guardian};

const FOUND_BYTES: usize = 600;
const EVIDENCE_BYTES: usize = 4000;

pub struct ProbeContext<'a> {
    pub workdir: &'a Path,
    pub env: Vec<(String, String)>,
    pub secrets: &'a Secrets,
    pub guardian: &'a Guardian,
    pub cancel: &'a Cancel,
    pub blame: Blame,
}

/// What one probe saw.
#[derive(Debug, Default)]
struct ProbeResult {
    found: String,
    hint: Option<String>,
    value: Option<f64>,
    target: Option<f64>,
    gauge: Gauge,
    evidence: String,
    is_pending: bool,
}

impl ProbeResult {
    fn of(met: bool, found: String) -> Self {
        Self { found, gauge: Gauge { met, ..Gauge::default() }, ..Self::default() }
    }
}

/// Why a probe could give no verdict.
#[derive(Debug)]
struct Broken {
    cause: String,
    hint: Option<String>,
}

impl From<String> for Broken {
    fn from(cause: String) -> Self {
        Self { cause, hint: None }
    }
}

/// Measures every part, so that each one's progress shows.
pub async fn measure_each(conditions: &[Condition], context: &ProbeContext<'_>) -> Vec<Measurement> {
    let mut parts = Vec::new();
    for condition in conditions {
        parts.push(measure_one(condition, context).await);
    }
    parts
}

/// Adds a fresh batch of samples to a part's `earlier` measurement. The part is met only if every batch meets it.
pub async fn measure_again(condition: &Condition, earlier: &Measurement, context: &ProbeContext<'_>) -> Measurement {
    let fresh = measure_one(condition, context).await;
    let (old, new) = (&earlier.gauges[0], &fresh.gauges[0]);
    if new.batches.is_empty() {
        return fresh;
    }
    let batches = [old.batches.clone(), new.batches.clone()].concat();
    let exit_status = old.exit_status.max(new.exit_status);
    let mut both = if new.met && !old.met { earlier.clone() } else { fresh };
    (both.gauges[0].batches, both.gauges[0].exit_status) = (batches, exit_status);
    both
}

async fn read_once(condition: &Condition, context: &ProbeContext<'_>) -> Result<ProbeResult, Broken> {
    let in_time = async |probe: futures_util::future::BoxFuture<'_, Result<ProbeResult, Broken>>| {
        tokio::select! {
            reading = probe => reading,
            cause = context.cancel.fired() => Err(cause.to_string().into()),
            () = tokio::time::sleep(condition.timeout) => Err(format!("timed out after {}", text::span(condition.timeout)).into()),
        }
    };
    match &condition.probe {
        Probe::Command(line) => command::measure(line, condition, context).await,
        Probe::Glob(probe) => in_time(Box::pin(glob::measure(probe, condition.comparison(), context.workdir))).await,
        Probe::Sql(probe) => in_time(Box::pin(sql::measure(probe, condition, context))).await,
        Probe::Http(probe) => in_time(Box::pin(http::measure(probe, condition, context))).await,
    }
}

/// Reads a number `samples` times, and gives the median. A single run without the number decides the whole.
async fn read_samples(condition: &Condition, context: &ProbeContext<'_>) -> Result<ProbeResult, Broken> {
    let (mut samples, mut exit_status) = (Samples::default(), 0);
    let mut last = loop {
        let reading = read_once(condition, context).await?;
        let Some(value) = reading.value.filter(|_| condition.criterion.has_a_number()) else { return Ok(reading) };
        samples.0.push(value);
        exit_status = exit_status.max(reading.gauge.exit_status);
        if samples.count() >= condition.criterion.samples {
            break reading;
        }
    };
    if let Some(median) = samples.median().filter(|_| samples.count() > 1) {
        let of_median = compare::compare(&compare::Scalar::Number(median), condition.comparison())?;
        let noise = samples.deviation().filter(|it| *it > 0.0).map(|it| format!(" ±{}", rounded(it, 2)));
        let found = format!("{median}{}, the median of {} samples", noise.unwrap_or_default(), samples.count());
        last = ProbeResult { found, hint: last.hint, evidence: last.evidence, ..of_median };
    }
    (last.gauge.batches, last.gauge.exit_status) = (vec![samples], exit_status);
    Ok(last)
}

async fn measure_one(condition: &Condition, context: &ProbeContext<'_>) -> Measurement {
    let reading = read_samples(condition, context).await;
    let (verdict, reading) = match reading {
        Ok(reading) => (if reading.gauge.met { Verdict::Met } else { Verdict::Unmet }, reading),
        Err(Broken { cause, hint }) => (Verdict::Error, ProbeResult { hint, ..ProbeResult::of(false, cause) }),
    };
    // Secrets are hidden only now, so that hiding one cannot change a verdict.
    let clean = |text: &str| text::excerpt(text, FOUND_BYTES);
    let check = Check {
        value: reading.value,
        target: reading.target,
        hint: reading.hint.as_deref().map(clean),
        tests: reading.gauge.tests,
        pending: reading.is_pending,
        deviation: reading.gauge.batches.first().and_then(Samples::deviation),
        ..Check::new(verdict, clean(&condition.goal()), clean(&reading.found))
    };
    // Cut twice: a wide cut bounds the work, and the last one cannot split a secret.
    let evidence = text::plain(&redact(text::tail(&reading.evidence, 4 * EVIDENCE_BYTES)));
    Measurement { check, gauges: vec![reading.gauge], evidence: text::tail(evidence.trim_end(), EVIDENCE_BYTES).into() }
}

/// The value of `all` is that of its `lead` part, or else the number of parts that hold.
pub fn combine(mut parts: Vec<Measurement>, lead: Option<usize>) -> Measurement {
    if parts.len() == 1 {
        return parts.remove(0);
    }
    let checks = || parts.iter().map(|part| &part.check);
    let verdict = checks().map(|check| check.verdict).max().unwrap_or(Verdict::Error);
    let joined = |texts: Vec<String>, between| Prose::from(text::head(&texts.join(between), 4 * FOUND_BYTES));
    let looked_for = joined(checks().map(|check| check.looked_for.to_string()).collect(), ", and ");
    let found = joined(checks().map(|check| format!("{} ({})", check.found, check.verdict)).collect(), ", and ");
    let met = checks().filter(|check| check.verdict == Verdict::Met).count();
    let (value, target, deviation) = match lead.map(|lead| &parts[lead].check) {
        Some(lead) => (lead.value, lead.target, lead.deviation),
        None => (Some(met as f64), Some(parts.len() as f64), None),
    };
    let check = Check {
        value: value.filter(|_| verdict != Verdict::Error),
        target,
        deviation,
        hint: Some(joined(checks().filter_map(|check| check.hint.as_deref().map(String::from)).collect(), "; "))
            .filter(|hint| !hint.is_empty()),
        // A part that is plainly unmet settles the whole, whatever the others may yet say.
        pending: verdict == Verdict::Unmet && checks().all(|check| check.pending || check.verdict == Verdict::Met),
        tests: TestCounts::sum(checks().map(|check| check.tests)),
        ..Check::new(verdict, looked_for, found)
    };
    let failing = parts.iter().filter(|part| part.check.verdict != Verdict::Met && !part.evidence.is_empty());
    let evidence: Vec<_> = failing.map(|part| &*part.evidence).collect();
    let shares = evidence.iter().map(|text| text::tail(text, EVIDENCE_BYTES / evidence.len()));
    let gauges = parts.iter().flat_map(|part| part.gauges.clone()).collect();
    Measurement { check, gauges, evidence: shares.collect::<Vec<_>>().join("\n\n").into() }
}
