//! `loopctl prove`

use std::path::PathBuf;

use super::context::{self, Global};
use super::exit::{COULD_NOT_WORK, Failure, Outcome, SUCCESS};
use super::run::Session;
use super::show::{self, Facts};
use crate::daemon::{Foreground, LoopExit, Stint};
use crate::decide::noise::Noise;
use crate::engine::{self, now};
use crate::model::agents::Attempt;
use crate::model::json;
use crate::model::judge::{Check, Verdict};
use crate::model::record::BlockCause;
use crate::summary::Summary;

#[derive(clap::Args)]
pub struct Args {
    /// The job file [default: loop.toml]
    file: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(serde::Serialize)]
struct Proof {
    proved: bool,
    reason: String,
    before: Check,
    #[serde(serialize_with = "json::optional_attempt")]
    attempt: Option<Attempt>,
    after: Option<Check>,
    warnings: Vec<String>,
    noise: Vec<Noise>,
}

pub async fn execute(args: Args, global: &Global) -> Outcome {
    let mut session = Session::open(global, "prove", context::source(args.file.as_deref()), None).await?;
    let mut foreground = Foreground { engine: &session.engine, source: session.source.clone(), once: true };
    let (job, stored) = foreground.register().await?;
    session.scope.name = Some(job.name.clone());
    // This measurement is not recorded, so that a condition which holds by mistake does not end the job as done.
    let in_place = context::in_place(&job)?;
    let mut draft = global.draft_of(&job).await?;
    let cancel = &session.engine.shutdown.cancel;
    let (before, noise) =
        global.unless_breached(&job, engine::measure_noise(&in_place, &mut draft, cancel).await).await?;
    let mut warnings = Vec::new();
    if before.verdict != Verdict::Error {
        warnings = global.unless_breached(&job, session.engine.try_check(&in_place, &draft).await).await?;
    }
    if let Some(code) = session.signals.exit_code() {
        return Ok(code);
    }
    let mut proof = Proof { proved: false, reason: String::new(), before, attempt: None, after: None, warnings, noise };
    match proof.before.verdict {
        Verdict::Met => {
            proof.reason = "the condition is met before any work, so it cannot tell whether work was done".into()
        }
        Verdict::Error if !job.settings.dispatch_on_error => proof.reason = "the check is broken".into(),
        _ => {
            let left = session.page_sender().alongside(foreground.run(&job, Stint::default())).await?;
            session.deliver_pending().await;
            if let (LoopExit::Signalled, Some(code)) = (left, session.signals.exit_code()) {
                return Ok(code);
            }
            let summary = Summary::of(&session.engine.ledger, global.find(&job.name).await?, now()).await?;
            if summary.record.attempts_ever() == stored.record.attempts_ever() {
                let Summary { name, state, reason, next_command, .. } = summary;
                return Err(Failure::usage(format!(
                    "no attempt was made, since {name} is {state}: {reason}; try `{next_command}`"
                )));
            }
            proof.conclude(summary);
        }
    }
    if args.json {
        show::json(&proof)
    } else {
        proof.print()
    }
    Ok(if proof.proved { SUCCESS } else { COULD_NOT_WORK })
}

impl Proof {
    fn conclude(&mut self, summary: Summary) {
        if summary.hidden_check.is_some() {
            self.warnings
                .push(format!("the hidden check did not pass; `loopctl status {}` has its output", summary.name));
        }
        let after = if summary.record.is_blocked_by(BlockCause::Guard) { None } else { summary.last_check };
        // A changed tree counts as progress for a loop, but proves nothing about its check.
        let distance = |check: &Check| Some((check.value? - check.target?).abs());
        let gain = after.as_ref().and_then(|after| Some(distance(&self.before)? - distance(after)?));
        let round = &summary.record.round;
        let more_tests_pass = round
            .progress
            .first_tests
            .zip(round.progress.last_tests)
            .is_some_and(|(first, last)| last.passed > first.passed);
        let progressed = summary.last_attempt.as_ref().is_some_and(|attempt| attempt.progressed == Some(true));
        let in_a_part =
            progressed && (more_tests_pass || (round.progress.marks.len() > 1 && round.progress.trees.is_empty()));
        // Noise moves a number too, so the job's own judgement counts where it has one.
        let is_ranked = round.search.is_some() && round.progress.trees.is_empty();
        (self.proved, self.reason) = match after.as_ref().map(|check| check.verdict) {
            None => (false, summary.reason.to_string()),
            Some(Verdict::Met) => (true, "the condition is now met".into()),
            Some(Verdict::Error) => (false, "the check is broken after the attempt".into()),
            Some(Verdict::Unmet) if is_ranked && progressed => (true, "the attempt measured better".into()),
            Some(Verdict::Unmet) if is_ranked => {
                let result = summary.record.lifetime.tried.last().map(|tried| format!(" ({})", tried.result));
                (false, format!("the attempt did not measure better{}", result.unwrap_or_default()))
            }
            Some(Verdict::Unmet) if gain > Some(0.0) || in_a_part => {
                (true, "the measurement moved toward the target".into())
            }
            Some(Verdict::Unmet) if progressed => (false, "files changed, but the measurement is unmoved".into()),
            Some(Verdict::Unmet) => (false, "the measurement is unmoved by the attempt".into()),
        };
        (self.attempt, self.after) = (summary.last_attempt, after);
    }

    fn print(&self) {
        show::line(format!(
            "{}: {}",
            if self.proved { "Proved" } else { "Not proved" },
            crate::model::text::plain(&self.reason)
        ));
        let mut facts = Facts::default();
        facts.add("looked for", &self.before.looked_for);
        facts.add("before", &self.before.found);
        if let Some(attempt) = &self.attempt {
            let error = attempt.error.as_ref().map(|error| format!(": {error}")).unwrap_or_default();
            facts.add("attempt", format!("{}{error}", attempt.outcome));
        }
        let reverted = self.attempt.as_ref().filter(|attempt| attempt.reverted);
        let undone =
            reverted.map(|attempt| format!("{}, and the attempt was reverted", show::or_dash(attempt.value)).into());
        facts.maybe("after", undone.as_ref().or(self.after.as_ref().map(|check| &check.found)));
        facts.maybe("hint", self.after.as_ref().unwrap_or(&self.before).hint.as_ref());
        facts.add_noise(&self.noise);
        for warning in &self.warnings {
            facts.add("warning", warning);
        }
        facts.print();
    }
}
