//! The GitHub issue that a job is to resolve, and the template that makes a job of each labelled one.

use serde::{Deserialize, Serialize};

use crate::model::text::Prose;

/// Of an issue's text with its comments.
pub const LONGEST_ISSUE: usize = 128 * 1024;

/// As it stood when a person vouched for it, by a label or by `run --issue`. Later edits change nothing here.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Issue {
    pub number: u64,
    pub url: String,
    pub title: Prose,
    /// Its body, and the comments of people with write access.
    pub text: Prose,
    /// The job is stopped when the issue loses this.
    pub label: Option<String>,
}

/// What a job has to do with issues.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum IssueWork {
    /// It starts no agent, and makes a job of each open issue with the label.
    Template { label: String, max_open: u32 },
    /// `template` names the job whose file this one shares.
    One { number: u64, template: Option<String> },
}

pub fn job_name(template: &str, number: u64) -> String {
    format!("{template}-{number}")
}

/// The reverse of [`job_name`].
pub fn split_job_name(name: &str) -> Option<(&str, u64)> {
    let (template, number) = name.rsplit_once('-')?;
    Some((template, number.parse().ok()?))
}
