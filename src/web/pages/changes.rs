//! The diff on the page of an attempt or a task.

use minijinja::value::Serde;
use minijinja::{Value, context};

use super::{Problem, WebState};
use crate::model::record::Record;
use crate::model::text::shell_word;
use crate::report::diff::{self, Diff, PatchForm, Work};
use crate::report::words::{number, sentence};

const MOST_BYTES: usize = 256 * 1024;

/// What `changes.html` shows.
pub(super) async fn of(web: &WebState, record: &Record, work: Work<'_>) -> Result<Value, Problem> {
    let which = match work {
        Work::Attempt(number) => format!(" {number}"),
        Work::Task(id) => format!(" --task {}", shell_word(id)),
        Work::Round => String::new(),
    };
    let command = web.command(&format!("loopctl diff {}{which}", shell_word(&record.name)));
    let form = PatchForm { stat: true, patch: true, binary: false, most_bytes: MOST_BYTES };
    let (text, notes) = match diff::of(&web.ledger, &web.state, record, work, form).await {
        Ok(Diff { text, cut_bytes, note }) => {
            let cut = (cut_bytes > 0).then(|| format!("The last {} bytes are left out.", number(cut_bytes as f64)));
            let nothing = text.is_empty().then(|| "Nothing changed.".to_owned());
            (text, [note, cut, nothing].into_iter().flatten().collect())
        }
        Err(diff::Error::Unknown(why)) => (String::new(), vec![format!("{}.", sentence(&why))]),
        Err(diff::Error::Ledger(error)) => return Err(error.into()),
    };
    let lines: Vec<_> = diff::lines_of(&text).collect();
    Ok(context! { command, notes => Serde(notes), lines => Serde(lines) })
}
