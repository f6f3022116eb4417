//! Git's hooks for a git that runs outside the sandbox, because it needs the user's keys.
//!
//! That git is pointed at a folder of stand-ins (`git/hooks.rs`). Each calls loopctl, which starts the real hook in the
//! sandbox. The paths are worked out only then, since the worktree that a hook runs in may be new.

use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use nix::sys::signal::{Signal, kill};
use nix::unistd::getppid;

use super::{Confinement, Enclosure, Purpose, Walls, restrict};
use crate::model::text::shell_word;

/// The first argument of the loopctl that a stand-in calls.
pub const HOOK_FLAG: &str = "--sandbox-hook";

const CONFINEMENT_FILE: &str = "confinement.json";

impl Confinement {
    /// A folder that no confined command can write to.
    pub fn scratch_folder(&self) -> io::Result<PathBuf> {
        let jobs = self.state.join("jobs");
        std::fs::DirBuilder::new().recursive(true).mode(0o700).create(&jobs).map(|()| jobs)
    }

    /// The shell words that start a hook in the sandbox, for as long as `folder` lasts.
    pub fn hook_starter(&self, folder: &Path) -> io::Result<String> {
        let confinement = folder.join(CONFINEMENT_FILE);
        std::fs::write(&confinement, serde_json::to_vec(self)?)?;
        let quoted = |path: &Path| shell_word(&path.to_string_lossy()).to_string();
        // At the strict level, git itself is given only the folders that no agent can write to.
        let path = std::env::join_paths(self.path_entries()).ok().filter(|_| self.is_strict());
        let path = path.map(|path| format!("PATH={} ", quoted(path.as_ref()))).unwrap_or_default();
        // This very binary, even if an upgrade has replaced its file since.
        Ok(format!("{path}exec /proc/{}/exe {HOOK_FLAG} {}", std::process::id(), quoted(&confinement)))
    }
}

/// Runs the hook in its sandbox. `arguments` are the confinement's file, the hook, and the hook's own.
pub fn run_hook(arguments: &[String]) -> io::Result<ExitCode> {
    let (file, argv) = arguments.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let confinement: Confinement = serde_json::from_slice(&std::fs::read(file)?)?;
    let top = std::env::current_dir()?;
    let git = getppid();
    let Enclosure { walls, env, withheld } = confinement.enclose(&top, argv, &Purpose::Hook)?;
    let words = match &walls {
        Walls::Bubblewrap(options) => [options, &["--".to_owned()][..], argv].concat(),
        // A hook may be a script with no first line, which git gives to a shell.
        Walls::Landlock(_) => [&["/bin/sh", "-c", r#"exec "$0" "$@""#].map(str::to_owned)[..], argv].concat(),
    };
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]).envs(env);
    withheld.iter().for_each(|name| _ = command.env_remove(name));
    if let Walls::Landlock(ruleset) = walls {
        restrict(&mut command, ruleset);
    }
    let status = command.status()?;
    if let Err(cause) = confinement.check_safe_for_outside_git(&top) {
        // Git goes on after some hooks whatever they return, so it has to be ended.
        if getppid() == git {
            kill(git, Signal::SIGTERM)?;
        }
        return Err(io::Error::other(cause));
    }
    Ok(status.code().map_or(ExitCode::FAILURE, |code| ExitCode::from(code as u8)))
}
