//! What the CLIs that print a JSON event a line have in common: success is exit 0 and a good final event.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::agent::classify::{Failure, pattern};
use crate::agent::output::{Exit, last_lines};
use crate::agent::plain::failure_from_output;
use crate::agent::reader::Reader;
use crate::agent::run_state::{RunState, Verdict, json_object};
use crate::model::agents::{Cli, Outcome};
use crate::model::command::Stream;
use crate::model::text;

pub trait Events: Send {
    /// Returns whether the event's type is one of this CLI's.
    fn event(&mut self, kind: &str, event: &Value, run: &mut RunState) -> bool;

    /// A line of stderr.
    fn log(&mut self, _line: &str, _run: &mut RunState) {}

    /// Adds what the exit and stderr say about a failure.
    fn refine(&self, failure: Failure, _exit: &Exit) -> Failure {
        failure
    }
}

pub struct EventReader<E>(pub Cli, pub E);

impl<E: Events> Reader for EventReader<E> {
    fn line(&mut self, stream: Stream, line: &str, run: &mut RunState) {
        if stream == Stream::Stderr {
            self.1.log(line, run);
        } else if let Some(event) = json_object(line)
            && let Some(kind) = event["type"].as_str()
        {
            run.understood |= self.1.event(kind, &event, run);
        }
    }

    fn judge(&self, exit: &Exit, run: &mut RunState) -> Verdict {
        let cli = self.0;
        let failure = match (run.verdict.clone(), exit.code) {
            (Some(Ok(())), 0) => return Ok(()),
            (Some(Err(failure)), _) => failure,
            (Some(Ok(())), code) => Failure::new(Outcome::Failed, &format!("{cli} reported success, then exit {code}")),
            (None, _) if run.understood => unfinished(cli, exit, run),
            (None, 0) => unknown_shape(cli, exit),
            (None, _) => {
                // It never reached a model, so nothing went unreported.
                run.settled = true;
                refusal_to_start(exit)
            }
        };
        Err(self.1.refine(failure, exit))
    }
}

fn unfinished(cli: Cli, exit: &Exit, run: &RunState) -> Failure {
    let cause = run.trouble.as_deref().map(Failure::from_message);
    let cause = cause.or_else(|| crate::agent::classify::last_error(exit.stderr));
    let ended = format!("{cli} ended without a final event (exit {})", exit.code);
    match cause {
        Some(cause) => Failure { message: format!("{ended}: {}", cause.message), ..cause },
        None => Failure::new(Outcome::Failed, &ended),
    }
}

pub fn unknown_shape(cli: Cli, exit: &Exit) -> Failure {
    let last_line = text::last_line(exit.stdout).or(text::last_line(exit.stderr));
    let seen = last_line.map_or("it printed nothing".into(), |line| format!("its last line was: {line}"));
    Failure::new(Outcome::Failed, &format!("the output is not in the format that the {cli} preset reads; {seen}"))
}

/// A command line that the CLI rejects will be rejected again.
pub fn refusal_to_start(exit: &Exit) -> Failure {
    static MISUSE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(unknown|unexpected|unrecognized|invalid)~(option|argument|flag|value|command) | argument~.*~is~invalid
            | cannot~be~used~(with|multiple) | trusted~directory | requires~(--|at~least~\d)",
        )
    });
    // The complaint comes first, and may be followed by pages of help.
    match last_lines(exit.stderr).filter(|line| MISUSE.is_match(line)).last() {
        Some(line) => Failure::new(Outcome::Fatal, &format!("exit {}: {line}", exit.code)),
        None => failure_from_output(exit).or(matches!(exit.code, 126 | 127).then_some(Outcome::Fatal)),
    }
}
