//! `[git] pull_request`, through the real `gh` and a mock of GitHub.

use crate::git::{add_remote, files_on, git};
use crate::plans::{WORK, plan};
use crate::support::*;

pub fn start(mut s: Sandbox, agent: &str) -> (Sandbox, GitHub) {
    let github = GitHub::start(&mut s);
    if !s.exists("loop.toml") {
        s.job("git.pull_request = true\nlimits.max_iterations = 3");
    }
    s.agent(agent);
    s.git_init();
    add_remote(&s);
    (s, github)
}

/// Types a command three minutes after the last one that was typed this way.
pub fn later(s: &Sandbox, command: &str) -> Output {
    let minutes = s.scratch("minutes").parse().unwrap_or(0) + 3;
    s.write("../scratch/minutes", minutes.to_string());
    s.loopctl_at(&format!("+{minutes}m"), command)
}

#[track_caller]
pub fn tick_until(s: &Sandbox, what: &str, holds: impl Fn() -> bool) {
    wait_until(what, || later(s, "tick").code == 0 && holds());
}

/// As `run`, but without waiting out the minutes that GitHub is given.
#[track_caller]
pub fn run(s: &Sandbox) -> Output {
    tick_until(s, "the job's end", || s.status()["state"] != "active");
    later(s, "run")
}

/// A job that has pushed its work, and waits for a check that goes on running.
fn waiting() -> (Sandbox, GitHub) {
    let (s, github) = start(Sandbox::new(), "touch DONE");
    github.world().checks = Box::new(|_, _| json!([GitHub::run("in_progress")]));
    let first = s.spawn("run");
    first.wait_for_log("yet to finish");
    first.kill();
    (s, github)
}

on_both_ledgers!(a_job_is_done_once_the_checks_of_its_pushed_commit_have_appeared_and_passed);
fn a_job_is_done_once_the_checks_of_its_pushed_commit_have_appeared_and_passed(s: Sandbox) {
    let (s, github) = start(s, "touch DONE");
    github.world().checks = Box::new(|_, asks| match asks {
        1 => json!([]),
        2 => json!([GitHub::run("in_progress")]),
        _ => json!([GitHub::run("success")]),
    });

    run(&s).exits(DONE).says("widgets/pull/1");

    let (world, tip) = (github.world(), git(&s, "-C ../remote rev-parse loopctl/job"));
    assert_eq!((s.starts(), world.pulls.len(), &world.asked), (1, 1, &vec![tip.clone(); 4]));
    assert_has(&world.pulls[0], json!({ "opened_from": "acme:loopctl/job", "base": "trunk", "state": "open" }));
    assert_mentions(world.pulls[0]["body"].as_str().unwrap(), "1 check passed");
    assert_has(&s.status(), json!({ "stalled": 0, "pull_request": { "commit": tip, "checks": "1 check passed" } }));
}

#[test]
fn a_failed_check_goes_to_the_agent_with_its_log_and_the_mended_commit_is_asked_about_anew() {
    let (s, github) =
        start(Sandbox::new(), r#"touch DONE; ! grep -q "LICENCE is missing" "$SCRATCH/prompt.$N" || touch LICENCE"#);
    github.world().checks =
        Box::new(|files, _| json!([GitHub::run(if files.contains(&"LICENCE") { "success" } else { "failure" })]));

    run(&s).exits(DONE);

    assert_eq!((s.starts(), files_on(&s, "-C ../remote loopctl/job")), (2, "DONE LICENCE loop.toml".into()));
    assert_eq!(github.world().pulls.len(), 1);
    assert_eq!(github.world().asked.last(), Some(&git(&s, "rev-parse loopctl/job")));
}

#[test]
fn an_agent_that_cannot_mend_a_failed_status_never_ends_done() {
    let (s, github) = start(Sandbox::new(), "touch DONE");
    github.world().statuses = json!([{ "context": "ci/other", "state": "error", "description": "It broke" }]);

    run(&s).exits(EXHAUSTED);

    assert_mentions(&s.prompt(2), "ci/other ended as error: It broke");
}

#[test]
fn a_result_of_an_older_commit_does_not_count_and_none_at_all_passes_only_after_two_minutes() {
    let (s, github) = start(Sandbox::new(), "touch DONE");
    let mut old = GitHub::run("success");
    old["head_sha"] = json!(git(&s, "rev-parse HEAD"));
    github.world().checks = Box::new(move |_, _| json!([old]));
    let first = s.spawn("run");
    wait_for("a third ask", || (github.world().asked.len() >= 3).then_some(()));
    first.kill();
    assert_has(&s.status(), json!({ "state": "active" }));

    run(&s).exits(DONE);

    assert_mentions(s.status()["evidence"]["pull_request"]["checks"].as_str().unwrap(), "no checks appeared");
}

#[test]
fn a_closed_pull_request_blocks_and_no_other_is_opened() {
    let (s, github) = waiting();
    github.world().pulls[0]["state"] = json!("closed");

    run(&s).exits(BLOCKED).says("someone has closed");
    s.loopctl("resume").exits(0);
    run(&s).exits(BLOCKED);

    assert_eq!((github.world().pulls.len(), s.starts()), (1, 1));
    assert_has(&s.status(), json!({ "blocked_by": "pull_request" }));
}

#[test]
fn a_merged_pull_request_is_done_only_if_it_holds_the_last_commit() {
    for (merged, code) in [("loopctl/job", DONE), ("HEAD", BLOCKED)] {
        let (s, github) = waiting();
        {
            let pull = &mut github.world().pulls[0];
            (pull["state"], pull["merged_at"]) = (json!("closed"), json!("2030-01-01T00:00:00Z"));
            pull["head"]["sha"] = json!(git(&s, &format!("rev-parse {merged}")));
        }

        run(&s).exits(code).says("merged");
    }
}

#[test]
fn a_pull_request_that_someone_has_pushed_over_is_not_green() {
    let (s, github) = waiting();
    s.sh("git commit -q --allow-empty -m Other; git push -qf origin HEAD:refs/heads/loopctl/job").exits(0);
    github.world().checks = Box::new(|_, _| json!([GitHub::run("success")]));

    s.loopctl("land").exits(REFUSED).says("not green");
    run(&s).exits(BLOCKED).says("pushed over");
}

#[test]
fn a_conflict_or_no_word_on_one_is_not_taken_for_green() {
    let (s, github) = waiting();
    github.world().pulls[0]["mergeable"] = Value::Null;
    github.world().checks = Box::new(|_, _| json!([GitHub::run("success")]));
    (0..3).for_each(|_| drop(later(&s, "tick").says("whether it can be merged")));

    github.world().pulls[0]["mergeable"] = json!(false);

    run(&s).exits(BLOCKED).says("conflicts with trunk");
}

#[test]
fn a_rate_limit_and_a_failing_server_are_waited_out() {
    let (s, github) = start(Sandbox::new(), "touch DONE");
    github.world().refusals =
        vec![("POST", 403, "You have exceeded a secondary rate limit"), ("PATCH", 502, "Bad Gateway")];

    run(&s).exits(DONE);
    s.loopctl("why").says("rate limit");

    let world = github.world();
    assert_eq!((s.starts(), world.pulls.len(), world.refusals.len()), (1, 1, 0));
}

#[test]
fn a_login_that_is_missing_or_refused_is_found_before_any_agent_starts() {
    let (s, github) = start(Sandbox::new(), "touch DONE");

    s.sh("env -u GH_TOKEN loopctl run").exits(BLOCKED).says("gh auth login");
    github.world().refusals = vec![("GET", 401, "Bad credentials")];
    s.loopctl("resume").exits(0);
    run(&s).exits(BLOCKED).says("Bad credentials");

    assert_eq!(s.starts(), 0);
}

#[test]
fn a_crash_after_the_opening_opens_no_second_one() {
    let (s, github) = start(Sandbox::new(), "touch DONE");
    github.world().loses_an_answer = Some("pulls");
    let first = s.spawn("run");
    wait_for("the pull request", || github.world().pulls.first().cloned());
    first.kill();

    run(&s).exits(DONE);

    assert_eq!((s.starts(), github.world().pulls.len()), (1, 1));
}

#[test]
fn a_plan_has_one_pull_request_in_which_its_words_stay_text_and_a_persons_words_stay() {
    let s = Sandbox::new();
    plan(
        &s,
        "- [ ] T1: Fixes #1 `` @everyone <img src=x>\n- [ ] T2: b\n",
        "git.pull_request = true\ntasks.parallel = 2",
    );
    let (s, github) = start(s, &format!("[ $LOOPCTL_TASK = T1 ] || await edited; {WORK}"));
    let first = s.spawn("run");
    let body = wait_for("the pull request", || Some(github.world().pulls.first()?["body"].as_str()?.to_owned()));
    github.world().pulls[0]["body"] = json!(format!("Please review.\n\n{body}"));
    s.release("edited");

    first.wait_for_log("more may appear");
    first.kill();
    run(&s).exits(DONE);

    let world = github.world();
    let body = world.pulls[0]["body"].as_str().unwrap();
    assert!(
        world.pulls.len() == 1 && body.starts_with("Please review.") && body.contains("2 of 2 tasks done"),
        "{body}"
    );
    let quotes_it = |event| matches!(event, pulldown_cmark::Event::Code(code) if code.contains("#1 `` @everyone <img"));
    assert!(pulldown_cmark::Parser::new(body).any(quotes_it) && body.matches("@everyone").count() == 1, "{body}");
    assert_omits(&world.pulls[0]["title"], "#1");
}

#[test]
fn a_failed_check_is_not_mended_by_editing_its_workflow_or_having_it_skipped() {
    for (edit, words) in [
        ("mkdir -p .github/workflows; touch .github/workflows/ci.yml", "edits .github/workflows/ci.yml"),
        ("true", "gone or skipped"),
    ] {
        let (s, github) =
            start(Sandbox::new(), &format!("touch DONE; [ $N = 1 ] || {{ touch SKIP; {edit}; }}; echo $N > count"));
        github.world().checks =
            Box::new(|files, _| json!([GitHub::run(if files.contains(&"SKIP") { "skipped" } else { "failure" })]));

        run(&s).exits(BLOCKED).says(words);
        assert_eq!(s.starts(), 3);

        s.loopctl("resume job").exits(0);
        run(&s).exits(DONE);
        assert_has(&s.status()["evidence"]["doubts"], json!([{ "kind": "ci_changed" }]));
    }
}
