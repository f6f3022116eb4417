//! Git's hooks for a git that runs outside the sandbox, because it needs the user's keys.
//!
//! That git is pointed at a folder of stand-ins. Each calls loopctl, which starts the real hook in the sandbox.
//! The paths are worked out only then, since the worktree that a hook runs in may be new.

use std::io;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::Path;
use std::process::{Command, ExitCode};

use nix::sys::signal::{Signal, kill};
use nix::unistd::{AccessFlags, access, getppid};
use tempfile::TempDir;

use super::{Confinement, Enclosure, Purpose, Walls, restrict};
use crate::model::text::shell_word;

/// The first argument of the loopctl that a stand-in calls.
pub const HOOK_FLAG: &str = "--sandbox-hook";

const CONFINEMENT_FILE: &str = "confinement.json";

impl Confinement {
    /// A stand-in for each program in `hooks`, in a folder that lasts as long as the result.
    pub fn stand_ins_for(&self, hooks: &Path) -> io::Result<TempDir> {
        let jobs = self.state.join("jobs");
        std::fs::DirBuilder::new().recursive(true).mode(0o700).create(&jobs)?;
        let folder = tempfile::Builder::new().prefix(".hooks-").tempdir_in(jobs)?;
        let confinement = folder.path().join(CONFINEMENT_FILE);
        std::fs::write(&confinement, serde_json::to_vec(self)?)?;
        // This very binary, even if an upgrade has replaced its file since.
        let program = format!("/proc/{}/exe", std::process::id());
        let quoted = |path: &Path| shell_word(&path.to_string_lossy()).to_string();
        let path = quoted(std::env::join_paths(self.path_entries()).unwrap_or_default().as_ref());
        for hook in hooks.read_dir().into_iter().flatten().flatten() {
            let is_hook = hook.path().extension().is_none() && access(&hook.path(), AccessFlags::X_OK).is_ok();
            if is_hook {
                let call = format!("{program} {HOOK_FLAG} {} {}", quoted(&confinement), quoted(&hook.path()));
                let stand_in = folder.path().join(hook.file_name());
                std::fs::write(&stand_in, format!("#!/bin/sh\nPATH={path} exec {call} \"$@\"\n"))?;
                std::fs::set_permissions(&stand_in, std::fs::Permissions::from_mode(0o700))?;
            }
        }
        Ok(folder)
    }
}

/// Runs the hook in its sandbox. `arguments` are the confinement's file, the hook, and the hook's own.
pub fn run_hook(arguments: &[String]) -> io::Result<ExitCode> {
    let (file, argv) = arguments.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let confinement: Confinement = serde_json::from_slice(&std::fs::read(file)?)?;
    let top = std::env::current_dir()?;
    let git = getppid();
    let Enclosure { walls, env, withheld } = confinement.enclose(&top, &[], &Purpose::Hook)?;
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
