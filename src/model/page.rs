//! Telling a person: what is said, and where to.

use serde::{Deserialize, Serialize};

use crate::model::command::CommandLine;
use crate::model::judge::Check;
use crate::model::question::Question;
use crate::model::record::BlockCause;
use crate::model::secrets::Template;
use crate::model::text::Prose;
use crate::model::{Time, json};

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantArray,
    strum::VariantNames,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum PageEvent {
    Exhausted,
    Stuck,
    Blocked,
    DailyLimit,
    CheckFailing,
    BackingOff,
    /// The work folder, the state folder or the ledger has no room left.
    DiskFull,
    /// An agent needs a person, and the job goes on with another.
    Fallback,
    /// A plan waits for `approve`.
    Approval,
    /// An agent has asked for a person, and its work was accepted all the same.
    Question,
    Done,
    /// Sent by `page test`, to every channel.
    Test,
}

impl PageEvent {
    /// Whether the job cannot go on, in whole or in part, without an answer.
    pub fn asks(self) -> bool {
        matches!(self, Self::Exhausted | Self::Stuck | Self::Blocked | Self::CheckFailing | Self::Approval)
    }

    /// Whether it reports trouble that lasts until something resolves it.
    pub fn is_alert(self) -> bool {
        !matches!(self, Self::Question | Self::Done | Self::Test)
    }
}

/// The body of a webhook page.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Page {
    /// The same on each retry, on each channel, and when the alert is resolved.
    pub id: String,
    pub job: String,
    pub event: PageEvent,
    pub summary: Prose,
    pub at: Time,
    #[serde(default)]
    pub blocked_by: Option<BlockCause>,
    /// The command for the usual answer and what it does, and how to allow what the job's sandbox refused.
    #[serde(default)]
    pub advice: Option<String>,
    #[serde(default)]
    pub questions: Vec<Question>,
    /// The web page on which they are answered, where the channel has `ui`.
    #[serde(default)]
    pub url: Option<String>,
    pub last_check: Option<Check>,
    pub last_attempt: Option<json::Attempt>,
}

impl Page {
    /// One that says nothing of the job's work.
    pub fn new(id: String, job: String, event: PageEvent, summary: &str, at: Time) -> Self {
        let (blocked_by, advice, questions, url, last_check, last_attempt) = Default::default();
        let summary = crate::model::text::excerpt(summary, 1000);
        Self { id, job, event, summary, at, blocked_by, advice, questions, url, last_check, last_attempt }
    }
}

/// The pages of one job and service that have not arrived.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct PageTrouble {
    #[serde(skip)]
    pub job: String,
    pub service: String,
    /// `pending` or `failed`.
    pub status: String,
    pub pages: i64,
    pub since: Time,
    pub error: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Service {
    Webhook(Template),
    /// An incoming webhook's URL.
    Slack(Template),
    /// A routing key.
    Pagerduty(Template),
    /// The server's base URL.
    Alertmanager(Template),
    /// A topic, or a topic's whole URL.
    Ntfy(Template),
    Telegram {
        token: Template,
        chat: Template,
    },
    Command(CommandLine),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Channel {
    pub service: Service,
    /// Overrides the service's address.
    pub url: Option<Template>,
    /// Extra request headers, such as `Authorization`.
    #[serde(default)]
    pub headers: std::collections::BTreeMap<String, Template>,
    /// The address of `ui --answer` or `serve --answer`, for a link.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ui: Option<Template>,
    /// `None` means every alert.
    pub on: Option<Vec<PageEvent>>,
}

impl Channel {
    /// The service's name. Its address is never shown, since a webhook's URL is its password.
    pub fn kind(&self) -> &'static str {
        (&self.service).into()
    }

    pub fn wants(&self, event: PageEvent) -> bool {
        self.on.as_ref().map_or(event.is_alert() || event == PageEvent::Question, |events| events.contains(&event))
    }

    /// Whether the service keeps an alert open until it is told otherwise.
    pub fn resolves(&self) -> bool {
        matches!(self.service, Service::Pagerduty(_) | Service::Alertmanager(_))
    }

    pub fn templates(&self) -> impl Iterator<Item = &Template> {
        let address = match &self.service {
            Service::Webhook(address)
            | Service::Slack(address)
            | Service::Pagerduty(address)
            | Service::Alertmanager(address)
            | Service::Ntfy(address) => vec![address],
            Service::Telegram { token, chat } => vec![token, chat],
            Service::Command(_) => Vec::new(),
        };
        address.into_iter().chain(&self.url).chain(&self.ui).chain(self.headers.values())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum PageAction {
    Trigger,
    Resolve,
}

/// Why a page did not arrive.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Undelivered {
    /// One line, with no address or key in it.
    pub error: String,
    /// Trying again cannot help.
    pub permanent: bool,
    /// How long the service asked to be left alone.
    pub retry_after: Option<std::time::Duration>,
}
