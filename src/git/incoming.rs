//! Files on their way from git into a folder. They are written beside it first, and then each is renamed into place.
//!
//! So a kill or a full disk leaves every file whole, as it was or as it is to be.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use super::history::{Difference, Object};
use super::{Git, Result};

/// The permission bits of a file's owner.
const OWNER: u32 = 0o700;

pub(super) struct Incoming {
    folder: PathBuf,
    top: PathBuf,
}

impl Git<'_> {
    /// Writes the new version of each file into `folder`, which nothing else may be using.
    pub(super) async fn bring_in(&self, edits: &[&Difference], folder: PathBuf) -> Result<Incoming> {
        let incoming = Incoming { folder, top: self.repository.top.clone() };
        let entries =
            Vec::from_iter(edits.iter().filter(|it| it.new.is_some()).map(|it| (it.path.clone(), it.new.clone())));
        if !entries.is_empty() {
            _ = fs::remove_dir_all(&incoming.folder);
            fs::create_dir_all(&incoming.folder)?;
            let (index, prefix) = (incoming.folder.join("index"), format!("--prefix={}/", incoming.files().display()));
            self.stage(Some(&index), entries, "").await?;
            self.call(&["checkout-index", "--all", &prefix]).index(&index).on_every_core().slow().run().await?;
        }
        Ok(incoming)
    }

    /// Sets these entries of `index`, or with `None` removes them. Without an index it is the real one. `any_id` is
    /// that of any object.
    pub(super) async fn stage(
        &self,
        index: Option<&Path>,
        mut entries: Vec<(PathBuf, Option<Object>)>,
        any_id: &str,
    ) -> Result<()> {
        // A file may take the place of a folder, so what goes comes first. A mode of 0 removes an entry, whatever the id.
        entries.sort_by_key(|(_, object)| object.is_some());
        let line = |(path, object): (PathBuf, Option<Object>)| {
            let head = object.map_or(format!("0 {any_id}\t"), |it| format!("{} {}\t", it.mode, it.id));
            [head.as_bytes(), path.as_os_str().as_encoded_bytes(), b"\0"].concat()
        };
        let lines = Vec::from_iter(entries.into_iter().flat_map(line));
        let call = self.call(&["update-index", "-z", "--index-info"]).input(&lines);
        match index {
            _ if lines.is_empty() => Ok(()),
            Some(index) => call.index(index).run().await,
            None => call.run().await,
        }
    }
}

impl Incoming {
    fn files(&self) -> PathBuf {
        self.folder.join("files")
    }

    /// Git does not record that only its owner may read a file, and would write it for all to read.
    pub fn keep_private(&self, path: &Path) -> io::Result<()> {
        let is_private = self.top.join(path).symlink_metadata().is_ok_and(|it| it.mode() & 0o777 & !OWNER == 0);
        match self.files().join(path).symlink_metadata() {
            Ok(new) if is_private && new.is_file() => {
                fs::set_permissions(self.files().join(path), Permissions::from_mode(new.mode() & OWNER))
            }
            _ => Ok(()),
        }
    }

    /// Replaces whatever file is at `path`.
    pub fn put(&self, path: &Path) -> io::Result<()> {
        let (new, place) = (self.files().join(path), self.top.join(path));
        let folder = place.parent().unwrap_or(&self.top);
        let moved =
            fs::rename(&new, &place).or_else(|_| fs::create_dir_all(folder).and_then(|()| fs::rename(&new, &place)));
        if !moved.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::CrossesDevices) {
            return moved;
        }
        let copy = |draft: &Path| match new.read_link() {
            Ok(target) => std::os::unix::fs::symlink(target, draft),
            Err(_) if new.is_dir() => fs::create_dir(draft),
            Err(_) => fs::copy(&new, draft).map(drop),
        };
        let draft = tempfile::Builder::new().prefix(".loopctl-").tempdir_in(folder)?;
        copy(&draft.path().join("new")).and_then(|()| fs::rename(draft.path().join("new"), &place))
    }
}

impl Drop for Incoming {
    fn drop(&mut self) {
        _ = fs::remove_dir_all(&self.folder);
    }
}
