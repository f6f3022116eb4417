//! The steps by which work that has passed reaches its branch and its remote.

use super::stray;
use crate::decide::pull_request::{PullRequestNews, feedback};
use crate::decide::{Observation, experiment};
use crate::engine::belongings::hooks;
use crate::engine::step::{Context, Failure, StepResult};
use crate::engine::{merge_queue, plan};
use crate::git::{self, Committed, Git, GitError, Kind, Place, Pushed, Squash};
use crate::github::body;
use crate::model::CommitId;
use crate::model::agents::Role;
use crate::model::change::{BranchCommit, Change};
use crate::model::record::LaneId::Own;
use crate::model::record::{BlockCause, Decision};
use crate::model::secrets::without_leaks;
use crate::model::text::some_of;

const ONE_COMMIT: &str = "\nThe work lands as one commit. To choose its message, make your own commits into one.";

pub async fn land(context: &Context<'_>) -> StepResult {
    let Context { job, lane, .. } = *context;
    let mut seen = Vec::new();
    if lane != Own
        && let Some(instead) = merge_queue::catch_up(context, &mut seen).await?
    {
        seen.push(instead);
        return Ok(seen);
    }
    // The task is ticked in the plan first, so that its own commit holds the tick. That is undone if no commit is made.
    let ticks = if job.settings.git.worktree { context.change().subject.task() } else { None };
    if ticks.is_some() {
        seen.extend(plan::write(context, job, ticks).await);
    }
    let outcome =
        commit(context, &mut seen).await.map_err(|failure| failure.context("finished work could not be committed"));
    if ticks.is_some() && !matches!(outcome, Ok(Observation::Landed { .. })) {
        seen.extend(plan::write(context, job, None).await);
    }
    let mut outcome = outcome?;
    if let Observation::Landed { at, .. } = &mut outcome
        && lane != Own
    {
        outcome = merge_queue::publish(context, at, &mut seen).await?.unwrap_or(outcome);
    }
    seen.push(outcome);
    Ok(seen)
}

/// In a worktree the change becomes one commit of loopctl's. In the user's checkout it commits nothing.
async fn commit(context: &Context<'_>, seen: &mut Vec<Observation>) -> Result<Observation, Failure> {
    let change = context.change();
    let (folder, reading) = match context.read_passed_tree(context.depth_to_land()).await? {
        Ok(unchanged) => unchanged,
        Err(changed) => return Ok(changed),
    };
    if let Some(finding) = context.finding_against(change, &folder, &reading).await? {
        return Ok(Observation::Finding(finding));
    }
    let folder = folder.with_hooks(hooks::for_a_step(context).await?);
    let mut at = folder.tip_for(&change.base).await?;
    if let (Place::Checkout, Some(base), Some(_)) = (&folder.place, &change.base.head, change.first_attempt)
        && *base != at.commit
        && let Committed::Refused(said) = folder.run_hook_again(base, &at).await?
    {
        return Ok(Observation::Finding(format!(
            "the pre-commit hook refuses what was committed:\n{said}\nAmend those commits."
        )));
    }
    if folder.place != Place::Checkout {
        let squash = folder.squash_for(change, &at.commit).await?;
        let message = message(context, change, squash.as_ref());
        match folder.commit(&reading, &at, squash.as_ref(), &without_leaks(&message)).await? {
            Committed::As(commit) => {
                at.commit = commit;
                let local = folder.describe_local(&reading.status.local);
                let note = format!("left out, since it stays on this machine: {}", some_of(&local, 5));
                seen.extend((!local.is_empty()).then_some(Observation::Logged(Decision::Note, note)));
            }
            Committed::Altered(paths) => return Ok(Observation::TreeChanged(paths)),
            // A formatter mends the files itself and then refuses, which needs no agent.
            Committed::Refused(said) => {
                let hint = if squash.is_some_and(|it| it.messages.len() > 1) { ONE_COMMIT } else { "" };
                let finding = Observation::Finding(format!("a git hook refused the commit:\n{said}{hint}"));
                return Ok(context.read_passed_tree(context.depth_to_land()).await?.err().unwrap_or(finding));
            }
        }
    }
    let commits = folder.git.commits_between(change.base.head.as_deref(), Some(&at.commit)).await?;
    let tree = folder.git.tree_of(&at.commit).await?;
    Ok(Observation::Landed { at, tree, commits })
}

fn message(context: &Context<'_>, change: &Change, squash: Option<&Squash>) -> String {
    let drafts = squash.map_or(&[][..], |squash| &squash.messages);
    let (name, task) = (&context.job.name, change.subject.task().and_then(|id| context.draft.board().get(id)));
    let subjects: Vec<_> = drafts.iter().filter_map(|message| message.lines().next()).collect();
    let own = match (task, drafts) {
        _ if change.experiment.is_some() => message_of_experiment(context),
        (_, [lone]) if !lone.is_empty() => return lone.clone(),
        (Some(task), _) => format!("{}\n\nTask: {}", task.title, task.id),
        // The agent's subject is in the form that the repository's hooks ask for, and says what changed.
        (None, _) => match (subjects.first(), &context.record.issue) {
            (Some(first), _) => (*first).to_owned(),
            _ if !feedback::in_hand(context.record).is_empty() => "Address the review comments".into(),
            (None, Some(_)) if context.record.round.last_landing.is_some() => "Mend the pull request's checks".into(),
            (None, Some(issue)) => body::as_title(&issue.title),
            (None, None) => format!("Finish {name}"),
        },
    };
    let title = own.lines().next().unwrap_or_default();
    let message = context.job.message_for(task.map_or(name, |task| &task.id), title).unwrap_or(own.clone());
    let (subject, rest) = message.split_once("\n\n").unwrap_or((&message, ""));
    let listed: Vec<_> = subjects.iter().map(|subject| format!("* {subject}")).collect();
    let trailers = squash.map(Squash::trailers).unwrap_or_default();
    let rest = Vec::from_iter(rest.lines().chain(trailers.iter().map(String::as_str))).join("\n");
    [subject, &listed.join("\n"), &rest].into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
}

fn message_of_experiment(Context { job, record, .. }: &Context<'_>) -> String {
    let values = experiment::values(record).map(|values| format!(": {values}")).unwrap_or_default();
    let summary = record.last(Role::Work).and_then(|attempt| attempt.summary.as_deref());
    let body = summary.map(|summary| format!("{summary}\n\n")).unwrap_or_default();
    format!("Optimise {}{values}\n\n{body}Attempt: {}", job.name, record.attempts_ever())
}

pub async fn push(context: &Context<'_>, owed: &BranchCommit) -> StepResult {
    let folder = context.work_folder();
    let git = match folder {
        Some(folder) => folder.git,
        None => context.users_checkout()?,
    };
    let git = git.with_hooks(hooks::for_a_step(context).await?);
    let not_delivered = |error: GitError| {
        let error = error.context("finished work could not be delivered");
        match error.kind {
            Kind::NeedsPerson => Failure::needs_person(BlockCause::Push, error.message),
            _ => error.into(),
        }
    };
    // A person may have amended the commit, as to take a secret out of it, or merged the remote's commits.
    let moved_to = git.tip_of(&owed.branch).await?.filter(|tip| *tip != owed.commit);
    let mut common = Some(owed.commit.clone());
    if let Some(tip) = &moved_to {
        stray::refuse_a_rewritten_branch(context, &git, &owed.branch).await?;
        common = git.merge_base(&owed.commit, tip).await?;
    }
    if common.as_ref() == Some(&owed.commit) {
        match git.push(owed).await.map_err(not_delivered)? {
            Pushed::To(remote) => return Ok(vec![Observation::Pushed { pushed: owed.clone(), remote }]),
            Pushed::Behind(error) if moved_to.is_none() => {
                let tip = pushed_on_top(context, &git, &owed.branch).await?.ok_or_else(|| not_delivered(error))?;
                return Ok(vec![Observation::PullRequest(PullRequestNews::Moved(owed.branch.clone(), tip))]);
            }
            Pushed::Behind(_) => {}
        }
    }
    Ok(vec![Observation::PushOvertaken { owed: owed.clone(), common }])
}

/// The remote's tip, if someone has added to the job's pull request.
async fn pushed_on_top(context: &Context<'_>, git: &Git<'_>, branch: &str) -> git::Result<Option<CommitId>> {
    let Some(known) = context.record.round.pull_request.opened() else { return Ok(None) };
    let Some(tip) = git.fetch_own(branch).await? else { return Ok(None) };
    Ok(git.is_ancestor(&known.commit, &tip).await?.then_some(tip))
}
