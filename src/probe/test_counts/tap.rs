//! The Test Anything Protocol, which Bats and many others print, and the summary that Bats prints in its place.

use super::fields::{Fields, number, out_of};
use super::runs::Runs;
use crate::model::judge::TestCounts;

/// Results count only with a plan such as `1..7`, which comes before them or after them.
#[derive(Default)]
pub(super) struct Tap {
    planned: Option<u64>,
    counts: TestCounts,
}

impl Tap {
    pub fn read(&mut self, line: &str, runs: &mut Runs) {
        if let Some(planned) = line.strip_prefix("1..").and_then(|plan| number(plan.split(" #").next()?)) {
            let follows_its_results = self.planned.is_none() && planned == self.seen();
            if !follows_its_results {
                self.finish(runs);
            }
            self.planned = Some(planned);
        } else if let Some((position, is_ok, description)) = result(line) {
            if position == 1 && self.planned.is_none() {
                self.counts = TestCounts::default();
            }
            // A result that is out of turn is a test's own output.
            if position == self.seen() + 1 {
                self.count(is_ok, description);
            }
        } else if let Some(counts) = bats_summary(line) {
            runs.add(counts);
        }
        if self.planned.is_some_and(|planned| planned == self.seen()) {
            self.finish(runs);
        }
    }

    pub fn finish(&mut self, runs: &mut Runs) {
        let Self { planned, counts } = std::mem::take(self);
        // A plan that no result follows may be any range of numbers.
        if planned.is_some_and(|planned| planned == 0 || counts != TestCounts::default()) {
            runs.add(counts);
        }
    }

    fn seen(&self) -> u64 {
        self.counts.passed + self.counts.failed + self.counts.skipped
    }

    fn count(&mut self, is_ok: bool, description: &str) {
        let description = description.to_ascii_lowercase();
        if description.contains(" # todo") || (is_ok && description.contains(" # skip")) {
            self.counts.skipped += 1;
        } else if is_ok {
            self.counts.passed += 1;
        } else {
            self.counts.failed += 1;
        }
    }
}

/// `not ok 3 multiplies`
fn result(line: &str) -> Option<(u64, bool, &str)> {
    let rest = line.strip_prefix("ok ").or(line.strip_prefix("not ok "))?;
    Some((number(rest.split(' ').next()?)?, line.starts_with("ok"), rest))
}

/// `7 tests, 2 failures, 1 skipped in 3 seconds`
fn bats_summary(line: &str) -> Option<TestCounts> {
    if !line.starts_with(|first: char| first.is_ascii_digit()) {
        return None;
    }
    let fields = Fields::numbers_first(line.split(" in ").next()?, ", ")?;
    // Minitest's summary can begin with the same words.
    if fields.get(&["assertions"]).is_some() {
        return None;
    }
    let failed = fields.get(&["failure", "failures"])? + fields.sum(&["timed out"]);
    Some(out_of(fields.get(&["test", "tests"])?, failed, fields.sum(&["skipped", "not run"])))
}
