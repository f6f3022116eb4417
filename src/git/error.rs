//! Why git failed, and what can mend that.

use std::io;

use crate::model::command::Ending;
use crate::model::secrets::mask_passwords;
use crate::model::text;

pub type Result<T> = std::result::Result<T, GitError>;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct GitError {
    pub kind: Kind,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The network, someone else's lock: likely to pass by itself.
    Passing,
    /// A disk is full.
    NoRoom,
    NeedsPerson,
    Unclear,
    /// There is no git on this machine.
    NotInstalled,
}

/// Phrases from the errors of git, ssh and curl, in lower case. Those that need a person are looked for first, since a
/// refused login also ends in "could not read from remote repository".
const NEEDS_PERSON: &[&str] = &[
    "exists; cannot create",
    "but it did not contain",
    "dubious ownership",
    "unsafe repository",
    "failed to sign",
    "failed to write commit object",
    "passphrase",
    "permission denied (",
    "permission denied, please",
    "authentication failed",
    "could not read username",
    "could not read password",
    "host key verification failed",
    "returned error: 403",
    "is already checked out at",
    "is already used by worktree",
];

const NO_ROOM: &[&str] = &["no space left", "disk quota", "out of diskspace"];

const PASSING: &[&str] = &[
    ".lock': file exists",
    "cannot lock ref",
    "failed to update ref",
    "died of signal",
    "could not resolve",
    "could not read from remote repository",
    "failed to connect",
    "couldn't connect",
    "connection re",
    "timed out",
    "hung up unexpectedly",
    "unexpected disconnect",
    "rpc failed",
    "remote failure",
    "returned error: 5",
];

impl GitError {
    pub fn needs_person(message: impl Into<String>) -> Self {
        Self { kind: Kind::NeedsPerson, message: message.into() }
    }

    pub(super) fn of(verb: &str, ending: &Ending, said: &str) -> Self {
        let lower = said.to_lowercase();
        let kind = match ending {
            Ending::NotStarted(cause) if cause.starts_with("git: No such file") => Kind::NotInstalled,
            Ending::NotStarted(cause) if cause.starts_with(super::confined::REFUSED) => Kind::NeedsPerson,
            // A remote's full disk is for its owner to mend.
            Ending::Exited(_) if NO_ROOM.iter().any(|words| lower.contains(words)) => {
                if verb == "push" {
                    Kind::Passing
                } else {
                    Kind::NoRoom
                }
            }
            Ending::Exited(_) if NEEDS_PERSON.iter().any(|words| lower.contains(words)) => Kind::NeedsPerson,
            Ending::Exited(_) if PASSING.iter().any(|words| lower.contains(words)) => Kind::Passing,
            // A hook that hangs once is likely to hang again.
            Ending::Exited(_) | Ending::NotStarted(_) | Ending::TimedOut(_) | Ending::OutOfMemory(_) => Kind::Unclear,
            _ => Kind::Passing,
        };
        let said = text::one_line(&mask_passwords(text::tail(said.trim(), 500)), 500);
        let message = match ending {
            Ending::Exited(_) if !said.is_empty() => format!("git {verb} failed: {said}"),
            _ if said.is_empty() => format!("git {verb} failed: {ending}"),
            _ => format!("git {verb} failed ({ending}): {said}"),
        };
        Self { kind, message }
    }

    pub(super) fn for_lack_of_room(self) -> Self {
        if self.kind == Kind::NoRoom {
            self
        } else {
            Self { kind: Kind::NoRoom, message: format!("the disk is full, and {}", self.message) }
        }
    }

    /// True when the same call may well succeed later.
    pub fn will_pass(&self) -> bool {
        matches!(self.kind, Kind::Passing | Kind::NoRoom)
    }

    /// Says what could not be done, before the cause.
    pub fn context(self, what: &str) -> Self {
        Self { message: format!("{what}: {}", self.message), ..self }
    }
}

impl From<io::Error> for GitError {
    fn from(error: io::Error) -> Self {
        let is_full = matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded);
        Self { kind: if is_full { Kind::NoRoom } else { Kind::Unclear }, message: error.to_string() }
    }
}
