//! Alertmanager's API v2.

use chrono::TimeDelta;
use serde_json::{Value, json};

use super::{Delivery, http, wording};
use crate::model::page::{PageAction, Undelivered};
use crate::model::secrets::Template;

const PATH: &str = "/api/v2/alerts";
/// An alert resolves by itself at its end, and a job that wakes monthly cannot renew it sooner.
const FIRES_FOR: TimeDelta = TimeDelta::days(365);
/// For a page that only informs: long enough to outlast a route's `group_wait`.
const NOTICE_LASTS: TimeDelta = TimeDelta::minutes(5);
/// A resolve whose end is still ahead on the server's clock is merged away, and the alert fires on.
const CLOCK_SKEW: TimeDelta = TimeDelta::minutes(5);

pub async fn send(delivery: &Delivery<'_>, server: &Template) -> Result<(), Undelivered> {
    let mut url = delivery.address(server)?;
    let prefix = url.path().trim_end_matches('/').trim_end_matches(PATH).to_owned();
    url.set_path(&format!("{prefix}{PATH}"));
    http::post(delivery, url, &[alert(delivery)]).await
}

fn alert(delivery: &Delivery) -> Value {
    let (page, now) = (delivery.page, delivery.now);
    // The server refuses an alert that ends before it starts.
    let starts_at = page.at.min(now);
    let ends_at = match delivery.action {
        PageAction::Resolve => starts_at.max(now - CLOCK_SKEW),
        PageAction::Trigger if page.event.is_alert() => now + FIRES_FOR,
        PageAction::Trigger => now + NOTICE_LASTS,
    };
    json!({
        // The labels are the alert's identity, so they hold nothing that changes.
        "labels": {
            "alertname": "LoopctlPage",
            "job": page.job,
            "event": page.event,
            "severity": if page.event.is_alert() { "critical" } else { "info" },
        },
        "annotations": {
            "summary": wording::summary(page),
            "description": wording::details(page).join("\n"),
            "page_id": page.id,
        },
        "startsAt": starts_at,
        "endsAt": ends_at,
    })
}
