//! What a person sees of a running job: a progress bar, and on request what the agent does.

use std::io::{IsTerminal, Write};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use console::style;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressState, ProgressStyle};

use super::show;
use crate::decide::timing;
use crate::engine::{Watcher, now};
use crate::model::agents::{Activity, Attempt};
use crate::model::between;
use crate::model::record::{Record, State};
use crate::model::secrets::redact;
use crate::model::text::{self, dollars, span};
use crate::telemetry::{self, LogFormat};

const BAR_STEPS: u64 = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Detail {
    Tools,
    Verbose,
}

pub struct Screen {
    /// Only in a terminal.
    bar: Option<ProgressBar>,
    record: Arc<Mutex<Option<Record>>>,
    detail: Option<Detail>,
    format: LogFormat,
}

impl Screen {
    pub fn new(detail: Option<Detail>, format: LogFormat) -> Self {
        let record = Arc::<Mutex<Option<Record>>>::default();
        let bar = (std::io::stderr().is_terminal() && format == LogFormat::Text).then(|| {
            let shown = record.clone();
            // Worked out at each redraw, so that a countdown runs by itself.
            let caption = move |_: &ProgressState, line: &mut dyn std::fmt::Write| {
                let width = usize::from(console::Term::stderr().size().1).saturating_sub(25);
                let caption = shown.lock().expect("no holder panics").as_ref().map(caption).unwrap_or_default();
                _ = line.write_str(&console::truncate_str(&caption, width, "…"));
            };
            let look =
                ProgressStyle::with_template("{spinner} {bar:20.green/dim} {caption}").expect("a valid template");
            let bar = ProgressBar::new(BAR_STEPS).with_style(look.progress_chars("━╸─").with_key("caption", caption));
            bar.enable_steady_tick(Duration::from_millis(200));
            telemetry::draw_above(&bar);
            bar
        });
        Self { bar, record, detail, format }
    }

    /// The bar would draw over a question.
    pub fn show_bar(&self, is_shown: bool) {
        if let Some(bar) = &self.bar {
            bar.set_draw_target(if is_shown { ProgressDrawTarget::stderr() } else { ProgressDrawTarget::hidden() });
            if !is_shown {
                _ = console::Term::stderr().clear_line();
            }
        }
    }

    pub fn clear(&self) {
        if let Some(bar) = &self.bar {
            bar.finish_and_clear();
        }
    }
}

impl Watcher for Screen {
    fn record_changed(&self, record: &Record) {
        if let Some(bar) = &self.bar {
            *self.record.lock().expect("no holder panics") = Some(record.clone());
            bar.set_position((share_done(record) * BAR_STEPS as f64) as u64);
        }
    }

    fn follows_activity(&self) -> bool {
        self.detail.is_some()
    }

    fn activity(&self, of: &Attempt, activity: &Activity) {
        let line = match activity {
            Activity::Tool(call) => format!("> {}", text::one_line(call, 300)),
            Activity::Text(words) if self.detail == Some(Detail::Verbose) => text::plain(words.trim_end()),
            Activity::Text(_) | Activity::Result { .. } => return,
        };
        let label =
            of.task.as_ref().filter(|_| of.slot.is_some()).map(|task| format!("[{}] ", text::one_line(task, 30)));
        let line = format!("{}{}", label.unwrap_or_default(), redact(&line));
        if self.format == LogFormat::Json {
            return tracing::info!(activity = true, "{line}");
        }
        let print = || _ = writeln!(std::io::stderr(), "  {}", style(line.replace('\n', "\n  ")).for_stderr().cyan());
        self.bar.as_ref().map_or_else(print, |bar| bar.suspend(print));
    }
}

/// Toward a higher target the value itself is the share; toward a lower one, the part of the way covered.
fn share_done(record: &Record) -> f64 {
    let share = match record.last_check().and_then(|check| check.value.zip(check.target)) {
        Some((value, target)) if value <= target && target > 0.0 => value / target,
        Some((value, target)) => {
            record.round.progress.first_value.map_or(0.0, |first| (first - value) / (first - target))
        }
        None => 0.0,
    };
    if share.is_finite() { share.clamp(0.0, 1.0) } else { 0.0 }
}

fn caption(record: &Record) -> String {
    let now = now();
    let measured = record.last_check().map(|check| match check.value.zip(check.target) {
        Some((value, _)) if record.round.progress.last_tests.is_some() => format!("{value} failing"),
        Some((value, target)) if value <= target => format!("{value} of {target}"),
        Some((value, target)) => format!("{value}, down to {target}"),
        None => match record.round.search.as_ref().and_then(|search| search.best_value()) {
            Some(best) if record.settings.has_goal() => format!("best {best}"),
            _ => check.verdict.to_string(),
        },
    });
    let iteration = format!("attempt {}/{}", record.round.attempts, record.max_iterations());
    let doing = match (record.open_attempt(), timing::next_wake(record).filter(|at| *at > now)) {
        (Some(attempt), _) if attempt.slot.is_some() => {
            let tasks: Vec<_> =
                record.open_attempts().filter_map(|it| it.task.as_ref()).map(|id| text::one_line(id, 20)).collect();
            format!("{} at work: {}", tasks.len(), tasks.join(", "))
        }
        (Some(attempt), _) => {
            format!("working {}", span(Duration::from_secs(between(attempt.started_at, now).as_secs())))
        }
        _ if record.state() != State::Active => record.state().to_string(),
        (None, Some(at)) => {
            let cause = record
                .next
                .wait()
                .as_ref()
                .map_or("next wake".into(), |wait| format!("{}, retry", wait.cause).replace('_', " "));
            format!("{cause} {}", show::relative(at, now))
        }
        (None, None) if timing::next_wake(record).is_none() => "waiting for an event".into(),
        (None, None) => "checking".into(),
    };
    let parts = [measured, Some(iteration), record.round.spend.charged_usd().map(dollars), Some(doing)];
    parts.into_iter().flatten().collect::<Vec<_>>().join(" · ")
}
