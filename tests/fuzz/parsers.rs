//! Feeds arbitrary bytes to the parsers that loopctl wrote itself. The first byte picks one.
//! loopctl has no library, so its modules are compiled in from their files.

#![no_main]
#![allow(dead_code, unused_imports)]

#[path = "../../src/agent/mod.rs"]
mod agent;
#[path = "../../src/files/mod.rs"]
mod files;
#[path = "../../src/model/mod.rs"]
mod model;
#[path = "../../src/plan/mod.rs"]
mod plan;
#[path = "../../src/probe/test_counts/mod.rs"]
mod test_counts;
#[path = "../../src/probe/junit/report.rs"]
mod junit;
#[path = "../../src/decide/doubts/edits/mod.rs"]
mod edits;

/// Where `junit` looks for it.
mod probe {
    pub(crate) use crate::test_counts;
}

use chrono_tz::Tz;
use model::Time;
use model::agents::{Agent, Cli, Runner};
use model::command::{CommandLine, Ending, Stream};
use model::secrets::{Secrets, Template};
use model::plan::{Board, Task, TaskState};
use strum::VariantNames;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some((&choice, bytes)) = data.split_first() else { return };
    let text = String::from_utf8_lossy(bytes);
    match choice % 18 {
        0 => schedule(&text),
        1 => plan(&text, "md"),
        2 => plan(&text, "json"),
        3 => counts(bytes),
        4 => small_texts(&text),
        16 => _ = junit::count(&text),
        17 => doubts(&text),
        other => transcript(usize::from(other) - 5, bytes),
    }
});

fn now() -> Time {
    Time::from_timestamp(1_792_888_200, 0).unwrap()
}

fn schedule(text: &str) {
    if let Ok(schedule) = text.parse::<model::schedule::Schedule>() {
        assert!(schedule.due_after(now(), Tz::Europe__Berlin) > now());
    }
}

fn counts(bytes: &[u8]) {
    let mut counter = test_counts::Counter::default();
    for (index, block) in bytes.split(|byte| *byte == 0).enumerate() {
        counter.feed([Stream::Stdout, Stream::Stderr][index % 2], block);
    }
    counter.finish();
}

/// A command, and a file's name, its old text and its new one.
fn doubts(text: &str) {
    use edits::{Edited, demands, fitted, originals, reach::Reach};
    let [command, path, old, new] = text.splitn(4, '\0').collect::<Vec<_>>()[..] else { return };
    let reach = Reach::of(command, "", |name| (name == path).then(|| old.to_owned()));
    let edits = [Edited { path: path.into(), old: Some(old.into()), new: Some(new.into()) }];
    originals::names_a_new_test(&originals::of(&edits, &reach), &reach, Some("T1"));
    demands::with_lost_demands(&[&edits[0]], &edits);
    demands::with_changed_examples(&edits, &reach, true);
    _ = demands::has_lost_a_value(&edits) | demands::adds_only_empty_tests(&edits);
    fitted::signs(&edits, &reach);
    fitted::on_the_tests_values(fitted::branches(&edits), &Vec::from_iter(command.lines().map(str::to_owned)));
}

fn small_texts(text: &str) {
    _ = Secrets::default().expand(&Template(text.into()));
    _ = model::pattern::Pattern::new(text);
    assert!(!model::text::one_line(&Template(text.into()).to_string(), 20).contains(char::is_control));
}

/// What is written back must read as done.
fn plan(text: &str, extension: &str) {
    let file = std::env::temp_dir().join(format!("loopctl-fuzz-{}.{extension}", std::process::id()));
    std::fs::write(&file, text).unwrap();
    if let Ok(read) = plan::read(&file, &Board::default()) {
        let done = |task: model::plan::PlannedTask| Task {
            id: task.id,
            title: task.title.into(),
            state: TaskState::Done,
            ..Task::default()
        };
        let board = Board(read.tasks.into_iter().map(done).collect());
        if plan::write_back(&file, &board).is_ok() {
            assert!(plan::read(&file, &board).unwrap().tasks.iter().all(|task| task.claimed == TaskState::Done));
        }
    }
    std::fs::remove_file(file).unwrap();
}

fn transcript(reader: usize, bytes: &[u8]) {
    let preset = Cli::VARIANTS.get(reader).map(|name| Runner::Preset { cli: name.parse().unwrap(), program: None });
    let agent = Agent::new(preset.unwrap_or(Runner::Command(CommandLine::Shell(String::new()))));
    let mut transcript = agent::Transcript::new(&agent, Tz::Europe__Berlin, true);
    for (index, block) in bytes.split(|byte| *byte == 0).enumerate() {
        transcript.feed([Stream::Stdout, Stream::Stderr][index % 2], block, now());
    }
    transcript.finish(&Ending::Exited((bytes.len() % 2) as i32), now());
}
