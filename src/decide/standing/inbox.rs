//! Queues a job's events and orders, and removes them once they have been handled.

use std::time::Duration;

use crate::decide::{Draft, Refusal};
use crate::model::Time;
use crate::model::record::Decision;
use crate::model::standing::{Event, LONGEST_EVENT, Order};
use crate::model::text::{self, count};

const MOST_ORDERS: usize = 100;
const PERIODS_REMEMBERED: usize = 32;
/// A file's times come from a clock that lags by up to a scheduler tick.
const FILE_CLOCK_LAG: Duration = Duration::from_millis(10);

impl Draft {
    /// Past `max_events` the oldest are dropped. Gives their number.
    pub fn receive(&mut self, events: &[Event], now: Time) -> Result<u64, Refusal> {
        self.ensure_listening()?;
        if events.iter().any(|event| event.text.len() > LONGEST_EVENT) {
            return Err(Refusal(
                "the event is longer than the limit of 16 KiB; send the name of a file that holds it".into(),
            ));
        }
        let (inbox, most) = (&mut self.record.inbox, u64::from(self.record.settings.max_events));
        let mut turned_away = 0;
        for event in events {
            // An agent that touches thousands of files must not push out the event that calls for the next attempt.
            if event.quiet && inbox.has_news() && inbox.pending() >= most {
                turned_away += 1;
                continue;
            }
            inbox.newest += 1;
            if !event.quiet {
                inbox.waking_at = if inbox.has_news() { inbox.waking_at } else { now };
                inbox.waking = inbox.newest;
            }
            self.effects.events.push((inbox.newest, event.clone()));
        }
        let pushed_out = inbox.pending().saturating_sub(most);
        let dropped = pushed_out + turned_away;
        if dropped > 0 {
            (inbox.dropped, inbox.dropped_ever) = (inbox.dropped + dropped, inbox.dropped_ever + dropped);
            let (settled, in_all) = (inbox.settled + pushed_out, inbox.dropped);
            // A flood would otherwise write a row for each event that it drops.
            if in_all.ilog2() + 1 != (in_all - dropped).checked_ilog2().map_or(0, |log| log + 1) {
                let note = format!("dropped {} so far (max_events = {most})", count(in_all, "event"));
                self.log(Decision::Note, note, now);
            }
            self.settle_events(settled);
            self.effects.events.retain(|(number, _)| *number > settled);
        }
        Ok(dropped)
    }

    /// Deletes the events up to `number`, and gives how many that were.
    pub(in crate::decide) fn settle_events(&mut self, number: u64) -> u64 {
        let settled = number.saturating_sub(self.record.inbox.settled);
        if settled > 0 {
            self.record.inbox.settled = number;
            self.effects.events_settled = Some(number);
        }
        settled
    }

    /// Queues a command for the job's owner. A refusal is recorded too, so the draft is to be committed either way.
    pub fn order(&mut self, order: &Order, now: Time) -> Result<(), Refusal> {
        let mut accepted =
            self.ensure_listening().and_then(|()| order.resolve(&self.record.settings.menu).map(drop).map_err(Refusal));
        if accepted.is_ok() && self.record.inbox.orders.len() >= MOST_ORDERS {
            accepted = Err(Refusal(format!("{MOST_ORDERS} commands are waiting, which is the limit; try again later")));
        }
        match &accepted {
            Ok(()) => self.record.inbox.orders.push(order.clone()),
            Err(refusal) => _ = self.log(Decision::Refused, format!("a command from {}: {refusal}", order.by), now),
        }
        accepted
    }

    /// The command may run once this is committed. It runs at most once, even across a crash.
    pub fn take_order(&mut self, now: Time) {
        let Some(order) = self.record.inbox.orders.first().cloned() else { return };
        self.wake.orders_due = self.wake.orders_due.saturating_sub(1);
        if order.started {
            return self.give_up_on(&order, now);
        }
        let arguments: String = order.args.iter().map(|(key, value)| format!(" {key}={value:?}")).collect();
        let reason = text::one_line(&format!("running {}{arguments} for {}", order.command, order.by), 1000);
        self.log(Decision::Command, reason, now);
        self.begin_own_work(now);
        self.record.inbox.orders[0].started = true;
        self.wake.forget_check();
    }

    /// Nobody knows when the command ended, so no change since its start can be called the job's own.
    fn give_up_on(&mut self, order: &Order, now: Time) {
        let record = &mut self.record;
        record.inbox.orders.remove(0);
        if record.inbox.own_work.pop_if(|(_, end)| end.is_none()).is_some() && record.inbox.pending() > 0 {
            (record.inbox.waking, record.inbox.waking_at) = (record.inbox.newest, now);
        }
        let note = format!("the command {} is lost with its supervisor, and is not run again", order.command);
        self.log(Decision::Note, note, now);
    }

    fn ensure_listening(&self) -> Result<(), Refusal> {
        let (name, state) = (&self.record.name, self.record.state());
        if state.kill_flag() {
            return Err(Refusal(format!(
                "{name} is {state}, and takes nothing; `loopctl reopen {name}` starts it again"
            )));
        }
        Ok(())
    }

    pub(in crate::decide) fn begin_own_work(&mut self, now: Time) {
        if self.record.settings.triggered {
            self.end_own_work(now);
            // What a gate wrote on its way to opening would otherwise wake the job after each attempt, for ever.
            let gated_since =
                if self.wake.gate.is_some() && self.wake.may_dispatch { self.record.checked_at() } else { None };
            let periods = &mut self.record.inbox.own_work;
            periods.push((gated_since.unwrap_or(now) - FILE_CLOCK_LAG, None));
            periods.drain(..periods.len().saturating_sub(PERIODS_REMEMBERED));
        }
    }

    pub(in crate::decide) fn end_own_work(&mut self, now: Time) {
        self.record.inbox.orders.retain(|order| !order.started);
        if let Some((_, end)) = self.record.inbox.own_work.last_mut() {
            end.get_or_insert(now);
        }
    }
}
