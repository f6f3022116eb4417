//! Reading an issue as it stood when a person with write access vouched for it.

use serde::Deserialize;
use serde_json::{Value, json};

use super::body::code;
use super::client::{Error, Gh, Result, encoded, optional};
use super::comments::as_shown;
use crate::model::issue::{Issue, LONGEST_ISSUE};
use crate::model::{Time, text};

/// The REST API does not say when a body was edited.
const LAST_EDIT: &str = "query($owner: String!, $name: String!, $number: Int!) \
                         { repository(owner: $owner, name: $name) { issue(number: $number) { lastEditedAt } } }";

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Listed {
    pub number: u64,
    html_url: String,
    state: String,
    title: String,
    body: Option<String>,
    user: Value,
    labels: Vec<Value>,
    updated_at: Option<Time>,
    /// GitHub lists pull requests among the issues.
    pull_request: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Event {
    id: u64,
    event: String,
    created_at: Time,
    actor: Value,
    label: Value,
    rename: Value,
}

pub enum Labelling {
    Vouched(Issue),
    /// Holds why the label does not count.
    Void(String),
}

fn is_named(label: &Value, name: &str) -> bool {
    label["name"].as_str().is_some_and(|own| own.to_lowercase() == name.to_lowercase())
}

impl Listed {
    pub fn is_open(&self) -> bool {
        self.state == "open"
    }

    pub fn has_label(&self, name: &str) -> bool {
        self.labels.iter().any(|label| is_named(label, name))
    }
}

impl Gh<'_> {
    pub async fn issue(&self, repository: &str, number: u64) -> Result<Listed> {
        self.get(&format!("repos/{repository}/issues/{number}")).await
    }

    /// The open ones, oldest first.
    pub async fn labelled_issues(&self, repository: &str, label: &str) -> Result<Vec<Listed>> {
        let path = format!("repos/{repository}/issues?labels={}&state=open&direction=asc", encoded(label));
        let mut issues: Vec<Listed> = self.get_all(&path, None).await?;
        issues.retain(|issue| issue.pull_request.is_none() && issue.is_open() && issue.has_label(label));
        issues.sort_by_key(|issue| issue.number);
        Ok(issues)
    }

    /// As it stands, for a user who has named it themselves.
    pub async fn read_issue(&self, repository: &str, number: u64) -> Result<Issue> {
        match self.issue(repository, number).await? {
            Listed { pull_request: Some(_), html_url, .. } => {
                Err(Error::NeedsPerson(format!("{html_url} is a pull request, and no issue")))
            }
            issue if !issue.is_open() => {
                Err(Error::NeedsPerson(format!("{} is closed; reopen it there to go on", issue.html_url)))
            }
            issue => self.with_comments(repository, &issue, &issue.title, None).await,
        }
    }

    pub async fn read_as_labelled(&self, repository: &str, issue: &Listed, label: &str) -> Result<Labelling> {
        let events: Vec<Event> =
            self.get_all(&format!("repos/{repository}/issues/{}/events", issue.number), None).await?;
        let Some(place) = events.iter().rposition(|it| it.event == "labeled" && is_named(&it.label, label)) else {
            return Ok(Labelling::Void("GitHub does not say who labelled it".into()));
        };
        let labelled = &events[place];
        if !self.writers(repository).has(&labelled.actor).await? {
            return Ok(Labelling::Void("whoever labelled it is no person with write access".into()));
        }
        if self.may_be_edited_since(repository, issue, labelled.created_at).await? {
            let (mark, label) = (format!("edited since {}", labelled.id), code(label, 100));
            if self.conversation(repository, issue.number).await?.iter().all(|post| post.mark() != Some(&mark)) {
                let words = format!(
                    "This was edited after it was labelled, so no work has begun. To vouch for the new text, take {label} off and put it on again."
                );
                self.comment(repository, issue.number, &mark, &words).await?;
            }
            return Ok(Labelling::Void("it was edited after it was labelled".into()));
        }
        let title = events[place..].iter().find_map(|event| event.rename["from"].as_str()).unwrap_or(&issue.title);
        let pinned = self.with_comments(repository, issue, title, Some(labelled.created_at)).await?;
        Ok(Labelling::Vouched(Issue { label: Some(label.into()), ..pinned }))
    }

    async fn may_be_edited_since(&self, repository: &str, issue: &Listed, since: Time) -> Result<bool> {
        if issue.updated_at.is_some_and(|at| at <= since) {
            return Ok(false);
        }
        let (owner, name) = repository.split_once('/').unwrap_or_default();
        let query =
            json!({ "query": LAST_EDIT, "variables": { "owner": owner, "name": name, "number": issue.number } });
        let answer = optional(self.post("graphql", query).await)?;
        match answer.pointer("/data/repository/issue/lastEditedAt").map(Option::<Time>::deserialize) {
            Some(Ok(edited)) => Ok(edited.is_some_and(|at| at >= since)),
            // Nobody else without write access can edit it.
            _ if self.writers(repository).has(&issue.user).await? => Ok(false),
            _ => Err(Error::Passing(format!("GitHub does not say whether {} was edited", issue.html_url))),
        }
    }

    async fn with_comments(&self, repository: &str, issue: &Listed, title: &str, until: Option<Time>) -> Result<Issue> {
        let (mut whole, mut writers) = (as_shown(issue.body.as_deref().unwrap_or_default()), self.writers(repository));
        for post in self.conversation(repository, issue.number).await? {
            if until.is_none_or(|until| post.updated_at <= Some(until)) && writers.wrote(&post).await? {
                whole += &format!("\n\nA comment by {}:\n{}", post.author(), as_shown(post.body()));
            }
        }
        let cut = if whole.len() > LONGEST_ISSUE { "\n[The rest is cut.]" } else { "" };
        Ok(Issue {
            number: issue.number,
            url: issue.html_url.clone(),
            title: text::one_line(title, 300).into(),
            text: (text::head(&text::plain(&whole), LONGEST_ISSUE) + cut).into(),
            label: None,
        })
    }
}
