//! `command`: an exit status, or a value in its output.

use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;

use super::compare::{compare_text, lacks_a_value};
use super::junit::Reports;
use super::test_counts::{Counted, Counter, MOST_NAMES};
use super::{Broken, ProbeContext, ProbeResult};
use crate::model::command::{CommandLine, Ending};
use crate::model::judge::{Blame, Condition, Gauge};
use crate::model::text;
use crate::process::{Captured, Launch};

/// SIGHUP, SIGINT, SIGKILL and SIGTERM: something outside ended it. Any other signal is a crash of its own.
const KILLS: [i32; 4] = [1, 2, 9, 15];

/// Only this much of stdout is cleaned of colours to find its last line.
const LAST_LINE_BYTES: usize = 64 * 1024;
const NO_LAST_LINE: &str = "a comparison needs a value on stdout's last line, or `value` to pick it out";

/// What `python -m` says of a tool that is not installed. It exits 1, where a shell would exit 127.
static MISSING_RUNNER: LazyLock<Regex> = LazyLock::new(|| {
    let tools = "pytest|coverage|tox|nox|mypy|pyright|ruff|flake8|pylint|black";
    Regex::new(&format!(r"\A\S*python[\d.]*: No module named ({tools})\s*\z")).expect("a valid pattern")
});

/// `None` when the command gave no verdict: it could not run, or something ended it.
pub fn succeeded(ending: &Ending) -> Option<bool> {
    match ending {
        Ending::Exited(126 | 127 | 137 | 143) => None,
        Ending::Exited(code) => Some(*code == 0),
        Ending::Signalled(signal) => (!KILLS.contains(signal)).then_some(false),
        _ => None,
    }
}

/// A command that is killed or not found gives no verdict. Where that would be the agent's fault, it gets a second try.
pub(super) async fn measure(
    line: &CommandLine,
    condition: &Condition,
    context: &ProbeContext<'_>,
) -> Result<ProbeResult, Broken> {
    let mut reading = run(line, condition, context).await?;
    if reading.gauge.is_broken && context.blame == Blame::ForBreaking {
        reading = run(line, condition, context).await?;
    }
    match reading {
        ProbeResult { gauge: Gauge { is_broken: true, .. }, found, hint, .. } if context.blame < Blame::ForBreaking => {
            Err(Broken { cause: found, hint })
        }
        ProbeResult { gauge: Gauge { is_broken: true, .. }, .. } => {
            let hint = "the check ran before the last attempt, and now does not run to its end; mend what broke it";
            Ok(ProbeResult { hint: Some(hint.into()), ..reading })
        }
        _ => Ok(reading),
    }
}

async fn run(line: &CommandLine, condition: &Condition, context: &ProbeContext<'_>) -> Result<ProbeResult, Broken> {
    let launch = Launch::new(line.argv(), context.env.clone(), context.workdir);
    let reports = match &condition.junit {
        Some(pattern) => Some(Reports::before_run(pattern, condition.timeout, context).await?),
        None => None,
    };
    let mut counter = Counter::default();
    let counts_output = condition.comparison().is_none() && reports.is_none();
    let count = |stream, block: &[u8]| {
        if counts_output {
            counter.feed(stream, block);
        }
    };
    let captured = context.guardian.capture_and_watch(launch, condition.timeout, context.cancel, count).await;
    let description = captured.describe();
    let Captured { ending, stdout, output } = captured;
    let broken = |hint: &str| Broken { cause: description.clone(), hint: Some(hint.to_owned()) };
    let did_not_run = |hint: &str| {
        let gauge = Gauge { is_broken: true, ..Gauge::default() };
        ProbeResult { gauge, hint: Some(hint.into()), ..ProbeResult::of(false, description.clone()) }
    };
    let is_malformed =
        ending == Ending::Exited(2) && output.contains("yntax error") && is_malformed(line, context).await;
    let mut reading = match (&ending, condition.comparison()) {
        (Ending::Exited(code), _) if condition.pending_exit == Some(*code) => {
            ProbeResult { is_pending: true, ..ProbeResult::of(false, description) }
        }
        _ if is_malformed => did_not_run("the shell cannot read that line; mend its quotes and operators"),
        (Ending::Exited(1), _) if MISSING_RUNNER.is_match(&output) => {
            did_not_run("install it, or activate the environment that has it")
        }
        (Ending::NotStarted(_) | Ending::Exited(126 | 127), _) => {
            did_not_run("check that the command is installed, executable and on the PATH that loopctl has")
        }
        (Ending::Exited(_) | Ending::Signalled(_), _) if succeeded(&ending).is_none() => {
            did_not_run("something killed the check, perhaps for lack of memory")
        }
        (Ending::TimedOut(_), _) if context.blame >= Blame::ForHanging => ProbeResult {
            hint: Some("the check finished earlier in this round, so a recent change probably makes it hang".into()),
            ..ProbeResult::of(false, ending.to_string())
        },
        (Ending::OutOfMemory(_), _) if context.blame >= Blame::ForHanging => ProbeResult {
            hint: Some(
                "the check finished earlier in this round, so a recent change probably makes it grow without end"
                    .into(),
            ),
            ..ProbeResult::of(false, ending.to_string())
        },
        (Ending::OutOfMemory(_), _) => return Err(broken("raise `max_memory` under [limits] if it needs more")),
        (Ending::TimedOut(_), _) => return Err(broken("raise `timeout` under [stop] if it needs longer")),
        (Ending::Exited(code), Some(_)) => {
            let plain = text::plain(text::tail(&stdout, LAST_LINE_BYTES));
            let mut reading = match text::last_line(&plain) {
                _ if condition.value.is_some() => compare_text(&[&stdout, &output], condition, context)?,
                Some(printed) => compare_text(&[printed], condition, context)?,
                None if condition.criterion.is_goal() => lacks_a_value(broken(NO_LAST_LINE), context)?,
                None => return Err(broken(NO_LAST_LINE)),
            };
            // The status is no guide to the verdict: `grep -c` prints 0 and exits 1, and a linter fails as it counts.
            reading.gauge.exit_status = *code;
            reading
        }
        (Ending::Exited(_) | Ending::Signalled(_), _) => match reports {
            Some(reports) => by_reports(&ending, reports, description, context).await?,
            None => by_status(&ending, counter.finish(), description),
        },
        _ => return Err(ending.to_string().into()),
    };
    reading.evidence = output;
    Ok(reading)
}

/// A syntax error may also be in a script or a recipe that the line runs, which is for the agent to mend.
async fn is_malformed(line: &CommandLine, context: &ProbeContext<'_>) -> bool {
    let CommandLine::Shell(script) = line else { return false };
    let launch = Launch::new(["/bin/sh", "-n", "-c", script].map(String::from).into(), Vec::new(), context.workdir);
    context.guardian.capture(launch, Duration::from_secs(10), context.cancel).await.ending == Ending::Exited(2)
}

async fn by_reports(
    ending: &Ending,
    reports: Reports,
    description: String,
    context: &ProbeContext<'_>,
) -> Result<ProbeResult, Broken> {
    let none_written = reports.none_written();
    let hint = match reports.count(context).await {
        Ok(None) => none_written,
        Ok(Some(counted)) => return Ok(by_status(ending, counted, description)),
        Err(cause) if *ending == Ending::Exited(0) => return Err(cause.into()),
        // A runner that crashes can leave half a report, and that crash is for the agent to mend.
        Err(cause) => cause,
    };
    Ok(ProbeResult { hint: Some(hint), ..by_status(ending, Counted::default(), description) })
}

fn by_status(ending: &Ending, Counted { tests, failing, findings }: Counted, description: String) -> ProbeResult {
    let met = *ending == Ending::Exited(0);
    let findings = findings.filter(|findings| !met && *findings > 0);
    let Some(tests) = tests else {
        let mut reading = ProbeResult::of(met, if met { ending.to_string() } else { description });
        reading.gauge.gap = findings.map(|findings| findings as f64);
        (reading.value, reading.target) = (reading.gauge.gap, findings.map(|_| 0.0));
        return reading;
    };
    let mut found = format!("{ending}, {} failed", tests.failed);
    // Plain `go test` does not say how many passed, which is not the same as none.
    if tests.is_complete() || tests.passed > 0 {
        found += &format!(", {} passed", tests.passed);
    }
    if tests.skipped > 0 {
        found += &format!(", {} skipped", tests.skipped);
    }
    let mut reading = ProbeResult::of(met, found);
    reading.gauge.tests = Some(tests);
    let is_named = (tests.failed..=MOST_NAMES as u64).contains(&(failing.len() as u64));
    reading.gauge.failing =
        if tests.failed == 0 { Some(Vec::new()) } else { is_named.then(|| Vec::from_iter(failing)) };
    // A failure with no failing test, such as a build error, is not "zero left to fix".
    if met || tests.failed > 0 || findings.is_some() {
        reading.gauge.gap = Some(tests.failed.saturating_add(findings.unwrap_or(0)) as f64);
        (reading.value, reading.target) = (reading.gauge.gap, Some(0.0));
    }
    reading
}
