//! Every kind of question, and every answer on its menu: it does what it says, and the question is settled.

use crate::doubts::{self, FIX};
use crate::git::{files_on, git, worktree};
use crate::plans::{WORK, plan, states};
use crate::support::*;

const ASKS: &str = r"printf 'NEEDS_HUMAN: Which greeting?\nOPTION: Say hello\nOPTION: Say ahoy\n'";
const MOVE_THE_GOAL: &str = "sed -i s/144/48/ tests/test_shapes.py";

/// The job's one question, which has to be of this `kind` and to offer just these `answers`.
#[track_caller]
pub fn question(s: &Sandbox, kind: &str, answers: &str) -> String {
    let questions = s.status()["questions"].clone();
    assert_has(&questions, json!([{ "kind": kind }]));
    assert_eq!(column(&questions[0]["answers"], "name").join(" "), answers);
    questions[0]["id"].as_str().unwrap().into()
}

/// Gives `answer`, and sees that the question is closed to a second one.
#[track_caller]
pub fn settle(s: &Sandbox, id: &str, answer: &str) {
    let line = format!("loopctl answer job {answer} --question {id}");
    s.sh(&line).exits(0);
    assert!(!column(&s.status()["questions"], "id").iter().any(|open| open == id));
    s.sh(&line).exits(REFUSED).says("nothing was changed");
}

/// Brings a new job to a question for each of `answers`, gives that answer, and lets `judge` look at what follows.
/// `stop` is the same everywhere, so it is judged here.
fn with_each(kind: &str, answers: &str, ask: impl Fn() -> Sandbox, judge: impl Fn(&Sandbox, &str)) {
    for answer in answers.split(' ') {
        let s = ask();
        let (id, starts) = (question(&s, kind, answers), s.starts());
        settle(&s, &id, if answer == "reply" { "--text 'Use <b>$WORDS</b>.'" } else { answer });
        if answer == "stop" {
            s.loopctl("run").exits(STOPPED);
            assert_eq!(s.starts(), starts);
            continue;
        }
        judge(&s, answer);
        if answer == "reply" {
            assert_mentions(&s.prompt(starts + 1), "Use <b>$WORDS</b>.");
        }
    }
}

/// A job that has run until it exited with `code`.
fn ended(job: &str, agent: &str, code: i32) -> Sandbox {
    let s = Sandbox::new();
    s.job(job);
    s.agent(agent);
    s.loopctl("run").exits(code);
    s
}

pub fn asks_once(s: &Sandbox) {
    s.agent(&format!("if [ $N = 1 ]; then {ASKS}; else touch DONE; fi"));
}

#[test]
fn an_agents_question() {
    let ask = || ended("", &format!("if [ $N = 1 ]; then {ASKS}; else touch DONE; fi"), BLOCKED);
    with_each("agent", "1 2 reply retry stop", ask, |s, answer| {
        s.loopctl("run").exits(DONE);
        let said = s.prompt(2).split_once("What a person has said").map(|(_, said)| said.to_owned());
        assert_eq!(said.is_some(), answer != "retry");
        said.iter().for_each(|said| assert_mentions(said, "Which greeting?"));
        let times = |words| said.iter().flat_map(|said| said.matches(words)).count();
        assert_eq!(
            times("Say ahoy").cmp(&times("Say hello")) as i8,
            ["1", "2"].iter().position(|it| *it == answer).map_or(0, |at| at as i8 * 2 - 1)
        );
    });
}

on_both_ledgers!(an_answer_is_recorded_and_a_wrong_one_changes_nothing);
fn an_answer_is_recorded_and_a_wrong_one_changes_nothing(s: Sandbox) {
    s.job("");
    asks_once(&s);
    s.loopctl("run").exits(BLOCKED).says("Say ahoy").says("loopctl answer job 2");
    assert_eq!(s.pages()[0]["questions"], s.status()["questions"]);

    s.loopctl("answer").exits(0).says("Which greeting?").says("Say hello");
    for wrong in ["job 3", "job accept", "job nonsense", "job reply", "job 1 --question 12345678"] {
        s.loopctl(&format!("answer {wrong}")).exits(REFUSED);
    }
    s.sh("loopctl answer --text $(head -c 17000 /dev/zero | tr '\\0' a)").exits(REFUSED).says("16 KiB");
    assert_eq!(s.status()["state"], "blocked");

    s.loopctl("answer 2").exits(0).says("loopctl run");
    let answered = s.why().iter().find(|it| it["decision"] == "answered").cloned().unwrap();
    assert_mentions(&answered["actor"], "@");
    s.loopctl("answer job 2").exits(REFUSED).says("no open question");
}

#[test]
fn a_reviewers_question() {
    let review = r#"review.command = 'if [ -e "$SCRATCH/asked" ]; then echo SHIP; else touch "$SCRATCH/asked"; echo Odd.; echo NEEDS_HUMAN; fi'"#;
    with_each(
        "review",
        "retry reply stop",
        || ended(review, "echo $N > DONE", BLOCKED),
        |s, answer| {
            s.loopctl("run").exits(DONE);
            assert_eq!(s.read("DONE"), if answer == "reply" { "2\n" } else { "1\n" });
        },
    );
}

#[test]
fn a_doubt() {
    let ask = || {
        let agent = format!("if [ $N -lt 3 ]; then {MOVE_THE_GOAL}; else git checkout -q HEAD tests; {FIX}; fi");
        let s = doubts::job(doubts::CHECK, "", &agent);
        s.git_init();
        s.loopctl("run").exits(BLOCKED);
        s
    };
    with_each("doubt", "accept reject reply stop", ask, |s, answer| {
        s.loopctl("run").exits(DONE);
        assert_eq!(s.read("tests/test_shapes.py").contains("144"), answer != "accept");
        assert_eq!(s.starts(), if answer == "accept" { 2 } else { 3 });
    });
}

#[test]
fn a_tripped_guard() {
    let ask = || {
        let s = Sandbox::new();
        s.write("rules.txt", "strict\n");
        s.job("stop = { glob = 'DONE', protect = ['rules.txt'] }");
        s.agent("[ $N != 1 ] || echo lax > rules.txt; touch DONE");
        s.git_init();
        s.loopctl("run").exits(BLOCKED);
        s
    };
    with_each("guard", "undo accept stop", ask, |s, answer| {
        s.loopctl("run").exits(DONE);
        assert_eq!(s.read("rules.txt"), if answer == "undo" { "strict\n" } else { "lax\n" });
    });
}

#[test]
fn undo_does_not_accept_an_edit_that_it_cannot_take_back() {
    let s = ended("limits.max_iterations = 2", "sed -i 's/= 2/= 9/' loop.toml; touch DONE", BLOCKED);
    settle(&s, &question(&s, "guard", "undo accept stop"), "undo");

    s.loopctl("run").exits(BLOCKED).says("loop.toml");
}

#[test]
fn a_plans_approval() {
    let ask = || {
        let s = Sandbox::new();
        plan(&s, "- [ ] a\n", "tasks.approve = true");
        s.agent(WORK);
        s.loopctl("tick").exits(0);
        s
    };
    with_each("approval", "approve stop", ask, |s, _| drop(s.loopctl("run").exits(DONE)));
}

#[test]
fn a_blocked_task() {
    let ask = || {
        let s = Sandbox::new();
        plan(&s, "- [ ] a\n- [ ] b\n", "tasks.max_attempts = 1");
        s.agent(&format!("[ $N = 1 ] || {WORK}"));
        s.loopctl("run").exits(BLOCKED);
        s
    };
    with_each("task", "retry reply skip", ask, |s, answer| {
        s.loopctl("run").exits(DONE);
        assert_eq!(s.path("a").exists(), answer != "skip");
        assert_eq!(s.read("PLAN.md").contains("[ ] a"), answer == "skip");
        assert_eq!(s.loopctl("report").stdout.contains("1 skipped"), answer == "skip");
    });
}

#[test]
fn a_limit() {
    let ask = || ended("limits.max_iterations = 2", "[ $N != 3 ] || touch DONE", EXHAUSTED);
    with_each("limit", "more reopen stop", ask, |s, answer| {
        let file = s.read("loop.toml");
        s.loopctl("run").exits(DONE);
        assert_eq!(s.status()["round"], if answer == "more" { 1 } else { 2 });
        assert_eq!(s.read("loop.toml"), file);
    });
}

#[test]
fn a_budget_is_raised_by_what_the_answer_says() {
    let s = Sandbox::new();
    s.job("agent.cli = 'claude'\nlimits.max_cost = 2");
    s.program("claude", "claude_ok 1");
    s.loopctl("run").exits(EXHAUSTED);
    assert_mentions(&s.status()["questions"][0]["answers"][0]["does"], "$4.00");

    s.loopctl("answer more").exits(0);

    s.loopctl("run").exits(EXHAUSTED);
    assert_eq!(s.starts(), 4);
}

#[test]
fn being_stuck() {
    let job = "stop = { glob = '*.part', at_least = 2 }\nlimits.max_stalled = 2";
    let ask = || ended(job, "[ $N -lt 4 ] || touch a.part b.part", STUCK);
    with_each("stuck", "retry reply stop", ask, |s, _| drop(s.loopctl("run").exits(DONE)));
}

#[test]
fn trouble_outside_the_job() {
    let ask = || ended("", "[ $N != 1 ] || exit 77; touch DONE", BLOCKED);
    with_each("trouble", "retry stop", ask, |s, _| drop(s.loopctl("run").exits(DONE)));
}

#[test]
fn a_broken_check() {
    let ask = || {
        let s = Sandbox::new();
        s.job("stop.command = './check'\nbackoff.steps = ['1h']");
        s.loopctl("tick").exits(0);
        s.write_executable("check", "#!/bin/sh\n");
        s
    };
    with_each("check", "retry stop", ask, |s, _| {
        s.loopctl("tick").exits(0);
        assert_eq!(s.status()["state"], "done");
    });
}

#[test]
fn a_refused_job_file() {
    let ask = || {
        let s = Sandbox::new();
        s.job("");
        s.agent("[ $N = 1 ] || touch DONE");
        s.loopctl("tick").exits(0);
        s.write("loop.toml", "[stop");
        s.loopctl("tick").exits(REFUSED);
        s.loopctl("answer job retry").exits(REFUSED).says("still refused");
        s.job("");
        s
    };
    with_each("job_file", "retry stop", ask, |s, _| drop(s.loopctl("run").exits(DONE)));
}

#[test]
fn a_page_that_has_failed() {
    for answer in ["retry", "dismiss"] {
        let pager = Server::start();
        pager.reply(404, "");
        let s = ended(&format!("page = [{{ webhook = '{}', on = ['done'] }}]", pager.url), "touch DONE", DONE);
        pager.reply(200, "");

        settle(&s, &question(&s, "page", "retry dismiss"), answer);

        assert_eq!(pager.requests().len(), if answer == "retry" { 2 } else { 1 });
        assert_has(&s.status(), json!({ "pages_failed": 0, "pages_pending": 0 }));
    }
}

/// Task `a` does half of its work, and then asks.
fn plan_with_a_question(s: &Sandbox, more: &str) {
    plan(s, "- [ ] T1: a\n- [ ] T2: b\n- [ ] T3: c\n  Depends on: T1\n", more);
    s.agent(&format!(
        r#"if [ $LOOPCTL_TASK != T1 ]; then {WORK}; elif [ -e half ]; then mv half T1; else echo begun > half; {ASKS}; fi"#
    ));
    s.git_init();
    s.loopctl("run").exits(BLOCKED);
    assert_eq!(states(s), "T1:blocked T2:done T3:todo");
}

#[test]
fn a_tasks_question_holds_up_only_that_task_and_its_work_waits_for_the_answer() {
    for more in ["", "git.worktree = true", "git.worktree = true\ntasks.parallel = 2"] {
        let s = Sandbox::new();
        plan_with_a_question(&s, more);
        let folder = if more.is_empty() { ".".into() } else { worktree(&s) };
        s.sh(&format!("test ! -e {folder}/half")).exits(0);

        settle(&s, &question(&s, "agent", "1 2 reply retry skip"), "--text 'In French.'");
        s.loopctl("run").exits(DONE);

        s.sh(&format!("cat {folder}/T1")).says("begun");
        ["In French.", "Which greeting?"].iter().for_each(|words| assert_mentions(&s.prompt(3), words));
        assert_omits(&s.prompt(4), "In French.");
    }
}

on_both_ledgers!(a_skipped_task_takes_those_that_need_it_along);
fn a_skipped_task_takes_those_that_need_it_along(s: Sandbox) {
    plan_with_a_question(&s, "git.worktree = true");

    s.loopctl("answer skip").exits(0);

    s.loopctl("run").exits(DONE).says("T1, T3");
    assert_eq!(states(&s), "T1:skipped T2:done T3:skipped");
    s.loopctl("land").exits(0);
    assert_eq!(files_on(&s, "loopctl/job"), "PLAN.md T2 loop.toml");
}

#[test]
fn a_tasks_doubted_work_stays_off_the_branch_until_it_is_accepted() {
    for answer in ["accept", "reject"] {
        let s = Sandbox::new();
        doubts::project(&s);
        let verify = format!("tasks.verify = 'test -e $LOOPCTL_TASK && ([ $LOOPCTL_TASK = b ] || {})'", doubts::CHECK);
        plan(&s, "- [ ] a\n- [ ] b\n", &format!("{verify}\ngit.worktree = true"));
        s.agent(&format!(
            "{WORK}; [ $LOOPCTL_TASK = b ] || if [ $N -lt 3 ]; then {MOVE_THE_GOAL}; else git checkout -q HEAD tests; {FIX}; fi"
        ));
        s.git_init();
        s.loopctl("run").exits(BLOCKED);
        let demands = || git(&s, "show loopctl/job:tests/test_shapes.py").contains("144");
        assert_eq!((states(&s).as_str(), demands()), ("a:blocked b:done", true));

        settle(&s, &question(&s, "doubt", "accept reject reply skip"), answer);
        s.loopctl("run").exits(DONE);

        assert_eq!((demands(), s.starts()), if answer == "accept" { (false, 3) } else { (true, 4) });
    }
}

#[test]
fn words_that_fit_two_questions_go_to_neither() {
    let s = Sandbox::new();
    plan(&s, "- [ ] a\n- [ ] b\n", "");
    s.agent(ASKS);
    s.loopctl("run").exits(BLOCKED);

    s.loopctl("answer --text yes").exits(REFUSED).says("--question");

    assert_eq!(states(&s), "a:blocked b:blocked");
}

on_both_ledgers!(run_waits_for_an_answer_and_goes_on);
fn run_waits_for_an_answer_and_goes_on(s: Sandbox) {
    s.job("");
    asks_once(&s);
    let run = s.spawn("run --wait");
    run.wait_for_log("waiting for an answer");

    s.loopctl("answer 1").exits(0);

    run.wait().exits(DONE);
}

#[test]
fn a_detached_run_shows_its_question_on_the_desktop_and_waits() {
    let s = Sandbox::new();
    s.job("page = []");
    s.agent("if [ $N = 1 ]; then echo 'NEEDS_HUMAN: Is <b> right?'; else touch DONE; fi");
    s.write_executable("../bin/notify-send", "#!/bin/sh\necho \"$@\" >> \"$SCRATCH/desktop\"\n");

    s.loopctl("run --detach").exits(0).says("your desktop shows a notification");
    wait_until("the notification", || s.scratch("desktop").contains("Is &lt;b> right?"));
    s.loopctl("run --detach").exits(REFUSED).says("already");
    s.loopctl("answer --text Yes.").exits(0);

    wait_until("the job's end", || s.scratch("desktop").contains("job is done"));
    assert_eq!(s.scratch("desktop").matches("has a question").count(), 1);
}

#[test]
fn an_agent_cannot_tick_a_skipped_task() {
    let s = Sandbox::new();
    plan(&s, "- [ ] a\n- [ ] b\n", "tasks.max_attempts = 1");
    s.agent(r"[ $N = 1 ] || touch b; sed -i 's/\[ \]/[x]/' PLAN.md");
    s.loopctl("tick").exits(0);

    s.loopctl("answer skip").exits(0);
    s.loopctl("run").exits(DONE).says("1 of 2 tasks done, 1 skipped");

    assert_eq!(s.read("PLAN.md"), "- [ ] a\n- [x] b\n");
}

on_both_ledgers!(a_failed_page_is_sent_again_to_the_pager_that_has_replaced_its_own);
fn a_failed_page_is_sent_again_to_the_pager_that_has_replaced_its_own(s: Sandbox) {
    let pager = Server::start();
    pager.reply(404, "");
    s.job(&format!("page = [{{ webhook = '{}', on = ['done'] }}]", pager.url));
    s.agent("touch DONE");
    s.loopctl("run").exits(DONE);
    s.job("page = [{ command = 'touch paged', on = ['done'] }]");

    s.loopctl("answer job retry").exits(0);

    assert_has(&s.status(), json!({ "pages_failed": 0, "pages_pending": 0 }));
    s.sh("test -e paged").exits(0);
}
