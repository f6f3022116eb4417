//! Telegram's Bot API: a question with a button for each answer, and the presses and replies that come back.
//!
//! No message has a `parse_mode`, so that nothing in it is markup. Each ends in a line with its question's id, by which
//! a reply finds that question with nothing stored.

use std::time::Duration;

use serde_json::{Value, json};
use url::Url;

use super::{Delivery, TIMEOUT, http, permanent, redact_error, retryable, wording};
use crate::model::page::{Channel, Page, Service, Undelivered};
use crate::model::question::{Choice, Question};
use crate::model::secrets::{Secrets, Template};
use crate::model::{Time, text};

const SERVER: &str = "https://api.telegram.org";
/// A message has 4,096 characters at most, and an answer to a press 200.
const TEXT_BYTES: usize = 3900;
const TOAST_BYTES: usize = 200;
const UPDATES_AT_ONCE: usize = 20;
const BODY_BYTES: usize = 4 << 20;
const LAST_LINE: &str = "Question ";

pub struct Bot {
    /// It has the token in it.
    address: Url,
    token: String,
    pub chat: i64,
}

pub struct Update {
    pub id: i64,
    /// `None` for anything but a press or a text.
    pub message: Option<Message>,
}

pub struct Message {
    pub chat: i64,
    pub from: String,
    /// The id of the question that it belongs to, if it does.
    pub question: Option<String>,
    pub content: Content,
}

pub enum Content {
    Press { id: String, choice: Choice },
    Words(String),
}

pub(super) async fn send(delivery: &Delivery<'_>) -> Result<(), Undelivered> {
    let (bot, page) = (Bot::of(delivery.channel, delivery.secrets)?, delivery.page);
    let all = async {
        if page.questions.is_empty() {
            return bot.say(bot.chat, &format!("{}\n{}", wording::title(page), wording::message(page))).await;
        }
        for question in &page.questions {
            bot.ask(page, question).await?;
        }
        Ok(())
    };
    tokio::time::timeout(TIMEOUT, all).await.unwrap_or_else(|_| Err(http::no_answer(TIMEOUT)))
}

impl Bot {
    pub fn of(channel: &Channel, secrets: &Secrets) -> Result<Self, Undelivered> {
        let Service::Telegram { token, chat } = &channel.service else {
            return Err(permanent("it is no Telegram channel"));
        };
        let expand = |template| secrets.expand(template).map(|value| value.trim().to_owned()).map_err(retryable);
        let (server, token) = (channel.url.as_ref().map_or(Ok(SERVER.into()), expand)?, expand(token)?);
        let chat = expand(chat)?.parse().map_err(|_| permanent("`chat` is not a number"))?;
        Ok(Self { address: http::parse_url(&format!("{}/bot{token}/", server.trim_end_matches('/')))?, token, chat })
    }

    /// The same for every channel of this bot, and fit to store.
    pub fn digest(&self) -> String {
        text::digest(self.address.as_str())
    }

    async fn call(&self, method: &str, body: Value, timeout: Duration) -> Result<Value, Undelivered> {
        let url = self.address.join(method).map_err(permanent)?;
        let called = async {
            let answer = http::fetch(http::client_for(&url)?.post(url).json(&body), timeout, BODY_BYTES).await?;
            let mut body: Value = serde_json::from_str(&answer.body).unwrap_or_default();
            if body["ok"] == true {
                return Ok(body["result"].take());
            }
            let failure = answer.failure(Time::default());
            Err(Undelivered {
                error: body["description"]
                    .as_str()
                    .map_or(failure.error, |it| format!("HTTP {}: {it}", answer.status.as_u16())),
                retry_after: body["parameters"]["retry_after"].as_u64().map(Duration::from_secs),
                ..failure
            })
        };
        let hidden = |error: &str| redact_error(error, [&Template(self.token.clone())], &Secrets::default());
        called.await.map_err(|failure| Undelivered { error: hidden(&failure.error), ..failure })
    }

    async fn post(&self, chat: i64, text: &str, buttons: Vec<Value>) -> Result<(), Undelivered> {
        let mut body = json!({ "chat_id": chat, "text": text, "link_preview_options": { "is_disabled": true } });
        if !buttons.is_empty() {
            body["reply_markup"] = json!({ "inline_keyboard": Vec::from_iter(buttons.chunks(1)) });
        }
        self.call("sendMessage", body, TIMEOUT).await.map(drop)
    }

    pub async fn say(&self, chat: i64, words: &str) -> Result<(), Undelivered> {
        self.post(chat, &text::head(words, TEXT_BYTES), Vec::new()).await
    }

    /// A long question takes several messages, and the last has the buttons.
    async fn ask(&self, page: &Page, question: &Question) -> Result<(), Undelivered> {
        let how =
            question.answer(Choice::REPLY).map(|_| "To answer in your own words, reply to this message.".to_owned());
        let parts = [
            format!("{} asks ({})", page.job, question.title()),
            text::plain(&question.text),
            wording::answers(question),
        ];
        let whole = Vec::from_iter(parts.into_iter().chain(how).chain(page.url.clone())).join("\n\n");
        let button = |name: Choice, does: &str| {
            let label = if let Choice::Option(number) = name {
                format!("{number}. {}", text::one_line(does, 60))
            } else {
                name.to_string()
            };
            json!({ "text": label, "callback_data": format!("{}:{name}", question.id) })
        };
        let mut rest = whole.as_str();
        while !rest.is_empty() {
            let (piece, later) = rest.split_at(rest.floor_char_boundary(TEXT_BYTES));
            let offered = question.answers.iter().filter(|answer| later.is_empty() && answer.name != Choice::REPLY);
            let buttons = offered.map(|answer| button(answer.name, &answer.does)).collect();
            self.post(self.chat, &format!("{piece}\n\n{LAST_LINE}{}", question.id), buttons).await?;
            rest = later;
        }
        Ok(())
    }

    /// A button spins until this is called.
    pub async fn acknowledge(&self, press: &str, words: &str) -> Result<(), Undelivered> {
        let body = json!({ "callback_query_id": press, "text": text::one_line(words, TOAST_BYTES) });
        self.call("answerCallbackQuery", body, TIMEOUT).await.map(drop)
    }

    /// Waits up to `patience` for one. Telegram forgets those before `offset`, and sends all others again each time.
    pub async fn updates(&self, offset: Option<i64>, patience: Duration) -> Result<Vec<Update>, Undelivered> {
        let mut body = json!({ "timeout": patience.as_secs(), "limit": UPDATES_AT_ONCE, "allowed_updates": ["message", "callback_query"] });
        if let Some(offset) = offset {
            body["offset"] = offset.into();
        }
        let updates = self.call("getUpdates", body, patience + Duration::from_secs(4)).await?;
        let read = |update: &Value| Some(Update { id: update["update_id"].as_i64()?, message: message_in(update) });
        Ok(updates.as_array().into_iter().flatten().filter_map(read).collect())
    }
}

fn message_in(update: &Value) -> Option<Message> {
    let (press, message) = (&update["callback_query"], &update["message"]);
    let (chat, from, question, content) = match press["data"].as_str() {
        Some(data) => {
            let (question, choice) = data.split_once(':')?;
            let content = Content::Press { id: press["id"].as_str()?.into(), choice: choice.parse().ok()? };
            (&press["message"]["chat"], &press["from"], Some(question), content)
        }
        None => {
            let asked = message["reply_to_message"]["text"].as_str().and_then(text::last_line);
            let content = Content::Words(message["text"].as_str()?.into());
            (&message["chat"], &message["from"], asked.and_then(|line| line.strip_prefix(LAST_LINE)), content)
        }
    };
    let name = from["username"].as_str().or(from["first_name"].as_str()).unwrap_or("someone");
    let from = format!("{} (id {}) in Telegram", text::one_line(name, 64), from["id"].as_i64().unwrap_or_default());
    Some(Message { chat: chat["id"].as_i64()?, from, question: question.map(str::to_owned), content })
}
