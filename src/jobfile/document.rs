//! A TOML file as people save it, and errors that point at its lines.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::error::{JobError, Mistake};
use crate::files;
use crate::model::secrets::mask_passwords;
use crate::model::text;

const LARGEST_FILE_MIB: u64 = 1;

/// Tables whose keys are the user's own names, in which letter case matters.
const NAMED_BY_THE_USER: [&str; 4] = ["env", "headers", "args", "commands"];

/// Where each key that is often put in the wrong section belongs.
const HOMES: [(&str, &[&str]); 8] = [
    (
        "at the top of the file, before any [section]",
        &[
            "name",
            "workdir",
            "schedule",
            "timezone",
            "env_file",
            "heartbeat",
            "standing",
            "setup",
            "prepare",
            "then",
            "max_events",
        ],
    ),
    ("under [limits]", &["max_iterations", "max_stalled", "max_cost", "max_tokens", "max_duration", "max_memory"]),
    ("under [agent]", &["prompt", "prompt_file", "cli", "model", "timeout", "may_give_up"]),
    ("under [stop]", &["glob", "sql", "http", "protect", "settle", "on_error", "at_least"]),
    ("under [stop] or [tasks]", &["count_tests"]),
    ("under [confirm]", &["times", "clean", "max_failures"]),
    ("under [sandbox]", &["level", "write", "hide", "network"]),
    ("under [[page]]", &["webhook", "slack", "pagerduty", "ntfy"]),
];

pub(super) struct Document {
    pub file: Option<PathBuf>,
    pub text: String,
}

/// Reads a small text file that a person wrote.
pub(super) fn read_text(file: &Path) -> Result<String, JobError> {
    let text = files::read_text(file, LARGEST_FILE_MIB).map_err(|error| {
        let advice = if error.kind() == ErrorKind::FileTooLarge { "; move a long prompt to prompt_file" } else { "" };
        JobError::about(file, format!("cannot be read: {error}{advice}"))
    })?;
    Ok(text::as_typed(&text))
}

impl Document {
    pub fn read(file: &Path) -> Result<Self, JobError> {
        Ok(Self { file: Some(file.to_owned()), text: read_text(file)? })
    }

    pub fn deserialize<T: DeserializeOwned>(&self) -> Result<T, JobError> {
        T::deserialize(toml::Deserializer::from(self.tree()?)).map_err(|error| self.explain(&error))
    }

    /// Points at the mistaken key, or at the nearest section that the file does have.
    pub fn locate(&self, mistake: Mistake) -> JobError {
        let mut offset = None;
        if let Ok(tree) = self.tree() {
            let root = DeValue::Table(tree.into_inner());
            let mut value = &root;
            for part in mistake.key.split('.') {
                let Some(inner) = part.parse::<usize>().ok().and_then(|index| value.get(index)).or(value.get(part))
                else {
                    break;
                };
                (value, offset) = (inner.get_ref(), Some(inner.span().start));
            }
        }
        self.error_at(offset, mistake.message)
    }

    fn tree(&self) -> Result<Spanned<DeTable<'_>>, JobError> {
        let mut tree = DeTable::parse(&self.text).map_err(|error| self.explain(&error))?;
        self.lower_keys(tree.get_mut(), true)?;
        Ok(tree)
    }

    fn lower_keys(&self, table: &mut DeTable<'_>, lower: bool) -> Result<(), JobError> {
        for (mut key, mut value) in std::mem::take(table) {
            if lower {
                *key.get_mut() = key.get_ref().to_lowercase().into();
            }
            self.lower_keys_in(value.get_mut(), !(lower && NAMED_BY_THE_USER.contains(&key.get_ref().as_ref())))?;
            if table.insert(key.clone(), value).is_some() {
                return Err(self.error_at(Some(key.span().start), format!("`{key}` is given twice; keep one")));
            }
        }
        Ok(())
    }

    fn lower_keys_in(&self, value: &mut DeValue<'_>, lower: bool) -> Result<(), JobError> {
        match value {
            DeValue::Table(table) => self.lower_keys(table, lower),
            DeValue::Array(items) => items.iter_mut().try_for_each(|item| self.lower_keys_in(item.get_mut(), lower)),
            _ => Ok(()),
        }
    }

    fn explain(&self, error: &toml::de::Error) -> JobError {
        let message = match error.message().strip_prefix("unknown field ") {
            Some(listing) => unknown_key(listing),
            None => in_plain_words(error.message()),
        };
        self.error_at(error.span().map(|span| span.start), message)
    }

    fn error_at(&self, offset: Option<usize>, message: String) -> JobError {
        let line = offset.map(|offset| {
            let index = self.text.bytes().take(offset).filter(|byte| *byte == b'\n').count();
            (index + 1, mask_passwords(self.text.lines().nth(index).unwrap_or_default()))
        });
        JobError { file: self.file.clone(), line, message }
    }
}

/// Rewrites serde's "`key`, expected one of `a`, `b`".
fn unknown_key(listing: &str) -> String {
    let mut names = listing.split('`').skip(1).step_by(2);
    let key = names.next().unwrap_or_default();
    let known: Vec<_> = names.collect();
    let home = HOMES.iter().find(|(_, keys)| keys.contains(&key));
    match (home, text::nearest(key, known.iter().copied())) {
        (Some((home, _)), _) => format!("unknown key `{key}` here; it belongs {home}"),
        (None, Some(meant)) => format!("unknown key `{key}`; did you mean `{meant}`?"),
        (None, None) => format!("unknown key `{key}`; the keys here are {}", known.join(", ")),
    }
}

fn in_plain_words(message: &str) -> String {
    const WORDS: [(&str, &str); 8] = [
        ("expected u16", "expected a whole number"),
        ("expected u32", "expected a whole number of 0 or more, without quotes"),
        ("expected u64", "expected a whole number of 0 or more, without quotes"),
        ("expected f64", "expected a number, without quotes"),
        ("expected a sequence", "expected a list in [brackets]"),
        ("expected path string", "expected a path in quotes"),
        ("expected a string", "expected text in quotes"),
        ("missing field", "missing key"),
    ];
    WORDS.iter().fold(message.to_owned(), |message, (term, words)| message.replace(term, words))
}
