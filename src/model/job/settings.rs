//! The part of a job file that policy needs. The ledger keeps a copy, so that `status`, `resume`
//! and the closing of a lost attempt work where the file is not at hand.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;

use chrono_tz::Tz;
use serde::{Deserialize, Serialize};

use super::Level;
use crate::model::Fingerprint;
use crate::model::agents::{Candidate, Seat};
use crate::model::budget::Limits;
use crate::model::issue::IssueWork;
use crate::model::judge::DoubtKind;
use crate::model::page::Channel;
use crate::model::schedule::{Backoff, Schedule};
use crate::model::search::{Criterion, Revert};
use crate::model::standing::MenuItem;
use crate::model::text::{dollars, size, span};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    /// A fingerprint of the job file's text.
    pub version: String,
    /// A fingerprint of the stop condition: when it changes, earlier measurements no longer compare.
    pub goal: Fingerprint,
    /// `None` for a job given by flags.
    pub file: Option<PathBuf>,
    /// The command line that runs the job.
    pub run_command: String,
    pub workdir: PathBuf,
    pub env_file: Option<PathBuf>,
    /// The agent's notes file, relative to the workdir.
    pub notes: PathBuf,
    /// Likewise.
    pub plan_file: Option<PathBuf>,
    /// Likewise, what `copy` names.
    pub copied: Vec<PathBuf>,
    pub schedule: Option<Schedule>,
    pub timezone: Tz,
    pub limits: Limits,
    pub backoff: Backoff,
    pub dispatch_on_error: bool,
    pub settle: Option<Duration>,
    /// How long the check may say that it does not know yet. `None` without `pending_exit`.
    pub pending_timeout: Option<Duration>,
    /// In the order in which the job turns to them.
    pub agents: Vec<Candidate>,
    pub channels: Vec<Channel>,
    pub counted: Counted,
    /// One for each part of `[stop]` where the job ranks its results, and otherwise none.
    pub criteria: Vec<Criterion>,
    pub confirm: ConfirmSettings,
    /// These doubts are only recorded.
    pub accepted_doubts: BTreeSet<DoubtKind>,
    /// A part of `[stop]` is a command.
    pub checks_by_command: bool,
    /// The agent may end the job or its task by asking for a person.
    pub may_give_up: bool,
    /// The agent only reads and answers, as in an interview. It gets its prompt with nothing added.
    pub read_only: bool,
    /// The patterns of `protect`.
    pub protected: Vec<String>,
    /// How everything that runs the agent's code is confined.
    pub sandbox: Level,

    pub plan: Option<PlanSettings>,
    pub review: Option<ReviewSettings>,
    pub git: GitSettings,
    pub issues: Option<IssueWork>,
    /// Something has to be done once a round before any work: `setup`, or making the worktree.
    pub sets_up: bool,
    pub prepares: bool,

    pub standing: bool,
    /// A standing job with neither `[stop]` nor `[tasks]`: each wake that passes its gate is an attempt.
    pub unmeasured: bool,
    pub gated: bool,
    pub triggered: bool,
    pub max_events: u32,
    pub menu: BTreeMap<String, MenuItem>,
    pub then: Option<String>,
}

/// The keys of the baselines of tests. `None` stands for a check that the test-count guard does not cover.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Counted {
    /// One for each part of `[stop]`.
    pub stop: Vec<Option<String>>,
    pub verify: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ConfirmSettings {
    /// 0 where the job does not say.
    pub times: u32,
    pub clean: bool,
    /// `None` where there is no hidden check.
    pub max_failures: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PlanSettings {
    pub max_attempts: u32,
    pub approve: bool,
    /// No `max_iterations` was given, so the size of the first plan sets it.
    pub sets_cap: bool,
    /// How many tasks may run at once.
    pub parallel: u32,
    #[serde(default)]
    pub allows_known_failures: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReviewSettings {
    pub max_rounds: u32,
    pub plan: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct GitSettings {
    pub worktree: bool,
    pub require_commit: bool,
    pub push: bool,
    pub pull_request: bool,
    /// The job goes on after green, until a person merges its pull request.
    pub until_merged: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revert: Option<Revert>,
}

impl ReviewSettings {
    pub const DEFAULT_ROUNDS: u32 = 3;
}

impl GitSettings {
    /// True when finished work is committed or pushed by loopctl, and not merely left where it is.
    pub fn delivers(self) -> bool {
        self.worktree || self.push
    }
}

impl Settings {
    /// True when more than `[stop]` decides whether work is accepted, so that its tree has to be known.
    pub fn tracks_trees(&self) -> bool {
        let checks_out_afresh = self.confirm.clean || self.confirm.max_failures.is_some();
        let has_further_checks = self.plan.is_some() || self.review.is_some() || checks_out_afresh;
        self.git.delivers() || self.reverts() || has_further_checks
    }

    /// That of `[review]`, or else a preset that reviews its own work when there is a doubt.
    pub fn has_a_reviewer(&self) -> bool {
        self.review.is_some() || self.agents.iter().any(|agent| agent.seat == Seat::Reviewer(0))
    }

    pub fn max_review_rounds(&self) -> u32 {
        self.review.map_or(ReviewSettings::DEFAULT_ROUNDS, |review| review.max_rounds)
    }

    pub fn is_a_template(&self) -> bool {
        matches!(self.issues, Some(IssueWork::Template { .. }))
    }

    pub fn issue_number(&self) -> Option<u64> {
        if let Some(IssueWork::One { number, .. }) = self.issues { Some(number) } else { None }
    }

    /// The job whose file this one shares with other issues' jobs.
    pub fn template(&self) -> Option<&str> {
        if let Some(IssueWork::One { template, .. }) = &self.issues { template.as_deref() } else { None }
    }

    /// True when the job's questions are posted on its issue or its pull request.
    pub fn asks_on_github(&self) -> bool {
        self.issue_number().is_some() || (self.git.until_merged && !self.is_a_template())
    }

    pub fn is_sandboxed(&self) -> bool {
        self.sandbox != Level::Off
    }

    pub fn has_fallbacks(&self) -> bool {
        self.agents.iter().any(|agent| agent.seat.fallback().is_some())
    }

    pub fn reverts(&self) -> bool {
        self.git.revert.is_some()
    }

    /// True when a part of `[stop]` has `goal` in place of a target.
    pub fn has_goal(&self) -> bool {
        self.criteria.iter().any(Criterion::is_goal)
    }

    /// True when each attempt is an idea to remember, so that the next ones do not try it again.
    pub fn lists_what_was_tried(&self) -> bool {
        self.reverts() || self.has_goal()
    }

    pub fn has_stop(&self) -> bool {
        !self.counted.stop.is_empty()
    }

    /// True when a change's edits have to be told from other people's, to push them or to take them out.
    pub fn tracks_footprints(&self) -> bool {
        !self.git.worktree && (self.git.push || self.plan.is_some() || self.reverts())
    }

    /// Each limit that is set, by its key in the job file.
    pub fn listed_limits(&self) -> Vec<(&'static str, String)> {
        let from_plan =
            self.plan.filter(|plan| plan.sets_cap).map(|plan| format!("{} for each task", plan.max_attempts));
        let limits = &self.limits;
        let listed = [
            ("max_iterations", from_plan.or(Some(limits.max_iterations.to_string()))),
            ("max_stalled", Some(limits.max_stalled.to_string())),
            ("max_cost", limits.max_cost.map(dollars)),
            ("max_tokens", limits.max_tokens.map(|tokens| tokens.to_string())),
            ("max_duration", limits.max_duration.map(span)),
            ("max_memory", limits.max_memory.map(size)),
            ("max_cost_per_day", limits.max_cost_per_day.map(dollars)),
            ("max_iterations_per_day", limits.max_iterations_per_day.map(|attempts| attempts.to_string())),
            ("max_account_cost_per_day", limits.max_account_cost_per_day.map(dollars)),
        ];
        listed.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
    }

    pub fn describe_limits(&self) -> String {
        self.listed_limits().iter().map(|(key, value)| format!("{key} = {value}")).collect::<Vec<_>>().join(", ")
    }
}
