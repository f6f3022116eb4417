//! `loopctl page test`

use std::path::PathBuf;

use super::context;
use super::exit::{COULD_NOT_WORK, Failure, Outcome, SUCCESS};
use super::show;
use crate::engine::now;
use crate::model::page::{Page, PageAction, PageEvent};
use crate::pager::{self, Delivery};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Send a test page to each of a job's channels; exits 1 if any does not arrive
    Test {
        /// The job file [default: loop.toml]
        file: Option<PathBuf>,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
}

pub async fn execute(Command::Test { file, json }: Command) -> Outcome {
    let job = context::source(file.as_deref()).load()?;
    let channels = &job.settings.channels;
    if channels.is_empty() {
        return Err(Failure::usage(format!(
            "{} pages nobody; add a [[page]] section, such as webhook = \"${{PAGE_URL}}\"",
            job.name
        )));
    }
    let (id, summary) = (
        format!("test-{}", uuid::Uuid::new_v4().simple()),
        format!("This is a test page for {}. Nothing is wrong.", job.name),
    );
    let page = &Page::new(id, job.name.clone(), PageEvent::Test, &summary, now());
    let (secrets, workdir) = (&job.secrets, job.workdir());
    let deliveries = channels.iter().map(async |channel| {
        let delivery = Delivery { channel, page, action: PageAction::Trigger, secrets, workdir, now: page.at };
        (channel.kind(), pager::deliver(&delivery).await.err().map(|trouble| trouble.error))
    });
    let results = futures_util::future::join_all(deliveries).await;
    if json {
        let object = |(service, error): &(&str, Option<String>)| serde_json::json!({ "service": service, "delivered": error.is_none(), "error": error });
        show::json(&results.iter().map(object).collect::<Vec<_>>());
    } else {
        let result =
            |error: &Option<String>| error.as_ref().map_or("delivered".into(), |error| format!("failed: {error}"));
        show::table(&[], results.iter().map(|(service, error)| vec![(*service).to_owned(), result(error)]));
    }
    Ok(if results.iter().all(|(_, error)| error.is_none()) { SUCCESS } else { COULD_NOT_WORK })
}
