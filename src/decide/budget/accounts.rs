//! Whether an account has room for one more attempt under its daily cap.
//!
//! Each running attempt is taken to cost as much as the account's dearest recent one. An attempt starts only while
//! the spend and those reservations together are below the cap, so the last one to start is the only one to pass it.

use std::time::Duration;

use chrono::NaiveTime;

use crate::decide::Draft;
use crate::decide::limits::NEGLIGIBLE_USD;
use crate::model::agents::{Absence, AbsenceCause, Seat};
use crate::model::budget::AccountLoad;
use crate::model::schedule::{Wait, WaitCause};
use crate::model::text::{count, dollars};
use crate::model::{Time, after, between};

/// A job that waits for others' attempts asks again after a quarter of the time that they have taken, within these
/// bounds. It does not ask more often, since each wake begins with a check.
const SOONEST_RETRY: Duration = Duration::from_secs(1);
const LATEST_RETRY: Duration = Duration::from_secs(300);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoRoom {
    Spent,
    Reserved,
    /// Nothing can be reserved before an attempt has shown what one costs.
    CostUnknown,
}

/// What is left of the cap for the attempt that is to start.
pub fn room_for_one_more(load: &AccountLoad, cap_usd: f64) -> Result<f64, NoRoom> {
    let dearest = load.dearest_usd.unwrap_or(0.0);
    let left = cap_usd - load.spent_usd - dearest * f64::from(load.orphans);
    match load.dearest_usd {
        _ if cap_usd - load.spent_usd < NEGLIGIBLE_USD => Err(NoRoom::Spent),
        None if load.running > 0 => Err(NoRoom::CostUnknown),
        _ if left - dearest * f64::from(load.running) < NEGLIGIBLE_USD => Err(NoRoom::Reserved),
        _ => Ok(left),
    }
}

impl Draft {
    pub(in crate::decide) fn take_account_load(&mut self, seat: Seat, account: &str, load: &AccountLoad, now: Time) {
        let Some(cap) = self.record.settings.limits.max_account_cost_per_day else { return };
        let Err(no_room) = room_for_one_more(load, cap) else { return };
        let spent = format!(
            "account {account} has spent {} today (max_account_cost_per_day = {})",
            dollars(load.spent_usd),
            dollars(cap)
        );
        let taken = load.running_since.map_or(Duration::MAX, |since| between(since, now));
        let soon = after(now, (taken / 4).clamp(SOONEST_RETRY, LATEST_RETRY));
        let (cause, until, reason) = match no_room {
            NoRoom::Spent => {
                let tomorrow = (now.date_naive() + chrono::Days::new(1)).and_time(NaiveTime::MIN).and_utc();
                (AbsenceCause::AccountCap, tomorrow, spent)
            }
            NoRoom::Reserved => {
                let open = count(load.running + load.orphans, "open attempt");
                (AbsenceCause::Reserved, soon, format!("{spent}, and the rest is reserved for {open}"))
            }
            // The account is not at its cap, so this is no reason to turn to a fallback.
            NoRoom::CostUnknown => {
                let reason = format!("account {account} runs one attempt at a time, until one has reported its cost");
                self.restore_due_time(seat.role());
                return self.defer(Wait {
                    cause: WaitCause::DailyLimit,
                    since: now,
                    until: soon,
                    reason: reason.into(),
                });
            }
        };
        self.trouble_mut(seat).absence = Some(Absence { cause, since: now, until: Some(until), reason: reason.into() });
    }
}
