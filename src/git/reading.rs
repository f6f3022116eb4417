//! Reading a work folder as a git tree, uncommitted files included.
//!
//! The tree is made in a copy of the user's index, so their index, branch and stash stay as they
//! are. One reading serves progress, the snapshot, the reviewer's diff and the commit.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use nix::unistd::{AccessFlags, access};

use super::command::{fields, path_of, zero_ended};
use super::recent::{Key, Trees};
use super::status::{Entry, EntryKind, Status};
use super::{Git, Kind, Result, WorkFolder, yield_if_needed};
use crate::model::change::{FolderState, Tree};
use crate::model::{CommitId, Fingerprint, TreeId, text};

/// A larger untracked file is most likely data or a build product, which would bloat the repository.
const LARGEST_UNTRACKED: u64 = 32 * 1024 * 1024;

/// A file that vanishes while it is read fails the reading, and the next one will not list it.
const TRIES: usize = 3;

/// How much of the uncommitted content goes into git's objects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    /// As much as the job's allowance permits. For what is read around every attempt.
    Routine,
    /// All that git can hold. For what is about to land, or to be taken out of the tree.
    Whole,
}

#[derive(Clone, Debug)]
pub struct Reading {
    pub status: Status,
    /// The git tree with the notes and the plan, for a snapshot.
    pub(super) everything: TreeId,
    /// The git tree without them.
    pub(super) work: TreeId,
    /// Identifies the work's content. It is the same whichever [`Depth`] the folder was read at.
    pub(super) fingerprint: Fingerprint,
    /// What no commit could hold.
    pub(super) left_out: Vec<LeftOut>,
    /// What a commit could hold, and the allowance kept out of this reading.
    pub(super) over_allowance: Vec<PathBuf>,
    /// The job's branch as it would be with HEAD detached for a rebase.
    rebased: Option<String>,
    operation: Option<&'static str>,
}

#[derive(Clone, Debug)]
pub(super) struct LeftOut {
    pub path: PathBuf,
    pub why: &'static str,
    /// A value that changes whenever the path's content does.
    stamp: String,
}

/// What has to be done to a copy of the index to make it match the folder.
#[derive(Default)]
pub(super) struct Updates {
    pub removed: Vec<PathBuf>,
    /// Regular files, with their sizes.
    pub files: Vec<(PathBuf, u64)>,
    /// Symbolic links and submodules, which cost no room.
    pub links: Vec<PathBuf>,
}

impl Reading {
    pub fn tree(&self) -> Tree {
        Tree { id: Some(self.work.clone()), fingerprint: self.fingerprint.clone() }
    }

    pub fn state(&self, snapshot: Option<CommitId>) -> FolderState {
        FolderState {
            branch: self.status.branch.clone().or_else(|| self.rebased.clone()),
            head: self.status.head.clone(),
            snapshot,
            tree: Some(self.tree()),
            left_out: stamp_of(&self.left_out),
        }
    }

    /// The paths whose present content a snapshot of this reading lacks.
    pub(super) fn unsaved(&self) -> impl Iterator<Item = &PathBuf> {
        self.left_out.iter().map(|left_out| &left_out.path).chain(&self.over_allowance)
    }

    /// The files and folders that are there, and that a snapshot of this reading lacks.
    pub fn beside_git(&self) -> Vec<PathBuf> {
        let all = self.unsaved().chain(&self.status.ignored).chain(self.status.local.keys());
        all.cloned().collect()
    }

    /// The git tree with the notes and the plan.
    pub fn everything(&self) -> &TreeId {
        &self.everything
    }
}

fn stamp_of(left_out: &[LeftOut]) -> Option<Fingerprint> {
    let stamps: Vec<_> = left_out.iter().map(|it| format!("{} {}", it.path.display(), it.stamp)).collect();
    (!stamps.is_empty()).then(|| Fingerprint::of(stamps.join("\n")))
}

fn file_stamp(path: &Path) -> String {
    path.symlink_metadata().map(|it| format!("{} {}.{}", it.len(), it.mtime(), it.mtime_nsec())).unwrap_or_default()
}

impl WorkFolder<'_> {
    /// `None` where git ignores the whole work folder, so that it is as good as outside git.
    pub async fn read(&self, depth: Depth) -> Result<Option<Reading>> {
        for _ in 1..TRIES {
            match self.read_once(depth).await {
                Err(error) if error.kind == Kind::Unclear => {}
                read => return read,
            }
        }
        self.read_once(depth).await
    }

    pub fn unsaved_paths(&self, reading: &Reading) -> Vec<String> {
        reading.unsaved().map(|path| self.shown(path)).collect()
    }

    pub fn paths_over_allowance(&self, reading: &Reading) -> Vec<String> {
        reading.over_allowance.iter().map(|path| self.shown(path)).collect()
    }

    /// Such as `a merge`.
    pub fn operation_in_progress(&self, reading: &Reading) -> Option<&'static str> {
        let unresolved = reading.status.has_conflicts().then_some("the resolution of a conflict");
        reading.operation.or(unresolved)
    }

    async fn read_once(&self, depth: Depth) -> Result<Option<Reading>> {
        let status = self.status().await?;
        let (mut updates, left_out) = self.sort_entries(&status).await?;
        let over_allowance = match depth {
            Depth::Routine => self.keep_to_allowance(&mut updates.files).await?,
            Depth::Whole => Vec::new(),
        };
        // What the allowance kept out needs the index for its fingerprint.
        let files = updates.files.iter().map(|(path, _)| path).chain(&updates.links);
        let key = if over_allowance.is_empty() { self.key_of(&status, files) } else { None };
        let (Trees { everything, work }, content) = match key.as_ref().and_then(Key::look_up) {
            Some(trees) => (trees.clone(), Some(trees.work.to_string())),
            None => {
                let index = self.copy_of_index()?;
                let trees = self.write_trees(&index, &updates).await?;
                if let Some(key) = key {
                    key.remember(&trees);
                }
                let content = self.content_id(&index, &trees.work, &over_allowance).await?;
                (trees, content)
            }
        };
        let Some(content) = content else { return Ok(None) };
        let fingerprint = Fingerprint::of(format!("{content} {}", stamp_of(&left_out).unwrap_or_default()));
        let rebased = if status.branch.is_none() { self.git.repository.branch_being_rebased() } else { None };
        Ok(Some(Reading {
            status,
            everything,
            work,
            fingerprint,
            left_out,
            over_allowance,
            rebased,
            operation: self.git.operation_in_progress().await?,
        }))
    }

    /// Writes both trees. Afterwards `index` holds only the work, without the notes and the plan.
    async fn write_trees(&self, index: &Path, updates: &Updates) -> Result<Trees> {
        // No tree can be written from an index with a conflict, even one in someone else's part of the repository.
        if self.scope_paths().is_some() && self.git.operation_in_progress().await?.is_some() {
            self.drop_conflicts(index).await?;
        }
        self.update_index(Some(index), updates).await?;
        let everything: TreeId = self.git.call(&["write-tree"]).index(index).id().await?;

        let is_there = |path: &&PathBuf| self.absolute(path).symlink_metadata().is_ok();
        let mut removed: Vec<_> = self.not_work().filter(is_there).cloned().collect();
        if removed.iter().any(|path| self.absolute(path).is_dir()) {
            let listed = self.git.call(&["ls-files", "-z"]).index(index).paths(&removed).bytes().await?;
            removed = fields(&listed).map(path_of).collect();
        }
        if removed.is_empty() {
            return Ok(Trees { work: everything.clone(), everything });
        }
        self.update_index(Some(index), &Updates { removed, ..Updates::default() }).await?;
        Ok(Trees { everything, work: self.git.call(&["write-tree"]).index(index).id().await? })
    }

    /// Tells the changes that git can take in from those that it cannot.
    pub(super) async fn sort_entries(&self, status: &Status) -> Result<(Updates, Vec<LeftOut>)> {
        let mut updates = Updates::default();
        let mut left_out = Vec::new();
        let changed = status.entries.iter().filter(|entry| entry.differs_from_index() && !self.is_private(&entry.path));
        for Entry { path, letters, kind } in changed {
            yield_if_needed().await;
            let on_disk = self.absolute(path);
            let mut leave_out = |why, stamp| left_out.push(LeftOut { path: path.clone(), why, stamp });
            let is_deleted = letters[1] == b'D' && *kind != EntryKind::Unmerged;
            match (kind, on_disk.symlink_metadata().ok().filter(|_| !is_deleted)) {
                (_, None) => updates.removed.push(path.clone()),
                (EntryKind::Nested, _) => leave_out("a repository of its own", self.stamp_of_nested(&on_disk).await?),
                (_, Some(found)) if found.is_dir() => {
                    if *kind == (EntryKind::Submodule { is_dirty: true }) {
                        leave_out("a submodule with uncommitted changes", self.stamp_of_nested(&on_disk).await?);
                    }
                    updates.links.push(path.clone());
                }
                (_, Some(found)) if found.is_symlink() => updates.links.push(path.clone()),
                (_, Some(found)) if !found.is_file() || access(&on_disk, AccessFlags::R_OK).is_err() => {
                    leave_out("not a file that can be read", file_stamp(&on_disk));
                }
                (EntryKind::Untracked, Some(found)) if found.len() > LARGEST_UNTRACKED => {
                    leave_out("untracked and larger than 32 MiB", file_stamp(&on_disk));
                }
                (_, Some(found)) => updates.files.push((path.clone(), found.len())),
            }
        }
        left_out.retain(|it| self.is_work(&it.path));
        Ok((updates, left_out))
    }

    /// Changes with every commit and edit in a repository inside this one, at any depth.
    async fn stamp_of_nested(&self, top: &Path) -> Result<String> {
        let mut stamps = Vec::new();
        let mut repositories = vec![top.to_owned()];
        while let Some(top) = repositories.pop() {
            let status = match Git::at(&self.git, &top).status(None).await {
                Ok(status) => status,
                Err(error) if error.will_pass() => return Err(error),
                // A broken repository in the folder, such as a test's fixture, is no reason to stop the job.
                Err(_) => continue,
            };
            stamps.push(status.head.unwrap_or_default().to_string());
            for entry in status.entries {
                yield_if_needed().await;
                let path = top.join(&entry.path);
                match entry.kind {
                    EntryKind::Nested | EntryKind::Submodule { .. } if path.is_dir() => repositories.push(path),
                    _ => stamps.push(format!("{} {}", entry.path.display(), file_stamp(&path))),
                }
            }
        }
        Ok(text::digest(stamps.join("\n")))
    }

    /// The user's index knows which files are unchanged, so with a copy of it they are not read again.
    pub(super) fn copy_of_index(&self) -> Result<PathBuf> {
        let (theirs, copy) = (self.git.repository.index(), self.scratch_index());
        if let Ok(written) = theirs.metadata().and_then(|index| index.modified()) {
            std::fs::copy(&theirs, &copy)?;
            // Git distrusts entries as new as their index, and can only do so if the copy is as old as the original.
            std::fs::File::open(&copy)?.set_modified(written)?;
        }
        Ok(copy)
    }

    pub(super) async fn drop_conflicts(&self, index: &Path) -> Result<()> {
        let conflicts = ["diff-files", "-z", "--name-only", "--diff-filter=U"];
        let listed = self.git.call(&conflicts).index(index).bytes().await?;
        let removal = Updates { removed: fields(&listed).map(path_of).collect(), ..Updates::default() };
        self.update_index(Some(index), &removal).await
    }

    /// `None` stands for the checkout's real index.
    pub(super) async fn update_index(&self, index: Option<&Path>, updates: &Updates) -> Result<()> {
        let added = updates.files.iter().map(|(path, _)| path).chain(&updates.links);
        let lists = [
            (&["--force-remove"][..], zero_ended(&updates.removed)),
            (&["--add", "--remove", "--replace"][..], zero_ended(added)),
        ];
        for (flags, paths) in lists.iter().filter(|(_, paths)| !paths.is_empty()) {
            let call =
                self.git.call(&["update-index"]).args(flags.iter().copied()).args(["-z", "--stdin"]).input(paths);
            match index {
                Some(index) => call.index(index).run().await?,
                None => call.run().await?,
            }
        }
        Ok(())
    }

    /// The id that the scope's tree would have at full depth. `None` where git ignores the scope.
    async fn content_id(&self, index: &Path, work: &str, over_allowance: &[PathBuf]) -> Result<Option<String>> {
        let unsaved = zero_ended(over_allowance.iter().filter(|path| self.is_work(path)));
        // Trees that name missing blobs must stay out of the repository, so they go to a folder that is thrown away.
        let scratch = if unsaved.is_empty() { None } else { Some(tempfile::tempdir_in(&self.state)?) };
        let call = |arguments: &[&str]| match &scratch {
            Some(objects) => self.git.call(arguments).index(index).env("GIT_OBJECT_DIRECTORY", objects),
            None => self.git.call(arguments),
        };
        let mut tree = work.to_owned();
        if scratch.is_some() {
            call(&["update-index", "--add", "--replace", "--info-only", "-z", "--stdin"]).input(&unsaved).run().await?;
            tree = call(&["write-tree", "--missing-ok"]).text().await?;
        }
        let Some(scope) = self.scope_paths() else { return Ok(Some(tree)) };
        let listed = call(&["ls-tree", &tree]).paths([scope]).text().await?;
        if listed.is_empty() {
            let folder = format!("{}/", scope.display());
            let is_ignored = self.git.call(&["check-ignore", "--quiet", "--", &folder]).answer().await?.is_some();
            return Ok((!is_ignored).then_some(listed));
        }
        Ok(Some(listed))
    }
}
