//! PagerDuty's Events API v2.

use serde_json::{Value, json};

use super::{Delivery, http, wording};
use crate::model::page::{Page, PageAction, Undelivered};
use crate::model::secrets::Template;
use crate::model::text;

const ENDPOINT: &str = "https://events.pagerduty.com/v2/enqueue";
const SUMMARY_BYTES: usize = 1024;

pub async fn send(delivery: &Delivery<'_>, routing_key: &Template) -> Result<(), Undelivered> {
    let page = delivery.page;
    let url = delivery.address(&Template(ENDPOINT.into()))?;
    let resolve =
        json!({ "routing_key": delivery.expand(routing_key)?, "event_action": "resolve", "dedup_key": page.id });
    if delivery.action == PageAction::Resolve {
        return http::post(delivery, url, &resolve).await;
    }
    let mut trigger = resolve.clone();
    trigger["event_action"] = "trigger".into();
    trigger["client"] = "loopctl".into();
    trigger["payload"] = payload(page);
    if let Some(url) = &page.url {
        trigger["links"] = json!([{ "href": url, "text": "Open in loopctl" }]);
    }
    if page.event.is_alert() {
        return http::post(delivery, url, &trigger).await;
    }
    // Nothing else would ever close the alert of a page that only informs.
    let both = async {
        http::post(delivery, url.clone(), &trigger).await?;
        http::post(delivery, url, &resolve).await
    };
    tokio::time::timeout(super::TIMEOUT, both).await.unwrap_or_else(|_| Err(http::no_answer(super::TIMEOUT)))
}

fn payload(page: &Page) -> Value {
    json!({
        "summary": text::one_line(&page.summary, SUMMARY_BYTES),
        "source": page.job,
        "severity": if page.event.is_alert() { "error" } else { "info" },
        "timestamp": text::moment(page.at),
        "group": "loopctl",
        "class": page.event,
        "custom_details": { "job": page.job, "evidence": wording::details(page) },
    })
}
