//! An attempt's output on disk: its first 32 MiB and its last 64 KiB, unsynced, without secrets.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use super::redact::Redactor;
use super::state::create_private;
use crate::model::command::Stream;
use crate::model::secrets::{Matcher, redact};
use crate::model::text::{self, Prose};
use crate::process::Tail;

const HEAD_BYTES: u64 = 32 * 1024 * 1024;
const TAIL_BYTES: usize = 64 * 1024;
const LEDGER_TAIL_BYTES: usize = 4096;

pub struct Log {
    path: PathBuf,
    /// Opened at the first byte, so that a silent attempt costs no file.
    file: Option<File>,
    /// Why writing stopped. The attempt goes on, since its output is not what it is for.
    failure: Option<io::Error>,
    redactors: [Redactor; 2],
    received: u64,
    written: u64,
    tail: Tail,
}

pub struct Closed {
    /// For the ledger.
    pub tail: Prose,
    pub cut_bytes: u64,
    pub failure: Option<io::Error>,
}

impl Log {
    pub fn new(path: PathBuf) -> Self {
        let redactors = Default::default();
        Self { path, file: None, failure: None, redactors, received: 0, written: 0, tail: Tail::new(TAIL_BYTES) }
    }

    pub fn append(&mut self, stream: Stream, block: &[u8]) {
        let block = self.redactors[stream as usize].pass(block);
        self.keep(&block);
    }

    pub fn close(mut self) -> Closed {
        // The end of each stream may have been held back as the possible start of a secret.
        for mut redactor in std::mem::take(&mut self.redactors) {
            self.keep(&redactor.finish());
        }
        let tail = self.tail.bytes().to_vec();
        let unwritten = &tail[tail.len().saturating_sub((self.received - self.written) as usize)..];
        let cut = self.received - self.written - unwritten.len() as u64;
        if cut > 0 {
            self.write(
                format!("\n[loopctl cut {cut} bytes here: a log keeps its first 32 MiB and last 64 KiB]\n").as_bytes(),
            );
        }
        if self.write(unwritten) {
            self.written += unwritten.len() as u64;
        }
        Closed { tail: for_ledger(&tail), cut_bytes: self.received - self.written, failure: self.failure }
    }

    fn keep(&mut self, block: &[u8]) {
        self.received += block.len() as u64;
        self.tail.push(block);
        let head = &block[..block.len().min((HEAD_BYTES - self.written) as usize)];
        if self.write(head) {
            self.written += head.len() as u64;
        }
    }

    fn write(&mut self, bytes: &[u8]) -> bool {
        if self.failure.is_none() && !bytes.is_empty() {
            let file = self.file.take().map_or_else(|| create_private(&self.path), Ok);
            self.failure = file.and_then(|file| self.file.insert(file).write_all(bytes)).err();
        }
        self.failure.is_none()
    }
}

fn for_ledger(bytes: &[u8]) -> Prose {
    let end = &bytes[bytes.len().saturating_sub(2 * LEDGER_TAIL_BYTES)..];
    text::tail(&text::plain(&String::from_utf8_lossy(end)), LEDGER_TAIL_BYTES).into()
}

/// The last `most` bytes of a file, and how many come before them.
pub fn read_end(path: &Path, most: u64) -> io::Result<(Vec<u8>, u64)> {
    end_of(crate::files::open(path)?, most)
}

pub fn end_of(mut file: std::fs::File, most: u64) -> io::Result<(Vec<u8>, u64)> {
    let skipped = file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(most)))?;
    let mut bytes = Vec::new();
    file.take(most).read_to_end(&mut bytes)?;
    Ok((bytes, skipped))
}

/// The end of a log that its supervisor never closed.
pub fn salvage_tail(path: &Path) -> Prose {
    read_end(path, TAIL_BYTES as u64).map(|(bytes, _)| for_ledger(&bytes)).unwrap_or_default()
}

/// Keeps the prompt, less its secrets, for whoever reads the attempt later.
pub fn save_prompt(path: &Path, prompt: &str) -> io::Result<()> {
    hand_over_prompt(path, &redact(prompt))
}

/// Writes the prompt word for word, for an agent that reads it from the file. [`redact_prompt`] has to follow.
pub fn hand_over_prompt(path: &Path, prompt: &str) -> io::Result<()> {
    create_private(path)?.write_all(prompt.as_bytes())
}

/// Hides the secrets in an ended attempt's prompt file, if it has one.
pub fn redact_prompt(path: &Path) -> io::Result<()> {
    if Matcher::current().is_none() || !path.exists() {
        return Ok(());
    }
    let prompt = io::read_to_string(crate::files::open(path)?)?;
    if redact(&prompt) == prompt { Ok(()) } else { save_prompt(path, &prompt) }
}

/// A file that only its owner can read.
pub fn create(path: &Path) -> std::io::Result<std::fs::File> {
    super::state::create_private(path)
}
