//! `dotnet test`, on VSTest or on Microsoft.Testing.Platform.

use super::fields::{Fields, number, out_of};
use super::runs::Runs;
use crate::model::judge::TestCounts;

#[derive(Default)]
pub(super) struct Dotnet {
    /// A summary that has a line for each number, while it is being read.
    block: Option<TestCounts>,
}

impl Dotnet {
    pub fn read(&mut self, line: &str, runs: &mut Runs) {
        if let Some(counts) = one_line_summary(line) {
            runs.add(counts);
        } else if line.starts_with("No test is available in ") || line.starts_with("No test matches the given ") {
            runs.add(TestCounts::default());
        } else if line.starts_with("Test run summary: ") {
            self.block = Some(TestCounts::default());
        } else if let Some(total) = line.strip_prefix("Total tests: ").and_then(number) {
            self.block = Some(TestCounts { total: Some(total), ..TestCounts::default() });
        } else if !line.is_empty() {
            self.read_block(line, runs);
        }
    }

    /// The lines of a block are indented, and the last one gives the time.
    fn read_block(&mut self, line: &str, runs: &mut Runs) {
        let Some(mut counts) = self.block.take().filter(|_| line.starts_with(' ')) else { return };
        let (label, value) = line.trim_start().split_once(": ").unwrap_or_default();
        match (label, value.split(' ').next().and_then(number)) {
            ("duration" | "Total time", _) => return runs.add(counts),
            ("total", total) => counts.total = total,
            ("succeeded" | "Passed", Some(passed)) => counts.passed = passed,
            ("failed" | "Failed", Some(failed)) => counts.failed = failed,
            ("skipped" | "Skipped", Some(skipped)) => counts.skipped = skipped,
            _ => {}
        }
        self.block = Some(counts);
    }
}

/// `Failed!  - Failed: 2, Passed: 4, Skipped: 1, Total: 7, Duration: 11 ms - App.dll`, for each project,
/// or `Test summary: total: 7, failed: 2, succeeded: 4, skipped: 1, duration: 2.5s`.
fn one_line_summary(line: &str) -> Option<TestCounts> {
    let starts = ["Passed!  - ", "Failed!  - ", "Skipped! - ", "Test summary: "];
    let text = starts.iter().find_map(|start| line.strip_prefix(start))?.to_ascii_lowercase();
    let fields = Fields::labels_first(text.split(", duration: ").next()?.split(" - ").next()?, ':')?;
    Some(out_of(fields.get(&["total"])?, fields.get(&["failed"])?, fields.get(&["skipped"])?))
}
