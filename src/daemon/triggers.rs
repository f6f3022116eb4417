//! Turning a job's triggers into stored events.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use crate::control::{self, Operator};
use crate::decide::Observation;
use crate::engine::{Engine, now};
use crate::model::job::Job;
use crate::model::pattern::Pattern;
use crate::model::record::{Decision, LaneId, Record};
use crate::model::standing::{Event, Trigger};
use crate::model::text::some_of;
use crate::trigger::bell::Bell;
use crate::trigger::echo::Echo;
use crate::trigger::socket::{Message, Socket};
use crate::trigger::watch::{Change, ChangeNotifier, POLL_EVERY, Scan, Watch};
use crate::workspace::JobFolder;

/// How soon a socket that could not be bound is tried again, as when another replica leaves.
const REBIND_AFTER: Duration = Duration::from_secs(2);

/// Listens to all of the job's triggers for as long as it is polled.
pub(super) async fn listen(engine: &Engine, job: &Job) -> std::convert::Infallible {
    let listener = Listener { engine, job };
    let triggers = futures_util::future::join_all(job.triggers.iter().map(async |trigger| match trigger {
        Trigger::Watch { pattern, debounce } => listener.watch(pattern, *debounce).await,
        Trigger::Socket(path) => listener.serve_socket(path).await,
        Trigger::Send => {}
    }));
    tokio::join!(listener.hear_bell(), triggers);
    std::future::pending().await
}

/// Compares the watched files once. A tick uses this, since it does not stay to receive notifications.
pub(super) async fn scan_once(engine: &Engine, job: &Job) {
    let listener = Listener { engine, job };
    for trigger in &job.triggers {
        if let Trigger::Watch { pattern, .. } = trigger {
            let scanned = async { listener.scan(&listener.watch_of(pattern).await?, &mut Echo::default()).await };
            if let Err(error) = scanned.await {
                tracing::warn!(job = job.name, "cannot look at {pattern}: {error}");
            }
        }
    }
}

#[derive(Clone, Copy)]
struct Listener<'a> {
    engine: &'a Engine,
    job: &'a Job,
}

impl Listener<'_> {
    async fn watch(&self, pattern: &Pattern, debounce: Duration) {
        let mut notifier = None;
        let mut trouble = String::new();
        let mut echo = Echo::default();
        loop {
            if let Some(delay) = echo.delay() {
                tokio::time::sleep(delay).await;
            }
            match self.look(pattern, &mut notifier, &mut echo).await {
                Ok(notifier) => {
                    trouble.clear();
                    if notifier.wait_for_change(debounce).await {
                        self.record_note(format!(
                            "notifications for {pattern} overflowed; every file is compared, so none is missed"
                        ))
                        .await;
                    }
                }
                Err(error) => {
                    let said = match error.is::<notify::Error>() {
                        true => {
                            format!("{pattern} cannot be watched ({error}); its files are compared every 2s instead")
                        }
                        false => format!("changes to {pattern} cannot be taken in ({error}); they wait until they can"),
                    };
                    if said != trouble {
                        trouble = said;
                        self.record_note(trouble.clone()).await;
                    }
                    tokio::time::sleep(POLL_EVERY).await;
                }
            }
        }
    }

    /// Stores what has changed, and sets the alarm for what changes next.
    async fn look<'a>(
        &self,
        pattern: &Pattern,
        notifier: &'a mut Option<ChangeNotifier>,
        echo: &mut Echo,
    ) -> anyhow::Result<&'a ChangeNotifier> {
        let watch = self.watch_of(pattern).await?;
        let scan = self.scan(&watch, echo).await?;
        let is_new = notifier.is_none();
        let mut set = notifier.take().map_or_else(|| ChangeNotifier::new(&watch), Ok)?;
        if set.cover(&scan)? {
            set.ring();
        }
        if is_new {
            tracing::info!(job = self.job.name, "watching {pattern}");
        }
        Ok(notifier.insert(set))
    }

    async fn folder(&self) -> anyhow::Result<JobFolder> {
        let folder = self.engine.state.job(&control::find(&self.engine.ledger, &self.job.name).await?.record);
        folder.create()?;
        Ok(folder)
    }

    async fn watch_of(&self, pattern: &Pattern) -> anyhow::Result<Watch> {
        let listing_file = self.folder().await?.watch_memory(&pattern.to_string());
        let (workdir, ignored) =
            (self.job.settings.workdir.clone(), self.engine.private_paths(&self.job.settings, self.job.workdir()));
        Ok(Watch { pattern: pattern.clone(), workdir, listing_file, ignored })
    }

    async fn hear_bell(&self) {
        let listening = async {
            let bell = Bell(self.folder().await?.bell());
            anyhow::Ok(bell.listen(|| self.engine.event_stored.notify_one()).await?)
        };
        if let Err(error) = listening.await {
            tracing::warn!(job = self.job.name, "`send` is noticed only at the next look at the ledger: {error}");
        }
    }

    async fn scan(&self, watch: &Watch, echo: &mut Echo) -> anyhow::Result<Arc<Scan>> {
        let scanning = watch.clone();
        let scan = Arc::new(tokio::task::spawn_blocking(move || scanning.scan()).await??);
        if !scan.changes.is_empty() {
            self.listen_for_echo(&scan, echo).await?;
            let operator = self.operator("watch");
            let event = |change: &Change, record: &Record| Event {
                quiet: record.inbox.was_at_work(change.at),
                ..operator.event(&change.description)
            };
            match operator
                .send(&self.job.name, |record| scan.changes.iter().map(|change| event(change, record)).collect())
                .await
            {
                Ok(_) => self.engine.event_stored.notify_one(),
                // The changes stay unremembered, for the job to find if it is reopened.
                Err(control::Error::Refused(_)) => return Ok(scan),
                Err(error) => return Err(error.into()),
            }
        }
        let (remembering, scanned) = (watch.clone(), scan.clone());
        tokio::task::spawn_blocking(move || remembering.remember(&scanned)).await??;
        Ok(scan)
    }

    async fn listen_for_echo(&self, scan: &Scan, echo: &mut Echo) -> anyhow::Result<()> {
        let (ledger, name) = (&self.engine.ledger, &self.job.name);
        let stored = control::find(ledger, name).await?;
        let waking: Vec<_> = scan.changes.iter().filter(|change| !stored.record.inbox.was_at_work(change.at)).collect();
        if waking.is_empty() {
            return Ok(());
        }
        let busy_until = match stored.owner {
            Some(_) => now(),
            None => ledger.wakes(name, 1).await?.pop().map(|entry| entry.at).unwrap_or_default(),
        };
        echo.hear(&waking, busy_until);
        if let Some(changes) = echo.newly_suspect() {
            let advice = "if the check or the gate writes there, narrow `watch`";
            let changes = some_of(changes, 3);
            self.record_note(format!("files change during every wake ({changes}), so the watch slows down; {advice}"))
                .await;
        }
        Ok(())
    }

    async fn serve_socket(&self, path: &Path) {
        let mut trouble = String::new();
        loop {
            let error = match Socket::bind(path).await {
                Ok(socket) => {
                    tracing::info!(job = self.job.name, "listening on {}", path.display());
                    socket.serve(&|message| self.store_message(message)).await
                }
                Err(error) => error,
            };
            let said = format!("cannot listen on {}: {error}", path.display());
            if said != trouble {
                trouble = said;
                self.record_note(trouble.clone()).await;
            }
            tokio::time::sleep(REBIND_AFTER).await;
        }
    }

    async fn store_message(&self, message: Message) -> Result<(), String> {
        let (operator, name) = (self.operator("socket"), &self.job.name);
        let taken = match message {
            Message::Event(text) => operator.send(name, |_| vec![operator.event(&text)]).await,
            Message::Command { name: command, args } => operator.order(name, command, args).await,
            Message::Refused(cause) => {
                self.record(Decision::Refused, format!("a message on the socket: {cause}")).await;
                return Ok(());
            }
        };
        self.engine.event_stored.notify_one();
        taken
            .map(drop)
            .map_err(|error| error.to_string())
            .inspect_err(|error| tracing::warn!(job = name, "refused a message: {error}"))
    }

    async fn record_note(&self, note: String) {
        self.record(Decision::Note, note).await;
    }

    /// The log line stands in for the row when the ledger is out of reach.
    async fn record(&self, decision: Decision, what: String) {
        tracing::warn!(job = self.job.name, "{what}");
        let logged = |draft: &mut crate::decide::Draft| {
            draft.observe(LaneId::Own, &Observation::Logged(decision, what), now());
            Ok(())
        };
        _ = self.operator(&self.engine.actor).amend(&self.job.name, logged).await;
    }

    fn operator(&self, actor: &str) -> Operator<'_> {
        Operator { ledger: &self.engine.ledger, actor: actor.to_owned(), now: now() }
    }
}
