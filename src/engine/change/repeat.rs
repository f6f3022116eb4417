//! When one run of a check is not the last word: it may have collided with another, been lucky or unlucky, or changed the tree.

use crate::decide::confirm::wants_a_second_pass;
use crate::engine::judge::{Judge, Ruling, Trial};
use crate::engine::step::tree::Contents;
use crate::engine::step::{Context, Failure};
use crate::model::judge::{Gauge, Verdict};
use crate::model::text::some_of;

/// More failures at once than this are no accident.
const MOST_FLAKY: usize = 3;

/// For a number that differs between two runs on one tree.
const SAMPLES: usize = 9;

pub async fn until_settled(context: &Context<'_>, before: &Contents<'_>, trial: Trial<'_>) -> Result<Ruling, Failure> {
    let (first, settings) = (hear_fairly(context, trial).await, &context.job.settings);
    if first.passes == 0 || !first.measurement.check.is_met() || context.is_cancelled() {
        return Ok(first);
    }
    // A check may end with a formatter, so what it leaves has to pass too. What that second run writes is taken as the
    // check's own, since a report with the time in it would never settle. A benchmark is too slow for that.
    let (is_owed, mut changed) = (first.passes == 1 && wants_a_second_pass(context.record, context.lane), None);
    if let Some(judged) = before.tree().filter(|_| settings.git.delivers() && !settings.has_goal()) {
        let after = context.read_folder(context.depth_to_land()).await?;
        changed = after.differs_from(&judged).await;
        if changed.is_none() && !is_owed {
            context.keep_for_next_step(after);
        }
    }
    if changed.is_none() && !is_owed {
        return Ok(first);
    }
    let trial = if let Trial::Job { .. } = trial { Trial::Job { tree: None } } else { trial };
    let mut second = hear_fairly(context, trial).await;
    if changed.is_none()
        && second.measurement.check.is_met()
        && first.measurement.differs_in_a_number(&second.measurement)
    {
        second = sample(context, trial).await;
    }
    second.flaky.extend(first.flaky);
    let check = &mut second.measurement.check;
    if check.verdict == Verdict::Unmet && !check.pending {
        let earlier = changed.as_ref().map_or("a flaky check: it passed once, and then gave".into(), |changed| {
            format!("a pass during which {} changed, and after that", some_of(changed, 5))
        });
        check.found = format!("{earlier} {}", check.found).into();
    }
    if is_owed && (changed.is_none() || second.has_passed()) {
        second.passes += 1;
    }
    Ok(second)
}

async fn sample(context: &Context<'_>, trial: Trial<'_>) -> Ruling {
    let mut job = context.job.clone();
    job.stop.iter_mut().for_each(|part| part.criterion.samples = part.criterion.samples.max(SAMPLES));
    Judge { job: &job, ..context.judge() }.hear(trial).await
}

/// A failure counts once it is seen with no other check running, and again if only tests fail that passed before the work.
async fn hear_fairly(context: &Context<'_>, trial: Trial<'_>) -> Ruling {
    let (checks, judge) = (context.checks, context.judge());
    let (mut ruling, had_company) = checks.among_others(judge.hear(trial)).await;
    if had_company && !ruling.has_passed() && !context.is_cancelled() {
        ruling = checks.alone(judge.hear(trial)).await;
    }
    let Some(suspects) = suspects_in(context, &ruling) else { return ruling };
    let again = checks.alone(judge.hear(trial)).await;
    if again.has_passed() { again.with_flaky(suspects) } else { ruling }
}

fn suspects_in(context: &Context<'_>, ruling: &Ruling) -> Option<Vec<String>> {
    let (change, measurement) = (context.record.change(context.lane)?, &ruling.measurement);
    let before = context.record.failed_before(change.subject.task()).filter(|before| before.ran > 0)?;
    let named = |gauge: &Gauge| {
        gauge.failing.clone().filter(|names| !names.is_empty() && gauge.tests.is_some_and(|it| it.passed > 0))
    };
    let failing = measurement.gauges.iter().filter(|gauge| !gauge.met).map(named).collect::<Option<Vec<_>>>()?.concat();
    // With `times`, the job has said what it thinks of a pass that does not repeat.
    let is_lenient = context.job.settings.confirm.times == 0 && ruling.passes == 0 && !context.is_cancelled();
    (is_lenient && (1..=MOST_FLAKY).contains(&failing.len()) && !before.has_any(&failing)).then_some(failing)
}
