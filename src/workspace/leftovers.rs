//! Keeping the ignored files of a worktree that is about to be removed. Git holds no copy of them.

use std::io;
use std::path::{Path, PathBuf};

/// Folders that a package manager or an interpreter makes again, and that do not say so with a `CACHEDIR.TAG`.
const REMADE: [&str; 2] = ["node_modules", "__pycache__"];

/// Moves `ignored`, which lie under `top`, into `destination`. Caches are left, and so is a file of which `checkout`
/// has the same bytes. True if anything was moved.
pub fn set_aside(ignored: &[PathBuf], top: &Path, checkout: &Path, destination: &Path) -> io::Result<bool> {
    // Git lists the files of a cache one by one where only they are ignored, as by `*.pyc`.
    let is_in_a_cache = |path: &Path| path.ancestors().take_while(|it| *it != top).any(is_remade);
    for root in ignored.iter().filter(|path| path.symlink_metadata().is_ok() && !is_in_a_cache(path)) {
        let walk = walkdir::WalkDir::new(root).follow_root_links(false).into_iter();
        let entries: Vec<_> = walk.filter_entry(|entry| !is_remade(entry.path())).collect::<Result<_, _>>()?;
        for entry in entries.iter().filter(|entry| !entry.file_type().is_dir()) {
            let name = entry.path().strip_prefix(top).map_err(io::Error::other)?;
            if !entry.file_type().is_file() || !has_the_same_bytes(entry.path(), &checkout.join(name)) {
                let place = destination.join(name);
                std::fs::create_dir_all(place.parent().unwrap_or(destination))?;
                std::fs::rename(entry.path(), place)?;
            }
        }
    }
    Ok(destination.exists())
}

fn is_remade(path: &Path) -> bool {
    REMADE.iter().any(|name| path.ends_with(name))
        || ["CACHEDIR.TAG", "pyvenv.cfg"].iter().any(|it| path.join(it).exists())
}

/// A large file is moved without a look, which costs less than reading it.
fn has_the_same_bytes(file: &Path, other: &Path) -> bool {
    let small = |path: &Path| {
        path.symlink_metadata().ok().filter(|it| it.is_file() && it.len() <= 1 << 20)?;
        std::fs::read(path).ok()
    };
    small(other).is_some_and(|bytes| Some(bytes) == small(file))
}
