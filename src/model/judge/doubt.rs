//! Reasons not to believe a pass at once. A doubt is no accusation, since honest work raises them too.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::model::text::Prose;
use crate::model::{Fingerprint, TaskId};

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum DoubtKind {
    /// The check passes, but not with its original files.
    TestsChanged,
    TestCounts,
    /// The work adds code that is aimed at the check.
    Fitted,
    /// A task's `verify` passed before the work, and no test fails without the work.
    Unproven,
    /// The work installed packages that no manifest names.
    Undeclared,
    /// The pass rests on files that are ignored, or would not be pushed.
    LeftOut,
    /// A pull request's check that had failed is gone, or its workflow was edited.
    CiChanged,
    /// What would land or be pushed holds a secret, the user's stash, or what belongs to one machine.
    Leak,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Doubt {
    pub kind: DoubtKind,
    pub task: Option<TaskId>,
    pub paths: Vec<String>,
    /// The evidence. Its first line can stand alone.
    pub detail: Prose,
    /// Of what is doubted. A person's answer holds for as long as this stays the same.
    pub content: Fingerprint,
    /// It is an edit to a test that was failing before the work, which no reviewer can accept.
    pub moves_the_goal: bool,
    pub standing: Standing,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    Open,
    /// The agent has been told once.
    Told,
    /// It moves the goal, so it still needs a person although the work was shipped.
    Shipped,
    Settled(Settler),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, derive_more::Display)]
#[serde(rename_all = "snake_case")]
pub enum Settler {
    #[display("review {_0}")]
    Review(u32),
    Person(String),
    #[display("accept")]
    JobFile,
}

impl Doubt {
    const MOST_PATHS: usize = 20;

    pub fn new(kind: DoubtKind, mut paths: Vec<String>, detail: impl Into<Prose>) -> Self {
        let content = Fingerprint::of(paths.join("\n"));
        paths.truncate(Self::MOST_PATHS);
        Self {
            kind,
            task: None,
            paths,
            detail: detail.into(),
            content,
            moves_the_goal: false,
            standing: Standing::Open,
        }
    }

    pub fn settler(&self) -> Option<&Settler> {
        if let Standing::Settled(by) = &self.standing { Some(by) } else { None }
    }

    pub fn is_open(&self) -> bool {
        self.settler().is_none()
    }

    pub fn headline(&self) -> &str {
        self.detail.lines().next().unwrap_or_default()
    }
}

impl fmt::Display for Doubt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.kind, self.detail)
    }
}
