//! A page in words, for the services that show it to a person.

use crate::model::page::Page;
use crate::model::question::{Answer, Question};
use crate::model::text;

/// Small enough that one long part cannot crowd out the others.
const PART_BYTES: usize = 1000;

pub fn title(page: &Page) -> String {
    format!("{}: {}", text::one_line(&page.job, 200), page.event)
}

pub fn summary(page: &Page) -> String {
    text::one_line(&page.summary, PART_BYTES)
}

/// The advice and the evidence, a line for each piece.
pub fn details(page: &Page) -> Vec<String> {
    let check = page.last_check.as_ref().map(|check| format!("Last check: {}; {}", check.verdict, check.describe()));
    let attempt = page.last_attempt.as_ref().map(|attempt| {
        let error = attempt.error.as_ref().map(|error| format!(": {error}")).unwrap_or_default();
        format!("Last run: attempt {}, {}{error}", attempt.number, attempt.outcome)
    });
    let advice = page.advice.as_ref().map(|advice| format!("Next: {advice}"));
    let link =
        page.url.as_ref().map(|url| format!("{}: {url}", if page.questions.is_empty() { "See" } else { "Answer" }));
    let lines =
        link.into_iter().chain(advice).chain(check).chain(attempt).map(|line| text::one_line(&line, PART_BYTES));
    lines.chain(page.questions.iter().map(|question| describe(question, page))).collect()
}

/// Its text is left out where the summary has all of it.
fn describe(question: &Question, page: &Page) -> String {
    let text = if page.summary.contains(&*question.text) {
        String::new()
    } else {
        format!(": {}", text::plain(&question.text))
    };
    format!("Question {} ({}){text}\n{}", question.id, question.title(), answers(question))
}

pub fn answers(question: &Question) -> String {
    let line = |answer: &Answer| format!("{}: {}", answer.name, text::one_line(&answer.does, 300));
    Vec::from_iter(question.answers.iter().map(line)).join("\n")
}

/// The summary and the evidence, in 3,500 bytes at most.
pub fn message(page: &Page) -> String {
    text::head(&[vec![summary(page)], details(page)].concat().join("\n"), 3500)
}
