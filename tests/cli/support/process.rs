//! A command that is running, and what it left when it ended.

use std::fmt;
use std::fs::{self, File};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

pub use nix::sys::signal::Signal;
use nix::sys::signal::{kill, killpg};
use nix::unistd::Pid;

use super::{Value, assert_mentions, mentions, wait_for, wait_until};

/// Killed when dropped. Its output goes to files, which an orphan cannot hold open as it can a pipe.
pub struct Process {
    child: Child,
    title: String,
    transcript: PathBuf,
}

impl Process {
    pub(super) fn start(mut command: Command, title: String, transcript: PathBuf) -> Self {
        let file = |extension| File::create(transcript.with_extension(extension)).unwrap();
        command.stdin(Stdio::null()).stdout(file("out")).stderr(file("err")).process_group(0);
        let child = command.spawn().unwrap_or_else(|error| panic!("cannot start `{title}`: {error}"));
        Self { child, title, transcript }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.pid() as i32), signal).unwrap();
    }

    /// As a terminal does it: to the whole process group.
    pub fn ctrl_c(&self) {
        killpg(Pid::from_raw(self.pid() as i32), Signal::SIGINT).unwrap();
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    pub fn stdout(&self) -> String {
        self.stream("out")
    }

    pub fn stderr(&self) -> String {
        self.stream("err")
    }

    fn stream(&self, extension: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.transcript.with_extension(extension)).unwrap()).into_owned()
    }

    #[track_caller]
    pub fn wait_for_log(&self, words: &str) {
        wait_until(&format!("`{}` to log {words:?}", self.title), || mentions(&self.stderr(), words));
    }

    /// The most memory that the process has held so far.
    pub fn peak_memory_mib(&self) -> u64 {
        let kib = proc_status(self.pid(), "VmHWM:").expect("a running process");
        kib.trim_end_matches(" kB").parse::<u64>().unwrap() / 1024
    }

    #[track_caller]
    pub fn wait(mut self) -> Output {
        let status = wait_for(&format!("`{}` to exit", self.title), || self.child.try_wait().unwrap());
        // Negative, so that dying of SIGTERM cannot pass for handling it and exiting 143.
        let code = status.code().unwrap_or_else(|| -status.signal().unwrap());
        Output { title: self.title.clone(), code, stdout: self.stdout(), stderr: self.stderr() }
    }

    /// For a command that runs under a wrapper.
    pub fn kill_group(self) {
        killpg(Pid::from_raw(self.pid() as i32), Signal::SIGKILL).unwrap();
    }

    /// SIGKILL, which leaves loopctl no chance to tidy up.
    pub fn kill(self) {
        drop(self);
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Displays as stdout followed by stderr.
pub struct Output {
    title: String,
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert!(self.code == code, "`{}` exited {}, not {code}", self.title, self.code);
        self
    }

    /// Asserts that stdout or stderr holds `words`, in any letter case.
    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert_mentions(&self, words);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("`{}` printed no JSON: {error}", self.title))
    }
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.stdout, self.stderr)
    }
}

/// A zombie has ended: whether it is reaped is up to whoever inherited it.
pub fn is_alive(pid: u32) -> bool {
    let ps = Command::new("/bin/ps").args(["-o", "stat=", "-p", &pid.to_string()]).output().unwrap();
    ps.stdout.trim_ascii().first().is_some_and(|state| !b"ZX".contains(state))
}

fn proc_status(pid: u32, field: &str) -> Option<String> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    status.lines().find_map(|line| line.strip_prefix(field)).map(|value| value.trim().to_owned())
}
