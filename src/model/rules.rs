//! The rules: what a person has set to judge, limit and page, and what no code of an agent's may change.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Fingerprint;
use crate::model::record::LaneId;
use crate::model::text::Prose;

/// The rules as they stood before a child started. Complete in itself, since whoever compares them after a crash may
/// find the job file gone. The plan's tasks are rules too, and the ledger has their text.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Rules {
    pub files: Vec<(Rule, Fingerprint)>,
    pub folders: Vec<ProtectedFiles>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rule {
    JobFile(PathBuf),
    /// What this job file takes from the user's config.
    Defaults(PathBuf),
    EnvFile(PathBuf),
    ReviewPrompt(PathBuf),
    HiddenFiles(PathBuf),
}

impl Rule {
    /// The same kind of rule in another file. `None` for those that lie outside the repository.
    pub fn at(&self, file: PathBuf) -> Option<Self> {
        match self {
            Self::JobFile(_) => Some(Self::JobFile(file)),
            Self::EnvFile(_) => Some(Self::EnvFile(file)),
            Self::ReviewPrompt(_) => Some(Self::ReviewPrompt(file)),
            Self::Defaults(_) | Self::HiddenFiles(_) => None,
        }
    }
}

/// The protected files of one lane.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProtectedFiles {
    pub lane: LaneId,
    pub workdir: PathBuf,
    pub patterns: Vec<String>,
    /// Where the sandbox keeps every child from writing, relative to `workdir`.
    pub out_of_reach: Vec<PathBuf>,
    /// Of all the names and hashes.
    pub digest: Fingerprint,
    /// `None` where there are too many to store.
    pub hashes: Option<BTreeMap<String, String>>,
}

/// Whatever can run an agent's code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum Child {
    #[strum(to_string = "the agent")]
    Agent,
    #[strum(to_string = "the check")]
    Check,
    #[strum(to_string = "`setup`")]
    Setup,
    #[strum(to_string = "`prepare`")]
    Prepare,
    #[strum(to_string = "the gate")]
    Gate,
    #[strum(to_string = "`input`")]
    Input,
    #[strum(to_string = "a command from the menu")]
    Command,
    #[strum(to_string = "a git hook")]
    Hook,
    /// One in another lane, or one whose supervisor died.
    #[strum(to_string = "one of the job's commands")]
    Unknown,
}

/// What a record keeps of the guard. The [`Rules`] have a row of their own.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct GuardState {
    pub pin: Pin,
    /// Of `env_file` and the hidden files, which decide a verdict as the job file does.
    pub inputs: Fingerprint,
    /// The protected files and folders that the job's own commands write, such as a test report.
    pub outputs: BTreeMap<Child, BTreeSet<PathBuf>>,
    /// When a child edited the plan, until the plan is next read.
    pub plan_edit: Option<Prose>,
}

/// Holds the fingerprint of the stored rules.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Pin {
    #[default]
    None,
    /// No child runs, so an edit is a person's.
    Released(Fingerprint),
    /// A child may be running.
    Held(Fingerprint),
    /// After a breach: a person wants the rules put back as they were pinned, and compared again.
    Restoring(Fingerprint),
}

impl GuardState {
    pub fn is_watching(&self) -> bool {
        matches!(self.pin, Pin::Held(_) | Pin::Restoring(_))
    }

    pub fn is_output_of(&self, child: Child, file: &Path) -> bool {
        let mut known = self.outputs.iter().filter(|(writer, _)| child == **writer || child == Child::Unknown);
        known.any(|(_, paths)| file.ancestors().any(|path| paths.contains(path)))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileEdit {
    /// Relative to the workdir, if it lies there.
    pub path: PathBuf,
    pub kind: EditKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum EditKind {
    #[strum(to_string = "was added")]
    Added,
    #[strum(to_string = "changed")]
    Changed,
    #[strum(to_string = "was deleted")]
    Deleted,
}

/// What git makes of a file. Outside git each one is loose.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InGit {
    Tracked,
    Ignored,
    Loose,
}

impl std::fmt::Display for FileEdit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "the protected file {} {}", self.path.display(), self.kind)
    }
}
