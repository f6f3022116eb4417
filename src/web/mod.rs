//! The HTTP server of `ui` and `serve`: web pages, their JSON, health probes and metrics.
//!
//! Only `--answer` adds routes that change a job. Job data is read from the ledger on each request. The web pages show prompts and
//! agent output, so off loopback they need a token. Health and metrics need none.

mod access;
mod health;
mod metrics;
mod pages;
mod server;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

pub use access::{ANSWER_TOKEN_VARIABLE, AccessPolicy, TOKEN_VARIABLE, Token};
pub use metrics::{push_last_metrics, push_metrics};
pub use server::{Listener, parse_address};
use tokio_util::sync::CancellationToken;

use crate::ledger::Ledger;
use crate::workspace::StateFolder;

/// What the routes know of the process that serves them.
#[derive(Clone)]
pub struct WebState {
    pub ledger: Ledger,
    pub state: StateFolder,
    /// The job files have been loaded.
    pub ready: Arc<AtomicBool>,
    pub draining: CancellationToken,
    /// Without one, the pages have no buttons.
    pub answer_token: Option<Token>,
}
