//! `ollama run`: a local model that answers in text, and has no tools.

use super::arguments::Arguments;
use super::events::{refusal_to_start, unknown_shape};
use crate::agent::Request;
use crate::agent::classify::{Failure, last_error};
use crate::agent::output::Exit;
use crate::agent::reader::Reader;
use crate::agent::run_state::{RunState, Verdict};
use crate::model::agents::{Cli, Outcome};
use crate::model::command::Stream;
use crate::model::text;

pub fn arguments<'a>(request: &Request<'a>) -> Arguments<'a> {
    Arguments::new(request, &["ollama", "run", "--verbose", "--nowordwrap"])
        .add(request.agent.model.as_deref().as_slice())
}

pub struct Ollama;

impl Reader for Ollama {
    fn line(&mut self, stream: Stream, line: &str, run: &mut RunState) {
        if stream == Stream::Stdout {
            return run.show_text(line);
        }
        let Some((label, value)) = line.split_once("eval count:") else { return };
        let count = value.split_whitespace().next().and_then(|count| count.parse().ok());
        if label.ends_with("prompt ") {
            run.tokens.input = count;
        } else {
            run.tokens.output = count;
        }
    }

    fn close(&mut self, stdout: &str, run: &mut RunState) {
        run.set_answer(text::plain(stdout).trim_end());
    }

    /// Only the statistics show that a model answered: it exits 0 when a cloud model wants a sign-in.
    fn judge(&self, exit: &Exit, run: &mut RunState) -> Verdict {
        run.settled = true;
        if exit.code != 0 {
            // stdout is the model's answer, which could mention any error, so it is not searched for one.
            let failure = refusal_to_start(&Exit { stdout: "", ..*exit });
            let no_such_model = failure.message.contains("manifest") && failure.message.contains("does not exist");
            return Err(failure.or(no_such_model.then_some(Outcome::Fatal)));
        }
        if run.tokens.total().is_some() || exit.stderr.contains("total duration:") {
            return Ok(());
        }
        let sign_in = exit.stdout.lines().find(|line| line.contains("to be signed in"));
        let failure = sign_in.map(|line| Failure::new(Outcome::Fatal, line)).or_else(|| last_error(exit.stderr));
        Err(failure.unwrap_or_else(|| unknown_shape(Cli::Ollama, exit)))
    }
}
