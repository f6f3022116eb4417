//! The steps by which a slot gets the job's branch, and lands its task on it.

use std::path::Path;

use super::plan;
use crate::decide::rules::Remains;
use crate::decide::{Breach, Observation};
use crate::engine::host::work_folder::in_lane;
use crate::engine::host::{copy, off_thread};
use crate::engine::rules::Site;
use crate::engine::step::{Context, Failure, StepResult};
use crate::git::{self, Depth, GitError, Restored, WorkFolder};
use crate::model::change::BranchCommit;
use crate::model::job::Job;
use crate::model::merge_queue::PlannedMerge;
use crate::model::record::LaneId::Own;
use crate::model::record::{BlockCause, Decision};
use crate::model::text;

/// The job as it runs in its own worktree, and that worktree.
fn own_worktree<'a>(context: &Context<'a>) -> Result<(Job, WorkFolder<'a>), Failure> {
    let job = in_lane(context.job, &context.engine.state, context.record, Own);
    let folder = if job.workdir().is_dir() { context.folder_of(&job) } else { None };
    Ok((job, folder.ok_or_else(|| Failure::passing("the job's worktree is gone".into()))?))
}

/// The tip of the job's branch, which must still have what has landed.
async fn tip(context: &Context<'_>, own: &WorkFolder<'_>) -> Result<BranchCommit, Failure> {
    let branch = git::job_branch(&context.job.name);
    let rewritten = |reason| Failure::needs_person(BlockCause::BranchRewritten, reason);
    let commit = own.git.tip_of(&branch).await?.ok_or_else(|| rewritten(format!("the branch {branch} is gone")))?;
    match &context.record.round.last_landing {
        Some(last) if !own.git.is_ancestor(&last.at.commit, &commit).await? => Err(rewritten(format!(
            "{branch} no longer has the commit {:.12}, with which {} landed",
            last.at.commit, last.subject
        ))),
        _ => Ok(BranchCommit { branch, commit }),
    }
}

fn noted(restored: Restored) -> Option<Observation> {
    restored.note().map(|note| Observation::Logged(Decision::Note, note))
}

/// The plan in the job's own worktree is the one that counts, so whatever a slot has in its place gives way.
async fn copy_plan(own: &Job, slot: &Job) -> Result<(), Failure> {
    let Some(tasks) = &own.tasks else { return Ok(()) };
    let (original, copy) = (own.workdir().join(&tasks.plan), slot.workdir().join(&tasks.plan));
    let copying = move || {
        // Two links may lead to one file, which a copy onto itself would empty.
        let is_same =
            |from: &Path, to: &Path| from.canonicalize().is_ok_and(|from| to.canonicalize().is_ok_and(|to| from == to));
        if is_same(&original, &copy) {
            return Ok(());
        }
        if copy.is_dir() && !copy.is_symlink() {
            std::fs::remove_dir_all(&copy)?;
        }
        let companions = crate::plan::companion_of(&original).zip(crate::plan::companion_of(&copy));
        let companions = companions.filter(|(_, copy)| !copy.exists());
        [(original, copy)].into_iter().chain(companions).try_for_each(|(from, to)| copy::all(&from, &to))
    };
    Ok(off_thread(copying).await.map_err(GitError::from)?)
}

pub async fn reset(context: &Context<'_>) -> StepResult {
    let (own_job, own) = own_worktree(context)?;
    let tip = tip(context, &own).await?;
    let (folder, reading) = context.read_git_folder(Depth::Whole).await?;
    let (saved_as, restored) = folder.reset_to(&reading, &tip.commit).await?;
    std::fs::create_dir_all(context.job.workdir()).map_err(GitError::from)?;
    copy_plan(&own_job, context.job).await?;
    let left = saved_as
        .map(|saved| Observation::Logged(Decision::Note, format!("what was left in the slot is saved as {saved}")));
    Ok(left.into_iter().chain(noted(restored)).chain([Observation::SlotReset]).collect())
}

/// Readies a slot to commit. If the job's branch has moved since the change's base, it gives what follows instead: the
/// merge that is needed first, or the landing that a crash kept out of the ledger.
pub async fn catch_up(context: &Context<'_>, seen: &mut Vec<Observation>) -> Result<Option<Observation>, Failure> {
    let (change, (own_job, own)) = (context.change(), own_worktree(context)?);
    let base = change.base.head.as_deref().unwrap_or_default();
    if own.is_behind()
        && let Some(breach) = move_own(context, &own_job, own.catch_up(), seen).await?
    {
        return Ok(Some(breach));
    }
    let tip = tip(context, &own).await?;
    if *tip.commit == *base {
        return copy_plan(&own_job, context.job).await.map(|()| None);
    }
    let (folder, reading) = match context.read_passed_tree(Depth::Whole).await? {
        Ok(unchanged) => unchanged,
        Err(changed) => return Ok(Some(changed)),
    };
    if !folder.has_landed_as(&reading, base, &tip.commit).await? {
        let name = text::slug(change.subject.task().map_or("", |task| task));
        return Ok(Some(Observation::MergePlanned(Box::new(
            folder.plan_merge(&reading, base, &tip.commit, &name).await?,
        ))));
    }
    seen.extend(plan::write(context, &own_job, change.subject.task()).await);
    let commits = folder.git.commits_between(Some(base), Some(&tip.commit)).await?;
    Ok(Some(Observation::Landed { tree: folder.git.tree_of(&tip.commit).await?, at: tip, commits }))
}

/// Moves the job's branch on to the commit that a slot has made. Gives a breach of the rules that keeps it from doing so.
pub async fn publish(
    context: &Context<'_>,
    at: &mut BranchCommit,
    seen: &mut Vec<Observation>,
) -> Result<Option<Observation>, Failure> {
    let (change, (own_job, own)) = (context.change(), own_worktree(context)?);
    at.branch = git::job_branch(&own_job.name);
    let breach =
        move_own(context, &own_job, own.advance(change.base.head.as_deref().unwrap_or_default(), &at.commit), seen)
            .await?;
    if breach.is_none() {
        seen.extend(plan::write(context, &own_job, change.subject.task()).await);
    }
    Ok(breach)
}

async fn move_own(
    context: &Context<'_>,
    own_job: &Job,
    work: impl Future<Output = git::Result<Restored>>,
    seen: &mut Vec<Observation>,
) -> git::Result<Option<Observation>> {
    let site = Site { job: own_job, record: context.record, guardian: context.guardian, engine: None };
    match context.guard.moving(site, work).await {
        Ok(restored) => seen.extend(noted(restored?)),
        // The slot's task had no part in it.
        Err(breach) => return Ok(Some(Observation::Breach(Breach { remains: Remains::Elsewhere, ..breach }))),
    }
    Ok(None)
}

pub async fn merge(context: &Context<'_>, merge: &PlannedMerge) -> StepResult {
    let folder = context.work_folder().ok_or_else(|| Failure::passing("the slot's worktree is gone".into()))?;
    let restored = folder.put_merge_in_place(merge).await?;
    let contents = context.read_folder(Depth::Whole).await?;
    let state = contents.state();
    let tree = state.tree.as_ref().and_then(|tree| tree.id.as_deref()).unwrap_or(&merge.onto);
    // Only a reviewer's verdict depends on this.
    let is_exact =
        context.record.settings.review.is_none() || folder.changed_paths(&merge.tree, tree).await?.is_empty();
    context.keep_for_next_step(contents);
    Ok(noted(restored).into_iter().chain([Observation::Merged { folder: Box::new(state), is_exact }]).collect())
}
