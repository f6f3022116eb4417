//! The steps around a review: gathering what the reviewer is shown, and seeing that it only read.

use std::collections::HashSet;

use super::{Prepared, Readiness, brief, room_on_account, start_of};
use crate::decide::{Observation, TreeAfterReview, counts, experiment};
use crate::engine::host::off_thread;
use crate::engine::step::tree::Contents;
use crate::engine::step::{Context, Failure, StepResult};
use crate::git::{Depth, Place};
use crate::model::agents::Seat;
use crate::model::change::{Change, FolderState, Purpose, Subject};
use crate::model::judge::Check;
use crate::model::record::Decision;
use crate::model::record::LaneId::Own;
use crate::model::secrets::redact;
use crate::plan;
use crate::prompt::{self, Patch, ReviewMaterial};

pub async fn prepare(context: &Context<'_>, seat: Seat) -> Result<Readiness, Failure> {
    let not_started = |reason: String| Failure::passing(format!("no review was started, since {reason}"));
    let reviewer = context.job.agent_in(seat).ok_or_else(|| not_started("the job file has no such reviewer".into()))?;
    let account_left_usd = match room_on_account(context, seat, reviewer).await? {
        Ok(left) => left,
        Err(no_room) => return Ok(Readiness::NotReady(no_room)),
    };
    let change = context.change();
    let contents = context.read_folder(Depth::Routine).await?;
    if let Some(paths) =
        contents.differs_from(change.stage.passed().expect("only what has passed is reviewed").tree()).await
    {
        return Ok(Readiness::NotReady(Box::new(Observation::TreeChanged(paths))));
    }
    let mut folder_state = contents.state();
    let mut material = material(context, change);
    material.request = brief::own_prompt(&context.job.agent).await.map_err(not_started)?;
    if let Contents::InGit(folder, reading) = &contents {
        if let (Some(base), Some(tree)) = (folder.diff_base(&change.base), reading.tree().id) {
            let (text, cut_bytes) = folder.patch(base, &tree, prompt::MATERIAL_BYTES).await?;
            material.patch = Some(Patch { text: redact(&text).into(), cut_bytes });
        }
        if folder.place != Place::Checkout {
            folder_state.snapshot = Some(folder.snapshot(reading, "Before a review").await?);
        }
    }
    let prompt = prompt::for_review(&brief::own_prompt(reviewer).await.map_err(not_started)?, &material);
    let start = start_of(reviewer, folder_state);
    let plan = context.draft.plan().cloned();
    Ok(Readiness::Ready(Box::new(Prepared {
        start,
        notes: Vec::new(),
        agent: reviewer.clone(),
        prompt,
        account_left_usd,
        plan,
    })))
}

fn material<'a>(context: &Context<'a>, change: &'a Change) -> ReviewMaterial<'a> {
    let plan = context.draft.plan().map(|plan| &**plan);
    let mut material = ReviewMaterial { findings: change.review.findings.as_deref(), ..ReviewMaterial::default() };
    material.doubts = counts::doubts_for_review(context.record, context.lane);
    material.has_no_work = change.purpose != Purpose::Work;
    match &change.subject {
        Subject::Plan => material.plan = plan,
        Subject::Task(id) => {
            let task = context.draft.board().get(id);
            let verify = task.and_then(|task| task.verify.as_ref());
            material.task = task.map(|task| prompt::describe_pinned(task, context.draft)).unwrap_or_default();
            material.measured = verify.map(|verify| format!("Its verify command passed: {}", verify.found));
        }
        Subject::Job if change.experiment.is_some() => {
            let values = experiment::values(context.record).map(|values| format!(" ({values})")).unwrap_or_default();
            let check = context.record.last_check().map(Check::describe).unwrap_or_default();
            material.measured = Some(format!(
                "This is one step toward a better result{values}: the check {check}. It is kept only if you ship it, \
                 so see that any gain is real, and does not come from measuring less."
            ));
        }
        Subject::Job => {
            let check = context.record.last_check();
            material.measured = check.map(|check| format!("Its check passed: it {}", check.describe()));
        }
    }
    material
}

pub async fn tree_after(context: &Context<'_>, prepared: &Prepared) -> TreeAfterReview {
    let before = &prepared.start.folder;
    let Ok(contents) = context.read_folder(Depth::Routine).await else { return TreeAfterReview::Unknown };
    let FolderState { head, branch, .. } = contents.state();
    match contents.differs_from(&before.tree.clone().unwrap_or_default()).await {
        Some(paths) => TreeAfterReview::Changed(paths),
        None if head != before.head || branch != before.branch => TreeAfterReview::Changed(Vec::new()),
        None if has_harmed_the_plan(context, prepared).await => TreeAfterReview::Changed(Vec::new()),
        None => TreeAfterReview::Unchanged,
    }
}

/// The plan is no part of the tree, and a task that left it unnoticed would count as dropped by the user.
async fn has_harmed_the_plan(context: &Context<'_>, prepared: &Prepared) -> bool {
    // A slot has only a copy, which may be older than the plan.
    let before = if context.lane == Own { prepared.plan.clone() } else { None };
    let (Some(tasks), Some(before)) = (&context.job.tasks, before) else { return false };
    let (path, known) = (context.job.workdir().join(&tasks.plan), context.draft.board().clone());
    let Ok(now) = off_thread(move || plan::read(&path, &known)).await else { return true };
    let ids: HashSet<_> = now.tasks.iter().map(|task| &task.id).collect();
    before.tasks.iter().any(|task| !ids.contains(&task.id))
}

/// Takes a reviewer's edits out of the worktree. If they stayed, the next review could ship them.
pub async fn undo(context: &Context<'_>, snapshot: &str) -> StepResult {
    let Some(review) = &context.record.lanes[context.lane].review else { return Ok(vec![Observation::ReviewUndone]) };
    let (folder, reading) = context.read_git_folder(Depth::Whole).await?;
    let label = review.label();
    let head = review.head_before.as_ref();
    let target = folder.target(reading.everything(), snapshot, head, &[]).await?;
    let mut seen = Vec::new();
    if !target.is_reached(&reading) {
        let saved =
            folder.save(&reading, &format!("review/{}", review.number), &format!("Changed during {label}")).await?;
        let restored = folder.restore(&saved, &target).await?;
        let mut note = format!("what changed during {label} is out of the tree, and saved as {}", saved.reference);
        note.extend(restored.note().map(|note| format!("; {note}")));
        seen.push(Observation::Logged(Decision::Note, note));
    }
    seen.push(Observation::ReviewUndone);
    Ok(seen)
}
