//! The supervisor's handle on a guardian. Dropping it ends whatever the guardian runs.

use std::collections::BTreeSet;
use std::io::{self, IoSlice, Write};
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use nix::sys::socket::{ControlMessage, MsgFlags, sendmsg};
use tokio::io::{AsyncBufReadExt, BufReader, Lines};
use tokio::process::{ChildStdout, Command};
use tokio::sync::Mutex;

use super::protocol::{Deadline, Reply, Request};
use crate::sandbox::Confinement;

/// Variables that no child may inherit: the ledger's address, the marker by which a CLI
/// refuses to start inside itself, what an outer loop said to this process, and what git sets for a
/// hook that starts loopctl, which would point every git command at the wrong repository.
const NOT_INHERITED: [&str; 12] = [
    "LOOPCTL_LEDGER",
    "LOOPCTL_UI_TOKEN",
    "LOOPCTL_ANSWER_TOKEN",
    "LOOPCTL_TASK_TITLE",
    "CLAUDECODE",
    "LOOPCTL_ITERATION",
    "LOOPCTL_TASK",
    "TRACEPARENT",
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_PREFIX",
];

/// A guardian answers at once; one that takes this long is frozen.
const PATIENCE: Duration = Duration::from_secs(20);

pub(super) type Replies = Lines<BufReader<ChildStdout>>;

pub struct Guardian {
    requests: std::sync::Mutex<UnixStream>,
    pub(super) replies: Mutex<Replies>,
    bounds: std::sync::Mutex<Bounds>,
    /// What the sandbox has kept children from, until someone asks.
    pub(super) refused: std::sync::Mutex<BTreeSet<PathBuf>>,
}

/// What holds for all of a job's children.
#[derive(Clone, Default)]
pub struct Bounds {
    pub confinement: Option<Arc<Confinement>>,
    /// In bytes. `None` leaves it to the machine's size.
    pub max_memory: Option<u64>,
}

impl Guardian {
    pub fn spawn() -> io::Result<Self> {
        let (requests, their_end) = UnixStream::pair()?;
        requests.set_write_timeout(Some(PATIENCE))?;
        let mut command = Command::new(super::own_program()?);
        command.arg0(super::GUARDIAN_NAME).current_dir("/").stdin(OwnedFd::from(their_end)).stdout(Stdio::piped());
        // A guardian may outlive its supervisor for a moment, and must not keep the caller's pipe open.
        command.stderr(Stdio::null());
        for name in NOT_INHERITED {
            command.env_remove(name);
        }
        let replies = command.spawn()?.stdout.take().expect("stdout is piped");
        Ok(Self {
            requests: requests.into(),
            replies: BufReader::new(replies).lines().into(),
            bounds: Default::default(),
            refused: Default::default(),
        })
    }

    /// Holds every later child to these, until the job is released.
    pub fn set_bounds(&self, bounds: Bounds) {
        *self.bounds.lock().expect("no holder panics") = bounds;
    }

    pub fn bounds(&self) -> Bounds {
        self.bounds.lock().expect("no holder panics").clone()
    }

    /// The paths that `write` would have to name, for the children that have run since the last call.
    pub fn take_refused_paths(&self) -> BTreeSet<PathBuf> {
        std::mem::take(&mut self.refused.lock().expect("no holder panics"))
    }

    pub fn confinement(&self) -> Option<Arc<Confinement>> {
        self.bounds().confinement
    }

    /// Takes the job's lock and gives its identity, or `None` while another process or its agent holds it.
    pub async fn hold(&self, lock: &super::LockAddress, deadline: Deadline) -> io::Result<Option<String>> {
        self.ask_to_hold(&Request::Hold(lock.to_owned(), deadline)).await
    }

    /// Lets other guardians [`join`](Self::join) the lock that this one holds.
    pub async fn share_lock(&self) -> io::Result<()> {
        self.ask_to_hold(&Request::Share).await.map(drop)
    }

    pub async fn join(&self, lock: &super::LockAddress, deadline: Deadline) -> io::Result<()> {
        self.ask_to_hold(&Request::Join(lock.to_owned(), deadline)).await.map(drop)
    }

    async fn ask_to_hold(&self, request: &Request) -> io::Result<Option<String>> {
        match self.ask(request).await? {
            Reply::Held(identity) => Ok(Some(identity)),
            Reply::Failed(cause) => Err(io::Error::other(cause)),
            _ => Ok(None),
        }
    }

    pub fn extend(&self, deadline: Deadline) -> io::Result<()> {
        self.send(&Request::Extend(deadline), &[])
    }

    /// Once this succeeds, the guardian can serve another job.
    pub async fn release(&self) -> io::Result<()> {
        self.set_bounds(Bounds::default());
        self.take_refused_paths();
        match self.ask(&Request::Release).await? {
            Reply::Released => Ok(()),
            other => Err(io::Error::other(format!("the guardian answered {other:?} out of turn"))),
        }
    }

    async fn ask(&self, request: &Request) -> io::Result<Reply> {
        let mut replies = self.replies.lock().await;
        self.send(request, &[])?;
        tokio::time::timeout(PATIENCE, next_reply(&mut replies)).await?
    }

    pub(super) fn send(&self, request: &Request, descriptors: &[RawFd]) -> io::Result<()> {
        let mut line = serde_json::to_vec(request)?;
        line.push(b'\n');
        let mut socket = self.requests.lock().expect("no holder panics");
        let sent = match descriptors {
            [] => 0,
            _ => {
                let attached = [ControlMessage::ScmRights(descriptors)];
                sendmsg::<()>(socket.as_raw_fd(), &[IoSlice::new(&line)], &attached, MsgFlags::empty(), None)?
            }
        };
        socket.write_all(&line[sent..])
    }
}

pub(super) async fn next_reply(replies: &mut Replies) -> io::Result<Reply> {
    let line = replies.next_line().await?.ok_or_else(|| io::Error::other("the guardian process died"))?;
    Ok(serde_json::from_str(&line)?)
}
