//! Running an agent or a reviewer: what comes before its row is committed, the run itself, and what it left.

pub mod attempt;
pub mod brief;
mod fitness;
mod login;
pub mod review;
pub mod run;
mod runaway;

use std::sync::Arc;

use crate::decide::{Observation, Start, accounts, issues};
use crate::engine::host::now;
use crate::engine::step::Context;
use crate::ledger::LedgerError;
use crate::model::agents::{Agent, Role, Seat};
use crate::model::change::FolderState;
use crate::model::job::Job;
use crate::model::plan::Plan;

/// Whether an agent can be started.
pub enum Readiness {
    Ready(Box<Prepared>),
    NotReady(Box<Observation>),
}

pub struct Prepared {
    pub start: Start,
    /// For the job's log, such as what had to be cut from the prompt.
    pub notes: Vec<String>,
    agent: Agent,
    prompt: String,
    /// What remains of its account's daily cap.
    account_left_usd: Option<f64>,
    /// For a review: the plan as the reviewer found it.
    plan: Option<Arc<Plan>>,
    /// For a review in git: the job as it runs in the judge's checkout.
    apart: Option<Job>,
}

/// What remains of the account's daily cap, if the job has one; or the observation that a shared limit allows no start.
async fn room_on_account(
    context: &Context<'_>,
    seat: Seat,
    agent: &Agent,
) -> Result<Result<Option<f64>, Box<Observation>>, LedgerError> {
    let Context { engine, record, .. } = *context;
    if let Some(file) = record.settings.file.as_ref().filter(|_| issues::shares_daily_limits(record)) {
        let all =
            Vec::from_iter(engine.with_retry(|| engine.ledger.jobs_from(file)).await?.into_iter().map(|it| it.record));
        if let Err(no_room) = issues::room_today(record, &all, u32::from(seat.role() == Role::Work), now()) {
            return Ok(Err(Box::new(Observation::NoRoomToday(no_room))));
        }
    }
    let Some(account) = &agent.account else { return Ok(Ok(None)) };
    if let Some(hold) = engine.with_retry(|| engine.ledger.hold_on(account, now())).await? {
        return Ok(Err(Box::new(Observation::AccountHeld(seat, hold))));
    }
    let Some(cap) = context.record.settings.limits.max_account_cost_per_day else { return Ok(Ok(None)) };
    let load = engine.with_retry(|| engine.ledger.load_on(account, now())).await?;
    let room = accounts::room_for_one_more(&load, cap);
    Ok(room.map(Some).map_err(|_| Box::new(Observation::AccountFull(seat, account.clone(), load))))
}

fn start_of(agent: &Agent, folder: FolderState) -> Start {
    Start { agent: agent.kind(), model: agent.model.clone(), account: agent.account.clone(), folder, last_event: 0 }
}
