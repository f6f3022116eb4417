//! The checks of one commit. GitHub has two kinds, check runs and statuses, and a repository may use both.

use std::collections::{HashMap, HashSet};

use serde::Deserialize;
use serde_json::{Value, json};

use super::client::{Gh, Result, encoded, optional};
use crate::model::command::Ending;
use crate::model::pull_request::{CheckReport, CheckRun, CheckState, Destination};
use crate::model::text::{self, one_line, some_of};

const FAILURES_QUOTED: usize = 3;
/// Of the runs that have failed or were cancelled, how many have their annotations read.
const MOST_ANNOTATED: usize = 10;
const QUOTED_BYTES: usize = 6000;
const LOG_BYTES: usize = 1 << 20;

/// From gh 2.97 on, a log in colour needs this. Older ones do not know it.
const ALLOW_ESCAPES: &str = "--allow-escape-sequences";

/// GitHub Actions says these in an annotation, and the run's conclusion alone would mislead.
const RUNNER_DIED: [&str; 3] =
    ["lost communication with the server", "received a shutdown signal", "was not acquired by Runner"];
const TOOK_TOO_LONG: &str = "exceeded the maximum execution time";

pub struct CommitChecks {
    runs: Vec<Run>,
    statuses: Vec<Status>,
    suites: Vec<Suite>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Run {
    id: u64,
    name: String,
    head_sha: Option<String>,
    status: String,
    conclusion: Option<String>,
    details_url: Option<String>,
    output: Value,
    app: Value,
    check_suite: Value,
    #[serde(skip)]
    annotations: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Suite {
    status: Option<String>,
    conclusion: Option<String>,
    latest_check_runs_count: u32,
    app: Value,
}

#[derive(Deserialize)]
struct Status {
    context: String,
    state: String,
    description: Option<String>,
    target_url: Option<String>,
}

fn is_actions(app: &Value) -> bool {
    app["slug"] == "github-actions"
}

impl Run {
    fn state(&self) -> CheckState {
        match self.conclusion.as_deref().unwrap_or_default() {
            _ if self.status != "completed" => CheckState::Running,
            "success" => CheckState::Passed,
            "neutral" | "skipped" => CheckState::Skipped,
            "action_required" | "startup_failure" => CheckState::NeedsPerson,
            _ if self.annotations.contains(TOOK_TOO_LONG) => CheckState::Failed,
            "cancelled" | "stale" => CheckState::Lost,
            _ if RUNNER_DIED.iter().any(|words| self.annotations.contains(words)) => CheckState::Lost,
            _ => CheckState::Failed,
        }
    }

    fn name(&self) -> String {
        one_line(&self.name, 200)
    }
}

impl Status {
    fn state(&self) -> CheckState {
        match self.state.as_str() {
            "success" => CheckState::Passed,
            "pending" => CheckState::Running,
            _ => CheckState::Failed,
        }
    }
}

impl Suite {
    /// A workflow's later jobs appear only as its earlier ones end. Other apps leave an empty suite queued for ever.
    fn has_more_to_come(&self) -> bool {
        self.status.as_deref() != Some("completed") && (self.latest_check_runs_count > 0 || is_actions(&self.app))
    }

    fn could_not_start(&self) -> bool {
        let has_failed = matches!(self.conclusion.as_deref(), Some("failure" | "startup_failure" | "action_required"));
        has_failed && self.latest_check_runs_count == 0
    }
}

impl CommitChecks {
    pub fn report(&self) -> CheckReport {
        let runs = self.runs.iter().map(|run| CheckRun { id: run.id, name: run.name(), state: run.state() });
        let statuses =
            self.statuses.iter().map(|it| CheckRun { id: 0, name: one_line(&it.context, 200), state: it.state() });
        CheckReport {
            runs: runs.chain(statuses).collect(),
            suites_to_come: self.suites.iter().filter(|suite| suite.has_more_to_come()).count(),
            has_unstarted_workflow: self.suites.iter().any(Suite::could_not_start),
        }
    }
}

impl Gh<'_> {
    /// They are asked for by the commit's id, so the results of an older commit cannot pass for its own.
    pub async fn checks(&self, to: &Destination, commit: &str) -> Result<CommitChecks> {
        let of_commit = |what: &str| format!("repos/{}/commits/{commit}/{what}", to.repository);
        // The suites first: if one is complete, the runs that are read after it are all there.
        let suites = optional(self.get_all(&of_commit("check-suites"), Some("check_suites")).await)?;
        let mut runs: Vec<Run> = self.get_all(&of_commit("check-runs"), Some("check_runs")).await?;
        runs.retain(|run| run.head_sha.as_deref().is_none_or(|sha| sha == commit));
        self.keep_the_newest(to, commit, &mut runs).await?;
        let is_annotated = |run: &&mut Run| {
            matches!(run.state(), CheckState::Failed | CheckState::Lost)
                && run.output["annotations_count"].as_u64() > Some(0)
        };
        for run in runs.iter_mut().filter(is_annotated).take(MOST_ANNOTATED) {
            let all: Vec<Value> =
                optional(self.get(&format!("repos/{}/check-runs/{}/annotations", to.repository, run.id)).await)?;
            let line = |it: &Value| {
                format!(
                    "{}:{}: {}\n",
                    it["path"].as_str().unwrap_or_default(),
                    it["start_line"],
                    it["message"].as_str().unwrap_or_default()
                )
            };
            run.annotations = all.iter().map(line).collect();
        }
        // Its combined `state` is "pending" for a commit without any, so only the single statuses count.
        Ok(CommitChecks { runs, suites, statuses: self.get_all(&of_commit("status"), Some("statuses")).await? })
    }

    /// GitHub leaves an older run out only within one suite, and a workflow that starts again gets another. Two
    /// workflows may also each have a job of one name, and then neither stands for the other.
    async fn keep_the_newest(&self, to: &Destination, commit: &str, runs: &mut Vec<Run>) -> Result<()> {
        let mut workflows = HashMap::new();
        if HashSet::<&str>::from_iter(runs.iter().map(|run| &*run.name)).len() < runs.len() {
            let path = format!("repos/{}/actions/runs?head_sha={commit}", to.repository);
            let all: Vec<Value> = optional(self.get_all(&path, Some("workflow_runs")).await)?;
            workflows.extend(all.iter().filter_map(|it| {
                Some((it["check_suite_id"].as_u64()?, (it["workflow_id"].as_u64(), it["event"].to_string())))
            }));
        }
        // A run that was skipped, as after a new label, takes nothing back.
        runs.sort_by_key(|run| std::cmp::Reverse((run.state() != CheckState::Skipped, run.id)));
        let (mut checks, mut triggers) = (HashSet::new(), HashSet::new());
        runs.retain(|run| {
            let (workflow, event) =
                run.check_suite["id"].as_u64().and_then(|suite| workflows.get(&suite)).cloned().unwrap_or_default();
            let check = (run.name.clone(), run.app["slug"].to_string(), workflow);
            // A push and the pull request may each start a workflow. One cancels the other, or both have to pass.
            let is_first_of_its_event = triggers.insert((check.clone(), event));
            checks.insert(check)
                || (is_first_of_its_event && matches!(run.state(), CheckState::Failed | CheckState::Running))
        });
        Ok(())
    }

    /// The checks that the base's rulesets and its branch protection name.
    pub async fn required_checks(&self, to: &Destination) -> Result<Vec<String>> {
        let (repository, base) = (&to.repository, encoded(&to.base));
        let rules: Vec<Value> =
            optional(self.get_all(&format!("repos/{repository}/rules/branches/{base}"), None).await)?;
        let branch: Value = optional(self.get(&format!("repos/{repository}/branches/{base}")).await)?;
        let of_rules =
            rules.iter().filter_map(|rule| rule["parameters"]["required_status_checks"].as_array()).flatten();
        let protection = &branch["protection"]["required_status_checks"];
        let of_branch = protection["contexts"].as_array().filter(|_| protection["enforcement_level"] != "off");
        let names = of_rules.map(|check| &check["context"]).chain(of_branch.into_iter().flatten());
        Ok(names.filter_map(Value::as_str).map(|name| one_line(name, 200)).collect())
    }

    /// Asks for the lost runs with these `names` again, and gives each with its id.
    pub async fn rerun(&self, to: &Destination, checks: &CommitChecks, names: &[String]) -> Result<Vec<(String, u64)>> {
        let lost = Vec::from_iter(
            checks.runs.iter().filter(|run| run.state() == CheckState::Lost && names.contains(&run.name())),
        );
        let mut asked = HashSet::new();
        for run in &lost {
            // While one job of a workflow runs again no other can be started, so all are asked for at once.
            let workflow = run
                .details_url
                .as_ref()
                .and_then(|url| url.split_once("/actions/runs/")?.1.split('/').next()?.parse::<u64>().ok());
            let path = match workflow {
                _ if !is_actions(&run.app) => format!("check-runs/{}/rerequest", run.id),
                Some(workflow) => format!("actions/runs/{workflow}/rerun-failed-jobs"),
                None => format!("actions/jobs/{}/rerun", run.id),
            };
            if asked.insert(path.clone()) {
                self.post(&format!("repos/{}/{path}", to.repository), json!({})).await?;
            }
        }
        Ok(lost.iter().map(|run| (run.name(), run.id)).collect())
    }

    /// What has failed, in words for the agent.
    pub async fn findings(&self, to: &Destination, checks: &CommitChecks) -> String {
        let names = checks.report().names(CheckState::Failed);
        let mut parts = vec![format!("the checks of the pull request fail: {}", some_of(&names, 10))];
        for run in checks.runs.iter().filter(|run| run.state() == CheckState::Failed).take(FAILURES_QUOTED) {
            let output =
                ["title", "summary", "text"].map(|key| run.output[key].as_str().unwrap_or_default()).join("\n");
            let output = text::head(format!("{}\n{}", output.trim(), run.annotations).trim(), QUOTED_BYTES);
            let (conclusion, log) = (run.conclusion.as_deref().unwrap_or_default(), self.log_of(to, run).await);
            parts.push(format!("{} ended as {conclusion}:\n{output}\n{log}", run.name()));
        }
        for status in checks.statuses.iter().filter(|it| it.state() == CheckState::Failed).take(FAILURES_QUOTED) {
            let said = [&status.description, &status.target_url].map(|it| it.as_deref().unwrap_or_default()).join(" ");
            parts.push(one_line(&format!("{} ended as {}: {said}", status.context, status.state), 1000));
        }
        text::plain(parts.join("\n\n").trim_end())
    }

    /// Only a job of GitHub Actions has one. What follows its last error is the runner tidying up.
    async fn log_of(&self, to: &Destination, run: &Run) -> String {
        if !is_actions(&run.app) && !run.app.is_null() {
            return String::new();
        }
        let path = format!("repos/{}/actions/jobs/{}/logs", to.repository, run.id);
        let (mut ending, mut log, mut said) = self.api(&[&path], &[], LOG_BYTES).await;
        if said.contains(ALLOW_ESCAPES) {
            (ending, log, said) = self.api(&[&path, ALLOW_ESCAPES], &[], LOG_BYTES).await;
        }
        if ending != Ending::Exited(0) {
            tracing::warn!("the log of the check {} could not be read: {said}", run.name());
            return format!("Its log could not be read: {said}");
        }
        let end = log.rfind("##[error]").and_then(|at| Some(at + log[at..].find('\n')?)).unwrap_or(log.len());
        text::tail(&log[..end], QUOTED_BYTES).to_owned()
    }
}
