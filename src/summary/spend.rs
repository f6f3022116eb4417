//! Spend across jobs: by account against its daily cap, and summed up for `loopctl cost`.

use std::collections::BTreeMap;

use serde::Serialize;

use super::Summary;
use crate::ledger::{Ledger, Result};
use crate::model::Time;
use crate::model::agents::Attempt;
use crate::model::budget::add_costs;

/// An account on one UTC day.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AccountSpend {
    pub charged_usd: f64,
    /// The lowest that a job on it sets, among those that are not done or stopped if there are any.
    pub cap_usd: Option<f64>,
}

/// The day of `now`, for each account that was used lately or has a cap.
pub async fn by_account(ledger: &Ledger, fleet: &[Summary], now: Time) -> Result<BTreeMap<String, AccountSpend>> {
    let charged = ledger.spend_by_account(now).await?.into_iter();
    let mut accounts: BTreeMap<_, _> =
        charged.map(|(account, charged_usd)| (account, AccountSpend { charged_usd, cap_usd: None })).collect();
    let mut lowest = BTreeMap::new();
    for job in fleet {
        let Some(cap) = job.record.settings.limits.max_account_cost_per_day else { continue };
        for account in job.record.settings.agents.iter().filter_map(|agent| agent.account.as_ref()) {
            let known = lowest.entry(account).or_insert((job.kill_flag, cap));
            *known = if (job.kill_flag, cap) < *known { (job.kill_flag, cap) } else { *known };
        }
    }
    for (account, (is_over, cap)) in lowest {
        if !is_over || accounts.contains_key(account) {
            accounts.entry(account.clone()).or_default().cap_usd = Some(cap);
        }
    }
    Ok(accounts)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, strum::Display)]
#[strum(serialize_all = "UPPERCASE")]
pub enum Grouping {
    Job,
    Day,
    Account,
    Model,
}

/// Field names are part of the interface.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct CostRow {
    /// `None` for attempts that have no account, or no model.
    pub key: Option<String>,
    /// Reviews included.
    pub attempts: u64,
    pub cost_usd: Option<f64>,
    pub estimated_cost_usd: Option<f64>,
}

impl CostRow {
    pub fn charged_usd(&self) -> Option<f64> {
        add_costs(self.cost_usd, self.estimated_cost_usd)
    }
}

/// Days come in their order, and anything else with the dearest first.
pub async fn cost_since(ledger: &Ledger, since: Time, grouping: Grouping) -> Result<Vec<CostRow>> {
    let mut rows: BTreeMap<Option<String>, CostRow> = BTreeMap::new();
    let add = |job: &str, attempt: Attempt| {
        let key = match grouping {
            Grouping::Job => Some(job.to_owned()),
            // An account is charged on the day on which an attempt ends.
            Grouping::Day => Some(attempt.ended_at.unwrap_or(attempt.started_at).date_naive().to_string()),
            Grouping::Account => attempt.account,
            Grouping::Model => {
                attempt.model.or((attempt.agent != "command").then(|| format!("{} default", attempt.agent)))
            }
        };
        let row = rows.entry(key.clone()).or_insert(CostRow { key, ..CostRow::default() });
        row.attempts += 1;
        row.cost_usd = add_costs(row.cost_usd, attempt.cost_usd);
        row.estimated_cost_usd = add_costs(row.estimated_cost_usd, attempt.estimated_cost_usd);
    };
    ledger.each_attempt_since(since, add).await?;
    let mut rows: Vec<_> = rows.into_values().collect();
    if grouping != Grouping::Day {
        rows.sort_by(|a, b| b.charged_usd().unwrap_or(-1.0).total_cmp(&a.charged_usd().unwrap_or(-1.0)));
    }
    Ok(rows)
}
