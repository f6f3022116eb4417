//! From format 2 to 3: flags become changes.
//!
//! Format 2 fingerprinted a tree in another way, so nothing that had passed can be shown to be still there. A verdict
//! that the reviewer had given is kept with an empty mark.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::model::agents::Attempt;
use crate::model::change::{
    Change, ClosedChange, Edit, FolderState, Opinion, Period, Review, Setback, Stage, Subject, Tree, TreeMark,
};
use crate::model::job::Settings;
use crate::model::plan::{Task, TaskState};
use crate::model::record::{Block, BlockCause, State};
use crate::model::text::Prose;
use crate::model::{CommitId, Fingerprint, TaskId, Time};

#[derive(Deserialize)]
struct OldRecord {
    terms: Settings,
    state: State,
    reason: String,
    changed_at: Time,
    last_attempt: Option<Attempt>,
    unjudged: bool,
    blocker: Option<String>,
    tampered: bool,
    phase: Option<OldPhase>,
    undelivered: bool,
    round: OldRound,
}

#[derive(Deserialize)]
struct OldRound {
    number: u32,
    began_at: Option<Time>,
    closed: bool,
    plan_in_force: bool,
    reviews: u32,
    base: Option<CommitId>,
    review: Reviewing,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum OldPhase {
    Verify(TaskId),
    Review(TaskId),
    Shelve(TaskId),
}

#[derive(Deserialize)]
struct OldTask {
    #[serde(flatten)]
    task: Task,
    work: Work,
}

#[derive(Deserialize)]
struct Work {
    base: Option<Base>,
    passed_before: bool,
    tries: u32,
    tree: Option<Fingerprint>,
    touched: bool,
    review: Reviewing,
}

#[derive(Deserialize)]
struct Base {
    head: Option<CommitId>,
    snapshot: Option<CommitId>,
    tree: Option<Fingerprint>,
}

#[derive(Deserialize)]
struct Reviewing {
    rounds: u32,
    findings: Option<Prose>,
    vetoed: bool,
    shipped: bool,
}

/// Gives a closed change for each task that had been finished or blocked.
pub(super) fn upgrade(json: &mut Value, tasks: &[String]) -> serde_json::Result<Vec<ClosedChange>> {
    if let Some(Value::Object(plan)) = json.pointer_mut("/terms/plan") {
        plan.insert("parallel".into(), 1.into());
    }
    let record = OldRecord::deserialize(&*json)?;
    let mut tasks: Vec<OldTask> = tasks.iter().filter_map(|task| serde_json::from_str(task).ok()).collect();
    tasks.sort_by_key(|old| (old.task.done_in, old.task.position));

    let (mut closed, mut open) = (Vec::new(), None);
    for old in tasks.iter().filter(|old| record.terms.plan.is_some() && old.work.base.is_some()) {
        let Some(stage) = stage_of_task(old, &record) else { continue };
        let change = Change { id: closed.len() as u32 + 1, ..change_to_task(old, stage, &record) };
        if matches!(change.stage, Stage::Landed { .. } | Stage::Discarded { .. }) {
            let closed_at = old.task.verify.as_ref().map_or(record.changed_at, |verify| verify.at);
            closed.push(ClosedChange { round: record.round.number, closed_at, change });
        } else {
            open = Some(change);
        }
    }
    let mut open = Vec::from_iter(open.or_else(|| change_to_job_or_plan(&record)));
    for change in &mut open {
        change.id = closed.len() as u32 + 1;
        if record.terms.tracks_footprints() && change.base.snapshot.is_some() {
            change.footprint.push(Period { before: change.base.clone(), after: None, shared_with: None });
        }
    }
    if record.terms.plan.is_some() && record.round.review.shipped {
        json["round"]["shipped_plan"] = json["round"]["plan_version"].clone();
    }
    (json["block"], json["changes_ever"], json["changes"]) =
        (json!(block(&record)), json!(closed.len() + open.len()), json!(open));
    Ok(closed)
}

fn block(record: &OldRecord) -> Option<Block> {
    let has_ended_so = record.state == State::Blocked || record.tampered;
    let reason = match &record.blocker {
        Some(blocker) if !record.tampered => blocker,
        _ => has_ended_so.then_some(&record.reason)?,
    };
    let cause = match reason {
        _ if record.tampered => BlockCause::Guard,
        _ if reason.starts_with("only blocked tasks are left") => BlockCause::Tasks,
        _ if reason.starts_with("the reviewer asks") || reason.starts_with("not shipped in") => BlockCause::Review,
        _ if reason.ends_with("the budget cannot be kept") => BlockCause::CostUnknown,
        _ => BlockCause::FatalError,
    };
    Some(cause.because(reason.as_str()))
}

/// `None` for a task that no attempt has begun.
fn stage_of_task(OldTask { task, .. }: &OldTask, record: &OldRecord) -> Option<Stage> {
    let reason = task.reason.clone().unwrap_or_default();
    let was_last = record.last_attempt.as_ref().is_some_and(|last| last.task.as_ref() == Some(&task.id));
    Some(match (&record.phase, task.state) {
        (Some(OldPhase::Verify(id)), _) if *id == task.id => Stage::Verifying { after: Edit::Attempt },
        (Some(OldPhase::Review(id)), _) if *id == task.id => Stage::Verifying { after: Edit::Other },
        (Some(OldPhase::Shelve(id)), _) if *id == task.id => Stage::Discarding { reason, saved: None },
        // Its commit or its push is owed.
        (_, TaskState::Done) if record.undelivered && was_last => Stage::Verifying { after: Edit::Other },
        (_, TaskState::Done) => Stage::Landed { commit: None },
        (_, TaskState::Blocked) => Stage::Discarded { reason, saved_as: task.saved_as.clone() },
        (_, TaskState::InProgress) => Stage::Working,
        (_, TaskState::Todo | TaskState::Skipped) => return None,
    })
}

fn change_to_task(OldTask { task, work }: &OldTask, stage: Stage, record: &OldRecord) -> Change {
    let tree =
        |fingerprint: &Option<Fingerprint>| fingerprint.clone().map(|fingerprint| Tree { id: None, fingerprint });
    let base = work.base.as_ref().map(|base| FolderState {
        head: base.head.clone(),
        snapshot: base.snapshot.clone(),
        tree: tree(&base.tree),
        ..FolderState::default()
    });
    // A mark that is unset takes the next tree that is read, which is right only while no attempt waits for its check.
    let is_at_rest = stage == Stage::Working && record.last_attempt.as_ref().is_none_or(|last| !last.is_open());
    let mark = |still_stands: bool| match work.base.as_ref().and_then(|base| base.tree.as_ref()) {
        _ if still_stands && is_at_rest => TreeMark::default(),
        // Outside git the old fingerprints still compare.
        Some(fingerprint) if still_stands => TreeMark::of(work.tree.as_ref().unwrap_or(fingerprint)),
        _ => TreeMark::of(&"changed since".into()),
    };
    let mut review = review(&work.review);
    if let Some(Opinion::Vetoed(vetoed)) = &mut review.opinion {
        *vetoed = mark(true);
    }
    let last_attempt = task.done_in.unwrap_or(record.last_attempt.as_ref().map_or(0, |last| last.number));
    Change {
        first_attempt: Some((last_attempt + 1).saturating_sub(work.tries.max(1))),
        passed_before: work.passed_before.then(|| mark(!work.touched)),
        tries: work.tries,
        tree: tree(&work.tree),
        setback: task.reason.clone().map(|finding| Setback { finding, tree: TreeMark::default() }),
        review,
        stage,
        ..Change::new(0, Subject::Task(task.id.clone()), base.unwrap_or_default(), record.changed_at)
    }
}

fn review(old: &Reviewing) -> Review {
    let opinion = match old {
        Reviewing { shipped: true, .. } => Some(Opinion::Shipped(TreeMark::default())),
        Reviewing { vetoed: true, .. } => Some(Opinion::Vetoed(TreeMark::default())),
        _ => None,
    };
    Review { rounds: old.rounds, findings: old.findings.clone(), opinion, parting_words: Default::default() }
}

/// The work of a job without a plan, the revision of a plan, or the fix after a plan's last task.
fn change_to_job_or_plan(record: &OldRecord) -> Option<Change> {
    let (round, old) = (&record.round, &record.round.review);
    let last = record.last_attempt.as_ref().filter(|last| last.round == round.number && last.task.is_none());
    let reviews_its_plan = record.terms.review.is_some_and(|review| review.plan) && !round.plan_in_force;
    let subject = match last {
        _ if record.state == State::Done => return None,
        _ if reviews_its_plan && !old.shipped && (round.reviews > 0 || last.is_some()) => Subject::Plan,
        Some(_) if !reviews_its_plan && (!round.closed || record.undelivered || record.unjudged) => Subject::Job,
        _ => return None,
    };
    let is_a_fix = subject == Subject::Job && record.terms.plan.is_some();
    let base = match last {
        Some(Attempt { head_before, snapshot, .. }) if is_a_fix => {
            FolderState { head: head_before.clone(), snapshot: snapshot.clone(), ..FolderState::default() }
        }
        _ => FolderState { snapshot: record.round.base.clone(), ..FolderState::default() },
    };
    let is_being_worked_on = last.is_some_and(Attempt::is_open);
    let mut review = if is_a_fix { Review::default() } else { review(old) };
    if is_being_worked_on {
        review.opinion = None;
    }
    let stage = match subject {
        _ if record.unjudged => Stage::Verifying { after: Edit::Attempt },
        Subject::Plan if !old.vetoed && !is_being_worked_on => Stage::Verifying { after: Edit::Other },
        _ => Stage::Working,
    };
    let first_attempt = last.map(|last| if is_a_fix { last.number } else { last.number + 1 - last.iteration });
    let opened_at = round.began_at.unwrap_or(record.changed_at);
    Some(Change { first_attempt, review, stage, ..Change::new(0, subject, base, opened_at) })
}
