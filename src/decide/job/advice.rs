//! What a person should do about a blocked job. `status`, the web pages and the alerts all say the same.

use crate::model::agents::Role;
use crate::model::record::{BlockCause, Record};
use crate::model::text::shell_word;

/// The command to type first, and what to know before typing it.
pub fn on_a_block(record: &Record) -> Option<(String, Option<String>)> {
    let name = shell_word(&record.name);
    let has_hidden_check = record.settings.confirm.max_failures.is_some();
    let hidden =
        if has_hidden_check { "put back by hand any of the hidden check's files that changed, and " } else { "" };
    let accepts = format!("{hidden}`loopctl resume {name}` goes on, and accepts whatever is still changed");
    let has_snapshot = record.last(Role::Work).is_some_and(|attempt| attempt.snapshot.is_some());
    let (command, advice) = match record.blocked_by()? {
        BlockCause::Guard if record.last(Role::Work).is_some_and(|attempt| attempt.slot.is_some()) => (
            "tasks",
            format!(
                "a task that changed a protected file is blocked, and its work will be taken out; `loopctl status {name}` \
                 shows an edit to the job file, which you change back yourself; then {accepts}"
            ),
        ),
        BlockCause::Guard if has_snapshot => (
            "recover",
            format!(
                "that shows the edit, and if you agree undoes it with all else since the last attempt began; \
                 `loopctl status {name}` shows one to the job file, which you change back yourself unless `recover` \
                 lists it; then {accepts}"
            ),
        ),
        BlockCause::Guard => (
            "logs",
            format!(
                "that shows what the agent did, and `loopctl status {name}` shows an edit to the job file; \
                 outside git you undo the edit yourself; then {accepts}"
            ),
        ),
        BlockCause::Tasks => return Some((format!("loopctl tasks {name}"), None)),
        BlockCause::SameFailure => {
            let advice = "mend that first, with `copy` under [git] or with `setup` for what the worktree lacks";
            return Some((format!("loopctl tasks {name} --unblock all"), Some(advice.into())));
        }
        BlockCause::FatalError | BlockCause::CostUnknown => return Some((format!("loopctl resume {name}"), None)),
        BlockCause::HiddenCheck if record.settings.reverts() && record.settings.has_goal() => (
            "status",
            format!(
                "that has the hidden check's output; an attempt that only mends it would be reverted, so go back to \
                 before the gain that is at fault with `loopctl recover {name} --to N`, and then `loopctl resume {name}`"
            ),
        ),
        BlockCause::Review if record.settings.reverts() => {
            ("resume", format!("the attempt was reverted; `loopctl report {name}` names the ref that holds it"))
        }
        cause => ("resume", before_resume(cause).replace("JOB", &name)),
    };
    Some((format!("loopctl {command} {name}"), Some(advice)))
}

fn before_resume(cause: BlockCause) -> &'static str {
    match cause {
        BlockCause::TestCounts => {
            "that accepts the new count, so see first what became of the tests; \
             a job that is meant to delete tests sets `count_tests = false`"
        }
        BlockCause::Doubt => {
            "that accepts the work as it is, so read `loopctl diff JOB` first; to have it changed, undo that part or \
             `loopctl tell JOB` what you want, and `loopctl reopen JOB`"
        }
        BlockCause::Worktree => "give the worktree what it lacks first, with `copy` under [git] or with `setup`",
        BlockCause::HiddenCheck => {
            "`loopctl status JOB` has the hidden check's output; that allows as many failures again"
        }
        BlockCause::NeedsHuman => "give the agent what it lacks first, or answer it with `loopctl tell JOB`",
        BlockCause::Review => "the work stays where it is, and is not done until a review ships it",
        BlockCause::UnstableTree => "that checks the work again",
        BlockCause::Push => "that pushes again; the commit is safe on the local branch",
        BlockCause::PullRequest => "see to that first; what was pushed stays, and the job asks GitHub again",
        BlockCause::BranchRewritten => {
            "put the earlier work back first; otherwise that takes the done tasks as they stand"
        }
        BlockCause::MixedWork => "take the work out yourself first; that goes on with the tree as it then stands",
        _ => "mend that first; nothing was removed, and the job goes on from the same step",
    }
}
