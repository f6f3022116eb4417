//! The user's hooks. A worktree would find none where they lie in an ignored folder, and an agent could turn them off.
//!
//! So git is pointed at a folder of stand-ins, each of which starts one of the user's hooks, in the job's sandbox if it has one.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use nix::unistd::{AccessFlags, access};
use tempfile::TempDir;

use super::command::{DEADLINE_WITH_HOOKS, fields, path_of};
use super::{Committed, Git, Result, WorkFolder};
use crate::model::change::BranchCommit;
use crate::model::command::Ending;
use crate::model::text::shell_word;
use crate::process::{Flow, Launch, Limits, Side, Tail};
use crate::sandbox::Purpose;

/// The hooks to run in place of those that git would find.
#[derive(Clone, Debug)]
pub struct Hooks {
    pub programs: Vec<PathBuf>,
    /// A folder of loopctl's, for the stand-ins.
    pub scratch: PathBuf,
}

pub fn hooks_in(folder: &Path) -> Vec<PathBuf> {
    let files = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    files
        .filter(|file| file.extension().is_none() && file.is_file() && access(file, AccessFlags::X_OK).is_ok())
        .collect()
}

/// Of the git folder in which a hook is run again. `refs` are the job's.
pub(super) fn hook_folder_prefix(refs: &str) -> String {
    format!("{}.hook-", refs.trim_start_matches("refs/").replace('/', "-"))
}

impl Git<'_> {
    pub fn with_hooks(self, hooks: Hooks) -> Self {
        Self { hooks: Some(hooks).filter(|hooks| !hooks.programs.is_empty()), ..self }
    }

    pub async fn hooks_folder(&self) -> Result<PathBuf> {
        let values = self.call(&["config", "--path", "-z", "--get-all", "core.hooksPath"]).bytes().await?;
        // The last is this very call's, which turns hooks off.
        let stated = Vec::from_iter(fields(&values)).into_iter().nth_back(1).map(path_of);
        Ok(stated.map_or(self.repository.common_dir.join("hooks"), |folder| self.repository.top.join(folder)))
    }

    async fn hook_programs(&self) -> Result<Vec<PathBuf>> {
        match &self.hooks {
            Some(hooks) => Ok(hooks.programs.clone()),
            None => Ok(hooks_in(&Box::pin(self.hooks_folder()).await?)),
        }
    }

    /// A folder for `core.hooksPath`, which lasts as long as the result. `None` where git can be left to itself.
    pub(super) async fn stand_ins(&self, verb: &str) -> Result<Option<TempDir>> {
        let confinement = self.guardian.confinement();
        let scratch = match (&self.hooks, &confinement) {
            (Some(hooks), _) => hooks.scratch.clone(),
            (None, Some(confinement)) => confinement.scratch_folder()?,
            (None, None) => return Ok(None),
        };
        let folder = tempfile::Builder::new().prefix(".hooks-").tempdir_in(scratch)?;
        // Git hands the option down to each submodule, to which these hooks do not belong.
        let programs = if verb == "submodule" { Vec::new() } else { self.hook_programs().await? };
        let start = match confinement.filter(|_| !programs.is_empty()) {
            Some(confinement) => confinement.hook_starter(folder.path())?,
            // It would also hand it to any git that the hook starts, as a test may in a repository of its own.
            None => "unset GIT_CONFIG_PARAMETERS; exec".into(),
        };
        for hook in programs {
            let stand_in = folder.path().join(hook.file_name().unwrap_or_default());
            std::fs::write(&stand_in, format!("#!/bin/sh\n{start} {} \"$@\"\n", shell_word(&hook.to_string_lossy())))?;
            std::fs::set_permissions(&stand_in, std::fs::Permissions::from_mode(0o700))?;
        }
        Ok(Some(folder))
    }
}

impl WorkFolder<'_> {
    /// Runs `pre-commit` as if all that lies between `base` and `tip` were staged, since an agent may commit past it.
    /// It runs in the user's checkout, with a git folder of its own, so that their index and branch stay as they are.
    pub async fn run_hook_again(&self, base: &str, tip: &BranchCommit) -> Result<Committed> {
        let (git, repository) = (&self.git, &self.git.repository);
        let Some(hook) = git.hook_programs().await?.into_iter().find(|hook| hook.ends_with("pre-commit")) else {
            return Ok(Committed::As(tip.commit.clone()));
        };
        let own =
            tempfile::Builder::new().prefix(&hook_folder_prefix(&self.refs)).tempdir_in(&repository.common_dir)?;
        let branch = format!("refs/heads/{}", tip.branch);
        let settings = format!("[include]\npath = {:?}\n", repository.common_dir.join("config"));
        git.write_git_folder(own.path(), &format!("ref: {branch}"), "refs", &settings).await?;
        std::fs::create_dir_all(own.path().join(&branch).parent().unwrap_or(own.path()))?;
        std::fs::write(own.path().join(&branch), format!("{base}\n"))?;
        let index = own.path().join("index");
        std::fs::copy(repository.index(), &index)?;
        git.call(&["read-tree", "--reset", "-i", &tip.commit]).index(&index).run().await?;

        let places = [("GIT_DIR", own.path()), ("GIT_WORK_TREE", &repository.top), ("GIT_INDEX_FILE", &index)];
        let env = git.env.iter().cloned().chain(places.map(|(name, path)| (name.into(), path.display().to_string())));
        let argv = ["/bin/sh", "-c", r#"exec "$0""#, &hook.to_string_lossy()].map(str::to_owned);
        let mut said = Tail::new(super::landing::HOOK_OUTPUT_BYTES);
        let keep = |_, block: &[u8]| {
            said.push(block);
            Flow::Going
        };
        let (launch, limits) = (
            Launch::new(argv.into(), env.collect(), &repository.top),
            Limits { timeout: DEADLINE_WITH_HOOKS, idle_timeout: None },
        );
        match git.guardian.run_on(Side::Inside(Purpose::Hook), launch, &[], limits, git.cancel, keep).await.ending {
            Ending::Exited(0) => Ok(Committed::As(tip.commit.clone())),
            Ending::Exited(_) => Ok(Committed::Refused(crate::model::text::plain(said.text().trim()))),
            other => Err(super::GitError::of("hook", &other, &said.text())),
        }
    }
}
