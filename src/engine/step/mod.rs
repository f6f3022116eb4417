//! What a step works with. Each step does its I/O and returns what it observed; none can change the job's record.
//!
//! A step may be cut off by a crash at any point, so each is safe to run again.

pub mod tree;

use std::sync::Mutex;

use crate::decide::{Draft, Observation, Remedy, Step, StepFailure};
use crate::engine::host::overlap::Checks;
use crate::engine::host::work_folder::environment;
use crate::engine::host::{Engine, spans};
use crate::engine::judge::checkout::JudgesCheckout;
use crate::engine::judge::fresh::FreshCheckout;
use crate::engine::judge::{Court, Judge};
use crate::engine::rules::Guard;
use crate::git::{self, Git, GitError, Reading, Repository, WorkFolder};
use crate::ledger::LedgerError;
use crate::model::change::Change;
use crate::model::command::Ending;
use crate::model::job::Job;
use crate::model::judge::{Check, Verdict};
use crate::model::record::{BlockCause, LaneId, Record};
use crate::model::text;
use crate::process::{Cancel, Guardian};
use crate::workspace::JobFolder;

pub type StepResult = Result<Vec<Observation>, Failure>;

pub enum Failure {
    Step(StepFailure),
    Ledger(LedgerError),
}

/// The handles that a job's steps share.
#[derive(Clone, Copy)]
pub struct Tools<'a> {
    pub engine: &'a Engine,
    pub guardian: &'a Guardian,
    pub cancel: &'a Cancel,
    pub folder: &'a JobFolder,
    pub guard: &'a Guard,
    pub checks: &'a Checks,
}

impl Tools<'_> {
    pub fn interruption(&self) -> Option<Ending> {
        self.cancel.cause().or(self.engine.shutdown.cancel.cause())
    }

    /// True when a signal or `stop` forbids `step`.
    pub fn is_interrupted(&self, step: &Step) -> bool {
        self.interruption().is_some()
            || (self.engine.shutdown.draining.is_cancelled() && !step.may_run_while_draining())
    }
}

pub struct Context<'a> {
    pub engine: &'a Engine,
    pub guardian: &'a Guardian,
    pub cancel: &'a Cancel,
    pub folder: &'a JobFolder,
    pub guard: &'a Guard,
    pub checks: &'a Checks,
    /// As it runs in `lane`.
    pub job: &'a Job,
    pub lane: LaneId,
    pub draft: &'a Draft,
    pub record: &'a Record,
    /// A reading of the work folder that is still valid, because no command has run since it was taken.
    reading: Mutex<Option<Reading>>,
}

impl<'a> Context<'a> {
    pub fn new(tools: Tools<'a>, job: &'a Job, draft: &'a Draft, reading: Option<Reading>) -> Self {
        let Tools { engine, guardian, cancel, folder, guard, checks } = tools;
        Self {
            engine,
            guardian,
            cancel,
            folder,
            guard,
            checks,
            job,
            lane: job.lane,
            draft,
            record: draft.record(),
            reading: reading.into(),
        }
    }

    pub fn judge(&self) -> Judge<'a> {
        Judge { job: self.job, draft: self.draft, guardian: self.guardian, cancel: self.cancel, court: Court::Lane }
    }

    pub fn worktree_top(&self) -> std::path::PathBuf {
        self.engine.state.worktree_of(self.record, self.lane)
    }

    pub fn users_checkout(&self) -> Result<Git<'a>, GitError> {
        let repository = Repository::around(&self.job.settings.workdir);
        let repository = repository.ok_or_else(|| GitError::needs_person("workdir is not in a git repository"))?;
        Ok(Git::new(repository, self.guardian, self.cancel, environment(self.job)))
    }

    /// Nothing is made until it is asked for.
    pub fn fresh_checkout(&self) -> Result<FreshCheckout<'a>, GitError> {
        let slot = self.lane.slot().map(|slot| format!("slot-{slot}-")).unwrap_or_default();
        let top = self.folder.path().join(format!("{slot}fresh-{}", self.record.uid));
        Ok(FreshCheckout::new(self.judge(), self.users_checkout()?, top))
    }

    pub fn judges_top(&self) -> std::path::PathBuf {
        // Some tools name a project after its folder.
        let name = crate::jobfile::git_top(&self.job.settings.workdir).and_then(std::path::Path::file_name);
        self.folder
            .judges()
            .join(self.lane.slot().map_or("own".into(), |slot| format!("slot-{slot}")))
            .join(name.unwrap_or("checkout".as_ref()))
    }

    /// It borrows what git ignores from `lender`.
    pub async fn judges_checkout(&self, lender: &WorkFolder<'a>) -> Result<JudgesCheckout<'a>, GitError> {
        JudgesCheckout::new(self.judge(), lender, self.judges_top()).await
    }

    pub fn into_reading(self) -> Option<Reading> {
        self.reading.into_inner().expect("no holder panics")
    }

    pub fn is_cancelled(&self) -> bool {
        self.cancel.cause().is_some()
    }

    pub fn change(&self) -> &'a Change {
        self.record.change(self.lane).expect("`decide` names this step only for an open change")
    }

    /// Reports that something which a measurement needs gave no verdict, unless an interruption was the cause.
    pub fn broke(&self, looked_for: &str, found: &str) -> StepResult {
        if self.is_cancelled() {
            return Ok(Vec::new());
        }
        let found = text::excerpt(found, 1000);
        let check = Check::new(Verdict::Error, looked_for, found);
        spans::describe_check(spans::check(self.record), &self.job.name, &check);
        Ok(vec![Observation::Broke(check)])
    }
}

impl Failure {
    pub fn passing(reason: String) -> Self {
        Self::Step(StepFailure { remedy: Remedy::Time, reason })
    }

    pub fn no_room(reason: String) -> Self {
        Self::Step(StepFailure { remedy: Remedy::Room, reason })
    }

    pub fn needs_person(cause: BlockCause, reason: String) -> Self {
        Self::Step(StepFailure { remedy: Remedy::Person(cause), reason })
    }

    /// Says what could not be done, before the cause.
    pub fn context(self, what: &str) -> Self {
        match self {
            Self::Step(failure) => Self::Step(StepFailure { reason: format!("{what}: {}", failure.reason), ..failure }),
            ledger => ledger,
        }
    }
}

impl From<GitError> for Failure {
    fn from(GitError { kind, message }: GitError) -> Self {
        let remedy = match kind {
            git::Kind::Passing => Remedy::Time,
            git::Kind::NoRoom => Remedy::Room,
            git::Kind::Unclear => Remedy::Unclear,
            git::Kind::NeedsPerson | git::Kind::NotInstalled => Remedy::Person(BlockCause::Git),
        };
        Self::Step(StepFailure { remedy, reason: message })
    }
}

impl From<LedgerError> for Failure {
    fn from(error: LedgerError) -> Self {
        Self::Ledger(error)
    }
}
