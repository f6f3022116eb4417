//! `junit`: the counts in the reports that one run of a command wrote.
//!
//! A report from an earlier run says nothing about this one. So the matching files are listed before the command
//! starts, and only those that are new or have changed since are read. No file's time is compared with this machine's
//! clock to decide that, since a network mount has a clock of its own.

mod report;

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::ProbeContext;
use super::test_counts::Counted;
use crate::files::{self, Found};
use crate::model::judge::TestCounts;
use crate::model::pattern::Pattern;
use crate::model::text;

const MOST_REPORTS: usize = 20_000;
const LARGEST_REPORT_MIB: u64 = 64;
const MOST_MIB_IN_ALL: u64 = 1024;
const MIB: u64 = 1024 * 1024;

/// Changes whenever the file is written or replaced, even by a copy that keeps the time of its original.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Stamp {
    inode: u64,
    bytes: u64,
    /// Since 1970.
    changed_at: Duration,
}

type Listing = BTreeMap<PathBuf, Stamp>;

pub(super) struct Reports {
    pattern: Pattern,
    timeout: Duration,
    before: Listing,
}

impl Reports {
    pub async fn before_run(pattern: &Pattern, timeout: Duration, context: &ProbeContext<'_>) -> Result<Self, String> {
        let (own_pattern, workdir) = (pattern.clone(), context.workdir.to_owned());
        let before = off_thread(timeout, context, move || list(&own_pattern, &workdir)).await?;
        let wait = before.values().map(Stamp::wait_until_a_write_shows).max().unwrap_or_default();
        tokio::time::sleep(wait).await;
        Ok(Self { pattern: pattern.clone(), timeout, before })
    }

    /// `None` if the run wrote no report.
    pub async fn count(self, context: &ProbeContext<'_>) -> Result<Option<Counted>, String> {
        let workdir = context.workdir.to_owned();
        off_thread(self.timeout, context, move || self.count_new(&workdir)).await
    }

    /// What to tell the user and the agent if the run wrote no report.
    pub fn none_written(&self) -> String {
        let cause = format!("the command wrote no JUnit report that matches {}", self.pattern);
        match self.before.len() {
            0 => cause,
            old => format!("{cause}, and {} from an earlier run cannot count", text::count(old, "file")),
        }
    }

    fn count_new(&self, workdir: &Path) -> Result<Option<Counted>, String> {
        let mut written = list(&self.pattern, workdir)?;
        written.retain(|path, stamp| self.before.get(path) != Some(stamp));
        let bytes = written.values().fold(0_u64, |sum, stamp| sum.saturating_add(stamp.bytes));
        if bytes > MOST_MIB_IN_ALL * MIB {
            return Err(format!("the JUnit reports are larger than the limit of {MOST_MIB_IN_ALL} MiB in all"));
        }
        let mut sum = None::<Counted>;
        for path in written.keys() {
            let name = path.strip_prefix(workdir).unwrap_or(path).display();
            let counts = read(path).map_err(|cause| format!("the JUnit report {name} cannot be read: {cause}"))?;
            let sum = sum.get_or_insert_default();
            sum.tests = TestCounts::sum([sum.tests, counts.tests]);
            sum.failing.extend(counts.failing);
        }
        Ok(sum)
    }
}

impl Stamp {
    /// A file system's clock moves in steps, and a second write within one step would leave the same stamp.
    fn wait_until_a_write_shows(&self) -> Duration {
        let has_whole_seconds = self.changed_at.subsec_nanos() == 0;
        let step = if has_whole_seconds { Duration::from_secs(2) } else { Duration::from_millis(20) };
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        step.saturating_sub(now.saturating_sub(self.changed_at))
    }
}

fn list(pattern: &Pattern, workdir: &Path) -> Result<Listing, String> {
    let mut listing = Listing::new();
    for found in files::search(pattern, &workdir.join(&pattern.base)) {
        let found = found.map_err(|error| format!("cannot search for the JUnit reports {pattern}: {error}"))?;
        let Found::Match(entry) = found else { continue };
        let Ok(file) = entry.path().metadata() else { continue };
        let changed_at = Duration::new(file.ctime().max(0) as u64, file.ctime_nsec() as u32);
        listing.insert(entry.into_path(), Stamp { inode: file.ino(), bytes: file.len(), changed_at });
        if listing.len() > MOST_REPORTS {
            return Err(format!("more than the limit of {MOST_REPORTS} files match {pattern}; narrow `junit`"));
        }
    }
    Ok(listing)
}

fn read(path: &Path) -> Result<Counted, String> {
    let mut bytes = Vec::new();
    let most_bytes = LARGEST_REPORT_MIB * MIB;
    let mut read_all = || -> io::Result<usize> { files::open(path)?.take(most_bytes + 1).read_to_end(&mut bytes) };
    if read_all().map_err(|error| error.to_string())? as u64 > most_bytes {
        return Err(format!(
            "it is larger than the limit of {LARGEST_REPORT_MIB} MiB; have the runner leave the tests' output out of it"
        ));
    }
    // Only the tags matter, so Latin-1 or stray bytes in a test's output do no harm.
    report::count(&String::from_utf8_lossy(&bytes))
}

/// On its own thread, so that a hung mount runs into the timeout and not into the lease.
async fn off_thread<T: Send + 'static>(
    timeout: Duration,
    context: &ProbeContext<'_>,
    work: impl FnOnce() -> Result<T, String> + Send + 'static,
) -> Result<T, String> {
    tokio::select! {
        done = tokio::task::spawn_blocking(work) => done.map_err(|error| error.to_string())?,
        cause = context.cancel.fired() => Err(cause.to_string()),
        () = tokio::time::sleep(timeout) => Err(format!("reading JUnit reports timed out after {}", text::span(timeout))),
    }
}
