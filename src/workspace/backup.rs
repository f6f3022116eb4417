//! A copy of the ignored files in the user's checkout, which git would not bring back after an agent's `git clean`.
//!
//! The copy is brought up to date before each attempt. What is gone or overwritten after it is set aside for good.

use std::collections::BTreeMap;
use std::fs::{self, Metadata};
use std::io::{self, Read};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use walkdir::WalkDir;

use super::{JobFolder, mirror, packages};
use crate::model::judge::conventions;

pub const MOST_MIB: u64 = 256;
pub const MOST_FILES: usize = 10_000;
/// Of the attempts and checks whose times are remembered.
const MOST_PERIODS: usize = 400;
/// A file's time comes from a coarser clock than ours.
const CLOCK_TICK: Duration = Duration::from_millis(10);
const LOST: &str = "lost-in-attempt-";

pub struct Backup {
    /// That of the checkout. All other paths of files start there.
    top: PathBuf,
    job: JobFolder,
}

#[derive(Default)]
pub struct Losses {
    pub deleted: Vec<PathBuf>,
    pub overwritten: Vec<PathBuf>,
}

/// What has just run in the checkout. A crash may lie between the two, and the user's own work.
#[derive(Clone, Copy)]
pub enum Ran {
    AttemptUntil(SystemTime),
    CheckSince(SystemTime),
}

/// The times in which the job's attempts and their checks ran.
#[derive(Default, serde::Serialize, serde::Deserialize)]
struct Periods(Vec<RangeInclusive<SystemTime>>);

impl Periods {
    fn contain(&self, time: io::Result<SystemTime>) -> bool {
        time.is_ok_and(|time| self.0.iter().any(|period| period.contains(&time)))
    }
}

/// Each file and link below `root`, by its path from `base`.
fn files_in(base: &Path, root: &Path, is_wanted: impl Fn(&Path) -> bool) -> impl Iterator<Item = (PathBuf, Metadata)> {
    let name = move |entry: &walkdir::DirEntry| entry.path().strip_prefix(base).unwrap_or(entry.path()).to_owned();
    let walk = WalkDir::new(root).follow_root_links(false).into_iter().filter_entry(move |it| is_wanted(&name(it)));
    let files =
        walk.flatten().take(MOST_FILES + 1).filter(|it| it.file_type().is_file() || it.file_type().is_symlink());
    files.filter_map(move |it| Some((name(&it), it.path().symlink_metadata().ok()?)))
}

fn looks_the_same(one: &Metadata, other: &Metadata) -> bool {
    one.len() == other.len()
        && one.file_type() == other.file_type()
        && (one.is_symlink() || one.modified().ok() == other.modified().ok())
}

/// The copy gets its name last, and has the time of the original.
fn copy(from: &Path, to: &Path) -> io::Result<()> {
    let (folder, original) = (to.parent().unwrap_or(to), from.symlink_metadata()?);
    fs::create_dir_all(folder)?;
    let draft = folder.join(".loopctl-draft");
    mirror::remove(&draft)?;
    let written = match from.read_link() {
        Ok(target) => std::os::unix::fs::symlink(target, &draft),
        Err(_) => fs::copy(from, &draft).and_then(|_| fs::File::open(&draft)?.set_modified(original.modified()?)),
    };
    written.and_then(|()| fs::rename(&draft, to)).inspect_err(|_| _ = fs::remove_file(&draft))
}

/// True when nothing of `old` is lost in `new`, as when a line was added to its end.
fn lives_on_in(old: &Path, new: &Path) -> bool {
    let (Ok(old), Ok(new)) = (fs::read(old), crate::files::open(new)) else { return false };
    let mut start = Vec::new();
    new.take(old.len() as u64).read_to_end(&mut start).is_ok() && start == old
}

impl Backup {
    pub fn new(top: &Path, job: &JobFolder) -> Self {
        Self { top: top.to_owned(), job: job.clone() }
    }

    fn copies(&self) -> PathBuf {
        self.job.backup().join("files")
    }

    fn periods_file(&self) -> PathBuf {
        self.job.path().join("periods.json")
    }

    fn periods(&self) -> Periods {
        fs::read(self.periods_file()).ok().and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default()
    }

    pub fn lost_in(&self, attempt: u32) -> PathBuf {
        self.job.set_aside().join(format!("{LOST}{attempt}"))
    }

    fn is_worth_keeping(&self, name: &Path) -> bool {
        let text = name.to_string_lossy();
        let is_remade = packages::is_a_cache(&self.top, name)
            || packages::holds_packages(&self.top.join(name))
            || conventions::is_built(&text);
        conventions::is_an_editors_folder(&text) || !is_remade
    }

    /// Begins an attempt. `roots` are the files and folders that git does not hold. Gives the files past the limits.
    pub fn refresh(&self, roots: &[PathBuf]) -> io::Result<Vec<PathBuf>> {
        let (mut periods, copies) = (self.periods(), self.copies());
        let mut stale: BTreeMap<_, _> = files_in(&copies, &copies, |_| true).collect();
        let roots = roots
            .iter()
            .filter(|root| root.ancestors().skip(1).all(|it| it == Path::new("") || self.is_worth_keeping(it)));
        let found = roots
            .flat_map(|root| Vec::from_iter(files_in(&self.top, &self.top.join(root), |it| self.is_worth_keeping(it))));
        let mut files = Vec::from_iter(found.take(3 * MOST_FILES));
        files.retain(|(name, file)| stale.contains_key(name) || !periods.contain(file.created()));
        if files.is_empty() && stale.is_empty() {
            return Ok(Vec::new());
        }
        // One large folder of data must not crowd out the `.env` beside it.
        files.sort_by_key(|(name, file)| (name.components().count(), file.len()));
        let held: u64 = stale.values().map(Metadata::len).sum();
        let mut room = crate::files::free_bytes(&copies).map_or(u64::MAX, |free| (free + held) / 4).min(MOST_MIB << 20);
        let (mut kept, mut left_out) = (Vec::new(), Vec::new());
        for (name, file) in files {
            match room.checked_sub(file.len()).filter(|_| kept.len() < MOST_FILES) {
                Some(rest) => {
                    room = rest;
                    kept.push((stale.remove(&name).is_some_and(|copy| looks_the_same(&copy, &file)), name));
                }
                None => left_out.push(name),
            }
        }
        stale.keys().try_for_each(|name| fs::remove_file(copies.join(name)))?;
        for (_, name) in kept.into_iter().filter(|(is_current, _)| !is_current) {
            if copies.join(&name).is_dir() {
                mirror::remove(&copies.join(&name))?;
            }
            match copy(&self.top.join(&name), &copies.join(&name)) {
                Err(error) if error.kind() == io::ErrorKind::StorageFull => return Err(error),
                Err(_) => left_out.push(name),
                Ok(()) => {}
            }
        }
        periods.0.drain(..periods.0.len().saturating_sub(MOST_PERIODS));
        periods.0.push(SystemTime::now()..=SystemTime::now());
        fs::write(self.periods_file(), serde_json::to_vec(&periods)?).map(|()| left_out)
    }

    /// Sets aside what the checkout has lost since [`Self::refresh`], and gives what is news.
    pub fn compare(&self, attempt: u32, ran: Ran) -> io::Result<Losses> {
        let (mut periods, copies, mut losses) = (self.periods(), self.copies(), Losses::default());
        let Some(last) = periods.0.pop().filter(|_| copies.exists()) else { return Ok(losses) };
        let latest = Periods(match ran {
            Ran::AttemptUntil(end) => vec![*last.start() - CLOCK_TICK..=end],
            Ran::CheckSince(start) => vec![last, start - CLOCK_TICK..=SystemTime::now()],
        });
        let is_the_users = |file: &Metadata| {
            file.modified().is_ok_and(|time| time > *latest.0[0].start()) && !latest.contain(file.modified())
        };
        for (name, held) in files_in(&copies, &copies, |_| true) {
            let (original, copy, place) = (self.top.join(&name), copies.join(&name), self.lost_in(attempt).join(&name));
            let is_an_editors = || name.ancestors().any(|it| conventions::is_an_editors_folder(&it.to_string_lossy()));
            let list = match original.symlink_metadata() {
                Ok(found) if looks_the_same(&found, &held) => continue,
                _ if place.symlink_metadata().is_ok() => continue,
                // That version was the job's own, or its editor's, or the user has changed the file after a crash.
                Ok(found) if periods.contain(held.modified()) || is_an_editors() || is_the_users(&found) => {
                    continue;
                }
                Ok(_) if lives_on_in(&copy, &original) => continue,
                Ok(_) => &mut losses.overwritten,
                Err(_) => &mut losses.deleted,
            };
            fs::create_dir_all(place.parent().unwrap_or(&place))?;
            fs::hard_link(&copy, &place).or_else(|_| self::copy(&copy, &place))?;
            list.push(name);
        }
        periods.0.extend(latest.0);
        fs::write(self.periods_file(), serde_json::to_vec(&periods)?).map(|()| losses)
    }

    /// Where the oldest version is of each file that was lost since `first`, unless the user has written it anew.
    pub fn lost_since(&self, first: u32) -> BTreeMap<PathBuf, PathBuf> {
        let names = self.job.set_aside().read_dir().into_iter().flatten().flatten().map(|it| it.file_name());
        let mut attempts =
            Vec::from_iter(names.filter_map(|name| name.to_str()?.strip_prefix(LOST)?.parse::<u32>().ok()));
        attempts.sort_by_key(|number| std::cmp::Reverse(*number));
        let (periods, mut lost) = (self.periods(), BTreeMap::new());
        for folder in attempts.into_iter().filter(|number| *number >= first).map(|number| self.lost_in(number)) {
            lost.extend(files_in(&folder, &folder, |_| true).map(|(name, _)| (name.clone(), folder.join(name))));
        }
        lost.retain(|name, _| {
            self.top.join(name).symlink_metadata().map_or(true, |it| !it.is_dir() && periods.contain(it.modified()))
        });
        lost
    }

    /// `lost` is from [`Self::lost_since`]. What the job had written in their place goes to the folder `aside`.
    pub fn bring_back(&self, lost: &BTreeMap<PathBuf, PathBuf>, aside: &Path) -> io::Result<()> {
        for (name, kept) in lost {
            if self.top.join(name).symlink_metadata().is_ok() {
                copy(&self.top.join(name), &aside.join(name))?;
            }
            copy(kept, &self.top.join(name))?;
            fs::remove_file(kept)?;
            _ = kept.ancestors().skip(1).take_while(|folder| *folder != self.job.path()).try_for_each(fs::remove_dir);
        }
        Ok(())
    }
}
