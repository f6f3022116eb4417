//! What people do to a pull request while its job is at work on it, or waits for them.

use crate::git::{files_on, git};
use crate::issues::{RESOLVE, is_green, template};
use crate::pull_requests::{later, tick_until};
use crate::support::*;

const JOB: &str = "job-101";

/// A green pull request, whose later attempts run `agent`.
fn green(agent: &str) -> (Sandbox, GitHub) {
    let agent = format!("if [ $N = 1 ]; then {RESOLVE}; exit; fi\n{agent}");
    let (s, github) = template(Sandbox::new(), "git.pull_request = 'until_merged'", &agent);
    github.world().label("writer", "One", "Write a one");
    tick_until(&s, "green", || is_green(&s, JOB));
    (s, github)
}

fn comment(github: &GitHub, words: &str) -> u64 {
    github.world().post("pulls/1/comments", "writer", json!({ "body": words, "path": "a", "line": 1 }))
}

#[track_caller]
fn replies(s: &Sandbox, github: &GitHub, count: usize) -> Vec<String> {
    tick_until(s, "the replies", || github.world().own_posts("pulls/1/comments").len() >= count);
    github.world().own_posts("pulls/1/comments")
}

#[track_caller]
fn tick_to(s: &Sandbox, state: &str) {
    tick_until(s, state, || s.status_of(JOB)["state"] == state);
}

#[test]
fn a_reopened_job_goes_on_watching_its_pull_request() {
    let (s, github) = green("echo two > a");
    later(&s, "stop job-101").exits(0);
    comment(&github, "Say two.");

    later(&s, "reopen job-101").exits(0);

    replies(&s, &github, 1);
    assert_eq!(git(&s, "-C ../remote show loopctl/job-101:a"), "two");
    assert_eq!((&s.status_of(JOB)["state"], github.world().pulls.len()), (&json!("active"), 1));
}

#[test]
fn work_that_was_broken_off_for_a_question_is_not_pushed_before_the_agent_has_its_answer() {
    let (s, github) = green(
        r#"if grep -q BAR "$SCRATCH/prompt.$N"; then echo BAR > a; else echo half > a; echo 'NEEDS_HUMAN: Which?'; fi"#,
    );
    comment(&github, "Rename this.");
    tick_to(&s, "blocked");

    later(&s, "answer job-101 --text BAR").exits(0);

    replies(&s, &github, 1);
    assert_eq!(git(&s, "-C ../remote show loopctl/job-101:a"), "BAR");
}

#[test]
fn a_push_on_top_during_an_attempt_is_merged_in() {
    let (s, github) = green(
        r#"echo two > a; git clone -q -b loopctl/job-101 "$SCRATCH/../remote" "$SCRATCH/clone"; cd "$SCRATCH/clone"
        touch theirs; git add .; git commit -qm Theirs; git push -q"#,
    );

    comment(&github, "Say two.");

    replies(&s, &github, 1);
    assert_eq!(git(&s, "-C ../remote show loopctl/job-101:a"), "two");
    assert_mentions(&files_on(&s, "-C ../remote loopctl/job-101"), "theirs");
    assert_eq!(s.starts(), 2);
}

#[test]
fn the_rest_of_a_merged_pull_request_gets_another_although_the_issue_is_closed() {
    let (s, github) = green("echo two > a");
    github.world().merge(1);
    github.world().issues[0]["state"] = json!("closed");
    tick_to(&s, "done");
    later(&s, "redo job-101 --text Two").exits(0);
    tick_to(&s, "blocked");
    later(&s, "tick").exits(0);

    later(&s, "answer job-101 retry").exits(0);

    tick_until(&s, "another", || github.world().pulls.len() == 2 && is_green(&s, JOB));
}

#[test]
fn a_job_that_waits_for_an_answer_notices_the_merge() {
    let (s, github) = green("");
    github.world().checks = Box::new(|_, _| json!([GitHub::run("action_required")]));
    tick_to(&s, "blocked");

    github.world().merge(1);

    tick_to(&s, "done");
}

#[test]
fn a_comment_that_was_passed_over_goes_back_and_no_reply_repeats_an_outdated_claim() {
    let (s, github) =
        green("echo $N > a; if [ $N = 2 ]; then echo 'DONE 1: Now 2.'; else echo '1. **KEPT 2:** Meant.'; fi");

    ["Fix this.", "And that."].iter().for_each(|words| _ = comment(&github, words));

    let replies = replies(&s, &github, 2);
    assert_mentions(&s.prompt(3), "comment 2 has yet");
    assert_omits(&replies[0], "Now 2");
    assert_mentions(&replies[1], "Nothing was changed for this. The agent says: `Meant.`");
}

#[test]
fn a_reply_in_a_thread_comes_with_what_writers_said_before_it() {
    let (s, github) = green("echo 'KEPT 1: By design.'");
    let first = comment(&github, "Drop the cache.");
    replies(&s, &github, 1);

    for (login, words) in [("stranger", "PLANTED"), ("writer", "No, do it anyway.")] {
        github.world().post("pulls/1/comments", login, json!({ "body": words, "path": "a", "in_reply_to_id": first }));
    }

    replies(&s, &github, 2);
    ["No, do it anyway.", "Drop the cache.", "By design."]
        .iter()
        .for_each(|words| assert_mentions(&s.prompt(3), words));
    assert_omits(&s.prompt(3), "PLANTED");
}
