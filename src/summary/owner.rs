//! Telling that a lease's owner has died before the lease runs out.

use nix::errno::Errno;
use nix::sys::signal::kill;
use nix::unistd::Pid;

use crate::model::record::Record;
use crate::workspace::StateFolder;

/// `owner` is such as `loopctl run (pid 7 on laptop)`. A container may share the host's name and not its process ids,
/// so the job's lock has to be free as well.
pub(super) fn has_died_here(owner: &str, record: &Record) -> bool {
    let Some((pid, host)) = owner.rsplit_once("(pid ").and_then(|(_, rest)| rest.strip_suffix(')')?.split_once(" on "))
    else {
        return false;
    };
    let is_gone = |pid| kill(Pid::from_raw(pid), None) == Err(Errno::ESRCH);
    let lock = || std::fs::File::open(StateFolder::locate().ok()?.lock(record).file).ok();
    nix::unistd::gethostname().is_ok_and(|own| own == host)
        && pid.parse().is_ok_and(is_gone)
        && lock().is_some_and(|lock| lock.try_lock().is_ok())
}
