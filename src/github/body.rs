//! The title and the body of a job's pull request: the short form of the morning's report.
//!
//! Whatever a user, an agent or a check has written goes into a code span, where it can neither mention, link nor close anything.

use crate::decide::to_read;
use crate::model::agents::Role;
use crate::model::plan::{Board, ReviewVerdict, Task, TaskState};
use crate::model::pull_request::Checks;
use crate::model::record::Record;
use crate::model::secrets::{redact, without_leaks};
use crate::model::text::{self, code_span, count, dollars, one_line};

/// With these, a body stays below GitHub's limit of 65,536 characters.
const TASKS_LISTED: usize = 100;
const FILES_LISTED: usize = 50;
const REMARKS_LISTED: usize = 30;
const REMARK_BYTES: usize = 700;
const LINE_BYTES: usize = 150;
const TITLE_BYTES: usize = 120;

const START: &str = "<!-- loopctl ";
const END: &str = "\n<!-- end of loopctl's part -->";

/// What a pull request is to say.
pub struct Description<'a> {
    pub record: &'a Record,
    pub board: &'a Board,
    pub commit: &'a str,
    pub title: String,
    /// Each path with what became of it, such as `+3 -1`. The largest change comes first.
    pub files: Vec<(String, String)>,
}

/// By this a job knows its pull request after a crash, even if someone has closed it meanwhile.
pub fn mark(record: &Record) -> String {
    format!("{START}{} {}.{} -->", record.uid, record.round.number, record.round.pull_request.earlier())
}

fn title_mark(title: &str) -> String {
    format!("<!-- title {} -->", &text::digest(title)[..8])
}

/// A title becomes a commit's subject, where `fixes #1` would close an issue.
pub fn as_title(words: &str) -> String {
    one_line(&without_leaks(&redact(words)), TITLE_BYTES).replace('#', "\u{ff03}")
}

pub(super) fn code(text: &str, most_bytes: usize) -> String {
    code_span(&one_line(&without_leaks(&redact(text)), most_bytes))
}

/// For several lines, in a fence that none of them can close.
pub(super) fn block(text: &str) -> String {
    let fence = "`".repeat(text.split(|c| c != '`').map(str::len).max().unwrap_or(0).max(2) + 1);
    format!("{fence}text\n{}\n{fence}", text::plain(&without_leaks(&redact(text))))
}

fn list(heading: &str, items: Vec<String>, most: usize) -> Option<String> {
    let more = items.len().checked_sub(most + 1).map(|more| format!("and {} more", more + 1));
    let lines = String::from_iter(items.into_iter().take(most).chain(more).map(|item| format!("\n- {item}")));
    (!lines.is_empty()).then(|| format!("### {heading}\n{lines}"))
}

impl Description<'_> {
    /// The title and the body. A title that a person has given stays, and so does what they wrote around loopctl's part.
    pub fn over(&self, title: &str, body: &str) -> (String, String) {
        let title = if title.is_empty() || body.contains(&title_mark(title)) { &self.title } else { title };
        let own = format!("{}{}\n\n{}\n{END}", mark(self.record), title_mark(&self.title), self.report());
        let ends = body.find(START).and_then(|start| Some((start, start + body[start..].find(END)? + END.len())));
        let body = match ends {
            Some((start, end)) => [&body[..start], &own, &body[end..]].concat(),
            None => format!("{body}\n\n{own}").trim_start().to_owned(),
        };
        (title.to_owned(), body)
    }

    fn report(&self) -> String {
        let Self { record, board, files, .. } = self;
        let remark = |(label, words): (&str, String)| format!("**{label}:** {}", code(&words, REMARK_BYTES));
        let done = format!("{} of {} done", board.in_state(TaskState::Done).count(), count(board.0.len(), "task"));
        let changed = files.iter().map(|(path, change)| format!("{} {change}", code(path, LINE_BYTES))).collect();
        let parts = [
            list("Read first", to_read::first(record, &board.0).into_iter().map(remark).collect(), REMARKS_LISTED),
            record.issue.as_ref().map(|issue| format!("Closes #{}.", issue.number)),
            list(&done, board.0.iter().map(task_line).collect(), TASKS_LISTED),
            list(&format!("{} changed", count(files.len(), "file")), changed, FILES_LISTED),
            list("What it rests on", self.evidence(), usize::MAX - 1),
        ];
        Vec::from_iter(parts.into_iter().flatten()).join("\n\n")
    }

    fn evidence(&self) -> Vec<String> {
        let (record, round) = (self.record, &self.record.round);
        let opened = round.pull_request.opened().filter(|it| it.commit.as_str() == self.commit);
        let checks = opened.map(|it| it.checks).and_then(Checks::settlement);
        let cost = round.spend.charged_usd().map(|usd| format!(", for {}", dollars(usd))).unwrap_or_default();
        let review =
            record.last(Role::Review).filter(|it| it.round == round.number && it.verdict == Some(ReviewVerdict::Ship));
        let facts = [
            record
                .last_check()
                .map(|check| ("Check", format!("{}, on {}", code(&check.describe(), 2000), self.commit))),
            round.evidence.confirmed.map(|confirmed| ("Confirmed", confirmed.describe())),
            review.map(|it| ("Review", format!("shipped by {}", code(&it.describe_agent(), LINE_BYTES)))),
            Some(("Checks here", checks.map_or("not green yet".into(), |result| result.to_string()))),
            Some((
                "Cost",
                format!(
                    "{}{cost}, by the loopctl job {}",
                    count(round.attempts, "attempt"),
                    code(&record.name, LINE_BYTES)
                ),
            )),
        ];
        facts.into_iter().flatten().map(|(label, value)| format!("**{label}:** {value}")).collect()
    }
}

fn task_line(task: &Task) -> String {
    let state = match task.state {
        TaskState::Done if task.done_before => "ticked before the job began, and not verified".into(),
        TaskState::Done if task.weakly_verified => "weakly verified".into(),
        TaskState::Done if !task.reviews.is_empty() => "verified and shipped".into(),
        TaskState::Done => "verified".into(),
        TaskState::Blocked => format!("blocked: {}", code(task.reason.as_deref().unwrap_or_default(), LINE_BYTES)),
        TaskState::Skipped => "skipped".into(),
        TaskState::Todo | TaskState::InProgress => "open".into(),
    };
    format!("[{}] {}: {state}", if task.state == TaskState::Done { 'x' } else { ' ' }, code(&task.title, LINE_BYTES))
}
