//! `loopctl prompt`

use std::io::IsTerminal;
use std::path::Path;

use super::context::{self, Global};
use super::exit::{Outcome, SUCCESS};
use super::show;
use crate::decide::{Checked, Observation};
use crate::engine::{self, now};
use crate::model::record::LaneId;
use crate::model::secrets::redact;
use crate::process::Cancel;

#[derive(clap::Args)]
pub struct Args {
    /// A job's name or file [default: loop.toml]
    job: Option<String>,
    /// Print JSON: {"prompt": "…"}
    #[arg(long)]
    json: bool,
}

pub async fn execute(args: Args, global: &Global) -> Outcome {
    let from_file = |file: Option<&str>| context::in_place(&context::source(file.map(Path::new)).load()?);
    let job = match &args.job {
        Some(name) if !Path::new(name).is_file() => match global.find(name).await {
            Ok(stored) => global.job_of(&stored.record).await?,
            // A job that has never run is known only to its file.
            Err(unknown) => from_file(None).ok().filter(|job| job.name == *name).ok_or(unknown)?,
        },
        file => from_file(file.as_deref())?,
    };
    let mut draft = global.draft_of(&job).await?;
    if let Some(plan) = context::plan_of(&job, draft.board())? {
        draft.observe(LaneId::Own, &Observation::Planned(plan.into()), now());
    }
    if draft.record().last_check().is_none() && !job.settings.unmeasured {
        let measurement = engine::measure_alone(&job, &mut draft, &Cancel::default()).await?;
        let checked = Box::new(Checked::unread(draft.record()));
        draft.observe(LaneId::Own, &Observation::Measured(measurement, checked), now());
    }
    let events = global.ledger().await?.events(draft.record()).await?;
    match redact(&engine::preview_prompt(&job, &draft, &events).await?) {
        prompt if args.json => show::json(&serde_json::json!({ "prompt": prompt })),
        prompt if std::io::stdout().is_terminal() => _ = show::raw(&crate::model::text::plain(&prompt)),
        prompt => _ = show::raw(&prompt),
    }
    Ok(SUCCESS)
}
