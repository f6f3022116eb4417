//! What has to pass besides the first run of a check, and how the passes add up to the proof of a done job.

use crate::decide::change::Event;
use crate::decide::{Checked, Draft};
use crate::model::agents::Role;
use crate::model::change::{Change, Edit, Purpose, Stage, Subject, Tree};
use crate::model::job::Settings;
use crate::model::judge::{Blame, Confirmed, Doubt, Measurement, Passed, Proof, Shipped, Venue, What};
use crate::model::plan::{ReviewVerdict, Verification};
use crate::model::record::{BlockCause, Decision, LaneId, Record, Round};
use crate::model::search::Experiment;
use crate::model::text::{Prose, count, some_of};
use crate::model::{Fingerprint, Time};

/// Each flaky pass adds `times` runs to what is asked, up to this many times `times`.
const MOST_MULTIPLES: u32 = 4;

const MOST_FLAKY_KEPT: usize = 50;

/// All that the agent learns of the hidden check. More would let it fit its work to that check.
const HIDDEN_CHECK_FAILED: &str = "the check passes, but a hidden check of the same work fails. Its output is not \
                                   shown; make the work right in general, and not only for the cases that you can see";

/// What came of a second look at a change that has passed.
#[derive(Clone, Debug, Default)]
pub struct Confirmation {
    /// All that was asked for in a fresh checkout.
    pub passed: Vec<Passed>,
    pub doubts: Vec<Doubt>,
    /// Why the judge's checkout could not run the check, where that is not the change's fault.
    pub unchecked: Option<Prose>,
    /// For [`Change::proven`].
    pub proven: Option<Fingerprint>,
}

/// How often in a row the check has to pass. Otherwise a flaky check would pass in the end, by being tried at each wake.
pub fn passes_needed(record: &Record) -> u32 {
    match record.settings.confirm.times {
        _ if record.round.is_closed() => 1,
        1 => 1,
        // The job does not say. See `wants_a_second_pass`.
        0 if record.round.flakes == 0 => 1,
        times => times.max(2).saturating_mul(record.round.flakes.saturating_add(1).min(MOST_MULTIPLES)),
    }
}

/// True when a single pass of the lane's check may be luck, since that check had failed.
pub fn wants_a_second_pass(record: &Record, lane: LaneId) -> bool {
    let settings = &record.settings;
    let has_failed = |change: &Change| match change.subject {
        Subject::Job => settings.checks_by_command && !settings.lists_what_was_tried(),
        Subject::Task(_) => change.passed_before.is_none() && change.stage != (Stage::Verifying { after: Edit::Merge }),
        Subject::Plan => false,
    };
    let is_checked_afresh = settings.confirm.clean;
    settings.confirm.times == 0
        && !is_checked_afresh
        && record.change(lane).is_some_and(|it| it.first_attempt.is_some() && has_failed(it))
}

/// True when the subject's own check has to pass in a fresh checkout, whatever the work folder holds.
pub fn checks_clean(subject: &Subject, settings: &Settings) -> bool {
    let has_a_check = subject.task().is_some() || (*subject == Subject::Job && settings.has_stop());
    settings.confirm.clean && has_a_check
}

/// True when the change would end the job, so that the hidden check has to pass first.
pub fn checks_hidden(change: &Change, settings: &Settings) -> bool {
    settings.confirm.max_failures.is_some() && finishes_the_job(change)
}

fn finishes_the_job(change: &Change) -> bool {
    change.subject == Subject::Job && matches!(change.experiment, None | Some(Experiment::Solution(_)))
}

pub fn needs_fresh_checkout(change: &Change, settings: &Settings) -> bool {
    checks_clean(&change.subject, settings) || checks_hidden(change, settings)
}

/// True when the job's condition holds with no change open, and `tree` has yet to pass in a fresh checkout.
pub fn is_owed(record: &Record, tree: Option<&Tree>) -> bool {
    let has_passed = |what: &What| {
        let holds =
            |it: &Passed| it.is(what, Venue::Fresh) && tree.is_some_and(|tree| it.holds_for(tree, &record.rules()));
        record.round.passed.iter().any(holds)
    };
    !record.round.is_closed()
        && Proof::parts(&record.settings).any(|(what, venue)| venue == Venue::Fresh && !has_passed(&what))
}

/// Whose fault it is if the check of the lane's change, or else `[stop]`, gives no verdict.
pub fn blame(record: &Record, lane: LaneId) -> Blame {
    let change = record.change(lane);
    let has_given_verdicts =
        change.is_some_and(|it| it.subject.task().is_some()) || !record.round.progress.marks.is_empty();
    match change {
        // Under `revert` no attempt but the open one can be to blame, and one that breaks the check is reverted.
        _ if !has_given_verdicts || (record.settings.reverts() && record.experiment().is_none()) => Blame::Nobody,
        Some(it) if it.experiment.is_none() && (it.broke_check || record.awaits_check(lane)) => Blame::ForBreaking,
        _ => Blame::ForHanging,
    }
}

impl Draft {
    /// Takes in how often a check passed in the work folder. `is_met` is the verdict on all of its runs.
    pub(in crate::decide) fn note_passes(&mut self, checked: &Checked, is_met: bool, now: Time) {
        if !checked.flaky.is_empty() {
            let names = some_of(&checked.flaky, 5);
            self.log(Decision::Note, format!("flaky, since it changed its result on one tree: {names}"), now);
        }
        let round = &mut self.record.round;
        let room = MOST_FLAKY_KEPT.saturating_sub(round.evidence.flaky.len());
        round.evidence.flaky.extend(checked.flaky.iter().take(room).map(|name| name.as_str().into()));
        if checked.passes > 0 && !is_met {
            round.flakes += 1;
        }
        // A plan without `[stop]` has no check of its own, so its evidence is that of its last task.
        let is_confirmed =
            round.passed.iter().any(|it| it.is_fresh() && Some(&it.tree().fingerprint) == checked.after.fingerprint());
        if is_met && checked.passes > 0 && !is_confirmed {
            round.evidence.confirmed =
                (checked.passes > 1).then_some(Confirmed { times: checked.passes, ..Confirmed::default() });
        }
    }

    pub(in crate::decide) fn note_evidence(&mut self, measurement: &Measurement, checked: &Checked) {
        let round = &mut self.record.round;
        // What passed in a fresh checkout is dear to repeat, so it stands for as long as its tree does.
        round.passed.retain(|it| {
            it.is_fresh() && checked.after.tree.as_ref().is_none_or(|tree| it.holds_for(tree, &checked.rules))
        });
        round.passed.extend(checked.passed.iter().cloned());
        round.evidence.first_check.get_or_insert_with(|| measurement.check.clone());
        // What a check has written since the work landed is no part of it.
        let content = checked.content.clone().filter(|it| it.commit.is_some() || round.last_landing.is_none());
        if let Some(content) = content
            && measurement.check.is_met()
        {
            (round.evidence.tree, round.evidence.commit) = (Some(content.tree), content.commit);
        }
    }

    pub(in crate::decide) fn take_confirmation(&mut self, lane: LaneId, confirmation: &Confirmation, now: Time) {
        let Confirmation { passed, doubts, unchecked, proven } = confirmation;
        self.change_mut(lane).into_iter().for_each(|change| change.proven.clone_from(proven));
        if let (Some(why), None) = (unchecked, &self.record.round.evidence.unchecked) {
            let note = "the check cannot run in the judge's checkout, so edits to its files are only read";
            self.log(Decision::Note, format!("{note}: {why}"), now);
            self.record.round.evidence.unchecked = Some(why.clone());
        }
        let is_current = passed.iter().all(|it| it.is_under(&self.record.rules()));
        if !is_current
            || !self.weigh_doubts(lane, doubts, now)
            || !self.advance(lane, Event::Confirmed, now)
            || passed.is_empty()
        {
            return;
        }
        self.clear_pending_check();
        let Round { evidence, passed: of_round, .. } = &mut self.record.round;
        let is_hidden = |it: &Passed| it.is(&What::Hidden, Venue::Fresh);
        let earlier = evidence.confirmed.unwrap_or(Confirmed { times: 1, ..Confirmed::default() });
        let (clean, hidden) = (earlier.clean || !passed.iter().all(is_hidden), passed.iter().any(is_hidden));
        evidence.confirmed = Some(Confirmed { clean, hidden, ..earlier });
        if hidden {
            evidence.hidden_failure = None;
        }
        of_round.retain(|it| !it.is_fresh());
        of_round.extend(passed.iter().filter(|it| is_hidden(it) || it.is(&What::Stop, Venue::Fresh)).cloned());
    }

    pub(in crate::decide) fn take_hidden_failure(&mut self, lane: LaneId, failure: &Verification, now: Time) {
        let most = self.record.settings.confirm.max_failures.unwrap_or(u32::MAX);
        // After `resume` the same work is checked again, in case the hidden check was mended. That is no new guess.
        let is_repeated = self.record.last(Role::Work).is_some_and(|it| it.started_at < self.record.changed.at);
        let Some(change) = self.change_mut(lane).filter(|change| change.stage.passed().is_some()) else { return };
        change.hidden_failures += u32::from(!is_repeated);
        let (failures, is_experiment) = (change.hidden_failures, change.experiment.is_some());
        self.record.round.evidence.hidden_failure = Some(failure.clone());
        self.send_back(lane, HIDDEN_CHECK_FAILED.into(), now);
        self.allow_an_attempt_at_findings();
        let reason = match failures >= most {
            true => {
                format!("the check passes, but the hidden check has failed {} (max_failures)", count(failures, "time"))
            }
            // An attempt that only mended this would be no gain, and be reverted.
            false if self.record.settings.reverts() && !is_experiment => {
                let attempt = self.record.round.progress.best_after.unwrap_or_default();
                format!("the best result, from attempt {attempt}, fails the hidden check")
            }
            false => return,
        };
        self.hold(lane, BlockCause::HiddenCheck.because(reason), now);
    }

    /// Says whether the tree was edited since the change's last check. That makes work of a change that had none, so
    /// that the edits are reviewed and land. In the user's checkout, they are no business of a change that only confirms.
    pub(in crate::decide) fn note_edit_between_checks(&mut self, lane: LaneId, before: Option<&Fingerprint>) -> bool {
        let is_own_folder = self.record.settings.git.worktree;
        let Some(change) = self.change_mut(lane) else { return false };
        let is_edited = change.tree.as_ref().is_some_and(|tree| Some(&tree.fingerprint) != before);
        if is_edited && (is_own_folder || change.purpose == Purpose::Delivery) {
            change.purpose = Purpose::Work;
        }
        is_edited
    }

    /// Fixes what depends on the job file, which may be edited once the job is done.
    pub(in crate::decide) fn complete_evidence(&mut self) {
        let review = self.record.last(Role::Review).cloned();
        let Record { round, settings, .. } = &mut self.record;
        let review = review.filter(|it| it.round == round.number && it.verdict == Some(ReviewVerdict::Ship));
        round.evidence.review = review.map(|review| Shipped {
            review: review.number,
            at: review.ended_at,
            reviewer: review.model.clone().unwrap_or_else(|| review.agent.clone()),
            verdict: ReviewVerdict::Ship,
        });
        round.evidence.sandboxed = settings.is_sandboxed() && (round.attempts == 0 || round.evidence.sandboxed);
        if round.attempts == 0 {
            round.evidence.protected.clone_from(&settings.protected);
        }
    }
}
