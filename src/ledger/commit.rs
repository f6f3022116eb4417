//! An owner's write: the record and all that follows from it, in one fenced transaction.

use super::effects::{rarer_effects, write_effects};
use super::session::sql;
use super::{Lease, Ledger, Result, accounts, attempts, from_json, jobs, tasks, wakes};
use crate::decide::{Draft, issues};
use crate::model::Time;
use crate::model::plan::Board;
use crate::model::record::Record;

#[derive(Debug)]
pub enum Committed {
    Yes,
    /// Another process owns the job, and nothing was written.
    Fenced,
    /// The account, or the day of a template's jobs, has no room for the start, and nothing was written.
    NoRoom,
}

macro_rules! fenced_update {
    () => {
        "UPDATE jobs SET file = $2, successor = $3, state = $4, kill_flag = $5, due_at = $6, record = $7, \
         revision = revision + 1, last_commit = $8 WHERE name = $1 AND lease_token = $9 AND revision = $10"
    };
}

/// The usual commit as one statement, which spares Postgres four round trips of five.
const IN_ONE_TRIP: &str = concat!(
    "WITH owned AS (",
    fenced_update!(),
    " RETURNING name), attempt AS (\
     INSERT INTO attempts (job, role, number, outcome, started_at, ended_at, charged_usd, detail, output_tail, \
     slot) SELECT name, row.* FROM owned, json_to_recordset($11::json) AS row (role text, number bigint, outcome text, \
     started_at timestamptz, ended_at timestamptz, charged_usd float8, detail text, output_tail text, \
     slot bigint) ",
    attempts::on_conflict!(),
    "), wake AS (INSERT INTO wakes (job, at, decision, detail) \
     SELECT name, row.* FROM owned, json_to_recordset($12::json) AS row (at timestamptz, decision text, detail text)) \
     SELECT name FROM owned"
);

/// When the agent starts whose row `draft` holds, if that counts against limits which other issues' jobs share.
fn shared_start(draft: &Draft) -> Option<Time> {
    let started = draft.effects().attempts.iter().map(|row| &row.attempt).find(|attempt| attempt.is_open())?;
    issues::shares_daily_limits(draft.record()).then_some(started.started_at)
}

impl Ledger {
    /// Writes `draft`. If an operator has changed the job first, `start_over` makes the draft anew from
    /// what they left. The row stays locked while it does, so that no stream of events can starve the owner.
    ///
    /// Safe to repeat with the same `id` after an error: the result is stored once.
    /// `trace` names the trace in which pages were raised, and is asked only if any were.
    pub async fn commit(
        &self,
        lease: &mut Lease,
        id: &str,
        draft: &mut Draft,
        mut start_over: impl FnMut(Record, Board) -> Draft,
        trace: impl Fn() -> Option<String>,
    ) -> Result<Committed> {
        let mut session = self.session().await?;
        let fenced = |sql, draft: &Draft, lease: &Lease| {
            jobs::with_columns(sql, draft.record()).and([id.into(), lease.token.into(), lease.revision.into()])
        };
        let effects = draft.effects();
        let is_usual = || {
            effects.reservation.is_none()
                && shared_start(draft).is_none()
                && rarer_effects(draft.record(), effects, None).is_empty()
        };
        if session.is_postgres() && is_usual() {
            let rows = [attempts::as_json(&effects.attempts).into(), wakes::as_json(&effects.entries).into()];
            if session.execute(fenced(IN_ONE_TRIP, draft, lease).and(rows)).await? == 1 {
                lease.revision += 1;
                return Ok(Committed::Yes);
            }
        }
        session.begin().await?;
        let mut is_written = session.execute(fenced(fenced_update!(), draft, lease)).await? == 1;
        if !is_written {
            let lock = "UPDATE jobs SET revision = revision WHERE name = $1 AND lease_token = $2 \
                        RETURNING revision, last_commit, record";
            let locked =
                session.fetch::<(i64, Option<String>, String)>(sql!(lock, &lease.job, lease.token)).await?.pop();
            let Some((revision, last_commit, record)) = locked else {
                session.commit().await?;
                return Ok(Committed::Fenced);
            };
            // If the ids match, an earlier try of this commit succeeded and only its answer was lost.
            if last_commit.as_deref() != Some(id) {
                let record = from_json(&record)?;
                let board = tasks::board(&mut session, &record).await?;
                *draft = start_over(record, board);
                lease.revision = revision;
                is_written = session.execute(fenced(fenced_update!(), draft, lease)).await? == 1;
            }
        }
        if is_written
            && let Some(reservation) = draft.effects().reservation.as_ref()
            && !accounts::admits(&mut session, reservation).await?
        {
            return session.roll_back().await.map(|()| Committed::NoRoom);
        }
        if is_written
            && let Some(now) = shared_start(draft)
            && !jobs::has_room_today(&mut session, draft.record(), now).await?
        {
            return session.roll_back().await.map(|()| Committed::NoRoom);
        }
        if is_written {
            let trace = if draft.effects().notices.is_empty() { None } else { trace() };
            write_effects(&mut session, draft.record(), draft.effects(), trace.as_deref()).await?;
        }
        session.commit().await?;
        lease.revision += 1;
        Ok(Committed::Yes)
    }
}
