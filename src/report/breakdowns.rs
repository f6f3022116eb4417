//! The tables that say what became of a round's attempts.

use super::losses::{Cause, Tally};
use super::table::{Cell, Table};
use super::words::{self, number, seconds, short_hash};
use super::{Detail, Report};
use crate::model::agents::Role;
use crate::model::text::count;

pub(super) fn of(report: &Report, most_rows: usize, detail: Detail) -> Vec<Table> {
    if detail == Detail::Short {
        // They may be why the job is not done.
        let errors = errors(&report.errors, most_rows);
        return Vec::from_iter(Some(errors).filter(|table| !table.rows.is_empty() && !report.morning.ready));
    }
    let always = [no_progress(report), errors(&report.errors, most_rows), commits(report, most_rows)];
    super::changes::table(report, most_rows).into_iter().chain(always).filter(|table| !table.rows.is_empty()).collect()
}

fn no_progress(report: &Report) -> Table {
    let row = |(label, tally): (&str, &Tally)| {
        let (attempts, which) = (number(tally.numbers.len() as f64), Cell::attempts(Role::Work, &tally.numbers));
        let time = words::or_unknown((tally.seconds > 0.0).then(|| seconds(tally.seconds)));
        vec![label.into(), attempts.into(), tally.cost().into(), time.into(), which]
    };
    let kinds = [("none", &report.no_progress), (words::UNKNOWN, &report.progress_unknown)];
    let rows: Vec<_> = kinds.into_iter().filter(|(_, tally)| !tally.numbers.is_empty()).map(row).collect();
    Table {
        id: "no-progress",
        title: "Attempts without progress",
        lead: None,
        header: vec!["Progress", "Attempts", "Cost", "Time", "Which"],
        rows,
        footer: None,
    }
}

fn errors(causes: &[Cause], most: usize) -> Table {
    let row = |cause: &Cause| {
        let (cost, latest) = match cause.role.zip(cause.attempts.numbers.last()) {
            Some((role, latest)) => (cause.attempts.cost(), Cell::attempts(role, &[*latest])),
            None => ("-".into(), "-".into()),
        };
        vec![cause.kind.clone().into(), number(cause.times).into(), cost.into(), latest, Cell::code(&cause.message)]
    };
    let header = vec!["Kind", "Times", "Cost", "Latest", "Cause"];
    Table { id: "errors", title: "Errors by cause", header, ..Table::default() }.filled(causes.iter().map(row), most)
}

fn commits(report: &Report, most: usize) -> Table {
    let (moves, shelved) = (&report.commits, super::tasks::shelved_commits(&report.tasks));
    let mut rows = Vec::new();
    for head_move in moves.iter().rev() {
        let row = |hash: &str, subject: String| {
            let subject = if shelved.contains(hash) { subject + " (set aside with its blocked task)" } else { subject };
            vec![Cell::attempts(Role::Work, &[head_move.attempt]), Cell::code(short_hash(hash)), subject.into()]
        };
        match &head_move.commits {
            Some(commits) => rows.extend(commits.iter().rev().map(|commit| row(&commit.hash, commit.subject.clone()))),
            None => {
                let from = head_move.head_before.as_deref().map_or("an empty repository", short_hash);
                rows.push(row(&head_move.head_after, format!("unknown; HEAD moved here from {from}")));
            }
        }
    }
    let lead = format!("{} moved HEAD. The latest comes first.", count(moves.len(), "attempt"));
    let header = vec!["Attempt", "Commit", "Subject"];
    Table { id: "commits", title: "Commits", lead: Some(lead), header, ..Table::default() }
        .filled(rows.into_iter(), most)
}
