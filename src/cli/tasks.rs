//! `loopctl tasks`

use std::collections::HashSet;

use super::context::Global;
use super::exit::{Failure, Outcome, SUCCESS};
use super::show::{self, Facts, or_dash};
use crate::model::plan::{Board, Task, TaskState};
use crate::model::record::Record;
use crate::model::text::{self, moment, plain};
use crate::model::{TaskId, json};

#[derive(clap::Args)]
pub struct Args {
    /// A job's name or file [default: this folder's job]
    job: Option<String>,
    /// Show this task with its evidence
    id: Option<TaskId>,
    /// Return a blocked task to the queue, or `all` of them
    #[arg(long, value_name = "ID", conflicts_with = "id")]
    unblock: Option<TaskId>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn execute(args: Args, global: &Global) -> Outcome {
    let (ledger, record) = (global.ledger().await?, global.find_or_here(&args.job).await?.record);
    if record.settings.plan.is_none() {
        return Err(Failure::usage(format!("{} has no plan; a [tasks] section gives it one", record.name)));
    }
    if let Some(id) = &args.unblock {
        unblock(id, &record, global).await?;
    }
    let board = ledger.board(&record).await?;
    let changes = if args.json { ledger.changes_to_tasks(&record).await? } else { Vec::new() };
    match args.id.as_ref().map(|id| board.get(id).ok_or_else(|| unknown(id, &board))).transpose()? {
        Some(task) if args.json => show::json(&json::tasks(std::slice::from_ref(task), &changes)[0]),
        Some(task) => print_task(task),
        None if args.json => show::json(&json::tasks(&board.0, &changes)),
        None if board.0.is_empty() => show::line(format!("{} has not read its plan yet.", record.name)),
        None => print_board(&board, &record),
    }
    Ok(SUCCESS)
}

fn unknown(id: &str, board: &Board) -> Failure {
    let meant =
        text::nearest(id, board.0.iter().map(|task| task.id.as_str())).map(|id| format!("; did you mean {id}?"));
    Failure::usage(format!("there is no task {id:?}{}", meant.unwrap_or_default()))
}

async fn unblock(id: &TaskId, record: &Record, global: &Global) -> Result<(), Failure> {
    let board = global.ledger().await?.board(record).await?;
    let tasks: Vec<_> = match board.get(id) {
        Some(task) => vec![task.id.clone()],
        None if id.eq_ignore_ascii_case("all") => {
            board.in_state(TaskState::Blocked).map(|task| task.id.clone()).collect()
        }
        None => return Err(unknown(id, &board)),
    };
    let after = global.operator().await?.unblock(record, &tasks).await?;
    if after.state() != record.state() {
        tracing::info!(job = record.name, "active again");
    }
    Ok(())
}

fn describe_state(task: &Task) -> String {
    match task.state {
        TaskState::Done if task.done_before => "done before".into(),
        TaskState::Done if task.weakly_verified => "done, weakly verified".into(),
        state => state.to_string(),
    }
}

fn print_board(board: &Board, record: &Record) {
    let done: HashSet<_> = board.in_state(TaskState::Done).map(|task| &task.id).collect();
    let row = |task: &Task| {
        let marked = |id: &TaskId| if done.contains(id) { id.to_string() } else { format!("{id} (open)") };
        let after: Vec<_> = task.depends_on.iter().map(marked).collect();
        let reason = task.reason.as_ref().map(|reason| format!(" [{}]", text::head(reason, 160))).unwrap_or_default();
        let after = or_dash((!after.is_empty()).then(|| text::some_of(&after, 3)));
        let in_slot = record
            .change_to(&task.id)
            .and_then(|it| Some(format!("{} in slot {}", it.stage.name(), it.lane().slot()?)));
        vec![
            task.id.to_string(),
            in_slot.unwrap_or_else(|| describe_state(task)),
            task.attempts.to_string(),
            after,
            format!("{}{reason}", task.title),
        ]
    };
    show::table(&["ID", "STATE", "ATTEMPTS", "AFTER", "TITLE"], board.0.iter().map(row));
    if let Some(task) = board.in_state(TaskState::Blocked).next() {
        let (job, id) = (text::shell_word(&record.name), text::shell_word(&task.id));
        show::line(format!(
            "\n`loopctl tasks {job} {id}` shows the evidence; `loopctl answer {job}` shows what you can do."
        ));
    }
}

fn print_task(task: &Task) {
    show::line(plain(&format!("{} is {}: {}", task.id, describe_state(task), task.title)));
    let mut facts = Facts::default();
    facts.maybe("reason", task.reason.as_ref());
    facts.add("attempts", task.attempts);
    facts.maybe("after", (!task.depends_on.is_empty()).then(|| text::some_of(&task.depends_on, 20)));
    task.commits.iter().for_each(|commit| facts.add("commit", commit));
    if let Some(verify) = &task.verify {
        facts.add(
            "verify",
            format!("{} at {}: {}", if verify.passed { "passed" } else { "failed" }, moment(verify.at), verify.found),
        );
        facts.maybe("its output", Some(&verify.output).filter(|output| !output.is_empty()));
    }
    for receipt in &task.reviews {
        let ruled =
            format!("{} by {} at {}\n{}", receipt.verdict, receipt.reviewer, moment(receipt.at), receipt.findings);
        facts.add(&format!("review {}", receipt.review), ruled.trim_end());
    }
    facts.maybe("work saved as", task.saved_as.as_ref());
    facts.print();
}
