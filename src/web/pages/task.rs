//! `/jobs/NAME/tasks/ID`: one task's evidence and its diff.

use axum::extract::rejection::PathRejection;
use axum::extract::{Path, State};
use minijinja::context;
use minijinja::value::Serde;

use super::{HtmlResponse, Problem, WebState, address_of, changes, find, render};
use crate::model::TaskId;
use crate::report::diff::Work;
use crate::report::tasks;

pub(super) async fn page(
    State(web): State<WebState>,
    path: Result<Path<(String, TaskId)>, PathRejection>,
) -> HtmlResponse {
    let Path((name, id)) = path?;
    let record = find(&web, &name).await?.record;
    let board = web.ledger.board(&record).await?;
    let task = board.get(&id).ok_or_else(|| Problem::no_task(&record, &id))?;
    let values = context! {
        base => address_of(&name),
        name,
        id => id.as_str(),
        state => task.state.to_string().replace('_', " "),
        evidence => Serde(tasks::title_with_evidence(task)),
        changes => changes::of(&web, &record, Work::Task(&id)).await?,
    };
    Ok(render("task.html", values))
}
