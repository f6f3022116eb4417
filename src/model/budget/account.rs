//! What the jobs on one account share: its usage limit, and its spend of the day.

use chrono::NaiveDate;

use crate::model::Time;
use crate::model::text::Prose;

/// A usage limit that holds back every job on an account.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AccountHold {
    pub account: String,
    pub until: Time,
    pub reason: Prose,
}

/// An account's spend on one UTC day, and the attempts that are adding to it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct AccountLoad {
    pub spent_usd: f64,
    /// The dearest attempt of the last days. `None` while none has cost anything.
    pub dearest_usd: Option<f64>,
    pub running: u32,
    pub running_since: Option<Time>,
    /// Attempts of this day whose supervisor is gone. They are charged only once their jobs wake again.
    pub orphans: u32,
}

/// A start that may be committed only if its account has room for it.
#[derive(Clone, Debug, PartialEq)]
pub struct Reservation {
    pub account: String,
    pub at: Time,
    pub cap_usd: f64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct AccountCharge {
    pub account: String,
    pub day: NaiveDate,
    pub usd: f64,
}
