//! The second look at work that has passed: its check in a fresh checkout, the hidden check, and the search for doubts and leaks.

use crate::decide::Observation;
use crate::decide::confirm::{self, Confirmation};
use crate::decide::doubts::settle;
use crate::engine::doubts::{self, Examined, leaks};
use crate::engine::host::spans;
use crate::engine::judge::fresh::FreshCheckout;
use crate::engine::judge::{self, Trial};
use crate::engine::step::{Context, StepResult};
use crate::git::{Depth, Place};
use crate::model::change::{FolderState, Stage};
use crate::model::judge::{Measurement, Passed, Verdict};
use crate::model::plan::Verification;
use crate::model::record::Decision;
use crate::model::text::some_of;

pub async fn confirm(context: &Context<'_>) -> StepResult {
    let (change, settings) = (context.change(), &context.job.settings);
    let Stage::Confirming { passed, left_out } = &change.stage else { return Ok(Vec::new()) };
    let mut seen = match !left_out.is_empty() || confirm::needs_fresh_checkout(change, settings) {
        true => check_afresh(context).await?,
        false => vec![confirmed(Vec::new())],
    };
    if let Some(Observation::Confirmed(confirmation)) = seen.last_mut()
        && settle::needs_examining(change, settings, passed)
    {
        let Examined { doubts, unchecked, proven } = Box::pin(doubts::examine(context, passed)).await?;
        (confirmation.doubts, confirmation.unchecked, confirmation.proven) = (doubts, unchecked, proven);
    }
    if let Some(Observation::Confirmed(confirmation)) = seen.last_mut()
        && change.is_delivered(settings)
    {
        match context.read_passed_tree(context.depth_to_land()).await? {
            Ok((folder, reading)) => {
                confirmation.doubts.extend(Box::pin(leaks::look_for_leaks(context, &folder, &reading)).await?)
            }
            Err(changed) => seen = vec![changed],
        }
    }
    Ok(if context.is_cancelled() { Vec::new() } else { seen })
}

fn confirmed(passed: Vec<Passed>) -> Observation {
    Observation::Confirmed(Confirmation { passed, ..Confirmation::default() })
}

async fn check_afresh(context: &Context<'_>) -> StepResult {
    let (folder, reading) = match context.read_passed_tree(Depth::Whole).await? {
        Ok(unchanged) => unchanged,
        Err(changed) => return Ok(vec![changed]),
    };
    let commit = match &reading.status.head {
        Some(head) if folder.place == Place::Checkout && context.job.settings.git.push => head.clone(),
        _ => folder.commit_to_check(&reading).await?,
    };
    let mut fresh = context.fresh_checkout()?;
    let seen = check_in(context, &mut fresh, &commit, &reading.state(None)).await;
    fresh.remove().await?;
    match fresh.breach {
        _ if context.is_cancelled() => Ok(Vec::new()),
        Some(breach) => Ok(vec![Observation::Breach(breach)]),
        None => seen,
    }
}

/// `commit` holds what would land of `folder`.
async fn check_in(
    context: &Context<'_>,
    fresh: &mut FreshCheckout<'_>,
    commit: &str,
    folder: &FolderState,
) -> StepResult {
    let (change, settings) = (context.change(), &context.job.settings);
    let Stage::Confirming { left_out, .. } = &change.stage else { return Ok(Vec::new()) };
    let lacks = match left_out.is_empty() {
        true => "which has no ignored file, and outside the work folder only what is committed".to_owned(),
        false => format!("which lacks what cannot land: {}", some_of(left_out, 10)),
    };
    let not_there = |failure: String| {
        let finding = format!("the check passes here, but not in a fresh checkout, {lacks}. There, {failure}");
        Ok(vec![Observation::Finding(finding)])
    };
    if let Some(failure) = fresh.make(commit).await? {
        return not_there(failure);
    }
    let mut passed = Vec::new();
    // A plan without `[stop]` has no check of its own.
    let task = change.subject.task().and_then(|id| context.draft.board().get(id));
    let trial = task.map(Trial::Task).or(settings.has_stop().then_some(Trial::Stop));
    if let Some(trial) = trial
        && (!left_out.is_empty() || confirm::checks_clean(&change.subject, settings))
    {
        let ruling = fresh.hear(trial).await;
        let Measurement { check, evidence, .. } = &ruling.measurement;
        if task.is_none() {
            spans::describe_check(spans::check(context.record), &context.job.name, check);
        }
        if check.pending {
            return Ok(vec![Observation::Pending(check.clone())]);
        }
        if !ruling.has_passed() || fresh.breach.is_some() {
            return not_there(format!("it found {}\n{evidence}", check.found));
        }
        passed = fresh.judge().certify(&ruling, folder);
    }
    let (Some(hidden), true) = (&context.job.hidden_check, confirm::checks_hidden(change, settings)) else {
        return Ok(vec![confirmed(passed)]);
    };
    let ruling = fresh.hear_hidden(hidden, context.record).await?;
    passed.extend(fresh.judge().certify(&ruling, folder));
    let (check, failure) =
        (&ruling.measurement.check, Verification { tests: None, ..judge::verification(&ruling.measurement) });
    Ok(match check.verdict {
        Verdict::Met => {
            vec![Observation::Logged(Decision::Task, "the hidden check passed".into()), confirmed(passed)]
        }
        Verdict::Unmet => vec![Observation::HiddenCheckFailed(failure)],
        // What it printed is for the operator alone, so the broken check's own words do not quote it.
        Verdict::Error => {
            let found = format!(
                "no verdict, since the hidden check could not run; {}",
                check.hint.as_deref().unwrap_or_default()
            );
            let broke = context.broke("a verdict from the hidden check", &found)?;
            [Observation::HiddenCheckBroke(failure)].into_iter().chain(broke).collect()
        }
    })
}
