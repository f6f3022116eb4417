//! `loopctl prune`

use std::time::Duration;

use super::context::Global;
use super::exit::{COULD_NOT_WORK, Outcome, SUCCESS};
use super::show;
use crate::engine::{now, sweep};
use crate::ledger::Pruned;
use crate::model::agents::Role;
use crate::model::schedule::parse_duration;
use crate::model::text::{count, moment};
use crate::process::Guardian;

#[derive(clap::Args)]
pub struct Args {
    /// Only this job [default: every job]
    job: Option<String>,
    /// Delete what is older than this, such as 30d
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    older_than: Duration,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn execute(args: Args, global: &Global) -> Outcome {
    let engine = global.engine("prune", Duration::ZERO).await?;
    let (ledger, state, guardian) = (&engine.ledger, &engine.state, Guardian::spawn()?);
    sweep(&std::env::temp_dir());
    let before = now() - args.older_than;
    let jobs = match &args.job {
        Some(job) => vec![Ok(global.find(job).await?)],
        None => ledger.jobs().await?,
    };
    let (mut pruned, mut files) = (Pruned::default(), 0);
    let mut code = SUCCESS;
    for job in &jobs {
        let record = match job {
            Ok(stored) => &stored.record,
            // Its history may be all that is left to rebuild its record from.
            Err(unreadable) => {
                tracing::error!(job = unreadable.stand_in.record.name, "not pruned: {}", unreadable.error);
                code = COULD_NOT_WORK;
                continue;
            }
        };
        ledger.prune(record, before, &mut pruned).await?;
        files += state.job(record).prune(before.into(), record.last(Role::Work))?;
        if let Err(error) = engine.prune_refs(record, before, &guardian).await {
            tracing::warn!(job = record.name, "its snapshots were not pruned: {error}");
        }
    }
    let Pruned { attempts, wakes, pages } = pruned;
    if args.json {
        show::json(
            &serde_json::json!({ "before": before, "attempts": attempts, "wakes": wakes, "pages": pages, "files": files }),
        );
    } else {
        let deleted = [count(attempts, "attempt"), count(wakes, "wake"), count(pages, "page")].join(", ");
        show::line(format!("Deleted {deleted} and {} from before {}.", count(files, "log file"), moment(before)));
    }
    Ok(code)
}
