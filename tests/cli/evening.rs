//! Leaving a job for the night: `--detach`, what a worktree needs from your checkout, and the pages that call you back.

use crate::git::{files_on, git};
use crate::plans::{WORK, plan, states};
use crate::support::*;

#[test]
fn a_detached_run_outlives_its_terminal() {
    let s = Sandbox::new();
    s.job("");
    s.agent("mark working; await go; touch DONE");
    let terminal = s.spawn_under("sh -c '\"$@\"; echo returned; sleep 600' sh", "run --detach");
    wait_until("the command to return", || terminal.stdout().contains("returned"));
    assert_mentions(&terminal.stdout(), "loopctl stop job");
    s.loopctl("run --detach").exits(REFUSED).says("already run");

    s.sh(&format!("/bin/kill -HUP -- -{}", terminal.pid())).exits(0);
    terminal.wait();
    s.release("go");

    s.wait_for_state("job", "done");
    assert_eq!(s.outcomes(), ["ok"]);
}

#[test]
fn detach_reports_a_broken_check_before_it_returns() {
    let s = Sandbox::new();
    s.job("stop.command = 'no-such-program'");

    s.loopctl("run --detach").exits(FAILED).says("no-such-program");
    // Such a line leaves no job behind, and so no log.
    s.program("claude", "claude_ok");
    s.loopctl("run --detach --until no-such-line -p Work").exits(FAILED).says("no-such-line");
}

fn plan_that_needs_an_env_file(git: &str) -> Sandbox {
    let s = Sandbox::new();
    let verify = r#"tasks.verify = 'echo "$LOOPCTL_TASK: reading settings"; cat .env && test -e "$LOOPCTL_TASK"'"#;
    let tasks: String = (1..=8).map(|number| format!("- [ ] T{number}: Do it\n")).collect();
    plan(&s, &tasks, &format!("{verify}\ngit = {{ worktree = true, {git} }}\nlimits.max_iterations = 24"));
    s.write(".gitignore", ".env\n");
    s.write(".env", "MODE=test\n");
    s.agent(WORK);
    s.git_init();
    s
}

#[test]
fn one_failure_of_three_tasks_blocks_the_job_and_names_what_the_worktree_lacks() {
    let s = plan_that_needs_an_env_file("copy = []");

    s.loopctl("run").exits(BLOCKED).says("your checkout has .env");

    assert_eq!(s.starts(), 9);
    assert_has(&s.pages(), json!([{ "event": "blocked", "blocked_by": "same_failure" }]));
    s.write("loop.toml", s.read("loop.toml").replace("copy = []", "copy = ['.env']"));
    s.loopctl("tasks job --unblock all").exits(0);
    s.loopctl("run").exits(DONE);
    assert_omits(&files_on(&s, "loopctl/job"), ".env");
}

#[test]
fn a_file_that_git_does_not_ignore_is_not_copied() {
    let s = plan_that_needs_an_env_file("copy = ['.env', 'keys']");
    s.write("keys", "secret");

    s.loopctl("run").exits(BLOCKED).says("keys, which git does not ignore");

    assert_eq!(s.starts(), 0);
}

#[test]
fn tasks_that_fail_in_their_own_ways_do_not_block_the_others() {
    let s = Sandbox::new();
    let verify = "tasks.verify = 'test -e $LOOPCTL_TASK || { cat why; false; }'";
    plan(&s, "- [ ] a\n- [ ] b\n- [ ] c\n- [ ] d\n", &format!("{verify}\ntasks.max_attempts = 1\ngit.worktree = true"));
    s.agent("case $N in 1) echo red ;; 2) echo green ;; 3) echo blue ;; *) touch d ;; esac > why");
    s.git_init();

    s.loopctl("run").exits(BLOCKED);

    assert_eq!(states(&s), "a:blocked b:blocked c:blocked d:done");
}

#[test]
fn commits_take_your_template_and_commands_know_your_checkout() {
    let s = Sandbox::new();
    let template = "git = { worktree = true, commit_message = 'feat({job}): {title} [{task}]' }";
    plan(&s, "- [ ] T1: Keep {job} as it is\n", &format!("{template}\nsetup = 'cp \"$LOOPCTL_CHECKOUT/local\" made'"));
    s.agent(WORK);
    s.git_init();
    s.write("local", "mine");

    s.loopctl("run").exits(DONE);

    assert_eq!(git(&s, "log -1 --format=%B loopctl/job"), "feat(job): T1: Keep {job} as it is [T1]");
    assert_eq!(git(&s, "show loopctl/job:made"), "mine");
}

#[test]
fn a_plan_that_awaits_approval_pages_once() {
    let s = Sandbox::new();
    plan(&s, "- [ ] a\n", "tasks.approve = true");

    s.loopctl("tick").exits(0);
    s.loopctl("tick").exits(0);

    assert_eq!(s.page_events(), ["approval"]);
    assert_mentions(&s.pages(), "loopctl approve job");
}

#[test]
fn a_verdict_counts_with_a_label_or_in_bold_but_not_in_a_sentence() {
    let cases = [("Verdict: SHIP", DONE), ("**SHIP**", DONE), ("**Verdict:** SHIP.", DONE), ("Do not SHIP", BLOCKED)];
    for (line, code) in cases {
        let s = Sandbox::new();
        s.job(&format!("review = {{ command = ['echo', '{line}'], max_rounds = 1 }}"));
        s.agent("touch DONE");

        s.loopctl("run").exits(code);
    }
}
