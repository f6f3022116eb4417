//! The `[[page]]` sections.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::error::{Mistake, ensure};
use super::values::{self, List, Word};
use super::variables::Variables;
use crate::model::command::CommandLine;
use crate::model::page::{Channel, PageEvent, Service};
use crate::model::secrets::Template;

#[derive(Clone, Default, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a [[page]] section")]
pub(super) struct PageSection {
    /// A URL that gets the page as JSON.
    webhook: Option<Template>,
    /// An incoming webhook's URL.
    slack: Option<Template>,
    /// An Events API v2 routing key.
    pagerduty: Option<Template>,
    /// The server's base URL.
    alertmanager: Option<Template>,
    /// A topic on ntfy.sh, or a topic's whole URL.
    ntfy: Option<Template>,
    /// A bot's token.
    telegram: Option<Template>,
    /// For `telegram`: the id of the chat.
    chat: Option<Chat>,
    /// A command that gets the page as JSON, on stdin.
    command: Option<CommandLine>,
    /// Replaces the service's address.
    url: Option<Template>,
    /// The address of `ui --answer`, for a link to the question.
    ui: Option<Template>,
    /// Further request headers.
    headers: BTreeMap<String, Template>,
    /// The events to send. Default: all but "done".
    on: Option<List<Word<PageEvent>>>,
}

#[derive(Clone, Deserialize, schemars::JsonSchema)]
#[serde(untagged, expecting = "the id of a chat, such as 123456789")]
enum Chat {
    Id(i64),
    Text(Template),
}

impl PageSection {
    pub fn channel(self, variables: &mut Variables) -> Result<Channel, Mistake> {
        ensure(self.telegram.is_some() || self.chat.is_none(), "chat", "`chat` goes with `telegram`")?;
        ensure(
            self.telegram.is_none() || self.chat.is_some(),
            "telegram",
            "`telegram` needs `chat`, the id of the one chat that may answer",
        )?;
        let chat = self.chat.map(|chat| match chat {
            Chat::Id(id) => Template(id.to_string()),
            Chat::Text(text) => text,
        });
        let services = [
            ("webhook", self.webhook.map(Service::Webhook)),
            ("slack", self.slack.map(Service::Slack)),
            ("pagerduty", self.pagerduty.map(Service::Pagerduty)),
            ("alertmanager", self.alertmanager.map(Service::Alertmanager)),
            ("ntfy", self.ntfy.map(Service::Ntfy)),
            ("telegram", self.telegram.zip(chat).map(|(token, chat)| Service::Telegram { token, chat })),
            ("command", values::command(self.command, "command")?.map(Service::Command)),
        ];
        let key =
            values::exactly_one(&services.each_ref().map(|(key, service)| (*key, service.is_some())), "a [[page]]")?;
        let service = services.into_iter().find_map(|(_, service)| service).expect("one service is present");
        match &service {
            Service::Webhook(url) | Service::Slack(url) | Service::Alertmanager(url) => variables.web_url(url, key)?,
            Service::Pagerduty(name) | Service::Ntfy(name) => {
                ensure(!variables.expand(name, key)?.trim().is_empty(), key, format!("`{key}` is empty"))?;
            }
            Service::Telegram { token, chat } => {
                let is_a_token = |text: String| !text.trim().is_empty() && !text.trim().contains(['/', '?', '#', ' ']);
                ensure(
                    is_a_token(variables.expand(token, key)?),
                    key,
                    "`telegram` is the bot's token, as BotFather gives it",
                )?;
                let is_an_id = variables.expand(chat, "chat")?.trim().parse::<i64>().is_ok();
                ensure(
                    is_an_id,
                    "chat",
                    "`chat` is a number, which the bot's `getUpdates` shows once you have written to it",
                )?;
                ensure(self.headers.is_empty(), key, "`telegram` takes no `headers`")?;
            }
            Service::Command(_) => {
                ensure(
                    self.url.is_none() && self.headers.is_empty(),
                    key,
                    "a page `command` takes no `url` or `headers`",
                )?;
            }
        }
        if let Some(url) = &self.url {
            variables.web_url(url, "url")?;
        }
        if let Some(ui) = &self.ui {
            variables.web_url(ui, "ui")?;
        }
        variables.headers(&self.headers)?;
        let on: Option<Vec<_>> = self.on.map(|events| events.0.iter().map(|word| word.0).collect());
        ensure(
            on.as_ref().is_none_or(|on| !on.is_empty()),
            "on",
            "`on` is empty, so nothing would page; leave it out",
        )?;
        Ok(Channel { service, url: self.url, ui: self.ui, headers: self.headers, on })
    }
}
