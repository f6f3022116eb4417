//! Experiments: under `revert`, each attempt is a change of its own, which lands if it is a gain and is otherwise discarded.
//!
//! It takes the path of any change, except that it never goes back to its agent and is never held.
//! Whatever would do that reverts it, so between attempts the work folder holds the best result.

use super::{scores_of, search_for};
use crate::decide::change::Event;
use crate::decide::judge::progress::Headway;
use crate::decide::search::ranking::{self, Rank};
use crate::decide::{Checked, Draft};
use crate::model::Time;
use crate::model::agents::{Outcome, Role};
use crate::model::change::{Change, FolderState, Stage};
use crate::model::judge::{Check, Measurement, Verdict};
use crate::model::record::LaneId::Own;
use crate::model::record::{Decision, Record};
use crate::model::search::{Experiment, Revert, Scores};
use crate::model::text::excerpt;

const REASON_BYTES: usize = 400;

/// True when the work that was measured may go on toward landing. An experiment need not meet the condition for that.
pub fn passes(record: &Record, measurement: &Measurement) -> bool {
    let is_confirming = record.change(Own).is_some_and(|change| matches!(change.stage, Stage::Confirming { .. }));
    match record.experiment() {
        None => measurement.check.is_met(),
        Some(Experiment::Solution(_)) if is_confirming => measurement.check.is_met(),
        Some(Experiment::Gain(claimed)) if is_confirming => {
            result_of(record, measurement).is_ok() && is_gain_reproduced(record, claimed, measurement)
        }
        Some(_) => result_of(record, measurement).is_ok(),
    }
}

/// A gain that mostly vanishes in a fresh checkout comes from something that would not land.
fn is_gain_reproduced(record: &Record, claimed: &Scores, fresh: &Measurement) -> bool {
    let criteria = &record.settings.criteria;
    let Some(search) = search_for(record, &fresh.gauges) else { return true };
    ranking::deciding_parts(criteria).all(|part| {
        ranking::reproduces_gain(&criteria[part], &search.best.parts[part], &claimed.parts[part], &fresh.gauges[part])
    })
}

/// The error says why the experiment is to be reverted.
fn result_of(record: &Record, measurement: &Measurement) -> Result<Experiment, &'static str> {
    let (criteria, gauges) = (&record.settings.criteria, &measurement.gauges);
    let scores = || scores_of(criteria, measurement);
    let rank = match (measurement.check.verdict, search_for(record, gauges)) {
        (Verdict::Error, _) => return Err("the check is broken"),
        (Verdict::Met, _) => return Ok(Experiment::Solution(scores())),
        (Verdict::Unmet, Some(search)) => ranking::rank(criteria, &search.best, gauges),
        // The check was broken before, and `on_error` let the agent mend it.
        (Verdict::Unmet, None) if ranking::is_sound(criteria, &scores()) => Rank::Better,
        (Verdict::Unmet, None) => ranking::BREAKS_AN_INVARIANT,
    };
    match rank {
        Rank::Better => Ok(Experiment::Gain(scores())),
        Rank::Same(_) if record.settings.git.revert == Some(Revert::Worse) => Ok(Experiment::Harmless),
        Rank::Same(why) | Rank::Worse(why) => Err(why),
    }
}

/// The value before the open experiment and after it, such as `120 -> 100`.
pub fn values(record: &Record) -> Option<String> {
    let new = match record.experiment()? {
        Experiment::Gain(scores) | Experiment::Solution(scores) => scores.value,
        _ => record.last(Role::Work)?.value,
    };
    Some(format!("{} -> {}", record.round.search.as_ref()?.best_value()?, new?))
}

impl Draft {
    /// Makes the open change the experiment of the attempt that is starting. Whatever it held before is its base.
    pub(in crate::decide) fn begin_experiment(&mut self, attempt: u32, base: &FolderState) {
        let hidden_failures = self.record.round.search.as_ref().map_or(0, |search| search.hidden_failures);
        let Some(change) = self.change_mut(Own) else { return };
        *change = Change {
            first_attempt: Some(attempt),
            hidden_failures,
            experiment: Some(Experiment::Unmeasured),
            ..Change::new(change.id, change.subject.clone(), base.clone(), change.opened_at)
        };
    }

    /// Nobody will finish an attempt that was interrupted, or whose job has ended meanwhile.
    pub(in crate::decide) fn revert_if_abandoned(&mut self, now: Time) {
        let last = self.record.last(Role::Work);
        let was_interrupted = last.is_some_and(|it| it.outcome == Outcome::Cancelled && it.ended_by.is_none());
        if self.record.state().has_ended() {
            self.revert(format!("the job is {}", self.record.state()), now);
        } else if was_interrupted {
            self.revert("it was interrupted".into(), now);
        }
    }

    pub(in crate::decide) fn take_experiment(&mut self, measurement: &Measurement, checked: &Checked, now: Time) {
        let Some(change) = self.record.change(Own).filter(|change| matches!(change.stage, Stage::Verifying { .. }))
        else {
            return;
        };
        let base = change.base.clone();
        let is_unchanged = base.tree.is_some() && checked.before.tree == base.tree;
        let is_uncommitted = self.record.settings.git.require_commit && checked.after.head == base.head;
        let result = match result_of(&self.record, measurement) {
            _ if is_unchanged => Err("it changed no file"),
            Ok(_) if is_uncommitted => Err("it is not committed"),
            result => result,
        };
        self.note_value(&measurement.check);
        if measurement.check.verdict != Verdict::Error {
            self.note_tree(Own, checked);
        }
        match result {
            Ok(experiment) => {
                if let Some(change) = self.change_mut(Own) {
                    change.experiment = Some(experiment);
                }
                self.pass_unless_finding(Own, checked, now);
            }
            Err(why) if is_unchanged => {
                self.revert(why.into(), now);
                if (&checked.after.head, &checked.after.branch) == (&base.head, &base.branch) {
                    self.advance(Own, Event::Dropped { reason: why.into(), saved_as: None }, now);
                }
            }
            Err(why) => self.revert(format!("{why}; the check found {}", found_in(&measurement.check)), now),
        }
    }

    /// Gives the open experiment up, unless there is none, an agent is still at work on it, or it is on its way out.
    pub(in crate::decide) fn revert(&mut self, why: String, now: Time) {
        let why = excerpt(&why, REASON_BYTES);
        let is_at_work = self.record.open_attempt().is_some_and(|attempt| attempt.role == Role::Work);
        let may_revert = self.record.experiment().is_some() && !is_at_work;
        if !may_revert || !self.advance(Own, Event::GivenUp(why.clone()), now) {
            return;
        }
        let number = self.record.attempts_ever();
        self.log(Decision::Task, format!("attempt {number} is reverted: {why}"), now).attempt = Some(number);
        self.note_tried(format!("reverted: {why}"));
        self.record_progress(Own, Headway::None);
    }

    /// Called as the open change lands or is discarded, before it is closed.
    pub(in crate::decide) fn close_experiment(&mut self, now: Time) {
        let Some(Change { experiment: Some(experiment), stage, hidden_failures, .. }) =
            self.record.change(Own).cloned()
        else {
            return;
        };
        if let Some(search) = &mut self.record.round.search {
            search.hidden_failures = hidden_failures;
        }
        if !matches!(stage, Stage::Landed { .. }) {
            return self.edit_last_attempt(Own, |attempt| attempt.reverted = true);
        }
        let number = self.record.attempts_ever();
        let values = values(&self.record).map(|values| format!(": {values}")).unwrap_or_default();
        self.log(Decision::Task, format!("attempt {number} is kept{values}"), now).attempt = Some(number);
        match experiment {
            Experiment::Gain(scores) | Experiment::Solution(scores) => {
                self.take_as_best(scores);
                self.note_tried("kept".into());
                self.record_progress(Own, Headway::Made);
            }
            Experiment::Harmless | Experiment::Unmeasured => {
                let value = self.record.last(Role::Work).and_then(|attempt| attempt.value);
                self.record
                    .round
                    .search
                    .iter_mut()
                    .for_each(|search| search.kept_since_best = value.map(|value| (number, value)));
                self.note_tried("kept, though it is no gain".into());
                self.record_progress(Own, Headway::None);
            }
        }
    }
}

fn found_in(check: &Check) -> String {
    check.hint.as_ref().map_or_else(|| check.found.to_string(), |hint| format!("{} ({hint})", check.found))
}
