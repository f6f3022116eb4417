//! `git status`, in the form that no setting of the user's changes.

use std::path::PathBuf;

use super::command::{fields, path_of};
use super::local::{LocalPaths, lies_in};
use super::{Git, Result, WorkFolder};
use crate::model::CommitId;

const LINES_IN_A_PROMPT: usize = 20;

#[derive(Clone, Debug, Default)]
pub struct Status {
    /// `None` before the first commit.
    pub head: Option<CommitId>,
    /// `None` for a detached HEAD.
    pub branch: Option<String>,
    pub(super) entries: Vec<Entry>,
    /// What git ignores, with whole folders as one.
    pub(super) ignored: Vec<PathBuf>,
    /// What is untracked and stays on this machine. It is not among the entries.
    pub local: LocalPaths,
    /// A digest of all that git printed.
    pub(super) digest: String,
}

/// A path that differs between HEAD, the index and the folder.
#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub path: PathBuf,
    /// Git's two letters, for the index and for the folder, where `.` means unchanged and `??` untracked.
    pub letters: [u8; 2],
    pub kind: EntryKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum EntryKind {
    Tracked,
    Unmerged,
    Untracked,
    /// A repository that is no submodule.
    Nested,
    Submodule {
        is_dirty: bool,
    },
}

impl Entry {
    pub fn is_staged(&self) -> bool {
        !matches!(self.letters[0], b'.' | b'?')
    }

    pub fn is_in_head(&self) -> bool {
        !matches!(self.letters, [b'?' | b'A', _] | [_, b'A'])
    }

    pub fn differs_from_index(&self) -> bool {
        self.letters[1] != b'.'
    }

    fn parse(line: &[u8]) -> Option<Self> {
        let columns_before_path = match line.first()? {
            b'1' => 8,
            b'u' => 10,
            b'?' => 1,
            _ => return None,
        };
        let columns: Vec<_> = line.splitn(columns_before_path + 1, |byte| *byte == b' ').collect();
        let name = *columns.get(columns_before_path)?;
        let kind = match (line[0], columns.get(2).copied()) {
            (b'?', _) if name.ends_with(b"/") => EntryKind::Nested,
            (b'?', _) => EntryKind::Untracked,
            (b'u', _) => EntryKind::Unmerged,
            (_, Some([b'S', _, modified, untracked])) => {
                EntryKind::Submodule { is_dirty: *modified != b'.' || *untracked != b'.' }
            }
            _ => EntryKind::Tracked,
        };
        let letters = if line[0] == b'?' { *b"??" } else { columns[1].try_into().ok()? };
        Some(Self { path: path_of(name.strip_suffix(b"/").unwrap_or(name)), letters, kind })
    }
}

impl Status {
    pub(super) fn has_conflicts(&self) -> bool {
        self.entries.iter().any(|entry| entry.kind == EntryKind::Unmerged)
    }
}

impl Git<'_> {
    pub(super) async fn status(&self, within: Option<&PathBuf>) -> Result<Status> {
        let everything = ["--untracked-files=all", "--ignore-submodules=none", "--no-renames", "--no-ahead-behind"];
        let call = self.call(&["status", "--porcelain=v2", "-z", "--branch", "--ignored=matching"]).args(everything);
        // A submodule's own status obeys the user's setting, whatever the flag above says.
        let listing = call.config("status.showUntrackedFiles=all").paths(within).bytes().await?;
        let mut status = Status { digest: crate::model::text::digest(&listing), ..Status::default() };
        for line in fields(&listing) {
            let header = |name: &str| Some(String::from_utf8_lossy(line.strip_prefix(name.as_bytes())?).into_owned());
            if let Some(head) = header("# branch.oid ") {
                status.head = (head != "(initial)").then(|| head.into());
            } else if let Some(branch) = header("# branch.head ") {
                status.branch = Some(branch).filter(|branch| branch != "(detached)");
            } else if let Some(name) = line.strip_prefix(b"! ") {
                status.ignored.push(path_of(name).components().collect());
            } else {
                status.entries.extend(Entry::parse(line));
            }
        }
        let is_untracked = |entry: &Entry| matches!(entry.kind, EntryKind::Untracked | EntryKind::Nested);
        let untracked = Vec::from_iter(status.entries.iter().filter(|it| is_untracked(it)).map(|it| &it.path));
        status.local = self.local_among_untracked(&untracked).await?;
        status.entries.retain(|entry| !is_untracked(entry) || !lies_in(&status.local, &entry.path));
        Ok(status)
    }
}

impl WorkFolder<'_> {
    pub async fn status(&self) -> Result<Status> {
        self.git.status(self.scope_paths()).await
    }

    /// The uncommitted work in `workdir`, a line each, as `git status --short` shows it.
    pub async fn uncommitted(&self) -> Result<Vec<String>> {
        let status = self.status().await?;
        let entries = status.entries.iter().filter(|it| it.path.starts_with(&self.workdir) && self.is_work(&it.path));
        Ok(entries.map(|entry| self.short_line(entry)).collect())
    }

    /// The branch, the uncommitted changes and the last commits, for a prompt.
    pub async fn summary(&self, status: &Status) -> Result<String> {
        let mut lines = vec![format!("## {}", status.branch.as_deref().unwrap_or("HEAD (no branch)"))];
        lines.extend(status.entries.iter().take(LINES_IN_A_PROMPT).map(|entry| self.short_line(entry)));
        if status.entries.len() > LINES_IN_A_PROMPT {
            lines.push(format!("… and {} more changed files", status.entries.len() - LINES_IN_A_PROMPT));
        }
        if let Some(head) = &status.head {
            lines.extend(self.git.latest_commits(head).await?);
        }
        Ok(lines.join("\n"))
    }

    fn short_line(&self, entry: &Entry) -> String {
        format!("{} {}", String::from_utf8_lossy(&entry.letters).replace('.', " "), self.shown(&entry.path))
    }
}
