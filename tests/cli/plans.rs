//! `[tasks]`: one task an attempt, done only when it is verified.

use crate::support::*;

/// A task is done when a file has its id for a name.
const TASKS: &str = r#"tasks = { plan = "PLAN.md", verify = 'test -e "$LOOPCTL_TASK"' }"#;
pub const WORK: &str = r#"echo work > "$LOOPCTL_TASK""#;

/// Writes a checklist and a job that carries it out, with no `[stop]`. The keys in `more` are added to it.
pub fn plan(s: &Sandbox, checklist: &str, more: &str) {
    let mut job: toml::Table = TASKS.parse().unwrap();
    for (section, keys) in more.parse::<toml::Table>().unwrap() {
        match (job.get_mut(&section), keys) {
            (Some(toml::Value::Table(old)), toml::Value::Table(new)) => old.extend(new),
            (_, keys) => _ = job.insert(section, keys),
        }
    }
    s.write("PLAN.md", checklist);
    s.job(&job.to_string());
    let mut written: toml::Table = s.read("loop.toml").parse().unwrap();
    written.retain(|section, _| section != "stop" || job.contains_key("stop"));
    s.write("loop.toml", written.to_string());
}

/// Such as `a:done b:todo`.
pub fn states(s: &Sandbox) -> String {
    let tasks = s.loopctl("tasks job --json").exits(0).json();
    let pairs = column(&tasks, "id").into_iter().zip(column(&tasks, "state"));
    pairs.map(|(id, state)| format!("{id}:{state}")).collect::<Vec<_>>().join(" ")
}

pub fn task(s: &Sandbox, id: &str) -> Value {
    s.loopctl(&format!("tasks job {id} --json")).exits(0).json()
}

pub fn worked_on(s: &Sandbox) -> Vec<String> {
    column(&s.history(), "task")
}

on_both_ledgers!(ticking_every_box_finishes_only_the_verified_task);
fn ticking_every_box_finishes_only_the_verified_task(s: Sandbox) {
    plan(&s, "- [ ] a\n- [ ] b\n- [ ] c\n", "tasks.max_attempts = 1");
    s.agent(r"touch a; sed -i 's/\[ \]/[x]/' PLAN.md");

    s.loopctl("run").exits(BLOCKED);

    assert_eq!(states(&s), "a:done b:blocked c:blocked");
    assert_eq!(s.read("PLAN.md"), "- [x] a\n- [ ] b\n- [ ] c\n");
}

#[test]
fn green_tests_and_an_idle_agent_finish_no_job() {
    for in_git in [false, true] {
        let s = Sandbox::new();
        // Neither the report that `verify` writes, nor the plan, nor the notes are work.
        plan(&s, "- [ ] a\n", "tasks.verify = 'echo passed >> report.xml'");
        s.agent(r"echo tried >> NOTES.md; sed -i 's/\[ \]/[x]/' PLAN.md");
        in_git.then(|| s.git_init());

        s.loopctl("run").exits(BLOCKED).says("nothing shows that task a is done");

        assert_eq!(s.starts(), 1);
    }
}

#[test]
fn a_task_whose_verify_was_green_already_is_weakly_verified() {
    let s = Sandbox::new();
    plan(&s, "- [ ] a\n", "tasks.verify = 'true'");
    s.agent(WORK);

    s.loopctl("run").exits(DONE).says("1 weakly verified");

    assert_has(&task(&s, "a"), json!({"state": "done", "weakly_verified": true}));
}

on_both_ledgers!(a_blocked_task_holds_back_only_its_dependants_until_it_is_unblocked);
fn a_blocked_task_holds_back_only_its_dependants_until_it_is_unblocked(s: Sandbox) {
    plan(&s, "", "tasks = { plan = 'prd.json', max_attempts = 2 }\nlimits.max_stalled = 3");
    s.write("prd.json", r#"{"userStories": [{"id": "a"}, {"id": "b", "dependsOn": ["a"]}, {"id": "c"}]}"#);
    // The third stall in a row would make the job stuck, had blocking not reset the count.
    s.agent(&format!("[ $N -le 3 ] || {WORK}"));

    s.loopctl("run").exits(BLOCKED);

    assert_eq!(states(&s), "a:blocked b:todo c:done");
    assert_eq!(s.page_events(), ["blocked"]);
    assert_mentions(&s.pages()[0]["summary"], "a (after 2 attempts (max_attempts), verify failed");
    s.loopctl("tasks job").exits(0).says("a (open)").says("loopctl answer job");
    assert_has(&task(&s, "a"), json!({"attempts": 2, "verify": {"passed": false}}));
    s.loopctl("tasks job --unblock c").exits(REFUSED).says("not blocked");
    s.loopctl("tasks job --unblock z").exits(REFUSED).says("no task");

    s.loopctl("tasks job --unblock a").exits(0);
    s.loopctl("run").exits(DONE);

    assert_eq!(worked_on(&s), ["a", "a", "c", "c", "a", "b"]);
}

#[test]
fn each_attempt_gets_one_task_as_the_file_now_has_it() {
    let s = Sandbox::new();
    plan(&s, "- [x] old\n- [ ] a\n  - must parse dates\n- [ ] Write the guide\n  - in French\n", "");
    s.agent(&format!(
        r"{WORK}
        [ $N != 1 ] || printf -- '- [ ] c\n- [ ] Write the user guide\n  - in German\n- [ ] a\n- [x] old\n' > PLAN.md"
    ));

    s.loopctl("run").exits(DONE);

    assert_eq!(worked_on(&s), ["a", "c", "write-the-guide"]);
    assert!(s.prompt(1).starts_with("Do the work."));
    assert_mentions(&s.prompt(1), "must parse dates");
    assert_omits(&s.prompt(1), "French");
    assert_mentions(&s.prompt(3), "in German");
    assert_has(&task(&s, "old"), json!({"state": "done", "done_before": true, "attempts": 0}));
    assert_eq!(s.status()["max_iterations"], 9, "the first plan's tasks times max_attempts");
}

#[test]
fn a_task_that_the_agent_deletes_is_not_done() {
    let s = Sandbox::new();
    plan(&s, "- [ ] a\n- [ ] b\n", "");
    s.agent(&format!("{WORK}; sed -i '/ b$/d' PLAN.md"));

    s.loopctl("run").exits(BLOCKED).says("deleted from the plan");
    assert_eq!(states(&s), "a:done b:blocked");

    s.loopctl("tasks job --unblock b").exits(0);
    s.loopctl("run").exits(DONE);
    assert_eq!(states(&s), "a:done");
}

#[test]
fn a_new_box_does_not_inherit_from_a_done_task_that_was_pruned() {
    let s = Sandbox::new();
    plan(&s, "- [ ] Add the login page\n- [ ] b\n", "tasks.verify = 'true'");
    s.agent(r"echo $N >> work; [ $N != 2 ] || printf -- '- [ ] b\n- [ ] Add the logout page\n' > PLAN.md");

    s.loopctl("run").exits(DONE);

    assert_mentions(&s.prompt(3), "Add the logout page");
}

#[test]
fn steps_that_the_agent_lists_under_its_task_leave_it_a_task() {
    let s = Sandbox::new();
    plan(&s, "- [ ] a\n", "");
    s.agent(&format!(
        r"if [ $N = 1 ]; then printf -- '- [~] a\n  - [ ] think\n' > PLAN.md; else {WORK}; sed -i 's/ ] th/x] th/' PLAN.md; fi"
    ));

    s.loopctl("run").exits(DONE);

    assert_eq!(worked_on(&s), ["a", "a"]);
    assert_eq!(s.read("PLAN.md"), "- [x] a\n  - [x] think\n");
}

#[test]
fn a_plan_that_an_attempt_left_unreadable_loses_no_state() {
    let s = Sandbox::new();
    plan(&s, "- [ ] a\n- [ ] b\n", "");
    s.agent(&format!("{WORK}; [ $N = 1 ] || echo oops > PLAN.md"));

    s.loopctl("tick").exits(0);
    s.loopctl("tick").exits(0).says("it has no tasks");
    assert_eq!(states(&s), "a:done b:in_progress");

    s.write("PLAN.md", "- [ ] a\n- [ ] b\n");
    s.loopctl("run").exits(DONE);
    assert_eq!(s.starts(), 2);
}

#[test]
fn the_stop_condition_must_hold_as_well() {
    let s = Sandbox::new();
    plan(&s, "- [ ] a\n", "stop.glob = 'DONE'");
    s.agent(r#"touch "${LOOPCTL_TASK:-DONE}""#);

    s.loopctl("run").exits(DONE);

    assert_has(&s.history(), json!([{"task": "a"}, {"task": null}]));
}

#[test]
fn a_broken_verify_starts_no_agent_and_none_is_refused() {
    let s = Sandbox::new();
    s.agent(WORK);
    plan(&s, "- [ ] a\n", "tasks.verify = 'no-such-program'");
    s.loopctl("run").exits(FAILED).says("`verify` is broken");

    s.job("tasks.plan = 'PLAN.md'");
    s.loopctl("run").exits(REFUSED).says("needs `verify`");

    assert_eq!(s.starts(), 0);
}

#[test]
fn a_rate_limit_spends_none_of_a_tasks_attempts() {
    let s = Sandbox::new();
    plan(&s, "- [ ] a\n", "tasks.max_attempts = 1\nlimits.max_iterations = 5");
    s.agent(&format!("[ $N -gt 2 ] || exit 75; {WORK}"));

    s.loopctl("run").exits(DONE);

    assert_eq!(s.outcomes(), ["transient", "transient", "ok"]);
}

#[test]
fn a_title_stays_text() {
    let s = Sandbox::new();
    let title = r#"Quote "$(touch pwned)"; `touch pwned` and 'more'"#;
    plan(&s, &format!("- [ ] {title}\n"), "git.worktree = true");
    s.agent(&format!(r#"{WORK}; printf %s "$LOOPCTL_TASK_TITLE" > "$SCRATCH/title""#));
    s.git_init();

    s.loopctl("run").exits(DONE);

    assert_eq!(s.scratch("title"), title);
    assert_eq!(s.sh("git log -1 --format=%s loopctl/job").stdout.trim(), title);
    assert_eq!(s.sh("find .. -name pwned").stdout, "");
}

on_both_ledgers!(no_work_begins_until_the_plan_as_it_stands_is_approved);
fn no_work_begins_until_the_plan_as_it_stands_is_approved(s: Sandbox) {
    plan(&s, "- [ ] a\n", "tasks.approve = true");
    s.agent(WORK);

    s.loopctl("tick").exits(0);
    assert_mentions(&s.status()["reason"], "loopctl approve job");
    s.loopctl("resume job").exits(0);
    s.loopctl("tick").exits(0);
    assert_eq!(s.status()["state"], "paused", "resuming is not approving");

    let first = s.loopctl("approve job --json").exits(0).json();
    s.write("PLAN.md", "- [ ] a\n- [ ] b\n");
    let run = s.spawn("run");
    s.wait_for_state("job", "paused");
    assert_eq!(s.starts(), 0, "another version was approved");

    let second = s.loopctl("approve job --json").exits(0).json();
    run.wait().exits(DONE);
    assert_ne!(first["version"], second["version"]);
    let (version, by) = (second["version"].as_str().unwrap(), second["by"].as_str().unwrap());
    assert_mentions(&json!(s.why()), &format!("version {version} of the plan approved by {by}"));
}

#[test]
fn a_job_that_asks_for_no_approval_takes_none() {
    let s = Sandbox::new();
    plan(&s, "- [x] a\n", "");
    s.loopctl("run").exits(DONE);

    s.loopctl("approve job").exits(REFUSED).says("approve = true");
}

#[test]
fn init_goes_from_a_spec_to_a_reviewed_branch() {
    let s = Sandbox::new();
    s.write("SPEC.md", "Make the files T1 and T2.\n");
    s.git_init();
    s.program(
        "claude",
        r#"case "$LOOPCTL_JOB $*" in
            job-plan*) printf -- '- [ ] T1: First\n- [ ] T2: Second\n' > PLAN.md; claude_ok ;;
            *--disallowedTools*) claude_ok | sed s/Finished./SHIP/ ;;
            *) touch "$LOOPCTL_TASK"; claude_ok ;;
        esac"#,
    );
    s.loopctl("init --spec MISSING.md --until true").exits(REFUSED).says("does not exist");
    s.loopctl(r#"init --spec SPEC.md --until 'test -e "$LOOPCTL_TASK"'"#).exits(0);

    s.loopctl("run plan.toml").exits(DONE);
    let run = s.spawn("run");
    s.wait_for_state("job", "paused");
    assert_eq!(s.starts(), 2, "the planner, and the review of its plan");
    s.loopctl("approve job").exits(0);
    run.wait().exits(DONE);

    assert_eq!(s.sh("git log --format=%s loopctl/job").stdout, "T2: Second\nT1: First\nstart\n");
    assert_has(&task(&s, "T2"), json!({"reviews": [{"verdict": "SHIP"}]}));
}

#[test]
fn a_done_task_keeps_the_output_of_its_verify() {
    let s = Sandbox::new();
    s.write("PLAN.md", "- [ ] T1: Make it\n");
    s.write(
        "loop.toml",
        "tasks = { plan = 'PLAN.md', verify = 'echo 7 checks ran; test -e it' }\nagent.command = 'touch it'",
    );

    s.loopctl("run").exits(DONE);

    let task = s.loopctl("tasks job T1 --json").exits(0).json();
    assert_has(&task, json!({ "verify": { "passed": true, "output": "7 checks ran" } }));
}
