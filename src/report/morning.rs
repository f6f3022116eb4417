//! What a person who is about to merge needs: whether they can, what to read first, what changed, and what it cost.

use std::time::Duration;

use serde::Serialize;

use super::diff;
use super::table::{Cell, Fact, Table};
use super::words::number;
use crate::decide::{pull_request, to_read};
use crate::git::{ChangedFile, UsersBranch};
use crate::ledger::Ledger;
use crate::model::between;
use crate::model::judge::conventions::looks_like_scratch_work;
use crate::model::plan::{Task, TaskState};
use crate::model::question::QuestionKind;
use crate::model::record::State;
use crate::model::text::{count, one_line, shell_word, size, some_of, span};
use crate::summary::Summary;
use crate::workspace::StateFolder;

const GIT_PATIENCE: Duration = Duration::from_secs(10);

/// Field names are part of the interface.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Morning {
    pub ready: bool,
    /// Why, or why not, in a sentence or two.
    pub verdict: String,
    /// For a job with a worktree, where this host has the repository.
    pub branch: Option<UsersBranch>,
    pub read_first: Vec<Fact>,
    /// `None` where git cannot say.
    pub files: Option<Vec<ChangedFile>>,
    pub cost: String,
}

impl Morning {
    pub async fn of(ledger: &Ledger, job: &Summary, tasks: &[Task]) -> Self {
        let mut surveyed = None;
        if let (Ok(state), 1..) = (StateFolder::locate(), job.attempts_total) {
            surveyed = tokio::time::timeout(GIT_PATIENCE, Box::pin(diff::survey(ledger, &state, &job.record)))
                .await
                .ok()
                .and_then(Result::ok);
        }
        let (files, branch) = surveyed.map_or((None, None), |(files, branch)| (Some(files), branch));
        let (ready, verdict) = verdict(job, branch.as_ref(), tasks);
        let mut read_first = Vec::from_iter(
            to_read::first(&job.record, tasks).into_iter().map(|(label, words)| Fact::new(label, words)),
        );
        let is_scratch = |file: &&ChangedFile| file.change == "added" && looks_like_scratch_work(&file.path);
        let scratch = Vec::from_iter(files.iter().flatten().filter(is_scratch).map(|file| &file.path));
        read_first.extend(
            (!scratch.is_empty())
                .then(|| Fact::new("Scratch", format!("new, and may be left over: {}", some_of(&scratch, 10)))),
        );
        Self { ready, verdict, branch, read_first, files, cost: cost(job) }
    }

    /// For an earlier round, of which nothing is to be merged or done any more.
    pub fn of_the_past(job: &Summary) -> Self {
        Self { verdict: "This round is over.".into(), cost: cost(job), ..Self::default() }
    }

    /// Such as `3 files, +40 -2`.
    pub fn size(&self) -> Option<String> {
        let files = self.files.as_ref().filter(|files| !files.is_empty())?;
        let sum = |lines: fn(&ChangedFile) -> Option<u64>| number(files.iter().filter_map(lines).sum::<u64>() as f64);
        Some(format!("{}, +{} -{}", count(files.len(), "file"), sum(|it| it.lines_added), sum(|it| it.lines_removed)))
    }

    /// The largest changes come first.
    pub fn table(&self, most_rows: usize) -> Option<Table> {
        let mut files = Vec::from_iter(self.files.as_ref()?);
        files.sort_by_key(|file| {
            std::cmp::Reverse(file.lines_added.zip(file.lines_removed).map_or(u64::MAX, |(plus, minus)| plus + minus))
        });
        let row = |file: &ChangedFile| -> Vec<Cell> {
            let lines = file
                .lines_added
                .zip(file.lines_removed)
                .map_or("binary".into(), |(plus, minus)| format!("+{plus} -{minus}"));
            vec![
                file.change.into(),
                lines.into(),
                file.bytes.map_or("-".into(), size).into(),
                Cell::code(one_line(&file.path, 300)),
            ]
        };
        let (lead, header) = (Some(self.size()? + "."), vec!["Change", "Lines", "Size", "File"]);
        Some(
            Table { id: "files", title: "Files", lead, header, ..Table::default() }
                .filled(files.into_iter().map(row), most_rows),
        )
    }
}

fn verdict(job: &Summary, branch: Option<&UsersBranch>, tasks: &[Task]) -> (bool, String) {
    let (name, record) = (shell_word(&job.name), &job.record);
    let asked = job.questions.iter().filter(|question| question.kind != QuestionKind::Page).count();
    let moved = |it: &UsersBranch| format!("{} has moved on by {}", it.name, count(it.new_commits, "commit"));
    let conflicts = branch
        .filter(|it| !it.conflicts.is_empty())
        .map(|it| format!("{}, and conflicts in {}", moved(it), some_of(&it.conflicts, 5)));
    let not = if record.settings.git.worktree { "Not ready to merge" } else { "Not ready" };
    if (job.state != State::Done && !pull_request::awaits_a_merge(record)) || asked > 0 {
        let state = (job.state != State::Done).then(|| format!("the job is {}", job.state));
        let open = (asked > 0).then(|| format!("it has {}", count(asked, "open question")));
        let finished = tasks.iter().filter(|task| task.state == TaskState::Done && !task.done_before).count();
        let partly = (finished > 0 && job.state != State::Done && record.branch_to_land().is_some())
            .then(|| format!(" `loopctl land {name} --done` merges its {}.", count(finished, "finished task")));
        let why = Vec::from_iter(state.into_iter().chain(open).chain(conflicts)).join("; ");
        return (false, format!("{not}: {why}.{}", partly.unwrap_or_default()));
    }
    let words = match (branch, conflicts, &job.pull_request) {
        (Some(branch), ..) if branch.is_merged => {
            format!("Nothing is left to merge: {} has all of the work.", branch.name)
        }
        (_, _, Some(pull_request)) => format!("Ready for review in {}.", pull_request.url),
        (_, Some(conflicts), _) => {
            return (false, format!("{not}: {conflicts}. `loopctl land {name}` offers to hand that to the agent."));
        }
        (Some(branch), ..) if branch.new_commits > 0 => {
            format!("Ready to merge. {}, with no conflict, and `land` checks the result.", moved(branch))
        }
        (Some(branch), ..) => format!("Ready to merge into {}.", branch.name),
        _ if record.branch_to_land().is_some() => "Ready to merge.".into(),
        _ if record.settings.git.worktree => "Nothing is left to merge.".into(),
        _ => format!("Ready: the work is in {}.", job.workdir.display()),
    };
    (true, words)
}

fn cost(job: &Summary) -> String {
    let reviews = if job.reviews > 0 { format!(" and {}", count(job.reviews, "review")) } else { Default::default() };
    let began = job.record.round.began_at().filter(|_| job.state.has_ended());
    let took = began.map(|began| format!(", in {}", span(between(began, job.changed_at)))).unwrap_or_default();
    format!(
        "{}, for {} of {} ({} made progress){reviews}{took}",
        job.spend(),
        job.attempts,
        count(job.max_iterations, "attempt"),
        job.verified
    )
}
