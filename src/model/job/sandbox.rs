//! What a job's `[sandbox]` section adds to the defaults.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// Its paths are absolute, and need not exist.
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
