//! The summary of a job: its state, counts and spend, and the command to type next.
//!
//! `status`, its JSON, the report and the web pages all show a [`Summary`], so they cannot disagree. Building one
//! writes nothing. Its serialized field names are a public interface, on which scripts rely.

mod advice;
mod job_file;
mod owner;
mod rates;
pub mod spend;

use std::collections::HashMap;
use std::path::PathBuf;

pub use rates::Rates;
use serde::Serialize;

use crate::decide::{fallback, notices, progress, questions, timing};
use crate::ledger::{Ledger, Result, StoredJob, Unreadable};
use crate::model::agents::{Attempt, Role};
use crate::model::budget::Tokens;
use crate::model::judge::Check;
use crate::model::page::PageTrouble;
use crate::model::plan::{Approval, Task, Verification};
use crate::model::question::{Action, Choice, Question, QuestionKind};
use crate::model::record::{BlockCause, Record, State};
use crate::model::schedule::Wait;
use crate::model::text::Prose;
use crate::model::{Time, json};

/// The job files that a scheduler has refused and no job comes from, less those that have been deleted since.
pub async fn refused_files(ledger: &Ledger) -> Result<Vec<(PathBuf, String)>> {
    let mut refused = ledger.refused_files().await?;
    refused.retain(|(file, _)| file.exists() || file.parent().is_some_and(|folder| !folder.exists()));
    Ok(refused)
}

/// Counts and spend are those of the current round. Field names are part of the interface.
#[derive(Clone, Debug, Serialize)]
pub struct Summary {
    pub name: String,
    pub state: State,
    pub kill_flag: bool,
    pub reason: Prose,
    pub changed_at: Time,
    pub changed_by: String,
    pub round: u32,
    pub attempts: u32,
    /// Across all rounds.
    pub attempts_total: u32,
    pub reviews: u32,
    pub verified: u32,
    pub stalled: u32,
    pub max_iterations: u32,
    pub max_stalled: u32,
    pub next_wake: Option<Time>,
    #[serde(serialize_with = "json::optional_wait")]
    pub wait: Option<Wait>,
    /// The process that holds the job now.
    pub owner: Option<String>,
    pub overdue_since: Option<Time>,
    /// It is due, and its scheduler is busy with as many jobs as `--concurrency` allows.
    pub queued: bool,
    pub cost_usd: Option<f64>,
    pub estimated_cost_usd: Option<f64>,
    pub max_cost: Option<f64>,
    pub tokens: Tokens,
    pub cache_hit_rate: Option<f64>,
    pub last_check: Option<Check>,
    pub checked_at: Option<Time>,
    /// For a job that ranks its results.
    pub best: Option<json::Best>,
    #[serde(serialize_with = "json::optional_attempt")]
    pub last_attempt: Option<Attempt>,
    /// The attempts and reviews that are open. There are several only under `parallel`.
    pub running: Vec<json::Attempt>,
    pub pull_request: Option<json::PullRequest>,
    pub issue: Option<json::Issue>,
    /// The job's agents that cannot work at present.
    pub agents_out: Vec<json::AgentOut>,
    pub pages_pending: i64,
    pub pages_failed: i64,
    pub undelivered: Vec<PageTrouble>,
    pub standing: bool,
    pub events_pending: u64,
    pub events_dropped: u64,
    pub commands_pending: usize,
    /// The job that has to be done before this one starts.
    pub waits_for: Option<String>,
    pub approval: Option<Approval>,
    pub refusal: Option<Prose>,
    /// Why loopctl itself cannot work on the job: its record cannot be read, or its latest wake failed.
    pub fault: Option<String>,
    /// The record cannot be read, so only the name, the state, the file, the owner and the pages are true.
    pub unreadable: bool,
    pub pace_warning: Option<String>,
    pub tests_warning: Option<String>,
    /// What became of the user's own things, and until the job is done, what its sandbox has refused.
    pub notices: Vec<String>,
    pub blocked_by: Option<BlockCause>,
    /// The open changes.
    pub changes: Vec<json::Change>,
    /// The round's latest commit that loopctl made or pushed.
    pub landed: Option<json::Commit>,
    pub push_owed: Option<json::Commit>,
    /// What "done" rests on. `None` for a job that is not done.
    pub evidence: Option<json::Evidence>,
    /// The hidden check's latest run, unless it passed.
    pub hidden_check: Option<Verification>,
    /// While a guard blocks the job, the lines that have left and entered its file. Only for one job at a time.
    pub job_file_edit: Vec<String>,
    pub questions: Vec<Question>,
    /// The usual answer to the first question on the work, where there is one.
    pub next_command: String,
    /// What that does.
    pub advice: Option<String>,
    pub file: Option<PathBuf>,
    pub workdir: PathBuf,
    pub schedule: Option<String>,
    pub version: String,
    pub loaded_at: Time,
    /// Only for one job at a time, since it reads the attempts.
    pub rates: Option<Rates>,
    #[serde(skip)]
    pub record: Record,
}

impl Summary {
    pub async fn of(ledger: &Ledger, stored: StoredJob, now: Time) -> Result<Self> {
        let undelivered = ledger.page_trouble(Some(&stored.record.name)).await?;
        let rates = Rates::of(ledger, &stored.record, now).await?;
        let fault = ledger.faults(Some(&stored.record.name)).await?.remove(&stored.record.name);
        let job_file_edit = job_file::edit_behind_a_guard(ledger, &stored.record).await?;
        let is_in_a_queue = ledger.queued().await?.contains(&stored.record.name);
        let mut blocked = if stored.record.settings.plan.is_some() {
            ledger.blocked_tasks(Some(&stored.record.name)).await?
        } else {
            HashMap::new()
        };
        let blocked = blocked.remove(&stored.record.name).unwrap_or_default();
        Ok(Self {
            rates: Some(rates),
            fault,
            job_file_edit,
            ..Self::new(stored, &blocked, undelivered, is_in_a_queue, now)
        })
    }

    /// Every job, by name.
    pub async fn fleet(ledger: &Ledger, now: Time) -> Result<Vec<Self>> {
        let mut trouble: HashMap<_, Vec<_>> = HashMap::new();
        for pages in ledger.page_trouble(None).await? {
            trouble.entry(pages.job.clone()).or_default().push(pages);
        }
        let mut faults = ledger.faults(None).await?;
        let mut pages_of = |stored: &StoredJob| trouble.remove(&stored.record.name).unwrap_or_default();
        let (queued, mut blocked) = (ledger.queued().await?, ledger.blocked_tasks(None).await?);
        let mut fleet = Vec::new();
        for job in ledger.jobs().await? {
            fleet.push(match job {
                Ok(stored) => {
                    let undelivered = pages_of(&stored);
                    let is_in_a_queue = queued.contains(&stored.record.name);
                    let blocked = blocked.remove(&stored.record.name).unwrap_or_default();
                    Self {
                        fault: faults.remove(&stored.record.name),
                        ..Self::new(stored, &blocked, undelivered, is_in_a_queue, now)
                    }
                }
                Err(job) => Self::of_unreadable(pages_of(&job.stand_in), *job, now),
            });
        }
        Ok(fleet)
    }

    fn of_unreadable(undelivered: Vec<PageTrouble>, job: Unreadable, now: Time) -> Self {
        Self {
            reason: "its record cannot be read".into(),
            fault: Some(job.error.to_string()),
            unreadable: true,
            next_wake: None,
            overdue_since: None,
            next_command: format!("loopctl status {}", crate::model::text::shell_word(&job.stand_in.record.name)),
            questions: Vec::new(),
            advice: None,
            ..Self::new(job.stand_in, &[], undelivered, false, now)
        }
    }

    fn new(
        StoredJob { record, owner }: StoredJob,
        blocked: &[Task],
        undelivered: Vec<PageTrouble>,
        is_in_a_queue: bool,
        now: Time,
    ) -> Self {
        let owner = owner.filter(|owner| !owner::has_died_here(owner, &record));
        let mut questions =
            questions::of(&record, if record.settings.plan.is_some() { blocked } else { &[] }, &undelivered, now);
        // Loading it again cannot help a file that is gone.
        for question in questions.iter_mut().filter(|it| it.kind == QuestionKind::JobFile) {
            if record.settings.file.as_ref().is_some_and(|file| !file.exists()) {
                question.answers.sort_by_key(|answer| answer.name == Choice::Action(Action::Retry));
            }
        }
        let queued = is_in_a_queue && owner.is_none() && timing::next_wake(&record).is_some_and(|at| at <= now);
        let pages =
            |status: &str| undelivered.iter().filter(|pages| pages.status == status).map(|pages| pages.pages).sum();
        let (round, settings) = (&record.round, &record.settings);
        let mut summary = Self {
            name: record.name.clone(),
            state: record.state(),
            kill_flag: record.state().kill_flag(),
            reason: if queued {
                "waiting for its scheduler to have room".into()
            } else {
                advice::reason(&record, owner.is_some(), now).into()
            },
            changed_at: record.changed.at,
            changed_by: record.changed.by.clone(),
            round: round.number,
            attempts: round.attempts,
            attempts_total: record.attempts_ever(),
            reviews: round.reviews,
            verified: round.progress.attempts,
            stalled: record.stalls(),
            max_iterations: record.max_iterations(),
            max_stalled: settings.limits.max_stalled,
            next_wake: timing::next_wake(&record),
            wait: record.next.wait().cloned().filter(|wait| wait.until > now),
            overdue_since: if owner.is_none() && !queued { timing::overdue_since(&record, now) } else { None },
            queued,
            owner,
            cost_usd: round.spend.cost_usd,
            estimated_cost_usd: round.spend.estimated_usd,
            max_cost: record.limits().max_cost,
            tokens: round.spend.tokens,
            cache_hit_rate: round.spend.tokens.cache_hit_rate(),
            last_check: record.last_check().cloned(),
            checked_at: record.checked_at(),
            best: if record.settings.plan.is_none() { json::Best::of(round) } else { None },
            last_attempt: record.last(Role::Work).cloned(),
            running: record.open_attempts().map(Into::into).collect(),
            pull_request: round.pull_request.opened().map(Into::into),
            issue: record.issue.as_ref().map(|it| json::Issue {
                number: it.number,
                url: it.url.clone(),
                title: it.title.clone(),
            }),
            agents_out: fallback::absent(&record, now).map(Into::into).collect(),
            pages_pending: pages("pending"),
            pages_failed: pages("failed"),
            undelivered,
            standing: settings.standing,
            events_pending: record.inbox.pending(),
            events_dropped: record.inbox.dropped_ever,
            commands_pending: record.inbox.orders.len(),
            waits_for: record.chain.awaits().cloned(),
            approval: round.plan.sanction.approval().cloned(),
            refusal: record.loaded.refusal.clone(),
            fault: None,
            unreadable: false,
            pace_warning: progress::pace_warning(&record),
            tests_warning: progress::lost_tests(&record),
            notices: notices::all(&record),
            blocked_by: record.blocked_by(),
            changes: record.changes().map(json::Change::from).collect(),
            landed: round.last_landing.as_ref().map(|landing| (&landing.at).into()),
            push_owed: record.push_owed().map(Into::into),
            evidence: json::Evidence::of(&record),
            hidden_check: round.evidence.hidden_failure.clone(),
            job_file_edit: Vec::new(),
            next_command: String::new(),
            advice: None,
            questions,
            file: settings.file.clone(),
            workdir: settings.workdir.clone(),
            schedule: settings.schedule.as_ref().map(ToString::to_string),
            version: settings.version.clone(),
            loaded_at: record.loaded.at,
            rates: None,
            record,
        };
        (summary.next_command, summary.advice) = advice::next(&summary, now);
        summary
    }

    pub fn needs_a_person(&self) -> bool {
        !self.questions.is_empty()
            || self.state.needs_a_person()
            || self.fault.is_some()
            || self.overdue_since.is_some()
    }

    /// True when the work will not go on at all without an answer.
    pub fn awaits_an_answer(&self) -> bool {
        let holds_it_up = |it: &Question| !matches!(it.kind, QuestionKind::Page | QuestionKind::Conflict);
        !self.record.can_wake() && self.questions.iter().any(holds_it_up)
    }

    /// The line that gives this answer to one of the job's questions.
    pub fn command_for(&self, question: &Question, choice: Choice) -> String {
        question.command(&self.name, choice, self.questions.len() == 1)
    }

    /// Such as `$1.20 of $5.00`, or `unknown`.
    pub fn spend(&self) -> String {
        use crate::model::text::dollars;
        let charged = self.record.round.spend.charged_usd().map_or("unknown".into(), dollars);
        let limit = self.max_cost.map(|max| format!(" of {}", dollars(max))).unwrap_or_default();
        let estimate =
            self.estimated_cost_usd.map(|usd| format!(" ({} is an estimate)", dollars(usd))).unwrap_or_default();
        format!("{charged}{limit}{estimate}")
    }
}
