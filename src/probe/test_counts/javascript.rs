//! Jest, Vitest, Mocha, Bun, Playwright and `node --test`.

use super::fields::{Fields, number, numbered, out_of};
use super::runs::{Runner, Runs};
use crate::model::judge::TestCounts;

/// The lines of Playwright's summary, in their order.
const PLAYWRIGHT_WORDS: [&str; 6] = ["failed", "interrupted", "flaky", "skipped", "did not run", "passed"];

/// Each field holds a summary of several lines while it is being read.
#[derive(Default)]
pub(super) struct JavaScript {
    bun: Option<TestCounts>,
    mocha: Option<TestCounts>,
    /// How many of Mocha's failures may still turn out to be hooks, in the list that follows its summary.
    mocha_failures: u64,
    node: Option<TestCounts>,
    /// With the position of its last line among `PLAYWRIGHT_WORDS`.
    playwright: Option<(TestCounts, usize)>,
    playwright_announced: Option<u64>,
}

impl JavaScript {
    pub fn read(&mut self, line: &str, runs: &mut Runs) {
        self.read_bun(line, runs);
        self.read_mocha(line, runs);
        self.read_node(line, runs);
        self.read_playwright(line, runs);
        if line.starts_with(" RUN  v") {
            runs.begin(Runner::Vitest);
        } else if let Some(counts) = vitest_summary(line) {
            runs.end(Runner::Vitest, counts);
        } else if let Some(counts) = jest_summary(line) {
            runs.add(counts);
        } else if says_no_tests(line) {
            runs.add(TestCounts::default());
        }
    }

    pub fn finish(&mut self, runs: &mut Runs) {
        self.read_mocha("", runs);
    }

    /// ` 4 pass`, ` 1 skip` and ` 2 fail`, and then `Ran 7 tests across 1 file.`
    fn read_bun(&mut self, line: &str, runs: &mut Runs) {
        match (numbered(line.strip_prefix(' ').unwrap_or(line)), &mut self.bun) {
            (Some((passed, "pass")), _) => self.bun = Some(TestCounts { passed, ..TestCounts::default() }),
            (Some((failed, "fail")), Some(counts)) => counts.failed = failed,
            (Some((skipped, "skip" | "todo")), Some(counts)) => counts.skipped += skipped,
            (None, Some(counts)) if line.starts_with("Ran ") && line.contains(" across ") => {
                runs.add(*counts);
                self.bun = None;
            }
            (None, _) if line.is_empty() => self.bun = None,
            _ => {}
        }
    }

    /// `  3 passing (7ms)`, and then `  1 pending` and `  2 failing` if there are any.
    fn read_mocha(&mut self, line: &str, runs: &mut Runs) {
        match (line.strip_prefix("  ").and_then(numbered), &mut self.mocha) {
            (Some((skipped, "pending")), Some(counts)) => counts.skipped = skipped,
            (Some((failed, "failing")), Some(counts)) => counts.failed = failed,
            (item, _) => {
                if let Some(counts) = self.mocha.take() {
                    self.mocha_failures = counts.failed;
                    runs.add(counts);
                } else if self.mocha_failures > 0 && is_mocha_hook(line) {
                    // If it counted as a test, mending it would look like losing one.
                    self.mocha_failures -= 1;
                    runs.discount_failure();
                }
                let passing = item.filter(|(_, words)| is_timed(words, "passing"));
                self.mocha = passing.map(|(passed, _)| TestCounts { passed, ..TestCounts::default() });
            }
        }
    }

    /// The lines from `ℹ tests 7` to `ℹ duration_ms 96.1`. In TAP they begin with `#`.
    fn read_node(&mut self, line: &str, runs: &mut Runs) {
        if line.starts_with("TAP version ") {
            runs.begin(Runner::NodeTap);
        }
        let item = line.strip_prefix("ℹ ").or(line.strip_prefix("# ")).and_then(|item| item.split_once(' '));
        let Some((word, value)) = item else {
            self.node = None;
            return;
        };
        match (word, number(value), &mut self.node) {
            ("tests", total @ Some(_), _) => self.node = Some(TestCounts { total, ..TestCounts::default() }),
            ("pass", Some(passed), Some(counts)) => counts.passed = passed,
            ("fail" | "cancelled", Some(failed), Some(counts)) => counts.failed += failed,
            ("skipped" | "todo", Some(skipped), Some(counts)) => counts.skipped += skipped,
            ("duration_ms", _, Some(counts)) if line.starts_with('#') => runs.end(Runner::NodeTap, *counts),
            ("duration_ms", _, Some(counts)) => runs.add(*counts),
            _ => {}
        }
    }

    /// Lines such as `  1 failed` and `  2 passed (3.3s)`, with the names of tests between them.
    fn read_playwright(&mut self, line: &str, runs: &mut Runs) {
        if let Some((announced, words)) = line.strip_prefix("Running ").and_then(numbered)
            && (words.starts_with("tests using ") || words.starts_with("test using "))
        {
            self.playwright_announced = Some(announced);
            runs.begin(Runner::Playwright);
        }
        let Some((number, position)) = playwright_item(line) else {
            self.playwright = self.playwright.filter(|_| line.starts_with("    "));
            return;
        };
        let earlier = self.playwright.take().filter(|(_, last)| *last < position);
        let mut counts = earlier.map(|(counts, _)| counts).unwrap_or_default();
        match PLAYWRIGHT_WORDS[position] {
            "failed" | "interrupted" => counts.failed += number,
            "skipped" | "did not run" => counts.skipped += number,
            _ => counts.passed += number,
        }
        // Where no test passed, only the announced number tells that the summary is complete.
        let is_complete = self.playwright_announced == Some(counts.passed + counts.failed + counts.skipped);
        if is_complete || PLAYWRIGHT_WORDS[position] == "passed" {
            runs.end(Runner::Playwright, counts);
        } else {
            self.playwright = Some((counts, position));
        }
    }
}

/// The title of a failure that is not a test, such as `"after each" hook for "adds":`.
fn is_mocha_hook(line: &str) -> bool {
    let title = line.trim_start();
    let title = title.split_once(") ").filter(|(index, _)| number(index).is_some()).map_or(title, |(_, rest)| rest);
    let is_hook = (title.starts_with("\"before ") || title.starts_with("\"after ")) && title.contains("\" hook");
    line.ends_with(':') && (is_hook || title.starts_with("Uncaught error outside test suite"))
}

fn playwright_item(line: &str) -> Option<(u64, usize)> {
    let (number, words) = numbered(line.strip_prefix("  ")?)?;
    let is_it = |word: &&str| if *word == "passed" { is_timed(words, word) } else { words == *word };
    Some((number, PLAYWRIGHT_WORDS.iter().position(is_it)?))
}

/// Whether `words` is `word` and a time, as in `passing (7ms)`.
fn is_timed(words: &str, word: &str) -> bool {
    let time = words.strip_prefix(word).and_then(|rest| rest.strip_prefix(" (")?.strip_suffix(')'));
    time.is_some_and(|time| time.starts_with(|first: char| first.is_ascii_digit()) && time.ends_with(['s', 'm', 'h']))
}

/// `Tests:       2 failed, 1 skipped, 6 passed, 9 total`
fn jest_summary(line: &str) -> Option<TestCounts> {
    let fields = Fields::numbers_first(line.strip_prefix("Tests:  ")?.trim_start(), ", ")?;
    let counts = out_of(fields.get(&["total"])?, fields.sum(&["failed"]), fields.sum(&["skipped", "todo"]));
    Some(TestCounts { passed: fields.sum(&["passed"]), ..counts })
}

/// `      Tests  2 failed | 3 passed | 1 skipped (6)`
fn vitest_summary(line: &str) -> Option<TestCounts> {
    let text = line.strip_prefix("      Tests  ");
    if text == Some("no tests") || line.starts_with("No test files found, exiting with code ") {
        return Some(TestCounts::default());
    }
    // The total in brackets includes the tests that `--bail` kept from running.
    let (list, _) = text?.strip_suffix(')')?.rsplit_once(" (")?;
    let fields = Fields::numbers_first(list, " | ")?;
    let skipped = fields.sum(&["skipped", "todo", "expected fail"]);
    Some(TestCounts {
        passed: fields.sum(&["passed"]),
        failed: fields.sum(&["failed"]),
        skipped,
        ..TestCounts::default()
    })
}

/// In the words of Jest, Playwright and Bun.
fn says_no_tests(line: &str) -> bool {
    let starts = ["No tests found, exiting with code ", "Error: No tests found", "No tests found!"];
    starts.iter().any(|start| line.starts_with(start))
        || line == "The following filters did not match any test files:"
        || (line.starts_with("error: regex ") && line.contains(" matched 0 tests"))
}
