//! What a check could see in the work folder, and a fresh checkout of the landed commit would not have.
//!
//! None of it is a fault in itself. It only means that the check has to pass in such a checkout as well.

use std::collections::{BTreeSet, HashSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::command::{fields, path_of};
use super::local::lies_in;
use super::{Place, Reading, Result, WorkFolder, yield_if_needed};
use crate::model::change::Change;

/// Paths, each with the reason for which it would not land as it is.
type Found = Vec<(PathBuf, &'static str)>;

impl WorkFolder<'_> {
    /// Each is given as its name, with the reason in brackets.
    pub async fn left_out_by(&self, change: &Change, reading: &Reading) -> Result<Vec<String>> {
        let is_own = self.place != Place::Checkout;
        let mut found = Found::new();
        // In the user's checkout, what was there before the change is theirs.
        if is_own || reading.state(None).left_out != change.base.left_out {
            found.extend(reading.left_out.iter().map(|it| (it.path.clone(), it.why)));
        }
        let mut changed: HashSet<_> = reading.status.entries.iter().map(|entry| entry.path.clone()).collect();
        if let Some(base) = self.diff_base(&change.base) {
            for difference in self.work_between(base, &reading.work).await? {
                if difference.new.as_ref().is_some_and(|new| new.is_submodule()) {
                    found.push((difference.path.clone(), "a submodule's commit, which its remote may lack"));
                }
                changed.insert(difference.path);
            }
        }
        let mut unseen = self.unseen_by_git(reading, &changed).await?;
        unseen.retain(|(path, _)| self.is_work(path) && (is_own || self.is_as_new_as(change, path)));
        found.extend(unseen);
        found.extend(self.edited_notes(reading));
        if is_own {
            found
                .extend(self.git.marked_files().await?.into_iter().map(|path| (path, "git is told not to look at it")));
        } else {
            found.extend(self.not_in_head(change, reading).await?);
        }
        Ok(found.iter().map(|(path, why)| format!("{} ({why})", self.shown(path))).collect())
    }

    /// The files that are marked `assume-unchanged` or `skip-worktree`. No snapshot holds their edits.
    pub async fn overlooked_files(&self) -> Result<Vec<String>> {
        Ok(self
            .git
            .marked_files()
            .await?
            .iter()
            .filter(|path| self.is_work(path))
            .map(|path| self.shown(path))
            .collect())
    }

    fn is_as_new_as(&self, change: &Change, path: &Path) -> bool {
        self.absolute(path).symlink_metadata().is_ok_and(|found| found.ctime() >= change.opened_at.timestamp())
    }

    /// Notes that the repository tracks may be a document that the check reads.
    fn edited_notes(&self, reading: &Reading) -> Option<(PathBuf, &'static str)> {
        let notes = self.notes.as_ref()?;
        let is_edited = reading.status.entries.iter().any(|entry| entry.path == *notes && entry.is_in_head());
        is_edited.then(|| (notes.clone(), "the agent's notes, which loopctl does not commit"))
    }

    /// In the user's checkout it is HEAD that is pushed. These paths of the change's are otherwise there.
    async fn not_in_head(&self, change: &Change, reading: &Reading) -> Result<Found> {
        let head = self.git.or_empty_tree(reading.status.head.as_deref()).await?;
        let base = self.git.or_empty_tree(change.base.head.as_deref()).await?;
        let mut touched = self.touched_by(change, &reading.state(None)).await?;
        touched.extend(self.work_between(&base, &head).await?.into_iter().map(|it| it.path));
        let uncommitted = self.work_between(&head, &reading.work).await?.into_iter().map(|it| it.path);
        Ok(uncommitted.filter(|path| touched.contains(path)).map(|path| (path, "it differs from the commit")).collect())
    }

    /// Compares the reading with the folder itself. Only the `changed` files have their bytes read.
    async fn unseen_by_git(&self, reading: &Reading, changed: &HashSet<PathBuf>) -> Result<Found> {
        let index = self.scratch_index();
        self.git.call(&["read-tree", &reading.everything]).index(&index).run().await?;
        let mut found = self.missing_from(&index, reading).await?;
        let mut to_hash = Vec::new();
        let listed = self.git.call(&["ls-files", "-z", "--stage"]).index(&index).bytes().await?;
        for (mode, id, path) in fields(&listed).filter_map(parse_staged) {
            yield_if_needed().await;
            let on_disk = self.absolute(&path);
            let Ok(file) = on_disk.symlink_metadata() else { continue };
            if file.is_dir() && !on_disk.join(".git").exists() && holds_a_file(&on_disk) {
                found.push((path, "files in a submodule that is not checked out"));
            } else if file.is_file() && (file.mode() & 0o100 != 0) != (mode == "100755") {
                found.push((path, "git does not record whether it is executable"));
            } else if file.is_file() && changed.contains(&path) {
                to_hash.push((path, id));
            }
        }
        let raw_ids = self.git.ids_of_raw(to_hash.iter().map(|(path, _)| path)).await?;
        let rewritten = to_hash.into_iter().zip(raw_ids).filter(|((_, stored), raw)| stored != raw);
        found.extend(
            rewritten.map(|((path, _), _)| (path, "git stores it with other line endings or through a filter")),
        );
        Ok(found)
    }

    /// What is neither in `index`, nor ignored, nor known to be left out.
    async fn missing_from(&self, index: &Path, reading: &Reading) -> Result<Found> {
        let others = self.git.call(&["ls-files", "-z", "--others", "--directory", "--exclude-standard"]);
        let listed = others.index(index).config("core.ignoreCase=false").bytes().await?;
        let known: BTreeSet<_> = reading.unsaved().collect();
        let missing = fields(&listed).filter_map(|name| match name.strip_suffix(b"/").map(path_of) {
            Some(folder) => (!holds_a_file(&self.absolute(&folder))).then_some((folder, "an empty folder")),
            None => Some((path_of(name), "git takes it for a file of the same name in other letter case")),
        });
        Ok(missing.filter(|(path, _)| !known.contains(path) && !lies_in(&reading.status.local, path)).collect())
    }
}

/// Reads `MODE ID STAGE<tab>PATH`.
fn parse_staged(line: &[u8]) -> Option<(String, String, PathBuf)> {
    let tab = line.iter().position(|byte| *byte == b'\t')?;
    let mut columns = str::from_utf8(&line[..tab]).ok()?.split(' ');
    Some((columns.next()?.to_owned(), columns.next()?.to_owned(), path_of(&line[tab + 1..])))
}

fn holds_a_file(folder: &Path) -> bool {
    walkdir::WalkDir::new(folder).into_iter().flatten().any(|entry| !entry.file_type().is_dir())
}
