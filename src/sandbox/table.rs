//! A table of paths and what a command may do there. The deepest entry around a path decides.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Access {
    Writable,
    ReadOnly,
    /// An empty folder that lasts as long as the command.
    Private,
    Hidden,
    /// A symbolic link in a private folder, made again as it is outside.
    Link(PathBuf),
}

/// Sorted, so that a folder is mounted before what lies in it. Paths are canonical, and those that do
/// not exist are left out, since nothing can be mounted on them.
#[derive(Default)]
pub(super) struct Table(pub BTreeMap<PathBuf, Access>);

impl Table {
    pub fn access_to(&self, path: &Path) -> &Access {
        path.ancestors().find_map(|folder| self.0.get(folder)).unwrap_or(&Access::ReadOnly)
    }

    pub fn paths_with(&self, wanted: &Access) -> Vec<&Path> {
        self.0.iter().filter(|(_, access)| *access == wanted).map(|(path, _)| &**path).collect()
    }

    /// Takes out what only a mount could enforce, which is every entry inside a writable one. Gives those that were hidden.
    pub fn flatten(&mut self) -> Vec<PathBuf> {
        let mut unenforced = Vec::new();
        for (path, access) in std::mem::take(&mut self.0) {
            if !self.is_writable(&path) {
                self.0.insert(path, access);
            } else if access == Access::Hidden {
                unenforced.push(path);
            }
        }
        unenforced
    }

    pub fn make_private(&mut self, path: &Path) {
        if let Ok(path) = path.canonicalize() {
            self.0.insert(path, Access::Private);
        }
    }

    /// A path in a writable folder is passed over: it is writable already, or the agent has made it a link.
    pub fn open(&mut self, path: &Path) {
        let in_writable = |folder: &Path| folder.canonicalize().is_ok_and(|it| self.is_writable(&it));
        if path.ancestors().skip(1).any(in_writable) {
            return;
        }
        if let Ok(path) = path.canonicalize() {
            self.open_exactly(path);
        }
    }

    /// For a canonical path, whatever lies around it.
    pub fn open_exactly(&mut self, path: PathBuf) {
        self.0.insert(path, Access::Writable);
    }

    /// Lets a command read what a private folder would have covered.
    pub fn reveal(&mut self, path: &Path) {
        let Ok(real) = path.canonicalize() else { return };
        if self.is_covered(&real) {
            self.0.insert(real.clone(), Access::ReadOnly);
        }
        let is_plain = path.is_absolute() && !path.components().any(|part| part == Component::ParentDir);
        if is_plain && self.is_covered(path) {
            self.0.insert(path.to_owned(), Access::Link(real));
        }
    }

    /// Hides all that lies in `path`, except the entries that `kept` names.
    pub fn hide(&mut self, path: &Path, kept: &[PathBuf]) {
        let Ok(path) = path.canonicalize() else { return };
        self.0.retain(|inner, _| !inner.starts_with(&path) || kept.contains(inner));
        if !kept.contains(&path) && matches!(self.access_to(&path), Access::Writable | Access::ReadOnly) {
            self.pin_folders_above(&path);
            self.0.insert(path, Access::Hidden);
        }
    }

    /// Makes `path` read-only if it was writable, and sees that it stays where it is.
    pub fn freeze(&mut self, path: &Path) {
        if let Some(path) = path.canonicalize().ok().filter(|path| self.is_writable(path)) {
            self.pin_folders_above(&path);
            self.0.insert(path, Access::ReadOnly);
        }
    }

    /// As [`Self::freeze`], but the folders above it can still be renamed, and files be moved between them.
    pub fn freeze_loosely(&mut self, path: &Path) {
        if let Some(path) = path.canonicalize().ok().filter(|path| self.is_writable(path)) {
            self.0.insert(path, Access::ReadOnly);
        }
    }

    /// A mount point cannot be renamed. Any other folder could be moved away and replaced with a writable copy.
    fn pin_folders_above(&mut self, path: &Path) {
        for folder in path.ancestors().skip(1) {
            if self.is_writable(folder) {
                self.0.insert(folder.to_owned(), Access::Writable);
            }
        }
    }

    pub fn is_writable(&self, path: &Path) -> bool {
        *self.access_to(path) == Access::Writable
    }

    fn is_covered(&self, path: &Path) -> bool {
        *self.access_to(path) == Access::Private && !self.0.contains_key(path)
    }
}
