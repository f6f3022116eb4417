//! Asking the judge outside the loop, with no lease and with nothing recorded.

use super::fresh::FreshCheckout;
use super::{Court, IN_A_FRESH_CHECKOUT, Judge, Trial};
use crate::decide::noise::{self, Noise};
use crate::decide::{Draft, Observation, notices};
use crate::engine::host::confinement::guardian_for;
use crate::engine::host::scratch::Scratch;
use crate::engine::host::work_folder::{environment, workdir_of};
use crate::engine::host::{Error, Result, now};
use crate::engine::rules::{Guard, Site};
use crate::git::{self, Git, Repository};
use crate::model::CommitId;
use crate::model::job::Job;
use crate::model::judge::{Blame, Check, Condition, Evidence, Gauge, Measurement, Verdict};
use crate::model::record::LaneId::Own;
use crate::model::record::Record;
use crate::model::rules::Child;
use crate::model::search::Samples;
use crate::model::text::excerpt;
use crate::process::{Cancel, Guardian};
use crate::workspace::StateFolder;

pub struct Audit {
    pub commit: CommitId,
    pub check: Check,
}

impl<'a> Judge<'a> {
    /// `draft` holds what the ledger knows of the job.
    pub fn aside(job: &'a Job, draft: &'a Draft, guardian: &'a Guardian, cancel: &'a Cancel) -> Self {
        Self { job, draft, guardian, cancel, court: Court::Aside }
    }

    /// Fails if the rules change during `work`. The protected files count only if that runs `in_place`.
    pub async fn under_the_same_rules<T>(&self, in_place: bool, work: impl Future<Output = T>) -> Result<T> {
        let job = Job { protect: if in_place { self.job.protect.clone() } else { Vec::new() }, ..self.job.clone() };
        let site = Site { job: &job, record: self.draft.record(), guardian: self.guardian, engine: None };
        let guard = Guard::default();
        let (watched, _) = guard.begin(site, Some(Child::Check)).await;
        let done = Box::pin(work).await;
        if let Some(advice) = notices::how_to_allow(&self.guardian.take_refused_paths(), &job.settings) {
            tracing::warn!(job = job.name, "{advice}");
        }
        let seen = guard.end(site, watched.expect("a child was named"), "while the check ran").await;
        match seen.into_iter().last() {
            Some(Observation::Breach(breach)) => Err(Error::Breach(breach)),
            _ => Ok(done),
        }
    }

    /// How noisy each number is that the job ranks or picks out with `value`. `measured` is a measurement of its `[stop]`.
    async fn noise(&self, measured: &Measurement) -> Vec<Noise> {
        let (job, mut described) = (self.job, Vec::new());
        let gauges = if measured.gauges.len() == job.stop.len() { &measured.gauges[..] } else { &[] };
        for (part, gauge) in job.stop.iter().zip(gauges).filter(|(part, _)| job.watches_noise_of(part)) {
            let mut samples = Samples::joined(&gauge.batches);
            while samples.count() > 0 && !noise::is_described_by(&samples) {
                let again = self.once(std::slice::from_ref(part), None, Blame::Nobody).await;
                let Some(batch) = again.gauges[0].batches.first() else { break };
                samples.0.extend(&batch.0);
            }
            described.extend(Noise::of(part.goal(), &part.criterion, &samples));
        }
        described
    }
}

fn refuse_unmeasured(job: &Job) -> Result<()> {
    let refusal = || Error::Refused(format!("{} has no stop condition to measure", job.name));
    if job.settings.unmeasured { Err(refusal()) } else { Ok(()) }
}

/// The job's check in its work folder.
pub async fn measure_alone(job: &Job, draft: &mut Draft, cancel: &Cancel) -> Result<Measurement> {
    Ok(measure_then(job, draft, cancel, async |_, _| ()).await?.0)
}

/// The same, with the noise of its numbers.
pub async fn measure_noise(job: &Job, draft: &mut Draft, cancel: &Cancel) -> Result<(Check, Vec<Noise>)> {
    let (measurement, noise) = measure_then(job, draft, cancel, async |judge, first| judge.noise(first).await).await?;
    Ok((measurement.check, noise))
}

async fn measure_then<T: Default>(
    job: &Job,
    draft: &mut Draft,
    cancel: &Cancel,
    then: impl AsyncFnOnce(&Judge, &Measurement) -> T,
) -> Result<(Measurement, T)> {
    refuse_unmeasured(job)?;
    if let Some(tasks) = &job.tasks {
        match crate::plan::read(&job.workdir().join(&tasks.plan), draft.board()) {
            Ok(plan) => draft.observe(Own, &Observation::Planned(plan.into()), now()),
            Err(cause) => {
                return Ok((Check::new(Verdict::Error, job.goal(), excerpt(&cause, 1000)).into(), T::default()));
            }
        }
    }
    draft.forget_search();
    let guardian = guardian_for(job)?;
    let judge = Judge::aside(job, draft, &guardian, cancel);
    let measuring = async {
        let measurement = judge.hear(Trial::Job { tree: None }).await.measurement;
        let more = then(&judge, &measurement).await;
        (measurement, more)
    };
    judge.under_the_same_rules(true, measuring).await
}

/// Each part of `[stop]` by itself, for a job that has yet to be written.
pub async fn measure_each_part(job: &Job, cancel: &Cancel) -> Result<Vec<Check>> {
    let (guardian, draft) = (guardian_for(job)?, Draft::register(job, String::new(), "", now()));
    let (judge, mut checks) = (Judge::aside(job, &draft, &guardian, cancel), Vec::new());
    for part in job.stop.chunks(1) {
        checks.push(judge.once(part, None, Blame::Nobody).await.check);
    }
    Ok(checks)
}

/// The job's branch in a fresh checkout. `job` is as its file defines it, in the user's checkout.
pub async fn measure_clean(job: &Job, draft: &Draft, state: &StateFolder, cancel: &Cancel) -> Result<Audit> {
    refuse_unmeasured(job)?;
    let repository = Repository::around(&job.settings.workdir);
    let repository = repository.ok_or_else(|| Error::Refused("--clean needs a workdir in a git repository".into()))?;
    let guardian = guardian_for(job)?;
    let git = Git::new(repository, &guardian, cancel, environment(job));
    let name = if job.settings.git.worktree { git::job_branch(&job.name) } else { "HEAD".into() };
    let tip = match (&job.settings.file, &draft.record().round.evidence) {
        _ if job.settings.git.worktree => git.tip_of(&name).await?,
        // A one-liner's work is seldom committed.
        (None, Evidence { tree: Some(tree), commit: None, .. }) if git.has_tree(tree).await? => {
            Some(git.commit_of(tree).await?)
        }
        _ => git.head().await?,
    };
    let commit = tip.ok_or_else(|| Error::Refused(format!("{name} has no commit to check out yet")))?;

    let (scratch, judge) = (Scratch::new_in(&state.0)?, Judge::aside(job, draft, &guardian, cancel));
    let mut fresh = FreshCheckout::new(judge, git, scratch.path().join(format!("fresh-{:x}", fastrand::u64(..))));
    fresh.lender = workdir_of(state, draft.record(), Own);
    let check =
        judge.under_the_same_rules(false, measure_in(&mut fresh, &commit, draft.record(), Goal::Measured)).await;
    fresh.remove().await?;
    Ok(Audit { check: check??, commit })
}

/// Whether a part of `[stop]` that has a `goal` has to be met, or only to give its number.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Goal {
    Measured,
    Waived,
}

/// The first check that does not pass, or else all of them as one.
pub async fn measure_in(
    fresh: &mut FreshCheckout<'_>,
    commit: &str,
    record: &Record,
    goal_is: Goal,
) -> git::Result<Check> {
    let job = fresh.job.clone();
    let goal = job.goal() + IN_A_FRESH_CHECKOUT;
    if let Some(failure) = fresh.make(commit).await? {
        return Ok(Check::new(Verdict::Error, goal, failure));
    }
    let Measurement { mut check, gauges, .. } = fresh.hear(Trial::Job { tree: None }).await.measurement;
    let holds = |(part, it): (&Condition, &Gauge)| it.met || (part.criterion.is_goal() && check.value.is_some());
    if goal_is == Goal::Waived
        && job.settings.has_goal()
        && check.verdict == Verdict::Unmet
        && job.stop.iter().zip(&gauges).all(holds)
    {
        check.verdict = Verdict::Met;
    }
    if let Some(hidden) = &job.hidden_check
        && check.is_met()
        && fresh.breach.is_none()
    {
        let of_hidden = fresh.hear_hidden(hidden, record).await?.measurement.check;
        check = Check {
            found: format!("{}, and from the hidden check, {}", check.found, of_hidden.found).into(),
            ..of_hidden
        };
    }
    Ok(match &fresh.breach {
        Some(breach) => Check::new(Verdict::Unmet, goal, format!("that {breach}")),
        None => Check { looked_for: goal.into(), ..check },
    })
}
