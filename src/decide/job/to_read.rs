//! What a person should read before they merge a job's work. The report and a pull request both open with it.

use std::sync::LazyLock;

use regex::Regex;

use crate::decide::Draft;
use crate::model::TaskId;
use crate::model::agents::Role;
use crate::model::change::Change;
use crate::model::judge::Remark;
use crate::model::plan::{Task, TaskState};
use crate::model::record::Record;
use crate::model::text::{one_line, some_of};

const MOST_REMARKS: usize = 100;
const REMARK_BYTES: usize = 600;
/// Fewer words than this are a program's output, or a nod.
const SHORTEST_REMARK: usize = 5;

/// Agents are asked for lines that start with `WARNING:`, and often warn in words of their own.
static WARNS: LazyLock<Regex> = LazyLock::new(|| {
    let words = "warn\\w*|note:|note that|caveat|caution|careful|beware|heads.up|however|but|risk\\w*|untested|unverified|unsure|\
                 not (?:sure|tested|covered|handled|verified|yet)|(?:could|did|does|was|can|have|has) ?n[o'’]t|unable|skipped|disabled|\
                 workaround|hack|hard.?coded|assum\\w+|guess\\w*|todo|breaking|you (?:should|must|may want|need|will need)|nit";
    Regex::new(&format!(r"(?i)(?:^|\W)(?:{words})(?:\W|$)")).expect("a valid pattern")
});

/// Each with its label.
pub fn first(record: &Record, tasks: &[Task]) -> Vec<(&'static str, String)> {
    let evidence = &record.round.evidence;
    let on = |task: Option<&TaskId>| task.map(|task| format!(" in task {task}")).unwrap_or_default();
    let doubts = evidence.doubts.iter().chain(record.changes().flat_map(|change| &change.doubts)).map(|doubt| {
        let settled = doubt.settler().map_or(", not settled".into(), |by| format!(", settled by {by}"));
        ("Doubt", format!("{}{}{settled}: {}", doubt.kind, on(doubt.task.as_ref()), doubt.headline()))
    });
    let questions = evidence.questions.iter().map(|question| ("Question", question.to_string()));
    let remarks = evidence.remarks.iter().map(|Remark { by, task, words }| {
        let task = task.as_ref().map(|task| format!("on task {task}: ")).unwrap_or_default();
        (if *by == Role::Review { "Reviewer" } else { "Agent" }, format!("{task}{words}"))
    });
    let skipped = Vec::from_iter(tasks.iter().filter(|task| task.state == TaskState::Skipped).map(|task| &task.id));
    let skipped = (!skipped.is_empty()).then(|| ("Skipped", format!("task {}", some_of(&skipped, 20))));
    let reworded = Vec::from_iter(
        tasks
            .iter()
            .filter(|task| task.reworded.as_ref().is_some_and(|it| it.title != task.title))
            .map(|task| &task.id),
    );
    let why = "while an agent could have done that, so the work was held to the earlier title too";
    let reworded = (!reworded.is_empty()).then(|| ("Reworded", format!("task {}, {why}", some_of(&reworded, 20))));
    let undone = record.round.undone.iter().map(|(subject, what)| ("Undone", format!("in {subject}, {what}")));
    let flaky = (!evidence.flaky.is_empty()).then(|| ("Flaky", some_of(&Vec::from_iter(&evidence.flaky), 10)));
    let unchecked = evidence
        .unchecked
        .iter()
        .map(|why| ("Unchecked", format!("the check could not run in the judge's checkout: {why}")));
    let of_the_work = doubts.chain(undone).chain(questions).chain(remarks);
    of_the_work.chain(skipped).chain(reworded).chain(flaky).chain(unchecked).collect()
}

impl Draft {
    /// Of a plan's many tasks only the warnings are kept. A job's one change has room for all that was said.
    pub(in crate::decide) fn keep_remarks(&mut self, change: &Change) {
        for (by, said) in [(Role::Work, &change.closing_words), (Role::Review, &change.review.parting_words)] {
            let lines = Vec::from_iter(said.lines().take_while(|line| !line.contains("NEEDS_HUMAN")));
            let mut kept = Vec::from_iter(lines.iter().copied().filter(|line| WARNS.is_match(line)));
            let is_the_one_change = change.subject.task().is_none() && change.experiment.is_none();
            if kept.is_empty()
                && is_the_one_change
                && lines.iter().any(|line| line.split_whitespace().count() >= SHORTEST_REMARK)
            {
                kept = lines;
            }
            // What was meant as a warning must not be cut for what only sounds like one.
            kept.sort_by_key(|line| !line.contains("WARNING"));
            let remarks = &mut self.record.round.evidence.remarks;
            if !kept.is_empty() && remarks.len() < MOST_REMARKS {
                remarks.push(Remark {
                    by,
                    task: change.subject.task().cloned(),
                    words: one_line(&kept.join(" "), REMARK_BYTES).into(),
                });
            }
        }
    }
}
