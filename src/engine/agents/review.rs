//! The steps around a review: what the reviewer is shown, where it works, and whether the work stayed as it was.

use std::collections::HashSet;

use super::{Prepared, Readiness, brief, room_on_account, start_of};
use crate::decide::doubts::settle;
use crate::decide::{Observation, TreeAfterReview, counts, experiment};
use crate::engine::host::off_thread;
use crate::engine::judge::checkout::Without;
use crate::engine::step::tree::Contents;
use crate::engine::step::{Context, Failure};
use crate::git::{Depth, Reading, Version, WorkFolder};
use crate::model::agents::{Agent, Runner, Seat};
use crate::model::change::{Change, FolderState, Purpose, Subject};
use crate::model::job::Job;
use crate::model::judge::{Check, conventions};
use crate::model::record::LaneId::Own;
use crate::model::secrets::name_secrets;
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
    let (folder_state, mut apart) = (contents.state(), None);
    let mut material = material(context, change);
    let own_prompt = brief::own_prompt(&context.job.agent).await.map_err(not_started)?;
    let asked = [own_prompt, prompt::describe_issue(context.record), prompt::describe_comments(context.record)];
    material.request = Vec::from_iter(asked.into_iter().filter(|part| !part.is_empty())).join("\n\n");
    if let Contents::InGit(folder, reading) = &contents {
        if let (Some(base), Some(tree)) = (folder.diff_base(&change.base), reading.tree().id) {
            let (text, cut_bytes) = folder.patch(base, &tree, prompt::MATERIAL_BYTES).await?;
            material.patch = Some(Patch { text: name_secrets(&text).into(), cut_bytes });
        }
        apart = Box::pin(lay_out(context, folder, reading, reviewer)).await?;
        material.may_try_things = apart.is_some();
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
        apart,
    })))
}

/// Puts the work into the judge's checkout, with what steers the reviewer as it was before the work.
async fn lay_out<'a>(
    context: &Context<'a>,
    folder: &WorkFolder<'a>,
    reading: &Reading,
    reviewer: &Agent,
) -> Result<Option<Job>, Failure> {
    let (change, Some(tree)) = (context.change(), reading.tree().id) else { return Ok(None) };
    let mut edits = Vec::new();
    if let Some(base) = change.base.snapshot.as_ref().filter(|_| change.first_attempt.is_some()) {
        edits = folder.edits_between(base, &change.others_edits, &tree).await.unwrap_or_default();
    }
    let line = match &reviewer.runner {
        Runner::Command(line) => line.argv().join(" "),
        Runner::Preset { program, .. } => program.clone().unwrap_or_default(),
    };
    // Such as `./review` or `sh review.sh`. Any other file that it names is the work itself.
    let words = line.split(' ').map(|word| word.trim_start_matches("./"));
    let is_its_script =
        |path: &std::path::Path| words.clone().any(|word| word.contains("review") && path.ends_with(word));
    edits.retain(|edit| conventions::is_agent_setting(&edit.path.to_string_lossy()) || is_its_script(&edit.path));
    let as_before = edits.iter().map(|edit| (edit, Version::Old)).collect();
    let commit = folder.mix(&tree, as_before, reading.status.head.as_ref()).await?;
    let mut checkout = context.judges_checkout(folder).await?;
    let since = context.record.round.began_at().into_iter().chain(change.began_at).min();
    checkout.hold(&commit, since.map_or(Without::Nothing, |since| Without::AgentSettingsSince(since.into()))).await?;
    Ok(Some(checkout.job))
}

fn material<'a>(context: &Context<'a>, change: &'a Change) -> ReviewMaterial<'a> {
    let plan = context.draft.plan().map(|plan| &**plan);
    let mut material = ReviewMaterial { findings: change.review.findings.as_deref(), ..ReviewMaterial::default() };
    material.shortfalls = counts::shortfalls_for_review(context.record, context.lane);
    material.doubts = settle::for_review(change, &context.job.settings).collect();
    material.said = prompt::what_was_said(context.record, &change.subject);
    material.closing_words = &change.closing_words;
    material.has_passed_before = change.passed_before.is_some();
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
