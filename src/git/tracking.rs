//! Whether git tracks a file, ignores it, or does neither.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::command::{fields, path_of, zero_ended};
use super::{Git, Result};
use crate::model::rules::InGit;

impl Git<'_> {
    /// One answer for each of `files`, which start at the absolute path `folder`. A file that has only left the index
    /// is still tracked.
    pub async fn standing_of(&self, folder: &Path, files: impl Iterator<Item = &Path>) -> Result<Vec<InGit>> {
        let mut listed = self.call(&["ls-files", "-z", "--recurse-submodules"]).bytes().await?;
        if let Some(head) = self.head().await? {
            listed.extend(self.call(&["ls-tree", "-r", "-z", "--name-only", &head]).bytes().await?);
        }
        let tracked: HashSet<_> = fields(&listed).map(path_of).collect();
        let in_repository = |file: &Path| {
            let path = folder.join(file);
            let behind_links = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
            Some(behind_links().unwrap_or(path.clone()).strip_prefix(&self.repository.top).ok()?.to_owned())
        };
        let paths: Vec<_> = files.map(in_repository).collect();
        // Git refuses to say this of a file in a submodule.
        let ignored =
            self.ignored_among(paths.iter().flatten().filter(|it| !tracked.contains(*it))).await.unwrap_or_default();
        let standing = |path: Option<PathBuf>| match path {
            Some(path) if tracked.contains(&path) => InGit::Tracked,
            Some(path) if ignored.contains(&path) => InGit::Ignored,
            _ => InGit::Loose,
        };
        Ok(paths.into_iter().map(standing).collect())
    }

    /// Files that are there and marked `assume-unchanged` or `skip-worktree`, whose edits git would miss.
    pub async fn marked_files(&self) -> Result<Vec<PathBuf>> {
        let listed = self.call(&["ls-files", "-z", "-v"]).bytes().await?;
        let marked = fields(&listed).filter(|line| line[0] != b'H').filter_map(|line| line.get(2..)).map(path_of);
        Ok(marked.filter(|path| self.repository.top.join(path).symlink_metadata().is_ok()).collect())
    }

    pub(super) async fn ignored_among(&self, paths: impl Iterator<Item = &PathBuf>) -> Result<HashSet<PathBuf>> {
        let paths = zero_ended(paths);
        let ignored = self.call(&["check-ignore", "--no-index", "-z", "--stdin"]).input(&paths).answer().await?;
        Ok(fields(ignored.unwrap_or_default().as_bytes()).map(path_of).collect())
    }
}
