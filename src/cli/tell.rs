//! `loopctl tell`

use super::context::Global;
use super::exit::{Outcome, SUCCESS};
use super::show;
use crate::decide::Operation;
use crate::model::text::{count, moment};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("what").required(true).args(["text", "list", "clear"]))]
pub struct Args {
    /// A job's name or file
    job: String,
    /// Added word for word to every later prompt
    text: Option<String>,
    /// List what the agent has been told
    #[arg(long)]
    list: bool,
    /// Remove all of it
    #[arg(long)]
    clear: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn execute(args: Args, global: &Global) -> Outcome {
    let mut record = global.find(&args.job).await?.record;
    if let Some(operation) = args.text.map(Operation::Tell).or(args.clear.then_some(Operation::ClearTold)) {
        record = global.operator().await?.operate(&record, &operation, None).await?;
    }
    if args.json {
        show::json(&record.told);
    } else if args.list && !record.told.is_empty() {
        show::table(
            &["WHEN", "WHO", "TEXT"],
            record.told.into_iter().map(|told| vec![moment(told.at), told.by, told.text.to_string()]),
        );
    } else {
        show::line(format!(
            "The prompts of {} carry {} from operators.",
            record.name,
            count(record.told.len(), "message")
        ));
    }
    Ok(SUCCESS)
}
