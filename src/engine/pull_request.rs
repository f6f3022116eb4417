//! The steps that open a job's pull request, keep its body current, and ask for its checks.

use crate::decide::pull_request::{PullRequestNews as News, pushed_commit};
use crate::decide::{Observation, Remedy, StepFailure};
use crate::engine::host::work_folder::environment;
use crate::engine::step::{Context, Failure, StepResult};
use crate::git::{self, Depth};
use crate::github::{self, CheckResults, Gh, Pull, body};
use crate::model::CommitId;
use crate::model::pull_request::Destination;
use crate::model::record::BlockCause;
use crate::model::secrets::redact;

impl From<github::Error> for Failure {
    fn from(error: github::Error) -> Self {
        match error {
            github::Error::NotFound(reason) | github::Error::NeedsPerson(reason) => needs_person(reason),
            github::Error::Passing(reason) => Self::passing(reason),
            github::Error::RateLimited { until } => Self::Step(StepFailure {
                remedy: Remedy::NotBefore(until),
                reason: "GitHub's rate limit is reached".into(),
            }),
        }
    }
}

fn needs_person(reason: String) -> Failure {
    Failure::needs_person(BlockCause::PullRequest, reason)
}

fn gh<'a>(context: &Context<'a>) -> Gh<'a> {
    let Context { guardian, cancel, job, .. } = *context;
    Gh { guardian, cancel, folder: &job.settings.workdir, env: environment(job) }
}

/// `decide` names the later steps only once these are known.
fn destination_and_commit<'a>(context: &Context<'a>) -> (&'a Destination, &'a CommitId) {
    context
        .record
        .round
        .pull_request
        .destination()
        .zip(pushed_commit(context.record))
        .expect("a commit has been pushed")
}

/// The pull request goes to the branch that the user has checked out, if the remote has that.
pub async fn find_destination(context: &Context<'_>) -> StepResult {
    let (git, branch) = (context.users_checkout()?, git::job_branch(&context.job.name));
    let (address, base) = git.remote_for(&branch).await?;
    Ok(vec![Observation::Destination(gh(context).destination(&branch, &address, base).await?)])
}

/// Opens the pull request or updates its body. It looks for an existing one first, so that a crash just after opening
/// one cannot lead to a second.
pub async fn describe(context: &Context<'_>) -> StepResult {
    let (gh, record, (to, commit)) = (gh(context), context.record, destination_and_commit(context));
    let body_over = |present: &str| body::write(present, record, context.draft.board(), commit);
    let known = match record.round.pull_request.opened() {
        Some(known) => Some(gh.pull(to, known.number).await?),
        None => gh.find_pull(to, &body::mark(record)).await?,
    };
    let pull = match known {
        Some(pull) if !pull.is_open() => return ended(context, pull, commit).await,
        Some(pull) => {
            gh.describe_pull(to, pull.number, &body_over(pull.body.as_deref().unwrap_or_default())).await?;
            pull
        }
        None => gh.open_pull(to, &title(context), &body_over("")).await?,
    };
    Ok(vec![Observation::PullRequest(News::Described {
        number: pull.number,
        url: pull.html_url,
        commit: commit.clone(),
    })])
}

/// A repository that lints its commit messages usually lints the titles of pull requests too.
fn title(Context { job, .. }: &Context<'_>) -> String {
    let title = format!("Finish {}", job.name);
    let message = job.message_for(&job.name, &title).unwrap_or(title);
    redact(message.lines().next().unwrap_or_default()).into_owned()
}

async fn ended(context: &Context<'_>, pull: Pull, commit: &CommitId) -> StepResult {
    if !pull.is_merged() {
        return Err(needs_person(format!("someone has closed {}; reopen it there to go on", pull.html_url)));
    }
    let branch = git::job_branch(&context.job.name);
    let has_all = context.users_checkout()?.remote_commit_holds(&branch, &pull.head.sha, commit).await?;
    let merged = News::Merged { number: pull.number, url: pull.html_url, commit: commit.to_owned(), has_all };
    Ok(vec![Observation::PullRequest(merged)])
}

pub async fn ask_for_checks(context: &Context<'_>) -> StepResult {
    let (gh, (to, commit)) = (gh(context), destination_and_commit(context));
    let Some(known) = context.record.round.pull_request.opened() else { return describe(context).await };
    let pull = gh.pull(to, known.number).await?;
    if !pull.is_open() {
        return ended(context, pull, commit).await;
    }
    let (git, head) = (context.users_checkout()?, &pull.head.sha);
    if **head != **commit && !git.remote_commit_holds(&git::job_branch(&context.job.name), head, commit).await? {
        // GitHub takes a moment to show a push.
        if git.is_ancestor(head, commit).await? {
            return Ok(vec![Observation::PullRequest(News::Running(1))]);
        }
        let url = &pull.html_url;
        return Err(needs_person(format!(
            "someone has pushed over {url}, which no longer has {commit:.12}; put that back"
        )));
    }
    let folder = async || Ok::<_, Failure>(Box::new(context.read_folder(Depth::Routine).await?.state()));
    let had_failed = &context.record.round.failed_checks;
    let results = gh.checks(to, commit).await?;
    let ran = if let CheckResults::Passed(_, names) = &results { &names[..] } else { &[] };
    let gone: Vec<_> = had_failed.iter().filter(|name| !ran.contains(name)).cloned().collect();
    let news = match results {
        CheckResults::Failed(findings, names) => News::Failed { findings, names, folder: folder().await? },
        CheckResults::Running(checks) => News::Running(checks),
        // GitHub starts no workflow for a pull request with conflicts, so a lack of failed checks would prove nothing.
        _ if pull.mergeable == Some(false) && pull.head.sha == **commit => {
            let (url, base) = (&pull.html_url, &to.base);
            return Err(needs_person(format!(
                "{url} conflicts with {base}; merge that into the job's branch in its worktree"
            )));
        }
        CheckResults::None => News::NoChecks,
        CheckResults::Passed(checks, _) => News::Passed(checks),
    };
    let is_green = matches!(news, News::NoChecks | News::Passed(_));
    let gone = if is_green && !gone.is_empty() { Some(News::Gone(gone, folder().await?)) } else { None };
    Ok([news].into_iter().chain(gone).map(Observation::PullRequest).collect())
}
