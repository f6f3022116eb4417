//! The web pages and their JSON. Each web page has a file here, and a template in `templates`.

mod api;
mod attempt;
mod changes;
mod commands;
mod fleet;
mod job;
mod paging;
mod problem;
mod question;
mod task;

use std::sync::LazyLock;

use axum::Router;
use axum::http::header;
use axum::response::Html;
use axum::routing::{MethodRouter, get, post};
use minijinja::{Environment, Value};

use self::problem::Problem;

use super::WebState;
use crate::decide::Operation;
use crate::ledger::StoredJob;
use crate::model::agents::Role;
use crate::report::{html, words};

type HtmlResponse = Result<Html<String>, Problem>;

static TEMPLATES: LazyLock<Environment> = LazyLock::new(|| {
    html::templates(&[
        ("page.html", include_str!("templates/page.html")),
        ("pager.html", include_str!("templates/pager.html")),
        ("fleet.html", include_str!("templates/fleet.html")),
        ("job.html", include_str!("templates/job.html")),
        ("attempt.html", include_str!("templates/attempt.html")),
        ("question.html", include_str!("templates/question.html")),
        ("task.html", include_str!("templates/task.html")),
        ("changes.html", include_str!("templates/changes.html")),
        ("problem.html", include_str!("templates/problem.html")),
    ])
});

pub(super) fn routes(web: &WebState) -> Router {
    let attempt_as = |role| get(move |web, path| attempt::page(web, path, role));
    let halt = |operation: Operation| post(move |web, path, headers| question::halt(web, path, headers, operation));
    Router::new()
        .route("/", get(fleet::page))
        .route("/jobs/{name}", get(job::page))
        .route("/jobs/{name}/attempts/{number}", attempt_as(Role::Work))
        .route("/jobs/{name}/reviews/{number}", attempt_as(Role::Review))
        .route("/jobs/{name}/tasks/{id}", get(task::page))
        .route("/jobs/{name}/questions/{id}", get(question::page).post(question::answer))
        .route("/jobs/{name}/pause", halt(Operation::Pause))
        .route("/jobs/{name}/resume", halt(Operation::Resume))
        .route("/jobs/{name}/stop", halt(Operation::Stop))
        .route("/api/jobs", get(api::fleet))
        .route("/api/jobs/{name}", get(api::job))
        .route("/assets/report.css", asset("text/css; charset=utf-8", html::STYLE))
        .route("/assets/pages.css", asset("text/css; charset=utf-8", include_str!("assets/pages.css")))
        .route("/assets/live.js", asset("text/javascript; charset=utf-8", include_str!("assets/live.js")))
        .route("/assets/icon.svg", asset("image/svg+xml", include_str!("assets/icon.svg")))
        .fallback(async || Problem::no_page())
        .with_state(web.clone())
}

fn asset(kind: &'static str, content: &'static str) -> MethodRouter<WebState> {
    get(async move || ([(header::CONTENT_TYPE, kind)], content))
}

fn render(template: &str, values: Value) -> Html<String> {
    let page = TEMPLATES.get_template(template).and_then(|template| template.render(values));
    Html(page.expect("the template fits its values"))
}

fn address_of(job: &str) -> String {
    format!("/jobs/{}", words::in_address(job))
}

/// By its name alone: a path in an address must not reach the file system.
async fn find(web: &WebState, name: &str) -> Result<StoredJob, Problem> {
    // No job has such a name, and Postgres would take it for a fault.
    let stored = if name.contains('\0') { None } else { web.ledger.job(name).await? };
    match stored {
        Some(stored) => {
            crate::jobfile::register_secrets_of(&stored.record.settings);
            Ok(stored)
        }
        None => Err(Problem::no_job(name, web.ledger.directory().await?.iter().map(|(name, _)| name.as_str()))),
    }
}
