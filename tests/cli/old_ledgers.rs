//! A ledger written by any release opens, whole, in this one. `tests/ledgers/record` makes the fixtures.

use std::path::{Path, PathBuf};

use crate::support::*;

fn formats() -> Vec<PathBuf> {
    let entries = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/ledgers").read_dir().unwrap();
    let formats: Vec<_> = entries.map(|entry| entry.unwrap().path()).filter(|path| path.is_dir()).collect();
    assert!(!formats.is_empty());
    formats
}

fn opens_whole(mut s: Sandbox, format: &Path, kind: &str) {
    let url = s.ledger_url().map_or_else(|| format!("sqlite://{}", s.path("old.db").display()), str::to_owned);
    s.set_env("LOOPCTL_LEDGER", &url);
    // A usage limit is shown only while it lasts, so its end is put off by a thousand years.
    let end_of_a_limit = regex::Regex::new(r#"("usage_limit",(?:"since":"[^"]*",)? ?"until": ?")2"#).unwrap();
    let read = |extension| {
        let recorded = std::fs::read_to_string(format.join(kind).with_extension(extension)).unwrap();
        end_of_a_limit.replace_all(&recorded, "${1}3").into_owned()
    };
    execute(&url, &read("sql"));

    let answers: serde_json::Map<String, Value> = serde_json::from_str(&read("json")).unwrap();
    for (command, mut answer) in answers {
        // Advice is worked out when it is shown, and no part of the ledger.
        answer.as_object_mut().map(|fields| fields.remove("advice"));
        assert_has(&s.loopctl(&format!("{command} --json")).exits(0).json(), answer);
    }

    // It can be written to as well, which reads the guard of the attempt that was left open.
    s.loopctl("stop crashed --lease 1s").exits(0);
    assert_has(&s.status_of("crashed"), json!({ "state": "stopped", "last_attempt": { "outcome": "lost" } }));
    s.loopctl("reopen spent").exits(0);
    assert_has(&s.status_of("spent"), json!({ "round": 2, "attempts": 0, "attempts_total": 3 }));
}

#[test]
fn every_sqlite_format_opens_whole() {
    formats().iter().for_each(|format| opens_whole(Sandbox::new(), format, "sqlite"));
}

#[test]
fn every_postgres_format_opens_whole() {
    formats().iter().for_each(|format| opens_whole(Sandbox::on_postgres(), format, "postgres"));
}

on_both_ledgers!(an_older_loopctl_that_is_still_running_cannot_write_its_record_back);
fn an_older_loopctl_that_is_still_running_cannot_write_its_record_back(s: Sandbox) {
    let new = if s.ledger_url().is_some() { Sandbox::on_postgres } else { Sandbox::new };
    formats().iter().for_each(|format| refuses_an_old_record(new(), format));
}

fn refuses_an_old_record(mut s: Sandbox, format: &Path) {
    let (kind, jobs) = if s.ledger_url().is_some() { ("postgres", "loopctl.jobs") } else { ("sqlite", "jobs") };
    let url = s.ledger_url().map_or_else(|| format!("sqlite://{}", s.path("old.db").display()), str::to_owned);
    s.set_env("LOOPCTL_LEDGER", &url);
    let dump = format.join(format!("{kind}.sql"));
    execute(&url, &std::fs::read_to_string(dump).unwrap());
    execute(&url, &format!("CREATE TABLE as_it_was AS SELECT name, record FROM {jobs}"));
    s.loopctl("status").exits(0);

    let write_back =
        format!("UPDATE {jobs} SET record = (SELECT record FROM as_it_was WHERE name = 'spent') WHERE name = 'spent'");
    let refusal = std::panic::catch_unwind(|| execute(&url, &write_back)).unwrap_err();

    assert_mentions(refusal.downcast_ref::<String>().unwrap(), "upgraded");
}

on_both_ledgers!(what_an_account_spent_before_the_upgrade_counts_toward_its_cap);
fn what_an_account_spent_before_the_upgrade_counts_toward_its_cap(mut s: Sandbox) {
    let (kind, table) =
        if s.ledger_url().is_some() { ("postgres", "loopctl.attempts") } else { ("sqlite", "attempts") };
    let url = s.ledger_url().map_or_else(|| format!("sqlite://{}", s.path("old.db").display()), str::to_owned);
    s.set_env("LOOPCTL_LEDGER", &url);
    let dump = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/ledgers/format-2/{kind}.sql"));
    execute(&url, &std::fs::read_to_string(dump).unwrap());
    // That job's two paid attempts are moved to today, and onto an account.
    let (now, on_an_account) = (chrono::Utc::now().to_rfc3339(), r#"'"account":null', '"account":"old"'"#);
    execute(
        &url,
        &format!(
            "UPDATE {table} SET ended_at = '{now}', detail = replace(detail, {on_an_account}) WHERE job = 'spent'"
        ),
    );
    s.job("agent.account = 'old'\nlimits.max_account_cost_per_day = 0.004");
    s.agent("true");

    s.loopctl("tick").exits(0);

    assert_eq!(s.starts(), 0);
    assert_has(&s.status(), json!({"agents_out": [{"cause": "account_cap"}]}));
}
