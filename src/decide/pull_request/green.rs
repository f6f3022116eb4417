//! What the checks of a pull request's newest commit come to.

use std::time::Duration;

use crate::model::pull_request::{CheckReport, CheckRun, CheckState, PullRequest};
use crate::model::text::{count, some_of};
use crate::model::{Time, between};

/// How long a run that was asked for again may take to show.
const TIME_TO_RESTART: Duration = Duration::from_secs(120);
/// A required check that is still missing after this long, with nothing else running, will not come by itself.
const TIME_FOR_A_REQUIRED_CHECK: Duration = Duration::from_secs(30 * 60);

#[derive(Debug, PartialEq, Eq)]
pub enum Colour {
    Red,
    /// These were lost, and are to be asked to run again.
    Lost(Vec<String>),
    NeedsPerson(String),
    /// Holds what is waited for.
    Pending(String),
    /// Nothing stands against it at present. It may still be too soon to say so.
    Green,
}

/// `mergeable` is `None` while GitHub works that out.
pub fn colour_of(
    report: &CheckReport,
    required: &[String],
    mergeable: Option<bool>,
    pull_request: &PullRequest,
    now: Time,
) -> Colour {
    let named = |state| Some(report.names(state)).filter(|names| !names.is_empty());
    let running = report.names(CheckState::Running).len().max(report.suites_to_come);
    let missing = Vec::from_iter(required.iter().filter(|name| report.runs.iter().all(|run| run.name != **name)));
    if let Some(names) = named(CheckState::NeedsPerson) {
        Colour::NeedsPerson(format!("the check {} asks for a person", some_of(&names, 5)))
    } else if named(CheckState::Failed).is_some() {
        Colour::Red
    } else if report.has_unstarted_workflow {
        Colour::NeedsPerson("a workflow could not start, or waits for approval; see the pull request's checks".into())
    } else if running > 0 {
        Colour::Pending(format!("{} yet to finish", count(running, "check")))
    } else if let Some(names) = named(CheckState::Lost) {
        after_a_loss(report, names, pull_request, now)
    } else if !missing.is_empty() {
        let words = format!("the required check {} has not appeared", some_of(&missing, 5));
        let is_overdue = between(pull_request.since, now) > TIME_FOR_A_REQUIRED_CHECK;
        if is_overdue { Colour::NeedsPerson(words) } else { Colour::Pending(words) }
    } else if mergeable.is_none() {
        Colour::Pending("GitHub has yet to say whether it can be merged".into())
    } else {
        Colour::Green
    }
}

/// No edit can mend a lost run, so it never goes to the agent.
fn after_a_loss(report: &CheckReport, names: Vec<String>, pull_request: &PullRequest, now: Time) -> Colour {
    let new = Vec::from_iter(names.iter().filter(|name| !pull_request.reruns.contains_key(*name)).cloned());
    let may_still_start = |run: &CheckRun| {
        pull_request.reruns.get(&run.name).is_some_and(|(id, at)| *id == run.id && between(*at, now) < TIME_TO_RESTART)
    };
    let names = some_of(&names, 5);
    if !new.is_empty() {
        Colour::Lost(new)
    } else if report.runs.iter().any(|run| run.state == CheckState::Lost && may_still_start(run)) {
        Colour::Pending(format!("the check {names} was asked to run again"))
    } else {
        Colour::NeedsPerson(format!("the check {names} was cancelled or lost, also after it was asked to run again"))
    }
}
