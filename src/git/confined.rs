//! Git for a job that has a sandbox.
//!
//! Git's hooks always run in the sandbox. Even `git status` can run a filter that a nested repository names, so at the
//! strict level git's bookkeeping runs there too. Whatever may talk to a remote needs the user's keys, and runs outside.

use std::path::{Path, PathBuf};
use std::time::Duration;

use tempfile::TempDir;

use super::Git;
use crate::model::command::{Ending, Stream};
use crate::process::{Flow, Launch, Limits, Side};
use crate::sandbox::{Confinement, Purpose};

const QUESTION_LIMITS: Limits = Limits { timeout: Duration::from_secs(60), idle_timeout: None };

/// How the cause begins when git was not started because its sandbox could not be kept.
pub(super) const REFUSED: &str = "git, since";

const REMOTE: [&str; 3] = ["fetch", "ls-remote", "lfs"];
/// In a partial clone these fetch what they lack. None of them looks into a repository inside the work folder.
const READS_BLOBS: [&str; 6] = ["cat-file", "checkout-index", "diff-tree", "grep", "merge-tree", "read-tree"];

/// The variables by which a call names a file or a folder of loopctl's own.
const INDEX: &str = "GIT_INDEX_FILE";
const OBJECTS: &str = "GIT_OBJECT_DIRECTORY";

impl Git<'_> {
    /// Fits `launch` to the job's sandbox, and says where it runs. The folder has to last until it has ended.
    pub(super) async fn confine(
        &self,
        launch: &mut Launch,
        verb: &str,
        runs_hooks: bool,
    ) -> Result<(Side, Option<TempDir>), String> {
        let Some(confinement) = self.guardian.confinement() else { return Ok((Side::Outside, None)) };
        if confinement.is_strict() {
            let path = std::env::join_paths(confinement.trusted_path()).unwrap_or_default();
            launch.env.push(("PATH".into(), path.to_string_lossy().into_owned()));
            if !runs_hooks && !self.may_fetch(verb) {
                return Ok((Side::Inside(Purpose::Git(scratch_folders(launch))), None));
            }
        }
        if runs_hooks || confinement.is_strict() {
            confinement.check_safe_for_outside_git(&self.repository.top)?;
        }
        if !runs_hooks {
            return Ok((Side::Outside, None));
        }
        let stand_ins = self.stand_ins(&confinement, launch, verb).await?;
        // A submodule's `.git` is the agent's to rewrite, so no git may go in there from outside.
        let stays_out = confinement.is_strict().then(|| "push.recurseSubmodules=no".into());
        let options = stays_out.into_iter().chain([format!("core.hooksPath={}", stand_ins.path().display())]);
        launch.argv.splice(1..1, options.flat_map(|option| ["-c".to_owned(), option]));
        Ok((Side::Outside, Some(stand_ins)))
    }

    fn may_fetch(&self, verb: &str) -> bool {
        REMOTE.contains(&verb) || (READS_BLOBS.contains(&verb) && self.repository.is_partial_clone())
    }

    async fn stand_ins(&self, confinement: &Confinement, launch: &Launch, verb: &str) -> Result<TempDir, String> {
        let configured = self.ask(launch, &["config", "--name-only", "--get-regexp", r"^hook\..+\.command$"]).await?;
        if let Some(key) = configured.lines().next().filter(|_| confinement.is_strict()) {
            return Err(format!(
                "{key} would run outside the sandbox; call it from a file in the hooks folder instead"
            ));
        }
        let hooks = match verb {
            // Git hands the option down to each submodule, to which these hooks do not belong.
            "submodule" => PathBuf::from("/dev/null"),
            _ => self.repository.top.join(self.ask(launch, &["rev-parse", "--git-path", "hooks"]).await?),
        };
        confinement.stand_ins_for(&hooks).map_err(|error| format!("its hooks could not be confined: {error}"))
    }

    /// What git prints for a question about its config, in the folder and environment of `launch`.
    async fn ask(&self, launch: &Launch, arguments: &[&str]) -> Result<String, String> {
        let argv = ["git"].iter().chain(arguments).map(|word| (*word).to_owned()).collect();
        let mut said = [Vec::new(), Vec::new()];
        let keep = |stream, block: &[u8]| {
            said[usize::from(stream == Stream::Stderr)].extend(block);
            Flow::Going
        };
        let question = Launch { argv, ..launch.clone() };
        let ended = self.guardian.run_on(Side::Outside, question, &[], QUESTION_LIMITS, self.cancel, keep).await;
        let [stdout, stderr] = said.map(|bytes| String::from_utf8_lossy(&bytes).trim_end().to_owned());
        match ended.ending {
            // With 1, `git config` says that no key matches.
            Ending::Exited(0 | 1) => Ok(stdout),
            other => Err(format!("its hooks could not be found ({other}): {stderr}")),
        }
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
