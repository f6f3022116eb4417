//! `loopctl tick`

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use super::context::{self, Global};
use super::exit::{Outcome, SUCCESS};
use super::signals::{OnHangup, Signals};
use crate::daemon;
use crate::model::schedule::parse_duration;

/// What `tick` and `serve` share.
#[derive(clap::Args)]
pub struct Fleet {
    /// Job files, or folders of them [default: loop.toml]
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// The most jobs that run at once
    #[arg(long, value_name = "N", default_value = "4")]
    pub concurrency: NonZeroUsize,
    /// After SIGTERM, how long running attempts may go on before they are cancelled
    #[arg(long, value_name = "DURATION", default_value = "20s", value_parser = parse_duration)]
    pub grace: Duration,
}

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    fleet: Fleet,
    /// Ignore the schedule, though never a backoff
    #[arg(long)]
    now: bool,
}

pub async fn execute(Args { fleet, now }: Args, global: &Global) -> Outcome {
    let scope = context::scope(&fleet.paths);
    global.page_if_out_of_room(|| context::sources_in(&scope)).await;
    // An outage is waited out for one lease only, since a tick that hangs holds up its timer.
    let engine = global.engine("tick", global.lease).await?;
    let signals = Signals::listen(engine.shutdown.clone(), fleet.grace, OnHangup::End)?;
    daemon::tick(&engine, &scope, now, fleet.concurrency.get()).await?;
    // A drain that finished in time recorded its wakes like any other tick.
    Ok(signals.exit_code().filter(|_| engine.shutdown.cancel.cause().is_some()).unwrap_or(SUCCESS))
}
