//! Finding, opening and describing a pull request.

use serde::Deserialize;
use serde_json::json;

use super::client::{Gh, Result, encoded};
use crate::model::pull_request::Destination;

#[derive(Deserialize)]
struct Repository {
    full_name: String,
    default_branch: String,
}

#[derive(Debug, Deserialize)]
pub struct Pull {
    pub number: u64,
    pub html_url: String,
    state: String,
    merged_at: Option<String>,
    /// A list has only `merged_at`.
    merged: Option<bool>,
    /// `None` while GitHub is still working it out.
    pub mergeable: Option<bool>,
    #[serde(default)]
    pub title: String,
    pub body: Option<String>,
    pub head: Head,
    /// Who opened it.
    #[serde(default)]
    pub(super) user: serde_json::Value,
}

#[derive(Debug, Deserialize)]
pub struct Head {
    pub sha: String,
}

impl Pull {
    pub fn is_open(&self) -> bool {
        self.state == "open"
    }

    pub fn is_merged(&self) -> bool {
        self.merged_at.is_some() || self.merged == Some(true)
    }
}

impl Gh<'_> {
    /// `pushed_to` is the address of the remote that gets `branch`, which may be a fork. Without `base`, the default branch is.
    pub async fn destination(&self, branch: &str, pushed_to: &str, base: Option<String>) -> Result<Destination> {
        let Repository { full_name, default_branch } = self.get("repos/{owner}/{repo}").await?;
        let is_hosted =
            pushed_to.contains(':') && !pushed_to.starts_with("file:") && !pushed_to.starts_with(['/', '.']);
        let of_remote = pushed_to.trim_end_matches('/').rsplit(['/', ':']).nth(1).filter(|_| is_hosted);
        let own = full_name.split('/').next().unwrap_or_default();
        let owner = of_remote.unwrap_or(own);
        // That a fork has a branch does not say that the repository which it came from has it too.
        let base = base.filter(|_| owner.eq_ignore_ascii_case(own)).unwrap_or(default_branch);
        Ok(Destination { head: format!("{owner}:{branch}"), base, base_commit: None, repository: full_name })
    }

    pub async fn pull(&self, to: &Destination, number: u64) -> Result<Pull> {
        self.get(&format!("repos/{}/pulls/{number}", to.repository)).await
    }

    /// The open one from the job's branch, or else a closed one whose body has `mark`.
    pub async fn find_pull(&self, to: &Destination, mark: &str) -> Result<Option<Pull>> {
        let head = encoded(&to.head);
        let pulls: Vec<Pull> =
            self.get(&format!("repos/{}/pulls?head={head}&state=all&per_page=100", to.repository)).await?;
        let is_ours = |pull: &Pull| pull.is_open() || pull.body.as_ref().is_some_and(|body| body.contains(mark));
        Ok(pulls.into_iter().filter(is_ours).max_by_key(|pull| (pull.is_open(), pull.number)))
    }

    pub async fn open_pull(&self, to: &Destination, title: &str, body: &str) -> Result<Pull> {
        let fields = json!({ "title": title, "head": to.head, "base": to.base, "body": body });
        self.request("POST", &format!("repos/{}/pulls", to.repository), Some(fields)).await
    }

    pub async fn describe_pull(&self, to: &Destination, number: u64, title: &str, body: &str) -> Result<()> {
        let path = format!("repos/{}/pulls/{number}", to.repository);
        self.request::<serde_json::Value>("PATCH", &path, Some(json!({ "title": title, "body": body }))).await.map(drop)
    }
}
