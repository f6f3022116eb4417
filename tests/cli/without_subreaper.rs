//! Where orphans cannot be adopted, as on macOS. On Linux the kernel is told to refuse that.

use crate::support::*;

fn start(s: &Sandbox, args: &str) -> Process {
    let refuser = concat!("python3 ", env!("CARGO_MANIFEST_DIR"), "/tests/cli/support/refuse_subreaper.py");
    s.spawn_under(if cfg!(target_os = "linux") { refuser } else { "" }, args)
}

/// Starts an orphan in a session of its own, marked `daemon`. It keeps the descriptors that it inherited.
fn daemon(before: &str) -> String {
    let stay = r#"trap "" INT TERM; echo $$ > "$0/daemon"; while [ -d "$0" ]; do sleep 0.1; done"#;
    format!(
        r#"({before} /usr/bin/perl -MPOSIX -e 'setsid; exec @ARGV' sh -c '{stay}' "$SCRATCH" </dev/null >/dev/null 2>&1 &)
        await daemon"#
    )
}

#[test]
fn a_daemon_that_left_its_group_ends_with_the_attempt() {
    let s = Sandbox::new();
    s.job("");
    s.agent(&format!("{}\ntouch DONE", daemon("")));

    start(&s, "run").wait().exits(DONE);

    assert!(!is_alive(s.wait_for_mark("daemon")));
}

#[test]
fn a_daemon_that_cannot_be_found_does_not_keep_the_lock() {
    let s = Sandbox::new();
    s.job("");
    s.agent(&format!("if [ $N = 1 ]; then {}; else touch DONE; fi", daemon("env -i")));

    start(&s, "tick").wait().exits(0);
    start(&s, "tick").wait().exits(0);

    assert!(is_alive(s.wait_for_mark("daemon")), "it was found, so the lock was not put to the test");
    assert_eq!(s.starts(), 2);
}

#[test]
fn the_agent_and_its_daemon_end_when_loopctl_is_killed() {
    let s = Sandbox::new();
    s.job("");
    s.agent(&format!("{}\nhang", daemon("")));
    let run = start(&s, "run");
    let processes = ["hanging", "daemon"].map(|mark| s.wait_for_mark(mark));

    run.kill();

    wait_until("both have ended", || !processes.into_iter().any(is_alive));
}

#[test]
fn a_command_is_held_to_max_memory() {
    let s = Sandbox::new();
    s.job("limits.max_memory = '64MiB'");
    s.agent(r#"perl -e '$held = "x" x 100_000_000; sleep 1 while -d $ENV{SCRATCH}'"#);

    start(&s, "tick").wait().exits(0);

    assert_mentions(&s.history()[0]["error"], "max_memory");
}

#[test]
fn a_log_that_is_redirected_into_the_work_folder_is_not_progress() {
    let s = Sandbox::new();
    s.job("limits = { max_stalled = 2, max_iterations = 5 }");
    s.agent("true");
    s.git_init();

    s.sh("loopctl run > night.log 2>&1").exits(STUCK);

    assert_eq!(s.starts(), 2);
}
