//! `issue`, and the `[issues]` section.

use serde::Deserialize;

use super::error::{Mistake, ensure};
use crate::model::issue::IssueWork;

const MOST_OPEN: u32 = 100;

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "an [issues] section")]
pub(super) struct IssuesSection {
    /// Each open issue to which someone with write access has given this label becomes a job. Default: "loopctl".
    label: String,
    /// How many of those jobs may be unfinished at once. Default: 3.
    max_open: u32,
}

impl Default for IssuesSection {
    fn default() -> Self {
        Self { label: "loopctl".into(), max_open: 3 }
    }
}

pub(super) fn work(number: Option<u64>, section: Option<IssuesSection>) -> Result<Option<IssueWork>, Mistake> {
    ensure(number != Some(0), "issue", "an issue's number is 1 or more")?;
    ensure(number.is_none() || section.is_none(), "issue", "give `issue` or [issues], not both")?;
    let Some(IssuesSection { label, max_open }) = section else {
        return Ok(number.map(|number| IssueWork::One { number, template: None }));
    };
    let label = label.trim().to_owned();
    ensure(
        !label.is_empty() && !label.contains(','),
        "issues.label",
        "`label` is the name of one label, with no comma",
    )?;
    ensure(
        (1..=MOST_OPEN).contains(&max_open),
        "issues.max_open",
        format!("`max_open` lies between 1 and {MOST_OPEN}"),
    )?;
    Ok(Some(IssueWork::Template { label, max_open }))
}
