//! No job file makes loopctl panic, and every one that loads has a finite cap.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::build::build;
use super::document::Document;
use crate::model::schedule::Schedule;

const SAMPLE: &str = r#"name = "job"
schedule = "*/5 1-3 * jan MON-FRI"
timezone = "Europe/Berlin"
[stop]
all = [{ glob = "a/**/*.{md,txt}", min_words = 8, at_least = 2 }, { http = "http://127.0.0.1/", json = "/a", equals = "é" }]
protect = ["tests/**"]
[agent]
command = ["work", "now"]
timeout = "30 min"
fatal_patterns = ["a|b"]
[limits]
max_iterations = 3
[backoff]
steps = ["1s", "2h"]
[[page]]
webhook = "http://user:secret@127.0.0.1/"
on = ["done"]
[commands.greet]
run = ["echo", "{who}"]
args = { who = "[a-z]+" }
"#;

fn damaged() -> impl Strategy<Value = String> {
    let edit = (0..SAMPLE.chars().count(), 0..6_usize, r#"[-0-9a-zA-Zé"'\[\]{}.,*/=$ \n\\]{0,4}"#);
    prop::collection::vec(edit, 0..4).prop_map(|edits| {
        let mut text: Vec<_> = SAMPLE.chars().collect();
        for (at, removed, inserted) in edits {
            text.splice(at.min(text.len())..(at + removed).min(text.len()), inserted.chars());
        }
        text.into_iter().collect()
    })
}

fn crontab() -> impl Strategy<Value = String> {
    prop::collection::vec(r"(\*|[0-9]{1,2}(-[0-9]{1,2})?|mon|sun|feb)(/[0-9]{1,2})?(,[0-9])?|\*", 5)
        .prop_map(|fields| fields.join(" "))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_damaged_file_is_refused_with_a_cause_or_loads_with_a_cap(text in damaged()) {
        let folder = tempfile::tempdir().unwrap();
        let is_whole = text == SAMPLE;
        match build(&Document { file: Some(folder.path().join("job.toml")), text }, folder.path(), None) {
            Ok(job) => prop_assert!(job.settings.limits.max_iterations > 0),
            Err(error) => prop_assert!(!is_whole && !error.message.is_empty(), "{error}"),
        }
    }

    #[test]
    fn a_schedule_only_moves_forward(text in crontab(), start in 0..4_000_000_000_i64, zone in 0..chrono_tz::TZ_VARIANTS.len()) {
        if let Ok(schedule) = text.parse::<Schedule>() {
            let start = crate::model::Time::from_timestamp(start, 0).unwrap();
            prop_assert!(schedule.due_after(start, chrono_tz::TZ_VARIANTS[zone]) > start);
        }
    }
}
