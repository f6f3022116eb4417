//! The steps that open a job's pull request, keep its body current, follow it, and reply to its reviewers.

use crate::decide::pull_request::green::{Colour, colour_of};
use crate::decide::pull_request::{PullRequestNews as News, gone_checks, pushed_commit};
use crate::decide::{Observation, Remedy, StepFailure};
use crate::engine::host::now;
use crate::engine::host::work_folder::environment;
use crate::engine::step::{Context, Failure, StepResult};
use crate::git::{self, ChangedFile, Depth};
use crate::github::body::{self, Description};
use crate::github::{self, Gh, Pull};
use crate::model::CommitId;
use crate::model::agents::Prompt;
use crate::model::pull_request::{CheckState, Destination, Feedback, FeedbackStage, PullRequest};
use crate::model::record::{BlockCause, Decision};
use crate::model::text::{count, one_line, some_of};

impl From<github::Error> for Failure {
    fn from(error: github::Error) -> Self {
        let reason = error.to_string();
        match error {
            github::Error::NotFound(_) | github::Error::Forbidden(_) | github::Error::NeedsPerson(_) => {
                needs_person(reason)
            }
            github::Error::Passing(_) => Self::passing(reason),
            github::Error::RateLimited { until } => {
                Self::Step(StepFailure { remedy: Remedy::NotBefore(until), reason })
            }
        }
    }
}

fn needs_person(reason: String) -> Failure {
    Failure::needs_person(BlockCause::PullRequest, reason)
}

pub(super) fn gh<'a>(context: &Context<'a>) -> Gh<'a> {
    let Context { guardian, cancel, job, folder, .. } = *context;
    Gh { guardian, cancel, folder: &job.settings.workdir, env: environment(job), answers: folder.github_answers() }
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

/// The pull request goes to the branch that the user has checked out, if the remote has that. A labelled issue's goes
/// to the default branch.
pub async fn find_destination(context: &Context<'_>) -> StepResult {
    let (gh, record) = (gh(context), context.record);
    let (git, branch) = (context.users_checkout()?, git::job_branch(&context.job.name));
    let (address, current) = git.remote_for(&branch).await?;
    let is_labelled = record.settings.is_a_template() || record.issue.as_ref().is_some_and(|it| it.label.is_some());
    let mut to = gh.destination(&branch, &address, current.filter(|_| !is_labelled)).await?;
    let warning = gh.check_permissions(&to, record.settings.issue_number()).await?;
    git.try_pushing(&branch).await.map_err(|error| error.context("the work could not be pushed"))?;
    to.base_commit = git.fetch_base(&to, &branch).await?;
    let warning = warning.map(|words| Observation::Logged(Decision::Note, words.into()));
    Ok([Observation::Destination(to)].into_iter().chain(warning).collect())
}

/// Opens the pull request or updates its body. It looks for an existing one first, so that a crash just after opening
/// one cannot lead to a second.
pub async fn describe(context: &Context<'_>) -> StepResult {
    let (gh, record, (to, commit)) = (gh(context), context.record, destination_and_commit(context));
    let known = match record.round.pull_request.opened() {
        Some(known) => Some(gh.pull(to, known.number).await?),
        None => gh.find_pull(to, &body::mark(record)).await?,
    };
    let description = description(context, to, commit).await?;
    let pull = match known {
        Some(pull) if !pull.is_open() => return ended(context, pull, commit).await,
        Some(pull) => {
            let (title, body) = description.over(&pull.title, pull.body.as_deref().unwrap_or_default());
            gh.describe_pull(to, pull.number, &title, &body).await?;
            pull
        }
        None => {
            let (title, body) = description.over("", "");
            gh.open_pull(to, &title, &body).await?
        }
    };
    Ok(vec![Observation::PullRequest(News::Described {
        number: pull.number,
        url: pull.html_url,
        commit: commit.clone(),
    })])
}

async fn description<'a>(context: &Context<'a>, to: &Destination, commit: &'a str) -> Result<Description<'a>, Failure> {
    let Context { record, draft, .. } = *context;
    let (git, mut files, mut commits) = (context.users_checkout()?, Vec::new(), Vec::new());
    // Someone may have merged a newer base into the branch, whose files are not the job's.
    let base = match git.fetch_base(to, &git::job_branch(&record.name)).await? {
        None => git.head().await?,
        fetched => fetched,
    };
    if let Some((folder, base)) = context.work_folder().zip(base)
        && let Some(start) = git.merge_base(&base, commit).await?
    {
        files = folder.changed_files(&start, commit).await?;
        commits = git.commits_between(Some(&start), Some(commit)).await?;
    }
    files.sort_by_key(|file| {
        std::cmp::Reverse(file.lines_added.zip(file.lines_removed).map(|(plus, minus)| plus + minus))
    });
    let subjects = Vec::from_iter(commits.iter().filter_map(|line| Some(line.split_once(' ')?.1)));
    let title = title(context, &subjects, &files);
    let size = |file: &ChangedFile| match file.lines_added.zip(file.lines_removed) {
        Some((plus, minus)) => format!("{}, +{plus} -{minus}", file.change),
        None => file.change.to_owned(),
    };
    let files = files.iter().map(|file| (file.path.clone(), size(file))).collect();
    Ok(Description { record, board: draft.board(), commit, title, files })
}

/// A repository that lints its commit messages usually lints the titles of pull requests too.
fn title(Context { job, record, draft, .. }: &Context<'_>, subjects: &[&str], files: &[ChangedFile]) -> String {
    let tasks = Vec::from_iter(draft.board().finished().map(|task| &task.title));
    let paths = some_of(&Vec::from_iter(files.iter().map(|file| &file.path)), 2);
    let words = match (&record.issue, &tasks[..], subjects, &job.agent.prompt) {
        (Some(issue), ..) => issue.title.to_string(),
        (_, [task], ..) => task.to_string(),
        (_, [task, rest @ ..], ..) => format!("{}, and {}", one_line(task, 80), count(rest.len(), "more task")),
        (_, _, [subject], _) if !subject.contains(&format!("Finish {}", job.name)) => return body::as_title(subject),
        (_, _, _, Some(Prompt::Text(prompt)))
            if let Some(line) = prompt.lines().find(|line| !line.trim().is_empty()) =>
        {
            format!("{} ({paths})", one_line(line.trim_start_matches(['#', ' ']).trim_end_matches('.'), 80))
        }
        _ => format!("Change {paths}"),
    };
    let message = job.message_for(&job.name, &words).unwrap_or(words);
    body::as_title(message.lines().next().unwrap_or_default())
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

pub async fn reply(context: &Context<'_>) -> StepResult {
    let (gh, round, (to, _)) = (gh(context), &context.record.round, destination_and_commit(context));
    if let (Some(known), Some(Feedback { comments, stage: FeedbackStage::Landed(commit) })) =
        (round.pull_request.opened(), &round.feedback)
    {
        gh.reply(to, &gh.pull(to, known.number).await?, comments, commit.as_ref()).await?;
    }
    Ok(vec![Observation::PullRequest(News::Replied)])
}

pub async fn ask(context: &Context<'_>) -> StepResult {
    let (gh, (to, commit)) = (gh(context), destination_and_commit(context));
    let Some(known) = context.record.round.pull_request.opened() else { return describe(context).await };
    let pull = gh.pull(to, known.number).await?;
    if !pull.is_open() {
        return ended(context, pull, commit).await;
    }
    let (git, head, branch) = (context.users_checkout()?, &pull.head.sha, git::job_branch(&context.job.name));
    let is_ours = **head == **commit;
    let news = if !is_ours && !git.remote_commit_holds(&branch, head, commit).await? {
        if !git.is_ancestor(head, commit).await? {
            let url = &pull.html_url;
            return Err(needs_person(format!(
                "someone has pushed over {url}, which no longer has {commit:.12}; put that back"
            )));
        }
        News::Pending("GitHub has yet to show the push".into())
    } else if !known.unasked.is_empty() {
        let mut names = Vec::new();
        for earlier in &known.unasked {
            names.extend(gh.checks(to, earlier).await?.report().names(CheckState::Failed));
        }
        News::FailedEarlier(names)
    } else {
        match news_of(context, known, &pull).await? {
            // Work that left out what someone has pushed on top could not be pushed itself.
            News::Moved(..) | News::Comments(_) | News::Failed { .. } if !is_ours => {
                let tip = git.fetch_own(&branch).await?.unwrap_or(head.as_str().into());
                News::Moved(branch, tip)
            }
            news => news,
        }
    };
    Ok(vec![Observation::PullRequest(news)])
}

async fn news_of(context: &Context<'_>, known: &PullRequest, pull: &Pull) -> Result<News, Failure> {
    let (gh, record, (to, _)) = (gh(context), context.record, destination_and_commit(context));
    // GitHub starts no workflow for a pull request with conflicts, so its checks would prove nothing.
    if pull.mergeable == Some(false) {
        let git = context.users_checkout()?;
        return match git.fetch_base(to, &git::job_branch(&record.name)).await? {
            Some(tip) if git.is_ancestor(&tip, &pull.head.sha).await? => {
                Ok(News::Pending(format!("GitHub still says that it conflicts with {}", to.base)))
            }
            Some(tip) => Ok(News::Moved(to.base.clone(), tip)),
            None => {
                Err(needs_person(format!("{} conflicts with {}, which no remote here has", pull.html_url, to.base)))
            }
        };
    }
    if record.settings.git.until_merged {
        // GitHub may not list the latest replies yet.
        let latest = Vec::from_iter(record.round.feedback.iter().flat_map(|it| &it.comments).map(|it| &*it.key));
        let comments = gh.new_comments(to, pull, &latest).await?;
        if !comments.is_empty() {
            return Ok(News::Comments(comments));
        }
    }
    let (checks, required) = (gh.checks(to, &pull.head.sha).await?, gh.required_checks(to).await?);
    let (report, folder) =
        (checks.report(), async || Ok::<_, Failure>(Box::new(context.read_folder(Depth::Routine).await?.state())));
    Ok(match colour_of(&report, &required, pull.mergeable, known, now()) {
        Colour::Red => News::Failed {
            findings: gh.findings(to, &checks).await,
            names: report.names(CheckState::Failed),
            folder: folder().await?,
        },
        Colour::Lost(names) => {
            let what =
                format!("the check {} was cancelled or lost, and could not be started again", some_of(&names, 5));
            News::Reruns(gh.rerun(to, &checks, &names).await.map_err(|error| Failure::from(error).context(&what))?)
        }
        Colour::NeedsPerson(reason) => return Err(needs_person(format!("{}: {reason}", pull.html_url))),
        Colour::Pending(what) => News::Pending(what),
        Colour::Green if gone_checks(record, &report).is_empty() => News::Green(report, None),
        Colour::Green => News::Green(report, Some(folder().await?)),
    })
}
