//! The `[sandbox]` section.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::error::{Mistake, ensure};
use super::values::List;
use crate::model::agents::Runner;
use crate::model::job::{Job, Level, Sandbox};
use crate::model::text::without_dots;

/// Changes the level of the jobs that do not state one.
const DEFAULT_LEVEL: &str = "LOOPCTL_SANDBOX";

#[derive(Default, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a [sandbox] section")]
pub(super) struct SandboxSection {
    /// "basic" needs nothing installed, and "strict", the default in this section, needs bubblewrap.
    level: Option<Level>,
    /// Paths that are writable besides the defaults.
    write: List<String>,
    /// Paths that are unreadable besides the defaults.
    hide: List<String>,
    /// With false there is no network, for the agent and the checks alike.
    network: Option<bool>,
}

/// A job without the section gets the default level for its agent.
pub(super) fn apply(section: Option<SandboxSection>, job: &mut Job) -> Result<(), Mistake> {
    let level = match &section {
        Some(section) => section.level.unwrap_or(Level::Strict),
        None => default_level(job)?,
    };
    let (section, workdir) = (section.unwrap_or_default(), &job.settings.workdir);
    let write = paths(&section.write, "write", workdir)?;
    let mut hide = paths(&section.hide, "hide", workdir)?;
    hide.extend(job.hidden_check.iter().filter_map(|hidden| hidden.files.clone()));
    ensure(!hide.contains(workdir), "hide", "`hide` names workdir itself, where the agent has to work")?;
    if let Some(path) = write.iter().find(|path| hide.contains(path)) {
        return Err(Mistake::at("hide", format!("{} is in both `write` and `hide`; keep one", path.display())));
    }
    let network = section.network.unwrap_or(true);
    ensure(network || level != Level::Basic, "network", "`network = false` needs level = \"strict\"")?;
    (job.sandbox, job.settings.sandbox) = (Sandbox { write, hide, network }, level);
    Ok(())
}

/// loopctl turns a preset's approval prompts off, so it puts a boundary in their place.
fn default_level(job: &Job) -> Result<Level, Mistake> {
    match std::env::var(DEFAULT_LEVEL).ok().filter(|name| !name.trim().is_empty()) {
        Some(name) => name.trim().parse().map_err(|_| {
            Mistake::at("level", format!("{DEFAULT_LEVEL} is {name:?}; set it to off, basic or strict, or unset it"))
        }),
        None if matches!(job.agent.runner, Runner::Preset { .. }) => Ok(Level::Basic),
        None => Ok(Level::Off),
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
