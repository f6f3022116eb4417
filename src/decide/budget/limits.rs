//! Caps and budgets.

use chrono::{NaiveTime, TimeZone};

use crate::model::agents::Outcome;
use crate::model::budget::{Allowance, Raised};
use crate::model::change::Stage;
use crate::model::record::{BlockCause, Lane, Phase, Record, Round};
use crate::model::text::{count, dollars, span};
use crate::model::{Time, after, between};

/// Sums of prices are inexact, and a remainder this small buys nothing.
pub(in crate::decide) const NEGLIGIBLE_USD: f64 = 1e-9;

/// The limit that ends the round, if one is reached.
pub fn reached(record: &Record, now: Time) -> Option<String> {
    if record.round.is_closed() {
        return None;
    }
    let (attempts, max) = (record.round.attempts, record.max_iterations());
    let capped = (attempts >= max).then(|| format!("used {} (max_iterations = {max})", count(attempts, "attempt")));
    capped.or_else(|| out_of_budget(record, now))
}

/// The limit that makes `resume` pointless. A job that has not ended may be at its cap with the deciding
/// check still to come, and work that is held or has yet to be pushed needs no attempt to go on.
pub fn bars_resume(record: &Record, now: Time) -> Option<String> {
    let is_held = record.changes().any(|change| matches!(change.stage, Stage::Held { .. }));
    let has_work_in_hand = is_held || record.push_owed().is_some() || record.is_blocked_by(BlockCause::Doubt);
    if record.state().has_ended() && !has_work_in_hand { reached(record, now) } else { None }
}

/// Each limit that is reached, raised by as much again as the job file gives, and those in words.
pub(in crate::decide) fn raise(record: &Record, now: Time) -> Option<(Raised, String)> {
    let (stated, limits, round) = (record.settings.limits, record.limits(), &record.round);
    let (mut raised, mut words) = (round.raised, Vec::new());
    if round.attempts >= record.max_iterations() || round.reviews >= most_reviews(record) {
        let of_plan = record.settings.plan.filter(|plan| plan.sets_cap).zip(round.plan.first_size);
        let more = of_plan.map_or(stated.max_iterations, |(plan, tasks)| tasks.saturating_mul(plan.max_attempts));
        raised.max_iterations = record.max_iterations().max(round.attempts).saturating_add(more);
        words.push(format!("max_iterations = {}", raised.max_iterations));
    }
    let charged = round.spend.charged_usd().unwrap_or(0.0);
    if let Some(more) = stated.max_cost.filter(|_| limits.max_cost.is_some_and(|max| max - charged < NEGLIGIBLE_USD)) {
        raised.max_cost = charged + more;
        words.push(format!("max_cost = {}", dollars(raised.max_cost)));
    }
    if let Some(more) = stated.max_tokens.filter(|_| limits.max_tokens <= Some(round.spend.charged_tokens())) {
        raised.max_tokens = round.spend.charged_tokens().saturating_add(more);
        words.push(format!("max_tokens = {}", raised.max_tokens));
    }
    if let Some((more, began)) = stated.max_duration.zip(round.began_at()).filter(|_| deadline(record) <= Some(now)) {
        raised.max_duration = between(began, now) + more;
        words.push(format!("{} more of max_duration", span(more)));
    }
    (!words.is_empty()).then(|| (raised, words.join(" and ")))
}

fn most_reviews(record: &Record) -> u32 {
    record.settings.max_review_rounds().saturating_mul(record.max_iterations().saturating_add(1))
}

/// Reviews have a cap of their own, so that the last allowed attempt can still be reviewed.
pub(in crate::decide) fn reached_for_reviews(record: &Record, now: Time) -> Option<String> {
    let max = most_reviews(record);
    let capped = (record.round.reviews >= max).then(|| format!("used {}, the most for a round", count(max, "review")));
    capped.or_else(|| out_of_budget(record, now))
}

fn out_of_budget(record: &Record, now: Time) -> Option<String> {
    let (limits, round) = (record.limits(), &record.round);
    let charged = round.spend.charged_usd().unwrap_or(0.0);
    if let Some(max) = limits.max_cost.filter(|max| max - charged < NEGLIGIBLE_USD) {
        let part = round.spend.estimated_usd.map(|usd| format!(", {} of it estimated", dollars(usd)));
        return Some(format!("spent {}{} (max_cost = {})", dollars(charged), part.unwrap_or_default(), dollars(max)));
    }
    if let Some(max) = limits.max_tokens.filter(|max| round.spend.charged_tokens() >= *max) {
        return Some(format!("used {} tokens (max_tokens = {max})", round.spend.charged_tokens()));
    }
    let max = limits.max_duration?;
    (deadline(record)? <= now).then(|| format!("ran out of time (max_duration = {})", span(max)))
}

/// The limit that makes the job wait for tomorrow, if one is reached.
pub fn reached_today(record: &Record, now: Time) -> Option<String> {
    let (limits, today) = (&record.settings.limits, record.today(now));
    if let Some(max) = limits.max_iterations_per_day.filter(|max| today.attempts >= *max) {
        return Some(format!("used {} today (max_iterations_per_day = {max})", count(today.attempts, "attempt")));
    }
    spent_today(record, now)
}

pub(in crate::decide) fn spent_today(record: &Record, now: Time) -> Option<String> {
    let today = record.today(now);
    let max = record.settings.limits.max_cost_per_day.filter(|max| max - today.charged_usd < NEGLIGIBLE_USD)?;
    Some(format!("spent {} today (max_cost_per_day = {})", dollars(today.charged_usd), dollars(max)))
}

/// Each running attempt is taken to cost as much as the round's dearest, so only the last to start can pass a budget.
/// Until one has shown what that is, there is room for no second.
pub(in crate::decide) fn has_room_beside_running(record: &Record, now: Time) -> bool {
    let (running, round) = (record.open_attempts().count() as u32, &record.round);
    let Allowance { usd, tokens } = left_beside(record, running, now);
    // An attempt that a rate limit has turned away shows nothing, whereas a model may really be free.
    let has_succeeded = round.last_landing.is_some()
        || record.lanes.iter().flat_map(Lane::runs).any(|run| run.round == round.number && run.outcome == Outcome::Ok);
    let has_usd = usd.is_none_or(|left| (has_succeeded || round.dearest.usd > Some(0.0)) && left > NEGLIGIBLE_USD);
    let has_tokens = tokens.is_none_or(|left| (has_succeeded || round.dearest.tokens > 0) && left > 0);
    running == 0 || (has_usd && has_tokens)
}

/// What the attempt that has just started may spend. `account_left_usd` is what remains of its account's daily cap.
pub fn allowance(record: &Record, account_left_usd: Option<f64>, now: Time) -> Allowance {
    let left = left_beside(record, (record.open_attempts().count() as u32).saturating_sub(1), now);
    Allowance { usd: left.usd.into_iter().chain(account_left_usd).reduce(f64::min), ..left }
}

/// What remains of the job's budgets once `running` attempts have reserved their share.
fn left_beside(record: &Record, running: u32, now: Time) -> Allowance {
    let (limits, Round { spend, dearest, .. }) = (record.limits(), &record.round);
    let in_round = limits.max_cost.map(|max| max - spend.charged_usd().unwrap_or(0.0));
    let today = limits.max_cost_per_day.map(|max| max - record.today(now).charged_usd);
    let tokens_taken = spend.charged_tokens().saturating_add(dearest.tokens.saturating_mul(running.into()));
    Allowance {
        usd: in_round
            .into_iter()
            .chain(today)
            .reduce(f64::min)
            .map(|usd| usd - dearest.usd.unwrap_or(0.0) * f64::from(running)),
        tokens: limits.max_tokens.map(|max| max.saturating_sub(tokens_taken)),
    }
}

pub(in crate::decide) fn deadline(record: &Record) -> Option<Time> {
    let Phase::Open(since) = record.round.phase else { return None };
    Some(after(since, record.limits().max_duration?))
}

/// The first instant of the next calendar day in the job's zone.
pub(in crate::decide) fn tomorrow(record: &Record, now: Time) -> Time {
    let zone = record.settings.timezone;
    let midnight = (record.today(now).date + chrono::Days::new(1)).and_time(NaiveTime::MIN);
    // Where clocks go forward at midnight, the day starts when the gap ends.
    let start =
        zone.from_local_datetime(&midnight).earliest().or_else(|| chrono_tz::GapInfo::new(&midnight, &zone)?.end);
    start.map_or(now + chrono::Days::new(1), |start| start.to_utc())
}
