//! The one page that does not go through the outbox, since it says that the outbox cannot be written to.
//!
//! What has been sent is remembered in a symbolic link for each channel, which takes no block of the disk.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::now;
use crate::jobfile;
use crate::model::job::Settings;
use crate::model::page::{Channel, Page, PageAction, PageEvent};
use crate::model::text;
use crate::pager::{self, Delivery};
use crate::workspace::StateFolder;

#[derive(Clone)]
struct Recipient {
    channel: Channel,
    /// The first job that has this channel. One page stands for all that do.
    job: String,
    workdir: PathBuf,
    env_file: Option<PathBuf>,
    has_been_told: bool,
}

pub struct DiskAlarm {
    state: PathBuf,
    /// By the path of their links.
    recipients: Mutex<BTreeMap<PathBuf, Recipient>>,
}

impl DiskAlarm {
    pub fn new(state: &StateFolder) -> Self {
        Self { state: state.0.clone(), recipients: Mutex::default() }
    }

    /// The state folder or the ledger's `file`, if its disk is full.
    pub fn full_one<'p>(&'p self, file: Option<&'p Path>) -> Option<&'p Path> {
        file.into_iter().chain([&*self.state]).find(|path| crate::files::is_disk_full(path))
    }

    pub fn enlist(&self, job: &str, settings: &Settings) {
        for channel in settings.channels.iter().filter(|channel| channel.wants(PageEvent::DiskFull)) {
            let link = self.state.join(format!("disk-full-{}", text::digest(serde_json::json!(channel).to_string())));
            let has_been_told = link.is_symlink();
            let recipient = || {
                let (workdir, env_file) = (settings.workdir.clone(), settings.env_file.clone());
                Recipient { channel: channel.clone(), job: job.to_owned(), workdir, env_file, has_been_told }
            };
            self.recipients.lock().expect("no holder panics").entry(link).or_insert_with(recipient);
        }
    }

    pub async fn sound(&self, cause: &str) {
        for (link, recipient) in self.turn(true) {
            _ = std::os::unix::fs::symlink(text::one_line(&recipient.job, 59), &link);
            if !recipient.send(&link, PageAction::Trigger, cause).await {
                _ = std::fs::remove_file(&link);
                self.recipients.lock().expect("no holder panics").entry(link).and_modify(|it| it.has_been_told = false);
            }
        }
    }

    /// For when the ledger has taken a write.
    pub async fn clear(&self) {
        for (link, recipient) in self.turn(false) {
            if recipient.channel.resolves() {
                recipient.send(&link, PageAction::Resolve, "there is room again").await;
            }
            _ = std::fs::remove_file(link);
        }
    }

    /// Gives those for whom that is a change.
    fn turn(&self, on: bool) -> Vec<(PathBuf, Recipient)> {
        let mut all = self.recipients.lock().expect("no holder panics");
        let turned = all.iter_mut().filter_map(|(link, it)| {
            (std::mem::replace(&mut it.has_been_told, on) != on).then(|| (link.clone(), it.clone()))
        });
        turned.collect()
    }
}

impl Recipient {
    async fn send(&self, link: &Path, action: PageAction, cause: &str) -> bool {
        let at = link
            .symlink_metadata()
            .and_then(|it| it.modified())
            .map_or(now(), |at| chrono::SubsecRound::trunc_subsecs(at.into(), 3));
        let job = link.read_link().map_or(self.job.clone(), |name| name.to_string_lossy().into_owned());
        let summary = format!("{job} waits for room on a disk, as does any job on its ledger: {cause}");
        let page = Page::new(format!("disk-full-{}", at.timestamp_millis()), job, PageEvent::DiskFull, &summary, at);
        let secrets = jobfile::secrets_for(self.channel.templates(), self.env_file.as_deref());
        let delivery = Delivery {
            channel: &self.channel,
            page: &page,
            action,
            secrets: &secrets,
            workdir: &self.workdir,
            now: now(),
        };
        let sent = pager::deliver(&delivery).await;
        sent.inspect_err(|trouble| tracing::warn!("the page about the full disk was not delivered: {}", trouble.error))
            .is_ok()
    }
}
