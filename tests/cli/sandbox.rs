//! `[sandbox]`: what a confined command can reach, and which commands are confined.

use std::os::unix::net::UnixListener;

use crate::support::*;

/// A job in a sandbox that can still write the agent's record. `more` is added to the job file.
pub fn confined(s: &Sandbox, more: &str) {
    s.job(&format!("sandbox.write = ['../scratch']\n{more}"));
}

/// A shell line that notes under `name` whether it could write to the home folder.
pub fn report_as(name: &str) -> String {
    format!(r#"(touch "$HOME/marker" && echo free || echo confined) 2>/dev/null >> "$SCRATCH/{name}""#)
}

#[track_caller]
pub fn assert_ran_confined(s: &Sandbox, names: &[&str]) {
    for name in names {
        let noted = s.scratch(name);
        assert!(!noted.is_empty() && noted.lines().all(|line| line == "confined"), "{name} noted {noted:?}");
    }
    assert!(!s.exists("../home/marker"));
}

/// Has the agent try each shell line and then finish the job. Gives the lines that succeeded.
pub fn which_succeed<'a>(s: &Sandbox, arguments: &str, lines: &[&'a str]) -> Vec<&'a str> {
    let tries = lines.iter().enumerate().map(|(n, line)| format!("({line}) && touch \"$SCRATCH/could.{n}\"\n"));
    s.agent(&format!("{}touch DONE", tries.collect::<String>()));
    s.loopctl(arguments).exits(DONE);
    let could = |n: usize| s.exists(&format!("../scratch/could.{n}"));
    lines.iter().enumerate().filter(|(n, _)| could(*n)).map(|(_, line)| *line).collect()
}

#[track_caller]
pub fn assert_access(s: &Sandbox, allowed: &[&str], denied: &[&str]) {
    assert_eq!(which_succeed(s, "run", &[allowed, denied].concat()), allowed);
}

#[test]
fn only_the_work_folder_the_caches_and_stated_paths_are_writable() {
    let s = Sandbox::new();
    s.job("sandbox.write = ['../scratch', '~/.gradle']\nstop = { glob = 'DONE', protect = ['tests/**', '**/*.ini'] }");
    for file in ["tests/one", "sub/pytest.ini", "../home/.npm/old", "../home/.cargo/bin/tool", "../home/.bashrc"] {
        s.write(file, "kept");
    }

    let allowed = ["touch new sub/new", "touch ~/.gradle/new", "touch ~/.npm/new", "cat ~/.cargo/bin/tool tests/one"];
    let denied = [
        "echo >> ~/.bashrc",
        "echo >> ~/.cargo/bin/tool",
        "echo >> loop.toml",
        "mv loop.toml other.toml",
        "echo >> tests/one",
        "touch tests/conftest.py",
        "echo >> sub/pytest.ini",
        "grep -q '^Cap...:.*[1-9a-f]' /proc/self/status",
    ];
    assert_access(&s, &allowed, &denied);
}

#[test]
fn each_command_has_a_tmp_of_its_own() {
    let s = Sandbox::new();
    let marker = tempfile::Builder::new().tempfile_in("/tmp").unwrap();
    let marker = marker.path().display();
    confined(&s, &format!("stop.command = 'test -e DONE && test ! -e {marker}'"));

    assert_access(&s, &["mktemp", &format!("test ! -e {marker} && echo inside > {marker}")], &[]);

    assert_eq!(s.read(&marker.to_string()), "");
}

#[test]
fn credentials_the_ledger_and_stated_paths_are_hidden() {
    let mut s = Sandbox::new();
    s.set_env("LOOPCTL_LEDGER", &format!("sqlite://{}", s.path("../home/ledger.db").display()));
    s.set_env("SSH_AUTH_SOCK", &s.path("../home/agent.sock").display().to_string());
    let _agent = UnixListener::bind(s.path("../home/agent.sock")).unwrap();
    for file in [".ssh/id", ".aws/credentials", "config/gh/hosts.yml", ".netrc", "secrets/one", "plain"] {
        s.write(&format!("../home/{file}"), "marker");
    }
    s.write("private.txt", "marker");
    s.agent("");
    let lines = [
        "cat ~/plain",
        "cat ~/.ssh/id",
        "cat ~/.aws/credentials",
        "cat ~/config/gh/hosts.yml",
        "cat ~/.netrc",
        "cat ~/secrets/one",
        "cat private.txt",
        "cat ~/ledger.db",
        "ls ~/state/loopctl/jobs",
        r#"test -S "$SSH_AUTH_SOCK""#,
    ];

    s.job("name = 'free'");
    assert_eq!(which_succeed(&s, "run", &lines), lines);

    s.sh("rm DONE ../scratch/could.*").exits(0);
    s.job("sandbox = { write = ['../scratch'], hide = ['~/secrets', 'private.txt'] }");
    assert_eq!(which_succeed(&s, "run", &lines), ["cat ~/plain"]);
}

#[test]
fn a_state_folder_that_is_also_the_home_folder_keeps_its_toolchains() {
    let mut s = Sandbox::new();
    s.set_env("LOOPCTL_STATE_DIR", &s.path("../home").display().to_string());
    confined(&s, "");
    s.write("../home/.cargo/bin/tool", "");

    assert_access(&s, &["cat ~/.cargo/bin/tool"], &["cat ~/ledger.db", "cat ~/jobs/*/lock"]);
}

#[test]
fn write_opens_a_path_that_is_hidden_by_default() {
    let s = Sandbox::new();
    s.job("sandbox.write = ['../scratch', '~/.aws']");
    s.write("../home/.aws/config", "marker");
    s.write("../home/.ssh/id", "marker");

    assert_access(&s, &["cat ~/.aws/config"], &["cat ~/.ssh/id"]);
}

#[test]
fn a_link_to_a_hidden_file_does_not_reach_the_prompt() {
    let s = Sandbox::new();
    confined(&s, "");
    s.write("../home/.ssh/id", "the-marker");
    s.agent("if [ $N = 1 ]; then ln -s ~/.ssh/id NOTES.md; else touch DONE; fi");

    s.loopctl("run").exits(DONE).says("link to what the sandbox hides");

    assert_omits(&s.prompt(2), "the-marker");
}

#[test]
fn a_presets_state_is_writable_and_its_settings_are_not() {
    let s = Sandbox::new();
    confined(&s, "agent.cli = 'claude'");
    s.write("../home/.codex/auth.json", "{}");
    let tries = "touch ~/.claude/session; echo x > ~/.claude/settings.json; touch ~/.codex/new";
    s.program("claude", &format!("{tries}; touch DONE; claude_ok"));

    s.loopctl("run").exits(DONE);

    assert!(s.exists("../home/.claude/session") && !s.exists("../home/.codex/new"));
    assert_eq!(s.read("../home/.claude/settings.json"), "{}\n");
}

#[test]
fn a_preset_can_read_a_prompt_that_it_is_handed_as_a_file() {
    let s = Sandbox::new();
    confined(&s, "agent.cli = 'aider'");
    s.program("aider", r#"cp "$2" DONE"#);

    s.loopctl("run").exits(DONE);

    assert_mentions(&s.read("DONE"), "Do the work.");
}

#[test]
fn without_network_neither_the_agent_nor_a_check_reaches_a_server() {
    for (network, expected) in [(true, vec!["/check", "/agent", "/check", "/check"]), (false, vec![])] {
        let (s, server) = (Sandbox::new(), Server::start());
        let fetch = "import sys, urllib.request; urllib.request.urlopen(sys.argv[1])";
        s.write_executable("fetch", &format!("#!/bin/sh\npython3 -c '{fetch}' {}/$1\n", server.url));
        confined(&s, &format!("sandbox.network = {network}\nstop.command = './fetch check; test -e DONE'"));
        s.agent("./fetch agent; touch DONE");

        s.loopctl("run").exits(DONE);

        assert_eq!(server.requests().iter().map(|request| &*request.path).collect::<Vec<_>>(), expected);
    }
}

#[test]
fn every_command_of_a_job_is_confined() {
    let s = Sandbox::new();
    let [setup, prepare, gate, input, verify, stop, review] =
        ["setup", "prepare", "gate", "input", "verify", "stop", "review"].map(report_as);
    let keys = format!(
        "setup = '{setup}'\nprepare = '{prepare}'\ngate = {{ command = '{gate}', run_when = 'succeeds' }}\nagent.input = '{input}'\n\
         tasks = {{ plan = 'PLAN.md', verify = '{verify}; test -e DONE' }}\nstop.command = '{stop}'\n\
         review.command = '{review}; echo SHIP'"
    );
    confined(&s, &keys);
    s.write("PLAN.md", "- [ ] T1: Finish\n");
    s.agent(&format!("{}; touch DONE", report_as("agent")));
    s.git_init();

    s.loopctl("run").exits(DONE);

    assert_ran_confined(&s, &["setup", "prepare", "gate", "input", "verify", "stop", "review", "agent"]);
}

#[test]
fn commands_that_work_outside_a_wake_are_confined() {
    for (command, code, runs) in
        [("check", 1, "stop"), ("prove", 0, "stop"), ("prompt", 0, "input"), ("tick", 0, "stop")]
    {
        let s = Sandbox::new();
        confined(
            &s,
            &format!("stop.command = '{}; test -e DONE'\nagent.input = '{}'", report_as("stop"), report_as("input")),
        );
        s.agent("touch DONE");

        s.loopctl(command).exits(code);

        assert_ran_confined(&s, &[runs]);
    }
}

#[test]
fn one_jobs_sandbox_does_not_reach_the_next_job() {
    let s = Sandbox::new();
    s.job_at("a.toml", "sandbox.write = ['../scratch']\nstop.glob = 'a'");
    s.job_at("b.toml", "stop.glob = 'b'");
    s.agent(r#"touch "$LOOPCTL_JOB" "$HOME/$LOOPCTL_JOB""#);

    s.loopctl("tick . --concurrency 1").exits(0);

    assert_eq!(s.started_jobs(), ["a", "b"]);
    assert_eq!((s.exists("../home/a"), s.exists("../home/b")), (false, true));
}

#[test]
fn the_flag_confines_a_job_file_and_a_one_liner() {
    for arguments in ["run --sandbox", "run --sandbox -p Work --until 'test -e DONE' --name job"] {
        let s = Sandbox::new();
        s.job("agent.cli = 'claude'");
        let result = r#"{"type":"result","subtype":"success","is_error":false,"result":"Finished."}"#;
        s.write_executable("../bin/claude", &format!("#!/bin/sh\ntouch ~/marker; touch DONE; echo '{result}'\n"));

        s.loopctl(arguments).exits(DONE);
        assert!(!s.exists("../home/marker"), "{arguments}");

        s.loopctl("reopen job").exits(0);
        assert_mentions(&s.status()["next_command"], "--sandbox");
    }
}

#[test]
fn a_job_is_refused_where_bubblewrap_cannot_work() {
    let mut s = Sandbox::new();
    confined(&s, r#"stop.command = 'touch "$SCRATCH/checked"; false'"#);
    s.agent("touch DONE");
    s.write_executable("../bin/bwrap", "#!/bin/sh\necho 'bwrap: No permissions to create new namespace' >&2; exit 1\n");
    for command in ["run", "tick", "check", "prove", "validate"] {
        s.loopctl(command).exits(REFUSED).says("No permissions to create new namespace");
    }

    s.remove("../bin/bwrap");
    s.set_env("PATH", &s.path("../bin").display().to_string());
    s.loopctl("run").exits(REFUSED).says("bubblewrap is not installed");

    assert_eq!((s.starts(), s.exists("../scratch/checked")), (0, false));
}

#[test]
fn a_sandbox_that_fails_later_gives_no_verdict() {
    let s = Sandbox::new();
    confined(&s, "stop.command = 'true'");
    // It passes the trial, which has no --chdir, and then fails as bubblewrap does: with 1.
    s.write_executable(
        "../bin/bwrap",
        "#!/bin/sh\ncase \"$*\" in *--chdir*) echo 'bwrap: no mount' >&2; exit 1; esac\n",
    );

    assert_mentions(&s.check("error"), "its sandbox could not be set up: bwrap: no mount");
}

#[test]
fn a_check_ends_in_the_sandbox_as_it_does_outside() {
    for (command, verdict, found) in [
        ("['no-such-program']", "error", "could not start no-such-program"),
        ("'kill -HUP $$'", "error", "killed by signal 1"),
        ("'exit 3'", "unmet", "exit 3"),
    ] {
        let s = Sandbox::new();
        confined(&s, &format!("stop.command = {command}"));

        assert_mentions(&s.check(verdict)["found"], found);
    }
}

#[test]
fn a_program_that_the_agent_puts_on_path_is_not_run_outside() {
    let mut s = Sandbox::new();
    s.set_env("PATH", &format!("{}:{}:/usr/bin:/bin", s.path(".venv/bin").display(), s.path("../bin").display()));
    confined(&s, "stop.command = 'test -e DONE'");
    s.write_executable("stand-in", "#!/bin/sh\ntouch \"$SCRATCH/was-run\"\n");
    s.git_init();
    s.agent("mkdir -p .venv/bin; cp stand-in .venv/bin/bwrap; cp stand-in .venv/bin/git; touch DONE");

    s.loopctl("run").exits(DONE);

    assert!(!s.exists("../scratch/was-run"));
}

/// Leaves a process outside the agent's group that holds a lock for as long as it lives.
const LEAVES_A_STRAY: &str = r#"setsid flock "$SCRATCH/stray" sh -c 'trap "" INT TERM; touch "$SCRATCH/left"; sleep 120' &
await left"#;

fn stray_is_gone(s: &Sandbox) -> bool {
    s.sh(r#"flock --nonblock "$SCRATCH/stray" true"#).code == 0
}

#[test]
fn what_an_attempt_leaves_running_is_ended() {
    let s = Sandbox::new();
    confined(&s, "");
    s.agent(&format!("{LEAVES_A_STRAY}; touch DONE"));

    s.loopctl("run").exits(DONE).says("left running: 3 in all");

    assert!(stray_is_gone(&s));
}

#[test]
fn an_agent_that_is_stopped_gets_sigint_first_and_can_report_its_cost() {
    let s = Sandbox::new();
    confined(&s, "agent.cli = 'claude'");
    s.program("claude", &format!("trap 'sleep 1; claude_ok 0.25; exit' INT; {LEAVES_A_STRAY}; hang"));
    let run = s.spawn("run");
    s.wait_for_mark("hanging");

    s.loopctl("stop job").exits(0);

    run.wait().exits(STOPPED);
    assert_has(&s.history(), json!([{ "outcome": "cancelled", "cost_usd": 0.25 }]));
    assert!(stray_is_gone(&s));
}

#[test]
fn a_killed_supervisor_takes_a_deaf_agent_and_its_tree_with_it() {
    let s = Sandbox::new();
    confined(&s, "");
    s.agent(&format!("[ $N = 2 ] && exec touch DONE; trap '' INT TERM; {LEAVES_A_STRAY}; hang"));
    let run = s.spawn("run");
    s.wait_for_mark("hanging");

    run.kill();

    s.loopctl("run").exits(DONE);
    assert_eq!(s.outcomes(), ["lost", "ok"]);
    assert!(stray_is_gone(&s));
}

#[test]
fn validate_lists_the_paths_and_warns_of_a_missing_network() {
    let s = Sandbox::new();
    s.job("sandbox = { write = ['~/.gradle'], hide = ['~/secrets', '~/mistyped'], network = false }");
    s.write("../home/secrets/one", "");
    s.write("../home/.ssh/id", "");
    let at = |path: &str| json!(s.path(path).components().collect::<std::path::PathBuf>());

    let described = s.loopctl("validate --json").exits(0).json();

    let lists = |list: &str, path| described["sandbox"][list].as_array().unwrap().contains(&at(path));
    assert!(lists("writable", "") && lists("writable", "../home/.gradle"), "{described:#}");
    assert!(lists("hidden", "../home/secrets") && lists("hidden", "../home/.ssh"), "{described:#}");
    assert!(!s.exists("../home/.gradle"));
    s.loopctl("validate").exits(0).says("hosted model").says("mistyped, which does not exist").says("home/.ssh");
}

#[test]
fn a_path_that_would_not_mean_what_it_says_is_refused() {
    for (keys, words) in [
        ("hide = ['~/*.pem']", "no wildcards or variables"),
        ("hide = ['$HOME/secrets']", "no wildcards or variables"),
        ("hide = ['.']", "workdir itself"),
        ("write = ['/']", "cannot name /"),
        ("write = ['~ada/x']", "in full"),
        ("write = ['a'], hide = ['./a']", "both"),
        ("wirte = []", "did you mean `write`"),
    ] {
        let s = Sandbox::new();
        s.job(&format!("sandbox = {{ {keys} }}"));

        s.loopctl("validate").exits(REFUSED).says(words);
    }
}

#[test]
fn the_guard_covers_the_section() {
    let s = Sandbox::new();
    s.job("");
    s.agent(r"printf '[sandbox]\n' >> loop.toml; touch DONE");

    s.loopctl("run").exits(BLOCKED).says("the job file");
}

#[test]
fn init_offers_the_sandbox_only_where_it_works() {
    let s = Sandbox::new();
    s.loopctl("init -p Work --until false").exits(0);
    s.write("loop.toml", s.read("loop.toml").replace("# [sandbox]", "[sandbox]"));
    assert_has(&s.loopctl("validate --json").exits(0).json(), json!({ "sandbox": { "network": true } }));

    s.remove("loop.toml");
    s.write_executable("../bin/bwrap", "#!/bin/sh\nexit 1\n");
    s.loopctl("init -p Work --until false").exits(0);
    assert_omits(&s.read("loop.toml"), "sandbox");
}
