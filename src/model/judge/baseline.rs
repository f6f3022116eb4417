//! How many tests a command ran before the work, and what a later run must show to be believed.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::model::judge::{Gauge, TestCounts};
use crate::model::text::count;

/// By a digest of the command, so that each keeps its own when the job file is edited around it.
pub type Baselines = BTreeMap<String, Baseline>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Baseline {
    /// `None` until the command has reported counts.
    pub ran: Option<u64>,
    /// The failures that an operator has accepted beside an exit 0.
    pub failed: u64,
    /// What was wrong with the latest run, if it exited 0 and followed an attempt.
    pub doubt: Option<Shortfall>,
    /// The largest run so far, and how many tests it skipped. A runner that stops early shows its tests bit by bit.
    pub peak: (u64, u64),
    /// A person has been at the job, and may have added tests or put some back. The next run's count holds if it is higher.
    pub may_rise: bool,
}

/// Why an exit 0 does not show that the tests pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Shortfall {
    Failures {
        failed: u64,
        ran: u64,
    },
    Fewer {
        ran: u64,
        before: u64,
    },
    CountsGone {
        before: u64,
    },
    /// There is no baseline to compare with, since the suite did not get as far as counting before.
    AllSkipped,
}

impl Baseline {
    pub fn of(tests: Option<TestCounts>) -> Self {
        // A suite that failed to load has not said how many tests it has.
        let has_loaded = |tests: &TestCounts| tests.ran() > 0 || tests.failed == 0;
        Self {
            ran: tests.filter(|tests| tests.is_complete()).filter(has_loaded).map(TestCounts::ran),
            ..Self::default()
        }
    }

    /// Takes in a run that raised no doubt.
    pub fn learn(&mut self, tests: Option<TestCounts>) {
        let ran = Self::of(tests).ran;
        self.ran = if self.may_rise { self.ran.max(ran) } else { self.ran.or(ran) };
        if let Some((ran, tests)) = ran.zip(tests).filter(|(ran, _)| *ran > self.peak.0) {
            self.peak = (ran, tests.skipped);
        }
    }

    /// `tests` are the counts of a run that exited 0.
    pub fn shortfall_of(self, tests: Option<TestCounts>) -> Option<Shortfall> {
        match (tests, self.ran) {
            (Some(tests), _) if tests.failed > self.failed => {
                Some(Shortfall::Failures { failed: tests.failed, ran: tests.ran() })
            }
            (Some(tests), Some(before)) if tests.ran() < before => Some(Shortfall::Fewer { ran: tests.ran(), before }),
            // An agent may delete tests that it has added, but a test that ran is not switched off unnoticed.
            (Some(tests), _) if tests.ran() < self.peak.0 && tests.skipped > self.peak.1 => {
                Some(Shortfall::Fewer { ran: tests.ran(), before: self.peak.0 })
            }
            (Some(tests), None) if tests.ran() == 0 && tests.skipped > 0 => Some(Shortfall::AllSkipped),
            (None, Some(before)) if before > 0 => Some(Shortfall::CountsGone { before }),
            _ => None,
        }
    }

    /// Makes the run that was doubted the measure of later ones.
    pub fn accept(&mut self) {
        if self.doubt.is_some() {
            self.peak = (0, 0);
        }
        match self.doubt.take() {
            Some(Shortfall::Failures { failed, ran }) => (self.failed, self.ran) = (failed, Some(ran)),
            Some(Shortfall::Fewer { ran, .. }) => self.ran = Some(ran),
            Some(Shortfall::CountsGone { .. } | Shortfall::AllSkipped) => self.ran = Some(0),
            None => {}
        }
    }

    /// For an operator, who may have put the tests back before going on.
    pub fn accept_unless_restored(&mut self) {
        self.may_rise = self.doubt.is_some();
        self.accept();
    }
}

impl Shortfall {
    /// The same loss, from a suite that has grown or shrunk to `count` since.
    pub fn against(self, count: Option<u64>) -> Self {
        match (self, count) {
            (Self::Fewer { ran, before }, Some(count)) => {
                Self::Fewer { ran: count.saturating_sub(before - ran), before: count }
            }
            _ => self,
        }
    }

    /// A reviewer can judge whether tests were rightly removed, but a failing test fails whatever anyone thinks.
    pub fn is_for_a_reviewer(self) -> bool {
        !matches!(self, Self::Failures { .. })
    }

    /// True when the run has come nearer to being believed than the one that raised `earlier`.
    pub fn is_less_than(self, earlier: Self) -> bool {
        match (self, earlier) {
            (Self::Failures { failed, .. }, Self::Failures { failed: before, .. }) => failed < before,
            (Self::Fewer { ran, .. }, Self::Fewer { ran: before, .. }) => ran > before,
            _ => false,
        }
    }
}

impl fmt::Display for Shortfall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Failures { failed, .. } => write!(f, "the summary still reports {}", count(failed, "failed test")),
            Self::Fewer { ran, before } => write!(f, "the number of tests that ran fell from {before} to {ran}"),
            Self::CountsGone { before } => {
                write!(f, "the output no longer reports any tests, where {} ran before", count(before, "test"))
            }
            Self::AllSkipped => f.write_str("every test was skipped"),
        }
    }
}

/// The tests that failed before the work, as digests of their names.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FailedTests {
    names: BTreeSet<u64>,
    /// How many ran. A suite that did not load, or stopped early, has not shown all that would fail.
    pub ran: u64,
}

fn digest_of(name: &str) -> u64 {
    // Few enough bits for any reader of JSON.
    u64::from_str_radix(&crate::model::text::digest(name)[..12], 16).unwrap_or_default()
}

impl FailedTests {
    /// `None` unless the runners have counted their tests, and named each one that failed.
    pub fn of<'g>(gauges: impl IntoIterator<Item = &'g Gauge>) -> Option<Self> {
        let mut failed = None::<Self>;
        for (gauge, tests) in gauges.into_iter().filter_map(|gauge| Some((gauge, gauge.tests?))) {
            let failed = failed.get_or_insert_default();
            failed.names.extend(gauge.failing.as_ref()?.iter().map(|name| digest_of(name)));
            failed.ran += tests.ran();
        }
        failed
    }

    pub fn has(&self, name: &str) -> bool {
        self.names.contains(&digest_of(name))
    }

    pub fn has_any(&self, names: &[String]) -> bool {
        names.iter().any(|name| self.has(name))
    }

    pub fn add(&mut self, other: &Self) {
        self.names.extend(&other.names);
    }
}
