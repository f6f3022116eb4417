//! What an attempt is charged.

use crate::decide::Draft;
use crate::decide::agents::attempt::is_duplicate_failure;
use crate::model::Time;
use crate::model::agents::{Attempt, Outcome, Report, Role};
use crate::model::budget::{AccountCharge, add_costs};
use crate::model::record::BlockCause;
use crate::model::text::count;

/// Attempts in a row that report no spend, after which a budget means nothing.
const MOST_UNREPORTED: u32 = 3;

impl Draft {
    /// Adds the attempt to the spend. One with no final usage report is charged as much as the round's dearest.
    pub(in crate::decide) fn charge(&mut self, attempt: &mut Attempt, report: &Report, now: Time) {
        let record = &mut self.record;
        let is_news = !is_duplicate_failure(record, attempt);
        let (limits, round) = (record.settings.limits, &mut record.round);
        let tokens = report.tokens.total();
        let limits_cost = limits.limits_cost_on(attempt.account.as_deref());
        let budget_is_blind =
            (limits_cost && report.cost_usd.is_none()) || (limits.max_tokens.is_some() && tokens.is_none());
        let unreported = report.cut_short || (report.outcome == Outcome::Ok && budget_is_blind);
        attempt.tokens = report.tokens;
        let mut estimated_tokens = 0;
        if unreported {
            attempt.estimated_cost_usd = report.cost_usd.into_iter().chain(round.dearest.usd).reduce(f64::max);
            estimated_tokens = round.dearest.tokens.saturating_sub(tokens.unwrap_or(0));
            // A run that loopctl ended for using too much did report its usage, so it does not count as unreported.
            record.streaks.unreported += u32::from(is_news && (report.ended_by.is_none() || tokens.is_none()));
        } else {
            attempt.cost_usd = report.cost_usd;
            if tokens.is_some() || report.cost_usd.is_some() {
                record.streaks.unreported = 0;
            }
        }
        let unpriced =
            if attempt.role == Role::Work { &mut round.unpriced.attempts } else { &mut round.unpriced.reviews };
        *unpriced += u32::from(attempt.charged_usd().is_none());
        round.dearest.usd = round.dearest.usd.into_iter().chain(attempt.charged_usd()).reduce(f64::max);
        round.dearest.tokens = round.dearest.tokens.max(tokens.unwrap_or(0));
        for spend in [&mut round.spend, &mut record.lifetime.spend] {
            spend.tokens = spend.tokens + report.tokens;
            spend.cost_usd = add_costs(spend.cost_usd, attempt.cost_usd);
            spend.estimated_usd = add_costs(spend.estimated_usd, attempt.estimated_cost_usd);
            spend.estimated_tokens = spend.estimated_tokens.saturating_add(estimated_tokens);
        }
        record.day = record.today(now);
        record.day.charged_usd += attempt.charged_usd().unwrap_or(0.0);
        if let Some((account, usd)) = attempt.account.clone().zip(attempt.charged_usd()) {
            self.effects.charges.push(AccountCharge { account, day: now.date_naive(), usd });
        }
        let has_budget = limits_cost || limits.max_tokens.is_some();
        if has_budget && record.streaks.unreported >= MOST_UNREPORTED {
            let attempts = count(record.streaks.unreported, "attempt");
            let reason =
                format!("{attempts} in a row ended without reporting their cost, so the budget cannot be kept");
            self.block_unless_done(BlockCause::CostUnknown.because(reason), now);
        }
    }
}
