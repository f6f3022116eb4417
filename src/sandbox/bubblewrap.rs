//! The `strict` level: finding bubblewrap, seeing that it works here, and its command line.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};

use super::table::{Access, Table};
use super::{Confinement, Purpose};
use crate::model::job::{Level, Settings};
use crate::model::text;

/// Root keeps its capabilities unless they are dropped, and could then undo every mount.
const ISOLATION: &str = "--unshare-user-try --unshare-pid --unshare-ipc --die-with-parent --cap-drop ALL \
                         --ro-bind / / --dev /dev --proc /proc";

/// Whether a job in `folder` could have a sandbox on this machine.
pub fn is_available(folder: &Path) -> bool {
    let settings = Settings { workdir: folder.to_owned(), sandbox: Level::Strict, ..Settings::default() };
    Confinement::by_default(&settings, Path::new("/nonexistent"), None).probe().is_ok()
}

impl Confinement {
    /// Starts an empty sandbox. The error says why the job cannot run here, and what to do about it.
    pub fn probe(&self) -> Result<(), String> {
        static HAS_WORKED: [AtomicBool; 2] = [const { AtomicBool::new(false) }; 2];
        let has_worked = &HAS_WORKED[usize::from(self.section.network)];
        if has_worked.load(Ordering::Relaxed) {
            return Ok(());
        }
        let refusal = |cause: String| format!("the job has a sandbox, and never runs without it, but {cause}");
        let argv = self.isolation().map_err(refusal)?;
        let ran = Command::new(&argv[0]).args(&argv[1..]).args(["/bin/sh", "-c", ":"]).stdin(Stdio::null()).output();
        let said = match ran {
            Ok(output) if output.status.success() => {
                has_worked.store(true, Ordering::Relaxed);
                return Ok(());
            }
            Ok(output) if output.stderr.is_empty() => output.status.to_string(),
            Ok(output) => text::one_line(&String::from_utf8_lossy(&output.stderr), 300),
            Err(error) => error.to_string(),
        };
        Err(refusal(format!(
            "bubblewrap does not work here ({said}); it needs user namespaces and a /proc of its own, \
             which a container, AppArmor or a systemd unit may forbid. Ubuntu 24.04 needs a profile for it: install \
             `apparmor-profiles`, copy /usr/share/apparmor/extra-profiles/bwrap-userns-restrict to /etc/apparmor.d, and \
             run `systemctl reload apparmor`. level = \"basic\" under [sandbox] needs no bubblewrap"
        )))
    }

    /// Bubblewrap and its options, to be followed by the command that is to run in `folder`.
    pub(super) fn bubblewrap(&self, table: &Table, folder: &Path) -> Result<Vec<String>, String> {
        Ok([self.isolation()?, options_for(table)?, vec!["--chdir".into(), as_text(folder)?.into()]].concat())
    }

    fn isolation(&self) -> Result<Vec<String>, String> {
        if !cfg!(target_os = "linux") {
            return Err("that needs bubblewrap, which only Linux has".into());
        }
        let found = self.trusted_path().into_iter().map(|folder| folder.join("bwrap")).find(|file| file.is_file());
        let program = found.ok_or("bubblewrap is not installed: there is no bwrap on PATH; install `bubblewrap`")?;
        let network = (!self.section.network).then_some("--unshare-net");
        let words = [as_text(&program)?].into_iter().chain(ISOLATION.split_whitespace()).chain(network);
        Ok(words.map(str::to_owned).collect())
    }

    /// PATH without the folders that the agent can write to, such as an activated `.venv/bin`.
    pub fn trusted_path(&self) -> Vec<PathBuf> {
        let table = self.open_and_hide(&self.place_of(&self.workdir), &[], &Purpose::Job);
        let worktrees = self.state.join("worktrees");
        let is_writable = |folder: &Path| {
            folder.starts_with(&worktrees) || folder.canonicalize().is_ok_and(|real| table.is_writable(&real))
        };
        let mut entries = self.path_entries();
        entries.retain(|folder| folder.is_absolute() && !folder.ancestors().any(is_writable));
        entries
    }
}

fn options_for(table: &Table) -> Result<Vec<String>, String> {
    let mut words = Vec::new();
    let mut at_the_end = Vec::new();
    for (path, access) in &table.0 {
        let at = as_text(path)?;
        match access {
            Access::Writable if path.starts_with("/dev") => words.extend(["--dev-bind", at, at]),
            Access::Writable => words.extend(["--bind", at, at]),
            Access::ReadOnly => words.extend(["--ro-bind", at, at]),
            Access::Private => words.extend(["--tmpfs", at]),
            Access::Link(target) => words.extend(["--symlink", as_text(target)?, at]),
            // Only after the mount points of what is kept in it have been made.
            Access::Hidden if path.is_dir() => {
                words.extend(["--tmpfs", at]);
                at_the_end.extend(["--remount-ro", at]);
            }
            // A device cannot be opened on such a mount, so this denies all access.
            Access::Hidden => words.extend(["--ro-bind", "/dev/null", at]),
        }
    }
    Ok(words.into_iter().chain(at_the_end).map(str::to_owned).collect())
}

fn as_text(path: &Path) -> Result<&str, String> {
    path.to_str().ok_or_else(|| format!("the path {} is not UTF-8; rename it", path.display()))
}
