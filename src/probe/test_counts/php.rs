//! PHPUnit.

use super::fields::{Fields, out_of};
use super::runs::{Runner, Runs};
use crate::model::judge::TestCounts;

pub(super) fn read(line: &str, runs: &mut Runs) {
    if line.starts_with("PHPUnit ") && line.contains(" by Sebastian Bergmann") {
        runs.begin(Runner::PhpUnit);
    } else if let Some(counts) = summary(line) {
        runs.end(Runner::PhpUnit, counts);
    }
}

/// `OK (8 tests, 12 assertions)`, or `Tests: 8, Assertions: 12, Failures: 2, Skipped: 1.`
fn summary(line: &str) -> Option<TestCounts> {
    if line == "No tests executed!" {
        return Some(TestCounts::default());
    }
    if let Some(list) = line.strip_prefix("OK (") {
        let fields = Fields::numbers_first(list.strip_suffix(')')?, ", ")?;
        fields.get(&["assertion", "assertions"])?;
        return Some(out_of(fields.get(&["test", "tests"])?, 0, 0));
    }
    let list = line.strip_suffix('.').filter(|list| list.starts_with("Tests: "))?;
    let fields = Fields::labels_first(list, ':')?;
    fields.get(&["Assertions"])?;
    Some(out_of(fields.get(&["Tests"])?, fields.sum(&["Failures", "Errors"]), fields.sum(&["Skipped", "Incomplete"])))
}
