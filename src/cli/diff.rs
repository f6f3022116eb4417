//! `loopctl diff`

use std::io::IsTerminal;

use console::Style;

use super::context::Global;
use super::exit::{Failure, Outcome, SUCCESS};
use super::show;
use crate::model::TaskId;
use crate::report::diff::{self, Diff, LineKind, PatchForm, Work};
use crate::workspace::StateFolder;

const LARGEST_MIB: usize = 64;

#[derive(clap::Args)]
pub struct Args {
    /// A job's name or file [default: this folder's job]
    job: Option<String>,
    /// The attempt's number [default: what `land` would merge, or else the whole round]
    #[arg(value_name = "N")]
    number: Option<u32>,
    /// The work on this task, also if it was taken out
    #[arg(long, value_name = "ID", conflicts_with = "number")]
    task: Option<TaskId>,
    /// Only list the files, with how much changed in each
    #[arg(long)]
    stat: bool,
}

pub async fn execute(args: Args, global: &Global) -> Outcome {
    let (ledger, record) = (global.ledger().await?, global.find_or_here(&args.job).await?.record);
    let work = match (args.number, &args.task) {
        (Some(number), _) => Work::Attempt(number),
        (None, Some(id)) => Work::Task(id),
        (None, None) => Work::Round,
    };
    let is_for_a_person = std::io::stdout().is_terminal();
    let form =
        PatchForm { stat: args.stat, patch: !args.stat, binary: !is_for_a_person, most_bytes: LARGEST_MIB << 20 };
    let Diff { text, cut_bytes, note } = match diff::of(ledger, &StateFolder::locate()?, &record, work, form).await {
        Ok(diff) => diff,
        Err(diff::Error::Ledger(error)) => return Err(error.into()),
        Err(diff::Error::Unknown(why)) => return Err(Failure::usage(format!("{}: {why}", record.name))),
    };
    if let Some(note) = note {
        tracing::info!(job = record.name, "{note}");
    }
    if text.is_empty() {
        tracing::info!(job = record.name, "Nothing changed.");
    } else if is_for_a_person {
        print_coloured(&text);
    } else {
        show::raw(&text);
    }
    match cut_bytes {
        0 => Ok(SUCCESS),
        _ => Err(Failure::trouble(format!("the diff is cut at {LARGEST_MIB} MiB; `--stat` lists its files"))),
    }
}

pub fn print_coloured(patch: &str) {
    for (kind, line) in diff::lines_of(patch) {
        let style = match kind {
            LineKind::File => Style::new().bold(),
            LineKind::Added => Style::new().green(),
            LineKind::Removed => Style::new().red(),
            LineKind::Hunk => Style::new().cyan(),
            LineKind::Context => Style::new(),
        };
        show::line(style.apply_to(line));
    }
}
