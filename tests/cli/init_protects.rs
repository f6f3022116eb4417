//! What `init` protects, and the virtual environment that it finds.

use crate::support::*;

fn project(files: &[(&str, &str)]) -> Sandbox {
    let s = Sandbox::new();
    for (file, content) in files {
        s.write_executable(file, content);
    }
    s
}

fn written(s: &Sandbox) -> Value {
    json!(s.read("loop.toml").parse::<toml::Table>().unwrap())
}

#[test]
fn the_tests_and_their_runners_config_are_protected_without_a_warning() {
    type Files<'a> = &'a [(&'a str, &'a str)];
    let projects: [(Files, &str, Value); 5] = [
        (&[("Cargo.toml", ""), ("tests/a.rs", ""), ("Makefile", "")], "", json!(["tests/**", ".cargo/config*"])),
        (
            &[("package.json", r#"{"scripts": {"test": "jest"}}"#), ("src/a/b.test.ts", "")],
            "",
            json!(["**/*.test.*", ".npmrc", "jest.config.*"]),
        ),
        (&[("go.mod", ""), ("calc/a_test.go", "")], "", json!(["**/*_test.go"])),
        (&[("Makefile", "test:\n\trspec\n")], "", json!(["GNUmakefile", "makefile", "Makefile", ".rspec"])),
        (&[("ci/check", "npx mocha")], "-p Work --until ./ci/check", json!(["ci/check", ".mocharc*"])),
    ];
    for (files, flags, expected) in projects {
        let s = project(files);

        s.loopctl(&format!("init {flags}")).exits(0);

        assert_eq!(written(&s)["stop"]["protect"], expected);
        let validated = s.loopctl("validate").exits(0);
        assert_omits(&format!("{}{}", validated.stdout, validated.stderr), "matches no file");
    }
}

#[test]
fn a_new_conftest_blocks_the_job_and_a_new_dependency_does_not() {
    for (edit, code) in
        [("touch conftest.py", BLOCKED), ("touch pytest.ini", BLOCKED), ("echo >> pyproject.toml", DONE)]
    {
        let pytest = "#!/bin/sh\ntest -e fixed";
        let s = project(&[("pyproject.toml", ""), ("tests/test_a.py", ""), (".venv/bin/pytest", pytest)]);
        s.program("claude", &format!("[ $N != 1 ] || {edit}; touch fixed; claude_ok | sed s/Finished./SHIP/"));

        s.loopctl("init").exits(0);

        assert_eq!(written(&s)["stop"]["command"], ".venv/bin/pytest");
        s.loopctl("run").exits(code);
    }
}

#[test]
fn a_plan_may_write_tests() {
    let s = project(&[("requirements.txt", ""), ("tests/test_a.py", ""), ("venv/bin/python", ""), ("SPEC.md", "")]);
    s.git_init();

    s.loopctl("init --spec SPEC.md").exits(0);

    let job = written(&s);
    assert_eq!(job["tasks"]["verify"], "venv/bin/python -m pytest");
    assert_mentions(&job["stop"]["protect"], r#"["SPEC.md","conftest.py","#);
    assert_omits(&job["stop"]["protect"], "tests/");
}

#[test]
fn the_package_manager_the_prompt_and_nested_tests_shape_the_job() {
    let package = ("package.json", r#"{"scripts": {"test": "vitest"}}"#);
    type Files<'a> = &'a [(&'a str, &'a str)];
    let projects: [(Files, &str, Value); 5] = [
        (
            &[package, ("pnpm-lock.yaml", "")],
            "",
            json!({ "setup": "pnpm install --frozen-lockfile", "stop": { "command": "pnpm test" } }),
        ),
        (
            &[package, ("package-lock.json", "")],
            "-p 'Fix the type errors'",
            json!({ "setup": "npm ci", "stop": { "command": "npx --no-install tsc --noEmit && npm test" } }),
        ),
        (
            &[("uv.lock", ""), ("package.json", "{}")],
            "-p 'Mend what ruff finds'",
            json!({ "setup": "uv sync", "stop": { "command": "uv run ruff check . && uv run pytest" } }),
        ),
        (&[("go.mod", ""), ("pkg/a/testdata/in.txt", "")], "", json!({ "stop": { "protect": ["pkg/a/testdata/**"] } })),
        (
            &[("Cargo.toml", ""), ("crates/a/tests/a.rs", "")],
            "",
            json!({ "stop": { "protect": ["crates/a/tests/**", ".cargo/config*"] } }),
        ),
    ];
    for (files, flags, expected) in projects {
        let s = project(files);
        s.git_init();

        s.loopctl(&format!("init {flags}")).exits(0);

        assert_has(&written(&s), expected);
        assert_has(&written(&s), json!({ "review": {}, "git": { "worktree": true } }));
    }
}
