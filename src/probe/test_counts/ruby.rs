//! RSpec and Minitest.

use super::fields::{Fields, out_of};
use super::runs::{Runner, Runs};
use crate::model::judge::TestCounts;

pub(super) fn read(line: &str, runs: &mut Runs) {
    if line.starts_with("Run options: ") && line.contains("--seed ") {
        runs.begin(Runner::Minitest);
    }
    let Some(fields) = Fields::numbers_first(line, ", ") else { return };
    if let Some(counts) = rspec_summary(&fields) {
        runs.add(counts);
    } else if let Some(counts) = minitest_summary(&fields) {
        runs.end(Runner::Minitest, counts);
    }
}

/// `8 examples, 2 failures, 1 pending, 1 error occurred outside of examples`
fn rspec_summary(fields: &Fields<'_>) -> Option<TestCounts> {
    let total = fields.get(&["example", "examples"])?;
    let counts = out_of(total, fields.get(&["failure", "failures"])?, fields.sum(&["pending"]));
    let outside = fields.sum(&["error occurred outside of examples", "errors occurred outside of examples"]);
    Some(TestCounts { failed: counts.failed + outside, ..counts })
}

/// `7 runs, 10 assertions, 2 failures, 0 errors, 1 skips`
fn minitest_summary(fields: &Fields<'_>) -> Option<TestCounts> {
    fields.get(&["assertions"])?;
    Some(out_of(fields.get(&["runs", "tests"])?, fields.get(&["failures", "errors"])?, fields.get(&["skips"])?))
}
