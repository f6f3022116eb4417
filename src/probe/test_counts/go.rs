//! `go test`, plain, with `-v` or with `-json`. It prints no totals, so its results are counted one by one.
//!
//! A test that has subtests only repeats their results, so it is not counted itself. If it fails although none of
//! them does, that is one more failure, but not one more test.

use std::collections::HashMap;

use serde::Deserialize;

use super::runs::{Runner, Runs, Sum};
use crate::model::judge::TestCounts;

/// Bounds on what is remembered of tests whose subtests are still being reported.
const DEEPEST_SUBTEST: usize = 64;
const MOST_PARENTS: usize = 4096;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Outcome {
    Passed,
    Failed,
    Skipped,
}

/// What is known of a test's subtests.
#[derive(Clone, Copy, Default)]
struct Subtests {
    exist: bool,
    have_failed: bool,
}

struct Test {
    name: String,
    outcome: Outcome,
    subtests: Subtests,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Event {
    action: String,
    package: String,
    test: Option<String>,
}

#[derive(Default)]
pub(super) struct Go {
    /// The results of the package that is being reported.
    package: Option<TestCounts>,
    /// Without `-v`, tests that pass are not listed.
    is_verbose: bool,
    /// The last result, after the tests that it is a subtest of.
    ancestry: Vec<Test>,
    /// With `-json`, packages are mixed and subtests come before their parents.
    events: Option<TestCounts>,
    parents_in_events: HashMap<String, Subtests>,
}

impl Go {
    pub fn read(&mut self, line: &str, runs: &mut Runs) {
        if line.starts_with("=== RUN ") {
            self.is_verbose = true;
            if !runs.is_inside(Runner::Go) {
                runs.begin(Runner::Go);
            }
        } else if let Some((depth, outcome, name)) = result(line) {
            self.take_result(depth, outcome, name);
        } else if let Some(verdict) = package_verdict(line) {
            self.end_package(verdict == "ok", runs);
        } else if line.starts_with("{\"Time\":")
            && !line.contains("\"Action\":\"output\"")
            && let Ok(event) = serde_json::from_str(line)
        {
            self.take_event(event);
        }
    }

    pub fn finish(&mut self, runs: &mut Runs) {
        self.end_package(false, runs);
        if let Some(counts) = self.events {
            runs.add(counts);
        }
    }

    fn take_result(&mut self, depth: usize, outcome: Outcome, name: &str) {
        if let Some(above) = depth.checked_sub(1) {
            // What a test logs is indented too, but does not carry the name of the test above it.
            let is_parent = |test: &&mut Test| name.strip_prefix(&test.name).is_some_and(|rest| rest.starts_with('/'));
            let Some(parent) = self.ancestry.get_mut(above).filter(is_parent) else { return };
            parent.subtests.note(outcome);
        }
        self.is_verbose |= outcome != Outcome::Failed;
        self.count_below(depth);
        self.ancestry.push(Test { name: name.to_owned(), outcome, subtests: Subtests::default() });
    }

    /// Counts the tests at `depth` and deeper, which can get no more subtests.
    fn count_below(&mut self, depth: usize) {
        for test in self.ancestry.drain(depth..) {
            count(self.package.get_or_insert_default(), test.outcome, test.subtests);
        }
    }

    fn end_package(&mut self, has_passed: bool, runs: &mut Runs) {
        self.count_below(0);
        let is_verbose = std::mem::take(&mut self.is_verbose);
        let Some(mut counts) = self.package.take().or(is_verbose.then(TestCounts::default)) else { return };
        if has_passed {
            // The package passed, so any failure in it was a test's own output.
            counts = TestCounts { failed: 0, total: None, ..counts };
        }
        if is_verbose {
            runs.end(Runner::Go, counts);
            runs.settle();
        } else if !has_passed {
            runs.add(Sum::on_failure(counts));
        }
    }

    fn take_event(&mut self, event: Event) {
        let outcome = match event.action.as_str() {
            "pass" => Outcome::Passed,
            "fail" => Outcome::Failed,
            "skip" => Outcome::Skipped,
            _ => return,
        };
        let counts = self.events.get_or_insert_default();
        let Some(test) = event.test else { return };
        let key = |name: &str| format!("{} {name}", event.package);
        count(counts, outcome, self.parents_in_events.remove(&key(&test)).unwrap_or_default());
        if !test.contains('/') {
            // A subtest's own name may hold a slash, which leaves a parent that never reports.
            let below = key(&format!("{test}/"));
            self.parents_in_events.retain(|name, _| !name.starts_with(&below));
        }
        for (slash, _) in test.match_indices('/') {
            if self.parents_in_events.len() < MOST_PARENTS {
                self.parents_in_events.entry(key(&test[..slash])).or_default().note(outcome);
            }
        }
    }
}

impl Subtests {
    fn note(&mut self, outcome: Outcome) {
        self.exist = true;
        self.have_failed |= outcome == Outcome::Failed;
    }
}

fn count(counts: &mut TestCounts, outcome: Outcome, subtests: Subtests) {
    *counts.total.get_or_insert(0) += u64::from(!subtests.exist);
    match outcome {
        Outcome::Failed if !subtests.have_failed => counts.failed += 1,
        Outcome::Passed if !subtests.exist => counts.passed += 1,
        Outcome::Skipped if !subtests.exist => counts.skipped += 1,
        _ => {}
    }
}

/// `--- FAIL: TestAbs/zero (0.00s)`, indented by four spaces for each level of subtests.
fn result(line: &str) -> Option<(usize, Outcome, &str)> {
    // A test that prints no line end has its result behind its own output.
    let start = line.rfind("--- ")?;
    let (text, is_indented) = (&line[start..], line[..start].bytes().all(|byte| byte == b' '));
    if !is_indented && line.starts_with([' ', '{']) {
        return None;
    }
    let depth = if is_indented { start.div_ceil(4) } else { 0 };
    let (word, rest) = text.strip_prefix("--- ")?.split_once(": ")?;
    let outcome = match word {
        "PASS" => Outcome::Passed,
        "FAIL" => Outcome::Failed,
        "SKIP" => Outcome::Skipped,
        _ => return None,
    };
    let (name, _) = rest.strip_suffix("s)")?.rsplit_once(" (")?;
    (depth < DEEPEST_SUBTEST).then_some((depth, outcome, name))
}

/// The first word of `ok  <tab>example.com/calc<tab>0.003s`. A tab has become four spaces by now.
fn package_verdict(line: &str) -> Option<&str> {
    ["ok      ", "FAIL    ", "?       "].into_iter().find(|start| line.starts_with(start)).map(str::trim_end)
}
