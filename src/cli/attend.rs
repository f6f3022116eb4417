//! What `run` does while its job needs a person: it leaves, asks on its terminal, or waits for an answer from elsewhere.

use std::collections::HashSet;
use std::convert::Infallible;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use super::context::Global;
use super::exit::{Failure, print_error};
use super::watch::Screen;
use super::{answer, ask};
use crate::daemon::{Foreground, LoopExit, Stint};
use crate::engine::{Engine, now};
use crate::model::job::Job;
use crate::model::record::State;
use crate::model::text::one_line;
use crate::summary::Summary;

const LOOK_EVERY: Duration = Duration::from_millis(500);

pub struct Attendant<'a> {
    pub global: &'a Global,
    pub screen: &'a Screen,
    pub asks: bool,
    pub waits: bool,
}

/// `None` once the job has been removed.
async fn summary_of(engine: &Engine, name: &str) -> Result<Option<Summary>, Failure> {
    let read = async || match engine.ledger.job(name).await? {
        Some(stored) => Summary::of(&engine.ledger, stored, now()).await.map(Some),
        None => Ok(None),
    };
    Ok(engine.with_retry(read).await?)
}

/// Returns when the job's questions are no longer those of `asked`.
async fn await_an_answer(engine: &Engine, asked: &Summary) -> Result<(), Failure> {
    loop {
        tokio::time::sleep(LOOK_EVERY).await;
        let job = summary_of(engine, &asked.name).await?;
        if job.is_none_or(|job| !job.awaits_an_answer() || job.questions[0].id != asked.questions[0].id) {
            return Ok(());
        }
    }
}

impl Attendant<'_> {
    /// Loops the job through as many questions as are answered.
    pub async fn run(&mut self, foreground: &mut Foreground<'_>, job: &Arc<Job>) -> Result<LoopExit, Failure> {
        let (engine, mut is_resumed) = (foreground.engine, false);
        loop {
            let left = foreground.run(job, Stint { is_resumed, leaves_for_approval: self.asks }).await?;
            if !matches!(left, LoopExit::Ended) || !(self.asks || self.waits) {
                return Ok(left);
            }
            let Some(asked) = summary_of(engine, &job.name).await?.filter(Summary::awaits_an_answer) else {
                return Ok(left);
            };
            let was_asking = self.asks;
            let goes_on = tokio::select! {
                answered = await_an_answer(engine, &asked) => answered.map(|()| true)?,
                goes_on = self.attend(&asked) => goes_on,
                _ = engine.shutdown.cancel.fired() => return Ok(if was_asking { left } else { LoopExit::Signalled }),
            };
            self.screen.show_bar(true);
            if !goes_on {
                return Ok(left);
            }
            is_resumed = true;
        }
    }

    /// False if the person has left the question open, and nothing is to wait for an answer.
    async fn attend(&mut self, job: &Summary) -> bool {
        let question = &job.questions[0];
        if !self.asks {
            let (command, text) = (&job.next_command, one_line(&question.text, 300));
            tracing::warn!(job = job.name, "waiting for an answer, such as `{command}`, to: {text}");
            return std::future::pending().await;
        }
        self.screen.show_bar(false);
        match ask::ask(question).await {
            Some((choice, words)) => {
                if let Err(failure) = answer::give(job, question, choice, words, self.global).await {
                    print_error(&failure.message);
                }
                true
            }
            None => {
                self.asks = false;
                self.waits
            }
        }
    }
}

/// The desktop's own way to show a notification.
pub struct Notifier(PathBuf);

impl Notifier {
    pub fn find() -> Option<Self> {
        let name = if cfg!(target_os = "macos") { "osascript" } else { "notify-send" };
        let path = std::env::var_os("PATH")?;
        std::env::split_paths(&path)
            .map(|folder| folder.join(name))
            .find(|file| file.is_absolute() && file.is_file())
            .map(Self)
    }

    async fn show(&self, title: &str, body: &str) {
        let mut command = tokio::process::Command::new(&self.0);
        if cfg!(target_os = "macos") {
            let script =
                ["on run argv", "display notification (item 2 of argv) with title (item 1 of argv)", "end run"];
            command.args(script.into_iter().flat_map(|line| ["-e", line])).args(["--", title, body]);
        } else {
            // Notification servers read the body as markup.
            command.args(["--app-name=loopctl", "--", title, &body.replace('&', "&amp;").replace('<', "&lt;")]);
        }
        let shown = command.stdin(Stdio::null()).stdout(Stdio::null()).kill_on_drop(true).status();
        _ = tokio::time::timeout(Duration::from_secs(5), shown).await;
    }

    /// Shows each new question of the job.
    pub async fn follow(&self, engine: &Engine, name: &str) -> Infallible {
        let mut shown = HashSet::new();
        loop {
            let questions = summary_of(engine, name).await.ok().flatten().map(|job| job.questions).unwrap_or_default();
            for question in questions.iter().filter(|question| shown.insert(question.id.clone())) {
                self.show(
                    &format!("{name} has a question"),
                    &format!("{}\nloopctl answer {name}", one_line(&question.text, 300)),
                )
                .await;
            }
            tokio::time::sleep(2 * LOOK_EVERY).await;
        }
    }

    pub async fn show_end(&self, job: &Summary) {
        if job.state == State::Done {
            self.show(&format!("{} is done", job.name), &job.next_command).await;
        }
    }
}
