//! Turning a work folder back into an earlier state, without losing a byte.
//!
//! The folder has been saved first. Even so a file is removed only if that snapshot holds exactly
//! its bytes. Any other file in the way is moved aside: one that is ignored or too large, one that a
//! filter rewrites on its way into git, or one that was written since the snapshot. Nothing is touched until
//! every new file has been written in full.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::command::{fields, path_of};
use super::folder::incoming_name;
use super::history::{Difference, Object, parse_differences};
use super::{Depth, GitError, Place, Reading, Result, WorkFolder, yield_if_needed};
use crate::model::CommitId;
use crate::model::change::Saved;
use crate::model::rules::{EditKind, FileEdit};

/// Where a work folder is to go back to.
#[derive(Clone, Debug)]
pub struct Target {
    /// For each path that is to change, what is there now and what is to be there.
    pub(super) edits: Vec<Difference>,
    /// The branch to be on, or `None` for a detached HEAD.
    pub(super) branch: Option<String>,
    /// `None` where the branch had no commit yet.
    pub head: Option<CommitId>,
    /// In the user's checkout: the paths to unstage besides those that change. `None` unstages the whole scope.
    pub(super) unstage: Option<HashSet<PathBuf>>,
}

#[derive(Debug, Default)]
pub struct Restored {
    /// The folder that files were moved to, if any were, and their names.
    pub set_aside: Option<(PathBuf, Vec<String>)>,
}

impl Target {
    /// `file` is an absolute path.
    pub fn changes_file(&self, folder: &WorkFolder, file: &Path) -> bool {
        self.edits.iter().any(|edit| folder.absolute(&edit.path) == file)
    }

    /// Such as `delete notes.txt`, for each file.
    pub fn describe(&self, folder: &WorkFolder) -> Vec<String> {
        let changes_rules = self.edits.iter().any(|edit| edit.path.ends_with(".gitignore"));
        let describe = |edit: &Difference| {
            let verb = match (&edit.old, &edit.new) {
                (_, None) if changes_rules && !edit.path.ends_with(".gitignore") => {
                    return format!("delete {}, unless git then ignores it", folder.shown(&edit.path));
                }
                (_, None) => "delete",
                (None, _) => "bring back",
                _ => "revert",
            };
            format!("{verb} {}", folder.shown(&edit.path))
        };
        self.edits.iter().map(describe).collect()
    }
}

impl Restored {
    pub fn note(&self) -> Option<String> {
        let (folder, names) = self.set_aside.as_ref()?;
        let names = crate::model::text::some_of(names, 5);
        Some(format!("git could not save {names}; that is now in {}", folder.display()))
    }
}

/// Moves files out of the work folder, to a place on the same file system.
struct Aside<'f> {
    folder: &'f WorkFolder<'f>,
    destination: PathBuf,
    moved: Vec<String>,
}

impl Aside<'_> {
    fn take(&mut self, path: &Path) -> Result<()> {
        let mut destination = self.destination.join(path);
        // A second try after a crash may find a newer file of the same name.
        while destination.symlink_metadata().is_ok() {
            destination.add_extension("again");
        }
        std::fs::create_dir_all(destination.parent().unwrap_or(&self.destination))
            .and_then(|()| std::fs::rename(self.folder.absolute(path), &destination))
            .map_err(|error| GitError::from(error).context(&format!("{} could not be moved aside", path.display())))?;
        self.moved.push(self.folder.shown(path));
        Ok(())
    }
}

impl WorkFolder<'_> {
    /// The whole scope as `snapshot` has it, less the absolute paths in `kept`. `current` is a snapshot of it now.
    pub async fn target(
        &self,
        current: &str,
        snapshot: &str,
        head: Option<&CommitId>,
        kept: &[PathBuf],
    ) -> Result<Target> {
        let description = self.describe(snapshot).await?;
        let kept: Vec<_> = kept.iter().filter_map(|path| self.relative(path)).collect();
        let mut edits = self.git.differences(current, snapshot).await?;
        edits.retain(|Difference { path, .. }| {
            let is_kept = self.is_private(path) || kept.iter().any(|kept| path.starts_with(kept));
            path.starts_with(&self.scope) && !is_kept && !description.lacks(path)
        });
        let branch = match &self.place {
            Place::Worktree { branch } => Some(branch.clone()),
            Place::Checkout => description.branch,
        };
        Ok(Target { edits, branch, head: head.cloned(), unstage: None })
    }

    /// True when the folder is as it was saved, or on its way from there to `target`, in all that a restore touches.
    pub async fn is_between(&self, saved: &Saved, target: &Target, reading: &Reading) -> Result<bool> {
        let Some(snapshot) = &saved.state.snapshot else { return Ok(false) };
        let wanted: HashMap<_, _> = target.edits.iter().map(|edit| (&edit.path, &edit.new)).collect();
        let is_expected = |since: &Difference| match wanted.get(&since.path) {
            Some(wanted) => since.new.is_none() || since.new == **wanted,
            // A worktree is restored as a whole, so nothing new may be left in it.
            None => self.place == Place::Checkout,
        };
        let differences = self.work_between(snapshot, &reading.everything).await?;
        let now = reading.state(None);
        let has_head = now.head == saved.state.head || now.head == target.head;
        let has_branch = now.branch == saved.state.branch || now.branch == target.branch;
        Ok(has_head && has_branch && differences.iter().all(is_expected))
    }

    /// Safe to repeat after a crash at any point, with the same `saved` and `target`.
    pub async fn restore(&self, saved: &Saved, target: &Target) -> Result<Restored> {
        let restored = self.restore_files(saved, &target.edits).await?;
        self.move_head(saved, target).await?;
        Ok(restored)
    }

    /// Saves the folder under a ref that starts with `name`, and returns these files of `workdir` to how `commit` has them.
    pub async fn put_back(&self, edits: &[FileEdit], commit: &str, name: &str) -> Result<Saved> {
        let reading = self.read(Depth::Whole).await?.ok_or_else(|| GitError::needs_person("git ignores the folder"))?;
        let saved = self.save(&reading, name, "An edit to protected files").await?;
        let mut differences: HashMap<_, _> = self
            .git
            .differences(&reading.everything, commit)
            .await?
            .into_iter()
            .map(|it| (it.path.clone(), it))
            .collect();
        let to_undo = |edit: &FileEdit| {
            let path = self.relative(&self.absolute(&self.workdir).join(&edit.path))?;
            // No tree has a new file that git ignores, so it is moved aside.
            differences.remove(&path).or((edit.kind == EditKind::Added).then_some(Difference {
                path,
                old: None,
                new: None,
            }))
        };
        self.restore_files(&saved, &Vec::from_iter(edits.iter().filter_map(to_undo))).await.map(|_| saved)
    }

    pub(super) async fn restore_files(&self, saved: &Saved, edits: &[Difference]) -> Result<Restored> {
        let name = saved.reference.rsplit('/').next().unwrap_or_default();
        let destination = self.beside().join("set-aside").join(name);
        let mut aside = Aside { folder: self, destination, moved: Vec::new() };
        let is_submodule = |edit: &&Difference| edit.old.iter().chain(&edit.new).any(Object::is_submodule);
        let (submodules, files): (Vec<_>, Vec<_>) = edits.iter().partition(is_submodule);
        let (rules, mut files): (Vec<_>, Vec<_>) =
            files.into_iter().partition(|edit| edit.path.ends_with(".gitignore"));

        let mut revealed = HashSet::new();
        if !rules.is_empty() {
            self.apply(&rules, &mut aside).await?;
            // What is ignored again may have been there all along, and only shown once `.gitignore` was rewritten.
            let ignored =
                self.git.ignored_among(files.iter().filter(|edit| edit.new.is_none()).map(|it| &it.path)).await?;
            files.retain(|edit| !ignored.contains(&edit.path));
            revealed = self.hidden_until_now(saved).await?;
        }
        self.apply(&files, &mut aside).await?;
        // Only the rules that were just taken out hid these, so they would land with whatever comes next.
        let restored: HashSet<_> = files.iter().map(|edit| &edit.path).collect();
        for path in revealed.iter().filter(|path| !restored.contains(path)) {
            aside.take(path)?;
        }
        for edit in submodules {
            self.restore_submodule(edit, saved, &mut aside).await?;
        }
        let Aside { destination, moved, .. } = aside;
        Ok(Restored { set_aside: (!moved.is_empty()).then_some((destination, moved)) })
    }

    /// A folder of loopctl's that is most likely on the work folder's file system.
    fn beside(&self) -> PathBuf {
        if self.place == Place::Checkout { self.git.repository.shared_state() } else { self.state.clone() }
    }

    async fn apply(&self, edits: &[&Difference], aside: &mut Aside<'_>) -> Result<()> {
        let incoming = self.git.bring_in(edits, self.beside().join(incoming_name(&self.refs))).await?;
        edits.iter().try_for_each(|edit| incoming.keep_private(&edit.path))?;
        self.clear(edits, aside).await?;
        for Difference { path, .. } in edits.iter().filter(|edit| edit.new.is_some()) {
            yield_if_needed().await;
            let file_above = path.ancestors().skip(1).find(|above| self.holds_a_file(above));
            if let Some(in_the_way) =
                file_above.or((self.absolute(path).is_dir() && !self.holds_a_file(path)).then_some(path))
            {
                aside.take(in_the_way)?;
            }
            incoming.put(path)?;
        }
        Ok(())
    }

    /// Moves aside each file whose bytes git does not hold, and deletes the others unless they are to be replaced.
    async fn clear(&self, edits: &[&Difference], aside: &mut Aside<'_>) -> Result<()> {
        let mut regular = Vec::new();
        let give_way = |edit: &Difference| match &edit.new {
            Some(new) if !new.is_submodule() => Ok(()),
            _ => std::fs::remove_file(self.absolute(&edit.path)),
        };
        for &edit in edits {
            yield_if_needed().await;
            let on_disk = self.absolute(&edit.path);
            match on_disk.symlink_metadata().ok().filter(|_| self.holds_a_file(&edit.path)) {
                Some(found) if found.is_file() => regular.push(edit),
                Some(found) if found.is_symlink() && edit.old.is_some() => give_way(edit)?,
                Some(_) => aside.take(&edit.path)?,
                None => {}
            }
        }
        let raw_ids = self.git.ids_of_raw(regular.iter().map(|edit| &edit.path)).await?;
        for (edit, id) in regular.into_iter().zip(raw_ids) {
            yield_if_needed().await;
            if edit.old.iter().chain(&edit.new).any(|object| object.id == id) {
                give_way(edit)?;
            } else {
                aside.take(&edit.path)?;
            }
        }
        // Git knows no empty folders, so those that only held such files go too.
        for edit in edits.iter().filter(|edit| edit.new.is_none()) {
            yield_if_needed().await;
            let folders = edit.path.ancestors().skip(1).take_while(|folder| !self.workdir.starts_with(folder));
            _ = folders.map(|folder| self.absolute(folder)).try_for_each(std::fs::remove_dir);
        }
        Ok(())
    }

    /// True for anything but a folder, and never for what lies behind a symbolic link.
    fn holds_a_file(&self, path: &Path) -> bool {
        let is_file = self.absolute(path).symlink_metadata().is_ok_and(|found| !found.is_dir());
        let mut folders = path.ancestors().skip(1).filter(|folder| *folder != Path::new(""));
        is_file && path != Path::new("") && !folders.any(|folder| self.absolute(folder).is_symlink())
    }

    /// The files that git sees now, and did not see when the folder was saved.
    async fn hidden_until_now(&self, saved: &Saved) -> Result<HashSet<PathBuf>> {
        let Some(snapshot) = &saved.state.snapshot else { return Ok(HashSet::new()) };
        let index = self.scratch_index();
        self.git.call(&["read-tree", snapshot]).index(&index).run().await?;
        let others = self.git.call(&["ls-files", "-z", "--others", "--exclude-standard"]).index(&index);
        let listed = others.paths(self.scope_paths()).bytes().await?;
        let description = self.describe(snapshot).await?;
        let paths = fields(&listed).map(|name| path_of(name.strip_suffix(b"/").unwrap_or(name)));
        Ok(paths
            .filter(|path| self.is_work(path) && !description.lacks(path) && !path.ends_with(".gitignore"))
            .collect())
    }

    /// Its commits stay in its own repository, under the same ref as the rest of the work.
    async fn restore_submodule(&self, edit: &Difference, saved: &Saved, aside: &mut Aside<'_>) -> Result<()> {
        let top = self.absolute(&edit.path);
        let is_checked_out = top.join(".git").exists();
        match &edit.new {
            Some(new) if new.is_submodule() && is_checked_out => {
                let git = self.git.at(&top);
                if git.head().await?.as_deref() != Some(&new.id) {
                    git.call(&["update-ref", &saved.reference, "HEAD"]).by_loopctl().run().await?;
                    git.call(&["checkout", "--quiet", "--detach", &new.id]).by_loopctl().run().await?;
                }
                Ok(())
            }
            Some(new) if new.is_submodule() && top.is_dir() => Ok(()),
            _ => {
                if top.is_dir() && std::fs::remove_dir(&top).is_err() {
                    aside.take(&edit.path)?;
                }
                self.apply(&[edit], aside).await
            }
        }
    }

    /// Any other branch that was checked out meanwhile stays where it is.
    async fn move_head(&self, saved: &Saved, target: &Target) -> Result<()> {
        let call = |arguments: &[&str]| self.git.call(arguments).by_loopctl();
        let reference = target.branch.as_ref().map_or("HEAD".into(), |branch| format!("refs/heads/{branch}"));
        let has_moved = saved.state.head != target.head || saved.state.branch != target.branch;
        if has_moved || self.place != Place::Checkout {
            match &target.head {
                Some(head) => call(&["update-ref", "--no-deref", "-m", "loopctl: going back", &reference, head]),
                None => call(&["update-ref", "-d", &reference]),
            }
            .run()
            .await?;
            if target.branch.is_some() {
                call(&["symbolic-ref", "HEAD", &reference]).run().await?;
            }
        }
        if self.place != Place::Checkout {
            self.git.repository.forget_operations()?;
            return call(&["reset", "--quiet"]).run().await;
        }
        self.unstage(saved, target).await
    }

    /// Makes the user's index agree with HEAD for what was taken out, and leaves the rest of it as it is.
    async fn unstage(&self, saved: &Saved, target: &Target) -> Result<()> {
        let old_head = self.git.or_empty_tree(saved.state.head.as_deref()).await?;
        let head = self.git.or_empty_tree(target.head.as_deref()).await?;
        let committed: HashSet<_> =
            self.git.differences(&old_head, &head).await?.into_iter().map(|it| it.path).collect();
        let staged = ["diff-index", "--cached", "-z", "--raw", "--no-renames", "--ignore-submodules=none", &head];
        let staged = parse_differences(&self.git.call(&staged).bytes().await?);
        let is_ours = |path: &PathBuf| match &target.unstage {
            _ if committed.contains(path) => true,
            Some(paths) => paths.contains(path),
            None => path.starts_with(&self.scope),
        };
        self.git
            .stage(None, staged.into_iter().filter(|it| is_ours(&it.path)).map(|it| (it.path, it.old)).collect(), &head)
            .await
    }
}
