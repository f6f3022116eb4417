//! Finding what a command has made to mislead a program that runs outside the sandbox.
//!
//! A mount can only keep what exists from changing. So the sweep runs before and after each command.

use std::path::{Path, PathBuf};

use super::repository::GitFolders;
use super::table::Access;
use super::{Confinement, Purpose};
use crate::model::text::{digest, shell_word};

impl Confinement {
    /// Notes that `workdir` lies below the top of its repository, before a command can make a `.git` in it.
    pub(super) fn note_repository(&self) {
        let above = self.checkout.as_deref().filter(|top| *top != self.workdir);
        if let Some(note) = above.and_then(|top| self.note_in(top)).filter(|note| !note.exists()) {
            _ = std::fs::create_dir_all(note.parent().unwrap_or(&note));
            _ = std::fs::write(note, self.workdir.as_os_str().as_encoded_bytes());
        }
    }

    /// In a folder of the repository that no sandbox can write to, and that outlasts a crash.
    fn note_in(&self, top: &Path) -> Option<PathBuf> {
        Some(
            GitFolders::of(top)?.common.join("loopctl/sandboxed").join(digest(self.workdir.to_string_lossy().as_ref())),
        )
    }

    /// A git outside the sandbox obeys the config and follows the links of the repository at `top`.
    /// The error says which of those may be the agent's.
    pub fn check_safe_for_outside_git(&self, top: &Path) -> Result<(), String> {
        self.sweep(top);
        if !self.is_strict() {
            return Ok(());
        }
        if let Some(link) = GitFolders::of(top).and_then(|git| git.link_that_git_would_follow()) {
            return Err(format!("git would write through the link {}; replace it with a file", link.display()));
        }
        let notes = self.workdir.ancestors().skip(1).filter_map(|above| self.note_in(above));
        let own = self.workdir.join(".git");
        match notes.filter(|_| own.symlink_metadata().is_ok()).find(|note| note.exists()) {
            None => Ok(()),
            Some(note) => Err(format!(
                "{} was not there when the job began, and may be the agent's; remove it, or accept it with `rm {}`",
                own.display(),
                shell_word(&note.to_string_lossy())
            )),
        }
    }

    /// `folder` is where the command starts.
    pub fn sweep(&self, folder: &Path) {
        let place = self.place_of(folder);
        // Git never writes this file to a repository's main folder. It would make git read another config.
        if let Some(git) = &place.git {
            remove(&git.common.join("commondir"), "it would have made git read another config");
        }
        let files = self.shown_to_agent.iter().map(|file| place.workdir.join(file));
        let is_link = |path: &&Path| path.is_symlink();
        let mut behind_links = files.filter(|file| file.ancestors().any(|path| is_link(&path))).peekable();
        if behind_links.peek().is_none() {
            return;
        }
        let table = self.open_and_hide(&place, &[], &Purpose::Job);
        let is_in_reach = |link: &&Path| {
            link.parent().and_then(|folder| folder.canonicalize().ok()).is_some_and(|it| table.is_writable(&it))
        };
        for file in behind_links {
            let Ok(target) = file.canonicalize() else { continue };
            let is_readable = matches!(table.access_to(&target), Access::Writable | Access::ReadOnly);
            if (!is_readable || target.starts_with("/proc"))
                && let Some(link) = file.ancestors().filter(is_link).filter(is_in_reach).last()
            {
                remove(link, "it is a link to what the sandbox hides");
            }
        }
    }
}

fn remove(path: &Path, why: &str) {
    if std::fs::remove_file(path).is_ok() {
        tracing::warn!("removed {}, since {why}", path.display());
    }
}
