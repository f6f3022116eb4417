//! A report for a pull request.
//!
//! Foreign text goes into code spans. Backslashes would stop markup, but not a forge from linking
//! an address, mentioning an `@name` or referring to a `#1`.

use super::table::Fact;
use super::table::{Cell, Table};
use super::{Detail, Report, View, sketch};
use crate::model::text::one_line;

const MOST_ROWS: usize = 50;
const WIDTH: usize = 88;
const LONGEST_TEXT: usize = 1000;

pub fn render(report: &Report, detail: Detail) -> String {
    let view = View::of(report, MOST_ROWS, detail);
    let mut blocks =
        vec![format!("# {} is {}", code(&view.name), view.state), inline(&view.verdict), inline(&view.reason)];
    blocks.extend(view.warnings.iter().map(|warning| format!("> **Warning:** {}", inline(warning))));
    blocks.extend(view.next_command.iter().map(|command| format!("**Next:** {}", code(command))));
    blocks.extend(view.advice.as_deref().map(inline));
    for question in &view.questions {
        let answers = question.answers.iter().map(|it| format!("- {}: {}", code(&it.command), inline(&it.does)));
        let lines = question.text.lines().filter(|line| !line.trim().is_empty()).map(inline);
        blocks.push(format!("## Question {} ({})", question.id, inline(&question.title)));
        blocks.extend([Vec::from_iter(lines).join("\n\n"), Vec::from_iter(answers).join("\n")]);
    }
    if !view.read_first.is_empty() {
        blocks.extend(["## Read first".into(), facts(&view.read_first)]);
    }
    blocks.extend(view.tasks.iter().chain(&view.files).flat_map(section));
    blocks.push(format!("**Cost:** {}", inline(&view.cost)));
    if detail == Detail::Full || !view.is_ready {
        blocks.extend(["## Last check".into(), facts(&view.check)]);
    }
    if detail == Detail::Full {
        blocks.extend(["## Figures".into(), view.period.clone(), facts(view.figures.iter().chain(&view.spend))]);
        if !view.evidence.is_empty() {
            blocks.extend(["## Evidence".into(), facts(&view.evidence)]);
        }
        blocks.extend(view.coverage.clone());
        if let Some(chart) = &report.chart {
            blocks.extend(["## Progress".into(), view.chart_caption.clone(), fenced(sketch::chart(chart, WIDTH))]);
        }
        if let Some(timeline) = &report.timeline {
            let zone = report.status.record.settings.timezone;
            blocks.extend(["## Timeline".into(), fenced(sketch::timeline(timeline, zone, WIDTH))]);
        }
    }
    blocks.extend(view.tables.iter().flat_map(section));
    blocks.join("\n\n") + "\n"
}

fn facts<'a>(facts: impl IntoIterator<Item = &'a Fact>) -> String {
    let item = |fact: &Fact| {
        let note = fact.note.as_ref().map(|note| format!(" ({})", inline(note))).unwrap_or_default();
        format!("- **{}:** {}{note}", fact.label, inline(&fact.value))
    };
    facts.into_iter().map(item).collect::<Vec<_>>().join("\n")
}

fn section(table: &Table) -> Vec<String> {
    let line = |cells: Vec<String>| format!("| {} |", cells.join(" | "));
    let cell = |cell: &Cell| {
        let text = if cell.is_code { code(&cell.plain()) } else { inline(&cell.plain()) };
        let lines: Vec<_> = std::iter::once(text).chain(cell.notes.iter().map(|note| inline(&note.text))).collect();
        // Some renderers read a backslash before an escaped bar as ending the cell, and the code span with it.
        lines.join("<br>").replace("\\|", "\\ |").replace('|', "\\|")
    };
    let head = [line(table.header.iter().map(ToString::to_string).collect()), "|---".repeat(table.header.len()) + "|"];
    let rows = table.rows.iter().map(|row| line(row.iter().map(cell).collect()));
    let grid = (!table.rows.is_empty()).then(|| head.into_iter().chain(rows).collect::<Vec<_>>().join("\n"));
    [Some(format!("## {}", table.title)), table.lead.clone(), grid, table.footer.clone()]
        .into_iter()
        .flatten()
        .collect()
}

fn fenced(lines: Vec<String>) -> String {
    format!("```text\n{}\n```", lines.join("\n"))
}

/// As it is where it can mean nothing to Markdown, and as code otherwise.
fn inline(text: &str) -> String {
    let text = one_line(text, LONGEST_TEXT);
    let after = |index: usize| text[index + 1..].chars().next().unwrap_or(' ');
    let is_inert = |(index, c): (usize, char)| match c {
        // A dot or a colon inside a word may make an address of it, and a dollar opens a formula.
        '.' | '$' => after(index).is_ascii_digit() || (c == '.' && index + 1 == text.len()),
        ':' | '<' => after(index) == ' ' || (c == '<' && after(index).is_ascii_digit()),
        '-' => index > 0 || text.len() == 1,
        _ => c.is_alphanumeric() || " ,;%'()".contains(c),
    };
    if text.char_indices().all(is_inert) { text } else { code(&text) }
}

fn code(text: &str) -> String {
    crate::model::text::code_span(&one_line(text, LONGEST_TEXT))
}
