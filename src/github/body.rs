//! The body of a job's pull request: what its work rests on.
//!
//! Whatever a user, an agent or a check has written goes into a code span, where it can neither mention, link nor close anything.

use crate::model::agents::Role;
use crate::model::plan::{Board, ReviewVerdict, Task, TaskState};
use crate::model::pull_request::Checks;
use crate::model::record::Record;
use crate::model::secrets::redact;
use crate::model::text::{code_span, count, dollars, one_line};

/// With these, a body stays below GitHub's limit of 65,536 characters.
const TASKS_LISTED: usize = 150;
const LINE_BYTES: usize = 150;

const START: &str = "<!-- loopctl ";
const END: &str = "\n<!-- end of loopctl's part -->";

/// By this a job knows its pull request after a crash, even if someone has closed it meanwhile.
pub fn mark(record: &Record) -> String {
    format!("{START}{} {}.{} -->", record.uid, record.round.number, record.round.pull_request.earlier())
}

/// What people have written around loopctl's part of the `present` body stays.
pub fn write(present: &str, record: &Record, board: &Board, commit: &str) -> String {
    let own = format!("{}\n{}\n{END}", mark(record), evidence(record, board, commit));
    let ends = present.find(START).and_then(|start| Some((start, start + present[start..].find(END)? + END.len())));
    match ends {
        Some((start, end)) => [&present[..start], &own, &present[end..]].concat(),
        None => format!("{present}\n\n{own}").trim_start().to_owned(),
    }
}

fn code(text: &str, most_bytes: usize) -> String {
    code_span(&one_line(&redact(text), most_bytes))
}

fn evidence(record: &Record, board: &Board, commit: &str) -> String {
    let (round, settings) = (&record.round, &record.settings);
    let checks = round
        .pull_request
        .opened()
        .filter(|it| it.commit.as_str() == commit)
        .map(|it| it.checks)
        .and_then(Checks::settlement);
    let cost = round.spend.charged_usd().map(|usd| format!(", for {}", dollars(usd))).unwrap_or_default();
    let review =
        record.last(Role::Review).filter(|it| it.round == round.number && it.verdict == Some(ReviewVerdict::Ship));
    let facts = [
        Some(("Commit", format!("`{commit}`"))),
        record.last_check().map(|check| ("Last check", code(&check.describe(), 2000))),
        round.evidence.confirmed.map(|confirmed| ("Confirmed", confirmed.describe())),
        review.map(|it| ("Review", format!("shipped by {}", code(&it.describe_agent(), LINE_BYTES)))),
        (!round.evidence.protected.is_empty()).then(|| ("Protected", code(&round.evidence.protected.join(", "), 2000))),
        Some(("Sandboxed", if settings.is_sandboxed() && round.evidence.sandboxed { "yes" } else { "no" }.into())),
        Some(("Work", count(round.attempts, "attempt") + &cost)),
        Some((
            "Checks here",
            checks.map_or("not awaited yet, so the job is not done".into(), |result| result.to_string()),
        )),
    ];
    let mut lines = vec![format!("The work of the loopctl job {}.\n", code(&record.name, LINE_BYTES))];
    lines.extend(facts.into_iter().flatten().map(|(label, value)| format!("- **{label}:** {value}")));
    for doubt in round.evidence.doubts.iter().take(TASKS_LISTED) {
        let settled = doubt
            .settler()
            .map_or("not settled".into(), |by| format!("settled by {}", code(&by.to_string(), LINE_BYTES)));
        lines.push(format!("- **Doubt:** {}, {settled}", code(&doubt.to_string(), 2000)));
    }
    lines.extend(
        round.evidence.questions.iter().take(TASKS_LISTED).map(|it| format!("- **Question:** {}", code(it, 2000))),
    );
    if !board.0.is_empty() {
        lines.push(format!(
            "\n**{} of {} done**\n",
            board.in_state(TaskState::Done).count(),
            count(board.0.len(), "task")
        ));
        lines.extend(board.0.iter().take(TASKS_LISTED).map(task_line));
        lines.extend(board.0.len().checked_sub(TASKS_LISTED + 1).map(|more| format!("- and {} more", more + 1)));
    }
    lines.join("\n")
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
    format!("- [{}] {}: {state}", if task.state == TaskState::Done { 'x' } else { ' ' }, code(&task.title, LINE_BYTES))
}
