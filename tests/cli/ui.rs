//! The pages and their JSON, over plain HTTP. tests/browser has what needs a browser.

use std::io::{Read, Write};
use std::net::TcpStream;

use crate::support::*;

const ANY_PORT: &str = "--listen 127.0.0.1:0";

pub struct Site {
    process: Process,
    pub address: String,
}

impl Site {
    pub fn start(s: &Sandbox, command: &str) -> Self {
        let process = s.spawn(&format!("{command} {ANY_PORT}"));
        let address = wait_for("the address", || {
            Some(process.stderr().split_once("listening on http://")?.1.split_once('\n')?.0.to_owned())
        });
        Self { process, address }
    }

    #[track_caller]
    pub fn page(&self, path: &str, status: u16) -> String {
        let (found, body) = get(&self.address, path);
        assert_eq!(found, status, "{path}: {body}");
        body.replace("&#x2f;", "/")
    }

    pub fn json(&self, path: &str, status: u16) -> Value {
        serde_json::from_str(&self.page(path, status)).unwrap()
    }

    /// The whole response, headers included.
    fn send(&self, request: &str, header: &str) -> String {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        write!(stream, "{request} HTTP/1.0\r\n{header}\r\n\r\n").unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        response
    }

    pub fn status(&self, request: &str, header: &str) -> u16 {
        self.send(request, header).split(' ').nth(1).unwrap().parse().unwrap()
    }
}

/// The job is done by its second attempt.
fn finish_job(s: &Sandbox) {
    s.job("stop = { glob = '*.part', at_least = 2 }");
    s.agent(r#"touch "$N.part"; echo "wrote part $N""#);
    s.loopctl("run").exits(DONE);
}

/// The text that follows each `marker`, up to the next quote.
fn each_after<'a>(page: &'a str, marker: &str) -> Vec<&'a str> {
    page.split(marker).skip(1).map(|rest| rest.split('"').next().unwrap()).collect()
}

on_both_ledgers!(the_api_gives_the_json_of_status);
fn the_api_gives_the_json_of_status(s: Sandbox) {
    finish_job(&s);
    let site = Site::start(&s, "ui");
    assert_eq!(site.json("/api/jobs/job", 200), s.status());
    assert_eq!(site.json("/api/jobs", 200), s.loopctl("status --json").json());
    site.process.signal(Signal::SIGINT);
    site.process.wait().exits(0);
}

on_both_ledgers!(an_attempt_shows_its_prompt_checks_and_output);
fn an_attempt_shows_its_prompt_checks_and_output(s: Sandbox) {
    finish_job(&s);
    let page = Site::start(&s, "ui").page("/jobs/job/attempts/1", 200);
    let (before, after) = page.split_once("Check after").unwrap();
    ["wrote part 1", "<dd>0 files"].iter().for_each(|words| assert_mentions(before, words));
    ["<dd>1 file", "Do the work."].iter().for_each(|words| assert_mentions(after, words));
    assert_eq!(each_after(&page, r#"rel="next" href=""#), ["/jobs/job/attempts/2"]);
}

#[test]
fn on_another_host_the_output_is_the_tail_in_the_ledger() {
    let mut s = Sandbox::on_postgres();
    finish_job(&s);
    s.set_env("LOOPCTL_STATE_DIR", "elsewhere");
    let page = Site::start(&s, "ui").page("/jobs/job/attempts/2", 200);
    ["wrote part 2", "The log is not on this host"].iter().for_each(|words| assert_mentions(&page, words));
}

#[test]
fn a_long_output_shows_its_end_and_says_what_is_left_out() {
    let s = Sandbox::new();
    s.job("");
    s.agent(r"echo first-line; seq 200000; printf '\033[31mlast\377line\n'; touch DONE");
    s.loopctl("run").exits(DONE);
    let page = Site::start(&s, "ui").page("/jobs/job/attempts/1", 200);
    ["200000\nlast\u{fffd}line", "bytes are left out"].iter().for_each(|words| assert_mentions(&page, words));
    assert_omits(&page, "first-line");
    assert!(page.len() < 200_000);
}

#[test]
fn serve_has_the_same_pages() {
    let s = Sandbox::new();
    s.job("");
    s.agent("touch DONE");
    let site = Site::start(&s, "serve");
    s.wait_for_state("job", "done");
    assert_mentions(&site.page("/jobs/job", 200), "<title>job is done");
}

#[test]
fn the_fleet_is_paged_with_those_that_need_a_person_first() {
    let s = Sandbox::new();
    (10..70).for_each(|n| s.job_at(&format!("j{n}.toml"), "schedule = '0 3 1 1 *'"));
    s.job_at("zulu.toml", "");
    s.agent("exit 77");
    s.loopctl("tick .").exits(0);
    let site = Site::start(&s, "ui");
    let names = |path| each_after(&site.page(path, 200), r#"<tr id="/jobs/"#).join(" ");
    let numbered = |range: std::ops::Range<u32>| range.map(|n| format!("j{n}")).collect::<Vec<_>>().join(" ");
    assert_eq!(names("/"), format!("zulu {}", numbered(10..59)));
    assert_eq!(names("/?page=2"), numbered(59..70));
    assert_eq!(names("/?page=99"), numbered(59..70));
    assert_eq!(names("/?state=blocked"), "zulu");
    assert_eq!(names("/?q=J2"), numbered(20..30));
    let first = site.page("/", 200);
    ["1 job needs you", "loopctl answer zulu retry", r#"href="/?page=2""#]
        .iter()
        .for_each(|it| assert_mentions(&first, it));
}

#[test]
fn attempts_are_paged_by_number() {
    let s = Sandbox::new();
    s.job("limits.max_iterations = 53\nagent.command = 'true'");
    s.loopctl("run").exits(EXHAUSTED);
    let site = Site::start(&s, "ui");
    let (newest, oldest) = (site.page("/jobs/job", 200), site.page("/jobs/job?before=4", 200));
    assert_eq!(each_after(&newest, r#"<tr id="attempts-"#), (4..=53).rev().map(|n| n.to_string()).collect::<Vec<_>>());
    assert_eq!(each_after(&newest, r#"rel="next" href=""#), ["/jobs/job?before=4#attempts"]);
    assert_eq!(each_after(&oldest, r#"<tr id="attempts-"#), ["3", "2", "1"]);
    assert_eq!(each_after(&oldest, r#"rel="prev" href=""#), ["/jobs/job#attempts"]);
    assert_omits(&oldest, r#"rel="next""#);
}

on_both_ledgers!(what_does_not_exist_is_a_helpful_404);
fn what_does_not_exist_is_a_helpful_404(s: Sandbox) {
    finish_job(&s);
    let site = Site::start(&s, "ui");
    assert_mentions(&site.page("/jobs/jobb", 404), r#"<a href="/jobs/job">"#);
    assert_mentions(&site.json("/api/jobs/jobb", 404)["error"], "did you mean job?");
    assert_mentions(&site.page("/jobs/job/attempts/9", 404), "its latest attempt is 2");
    assert_mentions(&site.page("/jobs/%3Cb%3E", 404), "&lt;b&gt;");
    for path in ["/nope", "/jobs/%00", "/jobs/%ff", "/jobs/loop.toml", "/jobs/job/attempts/-1", "/jobs/job/reviews/1"] {
        assert_mentions(&site.page(path, 404), "All jobs");
    }
    assert_mentions(&site.page("/?page=x", 400), "cannot be read");
    site.page("/jobs/job?before=4294967295", 200);
}

#[test]
fn the_pages_only_read_and_forbid_foreign_content() {
    let s = Sandbox::new();
    finish_job(&s);
    let site = Site::start(&s, "ui");
    for path in ["/", "/jobs/job", "/jobs/job/attempts/1", "/api/jobs", "/nope"] {
        let response = site.send(&format!("GET {path}"), "Host: localhost");
        assert_mentions(&response, "content-security-policy: default-src 'none'; script-src 'self';");
        assert_omits(&response, "unsafe-");
    }
    assert_eq!(site.status("POST /jobs/job", "Host: localhost"), 405);
}

#[test]
fn on_loopback_a_foreign_host_is_refused() {
    let s = Sandbox::new();
    let site = Site::start(&s, "ui");
    for request in ["GET /", "GET /api/jobs", "GET /metrics"] {
        assert_eq!(site.status(request, "Host: example.invalid"), 403);
        assert_eq!(site.status(request, "Host: localhost:8080"), 200);
    }
}

#[test]
fn a_token_guards_the_pages_but_not_health_or_metrics() {
    let mut s = Sandbox::new();
    s.set_env("LOOPCTL_UI_TOKEN", "open-sesame");
    let site = Site::start(&s, "ui");
    for request in ["GET /", "GET /api/jobs"] {
        assert_mentions(&site.send(request, "Host: localhost"), "www-authenticate: Basic");
        assert_eq!(site.status(request, "Authorization: Bearer open-sesam"), 401);
        assert_eq!(site.status(request, "Authorization: Basic !"), 401);
        assert_eq!(site.status(request, "Authorization: Bearer open-sesame"), 200);
        // me:open-sesame
        assert_eq!(site.status(request, "Authorization: Basic bWU6b3Blbi1zZXNhbWU="), 200);
    }
    site.page("/jobs/unknown", 401);
    ["/healthz", "/readyz", "/metrics"].iter().for_each(|path| drop(site.page(path, 200)));
    assert_omits(&site.process.stderr(), "sesame");
}

#[test]
fn off_loopback_ui_refuses_to_start_without_a_token() {
    // An address for documentation, which no machine has: were the refusal missing, nothing would be exposed.
    Sandbox::new().loopctl("ui --listen 192.0.2.1:0").exits(REFUSED).says("LOOPCTL_UI_TOKEN");
}

#[test]
fn a_port_that_is_taken_is_explained() {
    let s = Sandbox::new();
    let site = Site::start(&s, "ui");
    s.loopctl(&format!("ui --listen {}", site.address)).exits(FAILED).says("choose another --listen");
}

#[test]
fn an_unreachable_ledger_is_not_an_empty_fleet() {
    let (postgres, mut s) = (PrivatePostgres::start(), Sandbox::new());
    s.set_env("LOOPCTL_LEDGER", &postgres.url());
    let site = Site::start(&s, "ui");
    assert_mentions(&site.page("/", 200), "No jobs yet");
    postgres.crash();
    for path in ["/", "/jobs/job", "/jobs/job/attempts/1", "/api/jobs", "/api/jobs/job"] {
        assert_mentions(&site.page(path, 503), "The ledger is unreachable");
    }
    postgres.restart();
    wait_until("the pages to recover", || get(&site.address, "/").0 == 200);
}

#[test]
fn a_jobs_page_has_its_tasks_and_reviews() {
    let s = Sandbox::new();
    crate::report::run_plan(&s);
    let site = Site::start(&s, "ui");
    let page = site.page("/jobs/job", 200);
    ["Greet &lt;b&gt;all", "Too &lt;u&gt;curt.", "loopctl answer job retry"]
        .iter()
        .for_each(|it| assert_mentions(&page, it));
    assert_eq!(each_after(&page, r#"<tr id="reviews-"#), ["2", "1"]);
    let review = site.page("/jobs/job/reviews/1", 200);
    [">needs work</dd>", "Too &lt;u&gt;curt.", "logs job 1 --review"]
        .iter()
        .for_each(|it| assert_mentions(&review, it));
}

#[test]
fn a_long_plan_is_paged_and_its_approval_is_asked_for() {
    let s = Sandbox::new();
    s.write("PLAN.md", (1..=60).map(|n| format!("- [ ] Step {n}.\n")).collect::<String>());
    s.job("tasks = { plan = 'PLAN.md', verify = 'false', approve = true }");
    s.loopctl("tick").exits(0);
    let site = Site::start(&s, "ui");
    let (first, second) = (site.page("/jobs/job", 200), site.page("/jobs/job?tasks=2", 200));
    [">Step 50.", "/jobs/job?tasks=2#tasks", "loopctl answer job approve"]
        .iter()
        .for_each(|it| assert_mentions(&first, it));
    assert_omits(&first, ">Step 51.");
    [">Step 51.", "51 to 60 of 60"].iter().for_each(|it| assert_mentions(&second, it));
    assert_mentions(&site.page("/", 200), "waits for approval");
}

#[test]
fn the_fleet_shows_each_accounts_spend_against_its_cap() {
    let s = Sandbox::new();
    s.job("agent = { cli = 'claude', account = '<team>' }\nlimits.max_account_cost_per_day = 10");
    s.program("claude", "claude_ok 2.5");
    s.loopctl("tick").exits(0);

    let page = Site::start(&s, "ui").page("/", 200);

    for shown in ["&lt;team&gt;", "$2.50 of $10.00", "<meter value=\"0.25\""] {
        assert_mentions(&page, shown);
    }
}
