//! A job's lock on this host. Children inherit it, so it is free only when no agent of the job is left.

use std::fs::{File, TryLockError};
use std::io::{self, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixDatagram;
use std::path::PathBuf;

use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use serde::{Deserialize, Serialize};

/// Where a job's lock is. It has two parts, and its holder has both.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LockAddress {
    pub file: PathBuf,
    /// A name in the kernel, which stays taken when someone deletes the file, and the ledger with it.
    pub name: String,
}

impl LockAddress {
    /// When an agent, a check or a hook of the job was last seen running on this host.
    pub fn last_activity(&self) -> Option<std::time::SystemTime> {
        self.file.metadata().and_then(|file| file.modified()).ok()
    }
}

pub(super) struct JobLock {
    file: File,
    _name: Option<UnixDatagram>,
    /// Whoever holds a lock of the same identity as a lease's owner knows that the owner's agent is gone.
    pub identity: String,
}

impl JobLock {
    pub fn take(address: &LockAddress) -> io::Result<Option<Self>> {
        let mut file = File::options().read(true).append(true).create(true).open(&address.file)?;
        match file.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => return Ok(None),
            Err(TryLockError::Error(error)) => return Err(error),
        }
        let name = match claim(&address.name) {
            Err(error) if error.kind() == io::ErrorKind::AddrInUse => return Ok(None),
            claimed => claimed?,
        };
        fcntl(&file, FcntlArg::F_SETFD(FdFlag::empty()))?;
        let mut mark = String::new();
        if file.read_to_string(&mut mark)? == 0 {
            mark = uuid::Uuid::new_v4().simple().to_string();
            file.write_all(mark.as_bytes())?;
        }
        // The random mark distinguishes a recreated file from the old one. The host, device and inode distinguish a
        // copy or a network mount from the original.
        let boot = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
        let host = if boot.is_empty() { nix::unistd::gethostname()?.to_string_lossy().into_owned() } else { boot };
        let inode = file.metadata()?;
        let identity = crate::model::text::digest(format!("{mark} {host} {} {}", inode.dev(), inode.ino()));
        Ok(Some(Self { file, _name: name, identity }))
    }

    /// Frees the lock also from a process that has inherited it and cannot be found, which would keep it for ever.
    pub fn free(self) {
        _ = self.file.unlock();
    }

    /// Has the file's time say when a child last ran, which nothing else knows after a crash.
    pub fn note_activity(&self) {
        _ = self.file.set_modified(std::time::SystemTime::now());
    }

    /// Makes the lock a shared one. [`Self::take`] asks for an exclusive lock, so it still fails until every sharer
    /// has gone.
    pub fn share(&self) -> io::Result<()> {
        Ok(self.file.try_lock_shared()?)
    }

    pub fn join(address: &LockAddress) -> io::Result<Self> {
        let file = File::options().append(true).create(true).open(&address.file)?;
        file.try_lock_shared()?;
        fcntl(&file, FcntlArg::F_SETFD(FdFlag::empty()))?;
        Ok(Self { file, _name: None, identity: String::new() })
    }
}

/// Binds an abstract socket, which children inherit. Nothing is ever read from it.
#[cfg(target_os = "linux")]
fn claim(name: &str) -> io::Result<Option<UnixDatagram>> {
    use std::os::linux::net::SocketAddrExt;

    use super::family::{ORPHANS, Orphans};
    // A name cannot be freed from a process that has inherited it.
    let Orphans::Adopted = *ORPHANS else { return Ok(None) };
    let socket = UnixDatagram::bind_addr(&std::os::unix::net::SocketAddr::from_abstract_name(name)?)?;
    fcntl(&socket, FcntlArg::F_SETFD(FdFlag::empty()))?;
    Ok(Some(socket))
}

/// Only Linux has names outside the file system.
#[cfg(not(target_os = "linux"))]
fn claim(_name: &str) -> io::Result<Option<UnixDatagram>> {
    Ok(None)
}
