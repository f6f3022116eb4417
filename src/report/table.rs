//! The report's tables and labelled facts. Foreign text goes in the last column, which is the one that wraps.

use serde::Serialize;

use super::words::{self, number};
use crate::model::agents::Role;

const NUMBERS_LISTED: usize = 8;

#[derive(Debug, Default, Serialize)]
pub struct Table {
    /// The section's anchor in a page.
    pub id: &'static str,
    pub title: &'static str,
    pub lead: Option<String>,
    pub header: Vec<&'static str>,
    pub rows: Vec<Vec<Cell>>,
    pub footer: Option<String>,
}

#[derive(Debug, Default, Serialize)]
pub struct Cell {
    /// Attempts, which a page links to. They come before the text.
    pub links: Vec<Link>,
    pub text: String,
    /// The page that the text stands for, below that of the job.
    pub path: Option<String>,
    pub is_code: bool,
    /// The text is a state.
    pub is_badge: bool,
    /// Lines below the text.
    pub notes: Vec<Note>,
}

#[derive(Debug, Default, Serialize)]
pub struct Note {
    pub text: String,
    /// What HTML shows when the note is opened.
    pub detail: String,
    pub path: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct Link {
    pub text: String,
    pub path: String,
}

impl<T: Into<String>> From<T> for Cell {
    fn from(text: T) -> Self {
        Self { text: text.into(), ..Self::default() }
    }
}

impl Cell {
    pub fn code(text: impl Into<String>) -> Self {
        Self { is_code: true, ..text.into().into() }
    }

    /// The latest few, and how many came before.
    pub fn attempts(role: Role, numbers: &[u32]) -> Self {
        let earlier = numbers.len().saturating_sub(NUMBERS_LISTED);
        let prefix = if role == Role::Review { "review " } else { "" };
        let link = |number: &u32| Link { text: format!("{prefix}{number}"), path: words::path_of(role, *number) };
        let text = if earlier > 0 { format!(" and {} earlier", number(earlier as f64)) } else { String::new() };
        Self { links: numbers[earlier..].iter().map(link).collect(), text, ..Self::default() }
    }

    /// Without the notes.
    pub fn plain(&self) -> String {
        self.links.iter().map(|link| link.text.as_str()).collect::<Vec<_>>().join(", ") + &self.text
    }
}

impl Table {
    /// Takes the first `most` of `rows`, and says how many are left out.
    pub fn filled(self, rows: impl ExactSizeIterator<Item = Vec<Cell>>, most: usize) -> Self {
        let left_out = rows.len().saturating_sub(most);
        let footer =
            (left_out > 0).then(|| format!("And {} more, in the JSON of the report.", number(left_out as f64)));
        Self { rows: rows.take(most).collect(), footer, ..self }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Fact {
    pub label: &'static str,
    pub value: String,
    pub note: Option<String>,
}

impl Fact {
    pub fn new(label: &'static str, value: impl ToString) -> Self {
        Self { label, value: value.to_string(), note: None }
    }

    pub fn noting(self, note: impl Into<Option<String>>) -> Self {
        Self { note: note.into(), ..self }
    }
}
