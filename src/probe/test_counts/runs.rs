//! Adding up the summaries of several runs, without those that a test printed.
//!
//! Most runners print a line when they begin. Whatever looks like a summary between that line and the runner's own
//! summary is a test's output, and is dropped when the run ends. A run that never ends has crashed, so what follows
//! its first line belongs to later runs, and is kept.

use crate::model::judge::TestCounts;

/// Only runs that crash pile up. When there are more than this, the oldest is taken to have crashed.
const MOST_OPEN_RUNS: usize = 32;

/// The runners that say when they begin.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Runner {
    Ctest,
    Go,
    /// The harness of `cargo test`, with the number of tests that it announced.
    Libtest(u64),
    Maven,
    Minitest,
    Nextest,
    NodeTap,
    PhpUnit,
    Playwright,
    Pytest,
    QuietPytest,
    Vitest,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Sum {
    pub tests: Option<TestCounts>,
    /// Runs of libtest with one test each. That is how nextest runs every test, so beside it they count for nothing.
    pub single_rust_tests: Option<TestCounts>,
    pub has_nextest: bool,
}

impl Sum {
    /// For a runner that prints counts only when tests fail.
    pub fn on_failure(counts: TestCounts) -> Self {
        TestCounts { partial: true, ..counts }.into()
    }

    pub fn plus(self, other: Self) -> Self {
        Self {
            tests: TestCounts::sum([self.tests, other.tests]),
            single_rust_tests: TestCounts::sum([self.single_rust_tests, other.single_rust_tests]),
            has_nextest: self.has_nextest || other.has_nextest,
        }
    }

    pub fn counts(self) -> Option<TestCounts> {
        let single_rust_tests = self.single_rust_tests.filter(|_| !self.has_nextest);
        TestCounts::sum([self.tests, single_rust_tests])
    }
}

impl From<TestCounts> for Sum {
    fn from(counts: TestCounts) -> Self {
        Self { tests: Some(counts), ..Self::default() }
    }
}

/// The summaries at one depth of nesting.
#[derive(Default)]
struct Level {
    sum: Sum,
    /// The last run that ended here, and the sum before it.
    last_ended: Option<(Runner, Sum)>,
}

#[derive(Default)]
pub(super) struct Runs {
    outermost: Level,
    open: Vec<(Runner, Level)>,
}

impl Runs {
    pub fn begin(&mut self, runner: Runner) {
        if self.open.len() == MOST_OPEN_RUNS {
            let (_, crashed) = self.open.remove(0);
            self.outermost = Level { sum: self.outermost.sum.plus(crashed.sum), last_ended: None };
        }
        self.open.push((runner, Level::default()));
    }

    pub fn is_inside(&self, runner: Runner) -> bool {
        self.open.iter().any(|(open, _)| *open == runner)
    }

    /// Takes the summary of a runner that says when it begins.
    ///
    /// If one beginning is followed by two summaries, a test printed the first, and the second takes its place.
    pub fn end(&mut self, runner: Runner, summary: impl Into<Sum>) {
        if let Some(depth) = self.open.iter().rposition(|(open, _)| *open == runner) {
            self.open.truncate(depth);
            let level = self.innermost();
            level.last_ended = Some((runner, level.sum));
        }
        let level = self.innermost();
        let before = level.last_ended.filter(|(ended, _)| *ended == runner).map_or(level.sum, |(_, before)| before);
        level.sum = before.plus(summary.into());
    }

    /// Says that the last summary was the runner's own, so that no later one takes its place.
    pub fn settle(&mut self) {
        self.innermost().last_ended = None;
    }

    /// Takes back the last summary, since the run that it seemed to end goes on.
    pub fn reopen(&mut self, runner: Runner) {
        let level = self.innermost();
        if let Some((_, before)) = level.last_ended.take_if(|(ended, _)| *ended == runner) {
            level.sum = before;
            self.begin(runner);
        }
    }

    /// Takes the summary of a run whose beginning cannot be seen.
    pub fn add(&mut self, summary: impl Into<Sum>) {
        let level = self.innermost();
        level.sum = level.sum.plus(summary.into());
    }

    /// Says that one of the failures that were last added is not a test.
    pub fn discount_failure(&mut self) {
        if let Some(tests) = &mut self.innermost().sum.tests {
            tests.total = Some(tests.ran().saturating_sub(1) + tests.skipped);
        }
    }

    pub fn finish(self) -> Sum {
        self.open.iter().fold(self.outermost.sum, |sum, (_, crashed)| sum.plus(crashed.sum))
    }

    fn innermost(&mut self) -> &mut Level {
        self.open.last_mut().map_or(&mut self.outermost, |(_, level)| level)
    }
}
