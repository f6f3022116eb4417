//! The guardian process. It has one thread, no runtime and no ledger, so that little can stop it.

use std::collections::VecDeque;
use std::io::{self, IoSliceMut, Read, Write};
use std::os::fd::{AsFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::socket::{ControlMessageOwned, MsgFlags, recvmsg};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM};

use super::lock::JobLock;
use super::protocol::{Deadline, Reply, Request, Termination, uptime};
use super::tree::Tree;

/// Without "loopctl" in it, so that `pkill -9 loopctl` leaves the guardian to clean up.
pub const GUARDIAN_NAME: &str = "loop-guardian";

/// `poll` does not count the time that a laptop sleeps, so a deadline is looked at this often.
const LONGEST_POLL: Duration = Duration::from_millis(500);

#[derive(Default)]
enum Hold {
    /// For a check that runs outside any job's lease.
    #[default]
    None,
    Held {
        lock: JobLock,
        deadline: Deadline,
    },
    /// Nothing may start until a new hold is taken.
    Expired,
}

#[derive(Default)]
struct GuardianState {
    hold: Hold,
    tree: Option<Tree>,
    unread: Vec<u8>,
    descriptors: VecDeque<OwnedFd>,
    orphaned: bool,
}

/// Serves the supervisor on stdin and stdout until it has gone and no child is left.
pub fn guard() -> io::Result<()> {
    // Out of the terminal's reach: Ctrl-C and Ctrl-Z are the supervisor's to handle.
    nix::unistd::setsid()?;
    #[cfg(target_os = "linux")]
    nix::sys::prctl::set_name(&std::ffi::CString::new(GUARDIAN_NAME)?)?;
    // Caught and not ignored, so that children start with the default handling.
    let (mut signals, alarm) = UnixStream::pair()?;
    for signal in [SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM] {
        signal_hook::low_level::pipe::register(signal, alarm.try_clone()?)?;
    }
    let (stdin, mut state) = (io::stdin(), GuardianState::default());
    while !state.orphaned || state.tree.is_some() {
        let mut sources = [signals.as_fd(), stdin.as_fd()].map(|source| PollFd::new(source, PollFlags::POLLIN));
        let heard = if state.orphaned { 1 } else { 2 };
        match poll(&mut sources[..heard], state.poll_timeout()) {
            Ok(_) | Err(nix::Error::EINTR) => {}
            Err(error) => return Err(error.into()),
        }
        let [signalled, requested] = sources.map(|source| source.any().unwrap_or(true));
        if signalled {
            _ = signals.read(&mut [0; 64])?;
        }
        // Before any request, so that a late renewal cannot revive a hold that has run out.
        state.advance();
        if requested {
            state.receive();
            state.advance();
        }
    }
    state.let_go(Hold::None);
    Ok(())
}

impl GuardianState {
    /// With a child still running, the lock is left to it.
    fn let_go(&mut self, next: Hold) {
        if let (Hold::Held { lock, .. }, None) = (std::mem::replace(&mut self.hold, next), &self.tree) {
            lock.free();
        }
    }

    fn deadline(&self) -> Option<Deadline> {
        if let Hold::Held { deadline, .. } = self.hold { Some(deadline) } else { None }
    }

    fn poll_timeout(&self) -> PollTimeout {
        let now = uptime();
        let marks = self.deadline().into_iter().flat_map(|deadline| [deadline.end_at, deadline.kill_at]);
        let signal = self.tree.as_ref().and_then(|tree| tree.next).map(|(_, at)| at);
        let next =
            marks.filter(|mark| *mark > now).chain(signal).chain(self.tree.as_ref().map(|tree| tree.next_look)).min();
        let millis = next.map(|at| at.saturating_sub(now).min(LONGEST_POLL).as_millis() as u16 + 1);
        millis.into()
    }

    fn advance(&mut self) {
        let deadline = self.deadline();
        let expired = deadline.is_some_and(|deadline| deadline.has_passed());
        if let Some(tree) = &mut self.tree {
            if expired || self.orphaned {
                tree.begin_ending();
                tree.gone.expired |= !tree.child_has_exited();
            }
            let is_gone = tree.advance(deadline.map(|deadline| deadline.kill_at));
            if let (Hold::Held { lock, .. }, true) = (&self.hold, tree.is_at_work) {
                lock.note_activity();
            }
            if is_gone {
                reply(&Reply::Gone(tree.take_ending()));
                self.tree = None;
            }
        }
        if expired && self.tree.is_none() {
            self.let_go(Hold::Expired);
        }
    }

    fn receive(&mut self) {
        let (mut block, mut control) = ([0; 16 * 1024], nix::cmsg_space!([RawFd; 4]));
        let mut buffers = [IoSliceMut::new(&mut block)];
        let length = match recvmsg::<()>(0, &mut buffers, Some(&mut control), MsgFlags::empty()) {
            Err(nix::Error::EINTR) => return,
            Err(_) => 0,
            Ok(message) => {
                for attached in message.cmsgs().into_iter().flatten() {
                    let ControlMessageOwned::ScmRights(descriptors) = attached else { continue };
                    // SAFETY: the kernel has just made these descriptors for this process, and nothing else owns them.
                    self.descriptors.extend(descriptors.into_iter().map(|raw| unsafe { OwnedFd::from_raw_fd(raw) }));
                }
                message.bytes
            }
        };
        self.orphaned = length == 0;
        self.unread.extend(&block[..length]);
        while let Some(end) = self.unread.iter().position(|byte| *byte == b'\n') {
            match serde_json::from_slice(&self.unread.drain(..=end).collect::<Vec<_>>()) {
                Ok(request) => self.serve(request),
                Err(_) => self.orphaned = true,
            }
        }
    }

    fn serve(&mut self, request: Request) {
        match request {
            Request::Hold(address, deadline) => reply(&match JobLock::take(&address) {
                Ok(Some(lock)) => {
                    let identity = lock.identity.clone();
                    self.hold = Hold::Held { lock, deadline };
                    Reply::Held(identity)
                }
                Ok(None) => Reply::Busy,
                Err(error) => Reply::Failed(format!("cannot lock {}: {error}", address.file.display())),
            }),
            Request::Share => reply(&match &self.hold {
                Hold::Held { lock, .. } if let Err(error) = lock.share() => Reply::Failed(error.to_string()),
                _ => Reply::Held(String::new()),
            }),
            Request::Join(address, deadline) => reply(&match JobLock::join(&address) {
                Ok(lock) => {
                    self.hold = Hold::Held { lock, deadline };
                    Reply::Held(String::new())
                }
                Err(error) => Reply::Failed(format!("cannot lock {}: {error}", address.file.display())),
            }),
            Request::Extend(later) => {
                if let Hold::Held { deadline, .. } = &mut self.hold
                    && !deadline.has_passed()
                {
                    *deadline = later;
                }
            }
            Request::Release => {
                self.let_go(Hold::None);
                reply(&Reply::Released);
            }
            Request::Spawn(launch, restraints) => {
                let descriptors: Vec<_> = self.descriptors.drain(..).collect();
                descriptors.iter().for_each(|descriptor| _ = fcntl(descriptor, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC)));
                if matches!(self.hold, Hold::Expired) || self.deadline().is_some_and(|deadline| deadline.has_passed()) {
                    return reply(&Reply::Gone(Termination { expired: true, ..Termination::default() }));
                }
                reply(&match Tree::spawn(&launch, &restraints, descriptors) {
                    Ok(tree) => Reply::Started(self.tree.insert(tree).pid()),
                    Err(error) => Reply::Failed(error.to_string()),
                });
            }
            Request::End => {
                if let Some(tree) = &mut self.tree {
                    tree.begin_ending();
                }
            }
        }
    }
}

/// A supervisor that cannot be written to has gone, which its closed socket says too.
fn reply(reply: &Reply) {
    let _ = writeln!(io::stdout(), "{}", serde_json::json!(reply));
}
