//! The judge's checkout: where the check's original files are run, and where the reviewer works.
//!
//! There is one for each lane. It is kept so that builds stay warm, and it borrows what git ignores from the work folder.

use std::collections::BTreeSet;
use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::fresh::SETUP_TIMEOUT;
use super::{Court, Judge};
use crate::engine::host::off_thread;
use crate::engine::host::work_folder::{environment, in_checkout};
use crate::git::{self, Git, WorkFolder};
use crate::model::job::Job;
use crate::model::judge::{Blame, Condition, Measurement, conventions};
use crate::model::plan::Task;
use crate::process::Launch;
use crate::workspace::mirror::Mirror;
use crate::workspace::packages::{self, Ignored};

/// An ignored file or folder that is larger than this is linked to, and not copied.
const LARGEST_COPY: u64 = 1 << 30;

pub struct JudgesCheckout<'a> {
    /// The job as it runs there.
    pub job: Job,
    outer: Judge<'a>,
    top: PathBuf,
    /// In the checkout that it borrows from.
    lender: Git<'a>,
    pub ignored: Ignored,
    beside_the_tree: Vec<PathBuf>,
}

/// Which of the lender's ignored files are left out.
#[derive(Clone)]
pub enum Without {
    Nothing,
    These(BTreeSet<PathBuf>),
    /// A worker must not choose its reviewer's hooks and instructions.
    AgentSettingsSince(SystemTime),
}

impl<'a> JudgesCheckout<'a> {
    /// Nothing is made until [`Self::hold`].
    pub async fn new(outer: Judge<'a>, lender: &WorkFolder<'a>, top: PathBuf) -> git::Result<Self> {
        let (entries, from) = (lender.ignored_entries().await?, lender.git.repository.top.clone());
        let ignored = off_thread(move || Ignored::sort(&from, entries)).await;
        let job = job_in(outer.job, &top);
        Ok(Self { job, outer, top, lender: lender.git.clone(), ignored, beside_the_tree: lender.beside_the_tree() })
    }

    pub async fn hold(&mut self, commit: &str, without: Without) -> git::Result<()> {
        let Ignored { packages, others } = self.ignored.clone();
        let whole =
            [self.beside_the_tree.clone(), self.lender.submodules_in(commit).await?, Vec::from_iter(packages)].concat();
        let kept = Vec::from_iter(whole.iter().chain(&others).cloned());
        self.lender.check_out_apart(&self.top, commit, &kept).await?;
        let (from, to) = (self.lender.repository.top.clone(), self.top.clone());
        let borrow = move || {
            let is_no_repository = |name: &Path, _: &Metadata| !name.ends_with(".git");
            whole
                .iter()
                .try_for_each(|name| Mirror { from: &from, to: &to, is_wanted: &is_no_repository }.update(name))?;
            let is_wanted = |name: &Path, file: &Metadata| match &without {
                _ if file.is_dir() => !packages::is_a_cache(&from, name),
                Without::Nothing => true,
                Without::These(names) => !names.contains(name),
                Without::AgentSettingsSince(since) => {
                    !conventions::is_agent_setting(&name.to_string_lossy())
                        || file.modified().is_ok_and(|at| at < *since)
                }
            };
            others.iter().try_for_each(|name| match is_large(&from.join(name)) {
                true => link(&from, &to, name),
                false => Mirror { from: &from, to: &to, is_wanted: &is_wanted }.update(name),
            })
        };
        off_thread(borrow).await?;
        std::fs::create_dir_all(self.job.workdir())?;
        Ok(())
    }

    /// Copies these files and folders from another checkout, but no secret among them. [`Self::hold`] undoes that.
    pub async fn lay_over(&self, from: &Path, names: &[PathBuf]) -> git::Result<()> {
        let (from, to, names) = (from.to_owned(), self.top.clone(), names.to_vec());
        let is_wanted = |name: &Path, _: &Metadata| {
            let path = name.to_string_lossy();
            !name.ends_with(".git") && !conventions::is_an_env_file(&path) && !conventions::is_a_key_file(&path)
        };
        let copy = move || {
            let mirror = Mirror { from: &from, to: &to, is_wanted: &is_wanted };
            names.iter().filter(|name| !is_large(&from.join(name))).try_for_each(|name| mirror.update(name))
        };
        Ok(off_thread(copy).await?)
    }

    /// Its failure shows in the check that follows.
    pub async fn set_up(&self) {
        if let Some(setup) = &self.job.setup {
            let launch = Launch::new(setup.argv(), environment(&self.job), self.job.workdir());
            self.outer.guardian.capture(launch, SETUP_TIMEOUT, self.outer.cancel).await;
        }
    }

    /// One run of each part.
    pub async fn run(&self, parts: &[Condition], task: Option<&Task>) -> Vec<Measurement> {
        Judge { job: &self.job, court: Court::Fresh, ..self.outer }.each_once(parts, task, Blame::ForHanging).await
    }
}

fn job_in(job: &Job, top: &Path) -> Job {
    let mut job = in_checkout(job, top);
    // Python takes a file for unchanged if its size and its second are, and here files are swapped faster than that.
    job.environment.insert("PYTHONDONTWRITEBYTECODE".into(), "1".into());
    super::keep_builds_apart(&mut job);
    job
}

fn is_large(path: &Path) -> bool {
    let sizes =
        walkdir::WalkDir::new(path).follow_root_links(false).into_iter().flatten().filter_map(|it| it.metadata().ok());
    // Many small files take as long to copy as a few large ones.
    sizes
        .scan(0, |total, file| Some(*total + file.len().max(1 << 14)).inspect(|sum| *total = *sum))
        .any(|total| total > LARGEST_COPY)
}

fn link(from: &Path, to: &Path, name: &Path) -> std::io::Result<()> {
    Mirror { from, to, is_wanted: &|_, _| false }.update(name)?;
    std::os::unix::fs::symlink(from.join(name), to.join(name))
}
