//! `/`: every job, with those that need a person first.

use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use minijinja::context;
use minijinja::value::Serde;
use serde::{Deserialize, Serialize};
use strum::VariantArray;

use super::paging::Pagination;
use super::{HtmlResponse, WebState, address_of, render};
use crate::engine::now;
use crate::model::text::{count, dollars, one_line, shell_word};
use crate::model::{Time, record};
use crate::report::view::{self, QuestionView};
use crate::report::words;
use crate::summary::Summary;
use crate::summary::spend::{self, AccountSpend};

const QUESTIONS_A_ROW: usize = 2;

#[derive(Deserialize)]
pub(super) struct Choice {
    /// A part of the name.
    #[serde(default)]
    q: String,
    #[serde(default, deserialize_with = "state_in_any_case")]
    state: Option<record::State>,
    page: Option<usize>,
}

fn state_in_any_case<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Option<record::State>, D::Error> {
    let word = String::deserialize(from)?.trim().to_lowercase();
    let names = Vec::from_iter(record::State::VARIANTS.iter().map(ToString::to_string));
    match names.iter().position(|name| *name == word) {
        None if word.is_empty() || word == "all" => Ok(None),
        None => Err(serde::de::Error::custom(format!("a job is {}", names.join(", ")))),
        Some(place) => Ok(Some(record::State::VARIANTS[place])),
    }
}

#[derive(Serialize)]
struct Row {
    name: String,
    address: String,
    state: record::State,
    measured: String,
    attempts: String,
    cost: String,
    reason: String,
    warnings: Vec<String>,
    needs_a_person: bool,
    questions: Vec<QuestionView>,
    more_questions: usize,
    next_command: String,
}

#[derive(Serialize)]
struct Account {
    name: String,
    spent: String,
    cap: Option<String>,
    /// Of the cap, from 0 to 1.
    share: Option<f64>,
}

#[derive(Serialize)]
struct Filter {
    label: String,
    jobs: String,
    address: String,
    is_chosen: bool,
}

pub(super) async fn page(State(web): State<WebState>, choice: Result<Query<Choice>, QueryRejection>) -> HtmlResponse {
    let (Query(choice), now) = (choice?, now());
    let fleet = Summary::fleet(&web.ledger, now).await?;
    let wanted = choice.q.trim().to_lowercase();
    let named: Vec<_> = fleet.iter().filter(|job| job.name.to_lowercase().contains(&wanted)).collect();
    let in_state =
        |state: Option<record::State>| named.iter().filter(move |job| state.is_none_or(|it| it == job.state));

    let filter = |state: Option<record::State>| {
        let (jobs, is_chosen) = (in_state(state).count(), state == choice.state);
        let label = state.map_or("all".into(), |state| state.to_string());
        let address = address(&choice.q, state, 1);
        (jobs > 0 || is_chosen || state.is_none()).then(|| Filter {
            label,
            jobs: words::number(jobs as f64),
            address,
            is_chosen,
        })
    };
    let states = std::iter::once(None).chain(record::State::VARIANTS.iter().copied().map(Some));
    let filters: Vec<_> = states.filter_map(filter).collect();

    // Within a group the order is by name, so that rows stay where they are.
    let mut chosen: Vec<_> = in_state(choice.state).collect();
    chosen
        .sort_by_cached_key(|job| (!job.needs_a_person(), view::warnings(job, now).is_empty(), job.state.has_ended()));
    let (shown, pager) = Pagination::of(chosen.len(), choice.page, |page| address(&choice.q, choice.state, page));
    let rows: Vec<_> = chosen[shown].iter().map(|job| row(&web, job, now)).collect();
    let accounts: Vec<_> = spend::by_account(&web.ledger, &fleet, now).await?.into_iter().map(account).collect();
    let refused = crate::summary::refused_files(&web.ledger).await?;
    let refused = Vec::from_iter(
        refused
            .iter()
            .map(|(file, cause)| (cause, format!("loopctl validate {}", shell_word(&file.to_string_lossy())))),
    );
    let values = context! {
        accounts => Serde(accounts),
        headline => headline(&fleet, refused.len(), now),
        refused => Serde(refused),
        is_empty => fleet.is_empty(),
        ledger => web.ledger.address().to_string(),
        search => choice.q.clone(),
        chosen_state => Serde(choice.state),
        first_run => web.command("loopctl run"),
        filters => Serde(filters),
        rows => Serde(rows),
        pager => Serde(pager),
    };
    Ok(render("fleet.html", values))
}

fn account((name, AccountSpend { charged_usd, cap_usd }): (String, AccountSpend)) -> Account {
    let share = cap_usd.map(|cap| (charged_usd / cap).min(1.0));
    Account { name, spent: dollars(charged_usd), cap: cap_usd.map(dollars), share }
}

fn address(search: &str, state: Option<record::State>, page: usize) -> String {
    let search = (!search.is_empty()).then(|| format!("q={}", words::in_address(search)));
    let parts = [search, state.map(|state| format!("state={state}")), (page > 1).then(|| format!("page={page}"))];
    let query = parts.into_iter().flatten().collect::<Vec<_>>().join("&");
    if query.is_empty() { "/".into() } else { format!("/?{query}") }
}

fn headline(fleet: &[Summary], refused_files: usize, now: Time) -> String {
    let is_doubtful = |job: &&Summary| !job.state.has_ended() && !view::warnings(job, now).is_empty();
    match fleet.iter().filter(|job| job.needs_a_person()).count() + refused_files {
        0 if fleet.is_empty() => "No jobs yet".into(),
        0 => match fleet.iter().filter(is_doubtful).count() {
            0 => "Nothing needs you".into(),
            jobs => format!("{} with a warning", count(jobs, "job")),
        },
        1 => "1 job needs you".into(),
        jobs => format!("{} jobs need you", words::number(jobs as f64)),
    }
}

fn row(web: &WebState, job: &Summary, now: Time) -> Row {
    let attempts =
        (!job.unreadable).then(|| format!("{} of {}", words::number(job.attempts), words::number(job.max_iterations)));
    let shorten = |question: QuestionView| {
        let is_the_reason = question.text == words::sentence(&job.reason);
        web.with_ledger(QuestionView {
            text: if is_the_reason { String::new() } else { one_line(&question.text, 240) },
            ..question
        })
    };
    Row {
        name: job.name.clone(),
        address: address_of(&job.name),
        state: job.state,
        measured: words::measured(job.last_check.as_ref()),
        attempts: words::or_unknown(attempts),
        cost: words::or_unknown(job.record.round.spend.charged_usd().map(dollars)),
        reason: web.commands_in(&one_line(&view::reason(job, now), 240)),
        warnings: view::warnings(job, now).iter().map(|warning| one_line(warning, 240)).collect(),
        needs_a_person: job.needs_a_person(),
        questions: QuestionView::all_of(job, QUESTIONS_A_ROW).into_iter().map(shorten).collect(),
        more_questions: job.questions.len().saturating_sub(QUESTIONS_A_ROW),
        next_command: web.command(&job.next_command),
    }
}
