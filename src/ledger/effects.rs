//! The rows that go with a change of a job's record: its attempts, its log, its pages and the rest.

use super::session::{Session, Statement};
use super::{Result, accounts, attempts, changes, events, outbox, rules, tasks, versions, wakes};
use crate::model::record::{Effects, Record};

pub(super) async fn write_effects(
    session: &mut Session<'_>,
    record: &Record,
    effects: &Effects,
    trace: Option<&str>,
) -> Result<()> {
    let mut statements: Vec<_> = effects.attempts.iter().map(|row| attempts::write(&record.name, row)).collect();
    statements.extend(effects.entries.iter().map(|entry| wakes::append(&record.name, entry)));
    statements.extend(rarer_effects(record, effects, trace));
    for statement in statements {
        session.execute(statement).await?;
    }
    Ok(())
}

/// Everything but attempts and wakes.
pub(super) fn rarer_effects(record: &Record, effects: &Effects, trace: Option<&str>) -> Vec<Statement> {
    let job = record.name.as_str();
    let mut statements = Vec::new();
    statements.extend(effects.notices.iter().flat_map(|notice| outbox::enqueue(job, notice, trace)));
    statements.extend(effects.closed_changes.iter().map(|closed| changes::write(job, closed)));
    statements.extend(effects.tasks.iter().map(|task| tasks::write(job, task)));
    statements.extend(effects.dropped_tasks.iter().map(|id| tasks::delete(job, id)));
    statements.extend(effects.events.iter().map(|event| events::store(job, event)));
    statements.extend(effects.events_settled.map(|through| events::settle(job, through)));
    statements.extend(effects.sweep_before.map(|before| wakes::sweep(job, before)));
    statements.extend(effects.hold.as_ref().map(accounts::hold));
    statements.extend(effects.lifted_accounts.iter().map(|account| accounts::lift(account)));
    statements.extend(effects.charges.iter().map(accounts::charge));
    statements.extend(effects.rules.as_ref().map(|pinned| rules::write(job, pinned)));
    statements.extend(effects.definition.as_ref().map(|text| versions::keep(record, text)));
    statements
}
