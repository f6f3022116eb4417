//! Taking answers from Telegram, by long polling, so that no port has to be open.
//!
//! An update is confirmed only after it has been applied. If a crash comes between, Telegram sends it again, and its
//! question is no longer open, so no answer is lost or applied twice. The offset is therefore not stored, which is as
//! well, since Telegram numbers updates anew after a quiet week.

use std::collections::{BTreeMap, HashMap};
use std::convert::Infallible;
use std::sync::Mutex;
use std::time::Duration;

use crate::control::{self, Operator};
use crate::decide::questions::Reply;
use crate::engine::{Engine, now};
use crate::jobfile;
use crate::ledger::Result;
use crate::model::question::Choice;
use crate::pager::telegram::{Bot, Content, Message};
use crate::summary::Summary;

const LONG_POLL: Duration = Duration::from_secs(5);
/// Longer than a poll may take.
const HOLDS_FOR: Duration = Duration::from_secs(10);
const LOOK_EVERY: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(600);

pub struct Answers<'a> {
    engine: &'a Engine,
    /// By each bot's digest.
    polled: Mutex<HashMap<String, Polled>>,
}

#[derive(Clone, Default)]
struct Polled {
    offset: Option<i64>,
    /// So that it is logged once.
    error: String,
}

/// The jobs that page through one bot, each with its own chat.
type Jobs = Vec<(String, Bot)>;

impl<'a> Answers<'a> {
    pub fn new(engine: &'a Engine) -> Self {
        Self { engine, polled: Mutex::default() }
    }

    /// Takes answers for as long as `work` runs.
    pub async fn alongside<T>(&self, work: impl Future<Output = T>) -> T {
        let done = tokio::select! { done = Box::pin(work) => done, never = Box::pin(self.listen()) => match never {} };
        self.release().await;
        done
    }

    /// Takes the answers that have come since a process last asked.
    pub async fn take_waiting(&self) {
        while self.poll(Duration::ZERO).await.is_ok_and(|pause| pause.is_zero()) {}
        self.release().await;
    }

    async fn release(&self) {
        if !self.polled.lock().expect("no holder panics").is_empty() {
            _ = self.engine.ledger.release_pollers(&self.engine.actor).await;
        }
    }

    async fn listen(&self) -> Infallible {
        loop {
            // The loop that this runs beside reports an outage of the ledger.
            tokio::time::sleep(self.poll(LONG_POLL).await.unwrap_or(LONG_POLL)).await;
        }
    }

    /// Gives how long to wait before the next time.
    async fn poll(&self, patience: Duration) -> Result<Duration> {
        let mut bots = BTreeMap::<String, Jobs>::new();
        for (name, channel) in self.engine.ledger.telegram_channels().await? {
            // A chat that the job file no longer names has no say.
            let Ok(Some(stored)) = self.engine.ledger.job(&name).await else { continue };
            let settings = stored.record.settings;
            if let Ok(bot) = Bot::of(&channel, &jobfile::secrets_for(channel.templates(), settings.env_file.as_deref()))
                && settings.channels.iter().any(|it| it.service == channel.service)
            {
                bots.entry(bot.digest()).or_default().push((name, bot));
            }
        }
        let polls = bots.iter().map(|(digest, jobs)| self.poll_bot(digest, jobs, patience));
        Ok(futures_util::future::try_join_all(polls).await?.into_iter().max().unwrap_or(LOOK_EVERY))
    }

    async fn poll_bot(&self, digest: &str, jobs: &Jobs, patience: Duration) -> Result<Duration> {
        if !self.engine.ledger.hold_poller(digest, &self.engine.actor, HOLDS_FOR).await? {
            return Ok(LOOK_EVERY);
        }
        let earlier = self.polled.lock().expect("no holder panics").entry(digest.into()).or_default().clone();
        let (bot, mut polled) = (&jobs[0].1, Polled::default());
        let pause = match bot.updates(earlier.offset, patience).await {
            Ok(updates) => {
                for update in updates {
                    if let Some(message) = update.message.filter(|it| jobs.iter().any(|(_, bot)| bot.chat == it.chat)) {
                        self.take(bot, jobs, message).await?;
                    }
                    polled.offset = Some(update.id + 1);
                }
                if polled.offset.is_some() { Duration::ZERO } else { LOOK_EVERY / 4 }
            }
            Err(failure) => {
                if failure.error != earlier.error {
                    tracing::warn!("no answers can be taken from Telegram: {}", failure.error);
                }
                polled = Polled { error: failure.error, ..earlier };
                failure.retry_after.unwrap_or(LONG_POLL).clamp(LOOK_EVERY, LONGEST_PAUSE)
            }
        };
        self.polled.lock().expect("no holder panics").insert(digest.into(), polled);
        Ok(pause)
    }

    async fn take(&self, bot: &Bot, jobs: &Jobs, message: Message) -> Result<()> {
        let outcome = self.apply(jobs, &message).await?;
        // The answer stands whether or not its receipt arrives.
        if let Content::Press { id, .. } = &message.content {
            _ = bot.acknowledge(id, &outcome).await;
        }
        _ = bot.say(message.chat, &outcome).await;
        Ok(())
    }

    /// Gives what to tell the chat.
    async fn apply(&self, jobs: &Jobs, message: &Message) -> Result<String> {
        let Some(id) = &message.question else {
            return Ok("To answer, press a button or reply to the question's message.".into());
        };
        let (choice, words) = match &message.content {
            Content::Press { choice, .. } => (*choice, None),
            Content::Words(words) => (Choice::REPLY, Some(words.clone())),
        };
        let (ledger, reply) = (&self.engine.ledger, Reply { question: id.clone(), choice, words, plan_version: None });
        for (name, _) in jobs.iter().filter(|(_, bot)| bot.chat == message.chat) {
            let Some(stored) = ledger.job(name).await? else { continue };
            let job = Summary::of(ledger, stored, now()).await?;
            if job.questions.iter().all(|question| question.id != *id) {
                continue;
            }
            jobfile::register_secrets_of(&job.record.settings);
            return match (Operator { ledger, actor: message.from.clone(), now: now() })
                .answer(&job.record, &reply)
                .await
            {
                Ok((record, _)) => {
                    tracing::info!(job = name, "{} answered {choice} to question {id}", message.from);
                    self.engine.event_stored.notify_one();
                    Ok(format!("Answered {choice}. {name} is {}.", record.state()))
                }
                Err(control::Error::Ledger(error)) => Err(error),
                Err(refusal) => Ok(format!("Not taken: {refusal}.")),
            };
        }
        Ok("That question is no longer open, so nothing was changed.".into())
    }
}
