//! `/jobs/NAME/questions/ID`: a question with what it is about, and the POSTs that answer it or halt its job.

use axum::Form;
use axum::extract::rejection::{FormRejection, PathRejection};
use axum::extract::{Path, State};
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Redirect, Response};
use minijinja::context;
use minijinja::value::Serde;
use serde::Deserialize;

use super::{HtmlResponse, Problem, WebState, address_of, changes, find, render};
use crate::control::Operator;
use crate::decide::Operation;
use crate::decide::questions::Reply;
use crate::engine::now;
use crate::model::question::{Choice, QuestionKind};
use crate::model::record::Status;
use crate::report::diff::Work;
use crate::report::view::QuestionView;
use crate::report::{Detail, evidence, tasks};
use crate::summary::Summary;

const MOST_TASKS: usize = 500;

pub(super) async fn page(
    State(web): State<WebState>,
    path: Result<Path<(String, String)>, PathRejection>,
) -> HtmlResponse {
    let Path((name, id)) = path?;
    let job = Summary::of(&web.ledger, find(&web, &name).await?, now()).await?;
    let question = job.questions.iter().find(|question| question.id == id).ok_or_else(|| Problem::no_question(&job))?;
    let work = match (question.kind, &question.task, &job.last_attempt) {
        (QuestionKind::Approval | QuestionKind::Check | QuestionKind::JobFile | QuestionKind::Page, ..)
        | (.., None) => None,
        (_, Some(task), _) => Some(Work::Task(task)),
        (QuestionKind::Guard, _, Some(attempt)) => Some(Work::Attempt(attempt.number)),
        _ => Some(Work::Round),
    };
    let changes = match work {
        Some(work) => changes::of(&web, &job.record, work).await?,
        None => false.into(),
    };
    let board = if question.kind == QuestionKind::Approval { Some(web.ledger.board(&job.record).await?) } else { None };
    let mut excerpts = evidence::excerpts(&job);
    excerpts.extend((!question.evidence.is_empty()).then(|| ("What it is about", question.evidence.to_string())));
    let values = context! {
        base => address_of(&name),
        name,
        question => Serde(web.with_ledger(QuestionView::of(question, &job))),
        can_answer => web.answer_token.is_some(),
        excerpts => Serde(excerpts),
        plan => Serde(board.map(|board| tasks::table(&board.0, 0..MOST_TASKS, Detail::Short))),
        changes,
    };
    Ok(render("question.html", values))
}

#[derive(Deserialize)]
pub(super) struct Answer {
    answer: Choice,
    text: Option<String>,
}

/// Does `act` in the name of whoever has sent the request, and leads them to the job's page.
async fn operate(
    web: &WebState,
    headers: &HeaderMap,
    name: &str,
    act: impl AsyncFnOnce(Operator<'_>) -> Result<(), Problem>,
) -> Response {
    let done = match web.answer_token.as_ref().map(|token| token.answerer(headers)) {
        Some(Ok(actor)) => act(Operator { ledger: &web.ledger, actor, now: now() }).await,
        Some(Err(refusal)) => return *refusal,
        None => Err(Problem::read_only()),
    };
    done.map(|()| Redirect::to(&address_of(name))).into_response()
}

pub(super) async fn answer(
    State(web): State<WebState>,
    Path((name, question)): Path<(String, String)>,
    headers: HeaderMap,
    form: Result<Form<Answer>, FormRejection>,
) -> Response {
    let give = async |operator: Operator<'_>| {
        let Form(Answer { answer: choice, text }) =
            form.map_err(|rejection| Problem::refused(&name, &rejection.body_text()))?;
        // A browser sends each line end as two characters.
        let reply = Reply { question, choice, words: text.map(|text| text.replace("\r\n", "\n")), plan_version: None };
        let record = find(&web, &name).await?.record;
        operator.answer(&record, &reply).await.map(drop).map_err(|error| Problem::of_operation(&name, error))
    };
    operate(&web, &headers, &name, give).await
}

pub(super) async fn halt(
    State(web): State<WebState>,
    Path(name): Path<String>,
    headers: HeaderMap,
    operation: Operation,
) -> Response {
    let apply = async |operator: Operator<'_>| {
        let record = find(&web, &name).await?.record;
        // On any other job, `resume` would be an answer to a question that was not shown.
        if operation == Operation::Resume && record.status != (Status::Paused { block: None }) {
            return Err(Problem::refused(&name, "the job is not merely paused"));
        }
        operator.operate(&record, &operation, None).await.map(drop).map_err(|error| Problem::of_operation(&name, error))
    };
    operate(&web, &headers, &name, apply).await
}
