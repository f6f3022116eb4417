//! The trees of the latest readings, so that a folder which has not changed is not written into git again.
//!
//! One landing reads its folder half a dozen times, and writing the trees takes four calls of git each time.

use std::path::PathBuf;
use std::sync::Mutex;
use std::time::{Duration, Instant, SystemTime};

use super::WorkFolder;
use super::status::Status;
use crate::files::Stamp;
use crate::model::TreeId;

/// Short, since a key does not cover git's own settings, and `git gc` may delete a tree that no ref holds.
const KEPT_FOR: Duration = Duration::from_secs(2);

static RECENT: Mutex<Vec<(Key, Trees, Instant)>> = Mutex::new(Vec::new());

#[derive(Clone)]
pub(super) struct Trees {
    pub everything: TreeId,
    pub work: TreeId,
}

/// Everything that determines the trees, so that equal keys mean equal trees.
#[derive(PartialEq)]
pub(super) struct Key {
    top: PathBuf,
    /// It covers HEAD, and what the index has where it differs from that.
    status: String,
    not_work: Vec<PathBuf>,
    files: Vec<(PathBuf, Stamp)>,
}

impl WorkFolder<'_> {
    /// `files` are those whose content is to go into the trees. `None` where a change could go unnoticed.
    pub(super) fn key_of<'p>(&self, status: &Status, files: impl Iterator<Item = &'p PathBuf>) -> Option<Key> {
        // The status says nothing of the index outside the scope.
        if self.scope_paths().is_some() {
            return None;
        }
        let now = SystemTime::now();
        let stamped =
            |path: &PathBuf| Some((path.clone(), Stamp::of(&self.absolute(path).symlink_metadata().ok()?, now)?));
        Some(Key {
            top: self.git.repository.top.clone(),
            status: status.digest.clone(),
            not_work: self.not_work().cloned().collect(),
            files: files.map(stamped).collect::<Option<_>>()?,
        })
    }
}

impl Key {
    pub fn look_up(&self) -> Option<Trees> {
        let mut recent = RECENT.lock().expect("no holder panics");
        recent.retain(|(.., written)| written.elapsed() < KEPT_FOR);
        recent.iter().find(|(key, ..)| key == self).map(|(_, trees, _)| trees.clone())
    }

    pub fn remember(self, trees: &Trees) {
        RECENT.lock().expect("no holder panics").push((self, trees.clone(), Instant::now()));
    }
}
