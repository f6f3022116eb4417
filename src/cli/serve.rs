//! `loopctl serve`

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use super::context::{self, Global};
use super::exit::{Failure, Outcome, SUCCESS};
use super::signals::{OnHangup, Signals};
use super::tick::Fleet;
use super::ui::Access;
use crate::daemon;
use crate::engine::Shutdown;
use crate::web::{self, AccessPolicy, Listener, TOKEN_VARIABLE, WebState};

const LEDGER_PATIENCE: Duration = Duration::from_secs(30 * 60);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    fleet: Fleet,
    /// Serve the pages, health and metrics on HOST:PORT, or on a port of loopback
    #[arg(long, value_name = "ADDR", value_parser = web::parse_address)]
    listen: Option<SocketAddr>,
    #[command(flatten)]
    access: Access,
}

pub async fn execute(Args { fleet, listen, access }: Args, global: &Global) -> Outcome {
    if access.answers() && listen.is_none() {
        return Err(Failure::usage("--answer puts buttons on the pages, so it needs --listen"));
    }
    let listen = listen.map(|address| access.policy(address).map(|policy| (address, policy))).transpose()?;
    let scope = context::scope(&fleet.paths);
    let shutdown = Shutdown::default();
    // By custom SIGHUP means "reload", which the daemon does by itself.
    Signals::listen(shutdown.clone(), fleet.grace, OnHangup::Ignore)?;
    let opening = async {
        global.page_if_out_of_room(|| context::sources_in(&scope)).await;
        global.await_ledger(LEDGER_PATIENCE).await
    };
    let Some(opened) = shutdown.draining.run_until_cancelled(opening).await else {
        return Ok(SUCCESS);
    };
    opened?;
    let mut engine = global.engine("serve", LEDGER_PATIENCE).await?;
    engine.shutdown = shutdown;
    let engine = Arc::new(engine);
    let ready = Arc::new(AtomicBool::new(false));
    if let Some((address, (policy, answer_token))) = listen {
        if matches!(policy, AccessPolicy::Denied) {
            tracing::info!("serving health and metrics alone, since off loopback the pages need {TOKEN_VARIABLE}");
        }
        let draining = engine.shutdown.draining.clone();
        let web_state = WebState {
            ledger: engine.ledger.clone(),
            state: engine.state.clone(),
            ready: ready.clone(),
            draining,
            answer_token,
        };
        tokio::spawn(Listener::bind(address).await?.serve(web_state, policy));
    }
    daemon::serve(&engine, &scope, fleet.concurrency.get(), &ready).await?;
    Ok(SUCCESS)
}
