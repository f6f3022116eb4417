//! A job's thread on GitHub: its questions are posted there, answers are taken from there, and closing its issue stops it.
//!
//! A job that waits for an answer does not wake, so this runs beside the schedulers. Nothing is stored: the thread shows
//! what has been posted, and an answer that is read twice finds its question settled.

use std::collections::HashMap;
use std::time::Duration;

use tokio::time::Instant;

use crate::control::{self, Operator};
use crate::decide::Operation;
use crate::decide::questions::Reply;
use crate::engine::{self, Engine, Scope, now};
use crate::github::thread::Thread;
use crate::github::{self, Gh};
use crate::jobfile::Source;
use crate::model::between;
use crate::model::pull_request::Settlement;
use crate::model::question::{Question, QuestionKind};
use crate::model::record::{BlockCause, Record};
use crate::process::Cancel;
use crate::summary::Summary;

/// How often the ledger is read for new questions, and how often while no job has a thread.
const LOOK_EVERY: [Duration; 2] = [Duration::from_secs(2), Duration::from_secs(20)];
/// A thread is read again after a quarter of the time for which its questions have stood, or after this long.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
const HOLDS_FOR: Duration = Duration::from_secs(30);
/// More are posted as these are answered.
const MOST_POSTED: usize = 5;

pub struct Threads<'a> {
    engine: &'a Engine,
    scope: &'a Scope,
    /// By the job's name.
    seen: HashMap<String, Seen>,
}

struct Seen {
    /// The ids of the job's questions, and since when those are open.
    questions: Vec<String>,
    since: Instant,
    next_at: Instant,
    /// So that it is logged once.
    error: String,
}

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error("{0}")]
    GitHub(github::Error),
    #[error(transparent)]
    Engine(#[from] engine::Error),
    #[error(transparent)]
    Control(#[from] control::Error),
}

impl From<github::Error> for Error {
    fn from(error: github::Error) -> Self {
        Self::GitHub(error)
    }
}

impl<'a> Threads<'a> {
    pub fn new(engine: &'a Engine, scope: &'a Scope) -> Self {
        Self { engine, scope, seen: HashMap::new() }
    }

    /// Sees to the threads before `work`, while it runs, and for the questions that it leaves.
    pub async fn around<T>(&mut self, work: impl Future<Output = T>) -> T {
        let (mut work, mut has_any) = (Box::pin(work), Box::pin(self.look()).await);
        let follow = async {
            loop {
                tokio::time::sleep(LOOK_EVERY[usize::from(!has_any)]).await;
                has_any = Box::pin(self.look()).await;
            }
        };
        let done = tokio::select! { done = &mut work => done, never = follow => never };
        if !self.engine.shutdown.draining.is_cancelled() {
            Box::pin(self.look()).await;
        }
        done
    }

    /// False if no job has a thread. The loop that this runs beside reports an outage of the ledger.
    async fn look(&mut self) -> bool {
        let (ledger, holder) = (&self.engine.ledger, format!("{}, for a thread", self.engine.actor));
        let mut jobs = ledger.jobs_on_github().await.unwrap_or_default();
        jobs.retain(|job| self.scope.covers(&job.record.name, job.record.settings.file.as_deref()));
        self.seen.retain(|name, _| jobs.iter().any(|job| job.record.name == *name));
        let has_any = !jobs.is_empty();
        for stored in jobs {
            let Ok(job) = Summary::of(ledger, stored, now()).await else { continue };
            let questions =
                Vec::from_iter(job.questions.iter().filter(|it| it.kind != QuestionKind::Page).take(MOST_POSTED));
            let ids = Vec::from_iter(questions.iter().map(|question| question.id.clone()));
            let earlier = self.seen.get(&job.name).filter(|seen| seen.questions == ids);
            if earlier.is_some_and(|seen| seen.next_at > Instant::now())
                || !ledger.hold_poller(&job.record.uid, &holder, HOLDS_FOR).await.unwrap_or(false)
            {
                continue;
            }
            let (since, outcome) =
                (earlier.map_or(Instant::now(), |seen| seen.since), self.see_to(&job.record, &questions).await);
            _ = ledger.release_pollers(&holder).await;
            let pause = match &outcome {
                Err(Error::GitHub(github::Error::RateLimited { until })) => between(now(), *until),
                _ => (since.elapsed() / 4).min(LONGEST_PAUSE),
            };
            let error = outcome.err().map(|error| error.to_string()).unwrap_or_default();
            if !error.is_empty() && earlier.is_none_or(|seen| seen.error != error) {
                tracing::warn!(job = job.name, "its thread on GitHub cannot be followed: {error}");
            }
            self.seen.insert(job.name.clone(), Seen { questions: ids, since, next_at: Instant::now() + pause, error });
        }
        has_any
    }

    async fn see_to(&self, record: &Record, questions: &[&Question]) -> Result<(), Error> {
        let (settings, pull_request) = (&record.settings, record.round.pull_request.opened());
        let number = pull_request.map(|it| it.number).or(record.issue.as_ref().map(|issue| issue.number));
        let Some(number) = number.filter(|_| record.issue.is_some() || !questions.is_empty()) else { return Ok(()) };
        let (guardian, cancel) = (engine::guardian_for_git(settings)?, Cancel::default());
        let env = Source::as_last_run(settings)
            .and_then(|mut source| source.load().ok())
            .map(|job| engine::environment(&job));
        let answers = self.engine.state.job(record).github_answers();
        let gh = Gh {
            guardian: &guardian,
            cancel: &cancel,
            folder: &settings.workdir,
            env: env.unwrap_or_default(),
            answers,
        };
        let repository = record.round.pull_request.destination().map_or("{owner}/{repo}", |to| &to.repository);
        let operator = |actor: String| Operator { ledger: &self.engine.ledger, actor, now: now() };

        if let Some((operation, why)) = what_people_did(&gh, repository, record, !questions.is_empty()).await? {
            operator(self.engine.actor.clone()).operate(record, &operation, Some(&why)).await?;
            tracing::info!(
                job = record.name,
                "{why}, so it {}",
                if operation == Operation::Stop { "stops" } else { "goes on" }
            );
            self.engine.event_stored.notify_one();
            return Ok(());
        }
        let thread = Thread { gh: &gh, repository, number };
        let Some(answer) = (if questions.is_empty() { None } else { thread.ask(questions).await? }) else {
            return Ok(());
        };
        let reply = Reply {
            question: answer.question.clone(),
            choice: answer.choice,
            words: answer.words.clone(),
            plan_version: None,
        };
        let outcome = match operator(format!("{} on GitHub", answer.author)).answer(record, &reply).await {
            Ok((record, _)) => format!("Answered {}. {} is {}.", answer.choice, record.name, record.state()),
            Err(control::Error::Refused(refusal)) => format!("Not taken: {refusal}."),
            Err(error) => return Err(error.into()),
        };
        tracing::info!(job = record.name, "{} wrote on GitHub. {outcome}", answer.author);
        self.engine.event_stored.notify_one();
        Ok(thread.acknowledge(&answer, &outcome).await?)
    }
}

/// What follows for the job from a merge, from closing its issue or from taking the label off, and why.
async fn what_people_did(
    gh: &Gh<'_>,
    repository: &str,
    record: &Record,
    has_a_question: bool,
) -> github::Result<Option<(Operation, String)>> {
    let state = &record.round.pull_request;
    let merged = async || match state.destination().zip(state.opened()) {
        Some((to, opened)) => Ok::<_, github::Error>(gh.pull(to, opened.number).await?.is_merged().then_some(opened)),
        None => Ok(None),
    };
    // A job that waits for an answer would not find this out by itself.
    if has_a_question
        && let Some(merged) = merged().await?
        && merged.checks.settlement() != Some(Settlement::Merged)
    {
        let operation = if record.is_blocked_by(BlockCause::PullRequest) { Operation::Resume } else { Operation::Stop };
        return Ok(Some((operation, format!("{} was merged", merged.url))));
    }
    let Some(pinned) = &record.issue else { return Ok(None) };
    let issue = gh.issue(repository, pinned.number).await?;
    let why = match &pinned.label {
        // A merge closes the issue too.
        _ if !issue.is_open() && state.earlier() == 0 => format!("{} was closed", pinned.url),
        Some(label) if !issue.has_label(label) => format!("{} has lost the label {label}", pinned.url),
        _ => return Ok(None),
    };
    Ok(merged().await?.is_none().then_some((Operation::Stop, why)))
}
