//! The result of measuring a stop condition.

use serde::{Deserialize, Serialize, Serializer};

use crate::model::text::Prose;

/// In order of precedence: among the parts of `all`, the greatest wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Verdict {
    Met,
    Unmet,
    Error,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Check {
    pub verdict: Verdict,
    pub looked_for: Prose,
    pub found: Prose,
    #[serde(serialize_with = "whole_if_possible")]
    pub value: Option<f64>,
    #[serde(serialize_with = "whole_if_possible")]
    pub target: Option<f64>,
    pub hint: Option<Prose>,
    /// The sum over all parts of the condition. Each part's own counts are in its `Gauge`.
    #[serde(default)]
    pub tests: Option<TestCounts>,
    /// The standard deviation of the samples of which `value` is the median, where there are three or more.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deviation: Option<f64>,
    /// The verdict is unmet only since a command has exited with its `pending_exit`.
    #[serde(default)]
    pub pending: bool,
}

impl Check {
    pub fn new(verdict: Verdict, looked_for: impl Into<Prose>, found: impl Into<Prose>) -> Self {
        Self {
            verdict,
            looked_for: looked_for.into(),
            found: found.into(),
            value: None,
            target: None,
            hint: None,
            tests: None,
            deviation: None,
            pending: false,
        }
    }

    pub fn is_met(&self) -> bool {
        self.verdict == Verdict::Met
    }

    pub fn describe(&self) -> String {
        let hint = self.hint.as_ref().map(|hint| format!(" ({hint})")).unwrap_or_default();
        format!("looked for {}; found {}{hint}", self.looked_for, self.found)
    }
}

fn whole_if_possible<S: Serializer>(number: &Option<f64>, serializer: S) -> Result<S::Ok, S::Error> {
    match *number {
        Some(number) if number as i64 as f64 == number => serializer.serialize_i64(number as i64),
        other => other.serialize(serializer),
    }
}

/// How far one part of a condition is from holding.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Gauge {
    pub met: bool,
    /// The distance to the target, where there is a number.
    pub gap: Option<f64>,
    pub tests: Option<TestCounts>,
    /// The tests that failed, if the runner has named every one.
    pub failing: Option<Vec<String>>,
    /// Set by the test-count guard, where the part's command exited 0.
    pub doubt: Option<crate::model::judge::Shortfall>,
    /// Where the part compares a number: its `samples`, for each time that it was measured.
    pub batches: Vec<crate::model::search::Samples>,
    /// The highest exit status of a command that printed its number. Tools exit 1 for findings, and more for a crash.
    pub exit_status: i32,
    /// The command gave no verdict, twice, and that is for the agent to mend.
    pub is_broken: bool,
}

/// What a test runner reported.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct TestCounts {
    /// With those that failed at first and passed when they were tried again.
    pub passed: u64,
    /// With failures that are no test, such as a hook or a file that cannot be imported.
    pub failed: u64,
    /// With those that are expected to fail, since marking a test so does not make it pass.
    pub skipped: u64,
    /// The runner's own number of tests, skipped ones included. It is kept only if the other three do not add up to it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub total: Option<u64>,
    /// Some runner gave counts only because tests failed, and will give none once they pass.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub partial: bool,
}

impl TestCounts {
    /// The runner's own total less those skipped, or else passed plus failed.
    pub fn ran(self) -> u64 {
        self.total.map_or(self.passed.saturating_add(self.failed), |total| total.saturating_sub(self.skipped))
    }

    /// Whether a run in which every test passes would report at least as many. Only then is `ran` a fair floor.
    pub fn is_complete(self) -> bool {
        !self.partial
    }

    /// The counts of several runs together, or `None` if none of them has any.
    pub fn sum(runs: impl IntoIterator<Item = Option<Self>>) -> Option<Self> {
        let mut runs = runs.into_iter().flatten().peekable();
        runs.peek()?;
        Some(runs.fold(Self::default(), Self::plus))
    }

    fn plus(self, other: Self) -> Self {
        let sum = Self {
            passed: self.passed.saturating_add(other.passed),
            failed: self.failed.saturating_add(other.failed),
            skipped: self.skipped.saturating_add(other.skipped),
            total: None,
            partial: self.partial || other.partial,
        };
        let ran = self.ran().saturating_add(other.ran());
        Self { total: (ran != sum.ran()).then_some(ran.saturating_add(sum.skipped)), ..sum }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Measurement {
    pub check: Check,
    /// One for each part of the condition, in the file's order.
    pub gauges: Vec<Gauge>,
    /// The end of a command's output.
    pub evidence: Prose,
}

impl Measurement {
    pub fn differs_in_a_number(&self, other: &Self) -> bool {
        let pairs = self
            .gauges
            .iter()
            .zip(&other.gauges)
            .filter_map(|(own, other)| own.batches.first().zip(other.batches.first()));
        pairs.into_iter().any(|(own, other)| own.count() == 1 && own != other)
    }
}

impl From<Check> for Measurement {
    fn from(check: Check) -> Self {
        let gauge = Gauge { met: check.verdict == Verdict::Met, ..Gauge::default() };
        Self { check, gauges: vec![gauge], evidence: Prose::default() }
    }
}

/// Whose fault it is when a check gives no verdict. What is the agent's is unmet, and anything else is an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Blame {
    Nobody,
    /// It has given verdicts, so if it hangs now, that is the agent's doing.
    ForHanging,
    /// Right after an attempt, so is its being killed, or not found.
    ForBreaking,
}
