//! Spend and attempts an hour, before and since the job file last changed, which show whether an edit had an effect.

use std::time::Duration;

use serde::Serialize;

use crate::ledger::{Activity, Ledger, Result};
use crate::model::record::Record;
use crate::model::text::{count, dollars, grouped, span};
use crate::model::{Time, between};

/// A shorter period is not shown as an hourly rate, which would be misleading.
const SHORTEST_SAMPLE: Duration = Duration::from_secs(600);

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Rates {
    pub before_change: Option<Rate>,
    pub since_change: Option<Rate>,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Rate {
    pub attempts: i64,
    pub seconds: f64,
    pub attempts_per_hour: f64,
    pub cost_usd_per_hour: Option<f64>,
}

impl Rates {
    pub(super) async fn of(ledger: &Ledger, record: &Record, now: Time) -> Result<Self> {
        let before = ledger.activity(&record.name, 1, record.loaded.after_attempts).await?;
        let since = ledger.activity(&record.name, record.loaded.after_attempts + 1, record.attempts_ever()).await?;
        // Idle time counts while the job has not ended, since an edit that makes it wake less often should lower the
        // rate.
        let until = |activity: &Activity| if record.state().has_ended() { activity.until } else { now };
        Ok(Self {
            before_change: before.map(|activity| Rate::of(&activity, activity.until)),
            since_change: since.map(|activity| Rate::of(&activity, until(&activity))),
        })
    }
}

impl Rate {
    fn of(activity: &Activity, until: Time) -> Self {
        let seconds = between(activity.since, until).as_secs_f64().max(0.001);
        let hourly = |amount: f64| amount * 3600.0 / seconds;
        let (attempts, cost_usd_per_hour) = (activity.attempts, activity.charged_usd.map(hourly));
        Self { attempts, seconds, attempts_per_hour: hourly(attempts as f64), cost_usd_per_hour }
    }
}

impl std::fmt::Display for Rate {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (sample, period) = (count(self.attempts, "attempt"), span(Duration::from_secs_f64(self.seconds)));
        if self.seconds < SHORTEST_SAMPLE.as_secs_f64() {
            let cost = self.cost_usd_per_hour.map(|usd| format!(" for {}", dollars(usd * self.seconds / 3600.0)));
            return write!(f, "{sample}{} in {period}, too short for a rate", cost.unwrap_or_default());
        }
        let cost = self.cost_usd_per_hour.map(|usd| format!(" and {}", dollars(usd))).unwrap_or_default();
        let attempts = grouped(&format!("{:.1}", self.attempts_per_hour));
        write!(f, "{attempts} attempts{cost} an hour ({sample} in {period})")
    }
}
