//! What the engine says of itself: log lines, and the spans of a trace.

use tracing::field::Empty;
use tracing::{Span, info, info_span, warn};

use crate::decide::Draft;
use crate::model::agents::{Attempt, Outcome};
use crate::model::judge::{Check, Verdict};
use crate::model::page::{Channel, Page, PageAction, Undelivered};
use crate::model::record::{Decision, Record};
use crate::model::text::{dollars, span};
use crate::model::{Time, between};

pub fn log_entries(draft: &Draft) {
    let job = &draft.record().name;
    for entry in &draft.effects().entries {
        let (decision, reason) = (entry.decision.to_string(), &entry.reason);
        match entry.decision {
            Decision::Exhausted | Decision::Stuck | Decision::Blocked | Decision::Refused => {
                warn!(job, decision, "{decision}: {reason}")
            }
            Decision::Done | Decision::Loaded | Decision::Idle => info!(job, decision, "{decision}: {reason}"),
            Decision::Dispatch => info!(job, decision, "starting {reason}"),
            Decision::Note => warn!(job, decision, "{reason}"),
            _ => info!(job, decision, "{reason}"),
        }
    }
}

/// Each wake is the root of a trace of its own.
pub fn wake(record: &Record) -> Span {
    info_span!(
        parent: None,
        "loopctl.wake",
        loopctl.job = record.name,
        loopctl.round = i64::from(record.round.number),
        loopctl.max_iterations = i64::from(record.settings.limits.max_iterations),
        loopctl.iteration = Empty,
        loopctl.verified = Empty,
        loopctl.state = Empty,
        loopctl.round_cost_usd = Empty,
        loopctl.backoff.cause = Empty,
        loopctl.backoff.seconds = Empty,
    )
}

pub fn describe_wake(span: &Span, record: &Record, now: Time) {
    span.record("loopctl.iteration", i64::from(record.round.attempts));
    span.record("loopctl.verified", i64::from(record.round.progress.attempts));
    span.record("loopctl.state", record.state().to_string());
    span.record("loopctl.round_cost_usd", record.round.spend.charged_usd());
    if let Some(wait) = record.next.wait() {
        span.record("loopctl.backoff.cause", wait.cause.to_string());
        span.record("loopctl.backoff.seconds", between(now, wait.until).as_secs_f64());
    }
}

pub fn check(record: &Record) -> Span {
    info_span!(
        "loopctl.check",
        loopctl.job = record.name,
        loopctl.iteration = i64::from(record.round.attempts),
        loopctl.looked_for = Empty,
        loopctl.found = Empty,
        loopctl.verdict = Empty,
        loopctl.value = Empty,
        loopctl.target = Empty,
        otel.status_code = Empty,
    )
}

pub fn describe_check(span: Span, job: &str, check: &Check) {
    let (looked_for, found, value, hint) = (&*check.looked_for, &*check.found, check.value, check.hint.as_deref());
    let verdict = check.verdict.to_string();
    span.record("loopctl.looked_for", looked_for).record("loopctl.found", found).record("loopctl.verdict", &verdict);
    span.record("loopctl.value", value).record("loopctl.target", check.target);
    if check.verdict == Verdict::Error {
        span.record("otel.status_code", "error");
        warn!(job, verdict, looked_for, found, hint, "check error: {}", check.describe());
    } else {
        info!(job, verdict, looked_for, found, value, hint, "check {verdict}: {}", check.describe());
    }
}

pub fn attempt(job: &str, attempt: &Attempt) -> Span {
    info_span!(
        "loopctl.attempt",
        loopctl.job = job,
        loopctl.attempt = i64::from(attempt.number),
        loopctl.iteration = i64::from(attempt.iteration),
        loopctl.role = %attempt.role,
        loopctl.task = attempt.task.as_deref(),
        loopctl.slot = attempt.slot.map(i64::from),
        loopctl.account = attempt.account,
        loopctl.fallback = attempt.fallback.map(i64::from),
        loopctl.agent_reason = attempt.agent_reason.as_deref(),
        loopctl.outcome = Empty,
        loopctl.ended_by = Empty,
        loopctl.error = Empty,
        loopctl.cost_usd = Empty,
        loopctl.backoff.seconds = Empty,
        gen_ai.operation.name = "invoke_agent",
        gen_ai.agent.name = attempt.agent,
        gen_ai.request.model = attempt.model,
        gen_ai.usage.input_tokens = Empty,
        gen_ai.usage.output_tokens = Empty,
        gen_ai.usage.cache_read.input_tokens = Empty,
        gen_ai.usage.cache_write.input_tokens = Empty,
        error.type = Empty,
        otel.status_code = Empty,
    )
}

pub fn describe_attempt(trace: Span, job: &str, attempt: &Attempt) {
    let (tokens, ended_at) = (attempt.tokens, attempt.ended_at.unwrap_or(attempt.started_at));
    let outcome = attempt.outcome.to_string();
    trace
        .record("loopctl.outcome", &outcome)
        .record("loopctl.ended_by", attempt.ended_by.map(|cause| cause.to_string()))
        .record("loopctl.error", attempt.error.as_deref())
        .record("loopctl.cost_usd", attempt.charged_usd());
    trace.record("loopctl.backoff.seconds", attempt.retry_at.map(|at| between(ended_at, at).as_secs_f64()));
    // The conventions count cached tokens as input too. An unsigned field would arrive as a string.
    let usage = [
        ("gen_ai.usage.input_tokens", crate::model::budget::Tokens { output: None, ..tokens }.total()),
        ("gen_ai.usage.output_tokens", tokens.output),
        ("gen_ai.usage.cache_read.input_tokens", tokens.cache_read),
        ("gen_ai.usage.cache_write.input_tokens", tokens.cache_write),
    ];
    for (attribute, count) in usage {
        trace.record(attribute, count.map(|count| count as i64));
    }
    let cost = attempt.cost_usd.map(|usd| format!(", {}", dollars(usd))).unwrap_or_default();
    let line = format!("{} {outcome} after {}{cost}", attempt.label(), span(between(attempt.started_at, ended_at)));
    match attempt.error.as_ref().filter(|_| attempt.outcome != Outcome::Ok) {
        Some(error) => {
            trace.record("otel.status_code", "error").record("error.type", &outcome);
            warn!(job, attempt = attempt.number, outcome, "{line}: {error}");
        }
        None => info!(job, attempt = attempt.number, outcome, "{line}"),
    }
}

/// Joins the trace of the wake that raised the page, however much later it is sent.
pub fn page(page: &Page, channel: &Channel, action: PageAction, raised_in: Option<&str>) -> Span {
    let span = info_span!(
        parent: None,
        "loopctl.page",
        loopctl.job = page.job,
        loopctl.page.event = %page.event,
        loopctl.page.service = channel.kind(),
        loopctl.page.action = %action,
        loopctl.page.delivered = Empty,
        loopctl.error = Empty,
        otel.status_code = Empty,
    );
    if let Some(parent) = raised_in {
        crate::telemetry::join_trace(&span, parent);
    }
    span
}

pub fn describe_page(span: Span, page: &Page, what: &str, trouble: Option<&Undelivered>) {
    span.record("loopctl.page.delivered", trouble.is_none());
    let Some(Undelivered { error, permanent, .. }) = trouble else { return info!(job = page.job, "delivered {what}") };
    span.record("loopctl.error", error).record("otel.status_code", "error");
    let next = if *permanent { "the refusal is permanent" } else { "it stays pending" };
    warn!(job = page.job, "could not deliver {what}: {error}; {next}");
}
