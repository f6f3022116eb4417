//! From an agent's output and the way it ended to a report.

use chrono_tz::Tz;
use regex::Regex;

use super::classify::Failure;
use super::output::{Exit, LONGEST_LINE, Lines, Tail, last_lines};
use super::plain::Plain;
use super::reader::Reader;
use super::run_state::{RunState, Verdict};
use super::{Streak, presets, reset};
use crate::model::agents::{Activity, Agent, Billing, EndedBy, Outcome, Report, Runner};
use crate::model::budget::{Allowance, Prices};
use crate::model::command::{Ending, Runaway, Stream};
use crate::model::{Time, text};

const ERROR_BYTES: usize = 500;
/// How much of each stream a job's own patterns see.
const PATTERN_LINES: usize = 20;

#[derive(Default)]
struct Received {
    lines: Lines,
    tail: Tail,
}

/// Reads a run's output as it comes, in bounded memory.
pub struct Transcript {
    reader: Box<dyn Reader>,
    run: RunState,
    stdout: Received,
    stderr: Received,
    local_zone: Tz,
    prices: Option<Prices>,
    allowance: Allowance,
    billing: Option<Billing>,
    patterns: [(Outcome, Vec<Regex>); 2],
}

impl Transcript {
    pub fn new(agent: &Agent, local_zone: Tz, watched: bool) -> Self {
        Self {
            reader: match agent.runner {
                Runner::Preset { cli, .. } => presets::reader(cli),
                Runner::Command(_) => Box::new(Plain),
            },
            run: RunState::new(watched),
            stdout: Received::default(),
            stderr: Received::default(),
            local_zone,
            prices: agent.prices,
            allowance: Allowance::default(),
            billing: agent.billing,
            patterns: [
                (Outcome::Fatal, agent.fatal_patterns.clone()),
                (Outcome::Transient, agent.transient_patterns.clone()),
            ],
        }
    }

    pub fn within(self, allowance: Allowance) -> Self {
        Self { allowance, ..self }
    }

    /// Takes blocks of any size and encoding. A line of more than 4 MiB is skipped.
    pub fn feed(&mut self, stream: Stream, bytes: &[u8], now: Time) -> Vec<Activity> {
        self.run.now = now;
        let received = match stream {
            Stream::Stdout => &mut self.stdout,
            Stream::Stderr => &mut self.stderr,
        };
        received.tail.feed(bytes);
        if self.reader.needs_lines() || self.run.is_watched() {
            received.lines.feed(bytes, |line| self.reader.line(stream, line, &mut self.run));
        }
        self.run.take_activities()
    }

    /// Whether there is nothing more to wait for. It turns false again if the agent takes up its work after all.
    pub fn has_final_event(&self) -> bool {
        self.run.verdict.is_some()
    }

    /// The calls that the agent keeps repeating, while it is still at work.
    pub fn streak(&self) -> Option<Streak> {
        self.run.repeats.streak().filter(|_| !self.has_final_event())
    }

    /// Why the run has to be ended now, for what it has spent.
    pub fn runaway(&self) -> Option<Ending> {
        if self.has_final_event() {
            return None;
        }
        let overage = self.unwanted_overage().map(|it| Ending::RanAway(Runaway::Overage, it.message.clone()));
        overage.or_else(|| Some(Ending::RanAway(Runaway::Budget, self.overspent()?)))
    }

    /// A budget that the user gave the CLI in `args` is not loopctl's, so reaching that one is a failure.
    fn own_stop(&self, ending: &Ending) -> Option<Ending> {
        let cause = self.run.own_stop.filter(|_| matches!(ending, Ending::Exited(_) | Ending::Lingered))?;
        let words = match (cause, self.run.repeats.streak()) {
            (Runaway::Repeats, Some(streak)) => format!("{streak}, until its CLI stopped it"),
            (Runaway::Repeats, None) => "repeated itself until its CLI stopped it".into(),
            _ => self.overspent()?,
        };
        Some(Ending::RanAway(cause, words))
    }

    fn unwanted_overage(&self) -> Option<&Failure> {
        self.run.overage.as_ref().filter(|_| self.billing == Some(Billing::Subscription))
    }

    fn overspent(&self) -> Option<String> {
        let in_money = self.cost_usd().zip(self.allowance.usd).filter(|(spent, left)| spent >= left);
        let in_money = in_money.map(|(spent, left)| (text::dollars(spent), text::dollars(left)));
        let in_tokens = self.run.tokens.total().zip(self.allowance.tokens).filter(|(used, left)| used >= left);
        let (used, left) = in_money.or(in_tokens.map(|(used, left)| (text::count(used, "token"), left.to_string())))?;
        Some(format!("ended at the budget: it had used {used}, with {left} left to spend"))
    }

    fn cost_usd(&self) -> Option<f64> {
        self.prices.and_then(|prices| prices.cost_of(self.run.tokens)).or(self.run.cost_usd)
    }

    pub fn finish(mut self, ending: &Ending, now: Time) -> Report {
        for (stream, received) in [(Stream::Stdout, &mut self.stdout), (Stream::Stderr, &mut self.stderr)] {
            received.lines.end_line(|line| self.reader.line(stream, line, &mut self.run));
        }
        self.reader.close(&self.stdout.tail.text(), &mut self.run);
        let ending = &self.own_stop(ending).unwrap_or_else(|| ending.clone());
        let failure = match ending {
            Ending::Exited(_) | Ending::Lingered if self.unwanted_overage().is_some() => self.run.overage.clone(),
            Ending::RanAway(Runaway::Overage, _) => self.run.overage.clone(),
            Ending::RanAway(Runaway::Budget, cause) => Some(Failure::new(Outcome::Cancelled, cause)),
            Ending::RanAway(Runaway::Repeats, cause) => Some(Failure::new(Outcome::Failed, cause)),
            Ending::Exited(code) => self.judge(*code).err(),
            Ending::Lingered => self.judge(0).err(),
            Ending::Signalled(_) | Ending::OutOfMemory(_) => Some(self.interrupted(Outcome::Failed, ending)),
            Ending::TimedOut(_) | Ending::WentIdle(_) => Some(self.interrupted(Outcome::Timeout, ending)),
            Ending::Cancelled(_) => Some(Failure::new(Outcome::Cancelled, &ending.to_string())),
            Ending::Abandoned => Some(Failure::new(Outcome::Lost, &ending.to_string())),
            Ending::NotStarted(_) => {
                return Report::bare(Outcome::Fatal, text::one_line(&ending.to_string(), ERROR_BYTES));
            }
        };
        let run = &self.run;
        Report {
            outcome: failure.as_ref().map_or(Outcome::Ok, |failure| failure.outcome),
            error: failure.as_ref().map(|failure| text::one_line(&failure.message, ERROR_BYTES)),
            resets_at: failure.and_then(|failure| self.reset_time(&failure, now)),
            tokens: run.tokens,
            cost_usd: self.cost_usd(),
            cut_short: !run.settled,
            answer: run.answer().to_owned(),
            ended_by: match ending {
                Ending::RanAway(Runaway::Budget, _) => Some(EndedBy::Budget),
                Ending::RanAway(Runaway::Repeats, _) => Some(EndedBy::Repeats),
                _ => None,
            },
        }
    }

    fn judge(&mut self, code: i32) -> Verdict {
        let (stdout, stderr) = (self.stdout.tail.text(), self.stderr.tail.text());
        let exit = Exit { code, stdout: &stdout, stderr: &stderr };
        let Err(mut failure) = self.reader.judge(&exit, &mut self.run) else { return Ok(()) };
        if let Some(outcome) = self.by_own_patterns(&failure, &exit) {
            failure.outcome = outcome;
        }
        if self.reader.needs_lines() && !self.has_final_event() && self.stdout.lines.skipped > 0 {
            let skipped = text::count(self.stdout.lines.skipped, "line");
            failure.message = format!("skipped {skipped} of over {} MiB; {}", LONGEST_LINE >> 20, failure.message);
        }
        Err(failure)
    }

    fn by_own_patterns(&self, failure: &Failure, exit: &Exit) -> Option<Outcome> {
        // Earlier events hold the prompt and the files that were read, which may quote anything.
        let stdout_lines = if self.run.understood { 1 } else { PATTERN_LINES };
        let matches = |pattern: &Regex| {
            let end = last_lines(exit.stderr).take(PATTERN_LINES).chain(last_lines(exit.stdout).take(stdout_lines));
            pattern.is_match(&failure.message) || end.map(text::plain).any(|line| pattern.is_match(&line))
        };
        self.patterns.iter().find(|(_, patterns)| patterns.iter().any(matches)).map(|(outcome, _)| *outcome)
    }

    fn interrupted(&self, outcome: Outcome, ending: &Ending) -> Failure {
        match &self.run.trouble {
            Some(trouble) => Failure::new(outcome, &format!("{ending}, while retrying: {trouble}")),
            None => Failure::new(outcome, &ending.to_string()),
        }
    }

    fn reset_time(&self, failure: &Failure, now: Time) -> Option<Time> {
        if failure.outcome != Outcome::Limited {
            return None;
        }
        let reset = failure.resets_at.or_else(|| reset::stated_in(&failure.message, self.local_zone, now));
        reset.filter(|reset| reset::is_credible(*reset, now))
    }
}
