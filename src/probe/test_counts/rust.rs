//! `cargo test` and nextest.

use super::fields::{Fields, number, numbered, out_of};
use super::runs::{Runner, Runs, Sum};
use crate::model::judge::TestCounts;

pub(super) fn read(line: &str, runs: &mut Runs) {
    if let Some((announced, "test" | "tests")) = line.strip_prefix("running ").and_then(numbered) {
        runs.begin(Runner::Libtest(announced));
    } else if let Some(counts) = libtest_summary(line) {
        let all = counts.passed + counts.failed + counts.skipped;
        let summary = if all == 1 { Sum { single_rust_tests: Some(counts), ..Sum::default() } } else { counts.into() };
        runs.end(Runner::Libtest(all), summary);
    } else if begins_nextest(line) {
        runs.begin(Runner::Nextest);
    } else if let Some(counts) = nextest_summary(line) {
        runs.end(Runner::Nextest, Sum { has_nextest: true, ..counts.into() });
    }
}

/// `test result: ok. 5 passed; 0 failed; 1 ignored; 0 measured; 0 filtered out; finished in 0.01s`
fn libtest_summary(line: &str) -> Option<TestCounts> {
    let (_, list) = line.strip_prefix("test result: ")?.split_once(". ")?;
    let fields = Fields::numbers_first(list.split("; finished in ").next()?, "; ")?;
    Some(TestCounts {
        passed: fields.get(&["passed", "measured"])?,
        failed: fields.get(&["failed"])?,
        skipped: fields.sum(&["ignored"]),
        ..TestCounts::default()
    })
}

fn begins_nextest(line: &str) -> bool {
    let announced = line.strip_prefix("    Starting ").and_then(numbered);
    announced.is_some_and(|(_, words)| words.starts_with("tests across ") || words.starts_with("test across "))
}

/// `Summary [ 0.04s] 6/9 tests run: 4 passed (1 flaky), 1 failed, 1 timed out, 1 skipped`
fn nextest_summary(line: &str) -> Option<TestCounts> {
    let (_, rest) = line.strip_prefix("     Summary [")?.split_once("] ")?;
    let (tests, list) = rest.split_once(" run: ")?;
    let ran = number(tests.split([' ', '/']).next()?)?;
    let (passed, _) = numbered(list).filter(|(_, words)| words.starts_with("passed"))?;
    let skipped = list.split(", ").filter_map(numbered).find(|(_, word)| *word == "skipped").map_or(0, |(n, _)| n);
    // A test can fail in several ways, each with a word of its own.
    Some(out_of(ran + skipped, ran.checked_sub(passed)?, skipped))
}
