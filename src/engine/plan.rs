//! The steps that read the plan, and write the tasks' states back to it.

use std::sync::Arc;

use crate::decide::Observation;
use crate::engine::host::off_thread;
use crate::engine::plan_copy;
use crate::engine::step::{Context, Failure, StepResult};
use crate::model::TaskId;
use crate::model::job::Job;
use crate::model::plan::TaskState;
use crate::model::record::Decision;
use crate::plan;

pub async fn read(context: &Context<'_>) -> StepResult {
    let Context { job, guard, .. } = *context;
    // The record's settings lag behind the job file while a guard is tripped, so the two can disagree.
    let tasks = job.tasks.as_ref().ok_or_else(|| Failure::passing("the job file no longer has [tasks]".into()))?;
    let (path, known) = (job.workdir().join(&tasks.plan), context.draft.board().clone());
    let by_a_child = || Observation::PlanEdited("while tasks ran".into());
    let mut seen = Vec::from_iter(guard.take_plan_edit(job).await.then(by_a_child));
    let read = || {
        let (path, known) = (path.clone(), known.clone());
        off_thread(move || plan::read(&path, &known))
    };
    let mut plan = read().await;
    // What a child has done to the job's copy is taken in first, so that it does not pass for the person's edit.
    if let Ok(own) = &plan
        && let Some(noted) = plan_copy::follow_the_checkout(context, &known).await?
    {
        seen.extend([Observation::Planned(Arc::new(own.clone()))].into_iter().chain(noted));
        plan = read().await;
    } else if plan.is_err() && plan_copy::follow_the_checkout(context, &known).await?.is_some() {
        plan = read().await;
    }
    // Agents in slots run meanwhile, and it is not known which side of the reading their edit fell on.
    match plan {
        _ if guard.take_plan_edit(job).await => seen.push(by_a_child()),
        Ok(plan) => seen.push(Observation::Planned(Arc::new(plan))),
        Err(cause) => seen.extend(context.broke(&job.goal(), &cause)?),
    }
    Ok(seen)
}

/// Makes the plan of `job`, if it has one, say what the board does, with the task `done` ticked too. Gives a note if that fails.
pub async fn write(context: &Context<'_>, job: &Job, done: Option<&TaskId>) -> Option<Observation> {
    let plan = &job.tasks.as_ref()?.plan;
    let (path, mut board) = (job.workdir().join(plan), context.draft.board().clone());
    if let Some(id) = done {
        Arc::make_mut(&mut board)
            .0
            .iter_mut()
            .filter(|task| task.id == *id)
            .for_each(|task| task.state = TaskState::Done);
    }
    let cause = context.guard.writing_plan(job, off_thread(move || plan::write_back(&path, &board))).await.err()?;
    let note = format!("the tasks' states could not be written to {}: {cause}", plan.display());
    Some(Observation::Logged(Decision::Note, note))
}
