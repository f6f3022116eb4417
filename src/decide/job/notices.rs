//! What a person has to hear of, although it stops nothing: a write that the sandbox refused, or a change to their own things.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::decide::Draft;
use crate::model::Time;
use crate::model::job::{Level, Settings};
use crate::model::record::{Decision, Record, State};
use crate::model::text::{excerpt, shell_word};

const MOST_PATHS: usize = 5;
const MOST_NOTICED: usize = 30;
const NOTICE_BYTES: usize = 1000;

/// The lines that let the job write to `paths`.
pub fn how_to_allow(paths: &BTreeSet<PathBuf>, settings: &Settings) -> Option<String> {
    if paths.is_empty() || !settings.is_sandboxed() {
        return None;
    }
    let names: Vec<_> = paths.iter().map(|path| path.to_string_lossy()).collect();
    let lines = match &settings.file {
        None => {
            let flags: Vec<_> = names.iter().map(|name| format!("--write {}", shell_word(name))).collect();
            format!("add `{}` to its line", flags.join(" "))
        }
        Some(file) => {
            let level = if settings.sandbox == Level::Basic { "`level = \"basic\"` and " } else { "" };
            format!("put {level}`write = {}` under [sandbox] in {}", serde_json::json!(names), file.display())
        }
    };
    Some(format!("the sandbox kept the job from {}; if it needs that, {lines}", names.join(", ")))
}

pub fn on_refused_paths(record: &Record) -> Option<String> {
    how_to_allow(&record.round.refused_paths, &record.settings)
}

pub fn all(record: &Record) -> Vec<String> {
    let refused = on_refused_paths(record).filter(|_| record.state() != State::Done);
    record.round.noticed.iter().map(ToString::to_string).chain(refused).collect()
}

impl Draft {
    pub(in crate::decide) fn note_refused_paths(&mut self, paths: &BTreeSet<PathBuf>, now: Time) {
        let known = &mut self.record.round.refused_paths;
        let is_new = |path: &&PathBuf| !known.iter().any(|it| Path::starts_with(path, it));
        let new: BTreeSet<_> = paths.iter().filter(is_new).take(MOST_PATHS - known.len()).cloned().collect();
        known.extend(new.clone());
        if let Some(advice) = how_to_allow(&new, &self.record.settings) {
            self.log(Decision::Note, advice, now);
        }
    }

    pub(in crate::decide) fn notice(&mut self, what: &str, now: Time) {
        self.log(Decision::Note, what, now);
        let noticed = &mut self.record.round.noticed;
        // The first are kept, since a loss seldom repeats and a person at work beside the job does.
        noticed.truncate(MOST_NOTICED - 1);
        noticed.push(excerpt(what, NOTICE_BYTES));
    }
}
