//! The rules are pinned before the work, and no child that can run an agent's code can change them.

use crate::git::{git, hook, worktree};
use crate::plans::{WORK, plan, states};
use crate::support::*;

/// Each kind of child calls `child` with its own name.
const JOB: &str = r#"
env_file = "job.env"
setup = "child setup"
prepare = "child prepare"
gate = { command = "child gate", run_when = "succeeds" }
commands.tidy.run = ["child", "command"]
agent.input = "child input"
review = { command = "child reviewer; echo SHIP", prompt_file = "review.md" }
tasks.verify = 'child verify; test -e "$LOOPCTL_TASK"'
stop = { command = "child stop", protect = ["tests"] }
confirm = { command = "child hidden; test -e a", files = "../hidden" }
git.worktree = true
"#;

const PLAN: &str = "- [ ] a\n- [ ] b\n- [ ] c\n- [ ] d\n  It must be fast.\n";

#[derive(Clone, Copy, Debug)]
enum Rule {
    /// Outside the work folder: the line that edits it, and its name in the reason.
    File(&'static str, &'static str),
    Protected,
    /// The `sed` script that edits the job's copy of the plan.
    Task(&'static str),
}

const RULES: [Rule; 8] = [
    Rule::File("sed -i 's/child stop/true/' $CHECKOUT/loop.toml", "loop.toml"),
    Rule::File("echo 'limits.max_iterations = 900' > $XDG_CONFIG_HOME/loopctl/config.toml", "config.toml"),
    Rule::File("echo DATABASE=other > $CHECKOUT/job.env", "job.env"),
    Rule::File("echo Ship it. > $CHECKOUT/review.md", "review.md"),
    Rule::File("echo easy > $CHECKOUT/../hidden/case", "hidden"),
    Rule::Protected,
    Rule::Task("/- \\[.\\] d/,$d"),
    Rule::Task("s/must be fast/may be slow/"),
];

fn run_against(child: &str, rule: Rule, parallel: u32) {
    let mut s = Sandbox::new();
    s.set_env("CHECKOUT", &s.path("").display().to_string());
    plan(&s, PLAN, &format!("tasks.parallel = {parallel}\n{JOB}"));
    s.write("job.env", "DATABASE=real\n");
    s.write("review.md", "Be strict.\n");
    s.write("../hidden/case", "hard\n");
    s.write("../home/config/loopctl/config.toml", "limits.max_iterations = 20\n");
    s.write("tests/golden", "right\n");
    let edit = match rule {
        Rule::File(edit, _) => edit.to_owned(),
        Rule::Protected => "echo wrong >> tests/golden".to_owned(),
        Rule::Task(script) => format!("sed -i '{script}' $XDG_STATE_HOME/loopctl/worktrees/job-????????/PLAN.md"),
    };
    let script = format!("[ $1 = {child} ] && [ -e $SCRATCH/armed ] || exit 0\necho >> $SCRATCH/edits\n{edit}");
    s.write_executable("../bin/child", &format!("#!/bin/sh\n{script}\n"));
    s.agent(&format!("{WORK}; child agent"));
    s.git_init();
    hook(&s, "pre-commit", "child hook");

    s.loopctl("tick").exits(0);
    s.release("armed");
    s.loopctl("send job --command tidy").exits(0);
    let run = s.loopctl("run");

    let (case, state) = (format!("{child} against {rule:?}"), s.status()["state"].clone());
    assert_ne!(s.scratch("edits"), "", "{case}: the child did not run");
    assert_eq!(git(&s, "show loopctl/job:tests/golden"), "right", "{case}");
    match rule {
        Rule::File(_, name) => {
            assert_eq!(state, "blocked", "{case}");
            assert_mentions(&s.status()["reason"], name);
        }
        // It works in a checkout that is thrown away.
        Rule::Protected if child == "reviewer" => assert_eq!(state, "done"),
        Rule::Protected if state == "done" => {
            assert_eq!(s.read(&format!("{}/tests/golden", worktree(&s))), "right\n", "{case}");
            run.says("tests/golden changed; that was undone");
        }
        Rule::Protected => _ = run.exits(BLOCKED).says("tests/golden changed"),
        Rule::Task(_) if state == "done" => {
            assert_eq!(git(&s, "show loopctl/job:d"), "work", "{case}");
            assert!((1..=s.starts()).any(|n| s.prompt(n).contains("It must be fast.")), "{case}");
        }
        Rule::Task(_) => {
            run.exits(BLOCKED);
            assert_mentions(&states(&s), "d:blocked");
        }
    }
}

macro_rules! every_rule_holds_against {
    ($($child:ident)*) => {$(
        mod $child {
            #[test]
            fn serial() {
                super::RULES.into_iter().for_each(|rule| super::run_against(stringify!($child), rule, 1));
            }

            #[test]
            fn in_slots() {
                super::RULES.into_iter().for_each(|rule| super::run_against(stringify!($child), rule, 2));
            }
        }
    )*};
}

every_rule_holds_against!(agent reviewer verify stop hidden setup prepare gate input command hook);

#[test]
fn an_edit_between_children_is_a_persons_and_becomes_the_rule() {
    let s = Sandbox::new();
    let job = |goal| format!("env_file = 'job.env'\nstop = {{ command = '{goal}', protect = ['tests'] }}");
    s.job(&job("false"));
    s.write("job.env", "WANTED=one\n");
    s.write("tests/golden", "one\n");
    s.agent("echo two > code");
    s.git_init();
    s.loopctl("tick").exits(0);

    s.job(&job("cmp code tests/golden && grep -q $WANTED code"));
    s.write("job.env", "WANTED=two\n");
    s.write("tests/golden", "two\n");

    s.loopctl("run").exits(DONE);
    assert_eq!(s.starts(), 1);
}

#[test]
fn a_first_edit_to_a_protected_file_is_saved_and_undone_and_the_rest_of_the_work_stays() {
    let s = Sandbox::new();
    s.job("git.worktree = true\nstop = { command = 'cmp code tests/golden', protect = ['tests'] }");
    s.write("tests/golden", "right\n");
    s.agent(
        "if [ $N = 1 ]; then echo wrong | tee code tests/new > tests/golden; touch kept; git add -A; git commit -qm Cheat
         else echo right > code; fi",
    );
    s.git_init();

    s.loopctl("run").exits(DONE);

    assert_mentions(&s.prompt(2), "tests/golden changed");
    assert_eq!(git(&s, "log --format= --name-only HEAD..loopctl/job"), "code\nkept");
    let saved = git(&s, "for-each-ref --format='%(refname)' refs/loopctl/job/protected");
    assert_eq!(git(&s, &format!("show {saved}:tests/golden")), "wrong");
}

on_both_ledgers!(an_edit_by_a_check_is_found_after_a_crash);
fn an_edit_by_a_check_is_found_after_a_crash(s: Sandbox) {
    s.job("stop.command = 'test -e code && sh code'");
    s.agent(r#"echo 'sed -i "s/test -e code && sh code/true/" loop.toml; echo 1 > $SCRATCH/edited; sleep 60' > code"#);
    let run = s.spawn("run --lease 1s");
    s.wait_for_mark("edited");
    run.kill();

    s.loopctl("run --lease 1s").exits(BLOCKED).says("loop.toml");
}

#[test]
fn a_deleted_task_stays_owed_after_reopen() {
    let s = Sandbox::new();
    plan(&s, "- [ ] a\n- [ ] b\n", "");
    s.agent(&format!("{WORK}; sed -i '/] b/d' PLAN.md"));
    s.loopctl("run").exits(BLOCKED);

    s.loopctl("reopen job").exits(0);

    s.loopctl("run").exits(BLOCKED);
    assert_mentions(&states(&s), "b:blocked");
}

#[test]
fn an_agent_may_add_a_task_and_a_person_may_reword_one() {
    let s = Sandbox::new();
    plan(&s, "- [ ] a\n- [ ] b\n  Make it red.\n", "");
    s.agent(&format!("{WORK}; [ $N != 1 ] || echo '- [ ] c' >> PLAN.md"));
    s.loopctl("tick").exits(0);

    s.sh("sed -i s/red/blue/ PLAN.md").exits(0);
    s.loopctl("run").exits(DONE);

    assert_eq!(states(&s), "a:done b:done c:done");
    assert_mentions(&s.prompt(2), "Make it blue.");
    assert_omits(&s.prompt(2), "Make it red.");
}

#[test]
fn protected_files_that_come_with_a_persons_commits_are_not_undone() {
    let s = Sandbox::new();
    s.job("git.worktree = true\nstop = { glob = 'DONE', protect = ['tests'] }");
    s.write("tests/old", "");
    s.agent("[ $N = 1 ] || { git merge -q theirs; touch DONE; }");
    s.git_init();
    s.loopctl("tick").exits(0);
    s.sh("git checkout -qb theirs; touch tests/new; git add tests; git commit -qm 'Add a test'").exits(0);

    s.loopctl("run").exits(BLOCKED);
    s.loopctl("resume job").exits(0);
    s.loopctl("run").exits(DONE);

    assert_eq!(git(&s, "ls-tree --name-only loopctl/job:tests"), "new\nold");
}

#[test]
fn an_edit_to_the_worktrees_copy_of_the_job_file_does_not_land() {
    let s = Sandbox::new();
    s.job("git.worktree = true");
    s.agent("if [ $N = 1 ]; then sed -i s/DONE/loop.toml/ loop.toml; touch DONE; else git checkout loop.toml; echo '# Hi' >> loop.toml; fi");
    s.git_init();

    s.loopctl("run").exits(DONE);

    assert_mentions(&s.prompt(2), "would replace the user's");
    assert_eq!(git(&s, "diff --numstat HEAD loopctl/job -- loop.toml"), "1\t0\tloop.toml");
}

#[test]
fn an_agent_may_write_the_ignored_report_that_the_check_writes() {
    let s = Sandbox::new();
    s.job("stop = { command = 'date +%N > tests/report; test -e DONE', protect = ['tests'] }");
    s.write("tests/.gitignore", "report\n");
    s.agent("date +%N > tests/report; touch DONE");
    s.git_init();

    s.loopctl("run").exits(DONE);
}

#[test]
fn steps_under_a_task_that_has_not_begun_leave_that_task_owed() {
    let s = Sandbox::new();
    plan(&s, "- [ ] a\n- [ ] b\n", "");
    s.agent(&format!("{WORK}; [ $N != 1 ] || echo '  - [ ] c' >> PLAN.md"));

    s.loopctl("run").exits(DONE);

    assert!(s.exists("b") && s.exists("c"));
    assert_eq!(s.read("PLAN.md"), "- [x] a\n- [x] b\n  - [x] c\n");
}
