//! `loopctl send`

use std::collections::BTreeMap;

use super::context::Global;
use super::exit::{Failure, Outcome, SUCCESS};
use super::show;
use crate::model::text::count;
use crate::trigger::bell::Bell;
use crate::workspace::StateFolder;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("what").required(true).args(["text", "command"]))]
#[command(
    after_help = "Examples:\n  loopctl send ci-fixer \"build 812 failed\"\n  loopctl send ops --command restart --arg service=web"
)]
pub struct Args {
    /// A job's name or file
    job: String,
    /// What has happened; the next attempt is told
    text: Option<String>,
    /// An entry of the job's [commands], to run with no model
    #[arg(long, value_name = "NAME")]
    command: Option<String>,
    /// An argument of that command; may be repeated
    #[arg(long, value_name = "KEY=VALUE", requires = "command", conflicts_with = "text", value_parser = key_and_value)]
    arg: Vec<(String, String)>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

fn key_and_value(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(key, value)| (key.to_owned(), value.to_owned())).ok_or("write it as KEY=VALUE")
}

pub async fn execute(args: Args, global: &Global) -> Outcome {
    let (operator, name) = (global.operator().await?, global.find(&args.job).await?.record.name);
    let arguments = BTreeMap::from_iter(args.arg.iter().cloned());
    let record = match (args.command, args.text.filter(|text| !text.trim().is_empty())) {
        _ if arguments.len() < args.arg.len() => return Err(Failure::usage("an argument is given twice; keep one")),
        (Some(command), _) => operator.order(&name, command, arguments).await?,
        (None, Some(text)) => operator.send(&name, |_| vec![operator.event(&text)]).await?,
        (None, None) => return Err(Failure::usage("there is nothing to send: the text is empty")),
    };
    if let Ok(state) = StateFolder::locate() {
        Bell(state.job(&record).bell()).ring();
    }
    let (events, commands) = (record.inbox.pending(), record.inbox.orders.len());
    if args.json {
        show::json(
            &serde_json::json!({ "events_pending": events, "events_dropped": record.inbox.dropped_ever, "commands_pending": commands }),
        );
    } else {
        let state =
            if record.can_wake() { String::new() } else { format!(", once it is no longer {}", record.state()) };
        show::line(format!(
            "Stored. {name} has {} and {} for its next wake{state}.",
            count(events, "event"),
            count(commands, "command")
        ));
    }
    Ok(SUCCESS)
}
