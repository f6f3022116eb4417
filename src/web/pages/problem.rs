//! Why there is no page to show, and where to go instead.

use axum::Json;
use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use minijinja::context;
use minijinja::value::Serde;
use serde_json::json;

use super::{address_of, render};
use crate::control;
use crate::ledger::LedgerError;
use crate::model::agents::Role;
use crate::model::record::Record;
use crate::model::text::{head, nearest};
use crate::report::words::sentence;
use crate::summary::Summary;

pub(super) struct Problem {
    status: StatusCode,
    title: String,
    advice: String,
    /// The text and the address of a link.
    way_out: Option<(String, String)>,
}

impl Problem {
    pub fn no_page() -> Self {
        let advice = "The pages are /, /jobs/NAME and /jobs/NAME/attempts/N; the JSON is at /api/jobs.";
        Self { status: StatusCode::NOT_FOUND, title: "No such page".into(), advice: advice.into(), way_out: None }
    }

    pub fn no_job<'a>(name: &str, known: impl ExactSizeIterator<Item = &'a str>) -> Self {
        let (name, is_empty) = (head(name, 200), known.len() == 0);
        let meant = nearest(&name, known);
        let advice = match meant {
            Some(meant) => format!("Did you mean {meant}?"),
            None if is_empty => "The ledger has no jobs yet. A job appears when run, tick or serve loads it.".into(),
            None => "The ledger has other jobs. A job appears when run, tick or serve loads it.".into(),
        };
        let way_out = meant.map(|meant| (meant.to_owned(), address_of(meant)));
        Self { status: StatusCode::NOT_FOUND, title: format!("No job named “{name}”"), advice, way_out }
    }

    pub fn no_attempt(job: &Record, role: Role, number: u32) -> Self {
        let advice = match job.attempts_ever() {
            _ if role == Role::Review => "The job's page lists the reviews that are on record.".into(),
            0 => "It has made no attempt yet.".into(),
            latest if (1..=latest).contains(&number) => "It was pruned. The job's totals still count it.".into(),
            latest => format!("Its latest attempt is {latest}."),
        };
        let title = format!("{} has no {} {number}", job.name, if role == Role::Review { "review" } else { "attempt" });
        Self { status: StatusCode::NOT_FOUND, title, advice, way_out: Some((job.name.clone(), address_of(&job.name))) }
    }

    pub fn no_task(job: &Record, id: &str) -> Self {
        let (title, advice) =
            (format!("{} has no task “{}”", job.name, head(id, 200)), "The job's page lists its tasks.".into());
        Self { status: StatusCode::NOT_FOUND, title, advice, way_out: Some((job.name.clone(), address_of(&job.name))) }
    }

    pub fn no_question(job: &Summary) -> Self {
        let advice = format!("It was answered, or no longer matters. {} is {}.", job.name, job.state);
        Self {
            status: StatusCode::NOT_FOUND,
            title: "That question is no longer open".into(),
            advice,
            way_out: Some((job.name.clone(), address_of(&job.name))),
        }
    }

    pub fn read_only() -> Self {
        let advice = "Start loopctl with --answer to answer on them.".into();
        Self { status: StatusCode::FORBIDDEN, title: "These pages are read-only".into(), advice, way_out: None }
    }

    pub fn refused(job: &str, why: &str) -> Self {
        let (title, advice) = ("Nothing was changed".into(), format!("{}.", sentence(why)));
        Self { status: StatusCode::CONFLICT, title, advice, way_out: Some((job.to_owned(), address_of(job))) }
    }

    pub fn of_operation(job: &str, error: control::Error) -> Self {
        match error {
            control::Error::Ledger(error) => error.into(),
            refusal => Self::refused(job, &refusal.to_string()),
        }
    }

    pub fn into_json(self) -> Response {
        (self.status, Json(json!({ "error": format!("{}. {}", self.title, self.advice) }))).into_response()
    }
}

impl From<LedgerError> for Problem {
    fn from(error: LedgerError) -> Self {
        let title = if error.is_transient() { "The ledger is unreachable" } else { "The ledger cannot be read" };
        let advice = format!("{}.", sentence(&error.to_string()));
        Self { status: StatusCode::SERVICE_UNAVAILABLE, title: title.into(), advice, way_out: None }
    }
}

impl From<PathRejection> for Problem {
    fn from(_: PathRejection) -> Self {
        Self::no_page()
    }
}

impl From<QueryRejection> for Problem {
    fn from(rejection: QueryRejection) -> Self {
        let cause = std::error::Error::source(&rejection).map_or_else(|| rejection.body_text(), ToString::to_string);
        let (title, advice) = ("The address cannot be read".into(), format!("Look at its {cause}."));
        Self { status: StatusCode::BAD_REQUEST, title, advice, way_out: None }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let Self { status, title, advice, way_out } = self;
        let values = context! { title, advice, way_out => Serde(way_out), is_outage => status.is_server_error() };
        (status, render("problem.html", values)).into_response()
    }
}
