//! `loopctl rm`

use std::path::PathBuf;
use std::time::Duration;

use super::context::{self, Global};
use super::exit::{Failure, Outcome, SUCCESS};
use super::show;
use crate::engine::{Engine, Traces};
use crate::model::record::Record;
use crate::model::text::{count, shell_word, some_of};
use crate::process::{Cancel, Guardian};

#[derive(clap::Args)]
pub struct Args {
    /// A job's name or file [default: this folder's job]
    job: Option<String>,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
    /// Print JSON
    #[arg(long, requires = "yes")]
    json: bool,
}

pub async fn execute(args: Args, global: &Global) -> Outcome {
    let (engine, record) = (global.engine("rm", Duration::ZERO).await?, global.find_or_here(&args.job).await?.record);
    let guardian = crate::engine::guardian_for_git(&record.settings)?;
    let record = context::lock_idle_job(global, &engine, &guardian, &record).await?;
    let (name, attempts) = (shell_word(&record.name), count(record.attempts_ever(), "attempt"));
    if !args.yes
        && !show::agrees(&format!("Forget {name}, with its {attempts}, its spend, its logs and its snapshots?"))?
    {
        return Err(Failure::usage("nothing was changed; answer y, or pass --yes"));
    }
    let Left { saved, traces, set_aside } = remove(&engine, &guardian, &record).await?;
    let branch = traces.branch;
    if args.json {
        let name = &record.name;
        show::json(&serde_json::json!({
            "name": name, "branch": branch, "saved_as": saved.first(), "saved": saved, "set_aside": set_aside,
            "refs": traces.refs, "set_aside_in_git": traces.set_aside,
        }));
        return Ok(SUCCESS);
    }
    show::line(format!("Forgot {name}."));
    if let Some(branch) = branch {
        show::line(format!("Its unlanded work stays on the branch {branch}."));
    }
    saved.iter().for_each(|saved| show::line(format!("What it had not committed is saved as {saved}.")));
    let others = Vec::from_iter(traces.refs.iter().filter(|name| !saved.contains(name)));
    if !others.is_empty() {
        show::line(format!("Work that is nowhere else stays under {}.", some_of(&others, 5)));
    }
    for folder in set_aside.into_iter().chain(traces.set_aside) {
        show::line(format!("Its ignored files, and what it had set aside, stay in {}.", folder.display()));
    }
    if let Some(file) = record.settings.file.filter(|file| file.exists()) {
        show::line(format!("Whatever runs {} starts it afresh, from its branch if that is left.", file.display()));
    }
    Ok(SUCCESS)
}

/// What stays of a job that is removed.
struct Left {
    saved: Vec<String>,
    traces: Traces,
    set_aside: Option<PathBuf>,
}

/// For a job that has made nothing.
pub async fn forget(engine: &Engine, record: &Record, global: &Global) -> Result<(), Failure> {
    let guardian = crate::engine::guardian_for_git(&record.settings)?;
    let record = context::lock_idle_job(global, engine, &guardian, record).await?;
    remove(engine, &guardian, &record).await.map(drop)
}

/// `guardian` holds the job's lock.
async fn remove(engine: &Engine, guardian: &Guardian, record: &Record) -> Result<Left, Failure> {
    let (cancel, name) = (Cancel::default(), shell_word(&record.name));
    let saved = engine.remove_worktrees(record, guardian, &cancel).await?.refs;
    let traces = engine.remove_traces(record, guardian, &cancel).await?;
    let set_aside = engine.state.job(record).remove()?;
    if !engine.ledger.forget(record).await? {
        let mut refusal = format!("{name} has just been woken; `loopctl stop {name}` first");
        if !saved.is_empty() {
            refusal += &format!(". What its worktree had not committed is saved as {}", saved.join(" and "));
        }
        return Err(Failure::usage(refusal));
    }
    Ok(Left { saved, traces, set_aside })
}
