//! Jobs that do not end at done: their episodes, and one job handing over to another.

pub mod inbox;

use crate::decide::Draft;
use crate::model::Time;
use crate::model::page::PageEvent;
use crate::model::record::{Decision, Phase, Status};
use crate::model::standing::Chain;
use crate::model::text::count;

impl Draft {
    /// The condition holds, so whatever ailed the job is over, and the events so far need no attempt.
    pub(in crate::decide) fn close_episode(&mut self, now: Time) {
        let round = &mut self.record.round;
        let worked = !round.is_closed() && round.attempts > 0;
        round.phase = Phase::Closed(round.began_at().unwrap_or(now));
        let (number, attempts) = (round.number, count(round.attempts, "attempt"));
        self.record.lifetime.began_on = None;
        self.record.next.set_wait(None);
        if let Status::Active { block } | Status::Paused { block } = &mut self.record.status {
            *block = None;
        }
        self.record.streaks.agent_failures = 0;
        self.clear_alerts(now);
        let events = self.settle_events(self.wake.newest_event);
        if self.record.inbox.pending() == 0 {
            self.record.inbox.dropped = 0;
        }
        let events = if events > 0 { format!("; {} needed no attempt", count(events, "event")) } else { String::new() };
        if self.record.is_watching() {
            self.change_status(
                Status::default(),
                Decision::Resumed,
                format!("re-armed: the condition holds again{events}"),
                now,
            );
        } else if worked {
            let reason =
                format!("round {number} ended after {attempts}: the condition holds, and the job rests{events}");
            self.log_checked(Decision::Done, reason.clone(), now);
            self.raise(PageEvent::Done, &format!("has recovered: {reason}"), now);
        } else {
            self.log_checked(Decision::Idle, format!("the condition holds{events}"), now);
        }
    }

    pub(in crate::decide) fn open_episode(&mut self, now: Time) {
        // A round in which nothing was started is used again.
        if self.record.round.attempts > 0 {
            self.open_round();
            self.log(Decision::Reopened, format!("round {} opens", self.record.round.number), now);
            if self.record.settings.sets_up || self.record.settings.plan.is_some() {
                self.wake.forget_check();
            }
        }
        self.record.round.phase = Phase::Open(now);
        self.record.round.progress.marks.clear();
        self.record.round.search = None;
    }

    /// `predecessor` is a job that names this one in `then` and has not been done yet.
    /// A job that has started once never waits again.
    pub fn follow(&mut self, predecessor: Option<&str>, now: Time) {
        let record = &mut self.record;
        let is_new = record.round.phase == Phase::Unbegun && record.round.number == 1;
        let chain = match predecessor {
            Some(name) if is_new => Chain::Awaits(name.to_owned()),
            _ => Chain::Free,
        };
        if record.chain.awaits() == chain.awaits() {
            return;
        }
        match (std::mem::replace(&mut record.chain, chain.clone()), chain) {
            (_, Chain::Awaits(name)) => {
                _ = self.log(Decision::Wait, format!("waiting for the job {name} to be done"), now)
            }
            (Chain::Awaits(name), _) => {
                (record.scheduled, record.changed.at) = (now, now);
                self.log(Decision::Resumed, format!("no longer waiting for the job {name}"), now);
            }
            _ => {}
        }
    }
}
