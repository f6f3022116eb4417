//! Finding out what the login may not do, before any work is paid for.

use serde_json::{Value, json};

use super::client::{Error, Gh, Result, encoded};
use crate::model::pull_request::Destination;

impl Gh<'_> {
    /// GitHub looks at the permission before it looks at a request, so one that is invalid shows that and changes nothing.
    async fn is_refused(&self, to: &Destination, path: &str, body: Option<Value>) -> Result<bool> {
        let method = if body.is_some() { "POST" } else { "GET" };
        match self.request::<Value>(method, &format!("repos/{}/{path}", to.repository), body).await {
            Err(Error::Forbidden(_)) => Ok(true),
            Err(limit @ Error::RateLimited { .. }) => Err(limit),
            _ => Ok(false),
        }
    }

    /// Fails with all that is missing. Otherwise it gives a warning, if there is one.
    pub async fn check_permissions(&self, to: &Destination, issue: Option<u64>) -> Result<Option<&'static str>> {
        let (base, mut missing) = (encoded(&to.base), Vec::new());
        let mut needs = vec![
            ("read check runs (Checks)", format!("commits/{base}/check-runs?per_page=1"), None),
            ("read statuses (Commit statuses)", format!("commits/{base}/status?per_page=1"), None),
            ("open a pull request (Pull requests, write)", "pulls".into(), Some(json!({}))),
        ];
        needs.extend(issue.map(|number| {
            ("comment on the issue (Issues, write)", format!("issues/{number}/comments"), Some(json!({})))
        }));
        for (what, path, body) in needs {
            missing.extend(self.is_refused(to, &path, body).await?.then_some(what));
        }
        if !missing.is_empty() {
            return Err(Error::Forbidden(format!(
                "gh's login for {} may not {}. A fine-grained token may have no way to read checks; `gh auth login` \
                 gives one that can do all of that",
                to.repository,
                missing.join(", nor ")
            )));
        }
        let lacks_logs = self.is_refused(to, "actions/runs?per_page=1", None).await?;
        Ok(lacks_logs.then_some("gh's login may not read Actions, so the agent will get no log of a check that fails"))
    }
}
