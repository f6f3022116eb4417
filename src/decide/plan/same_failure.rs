//! Noticing that `verify` fails in one way whatever the task, which no further attempt will mend.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use crate::decide::Draft;
use crate::model::plan::{SameFailure, Verification};
use crate::model::record::{BlockCause, Record};
use crate::model::text::{one_line, some_of};
use crate::model::{Fingerprint, TaskId, Time};

/// Tasks in a row that are blocked by one failure, after which the job is.
const MOST_ALIKE: u32 = 3;

/// True when the task in hand could be the one that blocks the job.
pub fn is_near(record: &Record) -> bool {
    record.round.plan.same_failure.as_ref().is_some_and(|same| same.tasks + 1 >= MOST_ALIKE)
}

impl Draft {
    /// `lacks` is what the user's checkout has, and the job's worktree has not.
    pub(in crate::decide) fn note_task_failure(
        &mut self,
        id: &TaskId,
        failure: &Verification,
        lacks: &[String],
        now: Time,
    ) {
        static NUMBER: LazyLock<Regex> = LazyLock::new(|| Regex::new("[0-9]+").expect("a valid pattern"));
        let title = self.board.get(id).map_or(&**id, |task| &task.title);
        let [title, id] = [title, id].map(regex::escape);
        let task = Regex::new(&format!(r"\b{{start-half}}({title}|{id})\b{{end-half}}"));
        let words = task.map_or(failure.output.to_string(), |task| task.replace_all(&failure.output, "").into_owned());
        // The two streams of one failure are not interleaved alike each time.
        let words = NUMBER.replace_all(&words, "");
        let fingerprint = Fingerprint::of(format!("{:?}", BTreeSet::from_iter(words.lines())).as_bytes());
        let Record { round, settings, .. } = &mut self.record;
        let earlier = round.plan.same_failure.take().filter(|earlier| earlier.failure == fingerprint);
        let tasks = earlier.map_or(0, |earlier| earlier.tasks) + 1;
        round.plan.same_failure = Some(SameFailure { failure: fingerprint, tasks });
        // In the user's checkout, a check that fails in silence is no sign of anything but unfinished work.
        if tasks >= MOST_ALIKE && (settings.git.worktree || !failure.output.trim().is_empty()) {
            let mut reason = format!(
                "{tasks} tasks in a row were blocked by the same failure of verify: {}",
                one_line(&failure.found, 300)
            );
            if !lacks.is_empty() {
                reason += &format!("; your checkout has {}, which the worktree lacks", some_of(lacks, 10));
            }
            self.block_unless_done(BlockCause::SameFailure.because(reason), now);
        }
    }
}
