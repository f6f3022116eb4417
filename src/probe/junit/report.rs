//! Counting the `<testcase>` elements of one JUnit report.
//!
//! The totals in the suites' attributes are not added up, because runners disagree on whether they include nested suites,
//! skipped tests and retries.

use std::collections::{BTreeSet, HashSet};

use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};

use crate::model::judge::TestCounts;
use crate::probe::test_counts::Counted;

/// In order of precedence: of all that is said of one test, the greatest holds.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Outcome {
    Passed,
    Skipped,
    Failed,
    /// Node reports the failure of a `todo` test too.
    ExpectedToFail,
}

/// A test's class and its name.
type Id = (String, String);

struct Case {
    id: Option<Id>,
    outcome: Outcome,
    depth: usize,
}

#[derive(Default)]
struct Report {
    counts: TestCounts,
    failing: BTreeSet<String>,
    has_root: bool,
    depth: usize,
    case: Option<Case>,
    suite: Suite,
}

/// What it takes to tell the tries of one test from several tests, within the suite that began last.
#[derive(Default)]
struct Suite {
    /// The tests whose last try failed.
    failing: HashSet<Id>,
    passed: HashSet<Id>,
    /// How many tests had the same name as an earlier one, which showed no failure.
    repeated: u64,
    declared: Option<u64>,
    listed: u64,
}

pub(super) fn count(xml: &str) -> Result<Counted, String> {
    if xml.bytes().take(4).any(|byte| byte == 0) || xml.starts_with("\u{fffd}\u{fffd}") {
        return Err("it is UTF-16 or not text; have the runner write UTF-8".into());
    }
    let mut reader = Reader::from_str(xml);
    reader.config_mut().expand_empty_elements = true;
    let mut report = Report::default();
    loop {
        match reader.read_event() {
            Ok(Event::Start(element)) => report.open(&element)?,
            Ok(Event::End(element)) => report.close(element.local_name().into_inner()),
            Ok(Event::Eof) if !report.has_root => return Err("it is empty, or not XML".into()),
            Ok(Event::Eof) if report.depth > 0 => return Err("it ends before its last closing tag".into()),
            Ok(Event::Eof) => {
                return Ok(Counted { tests: Some(report.counts), failing: report.failing, findings: None });
            }
            Ok(_) => {}
            Err(error) => {
                let before_error = xml.bytes().take(reader.error_position() as usize);
                return Err(format!("line {}: {error}", before_error.filter(|byte| *byte == b'\n').count() + 1));
            }
        }
    }
}

impl Report {
    fn open(&mut self, element: &BytesStart<'_>) -> Result<(), String> {
        let attribute = |name| element.try_get_attribute(name).ok().flatten().map(|found| found.value.into_owned());
        let name = element.local_name().into_inner();
        if self.depth == 0 && !matches!(name, "testsuites" | "testsuite") {
            return Err(format!("it begins with <{name}>, not <testsuites> or <testsuite>; narrow `junit`"));
        }
        self.has_root = true;
        self.depth += 1;
        match (name, &mut self.case) {
            ("testsuite", None) => {
                let declared = attribute("tests").and_then(|tests| tests.parse().ok());
                self.suite = Suite { declared, ..Suite::default() };
            }
            ("testcase", None) => {
                // GoogleTest and CTest say in an attribute that a test is disabled.
                let is_disabled = matches!(attribute("status").as_deref(), Some("notrun" | "disabled" | "skipped"));
                let outcome = if is_disabled { Outcome::Skipped } else { Outcome::Passed };
                self.case =
                    Some(Case { id: attribute("classname").zip(attribute("name")), outcome, depth: self.depth });
            }
            // Surefire and nextest put earlier tries in `<flakyFailure>` and `<rerunFailure>`, which are passed over.
            ("failure" | "error", Some(case)) => case.outcome = case.outcome.max(Outcome::Failed),
            ("skipped", Some(case)) if attribute("type").as_deref() == Some("todo") => {
                case.outcome = Outcome::ExpectedToFail;
            }
            ("skipped", Some(case)) => case.outcome = case.outcome.max(Outcome::Skipped),
            _ => {}
        }
        Ok(())
    }

    fn close(&mut self, name: &str) {
        if let Some(case) = self.case.take_if(|case| case.depth == self.depth) {
            self.add(case);
        } else if self.case.is_none() && name == "testsuite" {
            // pytest lists a try that it repeats as if it had passed, and only the suite's total gives that away.
            let suite = std::mem::take(&mut self.suite);
            let surplus = suite.declared.map_or(0, |declared| suite.listed.saturating_sub(declared));
            self.counts.passed -= suite.repeated.min(surplus);
        }
        self.depth = self.depth.saturating_sub(1);
    }

    /// Gradle lists each try as a test of its own, so a test that has just failed gives way to its namesake.
    fn add(&mut self, Case { id, outcome, .. }: Case) {
        let suite = &mut self.suite;
        if id.as_ref().is_some_and(|id| suite.failing.remove(id)) {
            self.counts.failed -= 1;
        } else {
            suite.listed += 1;
        }
        suite.repeated += u64::from(id.as_ref().is_some_and(|id| suite.passed.remove(id)));
        if let Some((class, name)) = &id {
            let name = format!("{class}::{name}");
            _ = if outcome == Outcome::Failed { self.failing.insert(name) } else { self.failing.remove(&name) };
        }
        match outcome {
            Outcome::Passed => {
                self.counts.passed += 1;
                suite.passed.extend(id);
            }
            Outcome::Skipped | Outcome::ExpectedToFail => self.counts.skipped += 1,
            Outcome::Failed => {
                self.counts.failed += 1;
                suite.failing.extend(id);
            }
        }
    }
}
