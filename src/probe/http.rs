//! `http`: a status, or what the body says.

use std::sync::LazyLock;

use reqwest::{Client, ClientBuilder};
use serde_json::Value;

use super::compare::{Scalar, compare, compare_text};
use super::{Broken, ProbeContext, ProbeResult};
use crate::model::judge::{Condition, HttpProbe};
use crate::model::loopback::is_loopback;
use crate::model::text;

const LARGEST_BODY: usize = 16 * 1024 * 1024;

// Each is built on first use, since that fails on a machine with no CA certificates.
static CLIENT: LazyLock<reqwest::Result<Client>> = LazyLock::new(|| builder().build());
static LOOPBACK_CLIENT: LazyLock<reqwest::Result<Client>> = LazyLock::new(|| builder().no_proxy().build());

/// It follows no redirect: a login page that answers 200 would be a false done, and headers would go along.
fn builder() -> ClientBuilder {
    let agent = concat!("loopctl/", env!("CARGO_PKG_VERSION"));
    Client::builder().user_agent(agent).redirect(reqwest::redirect::Policy::none()).pool_max_idle_per_host(0)
}

pub(super) async fn measure(
    probe: &HttpProbe,
    condition: &Condition,
    context: &ProbeContext<'_>,
) -> Result<ProbeResult, Broken> {
    let comparison = condition.comparison();
    let expand = |template| context.secrets.expand(template).map_err(|unset| unset.to_string());
    let url = expand(&probe.url)?;
    let client = if is_loopback(&url) { &LOOPBACK_CLIENT } else { &CLIENT };
    let client = client.as_ref().map_err(|error| format!("no HTTP client ({error}); install ca-certificates"))?;
    let mut request = client.get(url);
    for (name, value) in &probe.headers {
        request = request.header(name, expand(value)?);
    }
    let response = request.send().await.map_err(unreachable)?;
    let status = response.status();
    let expected = if probe.status.is_empty() { status.is_success() } else { probe.status.contains(&status.as_u16()) };
    let found = format!("status {}", status.as_u16());
    let redirect =
        (status.is_redirection() && !expected).then(|| "redirects are not followed; probe the final URL".to_owned());
    if probe.json.is_none() && probe.contains.is_empty() && comparison.is_none() {
        return Ok(ProbeResult { hint: redirect, ..ProbeResult::of(expected, found) });
    }
    if !expected {
        return Err(Broken {
            cause: format!("{found}, not {}, so the body was not read", probe.wanted_status()),
            hint: redirect,
        });
    }
    let body = body_of(response).await?;
    let mut reading = match (&probe.json, comparison) {
        (Some(pointer), _) => at_pointer(&body, pointer, condition, context)?,
        (None, Some(_)) => compare_text(&[body.trim()], condition, context)?,
        (None, None) => ProbeResult::of(true, format!("{found} with that text")),
    };
    if let Some(missing) = probe.contains.iter().find(|text| !body.contains(*text)) {
        reading.gauge.met = false;
        reading.found = format!("a body without {missing:?}");
        reading.hint = Some(format!("it starts {:?}", text::head(body.trim(), 160)));
    }
    Ok(reading)
}

fn unreachable(error: reqwest::Error) -> Broken {
    format!("no answer: {}", anyhow::Error::new(error.without_url()).root_cause()).into()
}

async fn body_of(mut response: reqwest::Response) -> Result<String, Broken> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(unreachable)? {
        body.extend(&chunk);
        if body.len() > LARGEST_BODY {
            return Err("a body larger than the limit of 16 MiB; probe a smaller resource".to_owned().into());
        }
    }
    Ok(text::as_typed(&String::from_utf8_lossy(&body)))
}

fn at_pointer(body: &str, pointer: &str, condition: &Condition, context: &ProbeContext) -> Result<ProbeResult, Broken> {
    let comparison = condition.comparison();
    let document: Value = serde_json::from_str(body).map_err(|error| Broken {
        cause: format!("a body that is not JSON ({error})"),
        hint: Some(format!("it starts {:?}", text::head(body.trim(), 160))),
    })?;
    let scalar = match document.pointer(pointer) {
        Some(Value::String(text)) if condition.value.is_some() => return compare_text(&[text], condition, context),
        Some(other) if condition.value.is_some() => return compare_text(&[&other.to_string()], condition, context),
        Some(Value::Bool(truth)) => Scalar::Truth(*truth),
        Some(Value::Number(number)) => Scalar::Number(number.as_f64().unwrap_or(f64::NAN)),
        Some(Value::String(word)) => Scalar::Word(word.clone()),
        Some(Value::Array(items)) if comparison.is_some() => Scalar::Number(items.len() as f64),
        Some(Value::Null) => return Ok(ProbeResult::of(false, format!("null at {pointer}"))),
        Some(_) => {
            return Err(Broken { cause: format!("no single value at {pointer}"), hint: keys_near(&document, pointer) });
        }
        None => return Err(Broken { cause: format!("nothing at {pointer}"), hint: keys_near(&document, pointer) }),
    };
    compare(&scalar, comparison)
}

/// What the deepest part of `pointer` that exists does hold.
fn keys_near(document: &Value, pointer: &str) -> Option<String> {
    let mut prefixes =
        std::iter::successors(Some(pointer), |pointer| pointer.rsplit_once('/').map(|(parent, _)| parent));
    let (prefix, value) = prefixes.find_map(|prefix| Some((prefix, document.pointer(prefix)?)))?;
    let place = if prefix.is_empty() { "the JSON" } else { prefix };
    Some(match value {
        Value::Object(fields) => format!("{place} has the keys {}", text::some_of(&Vec::from_iter(fields.keys()), 12)),
        Value::Array(items) => format!("{place} is a list of {}", items.len()),
        other => format!("{place} is {}", text::head(&other.to_string(), 80)),
    })
}
