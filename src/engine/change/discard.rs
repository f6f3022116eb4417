//! The steps that save the work of a change that was given up, and take it out of the tree.

use crate::decide::Observation;
use crate::engine::step::tree::Contents;
use crate::engine::step::{Context, Failure, StepResult};
use crate::git::{Depth, Place, Reading, Removal, WorkFolder};
use crate::model::change::{Change, Saved};
use crate::model::record::{BlockCause, Decision};
use crate::model::text;

pub async fn save(context: &Context<'_>) -> StepResult {
    let work = work_in_words(context);
    let saved = async {
        let Contents::InGit(folder, reading) = context.read_folder(Depth::Whole).await? else {
            return Ok(Observation::LeftInPlace);
        };
        refuse_an_operation_in_progress(&folder, &reading)?;
        Ok(Observation::Saved(save_for_good(context, &folder, &reading).await?))
    };
    let not_saved = |failure: Failure| failure.context(&format!("{work} is given up, but stays in the tree"));
    Ok(vec![saved.await.map_err(not_saved)?])
}

fn work_in_words(context: &Context<'_>) -> String {
    match context.change() {
        Change { experiment: Some(_), .. } => format!("attempt {}", context.record.attempts_ever()),
        Change { subject, .. } => format!("the work on {subject}"),
    }
}

async fn save_for_good(context: &Context<'_>, folder: &WorkFolder<'_>, reading: &Reading) -> Result<Saved, Failure> {
    let Change { subject, experiment, .. } = context.change();
    let attempt = context.record.lanes[context.lane].attempt.as_ref().map_or(0, |it| it.number);
    let (name, message) = match experiment {
        Some(_) => (format!("reverted/{attempt}"), format!("Reverted attempt {attempt}")),
        None => (
            format!("blocked/{}-{attempt}", text::slug(subject.task().map_or("work", |task| task))),
            format!("Blocked {subject}"),
        ),
    };
    Ok(folder.save(reading, &name, &message).await?)
}

/// In the user's checkout, a merge or a rebase may be theirs.
fn refuse_an_operation_in_progress(folder: &WorkFolder<'_>, reading: &Reading) -> Result<(), Failure> {
    match folder.operation_in_progress(reading) {
        Some(operation) if folder.place == Place::Checkout => {
            Err(Failure::needs_person(BlockCause::Git, format!("{operation} is in progress; finish it, or abort it")))
        }
        _ => Ok(()),
    }
}

pub async fn take_out(context: &Context<'_>, saved: &Saved) -> StepResult {
    let work = work_in_words(context);
    let not_out = |failure: Failure| failure.context(&format!("{work} could not be taken out of the tree"));
    remove(context, saved).await.map_err(not_out)
}

async fn remove(context: &Context<'_>, saved: &Saved) -> StepResult {
    let change = context.change();
    let (work, reference) = (work_in_words(context), &saved.reference);
    let (folder, reading) = context.read_git_folder(Depth::Whole).await?;
    refuse_an_operation_in_progress(&folder, &reading)?;
    let target = match folder.removal_of(change, saved, context.job.settings.file.as_slice()).await? {
        Removal::Possible(target) => target,
        Removal::Mixed(why) => {
            let reason = format!("{work} is saved as {reference}, but stays in the tree, since {why}");
            return Ok(vec![Observation::Mixed(reason)]);
        }
    };
    // Hours may have passed since the save, if loopctl died in between.
    if !folder.is_between(saved, &target, &reading).await? {
        return Ok(vec![Observation::SaveOutdated(reference.clone())]);
    }
    let restored = folder.restore(saved, &target).await?;
    let mut done = format!("{work} is out of the tree, and saved as {reference}");
    done.extend(restored.note().map(|note| format!("; {note}")));
    Ok(vec![Observation::Logged(Decision::Task, done), Observation::TakenOut])
}
