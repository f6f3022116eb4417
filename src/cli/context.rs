//! The flags that every command shares, and what they open.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::OnceCell;

use super::exit::Failure;
use crate::control::{self, Operator};
use crate::decide::{Draft, Observation, Pace};
use crate::engine::{DiskAlarm, Engine, Scope, host_name, in_worktree, now};
use crate::jobfile::{self, DEFAULT_FILE, Source};
use crate::ledger::{Address, Ledger, StoredJob};
use crate::model::job::Job;
use crate::model::plan::{Board, Plan};
use crate::model::record::LaneId::Own;
use crate::model::record::Record;
use crate::model::schedule::parse_duration;
use crate::model::text::{shell_word, span};
use crate::process::{Deadline, Guardian};
use crate::telemetry::LogFormat;
use crate::workspace::StateFolder;

const REOPEN_AFTER: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct Global {
    /// postgres://… or sqlite://PATH [default: a SQLite file in the state folder]
    #[arg(long, global = true, env = "LOOPCTL_LEDGER", hide_env_values = true, value_name = "URL")]
    ledger: Option<String>,
    /// How long a dead supervisor on another host holds its job
    #[arg(long, global = true, env = "LOOPCTL_LEASE", default_value = "60s", value_parser = parse_lease, value_name = "DURATION")]
    pub lease: Duration,
    /// How logs are written to stderr
    #[arg(
        long,
        global = true,
        env = "LOOPCTL_LOG_FORMAT",
        default_value = "text",
        ignore_case = true,
        value_name = "FORMAT"
    )]
    pub log_format: LogFormat,
    #[arg(skip)]
    opened: OnceCell<Ledger>,
}

fn parse_lease(text: &str) -> Result<Duration, String> {
    parse_duration(text)
        .and_then(|lease| if lease.as_secs() >= 1 { Ok(lease) } else { Err("a lease is at least 1s".into()) })
}

impl Global {
    /// A ledger whose address makes no sense is refused by the command that opens it.
    pub fn hide_ledger_from_sandboxes(&self) {
        if let Some(Ok(Address::Sqlite(file))) = self.ledger.as_deref().map(str::parse) {
            crate::engine::hide_ledger(jobfile::absolute(&file));
        }
    }

    pub async fn ledger(&self) -> Result<&Ledger, Failure> {
        self.await_ledger(Duration::ZERO).await
    }

    /// False where opening the ledger would create it.
    pub fn has_ledger(&self) -> bool {
        let is_named = self.ledger.as_deref().is_some_and(|url| !url.is_empty());
        is_named || StateFolder::locate().is_ok_and(|state| state.default_ledger().exists())
    }

    /// Waits out an outage for up to `outage_timeout`, as when a daemon starts before its database does.
    pub async fn await_ledger(&self, outage_timeout: Duration) -> Result<&Ledger, Failure> {
        let open = async || {
            let address = match self.ledger.as_deref().filter(|url| !url.is_empty()) {
                Some(url) => url.parse().map_err(Failure::usage)?,
                None => Address::Sqlite(StateFolder::locate()?.default_ledger()),
            };
            let began = Instant::now();
            loop {
                match Ledger::open(address.clone(), self.lease).await {
                    Err(error) if error.is_transient() && began.elapsed() < outage_timeout => {
                        tracing::warn!("{address}: {error}; trying again in {}", span(REOPEN_AFTER));
                        tokio::time::sleep(REOPEN_AFTER).await;
                    }
                    opened => return opened.map_err(|error| Failure::trouble(format!("{address}: {error}"))),
                }
            }
        };
        Box::pin(self.opened.get_or_try_init(open)).await
    }

    pub async fn close(&self) {
        if let Some(ledger) = self.opened.get() {
            crate::web::push_last_metrics(ledger).await;
            ledger.close().await;
        }
    }

    /// Pages for the jobs in `sources` if the ledger cannot be opened for lack of room.
    pub async fn page_if_out_of_room(&self, sources: impl FnOnce() -> Vec<Source>) {
        let Ok(state) = StateFolder::locate() else { return };
        let (alarm, address) =
            (DiskAlarm::new(&state), self.ledger.as_deref().and_then(|url| url.parse::<Address>().ok()));
        if alarm.full_one(address.as_ref().and_then(Address::sqlite_file)).is_some()
            && let Err(failure) = self.ledger().await
        {
            sources().iter_mut().filter_map(|it| it.load().ok()).for_each(|job| alarm.enlist(&job.name, &job.settings));
            alarm.sound(&failure.message).await;
        }
    }

    /// `outage_timeout` is how long an outage of the ledger is waited out, once it has been opened.
    pub async fn engine(&self, command: &str, outage_timeout: Duration) -> Result<Engine, Failure> {
        let actor = format!("loopctl {command} (pid {} on {})", std::process::id(), host_name());
        let mut engine = Engine::new(self.ledger().await?.clone(), StateFolder::locate()?, self.lease, actor);
        engine.outage_timeout = outage_timeout;
        crate::engine::sweep(&engine.state.0);
        crate::web::push_metrics(&engine.ledger);
        Ok(engine)
    }

    pub async fn operator(&self) -> Result<Operator<'_>, Failure> {
        let login = || nix::unistd::User::from_uid(nix::unistd::getuid()).ok().flatten().map(|user| user.name);
        let named =
            ["SUDO_USER", "USER"].iter().find_map(|name| std::env::var(name).ok().filter(|user| !user.is_empty()));
        let user = named.or_else(login).unwrap_or_else(|| format!("uid {}", nix::unistd::getuid()));
        Ok(Operator { ledger: self.ledger().await?, actor: format!("{user}@{}", host_name()), now: now() })
    }

    /// The job as the ledger has it under the settings of its file, for a command that only looks.
    pub async fn draft_of(&self, job: &Job) -> Result<Draft, Failure> {
        let ledger = self.ledger().await?;
        let stored =
            ledger.job(&job.name).await?.filter(|stored| stored.record.settings.workdir == job.settings.workdir);
        let Some(StoredJob { record, .. }) = stored else { return Ok(Draft::register(job, String::new(), "", now())) };
        let board = ledger.board(&record).await?;
        let mut draft = Draft::new(record, board, "", Pace::default());
        draft.adopt(job, now());
        Ok(draft)
    }

    /// A check that was run by hand runs the agent's code too. If that has changed the rules, the job is blocked, or
    /// its next wake would take the edit for a person's.
    pub async fn unless_breached<T>(&self, job: &Job, result: crate::engine::Result<T>) -> Result<T, Failure> {
        if let Err(crate::engine::Error::Breach(breach)) = &result {
            let (operator, breach) = (self.operator().await?, Observation::Breach(breach.clone()));
            let block = |draft: &mut Draft| {
                draft.observe(Own, &breach, operator.now);
                Ok(())
            };
            operator.amend(&job.name, block).await?;
        }
        Ok(result?)
    }

    /// The definition of a job that the ledger knows, in its worktree if it has one.
    pub async fn job_of(&self, record: &Record) -> Result<Arc<Job>, Failure> {
        in_place(&self.source_of(record).await?.load()?)
    }

    pub async fn source_of(&self, record: &Record) -> Result<Source, Failure> {
        match Source::as_last_run(&record.settings) {
            Some(source) => Ok(source),
            None => Ok(Source::from_definition(self.definition_of(record).await?, &record.settings)?),
        }
    }

    /// The text that the ledger keeps of a job's file, or of its flags.
    pub async fn definition_of(&self, record: &Record) -> Result<String, Failure> {
        Ok(self.ledger().await?.definition(&record.name, &record.settings.version).await?.unwrap_or_default())
    }

    /// The named job, or else the only one that belongs to the current folder.
    pub async fn find_or_here(&self, job: &Option<String>) -> Result<StoredJob, Failure> {
        match job {
            Some(job) => self.find(job).await,
            None => Ok(control::find_in(self.ledger().await?, &std::env::current_dir()?).await?),
        }
    }

    pub async fn find(&self, job: &str) -> Result<StoredJob, Failure> {
        Ok(control::find(self.ledger().await?, job).await?)
    }
}

/// Takes the job's lock, so that no wake on this host starts an agent, and gives its record as it then stands.
pub async fn lock_idle_job(
    global: &Global,
    engine: &Engine,
    guardian: &Guardian,
    record: &Record,
) -> Result<Record, Failure> {
    const LONGEST: Duration = Duration::from_secs(24 * 3600);
    engine.take_over(&global.find(&record.name).await?).await?;
    engine.state.job(record).create()?;
    let is_locked = guardian.hold(&engine.state.lock(record), Deadline::within(LONGEST)).await?.is_some();
    let StoredJob { record, owner } = global.find(&record.name).await?;
    if !is_locked || owner.is_some() || record.open_attempt().is_some() {
        let name = shell_word(&record.name);
        return Err(Failure::usage(format!(
            "{name} is at work; `loopctl pause {name}` and let its attempt end, or `loopctl stop {name}`"
        )));
    }
    Ok(record)
}

/// The job in its worktree, if it has made one by now.
pub fn in_place(job: &Arc<Job>) -> Result<Arc<Job>, Failure> {
    let moved = if job.settings.git.worktree { Some(in_worktree(job, &StateFolder::locate()?)) } else { None };
    Ok(moved.filter(|moved| moved.workdir().is_dir()).unwrap_or_else(|| job.clone()))
}

/// Refuses a plan that could never be carried out. One that does not exist yet may be another job's to write.
pub fn plan_of(job: &Job, known: &Board) -> Result<Option<Plan>, Failure> {
    let path = job.tasks.as_ref().map(|tasks| job.workdir().join(&tasks.plan)).filter(|path| path.exists());
    path.map(|path| crate::plan::read(&path, known)).transpose().map_err(Failure::usage)
}

/// One job file. A folder stands for its `loop.toml`.
pub fn source(file: Option<&Path>) -> Source {
    let path = jobfile::absolute(file.unwrap_or(Path::new(DEFAULT_FILE)));
    Source::file(if path.is_dir() { path.join(DEFAULT_FILE) } else { path })
}

pub fn scope(paths: &[PathBuf]) -> Scope {
    let default = [PathBuf::from(DEFAULT_FILE)];
    let paths = if paths.is_empty() { &default } else { paths };
    Scope { paths: paths.iter().map(|path| jobfile::absolute(path)).collect(), name: None }
}

pub fn sources_in(scope: &Scope) -> Vec<Source> {
    scope.paths.iter().flat_map(|path| jobfile::discover(path, |_| false)).flatten().map(Source::file).collect()
}
