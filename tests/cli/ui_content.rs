//! What the pages say: who needs a person, what to type, and what each attempt and task did.

use std::io::Write;
use std::net::{TcpListener, TcpStream};

use crate::plans::plan;
use crate::support::*;
use crate::ui::Site;

on_both_ledgers!(only_jobs_that_a_person_can_help_are_said_to_need_one);
fn only_jobs_that_a_person_can_help_are_said_to_need_one(s: Sandbox) {
    plan(&s, "- [ ] a\n", "name = 'approve-me'\ntasks.approve = true");
    s.job_at("broken.toml", "stop.command = 'no-such-program'\nbackoff.steps = ['1h']");
    s.loopctl("tick loop.toml broken.toml").exits(0);
    (1..=3).for_each(|number| s.job_at(&format!("busy/{number}.toml"), "schedule = 'every 1s'"));
    s.agent("hang");
    let site = Site::start(&s, "serve busy --concurrency 1");
    let is_late =
        |job: &Value| job["queued"] == true && (chrono::Utc::now() - time(&job["next_wake"])).num_seconds() > 2;

    wait_until("two jobs to wait", || {
        site.json("/api/jobs", 200).as_array().unwrap().iter().filter(|job| is_late(job)).count() == 2
    });

    let fleet = site.page("/", 200);
    assert_mentions(&fleet, "<h1>2 jobs need you</h1>");
    assert_mentions(&fleet, "loopctl answer approve-me approve");
    assert_mentions(&fleet, "loopctl answer broken retry");
    drop(site);
    wait_until("them to be overdue", || !s.status_of("3")["overdue_since"].is_null());
}

#[test]
fn the_command_for_a_failed_page_names_the_ledger() {
    let (mut s, pager) = (Sandbox::new(), Server::start());
    s.set_env("LOOPCTL_LEDGER", &format!("sqlite://{}", s.path("../other.db").display()));
    pager.reply(404, "");
    s.job(&format!("page = [{{ webhook = '{}', on = ['done'] }}]", pager.url));
    s.agent("touch DONE");
    s.loopctl("run").exits(DONE);
    let site = Site::start(&s, "ui");

    for path in ["/", "/jobs/job"] {
        assert_mentions(
            &site.page(path, 200),
            &format!("answer job retry --ledger {}</code>", s.ledger_url().unwrap()),
        );
    }
}

fn plan_with_a_failed_attempt(s: &Sandbox) {
    plan(s, "- [ ] a\n", "git.worktree = true\ntasks.verify = 'test -e a || { echo a is missing; false; }'");
    s.agent("echo \"said $N\"; if [ $N = 1 ]; then echo '<b>' > first; else echo 2 > a; fi");
    s.git_init();
    s.loopctl("run").exits(DONE);
}

#[test]
fn an_attempt_and_a_task_show_their_diffs_and_what_verify_said() {
    let s = Sandbox::new();
    plan_with_a_failed_attempt(&s);
    let site = Site::start(&s, "ui");

    let (job, first, task) =
        (site.page("/jobs/job", 200), site.page("/jobs/job/attempts/1", 200), site.page("/jobs/job/tasks/a", 200));

    for words in ["verify failed", "verify passed", "href=\"/jobs/job/tasks/a\"", "Merge loopctl/job"] {
        assert_mentions(&job, words);
    }
    assert_mentions(first.split_once("id=\"verify\"").unwrap().1.split_once("</section>").unwrap().0, "a is missing");
    assert_mentions(&first, "<span class=\"added\">+&lt;b&gt;</span>");
    assert_omits(&first, "b/a<");
    assert_mentions(&task, "+++ b/a<");
    assert_mentions(&task, "+++ b/first<");
    site.page("/jobs/job/tasks/none", 404);
}

#[test]
fn on_another_host_the_pages_show_what_the_ledger_has() {
    let mut s = Sandbox::on_postgres();
    plan_with_a_failed_attempt(&s);
    s.sh("rm -rf .git ../home/state").exits(0);
    s.set_env("LOOPCTL_STATE_DIR", &s.path("../elsewhere").to_string_lossy());

    let page = Site::start(&s, "ui").page("/jobs/job/attempts/1", 200);

    for words in
        ["said 1", "The log is not on this host", "a is missing", "repository is not on this host", "${LOOPCTL_LEDGER"]
    {
        assert_mentions(&page, words);
    }
    assert_omits(&page, "postgres://");
}

#[test]
fn a_long_attempt_keeps_its_calls_and_shows_which_failed() {
    let s = Sandbox::new();
    s.job("agent.cli = 'claude'\nstop.command = 'echo 3 are red; false'\nlimits.max_iterations = 1");
    let refusal =
        r#"{"type":"user","message":{"content":[{"type":"tool_result","is_error":true,"content":"Denied"}]}}"#;
    let calls = r#"for n in $(seq 100); do claude_runs "cat $n" "$(printf %09000d $n)"; done"#;
    s.program("claude", &format!("{calls}; echo '{refusal}'; claude_ok"));
    s.loopctl("run").exits(EXHAUSTED);

    let page = Site::start(&s, "ui").page("/jobs/job/attempts/1", 200);

    assert_eq!(page.matches("<span class=\"call\">").count(), 100);
    assert_mentions(&page, "<span class=\"failure\">    Denied");
    assert_mentions(&page, "check's output\">\n3 are red");
}

#[test]
fn reviews_are_not_counted_as_attempts_and_prune_hides_no_caveat() {
    let s = Sandbox::new();
    s.job("agent.cli = 'claude'\nreview.command = 'echo SHIP'");
    s.program("claude", "[ $N = 1 ] && exit 1; touch DONE; claude_ok 1234");
    s.loopctl("run").exits(DONE);
    let site = Site::start(&s, "ui");
    assert_mentions(&site.page("/jobs/job", 200), "unknown for 1 attempt and 1 review");

    s.loopctl_at("+2d", "prune --older-than 1d").exits(0);

    for words in
        ["$1,234.00", "unknown for 1 attempt and 1 review", "Those before 2 were pruned", "the others were pruned"]
    {
        assert_mentions(&site.page("/jobs/job", 200), words);
    }
}

/// As nginx does by default, it puts the address of its upstream in `Host`.
fn reverse_proxy(upstream: String) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let lines = std::io::BufRead::lines(std::io::BufReader::new(&client)).map(Result::unwrap);
            let request = &lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>()[0];
            let mut server = TcpStream::connect(&upstream).unwrap();
            let forwarded =
                "X-Forwarded-Host: loopctl.example\r\nX-Forwarded-Proto: https\r\nAuthorization: Bearer open-sesame";
            write!(server, "{request}\r\nHost: {upstream}\r\n{forwarded}\r\n\r\n").unwrap();
            std::io::copy(&mut server, &mut client).unwrap();
        }
    });
    address
}

#[test]
fn behind_a_reverse_proxy_every_link_works_and_none_names_the_upstream() {
    let s = Sandbox::on_postgres();
    plan_with_a_failed_attempt(&s);
    let site = Site::start(&s, "ui --token open-sesame");
    let proxy = reverse_proxy(site.address.clone());

    let mut known = vec!["/".to_owned()];
    let mut visited = 0;
    while let Some(path) = known.get(visited).cloned() {
        let (status, page) = get(&proxy, &path);
        assert_eq!(status, 200, "{path}");
        assert_omits(&page, &site.address);
        for link in
            page.replace("&#x2f;", "/").split(" href=\"").skip(1).map(|rest| rest.split(['"', '#']).next().unwrap())
        {
            if !link.is_empty() && !known.iter().any(|path| path == link) {
                known.push(link.to_owned());
            }
        }
        visited += 1;
    }

    assert!(
        ["/jobs/job/attempts/2", "/jobs/job/tasks/a"].iter().all(|page| known.contains(&page.to_string())),
        "{known:?}"
    );
}
