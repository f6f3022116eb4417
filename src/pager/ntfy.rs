//! ntfy, through its JSON form, which needs no header that is not ASCII.

use serde_json::json;
use url::Url;

use super::{Delivery, http, permanent, wording};
use crate::model::page::Undelivered;
use crate::model::secrets::Template;

const PUBLIC_SERVER: &str = "https://ntfy.sh";

pub async fn send(delivery: &Delivery<'_>, topic: &Template) -> Result<(), Undelivered> {
    let page = delivery.page;
    let (server, topic) = locate(&delivery.expand(topic)?)?;
    let (priority, tag) = if page.event.is_alert() { (4, "warning") } else { (3, "white_check_mark") };
    // The message is well under the 4,096 bytes at which it would become an attachment.
    let mut body = json!({
        "topic": topic,
        "title": wording::title(page),
        "message": wording::message(page),
        "priority": priority,
        "tags": [tag],
    });
    if let Some(url) = &page.url {
        body["click"] = url.as_str().into();
    }
    http::post(delivery, delivery.address(&Template(server.into()))?, &body).await
}

/// The server's root and the topic, from a topic or its whole URL.
fn locate(given: &str) -> Result<(Url, String), Undelivered> {
    let (server, topic) = if given.contains("://") {
        let mut server = http::parse_url(given)?;
        let path = server.path().trim_end_matches('/').to_owned();
        let (root, topic) = path.rsplit_once('/').unwrap_or_default();
        server.set_path(&format!("{root}/"));
        (server, topic.to_owned())
    } else {
        (http::parse_url(PUBLIC_SERVER)?, given.to_owned())
    };
    let allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_');
    if !(1..=64).contains(&topic.len()) || !topic.chars().all(allowed) {
        return Err(permanent("an ntfy topic is 1 to 64 letters, digits, hyphens and underscores"));
    }
    Ok((server, topic))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_topic_is_a_name_or_the_end_of_a_url() {
        let located = |given| locate(given).map(|(server, topic)| format!("{server} {topic}"));
        assert_eq!(located("my_loops").unwrap(), "https://ntfy.sh/ my_loops");
        assert_eq!(located("http://localhost/ntfy/loops/?auth=x").unwrap(), "http://localhost/ntfy/?auth=x loops");
        assert!(located("http://localhost").unwrap_err().permanent);
        assert!(located("ntfy.sh/loops").unwrap_err().permanent);
    }
}
