//! Finding in a command's output the paths that its sandbox has kept it from, so that the user can be told what to allow.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use nix::unistd::{AccessFlags, access};
use regex::bytes::Regex;

use super::table::{Access, Table};
use super::{Confinement, Purpose};

/// Some tools name the path a few lines above the cause, and Node.js names it after it.
const BYTES_BEFORE: usize = 400;
const BYTES_AFTER: usize = 300;
const MOST_KEPT: usize = 50;

static CAUSE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new("[Pp]ermission denied|EACCES|[Rr]ead-only file system|AccessDenied").expect("a valid pattern")
});
/// In quotes, where it may have spaces, or bare.
static PATH: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"['"`‘]((?:\.\.)?/[^'"`’\\\n]+)|(?:^|[\s(=])((?:\.\.)?/[^\s'"`’:,()\\]+)"#).expect("a valid pattern")
});

/// The words around each refusal in one command's output.
#[derive(Default)]
pub struct Refusals {
    /// The end of the output so far.
    recent: Vec<u8>,
    /// What came before each refusal, and what after.
    found: Vec<[Vec<u8>; 2]>,
}

impl Refusals {
    pub fn feed(&mut self, block: &[u8]) {
        // A shell writes one message in several pieces.
        if let Some([_, after]) = self.found.last_mut() {
            after.extend(block.iter().take(BYTES_AFTER - after.len()));
        }
        let (text, old) = ([&self.recent, block].concat(), self.recent.len());
        for cause in CAUSE.find_iter(&text).filter(|cause| cause.end() > old).take(MOST_KEPT - self.found.len()) {
            let (before, after) = text.split_at(cause.start());
            self.found.push(
                [&before[before.len().saturating_sub(BYTES_BEFORE)..], &after[..after.len().min(BYTES_AFTER)]]
                    .map(Vec::from),
            );
        }
        self.recent = text[text.len().saturating_sub(BYTES_BEFORE)..].to_vec();
    }
}

impl Confinement {
    /// What `write` would have to name. `folder` is where the command started.
    pub fn paths_to_allow(&self, folder: &Path, refusals: &Refusals) -> BTreeSet<PathBuf> {
        if refusals.found.is_empty() {
            return BTreeSet::new();
        }
        let table = self.open_and_hide(&self.place_of(folder), &[], &Purpose::Job);
        let nearest = |[before, after]: &[Vec<u8>; 2]| {
            let line_end = after.iter().position(|byte| *byte == b'\n').unwrap_or(after.len());
            let named = paths_in(&after[..line_end]).into_iter().next().or(paths_in(before).pop())?;
            self.to_allow(&crate::model::text::without_dots(&folder.join(named)), &table)
        };
        refusals.found.iter().filter_map(nearest).collect()
    }

    /// `None` unless the sandbox is the cause. loopctl's own files and the user's repository are closed on purpose.
    fn to_allow(&self, named: &Path, table: &Table) -> Option<PathBuf> {
        let existing = named.ancestors().find(|path| path.exists())?;
        let real = existing.canonicalize().ok()?;
        let is_closed_on_purpose = real.starts_with(&self.state) || named.iter().any(|part| part == ".git");
        if is_closed_on_purpose || access(&real, AccessFlags::W_OK).is_err() {
            return None;
        }
        let is_too_wide =
            |folder: &Path| folder.parent().is_none() || std::env::home_dir().is_some_and(|home| home == folder);
        match table.access_to(&real) {
            Access::Hidden => real.ancestors().find(|path| table.0.contains_key(*path)).map(Path::to_owned),
            Access::ReadOnly if existing == named => Some(real),
            // `write` makes the folder that it names, but no file.
            Access::ReadOnly => match named.ancestors().find(|path| path.parent() == Some(existing)) {
                Some(new) if new != named || (new.extension().is_none() && is_too_wide(existing)) => {
                    Some(new.to_owned())
                }
                _ => real.parent().map(|_| real.clone()),
            },
            _ => None,
        }
    }
}

fn paths_in(text: &[u8]) -> Vec<PathBuf> {
    let named = PATH.captures_iter(text).filter_map(|found| found.get(1).or(found.get(2)));
    named.map(|path| String::from_utf8_lossy(path.as_bytes()).as_ref().into()).collect()
}
