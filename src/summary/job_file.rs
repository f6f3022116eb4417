//! Showing an operator what an agent has done to the job file.

use crate::jobfile;
use crate::ledger::{Ledger, Result};
use crate::model::record::{BlockCause, Record};
use crate::model::text::one_line;

const MOST_LINES: usize = 20;

/// Such as `- max_cost = 5` and `+ max_cost = 500`. Empty where this host cannot read the file.
pub(super) async fn edit_behind_a_guard(ledger: &Ledger, record: &Record) -> Result<Vec<String>> {
    let settings = &record.settings;
    let file = if record.is_blocked_by(BlockCause::Guard) { settings.file.as_deref() } else { None };
    let Some(now) = file.and_then(jobfile::definition_of) else { return Ok(Vec::new()) };
    let Some(before) = ledger.definition(&record.name, &settings.version).await? else { return Ok(Vec::new()) };
    let lines = lines_only_in(&before, &now, '-').into_iter().chain(lines_only_in(&now, &before, '+'));
    Ok(lines.take(MOST_LINES).collect())
}

fn lines_only_in(text: &str, other: &str, sign: char) -> Vec<String> {
    let mut unmatched = std::collections::HashMap::<_, u32>::new();
    other.lines().for_each(|line| *unmatched.entry(line.trim()).or_default() += 1);
    let mut only_here = Vec::new();
    for line in text.lines().map(str::trim).filter(|line| !line.is_empty()) {
        match unmatched.get_mut(line) {
            Some(left @ 1..) => *left -= 1,
            _ => only_here.push(format!("{sign} {}", one_line(line, 200))),
        }
    }
    only_here
}
