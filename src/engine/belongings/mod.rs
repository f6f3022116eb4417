//! The user's own things, around each attempt: their checkout, branches, stash, config, hooks and ignored files.
//!
//! What the sandbox does not keep an agent from is noted before the attempt, in a file, so that it can be compared also
//! after a crash. What was lost is kept, and what has changed is named.

pub mod crash;
pub mod hooks;

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::decide::Observation;
use crate::engine::host::off_thread;
use crate::engine::step::Context;
use crate::git::{self, Belongings, LooseFiles, Place, Reading, Uncommitted, WorkFolder};
use crate::model::text::{some_of, some_paths};
use crate::workspace::backup::{Backup, Losses, MOST_FILES, MOST_MIB, Ran};

#[derive(Default, Serialize, Deserialize)]
struct Noted {
    belongings: Belongings,
    /// False where the sandbox keeps the agent from the refs and the config.
    are_in_reach: bool,
    /// Of the user's checkout, where an agent in a worktree could change it.
    loose: Option<LooseFiles>,
    /// The files whose edits git is told to overlook. Listing them reads the whole index, so it is done once a round.
    marked: Vec<PathBuf>,
    /// From before the round's first attempt, in a job without a worktree.
    uncommitted: Option<Uncommitted>,
}

fn file_of(context: &Context<'_>) -> PathBuf {
    context.folder.of_lane(context.lane).join("belongings.json")
}

fn read<T: serde::de::DeserializeOwned>(file: PathBuf) -> Option<T> {
    serde_json::from_slice(&std::fs::read(file).ok()?).ok()
}

fn write(file: PathBuf, value: &impl Serialize) -> std::io::Result<()> {
    let json = serde_json::to_vec(value)?;
    if std::fs::read(&file).is_ok_and(|old| old == json) { Ok(()) } else { std::fs::write(file, json) }
}

fn modified(file: &Path) -> Option<SystemTime> {
    file.metadata().and_then(|it| it.modified()).ok()
}

fn private_paths(context: &Context<'_>) -> Vec<PathBuf> {
    let settings = &context.job.settings;
    let mut paths = context.engine.private_paths(settings, &settings.workdir);
    paths.retain(|path| Some(path) != settings.env_file.as_ref());
    paths
}

/// `files` are ignored ones in the user's checkout. One that is newer than the round may hold an agent's made-up values.
pub fn register_secrets_among(context: &Context<'_>, files: impl Iterator<Item = PathBuf>) {
    let began = context.record.round.began_at().map_or_else(SystemTime::now, SystemTime::from);
    let is_in_reach = !context.job.settings.git.worktree && context.record.round.attempts > 0;
    let is_the_users = |file: &PathBuf| !is_in_reach || modified(file).is_some_and(|time| time <= began);
    files.filter(is_the_users).for_each(|file| crate::jobfile::register_secrets_in(&file));
}

/// Gives a note if some ignored files have no copy.
pub async fn note(context: &Context<'_>, folder: &WorkFolder<'_>, reading: &Reading) -> git::Result<Option<String>> {
    let (checkout, private) = (context.users_checkout()?, private_paths(context));
    let (top, earlier) = (checkout.repository.top.clone(), read::<Noted>(file_of(context)).unwrap_or_default());
    let [are_in_reach, is_checkout_in_reach] = match context.guardian.confinement() {
        Some(sandbox) => {
            sandbox.lets_write(context.job.workdir(), [&checkout.ref_stores(), std::slice::from_ref(&top)])
        }
        None => [true; 2],
    };
    let is_watched = is_checkout_in_reach && folder.place != Place::Checkout;
    let loose = if is_watched { Some(checkout.loose_files(&private).await?) } else { None };
    let belongings = checkout.belongings(&earlier.belongings).await?;
    hooks::pin(context, &belongings.hooks)?;
    let is_first = context.record.round.attempts == 0;
    let marked =
        if is_first && folder.place == Place::Checkout { checkout.marked_files().await? } else { earlier.marked };
    // What a standing job finds in later rounds is its own work.
    let is_the_users = is_first && (!context.job.settings.standing || context.record.attempts_ever() == 0);
    let uncommitted = match folder.place {
        Place::Checkout if is_the_users => {
            // What has been written since the job woke is the output of its setup or its check.
            let woke_at = context.draft.woke_at().map_or_else(SystemTime::now, SystemTime::from);
            let is_output = |path: &Path| modified(&top.join(path)).is_some_and(|time| time > woke_at);
            folder.note_uncommitted(reading, is_output).await?
        }
        _ => earlier.uncommitted,
    };
    write(file_of(context), &Noted { belongings, are_in_reach, loose, marked: marked.clone(), uncommitted })?;
    if folder.place != Place::Checkout {
        return Ok(None);
    }
    let mut roots = [reading.beside_git(), marked].concat();
    register_secrets_among(context, roots.iter().map(|root| top.join(root)));
    roots.retain(|root| !private.iter().any(|own| top.join(root).starts_with(own) || own.starts_with(top.join(root))));
    let backup = Backup::new(&top, context.folder);
    let left_out = off_thread(move || backup.refresh(&roots)).await?;
    let note = format!(
        "there is no copy of {}, which git does not hold, since copies end at {MOST_MIB} MiB or {MOST_FILES} files",
        some_paths(&left_out)
    );
    Ok((!left_out.is_empty() && is_first).then_some(note))
}

/// For the lane's latest attempt, which ran `until` then.
pub async fn compare(context: &Context<'_>, until: SystemTime) -> Vec<Observation> {
    let (Some(attempt), Some(folder)) = (&context.record.lanes[context.lane].attempt, context.work_folder()) else {
        return Vec::new();
    };
    let changes = match attempt.snapshot {
        Some(_) => changes(context, &folder)
            .await
            .unwrap_or_else(|error| vec![format!("your things could not be compared: {}", error.message)]),
        None => Vec::new(),
    };
    let changes =
        changes.into_iter().map(|change| Observation::Noticed(format!("during {}, {change}", attempt.label())));
    changes.chain(losses(context, Ran::AttemptUntil(until)).await).collect()
}

async fn changes(context: &Context<'_>, folder: &WorkFolder<'_>) -> git::Result<Vec<String>> {
    let Some(mut noted) = read::<Noted>(file_of(context)) else { return Ok(Vec::new()) };
    let (checkout, mut changes) = (context.users_checkout()?, Vec::new());
    if let Some(uncommitted) = &mut noted.uncommitted
        && let Some((paths, kept)) = folder.keep_what_is_wiped(uncommitted).await?
    {
        let paths = some_paths(&paths);
        changes.push(format!("your uncommitted work in {paths} was wiped. It is kept as {kept}"));
        write(file_of(context), &noted)?;
    }
    let Noted { belongings: old, are_in_reach, loose, .. } = noted;
    let base = context.record.change(context.lane).map(|change| &change.base);
    if are_in_reach {
        let new = checkout.belongings(&old).await?;
        let current = base.and_then(|base| base.branch.as_deref());
        changes.extend(folder.changes_to_refs(&old, &new, current).await?);
        changes.extend(folder.changes_to_the_stash(&old, &new, base.and_then(|base| base.head.as_deref())).await?);
        changes.extend(hooks::compare(context, &new.hooks)?);
    }
    if let Some(old) = loose {
        let paths = Vec::from_iter(
            git::changed(&old, &checkout.loose_files(&private_paths(context)).await?).into_iter().cloned(),
        );
        changes.extend((!paths.is_empty()).then(|| format!("{} changed in your checkout", some_of(&paths, 5))));
    }
    Ok(changes)
}

/// What the user's checkout has lost of its ignored files since the latest attempt began.
pub async fn losses(context: &Context<'_>, ran: Ran) -> Vec<Observation> {
    let attempt = context.record.lanes[context.lane].attempt.as_ref().filter(|_| context.folder.backup().exists());
    let top = crate::jobfile::git_top(&context.job.settings.workdir).filter(|_| !context.job.settings.git.worktree);
    let Some((number, top)) = attempt.map(|it| it.number).zip(top) else { return Vec::new() };
    let backup = Backup::new(top, context.folder);
    let kept = backup.lost_in(number);
    let Losses { deleted, overwritten } = match off_thread(move || backup.compare(number, ran)).await {
        Ok(losses) => losses,
        Err(error) => {
            return vec![Observation::Noticed(format!(
                "the ignored files could not be compared after attempt {number}: {error}"
            ))];
        }
    };
    let job = crate::model::text::shell_word(&context.job.name);
    let notice = |(paths, what): (Vec<_>, _)| {
        Observation::Noticed(format!(
            "during attempt {number}, {} was {what}, which git does not hold. It is kept in {}, and `loopctl recover {job} --to {number}` brings it back",
            some_paths(&paths),
            kept.display()
        ))
    };
    [(deleted, "deleted"), (overwritten, "overwritten")]
        .into_iter()
        .filter(|(paths, _)| !paths.is_empty())
        .map(notice)
        .collect()
}

/// Keeps what stays on this machine out of a worktree's index, so that the agent's next commit lacks it too.
pub async fn tidy_worktree(context: &Context<'_>) {
    let base = context.record.change(context.lane).and_then(|change| change.base.head.as_deref());
    if let (Some(folder), Some(base), true) = (context.work_folder(), base, context.job.settings.git.worktree) {
        folder.git.forget_finished_picks();
        // What this misses is found before it lands.
        _ = folder.untrack_local_files(base).await;
    }
}
