//! `loopctl recover`

use std::path::PathBuf;
use std::time::Duration;

use super::context::{self, Global};
use super::exit::{Failure, Outcome, SUCCESS};
use super::show;
use crate::model::record::{LaneId, Record, State};
use crate::model::text::{plain, shell_word};
use crate::process::Cancel;
use crate::summary::Summary;
use crate::workspace::backup::Backup;

const LISTED: usize = 40;

#[derive(clap::Args)]
pub struct Args {
    /// A job's name or file [default: this folder's job]
    job: Option<String>,
    /// Go back to before this attempt [default: the last]
    #[arg(long, value_name = "N")]
    to: Option<u32>,
    /// Go back to the tree that measured best in this round
    #[arg(long, conflicts_with = "to")]
    best: bool,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
    /// Print JSON
    #[arg(long, requires = "yes")]
    json: bool,
}

pub async fn execute(args: Args, global: &Global) -> Outcome {
    let (engine, stored) = (global.engine("recover", Duration::ZERO).await?, global.find_or_here(&args.job).await?);
    let guardian = crate::engine::guardian_for_git(&stored.record.settings)?;
    let record = &context::lock_idle_job(global, &engine, &guardian, &stored.record).await?;
    let (operator, cancel) = (global.operator().await?, Cancel::default());
    let work_folder = engine.work_folder(record, LaneId::Own, &guardian, &cancel, Vec::new()).ok_or_else(|| {
        Failure::usage(format!("{} does not work in a git repository, so no tree was saved", record.name))
    })?;
    if record.settings.git.worktree && !work_folder.path().is_dir() {
        let message = format!(
            "{} has no worktree at present; if you have merged its work, `git revert` takes that back",
            record.name
        );
        return Err(Failure::usage(message));
    }
    let to = if args.best { attempt_after_the_best(record)? } else { args.to };
    if args.best && to.is_none() {
        match args.json {
            true => show::json(&serde_json::json!({
                "attempt": null, "discarded": [], "saved_as": null, "undo": null, "set_aside": null, "left": [],
            })),
            false => show::line("No attempt has changed the tree since it measured best."),
        }
        return Ok(SUCCESS);
    }
    let recovery = operator.plan_recovery(record, &work_folder, to).await?;
    let number = recovery.attempt.number;
    let job_folder = engine.state.job(record);
    let backup = Backup::new(&work_folder.git.repository.top, &job_folder);
    let lost = backup.lost_since(number);
    let discarded: Vec<_> = recovery
        .commits
        .iter()
        .map(|commit| format!("drop the commit {commit}"))
        .chain(recovery.files.clone())
        .chain(lost.keys().map(|name| format!("bring back {}, which git does not hold", name.display())))
        .collect();
    if !args.json {
        let is_left = |file: &&PathBuf| !recovery.changes_file(&work_folder, file);
        let is_edited = !Summary::of(operator.ledger, stored.clone(), operator.now).await?.job_file_edit.is_empty();
        if let Some(file) = record.settings.file.as_ref().filter(|_| is_edited).filter(is_left) {
            show::line(format!(
                "This leaves {} as it is, since the saved tree does not hold it. `loopctl status {}` shows what to change back.",
                file.display(),
                shell_word(&record.name)
            ));
        }
        if !recovery.overlooked.is_empty() {
            show::line(format!(
                "Git is told not to look at {}, so no edit there was saved, and none is undone.",
                plain(&crate::model::text::some_of(&recovery.overlooked, 5))
            ));
        }
        if !recovery.mixed.is_empty() {
            show::line(format!(
                "This leaves {}, which also holds edits from after the attempt. `git restore --source {:.12} -- PATH` undoes both.",
                plain(&crate::model::text::some_of(&recovery.mixed, 5)),
                recovery.snapshot
            ));
        }
        if discarded.is_empty() {
            show::line(format!("There is nothing of attempt {number} or a later one to undo."));
            return Ok(SUCCESS);
        }
        show::line(format!("Going back to before attempt {number} in {} will:", work_folder.path().display()));
        discarded.iter().take(LISTED).for_each(|line| show::line(format!("  {}", plain(line))));
        if discarded.len() > LISTED {
            show::line(format!("  and {} more", discarded.len() - LISTED));
        }
        let folder = work_folder.path();
        let now = recovery.tree();
        show::line(format!(
            "To see the edits:\n  git -C {} diff {:.12} {now:.12}",
            shell_word(&folder.to_string_lossy()),
            recovery.snapshot
        ));
    }
    if !args.yes && !show::agrees("All of it is saved under a ref first. Go on?")? {
        return Err(Failure::usage("nothing was changed; answer y, or pass --yes"));
    }
    let (saved_as, restored) = operator.recover(record, &work_folder, &recovery).await?;
    backup.bring_back(
        &lost,
        &job_folder.set_aside().join(format!("before-recovery-{}", operator.now.format("%Y%m%dT%H%M%S"))),
    )?;
    // With the recovered files in the index, the second `restore` also removes those that were brought back.
    let back_to_head = recovery.head.as_ref().map(|head| format!(" {head}")).unwrap_or_default();
    let undo = format!(
        "cd {} && git restore --source {} --staged -- . && git restore --source {saved_as} -- . && git reset --quiet{back_to_head}",
        shell_word(&work_folder.path().to_string_lossy()),
        &recovery.snapshot[..12],
    );
    if args.json {
        let set_aside = restored.set_aside.map(|(folder, _)| folder);
        show::json(&serde_json::json!({
            "attempt": number, "discarded": discarded, "saved_as": saved_as, "undo": undo, "set_aside": set_aside,
            "left": recovery.mixed,
        }));
    } else {
        if let Some(note) = restored.note() {
            show::line(format!("Note: {note}"));
        }
        show::line(format!("Done. What was there is saved as {saved_as}. To get it back:\n  {undo}"));
        if args.best && record.settings.git.worktree {
            let folder = work_folder.path();
            show::line(format!("What was not committed then is not committed now. It is in {}.", folder.display()));
        }
        if record.state() == State::Done {
            show::line(format!("`loopctl reopen {}` puts the job back to work.", shell_word(&record.name)));
        }
    }
    Ok(SUCCESS)
}

/// The tree that measured best is the one that the next attempt began on. `None` where that is the present tree.
fn attempt_after_the_best(record: &Record) -> Result<Option<u32>, Failure> {
    let has_a_number = record.round.progress.first_value.is_some() || record.round.search.is_some();
    let Some(best) = record.round.progress.best_after.filter(|_| has_a_number && record.settings.plan.is_none()) else {
        let name = shell_word(&record.name);
        return Err(Failure::usage(format!(
            "{name} has no best number on record in this round; choose an attempt from `loopctl history {name}` with --to"
        )));
    };
    let is_in_the_tree = best == record.attempts_ever() || (record.settings.reverts() && record.experiment().is_none());
    let next = if record.settings.reverts() { record.attempts_ever() } else { best + 1 };
    Ok((!is_in_the_tree).then_some(next))
}
