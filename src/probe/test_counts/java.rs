//! Maven's Surefire and Failsafe, and Gradle.

use super::fields::{Fields, out_of};
use super::runs::{Runner, Runs, Sum};
use crate::model::judge::TestCounts;

#[derive(Default)]
pub(super) struct Java {
    /// Gradle's counts, until it says that the build has failed. A build that succeeds prints them too if
    /// a test failed and then passed when it was tried again.
    gradle: Option<TestCounts>,
}

impl Java {
    pub fn read(&mut self, line: &str, runs: &mut Runs) {
        read_maven(line, runs);
        if let Some(counts) = gradle_summary(line) {
            self.gradle = TestCounts::sum([self.gradle, Some(counts)]);
        } else if (line.starts_with("FAILURE: Build ") || line.starts_with("BUILD FAILED"))
            && let Some(counts) = self.gradle.take()
        {
            runs.add(Sum::on_failure(counts));
        }
    }
}

fn read_maven(line: &str, runs: &mut Runs) {
    let text = ["[INFO] ", "[WARNING] ", "[ERROR] "].iter().find_map(|level| line.strip_prefix(level)).unwrap_or(line);
    if text == " T E S T S" {
        runs.begin(Runner::Maven);
    } else if line == "[INFO] No tests to run." || line == "[INFO] Tests are skipped." {
        runs.add(TestCounts::default());
    } else if let Some(counts) = maven_summary(text) {
        if line.starts_with("[ERROR]") && !runs.is_inside(Runner::Maven) {
            // This is `mvn -q`, which prints nothing for tests that pass.
            runs.add(Sum::on_failure(counts));
        } else {
            runs.end(Runner::Maven, counts);
        }
    }
}

/// `Tests run: 7, Failures: 2, Errors: 0, Skipped: 1`. The line for each class goes on with a time, and is passed over.
fn maven_summary(text: &str) -> Option<TestCounts> {
    if !text.starts_with("Tests run: ") {
        return None;
    }
    let fields = Fields::labels_first(text, ':')?;
    Some(out_of(fields.get(&["Tests run"])?, fields.get(&["Failures", "Errors"])?, fields.get(&["Skipped"])?))
}

/// `7 tests completed, 2 failed, 1 skipped`
fn gradle_summary(line: &str) -> Option<TestCounts> {
    let fields = Fields::numbers_first(line, ", ")?;
    let total = fields.get(&["tests completed", "test completed"])?;
    Some(out_of(total, fields.get(&["failed"])?, fields.sum(&["skipped"])))
}
