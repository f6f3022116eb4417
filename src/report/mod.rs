//! Reports what came of a job's round: its attempts, cost, progress, errors and commits.
//!
//! [`Report`] holds the figures, which are read from the ledger, and [`View`] puts them into words. The terminal,
//! Markdown and HTML renderings only lay a view out, so all three say the same. "Foreign text" in this folder means
//! text that loopctl did not write, such as an agent's output, which must not be taken for markup.

mod breakdowns;
mod changes;
mod chart;
mod commits;
pub mod diff;
pub mod earlier;
pub mod evidence;
pub mod html;
mod losses;
pub mod markdown;
mod morning;
mod plot;
pub mod sketch;
pub mod table;
pub mod tasks;
mod timeline;
pub mod view;
pub mod words;

use serde::Serialize;

use self::chart::Chart;
use self::commits::HeadMove;
use self::losses::{Cause, Tally};
pub use self::morning::Morning;
use self::timeline::Timeline;
pub use self::view::View;

use crate::ledger::{Ledger, Result, StoredJob};
use crate::model::agents::{Attempt, Outcome, Role};
use crate::model::plan::Task;
use crate::model::record::Decision;
use crate::model::{Time, json};
use crate::summary::Summary;

/// Rows in one query, so that a long history holds up no running job.
const BATCH: u32 = 2000;
const ENTRIES_AN_ATTEMPT: u32 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    /// What a person needs in order to merge, or to go on.
    Short,
    /// With the charts, the tokens and the hashes.
    Full,
}

#[derive(Clone, Debug, Serialize)]
pub struct Report {
    pub made_at: Time,
    pub status: Summary,
    pub morning: Morning,
    /// When the job ended, or a standing job's episode did.
    pub ended_at: Option<Time>,
    /// How many of the round's attempts the rest is made from: fewer than all after `prune`.
    pub attempts_covered: u32,
    /// More attempts were there than were asked for.
    #[serde(skip)]
    pub was_cut: bool,
    pub chart: Option<Chart>,
    pub timeline: Option<Timeline>,
    pub no_progress: Tally,
    /// Ended attempts of which no check could say whether they helped.
    pub progress_unknown: Tally,
    pub reviews: Tally,
    /// Ended attempts and reviews that gave no cost and were charged no estimate.
    pub cost_unknown: u32,
    pub errors: Vec<Cause>,
    pub commits: Vec<HeadMove>,
    /// The round's closed changes, oldest first.
    pub changes: Vec<json::Change>,
    #[serde(skip)]
    pub tasks: Vec<Task>,
    #[serde(rename = "tasks")]
    tasks_as_json: Vec<json::Task>,
}

impl Report {
    /// Reads the latest `most` attempts of the round. The totals in `status` are always those of the whole round.
    pub async fn of(ledger: &Ledger, stored: StoredJob, most: u32, now: Time) -> Result<Self> {
        let status = Summary::of(ledger, stored, now).await?;
        let (name, round) = (&status.name, status.round);
        let wanted = most.min(status.attempts);
        let mut work = latest_of_round(ledger, &status, Role::Work, status.record.attempts_ever() + 1, wanted).await?;
        let is_whole = work.len() as u32 == status.attempts;
        let since = if is_whole { status.record.round.began_at() } else { work.first().map(|first| first.started_at) };
        let is_covered = |at: Time| is_whole || since.is_some_and(|since| at >= since);

        let after_the_reviews = status.record.last(Role::Review).map_or(0, |review| review.number + 1);
        let mut reviews =
            latest_of_round(ledger, &status, Role::Review, after_the_reviews, most.min(status.reviews)).await?;
        reviews.retain(|review| is_covered(review.started_at));
        let mut entries = ledger.waits_and_changes(name, most.saturating_mul(ENTRIES_AN_ATTEMPT)).await?;
        entries.retain(|entry| entry.round == round && is_covered(entry.at));
        let baseline = match work.first() {
            Some(first) => ledger.checks_around(name, first).await?.before,
            None => None,
        };

        // The ledger will call it lost at the next wake; until then it must not pass for work.
        for orphan in work.iter_mut().chain(&mut reviews).filter(|it| it.is_open() && status.owner.is_none()) {
            orphan.outcome = Outcome::Lost;
        }

        let mut all: Vec<_> = work.iter().chain(&reviews).collect();
        all.sort_by_key(|attempt| attempt.started_at);
        let judged = |verdict| Tally::of(work.iter().filter(|it| !it.is_open() && it.progressed == verdict));
        let episode_end = || {
            let recovered = entries.iter().rfind(|entry| entry.decision == Decision::Done).map(|entry| entry.at);
            recovered.or(all.last()?.ended_at).filter(|_| status.record.round.is_closed())
        };
        let ended_at = status.state.has_ended().then_some(status.changed_at).or_else(episode_end);
        let changes = ledger.latest_changes(name, most).await?;
        let tasks = ledger.board(&status.record).await?.0;
        Ok(Self {
            made_at: now,
            morning: Morning::of(ledger, &status, &tasks).await,
            ended_at,
            attempts_covered: work.len() as u32,
            was_cut: work.len() as u32 == most,
            chart: Chart::of(&work, baseline.as_ref(), &status, &tasks),
            timeline: since.and_then(|since| Timeline::of(&all, &entries, since, ended_at.unwrap_or(now))),
            no_progress: judged(Some(false)),
            progress_unknown: judged(None),
            reviews: Tally::of(&reviews),
            cost_unknown: all.iter().filter(|it| !it.is_open() && it.charged_usd().is_none()).count() as u32,
            errors: losses::causes(&all, &entries),
            commits: commits::of(&work, &status.workdir).await,
            changes: changes.iter().filter(|closed| closed.round == round).map(Into::into).collect(),
            tasks_as_json: json::tasks(&tasks, &ledger.changes_to_tasks(&status.record).await?),
            tasks,
            status,
        })
    }
}

/// Oldest first.
async fn latest_of_round(ledger: &Ledger, job: &Summary, role: Role, before: u32, most: u32) -> Result<Vec<Attempt>> {
    let mut newest_first: Vec<Attempt> = Vec::new();
    loop {
        let before = newest_first.last().map_or(before, |oldest| oldest.number);
        let (had, asked) = (newest_first.len(), BATCH.min(most - newest_first.len() as u32));
        let batch = ledger.attempts(&job.name, role, before, asked).await?;
        newest_first.extend(batch.into_iter().rev().filter(|attempt| attempt.round == job.round));
        if newest_first.len() - had < BATCH as usize {
            newest_first.reverse();
            return Ok(newest_first);
        }
    }
}
