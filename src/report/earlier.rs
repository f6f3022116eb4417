//! A job as it stood at the end of an earlier round, put together from its attempts and decisions.

use super::BATCH;
use crate::ledger::{Ledger, Result, StoredJob};
use crate::model::agents::{Attempt, Role};
use crate::model::budget::{Spend, add_costs};
use crate::model::judge::Proof;
use crate::model::record::{
    BlockCause, Decision, Entry, Lane, LaneId, LastCheck, Phase, Progress, Record, Round, Status, Transition,
};

/// `None` when nothing of that round is on record. Tasks and evidence are kept only for the current round.
pub async fn round_of(ledger: &Ledger, present: &Record, number: u32) -> Result<Option<StoredJob>> {
    let work = all_of_round(ledger, present, Role::Work, number).await?;
    let reviews = all_of_round(ledger, present, Role::Review, number).await?;
    let mut entries = ledger.waits_and_changes(&present.name, u32::MAX).await?;
    entries.retain(|entry| entry.round == number);
    let ending = entries.iter().rev().find_map(|entry| Some((status_after(entry)?, entry)));
    let began_at = entries.first().map(|entry| entry.at).into_iter().chain(work.first().map(|it| it.started_at)).min();
    let Some(began_at) = began_at else { return Ok(None) };

    let mut spend = Spend::default();
    for attempt in work.iter().chain(&reviews) {
        spend.tokens = spend.tokens + attempt.tokens;
        spend.cost_usd = add_costs(spend.cost_usd, attempt.cost_usd);
        spend.estimated_usd = add_costs(spend.estimated_usd, attempt.estimated_cost_usd);
    }
    let checked = entries.iter().rfind(|entry| entry.check.is_some());
    let round = Round {
        number,
        phase: Phase::Closed(began_at),
        attempts: work.last().map_or(0, |attempt| attempt.iteration),
        progress: Progress {
            attempts: work.iter().filter(|it| it.progressed == Some(true)).count() as u32,
            ..Progress::default()
        },
        reviews: reviews.len() as u32,
        spend,
        ..Round::default()
    };
    let mut record = Record {
        name: present.name.clone(),
        uid: present.uid.clone(),
        settings: crate::model::job::Settings { plan: None, standing: false, ..present.settings.clone() },
        // A standing job's episode may end with no decision but the one that opens the next.
        status: ending.as_ref().map_or_else(done, |(status, _)| status.clone()),
        changed: match ending {
            Some((_, entry)) => Transition { reason: entry.reason.clone(), at: entry.at, by: entry.actor.clone() },
            None => {
                let at = work.last().and_then(|it| it.ended_at).unwrap_or(began_at);
                Transition { reason: "the round has ended".into(), at, by: String::new() }
            }
        },
        checked: checked.map(|entry| LastCheck { at: entry.at, check: entry.check.clone(), ..LastCheck::default() }),
        lifetime: present.lifetime.clone(),
        round,
        ..Record::default()
    };
    record.lanes[LaneId::Own] =
        Lane { attempt: work.last().cloned(), review: reviews.last().cloned(), ..Lane::default() };
    Ok(Some(StoredJob { record, owner: None }))
}

#[expect(clippy::disallowed_methods, reason = "this record is shown, and never stored")]
fn done() -> Status {
    Status::Done(Proof::forgotten())
}

fn status_after(entry: &Entry) -> Option<Status> {
    match entry.decision {
        Decision::Done => Some(done()),
        Decision::Exhausted => Some(Status::Exhausted),
        Decision::Stuck => Some(Status::Stuck),
        Decision::Blocked => Some(Status::Blocked(BlockCause::NeedsHuman.because(entry.reason.clone()))),
        Decision::Stopped => Some(Status::Stopped { guard: None }),
        _ => None,
    }
}

/// Oldest first.
async fn all_of_round(ledger: &Ledger, job: &Record, role: Role, round: u32) -> Result<Vec<Attempt>> {
    let (mut found, mut before) = (Vec::new(), u32::MAX);
    loop {
        let batch = ledger.attempts(&job.name, role, before, BATCH).await?;
        let Some(oldest) = batch.first() else { break };
        before = if oldest.round < round { 0 } else { oldest.number };
        found.extend(batch.into_iter().rev().filter(|attempt| attempt.round == round));
    }
    found.reverse();
    Ok(found)
}
