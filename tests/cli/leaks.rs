//! The gate on what lands or is pushed.

use crate::git::{add_remote, files_on, git, hook};
use crate::support::*;

const PUSH: &str = "git = { worktree = true, push = true, copy = ['.env'] }";
const PASSWORD: &str = "k29fj47xq81zm";
/// Makes `$TOKEN` of two halves, so that no scanner takes this file for a leak.
const TOKEN: &str = "TOKEN=ghp_$(echo q7Lm2Xv9Rt4Kp8Wz3Nc6Hb1Yd5Fg0Js7Ua2E)";
const BODY: &str = "q7Lm2Xv9Rt4Kp8Wz3Nc6Hb1Yd5Fg0Js7Ua2E";

fn job(settings: &str, agent: &str) -> Sandbox {
    let s = Sandbox::new();
    s.job(settings);
    s.agent(&format!("{TOKEN}\n{agent}"));
    s.write(".gitignore", ".env\n");
    s.write(".env", format!("PORT=8080\nDATABASE_URL=postgres://app:{PASSWORD}@db.invalid/app\n"));
    s.git_init();
    add_remote(&s);
    s
}

fn pushed(s: &Sandbox) -> String {
    git(s, "-C ../remote log --all --patch --text")
}

#[test]
fn a_secret_goes_back_to_the_agent_unquoted_and_the_mended_work_is_pushed() {
    for (leak, secret, named) in [
        ("echo $TOKEN > client", BODY, "client holds a GitHub token"),
        ("grep -o 'k29[a-z0-9]*' .env > client", PASSWORD, "client holds the value of DATABASE_URL"),
        ("(head -c 3000000 /dev/zero; echo $TOKEN) > client", BODY, "client holds a GitHub token"),
        ("cp .env client", PASSWORD, "client is a copy of .env"),
        (
            r#"printf -- '-----BEGIN %s KEY-----\n%s\n' PRIVATE ${TOKEN#ghp_} > client"#,
            BODY,
            "client holds a private key",
        ),
    ] {
        let s = job(
            PUSH,
            &format!(
                "touch DONE; if [ $N = 1 ]; then {leak}; else echo clean > client; fi; git add -A; git commit -qm Work"
            ),
        );

        s.loopctl("run").exits(DONE);

        assert_mentions(&s.prompt(2), named);
        [s.prompt(2), pushed(&s), s.why().iter().map(Value::to_string).collect()]
            .iter()
            .for_each(|text| assert_omits(text, secret));
        assert_mentions(&pushed(&s), "+clean");
    }
}

#[test]
fn a_test_report_is_left_out_unless_it_is_a_fixture() {
    let s = job(PUSH, "mkdir htmlcov tests; touch DONE junit.xml htmlcov/index.html tests/junit.xml");

    s.loopctl("run").exits(DONE).says("a test report");

    let landed = git(&s, "-C ../remote ls-tree -r --name-only loopctl/job");
    assert_mentions(&landed, "tests/junit.xml");
    assert!(!landed.lines().any(|path| ["junit.xml", "htmlcov/index.html"].contains(&path)), "{landed}");
}

on_both_ledgers!(one_that_comes_back_is_for_a_person_who_can_allow_it);
fn one_that_comes_back_is_for_a_person_who_can_allow_it(s: Sandbox) {
    s.job("git = { worktree = true, push = true }");
    s.agent(&format!("{TOKEN}; echo $TOKEN > fixture; touch DONE"));
    s.git_init();
    add_remote(&s);

    s.loopctl("run").exits(BLOCKED).says("fixture holds a GitHub token");
    assert_omits(&pushed(&s), BODY);

    s.loopctl("resume").exits(0);
    s.loopctl("run").exits(DONE);
    assert_mentions(&pushed(&s), BODY);
    assert_eq!(s.starts(), 2);
}

#[test]
fn from_the_checkout_every_commit_is_read_and_so_is_its_message() {
    for leak in
        ["echo $TOKEN > key; git add key; git commit -qm Add; git rm -q key", "git commit -q --allow-empty -m $TOKEN"]
    {
        let s = job(
            "git.push = true",
            &format!("[ $N -gt 1 ] || {{ {leak}; touch DONE; git add DONE; git commit -qm Work; }}"),
        );

        s.loopctl("run").exits(BLOCKED).says("holds a GitHub token");

        assert_omits(&pushed(&s), BODY);
    }
}

#[test]
fn in_a_worktree_a_secret_in_a_message_is_taken_out_at_no_start() {
    let s = job(PUSH, "touch DONE; git add DONE; git commit -qm \"Use $TOKEN\"");

    s.loopctl("run").exits(DONE);

    assert_mentions(&pushed(&s), "Use <secret: a GitHub token>");
    assert_eq!(s.starts(), 1);
}

#[test]
fn what_the_base_had_and_what_only_looks_like_a_secret_land_at_once() {
    let work = "mv old new; echo more >> new; echo 'DATABASE_URL=postgres://app:changeme@db/app' > .env.example; echo 8080 > port";
    let s = job(
        PUSH,
        &format!("{work}; mkdir -p tests/fixtures/node_modules; touch tests/fixtures/node_modules/a.js DONE"),
    );
    s.sh(&format!("{TOKEN}; echo $TOKEN > old; git add old; git commit -qm Fixture")).exits(0);

    s.loopctl("run").exits(DONE);

    assert_eq!(s.starts(), 1);
    assert_mentions(&pushed(&s), "tests/fixtures/node_modules/a.js");
}

#[test]
fn diff_shows_a_leaked_value_as_a_leak_and_a_variable_as_a_variable() {
    let s = job(PUSH, "grep -o 'k29[a-z0-9]*' .env > leaked; echo '${DATABASE_URL}' > named; touch DONE");
    s.loopctl("run").exits(BLOCKED);

    let diff = s.loopctl("diff job").exits(0).says("+<secret: the value of DATABASE_URL>").says("+${DATABASE_URL}");

    assert_omits(&diff, PASSWORD);
}

#[test]
fn what_belongs_to_one_machine_is_left_out_at_no_start_even_if_it_was_committed() {
    let make = "mkdir -p node_modules/pad env; touch node_modules/pad/index.js env/pyvenv.cfg; ln -s /usr/lib out; ln -s DONE in";
    let s = job(PUSH, &format!("{make}; touch DONE; : > .gitignore; git add -A; git commit -qm All"));

    s.loopctl("run").exits(DONE).says("left out");

    assert_eq!((files_on(&s, "-C ../remote loopctl/job").as_str(), s.starts()), (".gitignore DONE in loop.toml", 1));
    assert_omits(&pushed(&s), PASSWORD);
    s.loopctl("land").exits(0);
}

#[test]
fn the_users_hook_runs_as_it_was_although_the_agent_turns_it_off() {
    for settings in [PUSH, "git.push = true"] {
        for way_round in
            ["git config core.hooksPath /dev/null", r#"rm -f "$LOOPCTL_CHECKOUT/.git/hooks/pre-commit""#, "true"]
        {
            let commit = "git add DONE; git commit -q --no-verify $([ $N = 1 ] || echo --amend) -m Work";
            let s = job(
                settings,
                &format!("{way_round}; [ $N = 1 ] && echo FORBIDDEN > DONE || echo fine > DONE; {commit}"),
            );
            hook(&s, "pre-commit", "! git diff --cached | grep FORBIDDEN");

            s.loopctl("run").exits(DONE);

            assert_omits(&pushed(&s), "FORBIDDEN");
            assert_mentions(&s.prompt(2), "+FORBIDDEN");
        }
    }
}

#[test]
fn a_hook_in_an_ignored_folder_runs_in_the_worktree() {
    let s = job(PUSH, "touch DONE");
    s.write(".husky/_/.gitignore", "*");
    s.write_executable(".husky/_/pre-commit", "#!/bin/sh\nsh \"$(dirname \"$0\")/../pre-commit\"");
    s.write(".husky/pre-commit", r#"git diff --cached --name-only > "$SCRATCH/staged""#);
    git(&s, "config core.hooksPath .husky/_");

    s.loopctl("run").exits(DONE);

    assert_eq!(s.scratch("staged"), "DONE\n");
}

#[test]
fn the_users_stash_goes_back_on_the_stash_and_is_not_pushed() {
    for taking in ["pop", "apply"] {
        let s = job(PUSH, &format!("if [ $N = 1 ]; then git stash {taking}; else git checkout letter; fi; touch DONE"));
        s.sh(
            "echo old > letter; git add letter; git commit -qm Letter; echo 'a private draft' >> letter; git stash -q",
        )
        .exits(0);

        s.loopctl("run").exits(DONE);

        assert_mentions(&s.prompt(2), "letter holds the user's stashed work");
        assert_omits(&pushed(&s), "a private draft");
        assert_mentions(&git(&s, "stash show -p"), "a private draft");
    }
}

#[test]
fn secrets_are_known_from_ignored_files_at_any_depth() {
    for settings in ["git = { worktree = true, push = true }", "git.push = true"] {
        for (file, text) in [
            ("apps/api/.env", "API_TOKEN=yq81kd92mfh37sl2"),
            ("config/master.key", "yq81kd92mfh37sl2\n"),
            ("config/credentials.json", r#"{"web": {"client_secret": "yq81kd92mfh37sl2"}}"#),
            ("../home/.npmrc", "//registry.invalid/:_authToken=yq81kd92mfh37sl2"),
        ] {
            let s =
                job(settings, "echo yq81kd92mfh37sl2 > client; touch DONE; git add client DONE; git commit -qm Work");
            s.write(".git/info/exclude", "*.key\ncredentials.json\n");
            s.write(file, text);

            s.loopctl("run").exits(BLOCKED).says("client holds the value of");

            assert_omits(&pushed(&s), "yq81kd92mfh37sl2");
        }
    }
}

#[test]
fn the_users_uncommitted_files_are_not_pushed_with_the_work_unless_the_check_needs_them() {
    let s = job(
        "git.push = true\nstop.command = 'test -e DONE -a -e half-done'",
        "touch DONE; case $N in
           1) git add -A ;;
           2) git reset -q HEAD~; git add DONE tests ;;
           3) git add half-done ;;
         esac; git commit -qm Work",
    );
    s.write("salaries", "private figures");
    s.write("half-done", "the user's start");
    s.write("tests/new.sh", "the user's test");

    s.loopctl("run").exits(DONE);

    assert_mentions(&s.prompt(2), "salaries was the user's uncommitted work");
    assert_omits(&pushed(&s), "private figures");
    ["the user's start", "the user's test"].iter().for_each(|text| assert_mentions(&pushed(&s), text));
}
