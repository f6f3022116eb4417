//! An interview's agent. Each of its replies is an attempt of a job, so the ledger caps, charges and logs it.
//!
//! The job is paused between two replies, since nothing but the interview should wake it.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use serde_json::json;

use super::{Args, Interruption};
use crate::cli::context::Global;
use crate::cli::exit::Failure;
use crate::cli::run::Session;
use crate::cli::show;
use crate::daemon::{Foreground, Stint};
use crate::decide::Operation;
use crate::engine::{Watcher, now};
use crate::jobfile::{self, Source};
use crate::model::agents::{Activity, Attempt, Outcome, Role};
use crate::model::job::Job;
use crate::model::record::Record;
use crate::model::secrets::redact;
use crate::model::text::{self, count, one_line, shell_word, some_of};
use crate::process::Cancel;
use crate::summary::Summary;
use crate::workspace::StateFolder;

const DEFAULT_MAX_COST: f64 = 5.0;

/// How many rewrites of the spec the cap on attempts allows for. A rewrite, like a round of questions, may need a
/// second reply.
const MOST_REWRITES: u32 = 4;

pub struct Interviewer<'a> {
    global: &'a Global,
    session: Session,
    job: Arc<Job>,
    folder: PathBuf,
    listener: Arc<Listener>,
}

#[derive(Default)]
struct Listener(Mutex<String>);

impl Watcher for Listener {
    fn record_changed(&self, _: &Record) {}

    fn follows_activity(&self) -> bool {
        true
    }

    fn activity(&self, _: &Attempt, activity: &Activity) {
        if let Activity::Tool(call) = activity {
            show::line(console::style(format!("  > {}", redact(&one_line(call, 100)))).dim());
        }
    }

    fn answered(&self, answer: &str) {
        answer.clone_into(&mut self.0.lock().expect("no holder panics"));
    }
}

fn source_of(args: &Args, workdir: &Path, name: &str, prompt: &Path, max_cost: Option<f64>) -> Result<Source, Failure> {
    let replies = 2 * (args.rounds + MOST_REWRITES);
    let definition = json!({
        "name": name,
        "stop": { "command": "false # only you end an interview" },
        "agent": { "cli": args.cli, "model": args.model, "prompt_file": prompt, "read_only": true, "may_give_up": false },
        "limits": { "max_iterations": replies, "max_stalled": replies, "max_cost": max_cost },
        "page": [],
    });
    let (folder, spec) = (workdir.to_string_lossy(), args.spec.to_string_lossy());
    let command = format!("cd {} && loopctl interview {}", shell_word(&folder), shell_word(&spec));
    Ok(Source::from_json(definition, workdir, command)?)
}

impl<'a> Interviewer<'a> {
    pub async fn open(args: &Args, workdir: &Path, global: &'a Global) -> Result<Self, Failure> {
        let place = text::digest(json!([workdir, jobfile::absolute(&args.spec)]).to_string());
        let name = format!("interview-{}", &place[..6]);
        let folder = StateFolder::locate()?.interview(&name);
        let prompt = folder.join("prompt.md");
        crate::workspace::logs::create(&prompt)?;
        if args.max_cost.is_some_and(|usd| !usd.is_finite()) {
            return Err(Failure::usage("--max-cost must be a finite number"));
        }
        let mut source = source_of(args, workdir, &name, &prompt, args.max_cost)?;
        let job = source.load()?;
        if job.settings.limits.max_cost.is_none() && job.agents().all(|(_, agent)| agent.has_known_cost()) {
            source = source_of(args, workdir, &name, &prompt, Some(DEFAULT_MAX_COST))?;
        }
        let job = source.load()?;
        let mut session = Session::open(global, "interview", source, None).await?;
        let listener = Arc::<Listener>::default();
        session.engine.watcher = Some(listener.clone());
        Ok(Self { global, session, job, folder, listener })
    }

    /// For what the interview has to remember.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn cancel(&self) -> Cancel {
        self.session.engine.shutdown.cancel.clone()
    }

    pub fn signalled(&self) -> Option<u8> {
        self.session.signals.exit_code()
    }

    pub fn see_logs(&self) -> String {
        format!("`loopctl logs {}` shows it", self.job.name)
    }

    pub async fn ask(&self, prompt: &str) -> Result<String, Interruption> {
        crate::files::replace(&self.folder.join("prompt.md"), prompt.as_bytes())?;
        let mut foreground =
            Foreground { engine: &self.session.engine, source: self.session.source.clone(), once: true };
        self.session.engine.take_over(&foreground.register().await?.1).await?;
        let (operator, before) = (self.global.operator().await?, self.global.find(&self.job.name).await?.record);
        let before = match before.state().kill_flag() {
            true => operator.operate(&before, &Operation::Reopen, Some("the interview began again")).await?,
            false => before,
        };
        if let Some(limit) = crate::decide::limits::bars_resume(&before, now()) {
            return Err(Failure::usage(format!("the interview {limit}; raise --max-cost or --rounds")).into());
        }
        operator.resume_as(&before, &self.job, None).await?;
        foreground.run(&self.job, Stint::default()).await?;
        let record = self.global.find(&self.job.name).await?.record;
        if !record.is_over() {
            self.global
                .operator()
                .await?
                .operate(&record, &Operation::Pause, Some("it waits for your answers"))
                .await?;
        }
        let attempt = record.last(Role::Work).filter(|attempt| attempt.number > before.attempts_ever());
        if let Some(files) = attempt.and_then(|it| it.files.as_ref()).filter(|files| !files.is_empty()) {
            let (files, name) = (some_of(files, 5), &record.name);
            tracing::warn!(
                "{files} changed while the agent, which should only read, ran; `loopctl recover {name}` undoes that"
            );
        }
        let failure = match attempt {
            Some(attempt) if attempt.outcome == Outcome::Ok => {
                return Ok(std::mem::take(&mut self.listener.0.lock().expect("no holder panics")));
            }
            _ if self.signalled().is_some() => return Err(Interruption::Paused),
            Some(attempt) => {
                format!(
                    "the agent ended as {}: {}; {}",
                    attempt.outcome,
                    attempt.error.as_deref().unwrap_or("-"),
                    self.see_logs()
                )
            }
            None => {
                format!(
                    "no agent was started: {}",
                    record.next.wait().map_or(&record.changed.reason, |wait| &wait.reason)
                )
            }
        };
        Err(Failure::trouble(failure).into())
    }

    /// Ends the job, and says what it came to.
    pub async fn close(&self) -> Result<String, Failure> {
        let (global, name) = (self.global, &self.job.name);
        let Some(stored) = global.ledger().await?.job(name).await? else { return Ok(String::new()) };
        global.operator().await?.operate(&stored.record, &Operation::Stop, Some("the interview is over")).await?;
        let job = Summary::of(global.ledger().await?, stored, now()).await?;
        let runs = count(job.attempts, "run");
        Ok(format!(
            "The interview took {runs} of the agent, and its cost was {}; `loopctl history {name}` lists them.",
            job.spend()
        ))
    }
}
