//! How a job is confined, and what its `[sandbox]` section adds to the defaults.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    schemars::JsonSchema,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Level {
    #[default]
    Off,
    /// With Landlock, which needs nothing installed.
    Basic,
    /// With bubblewrap.
    Strict,
}

/// Its paths are absolute, and need not exist. Its level is among the job's settings.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sandbox {
    pub write: Vec<PathBuf>,
    pub hide: Vec<PathBuf>,
    pub network: bool,
}

impl Default for Sandbox {
    fn default() -> Self {
        Self { write: Vec::new(), hide: Vec::new(), network: true }
    }
}
