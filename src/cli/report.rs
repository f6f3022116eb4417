//! `loopctl report`

use console::style;

use super::context::Global;
use super::exit::{Failure, Outcome, SUCCESS};
use super::show::{self, Facts};
use super::{ask, status};
use crate::engine::now;
use crate::model::record::{Record, State};
use crate::model::text::{plain, shell_word, some_of};
use crate::report::table::Fact;
use crate::report::table::{Cell, Table};
use crate::report::{Detail, Morning, Report, View, earlier, html, markdown, sketch};
use crate::summary::Summary;

const MOST_ROWS: usize = 15;
const WIDEST: usize = 100;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  loopctl report my-job\n  loopctl report my-job --format html > report.html")]
pub struct Args {
    /// A job's name or file [default: this folder's job]
    job: Option<String>,
    /// An earlier round
    #[arg(long, value_name = "N")]
    round: Option<u32>,
    #[arg(long, default_value = "text", ignore_case = true)]
    format: Format,
    /// Add the charts, the timeline, the tokens and the hashes, which HTML and JSON always have
    #[arg(long)]
    full: bool,
    /// Print JSON
    #[arg(long, conflicts_with = "format")]
    json: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// For a terminal
    Text,
    /// For a pull request
    #[value(alias = "md")]
    Markdown,
    /// One self-contained file
    Html,
}

pub async fn execute(args: Args, global: &Global) -> Outcome {
    let (ledger, mut job) = (global.ledger().await?, global.find_or_here(&args.job).await?);
    let Record { name, round, .. } = job.record.clone();
    if let Some(number) = args.round.filter(|number| *number != round.number) {
        let missing =
            || Failure::usage(format!("{name} has no round {number} on record; it is in round {}", round.number));
        job = earlier::round_of(ledger, &job.record, number).await?.ok_or_else(missing)?;
    }
    let mut report = Report::of(ledger, job, u32::MAX, now()).await?;
    // Nothing is to be done about a round that is over.
    if report.status.round != round.number {
        (report.status.next_command, report.status.advice) = (format!("loopctl report {}", shell_word(&name)), None);
        (report.status.evidence, report.status.questions) = (None, Vec::new());
        report.morning = Morning::of_the_past(&report.status);
    }
    let detail = if args.full { Detail::Full } else { Detail::Short };
    match args.format {
        _ if args.json => show::json(&report),
        Format::Text => print(&report, detail),
        Format::Markdown => _ = show::raw(&markdown::render(&report, detail)),
        Format::Html => _ = show::raw(&html::file(&report)),
    }
    Ok(SUCCESS)
}

fn print(report: &Report, detail: Detail) {
    let view = View::of(report, MOST_ROWS, detail);
    show::line(style(plain(&view.verdict)).bold());
    status::print_headline(&report.status);
    let mut facts = Facts::default();
    view.warnings.iter().for_each(|warning| facts.add("warning", warning));
    facts.maybe("next", view.next_command.as_ref());
    facts.maybe("", view.advice.as_ref());
    facts.print();
    ask::print_questions(&report.status);
    status::print_excerpts(&report.status);
    print_facts("Read first", &view.read_first);
    view.tasks.iter().chain(&view.files).for_each(print_table);
    show::line(format!("\n{} {}", style("Cost").bold(), view.cost));
    if detail == Detail::Full || !view.is_ready {
        print_facts("Last check", &view.check);
    }
    if detail == Detail::Full {
        print_figures(report, &view);
    }
    view.tables.iter().for_each(print_table);
}

fn print_figures(report: &Report, view: &View) {
    let columns = console::Term::stdout().size_checked().map_or(80, |(_, columns)| usize::from(columns));
    let width = columns.min(WIDEST).saturating_sub(2);
    heading("Figures");
    indented([&view.period]);
    let mut facts = listed(view.figures.iter().chain(&view.spend));
    facts.maybe("note", view.coverage.as_ref());
    facts.print();
    print_facts("Evidence", &view.evidence);
    if let Some(chart) = &report.chart {
        heading("Progress");
        indented([&view.chart_caption]);
        indented(sketch::chart(chart, width));
    }
    if let Some(timeline) = &report.timeline {
        heading("Timeline");
        indented(sketch::timeline(timeline, report.status.record.settings.timezone, width));
    }
}

/// The short form, with which `run` ends.
pub async fn print_ending(job: &Summary, global: &Global) -> Result<(), Failure> {
    let ledger = global.ledger().await?;
    let tasks = ledger.board(&job.record).await?.0;
    let morning = Morning::of(ledger, job, &tasks).await;
    status::print_headline(job);
    let mut facts = Facts::default();
    facts.maybe("merge", Some(&morning.verdict).filter(|_| job.record.settings.git.worktree));
    morning.read_first.iter().take(MOST_ROWS).for_each(|fact| facts.add(&fact.label.to_lowercase(), &fact.value));
    status::add_warnings(&mut facts, job);
    let names = Vec::from_iter(morning.files.iter().flatten().map(|file| &file.path));
    facts.maybe("changed", morning.size().map(|size| format!("{size}: {}", some_of(&names, 5))));
    status::add_changes(&mut facts, job);
    facts.maybe("best", job.best.as_ref());
    facts.add("cost", &morning.cost);
    let then = job.record.settings.then.as_ref().filter(|_| job.state == State::Done);
    facts.maybe("then", then.map(|next| format!("the job {next} may now start")));
    status::add_pages(&mut facts, job);
    status::add_next(&mut facts, job);
    facts.print();
    ask::print_questions(job);
    Ok(())
}

fn print_facts(title: &str, facts: &[Fact]) {
    if !facts.is_empty() {
        heading(title);
        listed(facts).print();
    }
}

fn listed<'a>(facts: impl IntoIterator<Item = &'a Fact>) -> Facts {
    let mut listed = Facts::default();
    for Fact { label, value, note } in facts {
        let note = note.as_ref().map(|note| format!(" ({note})")).unwrap_or_default();
        listed.add(&label.to_lowercase(), format!("{value}{note}"));
    }
    listed
}

fn print_table(table: &Table) {
    heading(table.title);
    indented(&table.lead);
    if !table.rows.is_empty() {
        let header = table.header.iter().map(|title| title.to_uppercase()).collect();
        let lines = |cell: &Cell| cell.notes.iter().fold(cell.plain(), |lines, note| lines + "\n- " + &note.text);
        let rows = table.rows.iter().map(|row| row.iter().map(lines).collect());
        let indent = |mut row: Vec<String>| {
            row[0].insert_str(0, "  ");
            row
        };
        show::table(&[], std::iter::once(header).chain(rows).map(indent));
    }
    indented(&table.footer);
}

fn heading(title: &str) {
    show::line(format!("\n{}", style(title).bold()));
}

fn indented(lines: impl IntoIterator<Item = impl std::fmt::Display>) {
    lines.into_iter().for_each(|line| show::line(format!("  {line}")));
}
