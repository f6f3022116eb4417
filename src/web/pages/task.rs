//! `/jobs/NAME/tasks/ID`: one task's question, evidence, attempts and diff.

use axum::extract::rejection::PathRejection;
use axum::extract::{Path, State};
use minijinja::context;
use minijinja::value::Serde;

use super::{HtmlResponse, Problem, WebState, address_of, changes, find, render};
use crate::engine::now;
use crate::model::TaskId;
use crate::model::plan::Task;
use crate::report::diff::Work;
use crate::report::view::QuestionView;
use crate::report::{tasks, words};
use crate::summary::Summary;

const MOST_LINKS: usize = 100;

pub(super) async fn page(
    State(web): State<WebState>,
    path: Result<Path<(String, TaskId)>, PathRejection>,
) -> HtmlResponse {
    let Path((name, id)) = path?;
    let stored = find(&web, &name).await?;
    let record = stored.record.clone();
    let board = web.ledger.board(&record).await?;
    let task = board.get(&id).ok_or_else(|| Problem::no_task(&record, &id))?;
    let link = |other: &Task| {
        (
            other.id.to_string(),
            tasks::path_of(&other.id),
            other.state.to_string().replace('_', " "),
            other.title.to_string(),
        )
    };
    let waits_for = Vec::from_iter(task.depends_on.iter().filter_map(|id| board.get(id)).map(link));
    let needed_by =
        Vec::from_iter(board.0.iter().filter(|other| other.depends_on.contains(&id)).take(MOST_LINKS).map(link));
    let attempts = web.ledger.attempts_on_task(&name, &id, MOST_LINKS as u32).await?;
    let attempts = Vec::from_iter(
        attempts.iter().map(|it| (words::sentence(&it.label()), words::path_of(it.role, it.number), it.outcome)),
    );
    let job = Summary::of(&web.ledger, stored, now()).await?;
    let questions = job.questions.iter().filter(|question| question.task.as_ref() == Some(&id));
    let values = context! {
        questions => Serde(Vec::from_iter(questions.map(|question| web.with_ledger(QuestionView::of(question, &job))))),
        can_answer => web.answer_token.is_some(),
        relatives => Serde([("Waits for", waits_for), ("Needed by", needed_by)]),
        attempts => Serde(attempts),
        base => address_of(&name),
        name,
        id => id.as_str(),
        state => task.state.to_string().replace('_', " "),
        evidence => Serde(tasks::title_with_evidence(task)),
        changes => changes::of(&web, &record, Work::Task(&id)).await?,
    };
    Ok(render("task.html", values))
}
