//! What an operator can do to a job: answer its questions, pause, resume, stop or reopen it, send it events, or recover its tree.
//!
//! These operations take no lease and signal no process. Each edits the job's record while its row is locked, and the
//! supervisor acts on the edit when it next reads the row. They therefore work from any host, whether or not the job
//! is running. Recovery is the exception: it rewrites files, so its caller must hold the job's lock on this host.

mod inbox;
mod recover;

use std::path::Path;
use std::sync::Arc;

use crate::decide::questions::Reply;
use crate::decide::{Draft, Operation, Pace, Refusal};
use crate::jobfile::{self, Source};
use crate::ledger::{Ledger, LedgerError, StoredJob};
use crate::model::job::Job;
use crate::model::question::Question;
use crate::model::record::Record;
use crate::model::{TaskId, Time, text};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Ledger(#[from] LedgerError),
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error(transparent)]
    Git(#[from] crate::git::GitError),
}

pub struct Operator<'a> {
    pub ledger: &'a Ledger,
    /// Who is asking, as the ledger will name them.
    pub actor: String,
    pub now: Time,
}

/// A job by its name, or by the path of its file. Its secrets are hidden from then on.
pub async fn find(ledger: &Ledger, name: &str) -> Result<StoredJob, Error> {
    let stored = look_up(ledger, name).await?;
    jobfile::register_secrets_of(&stored.record.settings);
    Ok(stored)
}

/// The one job whose file or workdir is in `folder`, or else in the nearest folder above it that has any.
pub async fn find_in(ledger: &Ledger, folder: &Path) -> Result<StoredJob, Error> {
    let mut jobs: Vec<_> = ledger.jobs().await?.into_iter().flatten().map(|stored| stored.record).collect();
    // An interview's job has no work to look at, and would make every folder that had one ambiguous.
    jobs.retain(|job| !job.settings.read_only);
    let in_folder = |folder: &Path| {
        let is_here = |job: &&Record| {
            job.settings.workdir == folder || job.settings.file.as_deref().and_then(Path::parent) == Some(folder)
        };
        Some(jobs.iter().filter(is_here).map(|job| job.name.clone()).collect::<Vec<_>>())
            .filter(|names| !names.is_empty())
    };
    // A job in a folder above the repository, such as the home folder, is not this project's.
    let top = jobfile::git_top(folder).unwrap_or(folder);
    match folder.ancestors().take_while(|above| above.starts_with(top)).find_map(in_folder).as_deref() {
        Some([name]) => find(ledger, name).await,
        Some(names) => {
            Err(Refusal(format!("this folder has several jobs; name one of {}", text::some_of(names, 8))).into())
        }
        None => Err(Refusal("no job has run in this folder; name one, as `loopctl status` lists them".into()).into()),
    }
}

async fn look_up(ledger: &Ledger, name: &str) -> Result<StoredJob, Error> {
    if let Some(stored) = ledger.job(name).await? {
        return Ok(stored);
    }
    let from_file = ledger.jobs_from(&jobfile::absolute(Path::new(name))).await?;
    if let Some(stored) =
        from_file.into_iter().max_by_key(|it| (it.record.settings.template().is_none(), it.record.loaded.at))
    {
        return Ok(stored);
    }
    let names: Vec<_> = ledger.directory().await?.into_iter().map(|(name, _)| name).collect();
    let advice = match text::nearest(name, names.iter().map(String::as_str)) {
        Some(meant) => format!("did you mean {meant}?"),
        None if names.is_empty() => "it has no jobs yet; `loopctl run` or `loopctl tick` adds one".into(),
        None => format!("it has {}", text::some_of(&names, 8)),
    };
    Err(Refusal(format!("no job named {name:?} in the ledger {}; {advice}", ledger.address())).into())
}

/// The job as its file defines it now, or why this host cannot say.
fn file_of(record: &Record) -> Result<Arc<Job>, String> {
    let job = Source::as_last_run(&record.settings).ok_or("it has no file")?.load().map_err(|error| error.brief())?;
    let is_the_same = job.name == record.name && job.settings.workdir == record.settings.workdir;
    if is_the_same { Ok(job) } else { Err("its file now defines another job".into()) }
}

impl Operator<'_> {
    /// Gives the job as it then stands, and the question that is settled.
    pub async fn answer(&self, record: &Record, reply: &Reply) -> Result<(Record, Question), Error> {
        let (pages, file, mut settled) = (self.ledger.page_trouble(Some(&record.name)).await?, file_of(record), None);
        let answer = |draft: &mut Draft| {
            draft.answer(reply, &pages, file.as_deref().map_err(String::as_str), self.now).map(|it| settled = Some(it))
        };
        let record = self.amend_with_tasks(record, answer).await?;
        Ok((record, settled.expect("an answer that is not refused settles its question")))
    }

    pub async fn operate(&self, record: &Record, operation: &Operation, why: Option<&str>) -> Result<Record, Error> {
        // A resumed or reopened job adopts its file as it is now, if this host can read it.
        let job = matches!(operation, Operation::Resume | Operation::Reopen).then(|| file_of(record).ok()).flatten();
        self.amend_with_tasks(record, |draft| {
            if draft.record().guard_behind_a_stop().is_none()
                && let Some(job) = job.as_ref()
            {
                draft.accept(job, self.now);
            }
            draft.operate(operation, why, self.now)
        })
        .await
    }

    pub async fn unblock(&self, record: &Record, tasks: &[TaskId]) -> Result<Record, Error> {
        let file = file_of(record);
        self.amend_with_tasks(record, |draft| {
            file.iter().for_each(|job| draft.adopt(job, self.now));
            draft.retry_tasks(tasks, self.now)
        })
        .await
    }

    /// Resumes a job that has no file, under the definition `job`.
    pub async fn resume_as(&self, record: &Record, job: &Job, why: Option<&str>) -> Result<Record, Error> {
        self.amend_with_tasks(record, |draft| {
            draft.accept(job, self.now);
            draft.operate(&Operation::Resume, why, self.now)
        })
        .await
    }

    /// For a change that does not concern the job's tasks.
    pub async fn amend(
        &self,
        name: &str,
        change: impl FnOnce(&mut Draft) -> Result<(), Refusal>,
    ) -> Result<Record, Error> {
        self.amend_on(name, false, change).await
    }

    pub async fn amend_with_tasks(
        &self,
        record: &Record,
        change: impl FnOnce(&mut Draft) -> Result<(), Refusal>,
    ) -> Result<Record, Error> {
        self.amend_on(&record.name, true, change).await
    }

    async fn amend_on(
        &self,
        name: &str,
        with_tasks: bool,
        change: impl FnOnce(&mut Draft) -> Result<(), Refusal>,
    ) -> Result<Record, Error> {
        let changed = |record, board| {
            let mut draft = Draft::new(record, board, &self.actor, Pace::default());
            change(&mut draft).map(|()| draft)
        };
        let amended = self.ledger.amend_with(name, with_tasks, changed).await?;
        Ok(amended.ok_or_else(|| Refusal(format!("no job named {name:?}")))??.into_record())
    }
}
