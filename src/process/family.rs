//! The processes below this one, and the memory that they hold. It reads `/proc`, so elsewhere it finds none.

use std::time::Duration;

use nix::unistd::{Pid, SysconfVar, sysconf};

/// The fastest that a program is taken to fill memory. Looking is put off for as long as that cannot reach the limit.
const BYTES_A_SECOND: f64 = (4_u64 << 30) as f64;
const SOONEST_LOOK: Duration = Duration::from_millis(100);
const LATEST_LOOK: Duration = Duration::from_secs(5);

/// Fields of `/proc/PID/stat`, counted from the one after the program's name.
const PARENT: usize = 1;
const RESIDENT_PAGES: usize = 21;

/// Including those that left the child's group.
pub(super) fn descendants() -> Vec<Pid> {
    with_resident_pages().into_iter().map(|(pid, _)| Pid::from_raw(pid)).collect()
}

fn with_resident_pages() -> Vec<(i32, u64)> {
    let read = |entry: std::fs::DirEntry| -> Option<(i32, i32, u64)> {
        let pid = entry.file_name().to_str()?.parse().ok()?;
        let stat = std::fs::read(entry.path().join("stat")).ok()?;
        // The program's name comes before, in parentheses, and may hold anything.
        let fields = String::from_utf8_lossy(stat.rsplit(|byte| *byte == b')').next()?);
        let field = |place| fields.split_whitespace().nth(place);
        Some((pid, field(PARENT)?.parse().ok()?, field(RESIDENT_PAGES)?.parse().ok()?))
    };
    let processes: Vec<_> = std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(read).collect();
    let mut family = vec![(std::process::id() as i32, 0)];
    let mut visited = 0;
    while let Some(&(parent, _)) = family.get(visited).filter(|_| visited <= processes.len()) {
        family.extend(processes.iter().filter(|(_, of, _)| *of == parent).map(|(pid, _, pages)| (*pid, *pages)));
        visited += 1;
    }
    family.split_off(1)
}

/// Three quarters of the machine's memory, or of the container's.
pub(super) fn default_limit() -> u64 {
    let of_machine = kibibytes("/proc/meminfo", "MemTotal:").unwrap_or(u64::MAX);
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
    let page = sysconf(SysconfVar::PAGE_SIZE).ok().flatten().unwrap_or(4096) as u64;
    let family = with_resident_pages();
    let at_most = family.iter().map(|(_, pages)| pages * page).sum();
    if at_most <= limit {
        return at_most;
    }
    // A mapped file's pages can be dropped, so they put the machine in no danger.
    let share = |(pid, pages): &(i32, u64)| {
        let parts = ["Pss_Anon:", "Pss_Shmem:"].map(|name| kibibytes(&format!("/proc/{pid}/smaps_rollup"), name));
        parts.into_iter().sum::<Option<u64>>().unwrap_or(pages * page)
    };
    family.iter().map(share).sum()
}

/// In bytes, from a line such as `MemTotal:  16318480 kB`.
fn kibibytes(file: &str, name: &str) -> Option<u64> {
    let text = std::fs::read_to_string(file).ok()?;
    let number = text.lines().find_map(|line| line.strip_prefix(name))?.split_whitespace().next()?;
    Some(number.parse::<u64>().ok()? * 1024)
}
