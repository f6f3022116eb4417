//! The content hashes of the files that patterns match, reading only those whose stamp has changed.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;
use std::time::SystemTime;

use sha2::{Digest, Sha256};

use crate::files::Stamp;
use crate::model::Fingerprint;
use crate::model::pattern::Pattern;

/// Running the tests rewrites these, so a change in them is not the agent's doing.
pub(super) const CACHES: [&str; 6] =
    [".git", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", "node_modules"];

const EXECUTABLE: &str = "+x";
const NOT_EXECUTABLE: &str = "-x";

const FOLDERS_WORTH_A_THREAD: usize = 32;

pub struct Listing {
    files: Vec<Found>,
    /// One for each of `files`.
    hashes: Vec<String>,
    /// Of every name and hash, whatever their order.
    pub digest: Fingerprint,
}

#[derive(PartialEq, Eq)]
struct Found {
    /// Relative to the workdir, if it lies there.
    path: PathBuf,
    /// `None` if the file may change without its stamp doing so.
    stamp: Option<Stamp>,
}

impl Listing {
    /// A pattern that matches a folder takes in all that is in it. The paths in `aside` are left out.
    pub fn read(workdir: &Path, patterns: &[Pattern], aside: &[PathBuf], earlier: Option<Arc<Self>>) -> Arc<Self> {
        let files: Vec<_> = patterns.iter().flat_map(|pattern| Walk::over(workdir, pattern, aside)).collect();
        let hash_now = |file: &Found| hash_of(&workdir.join(&file.path));
        let is_current = |earlier: &&Arc<Self>| {
            earlier.files == files
                && earlier.entries().all(|(file, hash)| file.stamp.is_some() || hash_now(file) == *hash)
        };
        if let Some(earlier) = earlier.as_ref().filter(is_current) {
            return earlier.clone();
        }
        let known = earlier.iter().flat_map(|earlier| earlier.entries());
        let known: HashMap<_, _> =
            known.filter_map(|(file, hash)| Some((file.path.as_os_str(), (file.stamp?, hash)))).collect();
        let hash = |file: &Found| match known.get(file.path.as_os_str()) {
            Some((stamp, hash)) if Some(*stamp) == file.stamp => (*hash).clone(),
            _ => hash_now(file),
        };
        let hashes = files.iter().map(hash).collect();
        let mut listing = Self { files, hashes, digest: Fingerprint::default() };
        listing.digest = Fingerprint::of(serde_json::json!(listing.hashes()).to_string());
        Arc::new(listing)
    }

    pub fn has_any(workdir: &Path, pattern: &Pattern) -> bool {
        !Walk::over(workdir, pattern, &[]).is_empty()
    }

    pub fn file_count(&self) -> usize {
        self.files.len()
    }

    fn entries(&self) -> impl Iterator<Item = (&Found, &String)> {
        self.files.iter().zip(&self.hashes)
    }

    pub fn hashes(&self) -> BTreeMap<String, String> {
        self.entries().map(|(file, hash)| (file.path.to_string_lossy().into_owned(), hash.clone())).collect()
    }
}

/// A search for the files that one pattern matches, one level of folders at a time.
#[derive(Clone, Copy)]
struct Walk<'a> {
    workdir: &'a Path,
    pattern: &'a Pattern,
    aside: &'a [PathBuf],
    now: SystemTime,
}

struct Folder {
    /// Relative to the pattern's base.
    below: PathBuf,
    /// The pattern matches it or a folder above it, and so all that is in it.
    is_matched: bool,
}

/// What some folders hold: the files that match, and the folders that are worth entering.
#[derive(Default)]
struct Contents {
    files: Vec<Found>,
    folders: Vec<Folder>,
}

impl<'a> Walk<'a> {
    /// The order is the same from one walk to the next, so that two listings can be compared as they are.
    fn over(workdir: &'a Path, pattern: &'a Pattern, aside: &'a [PathBuf]) -> Vec<Found> {
        let walk = Self { workdir, pattern, aside, now: SystemTime::now() };
        let mut files = Vec::new();
        let mut level = vec![Folder { below: PathBuf::new(), is_matched: false }];
        while !level.is_empty() {
            for contents in walk.read_level(&std::mem::take(&mut level)) {
                files.extend(contents.files);
                level.extend(contents.folders);
            }
        }
        files
    }

    /// Nearly all of a walk's time is spent in the kernel, so many folders are shared out among the cores.
    fn read_level(self, level: &[Folder]) -> Vec<Contents> {
        if level.len() <= FOLDERS_WORTH_A_THREAD {
            return vec![self.read_folders(level)];
        }
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let shares = level.chunks(level.len().div_ceil(cores).max(FOLDERS_WORTH_A_THREAD));
        thread::scope(|scope| {
            let threads: Vec<_> = shares.map(|share| scope.spawn(move || self.read_folders(share))).collect();
            threads.into_iter().map(|thread| thread.join().expect("reading a folder does not panic")).collect()
        })
    }

    fn read_folders(self, folders: &[Folder]) -> Contents {
        let mut contents = Contents::default();
        for folder in folders {
            self.read_folder(folder, &mut contents);
        }
        contents
    }

    /// It asks for each file's times by its name in the open folder, which takes half the time of asking by its path.
    fn read_folder(self, Folder { below, is_matched }: &Folder, contents: &mut Contents) {
        let Self { workdir, pattern, aside, now } = self;
        let folder: PathBuf = workdir.join(&pattern.base).join(below).components().collect();
        let shown = folder.strip_prefix(workdir).unwrap_or(&folder);
        let may_go_deeper = below.components().count() + 1 < pattern.depth();
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            let name = entry.file_name();
            let is_cache = CACHES.iter().any(|cache| name == *cache && !pattern.rest.contains(cache));
            if is_cache || aside.iter().any(|path| *path == entry.path()) {
                continue;
            }
            let is_matched = *is_matched || pattern.matches_below_base(&below.join(&name));
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                if is_matched || may_go_deeper {
                    contents.folders.push(Folder { below: below.join(&name), is_matched });
                }
            } else if is_matched {
                let stamp = entry.metadata().ok().and_then(|file| Stamp::of(&file, now));
                contents.files.push(Found { path: shown.join(&name), stamp });
            }
        }
    }
}

/// For a file that cannot be read, the cause stands in.
pub(super) fn hash_of(path: &Path) -> String {
    hash(path).unwrap_or_else(|error| error.kind().to_string())
}

/// The mode is part of it, since a runner may pass over a test that is not executable.
fn hash(path: &Path) -> io::Result<String> {
    if !path.is_file() {
        return Ok(path.read_link()?.to_string_lossy().into_owned());
    }
    let mut file = crate::files::open(path)?;
    let mode = if file.metadata()?.mode() & 0o100 != 0 { EXECUTABLE } else { NOT_EXECUTABLE };
    let mut hasher = Sha256::new();
    let mut block = [0; 16 * 1024];
    loop {
        match file.read(&mut block)? {
            0 => return Ok(hex::encode(&hasher.finalize()[..16]) + mode),
            length => hasher.update(&block[..length]),
        }
    }
}
