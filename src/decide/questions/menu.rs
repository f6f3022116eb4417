//! The answers that each question offers. `answer.rs` does what they say.

use super::offer;
use crate::decide::agents::give_up::options_in;
use crate::decide::limits;
use crate::model::Time;
use crate::model::plan::Task;
use crate::model::question::{Action, Answer, Choice};
use crate::model::record::{Block, BlockCause, Record};
use crate::model::rules::Pin;
use crate::model::text::shell_word;

pub(super) fn stop() -> Answer {
    offer(Action::Stop, "End the job, and leave its work where it is")
}

pub(super) fn skip(task: Option<&Task>) -> Answer {
    match task.and_then(|task| task.done_in) {
        Some(_) => offer(Action::Skip, "Leave this task as it landed before; its `verify` still has to pass"),
        None => offer(Action::Skip, "Go on without this task and those that need it"),
    }
}

pub(super) fn withdraw() -> Answer {
    offer(Action::Dismiss, "Give up the change that you asked for; the earlier work stands")
}

fn reply() -> Answer {
    offer(Action::Reply, "Give the agent your words, and go on")
}

pub(super) fn when_stuck() -> Vec<Answer> {
    vec![offer(Action::Retry, "Go on, and count the attempts without progress from 0"), reply(), stop()]
}

pub(super) fn on_a_failed_task() -> Vec<Answer> {
    vec![
        offer(Action::Retry, "Try it afresh, with as many attempts again"),
        offer(Action::Reply, "Try it afresh, with your words"),
    ]
}

pub(super) fn at_a_limit(record: &Record, now: Time) -> Vec<Answer> {
    let go_on = match limits::raise(record, now) {
        Some((_, limits)) => offer(Action::More, format!("Go on, with {limits}")),
        None => offer(Action::Retry, "Go on, since the limit has been raised"),
    };
    vec![
        go_on,
        offer(Action::Reopen, "Start a new round: attempts and spend count from 0, so the whole budget is there again"),
        stop(),
    ]
}

pub(super) fn on_block(record: &Record, block: &Block) -> Vec<Answer> {
    let name = shell_word(&record.name);
    let retry = |does: &str| offer(Action::Retry, does.replace("JOB", &name));
    match block.cause {
        BlockCause::NeedsHuman => {
            let options = options_in(&block.reason).zip(1..);
            let options = options.map(|(words, number)| Answer { name: Choice::Option(number), does: words.into() });
            options.chain([reply(), retry("Go on without words, once the agent has what it lacked")]).collect()
        }
        BlockCause::Review if record.settings.reverts() => vec![retry("Go on; the attempt was reverted"), reply()],
        BlockCause::Review => vec![retry("Go on, with as many reviews again; only a review ships the work"), reply()],
        BlockCause::Doubt | BlockCause::TestCounts => vec![
            match block.cause {
                BlockCause::Doubt => offer(Action::Accept, "Take the work as it is; read its diff first"),
                _ => offer(
                    Action::Accept,
                    "Take the new count; a job that is meant to delete tests sets `count_tests = false`",
                ),
            },
            offer(Action::Reject, "Have the agent take out what is in doubt"),
            offer(Action::Reply, "Send the work back with your words"),
        ],
        BlockCause::Guard => {
            let undo = "Save and undo the edits to protected files, and go on if no rule is still changed. \
                        What git does not hold, and the job file, you put back first";
            let undo = (record.guard.pin != Pin::None).then(|| offer(Action::Undo, undo));
            let accept =
                format!("Take whatever is changed as your own edit, and go on; `loopctl diff {name}` shows it");
            undo.into_iter().chain([offer(Action::Accept, accept)]).collect()
        }
        BlockCause::HiddenCheck if record.settings.reverts() && record.settings.has_goal() => vec![retry(
            "Go on, once `loopctl recover JOB --to N` has gone back to before the gain that is at fault; \
             an attempt that only mends it would be reverted",
        )],
        BlockCause::HiddenCheck => vec![retry("Go on, and allow the hidden check as many failures again"), reply()],
        BlockCause::Worktree => {
            vec![retry("Go on, once `copy` under [git] or `setup` gives the worktree what it lacks")]
        }
        BlockCause::SameFailure => vec![retry(
            "Try those tasks afresh, once `verify` is mended, or `copy` under [git] or `setup` gives the worktree what it lacks",
        )],
        BlockCause::UnstableTree => vec![retry("Check the work again")],
        BlockCause::Push => vec![retry("Push again; the commit is safe on the local branch")],
        BlockCause::PullRequest => vec![retry("Ask GitHub again, once you have seen to that; what was pushed stays")],
        BlockCause::BranchRewritten => {
            vec![retry("Go on, once you have put the earlier work back; otherwise the done tasks count as they stand")]
        }
        BlockCause::MixedWork => vec![retry("Go on with the tree as it stands, once you have taken that work out")],
        BlockCause::FatalError | BlockCause::CostUnknown | BlockCause::Git | BlockCause::Tasks => {
            vec![retry("Go on from the same step, once you have mended that; nothing was removed")]
        }
    }
}
