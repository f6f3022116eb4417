//! `loopctl redo`

use super::context::Global;
use super::exit::Outcome;
use super::operate;
use crate::model::TaskId;

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  loopctl redo --text \"Name the flag --dry-run.\"\n  loopctl redo my-job T3 --text \"Also trim the spaces.\""
)]
pub struct Args {
    /// A job's name or file [default: this folder's job]
    job: Option<String>,
    /// A finished task [default: the job's whole work]
    task: Option<TaskId>,
    /// What is to change
    #[arg(long, value_name = "WORDS", allow_hyphen_values = true)]
    text: String,
    /// Print the JSON of `status`
    #[arg(long)]
    json: bool,
}

pub async fn execute(args: Args, global: &Global) -> Outcome {
    let (record, task) = match (global.find_or_here(&args.job).await, args.job, args.task) {
        (Ok(stored), _, task) => (stored.record, task),
        // The one word is a task of this folder's job.
        (Err(failure), Some(word), None) => {
            let (record, task) = (global.find_or_here(&None).await.ok().map(|it| it.record), TaskId::from(word));
            match record {
                Some(record) if global.ledger().await?.board(&record).await?.get(&task).is_some() => {
                    (record, Some(task))
                }
                _ => return Err(failure),
            }
        }
        (Err(failure), ..) => return Err(failure),
    };
    let operator = global.operator().await?;
    operator.amend_with_tasks(&record, |draft| draft.redo(task.as_ref(), &args.text, operator.now)).await?;
    operate::print_result(&record.name, args.json, global).await
}
