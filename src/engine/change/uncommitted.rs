//! People forget to commit the failing test that a job is meant to make pass, and a worktree starts from a commit.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::decide::Observation;
use crate::decide::doubts::edits::renames::Renames;
use crate::decide::doubts::edits::{Edited, demands};
use crate::engine::judge::checkout::Without;
use crate::engine::step::{Context, Failure};
use crate::git::{self, Git};
use crate::model::agents::Prompt;
use crate::model::job::Job;
use crate::model::judge::{Measurement, Verdict, conventions};
use crate::model::record::Decision;
use crate::model::text::some_paths;

/// What the user has not committed, less the files that loopctl reads from their checkout.
async fn paths(job: &Job, checkout: &Git<'_>) -> git::Result<Vec<PathBuf>> {
    let settings = &job.settings;
    let plan = job.tasks.as_ref().map(|tasks| settings.workdir.join(&tasks.plan));
    let prompts =
        job.agents().filter_map(|(_, it)| if let Some(Prompt::File(file)) = &it.prompt { Some(file) } else { None });
    let read_in_place = Vec::from_iter(settings.file.iter().chain(&settings.env_file).chain(&plan).chain(prompts));
    let mut paths = checkout.edited_or_new().await?;
    paths.retain(|path| !read_in_place.iter().any(|own| checkout.repository.top.join(path).starts_with(own)));
    Ok(paths)
}

pub async fn note(job: &Job, checkout: &Git<'_>) -> git::Result<Option<Observation>> {
    let paths = paths(job, checkout).await?;
    let note =
        format!("the worktree starts from a commit, so it lacks what you have not committed: {}", some_paths(&paths));
    Ok((!paths.is_empty()).then_some(Observation::Logged(Decision::Note, note)))
}

/// Why a job cannot start: its worktree lacks files of the user's, with which the check would demand more than it
/// has in `measurement`.
pub async fn refusal(context: &Context<'_>, measurement: &Measurement) -> Result<Option<String>, Failure> {
    let Context { job, record, .. } = *context;
    let is_unbegun = record.round.attempts == 0 && record.round.last_landing.is_none() && !record.has_changes();
    let is_the_users_own = job.tasks.is_none() && record.issue.is_none() && !job.settings.standing;
    let (Some(folder), true) = (context.work_folder(), job.settings.git.worktree && is_unbegun && is_the_users_own)
    else {
        return Ok(None);
    };
    let users = context.users_checkout()?;
    let all = paths(job, &users).await?;
    // Beside a job that has work to do, the user may well have code of their own that is half done.
    let is_weighed = |path: &&PathBuf| measurement.check.is_met() || conventions::is_a_test(&path.to_string_lossy());
    let paths = Vec::from_iter(all.iter().filter(is_weighed).cloned());
    let (Some(head), false) = (users.head().await?, paths.is_empty()) else { return Ok(None) };
    if folder.git.head().await?.as_ref() != Some(&head) {
        return Ok(None);
    }
    let (mut checkout, top) = (context.judges_checkout(&folder).await?, &users.repository.top);
    let parts = Vec::from_iter(job.stop.iter().filter(|it| it.is_a_command() && it.pending_exit.is_none()).cloned());
    let mut run_with = async |paths: &[PathBuf]| {
        checkout.hold(&head, Without::Nothing).await?;
        checkout.lay_over(top, paths).await?;
        Ok::<_, Failure>(checkout.run(&parts, None).await)
    };
    let mut runs = run_with(&paths).await?;
    if runs.iter().all(|run| run.check.verdict != Verdict::Unmet) {
        return Ok(None);
    }
    // Only a run in the same place can be compared, since some checks fail in the judge's checkout whatever it holds.
    let without = run_with(&[]).await?;
    let read = |top: &Path, path: &Path| crate::files::read_text(&top.join(path), 1).ok();
    let taken_back = Vec::from_iter(paths.iter().map(|path| Edited {
        path: path.to_string_lossy().into(),
        old: read(top, path),
        new: read(&folder.git.repository.top, path),
    }));
    let first_demand = |runs: &[Measurement]| {
        runs.iter().zip(&without).position(|(with, without)| demands_more(with, without, &taken_back))
    };
    // The tests may be those of code that is not committed either, and pass with it.
    if first_demand(&runs).is_some() && all != paths {
        let with_all = run_with(&all).await?;
        if !with_all.iter().any(|run| demands::did_not_load(&run.evidence)) {
            runs = with_all;
        }
    }
    Ok(first_demand(&runs).map(|part| {
        format!(
            "that the check demands more with {}, which you have not committed ({}), and the job's worktree starts from \
             your last commit; commit that, or stash it, and run this again",
            some_paths(&all),
            runs[part].check.found
        )
    }))
}

/// `taken_back` leads from the user's files to the committed ones.
fn demands_more(with: &Measurement, without: &Measurement, taken_back: &[Edited]) -> bool {
    let failing = |run: &Measurement| BTreeSet::from_iter(run.gauges[0].failing.clone().unwrap_or_default());
    let (failed_anyway, no_renames) = (failing(without), Renames::in_code(&[]));
    let is_the_users = |name: &String| !failed_anyway.contains(name) || !no_renames.explain_one(taken_back, name);
    with.check.verdict == Verdict::Unmet && (without.check.is_met() || failing(with).iter().any(is_the_users))
}
