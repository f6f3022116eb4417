//! pytest and unittest.
//!
//! A test that is expected to fail counts as skipped: it is no failure, and marking a test so does not make it pass.

use super::fields::{Fields, numbered, out_of};
use super::runs::{Runner, Runs};
use crate::model::judge::TestCounts;

/// A summary of pytest's has at least one of these. Plugins add words of their own.
const PYTEST_WORDS: [&str; 10] =
    ["passed", "failed", "skipped", "xfailed", "xpassed", "error", "errors", "deselected", "warning", "warnings"];

#[derive(Default)]
pub(super) struct Python {
    /// The last lines were pytest's rows of dots, which are all that shows the beginning of a quiet run.
    in_progress_rows: bool,
    /// The last of pytest's headings was that of a test's captured output.
    in_captured_output: bool,
    /// A quiet summary came straight after captured output, so a test may have printed it.
    summary_is_in_doubt: bool,
    failed_subtests: u64,
    /// With `-rs` the summary lists no failures, so only their tracebacks show them.
    subtest_reports: u64,
    /// A row of marks had a subtest's.
    has_subtests: bool,
    setup_errors: u64,
    /// The number in unittest's `Ran 7 tests`, until the verdict that follows it.
    unittest_ran: Option<u64>,
}

impl Python {
    pub fn read(&mut self, line: &str, runs: &mut Runs) {
        if let Some(row) = line.strip_suffix("%]") {
            self.has_subtests |= row.split(' ').any(|marks| marks.contains('u') && are_progress_marks(marks));
        }
        self.read_pytest(line, runs);
        self.read_unittest(line, runs);
    }

    fn read_pytest(&mut self, line: &str, runs: &mut Runs) {
        if self.summary_is_in_doubt && continues_report(line) {
            self.summary_is_in_doubt = false;
            runs.reopen(Runner::QuietPytest);
        }
        if let Some(before) = before_session_heading(line) {
            self.summary_is_in_doubt = false;
            self.in_progress_rows = false;
            // With `-q -s`, the marks before a session that a test started are the only sign of the outer one.
            if are_progress_marks(before) && !runs.is_inside(Runner::Pytest) && !runs.is_inside(Runner::QuietPytest) {
                runs.begin(Runner::QuietPytest);
            }
            runs.begin(Runner::Pytest);
        } else if let Some(title) = heading(line, '=') {
            self.in_progress_rows = false;
            if let Some(counts) = self.pytest_summary(title) {
                runs.end(Runner::Pytest, counts);
            } else if title == "short test summary info" {
                self.in_captured_output = false;
            }
        } else if let Some(counts) = self.pytest_summary(line) {
            self.in_progress_rows = false;
            runs.end(Runner::QuietPytest, counts);
            // The next quiet run may show no beginning, and its summary must not replace this one.
            self.summary_is_in_doubt = self.in_captured_output;
            if !self.summary_is_in_doubt {
                runs.settle();
            }
        } else if is_progress_row(line) && !self.in_progress_rows {
            self.in_progress_rows = true;
            self.summary_is_in_doubt = false;
            self.in_captured_output = false;
            runs.begin(Runner::QuietPytest);
        } else if heading(line, '-').is_some_and(|title| title.starts_with("Captured ")) {
            self.in_captured_output = true;
        } else if heading(line, '_').is_some_and(|title| title.starts_with("ERROR at setup of ")) {
            self.setup_errors += 1;
        } else if line.starts_with("SUBFAIL") {
            self.failed_subtests += 1;
        } else if heading(line, '_').is_some_and(is_of_a_subtest) {
            self.subtest_reports += 1;
        }
    }

    /// `2 failed, 5 passed, 1 skipped in 61.20s (0:01:01)`
    fn pytest_summary(&mut self, text: &str) -> Option<TestCounts> {
        if !text.starts_with(|first: char| first.is_ascii_digit() || first == 'n') {
            return None;
        }
        let (list, time) = text.rsplit_once(" in ")?;
        let seconds = time.split(" (").next()?;
        seconds.strip_suffix(" seconds").or(seconds.strip_suffix('s'))?.parse::<f64>().ok()?;
        if list == "no tests ran" {
            return Some(TestCounts::default());
        }
        let fields = Fields::numbers_first(list, ", ")?;
        // Compilers and linters count errors and warnings too, but pytest alone gives the time to two places.
        let has_pytests_time = seconds.split_once('.').is_some_and(|(_, fraction)| fraction.len() == "00s".len());
        fields.get(if has_pytests_time { &PYTEST_WORDS } else { &["passed", "failed"] })?;
        let passed = fields.sum(&["passed", "xpassed"]);
        let failed = fields.sum(&["failed"]);
        let errors = fields.sum(&["error", "errors"]);
        let skipped = fields.sum(&["skipped", "xfailed"]);
        // A subtest, a teardown and a file that cannot be imported each fail without being a test. If they were
        // in the total, mending them would look like losing tests.
        let subtests = std::mem::take(&mut self.failed_subtests).max(std::mem::take(&mut self.subtest_reports));
        let failed_tests = failed.saturating_sub(subtests);
        // With neither a summary nor tracebacks, failed subtests cannot be told from tests.
        let partial = std::mem::take(&mut self.has_subtests) && subtests == 0 && failed > 0;
        let tests_not_set_up = errors.min(std::mem::take(&mut self.setup_errors));
        let total = passed + failed_tests + tests_not_set_up + skipped;
        Some(TestCounts { passed, failed: failed + errors, skipped, total: Some(total), partial })
    }

    fn read_unittest(&mut self, line: &str, runs: &mut Runs) {
        if line.is_empty() {
            return;
        }
        if let Some(counts) = self.unittest_ran.take().and_then(|ran| unittest_verdict(ran, line)) {
            runs.add(counts);
        }
        let ran = line.strip_prefix("Ran ").and_then(numbered);
        let ran = ran.filter(|(_, words)| words.starts_with("tests in ") || words.starts_with("test in "));
        self.unittest_ran = ran.map(|(ran, _)| ran);
    }
}

/// The title in `==== title ====`.
fn heading(line: &str, rule: char) -> Option<&str> {
    line.strip_prefix(rule)?.strip_suffix(rule)?.trim_matches(rule).strip_prefix(' ')?.strip_suffix(' ')
}

/// `test_sum (n=2)` or `test_sum [a message]`, and not `test_sum[2 (n)]`.
fn is_of_a_subtest(title: &str) -> bool {
    let (name, rest) = title.split_once(' ').unwrap_or((title, ""));
    let rest = if name.contains('[') && !name.ends_with(']') {
        title.split_once("] ").map_or("", |(_, rest)| rest)
    } else {
        rest
    };
    rest.starts_with(['(', '[']) && rest.ends_with([')', ']'])
}

/// The headings that come after a test's captured output, and before the summary.
fn continues_report(line: &str) -> bool {
    heading(line, '_').is_some() || heading(line, '=') == Some("short test summary info")
}

/// What precedes `==== test session starts ====` on its line.
fn before_session_heading(line: &str) -> Option<&str> {
    let before = line.strip_suffix('=')?.trim_end_matches('=').strip_suffix("= test session starts ")?;
    Some(before.trim_end_matches('='))
}

/// `..F.s     [ 71%]`
fn is_progress_row(line: &str) -> bool {
    let marks = line.strip_suffix("%]").and_then(|rest| rest.rsplit_once(" [")).map(|(marks, _)| marks.trim_end());
    marks.is_some_and(are_progress_marks)
}

fn are_progress_marks(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|mark| ".FEsxXRuy,-".contains(mark))
}

/// `OK`, or `FAILED (failures=2, skipped=1)`
fn unittest_verdict(ran: u64, line: &str) -> Option<TestCounts> {
    if line == "OK" || line == "NO TESTS RAN" {
        return Some(out_of(ran, 0, 0));
    }
    let list = ["OK (", "FAILED (", "NO TESTS RAN ("].iter().find_map(|verdict| line.strip_prefix(verdict))?;
    let fields = Fields::labels_first(list.strip_suffix(')')?, '=')?;
    let failed = if line.starts_with("OK") { 0 } else { fields.sum(&["failures", "errors", "unexpected successes"]) };
    Some(out_of(ran, failed, fields.sum(&["skipped", "expected failures"])))
}
