//! Bringing files from the user's checkout into a worktree or a fresh checkout, and naming those that it lacks.

use std::path::{Path, PathBuf};

use super::off_thread;
use crate::git::{self, Git, GitError};
use crate::model::job::Job;
use crate::workspace::mirror::{self, Mirror};
use crate::workspace::overlay;
use crate::workspace::packages::Ignored;

/// Copies what `[git] copy` names, unless it is there already. `job` is as it runs in the checkout that gets it.
pub async fn ignored_files(job: &Job) -> git::Result<()> {
    for (name, original, copy) in still_to_copy(job) {
        let copied = off_thread(move || overlay::copy_whole(&original, &copy)).await;
        copied.map_err(|error| GitError::from(error).context(&format!("{} could not be copied", name.display())))?;
    }
    Ok(())
}

fn still_to_copy(job: &Job) -> impl Iterator<Item = (&PathBuf, PathBuf, PathBuf)> {
    let all = job.settings.copied.iter().map(|name| (name, job.settings.workdir.join(name), job.workdir().join(name)));
    all.filter(|(_, original, copy)| original.exists() && copy.symlink_metadata().is_err())
}

/// Such a file would not land, but an agent's `git add` would put it into the repository's objects.
pub async fn refuse_what_git_does_not_ignore(job: &Job, git: &Git<'_>, top: &Path) -> git::Result<()> {
    for (name, original, copy) in still_to_copy(job) {
        if !git.ignores(top, &format!("{}{}", copy.display(), if original.is_dir() { "/" } else { "" })).await? {
            return Err(GitError::needs_person(format!(
                "`copy` names {}, which git does not ignore there; commit a .gitignore that has it",
                name.display()
            )));
        }
    }
    Ok(())
}

/// Gives a new worktree a copy of the checkout's installed packages, for a job that does not say how to install them.
pub async fn installed_packages(checkout: &Git<'_>, top: &Path) -> git::Result<()> {
    let (entries, from, to) = (checkout.ignored_entries().await?, checkout.repository.top.clone(), top.to_owned());
    let copy = move || {
        for name in Ignored::sort(&from, entries).packages {
            let place = to.join(&name);
            if place.symlink_metadata().is_err()
                && place.parent().is_some_and(Path::is_dir)
                && from.join(&name).symlink_metadata()?.is_dir()
            {
                Mirror { from: &from, to: &to, is_wanted: &|_, _| true }.update(&name)?;
                // The user's own `.gitignore` may not be committed.
                mirror::remove(&place.join(".gitignore"))?;
                std::fs::write(place.join(".gitignore"), "*\n")?;
            }
        }
        Ok(())
    };
    off_thread(copy)
        .await
        .map_err(|error: std::io::Error| GitError::from(error).context("the checkout's packages could not be copied"))
}

/// What git does not track in the user's checkout, and the worktree at `top` does not have.
pub async fn lacking(checkout: &Git<'_>, top: &Path) -> Vec<String> {
    let mut names = checkout.untracked().await.unwrap_or_default();
    names.retain(|name| top.join(name).symlink_metadata().is_err() && !name.ends_with("__pycache__"));
    names.sort_by_key(|name| name.components().count());
    names.iter().map(|name| crate::model::text::one_line(&name.to_string_lossy(), 100)).collect()
}

pub fn all(from: &Path, to: &Path) -> std::io::Result<()> {
    for entry in walkdir::WalkDir::new(from).into_iter().flatten().filter(|entry| entry.path().is_file()) {
        let copy: PathBuf = to.join(entry.path().strip_prefix(from).unwrap_or(entry.path())).components().collect();
        std::fs::create_dir_all(copy.parent().unwrap_or(to))?;
        std::fs::copy(entry.path(), copy)?;
    }
    Ok(())
}
