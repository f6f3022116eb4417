//! What the tests share. Start with [`Sandbox`].

mod database;
mod github;
mod http;
mod job;
mod postgres;
mod process;
mod proxy;
mod sandbox;
mod telegram;

use std::thread::sleep;
use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};
pub use serde_json::{Value, json};

pub use self::database::{Database, execute, number};
pub use self::github::GitHub;
pub use self::http::{Server, closed_port, get};
pub use self::postgres::PrivatePostgres;
pub use self::process::{Output, Process, Signal, is_alive};
pub use self::proxy::Proxy;
pub use self::sandbox::Sandbox;
pub use self::telegram::Telegram;

/// The exit codes of `run`, and of every command for `FAILED` and `REFUSED`.
pub const DONE: i32 = 0;
pub const FAILED: i32 = 1;
pub const REFUSED: i32 = 2;
pub const EXHAUSTED: i32 = 3;
pub const STUCK: i32 = 4;
pub const BLOCKED: i32 = 5;
pub const STOPPED: i32 = 6;

/// Only a failing test waits this long, so it is generous enough for a busy machine.
const DEADLINE: Duration = Duration::from_secs(60);

/// Makes two tests of `fn name(s: Sandbox)`: `name::sqlite` and `name::postgres`.
macro_rules! on_both_ledgers {
    ($name:ident) => {
        mod $name {
            #[test]
            fn sqlite() {
                super::$name($crate::support::Sandbox::new());
            }

            #[test]
            fn postgres() {
                super::$name($crate::support::Sandbox::on_postgres());
            }
        }
    };
}
pub(crate) use on_both_ledgers;

/// Polls until `probe` yields something, and fails the test at the deadline.
#[track_caller]
pub fn wait_for<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(start.elapsed() < DEADLINE, "gave up waiting for {what}");
        sleep((start.elapsed() / 10).clamp(Duration::from_millis(2), Duration::from_millis(100)));
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, || holds().then_some(()));
}

/// Asserts that `actual` has the fields of `expected`, at any depth, and ignores its others.
#[track_caller]
pub fn assert_has(actual: &Value, expected: Value) {
    assert!(has(actual, &expected), "expected {expected}\nin {actual:#}");
}

fn has(actual: &Value, expected: &Value) -> bool {
    match (actual, expected) {
        (Value::Object(actual), Value::Object(expected)) => {
            expected.iter().all(|(key, expected)| actual.get(key).is_some_and(|actual| has(actual, expected)))
        }
        (Value::Array(actual), Value::Array(expected)) => {
            actual.len() == expected.len() && actual.iter().zip(expected).all(|(a, e)| has(a, e))
        }
        // 3 and 3.0 are one number, and a sum of costs is not exact.
        _ => actual.as_f64().zip(expected.as_f64()).map_or(actual == expected, |(a, e)| (a - e).abs() < 1e-9),
    }
}

/// Asserts that text, or JSON as text, holds `words` in any letter case.
#[track_caller]
pub fn assert_mentions(text: &(impl ToString + ?Sized), words: &str) {
    let text = text.to_string();
    assert!(mentions(&text, words), "expected {words:?} in:\n{text}");
}

#[track_caller]
pub fn assert_omits(text: &(impl ToString + ?Sized), words: &str) {
    let text = text.to_string();
    assert!(!mentions(&text, words), "did not expect {words:?} in:\n{text}");
}

fn mentions(text: &str, words: &str) -> bool {
    text.to_lowercase().contains(&words.to_lowercase())
}

/// One text field of each row of a JSON array.
#[track_caller]
pub fn column(rows: &Value, field: &str) -> Vec<String> {
    let rows = rows.as_array().unwrap_or_else(|| panic!("not an array: {rows}"));
    rows.iter().map(|row| row[field].as_str().unwrap_or_else(|| panic!("no {field} in {row}")).to_owned()).collect()
}

#[track_caller]
pub fn time(value: &Value) -> DateTime<Utc> {
    value.as_str().and_then(|text| text.parse().ok()).unwrap_or_else(|| panic!("not an RFC 3339 time: {value}"))
}

/// The wait that an attempt of `history` imposed, to the nearest second.
#[track_caller]
pub fn seconds_of_wait(attempt: &Value) -> i64 {
    ((time(&attempt["retry_at"]) - time(&attempt["ended_at"])).num_milliseconds() + 500) / 1000
}
