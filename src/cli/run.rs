//! `loopctl run`

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::attend::{Attendant, Notifier};
use super::context::{self, Global};
use super::exit::{self, Failure, Outcome};
use super::signals::{OnHangup, Signals};
use super::watch::{Detail, Screen};
use super::{ask, detach, report, rm, show, status};
use crate::daemon::{self, Answers, Foreground, LoopExit, Threads};
use crate::decide::Operation;
use crate::engine::{self, Engine, PageSender, Scope, now};
use crate::jobfile::{Flags, Source};
use crate::ledger::StoredJob;
use crate::model::job::{Job, Level};
use crate::model::judge::Verdict;
use crate::model::page::Service;
use crate::model::plan::Board;
use crate::model::record::{Record, State};
use crate::model::text::{count, shell_word, span};
use crate::summary::Summary;
use crate::workspace::rules;

const LEDGER_PATIENCE: Duration = Duration::from_secs(30 * 60);
const ISSUES_AT_ONCE: usize = 4;
const PAGE_PATIENCE: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  loopctl run\n  loopctl run -p \"Fix the failing tests\" --until \"cargo test\" --max-cost 5"
)]
pub struct Args {
    /// The job file, or the name of a job that has run before [default: loop.toml]
    #[arg(conflicts_with = "until")]
    file: Option<PathBuf>,
    /// Make one attempt at most; exits 7 if the job has not ended
    #[arg(long)]
    once: bool,
    /// When the job has a question, wait for the answer and go on, in place of exiting
    #[arg(long, conflicts_with = "once")]
    wait: bool,
    /// Go on in the background, so that the terminal can be closed; it waits for answers
    #[arg(long, conflicts_with = "watch")]
    detach: bool,
    /// Stream the agent's tool calls; with =verbose, the model's text too
    #[arg(long, value_name = "DETAIL", num_args = 0..=1, require_equals = true, default_missing_value = "tools")]
    watch: Option<Detail>,
    /// End with the JSON of `status` in place of a summary
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    flags: Flags,
}

pub async fn execute(args: Args, global: &Global) -> Outcome {
    let mut source = match args.flags.until {
        Some(_) => args.flags.source(&std::env::current_dir()?)?,
        None => source_of(args.file.as_deref(), args.flags.level(), global).await?.for_issue(args.flags.issue),
    };
    if args.detach && !detach::is_in_the_background() {
        let engine = global.engine("run", Duration::ZERO).await?;
        let (job, stored) = Foreground { engine: &engine, source, once: args.once }.register().await?;
        warn_of_mistakes(&job);
        engine.take_over(&stored).await?;
        return detach::start(&global.find(&job.name).await?.record, args.json, global).await;
    }
    if let Some(template) = source.load().ok().filter(|job| job.settings.is_a_template()) {
        return run_template(&template, &args, global).await;
    }
    let screen = Arc::new(Screen::new(args.watch, global.log_format));
    let mut session = Session::open(global, "run", source, Some(screen.clone())).await?;
    let is_detached = args.detach && !args.once;
    let mut notifier = None;
    let looped = async {
        let mut foreground = Foreground { engine: &session.engine, source: session.source.clone(), once: args.once };
        let (job, stored) = foreground.register().await?;
        session.scope.name = Some(job.name.clone());
        if !stored.record.is_over() && stored.record.round.plan.first_size.is_none() {
            context::plan_of(&*context::in_place(&job)?, &Board::default())?;
        }
        warn_of_mistakes(&job);
        if stored.record.state() == State::Done && !job.settings.unmeasured && stored.record.issue.is_none() {
            recheck(&session.engine, &job, &stored.record, global).await?;
        }
        if !global.find(&job.name).await?.record.is_over() {
            tracing::info!(
                job = job.name,
                "running until {}; {}; attempts time out after {}",
                job.goal(),
                job.settings.describe_limits(),
                span(job.agent.timeout)
            );
        }
        let (engine, answers) = (&session.engine, Answers::new(&session.engine));
        let has_a_bot = job.settings.channels.iter().any(|channel| matches!(channel.service, Service::Telegram { .. }));
        if has_a_bot {
            answers.take_waiting().await;
        }
        notifier = Notifier::find().filter(|_| is_detached && job.settings.channels.is_empty());
        let asks = ask::has_a_terminal() && !args.once && !args.json;
        let mut attendant = Attendant { global, screen: &screen, asks, waits: args.wait || is_detached };
        let attended = Box::pin(attendant.run(&mut foreground, &job));
        let attended = async {
            match &notifier {
                Some(notifier) => {
                    tokio::select! { left = attended => left, never = notifier.follow(engine, &job.name) => match never {} }
                }
                None if has_a_bot => answers.alongside(attended).await,
                None => attended.await,
            }
        };
        let attended = async {
            match job.settings.asks_on_github() {
                true => Threads::new(engine, &session.scope).around(attended).await,
                false => attended.await,
            }
        };
        Ok::<_, Failure>((session.page_sender().alongside(attended).await?, job.clone()))
    };
    let looped = looped.await;
    screen.clear();
    session.deliver_pending().await;
    let (left, job) = looped?;
    let summary = Summary::of(&session.engine.ledger, global.find(&job.name).await?, now()).await?;
    // It was a line that someone typed, and they can type it again.
    let has_nothing_to_keep = job.settings.file.is_none()
        && summary.attempts_total == 0
        && summary.pages_pending == 0
        && (summary.state == State::Done || matches!(left, LoopExit::FirstCheckBroken(_)));
    if has_nothing_to_keep && let Err(failure) = rm::forget(&session.engine, &summary.record, global).await {
        tracing::warn!(job = job.name, "it stays in the ledger: {}", failure.message);
    }
    if let LoopExit::FirstCheckBroken(check) = left {
        return Err(Failure::trouble(format!("the check is broken, so no agent was started: {}", check.describe())));
    }
    if args.json {
        show::json(&summary)
    } else if has_nothing_to_keep {
        status::print_headline(&summary);
        show::line("No attempt was needed, so no job is kept.");
    } else {
        report::print_ending(&summary, global).await?;
    }
    if let Some(notifier) = notifier {
        notifier.show_end(&summary).await;
    }
    Ok(session
        .signals
        .exit_code()
        .filter(|_| matches!(left, LoopExit::Signalled))
        .unwrap_or(exit::of_state(summary.state)))
}

/// A template has a job for each issue, and no end, so it is served.
async fn run_template(template: &Job, args: &Args, global: &Global) -> Outcome {
    if args.flags.level().is_some() {
        return Err(Failure::usage("for a file with [issues], set `level` under [sandbox]"));
    }
    let engine = Arc::new(global.engine("run", LEDGER_PATIENCE).await?);
    let signals = Signals::listen(engine.shutdown.clone(), Duration::ZERO, OnHangup::End)?;
    let scope = Scope { paths: template.settings.file.iter().cloned().collect(), name: None };
    match args.once {
        true => Box::pin(daemon::tick(&engine, &scope, true, ISSUES_AT_ONCE)).await?,
        false => Box::pin(daemon::serve(&engine, &scope, ISSUES_AT_ONCE, &false.into())).await?,
    }
    Ok(signals.exit_code().unwrap_or(exit::of_state(State::Active)))
}

/// A path that exists comes before a job of that name.
async fn source_of(given: Option<&Path>, level: Option<Level>, global: &Global) -> Result<Source, Failure> {
    let name = given.filter(|path| !path.exists() && global.has_ledger()).and_then(Path::to_str);
    let known = match name.filter(|name| !name.contains('/')) {
        Some(name) => global.ledger().await?.job(name).await?,
        None => None,
    };
    let Some(StoredJob { record, .. }) = known else { return Ok(context::source(given).at_level(level)) };
    let mut source = global.source_of(&record).await?;
    if source.path().is_some() {
        return Ok(source.at_level(level));
    }
    let job = source.load()?;
    let why = match level.filter(|level| *level != job.settings.sandbox) {
        Some(_) => Some(format!("add{}", crate::jobfile::flag_of(level))),
        None => job.text.contains("***").then(|| "give its password, which the ledger does not keep".into()),
    };
    if let Some(why) = why {
        return Err(Failure::usage(format!("{} was given by flags; type its line again, to {why}", record.name)));
    }
    Ok(source)
}

fn warn_of_mistakes(job: &Job) {
    let warnings = rules::idle_patterns(job).into_iter();
    warnings.for_each(|warning| tracing::warn!(job = job.name, "{warning}"));
}

/// Measures a done job again. If its condition no longer holds, a job given by flags is reopened, since typing the
/// command again asks for that. A job from a file is left for the user to reopen.
async fn recheck(engine: &Engine, job: &Arc<Job>, record: &Record, global: &Global) -> Result<(), Failure> {
    // A job that minimizes or maximizes a number has no condition that could still hold.
    if job.settings.has_goal() {
        if job.settings.file.is_none() {
            let reopened =
                global.operator().await?.operate(record, &Operation::Reopen, Some("it was typed again")).await?;
            tracing::info!(job = job.name, "was done; round {} looks for further gains", reopened.round.number);
        }
        return Ok(());
    }
    let check =
        engine::measure_alone(&*context::in_place(job)?, &mut global.draft_of(job).await?, &engine.shutdown.cancel)
            .await?
            .check;
    let (name, description) = (&job.name, check.describe());
    match check.verdict {
        Verdict::Met => tracing::info!(job = name, "already done, and the condition still holds: {description}"),
        _ if check.pending => {
            return Err(Failure::trouble(format!("{name} was done, and its check does not know yet: {description}")));
        }
        Verdict::Error if !job.settings.dispatch_on_error => {
            return Err(Failure::trouble(format!("{name} was done, but its check is now broken: {description}")));
        }
        _ if job.settings.file.is_none() => {
            let why = "its condition no longer holds";
            let reopened = global.operator().await?.operate(record, &Operation::Reopen, Some(why)).await?;
            tracing::info!(job = name, "was done, but {why}, so a new round opens: round {}", reopened.round.number);
        }
        _ => {
            let advice = format!("`loopctl reopen {}` starts a new round", shell_word(name));
            let message = format!("{name} was done, but its condition no longer holds: {description}; {advice}");
            return Err(Failure { code: exit::of_state(State::Blocked), message });
        }
    }
    Ok(())
}

/// What `run` and `prove` both need around their one job.
pub struct Session {
    pub engine: Engine,
    pub source: Source,
    pub scope: Scope,
    pub signals: Signals,
}

impl Session {
    pub async fn open(
        global: &Global,
        command: &str,
        mut source: Source,
        screen: Option<Arc<Screen>>,
    ) -> Result<Self, Failure> {
        // A refused file is the user's first concern, even where the ledger is out of reach too.
        let refusal = source.load().err();
        global.page_if_out_of_room(|| vec![source.clone()]).await;
        let mut engine =
            global.engine(command, LEDGER_PATIENCE).await.map_err(|failure| refusal.map_or(failure, Into::into))?;
        engine.watcher = screen.map(|screen| screen as _);
        let signals = Signals::listen(engine.shutdown.clone(), Duration::ZERO, OnHangup::End)?;
        let scope = Scope { paths: source.path().map(Into::into).into_iter().collect(), name: None };
        Ok(Self { engine, source, scope, signals })
    }

    pub fn page_sender(&self) -> PageSender<'_> {
        PageSender { engine: &self.engine, scope: &self.scope, longest_pause: Duration::from_secs(5) }
    }

    /// Keeps trying for a minute, or until a signal.
    pub async fn deliver_pending(&self) {
        let deadline = tokio::time::Instant::now() + PAGE_PATIENCE;
        let tries = async {
            while let Ok(left @ 1..) = self.page_sender().send_pending().await {
                if self.signals.exit_code().is_some() || tokio::time::Instant::now() >= deadline {
                    return tracing::warn!(
                        "{} still pending; a later run, tick or serve delivers them",
                        count(left, "page")
                    );
                }
                tokio::time::sleep(Duration::from_millis(250)).await;
            }
        };
        self.signals.second_signal.run_until_cancelled(tries).await;
    }
}
