//! Hiding secrets in whatever loopctl stores or shows.
//!
//! The process has one registry of secret values. It only grows, and every job's secrets go into it, since under
//! `serve` one job's agent can print another job's token. This is the only shared state in `model`.
//!
//! Redacting twice changes nothing.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard};

use aho_corasick::{AhoCorasick, MatchKind};

use super::spellings;

static REGISTRY: Mutex<Registry> = Mutex::new(Registry { placeholders: BTreeMap::new(), matcher: None });

struct Registry {
    /// What to show in place of each spelling of each secret.
    placeholders: BTreeMap<String, String>,
    /// Built on the first use after a change.
    matcher: Option<Arc<Matcher>>,
}

fn registry() -> MutexGuard<'static, Registry> {
    REGISTRY.lock().expect("no holder panics")
}

/// From now on, `value` is shown as `${name}`. A value that has two names keeps the first.
pub fn register(name: &str, value: &str) {
    let spellings = spellings::of(value);
    if spellings.is_empty() {
        return;
    }
    let placeholder = format!("${{{name}}}");
    let mut registry = registry();
    let known = registry.placeholders.len();
    // The placeholder stands for itself, so that a secret which is part of it is not replaced again and again.
    for spelling in spellings.into_iter().chain([placeholder.clone()]) {
        registry.placeholders.entry(spelling).or_insert_with(|| placeholder.clone());
    }
    if registry.placeholders.len() > known {
        registry.matcher = None;
    }
}

/// `text` with each registered secret replaced by the name of its variable.
pub fn redact(text: &str) -> Cow<'_, str> {
    Matcher::current().map_or(text.into(), |matcher| matcher.replace(text, |_, placeholder| placeholder.into()))
}

/// For the content of files, where `${NAME}` would look as if the file named the variable, and held no secret.
pub fn name_secrets(text: &str) -> Cow<'_, str> {
    let named = |found: &str, placeholder: &str| match found == placeholder {
        true => found.to_owned(),
        false => format!("<secret: the value of {}>", super::leaks::name_in(placeholder)),
    };
    Matcher::current().map_or(text.into(), |matcher| matcher.replace(text, named))
}

/// Whether two texts are the same, where either may have come back from the ledger with its secrets hidden.
pub fn is_same_text(a: &str, b: &str) -> bool {
    a == b || redact(a) == redact(b)
}

/// The secret that a cut of `text` at `at` would split. Its halves could no longer be recognized.
pub fn secret_across(text: &str, at: usize) -> Option<Range<usize>> {
    let matcher = Matcher::current()?;
    let reach = matcher.automaton.max_pattern_len();
    let start = at.saturating_sub(reach);
    let around = &text.as_bytes()[start..text.len().min(at + reach)];
    let mut secrets = matcher.find(around).map(|(place, _)| start + place.start..start + place.end);
    secrets.find(|place| place.start < at && at < place.end)
}

/// A search for all the secrets that were registered when it was built.
pub struct Matcher {
    /// Each spelling and its placeholder, sorted by the spelling.
    entries: Vec<(String, String)>,
    automaton: AhoCorasick,
}

impl Matcher {
    /// `None` while the process knows no secret.
    pub fn current() -> Option<Arc<Self>> {
        let mut registry = registry();
        if registry.matcher.is_none() && !registry.placeholders.is_empty() {
            let automaton = AhoCorasick::builder()
                .match_kind(MatchKind::LeftmostLongest)
                .build(registry.placeholders.keys())
                .expect("the secrets are far smaller than an automaton's limit of gigabytes");
            let entries = registry.placeholders.clone().into_iter().collect();
            registry.matcher = Some(Arc::new(Self { entries, automaton }));
        }
        registry.matcher.clone()
    }

    /// Where each secret lies, and its placeholder.
    pub fn find(&self, text: &[u8]) -> impl Iterator<Item = (Range<usize>, &str)> {
        self.automaton.find_iter(text).map(|found| (found.range(), self.entries[found.pattern().as_usize()].1.as_str()))
    }

    /// Where the longest end of `text` starts that more text could turn into a secret.
    pub fn start_of_unfinished(&self, text: &[u8]) -> Option<usize> {
        let earliest = text.len().saturating_sub(self.automaton.max_pattern_len());
        (earliest..text.len()).find(|start| {
            let end = &text[*start..];
            let next = self.entries.partition_point(|(spelling, _)| spelling.as_bytes() <= end);
            self.entries.get(next).is_some_and(|(spelling, _)| spelling.as_bytes().starts_with(end))
        })
    }

    /// `shown` is given each secret as it is spelled there, and its placeholder.
    fn replace<'a>(&self, text: &'a str, shown: impl Fn(&str, &str) -> String) -> Cow<'a, str> {
        let mut redacted = String::new();
        let mut copied = 0;
        for (place, placeholder) in self.find(text.as_bytes()) {
            redacted.extend([&text[copied..place.start], &shown(&text[place.clone()], placeholder)]);
            copied = place.end;
        }
        if copied == 0 { text.into() } else { (redacted + &text[copied..]).into() }
    }
}
