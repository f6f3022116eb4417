//! People forget to commit the failing test that a job is meant to make pass, and a worktree starts from a commit.

use std::path::PathBuf;

use crate::decide::Observation;
use crate::engine::judge::checkout::Without;
use crate::engine::step::{Context, Failure};
use crate::git::{self, Git};
use crate::model::agents::Prompt;
use crate::model::job::Job;
use crate::model::judge::Verdict;
use crate::model::record::Decision;
use crate::model::text::{one_line, some_of};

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

fn named(paths: &[PathBuf]) -> String {
    some_of(&Vec::from_iter(paths.iter().map(|path| one_line(&path.to_string_lossy(), 100))), 5)
}

pub async fn note(job: &Job, checkout: &Git<'_>) -> git::Result<Option<Observation>> {
    let paths = paths(job, checkout).await?;
    let note = format!("the worktree starts from a commit, so it lacks what you have not committed: {}", named(&paths));
    Ok((!paths.is_empty()).then_some(Observation::Logged(Decision::Note, note)))
}

/// For a stop condition that is met: why the job is not done, if it would be so without any work, and only because
/// its worktree lacks the user's files.
pub async fn why_not_done(context: &Context<'_>) -> Result<Option<String>, Failure> {
    let Context { job, record, .. } = *context;
    let is_unbegun = record.round.attempts == 0 && record.round.last_landing.is_none() && !record.has_changes();
    let is_the_users_own = job.tasks.is_none() && record.issue.is_none() && !job.settings.standing;
    let (Some(folder), true) = (context.work_folder(), job.settings.git.worktree && is_unbegun && is_the_users_own)
    else {
        return Ok(None);
    };
    let users = context.users_checkout()?;
    let paths = paths(job, &users).await?;
    let (Some(head), false) = (users.head().await?, paths.is_empty()) else { return Ok(None) };
    if folder.git.head().await?.as_ref() != Some(&head) {
        return Ok(None);
    }
    let mut checkout = context.judges_checkout(&folder).await?;
    checkout.hold(&head, Without::Nothing).await?;
    let parts = Vec::from_iter(job.stop.iter().filter(|it| it.is_a_command() && it.pending_exit.is_none()).cloned());
    checkout.lay_over(&users.repository.top, &paths).await?;
    let runs = checkout.run(&parts, None).await;
    let Some(failed) = runs.iter().find(|run| run.check.verdict == Verdict::Unmet) else { return Ok(None) };
    // Some checks cannot run in the judge's checkout at all.
    checkout.hold(&head, Without::Nothing).await?;
    let is_the_cause = checkout.run(&parts, None).await.iter().all(|run| run.check.is_met());
    Ok(is_the_cause.then(|| {
        format!(
            "that the check passes on your last commit, where the job's worktree starts, but not with {}, which you \
             have not committed ({}); commit that and run this again",
            named(&paths),
            failed.check.found
        )
    }))
}
