//! Lets an agent give up, by saying that the goal cannot be reached without a person.
//!
//! Giving up never ends a job as done. If the check has gone from failing to passing all the same, and raises no doubt,
//! the work is accepted and the question is passed on.

use crate::decide::Draft;
use crate::model::agents::Attempt;
use crate::model::page::PageEvent;
use crate::model::record::{BlockCause, LaneId};
use crate::model::{Time, text};

const WORD: &str = "NEEDS_HUMAN";
const REASON_BYTES: usize = 600;

/// The last line of an agent's answer.
pub(in crate::decide) fn closing_line(answer: &str) -> Option<String> {
    let last_line = text::last_line(answer)?;
    // A plain command may end with an object that reports its usage, and have its answer before that or inside it.
    if let Ok(serde_json::Value::Object(summary)) = serde_json::from_str(last_line) {
        let before = answer.trim_end().strip_suffix(last_line).unwrap_or_default();
        return text::last_line(summary.get("result").and_then(|it| it.as_str()).unwrap_or(before)).map(str::to_owned);
    }
    Some(last_line.to_owned())
}

/// Only the last line counts, so that an agent which quotes its instructions is not taken to have given up.
fn reason_in(answer: &str) -> Option<String> {
    reason_on(&closing_line(answer)?)
}

fn reason_on(line: &str) -> Option<String> {
    let is_emphasis = |c: char| c == '*' || c == '`' || c.is_whitespace();
    let rest = line.trim_matches(is_emphasis).strip_prefix(WORD)?.trim_start_matches(is_emphasis);
    let reason = if rest.is_empty() { rest } else { rest.strip_prefix(':')?.trim_start_matches(is_emphasis) };
    Some(if reason.is_empty() { "it gave no reason".into() } else { text::one_line(reason, REASON_BYTES) })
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
            None => self.block_unless_done(BlockCause::NeedsHuman.because(reason), now),
        }
    }

    pub(in crate::decide) fn has_given_up(&self, lane: LaneId) -> bool {
        self.record.is_blocked_by(BlockCause::NeedsHuman)
            || self.record.change(lane).is_some_and(|it| it.giving_up.is_some())
    }

    /// Pages about a blocked task if the job goes on with others. Otherwise the job's own end will page.
    pub(in crate::decide) fn page_for_task(&mut self, id: &str, reason: &str, now: Time) {
        if self.board.next().is_some() {
            self.clear(PageEvent::Blocked, now);
            self.raise(PageEvent::Blocked, &format!("goes on without task {id}, which is blocked: {reason}"), now);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::reason_in;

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
