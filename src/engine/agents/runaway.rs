//! Ending an attempt that goes round in a circle: the same calls, the same results, and no change in the tree.

use std::convert::Infallible;
use std::path::Path;

use tokio::sync::watch;

use crate::agent::Streak;
use crate::engine::host::{now, off_thread};
use crate::model::command::{Ending, Runaway};
use crate::process::Cancel;
use crate::workspace::edits;

/// Runs beside the agent, and reads the tree only once calls have begun to repeat.
pub async fn end_repeats(
    mut streaks: watch::Receiver<Option<Streak>>,
    max_repeats: u32,
    workdir: &Path,
    run: &Cancel,
) -> Infallible {
    let began = now();
    // The tree's fingerprint, and the streak as it stood when that was taken.
    let mut known: Option<(String, Streak)> = None;
    while max_repeats > 0 && streaks.changed().await.is_ok() {
        let Some(streak) = streaks.borrow_and_update().clone() else { continue };
        let earlier = known.as_ref().filter(|(_, then)| then.since == streak.since);
        // The first reading of a streak is taken after its second cycle, so those two count toward the limit.
        let is_due =
            |then: &Streak| streak.cycles >= max_repeats.max(then.cycles + max_repeats.saturating_sub(2).max(1));
        if earlier.is_some_and(|(_, then)| !is_due(then) && streak.cycles != max_repeats) {
            continue;
        }
        let folder = workdir.to_owned();
        let edits = off_thread(move || edits::since(&folder, began)).await;
        let Some(latest) = streaks.borrow().clone().filter(|latest| latest.since == streak.since) else { continue };
        let is_untouched = edits.latest.is_none_or(|touched| touched <= streak.since);
        let is_rewritten = earlier.is_some_and(|(fingerprint, then)| *fingerprint == edits.fingerprint && is_due(then));
        if streak.cycles >= max_repeats && (is_untouched || is_rewritten) {
            let cause = format!("{streak}, with the same results and no change in the tree (max_repeats)");
            run.fire(Ending::RanAway(Runaway::Repeats, cause));
        } else if earlier.is_none_or(|(fingerprint, _)| *fingerprint != edits.fingerprint) {
            known = Some((edits.fingerprint, latest));
        }
    }
    std::future::pending().await
}
