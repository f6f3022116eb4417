//! Running a helper command, such as a check, and keeping the end of what it printed.

use std::collections::VecDeque;
use std::time::Duration;

use super::{Cancel, Flow, Guardian, Launch, Limits};
use crate::model::command::{Ending, Stream};
use crate::model::text;

/// How much of the end of each stream is kept.
const KEPT_BYTES: usize = 4 * 1024 * 1024;

/// The last bytes of a stream, in bounded memory.
pub struct Tail {
    bytes: VecDeque<u8>,
    most: usize,
}

impl Tail {
    pub fn new(most: usize) -> Self {
        Self { bytes: VecDeque::new(), most }
    }

    pub fn push(&mut self, block: &[u8]) {
        let block = &block[block.len().saturating_sub(self.most)..];
        self.bytes.drain(..(self.bytes.len() + block.len()).saturating_sub(self.most));
        self.bytes.extend(block);
    }

    pub fn bytes(&mut self) -> &[u8] {
        self.bytes.make_contiguous()
    }

    pub fn text(&mut self) -> String {
        String::from_utf8_lossy(self.bytes()).into_owned()
    }
}

#[derive(Clone, Debug)]
pub struct Captured {
    pub ending: Ending,
    pub stdout: String,
    /// Both streams, in the order of their arrival.
    pub output: String,
}

impl Captured {
    /// How it ended and its last words, on one line.
    pub fn describe(&self) -> String {
        let last_words = text::last_line(&self.output).map(|line| text::excerpt(line, 400));
        format!("{}{}", self.ending, last_words.map(|words| format!(": {words}")).unwrap_or_default())
    }
}

impl Guardian {
    pub async fn capture(&self, launch: Launch, timeout: Duration, cancel: &Cancel) -> Captured {
        self.capture_and_watch(launch, timeout, cancel, |_, _| {}).await
    }

    /// `watch` is shown all of the output as it arrives, also the part that is not kept.
    pub async fn capture_and_watch(
        &self,
        launch: Launch,
        timeout: Duration,
        cancel: &Cancel,
        mut watch: impl FnMut(Stream, &[u8]),
    ) -> Captured {
        let (mut stdout, mut output) = (Tail::new(KEPT_BYTES), Tail::new(KEPT_BYTES));
        let keep = |stream, block: &[u8]| {
            watch(stream, block);
            if stream == Stream::Stdout {
                stdout.push(block);
            }
            output.push(block);
            Flow::Going
        };
        let ended = self.run(launch, &[], Limits { timeout, idle_timeout: None }, cancel, keep).await;
        Captured { ending: ended.ending, stdout: stdout.text(), output: output.text() }
    }
}
