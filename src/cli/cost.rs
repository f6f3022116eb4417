//! `loopctl cost`

use std::io::IsTerminal;
use std::time::Duration;

use super::context::Global;
use super::exit::{Outcome, SUCCESS};
use super::show::{self, or_dash};
use crate::engine::now;
use crate::model::budget::add_costs;
use crate::model::schedule::parse_duration;
use crate::model::text::{dollars, moment};
use crate::summary::spend::{self, CostRow, Grouping};

const BAR_CELLS: f64 = 24.0;

#[derive(clap::Args)]
pub struct Args {
    /// How far to look back
    #[arg(long, value_name = "DURATION", default_value = "7d", value_parser = parse_duration)]
    since: Duration,
    /// What each row stands for; days are those of UTC
    #[arg(long, value_enum, default_value = "job", ignore_case = true)]
    by: Grouping,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn execute(args: Args, global: &Global) -> Outcome {
    let since = now() - args.since;
    let rows = spend::cost_since(global.ledger().await?, since, args.by).await?;
    if args.json {
        show::json(&rows);
    } else if rows.is_empty() {
        show::line(format!("No attempt is on record since {}.", moment(since)));
    } else {
        print(&rows, args.by);
    }
    Ok(SUCCESS)
}

fn print(rows: &[CostRow], grouping: Grouping) {
    let dearest = rows.iter().filter_map(CostRow::charged_usd).fold(0.0, f64::max);
    let has_bars = std::io::stdout().is_terminal() && dearest > 0.0;
    let bar = |row: &CostRow| "█".repeat((row.charged_usd().unwrap_or(0.0) / dearest * BAR_CELLS).ceil() as usize);
    let total = CostRow {
        key: Some("total".into()),
        attempts: rows.iter().map(|row| row.attempts).sum(),
        cost_usd: rows.iter().map(|row| row.cost_usd).fold(None, add_costs),
        estimated_cost_usd: rows.iter().map(|row| row.estimated_cost_usd).fold(None, add_costs),
    };
    let lines = rows.iter().map(|row| cells(row, if has_bars { bar(row) } else { String::new() }));
    let total = (rows.len() > 1).then(|| cells(&total, String::new()));
    show::table(&[&grouping.to_string(), "ATTEMPTS", "COST", "ESTIMATED", ""], lines.chain(total));
}

fn cells(row: &CostRow, bar: String) -> Vec<String> {
    vec![
        row.key.clone().unwrap_or("(none)".into()),
        row.attempts.to_string(),
        row.cost_usd.map_or("unknown".into(), dollars),
        or_dash(row.estimated_cost_usd.map(dollars)),
        bar,
    ]
}
