//! Checks in a fresh checkout, which has what git holds and nothing else.

use std::path::PathBuf;

use super::{Court, Judge, Ruling, Trial};
use crate::decide::Breach;
use crate::decide::rules::{self, Remains};
use crate::engine::host::work_folder::{environment, in_checkout};
use crate::engine::host::{copy, off_thread};
use crate::engine::rules::PinnedFolder;
use crate::git::{self, Git, Repository, Worktree};
use crate::model::command::Ending;
use crate::model::job::Job;
use crate::model::record::LaneId::Own;
use crate::model::rules::{Child, FileEdit};
use crate::process::Launch;

pub const SETUP_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(30 * 60);

pub struct FreshCheckout<'a> {
    /// The job as it runs there.
    pub job: Job,
    /// In the user's checkout.
    pub git: Git<'a>,
    pub top: PathBuf,
    /// The first edit that a child has made to the protected files there.
    pub breach: Option<Breach>,
    outer: Judge<'a>,
    /// The job's work folder, whose installed packages it may borrow.
    pub lender: PathBuf,
    worktree: Worktree<'a>,
    protected: Option<PinnedFolder>,
}

impl<'a> FreshCheckout<'a> {
    /// `top` is a path that nothing else uses. Nothing is made until [`Self::make`].
    pub fn new(outer: Judge<'a>, git: Git<'a>, top: PathBuf) -> Self {
        let mut worktree = Worktree::new(git.clone(), &top);
        worktree.is_one_of_several = outer.job.lane != Own;
        Self {
            job: in_checkout(outer.job, &top),
            worktree,
            git,
            top,
            outer,
            lender: outer.job.workdir().to_owned(),
            breach: None,
            protected: None,
        }
    }

    pub fn judge(&self) -> Judge<'_> {
        Judge { job: &self.job, court: Court::Fresh, ..self.outer }
    }

    /// Checks `commit` out and runs `setup`. Gives what went wrong, if the commit itself is to blame.
    pub async fn make(&mut self, commit: &str) -> git::Result<Option<String>> {
        self.check_out(commit).await?;
        match self.worktree.check_out_submodules().await {
            Err(error) if error.will_pass() => return Err(error),
            Err(error) => return Ok(Some(error.message)),
            Ok(()) => std::fs::create_dir_all(self.job.workdir())?,
        }
        copy::ignored_files(&self.job).await?;
        // A job that asks for `clean` has said that its check needs none, or that `setup` installs them.
        if self.job.setup.is_none() && !self.job.settings.confirm.clean {
            let lender = if self.lender.is_dir() { Repository::around(&self.lender) } else { None };
            let lender =
                lender.map_or(self.git.clone(), |it| Git::new(it, self.outer.guardian, self.outer.cancel, Vec::new()));
            copy::installed_packages(&lender, &self.top).await?;
        }
        self.pin().await;
        let Some(setup) = &self.job.setup else { return Ok(None) };
        let launch = Launch::new(setup.argv(), environment(&self.job), self.job.workdir());
        let captured = self.outer.guardian.capture(launch, SETUP_TIMEOUT, self.outer.cancel).await;
        self.compare(Child::Setup, |_| false).await;
        Ok((captured.ending != Ending::Exited(0)).then(|| format!("`setup` failed: {}", captured.describe())))
    }

    /// Only the files that git holds.
    pub async fn check_out(&self, commit: &str) -> git::Result<()> {
        self.remove().await?;
        self.worktree.begin_detached(commit).await
    }

    pub async fn remove(&self) -> git::Result<()> {
        let remains = self.worktree.remains();
        off_thread(move || remains.clear(None)).await.map(drop)
    }

    pub async fn hear(&mut self, trial: Trial<'_>) -> Ruling {
        let ruling = self.judge().hear(trial).await;
        self.compare(Child::Check, |_| false).await;
        ruling
    }

    pub(super) async fn pin(&mut self) {
        self.protected = PinnedFolder::of(&self.job, self.outer.guardian, self.protected.as_ref()).await;
    }

    pub(super) async fn compare(&mut self, child: Child, is_exempt: impl Fn(&FileEdit) -> bool) {
        let (Some(protected), record) = (&mut self.protected, self.outer.draft.record()) else { return };
        let found = protected
            .take_edits(record, rules::suspects_of_files(record, child).then_some(child), self.outer.guardian)
            .await;
        let edits: Vec<_> = found.forbidden.iter().filter(|edit| !is_exempt(edit)).map(ToString::to_string).collect();
        if !edits.is_empty() {
            let when = format!("while {child} ran in a fresh checkout");
            let remains =
                if rules::may_undo(record, self.job.lane, child) { Remains::Undone(None) } else { Remains::Elsewhere };
            self.breach.get_or_insert(Breach { child: Child::Check, when, edits, remains });
        }
    }
}
