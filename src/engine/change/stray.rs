//! Handles edits and commits that a person has made between two changes, so that the job's branch still holds all the
//! work that the job rests on.

use crate::decide::Opening;
use crate::engine::step::tree::Contents;
use crate::engine::step::{Context, Failure};
use crate::git::{Git, Place};
use crate::model::change::{FolderState, Purpose, Subject};
use crate::model::record::BlockCause;

/// A change for what the job's condition rests on, and its branch or its remote still lacks.
/// `None` when nothing is lacking.
pub async fn undelivered(context: &Context<'_>, contents: &Contents<'_>) -> Result<Option<Opening>, Failure> {
    let Contents::InGit(folder, reading) = contents else { return Ok(None) };
    let landed = context.record.round.last_landing.as_ref().map(|landing| &landing.at);
    let branch = match &folder.place {
        Place::Worktree { branch } => branch,
        // In the user's checkout, only a branch on which the job has landed work is the job's to push.
        Place::Checkout => match landed.filter(|at| reading.status.branch.as_ref() == Some(&at.branch)) {
            Some(at) => &at.branch,
            None => return Ok(None),
        },
    };
    let Some(tip) = folder.git.tip_of(branch).await? else { return Ok(None) };
    let has_moved = landed.is_none_or(|at| at.commit != tip);
    let is_unpushed = context.job.settings.git.push && has_moved && !folder.git.is_on_a_remote(&tip).await?;
    let is_uncommitted = folder.place != Place::Checkout && folder.differs_from(&tip, reading).await?;
    if !is_unpushed && !is_uncommitted {
        return Ok(None);
    }
    let accepted = match landed {
        Some(at) if is_unpushed => folder.git.merge_base(&at.commit, &tip).await?,
        _ => Some(tip),
    };
    let has_new_work = match &accepted {
        Some(commit) => !folder.changed_paths(commit, reading.everything()).await?.is_empty(),
        None => true,
    };
    let purpose = if has_new_work { Purpose::Work } else { Purpose::Delivery };
    Ok(Some(Opening { subject: Subject::Job, purpose, base: FolderState::at_commit(branch, accepted), verify: None }))
}

/// A done task is not verified again, so it must not vanish from the branch unnoticed.
/// While a change is under way, its own check sends a rewritten branch back to the agent.
pub async fn refuse_a_rewritten_branch(context: &Context<'_>, git: &Git<'_>, branch: &str) -> Result<(), Failure> {
    let record = context.record;
    let Some(landing) = record.round.last_landing.as_ref().zip(record.settings.plan).map(|(landing, _)| landing) else {
        return Ok(());
    };
    let (commit, subject) = (&landing.at.commit, &landing.subject);
    let base =
        record.change(context.lane).filter(|change| change.first_attempt.is_some()).and_then(|it| it.base.head.clone());
    let reason = if landing.at.branch != branch {
        format!("the work folder is on {branch}, but {subject} landed on {}", landing.at.branch)
    } else if !git.is_ancestor(commit, base.as_deref().unwrap_or(&format!("refs/heads/{branch}"))).await? {
        format!("{branch} no longer has the commit {commit:.12}, with which {subject} landed")
    } else {
        return Ok(());
    };
    Err(Failure::needs_person(BlockCause::BranchRewritten, reason))
}
