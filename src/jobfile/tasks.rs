//! The `[tasks]` section.

use std::path::{Component, PathBuf};

use serde::Deserialize;

use super::error::{Mistake, ensure};
use super::stop::{COMMAND_TIMEOUT, KnownFailures, ends_with_its_tests};
use super::values::{self, Span, Word};
use crate::model::command::CommandLine;
use crate::model::job::{Job, PlanSettings, Tasks};
use crate::model::judge::{Condition, DoubtKind, Probe};
use crate::model::merge_queue::MOST_SLOTS;

#[derive(Default, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a [tasks] section")]
pub(super) struct TasksSection {
    /// A Markdown checklist, a `.json` file or a `.flow` folder. Required.
    plan: Option<PathBuf>,
    /// A command that exits 0 when the task is done. Required.
    verify: Option<CommandLine>,
    /// A glob for the JUnit XML reports that `verify` writes.
    junit: Option<String>,
    /// For `verify`. Default: 30m.
    timeout: Option<Span>,
    /// Attempts at one task before it is blocked. Default: 3.
    max_attempts: Option<u32>,
    /// No task starts until `loopctl approve`.
    approve: bool,
    /// How many tasks run at once, each in a worktree of its own. Above 1 it implies `worktree`.
    parallel: Option<u32>,
    /// false accepts an exit 0 however many tests ran, for tasks that are meant to delete some.
    count_tests: Option<bool>,
    /// "allow" takes `verify` for passed if each test that fails also failed before the task.
    known_failures: Option<Word<KnownFailures>>,
}

impl TasksSection {
    pub fn is_parallel(&self) -> bool {
        self.parallel.is_some_and(|tasks| tasks > 1)
    }

    pub fn apply(self, job: &mut Job, sets_cap: bool) -> Result<(), Mistake> {
        let no_plan =
            || Mistake::at("plan", "[tasks] needs `plan`: a Markdown checklist, a prd.json or a .flow folder");
        let no_verify = || {
            Mistake::at(
                "verify",
                "[tasks] needs `verify`: a command that exits 0 when the task in $LOOPCTL_TASK is done",
            )
        };
        let plan = self.plan.ok_or_else(no_plan)?;
        let probe = Probe::Command(values::command(self.verify, "verify")?.ok_or_else(no_verify)?);
        let timeout = Span::above_zero(self.timeout, "timeout")?.unwrap_or(COMMAND_TIMEOUT);
        let max_attempts = self.max_attempts.unwrap_or(3);
        ensure(max_attempts > 0, "max_attempts", "`max_attempts` must be above zero")?;
        let parallel = self.parallel.unwrap_or(1);
        ensure(
            (1..=MOST_SLOTS).contains(&parallel),
            "parallel",
            format!("`parallel` lies between 1 and {MOST_SLOTS}"),
        )?;
        // A plan outside the repository would be shared by all slots, and one agent could remove another's task from
        // it.
        let workdir = &job.settings.workdir;
        let depth = super::git_top(workdir)
            .and_then(|top| workdir.strip_prefix(top).ok())
            .map_or(0, |it| it.components().count());
        let is_inside =
            plan.is_relative() && plan.components().filter(|part| *part == Component::ParentDir).count() <= depth;
        ensure(parallel == 1 || is_inside, "plan", "with `parallel`, `plan` is a relative path inside the repository")?;
        let junit = self.junit.map(|pattern| values::glob(&pattern, "junit")).transpose()?;
        let allows_known_failures = self.known_failures == Some(Word(KnownFailures::Allow));
        if let (Probe::Command(line), true) = (&probe, allows_known_failures) {
            ends_with_its_tests(&line.argv().join(" "))?;
        }
        job.settings.accepted_doubts.extend((self.count_tests == Some(false)).then_some(DoubtKind::TestsChanged));
        let verify = Condition {
            probe,
            criterion: Default::default(),
            value: None,
            timeout,
            junit,
            pending_exit: None,
            allows_known_failures,
        };
        job.settings.counted.verify = verify.count_key().filter(|_| self.count_tests.unwrap_or(true));
        job.settings.plan_file = Some(plan.clone());
        job.tasks = Some(Tasks { plan, verify });
        job.settings.plan =
            Some(PlanSettings { max_attempts, approve: self.approve, sets_cap, parallel, allows_known_failures });
        Ok(())
    }
}
