//! Git for a job that has a sandbox.
//!
//! Git's hooks always run in the sandbox. Even `git status` can run a filter that a nested repository names, so at the
//! strict level git's bookkeeping runs there too. Whatever may talk to a remote needs the user's keys, and runs outside.

use std::path::{Path, PathBuf};

use super::Git;
use crate::process::{Launch, Side};
use crate::sandbox::Purpose;

/// How the cause begins when git was not started because its sandbox could not be kept.
pub(super) const REFUSED: &str = "git, since";

const REMOTE: [&str; 3] = ["fetch", "ls-remote", "lfs"];
/// In a partial clone these fetch what they lack. None of them looks into a repository inside the work folder.
const READS_BLOBS: [&str; 6] = ["cat-file", "checkout-index", "diff-tree", "grep", "merge-tree", "read-tree"];

/// The variables by which a call names a file or a folder of loopctl's own.
const INDEX: &str = "GIT_INDEX_FILE";
const OBJECTS: &str = "GIT_OBJECT_DIRECTORY";

impl Git<'_> {
    /// Fits `launch` to the job's sandbox, and says where it runs.
    pub(super) async fn confine(&self, launch: &mut Launch, verb: &str, runs_hooks: bool) -> Result<Side, String> {
        let Some(confinement) = self.guardian.confinement().filter(|it| it.is_strict()) else {
            return Ok(Side::Outside);
        };
        let path = std::env::join_paths(confinement.trusted_path()).unwrap_or_default();
        launch.env.push(("PATH".into(), path.to_string_lossy().into_owned()));
        let may_fetch = REMOTE.contains(&verb) || (READS_BLOBS.contains(&verb) && self.repository.is_partial_clone());
        // It reads files in loopctl's own folder, and runs nothing.
        if !runs_hooks && !may_fetch && verb != "merge-file" {
            return Ok(Side::Inside(Purpose::Git(scratch_folders(launch))));
        }
        confinement.check_safe_for_outside_git(&self.repository.top)?;
        if runs_hooks {
            let configured = self.call(&["config", "--name-only", "--get-regexp", r"^hook\..+\.command$"]);
            if let Some(keys) = Box::pin(configured.answer()).await.map_err(|error| error.message)? {
                let key = keys.lines().next().unwrap_or_default();
                return Err(format!(
                    "{key} would run outside the sandbox; call it from a file in the hooks folder instead"
                ));
            }
        }
        // A submodule's `.git` is the agent's to rewrite, so no git may go in there from outside.
        launch.argv.splice(1..1, ["-c", "push.recurseSubmodules=no"].map(str::to_owned));
        Ok(Side::Outside)
    }
}

fn scratch_folders(launch: &Launch) -> Vec<PathBuf> {
    let folders = launch.env.iter().filter_map(|(name, value)| match name.as_str() {
        INDEX => Path::new(value).parent(),
        OBJECTS => Some(Path::new(value)),
        _ => None,
    });
    folders.map(Path::to_owned).collect()
}
