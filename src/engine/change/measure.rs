//! The step that measures the stop condition.

use tracing::Instrument;

use super::{repeat, stray, uncommitted};
use crate::decide::{self, Checked, Observation, Opening, counts, progress};
use crate::engine::host::{now, spans};
use crate::engine::judge::{Ruling, Trial};
use crate::engine::plan;
use crate::engine::rules::Site;
use crate::engine::step::tree::Contents;
use crate::engine::step::{Context, Failure, StepResult};
use crate::git::Depth;
use crate::model::change::{Change, FolderState, Purpose, Subject};
use crate::model::judge::{Measurement, Verdict};
use crate::model::record::Decision;
use crate::model::record::LaneId::Own;

pub async fn take_baseline(context: &Context<'_>) -> StepResult {
    let gauges = context.judge().count_tests().await;
    Ok(if context.is_cancelled() { Vec::new() } else { vec![Observation::Counted(gauges)] })
}

pub async fn measure(context: &Context<'_>) -> StepResult {
    let Context { job, record, draft, .. } = *context;
    if job.settings.unmeasured {
        return Ok(vec![Observation::Unmeasured]);
    }
    let mut seen = Vec::from_iter(plan::write(context, job, None).await);
    let change = record.change(Own).filter(|change| change.subject == Subject::Job);
    let ends_a_plan = job.tasks.is_some() && draft.board().is_done();
    let looks_for_strays = (job.tasks.is_none() || ends_a_plan) && decide::may_have_stray_edits(record);
    let mut before = Contents::Unread;
    // A command may write files, which must not pass for the attempt's progress.
    let may_blur_progress = !record.round.progress.trees.is_empty() && job.stop.iter().any(|it| it.is_a_command());
    if looks_for_strays || ends_a_plan || (change.is_some() && (job.settings.tracks_trees() || may_blur_progress)) {
        before = context.read_folder(Depth::Routine).await?;
    }

    let (span, tree) = (spans::check(record), before.tree());
    let ruling =
        repeat::until_settled(context, &before, Trial::Job { tree: tree.as_ref() }).instrument(span.clone()).await?;
    if context.is_cancelled() {
        return Ok(seen);
    }
    let measurement = &ruling.measurement;
    let is_met = measurement.check.is_met();
    if let Some(why) = uncommitted::refusal(context, measurement).await? {
        return context.broke(&measurement.check.looked_for, &why);
    }
    spans::describe_check(span, &job.name, &measurement.check);

    let mut opening = if is_met && looks_for_strays { stray::undelivered(context, &before).await? } else { None };
    if is_met && opening.is_none() && !record.has_changes() {
        if ends_a_plan {
            seen.extend(take_back_output(context, &before).await?);
        }
        opening = to_confirm(context, measurement).await?;
    }
    let opened = opening.clone().map(|it| Change { purpose: it.purpose, ..Change::new(0, it.subject, it.base, now()) });
    let mut checked = read_after(context, change.or(opened.as_ref()), before.state(), &ruling).await?;
    (checked.passes, checked.passed) = (ruling.passes, context.judge().certify(&ruling, &checked.after));
    checked.flaky.clone_from(&ruling.flaky);
    seen.extend(opening.map(|opening| Observation::Opened(Box::new(opening))));
    seen.push(Observation::Measured(ruling.measurement, Box::new(checked)));
    seen.extend(ruling.regressed.into_iter().map(|(task, failure)| Observation::Regressed(task, failure)));
    Ok(seen)
}

/// What the check of a finished plan has written is no part of any task. Left in the worktree, it would be in the way of `land`.
async fn take_back_output(context: &Context<'_>, before: &Contents<'_>) -> Result<Option<Observation>, Failure> {
    let (Contents::InGit(folder, judged), true) = (before, context.job.settings.git.worktree) else { return Ok(None) };
    let after = context.read_folder(Depth::Whole).await?;
    let Contents::InGit(_, reading) = &after else { return Ok(None) };
    let Context { job, record, guardian, guard, .. } = *context;
    if reading.tree().id == judged.tree().id || guard.would_trip(Site { job, record, guardian, engine: None }).await {
        context.keep_for_next_step(after);
        return Ok(None);
    }
    let saved = folder.save(reading, "checked/output", "What the last check wrote").await?;
    folder.return_to(&saved, reading, judged).await?;
    let note = format!("what the check wrote is out of the worktree, and saved as {}", saved.reference);
    Ok(Some(Observation::Logged(Decision::Task, note)))
}

/// A change with no work in it, for a condition that holds but is still to be confirmed, or its test counts reviewed.
async fn to_confirm(context: &Context<'_>, measurement: &Measurement) -> Result<Option<Opening>, Failure> {
    let is_doubted = counts::shortfall_in(&measurement.gauges).is_some();
    if !is_doubted && !decide::confirm::is_owed(context.record, None) {
        return Ok(None);
    }
    let contents = context.read_folder(Depth::Routine).await?;
    let base = contents.state();
    context.keep_for_next_step(contents);
    let is_owed = is_doubted || decide::confirm::is_owed(context.record, base.tree.as_ref());
    Ok(is_owed.then_some(Opening { subject: Subject::Job, purpose: Purpose::Confirmation, base, verify: None }))
}

/// Reads the work folder after the check, where the change, the job's progress or its evidence needs that.
async fn read_after(
    context: &Context<'_>,
    change: Option<&Change>,
    before: FolderState,
    ruling: &Ruling,
) -> Result<Checked, Failure> {
    let (record, measurement) = (context.record, &ruling.measurement);
    let is_met = measurement.check.is_met();
    let ends_the_job = is_met && !record.settings.standing;

    let shows_progress = progress::needs_tree(record, measurement);
    let mut checked = match change {
        _ if measurement.check.verdict == Verdict::Error => return Ok(Checked::unread(record)),
        Some(change) if is_met || shows_progress || record.awaits_check(Own) || record.settings.tracks_trees() => {
            context.read_after_check(change, before, ruling.has_passed()).await?
        }
        _ => Checked::unread(record),
    };
    if ends_the_job || (change.is_none() && shows_progress) {
        let after = context.read_folder(Depth::Routine).await?;
        if change.is_none() {
            checked.after = after.state();
        }
        if let Contents::InGit(folder, reading) = &after
            && ends_the_job
        {
            checked.content = Some(folder.content(reading).await?);
        }
        context.keep_for_next_step(after);
    }
    Ok(checked)
}
