//! `/jobs/NAME/attempts/N`: one attempt's prompt, checks, output and diff.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, ErrorKind, Read};
use std::path::PathBuf;

use axum::extract::rejection::PathRejection;
use axum::extract::{Path, State};
use minijinja::context;
use minijinja::value::Serde;
use serde::Serialize;

use super::{HtmlResponse, Problem, WebState, address_of, changes, find, render};
use crate::agent::{LineKind, Readable};
use crate::engine::now;
use crate::ledger::StoredJob;
use crate::model::agents::{Attempt, Role};
use crate::model::secrets::redact;
use crate::model::text::{count, head, shell_word};
use crate::report::diff::Work;
use crate::report::table::Fact;
use crate::report::view;
use crate::report::words::{self, number, or_unknown};
use crate::workspace::logs;

const MOST_BYTES: u64 = 128 * 1024;

/// A file's text, and what the reader should know of it.
#[derive(Default, Serialize)]
struct Excerpt {
    text: String,
    note: Option<String>,
}

pub(super) async fn page(
    State(web): State<WebState>,
    path: Result<Path<(String, u32)>, PathRejection>,
    role: Role,
) -> HtmlResponse {
    let Path((name, number)) = path?;
    let job = find(&web, &name).await?;
    let found = web.ledger.attempt(&name, role, number).await?;
    let (attempt, tail) = found.ok_or_else(|| Problem::no_attempt(&job.record, role, number))?;
    let checks = web.ledger.checks_around(&name, &attempt).await?;
    let mut neighbours = Vec::new();
    for other in [number.saturating_sub(1), number.saturating_add(1)] {
        let other = web.ledger.attempt(&name, role, other).await?;
        neighbours.push(other.map(|(other, _)| (words::sentence(&other.label()), words::path_of(role, other.number))));
    }

    let folder = web.state.job(&job.record);
    let log = folder.log(&attempt);
    let prompt_file = folder.prompt(&attempt);
    let is_open = attempt.is_open();
    let agent = attempt.agent.clone();
    let read = tokio::task::spawn_blocking(move || {
        let output = output(&log, tail.map(|tail| tail.to_string()), is_open);
        (activity(&agent, &log, &output), output, prompt(prompt_file))
    });
    let ((activity, note), output, prompt) = read.await.expect("reading a file does not panic");
    let has_changes = role == Role::Work && !is_open && attempt.snapshot.is_some();
    let changes = if has_changes { changes::of(&web, &job.record, Work::Attempt(number)).await? } else { false.into() };
    let verify = attempt.verify.as_ref().map(|verify| {
        [Fact::new("Result", if verify.passed { "passed" } else { "failed" }), Fact::new("Found", &verify.found)]
    });
    let flag = if role == Role::Review { " --review" } else { "" };
    let values = context! {
        name => name.clone(),
        base => address_of(&name),
        label => words::sentence(&attempt.label()),
        outcome => attempt.outcome.to_string(),
        error => attempt.error.as_deref(),
        // A task is judged by its `verify`, and no check of the job runs around an attempt in a slot.
        has_checks => role == Role::Work && attempt.slot.is_none(),
        is_orphaned => is_open && job.owner.is_none(),
        neighbours => Serde(neighbours),
        figures => Serde(figures(&attempt, &job)),
        details => Serde(details(&attempt, &job)),
        check_before => Serde(view::check_facts(checks.before.as_ref())),
        check_after => Serde(view::check_facts(checks.after.as_ref().filter(|_| !is_open))),
        check_output => attempt.check_output.as_deref(),
        verify => Serde(verify),
        verify_output => attempt.verify.as_ref().map(|verify| &*verify.output),
        changes,
        activity => Serde(activity),
        note,
        output => Serde(output),
        prompt => Serde(prompt),
        logs_command => web.command(&format!("loopctl logs {} {number}{flag}", shell_word(&name))),
    };
    Ok(render("attempt.html", values))
}

fn figures(attempt: &Attempt, job: &StoredJob) -> [Fact; 4] {
    let value =
        attempt.value.filter(|_| attempt.task.is_none()).map(|value| format!("measured {} after it", number(value)));
    let started = format!("from {}", words::full_time(attempt.started_at, job.record.settings.timezone));
    let cached = attempt.tokens.cache_hit_rate().map(|rate| format!("cache hit rate {}", words::percent(rate)));
    [
        match attempt.role {
            Role::Work => Fact::new("Progress", words::judgement_of(attempt)).noting(value),
            Role::Review => Fact::new("Verdict", words::judgement_of(attempt)),
        },
        Fact::new("Time", words::time_of(attempt, job.owner.is_some(), now())).noting(started),
        Fact::new("Cost", words::cost_of(attempt)),
        Fact::new("Tokens", words::tokens(attempt.tokens.total())).noting(cached),
    ]
}

fn details(attempt: &Attempt, job: &StoredJob) -> Vec<Fact> {
    let fallback = attempt.fallback.map(|number| {
        let reason = attempt.agent_reason.as_ref().map(|reason| format!(", since {reason}"));
        format!("fallback {number}{}", reason.unwrap_or_default())
    });
    let choice = attempt.escalated.then(|| "escalated".to_owned()).or(fallback);
    let heads = attempt.head_before.as_deref().map(|before| match attempt.head_after.as_deref() {
        Some(after) if after == before => format!("stayed at {}", words::short_hash(before)),
        after => format!("from {} to {}", words::short_hash(before), or_unknown(after.map(words::short_hash))),
    });
    let facts = [
        Some(Fact::new("Agent", &attempt.agent).noting(choice)),
        attempt.model.as_ref().map(|model| Fact::new("Model", model)),
        attempt.task.as_ref().map(|task| Fact::new("Task", task)),
        Some(Fact::new("Round", attempt.round)),
        Some(Fact::new("Exit code", or_unknown(attempt.exit_code))),
        attempt.retry_at.map(|at| Fact::new("Retry at", words::full_time(at, job.record.settings.timezone))),
        Some(view::token_fact(attempt.tokens)),
        heads.map(|heads| Fact::new("HEAD", heads)),
        Some(Fact::new("Job file", format!("version {}", attempt.version))),
        Some(Fact::new("Run by", &attempt.supervisor)),
    ];
    facts.into_iter().flatten().collect()
}

fn output(log: &std::path::Path, tail: Option<String>, is_open: bool) -> Excerpt {
    let noting = |text: String, note: &str| Excerpt { text, note: Some(note.into()) };
    match (logs::read_end(log, MOST_BYTES), tail.filter(|tail| !tail.is_empty())) {
        (Ok((bytes, 0)), _) => Excerpt { text: String::from_utf8_lossy(&bytes).into(), note: None },
        (Ok((bytes, skipped)), _) => {
            // From the start of a line, unless that would leave little.
            let start = memchr::memchr(b'\n', &bytes[..bytes.len() / 2]).map_or(0, |end| end + 1);
            let note = format!("The first {} bytes are left out.", number((skipped + start as u64) as f64));
            noting(String::from_utf8_lossy(&bytes[start..]).into(), &note)
        }
        (Err(error), tail) if error.kind() != ErrorKind::NotFound => {
            noting(tail.unwrap_or_default(), &format!("The log cannot be read: {error}."))
        }
        (Err(_), Some(tail)) => noting(tail, "The log is not on this host. This is its end, from the ledger."),
        (Err(_), None) if is_open => noting(String::new(), "It has printed nothing yet, or runs on another host."),
        (Err(_), None) => noting(String::new(), "It printed nothing that was kept."),
    }
}

fn prompt(path: PathBuf) -> Excerpt {
    let mut bytes = Vec::new();
    let note = match crate::files::open(&path).and_then(|file| file.take(MOST_BYTES).read_to_end(&mut bytes)) {
        Ok(read) => (read as u64 == MOST_BYTES).then(|| format!("Only the first {} KiB are shown.", MOST_BYTES / 1024)),
        Err(error) if error.kind() == ErrorKind::NotFound => {
            Some("None is on this host: the job has no prompt, ran elsewhere, or was pruned.".into())
        }
        Err(error) => Some(format!("The prompt cannot be read: {error}.")),
    };
    // The file of a running attempt may still have its secrets.
    Excerpt { text: redact(&String::from_utf8_lossy(&bytes)).into(), note }
}

/// The end of a preset's log as `logs --pretty` shows it, and a note on what is shown. The whole log is read for
/// that, since its events are far longer than what they say. No lines where they would say no more than the output.
fn activity(agent: &str, log: &std::path::Path, output: &Excerpt) -> (Vec<(LineKind, String)>, Option<String>) {
    let as_printed = (Vec::new(), output.note.clone());
    let Some(mut readable) = Readable::of(agent) else { return as_printed };
    let (reader, mut note): (Box<dyn BufRead>, _) = match crate::files::open(log) {
        Ok(file) => (Box::new(BufReader::new(file)), None),
        Err(_) => (Box::new(output.text.as_bytes()), output.note.clone()),
    };
    let mut lines = VecDeque::new();
    let mut bytes = 0;
    let mut left_out = 0;
    for printed in reader.split(b'\n').map_while(Result::ok) {
        for (kind, line) in readable.read(&String::from_utf8_lossy(&printed)) {
            let line = head(&redact(&line), MOST_BYTES as usize / 2);
            bytes += line.len();
            lines.push_back((kind, line));
        }
        while let Some((_, line)) = lines.pop_front_if(|_| bytes as u64 > MOST_BYTES) {
            bytes -= line.len();
            left_out += 1;
        }
    }
    if left_out > 0 {
        note = Some(format!("{} before these are left out.", count(left_out, "line")));
    }
    if lines.iter().all(|(kind, _)| *kind == LineKind::Other) { as_printed } else { (lines.into(), note) }
}
