//! From an issue to a merged pull request, through the real `gh` and a mock of GitHub.

use crate::git::{files_on, git};
use crate::pull_requests::{later, start, tick_until};
use crate::support::*;

/// Writes the file that the issue names, with the words that it gives. The check has passed all along.
pub const RESOLVE: &str = r#"set -- $(grep -o 'Write .*' "$SCRATCH/prompt.$N" | tail -n 1); echo "$3" > "$2""#;

pub fn template(s: Sandbox, more: &str, agent: &str) -> (Sandbox, GitHub) {
    s.job(&format!("stop.command = 'true'\nissues.label = 'loopctl'\n{more}"));
    let (s, github) = start(s, agent);
    s.sh("git push -q origin HEAD:trunk").exits(0);
    (s, github)
}

fn jobs(s: &Sandbox) -> String {
    let all = s.loopctl("status --json").json();
    Vec::from_iter(
        column(&all, "name").iter().zip(column(&all, "state")).skip(1).map(|(name, state)| format!("{name}:{state}")),
    )
    .join(" ")
}

pub fn is_green(s: &Sandbox, job: &str) -> bool {
    s.status_of(job)["reason"].as_str().unwrap().contains("waits for a review")
}

fn pull_of(s: &Sandbox, job: &str) -> usize {
    s.status_of(job)["pull_request"]["number"].as_u64().unwrap() as usize
}

fn prompts(s: &Sandbox) -> String {
    (1..=s.starts()).map(|n| s.prompt(n)).collect()
}

/// Kills a tick once GitHub has carried out the next POST to `path`.
fn crash_after(s: &Sandbox, github: &GitHub, path: &'static str) {
    github.world().loses_an_answer = Some(path);
    let minutes = s.scratch("minutes").parse().unwrap_or(0) + 3;
    s.write("../scratch/minutes", minutes.to_string());
    let tick = s.spawn_under(&format!("faketime -m --exclude-monotonic -f +{minutes}m"), "tick");
    wait_until(path, || github.world().loses_an_answer.is_none());
    tick.kill_group();
}

on_both_ledgers!(three_issues_become_three_merged_pull_requests_through_crashes);
fn three_issues_become_three_merged_pull_requests_through_crashes(s: Sandbox) {
    s.write("shared", "old\n");
    let agent = format!(
        r#"p="$SCRATCH/prompt.$N"
        if grep -q 'Comment 2' "$p"; then echo louder > a; echo 'DONE 1: Louder now.'; echo 'KEPT 2: It is @needed.'
        elif grep -q 'conflicts in shared' "$p"; then echo both > shared
        elif grep -q Ask "$p" && ! grep -q 'Their answer' "$p"; then echo 'NEEDS_HUMAN: Which word?'
        else {RESOLVE}; fi"#
    );
    let (s, github) = template(s, "git.pull_request = 'until_merged'", &agent);
    for (title, body) in [("First", "Write a quiet"), ("Second", "Write shared ours"), ("Third", "Ask first")] {
        github.world().label("writer", title, body);
    }
    crash_after(&s, &github, "pulls");
    tick_until(&s, "two green", || is_green(&s, "job-101") && is_green(&s, "job-102"));
    let first = pull_of(&s, "job-101");
    assert_has(&github.world().pulls[first - 1], json!({ "title": "First", "base": "trunk" }));

    // A review, a base that moves, and an answer.
    let line = json!({ "body": "Make it louder.", "path": "a", "line": 1, "diff_hunk": "+quiet" });
    github.world().post(
        &format!("pulls/{first}/reviews"),
        "writer",
        json!({ "state": "CHANGES_REQUESTED", "body": "Is it needed?" }),
    );
    github.world().post(&format!("pulls/{first}/comments"), "writer", line);
    crash_after(&s, &github, "replies");
    s.sh("git clone -q -b trunk ../remote ../clone; cd ../clone; echo theirs > shared; git commit -qam Theirs; git push -q").exits(0);
    tick_until(&s, "the question", || !github.world().own_posts("issues/103/comments").is_empty());
    assert_mentions(&github.world().own_posts("issues/103/comments")[0], "Which word?");
    github.world().post("issues/103/comments", "writer", json!({ "body": "Write c chosen" }));
    let file = |job, name| s.sh(&format!("git -C ../remote show loopctl/job-{job}:{name} || :")).stdout;
    tick_until(&s, "all mended", || {
        [file(101, "a"), file(102, "shared"), file(103, "c")].concat() == "louder\nboth\nchosen\n"
            && ["job-101", "job-102", "job-103"].iter().all(|job| is_green(&s, job))
    });

    let starts = s.starts();
    (1..=3).for_each(|number| github.world().merge(number));
    tick_until(&s, "all done", || jobs(&s) == "job-101:done job-102:done job-103:done");
    let world = github.world();
    let replies =
        [format!("pulls/{first}/comments"), format!("issues/{first}/comments")].map(|list| world.own_posts(&list));
    assert_eq!((world.pulls.len(), s.starts(), replies[0].len(), replies[1].len()), (3, starts, 1, 1));
    assert_mentions(&replies[1][0], &git(&s, "-C ../remote rev-parse loopctl/job-101"));
    assert_mentions(&replies[0][0], "Nothing was changed for this. The agent says: `It is @needed.`");
    assert_eq!(world.own_posts("issues/103/comments").len(), 2);
    git(&s, "-C ../remote merge-base --is-ancestor trunk loopctl/job-102");
}

#[test]
fn the_words_of_people_without_write_access_reach_no_prompt_and_answer_nothing() {
    let agent = format!("if [ $N = 1 ]; then echo 'NEEDS_HUMAN: May I?'; else {RESOLVE}; fi");
    let (s, github) = template(Sandbox::new(), "git.pull_request = 'until_merged'", &agent);
    let say = |list: &str, login| {
        github.world().post(list, login, json!({ "body": "/loopctl reply PLANTED", "state": "COMMENTED" }))
    };
    github.world().label("writer", "Fine", "Write a one\n<!-- PLANTED -->\n`<!-- shown -->`");
    say("issues/101/comments", "stranger");
    github.world().post("issues/101/events", "stranger", json!({ "event": "renamed", "rename": { "from": "Fine" } }));
    github.world().issues[0]["title"] = json!("PLANTED");
    ["reader", "stranger"].iter().for_each(|login| _ = github.world().label(login, "Other", "PLANTED"));
    let edited = github.world().label("writer", "Edited", "Write b two");
    github.world().edit(edited, "PLANTED");
    later(&s, "tick").says("no person with write access").says("edited after it was labelled");

    github.world().edit(101, "PLANTED");
    ["reader", "stranger"].iter().for_each(|login| _ = say("issues/101/comments", login));
    later(&s, "tick").exits(0);
    assert_eq!((jobs(&s).as_str(), github.world().own_posts("issues/104/comments").len()), ("job-101:blocked", 1));

    github.world().post("issues/101/comments", "writer", json!({ "body": "/loopctl retry" }));
    tick_until(&s, "green", || is_green(&s, "job-101"));
    for list in ["issues/1/comments", "pulls/1/comments", "pulls/1/reviews"] {
        github.world().post(list, "reader", json!({ "body": "PLANTED", "state": "COMMENTED" }));
    }
    later(&s, "tick").exits(0);

    assert_eq!(s.starts(), 2);
    assert_omits(&prompts(&s), "PLANTED");
    assert_mentions(&s.prompt(2), "<!-- shown -->");
}

#[test]
fn a_pull_request_that_waits_starts_no_agent_and_counts_against_no_rate_limit() {
    let (s, github) =
        template(Sandbox::new(), "git.pull_request = 'until_merged'\nlimits.max_duration = '20m'", RESOLVE);
    github.world().label("writer", "One", "Write a one");
    tick_until(&s, "green", || is_green(&s, "job-101"));
    later(&s, "tick").exits(0);
    let (counted, unchanged) = {
        let world = github.world();
        (world.counted, world.unchanged)
    };

    (0..6).for_each(|_| drop(later(&s, "tick").exits(0)));

    let world = github.world();
    assert!(world.counted == counted && world.unchanged > unchanged && s.starts() == 1, "{}", world.counted - counted);
    later(&s, "report job-101").says("Ready for review");
}

#[test]
fn a_comment_that_needs_no_change_gets_the_agents_reason() {
    let agent = format!("case $N in 1) {RESOLVE} ;; 2) exit 1 ;; *) echo It is already so. ;; esac");
    let (s, github) = template(Sandbox::new(), "git.pull_request = 'until_merged'", &agent);
    github.world().label("writer", "One", "Write a one");
    tick_until(&s, "green", || is_green(&s, "job-101"));
    let tip = git(&s, "-C ../remote rev-parse loopctl/job-101");

    github.world().post("issues/1/comments", "writer", json!({ "body": "Is it short?" }));

    tick_until(&s, "a reply", || !github.world().own_posts("issues/1/comments").is_empty() && is_green(&s, "job-101"));
    assert_mentions(
        &github.world().own_posts("issues/1/comments")[0],
        "Nothing was changed for this. The agent says: `It is already so.`",
    );
    assert_eq!((s.starts(), git(&s, "-C ../remote rev-parse loopctl/job-101")), (3, tip));
}

#[test]
fn max_open_holds_the_rest_back_and_a_lost_label_or_a_closed_issue_stops_its_job() {
    let (s, github) = template(Sandbox::new(), "issues.max_open = 2", "echo 'NEEDS_HUMAN: How?'");
    (0..3).for_each(|_| _ = github.world().label("writer", "One", "Write a one"));
    later(&s, "tick").says("1 more must wait");

    github.world().issues[0]["labels"] = json!([]);
    github.world().issues[1]["state"] = json!("closed");

    tick_until(&s, "the third", || jobs(&s) == "job-101:stopped job-102:stopped job-103:blocked");
    s.sh("loopctl stop job-103; loopctl rm job-103 --yes").exits(0);
    later(&s, "tick").exits(0);
    assert_eq!(jobs(&s), "job-101:stopped job-102:stopped");
}

on_both_ledgers!(the_templates_daily_limits_hold_for_all_of_its_jobs_together);
fn the_templates_daily_limits_hold_for_all_of_its_jobs_together(s: Sandbox) {
    let (s, github) = template(s, "limits.max_iterations_per_day = 2", RESOLVE);
    (0..3).for_each(|_| _ = github.world().label("writer", "One", "Write a one"));

    s.loopctl("tick").exits(0).says("max_iterations_per_day = 2");

    assert_eq!((s.starts(), s.page_events()), (2, vec!["daily_limit".to_owned()]));
}

#[test]
fn two_replicas_start_each_issue_once_from_the_remotes_base() {
    let (s, github) = template(Sandbox::on_postgres(), "", RESOLVE);
    s.sh("touch private; git add private; git commit -qm Private").exits(0);
    (0..3).for_each(|n| _ = github.world().label("writer", "One", &format!("Write file{n} one")));

    let replicas = [s.spawn("serve"), s.spawn("run")];
    wait_until("three pull requests", || github.world().pulls.len() == 3);
    drop(replicas);

    assert_eq!((s.starts(), files_on(&s, "-C ../remote loopctl/job-102")), (3, "file1 loop.toml".into()));
}

#[test]
fn one_line_takes_an_issue_to_a_pull_request_that_closes_it() {
    let (s, github) = start(Sandbox::outside_tmp(), "");
    s.remove("loop.toml");
    crate::doubts::preset(&s, RESOLVE, "echo SHIP");
    github.world().label("stranger", "Fixes #7 too", "Write a one");
    s.loopctl("run --issue 999 --until true").exits(BLOCKED).says("404");

    let run = s.spawn("run --issue 101 --until true");
    run.wait_for_log("more may appear");
    run.kill();
    later(&s, "run --issue 101 --until true").exits(DONE).says("pull/1");

    // The check passed before, and the work brings no test, so a reviewer has seen it.
    assert_eq!(s.starts(), 2);
    assert_mentions(&s.prompt(2), "Write a one");
    assert_mentions(&github.world().pulls[0]["body"], "Closes #101");
    assert_omits(&git(&s, "-C ../remote log --format=%s loopctl/job-issue-101"), "#7");
}

#[test]
fn what_an_issues_job_cannot_have_is_refused() {
    let s = Sandbox::new();
    s.git_init();
    for (keys, words) in [
        ("issue = 1\nissues.label = 'a'", "not both"),
        ("issues.max_open = 0", "between 1 and"),
        ("issue = 1\ngit.pull_request = false", "ends in a pull request"),
        ("issue = 1\nstanding = true", "`standing`"),
        ("git.pull_request = 'merged'", "until_merged"),
    ] {
        s.job(keys);
        s.loopctl("validate").exits(REFUSED).says(words);
    }
}
