//! Merging a job's branch into the user's, so that their checkout moves only to a commit that has been checked.

use std::path::{Path, PathBuf};

use super::command::{fields, path_of};
use super::{Git, GitError, Result};
use crate::model::CommitId;

pub enum Merged {
    As(CommitId),
    /// The paths that both sides have changed.
    Conflicts(Vec<String>),
}

impl Git<'_> {
    /// The branch that is checked out. It is an error if there is none, or git is in the middle of something.
    pub async fn branch_at_rest(&self) -> Result<String> {
        if let Some(operation) = self.operation_in_progress().await? {
            return Err(GitError::needs_person(format!("{operation} is in progress; finish it or abort it first")));
        }
        let branch = self.call(&["symbolic-ref", "--quiet", "--short", "HEAD"]).answer().await?;
        branch.ok_or_else(|| GitError::needs_person("no branch is checked out; `git switch` to the one to merge into"))
    }

    /// Merges `commit` into the HEAD of the scratch checkout at `top`, with the user's identity, hooks and signing.
    pub async fn merge_in(&self, top: &Path, commit: &str, message: &str) -> Result<Merged> {
        let git = self.at(top);
        let merge = git.call(&["merge", "--quiet", "--no-ff", "--no-edit", "--no-autostash", "-m", message, commit]);
        let output = merge.config("rerere.enabled=false").with_hooks().output().await;
        if output.succeeded() {
            return Ok(Merged::As(git.call(&["rev-parse", "HEAD"]).id().await?));
        }
        let unmerged = git.call(&["diff", "--name-only", "--diff-filter=U", "-z"]).bytes().await?;
        let paths: Vec<_> = fields(&unmerged).map(|name| path_of(name).display().to_string()).collect();
        let refusal = || {
            let said =
                output.error().message.replace("Not committing merge; use 'git commit' to complete the merge.", "");
            GitError::needs_person(format!("the merge was refused, so nothing was changed: {}", said.trim_end()))
        };
        if paths.is_empty() { Err(refusal()) } else { Ok(Merged::Conflicts(paths)) }
    }

    /// In the scratch checkout at `top`: gives each of the conflicting `paths` as the merged commit has it, or else as HEAD has.
    pub async fn take_one_side(&self, top: &Path, paths: &[String], of_merged: bool) -> Result<()> {
        let (git, paths) = (self.at(top), Vec::from_iter(paths.iter().map(PathBuf::from)));
        git.call(&[
            "restore",
            "--staged",
            "--worktree",
            "--ignore-unmerged",
            "--source",
            if of_merged { "MERGE_HEAD" } else { "HEAD" },
        ])
        .paths(&paths)
        .run()
        .await
    }

    /// Commits the merge that is in progress at `top`, with its files as they are.
    pub async fn finish_merge(&self, top: &Path, message: &str) -> Result<CommitId> {
        let git = self.at(top);
        git.call(&["commit", "--quiet", "--all", "-m", message]).with_hooks().run().await?;
        git.call(&["rev-parse", "HEAD"]).id().await
    }

    /// Ours, the base and theirs. Where they conflict, theirs wins.
    pub async fn merge_files(&self, files: [&Path; 3]) -> Result<Vec<u8>> {
        self.call(&["merge-file", "--stdout", "--theirs"])
            .args(files.map(|file| file.display().to_string()))
            .bytes()
            .await
    }

    /// True when `commit` has this file or folder, and the checkout has it just so.
    pub async fn is_as_in(&self, commit: &str, path: &Path) -> Result<bool> {
        let Ok(name) = path.strip_prefix(&self.repository.top).map(Path::to_owned) else { return Ok(false) };
        Ok(self.has_path(commit, &name).await?
            && self.call(&["diff", "--quiet", commit]).paths([&name]).answer().await?.is_some()
            && self.call(&["ls-files", "--others"]).paths([&name]).bytes().await?.is_empty())
    }

    /// The absolute paths of the files that differ between two commits.
    pub async fn paths_between(&self, old: &str, new: &str) -> Result<Vec<PathBuf>> {
        Ok(self.differences(old, new).await?.into_iter().map(|it| self.repository.top.join(it.path)).collect())
    }

    /// The files and folders that git does not track, ignored or not, relative to the top.
    pub async fn untracked(&self) -> Result<Vec<PathBuf>> {
        let listing = self.call(&["ls-files", "--others", "--directory", "--no-empty-directory", "-z"]).bytes().await?;
        Ok(fields(&listing).map(path_of).collect())
    }

    /// What differs from HEAD and is not ignored, relative to the top.
    pub async fn edited_or_new(&self) -> Result<Vec<PathBuf>> {
        let arguments = ["status", "--porcelain", "-z", "--no-renames", "--untracked-files=normal"];
        let listing = self.call(&arguments).bytes().await?;
        Ok(fields(&listing).filter_map(|entry| entry.get(3..)).map(path_of).collect())
    }

    /// The absolute paths of the ignored files and folders of the checkout at `top` and of its submodules.
    pub async fn ignored_in(&self, top: &Path) -> Result<Vec<PathBuf>> {
        let mut checkouts = vec![top.to_owned()];
        if top.join(".gitmodules").exists() {
            let arguments = ["submodule", "--quiet", "foreach", "--recursive", r#"printf '%s\0' "$displaypath""#];
            checkouts.extend(fields(&self.at(top).call(&arguments).bytes().await?).map(|name| top.join(path_of(name))));
        }
        let mut ignored = Vec::new();
        for checkout in checkouts {
            let entries = self.at(&checkout).ignored_entries().await?;
            ignored.extend(entries.iter().map(|name| checkout.join(name).components().collect::<PathBuf>()));
        }
        Ok(ignored)
    }

    /// `path` is absolute, and need not exist. A name that ends in a slash stands for a folder.
    pub async fn ignores(&self, top: &Path, path: &str) -> Result<bool> {
        Ok(self.at(top).call(&["check-ignore", "--quiet", "--", path]).answer().await?.is_some())
    }

    /// Git refuses if the branch is checked out anywhere.
    pub async fn move_branch(&self, branch: &str, commit: &str) -> Result<()> {
        self.call(&["branch", "--quiet", "--no-track", "--force", branch, commit]).run().await
    }

    pub async fn delete_branch(&self, branch: &str) -> Result<()> {
        self.call(&["branch", "--quiet", "-D", branch]).run().await
    }
}
