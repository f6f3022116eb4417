//! The basic level, which a preset has with no option, and `max_memory`.

use crate::git::{files_on, git};
use crate::sandbox::{assert_ran_confined, report_as};
use crate::support::*;

/// Has a preset try each shell line and then finish the job. Gives the lines that succeeded.
fn which_succeed<'a>(s: &Sandbox, arguments: &str, lines: &[&'a str]) -> Vec<&'a str> {
    let tries = lines.iter().enumerate().map(|(n, line)| format!("({line}) >&2 && touch \"$SCRATCH/could.{n}\"\n"));
    s.program("claude", &format!("{}touch DONE; claude_ok", tries.collect::<String>()));
    s.loopctl(arguments).exits(DONE);
    lines
        .iter()
        .enumerate()
        .filter(|(n, _)| s.exists(&format!("../scratch/could.{n}")))
        .map(|(_, line)| *line)
        .collect()
}

#[test]
fn a_preset_writes_to_its_work_its_state_and_caches_and_reads_no_key() {
    let (s, server) = (Sandbox::outside_tmp(), Server::start());
    s.job("agent.cli = 'claude'");
    for file in [".ssh/id", ".aws/credentials", "config/gh/hosts.yml", "thesis", ".npm/old", ".cargo/bin/tool"] {
        s.write(&format!("../home/{file}"), "kept");
    }
    let fetch = format!("python3 -c 'import urllib.request as r; r.urlopen(\"{}\")'", server.url);
    let allowed = [
        "mkdir a b; touch a/new; mv a/new b",
        "touch ~/.npm/new",
        "mkdir -p ~/.claude/projects",
        "cat ~/.cargo/bin/tool ~/thesis",
        "rm $(mktemp -p /tmp)",
        "echo > /dev/null",
        &fetch,
    ];
    let denied = [
        "rm ~/thesis",
        "truncate -s 0 ~/thesis",
        "ln ~/thesis linked",
        "touch ~/.bashrc",
        "echo >> ~/.cargo/bin/tool",
        "cat ~/.ssh/id",
        "ln -s ~/.ssh/id key; cat key",
        "cat ~/.aws/credentials",
        "cat ~/config/gh/hosts.yml",
        "cat ~/state/loopctl/ledger.db",
    ];

    assert_eq!(which_succeed(&s, "run", &[&allowed[..], &denied].concat()), allowed);
    assert_eq!(s.read("../home/thesis"), "kept");
}

#[test]
fn in_a_worktree_it_can_use_git_and_cannot_touch_what_is_the_users() {
    let s = Sandbox::outside_tmp();
    s.job("agent.cli = 'claude'\ngit.worktree = true");
    s.write("letter", "old");
    s.git_init();
    s.sh("git branch other; echo draft > letter; git stash -q").exits(0);
    let allowed = [
        "touch one; git add one; git commit -qm One; touch two; git add two; git commit -qm Two",
        "git commit -q --amend -m Second",
        "git revert --no-edit HEAD",
        "git rebase --force-rebase HEAD~2",
    ];
    let denied = [
        r#"echo stray > "$LOOPCTL_CHECKOUT/letter""#,
        "git branch -f other HEAD",
        "git config user.name agent",
        "git stash clear",
        r#"touch "$LOOPCTL_CHECKOUT/.git/hooks/pre-commit""#,
    ];

    assert_eq!(which_succeed(&s, "run", &[&allowed[..], &denied].concat()), allowed);
    assert_eq!(
        (files_on(&s, "loopctl/job").as_str(), git(&s, "stash list").lines().count()),
        ("DONE letter loop.toml one", 1)
    );
    assert_has(&s.status(), json!({"attempts": 1, "notices": []}));
}

#[test]
fn all_that_runs_the_agents_code_is_confined_with_it() {
    let s = Sandbox::outside_tmp();
    let [setup, check, hook] = ["setup", "check", "hook"].map(report_as);
    s.job(&format!(
        "agent.cli = 'claude'\ngit.worktree = true\nsetup = '{setup}'\nstop.command = '{check}; test -e DONE'"
    ));
    s.program("claude", "touch DONE; claude_ok");
    s.git_init();
    crate::git::hook(&s, "pre-commit", &hook);

    s.loopctl("run").exits(DONE);
    s.loopctl("land").exits(0);

    assert_ran_confined(&s, &["setup", "check", "hook"]);
}

#[test]
fn a_plain_command_the_flag_the_variable_and_the_level_each_leave_it_free() {
    for (settings, wrapper, flags) in [
        ("", "", ""),
        ("agent.cli = 'claude'", "", "--no-sandbox"),
        ("agent.cli = 'claude'", "env LOOPCTL_SANDBOX=off", ""),
        ("agent.cli = 'claude'\nsandbox.level = 'off'", "", ""),
    ] {
        let s = Sandbox::outside_tmp();
        s.job(settings);
        ["claude", "test-agent"].iter().for_each(|name| s.program(name, "touch ~/marker DONE; claude_ok"));

        s.spawn_under(wrapper, &format!("run {flags}")).wait().exits(DONE);

        assert!(s.exists("../home/marker"), "{settings} {wrapper} {flags}");
    }
}

#[test]
fn a_refused_write_leads_to_the_lines_that_allow_it() {
    let s = Sandbox::outside_tmp();
    s.write("../home/.tool/old", "");
    s.job("agent.cli = 'claude'\nlimits.max_iterations = 1\nstop.command = 'touch ~/.tool/new && test -e DONE'");
    s.program("claude", "touch DONE; claude_ok");

    s.loopctl("run").exits(EXHAUSTED);

    let folder = s.path("../home/.tool").display().to_string();
    s.loopctl("status job").says("level = \"basic\"").says(&folder);
    assert_mentions(&s.pages()[0]["advice"], &folder);
    s.loopctl("run --name line -p Work --until 'touch ~/.tool/new && test -e DONE' --write ~/.tool").exits(DONE);
}

#[test]
fn a_cli_whose_state_was_moved_by_its_variable_can_write_there() {
    for (cli, variable, state) in
        [("gemini", "GEMINI_CLI_HOME", "elsewhere/.gemini"), ("copilot", "COPILOT_HOME", "elsewhere")]
    {
        let mut s = Sandbox::outside_tmp();
        s.set_env(variable, &s.path("../home/elsewhere").display().to_string());
        s.job(&format!("agent.cli = '{cli}'\nlimits.max_iterations = 1"));
        s.program(cli, &format!("touch ~/{state}/session && touch DONE"));

        s.loopctl("run").exits(DONE);
    }
}

#[test]
fn validate_names_a_hidden_path_that_lies_in_a_writable_one() {
    let s = Sandbox::outside_tmp();
    s.write("private/key", "");
    s.job("agent.cli = 'claude'\nsandbox = { level = 'basic', hide = ['private'] }");

    s.loopctl("validate").exits(0).says("private can be read");
}

/// Starts its arguments on what seems a kernel without Landlock: a filter answers its first call with ENOSYS.
const WITHOUT_LANDLOCK: &str = r#"#!/usr/bin/env python3
import ctypes, os, struct, sys
rules = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *rule) for rule in [
    (0x20, 0, 0, 0), (0x15, 0, 1, 444), (0x06, 0, 0, 0x50000 | 38), (0x06, 0, 0, 0x7FFF0000)]))
prctl = ctypes.CDLL(None).prctl
assert prctl(38, 1, 0, 0, 0) == 0 and prctl(22, 2, struct.pack("HP", 4, ctypes.addressof(rules))) == 0
os.execvp(sys.argv[1], sys.argv[1:])
"#;

#[test]
fn without_landlock_a_cli_gets_its_own_sandbox_or_the_job_is_refused() {
    let s = Sandbox::new();
    s.write_executable("../bin/old-kernel", WITHOUT_LANDLOCK);
    s.job("agent.cli = 'opencode'");
    s.program("opencode", "touch DONE");

    s.spawn_under("old-kernel", "run").wait().exits(REFUSED).says("sandbox.level = \"off\"");
    assert_eq!(s.starts(), 0);

    s.job("agent.cli = 'claude'");
    s.write_executable("../bin/socat", "");
    s.program("claude", "touch DONE; claude_ok");
    s.spawn_under("old-kernel", "run").wait().exits(DONE);
    assert_mentions(&s.args(1).join(" "), r#""enabled":true"#);
}

#[test]
fn a_process_tree_is_ended_at_max_memory_and_reserved_addresses_do_not_count() {
    let s = Sandbox::new();
    s.job("limits = { max_memory = '150MiB', max_iterations = 2 }");
    let hold = "python3 -c 'import time; held = b\"x\" * (100 << 20); time.sleep(50)'";
    let reserve = "python3 -c 'import mmap, time; held = mmap.mmap(-1, 1 << 30); time.sleep(1.5)'";
    s.agent(&format!("if [ $N = 1 ]; then {hold} & {hold}; else {reserve}; fi && touch DONE"));

    s.loopctl("run").exits(DONE);

    assert_eq!(s.outcomes(), ["failed", "ok"]);
    assert_mentions(&s.history()[0]["error"], "max_memory");
}

#[test]
fn a_preset_can_commit_in_the_users_own_worktree_and_add_a_package_to_a_workspace() {
    let s = Sandbox::outside_tmp();
    s.job("agent.cli = 'claude'");
    s.sh("mkdir member; mv loop.toml member; touch pnpm-workspace.yaml").exits(0);
    s.git_init();
    s.sh("git worktree add -qb feature ../linked").exits(0);
    s.program("claude", "touch ../_tmp && mv ../_tmp ../pnpm-lock.yaml && git add -A .. && git commit -qm Work && touch DONE; claude_ok");

    s.loopctl("run ../linked/member/loop.toml").exits(DONE);

    assert_mentions(&git(&s, "ls-tree feature"), "pnpm-lock.yaml");
}
