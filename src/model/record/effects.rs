//! The rows that a change of a record brings with it. They are committed together or not at all.

use crate::model::agents::Attempt;
use crate::model::budget::{AccountCharge, AccountHold, Reservation};
use crate::model::change::ClosedChange;
use crate::model::page::{Channel, Page, PageEvent};
use crate::model::plan::Task;
use crate::model::record::Entry;
use crate::model::rules::Rules;
use crate::model::standing::Event;
use crate::model::text::Prose;
use crate::model::{TaskId, Time};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Effects {
    pub attempts: Vec<AttemptRow>,
    pub entries: Vec<Entry>,
    /// In order, since an alert may be resolved and raised again.
    pub notices: Vec<Notice>,
    pub closed_changes: Vec<ClosedChange>,
    pub tasks: Vec<Task>,
    pub dropped_tasks: Vec<TaskId>,
    pub events: Vec<(u64, Event)>,
    /// The events up to this number are deleted.
    pub events_settled: Option<u64>,
    pub hold: Option<AccountHold>,
    /// Accounts whose usage-limit wait an operator has lifted.
    pub lifted_accounts: Vec<String>,
    pub charges: Vec<AccountCharge>,
    /// Nothing at all is committed unless this is granted.
    pub reservation: Option<Reservation>,
    /// The text of a version of the job file that was taken into use.
    pub definition: Option<String>,
    /// The rules as they were last pinned, if they differ from those that are stored.
    pub rules: Option<std::sync::Arc<Rules>>,
    /// Idle wakes older than this are deleted.
    pub sweep_before: Option<Time>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct AttemptRow {
    pub attempt: Attempt,
    /// `None` leaves the stored tail as it is.
    pub output_tail: Option<Prose>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Notice {
    Raise(Box<Page>, Vec<Channel>),
    /// Goes to the channels that were told of the alert, whatever the job file lists by now.
    Resolve(PageEvent, Time),
    /// The pages that have not arrived are tried again, each on the one of these channels that has its service.
    Resend(Vec<Channel>),
    /// They are given up.
    Dismiss,
}

impl Effects {
    /// Adds the attempt's row, or brings the one already added up to date.
    pub fn write(&mut self, attempt: &Attempt) -> &mut AttemptRow {
        let same = |row: &AttemptRow| (row.attempt.role, row.attempt.number) == (attempt.role, attempt.number);
        let place = self.attempts.iter().position(same).unwrap_or(self.attempts.len());
        match self.attempts.get_mut(place) {
            Some(row) => row.attempt = attempt.clone(),
            None => self.attempts.push(AttemptRow { attempt: attempt.clone(), output_tail: None }),
        }
        &mut self.attempts[place]
    }
}
