//! One HTTP request, and what its answer means for a retry.

use std::error::Error;
use std::sync::OnceLock;
use std::time::Duration;

use reqwest::header::{HeaderMap, HeaderName, HeaderValue, RETRY_AFTER};
use reqwest::{Client, RequestBuilder, StatusCode, redirect};
use serde::Serialize;
use url::Url;

use super::{Delivery, TIMEOUT, permanent, retryable};
use crate::model::loopback::is_loopback;
use crate::model::page::Undelivered;
use crate::model::{self, Time, text};

const BODY_BYTES: usize = 4 << 10;
const MOST_REDIRECTS: usize = 5;
/// A page is not held back for longer than this on a server's word.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(3600);

pub struct Answer {
    pub status: StatusCode,
    /// Only its start.
    pub body: String,
    retry_after: Option<String>,
}

pub fn parse_url(address: &str) -> Result<Url, Undelivered> {
    let url = Url::parse(address).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| permanent("the address is not an http:// or https:// URL"))
}

pub async fn post(delivery: &Delivery<'_>, url: Url, body: &impl Serialize) -> Result<(), Undelivered> {
    let request = client_for(&url)?.post(url).headers(headers(delivery)?).json(body);
    let answer = send(request, TIMEOUT).await?;
    if answer.status.is_success() { Ok(()) } else { Err(answer.failure(delivery.now)) }
}

pub async fn send(request: RequestBuilder, timeout: Duration) -> Result<Answer, Undelivered> {
    fetch(request, timeout, BODY_BYTES).await
}

pub async fn fetch(request: RequestBuilder, timeout: Duration, most_bytes: usize) -> Result<Answer, Undelivered> {
    let mut response = request.timeout(timeout).send().await.map_err(|error| match error.is_timeout() {
        true => no_answer(timeout),
        false => retryable(root_cause(error)),
    })?;
    let retry_after = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()).map(str::to_owned);
    let mut body = Vec::new();
    // The status has settled the matter, so a body that breaks off is no failure.
    while body.len() < most_bytes
        && let Ok(Some(chunk)) = response.chunk().await
    {
        body.extend_from_slice(&chunk);
    }
    Ok(Answer { status: response.status(), body: String::from_utf8_lossy(&body).into_owned(), retry_after })
}

pub fn no_answer(timeout: Duration) -> Undelivered {
    retryable(format!("no answer within {}", text::span(timeout)))
}

impl Answer {
    pub fn failure(&self, now: Time) -> Undelivered {
        let retry_after = self.retry_after.as_deref().and_then(|value| wait(value, now));
        let may_pass = self.status.is_server_error() || matches!(self.status.as_u16(), 408 | 425 | 429);
        Undelivered { error: self.refusal(), permanent: !may_pass, retry_after }
    }

    pub fn refusal(&self) -> String {
        let status = self.status;
        match self.body.trim() {
            _ if status.is_redirection() => format!("HTTP {status}: not followed; give the final address"),
            body if body.is_empty() || body.starts_with('<') => format!("HTTP {status}"),
            body => format!("HTTP {status}: {body}"),
        }
    }
}

/// Built on first use, since loading the system's certificates is slow and most wakes page nobody.
pub fn client_for(url: &Url) -> Result<&'static Client, Undelivered> {
    static CLIENT: OnceLock<Client> = OnceLock::new();
    static LOOPBACK_CLIENT: OnceLock<Client> = OnceLock::new();
    let is_direct = is_loopback(url.as_str());
    let kept = if is_direct { &LOOPBACK_CLIENT } else { &CLIENT };
    if let Some(client) = kept.get() {
        return Ok(client);
    }
    let builder = || {
        let builder = Client::builder()
            .user_agent(concat!("loopctl/", env!("CARGO_PKG_VERSION")))
            .redirect(redirect::Policy::custom(follow_if_harmless))
            .referer(false)
            // Pages are rare, and a connection that has gone stale would cost one a try.
            .pool_max_idle_per_host(0);
        if is_direct { builder.no_proxy() } else { builder }
    };
    // A system without certificates can still reach an http:// address.
    let client = builder().build().or_else(|_| builder().tls_certs_only([]).build());
    let client = client.map_err(|error| retryable(root_cause(error)))?;
    Ok(kept.get_or_init(|| client))
}

/// Any other redirect would turn the POST into a GET that loses the page, or hand its keys to another host.
fn follow_if_harmless(redirect: redirect::Attempt) -> redirect::Action {
    let keeps_method = matches!(redirect.status(), StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT);
    let same_origin = redirect.previous().iter().all(|url| url.origin() == redirect.url().origin());
    if keeps_method && same_origin && redirect.previous().len() <= MOST_REDIRECTS {
        redirect.follow()
    } else {
        redirect.stop()
    }
}

fn headers(delivery: &Delivery) -> Result<HeaderMap, Undelivered> {
    let mut headers = HeaderMap::new();
    for (name, value) in &delivery.channel.headers {
        let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(delivery.expand(value)?).ok());
        let (name, value) = header.ok_or_else(|| permanent(format!("the header {name:?} is not valid in HTTP")))?;
        headers.insert(name, value);
    }
    Ok(headers)
}

/// The outer errors say only that a request failed.
fn root_cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn Error), |error| (*error).source());
    let cause = causes.last().map(ToString::to_string).unwrap_or_default();
    if error.is_connect() { format!("could not connect: {cause}") } else { cause }
}

/// `Retry-After` holds seconds or a date.
fn wait(retry_after: &str, now: Time) -> Option<Duration> {
    let until = || chrono::DateTime::parse_from_rfc2822(retry_after).ok();
    let seconds = retry_after.trim().parse().ok().map(Duration::from_secs);
    Some(seconds.or_else(|| Some(model::between(now, until()?.to_utc())))?.min(LONGEST_RETRY_AFTER))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date_and_an_hour_at_most() {
        let seconds = |value| wait(value, "2026-12-25T12:00:00Z".parse().unwrap()).map(|wait| wait.as_secs());
        assert_eq!(seconds("90"), Some(90));
        assert_eq!(seconds("Fri, 25 Dec 2026 12:02:00 GMT"), Some(120));
        assert_eq!(seconds("Fri, 25 Dec 2026 11:00:00 GMT"), Some(0));
        assert_eq!(seconds("99999999999"), Some(3600));
        assert_eq!(seconds("soon"), None);
    }
}
