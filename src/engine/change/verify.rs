//! The steps that open a change to a task or to the plan, and verify it.

use super::{repeat, stray};
use crate::decide::{Observation, Opening, Verified, same_failure};
use crate::engine::commands;
use crate::engine::host::copy;
use crate::engine::judge::{self, Trial};
use crate::engine::step::tree::Contents;
use crate::engine::step::{Context, StepResult};
use crate::git::{Depth, Place};
use crate::model::change::{Purpose, Subject};
use crate::model::judge::{Gauge, Measurement, Verdict};
use crate::model::record::Setup;

pub async fn open_change(context: &Context<'_>, subject: &Subject) -> StepResult {
    let mut verify = None;
    if let Some(task) = subject.task().and_then(|id| context.draft.board().get(id)) {
        let (measurement, _) = context.checks.among_others(context.judge().before_work(task)).await;
        if measurement.check.verdict == Verdict::Error || context.is_cancelled() {
            return verify_is_broken(context, &measurement);
        }
        // An exit 0 beside failing tests is no pass, so it does not make the task's later pass a weak one.
        let has_failures = |gauge: &Gauge| gauge.tests.is_some_and(|tests| tests.failed > 0);
        verify =
            measurement.gauges.first().map(|gauge| Gauge { met: gauge.met && !has_failures(gauge), ..gauge.clone() });
    }
    let contents = context.read_folder(Depth::Routine).await?;
    let mut base = contents.state();
    if let (Contents::InGit(folder, _), Some(branch)) = (&contents, &base.branch)
        && folder.place == Place::Checkout
    {
        stray::refuse_a_rewritten_branch(context, &folder.git, branch).await?;
    }
    // A task gets its snapshot with its first attempt, but a plan is reviewed before any.
    if let (Subject::Plan, Contents::InGit(folder, reading)) = (subject, &contents) {
        base.snapshot = Some(folder.snapshot(reading, "Before the review of the plan").await?);
    }
    context.keep_for_next_step(contents);
    Ok(vec![Observation::Opened(Box::new(Opening { subject: subject.clone(), purpose: Purpose::Work, base, verify }))])
}

pub async fn verify(context: &Context<'_>) -> StepResult {
    let change = context.change();
    let task = change.subject.task().and_then(|id| context.draft.board().get(id));
    let before = if task.is_some() { context.read_folder(Depth::Routine).await? } else { Contents::Unread };
    let trial = task.map_or(Trial::Plan, Trial::Task);
    let (mut ruling, mut seen) = (repeat::until_settled(context, &before, trial).await?, Vec::new());
    // The work that this folder has received from other tasks may need packages that it lacks.
    if !ruling.has_passed() && context.record.lanes[context.lane].setup == Setup::Stale && context.job.setup.is_some() {
        context.forget_reading();
        seen = commands::set_up(context).await?;
        seen.retain(|it| matches!(it, Observation::SetUp));
        ruling = repeat::until_settled(context, &before, trial).await?;
    }
    if ruling.measurement.check.verdict == Verdict::Error || context.is_cancelled() {
        return verify_is_broken(context, &ruling.measurement);
    }
    let mut checked = context.read_after_check(change, before.state(), ruling.has_passed()).await?;
    (checked.passes, checked.passed) = (ruling.passes, context.judge().certify(&ruling, &checked.after));
    checked.flaky.clone_from(&ruling.flaky);
    let (mut commits, mut lacks) = Default::default();
    if let Contents::InGit(folder, _) = &before {
        commits = folder.git.commits_between(change.base.head.as_deref(), checked.after.head.as_deref()).await?;
    }
    if !ruling.has_passed() && context.job.settings.git.worktree && same_failure::is_near(context.record) {
        lacks = copy::lacking(&context.users_checkout()?, &context.worktree_top()).await;
    }
    let verification = task.map(|_| judge::verification(&ruling.measurement));
    let gauges = if task.is_some() { ruling.measurement.gauges } else { Vec::new() };
    seen.push(Observation::Verified(Box::new(Verified { verification, gauges, checked, commits, lacks })));
    Ok(seen)
}

fn verify_is_broken(context: &Context<'_>, Measurement { check, .. }: &Measurement) -> StepResult {
    context.broke(&check.looked_for, &format!("that `verify` is broken: {}", check.found))
}
