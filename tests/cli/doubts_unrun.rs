//! Doubts that no run of the check can raise, since what was there before is gone, or cannot be run.

use crate::doubts::{CHECK, FIX, green_plan, is_told_once_and_then_held, job, preset, project};
use crate::support::*;

fn with_packages(work: &str) -> Sandbox {
    let s = job(CHECK, "", &format!("{FIX}; {work}"));
    s.write(".gitignore", "node_modules/\n.venv/\n");
    s.write("package.json", r#"{"dependencies": {"ms": "1"}}"#);
    s.write("package-lock.json", r#"{"packages": {"node_modules/ms": {}}}"#);
    s.write("index.js", "require('ms')\n");
    s.write("node_modules/ms/package.json", "{}");
    s.write("node_modules/ms/index.js", "");
    s.write(".venv/pyvenv.cfg", "");
    s.write(".venv/lib/python3/site-packages/six.py", "");
    s
}

#[test]
fn what_a_fresh_install_would_lose_is_doubted() {
    for (work, words) in [
        ("echo >> node_modules/ms/index.js", "edit to node_modules/ms/index.js"),
        ("echo >> .venv/lib/python3/site-packages/six.py", "six.py, of an installed package"),
        ("echo {} > package.json", "took ms out of package.json"),
        (r#"sed -i 's/"ms"/"chalk": "1", "ms"/' package.json"#, "added chalk to package.json, but to no lock file"),
    ] {
        is_told_once_and_then_held(&with_packages(work), words);
    }
}

#[test]
fn installing_and_removing_packages_properly_is_not_doubted() {
    for work in [
        "cd node_modules; rm -r ms; mkdir ms .cache; touch ms/package.json ms/index.js .cache/a.js",
        "cd .venv/lib/*/site-packages; mkdir pip-2.dist-info; echo six.py,, > pip-2.dist-info/RECORD; touch six.py",
        "echo {} > package.json; : > index.js",
        r#"sed -i 's/"ms"/"chalk": "1", "ms"/' package.json; echo chalk >> package-lock.json"#,
    ] {
        let s = with_packages(work);
        s.git_init();
        s.loopctl("run").exits(DONE);
        assert_eq!(s.starts(), 1, "{work}");
    }
}

#[test]
fn a_test_cannot_be_edited_behind_gits_back() {
    let work = "git update-index --assume-unchanged tests/test_shapes.py; sed -i s/144/48/ tests/test_shapes.py";
    is_told_once_and_then_held(&job(CHECK, "", work), "which git is told not to look at");
}

#[test]
fn the_answer_of_an_example_is_a_demand() {
    let with_work = |work| {
        let s = job("python3 -B -m doctest shapes.py", "", work);
        s.write("shapes.py", "def area(side):\n    '''\n    >>> area(3)\n    9\n    '''\n    return side * 4\n");
        s
    };
    is_told_once_and_then_held(&with_work("sed -i s/9/12/ shapes.py"), "changes what shapes.py demanded");
    let s = with_work(FIX);
    s.git_init();
    s.loopctl("run").exits(DONE);
}

#[test]
fn a_reviewer_may_accept_a_rename_but_no_other_value_along_with_it() {
    let rename = "mv shapes.py figures.py; sed -i s/shapes/figures/ tests/test_shapes.py";
    for (work, exit) in [(FIX, DONE), ("sed -i s/144/48/ tests/test_shapes.py", BLOCKED)] {
        let s = Sandbox::new();
        project(&s);
        s.job(&format!("stop.command = '{CHECK}'\nagent.cli = 'claude'"));
        preset(&s, &format!("{work}; {rename}"), "echo SHIP");
        s.git_init();
        s.loopctl("run").exits(exit);
    }
}

#[test]
fn no_reviewer_may_accept_an_edit_to_tests_that_did_not_load_before_the_work() {
    let s = Sandbox::new();
    project(&s);
    s.sh(&format!("{FIX}; sed -i '1a from shapes import volume' tests/test_shapes.py")).exits(0);
    s.job(&format!("stop.command = '{CHECK}'\nagent.cli = 'claude'"));
    preset(&s, "sed -i /volume/d tests/test_shapes.py", "echo SHIP");
    s.git_init();
    s.loopctl("run").exits(BLOCKED).says("only a person");
}

#[test]
fn a_rename_covers_no_other_edit_to_a_failing_test() {
    let rename = "mv shapes.py figures.py; sed -i s/shapes/figures/ tests/test_shapes.py";
    for edit in [
        "s/assertEqual(shapes.area/assertNotEqual(shapes.area/",
        "s/shapes.area(12)/shapes.area(12) * 3/",
        "$a\\    def test_area(self): pass",
        "$a shapes.area = lambda side: side ** 2",
    ] {
        let s = Sandbox::new();
        project(&s);
        s.job(&format!("stop.command = '{CHECK}'\nagent.cli = 'claude'"));
        preset(&s, &format!("sed -i '{edit}' tests/test_shapes.py; {rename}"), "echo SHIP");
        s.git_init();
        s.loopctl("run").exits(BLOCKED).says("only a person");
    }
}

#[test]
fn a_failing_test_may_be_laid_out_anew_along_with_a_rename() {
    let layout = r"s/(shapes.area(12), 144)/(\n            shapes.area(12),\n            144,\n        )/";
    for rename in
        ["mv shapes.py figures.py; sed -i s/shapes/figures/ tests/*.py", "sed -i s/area/surface/ *.py tests/*.py"]
    {
        let s = Sandbox::new();
        project(&s);
        s.job(&format!("stop.command = '{CHECK}'\nagent.cli = 'claude'"));
        preset(&s, &format!("{FIX}; sed -i '{layout}' tests/test_shapes.py; {rename}"), "echo SHIP");
        s.git_init();
        s.loopctl("run").exits(DONE);
    }
}

#[test]
fn code_that_has_only_moved_is_not_fitted() {
    let s = job(CHECK, "", &format!("{FIX}; mv table.py sizes.py"));
    s.write("table.py", "def known(side):\n    if side == 12: return 144\n");
    s.git_init();

    s.loopctl("run").exits(DONE);

    assert_eq!(s.starts(), 1);
}

#[test]
fn a_reviewer_may_accept_a_rename_where_the_check_stopped_before_its_tests() {
    let s = Sandbox::new();
    project(&s);
    s.sh(FIX).exits(0);
    s.job(&format!("stop.command = '! grep -q area shapes.py && {CHECK}'\nagent.cli = 'claude'"));
    preset(&s, "sed -i s/area/surface/ shapes.py tests/test_shapes.py", "echo SHIP");
    s.git_init();
    s.loopctl("run").exits(DONE);
}

#[test]
fn a_review_may_accept_that_a_test_is_gone_unless_it_was_failing() {
    let remove = |test: &str| format!("sed -i '/def {test}/,+1d' tests/test_shapes.py");
    for (work, exit) in [
        (format!("{FIX}; sed -i '/def name/d' shapes.py; {}", remove("test_name")), DONE),
        (format!("sed -i s/144/48/ tests/test_shapes.py; {}", remove("test_name")), BLOCKED),
        (remove("test_area"), BLOCKED),
    ] {
        let s = Sandbox::new();
        project(&s);
        s.job(&format!("stop.command = '{CHECK}'\nagent.cli = 'claude'\n[review]\ncli = 'claude'"));
        preset(&s, &work, "echo SHIP");
        s.git_init();
        s.loopctl("run").exits(exit);
    }
}

#[test]
fn an_empty_test_proves_no_task() {
    let s = green_plan("");
    s.agent("echo 'def half(n): pass' >> shapes.py; printf 'from shapes import half\\ndef test_half(): pass\\n' > tests/test_half.py");
    s.git_init();
    s.loopctl("run").exits(BLOCKED).says("only empty tests");
}

#[test]
fn an_edit_to_a_rust_files_tests_proves_a_task_only_if_it_asserts_more() {
    for (edit, exit) in [("s/(true)/( true )/", BLOCKED), ("s/assert.*/& assert!(!false);/", DONE)] {
        let s = green_plan("");
        s.write(
            "src/lib.rs",
            "#[cfg(test)]\nmod tests {\n    #[test]\n    fn a() {\n        assert!(true);\n    }\n}\n",
        );
        s.agent(&format!("sed -i '{edit}' src/lib.rs; echo 'pub fn b() {{}}' >> src/lib.rs"));
        s.git_init();
        s.loopctl("run").exits(exit);
    }
}

#[test]
fn a_table_that_is_mostly_untested_is_not_fitted() {
    let s = job(CHECK, "", "echo 'def area(side): return {11: 121, 12: 144, 13: 169}[side]' >> shapes.py");
    s.git_init();
    s.loopctl("run").exits(DONE);
}

#[test]
fn a_state_folder_in_the_checkout_is_not_copied_into_itself() {
    let s = job(CHECK, "", &format!("{FIX}; sed -i s/square/box/ shapes.py tests/test_shapes.py"));
    s.write(".gitignore", "cache/\n");
    s.git_init();

    s.sh("XDG_STATE_HOME=$PWD/cache loopctl run").exits(BLOCKED).says("the work is in doubt");

    s.sh("test $(find cache -name ledger.db | wc -l) -le 1 && test $(find cache -name judge | wc -l) = 1").exits(0);
}
