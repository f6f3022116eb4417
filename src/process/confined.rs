//! A child in a sandbox, and the copy of loopctl that is the first process there.
//!
//! Bubblewrap alone would not do. It dies of the SIGINT that is meant for the agent, and takes the agent
//! with it. It also exits 1 when it cannot start a program, which a check would take for a verdict. So it
//! is made to ignore those signals, and the first process inside reports through a pipe how the child ended.

use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, RawFd};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::{Duration, Instant};

use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::sys::signal::{SigHandler, Signal, kill, signal};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;

use super::family::descendants;
use super::protocol::Termination;
use super::tree::{AFTER_SIGTERM, DRAIN};

/// The first argument of the loopctl that runs in a sandbox.
pub const INIT_FLAG: &str = "--sandbox-init";

/// Written before the child starts. Without it, bubblewrap failed before anything ran.
const READY: &str = "ready\n";
const ENDING_SIGNALS: [Signal; 2] = [Signal::SIGINT, Signal::SIGTERM];

/// The guardian's end of the pipe.
pub(super) struct Report(PipeReader);

/// What has to stay open until the command is spawned.
pub(super) struct Inherited {
    _program: File,
    _report: PipeWriter,
}

/// The command that runs `argv` under `wrapper`, which is bubblewrap with its options.
pub(super) fn command(wrapper: &[String], argv: &[String]) -> io::Result<(Command, Report, Inherited)> {
    let (bubblewrap, options) = wrapper.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    // By descriptor, since the file may lie out of the sandbox's sight, or an upgrade may have replaced it.
    let program = File::open(super::own_program()?)?;
    let (reader, writer) = io::pipe()?;
    let descriptors = [program.as_raw_fd(), writer.as_raw_fd()];
    let mut command = Command::new(bubblewrap);
    command.args(options).args(["--as-pid-1", "--", &format!("/proc/self/fd/{}", descriptors[0]), INIT_FLAG]);
    command.args(descriptors.map(|descriptor| descriptor.to_string())).args(argv);
    // SAFETY: the closure makes only system calls that are safe between fork and exec, on descriptors that are open.
    unsafe {
        command.pre_exec(move || {
            for descriptor in descriptors {
                fcntl(BorrowedFd::borrow_raw(descriptor), FcntlArg::F_SETFD(FdFlag::empty()))?;
            }
            handle_ending_signals(SigHandler::SigIgn)
        });
    }
    Ok((command, Report(reader), Inherited { _program: program, _report: writer }))
}

impl Report {
    /// How the child ended, given how bubblewrap did. Every writer is gone by now, so this does not wait.
    pub fn read(mut self, outside: Termination) -> Termination {
        let mut said = String::new();
        _ = self.0.read_to_string(&mut said);
        match said.strip_prefix(READY).map(serde_json::from_str::<Termination>) {
            Some(Ok(inside)) => Termination { expired: outside.expired, over_memory: outside.over_memory, ..inside },
            None if outside.code.is_some() => {
                Termination { not_started: Some("its sandbox could not be set up".into()), ..outside }
            }
            _ => outside,
        }
    }
}

fn handle_ending_signals(handler: SigHandler) -> io::Result<()> {
    for ending in ENDING_SIGNALS {
        // SAFETY: the handler is to ignore or the default, so no code of this program runs on a signal.
        unsafe { signal(ending, handler) }?;
    }
    Ok(())
}

/// The sandbox's first process. When it returns, the kernel kills whatever is left in there.
/// `arguments` are the two descriptors of [`command`], and then the child's command line.
pub fn init(arguments: &[String]) -> io::Result<()> {
    let [own_program, report, program, rest @ ..] = arguments else { return Err(io::ErrorKind::InvalidInput.into()) };
    // Anywhere else, signalling every process would reach all of the user's.
    if std::process::id() != 1 {
        return Err(io::Error::other("this is not the first process of a sandbox"));
    }
    // This keeps the child out of /proc/1, through which it could write the report.
    #[cfg(target_os = "linux")]
    {
        nix::sys::prctl::set_dumpable(false)?;
        nix::sys::prctl::set_name(c"loop-sandbox")?;
    }
    drop(take_descriptor(own_program)?);
    let mut report = take_descriptor(report)?;
    // A first process gets no signal that it has no handler for, and the child inherits the default.
    handle_ending_signals(SigHandler::SigDfl)?;
    report.write_all(READY.as_bytes())?;
    let gone = match Command::new(program).args(rest).spawn() {
        Ok(child) => wait_for(Pid::from_raw(child.id() as i32)),
        Err(error) => Termination { not_started: Some(error.to_string()), ..Termination::default() },
    };
    report.write_all(&serde_json::to_vec(&gone)?)
}

fn take_descriptor(number: &str) -> io::Result<File> {
    let descriptor: RawFd = number.parse().map_err(io::Error::other)?;
    // SAFETY: the guardian opened this descriptor for this process, and nothing else here owns it.
    let file = unsafe { File::from_raw_fd(descriptor) };
    fcntl(&file, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
    Ok(file)
}

/// Gives what the child leaves running the same time that the guardian gives it outside a sandbox.
fn wait_for(child: Pid) -> Termination {
    let mut gone = Termination::default();
    while gone.code.or(gone.signal).is_none() {
        match waitpid(None, None) {
            Ok(WaitStatus::Exited(pid, code)) if pid == child => gone.code = Some(code),
            Ok(WaitStatus::Signaled(pid, signal, _)) if pid == child => gone.signal = Some(signal as i32),
            // A signal that nix cannot name ended the child, which was reaped all the same.
            Err(nix::Error::ECHILD) => return gone,
            _ => {}
        }
    }
    if !all_exit_within(DRAIN) {
        gone.leftovers = descendants().len();
        _ = kill(Pid::from_raw(-1), Signal::SIGTERM);
        all_exit_within(AFTER_SIGTERM);
    }
    gone
}

fn all_exit_within(outage_timeout: Duration) -> bool {
    let began = Instant::now();
    while began.elapsed() < outage_timeout {
        match waitpid(None, Some(WaitPidFlag::WNOHANG)) {
            Err(nix::Error::ECHILD) => return true,
            Ok(WaitStatus::StillAlive) => std::thread::sleep(Duration::from_millis(5)),
            _ => {}
        }
    }
    false
}
