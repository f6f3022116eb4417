//! A job's pending events, folded into one batch.

use std::collections::HashMap;
use std::fmt::Write;

use crate::model::standing::Event;
use crate::model::text::{count, moment};

/// Room for every one of the default `max_events` file names.
const BATCH_BYTES: usize = 128 * 1024;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct EventBatch {
    pub text: String,
    /// The number of the newest event in it. Later ones did not fit, and stay for the next attempt.
    pub last: u64,
    pub left_over: usize,
}

pub fn fold(events: &[(u64, Event)], dropped: u64) -> EventBatch {
    let (mut batch, mut bytes) = (EventBatch::default(), 0);
    let (mut distinct, mut places) = (Vec::<(&Event, u32)>::new(), HashMap::new());
    for (taken, (number, event)) in events.iter().enumerate() {
        let place = *places.entry((&event.source, &event.text, event.quiet)).or_insert(distinct.len());
        if place == distinct.len() {
            bytes += event.text.len() + event.source.len() + 30;
            if bytes > BATCH_BYTES {
                batch.left_over = events.len() - taken;
                break;
            }
            distinct.push((event, 0));
        }
        distinct[place].1 += 1;
        batch.last = *number;
    }
    if dropped > 0 {
        _ = writeln!(batch.text, "({} dropped, since too many came)", count(dropped, "event"));
    }
    for (event, times) in distinct {
        let times = if times > 1 { format!(", {times} times") } else { String::new() };
        let quiet = if event.quiet { ", while this job was at work" } else { "" };
        _ = writeln!(batch.text, "[{} {}{times}{quiet}] {}", moment(event.at), event.source, event.text);
    }
    batch
}
