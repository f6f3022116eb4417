//! `loopctl why`

use super::context::Global;
use super::exit::{Outcome, SUCCESS};
use super::show;
use crate::model::record::Entry;
use crate::model::text::moment;

/// About two screens. JSON has no default limit, since a program would not notice one.
const SHOWN: u32 = 40;

#[derive(clap::Args)]
pub struct Args {
    /// A job's name or file [default: this folder's job]
    job: Option<String>,
    /// Only the latest N entries [default: 40, or all with --json]
    #[arg(short = 'n', long, value_name = "N")]
    last: Option<u32>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn execute(args: Args, global: &Global) -> Outcome {
    let name = global.find_or_here(&args.job).await?.record.name;
    let limit = args.last.unwrap_or(if args.json { u32::MAX } else { SHOWN });
    let entries = global.ledger().await?.wakes(&name, limit).await?;
    if args.json {
        show::json(&entries.iter().map(crate::model::json::Entry::from).collect::<Vec<_>>());
        return Ok(SUCCESS);
    }
    if args.last.is_none() && entries.len() == SHOWN as usize {
        show::line(format!("The latest {SHOWN} entries; --last N shows more."));
    }
    show::table(&["WHEN", "DECISION", "WHY"], entries.iter().flat_map(rows));
    Ok(SUCCESS)
}

fn rows(entry: &Entry) -> Vec<Vec<String>> {
    let check = entry.check.as_ref().filter(|check| !entry.reason.contains(&check.describe()));
    let check =
        check.map(|check| vec![String::new(), String::new(), format!("{}: {}", check.verdict, check.describe())]);
    [vec![moment(entry.at), entry.decision.to_string(), entry.reason.to_string()]].into_iter().chain(check).collect()
}
