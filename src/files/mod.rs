//! File operations that stay safe while users and agents change the same files.
//!
//! Reads accept only regular files, so a named pipe or a device cannot hang a wake. [`replace`] is atomic, so a crash
//! never leaves half a file. [`search`] finds the files that match a glob, and a [`Stamp`] shows that a file is
//! unchanged without reading it.

mod read;
mod stamp;

use std::ffi::OsStr;
use std::io::{self, Write};
use std::os::fd::BorrowedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

pub use read::{open, read_text};
pub use stamp::Stamp;
use walkdir::{DirEntry, WalkDir};

use crate::model::pattern::Pattern;

/// The file that is open as `descriptor`.
#[cfg(target_os = "linux")]
pub fn path_of(descriptor: BorrowedFd) -> Option<PathBuf> {
    std::fs::read_link(format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&descriptor))).ok()
}

#[cfg(target_os = "macos")]
pub fn path_of(descriptor: BorrowedFd) -> Option<PathBuf> {
    let mut path = PathBuf::new();
    nix::fcntl::fcntl(descriptor, nix::fcntl::FcntlArg::F_GETPATH(&mut path)).ok().map(|_| path)
}

pub enum Found {
    Match(DirEntry),
    /// A folder in which a match could lie.
    Folder(DirEntry),
}

/// Searches `base`, which is the pattern's own base within a workdir. As in a shell, a wildcard does
/// not match a leading dot, so an editor's swap file is no chapter. What is not there is no error.
pub fn search<'a>(pattern: &'a Pattern, base: &Path) -> impl Iterator<Item = io::Result<Found>> + 'a {
    let (hidden_too, depth) = (pattern.names_hidden_files(), pattern.depth());
    let visible = move |entry: &DirEntry| hidden_too || !entry.file_name().as_bytes().starts_with(b".");
    let base_length = base.join("").as_os_str().len();
    WalkDir::new(base).min_depth(1).max_depth(depth).into_iter().filter_entry(visible).filter_map(move |entry| {
        match entry {
            Ok(entry) if entry.file_type().is_dir() => (entry.depth() < depth).then_some(Ok(Found::Folder(entry))),
            Ok(entry) => {
                let below = Path::new(OsStr::from_bytes(&entry.path().as_os_str().as_bytes()[base_length..]));
                let is_file = || entry.file_type().is_file() || (entry.path_is_symlink() && entry.path().is_file());
                (pattern.matches_below_base(below) && is_file()).then_some(Ok(Found::Match(entry)))
            }
            Err(error) if error.io_error().is_some_and(|error| error.kind() == io::ErrorKind::NotFound) => None,
            Err(error) => Some(Err(error.into())),
        }
    })
}

/// Writes `content` so that a crash leaves the old file or the new one, with its permissions and any link to it intact.
pub fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let mut new = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    new.write_all(content)?;
    if let Ok(old) = path.metadata() {
        new.as_file().set_permissions(old.permissions())?;
    }
    new.as_file().sync_data()?;
    new.persist(&path).map(drop).map_err(|failed| failed.error)
}

/// What a user may still write to the disk that `path` lies on. `None` where that is not known, or it is read-only.
pub fn free_bytes(path: &Path) -> Option<u64> {
    let disk = path.ancestors().find_map(|it| nix::sys::statvfs::statvfs(it).ok())?;
    if disk.blocks() == 0 || disk.flags().contains(nix::sys::statvfs::FsFlags::ST_RDONLY) {
        return None;
    }
    let blocks = if nix::unistd::geteuid().is_root() { disk.blocks_free() } else { disk.blocks_available() };
    let has_inodes = disk.files() == 0 || disk.files_free() > 0;
    Some(if has_inodes { blocks as u64 * disk.fragment_size() } else { 0 })
}

pub fn is_disk_full(path: &Path) -> bool {
    const LEAST_ROOM: u64 = 256 * 1024;
    free_bytes(path).is_some_and(|free| free < LEAST_ROOM)
}
