//! `loopctl land`

use std::time::Duration;

use super::context::{self, Global};
use super::exit::{COULD_NOT_WORK, Failure, Outcome, SUCCESS};
use super::show::{self, Facts};
use super::signals::{OnHangup, Signals};
use crate::decide::Draft;
use crate::engine::{self, Merge};
use crate::git::job_branch;
use crate::model::TaskId;
use crate::model::job::Job;
use crate::model::plan::TaskState;
use crate::model::record::Record;
use crate::model::text::{plain, shell_word, some_of};
use crate::process::Cancel;

#[derive(clap::Args)]
pub struct Args {
    /// A job's name or file [default: this folder's job]
    job: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn execute(args: Args, global: &Global) -> Outcome {
    let (engine, record) = (global.engine("land", Duration::ZERO).await?, global.find_or_here(&args.job).await?.record);
    refuse_unfinished_work(&record)?;
    let job = global.source_of(&record).await?.load()?;
    let guardian = engine::guardian_for(&job)?;
    let record = context::lock_idle_job(global, &engine, &guardian, &record).await?;
    refuse_unfinished_work(&record)?;
    let signals = Signals::listen(engine.shutdown.clone(), Duration::ZERO, OnHangup::End)?;
    let draft = global.draft_of(&job).await?;
    let (name, branch) = (shell_word(&record.name), job_branch(&record.name));
    tracing::info!(job = record.name, "checking {branch} as it would be merged, in a fresh checkout");

    let merge =
        global.unless_breached(&job, engine.merge(&job, &draft, &guardian, &engine.shutdown.cancel).await).await;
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
        Merge::Conflicts { into, paths } => {
            let message = format!(
                "{branch} and {into} conflict in {}, so nothing was changed; `git merge {branch}` lets you resolve that, \
                 and `loopctl land {name}` then checks the result",
                some_of(&paths, 10)
            );
            return Err(Failure { code: COULD_NOT_WORK, message });
        }
        Merge::Failed { check, .. } if check.pending => {
            return Err(Failure::trouble(format!(
                "the check does not know yet, so nothing was changed: {}",
                check.found
            )));
        }
        Merge::Failed { into, check } => {
            let message = format!(
                "the check does not pass on the merged tree, so nothing was changed: it {}. To have the agent mend that, \
                 merge your branch into the job's with `git -C {} merge {}`, then `loopctl reopen {name}` and run it again",
                check.describe(),
                shell_word(&engine.state.worktree(&record.name, &record.settings.workdir).to_string_lossy()),
                shell_word(&into),
            );
            return Err(Failure { code: COULD_NOT_WORK, message });
        }
    };
    let operator = global.operator().await?;
    let noting = |draft: &mut Draft| {
        draft.note_merge(&into, &commit, operator.now);
        Ok(())
    };
    operator.amend(&record.name, noting).await?;
    let kept = engine.remove_worktrees(&record, &guardian, &Cancel::default()).await.unwrap_or_else(|error| {
        tracing::warn!(job = record.name, "{error}");
        Default::default()
    });
    let open_tasks = open_tasks(&job, &draft);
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
        facts.add("next", format!("loopctl reopen {name}"));
    }
    facts.print();
    Ok(SUCCESS)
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

fn refuse_unfinished_work(record: &Record) -> Result<(), Failure> {
    let name = shell_word(&record.name);
    if !record.settings.git.worktree {
        let message =
            format!("{name} works in your checkout, so it has no branch to land; `loopctl diff {name}` shows its work");
        return Err(Failure::usage(message));
    }
    if let Some(pull_request) = record.round.pull_request.opened().filter(|it| it.checks.settlement().is_none()) {
        return Err(Failure::usage(format!("{} is not green yet, so nothing was changed", pull_request.url)));
    }
    match record.changes().find(|change| change.first_attempt.is_some()) {
        Some(change) => Err(Failure::usage(format!(
            "{} has not been accepted (its change is {}), so nothing was changed; `loopctl status {name}` says how to go on",
            change.subject,
            change.stage.name()
        ))),
        None => Ok(()),
    }
}
