//! `loopctl approve`

use std::path::Path;

use super::context::{self, Global};
use super::exit::{Failure, Outcome, SUCCESS};
use super::show;
use crate::model::job::Job;
use crate::model::plan::{Board, Plan};
use crate::model::record::Record;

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
    // The approval is for the plan file as it is now, if this host has it, since that is what the user has read.
    let plan = match global.job_of(&record).await {
        Ok(job) => plan_as_read(&job, &record, &operator.ledger.board(&record).await?)?,
        Err(_) => None,
    };
    let record =
        operator.amend(&record.name, |draft| draft.approve(plan.map(|plan| plan.version()), operator.now)).await?;
    match record.round.plan.sanction.approval() {
        Some(approval) if !args.json => {
            show::line(format!("{} approved version {} of the plan of {}.", approval.by, approval.version, record.name))
        }
        approval => show::json(&approval),
    }
    Ok(SUCCESS)
}

/// A job in a worktree has its own copy of the plan, and the approver must not take the checkout's for that one.
fn plan_as_read(job: &Job, record: &Record, board: &Board) -> Result<Option<Plan>, Failure> {
    let plan = context::plan_of(job, board)?;
    let Some(tasks) = job.tasks.as_ref().filter(|_| !record.round.plan.sanction.is_in_force()) else { return Ok(plan) };
    let (used, original) = (job.workdir().join(&tasks.plan), job.settings.workdir.join(&tasks.plan));
    let written = |path: &Path| path.metadata().and_then(|file| file.modified()).ok();
    let version = |path| crate::plan::read(path, board).map(|plan| plan.version()).ok();
    if written(&original) > written(&used) && version(&original) != version(&used) {
        let (original, used) = (original.display(), used.display());
        return Err(Failure::usage(format!(
            "{original} was edited, but the job carries out its own copy, {used}; make the edit there, then approve"
        )));
    }
    Ok(plan)
}
