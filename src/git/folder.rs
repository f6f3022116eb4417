//! A job's work folder in git, and which of the files there are the job's work.

use std::path::{Path, PathBuf};

use super::{Git, Hooks, LocalFiles};
use crate::model::record::LaneId::{self, Own};
use crate::model::text;

/// Where a job works, which decides what loopctl may do there.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Place {
    /// The job's own worktree, on its own branch.
    Worktree { branch: String },
    /// The user's checkout, which other people and jobs may use too.
    Checkout,
}

/// Every path in here is relative to the top of the repository, unless it says otherwise.
pub struct WorkFolder<'a> {
    pub git: Git<'a>,
    pub place: Place,
    /// The folder in which the agent starts.
    pub(super) workdir: PathBuf,
    /// The part of the repository that counts as the job's work.
    pub(super) scope: PathBuf,
    /// Never saved and never touched: secrets, and what loopctl itself writes.
    pub(super) private: Vec<PathBuf>,
    /// They are saved with the rest, but a change in them is no work.
    pub(super) notes: Option<PathBuf>,
    pub(super) plan: Option<PathBuf>,
    /// Such as `refs/loopctl/my-job`.
    pub(super) refs: String,
    pub(super) snapshots: String,
    /// An absolute path: the job's own folder among loopctl's state.
    pub(super) state: PathBuf,
}

pub fn job_branch(job: &str) -> String {
    format!("loopctl/{}", text::slug(job))
}

/// A slot's branch is not `loopctl/JOB/1`, since git cannot hold that
/// beside `loopctl/JOB`.
pub fn branch_of(job: &str, lane: LaneId) -> String {
    job_branch(job) + &slot_suffix(lane)
}

fn slot_suffix(lane: LaneId) -> String {
    lane.slot().map(|slot| format!(".slot-{slot}")).unwrap_or_default()
}

/// The folder in which the files wait that are on their way into a job's work folder. `refs` are the job's.
pub(super) fn incoming_name(refs: &str) -> String {
    format!("incoming-{}", refs.rsplit('/').next().unwrap_or_default())
}

pub(super) fn refs_of(job: &str) -> String {
    format!("refs/loopctl/{}", text::slug(job))
}

/// The ref whose reflog keeps the job's snapshots.
pub fn snapshot_ref(job: &str, lane: LaneId) -> String {
    format!("{}/snapshot{}", refs_of(job), slot_suffix(lane))
}

impl<'a> WorkFolder<'a> {
    /// In a worktree the whole repository is the job's. In the user's checkout only `workdir` is.
    pub fn new(mut git: Git<'a>, job: &str, place: Place, workdir: &Path, state: &Path) -> Self {
        let refs = refs_of(job);
        let repository = &git.repository;
        let workdir = workdir.strip_prefix(&repository.top).unwrap_or(Path::new("")).to_owned();
        let mut scope = workdir.clone();
        git.own_locks = vec![repository.common_dir.join(&refs)];
        if let Place::Worktree { branch } = &place {
            scope = PathBuf::new();
            git.own_locks.push(repository.git_dir.clone());
            git.own_locks.push(repository.common_dir.join("refs/heads").join(branch));
        }
        let state = state.to_owned();
        Self {
            git,
            place,
            workdir,
            scope,
            private: Vec::new(),
            notes: None,
            plan: None,
            refs,
            snapshots: snapshot_ref(job, Own),
            state,
        }
    }

    /// Each slot keeps its snapshots under a ref of its own, so that none waits for another's lock.
    pub fn in_lane(self, job: &str, lane: LaneId) -> Self {
        Self { snapshots: snapshot_ref(job, lane), ..self }
    }

    /// For a job that pushes: an edit beside `workdir` that is not committed would be missing from the push.
    pub fn with_whole_repository(self) -> Self {
        Self { scope: PathBuf::new(), ..self }
    }

    /// For a reader that does not hold the job's lock, and so must not use the job's own scratch files.
    pub fn with_state(self, state: &Path) -> Self {
        Self { state: state.to_owned(), ..self }
    }

    /// The paths are absolute. Those outside the repository do not matter here.
    pub fn with_private(self, private: &[PathBuf]) -> Self {
        Self { private: private.iter().filter_map(|path| self.relative(path)).collect(), ..self }
    }

    /// `named` are the absolute paths of `copy` and `env_file` in the user's checkout, whose top is `users`.
    pub fn with_local_files(mut self, users: &Path, named: &[PathBuf], with_links: bool) -> Self {
        let named = named.iter().filter_map(|path| Some(text::without_dots(path).strip_prefix(users).ok()?.to_owned()));
        self.git.local = LocalFiles { named: named.collect(), users: Some(users.to_owned()), with_links };
        self
    }

    pub fn with_hooks(self, hooks: Hooks) -> Self {
        Self { git: self.git.with_hooks(hooks), ..self }
    }

    pub fn with_notes_and_plan(self, notes: &Path, plan: Option<&Path>) -> Self {
        // Where the plan is a symbolic link, it is the file behind it that gets the ticks.
        let behind_link = plan.and_then(|plan| self.relative(&plan.canonicalize().ok()?));
        let plan = behind_link.or_else(|| self.relative(plan?));
        Self { notes: self.relative(notes), plan, ..self }
    }

    /// An absolute path as git names it. `..` is resolved by the text, since the file may not exist yet.
    pub(super) fn relative(&self, path: &Path) -> Option<PathBuf> {
        let mut relative = PathBuf::new();
        for part in path.strip_prefix(&self.git.repository.top).ok()?.components() {
            match part {
                std::path::Component::ParentDir if !relative.pop() => return None,
                std::path::Component::Normal(name) => relative.push(name),
                _ => {}
            }
        }
        Some(relative).filter(|relative| relative != Path::new(""))
    }

    /// The top of the scope, as an absolute path.
    pub fn path(&self) -> PathBuf {
        self.absolute(&self.scope).components().collect()
    }

    pub(super) fn absolute(&self, path: &Path) -> PathBuf {
        self.git.repository.top.join(path)
    }

    /// A path as the agent and the user would type it in `workdir`.
    pub(super) fn shown(&self, path: &Path) -> String {
        let up = self.workdir.ancestors().take_while(|folder| !path.starts_with(folder)).count();
        let rest: PathBuf = path.components().skip(self.workdir.components().count() - up).collect();
        text::one_line(&format!("{}{}", "../".repeat(up), rest.display()), 300)
    }

    pub(super) fn is_private(&self, path: &Path) -> bool {
        self.private.iter().any(|private| path.starts_with(private))
    }

    /// The paths whose content is no part of the work's tree.
    pub(super) fn not_work(&self) -> impl Iterator<Item = &PathBuf> {
        self.private.iter().chain(&self.notes).chain(&self.plan)
    }

    pub(super) fn is_work(&self, path: &Path) -> bool {
        path.starts_with(&self.scope) && !self.not_work().any(|other| path.starts_with(other))
    }

    /// The scope as a list of paths for git, which is empty for the whole repository.
    pub(super) fn scope_paths(&self) -> Option<&PathBuf> {
        Some(&self.scope).filter(|scope| *scope != Path::new(""))
    }

    /// An index of loopctl's own. Whoever holds the job's lock is its only user, so a lock on it is left over.
    pub(super) fn scratch_index(&self) -> PathBuf {
        // In a folder of its own, since a sandboxed git may write beside it.
        _ = std::fs::create_dir(self.state.join("scratch"));
        let index = self.state.join("scratch/index");
        _ = std::fs::remove_file(index.with_added_extension("lock"));
        _ = std::fs::remove_file(&index);
        index
    }
}
