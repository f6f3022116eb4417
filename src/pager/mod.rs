//! Delivers a page, which is a notification to a person, to one channel such as Slack or PagerDuty.
//!
//! Each service has a file that knows its format. [`deliver`] makes one try with a time limit, and on failure says
//! whether another try could succeed. The caller keeps the outbox and schedules the retries. Errors are stored and
//! shown, so addresses, keys and header values are removed from them first.

mod alertmanager;
mod command;
mod heartbeat;
mod http;
mod ntfy;
mod pagerduty;
mod slack;
pub mod telegram;
#[cfg(test)]
mod tests;
mod webhook;
mod wording;

use std::path::Path;
use std::time::Duration;

pub use heartbeat::ping;

use crate::model::page::{Channel, Page, PageAction, Service, Undelivered};
use crate::model::secrets::{Secrets, Template};
use crate::model::{Time, text};

const TIMEOUT: Duration = Duration::from_secs(10);
const ERROR_BYTES: usize = 300;

pub struct Delivery<'a> {
    pub channel: &'a Channel,
    pub page: &'a Page,
    pub action: PageAction,
    pub secrets: &'a Secrets,
    pub workdir: &'a Path,
    pub now: Time,
}

/// One try, of at most ten seconds.
pub async fn deliver(delivery: &Delivery<'_>) -> Result<(), Undelivered> {
    let page = &Page { url: delivery.link(), ..delivery.page.clone() };
    let delivery = &Delivery { page, ..*delivery };
    let sent = match &delivery.channel.service {
        Service::Webhook(url) => webhook::send(delivery, url).await,
        Service::Slack(url) => slack::send(delivery, url).await,
        Service::Pagerduty(routing_key) => pagerduty::send(delivery, routing_key).await,
        Service::Alertmanager(server) => alertmanager::send(delivery, server).await,
        Service::Ntfy(topic) => ntfy::send(delivery, topic).await,
        Service::Telegram { .. } => telegram::send(delivery).await,
        Service::Command(line) => command::run(delivery, line, TIMEOUT).await,
    };
    sent.map_err(|undelivered| {
        let error = redact_error(&undelivered.error, delivery.channel.templates(), delivery.secrets);
        Undelivered { error, ..undelivered }
    })
}

impl Delivery<'_> {
    /// A later process may have the variable, so its absence is no reason to give up.
    fn expand(&self, template: &Template) -> Result<String, Undelivered> {
        self.secrets.expand(template).map(|value| value.trim().to_owned()).map_err(retryable)
    }

    /// To the page's one question, or else to its job.
    fn link(&self) -> Option<String> {
        let mut url = http::parse_url(&self.expand(self.channel.ui.as_ref()?).ok()?).ok()?;
        let question = if let [only] = &self.page.questions[..] { vec!["questions", &only.id] } else { Vec::new() };
        url.path_segments_mut().ok()?.pop_if_empty().extend(["jobs", &self.page.job]).extend(question);
        Some(url.into())
    }

    /// The channel's `url` if it has one.
    fn address(&self, usual: &Template) -> Result<url::Url, Undelivered> {
        http::parse_url(&self.expand(self.channel.url.as_ref().unwrap_or(usual))?)
    }
}

fn retryable(error: impl ToString) -> Undelivered {
    Undelivered { error: error.to_string(), permanent: false, retry_after: None }
}

fn permanent(error: impl ToString) -> Undelivered {
    Undelivered { permanent: true, ..retryable(error) }
}

/// One line with no address, key or header value in it. Servers echo parts of a request, such as its path,
/// so each part is hidden by itself, and also where the job file gives it without a variable.
fn redact_error<'a>(error: &str, templates: impl IntoIterator<Item = &'a Template>, secrets: &Secrets) -> String {
    const SHORTEST_PART: usize = 6;
    let values: Vec<_> = templates.into_iter().filter_map(|template| secrets.expand(template).ok()).collect();
    let parts = values.iter().flat_map(|value| value.split(['/', '?', '&', '=', '@', ':', ' ']));
    let mut parts: Vec<_> = parts.filter(|part| part.len() >= SHORTEST_PART).collect();
    parts.sort_by_key(|part| std::cmp::Reverse(part.len()));
    let hidden = parts.into_iter().fold(text::plain(error), |error, part| error.replace(part, "***"));
    text::one_line(&hidden, ERROR_BYTES)
}
