//! `loopctl run --detach`: the same command once more, in a session of its own, so that it outlives the terminal.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use super::ask;
use super::attend::Notifier;
use super::context::Global;
use super::exit::{COULD_NOT_WORK, Failure, Outcome, SUCCESS};
use super::show::{self, Facts};
use crate::decide::{Pace, timing};
use crate::engine::now;
use crate::model::agents::Role;
use crate::model::judge::Verdict;
use crate::model::record::Record;
use crate::model::text::{plain, shell_word};
use crate::summary::Summary;
use crate::workspace::{StateFolder, logs};

/// Tells the second process that it is the one in the background.
const DETACHED: &str = "LOOPCTL_DETACHED";

/// How long the first check is waited for. A slower one goes on in the background.
const PATIENCE: Duration = Duration::from_secs(30);
const LOOK_EVERY: Duration = Duration::from_millis(50);
const SHOWN_BYTES: u64 = 8 * 1024;

/// True in the detached process. The variable alone does not show that, since a loopctl started by an agent inherits
/// it. Only the detached process is also a session leader.
pub fn is_in_the_background() -> bool {
    let is_leader = nix::unistd::getsid(None) == Ok(nix::unistd::getpid());
    is_leader && std::env::var_os(DETACHED).is_some()
}

/// The detached process holds a lock on its log, also while it only waits.
pub fn is_running(record: &Record) -> bool {
    let log = StateFolder::locate().ok().and_then(|state| std::fs::File::open(state.job(record).run_output()).ok());
    log.is_some_and(|log| matches!(log.try_lock_shared(), Err(std::fs::TryLockError::WouldBlock)))
}

/// `record` is the job as it was just registered.
pub async fn start(record: &Record, json: bool, global: &Global) -> Outcome {
    let name = shell_word(&record.name);
    if let Some(owner) = global.find(&record.name).await?.owner {
        return Err(Failure::usage(format!("{name} is already run by {owner}; `loopctl logs {name} -f` follows it")));
    }
    if is_running(record) {
        return Err(Failure::usage(format!(
            "{name} runs in the background already; `loopctl status {name}` says how it stands"
        )));
    }
    let folder = StateFolder::locate()?.job(record);
    let log = folder.run_output();
    let output = logs::create(&log)?;
    // A line that starts no attempt removes its job, and the log with it.
    let written = std::fs::File::open(&log)?;
    let mut child = spawn(output)?;
    if let Some(code) = await_first_check(&mut child, record, global).await? {
        // The child has already exited, and the end of its log says why.
        let (end, _) = logs::end_of(written, SHOWN_BYTES)?;
        show::raw(&plain(&String::from_utf8_lossy(&end)));
        return Ok(code);
    }
    let is_kept_awake = keep_awake(child.id());
    let job = Summary::of(global.ledger().await?, global.find(&record.name).await?, now()).await?;
    if json {
        let mut object = serde_json::json!(job);
        (object["pid"], object["log"]) = (child.id().into(), log.to_string_lossy().into());
        show::json(&object);
        return Ok(SUCCESS);
    }
    show::line(format!("{name} runs in the background, as process {}.", child.id()));
    let mut facts = Facts::default();
    facts.add("follow", format!("loopctl status {name}, or loopctl logs {name} -f"));
    facts.add("its log", log.display());
    if record.settings.channels.is_empty() {
        let how = match Notifier::find() {
            Some(_) => "the job waits, and your desktop shows a notification",
            None => "the job waits, and nothing tells you, since it has no [[page]]",
        };
        facts.add("on a question", format!("{how}; loopctl answer {name}"));
    }
    facts.add("stop", format!("loopctl stop {name}"));
    facts.maybe(
        "warning",
        (!is_kept_awake).then_some("nothing here keeps the machine awake, so see that it does not sleep"),
    );
    facts.print();
    ask::print_questions(&job);
    Ok(SUCCESS)
}

fn spawn(output: std::fs::File) -> std::io::Result<Child> {
    _ = output.try_lock();
    let mut command = Command::new(std::env::current_exe()?);
    command.args(std::env::args_os().skip(1)).env(DETACHED, "1");
    in_its_own_session(command.stdout(output.try_clone()?).stderr(output)).spawn()
}

fn in_its_own_session(command: &mut Command) -> &mut Command {
    // SAFETY: the closure makes one system call, which is safe between fork and exec.
    unsafe { command.stdin(Stdio::null()).pre_exec(|| Ok(nix::unistd::setsid().map(drop)?)) }
}

/// The child's exit code if it ends first, as it does when the check is broken.
async fn await_first_check(child: &mut Child, before: &Record, global: &Global) -> Result<Option<u8>, Failure> {
    let began = Instant::now();
    let has_to_wait =
        !before.is_over() && !timing::is_due(before, Pace { retry_check: true, ..Pace::default() }, now());
    while began.elapsed() < PATIENCE && !has_to_wait {
        if let Some(status) = child.try_wait()? {
            return Ok(Some(status.code().and_then(|code| u8::try_from(code).ok()).unwrap_or(COULD_NOT_WORK)));
        }
        // A line that needed no attempt leaves no job, and its process is about to exit.
        let record = global.ledger().await?.job(&before.name).await?.map_or(before.clone(), |stored| stored.record);
        let has_started =
            record.attempts_ever() > before.attempts_ever() || record.last(Role::Review) != before.last(Role::Review);
        let is_checked = record.checked_at() != before.checked_at()
            && record.last_check().is_none_or(|check| check.verdict != Verdict::Error);
        // A plan's `verify` first runs after its tasks are counted, and may be the very thing that is broken.
        let is_idle = record.next.wait().is_some() || record.state() == crate::model::record::State::Paused;
        if has_started || (is_checked && is_idle) || record.state().needs_a_person() {
            break;
        }
        tokio::time::sleep(LOOK_EVERY).await;
    }
    Ok(None)
}

/// Starts a helper that keeps the machine awake until `pid` exits. Returns false if no helper works, as happens
/// without a login session.
fn keep_awake(pid: u32) -> bool {
    const TIME_TO_FAIL: Duration = Duration::from_millis(200);
    let (pid, until_it_ends) = (pid.to_string(), format!("--pid={pid}"));
    let systemd =
        ["--what=sleep:idle", "--who=loopctl", "--why=A job is running", "tail", &until_it_ends, "-f", "/dev/null"];
    [("systemd-inhibit", &systemd[..]), ("caffeinate", &["-i", "-w", &pid])].into_iter().any(|(program, arguments)| {
        let mut command = Command::new(program);
        let started = in_its_own_session(command.args(arguments).stdout(Stdio::null()).stderr(Stdio::null())).spawn();
        started.is_ok_and(|mut helper| {
            std::thread::sleep(TIME_TO_FAIL);
            matches!(helper.try_wait(), Ok(None))
        })
    })
}
