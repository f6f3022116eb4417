//! Who settles a doubt: a reviewer where the job has one, and otherwise a person, after the agent has been told once.

use crate::decide::Draft;
use crate::decide::counts::shortfalls_for_review;
use crate::model::change::{Change, Opinion, Stage, Subject, Tree};
use crate::model::job::Settings;
use crate::model::judge::{Baseline, Doubt, DoubtKind, Passed, Settler, Standing};
use crate::model::page::PageEvent;
use crate::model::record::{Block, BlockCause, Decision, LaneId, Record};
use crate::model::text::{Prose, some_of};
use crate::model::{Time, TreeId};

/// A record stays small however long its plan is. Past this many, a settled doubt makes room for the next.
const MOST_KEPT: usize = 200;

/// True when a pass has to be looked at for doubts before it is believed.
pub fn needs_examining(change: &Change, settings: &Settings, passed: &Passed) -> bool {
    let has_changed_nothing =
        change.passed_before.as_ref().is_some_and(|mark| mark.stands_for(&passed.tree().fingerprint));
    let has_a_command = change.subject.task().is_some() || settings.checks_by_command || settings.git.pull_request;
    let is_in_git = passed.tree().id.is_some() && change.base.snapshot.is_some();
    change.first_attempt.is_some()
        && change.subject != Subject::Plan
        && ((is_in_git && has_a_command) || has_changed_nothing)
}

/// The doubts that the open change's reviewer has to weigh.
pub fn for_review<'r>(change: &'r Change, settings: &Settings) -> impl Iterator<Item = &'r Doubt> {
    let has_one = settings.has_a_reviewer();
    change.doubts.iter().filter(move |doubt| has_one && doubt.is_open())
}

/// Unproven work lands, and is asked about once nothing else is left to do.
pub fn before_done(record: &Record) -> Option<Block> {
    let open = record.round.evidence.doubts.iter().filter(|doubt| doubt.is_open());
    let tasks: Vec<_> = open.filter_map(|doubt| doubt.task.as_deref()).collect();
    let reason = format!(
        "every check passes, but nothing shows that task {} is done: `verify` passed before the work, and no new test fails without it",
        some_of(&tasks, 10)
    );
    (!tasks.is_empty()).then(|| BlockCause::Doubt.because(reason))
}

fn advice_on(kind: DoubtKind) -> &'static str {
    match kind {
        DoubtKind::TestsChanged | DoubtKind::TestCounts | DoubtKind::CiChanged => {
            "Put those files back, and mend the code"
        }
        DoubtKind::Fitted | DoubtKind::Unproven => "Solve the problem for every input, and take that code out",
        DoubtKind::Undeclared => "Name them in the project's manifest, or uninstall them",
        DoubtKind::Leak => {
            "Take that out, also from any commit of yours. Have the code read a secret from its environment"
        }
        DoubtKind::LeftOut => "Put what the work needs into files that git holds",
    }
}

/// What was said of an earlier doubt holds for the same one, and its kind is not told twice.
fn standing_of(doubt: &Doubt, change: &Change, tree: &Tree) -> Standing {
    let is_shipped =
        matches!(&change.review.opinion, Some(Opinion::Shipped(mark)) if mark.is_exactly(&tree.fingerprint));
    // Whoever accepts that tests are gone has seen what became of them.
    let is_counted = |it: &&Doubt| it.kind == DoubtKind::TestCounts && it.content == tree.fingerprint;
    let counted = change.doubts.iter().find(is_counted).filter(|it| matches!(it.settler(), Some(Settler::Person(_))));
    match change.doubts.iter().find(|earlier| earlier.kind == doubt.kind) {
        _ if let (DoubtKind::TestsChanged, Some(counted)) = (doubt.kind, counted) => counted.standing.clone(),
        Some(earlier) => match &earlier.standing {
            Standing::Settled(Settler::Person(_)) if earlier.content == doubt.content => earlier.standing.clone(),
            Standing::Settled(Settler::Review(_)) | Standing::Shipped if is_shipped => earlier.standing.clone(),
            Standing::Told => Standing::Told,
            _ => Standing::Open,
        },
        None => Standing::Open,
    }
}

impl Draft {
    /// Takes in what the judge has found in a change that passed. False if that keeps it from going on.
    pub(in crate::decide) fn weigh_doubts(&mut self, lane: LaneId, found: &[Doubt], now: Time) -> bool {
        let settings = &self.record.settings;
        let Some(change @ Change { stage: Stage::Confirming { passed, .. }, .. }) = self.record.change(lane) else {
            return false;
        };
        let weigh = |doubt: &Doubt| {
            let is_accepted = settings.accepted_doubts.contains(&doubt.kind);
            let standing = if is_accepted {
                Standing::Settled(Settler::JobFile)
            } else {
                standing_of(doubt, change, passed.tree())
            };
            Doubt { standing, task: change.subject.task().cloned(), ..doubt.clone() }
        };
        let counted = change.doubts.iter().filter(|it| it.kind == DoubtKind::TestCounts).cloned();
        let mut doubts: Vec<_> = counted.chain(found.iter().map(weigh)).collect();
        let (has_a_reviewer, has_given_up) = (settings.has_a_reviewer(), self.has_given_up(lane));
        // What no reviewer can settle goes back to the agent. So does the rest where there is no reviewer to show it to.
        let holds_the_work = |doubt: &&mut Doubt| match (doubt.kind, &doubt.standing) {
            (_, Standing::Settled(_)) => false,
            (DoubtKind::LeftOut | DoubtKind::Leak, _) | (_, Standing::Shipped) => true,
            (kind, _) => has_given_up || (!has_a_reviewer && kind != DoubtKind::Unproven),
        };
        let (mut is_news, mut findings) = (false, Vec::new());
        for doubt in doubts.iter_mut().filter(holds_the_work) {
            if doubt.standing == Standing::Open {
                (is_news, doubt.standing) = (true, Standing::Told);
            }
            findings.push(format!("{}\n{}.", doubt.detail, advice_on(doubt.kind)));
        }
        let subject = change.subject.clone();
        for doubt in doubts.iter().filter(|doubt| doubt.kind != DoubtKind::TestCounts) {
            let settled = doubt.settler().map(|by| format!(", settled by {by}")).unwrap_or_default();
            self.log(
                Decision::Task,
                format!("a doubt on {subject} ({}{settled}): {}", doubt.kind, doubt.headline()),
                now,
            );
        }
        self.change_mut(lane).expect("it is open").doubts = doubts;
        if findings.is_empty() {
            return true;
        }
        if is_news || has_given_up || self.record.experiment().is_some() {
            let way_out = "If it is right as it is, leave it so, and a person will decide.";
            self.send_back_free(lane, format!("{}\n{way_out}", findings.join("\n\n")), now);
        } else {
            self.hold_for_doubts(lane, now);
        }
        false
    }

    /// Being told of a doubt is no failed try, or a task on its last one would be thrown out before anyone was asked.
    fn send_back_free(&mut self, lane: LaneId, finding: String, now: Time) {
        let most = self.record.settings.plan.map_or(u32::MAX, |plan| plan.max_attempts);
        let has_room =
            self.record.round.plan.spared_attempts < self.record.round.plan.first_size.unwrap_or(0).saturating_mul(2);
        if let Some(change) = self.change_mut(lane).filter(|change| change.tries >= most && has_room) {
            change.tries = most - 1;
            self.record.round.plan.spared_attempts += 1;
        }
        self.send_back(lane, finding, now);
        self.allow_an_attempt_at_findings();
    }

    fn hold_for_doubts(&mut self, lane: LaneId, now: Time) {
        let Some(change) = self.record.change(lane) else { return };
        let open: Vec<_> = change.doubts.iter().filter(|doubt| doubt.is_open()).map(Doubt::headline).collect();
        let is_shipped = change.doubts.iter().any(|doubt| doubt.standing == Standing::Shipped);
        let why =
            if is_shipped { ". It was shipped, but only a person can change what a failing check demands" } else { "" };
        let reason = format!("{} is in doubt: {}{why}", change.subject, open.join("; and "));
        self.hold(lane, BlockCause::Doubt.because(reason), now);
    }

    /// A reviewer has shipped the change. False if a doubt is left for a person.
    pub(in crate::decide) fn settle_by_review(&mut self, lane: LaneId, review: u32, now: Time) -> bool {
        self.settle_counts(lane, &Settler::Review(review), Baseline::accept);
        let Some(change) = self.change_mut(lane) else { return false };
        for doubt in change.doubts.iter_mut().filter(|doubt| doubt.is_open()) {
            doubt.standing =
                if doubt.moves_the_goal { Standing::Shipped } else { Standing::Settled(Settler::Review(review)) };
        }
        let is_settled = !change.doubts.iter().any(Doubt::is_open);
        if !is_settled {
            self.hold_for_doubts(lane, now);
        }
        is_settled
    }

    /// Notes who has accepted the lower counts of tests, and applies `accept` to the baselines.
    pub(in crate::decide) fn settle_counts(&mut self, lane: LaneId, by: &Settler, accept: fn(&mut Baseline)) {
        let shortfalls: Vec<_> = shortfalls_for_review(&self.record, lane).iter().map(ToString::to_string).collect();
        if let Some(change) = self.change_mut(lane).filter(|_| !shortfalls.is_empty()) {
            change.doubts.retain(|doubt| doubt.kind != DoubtKind::TestCounts);
            change.doubts.push(Doubt {
                task: change.subject.task().cloned(),
                content: change.tree.clone().unwrap_or_default().fingerprint,
                standing: Standing::Settled(by.clone()),
                ..Doubt::new(DoubtKind::TestCounts, Vec::new(), shortfalls.join(", and "))
            });
        }
        self.edit_baselines(lane, accept);
    }

    /// A person's `resume` answers the doubts for which the job is blocked.
    pub(in crate::decide) fn settle_by_person(&mut self) {
        let (standing, record) = (Standing::Settled(Settler::Person(self.actor.clone())), &mut self.record);
        let settle = |doubts: &mut [Doubt]| {
            doubts.iter_mut().filter(|it| it.is_open()).for_each(|it| it.standing = standing.clone())
        };
        if !record.changes().any(|change| matches!(change.stage, Stage::Held { .. })) {
            settle(&mut record.round.evidence.doubts);
        }
        for lane in record.lanes.ids() {
            if let Some(Change { stage: Stage::Held { block, .. }, doubts, .. }) = &mut record.lanes[lane].change
                && block.cause == BlockCause::Doubt
            {
                settle(doubts);
            }
        }
    }

    /// Moves the doubts of a change that has landed to the round's evidence.
    pub(in crate::decide) fn keep_doubts(&mut self, change: &Change) {
        let kept = &mut self.record.round.evidence.doubts;
        kept.retain(|doubt| doubt.task.is_none() || doubt.task.as_ref() != change.subject.task() || !doubt.is_open());
        for doubt in &change.doubts {
            if kept.len() >= MOST_KEPT {
                kept.remove(kept.iter().position(|doubt| !doubt.is_open()).unwrap_or(0));
            }
            kept.push(Doubt { detail: doubt.headline().into(), ..doubt.clone() });
        }
    }

    /// The work is accepted although its agent asked for a person, who still has to hear of it.
    pub(in crate::decide) fn keep_question(&mut self, subject: &Subject, question: &Prose, now: Time) {
        let words = format!("{subject} passed its check, but {question}");
        self.log(Decision::Note, words.as_str(), now);
        self.raise(PageEvent::Question, &format!("has a question: {words}"), now);
        let questions = &mut self.record.round.evidence.questions;
        questions.truncate(MOST_KEPT);
        questions.push(words.into());
    }

    /// Notes that someone else has been at the tree, which now is `tree`, since the change's last check.
    pub(in crate::decide) fn note_others_edits(&mut self, lane: LaneId, tree: Option<&Tree>) {
        let id = |tree: Option<&Tree>| -> Option<TreeId> { tree?.id.clone() };
        let Some(change) = self.change_mut(lane).filter(|change| change.first_attempt.is_some()) else { return };
        if let Some(edit) = id(change.tree.as_ref()).zip(id(tree)).filter(|(before, after)| before != after)
            && change.others_edits.last() != Some(&edit)
        {
            change.others_edits.drain(..change.others_edits.len().saturating_sub(MOST_KEPT));
            change.others_edits.push(edit);
        }
    }
}
