//! Acts on a reviewer's verdict. A review can reject work that passed its check, but cannot accept work that did not.

use std::sync::LazyLock;

use regex::Regex;

use crate::decide::change::Event;
use crate::decide::{Draft, Finish, TreeAfterReview};
use crate::model::Time;
use crate::model::agents::Attempt;
use crate::model::change::{Edit, Opinion, Subject, TreeMark};
use crate::model::plan::{Receipt, ReviewVerdict};
use crate::model::record::{BlockCause, Decision, LaneId};
use crate::model::text::{self, Prose};

const FINDINGS_BYTES: usize = 6000;

/// Only the last line counts, and only when it is the word itself, perhaps after `Verdict:` or in Markdown's emphasis.
fn verdict_of(finish: &Finish) -> (ReviewVerdict, String) {
    let report = &finish.report;
    let answer = report.answer.trim();
    let (findings, last_line) = answer.rsplit_once('\n').unwrap_or(("", answer));
    let findings = text::tail(findings.trim(), FINDINGS_BYTES).to_owned();
    static VERDICT: LazyLock<Regex> = LazyLock::new(|| {
        let word = r"^[\s*_`#]*(?i:(?:final\s)?verdict[\s*_`]*:)?[\s*_`]*(SHIP|NEEDS_WORK|NEEDS_HUMAN)[\s*_`.]*$";
        Regex::new(word).expect("a valid pattern")
    });
    match VERDICT.captures(last_line).map_or(last_line.trim(), |found| found.extract::<1>().1[0]) {
        _ if let TreeAfterReview::Changed(paths) = &finish.tree => {
            let files = if paths.is_empty() { String::new() } else { format!(" ({})", text::some_of(paths, 5)) };
            (ReviewVerdict::NoVerdict, format!("the reviewer changed the tree{files}"))
        }
        _ if let Some(error) = &report.error => {
            (ReviewVerdict::NoVerdict, format!("the reviewer ended as {}: {error}", report.outcome))
        }
        "SHIP" => (ReviewVerdict::Ship, findings),
        "NEEDS_WORK" => (ReviewVerdict::NeedsWork, findings),
        "NEEDS_HUMAN" => (ReviewVerdict::NeedsHuman, findings),
        "" => (ReviewVerdict::NoVerdict, "the reviewer said nothing".into()),
        other => (
            ReviewVerdict::NoVerdict,
            format!("the reviewer's last line is no verdict: {}", text::one_line(other, 200)),
        ),
    }
}

impl Draft {
    pub(in crate::decide) fn take_review(&mut self, lane: LaneId, review: &mut Attempt, finish: &Finish, now: Time) {
        if finish.tree != TreeAfterReview::Unchanged {
            self.advance(lane, Event::Edited(Edit::Review), now);
        }
        if let Some(wait) = self.record.next.wait().cloned()
            && review.retry_at.is_some()
        {
            self.defer(wait);
        }
        let (verdict, findings) = verdict_of(finish);
        let findings = Prose::from(findings);
        let is_unconfirmed = finish.tree == TreeAfterReview::Unknown && verdict == ReviewVerdict::Ship;
        // A verdict from a reviewer that also broke a guard is worth nothing, whatever an operator accepts later.
        if !review.outcome.had_its_chance() || is_unconfirmed || finish.has_broken_a_rule {
            return;
        }
        review.verdict = Some(verdict);
        let excerpt = if findings.is_empty() { String::new() } else { format!(": {}", text::one_line(&findings, 300)) };
        self.log(Decision::Review, format!("{} ruled {verdict}{excerpt}", review.label()), now);
        if let Some(id) = &review.task {
            let reviewer = review.model.clone().unwrap_or_else(|| review.agent.clone());
            let receipt = Receipt { review: review.number, at: now, reviewer, verdict, findings: findings.clone() };
            self.edit_task(id, |task| task.reviews.push(receipt));
        }
        self.follow_verdict(lane, verdict, findings, &excerpt, now);
    }

    fn follow_verdict(&mut self, lane: LaneId, verdict: ReviewVerdict, findings: Prose, excerpt: &str, now: Time) {
        let max_rounds = self.record.settings.max_review_rounds();
        let tree = self.fingerprint_to_judge(lane, self.record.change(lane).and_then(|change| change.tree.as_ref()));
        let whole = if findings.is_empty() { String::new() } else { format!(": {}", text::plain(&findings)) };
        let Some(change) = self.change_mut(lane) else { return };
        let is_experiment = change.experiment.is_some();
        let review = &mut change.review;
        match verdict {
            ReviewVerdict::Ship => {
                (review.findings, review.parting_words) = (None, findings);
                review.opinion = Some(Opinion::Shipped(TreeMark::of(&tree)));
                let number = self.record.lanes[lane].review.as_ref().map_or(0, |review| review.number);
                if self.settle_by_review(lane, number, now) {
                    self.advance(lane, Event::Shipped, now);
                }
                return;
            }
            ReviewVerdict::NeedsWork => {
                review.findings = Some(findings);
                review.opinion = Some(Opinion::Vetoed(TreeMark::of(&tree)));
            }
            ReviewVerdict::NeedsHuman => {
                review.findings = Some(findings);
                review.opinion = None;
            }
            // There is nothing to work on, so the review is made again.
            ReviewVerdict::NoVerdict => {}
        }
        review.rounds += 1;
        let reason_to_give_up = match verdict {
            ReviewVerdict::NeedsHuman => Some(format!("the reviewer asks for a person{whole}")),
            ReviewVerdict::NeedsWork if is_experiment => None,
            _ if review.rounds < max_rounds => None,
            _ => Some(format!("not shipped in {} (max_rounds){excerpt}", text::count(review.rounds, "review"))),
        };
        match (change.subject.clone(), reason_to_give_up) {
            (Subject::Task(id), Some(reason)) if verdict == ReviewVerdict::NeedsHuman => {
                self.ask_about_task(&id, BlockCause::Review.because(reason), now);
            }
            (Subject::Task(id), Some(reason)) => self.block_task(&id, reason.into(), now),
            (_, reason) => {
                if verdict == ReviewVerdict::NeedsWork {
                    self.send_back(lane, format!("the reviewer asks for more work{excerpt}"), now);
                    self.allow_an_attempt_at_findings();
                }
                if let Some(reason) = reason {
                    self.hold(lane, BlockCause::Review.because(reason), now);
                }
            }
        }
    }
}
