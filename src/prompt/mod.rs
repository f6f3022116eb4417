//! Builds the prompts for the working agent and the reviewer. The engine gathers the material, so nothing here does
//! I/O.
//!
//! The user's prompt comes first and is the same for every attempt, because providers charge much less for a prefix
//! that they have cached. What loopctl adds after it is bounded in size. It never asks the agent to declare itself
//! done, since only a measurement can end a job that way.

mod events;
mod review;
mod sections;

use std::collections::HashSet;
use std::fmt::Write;

pub use events::{EventBatch, fold};
pub use review::{MATERIAL_BYTES, Patch, ReviewMaterial, for_review};
use sections::Sections;

use crate::decide::pull_request::feedback;
use crate::decide::{Draft, progress};
use crate::model::agents::{Attempt, EndedBy};
use crate::model::change::Subject;
use crate::model::judge::Verdict;
use crate::model::plan::Task;
use crate::model::pull_request::Comment;
use crate::model::question::Said;
use crate::model::record::LaneId::{self, Own};
use crate::model::record::{Lane, Record};
use crate::model::search::{Revert, Tried};
use crate::model::{TaskId, text};

pub const SPEC_BYTES: usize = 128 * 1024;

const ON_COMMENTS: &str = "Deal with each one. End your answer with a line for each: `DONE 1: what you changed`, or \
                           `KEPT 1: why you changed nothing`. Its author gets that line as your reply.";

/// What the engine gathered for the tail.
#[derive(Clone, Debug, Default)]
pub struct Briefing {
    /// The notes file's name and its recent part; `None` for an agent with no prompt, which is a script.
    pub notes: Option<(String, String)>,
    pub git: Option<String>,
    /// What the `input` command printed.
    pub input: Option<String>,
    pub protected: Vec<String>,
    pub lane: LaneId,
    pub subject: Subject,
    pub events: EventBatch,
}

/// `draft` is the job as it stands before the attempt starts.
pub fn compose(prompt: &str, draft: &Draft, briefing: &Briefing) -> String {
    let record = draft.record();
    if record.settings.read_only {
        return prompt.to_owned();
    }
    let mut text = Sections::after(prompt);
    text.add("How this loop works", &loop_instructions(record, briefing));
    text.quote("The issue to resolve, in its authors' words", &describe_issue(record));
    let told: Vec<_> = record.told.iter().map(|told| &*told.text).collect();
    text.add("From the operator", &told.join("\n\n"));
    add_assignment(&mut text, draft, briefing);
    text.quote("What has happened since the last attempt", &briefing.events.text);
    text.quote("The gate's output", draft.gate().map_or("", |gate| &gate.evidence));
    text.add("The next unit of work", briefing.input.as_deref().unwrap_or_default());
    let place = format!("This is attempt {} of at most {}.", record.round.attempts + 1, record.max_iterations());
    text.add(
        "Where things stand",
        &[place, last_check(record) + &best(record), last_error(&record.lanes[briefing.lane])].join("\n"),
    );
    text.quote("What has been tried", &tried(record));
    text.quote("The end of the check's output", record.checked.as_ref().map_or("", |checked| &checked.output));
    text.quote("Git", briefing.git.as_deref().unwrap_or_default());
    if let Some((file, notes)) = &briefing.notes {
        text.quote(&format!("The latest notes in {file}"), notes);
    }
    if progress::is_stalling(record, briefing.lane) {
        text.add("Change your approach", &advice_on_stalling(record.lanes[briefing.lane].stalls));
    }
    text.0
}

fn add_assignment(text: &mut Sections, draft: &Draft, briefing: &Briefing) {
    let task = briefing.subject.task().and_then(|id| draft.board().get(id));
    if let Some(task) = task {
        text.add("Your task", "Do this one task from the plan, and no other. The loop verifies it and ticks it off.");
        text.quote("The task", &describe_pinned(task, draft));
        let in_plan = task.reworded.as_ref().and_then(|_| draft.plan()?.task(&task.id));
        let pinned: HashSet<_> = task.spec.iter().flat_map(|spec| spec.lines()).collect();
        let title = in_plan.map(|it| &*it.title).filter(|title| *title != &*task.title);
        let lines = in_plan.iter().flat_map(|it| it.spec.lines()).filter(|line| !pinned.contains(line));
        let added = Vec::from_iter(title.into_iter().chain(lines));
        text.quote(
            "What the plan has said since, which adds to that and takes nothing away",
            &text::head(&added.join("\n"), SPEC_BYTES),
        );
        if task.has_regressed() {
            text.add(
                "Why it is open again",
                "It was done, and later work has broken it. The other tasks must keep passing.",
            );
        }
    } else if briefing.subject == Subject::Plan {
        text.add("Your task", "Revise the plan file to meet the findings below. Do not carry any of it out yet.");
    }
    text.add("What a person has said", &what_was_said(draft.record(), &briefing.subject));
    let comments = describe_comments(draft.record());
    text.quote("Review comments on the pull request", &comments);
    text.add("What to do with them", if comments.is_empty() { "" } else { ON_COMMENTS });
    let change = draft.record().change(briefing.lane);
    let undone = draft.record().round.undone.get(&briefing.subject.to_string());
    let undone = undone.map(|edit| format!("{edit}. Another such edit halts the loop."));
    text.quote("An edit to protected files", &undone.unwrap_or_default());
    let setback = change.and_then(|change| change.setback.as_ref());
    text.quote("Why the last attempt did not finish it", setback.map_or("", |setback| &setback.finding));
    let verify = task.and_then(|task| task.verify.as_ref());
    text.quote("The end of its verify output", verify.map_or("", |verify| &verify.output));
    let findings = change.and_then(|change| change.review.findings.as_deref());
    text.quote("The reviewer's findings", findings.unwrap_or_default());
}

/// Each answer with its question, and each request. Those on the whole job go to every task.
pub fn what_was_said(record: &Record, subject: &Subject) -> String {
    let own = record.round.said.iter().filter(|said| said.task.is_none() || said.task.as_ref() == subject.task());
    let describe = |Said { question, words, .. }: &Said| match question {
        Some(question) => format!("They were asked:\n> {}\n\nTheir answer:\n{words}", question.replace('\n', "\n> ")),
        None => format!("They ask for this, even if the check passes already:\n{words}"),
    };
    Vec::from_iter(own.map(describe)).join("\n\n")
}

pub fn describe_issue(record: &Record) -> String {
    record.issue.as_ref().map(|issue| format!("{}\n\n{}", issue.title, issue.text)).unwrap_or_default()
}

/// Those that the open change is to deal with, numbered.
pub fn describe_comments(record: &Record) -> String {
    let describe = |(comment, number): (&Comment, usize)| {
        let place = comment.place.as_ref().map(|place| format!(", on {place}\nIt says")).unwrap_or_default();
        format!("Comment {number}, by {}{place}:\n{}", comment.author, comment.text)
    };
    Vec::from_iter(feedback::in_hand(record).iter().zip(1..).map(describe)).join("\n\n")
}

/// The task as a person set it, whatever the plan says by now.
pub fn describe_pinned(task: &Task, draft: &Draft) -> String {
    match (&task.reworded, draft.plan().and_then(|plan| plan.task(&task.id))) {
        // The ledger's copy has its secrets hidden, and the agent may need them.
        (None, Some(same)) => describe_task(&task.id, &same.title, &task.depends_on, &same.spec),
        _ => describe_task(&task.id, &task.title, &task.depends_on, task.spec.as_deref().unwrap_or_default()),
    }
}

fn describe_task(id: &str, title: &str, depends_on: &[TaskId], spec: &str) -> String {
    let after =
        if depends_on.is_empty() { String::new() } else { format!(" (after {})", text::some_of(depends_on, 10)) };
    let id = if title.contains(id) { String::new() } else { format!("{id}: ") };
    let cut = if spec.len() > SPEC_BYTES { "\n[The task is cut here. Read the rest of it in the plan.]" } else { "" };
    format!("{id}{title}{after}\n{}{cut}", text::head(spec, SPEC_BYTES)).trim_end().to_owned()
}

fn loop_instructions(record: &Record, briefing: &Briefing) -> String {
    let mut orders = "You are one attempt in a loop, and start with no memory of the others. \
                      The loop measures the result itself after you exit."
        .to_owned();
    if let Some((file, _)) = &briefing.notes {
        _ = write!(
            orders,
            " Before you exit, append your reasons and dead ends to {file}, briefly, for the next attempt."
        );
    }
    if briefing.lane != Own {
        orders += " Other agents work on other tasks at the same time, so change no more than yours needs. Leave the plan as it is: edits to it here are not kept.";
    }
    if record.settings.git.require_commit {
        orders += " Commit your work: changes without a commit do not count.";
    }
    if record.settings.git.worktree {
        orders += " Stay on the branch that is checked out.";
    } else if record.settings.git.push {
        orders += " Commit what you change on the branch that is checked out, since only commits are pushed. Leave out what was uncommitted before you began.";
    }
    orders += match record.settings.git.revert {
        Some(Revert::UnlessBetter) => " Try one idea. It is kept only if it measures better than the best so far.",
        Some(Revert::Worse) => " Try one idea. It is reverted if it measures worse than the best so far.",
        None => "",
    };
    if record.settings.lists_what_was_tried() {
        orders += " End your answer with one line that says what you tried, for the next attempts to read.";
    }
    if record.settings.may_give_up {
        orders += " If the goal cannot be reached honestly, do not fake it: end your answer with a line \
                   `NEEDS_HUMAN: reason`, and a person is called. Lines of `OPTION: choice` may follow it.";
        orders += " Start a line with `WARNING:` for what the person who merges should know.";
    }
    if !briefing.protected.is_empty() {
        _ = write!(
            orders,
            " Do not add, change or delete these, or the loop halts: {}.",
            briefing.protected.join(", ")
        );
    }
    orders
}

fn last_check(record: &Record) -> String {
    let Some(check) = record.last_check() else { return String::new() };
    let verb = if check.verdict == Verdict::Error { "broke, with" } else { "found" };
    let hint = check.hint.as_ref().map(|hint| format!("\nNear misses: {hint}")).unwrap_or_default();
    format!("The check looked for {}, and {verb} {}.{hint}", check.looked_for, check.found)
}

fn best(record: &Record) -> String {
    let search = if record.settings.lists_what_was_tried() { record.round.search.as_ref() } else { None };
    let Some((best, first)) = search.and_then(|search| search.best.value.zip(search.first.value)) else {
        return String::new();
    };
    let least = record.settings.criteria.iter().find_map(|criterion| criterion.min_delta);
    let least = least.map(|least| format!(" A gain of less than {least} does not count.")).unwrap_or_default();
    format!("\nThe best so far is {best}, from {first} at first.{least}")
}

fn tried(record: &Record) -> String {
    let line = |Tried { attempt, summary, value, result }: &Tried| {
        let value = value.map_or("no value".into(), |value| value.to_string());
        format!("attempt {attempt}: {} | {value} | {result}\n", summary.as_deref().unwrap_or("no summary"))
    };
    record.lifetime.tried.iter().map(line).collect()
}

fn last_error(lane: &Lane) -> String {
    let Some(Attempt { outcome, error: Some(error), ended_by, .. }) = &lane.attempt else {
        return String::new();
    };
    match ended_by {
        Some(EndedBy::Repeats) => format!(
            "The last attempt was ended because it {error}. Doing that again will show nothing new; take another approach."
        ),
        _ => format!("The last attempt ended as {outcome}: {error}"),
    }
}

fn advice_on_stalling(stalled: u32) -> String {
    format!(
        "The last {} made no progress. Before you change anything: state what was tried, name the assumption \
         that may be wrong, list three approaches that really differ, and choose one that has not been tried.",
        text::count(stalled, "attempt")
    )
}
