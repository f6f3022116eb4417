//! The checks of one commit. GitHub has two kinds, check runs and statuses, and a repository may use both.

use serde::Deserialize;

use super::client::{Error, Gh, Result};
use crate::model::command::Ending;
use crate::model::pull_request::Destination;
use crate::model::text::{self, one_line, some_of};

const FAILURES_QUOTED: usize = 3;
const QUOTED_BYTES: usize = 6000;
const LOG_BYTES: usize = 1 << 20;

pub enum CheckResults {
    None,
    Running(u32),
    /// How many there are, and the names of those that really ran.
    Passed(u32, Vec<String>),
    /// In words for the agent, and their names.
    Failed(String, Vec<String>),
}

#[derive(Deserialize)]
struct Run {
    id: u64,
    name: String,
    head_sha: Option<String>,
    status: String,
    conclusion: Option<String>,
    #[serde(default)]
    output: serde_json::Value,
    #[serde(default)]
    app: serde_json::Value,
}

#[derive(Deserialize)]
struct Suite {
    status: Option<String>,
    conclusion: Option<String>,
    #[serde(default)]
    latest_check_runs_count: u32,
    #[serde(default)]
    app: serde_json::Value,
}

#[derive(Deserialize)]
struct Status {
    context: String,
    state: String,
    description: Option<String>,
    target_url: Option<String>,
}

fn is_actions(app: &serde_json::Value) -> bool {
    app["slug"] == "github-actions"
}

impl Run {
    fn has_failed(&self) -> bool {
        self.status == "completed" && !matches!(self.conclusion.as_deref(), Some("success" | "neutral" | "skipped"))
    }
}

impl Suite {
    /// A workflow's later jobs appear only as its earlier ones end. Other apps leave an empty suite queued for ever.
    fn has_more_to_come(&self) -> bool {
        self.status.as_deref() != Some("completed") && (self.latest_check_runs_count > 0 || is_actions(&self.app))
    }

    /// As when a workflow's file is invalid, or it waits for a maintainer's approval.
    fn could_not_start(&self) -> bool {
        let has_failed = matches!(self.conclusion.as_deref(), Some("failure" | "startup_failure" | "action_required"));
        has_failed && self.latest_check_runs_count == 0
    }
}

impl Gh<'_> {
    /// They are asked for by the commit's id, so the results of an older commit cannot pass for its own.
    pub async fn checks(&self, to: &Destination, commit: &str) -> Result<CheckResults> {
        let of_commit = |what: &str| format!("repos/{}/commits/{commit}/{what}", to.repository);
        // The suites first: if one is complete, the runs that are read after it are all there.
        let suites: Vec<Suite> = match self.get_all(&of_commit("check-suites"), "check_suites").await {
            Err(Error::NotFound(_)) => Vec::new(),
            suites => suites?,
        };
        let mut runs: Vec<Run> = self.get_all(&of_commit("check-runs"), "check_runs").await?;
        runs.retain(|run| run.head_sha.as_deref().is_none_or(|sha| sha == commit));
        // Its combined `state` is "pending" for a commit without any, so only the single statuses count.
        let statuses: Vec<Status> = self.get_all(&of_commit("status"), "statuses").await?;

        if let Some(run) = runs.iter().find(|run| run.conclusion.as_deref() == Some("action_required")) {
            return Err(Error::NeedsPerson(format!("the check {} asks for a person", one_line(&run.name, 100))));
        }
        let failed_runs: Vec<_> = runs.iter().filter(|run| run.has_failed()).collect();
        let failed_statuses: Vec<_> =
            statuses.iter().filter(|it| !["success", "pending"].contains(&&*it.state)).collect();
        if !failed_runs.is_empty() || !failed_statuses.is_empty() {
            let names =
                failed_runs.iter().map(|run| &run.name).chain(failed_statuses.iter().map(|status| &status.context));
            let names = names.map(|name| one_line(name, 100)).collect::<Vec<_>>();
            return Ok(CheckResults::Failed(self.findings(to, &names, &failed_runs, &failed_statuses).await, names));
        }
        if suites.iter().any(Suite::could_not_start) {
            return Err(Error::NeedsPerson(
                "a workflow could not start, or waits for approval; see the pull request's checks".into(),
            ));
        }
        let running = runs.iter().filter(|run| run.status != "completed").count()
            + statuses.iter().filter(|status| status.state == "pending").count();
        let running = running.max(suites.iter().filter(|suite| suite.has_more_to_come()).count());
        Ok(match (running, runs.len() + statuses.len()) {
            (0, 0) => CheckResults::None,
            (0, all) => {
                let ran = runs.iter().filter(|run| run.conclusion.as_deref() != Some("skipped")).map(|run| &run.name);
                let names = ran.chain(statuses.iter().map(|status| &status.context));
                CheckResults::Passed(all as u32, names.map(|name| one_line(name, 100)).collect())
            }
            _ => CheckResults::Running(running as u32),
        })
    }

    async fn findings(&self, to: &Destination, names: &[String], runs: &[&Run], statuses: &[&Status]) -> String {
        let mut parts = vec![format!("the checks of the pull request fail: {}", some_of(names, 10))];
        for run in runs.iter().take(FAILURES_QUOTED) {
            let output =
                ["title", "summary", "text"].map(|key| run.output[key].as_str().unwrap_or_default()).join("\n");
            let (name, conclusion) = (one_line(&run.name, 100), run.conclusion.as_deref().unwrap_or_default());
            let log = self.log_of(to, run).await.unwrap_or_default();
            parts.push(format!("{name} ended as {conclusion}:\n{}\n{log}", text::head(output.trim(), QUOTED_BYTES)));
        }
        for Status { context, state, description, target_url } in statuses.iter().take(FAILURES_QUOTED) {
            let said = [description, target_url].map(|it| it.as_deref().unwrap_or_default()).join(" ");
            parts.push(one_line(&format!("{context} ended as {state}: {said}"), 1000));
        }
        text::plain(parts.join("\n\n").trim_end())
    }

    /// Only a job of GitHub Actions has one. What follows its last error is the runner tidying up.
    async fn log_of(&self, to: &Destination, run: &Run) -> Option<String> {
        if !is_actions(&run.app) && !run.app.is_null() {
            return None;
        }
        let (ending, log, _) =
            self.api(&[&format!("repos/{}/actions/jobs/{}/logs", to.repository, run.id)], &[], LOG_BYTES).await;
        let end = log.rfind("##[error]").and_then(|at| Some(at + log[at..].find('\n')?)).unwrap_or(log.len());
        (ending == Ending::Exited(0)).then(|| text::tail(&log[..end], QUOTED_BYTES).to_owned())
    }
}
