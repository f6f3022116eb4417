//! The hidden check. It runs the agent's code beside tests that the agent has never seen, so its exit 0 is not taken on trust.

use std::path::Path;

use super::fresh::FreshCheckout;
use super::{Judge, Ruling};
use crate::engine::host::off_thread;
use crate::git::{self, GitError};
use crate::model::job::HiddenCheck;
use crate::model::judge::{Baseline, Blame, Measurement, TestCounts, Verdict, What};
use crate::model::record::Record;
use crate::model::rules::Child;
use crate::workspace::overlay;

/// pytest loads these by itself from the folder of the tests that it runs.
const LOADED_BESIDE_TESTS: [&str; 2] = ["conftest.py", "pytest.ini"];

impl FreshCheckout<'_> {
    /// Comes last, since the hidden files must not be there while `setup` or the visible check runs.
    /// The checkout may hold another commit afterwards.
    pub async fn hear_hidden(&mut self, hidden: &HiddenCheck, record: &Record) -> git::Result<Ruling> {
        let began_on = match &record.lifetime.began_on {
            Some(snapshot) => self.git.commit_named(snapshot).await?,
            None => None,
        };
        let mut measurement = self.run_hidden(hidden, began_on.as_deref()).await?;
        if !measurement.check.is_met() || self.breach.is_some() {
            return Ok(Ruling::of(measurement, 0, None));
        }
        let tests = measurement.check.tests;
        let mut least = tests.map(|_| 1);
        // Code that exits 0 in the middle of the tests looks like a pass. Only a comparison with a run on the tree from
        // before the work reveals it.
        if let Some((commit, removed)) = began_on.as_ref().zip(tests_removed(record))
            && hidden.files.is_some()
            && self.make(commit).await?.is_none()
        {
            let before = Baseline::of(self.run_hidden(hidden, None).await?.check.tests);
            least = least.max(before.ran.map(|ran| ran.saturating_sub(removed)));
        }
        // No agent's code ran on that tree.
        self.breach = None;
        if let Some(doubt) = least.and_then(|_| Baseline { ran: least, ..Baseline::default() }.shortfall_of(tests)) {
            measurement.check.verdict = Verdict::Unmet;
            measurement.check.found += &match least {
                Some(1) if tests.is_some() => "; but a test failed, or none ran".to_owned(),
                _ => format!("; but {doubt}"),
            };
        }
        let passed = measurement.check.is_met().then_some(What::Hidden);
        Ok(Ruling::of(measurement, 0, passed))
    }

    /// In a folder that only the hidden files had at `began_on`, the runner must find no configuration of the agent's.
    async fn run_hidden(&mut self, hidden: &HiddenCheck, began_on: Option<&str>) -> git::Result<Measurement> {
        let mut job = self.job.clone();
        if let Some(files) = hidden.files.clone() {
            let workdir = job.workdir().to_owned();
            let mut unwanted = Vec::new();
            for folder in overlay::folders_in(&files).map_err(|error| not_copied(&files, &error))? {
                let in_repository = workdir.strip_prefix(&self.top).unwrap_or(Path::new("")).join(&folder);
                if let Some(commit) = began_on
                    && !self.git.has_path(commit, &in_repository).await?
                {
                    unwanted.extend(LOADED_BESIDE_TESTS.map(|name| folder.join(name)));
                }
            }
            let from = files.clone();
            let copied = off_thread(move || overlay::copy_over(&from, &workdir, &unwanted)).await;
            copied.map_err(|error| not_copied(&files, &error))?;
        }
        super::keep_builds_apart(&mut job);
        self.pin().await;
        let judge = Judge { job: &job, ..self.judge() };
        let measurement = judge.once(std::slice::from_ref(&hidden.condition), None, Blame::ForHanging).await;
        // The check may delete its own files, and their names are not for the agent.
        self.compare(Child::Check, |edit| hidden.files.as_ref().is_some_and(|files| files.join(&edit.path).exists()))
            .await;
        Ok(measurement)
    }
}

/// How many visible tests the work was allowed to remove. `None` where the job does not count its tests.
fn tests_removed(record: &Record) -> Option<u64> {
    let (round, counted) = (&record.round, &record.settings.counted);
    let has_counts = record.last_check().is_some_and(|check| check.tests.is_some());
    let is_counted = (has_counts && counted.stop.iter().any(Option::is_some)) || counted.verify.is_some();
    let [first, last] =
        [round.progress.first_tests, round.progress.last_tests].map(|tests| tests.map_or(0, TestCounts::ran));
    is_counted.then(|| first.saturating_sub(last))
}

fn not_copied(files: &Path, error: &std::io::Error) -> GitError {
    GitError::needs_person(format!("the hidden check's files in {} could not be copied: {error}", files.display()))
}
