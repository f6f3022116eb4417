//! `loopctl ui`

use std::net::SocketAddr;
use std::sync::Arc;

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::context::Global;
use super::exit::{Failure, Outcome, SUCCESS};
use crate::web::{self, ANSWER_TOKEN_VARIABLE, AccessPolicy, Listener, TOKEN_VARIABLE, Token, WebState};
use crate::workspace::StateFolder;

#[derive(clap::Args)]
pub struct Args {
    /// HOST:PORT, or a port of loopback
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7667", value_parser = web::parse_address)]
    listen: SocketAddr,
    #[command(flatten)]
    access: Access,
}

#[derive(clap::Args)]
pub struct Access {
    /// The password of the pages, which they need off loopback. Prefer the variable: other users can read a flag
    #[arg(long, env = TOKEN_VARIABLE, hide_env_values = true)]
    token: Option<String>,
    /// Add buttons that answer questions, and pause or stop jobs. They need a token of their own in LOOPCTL_ANSWER_TOKEN
    #[arg(long)]
    answer: bool,
}

impl Access {
    /// Who may read, and the token for answering.
    pub fn policy(&self, address: SocketAddr) -> Result<(AccessPolicy, Option<Token>), Failure> {
        let reading = Token::new(self.token.as_deref());
        let answering = Token::new(std::env::var(ANSWER_TOKEN_VARIABLE).ok().as_deref()).filter(|_| self.answer);
        if self.answer && (answering.is_none() || answering == reading) {
            return Err(Failure::usage(format!(
                "--answer needs a token of its own, also on loopback, which an agent can reach; set {ANSWER_TOKEN_VARIABLE} \
                 to one of your choice that differs from {TOKEN_VARIABLE}, and give it as the password when the browser asks"
            )));
        }
        Ok((AccessPolicy::new(address.ip(), reading, answering.clone()), answering))
    }

    pub fn answers(&self) -> bool {
        self.answer
    }
}

pub async fn execute(Args { listen, access }: Args, global: &Global) -> Outcome {
    let (policy, answer_token) = access.policy(listen)?;
    if matches!(policy, AccessPolicy::Denied) {
        return Err(Failure::usage(format!(
            "{listen} is not loopback, and the pages show prompts and output; \
             set {TOKEN_VARIABLE} to a token of your choice, or leave out --listen"
        )));
    }
    let web_state = WebState {
        ledger: global.ledger().await?.clone(),
        state: StateFolder::locate()?,
        ready: Arc::new(true.into()),
        draining: CancellationToken::new(),
        answer_token,
    };
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    tokio::select! {
        served = Listener::bind(listen).await?.serve(web_state, policy) => served?,
        _ = interrupt.recv() => {}
        _ = terminate.recv() => {}
    }
    Ok(SUCCESS)
}
