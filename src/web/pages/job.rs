//! `/jobs/NAME`: a job's report, its attempts and its latest decisions.

use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::extract::{Path, Query, State};
use chrono_tz::Tz;
use minijinja::value::Serde;
use minijinja::{Value, context};
use serde::{Deserialize, Serialize};

use super::paging::{Pagination, ROWS};
use super::{HtmlResponse, Problem, WebState, address_of, find, render};
use crate::engine::now;
use crate::model::agents::{Attempt, Outcome, Role};
use crate::model::record::{Entry, Status};
use crate::model::text::one_line;
use crate::report::table::{Cell, Table};
use crate::report::{Detail, Report, View, html, tasks, words};
use crate::summary::Summary;

/// The charts and breakdowns read no more than this, so a page takes the same time on any history.
const ATTEMPTS_READ: u32 = 500;
const TABLE_ROWS: usize = 20;
const DECISIONS: u32 = 10;

/// Attempts go by number and not by page, so that an address shows the same attempts tomorrow.
#[derive(Deserialize)]
pub(super) struct Choice {
    before: Option<u32>,
    reviews_before: Option<u32>,
    /// A page of the tasks.
    tasks: Option<usize>,
}

#[derive(Serialize)]
struct Row {
    number: u32,
    path: String,
    outcome: Outcome,
    judgement: String,
    value: String,
    started: String,
    took: String,
    cost: String,
    remark: String,
}

pub(super) async fn page(
    State(web): State<WebState>,
    name: Result<Path<String>, PathRejection>,
    choice: Result<Query<Choice>, QueryRejection>,
) -> HtmlResponse {
    let (Path(name), Query(choice)) = (name?, choice?);
    let report = Report::of(&web.ledger, find(&web, &name).await?, ATTEMPTS_READ, now()).await?;
    let job = &report.status;
    let decisions = decisions(&web.ledger.wakes(&name, DECISIONS).await?, job.record.settings.timezone);
    let (shown, task_pages) =
        Pagination::of(report.tasks.len(), choice.tasks, |page| format!("{}?tasks={page}#tasks", address_of(&name)));
    let mut view = View::of(&report, TABLE_ROWS, Detail::Full);
    view.tasks = view.tasks.map(|_| tasks::table(&report.tasks, shown, Detail::Full));
    view.next_command = view.next_command.map(|command| web.command(&command));
    view.advice = view.advice.map(|advice| web.commands_in(&advice));
    view.verdict = web.commands_in(&view.verdict);
    view.questions = view.questions.into_iter().map(|question| web.with_ledger(question)).collect();
    view.reason = web.commands_in(&view.reason);
    let values = context! {
        body => html::body(&report, &view),
        can_answer => web.answer_token.is_some(),
        halts => Serde(halts(job)),
        task_pages => Serde(task_pages),
        base => address_of(&name),
        attempts => listing(&web, job, Role::Work, choice.before).await?,
        reviews => listing(&web, job, Role::Review, choice.reviews_before).await?,
        decisions => Serde(decisions),
    };
    Ok(render("job.html", values))
}

/// The buttons that are no answer to a question.
fn halts(job: &Summary) -> &'static [&'static str] {
    match job.record.status {
        Status::Active { .. } => &["pause", "stop"],
        Status::Paused { block: None } if job.questions.is_empty() => &["resume", "stop"],
        _ if job.kill_flag => &[],
        _ => &["stop"],
    }
}

/// A page of attempts or reviews, the latest first.
async fn listing(web: &WebState, job: &Summary, role: Role, before: Option<u32>) -> Result<Value, Problem> {
    let mut attempts = web.ledger.attempts(&job.name, role, before.unwrap_or(u32::MAX), ROWS as u32 + 1).await?;
    attempts.reverse();
    let has_older = attempts.len() > ROWS;
    attempts.truncate(ROWS);
    let latest = web.ledger.attempts(&job.name, role, u32::MAX, 1).await?.pop().map_or(0, |latest| latest.number);

    let (key, anchor) = if role == Role::Work { ("before", "attempts") } else { ("reviews_before", "reviews") };
    let address = |before: u32| {
        let query = if before > latest { String::new() } else { format!("?{key}={before}") };
        format!("{}{query}#{anchor}", address_of(&job.name))
    };
    let ends = attempts.first().zip(attempts.last()).map(|(newest, oldest)| (newest.number, oldest.number));
    let pager = Pagination {
        position: ends.map(|(newest, oldest)| format!("{newest} to {oldest}")).unwrap_or_default(),
        previous: before.filter(|before| *before <= latest).map(|before| address(before.saturating_add(ROWS as u32))),
        next: ends.filter(|_| has_older).map(|(_, oldest)| address(oldest)),
    };
    let rows: Vec<_> = attempts.iter().map(|attempt| row(attempt, job)).collect();
    let has_values = attempts.iter().any(|attempt| attempt.value.is_some());
    let pruned_before = ends.map(|(_, oldest)| oldest).filter(|oldest| *oldest > 1 && !has_older);
    Ok(
        context! { rows => Serde(rows), pager => Serde(pager), has_values, pruned_before => Serde(pruned_before), exists => latest > 0 },
    )
}

fn row(attempt: &Attempt, job: &Summary) -> Row {
    let round = (attempt.round != job.round).then(|| format!("round {}", attempt.round));
    let task = attempt.task.as_ref().map(|task| format!("task {task}"));
    let slot = attempt.slot.map(|slot| format!("slot {slot}"));
    let fallback = attempt.fallback.map(|_| format!("by {}", attempt.describe_agent()));
    let verify = attempt
        .verify
        .as_ref()
        .map(|it| if it.passed { "verify passed".into() } else { format!("verify failed: {}", it.found) });
    let remarks = [
        round,
        task,
        slot,
        verify,
        attempt.escalated.then(|| "escalated".into()),
        fallback,
        attempt.error.as_deref().map(String::from),
    ];
    Row {
        number: attempt.number,
        path: words::path_of(attempt.role, attempt.number),
        outcome: attempt.outcome,
        judgement: words::judgement_of(attempt),
        value: words::or_unknown(attempt.value.map(words::number)),
        started: words::clock(attempt.started_at, job.record.settings.timezone),
        took: words::time_of(attempt, job.owner.is_some(), now()),
        cost: words::cost_of(attempt),
        remark: one_line(&remarks.into_iter().flatten().collect::<Vec<_>>().join("; "), 200),
    }
}

fn decisions(entries: &[Entry], zone: Tz) -> Table {
    let row = |entry: &Entry| -> Vec<Cell> {
        let measured = entry.check.as_ref().map_or("-".into(), |check| words::measured(Some(check)));
        [words::clock(entry.at, zone), entry.decision.to_string(), measured, one_line(&entry.reason, 400)]
            .map(Cell::from)
            .into()
    };
    Table {
        id: "decisions",
        title: "Latest decisions",
        lead: entries.is_empty().then(|| "None on record.".into()),
        header: vec!["When", "Decision", "Measured", "Why"],
        rows: entries.iter().rev().map(row).collect(),
        footer: None,
    }
}
