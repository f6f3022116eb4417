//! A copy of the user's git hooks from before an attempt, which is used where the attempt has changed them.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::mirror;
use crate::model::text;

const LARGEST: u64 = 16 << 20;

/// A folder that `core.hooksPath` could name.
pub struct HooksFolder(pub PathBuf);

impl HooksFolder {
    /// Husky's hooks lie in a folder called `_`, and each calls its namesake in the folder above.
    fn root(&self) -> &Path {
        self.0.parent().filter(|_| self.0.ends_with("_")).unwrap_or(&self.0)
    }

    /// From the root.
    fn files(&self) -> Vec<PathBuf> {
        let walk = walkdir::WalkDir::new(self.root()).max_depth(2).follow_links(true).sort_by_file_name().into_iter();
        let files =
            walk.filter_entry(|it| it.depth() == 0 || !it.file_name().to_string_lossy().starts_with('.')).flatten();
        let is_wanted = |it: &walkdir::DirEntry| {
            it.path().extension().is_none_or(|it| it != "sample")
                && it.metadata().is_ok_and(|it| it.is_file() && it.len() < LARGEST)
        };
        files
            .filter(is_wanted)
            .take(200)
            .filter_map(|it| Some(it.path().strip_prefix(self.root()).ok()?.to_owned()))
            .collect()
    }

    /// Empty where there are none.
    pub fn digest(&self) -> String {
        let describe = |name: &PathBuf| {
            let file = self.root().join(name);
            let is_a_program = nix::unistd::access(&file, nix::unistd::AccessFlags::X_OK).is_ok();
            format!("{name:?} {is_a_program} {}", text::digest(fs::read(file).unwrap_or_default()))
        };
        let all = String::from_iter(self.files().iter().map(describe));
        if all.is_empty() { all } else { text::digest(all) }
    }

    /// Replaces `root`, and gives the folder in it that stands for this one.
    pub fn copy_to(&self, root: &Path) -> io::Result<Self> {
        mirror::remove(root)?;
        for name in self.files() {
            fs::create_dir_all(root.join(&name).parent().unwrap_or(root))?;
            fs::copy(self.root().join(&name), root.join(name))?;
        }
        Ok(Self(root.join(self.0.strip_prefix(self.root()).unwrap_or(Path::new("")))))
    }
}
