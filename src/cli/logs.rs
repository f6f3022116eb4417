//! `loopctl logs`

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader, IsTerminal, Read};
use std::path::PathBuf;
use std::time::Duration;

use console::Style;

use super::context::Global;
use super::exit::{Failure, Outcome, SUCCESS};
use super::show;
use crate::agent::{LineKind, Readable};
use crate::ledger::StoredJob;
use crate::model::agents::{Attempt, Role};
use crate::model::record::Record;
use crate::model::secrets::redact;
use crate::model::text;
use crate::workspace::StateFolder;

const LOOK_EVERY: Duration = Duration::from_millis(200);
const LONGEST_LINE: u64 = 4 * 1024 * 1024;

#[derive(clap::Args)]
pub struct Args {
    /// A job's name or file [default: this folder's job]
    job: Option<String>,
    /// The attempt's number [default: the latest]
    #[arg(value_name = "N")]
    number: Option<u32>,
    /// A review's output instead
    #[arg(long)]
    review: bool,
    /// Keep printing until the attempt ends; without N, follow all that run side by side
    #[arg(short, long, conflicts_with = "json")]
    follow: bool,
    /// Show what the agent said, called and got back, in place of its events [default on a terminal]
    #[arg(long, conflicts_with_all = ["json", "raw"])]
    pretty: bool,
    /// Show the output as it was printed [default in a pipe]
    #[arg(long)]
    raw: bool,
    /// Print JSON: the attempt, with its output as `output`
    #[arg(long)]
    json: bool,
}

pub async fn execute(args: Args, global: &Global) -> Outcome {
    let (ledger, record) = (global.ledger().await?, global.find_or_here(&args.job).await?.record);
    let (role, latest) =
        if args.review { (Role::Review, record.last(Role::Review)) } else { (Role::Work, record.last(Role::Work)) };
    let is_pretty = args.pretty || (!args.raw && !args.json && std::io::stdout().is_terminal());
    if args.follow && args.number.is_none() && record.open_attempts().any(|attempt| attempt.slot.is_some()) {
        return follow_all(global, &record, role, is_pretty).await;
    }
    let (name, latest) = (&record.name, latest.as_ref().map_or(0, |attempt| attempt.number));
    let number = args.number.unwrap_or(latest);
    let (attempt, mut tail) = ledger.attempt(name, role, number).await?.ok_or_else(|| match latest {
        0 => Failure::usage(format!("{name} has made no attempt yet; `loopctl why {name}` says why")),
        _ => Failure::usage(format!("{name} has no attempt {number} on record; its latest is {latest}")),
    })?;
    let mut log = Log::of(&record, &attempt, is_pretty)?;
    log.collected = args.json.then(String::new);
    loop {
        // Asked before reading, so that nothing written in between is missed.
        let mut goes_on = false;
        if args.follow
            && let Some((attempt, latest_tail)) = ledger.attempt(name, role, number).await?
        {
            goes_on = attempt.is_open() && global.find(name).await?.owner.is_some();
            tail = latest_tail;
        }
        if !log.print_new_lines(!goes_on)? {
            return Ok(SUCCESS);
        }
        if !goes_on {
            break;
        }
        tokio::time::sleep(LOOK_EVERY).await;
    }
    match tail.filter(|tail| !tail.is_empty()) {
        _ if log.file.is_some() => {}
        Some(tail) => {
            tracing::warn!("the full log is not on this host; this is the end of it, from the ledger");
            log.print(&tail);
        }
        None => tracing::info!("{} has printed nothing that this host can show", attempt.label()),
    }
    if let Some(output) = log.collected {
        let mut object = serde_json::json!(crate::model::json::Attempt::from(&attempt));
        object["output"] = output.into();
        show::json(&object);
    }
    Ok(SUCCESS)
}

/// Follows the attempts that run side by side, and those that start meanwhile, for as long as the job is held.
async fn follow_all(global: &Global, record: &Record, role: Role, is_pretty: bool) -> Outcome {
    let ledger = global.ledger().await?;
    let open =
        |record: &Record| Vec::from_iter(record.open_attempts().filter(|it| it.role == role).map(|it| it.number));
    let latest = |record: &Record| record.last(role).map_or(0, |attempt| attempt.number);
    let mut logs = BTreeMap::new();
    let mut to_open = open(record);
    let mut known = latest(record);
    loop {
        let StoredJob { record, owner } = global.find(&record.name).await?;
        to_open.extend(known + 1..=latest(&record));
        known = latest(&record);
        for number in to_open.drain(..) {
            let Some((attempt, _)) = ledger.attempt(&record.name, role, number).await? else { continue };
            let label = format!("[{}] ", text::one_line(attempt.task.as_deref().unwrap_or("plan"), 30));
            logs.insert(number, Log { label, ..Log::of(&record, &attempt, is_pretty)? });
        }
        let running = if owner.is_some() { open(&record) } else { Vec::new() };
        for (number, log) in &mut logs {
            if !log.print_new_lines(!running.contains(number))? {
                return Ok(SUCCESS);
            }
        }
        logs.retain(|number, _| running.contains(number));
        if owner.is_none() {
            return Ok(SUCCESS);
        }
        tokio::time::sleep(LOOK_EVERY).await;
    }
}

/// The log of one attempt, and how far it has been printed.
struct Log {
    path: PathBuf,
    file: Option<BufReader<File>>,
    /// The start of a line whose end has not been written yet.
    line: Vec<u8>,
    readable: Option<Readable>,
    /// Goes before each line.
    label: String,
    /// Takes the output in place of the terminal.
    collected: Option<String>,
}

impl Log {
    fn of(record: &Record, attempt: &Attempt, is_pretty: bool) -> Result<Self, Failure> {
        Ok(Self {
            path: StateFolder::locate()?.job(record).log(attempt),
            file: None,
            line: Vec::new(),
            readable: if is_pretty { Readable::of(&attempt.agent) } else { None },
            label: String::new(),
            collected: None,
        })
    }

    /// A line at a time, so that no escape code is split and slips through. False once nobody reads the output.
    fn print_new_lines(&mut self, has_ended: bool) -> std::io::Result<bool> {
        self.file = self.file.take().or_else(|| crate::files::open(&self.path).ok().map(BufReader::new));
        while let Some(file) = &mut self.file {
            let is_at_the_end = file.take(LONGEST_LINE).read_until(b'\n', &mut self.line)? == 0;
            let is_whole = self.line.ends_with(b"\n") || self.line.len() as u64 >= LONGEST_LINE;
            if is_whole || (is_at_the_end && has_ended) {
                let line = text::plain(&String::from_utf8_lossy(&std::mem::take(&mut self.line)));
                if !self.print(&line) {
                    return Ok(false);
                }
            }
            if is_at_the_end {
                break;
            }
        }
        Ok(true)
    }

    fn print(&mut self, text: &str) -> bool {
        // Once more, since a secret may have been split by colour codes, or unknown when the log was written.
        let (text, label) = (&redact(text), &self.label);
        if let Some(collected) = &mut self.collected {
            collected.push_str(text);
            true
        } else if let Some(readable) = &mut self.readable {
            text.lines()
                .flat_map(|line| readable.read(line))
                .all(|(kind, line)| show::raw(&format!("{label}{}\n", style_of(kind).apply_to(redact(&line)))))
        } else if label.is_empty() {
            show::raw(text)
        } else {
            text.lines().all(|line| show::raw(&format!("{label}{line}\n")))
        }
    }
}

fn style_of(kind: LineKind) -> Style {
    match kind {
        LineKind::Said => Style::new(),
        LineKind::Call => Style::new().cyan(),
        LineKind::Failure => Style::new().red(),
        LineKind::Result | LineKind::Other => Style::new().dim(),
    }
}
