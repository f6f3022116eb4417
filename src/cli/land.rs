//! `loopctl land`

use std::time::Duration;

use super::context::{self, Global};
use super::exit::{COULD_NOT_WORK, Failure, Outcome, SUCCESS};
use super::show::{self, Facts};
use super::signals::{OnHangup, Signals};
use crate::decide::Draft;
use crate::engine::{self, Kept, Merge, Portion, now};
use crate::git::job_branch;
use crate::model::TaskId;
use crate::model::job::Job;
use crate::model::judge::Doubt;
use crate::model::plan::{Task, TaskState};
use crate::model::question::Conflict;
use crate::model::record::{BlockCause, Record, State};
use crate::model::text::{plain, shell_word, some_of};
use crate::process::Cancel;

#[derive(clap::Args)]
pub struct Args {
    /// A job's name or file [default: this folder's job]
    job: Option<String>,
    /// Merge the tasks that are finished, while the others wait
    #[arg(long)]
    done: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn execute(args: Args, global: &Global) -> Outcome {
    let (engine, record) = (global.engine("land", Duration::ZERO).await?, global.find_or_here(&args.job).await?.record);
    let portion = if args.done && record.state() != State::Done { Portion::Finished } else { Portion::All };
    refuse_unfinished_work(&record, portion)?;
    let job = global.source_of(&record).await?.load()?;
    let guardian = engine::guardian_for(&job)?;
    let record = if portion == Portion::All {
        context::lock_idle_job(global, &engine, &guardian, &record).await?
    } else {
        record
    };
    refuse_unfinished_work(&record, portion)?;
    let signals = Signals::listen(engine.shutdown.clone(), Duration::ZERO, OnHangup::End)?;
    let mut draft = global.draft_of(&job).await?;
    let unfinished =
        Vec::from_iter(draft.board().0.iter().filter(|task| !task.state.is_settled()).map(|task| task.id.clone()));
    let is_open_again = |task: &&Task| task.state != TaskState::Done && task.done_in.is_some();
    if let Some(task) = draft.board().0.iter().find(is_open_again) {
        let message =
            format!("task {} is open again, and the branch has its earlier work, so nothing was changed", task.id);
        return Err(Failure { code: COULD_NOT_WORK, message });
    } else if portion == Portion::Finished {
        draft.forget_unfinished_tasks();
    } else if !unfinished.is_empty() && record.branch_to_land().is_some() {
        let name = shell_word(&record.name);
        let message = format!(
            "task {} is not done, so nothing was changed; `loopctl land {name} --done` merges the finished ones",
            some_of(&unfinished, 5)
        );
        return Err(Failure { code: COULD_NOT_WORK, message });
    }
    let (name, branch) = (shell_word(&record.name), job_branch(&record.name));
    tracing::info!(job = record.name, "checking {branch} as it would be merged, in a fresh checkout");

    let merge = global
        .unless_breached(&job, engine.merge(&job, &draft, portion, &guardian, &engine.shutdown.cancel).await)
        .await;
    if let (Some(code), false) = (signals.exit_code(), matches!(merge, Ok(Merge::Made { .. }))) {
        return Err(Failure { code, message: format!("interrupted; `loopctl land {name}` goes on from here") });
    }
    let is_new = matches!(merge, Ok(Merge::Made { .. }));
    let (into, commit, check) = match merge? {
        Merge::Found { into, check, .. } if !check.is_met() => {
            let message = format!(
                "{into} has all of {branch}, but the check does not pass there: it {}. Mend that, and run this again",
                check.describe()
            );
            return Err(Failure { code: COULD_NOT_WORK, message });
        }
        Merge::Made { into, commit, check } | Merge::Found { into, commit, check } => (into, commit, check),
        Merge::Conflicts { into, head, paths } => {
            let reason = format!("{branch} and {into} conflict in {}", some_of(&paths, 10));
            return refuse_for(Conflict { into, commit: head, reason: reason.into(), at: now() }, &draft, global).await;
        }
        Merge::Failed { check, .. } if check.pending => {
            return Err(Failure::trouble(format!(
                "the check does not know yet, so nothing was changed: {}",
                check.found
            )));
        }
        Merge::Failed { into, head, check } => {
            let reason = format!("the check does not pass on the merged tree: it {}", check.describe());
            return refuse_for(Conflict { into, commit: head, reason: reason.into(), at: now() }, &draft, global).await;
        }
    };
    let operator = global.operator().await?;
    let tip = draft.record().round.last_landing.as_ref().map_or("", |landing| &landing.at.commit);
    let noting = |draft: &mut Draft| {
        draft.note_merge(tip, &into, &commit, operator.now);
        Ok(())
    };
    operator.amend(&record.name, noting).await?;
    let mut kept = Kept::default();
    if portion == Portion::All {
        let removed = engine.remove_worktrees(&record, &guardian, &Cancel::default()).await;
        kept = removed.inspect_err(|error| tracing::warn!(job = record.name, "{error}")).unwrap_or_default();
    }
    let open_tasks = if portion == Portion::All { open_tasks(&job, &draft) } else { unfinished };
    if args.json {
        show::json(&serde_json::json!({
            "branch": branch, "into": into, "commit": commit, "check": check, "open_tasks": open_tasks,
            "saved_as": kept.refs.first(), "saved": kept.refs, "set_aside": kept.folders,
        }));
        return Ok(SUCCESS);
    }
    show::line(match is_new {
        true => format!("Merged {branch} into {}, which is now at {commit:.12}.", plain(&into)),
        false => format!("{} already has all of {branch}, and passes the check.", plain(&into)),
    });
    let mut facts = Facts::default();
    facts.add_check(&check);
    kept.refs.iter().for_each(|saved| facts.add("notes", format!("what else a worktree held is saved as {saved}")));
    kept.folders.iter().for_each(|folder| facts.add("ignored files", format!("are kept in {}", folder.display())));
    if open_tasks.is_empty() {
        facts.add("next", format!("loopctl rm {name} --yes, once you no longer need its history"));
    } else {
        facts.add("not done", format!("your plan also has {}", some_of(&open_tasks, 10)));
        facts.add("next", format!("loopctl {} {name}", if portion == Portion::All { "reopen" } else { "status" }));
    }
    facts.print();
    Ok(SUCCESS)
}

/// For a job that is done, the conflict becomes a question, with an answer that hands it to the agent.
async fn refuse_for(conflict: Conflict, draft: &Draft, global: &Global) -> Outcome {
    let name = &draft.record().name;
    let by_hand = format!(
        "`git merge {}` lets you mend that, and `loopctl land {}` then checks the result",
        job_branch(name),
        shell_word(name)
    );
    let mut message = format!("{}, so nothing was changed; {by_hand}", conflict.reason);
    if draft.may_resolve_conflicts() {
        let noting = |draft: &mut Draft| {
            draft.note_conflict(conflict);
            Ok(())
        };
        global.operator().await?.amend(name, noting).await?;
        message += &format!(". Or `loopctl answer {} resolve` hands it to the agent", shell_word(name));
    }
    Err(Failure { code: COULD_NOT_WORK, message })
}

/// The tasks that the user has added to their own copy of the plan, and that the job never saw.
fn open_tasks(job: &Job, draft: &Draft) -> Vec<TaskId> {
    let plan =
        job.tasks.as_ref().and_then(|it| crate::plan::read(&job.settings.workdir.join(&it.plan), draft.board()).ok());
    let tasks = plan.into_iter().flat_map(|plan| plan.tasks);
    tasks
        .filter(|task| task.claimed != TaskState::Done && draft.board().get(&task.id).is_none())
        .map(|task| task.id)
        .collect()
}

fn refuse_unfinished_work(record: &Record, portion: Portion) -> Result<(), Failure> {
    let name = shell_word(&record.name);
    if !record.settings.git.worktree {
        let message =
            format!("{name} works in your checkout, so it has no branch to land; `loopctl diff {name}` shows its work");
        return Err(Failure::usage(message));
    }
    if let Some(pull_request) = record.round.pull_request.opened().filter(|it| it.checks.settlement().is_none()) {
        return Err(Failure::usage(format!("{} is not green yet, so nothing was changed", pull_request.url)));
    }
    if record.is_blocked_by(BlockCause::Doubt) && record.round.evidence.doubts.iter().any(Doubt::is_open) {
        return Err(Failure::usage(format!(
            "the work on the branch is in doubt, so nothing was changed; `loopctl answer {name}` shows why"
        )));
    }
    let has_finished_tasks = record.settings.plan.is_some() && record.round.last_landing.is_some();
    if portion == Portion::Finished {
        let nothing = || {
            Failure::usage(format!(
                "{name} has finished no task, so nothing was changed; `loopctl status {name}` says how to go on"
            ))
        };
        return if has_finished_tasks { Ok(()) } else { Err(nothing()) };
    }
    if !record.round.requests.is_empty() {
        return Err(Failure::usage(format!(
            "what you asked of {name} is still to be done, so nothing was changed; `{}` does it",
            record.settings.run_command
        )));
    }
    let partly = if has_finished_tasks { ", and --done merges the finished tasks" } else { "" };
    match record.changes().find(|change| change.first_attempt.is_some()) {
        Some(change) => Err(Failure::usage(format!(
            "{} has not been accepted (its change is {}), so nothing was changed; `loopctl status {name}` says how to go on{partly}",
            change.subject,
            change.stage.name()
        ))),
        None => Ok(()),
    }
}
