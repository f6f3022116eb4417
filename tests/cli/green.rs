//! When a pull request counts as green, and what is done when it is not.

use crate::git::{files_on, git};
use crate::plans::{WORK, plan};
use crate::pull_requests::{later, run, start};
use crate::support::*;

/// The `id`th run of the check `name`, in a suite of its own.
fn check(id: u64, name: &str, state: &str) -> Value {
    let mut run = GitHub::run(state);
    (run["id"], run["name"], run["check_suite"]) = (json!(id), json!(name), json!({ "id": id }));
    run
}

fn with_checks(checks: Value) -> (Sandbox, GitHub) {
    let (s, github) = start(Sandbox::new(), "touch DONE");
    github.world().checks = Box::new(move |_, _| checks.clone());
    (s, github)
}

#[test]
fn a_check_that_passes_at_once_ends_no_job_in_the_first_minute() {
    let (s, github) = with_checks(json!([check(1, "cla", "success")]));
    for seconds in [0, 10, 20, 30, 40] {
        s.loopctl_at(&format!("+{seconds}s"), "tick").exits(0);
    }
    assert_has(&s.status(), json!({ "state": "active" }));

    github.world().checks = Box::new(|_, _| json!([check(1, "cla", "success"), check(2, "test", "failure")]));

    run(&s).exits(EXHAUSTED);
}

#[test]
fn only_a_checks_newest_run_counts_and_a_skipped_one_has_not_passed() {
    let checks = [
        check(1, "test", "cancelled"),
        check(2, "test", "success"),
        check(3, "test", "skipped"),
        check(4, "docs", "skipped"),
    ];
    let (s, _github) = with_checks(json!(checks));

    run(&s).exits(DONE);

    assert_eq!((s.starts(), &s.status()["pull_request"]["checks"]), (1, &json!("1 check passed, and 1 skipped")));
}

#[test]
fn a_job_of_the_same_name_in_another_workflow_hides_no_failure() {
    let (s, github) = with_checks(json!([check(1, "build", "failure"), check(2, "build", "success")]));
    let workflows = [1, 2].map(|id| json!({ "check_suite_id": id, "workflow_id": id }));
    github.world().lists.insert("actions/runs".into(), workflows.into());

    run(&s).exits(EXHAUSTED);
}

#[test]
fn a_required_check_is_waited_for_and_then_asked_about() {
    let (s, github) = with_checks(json!([check(1, "cla", "success")]));
    let rule = json!({ "parameters": { "required_status_checks": [{ "context": "test" }] } });
    github.world().lists.insert("rules/branches/trunk".into(), vec![rule]);

    run(&s).exits(BLOCKED).says("the required check test has not appeared");

    github.world().checks = Box::new(|_, _| json!([check(2, "test", "success")]));
    later(&s, "answer retry").exits(0);
    run(&s).exits(DONE);
}

#[test]
fn a_lost_run_is_asked_for_once_more_and_never_goes_to_the_agent() {
    for (first, second, code) in
        [("cancelled", "success", DONE), ("cancelled", "cancelled", BLOCKED), ("failure", "success", DONE)]
    {
        let mut lost = check(1, "test", first);
        lost["output"] = json!({ "annotations_count": 1 });
        let (s, github) = with_checks(json!([lost]));
        let died = json!({ "message": "The hosted runner lost communication with the server." });
        github.world().lists.insert("check-runs/1/annotations".into(), vec![died]);
        later(&s, "tick").says("asked to run again");

        github.world().checks = Box::new(move |_, _| json!([check(2, "test", second)]));

        run(&s).exits(code);
        assert_eq!((s.starts(), github.world().reruns.clone()), (1, vec!["actions/jobs/1/rerun".to_owned()]));
    }
}

#[test]
fn a_check_that_failed_on_an_earlier_tasks_commit_has_to_pass() {
    let s = Sandbox::new();
    plan(&s, "- [ ] a\n- [ ] b\n", "git.pull_request = true");
    let (s, github) = start(s, &format!("[ -z \"$LOOPCTL_TASK\" ] && echo $N > count || {WORK}"));
    github.world().checks =
        Box::new(|files, _| if files.contains(&"b") { json!([]) } else { json!([GitHub::run("failure")]) });

    run(&s).exits(BLOCKED).says("gone or skipped");
}

#[test]
fn deleting_a_workflow_is_a_doubt_before_it_has_ever_failed() {
    let s = Sandbox::new();
    s.write(".github/workflows/test.yml", "name: test\n");
    let (s, github) = start(s, "touch DONE; rm -f .github/workflows/test.yml");

    run(&s).exits(BLOCKED).says("a workflow is gone");

    assert!(github.world().pulls.is_empty());
}

#[test]
fn every_missing_permission_is_named_before_the_first_start() {
    let (s, github) = start(Sandbox::new(), "touch DONE");
    github.world().forbidden = vec!["check-runs", "pulls"];

    s.loopctl("run").exits(BLOCKED).says("read check runs").says("open a pull request");

    assert_eq!(s.starts(), 0);
}

#[test]
fn a_log_that_cannot_be_read_is_said_to_be_missing() {
    let (s, github) = with_checks(json!([check(1, "test", "failure")]));
    github.world().forbidden = vec!["actions"];

    later(&s, "tick").says("may not read Actions");
    run(&s).exits(EXHAUSTED);

    assert_mentions(&s.prompt(2), "Its log could not be read");
}

#[test]
fn a_mend_builds_on_what_someone_has_pushed_on_top() {
    let (s, github) = start(Sandbox::new(), "touch DONE; [ $N = 1 ] || touch mended");
    later(&s, "tick").exits(0);
    s.sh("git clone -q -b loopctl/job ../remote ../clone; cd ../clone; touch theirs; git add -A; git commit -qm Theirs; git push -q").exits(0);
    github.world().checks =
        Box::new(|files, _| json!([GitHub::run(if files.contains(&"mended") { "success" } else { "failure" })]));

    run(&s).exits(DONE);

    assert_eq!(files_on(&s, "-C ../remote loopctl/job"), "DONE loop.toml mended theirs");
    assert_mentions(&git(&s, "-C ../remote log --format=%s loopctl/job"), "Theirs");
}

#[test]
fn the_body_opens_with_the_doubts_and_the_title_says_what_changed() {
    let s = crate::doubts::job(crate::doubts::CHECK, "git.pull_request = true\nconfirm.accept = 'tests_changed'", "");
    let (s, github) = start(s, "sed -i s/144/48/ tests/test_shapes.py; echo 'WARNING: @all, I changed a test.'");
    later(&s, "tick").exits(0);
    assert_eq!(github.world().pulls[0]["title"], "Do the work (tests/test_shapes.py)");
    github.world().pulls[0]["title"] = json!("My own title");

    run(&s).exits(DONE);

    let pull = github.world().pulls[0].clone();
    let places = ["**Doubt:**", "`WARNING: @all", "1 file changed", "1 check passed"]
        .map(|it| pull["body"].as_str().unwrap().find(it));
    assert!(places[0].is_some() && places.is_sorted() && pull["title"] == "My own title", "{pull}");
}
