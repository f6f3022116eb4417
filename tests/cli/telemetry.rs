//! Traces and metrics, as a collector and a scraper receive them.

mod collector;

use std::collections::BTreeSet;

pub use self::collector::Collector;
use crate::support::*;

/// Two attempts: one is rate-limited, and the next reports its usage. The cap then pages.
pub fn overrun(s: &Sandbox) {
    s.job(
        r#"
        stop = { glob = "*.md", at_least = 3 }
        agent = { cli = "claude", model = "small" }
        limits = { max_iterations = 2, max_cost = 5, max_account_cost_per_day = 20 }
        backoff.steps = ["100ms"]
        "#,
    );
    s.program(
        "claude",
        r#"echo "${TRACEPARENT:-none}" >"$SCRATCH/traceparent.$N"
        [ "$N" != 1 ] || claude_error 529 overloaded "Overloaded"
        touch one.md; claude_ok 0.25 100 50 1000 10"#,
    );
}

fn traces_a_run(mut s: Sandbox, collector: &Collector) {
    collector.set_in(&mut s);
    overrun(&s);
    s.loopctl("run").exits(EXHAUSTED);

    let attempts = collector.spans("loopctl.attempt");
    assert_has(
        &json!(attempts),
        json!([
            {"failed": true, "loopctl.iteration": 1, "loopctl.outcome": "transient", "loopctl.backoff.seconds": 0.1},
            {
                "failed": false, "service.name": "loopctl", "loopctl.job": "job", "loopctl.iteration": 2,
                "loopctl.outcome": "ok", "loopctl.cost_usd": 0.25, "gen_ai.operation.name": "invoke_agent",
                "gen_ai.request.model": "small", "gen_ai.usage.input_tokens": 1110, "gen_ai.usage.output_tokens": 50,
                "gen_ai.usage.cache_read.input_tokens": 1000,
                "gen_ai.usage.cache_write.input_tokens": 10,
            },
        ]),
    );
    let last = &attempts[1];
    let text = |field: &str| last[field].as_str().unwrap();
    assert_eq!(s.scratch("traceparent.2").trim(), format!("00-{}-{}-01", text("trace"), text("id")));
    assert_ne!(attempts[0]["trace"], last["trace"], "each wake has a trace of its own");

    let wake = collector.spans("loopctl.wake").pop().unwrap();
    let root = json!({"trace": last["trace"], "id": last["parent"], "parent": "", "loopctl.state": "exhausted"});
    assert_has(&wake, root);
    let check = collector.spans("loopctl.check").pop().unwrap();
    assert_has(
        &check,
        json!({"parent": wake["id"], "loopctl.verdict": "unmet", "loopctl.value": 1, "loopctl.target": 3}),
    );
    assert_mentions(&check["loopctl.looked_for"], "*.md");
    let page = json!({"trace": wake["trace"], "parent": wake["id"], "loopctl.page.event": "exhausted", "loopctl.page.delivered": true});
    assert_has(&json!(collector.spans("loopctl.page")), json!([page]));

    let names: BTreeSet<_> = column(&json!(collector.spans("")), "name").into_iter().collect();
    assert_eq!(Vec::from_iter(names), ["loopctl.attempt", "loopctl.check", "loopctl.page", "loopctl.wake"]);
    assert_eq!(collector.series()[r#"loopctl_job_spend_usd_total{loopctl_job="job"}"#], 0.25);
}

#[test]
fn a_wake_is_a_trace_over_http() {
    traces_a_run(Sandbox::new(), &Collector::http());
}

#[test]
fn a_wake_is_a_trace_over_grpc() {
    traces_a_run(Sandbox::on_postgres(), &Collector::grpc());
}

#[test]
fn each_tick_pushes_the_totals_of_the_ledger_even_when_nothing_is_due() {
    let (mut s, collector) = (Sandbox::new(), Collector::http());
    s.job("schedule = 'every 1h'");
    s.agent("");
    s.loopctl("tick").exits(0);
    collector.set_in(&mut s);
    s.set_env("OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE", "delta");
    s.loopctl("tick").exits(0).says("not due");

    assert_eq!(collector.series()[r#"loopctl_job_attempts_total{loopctl_job="job"}"#], 1.0);
    assert!(!collector.series().contains_key(r#"loopctl_job_spend_usd_total{loopctl_job="job"}"#), "unknown is not 0");
}

#[test]
fn a_daemon_pushes_what_it_serves_to_a_scraper() {
    let (mut s, collector) = (Sandbox::new(), Collector::http());
    collector.set_in(&mut s);
    s.set_env("OTEL_METRIC_EXPORT_INTERVAL", "50");
    overrun(&s);
    let address = format!("127.0.0.1:{}", closed_port());
    let _serve = s.spawn(&format!("serve --listen {address}"));
    s.wait_for_status("job", "have paged", |job| job["state"] == "exhausted" && job["pages_pending"] == 0);

    let (status, text) = get(&address, "/metrics");
    assert_eq!(status, 200);
    let lines = text.lines().filter(|line| !line.starts_with('#') && !line.starts_with("loopctl_read_timestamp"));
    let scraped: Vec<_> = lines.map(|line| line.rsplit_once(' ').unwrap()).collect();
    for expected in [
        (r#"loopctl_jobs{state="exhausted"}"#, "1"),
        (r#"loopctl_job_state{loopctl_job="job",state="active"}"#, "0"),
        (r#"loopctl_job_iterations{loopctl_job="job"}"#, "2"),
        (r#"loopctl_job_value{loopctl_job="job"}"#, "1"),
        (r#"loopctl_job_target{loopctl_job="job"}"#, "3"),
        (r#"loopctl_job_tokens_total{loopctl_job="job",kind="cache_read"}"#, "1000"),
    ] {
        assert!(scraped.contains(&expected), "no {expected:?} in\n{text}");
    }
    wait_until("the same series to be pushed", || {
        let pushed = collector.series();
        scraped.iter().all(|(series, value)| pushed.get(*series) == value.parse().ok().as_ref())
    });
}

#[test]
fn a_fleet_beyond_the_sdks_default_limit_keeps_every_series() {
    let (mut s, collector) = (Sandbox::new(), Collector::http());
    collector.set_in(&mut s);
    (0..300).for_each(|job| s.job_at(&format!("{job}.toml"), "schedule = '@yearly'"));
    s.set_env("OTEL_METRIC_EXPORT_INTERVAL", "500");
    let _serve = s.spawn("serve .");

    let is_state = |series: &String| series.starts_with("loopctl_job_state{loopctl_job");
    wait_until("seven states of each job", || collector.series().into_keys().filter(is_state).count() == 2100);
}

#[test]
fn the_standard_switches_are_obeyed() {
    for (switch, traces, metrics) in [
        ("OTEL_SDK_DISABLED=true", false, false),
        ("OTEL_EXPORTER_OTLP_ENDPOINT=", false, false),
        ("OTEL_TRACES_EXPORTER=none", false, true),
        ("OTEL_METRICS_EXPORTER=none", true, false),
    ] {
        let (mut s, collector) = (Sandbox::new(), Collector::http());
        collector.set_in(&mut s);
        overrun(&s);
        s.spawn_under(&format!("env {switch}"), "tick").wait().exits(0);

        assert_eq!((!collector.spans("").is_empty(), !collector.series().is_empty()), (traces, metrics), "{switch}");
        assert_eq!(s.scratch("traceparent.1").trim() != "none", traces, "{switch}");
    }
}

#[test]
fn headers_and_compression_are_taken_from_the_environment() {
    let (mut s, server) = (Sandbox::new(), Server::start());
    s.set_env("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", &format!("{}/own/path", server.url));
    s.set_env("OTEL_EXPORTER_OTLP_HEADERS", "x-tenant=blue");
    s.set_env("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip");
    overrun(&s);
    s.loopctl("tick").exits(0);

    let requests = server.requests();
    assert!(!requests.is_empty());
    for request in requests {
        let sent = (request.path.as_str(), request.header("x-tenant"), request.header("content-encoding"));
        assert_eq!(sent, ("/own/path", Some("blue"), Some("gzip")));
    }
}

#[test]
fn a_silent_collector_is_given_up_on() {
    let (mut s, server) = (Sandbox::new(), Server::start());
    server.never_reply();
    s.set_env("OTEL_EXPORTER_OTLP_ENDPOINT", &server.url);
    // An hour, so that only loopctl's own limit lets the tick end.
    s.set_env("OTEL_EXPORTER_OTLP_TIMEOUT", "3600000");
    overrun(&s);

    s.loopctl("tick").exits(0).says("the collector did not answer in time");
    assert_eq!(s.starts(), 1);
}

#[test]
fn lost_spans_are_logged_without_the_collectors_address() {
    let (mut s, server) = (Sandbox::new(), Server::start());
    server.reply(401, "");
    s.set_env("OTEL_EXPORTER_OTLP_ENDPOINT", &format!("{}/hunter2", server.url));
    overrun(&s);

    assert_omits(&s.loopctl("tick").exits(0).says("spans: ").says("could not export the metrics"), "hunter2");
}

#[test]
fn a_mistaken_setting_stops_no_job() {
    let mut s = Sandbox::new();
    Collector::http().set_in(&mut s);
    s.set_env("OTEL_EXPORTER_OTLP_PROTOCOL", "thrift");
    overrun(&s);

    s.loopctl("tick").exits(0).says("traces are not exported").says("use http/protobuf or grpc");
    assert_eq!(s.starts(), 1);
}

#[test]
fn a_daemon_without_its_ledger_is_alive_but_not_ready() {
    let (mut s, postgres) = (Sandbox::new(), PrivatePostgres::start());
    s.set_env("LOOPCTL_LEDGER", &postgres.url());
    s.job("schedule = '@yearly'");
    let address = format!("127.0.0.1:{}", closed_port());
    let serve = s.spawn(&format!("serve --listen {address}"));
    serve.wait_for_log("serving");
    let statuses = || ["/healthz", "/readyz", "/metrics"].map(|path| get(&address, path).0);
    wait_until("all to be well", || statuses() == [200, 200, 200]);

    postgres.crash();
    assert_eq!(statuses(), [200, 503, 503]);
    postgres.restart();
    wait_until("all to be well again", || statuses() == [200, 200, 200]);
}
