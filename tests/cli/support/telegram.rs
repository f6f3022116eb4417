//! A loopback mock of Telegram's Bot API, with its limits, its offsets and its one poller at a time.

use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::Duration;

use super::{Value, json, wait_for};

pub struct Telegram {
    pub url: String,
    shared: Arc<(Mutex<Chat>, Condvar)>,
    server: Arc<tiny_http::Server>,
}

#[derive(Default)]
pub struct Chat {
    /// The bodies of `sendMessage`.
    pub sent: Vec<Value>,
    /// Those that no offset has confirmed yet.
    pub updates: Vec<Value>,
    /// What the next calls of these methods get in place of an answer.
    pub refusals: Vec<(&'static str, u16)>,
    /// Offsets confirm nothing, as if the poller had died before it could send one.
    pub repeats: usize,
    /// How often a poll was ended by another.
    pub conflicts: usize,
    polls: usize,
    last_update: i64,
}

impl Telegram {
    pub const TOKEN: &str = "123456:made-up-for-this-test";
    pub const CHAT: i64 = -42;

    pub fn start() -> Self {
        let server = Arc::new(tiny_http::Server::http("127.0.0.1:0").unwrap());
        let this =
            Self { url: format!("http://{}", server.server_addr()), shared: Arc::default(), server: server.clone() };
        let shared = this.shared.clone();
        std::thread::spawn(move || {
            for mut request in server.incoming_requests() {
                let shared = shared.clone();
                std::thread::spawn(move || {
                    let body = serde_json::from_reader(request.as_reader()).unwrap_or_default();
                    let method = request.url().strip_prefix(&format!("/bot{}/", Self::TOKEN));
                    let (status, answer) = match method.ok_or(401).and_then(|method| call(&shared, method, body)) {
                        Ok(result) => (200, json!({ "ok": true, "result": result })),
                        Err(429) => (
                            429,
                            json!({ "ok": false, "description": "Too Many Requests", "parameters": { "retry_after": 1 } }),
                        ),
                        Err(status) => {
                            (status, json!({ "ok": false, "description": format!("Refused with {status}") }))
                        }
                    };
                    _ = request.respond(tiny_http::Response::from_string(answer.to_string()).with_status_code(status));
                });
            }
        });
        this
    }

    pub fn chat(&self) -> MutexGuard<'_, Chat> {
        self.shared.0.lock().unwrap()
    }

    #[track_caller]
    pub fn wait_for_message(&self, words: &str) -> Value {
        wait_for(words, || self.chat().sent.iter().find(|it| it["text"].as_str().unwrap().contains(words)).cloned())
    }

    /// Presses the `n`th button under `message`, from 0.
    pub fn press(&self, chat: i64, message: &Value, n: usize) {
        let data = &message["reply_markup"]["inline_keyboard"][n][0]["callback_data"];
        let from = json!({ "id": 7, "username": "owner" });
        self.add(
            "callback_query",
            json!({ "id": "1", "from": from, "data": data, "message": { "chat": { "id": chat } } }),
        );
    }

    pub fn reply(&self, chat: i64, message: &Value, text: &str) {
        let from = json!({ "id": 7, "username": "owner" });
        self.add("message", json!({ "chat": { "id": chat }, "from": from, "text": text, "reply_to_message": message }));
    }

    fn add(&self, kind: &str, content: Value) {
        let mut chat = self.chat();
        chat.last_update += 1;
        let update = json!({ "update_id": chat.last_update, kind: content });
        chat.updates.push(update);
        self.shared.1.notify_all();
    }
}

impl Drop for Telegram {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

fn call((chat, changed): &(Mutex<Chat>, Condvar), method: &str, body: Value) -> Result<Value, u16> {
    let mut chat = chat.lock().unwrap();
    if let Some(place) = chat.refusals.iter().position(|(refused, _)| *refused == method) {
        return Err(chat.refusals.remove(place).1);
    }
    let fits = |text: &Value, most| text.as_str().is_some_and(|text| (1..=most).contains(&text.encode_utf16().count()));
    match method {
        "sendMessage" => {
            let mut rows = body["reply_markup"]["inline_keyboard"].as_array().into_iter().flatten();
            if !fits(&body["text"], 4096) || !rows.all(|row| fits(&row[0]["callback_data"], 64)) {
                return Err(400);
            }
            chat.sent.push(body);
            Ok(json!({}))
        }
        "answerCallbackQuery" if fits(&body["text"], 200) => Ok(json!(true)),
        "getUpdates" => {
            match body["offset"].as_i64() {
                Some(_) if chat.repeats > 0 => chat.repeats -= 1,
                offset => chat.updates.retain(|update| update["update_id"].as_i64() >= offset),
            }
            chat.polls += 1;
            changed.notify_all();
            let (poll, patience) = (chat.polls, Duration::from_secs(body["timeout"].as_u64().unwrap_or(0)));
            let mut chat =
                changed.wait_timeout_while(chat, patience, |it| it.polls == poll && it.updates.is_empty()).unwrap().0;
            if chat.polls != poll {
                chat.conflicts += 1;
                return Err(409);
            }
            Ok(json!(chat.updates))
        }
        _ => Err(400),
    }
}
