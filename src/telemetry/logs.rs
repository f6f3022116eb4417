//! Log lines, as text for people or JSON for machines.

use std::fmt;
use std::io::{self, Write};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use console::style;
use indicatif::ProgressBar;
use tracing::field::Field;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::Layer;
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::writer::MakeWriterExt;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::registry::LookupSpan;

use crate::model::secrets::{Matcher, redact};
use crate::model::text;

static BAR: OnceLock<ProgressBar> = OnceLock::new();
static ONLY_WARNINGS: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum LogFormat {
    #[default]
    Text,
    Json,
}

/// From now on, log lines scroll above `bar` and do not tear it.
pub fn draw_above(bar: &ProgressBar) {
    BAR.get_or_init(|| bar.clone());
}

/// For a command that holds a dialogue, which the loop's own lines would bury.
pub fn log_only_warnings() {
    ONLY_WARNINGS.store(true, Ordering::Relaxed);
}

pub(super) fn layer<S: Subscriber + for<'a> LookupSpan<'a>>(format: LogFormat) -> impl Layer<S> {
    let is_wanted = |site: &tracing::Metadata| *site.level() <= Level::WARN || !ONLY_WARNINGS.load(Ordering::Relaxed);
    let lines = tracing_subscriber::fmt::layer()
        .with_writer((move || Stderr(format)).with_filter(is_wanted))
        .log_internal_errors(false);
    let lines = match format {
        LogFormat::Text => lines.event_format(Text).boxed(),
        LogFormat::Json => {
            lines.json().flatten_event(true).with_target(false).with_current_span(false).with_span_list(false).boxed()
        }
    };
    // Libraries' own events may quote addresses, which can be secrets.
    let ours = tracing_subscriber::filter::filter_fn(|site| site.is_event() && site.target().starts_with("loopctl"));
    lines.with_filter(ours.with_max_level_hint(Level::INFO))
}

/// The other fields are names, or prose already. `None` where there is nothing to hide.
fn with_its_message_redacted(line: &[u8]) -> Option<String> {
    Matcher::current()?;
    let mut line: serde_json::Value = serde_json::from_slice(line).ok()?;
    let message = line.get_mut("message")?;
    *message = redact(message.as_str()?).into();
    Some(format!("{line}\n"))
}

/// Takes one whole line at each write.
struct Stderr(LogFormat);

impl Write for Stderr {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let redacted = match self.0 {
            LogFormat::Json => with_its_message_redacted(line),
            // A text line's message was redacted before the job's name was put in front of it.
            LogFormat::Text => None,
        };
        let write = || io::stderr().write_all(redacted.as_ref().map_or(line, String::as_bytes)).map(|()| line.len());
        BAR.get().map_or_else(write, |bar| bar.suspend(write))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The time, the level, the job and the message. The other fields only repeat the message, for JSON's sake.
struct Text;

impl<S, N> FormatEvent<S, N> for Text
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    N: for<'a> FormatFields<'a> + 'static,
{
    fn format_event(&self, _: &FmtContext<'_, S, N>, mut writer: Writer<'_>, event: &Event<'_>) -> fmt::Result {
        let mut line = Line::default();
        event.record(&mut line);
        let level = event.metadata().level();
        let label = style(format!("{level:<5}")).for_stderr();
        let label = match *level {
            Level::ERROR => label.red(),
            Level::WARN => label.yellow(),
            _ => label.dim(),
        };
        // Under a progress bar there is one job and one session of it, so its name and the date are noise.
        let (time, job) = match BAR.get() {
            Some(_) => (chrono::Local::now().format("%H:%M:%S").to_string(), String::new()),
            None => (text::moment(chrono::Utc::now()), line.job),
        };
        writeln!(
            writer,
            "{} {label} {}",
            style(time).for_stderr().dim(),
            text::plain(&(job + &line.message)).replace('\n', " ")
        )
    }
}

#[derive(Default)]
struct Line {
    job: String,
    message: String,
}

impl tracing::field::Visit for Line {
    fn record_str(&mut self, field: &Field, value: &str) {
        if field.name() == "job" {
            self.job = format!("{value}: ");
        }
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        if field.name() == "message" {
            self.message = redact(&format!("{value:?}")).into_owned();
        }
    }
}
