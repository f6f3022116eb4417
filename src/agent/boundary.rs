//! What stands around an agent, and which agents can bring a sandbox of their own.

use std::path::{Path, PathBuf};

use crate::model::agents::{Agent, Cli, Runner};

/// These need mounts, privileges or the user's keys, which Landlock denies.
const SANDBOXES: [&str; 11] = [
    "bwrap",
    "docker",
    "firejail",
    "nsjail",
    "podman",
    "runuser",
    "sandbox-exec",
    "srt",
    "sudo",
    "systemd-run",
    "unshare",
];

#[derive(Clone, Copy)]
pub enum Boundary<'a> {
    None,
    /// Holds what the job makes writable besides the defaults.
    Landlock(&'a [PathBuf]),
    Bubblewrap,
    /// There is no Landlock, so the CLI has to turn its own sandbox on.
    ItsOwn {
        writable: &'a [PathBuf],
        hidden: &'a [PathBuf],
    },
}

pub(super) fn is_wrapped_in_a_sandbox(agent: &Agent) -> bool {
    agent.wrap.iter().filter_map(|word| Path::new(word).file_name()?.to_str()).any(|name| SANDBOXES.contains(&name))
}

pub fn can_confine_itself(agent: &Agent, is_installed: impl Fn(&str) -> bool) -> bool {
    let has_seatbelt = cfg!(target_os = "macos");
    is_wrapped_in_a_sandbox(agent)
        || match agent.runner {
            // Ollama has no tools.
            Runner::Preset { cli: Cli::Codex | Cli::Ollama, .. } => true,
            Runner::Preset { cli: Cli::Claude, .. } => has_seatbelt || (is_installed("bwrap") && is_installed("socat")),
            // On Linux these would start a container, which lacks the project's tools.
            Runner::Preset { cli: Cli::Gemini | Cli::Qwen | Cli::Cursor, .. } => has_seatbelt,
            _ => false,
        }
}
