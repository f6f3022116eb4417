//! The `[sandbox]` section.

use std::path::{Component, Path, PathBuf};

use serde::Deserialize;

use super::error::{Mistake, ensure};
use super::values::List;
use crate::model::job::{Job, Sandbox};

#[derive(Default, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a [sandbox] section")]
pub(super) struct SandboxSection {
    /// Paths that are writable besides the defaults.
    write: List<String>,
    /// Paths that are unreadable besides the defaults.
    hide: List<String>,
    /// With false there is no network, for the agent and the checks alike.
    network: Option<bool>,
}

impl SandboxSection {
    pub fn apply(self, job: &mut Job) -> Result<(), Mistake> {
        let workdir = &job.settings.workdir;
        let write = paths(&self.write, "write", workdir)?;
        let mut hide = paths(&self.hide, "hide", workdir)?;
        hide.extend(job.hidden_check.iter().filter_map(|hidden| hidden.files.clone()));
        ensure(!hide.contains(workdir), "hide", "`hide` names workdir itself, where the agent has to work")?;
        if let Some(path) = write.iter().find(|path| hide.contains(path)) {
            return Err(Mistake::at("hide", format!("{} is in both `write` and `hide`; keep one", path.display())));
        }
        job.sandbox = Some(Sandbox { write, hide, network: self.network.unwrap_or(true) });
        job.settings.sandboxed = true;
        Ok(())
    }
}

fn paths(given: &List<String>, key: &str, workdir: &Path) -> Result<Vec<PathBuf>, Mistake> {
    let absolute = |text: &String| {
        // A pattern or a variable would name nothing, and the user would believe that a secret is hidden.
        let is_plain = !text.trim().is_empty() && !text.contains(['*', '?', '$']);
        ensure(is_plain, key, format!("{text:?} is not a path; `{key}` takes no wildcards or variables, only ~"))?;
        let path = match Path::new(text).strip_prefix("~") {
            Ok(below) => std::env::home_dir().ok_or_else(|| Mistake::at(key, "~ needs HOME to be set"))?.join(below),
            Err(_) if text.starts_with('~') => {
                return Err(Mistake::at(key, format!("in {text:?}, write the other user's home folder in full")));
            }
            Err(_) => workdir.join(text),
        };
        let path = without_dots(&path);
        ensure(path.parent().is_some(), key, format!("`{key}` cannot name /; name the folders that you mean"))?;
        Ok(path)
    };
    given.0.iter().map(absolute).collect()
}

/// `..` is resolved by the text, since the path may not exist yet.
fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => _ = plain.pop(),
            other => plain.push(other),
        }
    }
    plain
}
