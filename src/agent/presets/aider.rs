//! Aider, which reports in prose and exits 0 whatever the API said.

use super::arguments::Arguments;
use super::events::{refusal_to_start, unknown_shape};
use crate::agent::Permit;
use crate::agent::Request;
use crate::agent::classify::Failure;
use crate::agent::output::{Exit, Tail};
use crate::agent::reader::Reader;
use crate::agent::run_state::{RunState, Verdict};
use crate::model::agents::Cli;
use crate::model::budget::Tokens;
use crate::model::command::Stream;

pub fn arguments<'a>(request: &Request<'a>) -> Arguments<'a> {
    Arguments::new(request, &["aider", "--message-file", &request.prompt_file.to_string_lossy(), "--yes-always"])
        .add(&["--no-pretty", "--no-stream", "--no-check-update", "--no-analytics", "--no-show-model-warnings"])
        // Saying yes to everything would fetch each URL in the prompt, and open each one in an error.
        .add(&["--no-detect-urls", "--no-show-release-notes"])
        .env("BROWSER", "true")
        .add(if request.permit != Permit::Write { &["--chat-mode", "ask"] } else { &[] })
        .model()
        // It wraps its messages at this width, which would tear an error apart.
        .env("COLUMNS", "10000")
        .with_prompt_file()
}

#[derive(Default)]
pub struct Aider {
    /// What it has printed since it last counted tokens, which it does after each reply.
    reply: Tail,
}

impl Reader for Aider {
    fn line(&mut self, stream: Stream, line: &str, run: &mut RunState) {
        if line.starts_with("litellm.") || line.ends_with("has hit a token limit!") {
            run.note_error(line);
        } else if let Some(counts) = line.strip_prefix("Tokens: ").filter(|counts| counts.contains(" received")) {
            run.note_working();
            run.tokens = run.tokens + tokens(counts);
            run.cost_usd = session_cost(line).or(run.cost_usd);
            run.set_answer(std::mem::take(&mut self.reply).text().trim());
        } else if let Some(cost) = session_cost(line).filter(|_| line.starts_with("Cost: ")) {
            run.cost_usd = Some(cost);
        } else if stream == Stream::Stdout {
            run.show_text(line);
            self.reply.feed(line.as_bytes());
            self.reply.feed(b"\n");
        }
    }

    fn judge(&self, exit: &Exit, run: &mut RunState) -> Verdict {
        run.settled = true;
        match &run.trouble {
            Some(error) => Err(Failure::from_message(error)),
            None if exit.code != 0 => Err(refusal_to_start(exit)),
            None if run.worked => Ok(()),
            None => Err(unknown_shape(Cli::Aider, exit)),
        }
    }
}

/// Reads `2.1k sent, 30 cache write, 2.0k cache hit, 50 received.`, in which `sent` includes the cache counts.
fn tokens(counts: &str) -> Tokens {
    let count = |label: &str| {
        let number = counts.split_once(label)?.0.split_whitespace().next_back()?;
        match number.strip_suffix('k') {
            Some(thousands) => thousands.parse::<f64>().ok().map(|thousands| (thousands * 1e3).round() as u64),
            None => number.parse().ok(),
        }
    };
    let (cache_read, cache_write) = (count(" cache hit"), count(" cache write"));
    let uncached = |sent: u64| sent.saturating_sub(cache_read.unwrap_or(0)).saturating_sub(cache_write.unwrap_or(0));
    Tokens { input: count(" sent").map(uncached), output: count(" received"), cache_read, cache_write }
}

/// Reads `Cost: $0.01 message, $0.03 session.`
fn session_cost(line: &str) -> Option<f64> {
    let amount = line.strip_suffix(" session.")?.rsplit_once('$')?.1;
    amount.parse().ok().filter(|amount: &f64| amount.is_finite() && *amount >= 0.0)
}
