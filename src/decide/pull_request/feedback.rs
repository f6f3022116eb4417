//! Review comments open one change, and each gets a reply that names its commit or says why there is none.

use std::sync::LazyLock;

use regex::Regex;

use crate::decide::Draft;
use crate::decide::questions::requests;
use crate::model::change::Subject;
use crate::model::pull_request::{Checks, Comment, Feedback, FeedbackStage, Response};
use crate::model::question::Request;
use crate::model::record::LaneId::Own;
use crate::model::record::{Decision, Record};
use crate::model::text::{Prose, count, one_line, some_of};
use crate::model::{CommitId, Time};

const RESPONSE_BYTES: usize = 1000;

/// The comments that the agent has to deal with at present.
pub fn in_hand(record: &Record) -> &[Comment] {
    match &record.round.feedback {
        Some(Feedback { comments, stage: FeedbackStage::Heard(_) }) => comments,
        _ => &[],
    }
}

/// The numbers of the comments on which the agent has said nothing, although it has answered others.
pub(in crate::decide) fn passed_over(record: &Record) -> Vec<usize> {
    let comments = in_hand(record);
    let silent = Vec::from_iter((1..=comments.len()).filter(|number| comments[number - 1].response.is_none()));
    if silent.len() == comments.len() { Vec::new() } else { silent }
}

impl Draft {
    pub(super) fn take_comments(&mut self, comments: &[Comment], now: Time) {
        let Some(commit) = super::pushed_commit(&self.record).cloned() else { return };
        self.set_checks(Checks::NotAwaited);
        self.clear_pending_check();
        self.record.round.feedback =
            Some(Feedback { comments: comments.to_vec(), stage: FeedbackStage::Heard(commit) });
        self.record.round.requests.push(Request::Change(Subject::Job));
        self.record.lanes[Own].stalls = 0;
        let authors = std::collections::BTreeSet::from_iter(comments.iter().map(|comment| &comment.author));
        let (comments, authors) = (count(comments.len(), "new comment"), some_of(&Vec::from_iter(authors), 5));
        self.log(Decision::Task, format!("the pull request has {comments}, from {authors}"), now);
    }

    /// Takes the agent's lines `DONE 1: …` and `KEPT 2: …` from the `words` that ended its attempt.
    pub(in crate::decide) fn note_responses(&mut self, words: &str) {
        static LINE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?m)^[\s*`\d.)-]*(DONE|KEPT) (\d+)[*`]*:[*`]*(.+)$").expect("a valid pattern")
        });
        let Some(Feedback { comments, stage: FeedbackStage::Heard(_) }) = &mut self.record.round.feedback else {
            return;
        };
        // This attempt may have undone what an earlier one said that it had done.
        let earlier = comments.iter_mut().filter_map(|comment| comment.response.as_mut());
        earlier.filter(|response| !response.has_declined).for_each(|response| response.words = Prose::default());
        for (_, [verdict, number, words]) in LINE.captures_iter(words).map(|line| line.extract()) {
            if let Some(comment) = number.parse::<usize>().ok().and_then(|it| comments.get_mut(it.checked_sub(1)?)) {
                comment.response =
                    Some(Response { has_declined: verdict == "KEPT", words: one_line(words, RESPONSE_BYTES).into() });
            }
        }
    }

    /// A comment may be a question, or wrong. So the agent may leave the tree as it is, if it says why.
    pub(in crate::decide) fn has_explained_itself(&self) -> bool {
        !in_hand(&self.record).is_empty() && self.record.change(Own).is_some_and(|it| !it.closing_words.is_empty())
    }

    /// For a change to the job that has landed as `commit`, and whose agent ended with `closing_words`.
    pub(in crate::decide) fn close_feedback(&mut self, commit: &CommitId, closing_words: &str) {
        let is_to_come = requests::awaits_an_attempt(&self.record, &Subject::Job);
        let Some(Feedback { comments, stage }) = self.record.round.feedback.as_mut().filter(|_| !is_to_come) else {
            return;
        };
        let FeedbackStage::Heard(before) = stage else { return };
        let new = (before != commit).then(|| commit.clone());
        for comment in comments.iter_mut().filter(|_| !closing_words.is_empty()) {
            if comment.response.as_ref().is_none_or(|response| response.words.is_empty()) {
                let words = one_line(closing_words, RESPONSE_BYTES).into();
                comment.response = Some(Response { has_declined: false, words });
            }
        }
        *stage = FeedbackStage::Landed(new);
    }
}
