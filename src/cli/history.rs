//! `loopctl history`

use super::context::Global;
use super::exit::{Outcome, SUCCESS};
use super::show::{self, or_dash};
use crate::model::agents::{Attempt, Role};
use crate::model::text::{dollars, head, moment, span};
use crate::model::{between, json};

#[derive(clap::Args)]
pub struct Args {
    /// A job's name or file [default: this folder's job]
    job: Option<String>,
    /// Only the latest N attempts
    #[arg(short = 'n', long, value_name = "N")]
    last: Option<u32>,
    /// List the reviews instead
    #[arg(long)]
    reviews: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn execute(args: Args, global: &Global) -> Outcome {
    let name = global.find_or_here(&args.job).await?.record.name;
    let attempts = global
        .ledger()
        .await?
        .attempts(&name, if args.reviews { Role::Review } else { Role::Work }, u32::MAX, args.last.unwrap_or(u32::MAX))
        .await?;
    match attempts.as_slice() {
        _ if args.json => show::json(&attempts.iter().map(json::Attempt::from).collect::<Vec<_>>()),
        [] if args.reviews => show::line(format!("{name} has no reviews on record.")),
        [] => show::line(format!("{name} has no attempts on record.")),
        _ => print(&attempts),
    }
    Ok(SUCCESS)
}

/// The agent gets a column only where there was a choice of one.
fn print(attempts: &[Attempt]) {
    const AGENT_COLUMN: usize = 4;
    let mut header = vec!["N", "ROUND", "STARTED", "TOOK", "OUTCOME", "EXIT", "PROGRESS", "VALUE", "COST", "ERROR"];
    let mut rows: Vec<_> = attempts.iter().map(row).collect();
    if attempts.iter().any(|attempt| attempt.escalated || attempt.fallback.is_some()) {
        header.insert(AGENT_COLUMN, "AGENT");
        for (row, attempt) in rows.iter_mut().zip(attempts) {
            row.insert(AGENT_COLUMN, attempt.describe_agent());
            let remark = row.last_mut().filter(|error| error.is_empty()).zip(attempt.agent_reason.as_ref());
            if let Some((cell, reason)) = remark {
                *cell = format!("(chosen since {})", head(reason, 120));
            }
        }
    }
    show::table(&header, rows);
}

fn row(attempt: &Attempt) -> Vec<String> {
    let estimate = attempt.estimated_cost_usd.map(|usd| format!("{} (estimate)", dollars(usd)));
    vec![
        attempt.number.to_string(),
        attempt.round.to_string(),
        moment(attempt.started_at),
        or_dash(attempt.ended_at.map(|ended_at| span(between(attempt.started_at, ended_at)))),
        [
            Some(attempt.outcome.to_string()),
            attempt.verdict.map(|it| it.to_string()),
            attempt.task.as_ref().map(|task| format!("on {task}")),
        ]
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join(" "),
        or_dash(attempt.exit_code),
        or_dash(attempt.progressed.map(|progressed| match progressed {
            true => "yes",
            false if attempt.reverted => "reverted",
            false => "no",
        })),
        or_dash(attempt.value),
        or_dash(attempt.cost_usd.map(dollars).or(estimate)),
        head(attempt.error.as_deref().unwrap_or_default(), 120),
    ]
}
