//! The `accounts` and `account_days` tables: usage limits that several jobs wait out together, and their common spend.

use std::collections::BTreeMap;

use super::lenient::Lenient;
use super::session::{Session, Statement, sql};
use super::{Ledger, Result, from_json};
use crate::decide::{LONGEST_HOLD, accounts};
use crate::model::agents::Attempt;
use crate::model::budget::{AccountCharge, AccountHold, AccountLoad, Reservation};
use crate::model::secrets::redact;
use crate::model::{Time, after};

/// How far back an account's dearest attempt is looked for.
const RECENT: chrono::Days = chrono::Days::new(7);

/// A hold is only ever made longer, unless the stored one lies too far ahead to be believed.
pub(super) fn hold(hold: &AccountHold) -> Statement {
    let hold_back = "INSERT INTO accounts (name, until, reason) VALUES ($1, $2, $3) \
                     ON CONFLICT (name) DO UPDATE SET until = excluded.until, reason = excluded.reason \
                     WHERE accounts.until < excluded.until OR accounts.until > $4";
    sql!(hold_back, &hold.account, hold.until, redact(&hold.reason).into_owned(), after(hold.until, LONGEST_HOLD))
}

pub(super) fn lift(account: &str) -> Statement {
    sql!("DELETE FROM accounts WHERE name = $1", account)
}

pub(super) fn charge(charge: &AccountCharge) -> Statement {
    let add = "INSERT INTO account_days (account, day, charged_usd, dearest_usd) VALUES ($1, $2, $3, $3) \
               ON CONFLICT (account, day) DO UPDATE SET charged_usd = account_days.charged_usd + $3, \
               dearest_usd = CASE WHEN account_days.dearest_usd > $3 THEN account_days.dearest_usd ELSE $3 END";
    sql!(add, &charge.account, charge.day.to_string(), charge.usd)
}

/// Whether the account has room. Its row stays locked until the transaction ends, so starts and charges take turns.
pub(super) async fn admits(session: &mut Session<'_>, reservation: &Reservation) -> Result<bool> {
    let Reservation { account, at, cap_usd } = reservation;
    session.execute(charge(&AccountCharge { account: account.clone(), day: at.date_naive(), usd: 0.0 })).await?;
    Ok(accounts::room_for_one_more(&load(session, account, *at).await?, *cap_usd).is_ok())
}

async fn load(session: &mut Session<'_>, account: &str, now: Time) -> Result<AccountLoad> {
    let mut load = AccountLoad::default();
    let today = now.date_naive();
    let open = "SELECT detail, COALESCE(lease_until, 0) >= {NOW} FROM attempts JOIN jobs ON name = job \
                WHERE ended_at IS NULL";
    for (detail, is_supervised) in session.fetch::<(Lenient<String>, bool)>(sql!(open)).await? {
        let attempt = from_json::<Attempt>(&detail.or_default()).ok();
        let Some(attempt) = attempt.filter(|attempt| attempt.account.as_deref() == Some(account)) else { continue };
        if is_supervised {
            load.running += 1;
            load.running_since = load.running_since.into_iter().chain([attempt.started_at]).min();
        } else if attempt.started_at.date_naive() == today {
            load.orphans += 1;
        }
    }
    let recent = "SELECT day, charged_usd, dearest_usd FROM account_days WHERE account = $1 AND day >= $2";
    let days = session.fetch::<(String, f64, f64)>(sql!(recent, account, (today - RECENT).to_string())).await?;
    load.spent_usd = days.iter().find(|(day, ..)| *day == today.to_string()).map_or(0.0, |(_, charged, _)| *charged);
    load.dearest_usd = days.iter().map(|(.., dearest)| *dearest).filter(|dearest| *dearest > 0.0).reduce(f64::max);
    Ok(load)
}

impl Ledger {
    pub async fn hold_on(&self, account: &str, now: Time) -> Result<Option<AccountHold>> {
        let current = "SELECT until, reason FROM accounts WHERE name = $1 AND until > $2 AND until < $3";
        let row = self.fetch::<(Time, String)>(sql!(current, account, now, after(now, LONGEST_HOLD))).await?.pop();
        Ok(row.map(|(until, reason)| AccountHold { account: account.to_owned(), until, reason: reason.into() }))
    }

    /// It takes no lock, so only the commit of a start can tell for certain that there is room.
    pub async fn load_on(&self, account: &str, now: Time) -> Result<AccountLoad> {
        load(&mut self.session().await?, account, now).await
    }

    /// What each account was charged on the UTC day of `now`. One that was last used a few days ago reads 0.
    pub async fn spend_by_account(&self, now: Time) -> Result<BTreeMap<String, f64>> {
        let of_day = "SELECT account, SUM(CASE WHEN day = $1 THEN charged_usd ELSE 0.0 END) FROM account_days \
                      WHERE day >= $2 GROUP BY account";
        let today = now.date_naive();
        Ok(self.fetch(sql!(of_day, today.to_string(), (today - RECENT).to_string())).await?.into_iter().collect())
    }
}
