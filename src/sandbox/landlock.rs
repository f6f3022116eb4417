//! The `basic` level: a table of paths as a Landlock ruleset.
//!
//! Landlock only grants, and a grant covers all that lies below its path. So a path is hidden by granting everything
//! beside it, and nothing inside a writable folder can be hidden or made read-only.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use super::table::{Access, Table};

/// False without Landlock, and before Linux 5.19, where it refuses to move a file between folders, as compilers do.
pub fn has_landlock() -> bool {
    static WORKS: LazyLock<bool> = LazyLock::new(|| kernel::ruleset(&[], &[]).is_ok());
    *WORKS
}

pub(super) fn ruleset_of(table: &Table) -> io::Result<OwnedFd> {
    let hidden = table.paths_with(&Access::Hidden);
    let mut readable = Vec::new();
    for top in [Path::new("/")].into_iter().chain(table.paths_with(&Access::ReadOnly)) {
        add_all_but(top.to_owned(), &hidden, &mut readable);
    }
    kernel::ruleset(&readable, &table.paths_with(&Access::Writable))
}

fn add_all_but(path: PathBuf, hidden: &[&Path], readable: &mut Vec<PathBuf>) {
    let inside: Vec<_> = hidden.iter().copied().filter(|it| it.starts_with(&path)).collect();
    if inside.is_empty() {
        return readable.push(path);
    }
    if inside.contains(&&*path) {
        return;
    }
    // A link needs no rule, since it is its target that counts.
    let entries = path.read_dir().into_iter().flatten().flatten();
    for entry in entries.filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink())) {
        add_all_but(entry.path(), &inside, readable);
    }
}

/// Has `command` start under `ruleset`.
pub fn restrict(command: &mut Command, ruleset: OwnedFd) {
    // SAFETY: the closure makes two system calls, which are safe between fork and exec.
    unsafe { command.pre_exec(move || kernel::enforce(ruleset.as_raw_fd())) };
}

#[cfg(target_os = "linux")]
mod kernel {
    use std::fs::File;
    use std::io;
    use std::os::fd::{OwnedFd, RawFd};
    use std::os::unix::fs::OpenOptionsExt;
    use std::path::{Path, PathBuf};

    use landlock::{ABI, AccessFs, CompatLevel, Compatible, PathBeneath, Ruleset, RulesetAttr, RulesetCreatedAttr};
    use nix::libc;

    /// Listing a folder stays allowed everywhere, since it could not be allowed in the home folder alone.
    pub fn ruleset(readable: &[PathBuf], writable: &[&Path]) -> io::Result<OwnedFd> {
        let read = AccessFs::ReadFile.into();
        let all = AccessFs::from_write(ABI::V3) | read;
        let grants = readable.iter().map(|path| (&**path, read)).chain(writable.iter().map(|path| (*path, all)));
        let rules = grants.filter_map(|(path, rights)| {
            // What has gone since it was listed needs no rule.
            let place = File::options().read(true).custom_flags(libc::O_PATH | libc::O_NOFOLLOW).open(path).ok()?;
            Some(Ok::<_, landlock::RulesetError>(PathBeneath::new(place, rights)))
        });
        let build = || {
            let needed = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
            let needed = needed.handle_access(AccessFs::from_write(ABI::V2) | read)?;
            needed.set_compatibility(CompatLevel::BestEffort).handle_access(all)?.create()?.add_rules(rules)
        };
        Option::from(build().map_err(io::Error::other)?).ok_or(io::ErrorKind::Unsupported.into())
    }

    pub fn enforce(ruleset: RawFd) -> io::Result<()> {
        nix::sys::prctl::set_no_new_privs()?;
        // SAFETY: the call takes two numbers, and touches no memory of this process.
        nix::Error::result(unsafe { libc::syscall(libc::SYS_landlock_restrict_self, ruleset, 0) })?;
        Ok(())
    }
}

#[cfg(not(target_os = "linux"))]
mod kernel {
    use std::io;
    use std::os::fd::{OwnedFd, RawFd};
    use std::path::{Path, PathBuf};

    pub fn ruleset(_: &[PathBuf], _: &[&Path]) -> io::Result<OwnedFd> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn enforce(_: RawFd) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
