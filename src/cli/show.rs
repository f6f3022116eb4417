//! Writing results to stdout.

use std::io::{ErrorKind, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use comfy_table::{ContentArrangement, Table};
use console::{StyledObject, style};

use crate::model::judge::Check;
use crate::model::record::State;
use crate::model::text::{moment, plain, span};
use crate::model::{Time, between};

static RAN_OUT_OF_ROOM: AtomicBool = AtomicBool::new(false);

/// False when nobody reads any more, as after `| head`, which is no error.
pub fn raw(text: &str) -> bool {
    let mut stdout = std::io::stdout().lock();
    let written = stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush());
    let lacks_room = |error: &std::io::Error| matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded);
    if written.as_ref().is_err_and(lacks_room) {
        RAN_OUT_OF_ROOM.store(true, Ordering::Relaxed);
    }
    written.is_ok()
}

/// Whether stdout is a file on a full disk, so that the result which a script goes on to read is cut short.
pub fn ran_out_of_room() -> bool {
    RAN_OUT_OF_ROOM.load(Ordering::Relaxed)
}

pub fn line(text: impl std::fmt::Display) {
    raw(&format!("{text}\n"));
}

/// Asks on the terminal. Without one, the answer is no.
pub fn agrees(question: &str) -> std::io::Result<bool> {
    if !std::io::stdin().is_terminal() {
        return Ok(false);
    }
    write!(std::io::stderr(), "{question} [y/N] ")?;
    let answer = std::io::stdin().lines().next().transpose()?.unwrap_or_default();
    Ok(is_yes(&answer))
}

pub fn is_yes(answer: &str) -> bool {
    matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")
}

pub fn json(value: &impl serde::Serialize) {
    line(serde_json::to_string_pretty(value).expect("results have only string keys"));
}

/// Wrapped to fit a terminal, and one line a row otherwise.
pub fn table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) {
    let mut table = Table::new();
    table.load_style(comfy_table::presets::NOTHING);
    if !header.is_empty() {
        table.set_header(header);
    }
    table.add_rows(rows.into_iter().map(|row| row.iter().map(|cell| plain(cell)).collect::<Vec<_>>()));
    if let Some((_, width)) = console::Term::stdout().size_checked() {
        table.set_content_arrangement(ContentArrangement::Dynamic).set_width(width);
    }
    let last = table.column_count().saturating_sub(1);
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, if index == last { 0 } else { 2 }));
        if index != last {
            column.set_constraint(comfy_table::ColumnConstraint::ContentWidth);
        }
    }
    line(table.trim_fmt());
}

/// Labelled lines.
#[derive(Default)]
pub struct Facts(Vec<Vec<String>>);

impl Facts {
    pub fn add(&mut self, label: &str, value: impl ToString) {
        self.0.push(vec![format!("  {label}"), value.to_string()]);
    }

    pub fn maybe(&mut self, label: &str, value: Option<impl ToString>) {
        if let Some(value) = value {
            self.add(label, value);
        }
    }

    pub fn add_check(&mut self, check: &Check) {
        self.add("looked for", &check.looked_for);
        self.add("found", &check.found);
        self.maybe("hint", check.hint.as_ref());
    }

    pub fn add_noise(&mut self, parts: &[crate::decide::noise::Noise]) {
        for noise in parts {
            let which = if parts.len() > 1 { format!("of {}: ", noise.looked_for) } else { String::new() };
            self.add("noise", which + &noise.advice);
        }
    }

    pub fn print(self) {
        if !self.0.is_empty() {
            table(&[], self.0);
        }
    }
}

pub fn state(state: State) -> StyledObject<State> {
    match state {
        State::Done => style(state).green().bold(),
        state if state.needs_a_person() => style(state).red().bold(),
        _ => style(state).bold(),
    }
}

/// Such as `5m ago` or `in 2h`.
pub fn relative(time: Time, now: Time) -> String {
    let whole = |from, to| span(std::time::Duration::from_secs(between(from, to).as_secs()));
    if time > now { format!("in {}", whole(now, time)) } else { format!("{} ago", whole(time, now)) }
}

pub fn when(time: Time, now: Time) -> String {
    format!("{} ({})", moment(time), relative(time, now))
}

pub fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or("-".into(), |value| value.to_string())
}
