//! loopctl's own folder, out of reach of an agent's `git clean` and readable by its owner alone.

use std::fs::{DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;

use crate::model::agents::{Attempt, Role};
use crate::model::record::{LaneId, Record};
use crate::model::text;
use crate::process::LockAddress;

#[derive(Clone, Debug)]
pub struct StateFolder(pub PathBuf);

#[derive(Clone, Debug)]
pub struct JobFolder(PathBuf);

impl StateFolder {
    pub fn locate() -> io::Result<Self> {
        let chosen = std::env::var_os("LOOPCTL_STATE_DIR").filter(|path| !path.is_empty()).map(PathBuf::from);
        let usual = || Some(etcetera::base_strategy::Xdg::new().ok()?.state_dir()?.join("loopctl"));
        let folder =
            chosen.or_else(usual).ok_or_else(|| io::Error::other("there is no home folder; set LOOPCTL_STATE_DIR"))?;
        std::path::absolute(folder).map(Self)
    }

    pub fn default_ledger(&self) -> PathBuf {
        self.0.join("ledger.db")
    }

    /// Known without the ledger, so that `check` can measure in it.
    pub fn worktree(&self, job: &str, checkout: &Path) -> PathBuf {
        let place = text::digest(format!("{job}/{}", checkout.display()));
        self.0.join("worktrees").join(format!("{}-{}", text::slug(job), &place[..8]))
    }

    /// No job has a slash in its name.
    pub fn worktree_of(&self, record: &Record, lane: LaneId) -> PathBuf {
        let job = &record.name;
        self.worktree(&lane.slot().map_or(job.clone(), |slot| format!("{job}/slot-{slot}")), &record.settings.workdir)
    }

    /// Holds the answers of an interview, and the earlier texts of its spec.
    pub fn interview(&self, job: &str) -> PathBuf {
        self.0.join("interviews").join(job)
    }

    /// Its name leaves out the job's uid, which a ledger that is made anew would choose anew.
    pub fn lock(&self, record: &Record) -> LockAddress {
        // By its inode, since containers that share a network may have different folders at the same path.
        let workdir = record.settings.workdir.metadata().ok().map(|folder| (folder.dev(), folder.ino()));
        let place = text::digest(format!("{} {} {workdir:?}", self.0.display(), record.name));
        LockAddress { file: self.job(record).0.join("lock"), name: format!("loopctl-{place}") }
    }

    pub fn job(&self, record: &Record) -> JobFolder {
        JobFolder(self.0.join("jobs").join(format!("{}-{}", text::slug(&record.name), record.uid)))
    }
}

impl JobFolder {
    pub fn create(&self) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.0).map_err(|error| {
            io::Error::other(format!(
                "cannot create {}: {error}; set LOOPCTL_STATE_DIR to a writable folder",
                self.0.display()
            ))
        })
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// For git's scratch files, which two lanes must not share.
    pub fn of_lane(&self, lane: LaneId) -> PathBuf {
        lane.slot().map_or(self.0.clone(), |slot| self.0.join(format!("slot-{slot}")))
    }

    /// Holds the judge's checkouts.
    pub fn judges(&self) -> PathBuf {
        self.0.join("judge")
    }

    /// Holds a copy of the ignored files in the user's checkout.
    pub fn backup(&self) -> PathBuf {
        self.0.join("backup")
    }

    /// Holds files of the user's that are nowhere else. It outlasts the job.
    pub fn set_aside(&self) -> PathBuf {
        self.0.join("set-aside")
    }

    /// What `run --detach` prints.
    pub fn run_output(&self) -> PathBuf {
        self.0.join("run.txt")
    }

    /// Holds the plan as it was when it was copied into the worktree, at its path in the workdir.
    pub fn plan_as_copied(&self) -> PathBuf {
        self.0.join("plan-as-copied")
    }

    /// GitHub's latest answers, for asking whether they have changed.
    pub fn github_answers(&self) -> PathBuf {
        self.path().join("github")
    }

    /// Deletes all but the user's files that were set aside, and gives their folder if there are any.
    pub fn remove(&self) -> io::Result<Option<PathBuf>> {
        remove_all_but_what_is_set_aside(&self.0)?;
        Ok(self.0.exists().then(|| self.0.clone()))
    }

    pub fn bell(&self) -> PathBuf {
        self.0.join("bell")
    }

    /// The last listing of the files that `pattern` watches.
    pub fn watch_memory(&self, pattern: &str) -> PathBuf {
        self.0.join(format!("watch-{}.json", text::digest(pattern)))
    }

    pub fn log(&self, attempt: &Attempt) -> PathBuf {
        self.file_of(attempt, "log")
    }

    pub fn prompt(&self, attempt: &Attempt) -> PathBuf {
        self.file_of(attempt, "prompt")
    }

    /// Deletes the logs and prompts last written before `before`, except those of `last`. Gives their number.
    pub fn prune(&self, before: std::time::SystemTime, last: Option<&Attempt>) -> io::Result<u64> {
        let mut deleted = 0;
        for entry in self.0.read_dir().into_iter().flatten().flatten() {
            let path = entry.path();
            let is_output = path.extension().is_some_and(|extension| extension == "log" || extension == "prompt");
            let is_last = last.is_some_and(|last| path.with_extension("log") == self.log(last));
            if is_output && !is_last && entry.metadata()?.modified()? < before {
                std::fs::remove_file(path)?;
                deleted += 1;
            }
        }
        Ok(deleted)
    }

    fn file_of(&self, attempt: &Attempt, extension: &str) -> PathBuf {
        let prefix = if attempt.role == Role::Review { "review-" } else { "" };
        self.0.join(format!("{prefix}{}.{extension}", attempt.number))
    }
}

fn remove_all_but_what_is_set_aside(folder: &Path) -> io::Result<()> {
    for path in folder.read_dir()?.flatten().map(|entry| entry.path()).filter(|path| !path.ends_with("set-aside")) {
        if path.join("set-aside").exists() {
            remove_all_but_what_is_set_aside(&path)?
        } else {
            super::mirror::remove(&path)?
        }
    }
    _ = std::fs::remove_dir(folder.join("set-aside"));
    _ = std::fs::remove_dir(folder);
    Ok(())
}

pub(super) fn create_private(path: &Path) -> io::Result<File> {
    // The state folder may have been deleted since the wake began.
    DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap_or(path))?;
    File::options().write(true).create(true).truncate(true).mode(0o600).open(path)
}
