//! Which of a job's agents works next: the first one, in their order, that is able to.

use std::time::Duration;

use crate::decide::{Conclusion, Draft, progress};
use crate::model::agents::{Absence, AbsenceCause, Candidate, Role, Seat, Trouble};
use crate::model::job::Settings;
use crate::model::page::PageEvent;
use crate::model::record::LaneId::{self, Own};
use crate::model::record::{BlockCause, Record};
use crate::model::schedule::{Wait, WaitCause};
use crate::model::text::{count, moment};
use crate::model::{Time, between};

/// A job that has to wait longer than this for a usage limit says so.
const LONGEST_SILENT_WAIT: Duration = Duration::from_secs(3600);

/// The agents that could take `role` now, in order.
fn seats(record: &Record, lane: LaneId, role: Role) -> Vec<Seat> {
    let is_wanted =
        |seat: &Seat| seat.role() == role && (*seat != Seat::Escalation || progress::is_stalling(record, lane));
    record.settings.agents.iter().map(|agent| agent.seat).filter(is_wanted).collect()
}

fn absence_of(record: &Record, seat: Seat) -> Option<&Absence> {
    record.lineup.troubles.iter().find(|trouble| trouble.seat == seat)?.absence.as_ref()
}

pub fn name_of(settings: &Settings, seat: Seat) -> String {
    settings.agents.iter().find(|agent| agent.seat == seat).map_or("the agent".into(), ToString::to_string)
}

/// Each agent that cannot work at `now`.
pub fn absent(record: &Record, now: Time) -> impl Iterator<Item = (&Candidate, &Absence)> {
    let absences = record.settings.agents.iter().filter_map(|agent| Some((agent, absence_of(record, agent.seat)?)));
    absences.filter(move |(_, absence)| absence.lasts_at(now))
}

/// `None` when no agent can take `role`.
pub fn choose(record: &Record, lane: LaneId, role: Role, now: Time) -> Option<Seat> {
    let mut able = seats(record, lane, role);
    able.retain(|seat| absence_of(record, *seat).is_none_or(|absence| !absence.lasts_at(now)));
    // However short its backoff was, an agent that has just been turned away lets the next one have a turn.
    let was_turned_away = |seat: &&Seat| {
        record.last(role).is_some_and(|attempt| Seat::of(attempt) == **seat)
            && absence_of(record, **seat).is_some_and(|absence| absence.cause == AbsenceCause::Backoff)
    };
    able.iter().find(|seat| !was_turned_away(seat)).or(able.first()).copied()
}

/// Why `seat` works, unless it is the job's usual agent for its role and no other came before it.
pub(in crate::decide) fn reason_for(record: &Record, lane: LaneId, seat: Seat) -> Option<String> {
    if seat == Seat::Escalation {
        return Some(format!("{} in a row made no progress", count(record.lanes[lane].stalls, "attempt")));
    }
    let earlier = seats(record, lane, seat.role()).into_iter().take_while(|earlier| *earlier != seat);
    let reason = |earlier| Some(format!("{} {}", name_of(&record.settings, earlier), absence_of(record, earlier)?));
    earlier.filter_map(reason).reduce(|first, second| format!("{first}; and {second}"))
}

/// The wait for the first agent to be back. `None` if each of them needs a person.
pub(in crate::decide) fn wait_for_one(
    record: &Record,
    lane: LaneId,
    role: Role,
    now: Time,
) -> Option<(Wait, AbsenceCause)> {
    let seats = seats(record, lane, role);
    let returns = seats.iter().filter_map(|seat| absence_of(record, *seat).map(|absence| (*seat, absence)));
    let (seat, absence, until) =
        returns.filter_map(|(seat, absence)| Some((seat, absence, absence.until?))).min_by_key(|(.., until)| *until)?;
    let cause = match absence.cause {
        AbsenceCause::UsageLimit => WaitCause::UsageLimit,
        AbsenceCause::AccountCap | AbsenceCause::Reserved => WaitCause::DailyLimit,
        AbsenceCause::Backoff | AbsenceCause::Fatal => WaitCause::Backoff,
    };
    let reason = match seats.len() {
        1 => absence.reason.clone(),
        _ => format!("no agent can work, and {} is back first: {}", name_of(&record.settings, seat), absence.reason)
            .into(),
    };
    Some((Wait { cause, since: now, until, reason }, absence.cause))
}

/// How a wake ends when no agent can take `role`.
pub(in crate::decide) fn without_an_agent(record: &Record, lane: LaneId, role: Role, now: Time) -> Conclusion {
    match wait_for_one(record, lane, role, now) {
        Some(_) => Conclusion::AwaitAgent(role),
        None => Conclusion::Blocked(BlockCause::FatalError.because(fatal_errors(record, lane, role))),
    }
}

fn fatal_errors(record: &Record, lane: LaneId, role: Role) -> String {
    let seats = seats(record, lane, role);
    let error = |seat: &Seat| {
        let reason = &absence_of(record, *seat)?.reason;
        Some(if seats.len() == 1 {
            reason.to_string()
        } else {
            format!("{}: {reason}", name_of(&record.settings, *seat))
        })
    };
    seats.iter().filter_map(error).collect::<Vec<_>>().join("; and ")
}

impl Draft {
    pub(in crate::decide) fn trouble_mut(&mut self, seat: Seat) -> &mut Trouble {
        let troubles = &mut self.record.lineup.troubles;
        match troubles.iter().position(|trouble| trouble.seat == seat) {
            Some(place) => &mut troubles[place],
            None => troubles.push_mut(Trouble { seat, refusals: 0, absence: None }),
        }
    }

    pub(in crate::decide) fn forget_trouble(&mut self, seat: Seat) {
        self.record.lineup.troubles.retain(|trouble| trouble.seat != seat);
    }

    /// Blocks the job if no other agent is left for that role, and otherwise pages once.
    pub(in crate::decide) fn take_fatal_error(&mut self, lane: LaneId, seat: Seat, reason: String, now: Time) {
        let absence = Absence { cause: AbsenceCause::Fatal, since: now, until: None, reason: reason.as_str().into() };
        self.trouble_mut(seat).absence = Some(absence);
        let (record, role) = (&self.record, seat.role());
        if choose(record, lane, role, now).is_none() && wait_for_one(record, lane, role, now).is_none() {
            let block = BlockCause::FatalError.because(fatal_errors(record, lane, role));
            self.block_unless_done(block, now);
        } else if !record.state().has_ended() {
            let name = name_of(&record.settings, seat);
            self.restore_due_time(role);
            self.clear(PageEvent::Fallback, now);
            self.raise(PageEvent::Fallback, &format!("goes on without {name}: {reason}"), now);
        }
    }

    pub(in crate::decide) fn await_agent(&mut self, role: Role, now: Time) {
        let Some((wait, cause)) = wait_for_one(&self.record, Own, role, now) else { return };
        if cause == AbsenceCause::AccountCap {
            self.raise(PageEvent::DailyLimit, &format!("waits until {}: {}", moment(wait.until), wait.reason), now);
        }
        self.restore_due_time(role);
        self.defer(wait);
    }

    pub(in crate::decide) fn page_a_long_usage_limit(&mut self, now: Time) {
        let is_long = |wait: &&Wait| between(wait.since, wait.until) > LONGEST_SILENT_WAIT;
        if let Some(wait) = self.record.next.wait().filter(|wait| wait.cause == WaitCause::UsageLimit).filter(is_long) {
            self.raise(PageEvent::BackingOff, &format!("waits until {}: {}", moment(wait.until), wait.reason), now);
        }
    }

    /// Forgets the failures of each agent that the job file has changed. The edit may be the fix, and a new agent need
    /// not sit out the old one's wait.
    pub(in crate::decide) fn fit_troubles_to(&mut self, old: &Settings, now: Time) {
        let record = &mut self.record;

        let waited_for_an_agent = record.next.wait().is_some_and(|wait| {
            let returns_then = |absence: &Absence| absence.until == Some(wait.until);
            record.lineup.troubles.iter().flat_map(|it| &it.absence).any(returns_then)
        });
        let unchanged: Vec<_> = record.settings.agents.iter().filter(|agent| old.agents.contains(agent)).collect();
        let is_at_its_cap = |it: &Absence| matches!(it.cause, AbsenceCause::AccountCap | AbsenceCause::Reserved);
        record.lineup.troubles.retain(|trouble| {
            unchanged.iter().any(|agent| agent.seat == trouble.seat) && !trouble.absence.iter().any(is_at_its_cap)
        });
        if waited_for_an_agent && old.agents != record.settings.agents {
            record.next.cut_short(now);
        }
        if !absent(&self.record, now).any(|(_, absence)| absence.cause == AbsenceCause::Fatal) {
            self.clear(PageEvent::Fallback, now);
        }
    }
}
