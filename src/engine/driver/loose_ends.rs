//! What a visit sees to before its first wake and after its last. None of it needs the job file, and no signal stops it.

use std::sync::Arc;

use super::leased::Leased;
use super::steps;
use crate::decide::{self, Checked, Observation};
use crate::engine::agents::run;
use crate::engine::belongings::{self, crash};
use crate::engine::host::confinement::bounds_for_git;
use crate::engine::host::work_folder::{in_lane, without_its_file};
use crate::engine::host::{Result, now};
use crate::engine::rules::{self, Site};
use crate::engine::step::{Context, Failure, Tools};
use crate::model::agents::Role;
use crate::model::command::Ending;
use crate::model::job::Job;
use crate::model::record::Decision;
use crate::model::record::LaneId::Own;
use crate::model::rules::Pin;
use crate::process::Cancel;

fn job_of(tools: Tools<'_>, leased: &Leased<'_, '_>) -> Result<Arc<Job>> {
    if let Some((_, job)) = &leased.job {
        return Ok(job.clone());
    }
    tools.guardian.set_bounds(bounds_for_git(&leased.draft.record().settings)?);
    Ok(without_its_file(leased.draft.record(), &tools.engine.state))
}

/// Closes the attempts of a supervisor that is gone, and compares what it had pinned and noted.
pub async fn salvage(tools: Tools<'_>, leased: &mut Leased<'_, '_>) -> Result<()> {
    let (record, state) = (leased.draft.record(), &tools.engine.state);
    let ended = crash::unread_attempt(record).map(|attempt| crash::end_of(attempt, record, state));
    if record.is_at_work() {
        close_lost_attempts(tools, leased).await?;
    }
    if ended.is_some()
        && let Ok(job) = job_of(tools, leased)
    {
        let left = crash::read_what_is_left(&Context::new(tools, &job, &leased.draft, None), ended).await;
        left.into_iter().for_each(|left| leased.observe(Own, Observation::Left(Box::new(left))));
    }
    leased.flush().await
}

async fn close_lost_attempts(tools: Tools<'_>, leased: &mut Leased<'_, '_>) -> Result<()> {
    let (record, engine) = (leased.draft.record().clone(), tools.engine);
    let mut breaches = Vec::new();
    if record.guard.is_watching() {
        let pinned = engine.with_retry(|| engine.ledger.rules(&record.name)).await?;
        let is_restoring = matches!(record.guard.pin, Pin::Restoring(_));
        if is_restoring && let Ok(job) = job_of(tools, leased) {
            let site = Site { job: &job, record: &record, guardian: tools.guardian, engine: Some(engine) };
            for saved in rules::restore(&pinned, site).await {
                let note = format!("the edits to protected files are undone, and saved as {saved}");
                leased.observe(Own, Observation::Logged(Decision::Note, note));
            }
        }
        breaches = rules::breaches_since(&pinned, &record, tools.guardian).await;
        if record.settings.plan.is_some() && !is_restoring {
            let when = record
                .open_attempt()
                .map_or("while loopctl was cut off".into(), |run| format!("during {}", run.label()));
            leased.observe(Own, Observation::PlanEdited(when));
        }
    }
    for lost in record.open_attempts() {
        let (mut observations, span) = run::salvage_lost(tools, &record, lost).await;
        if lost.role == Role::Work
            && let Ok(job) = job_of(tools, leased)
        {
            let (job, ended) =
                (in_lane(&job, &engine.state, &record, lost.lane()), crash::end_of(lost, &record, &engine.state));
            let context = Context::new(tools, &job, &leased.draft, None);
            observations.extend(belongings::compare(&context, ended).await);
            belongings::tidy_worktree(&context).await;
        }
        leased.close_attempt(lost.lane(), observations, span);
    }
    breaches.into_iter().for_each(|(lane, breach)| leased.observe(lane, Observation::Breach(breach)));
    leased.observe(Own, Observation::Unpinned);
    Ok(())
}

/// Records how the user's checkout was left when the visit ends between an attempt and its verdict, so that later
/// edits are not taken for the attempt's.
pub async fn note_what_is_left(tools: Tools<'_>, leased: &mut Leased<'_, '_>) {
    let (cancel, record) = (Cancel::default(), leased.draft.record());
    let Some((_, job)) = leased.job.as_ref().filter(|_| record.open_attempt().is_none()) else { return };
    let is_cut_off = matches!(tools.interruption(), Some(Ending::Cancelled(_))) && record.experiment().is_some();
    let left =
        crash::read_what_is_left(&Context::new(Tools { cancel: &cancel, ..tools }, job, &leased.draft, None), None)
            .await;
    let seen = match left {
        _ if is_cut_off => Observation::Interrupted(Box::new(left.unwrap_or_else(|| Checked::unread(record)))),
        Some(left) => Observation::Left(Box::new(left)),
        None => return,
    };
    leased.observe(Own, seen);
}

/// Reverts an experiment that an interruption or the job's end has left in the tree.
pub async fn finish_reverting(tools: Tools<'_>, leased: &mut Leased<'_, '_>) -> Result<()> {
    if tools.cancel.cause() == Some(Ending::Abandoned) || decide::revert_step(&leased.draft, now()).is_none() {
        return Ok(());
    }
    let (job, cancel) = (job_of(tools, leased)?, Cancel::default());
    while let Some(step) = decide::revert_step(&leased.draft, now()) {
        match steps::carry_out(&step, &Context::new(Tools { cancel: &cancel, ..tools }, &job, &leased.draft, None))
            .await
        {
            Ok(observations) => observations.into_iter().for_each(|observation| leased.observe(Own, observation)),
            Err(Failure::Ledger(error)) => return Err(error.into()),
            Err(Failure::Step(failure)) => {
                leased.observe(Own, Observation::Failed { failure, jitter_seed: fastrand::u64(..) })
            }
        }
        leased.flush().await?;
    }
    Ok(())
}
