//! The processes that the guardian's child started, and the memory that they hold.

use std::process::Stdio;
use std::sync::LazyLock;
use std::time::Duration;

use nix::unistd::{Pid, SysconfVar, sysconf};

/// The fastest that a program is taken to fill memory. Looking is put off for as long as that cannot reach the limit.
const BYTES_A_SECOND: f64 = (4_u64 << 30) as f64;
const SOONEST_LOOK: Duration = Duration::from_millis(100);
const LATEST_LOOK: Duration = Duration::from_secs(5);

/// Fields of `/proc/PID/stat`, counted from the one after the program's name.
const PARENT: usize = 1;
const RESIDENT_PAGES: usize = 21;

/// What becomes of a process whose parent has exited, and so how it is found again.
pub(super) enum Orphans {
    /// The guardian is a subreaper, and they become its children.
    Adopted,
    /// They go to PID 1, as on macOS. This variable in their environment tells where they came from.
    Marked(String),
}

/// The first use asks to adopt them, so it must come before the first child.
pub(super) static ORPHANS: LazyLock<Orphans> = LazyLock::new(|| {
    #[cfg(target_os = "linux")]
    if nix::sys::prctl::set_child_subreaper(true).is_ok() {
        return Orphans::Adopted;
    }
    Orphans::Marked(format!("LOOPCTL_GUARDIAN_{:016X}", fastrand::u64(..)))
});

struct Process {
    pid: i32,
    parent: i32,
    resident_bytes: u64,
    is_marked: bool,
}

/// Including those that left the child's group.
pub(super) fn descendants() -> Vec<Pid> {
    family().into_iter().map(|process| Pid::from_raw(process.pid)).collect()
}

fn family() -> Vec<Process> {
    let mut others = match &*ORPHANS {
        Orphans::Adopted => listed_in_proc(),
        Orphans::Marked(mark) => listed_by_ps(mark),
    };
    let guardian = std::process::id() as i32;
    let mut family: Vec<_> = others.extract_if(.., |it| it.is_marked || it.parent == guardian).collect();
    let mut visited = 0;
    while let Some(parent) = family.get(visited).map(|process| process.pid) {
        family.extend(others.extract_if(.., |it| it.parent == parent));
        visited += 1;
    }
    family
}

/// These options mean the same to the `ps` of macOS and of Linux. `e` adds the environment to the command.
fn listed_by_ps(mark: &str) -> Vec<Process> {
    let mut ps = std::process::Command::new("/bin/ps");
    ps.args(["axeww", "-o", "pid=", "-o", "ppid=", "-o", "rss=", "-o", "command="]);
    let Ok(ps) = ps.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn() else {
        return Vec::new();
    };
    let own_pid = ps.id() as i32;
    let read = |line: &str| {
        let mut fields = line.split_whitespace();
        let (pid, parent) = (fields.next()?.parse().ok()?, fields.next()?.parse().ok()?);
        let resident_bytes = fields.next()?.parse::<u64>().ok()? * 1024;
        Some(Process { pid, parent, resident_bytes, is_marked: line.contains(mark) })
    };
    let listing = ps.wait_with_output().map(|output| output.stdout).unwrap_or_default();
    String::from_utf8_lossy(&listing).lines().filter_map(read).filter(|process| process.pid != own_pid).collect()
}

fn listed_in_proc() -> Vec<Process> {
    let page = page_size();
    let read = |entry: std::fs::DirEntry| {
        let pid = entry.file_name().to_str()?.parse().ok()?;
        let stat = std::fs::read(entry.path().join("stat")).ok()?;
        // The program's name comes before, in parentheses, and may hold anything.
        let fields = String::from_utf8_lossy(stat.rsplit(|byte| *byte == b')').next()?);
        let field = |place| fields.split_whitespace().nth(place);
        let (parent, pages) = (field(PARENT)?.parse().ok()?, field(RESIDENT_PAGES)?.parse::<u64>().ok()?);
        Some(Process { pid, parent, resident_bytes: pages * page, is_marked: false })
    };
    std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(read).collect()
}

fn page_size() -> u64 {
    sysconf(SysconfVar::PAGE_SIZE).ok().flatten().unwrap_or(4096) as u64
}

/// Three quarters of the machine's memory, or of the container's.
pub(super) fn default_limit() -> u64 {
    // SAFETY: it only reads a number. nix has this one for Linux alone.
    let pages = unsafe { nix::libc::sysconf(nix::libc::_SC_PHYS_PAGES) };
    let of_machine = u64::try_from(pages).map_or(u64::MAX, |pages| pages * page_size());
    let group = std::fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let group = std::path::Path::new(group.lines().find_map(|line| line.strip_prefix("0::/")).unwrap_or_default());
    let of_group = |group| {
        std::fs::read_to_string(std::path::Path::new("/sys/fs/cgroup").join(group).join("memory.max"))
            .ok()?
            .trim()
            .parse()
            .ok()
    };
    group.ancestors().filter_map(of_group).fold(of_machine, u64::min) / 4 * 3
}

/// How long until the memory has to be looked at, when `held` bytes of `limit` are in use.
pub(super) fn time_to_fill(held: u64, limit: u64) -> Duration {
    Duration::from_secs_f64(limit.saturating_sub(held) as f64 / BYTES_A_SECOND).clamp(SOONEST_LOOK, LATEST_LOOK)
}

/// The resident memory of all descendants. Only near `limit` is it worth counting a shared page once.
pub(super) fn memory_held(limit: u64) -> u64 {
    let family = family();
    let at_most = family.iter().map(|process| process.resident_bytes).sum();
    if at_most <= limit {
        return at_most;
    }
    // A mapped file's pages can be dropped, so they put the machine in no danger.
    let share = |Process { pid, resident_bytes, .. }: &Process| {
        let parts = ["Pss_Anon:", "Pss_Shmem:"].map(|name| kibibytes(&format!("/proc/{pid}/smaps_rollup"), name));
        parts.into_iter().sum::<Option<u64>>().unwrap_or(*resident_bytes)
    };
    family.iter().map(share).sum()
}

/// In bytes, from a line such as `Pss_Anon:  16318 kB`.
fn kibibytes(file: &str, name: &str) -> Option<u64> {
    let text = std::fs::read_to_string(file).ok()?;
    let number = text.lines().find_map(|line| line.strip_prefix(name))?.split_whitespace().next()?;
    Some(number.parse::<u64>().ok()? * 1024)
}
