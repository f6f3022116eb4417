//! Making a job's worktree, and mending one that a crash or a person has left incomplete.

use std::path::{Path, PathBuf};

use super::repository::read_line;
use super::{Git, GitError, Repository, Result};
use crate::model::text::shell_word;

/// The extension of a worktree that is being deleted.
const REMOVED: &str = "removed";

/// A worktree of the repository that `git` runs in.
pub struct Worktree<'a> {
    git: Git<'a>,
    path: PathBuf,
    /// Others of the same job may be made at the same moment.
    pub is_one_of_several: bool,
}

/// The job that a branch belongs to. Names can differ and still give the same branch, and ledgers can share a name.
pub struct Owner<'a> {
    pub uid: &'a str,
    pub name: &'a str,
}

impl<'a> Worktree<'a> {
    pub fn new(git: Git<'a>, path: &Path) -> Self {
        Self { git, path: path.to_owned(), is_one_of_several: false }
    }

    /// What may be left of it, in a form that can be cleared away on another thread.
    pub fn remains(&self) -> Remains {
        Remains { repository: self.git.repository.clone(), path: self.path.clone() }
    }

    pub fn is_whole(&self) -> bool {
        let own = Repository::at(&self.path);
        let is_linked = self.path.join(".git").is_file() && own.common_dir == self.git.repository.common_dir;
        is_linked && own.index().exists() && !unfinished_marker(&self.path).exists()
    }

    /// Takes `branch` for this job, unless another one has it. True if it was the job's already.
    pub async fn claim(&self, branch: &str, owner: &Owner<'_>) -> Result<bool> {
        let file = self.git.claim_file(branch);
        let claim = read_line(&file).unwrap_or_default();
        match claim.split_once(' ') {
            Some((uid, _)) if uid == owner.uid => return Ok(true),
            Some((_, other)) if self.git.tip_of(branch).await?.is_some() => {
                return Err(GitError::needs_person(format!(
                    "the branch {branch} holds the work of another job, {other}, of this ledger or another one; \
                     give this job another `name`, or take the branch over with `rm {}`",
                    shell_word(&file.to_string_lossy())
                )));
            }
            _ => {}
        }
        std::fs::create_dir_all(file.parent().unwrap_or(&file))?;
        crate::files::replace(&file, format!("{} {}\n", owner.uid, owner.name).as_bytes())?;
        Ok(false)
    }

    /// After the checkout has moved, the worktree is still at the path that belonged to the old place.
    /// Safe to repeat after a crash between its two steps.
    pub async fn follow_move(&self, branch: &str) -> Result<()> {
        let stem = |path: &Path| Some(path.to_str()?.rsplit_once('-')?.0.to_owned());
        let is_its_own = |it: &Registration| it.branch == branch || self.git.repository.has_reftable();
        let registered = registrations(&self.git.repository).into_iter().filter(is_its_own).filter_map(|it| it.path);
        let Some(old) = { registered }.find(|old| stem(old) == stem(&self.path)).filter(|_| !self.is_whole()) else {
            return Ok(());
        };
        if old.is_dir() && !self.path.exists() {
            std::fs::rename(&old, &self.path)?;
        }
        if old != self.path && !old.exists() && self.path.join(".git").is_file() {
            self.git.call(&["worktree", "repair", &self.path.to_string_lossy()]).with_hooks().run().await?;
        }
        Ok(())
    }

    /// Checks `branch` out with its submodules, making it at `start` if it does not exist. Call [`Self::finish`] next.
    pub async fn begin(&mut self, branch: &str, start: &str) -> Result<()> {
        self.git.own_locks = vec![self.git.repository.common_dir.join("refs/heads").join(branch)];
        match self.git.tip_of(branch).await? {
            Some(_) => self.add(&[], branch).await,
            None => self.add(&["--no-track", "-b", branch], start).await,
        }
    }

    /// Checks `commit` out with its submodules, on no branch, for a use after which it is removed.
    pub async fn begin_detached(&self, commit: &str) -> Result<()> {
        self.add(&["--detach"], commit).await
    }

    async fn add(&self, flags: &[&str], commit: &str) -> Result<()> {
        // Git reads every worktree's registration here, and fails on one that another git is still writing.
        static ONE_AT_A_TIME: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());
        let _turn = if self.is_one_of_several { Some(ONE_AT_A_TIME.lock().await) } else { None };
        std::fs::create_dir_all(self.path.parent().unwrap_or(&self.path))?;
        std::fs::write(unfinished_marker(&self.path), "")?;
        let path = self.path.to_string_lossy();
        let call = self.git.call(&["worktree", "add", "--quiet"]).args(flags.iter().copied()).args([&*path, commit]);
        call.config("submodule.recurse=false").on_every_core().with_hooks().run().await
    }

    pub async fn check_out_submodules(&self) -> Result<()> {
        if !self.path.join(".gitmodules").exists() {
            return Ok(());
        }
        self.git
            .at(&self.path)
            .call(&["submodule", "--quiet", "update", "--init", "--recursive"])
            .with_hooks()
            .run()
            .await
    }

    pub fn finish(&self) -> Result<()> {
        Ok(std::fs::remove_file(unfinished_marker(&self.path))?)
    }

    /// A killed git leaves these behind, and the agent's own git would then fail on them.
    pub async fn clear_stale_locks(&self, branch: &str) {
        let own = Repository::at(&self.path);
        let on_branch = own.common_dir.join("refs/heads").join(branch);
        for locked in [own.index(), own.git_dir.join("HEAD"), on_branch] {
            self.git.clear_stale_lock(&locked.with_added_extension("lock")).await;
        }
        self.git.at(&self.path).clear_stale_table_locks().await;
    }
}

impl Git<'_> {
    pub(super) fn claim_file(&self, branch: &str) -> PathBuf {
        self.repository.shared_state().join("owners").join(branch.replace('/', "-"))
    }

    pub fn has_claim(&self, branch: &str, uid: &str) -> bool {
        read_line(&self.claim_file(branch)).is_some_and(|claim| claim.split(' ').next() == Some(uid))
    }

    /// Makes `path` a repository with this one's history and HEAD, and no files yet.
    /// Unlike a worktree it has refs of its own, and leaves no trace in this repository.
    pub async fn lend_history_to(&self, path: &Path) -> Result<()> {
        let arguments = ["clone", "--quiet", "--shared", "--no-checkout", "--origin=origin", "."];
        self.call(&arguments).args([path.to_string_lossy()]).run().await?;
        let copy = self.at(path);
        copy.call(&["remote", "remove", "origin"]).run().await?;
        copy.call(&["read-tree", "HEAD"]).run().await
    }
}

pub struct Remains {
    repository: Repository,
    path: PathBuf,
}

impl Remains {
    /// Removes the checkouts that were made in `folder` for one check, also from their repositories.
    pub fn clear_all_in(folder: &Path) -> Result<()> {
        for found in
            folder.read_dir().into_iter().flatten().flatten().map(|it| it.path()).filter(|it| it.join(".git").is_file())
        {
            let path = if found.extension().is_some_and(|it| it == REMOVED) {
                found.with_extension("")
            } else {
                found.clone()
            };
            Self { repository: Repository::at(&found), path }.clear(None)?;
        }
        Ok(())
    }

    /// Removes a worktree whose files are all saved. Commits that were made in its submodules are set aside.
    pub fn clear_saved(&self, branch: &str) -> Result<()> {
        self.remove(Some(branch), false)
    }

    /// The folder loses its name first. Half deleted under that name, it would pass for work that deletes those files.
    fn remove(&self, branch: Option<&str>, is_unused: bool) -> Result<()> {
        let doomed = self.path.with_added_extension(REMOVED);
        let delete = || if doomed.exists() { std::fs::remove_dir_all(&doomed) } else { Ok(()) };
        if self.path.exists() {
            delete()?;
            std::fs::rename(&self.path, &doomed)?;
        }
        self.forget(branch, is_unused)?;
        Ok(delete()?)
    }

    /// Makes room for a new worktree, and gives the place of the old one's files if an agent may have written any.
    /// `branch` is `None` for a checkout that only a check has used.
    pub fn clear(&self, branch: Option<&str>) -> Result<Option<PathBuf>> {
        let is_unused = unfinished_marker(&self.path).exists() || branch.is_none();
        let mut kept = None;
        if self.path.exists() && !is_unused {
            std::fs::rename(&self.path, kept.insert(self.path.with_added_extension(time_stamp())))?;
        }
        self.remove(branch, is_unused).map(|()| kept)
    }

    /// Takes out of the repository what it knows of this worktree, whose folder is gone.
    fn forget(&self, branch: Option<&str>, is_unused: bool) -> Result<()> {
        let suffix = time_stamp();
        let name = self.path.file_name().unwrap_or_default().to_string_lossy();
        for registration in registrations(&self.repository) {
            let folder = registration.folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
            let is_stale = match &registration.path {
                Some(path) => {
                    !path.exists()
                        && (path.file_name() == self.path.file_name() || Some(&*registration.branch) == branch)
                }
                None => folder.starts_with(&*name),
            };
            // The commits that were made in a worktree's submodules are kept in its registration.
            if is_stale && !is_unused && registration.folder.join("modules").exists() {
                let aside = self.repository.shared_state().join("set-aside");
                std::fs::create_dir_all(&aside)?;
                std::fs::rename(&registration.folder, aside.join(format!("{folder}.{suffix}")))?;
            } else if is_stale {
                std::fs::remove_dir_all(&registration.folder)?;
            }
        }
        _ = std::fs::remove_file(unfinished_marker(&self.path));
        Ok(())
    }
}

fn time_stamp() -> String {
    chrono::Utc::now().format("%Y%m%dT%H%M%S%3f").to_string()
}

/// Exists from before a worktree is made until it is complete, so that a crash in between is seen.
fn unfinished_marker(worktree: &Path) -> PathBuf {
    worktree.with_added_extension("unfinished")
}

/// Read from the files, since git itself fails on a registration that is half written.
fn registrations(repository: &Repository) -> Vec<Registration> {
    let folders = repository.common_dir.join("worktrees").read_dir().into_iter().flatten().flatten();
    let registration = |folder: PathBuf| {
        let link = read_line(&folder.join("gitdir")).filter(|link| !link.is_empty());
        let head = read_line(&folder.join("HEAD")).unwrap_or_default();
        Registration {
            path: link.and_then(|link| Some(folder.join(link).parent()?.to_owned())),
            branch: head.strip_prefix("ref: refs/heads/").unwrap_or_default().to_owned(),
            folder,
        }
    };
    folders.map(|entry| registration(entry.path())).collect()
}

/// What a repository knows of one of its worktrees.
struct Registration {
    folder: PathBuf,
    path: Option<PathBuf>,
    /// Empty for a detached HEAD.
    branch: String,
}
