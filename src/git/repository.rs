//! Where a repository keeps its state. Read from the files, so that asking costs no process.

use std::path::{Path, PathBuf};

use super::{Git, Result};

/// The files by which git remembers that it is in the middle of something.
const OPERATIONS: [(&str, &str); 6] = [
    ("rebase-merge", "a rebase"),
    ("rebase-apply", "a rebase or `git am`"),
    ("MERGE_HEAD", "a merge"),
    ("CHERRY_PICK_HEAD", "a cherry-pick"),
    ("REVERT_HEAD", "a revert"),
    ("BISECT_LOG", "a bisection"),
];

const PICKS: [&str; 2] = ["CHERRY_PICK_HEAD", "REVERT_HEAD"];

#[derive(Clone, Debug)]
pub struct Repository {
    /// The top of the checkout.
    pub top: PathBuf,
    /// What belongs to this checkout alone, such as its index and its HEAD.
    pub(super) git_dir: PathBuf,
    /// What all worktrees share, such as the objects and the refs.
    pub(super) common_dir: PathBuf,
}

impl Repository {
    /// The repository that `folder` lies in.
    pub fn around(folder: &Path) -> Option<Self> {
        crate::jobfile::git_top(folder).map(Self::at)
    }

    pub fn at(top: &Path) -> Self {
        let dot_git = top.join(".git");
        let link = read_line(&dot_git).and_then(|line| Some(top.join(line.strip_prefix("gitdir: ")?)));
        let git_dir = link.unwrap_or(dot_git);
        let common_dir = read_line(&git_dir.join("commondir")).map_or(git_dir.clone(), |common| git_dir.join(common));
        let resolved = |path: PathBuf| path.canonicalize().unwrap_or(path);
        Self { top: top.to_owned(), git_dir: resolved(git_dir), common_dir: resolved(common_dir) }
    }

    pub(super) fn index(&self) -> PathBuf {
        self.git_dir.join("index")
    }

    /// What loopctl keeps in the repository besides refs, since every job and ledger that works there must see it.
    pub(super) fn shared_state(&self) -> PathBuf {
        self.common_dir.join("loopctl")
    }

    pub(super) fn is_partial_clone(&self) -> bool {
        let packs = self.common_dir.join("objects/pack").read_dir().into_iter().flatten().flatten();
        packs.map(|file| file.path()).any(|file| file.extension().is_some_and(|kind| kind == "promisor"))
    }

    /// True for a worktree whose repository has been deleted.
    pub fn is_orphaned(&self) -> bool {
        self.top.join(".git").is_file() && !self.git_dir.exists()
    }

    pub(super) fn has_reftable(&self) -> bool {
        self.common_dir.join("reftable").is_dir()
    }

    /// False only where it is certain that there is no such ref, and none below it.
    pub(super) fn may_have_ref(&self, name: &str) -> bool {
        let is_packed = || {
            std::fs::read(self.common_dir.join("packed-refs"))
                .is_ok_and(|all| memchr::memmem::find(&all, name.as_bytes()).is_some())
        };
        self.has_reftable() || self.common_dir.join(name).exists() || is_packed()
    }

    fn operation_in_files(&self) -> Option<&'static str> {
        OPERATIONS.into_iter().find(|(file, _)| self.git_dir.join(file).exists()).map(|(_, name)| name)
    }

    /// Makes git forget the operation, and changes no file of the work. Only for a job's own worktree.
    pub(super) fn forget_operations(&self) -> std::io::Result<()> {
        for file in OPERATIONS.map(|(file, _)| file).into_iter().chain(["sequencer", "MERGE_MSG", "MERGE_MODE"]) {
            match self.git_dir.join(file) {
                folder if folder.is_dir() => std::fs::remove_dir_all(folder)?,
                file if file.exists() => std::fs::remove_file(file)?,
                _ => {}
            }
        }
        Ok(())
    }

    /// During a rebase HEAD is detached, and this is the branch that it will return to.
    pub(super) fn branch_being_rebased(&self) -> Option<String> {
        let folders = ["rebase-merge", "rebase-apply"].map(|folder| self.git_dir.join(folder));
        let name = folders.iter().find_map(|folder| read_line(&folder.join("head-name")))?;
        name.strip_prefix("refs/heads/").map(str::to_owned)
    }
}

impl Git<'_> {
    /// Such as `a merge`.
    pub(super) async fn operation_in_progress(&self) -> Result<Option<&'static str>> {
        let repository = &self.repository;
        // With reftable these two are no files. Each comes with a message, which is one.
        if repository.has_reftable() && repository.git_dir.join("MERGE_MSG").exists() {
            for (reference, name) in OPERATIONS.into_iter().filter(|(file, _)| PICKS.contains(file)) {
                if self.commit_named(reference).await?.is_some() {
                    return Ok(Some(name));
                }
            }
        }
        Ok(repository.operation_in_files())
    }

    /// Git locks `packed-refs` to delete any ref, which the basic sandbox refuses. So these outlast their operation there.
    pub fn forget_finished_picks(&self) {
        let git_dir = &self.repository.git_dir;
        if !git_dir.join("MERGE_MSG").exists() {
            PICKS.iter().for_each(|name| _ = std::fs::remove_file(git_dir.join(name)));
        }
    }
}

/// The content of one of git's small files. `None` for a folder, and for what is not there.
pub(super) fn read_line(file: &Path) -> Option<String> {
    let text = file.is_file().then(|| std::fs::read_to_string(file))?.ok()?;
    Some(text.trim_end().to_owned())
}
