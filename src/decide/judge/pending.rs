//! Handles a check whose answer is "not known yet". No agent starts, and the check is made again a little later.

use std::time::Duration;

use crate::decide::Draft;
use crate::model::agents::Role;
use crate::model::judge::{Check, Verdict};
use crate::model::record::{LaneId, Pending};
use crate::model::schedule::{Wait, WaitCause};
use crate::model::text::span;
use crate::model::{Time, after, between};

const LONGEST_PAUSE: Duration = Duration::from_secs(60);

impl Draft {
    pub(in crate::decide) fn take_pending_check(&mut self, lane: LaneId, check: &Check, now: Time) {
        let pending = self.record.streaks.pending.get_or_insert(Pending { since: now, asks: 0 });
        pending.asks += 1;
        let Pending { since, asks } = *pending;
        let timeout = self.record.settings.pending_timeout.unwrap_or(Duration::MAX);
        if between(since, now) < timeout {
            self.note_check(Some(check), now);
            let reason = format!("the check does not know yet: {}", check.found);
            return self.ask_again_later(asks, after(since, timeout.min(crate::model::LONGEST)), reason, now);
        }
        let found = format!("no answer in {} (timeout): {}", span(timeout), check.found);
        self.note_check(Some(&Check::new(Verdict::Error, check.looked_for.clone(), found)), now);
        let is_confirming = self.record.change(lane).is_some_and(|change| change.stage.passed().is_some());
        self.wake.broken = is_confirming;
    }

    /// The pause doubles from a second to a minute with each of the `asks` so far, and ends by `deadline`.
    pub(in crate::decide) fn ask_again_later(&mut self, asks: u32, deadline: Time, reason: String, now: Time) {
        let pause = Duration::from_secs(1 << asks.saturating_sub(1).min(6)).min(LONGEST_PAUSE);
        self.restore_due_time(Role::Work);
        self.defer_step(
            Wait {
                cause: WaitCause::Pending,
                since: now,
                until: after(now, pause).min(deadline),
                reason: reason.into(),
            },
            now,
        );
    }

    pub(in crate::decide) fn clear_pending_check(&mut self) {
        self.record.streaks.pending = None;
        self.record.next.drop_wait_if(|wait| wait.cause == WaitCause::Pending);
    }
}
