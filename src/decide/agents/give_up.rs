//! Lets an agent give up, by saying that the goal cannot be reached without a person.
//!
//! Giving up never ends a job as done. If the check has gone from failing to passing all the same, and raises no doubt,
//! the work is accepted and the question is passed on.

use std::sync::LazyLock;

use regex::Regex;

use crate::decide::Draft;
use crate::model::agents::Attempt;
use crate::model::question::{LONGEST_TEXT, Request};
use crate::model::record::{BlockCause, LaneId};
use crate::model::{Time, text};

const WORD: &str = "NEEDS_HUMAN";
const OPTION: &str = "OPTION";
const MOST_OPTIONS: usize = 9;

/// What an agent has said. A plain command may end with an object that reports its usage, and have its words before
/// that or inside it.
pub(in crate::decide) fn words_of(answer: &str) -> String {
    let last_line = text::last_line(answer).unwrap_or_default();
    let Ok(serde_json::Value::Object(summary)) = serde_json::from_str(last_line) else { return answer.to_owned() };
    let before = answer.trim_end().strip_suffix(last_line).unwrap_or_default();
    summary.get("result").and_then(|it| it.as_str()).unwrap_or(before).to_owned()
}

/// The last line of an agent's answer.
pub(in crate::decide) fn closing_line(answer: &str) -> Option<String> {
    text::last_line(&words_of(answer)).map(str::to_owned)
}

/// What follows `word` and a colon, if the line starts with those, whatever its emphasis.
fn after<'l>(word: &str, line: &'l str) -> Option<&'l str> {
    let is_emphasis = |c: char| c == '*' || c == '`' || c.is_whitespace();
    let rest = line.trim_start_matches(is_emphasis).strip_prefix(word)?;
    let rest = rest.trim_start_matches(|c: char| is_emphasis(c) || c.is_ascii_digit());
    let rest = if rest.is_empty() { rest } else { rest.strip_prefix(':')?.trim_start_matches(['*', ' ']).trim_end() };
    // Emphasis that was opened before the word is closed at the line's end.
    let opened = &line.trim_start()[..line.trim_start().len() - line.trim_start_matches(is_emphasis).len()];
    Some(rest.strip_suffix(opened).unwrap_or(rest))
}

/// An `OPTION:`, or an item of a list.
fn option_on(line: &str) -> Option<&str> {
    static MARK: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^\s*(?:[-*+•]|\(?(?:\d|[A-Za-z])[.)])\s+").expect("a valid pattern"));
    let item = MARK.find(line).map(|mark| line[mark.end()..].trim_end());
    after(OPTION, item.unwrap_or(line)).or(item).filter(|option| !option.is_empty())
}

/// The options that an agent has listed under its question.
pub(in crate::decide) fn options_in(question: &str) -> impl Iterator<Item = &str> {
    let lines = Vec::from_iter(question.lines().skip(1).filter(|line| !line.trim().is_empty()));
    let listed = lines.iter().rev().take_while(|line| option_on(line).is_some()).count();
    Vec::from_iter(lines[lines.len() - listed..].iter().filter_map(|line| option_on(line)))
        .into_iter()
        .take(MOST_OPTIONS)
}

/// Only the end of the answer counts, so that an agent which quotes its instructions is not taken to have given up.
/// Options may follow the word's line, and so may the lines of the question, if that leads up to them.
fn reason_in(answer: &str) -> Option<String> {
    let words = text::plain(&words_of(answer));
    let lines = Vec::from_iter(words.trim_end().lines());
    let (at, first) = lines.iter().enumerate().rev().find_map(|(at, line)| Some((at, after(WORD, line)?)))?;
    let rest = &lines[at + 1..];
    let leads_on = first.is_empty() || first.ends_with([':', '?']);
    if !(rest.is_empty() || leads_on || rest.last().is_some_and(|line| option_on(line).is_some())) {
        return None;
    }
    let reason = [&[first], rest].concat().join("\n");
    Some(if reason.trim().is_empty() { "it gave no reason".into() } else { text::head(reason.trim(), LONGEST_TEXT) })
}

impl Draft {
    /// It takes effect after the attempt's check, unless that accepts the work. On a task it blocks only that task.
    pub(in crate::decide) fn note_giving_up(&mut self, lane: LaneId, attempt: &Attempt, answer: &str, now: Time) {
        let Some(reason) = reason_in(answer) else { return };
        if !self.record.settings.may_give_up || !attempt.outcome.had_its_chance() {
            return;
        }
        let reason = format!("the agent asks for a person: {reason}");
        match self.change_mut(lane).filter(|change| change.subject.task().is_some()) {
            Some(change) => change.giving_up = Some(reason.into()),
            None => {
                // The check holds either way, so it would let the work land without the answer.
                let is_asked_for = self.record.change(lane).is_some_and(|change| change.asked_to_change.is_some());
                self.record.round.requests.extend(is_asked_for.then_some(Request::Rest));
                self.block_unless_done(BlockCause::NeedsHuman.because(reason), now);
            }
        }
    }

    pub(in crate::decide) fn has_given_up(&self, lane: LaneId) -> bool {
        self.record.is_blocked_by(BlockCause::NeedsHuman)
            || self.record.change(lane).is_some_and(|it| it.giving_up.is_some())
    }
}

#[cfg(test)]
mod tests {
    use super::{options_in, reason_in};

    #[test]
    fn options_and_the_rest_of_a_question_may_follow() {
        for list in [
            "OPTION: keep\nOPTION: drop",
            "\n1. keep\n2. drop",
            "Both work.\n- **OPTION:** keep\n- drop",
            "a) keep\nb) drop",
        ] {
            let question = reason_in(&format!("I tried.\nNEEDS_HUMAN: accents\n{list}\n")).unwrap();
            assert_eq!(question, format!("accents\n{list}"));
            assert_eq!(Vec::from_iter(options_in(&question)), ["keep", "drop"]);
        }
        assert_eq!(reason_in("NEEDS_HUMAN: which?\nSee `a.py`").as_deref(), Some("which?\nSee `a.py`"));
    }

    #[test]
    fn the_word_counts_only_at_the_start_of_the_last_line() {
        let given_up = [
            "I tried.\nNEEDS_HUMAN: no key\r\n\n",
            "**NEEDS_HUMAN:** no key",
            "`NEEDS_HUMAN: no key`",
            "NEEDS_HUMAN: no key\n{\"cost_usd\": 1}\n",
            "{\"result\": \"Sorry.\\nNEEDS_HUMAN: no key\"}",
        ];
        for answer in given_up {
            assert_eq!(reason_in(answer).as_deref(), Some("no key"), "{answer}");
        }
        for answer in
            ["NEEDS_HUMAN: no key\nFound it after all.", "No NEEDS_HUMAN: here", "NEEDS_HUMAN is not needed", ""]
        {
            assert_eq!(reason_in(answer), None, "{answer}");
        }
    }
}
