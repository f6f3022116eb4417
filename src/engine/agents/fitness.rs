//! Before a job's first start: whether its worktree can run the check as the user's checkout can.

use crate::decide::Assignment;
use crate::engine::host::off_thread;
use crate::engine::judge::checkout::Without;
use crate::engine::step::{Context, Failure};
use crate::git::{Place, WorkFolder};
use crate::model::judge::{Blame, Measurement, TestCounts, Verdict};
use crate::model::record::BlockCause;
use crate::model::text::some_of;

/// A failure if it cannot run there at all, and a note if it runs less. The user's own folder is left alone: the
/// comparison is made in the judge's checkout, which borrows the ignored files.
pub async fn compare_with_the_checkout(
    context: &Context<'_>,
    assignment: &Assignment,
) -> Result<Option<String>, Failure> {
    let Context { job, record, .. } = *context;
    let was_resumed = record.round.began_at().is_some_and(|began| record.changed.at > began) || record.round.number > 1;
    let task = assignment.subject.task().and_then(|id| context.draft.board().get(id));
    let mut parts =
        if task.is_some() { Vec::from_iter(job.tasks.iter().map(|it| it.verify.clone())) } else { job.stop.clone() };
    parts.retain(|part| part.is_a_command() && part.comparison().is_none() && part.pending_exit.is_none());
    if !job.settings.git.worktree
        || record.attempts_ever() > 0
        || was_resumed
        || parts.is_empty()
        || context.lane.slot() > Some(0)
    {
        return Ok(None);
    }
    let (top, git) = (context.worktree_top(), context.users_checkout()?);
    let Some(tip) = git.tip_of(&crate::git::job_branch(&job.name)).await? else { return Ok(None) };
    let users = WorkFolder::new(git, &job.name, Place::Checkout, &job.settings.workdir, context.folder.path());
    let private = Vec::from_iter(job.settings.file.iter().chain(&job.settings.env_file).cloned());
    let plan = job.tasks.as_ref().map(|tasks| job.settings.workdir.join(&tasks.plan));
    let users =
        users.with_private(&[private, context.engine.private_paths(&job.settings, &job.settings.workdir)].concat());
    let users = users.with_notes_and_plan(&job.settings.workdir.join(&job.settings.notes), plan.as_deref());
    let mut checkout = context.judges_checkout(&users).await?;
    let ignored = checkout.ignored.packages.iter().chain(&checkout.ignored.others);
    let lacking: Vec<_> =
        ignored.filter(|it| top.join(it).symlink_metadata().is_err()).map(|it| it.display().to_string()).collect();
    if lacking.is_empty() {
        return Ok(None);
    }
    context.forget_reading();
    let here = context.judge().each_once(&parts, task, Blame::Nobody).await;
    checkout.hold(&tip, Without::Nothing).await?;
    let there = checkout.run(&parts, task).await;
    let judges = context.judges_top();
    _ = off_thread(move || std::fs::remove_dir_all(judges)).await;

    let ran = |run: &Measurement| run.check.tests.map_or(0, TestCounts::ran);
    let passed = |run: &Measurement| run.check.tests.map_or(0, |tests| tests.passed);
    let mut note = None;
    for (here, there) in here.iter().zip(&there).filter(|(_, there)| there.check.verdict != Verdict::Error) {
        let lacks = format!(
            "the worktree lacks your checkout's {}: the check finds {} without that, and {} with it",
            some_of(&lacking, 10),
            here.check.found,
            there.check.found
        );
        let fails_for_that = there.check.is_met() && !here.check.is_met() && passed(here) == 0;
        if (fails_for_that || (passed(here) == 0 && passed(there) > 0) || (ran(here) == 0 && ran(there) > 0))
            && !context.is_cancelled()
        {
            return Err(Failure::needs_person(BlockCause::Worktree, lacks));
        } else if ran(here) < ran(there) || passed(here) < passed(there) {
            note = Some(lacks);
        }
    }
    Ok(note)
}
