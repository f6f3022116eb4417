//! Why a job file was refused.

use std::fmt;
use std::path::{Path, PathBuf};

use crate::model::secrets::redact;
use crate::model::text;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct JobError {
    /// `None` for a job given by flags.
    pub file: Option<PathBuf>,
    /// The line's number and its text.
    pub line: Option<(usize, String)>,
    pub message: String,
}

impl JobError {
    pub fn about(file: &Path, message: impl Into<String>) -> Self {
        Self { file: Some(file.to_owned()), line: None, message: message.into() }
    }

    /// The error without the quoted line, which may hold a secret.
    pub fn brief(&self) -> String {
        let file = self.file.as_ref().map(|file| file.display().to_string());
        let place = match (file, &self.line) {
            (Some(file), Some((number, _))) => format!("{file}:{number}: "),
            (Some(file), None) => format!("{file}: "),
            (None, _) => String::new(),
        };
        // A no-break space looks like any other space, and often comes with text copied from a web page.
        let is_pasted = self.line.as_ref().is_some_and(|(_, line)| line.contains('\u{a0}'));
        let pasted = if is_pasted { "; the line has a no-break space, so retype it" } else { "" };
        // Redacted here already, so that it equals what the ledger gives back, and a refusal is recorded once.
        text::one_line(&redact(&format!("{place}{}{pasted}", self.message)), 1000)
    }
}

impl fmt::Display for JobError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.brief())?;
        match (&self.file, &self.line) {
            (Some(_), Some((number, line))) => write!(f, "\n  line {number} | {}", text::one_line(line, 160)),
            _ => Ok(()),
        }
    }
}

/// A value that parsed but makes no sense, named by its dotted key, such as `stop.all.0.glob`.
#[derive(Debug)]
pub(super) struct Mistake {
    pub key: String,
    pub message: String,
}

impl Mistake {
    pub fn at(key: &str, message: impl Into<String>) -> Self {
        Self { key: key.to_owned(), message: message.into() }
    }

    pub fn within(self, section: &str) -> Self {
        Self { key: format!("{section}.{}", self.key), ..self }
    }
}

pub(super) fn ensure(holds: bool, key: &str, message: impl Into<String>) -> Result<(), Mistake> {
    if holds { Ok(()) } else { Err(Mistake::at(key, message)) }
}
