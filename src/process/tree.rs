//! A child and everything that it started, as its guardian sees them.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;

use nix::sys::signal::{Signal, kill, killpg};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;

use super::confined::{self, Report};
use super::family::{self, ORPHANS, Orphans, descendants};
use super::protocol::{Launch, Restraints, Termination, Wrapper, uptime};

/// Some CLIs still report their cost on SIGINT.
const AFTER_SIGINT: Duration = Duration::from_secs(5);
pub(super) const AFTER_SIGTERM: Duration = Duration::from_secs(2);
/// For a pipeline's last stages to write what they have, once the child has exited.
pub(super) const DRAIN: Duration = Duration::from_millis(300);
const BETWEEN_KILLS: Duration = Duration::from_millis(20);

pub(super) struct Tree {
    child: Pid,
    pub gone: Termination,
    /// The next signal, and when it is due.
    pub next: Option<(Signal, Duration)>,
    /// In a sandbox the child is bubblewrap, and this tells how the program itself ended.
    report: Option<Report>,
    /// It may change the work folder, which git's bookkeeping does not.
    pub is_at_work: bool,
    max_memory: u64,
    /// When its memory is next measured.
    pub next_look: Duration,
}

impl Tree {
    pub fn spawn(
        launch: &Launch,
        Restraints { wrapper, max_memory }: &Restraints,
        descriptors: Vec<OwnedFd>,
    ) -> io::Result<Self> {
        static DEFAULT_MEMORY: LazyLock<u64> = LazyLock::new(family::default_limit);
        let mut descriptors = descriptors.into_iter();
        let mut next = || descriptors.next().ok_or_else(|| io::Error::other("out of file descriptors"));
        let (program, arguments) = launch.argv.split_first().ok_or(io::ErrorKind::InvalidInput)?;
        let (mut command, report, _inherited) = match wrapper {
            Some(Wrapper::Bubblewrap(wrapper)) => {
                let (command, report, inherited) = confined::command(wrapper, &launch.argv)?;
                (command, Some(report), Some(inherited))
            }
            Some(Wrapper::Landlock) | None => {
                let mut command = Command::new(program);
                command.args(arguments);
                (command, None, None)
            }
        };
        command.envs(launch.env.iter().cloned()).env("PWD", &launch.workdir).current_dir(&launch.workdir);
        launch.withheld.iter().for_each(|name| _ = command.env_remove(name));
        if let Orphans::Marked(mark) = &*ORPHANS {
            command.env(mark, "1");
        }
        command.stdin(next()?).stdout(next()?).stderr(next()?).process_group(0);
        if let Some(Wrapper::Landlock) = wrapper {
            crate::sandbox::restrict(&mut command, next()?);
        }
        #[cfg(target_os = "linux")]
        if launch.dies_with_guardian {
            // SAFETY: the closure makes one system call, which is safe between fork and exec.
            unsafe {
                command.pre_exec(|| Ok(nix::sys::prctl::set_pdeathsig(Signal::SIGKILL)?));
            }
        }
        let child = Pid::from_raw(command.spawn()?.id() as i32);
        let max_memory = max_memory.unwrap_or_else(|| *DEFAULT_MEMORY);
        let next_look = uptime() + family::time_to_fill(0, max_memory);
        Ok(Self {
            child,
            gone: Termination::default(),
            next: None,
            report,
            is_at_work: launch.dies_with_guardian,
            max_memory,
            next_look,
        })
    }

    /// How the child ended. Call it only after every process of the tree has exited.
    pub fn take_ending(&mut self) -> Termination {
        let gone = std::mem::take(&mut self.gone);
        match self.report.take() {
            Some(report) => report.read(gone),
            None => gone,
        }
    }

    pub fn pid(&self) -> i32 {
        self.child.as_raw()
    }

    pub fn child_has_exited(&self) -> bool {
        self.gone.code.or(self.gone.signal).is_some()
    }

    pub fn begin_ending(&mut self) {
        self.next.get_or_insert((Signal::SIGINT, Duration::ZERO));
    }

    /// Reaps whatever has exited and sends whatever signal is due. True once nothing is left.
    pub fn advance(&mut self, kill_at: Option<Duration>) -> bool {
        if self.reap() {
            return true;
        }
        let now = uptime();
        if self.next_look <= now {
            self.look_at_memory(now);
        }
        let overdue = kill_at.is_some_and(|at| at <= now);
        let due = self.next.filter(|(_, at)| *at <= now).map(|(signal, _)| signal);
        let Some(signal) = overdue.then_some(Signal::SIGKILL).or(due) else { return false };
        // Errors only mean that the target has just gone.
        let _ = killpg(self.child, signal);
        if signal != Signal::SIGINT {
            let descendants = descendants();
            if self.child_has_exited() {
                self.gone.leftovers = self.gone.leftovers.max(descendants.len());
            }
            let strays = descendants.into_iter().filter(|pid| nix::unistd::getpgid(Some(*pid)) != Ok(self.child));
            strays.for_each(|pid| _ = kill(pid, signal));
        }
        self.next = Some(match signal {
            Signal::SIGINT => (Signal::SIGTERM, now + AFTER_SIGINT),
            Signal::SIGTERM => (Signal::SIGKILL, now + AFTER_SIGTERM),
            _ => (Signal::SIGKILL, now + BETWEEN_KILLS),
        });
        false
    }

    /// There is no time for gentler signals, since the memory goes on growing.
    fn look_at_memory(&mut self, now: Duration) {
        let held = family::memory_held(self.max_memory);
        self.next_look = now + family::time_to_fill(held, self.max_memory);
        if held > self.max_memory {
            self.gone.over_memory = self.gone.over_memory.or((!self.child_has_exited()).then_some(self.max_memory));
            self.next = Some((Signal::SIGKILL, now));
        }
    }

    /// Listing every process is too slow to follow each of git's commands.
    fn has_orphans_elsewhere(&self) -> bool {
        matches!(*ORPHANS, Orphans::Marked(_))
            && (killpg(self.child, None).is_ok() || self.is_at_work && !descendants().is_empty())
    }

    fn reap(&mut self) -> bool {
        loop {
            match waitpid(None, Some(WaitPidFlag::WNOHANG)) {
                Ok(WaitStatus::Exited(pid, code)) if pid == self.child => self.gone.code = Some(code),
                Ok(WaitStatus::Signaled(pid, signal, _)) if pid == self.child => self.gone.signal = Some(signal as i32),
                Ok(WaitStatus::StillAlive) => return false,
                Ok(_) => continue,
                // Signals that nix cannot name end up here, with the process reaped all the same.
                Err(nix::Error::EINVAL) => continue,
                Err(_) => return !self.has_orphans_elsewhere(),
            }
            if !matches!(self.next, Some((Signal::SIGKILL, _))) {
                self.next = Some((Signal::SIGTERM, uptime() + DRAIN));
            }
        }
    }
}
