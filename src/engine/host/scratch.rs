//! Folders for one command's use. A check in one may hold a copy of `.env`, so one that a kill has left is removed later.

use std::fs::{DirBuilder, File};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use tempfile::TempDir;

use crate::git::Remains;

const PREFIX: &str = "loopctl-scratch-";

/// It is deleted when it is dropped, and locked until then.
pub struct Scratch {
    folder: TempDir,
    _lock: File,
}

impl Scratch {
    pub fn new_in(parent: &Path) -> io::Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(parent)?;
        sweep(parent);
        let folder = tempfile::Builder::new().prefix(PREFIX).tempdir_in(parent)?;
        let lock = File::open(folder.path())?;
        lock.lock()?;
        Ok(Self { folder, _lock: lock })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

/// Removes those in `parent` whose commands have died.
pub fn sweep(parent: &Path) {
    let found = parent.read_dir().into_iter().flatten().flatten();
    for entry in found.filter(|it| it.file_name().to_string_lossy().starts_with(PREFIX)) {
        // An empty one may be about to be locked.
        let is_new = entry
            .metadata()
            .and_then(|it| it.modified())
            .is_ok_and(|at| at.elapsed().is_ok_and(|age| age.as_secs() < 60));
        let is_unused = is_new && entry.path().read_dir().is_ok_and(|mut inside| inside.next().is_none());
        let is_own = entry
            .metadata()
            .is_ok_and(|it| it.is_dir() && std::os::unix::fs::MetadataExt::uid(&it) == nix::unistd::geteuid().as_raw());
        if is_own
            && !is_unused
            && let Ok(lock) = File::open(entry.path())
            && lock.try_lock().is_ok()
        {
            _ = Remains::clear_all_in(&entry.path());
            _ = std::fs::remove_dir_all(entry.path());
        }
    }
}
