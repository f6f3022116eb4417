//! Reading the work folder for a step, in git or outside it.

use super::{Context, Failure};
use crate::decide::{AttemptEdits, Checked, Observation};
use crate::engine::host::off_thread;
use crate::engine::host::work_folder::environment;
use crate::git::{Depth, Kind, Obstacle, Place, Reading, WorkFolder};
use crate::model::agents::Role;
use crate::model::change::{Change, Company, FolderState, Tree};
use crate::model::job::Job;
use crate::model::record::BlockCause;
use crate::model::text::some_of;
use crate::workspace::rules;

/// Of the paths that one attempt has changed.
const FILES_LISTED: usize = 200;

/// What is in the work folder.
pub enum Contents<'a> {
    InGit(Box<WorkFolder<'a>>, Box<Reading>),
    /// Outside git every file has to be hashed, so this is done only for a job that tracks its trees.
    Hashed(Tree),
    Unread,
    /// Git has failed, for a job that can go on without it. Holds the cause.
    Unreadable(String),
}

impl Contents<'_> {
    pub fn tree(&self) -> Option<Tree> {
        self.state().tree
    }

    pub fn state(&self) -> FolderState {
        match self {
            Self::InGit(_, reading) => reading.state(None),
            Self::Hashed(tree) => FolderState { tree: Some(tree.clone()), ..FolderState::default() },
            Self::Unread | Self::Unreadable(_) => FolderState::default(),
        }
    }

    /// The paths in which this differs from `tree`, or `None` if it is that tree. Outside git they cannot be named.
    pub async fn differs_from(&self, tree: &Tree) -> Option<Vec<String>> {
        let own = self.tree().unwrap_or_default();
        if own.fingerprint == tree.fingerprint {
            return None;
        }
        Some(match (self, &tree.id, &own.id) {
            (Self::InGit(folder, reading), Some(old), Some(new)) => {
                let paths = folder.changed_paths(old, new).await.unwrap_or_default();
                if paths.is_empty() { folder.unsaved_paths(reading) } else { paths }
            }
            _ => Vec::new(),
        })
    }
}

impl<'a> Context<'a> {
    /// `None` outside git.
    pub fn work_folder(&self) -> Option<WorkFolder<'a>> {
        self.folder_of(self.job)
    }

    /// `job` is as it runs in one of its lanes.
    pub fn folder_of(&self, job: &Job) -> Option<WorkFolder<'a>> {
        let folder = self.engine.work_folder(self.record, job.lane, self.guardian, self.cancel, environment(job))?;
        let plan = job.tasks.as_ref().map(|tasks| job.workdir().join(&tasks.plan));
        let folder = folder.with_notes_and_plan(&job.workdir().join(&job.settings.notes), plan.as_deref());
        Some(if job.settings.git.push { folder.with_whole_repository() } else { folder })
    }

    pub async fn read_folder(&self, depth: Depth) -> Result<Contents<'a>, Failure> {
        let settings = &self.job.settings;
        if let Some(folder) = self.work_folder() {
            let kept = self.reading.lock().expect("no holder panics").take();
            let read = if kept.is_some() { Ok(kept) } else { folder.read(depth).await };
            match read {
                Ok(Some(reading)) => return Ok(Contents::InGit(Box::new(folder), Box::new(reading))),
                Ok(None) => {}
                Err(error) if error.kind == Kind::NotInstalled && settings.git == Default::default() => {}
                Err(error) if settings.tracks_trees() || settings.git.require_commit || self.is_cancelled() => {
                    return Err(error.context("the work folder cannot be read").into());
                }
                Err(error) => return Ok(Contents::Unreadable(error.message)),
            }
        }
        if !settings.tracks_trees() {
            return Ok(Contents::Unread);
        }
        let workdir = self.job.workdir().to_owned();
        let plan = self.job.tasks.as_ref().map(|tasks| &tasks.plan);
        let mut not_work = self.engine.private_paths(settings, &workdir);
        not_work.extend([&self.job.settings.notes].into_iter().chain(plan).map(|path| workdir.join(path)));
        not_work.extend(plan.and_then(|plan| workdir.join(plan).canonicalize().ok()));
        let fingerprint = off_thread(move || rules::fingerprint(&workdir, &not_work)).await;
        Ok(Contents::Hashed(Tree { id: None, fingerprint }))
    }

    /// For the steps that only a job in git has.
    pub async fn read_git_folder(&self, depth: Depth) -> Result<(WorkFolder<'a>, Reading), Failure> {
        match self.read_folder(depth).await? {
            Contents::InGit(folder, reading) => Ok((*folder, *reading)),
            _ => Err(Failure::needs_person(BlockCause::Git, "the work folder is no longer in a git repository".into())),
        }
    }

    /// The work folder, if it still has the tree that passed. Otherwise the observation that it has not.
    pub async fn read_passed_tree(
        &self,
        depth: Depth,
    ) -> Result<Result<(WorkFolder<'a>, Reading), Observation>, Failure> {
        let passed = self.change().stage.passed().expect("`decide` names this step only for work that has passed");
        let contents = self.read_folder(depth).await?;
        Ok(match (contents.differs_from(passed.tree()).await, contents) {
            // In the user's checkout it is the commit that is pushed, so that has to be the one that was checked too.
            (None, Contents::InGit(folder, reading))
                if folder.place != Place::Checkout || reading.status.head.as_ref() == passed.head() =>
            {
                Ok((*folder, *reading))
            }
            (paths, _) => Err(Observation::TreeChanged(paths.unwrap_or_default())),
        })
    }

    /// Lets the next step use this reading, which holds only if no command runs after it.
    pub fn keep_for_next_step(&self, contents: Contents<'_>) {
        if let Contents::InGit(_, reading) = contents {
            *self.reading.lock().expect("no holder panics") = Some(*reading);
        }
    }

    pub fn forget_reading(&self) {
        *self.reading.lock().expect("no holder panics") = None;
    }

    /// A reading that is about to be committed has to hold every file. Any other keeps to the snapshots' allowance.
    pub fn depth_to_land(&self) -> Depth {
        if self.job.settings.git.worktree { Depth::Whole } else { Depth::Routine }
    }

    /// Reads the work folder after `change` was checked. If it passed, this also asks whether it can land.
    pub async fn read_after_check(
        &self,
        change: &Change,
        before: FolderState,
        has_passed: bool,
    ) -> Result<Checked, Failure> {
        let settings = &self.job.settings;
        let contents = self.read_folder(if has_passed { self.depth_to_land() } else { Depth::Routine }).await?;
        let mut checked = Checked { before, after: contents.state(), ..Checked::unread(self.record) };
        if let Contents::InGit(folder, reading) = &contents {
            checked.made =
                self.made_by_the_attempt(folder, checked.before.tree.as_ref().or(checked.after.tree.as_ref())).await;
            let would_land = has_passed && change.is_delivered(settings);
            if would_land || settings.tracks_footprints() {
                let message = format!("After the check of {}", change.subject);
                checked.after.snapshot = Some(folder.snapshot(reading, &message).await?);
            }
            if let Some(attempt) = self.record.last(Role::Work)
                && settings.tracks_footprints()
            {
                checked.shared_with = folder.other_job_since(&self.record.uid, attempt.started_at).map(Company::Job);
            }
            if would_land {
                checked.finding = self.finding_against(change, folder, reading).await?;
                if let (None, Place::Checkout, Some(before)) = (&checked.finding, &folder.place, &checked.before.tree) {
                    let paths = folder.uncommitted_by(change, before, reading).await?;
                    let finding =
                        format!("commit what you changed, since only commits are pushed: {}", some_of(&paths, 10));
                    checked.finding = (!paths.is_empty()).then_some(finding);
                }
                checked.left_out = folder.left_out_by(change, reading).await?;
            }
        }
        self.keep_for_next_step(contents);
        Ok(checked)
    }

    /// `None` unless an attempt is being judged. It is only for people to read, so a failure here stops nothing.
    async fn made_by_the_attempt(&self, folder: &WorkFolder<'_>, left: Option<&Tree>) -> Option<AttemptEdits> {
        let attempt = self.record.lanes[self.lane]
            .attempt
            .as_ref()
            .filter(|it| self.record.awaits_check(self.lane) && it.tree_after.is_none())?;
        let tree = left?.id.clone()?;
        let mut files = folder.changed_paths(attempt.snapshot.as_ref()?, &tree).await.ok()?;
        files.truncate(FILES_LISTED);
        Some(AttemptEdits { tree, files })
    }

    /// A worktree has its own copy of each rule that git tracks.
    async fn edit_to_a_copy_of_the_rules(
        &self,
        change: &Change,
        folder: &WorkFolder<'_>,
        reading: &Reading,
    ) -> Result<Option<String>, Failure> {
        let (Some(base), Some(checkout), true) =
            (&change.base.head, crate::jobfile::git_top(&self.job.settings.workdir), self.job.settings.git.worktree)
        else {
            return Ok(None);
        };
        for rule in rules::of(self.job) {
            let Ok(name) = rules::path_of(&rule).strip_prefix(checkout).map(std::path::Path::to_owned) else {
                continue;
            };
            let Some(copy) = rule.at(folder.git.repository.top.join(&name)) else { continue };
            let now = rules::read(&copy);
            if now != rules::read(&rule) && folder.git.has_edited(&name, base, reading.everything()).await? {
                return Ok(Some(rules::describe_edit(&copy, &now)));
            }
        }
        Ok(None)
    }

    /// Why the agent has to tidy the work folder before it can land. It is a failure if a person has to.
    pub async fn finding_against(
        &self,
        change: &Change,
        folder: &WorkFolder<'_>,
        reading: &Reading,
    ) -> Result<Option<String>, Failure> {
        if let Some(edit) = self.edit_to_a_copy_of_the_rules(change, folder, reading).await? {
            return Ok(Some(format!("{edit}; put it back, since it would replace the user's once the work is merged")));
        }
        match folder.obstacle(change, reading, self.job.tasks.is_some()).await? {
            None => Ok(None),
            Some(Obstacle::Finding(finding)) => Ok(Some(finding)),
            Some(Obstacle::NeedsPerson(reason)) => Err(Failure::needs_person(BlockCause::Git, reason)),
        }
    }
}
