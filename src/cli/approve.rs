//! `loopctl approve`

use std::path::Path;

use super::context::{self, Global};
use super::exit::{Failure, Outcome, SUCCESS};
use super::show;
use crate::model::record::Record;
use crate::workspace::StateFolder;

#[derive(clap::Args)]
pub struct Args {
    /// A job's name or file [default: this folder's job]
    job: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn execute(args: Args, global: &Global) -> Outcome {
    let (operator, record) = (global.operator().await?, global.find_or_here(&args.job).await?.record);
    let version = version_as_read(&record, global).await?;
    let record = operator.amend(&record.name, |draft| draft.approve(version, operator.now)).await?;
    match record.round.plan.sanction.approval() {
        Some(approval) if !args.json => {
            show::line(format!("{} approved version {} of the plan of {}.", approval.by, approval.version, record.name))
        }
        approval => show::json(&approval),
    }
    Ok(SUCCESS)
}

/// An approval is for the plan file as it is now, if this host has it, since that is what the user has read.
pub async fn version_as_read(record: &Record, global: &Global) -> Result<Option<String>, Failure> {
    let Ok(job) = global.job_of(record).await else { return Ok(None) };
    let (board, Some(tasks)) = (global.ledger().await?.board(record).await?, &job.tasks) else { return Ok(None) };
    let version_in =
        |folder: &Path| crate::plan::read(&folder.join(&tasks.plan), &board).map(|plan| plan.version()).ok();
    let (own, copied) = (
        context::plan_of(&job, &board)?.map(|plan| plan.version()),
        StateFolder::locate()?.job(record).plan_as_copied(),
    );
    // An edit to the checkout's copy reaches the job's at its next wake.
    Ok(if own.is_some() && own == version_in(&copied) { version_in(&job.settings.workdir).or(own) } else { own })
}
