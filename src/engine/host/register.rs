//! Making a job file known to the ledger.

use std::convert::Infallible;

use super::{Engine, Error, Result, now, spans};
use crate::decide::{Draft, Pace};
use crate::ledger::{LedgerError, StoredJob};
use crate::model::issue::Issue;
use crate::model::job::Job;
use crate::model::plan::Board;
use crate::model::record::{BlockCause, Record};
use crate::model::standing::Chain;
use crate::model::text::shell_word;

impl Engine {
    /// Registers the job or takes its file's changes into use. Writes nothing when there is nothing new.
    pub async fn register(&self, job: &Job) -> Result<StoredJob> {
        super::confinement::sandbox_of(job)?;
        super::billing::warn(job);
        self.disk_alarm.enlist(&job.name, &job.settings);
        let stored = loop {
            if let Some(stored) = self.with_retry(|| self.ledger.job(&job.name)).await? {
                break stored;
            }
            self.refuse_a_renaming_by_the_agent(job).await?;
            if let Some(record) = self.add(job, None).await? {
                return Ok(StoredJob { record, owner: None });
            }
        };
        refuse_a_duplicate_name(&stored.record, job)?;
        // An owner reads the file for itself, and may have another copy of it.
        if stored.owner.is_some() {
            return Ok(stored);
        }
        let record = self.revise(stored.record, |draft| draft.adopt(job, now())).await?;
        Ok(StoredJob { record, owner: None })
    }

    /// `None` if the name is taken, so that no two processes can both add a job.
    pub(in crate::engine) async fn add(
        &self,
        job: &Job,
        issue: Option<&Issue>,
    ) -> std::result::Result<Option<Record>, LedgerError> {
        let uid = uuid::Uuid::new_v4().simple().to_string()[..12].to_owned();
        let mut draft = Draft::register(job, uid, &self.actor, now());
        issue.into_iter().for_each(|issue| draft.pin_issue(issue, now()));
        if !self.with_retry(|| self.ledger.register(&draft)).await? {
            return Ok(None);
        }
        spans::log_entries(&draft);
        Ok(Some(draft.into_record()))
    }

    /// Makes the job wait for a predecessor that has not been done, or lets it go.
    pub async fn follow(&self, record: Record) -> Result<Record> {
        let predecessors = self.with_retry(|| self.ledger.predecessors(&record.name)).await?;
        let unfinished = predecessors
            .iter()
            .find(|stored| stored.record.chain != Chain::HandedOver)
            .map(|stored| stored.record.name.as_str());
        self.revise(record, |draft| draft.follow(unfinished, now())).await
    }

    /// Records why a known job's file cannot be used, so that `status` shows the cause.
    pub async fn record_refusal(&self, record: Record, cause: &str) -> Result<Record> {
        self.revise(record, |draft| draft.refuse(cause, now())).await
    }

    /// Applies `change` to the stored record, if it makes a difference to `seen`.
    async fn revise(&self, seen: Record, change: impl Fn(&mut Draft) + Sync) -> Result<Record> {
        let changed = |record| {
            let mut draft = Draft::new(record, Board::default(), &self.actor, Pace::default());
            change(&mut draft);
            Ok::<_, Infallible>(draft)
        };
        if changed(seen.clone()).is_ok_and(|draft| *draft.record() == seen) {
            return Ok(seen);
        }
        let Some(Ok(draft)) = self.with_retry(|| self.ledger.amend(&seen.name, &changed)).await? else {
            return Ok(seen);
        };
        spans::log_entries(&draft);
        Ok(draft.into_record())
    }

    /// Stops an agent from renaming its job, which would reset the job's caps and clear a tripped guard.
    async fn refuse_a_renaming_by_the_agent(&self, job: &Job) -> Result<()> {
        let Some(file) = &job.settings.file else { return Ok(()) };
        let earlier = self.with_retry(|| self.ledger.jobs_from(file)).await?;
        let suspect = |record: &&Record| {
            record.settings.template().unwrap_or(&record.name) != job.settings.template().unwrap_or(&job.name)
                && (record.is_blocked_by(BlockCause::Guard) || record.is_at_work())
        };
        match earlier.iter().map(|stored| &stored.record).find(suspect) {
            None => Ok(()),
            Some(record) => {
                let name = shell_word(&record.name);
                let reopen = record.guard_behind_a_stop().map(|_| format!("loopctl reopen {name} && "));
                Err(Error::Refused(format!(
                    "{} held the job {} and was changed while its agent ran; restore the name, or accept the change \
                     with `{}loopctl stop {name}`",
                    file.display(),
                    record.name,
                    reopen.unwrap_or_default(),
                )))
            }
        }
    }
}

fn refuse_a_duplicate_name(record: &Record, job: &Job) -> Result<()> {
    if record.settings.workdir == job.settings.workdir {
        return Ok(());
    }
    let rename = if job.settings.file.is_some() { "set another `name` in the job file" } else { "pass another --name" };
    Err(Error::Refused(format!(
        "the name {} belongs to a job in {}; {rename}, or if that job has moved here, run `loopctl move {} {}`",
        record.name,
        record.settings.workdir.display(),
        shell_word(&record.name),
        shell_word(&job.workdir().to_string_lossy()),
    )))
}
