//! `loopctl check`

use std::path::PathBuf;

use super::context::{self, Global};
use super::exit::Outcome;
use super::show::{self, Facts};
use crate::decide::Draft;
use crate::engine::{self, Audit, now};
use crate::model::judge::{Condition, Verdict};
use crate::process::Cancel;
use crate::workspace::StateFolder;

#[derive(clap::Args)]
pub struct Args {
    /// The job file, or the name of a job [default: loop.toml, or else this folder's job]
    file: Option<PathBuf>,
    /// Measure the job's branch in a fresh checkout, with its done tasks and its hidden check
    #[arg(long)]
    clean: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn execute(args: Args, global: &Global) -> Outcome {
    let mut source = context::source(args.file.as_deref());
    // A one-liner has no file.
    if source.path().is_some_and(|file| !file.exists())
        && global.has_ledger()
        && let Ok(stored) =
            global.find_or_here(&args.file.as_ref().map(|name| name.to_string_lossy().into_owned())).await
    {
        source = global.source_of(&stored.record).await?;
    }
    let defined = source.load()?;
    let job = context::in_place(&defined)?;
    let unknown = || Draft::register(&job, String::new(), "", now());
    let mut draft = match job.tasks {
        Some(_) => global.draft_of(&job).await?,
        // Any other job can be measured without the ledger, and then lacks its baseline of tests and its guard.
        None if job.stop.iter().any(Condition::is_a_command) && global.has_ledger() => {
            global.draft_of(&job).await.unwrap_or_else(|failure| {
                tracing::warn!("the number of tests is not compared with the job's baseline: {}", failure.message);
                unknown()
            })
        }
        None => unknown(),
    };
    let cancel = Cancel::default();
    let (check, noise, commit) = if args.clean {
        let audit = engine::measure_clean(&defined, &draft, &StateFolder::locate()?, &cancel).await;
        let Audit { check, commit } = global.unless_breached(&job, audit).await?;
        (check, Vec::new(), Some(commit))
    } else {
        let (check, noise) =
            global.unless_breached(&job, engine::measure_noise(&job, &mut draft, &cancel).await).await?;
        (check, noise, None)
    };
    if args.json {
        let mut object = serde_json::json!(check);
        if let Some(commit) = &commit {
            object["commit"] = (**commit).into();
        }
        if !noise.is_empty() {
            object["noise"] = serde_json::json!(noise);
        }
        show::json(&object);
    } else {
        show::line(format!("{}: {}", job.name, console::style(check.verdict).bold()));
        let mut facts = Facts::default();
        facts.add_check(&check);
        facts.add_noise(&noise);
        facts.maybe("commit", commit);
        facts.print();
    }
    Ok(match check.verdict {
        Verdict::Met => 0,
        Verdict::Unmet => 1,
        Verdict::Error => 2,
    })
}
