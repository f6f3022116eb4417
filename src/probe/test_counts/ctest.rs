//! CTest.

use super::fields::{number, numbered, out_of};
use super::runs::{Runner, Runs};
use crate::model::judge::TestCounts;

/// The summary counts a skipped test as passed, and leaves a disabled one out. So both are taken from the list above it.
#[derive(Default)]
pub(super) struct Ctest {
    skipped: u64,
    disabled: u64,
}

impl Ctest {
    pub fn read(&mut self, line: &str, runs: &mut Runs) {
        if line.starts_with("Test project ") {
            *self = Self::default();
            runs.begin(Runner::Ctest);
        } else if line == "No tests were found!!!" {
            runs.add(TestCounts::default());
        } else if line.ends_with(" sec") && is_result(line) {
            self.skipped += u64::from(line.contains("***Skipped "));
            self.disabled += u64::from(line.contains("***Not Run (Disabled) "));
        } else if let Some((total, failed)) = summary(line) {
            let Self { skipped, disabled } = std::mem::take(self);
            runs.end(Runner::Ctest, out_of(total + disabled, failed, skipped + disabled));
        }
    }
}

/// `3/6 Test #3: rounds ......***Skipped   0.00 sec`
fn is_result(line: &str) -> bool {
    let position = line.trim_start().split_once(" Test ").and_then(|(position, _)| position.split_once('/'));
    position.is_some_and(|(index, _)| number(index).is_some())
}

/// The total and the failures in `67% tests passed, 2 tests failed out of 6` or `100% tests passed out of 6`.
fn summary(line: &str) -> Option<(u64, u64)> {
    let after_percentage = line.trim_start_matches(|digit: char| digit.is_ascii_digit());
    let (failures, total) = after_percentage.strip_prefix("% tests passed")?.split_once(" out of ")?;
    let failed = if failures.is_empty() { 0 } else { numbered(failures.strip_prefix(", ")?)?.0 };
    Some((number(total)?, failed))
}
