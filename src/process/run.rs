//! Running one child to its end: its input, its output, and its limits of time.

use std::io;
use std::os::fd::AsRawFd;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use nix::sys::signal::{Signal, killpg};
use tokio::io::AsyncWriteExt;
use tokio::net::unix::pipe;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use super::client::{Guardian, next_reply};
use super::protocol::{Launch, Reply, Request, Restraints, Termination, Wrapper};
use crate::model::command::{Ending, Stream};
use crate::sandbox::{Enclosure, Purpose, Refusals, Walls};

/// How long a CLI may stay after its final event.
const LINGER: Duration = Duration::from_secs(3);
/// Pipes close with the last process; only one handed to an outsider stays open this long.
const LAST_READS: Duration = Duration::from_secs(1);
const BLOCK_BYTES: usize = 16 * 1024;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub timeout: Duration,
    pub idle_timeout: Option<Duration>,
}

/// What the reader of the output makes of it so far.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    Going,
    /// The child has printed its final event, and should now exit.
    Finished,
}

/// Where a child runs if the job has a sandbox.
#[derive(Clone, Debug)]
pub enum Side {
    Inside(Purpose),
    /// For loopctl's own git, and for an agent that brings a sandbox of its own.
    Outside,
}

#[derive(Clone, Debug)]
pub struct Ended {
    pub ending: Ending,
    /// Processes that the child left behind, and that were ended.
    pub leftovers: usize,
}

/// A way to end running children from outside. The first cause stands.
#[derive(Clone, Default)]
pub struct Cancel {
    token: CancellationToken,
    cause: Arc<OnceLock<Ending>>,
    parent: Option<Arc<Cancel>>,
}

impl Cancel {
    /// A handle that fires when this one does, and that can also be fired by itself.
    pub fn child(&self) -> Self {
        Self { token: self.token.child_token(), cause: Arc::default(), parent: Some(Arc::new(self.clone())) }
    }

    pub fn fire(&self, cause: Ending) {
        // Losing the lease must end all of the job's children, so that cause is passed up to the parent.
        if let Some(parent) = self.parent.as_ref().filter(|_| cause == Ending::Abandoned) {
            parent.fire(Ending::Abandoned);
        }
        self.cause.get_or_init(|| cause);
        self.token.cancel();
    }

    pub fn cause(&self) -> Option<Ending> {
        self.cause.get().cloned().or_else(|| self.parent.as_ref()?.cause())
    }

    pub async fn fired(&self) -> Ending {
        self.token.cancelled().await;
        self.cause().unwrap_or(Ending::Abandoned)
    }
}

struct Pipes {
    stdin: pipe::Sender,
    stdout: pipe::Receiver,
    stderr: pipe::Receiver,
}

impl Guardian {
    /// Returns when the child and all that it started are gone. `input` is its stdin, which is then closed.
    /// It runs in the sandbox that the guardian was given, if any.
    pub async fn run(
        &self,
        launch: Launch,
        input: &[u8],
        limits: Limits,
        cancel: &Cancel,
        on_output: impl FnMut(Stream, &[u8]) -> Flow,
    ) -> Ended {
        self.run_on(Side::Inside(Purpose::Job), launch, input, limits, cancel, on_output).await
    }

    pub async fn run_on(
        &self,
        side: Side,
        mut launch: Launch,
        input: &[u8],
        limits: Limits,
        cancel: &Cancel,
        mut on_output: impl FnMut(Stream, &[u8]) -> Flow,
    ) -> Ended {
        let Some(confinement) = self.confinement() else {
            return self.supervise(launch, None, input, limits, cancel, on_output).await;
        };
        let (workdir, mut walls) = (launch.workdir.clone(), None);
        let is_bookkeeping = !launch.dies_with_guardian;
        if let Side::Inside(purpose) = side {
            // Looking for protected files must not hold up the heartbeat.
            let (planner, planned) = (confinement.clone(), launch.clone());
            let enclosure =
                tokio::task::spawn_blocking(move || planner.enclose(&planned.workdir, &planned.argv, &purpose));
            match enclosure.await.unwrap_or_else(|failed| std::panic::resume_unwind(failed.into_panic())) {
                Ok(Enclosure { walls: built, env, withheld }) => {
                    launch.env.extend(env);
                    launch.withheld.extend(withheld);
                    walls = Some(built);
                }
                Err(cause) => {
                    return Ended { ending: Ending::NotStarted(format!("the sandbox: {cause}")), leftovers: 0 };
                }
            }
        }
        let (mut refusals, is_inside) = (Refusals::default(), walls.is_some());
        let watching = |stream, block: &[u8]| {
            if !is_bookkeeping {
                refusals.feed(block);
            }
            on_output(stream, block)
        };
        let ended = self.supervise(launch, walls, input, limits, cancel, watching).await;
        if is_inside {
            confinement.sweep(&workdir);
        }
        self.refused.lock().expect("no holder panics").extend(confinement.paths_to_allow(&workdir, &refusals));
        ended
    }

    async fn supervise(
        &self,
        launch: Launch,
        walls: Option<Walls>,
        input: &[u8],
        limits: Limits,
        cancel: &Cancel,
        mut on_output: impl FnMut(Stream, &[u8]) -> Flow,
    ) -> Ended {
        let ended = |ending| Ended { ending, leftovers: 0 };
        let program = launch.argv.first().cloned().unwrap_or_default();
        let workdir = launch.workdir.clone();
        let mut replies = self.replies.lock().await;
        if let Some(cause) = cancel.cause() {
            return ended(cause);
        }
        let Ok(Pipes { mut stdin, stdout, stderr }) = self.start(launch, walls) else {
            cancel.fire(Ending::Abandoned);
            return ended(Ending::Abandoned);
        };
        // A child that does not read its input is no error.
        let mut feeding = Box::pin(async move { _ = stdin.write_all(input).await });
        let mut fed = false;
        let mut pid = None;
        let mut cause = None;
        let mut gone: Option<Termination> = None;
        let mut open = [Some(stdout), Some(stderr)];
        let mut block = Vec::with_capacity(BLOCK_BYTES);
        let mut clock = Clock::start(limits);
        while gone.is_none() || open.iter().any(Option::is_some) {
            let (alarm, alarm_cause) = clock.next_alarm();
            let running = cause.is_none() && gone.is_none();
            let mut end_because = None;
            tokio::select! {
                () = &mut feeding, if !fed => fed = true,
                (index, read) = read_either(&open, &mut block) => match read {
                    Ok(1..) => clock.heard(on_output([Stream::Stdout, Stream::Stderr][index], &block)),
                    _ => open[index] = None,
                },
                reply = next_reply(&mut replies), if gone.is_none() => match reply {
                    Ok(Reply::Started(child)) => pid = Some(nix::unistd::Pid::from_raw(child)),
                    Ok(Reply::Failed(_)) if !workdir.is_dir() => {
                        return ended(Ending::NotStarted(format!("{program}: the folder {} is gone", workdir.display())));
                    }
                    Ok(Reply::Failed(error)) => return ended(Ending::NotStarted(format!("{program}: {error}"))),
                    Ok(Reply::Gone(report)) => (gone, clock.began) = (Some(report), Instant::now()),
                    _ => {
                        // With the guardian dead, the group is the best handle left; the job's lock covers the rest.
                        if let Some(pid) = pid {
                            _ = killpg(pid, Signal::SIGKILL);
                        }
                        gone = Some(Termination { expired: true, ..Termination::default() });
                        clock.began = Instant::now();
                    }
                },
                () = sleep_until(alarm), if running => end_because = Some(alarm_cause),
                fired = cancel.fired(), if running => end_because = Some(fired),
                () = sleep_until(clock.began + LAST_READS), if gone.is_some() => break,
            }
            if end_because.is_some() {
                cause = end_because;
                // A guardian that cannot be told has died, which the next reply shows.
                _ = self.send(&Request::End, &[]);
            }
        }
        let gone = gone.unwrap_or_default();
        if gone.expired {
            cancel.fire(Ending::Abandoned);
        }
        let own_ending = match (&gone.not_started, gone.over_memory) {
            (Some(error), _) => Ending::NotStarted(format!("{program}: {error}")),
            (None, Some(limit)) => Ending::OutOfMemory(limit),
            (None, None) => gone.code.map_or(Ending::Signalled(gone.signal.unwrap_or(0)), Ending::Exited),
        };
        let ending = cause.unwrap_or(if gone.expired { Ending::Abandoned } else { own_ending });
        Ended { ending, leftovers: gone.leftovers }
    }

    fn start(&self, launch: Launch, walls: Option<Walls>) -> io::Result<Pipes> {
        let (their_in, stdin) = io::pipe()?;
        let (stdout, their_out) = io::pipe()?;
        let (stderr, their_err) = io::pipe()?;
        let pipes = Pipes {
            stdin: pipe::Sender::from_owned_fd(stdin.into())?,
            stdout: pipe::Receiver::from_owned_fd(stdout.into())?,
            stderr: pipe::Receiver::from_owned_fd(stderr.into())?,
        };
        let mut descriptors = vec![their_in.as_raw_fd(), their_out.as_raw_fd(), their_err.as_raw_fd()];
        let wrapper = walls.as_ref().map(|walls| match walls {
            Walls::Bubblewrap(words) => Wrapper::Bubblewrap(words.clone()),
            Walls::Landlock(ruleset) => {
                descriptors.push(ruleset.as_raw_fd());
                Wrapper::Landlock
            }
        });
        self.send(&Request::Spawn(launch, Restraints { wrapper, max_memory: self.bounds().max_memory }), &descriptors)?;
        Ok(pipes)
    }
}

/// Replaces `block` with the next bytes from whichever pipe has some.
async fn read_either(pipes: &[Option<pipe::Receiver>; 2], block: &mut Vec<u8>) -> (usize, io::Result<usize>) {
    let readable = async |index: usize| match &pipes[index] {
        Some(pipe) => (index, pipe.readable().await.map(|()| pipe)),
        None => std::future::pending().await,
    };
    // Taking a long block apart line by line is slow enough that the heartbeat needs a turn after each one.
    if block.len() >= BLOCK_BYTES / 4 {
        tokio::task::yield_now().await;
    }
    loop {
        // A child that floods its output must not starve the heartbeat.
        tokio::task::consume_budget().await;
        let (index, pipe) = tokio::select! { ready = readable(0) => ready, ready = readable(1) => ready };
        block.clear();
        match pipe.and_then(|pipe| pipe.try_read_buf(block)) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
            read => return (index, read),
        }
    }
}

struct Clock {
    limits: Limits,
    began: Instant,
    last_output: Instant,
    finished: Option<Instant>,
}

impl Clock {
    fn start(limits: Limits) -> Self {
        Self { limits, began: Instant::now(), last_output: Instant::now(), finished: None }
    }

    fn heard(&mut self, flow: Flow) {
        self.last_output = Instant::now();
        self.finished = (flow == Flow::Finished).then(|| self.finished.unwrap_or(self.last_output));
    }

    fn next_alarm(&self) -> (Instant, Ending) {
        if let Some(finished) = self.finished {
            return (finished + LINGER, Ending::Lingered);
        }
        let timeout = (self.began + self.limits.timeout, Ending::TimedOut(self.limits.timeout));
        let idle = self.limits.idle_timeout.map(|limit| (self.last_output + limit, Ending::WentIdle(limit)));
        idle.filter(|(at, _)| *at < timeout.0).unwrap_or(timeout)
    }
}
