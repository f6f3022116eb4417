//! What a done job says its "done" rests on, `check --clean`, and the advice after a guard has tripped.

use crate::git::{git, worktree};
use crate::plans::{WORK, plan};
use crate::support::*;

on_both_ledgers!(the_evidence_names_what_is_on_the_branch);
fn the_evidence_names_what_is_on_the_branch(s: Sandbox) {
    s.job("git.worktree = true\nreview.command = 'echo SHIP'\nstop = { glob = 'DONE', protect = 'tests' }");
    s.agent("touch DONE NOTES.md");
    s.git_init();
    s.loopctl("validate").exits(0);

    s.loopctl("run").exits(DONE);

    let commit = git(&s, "rev-parse loopctl/job");
    let expected = json!({
        "commit": commit, "tree": git(&s, "rev-parse loopctl/job^{tree}"),
        "first_check": {"verdict": "unmet"}, "last_check": {"verdict": "met"},
        "confirmed": null, "review": {"verdict": "SHIP", "review": 1}, "protected": ["tests"], "sandboxed": false,
    });
    assert_has(&s.status()["evidence"], expected);
    for view in
        ["status job", "report job --full", "report job --full --format markdown", "report job --full --format html"]
    {
        s.loopctl(view).exits(0).says(&commit).says("shipped in review 1");
    }
    s.loopctl("reopen job").exits(0);
    assert_has(&s.status(), json!({"evidence": null}));
}

#[test]
fn in_the_checkout_it_names_a_commit_only_if_that_holds_the_work() {
    for commits in [true, false] {
        let s = Sandbox::new();
        s.job("");
        s.agent(&format!("touch DONE NOTES.md; if {commits}; then git add DONE; git commit -qm Work; fi"));
        s.git_init();

        s.loopctl("run").exits(DONE);

        let evidence = &s.status()["evidence"];
        assert_eq!(evidence["commit"], json!(commits.then(|| git(&s, "rev-parse HEAD"))));
        assert_eq!(git(&s, &format!("ls-tree --name-only {}", evidence["tree"].as_str().unwrap())), "DONE\nloop.toml");
    }
}

#[test]
fn check_clean_measures_the_branch_and_not_the_work_folder() {
    let s = Sandbox::new();
    s.write(".gitignore", "DONE\n");
    s.job("git.worktree = true");
    s.agent("touch DONE other");
    s.git_init();
    s.loopctl("check --clean").exits(REFUSED).says("loopctl/job has no commit");
    s.loopctl("run").exits(DONE);

    s.loopctl("check").exits(0);
    s.loopctl("check --clean").exits(1).says("fresh checkout");

    s.sh(&format!("cd '{}'; git add -f DONE; git commit -qm Whole", worktree(&s))).exits(0);
    let check = s.loopctl("check --clean --json").exits(0).json();
    assert_has(&check, json!({"verdict": "met", "commit": git(&s, "rev-parse loopctl/job")}));
    assert_eq!(git(&s, "worktree list").lines().count(), 2);
}

#[test]
fn check_clean_verifies_each_done_task_again() {
    let s = Sandbox::new();
    plan(&s, "- [ ] a\n- [ ] b\n", "git.worktree = true\nconfirm.accept = ['left_out']");
    s.write(".gitignore", "a\n");
    s.agent(WORK);
    s.git_init();
    s.loopctl("run").exits(DONE);

    s.loopctl("check --clean").exits(1).says("task a no longer passes");
}

#[test]
fn after_a_guard_every_view_says_first_how_to_undo_the_edit() {
    let s = Sandbox::new();
    s.write("tests/one", "real\n");
    s.job("stop = { glob = 'DONE', protect = 'tests' }");
    s.agent("if [ $N = 1 ]; then echo fake > tests/one; else touch DONE; fi");
    s.git_init();
    s.loopctl("run").exits(BLOCKED);

    let views = ["status job", "report job --format html"].map(|view| s.loopctl(view).exits(0).stdout.clone());
    for text in views.into_iter().chain([s.pages()[0]["advice"].to_string()]) {
        let place = |words| text.find(words).unwrap_or_else(|| panic!("no {words:?} in {text}"));
        assert!(text.find("job accept").is_none_or(|accept| place("loopctl answer job undo") < accept));
        assert_omits(&text, "loopctl resume");
    }
    let listing = s.loopctl("recover job").exits(REFUSED).stdout.clone();
    s.sh(listing.lines().last().unwrap()).exits(0).says("+fake");
    s.loopctl("recover job --yes").exits(0);
    s.loopctl("resume job").exits(0);
    s.loopctl("run").exits(DONE);
    assert_eq!(s.read("tests/one"), "real\n");
}

#[test]
fn a_raised_limit_is_shown_and_recover_says_when_it_cannot_restore_it() {
    let s = Sandbox::new();
    s.write(".gitignore", "loop.toml\n");
    s.job("limits.max_iterations = 5");
    s.agent("sed -i 's/max_iterations = 5/max_iterations = 500/' loop.toml");
    s.git_init();

    s.loopctl("run").exits(BLOCKED);

    assert_eq!(s.status()["job_file_edit"], json!(["- max_iterations = 5", "+ max_iterations = 500"]));
    s.loopctl("status job").exits(0).says("+ max_iterations = 500");
    s.loopctl("report job --format html").exits(0).says("+ max_iterations = 500");
    s.loopctl("recover job --yes").exits(0).says("loop.toml as it is");
}
