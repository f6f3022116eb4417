//! The steps by which a task's kept work, or another branch, comes into a lane.

use crate::decide::Observation;
use crate::decide::questions::Incoming;
use crate::engine::step::{Context, StepResult};
use crate::git::Depth;
use crate::model::merge_queue::PlannedMerge;
use crate::model::question::Request;
use crate::model::record::Decision;

pub async fn plan(context: &Context<'_>, incoming: &Incoming) -> StepResult {
    let (folder, reading) = context.read_git_folder(Depth::Whole).await?;
    let merge = match incoming {
        // The task can go on without it, since its agent is told where the work is.
        Incoming::Kept(kept) => folder
            .plan_return_of(kept, &reading)
            .await
            .or_else(|error| if context.is_cancelled() { Err(error) } else { Ok(None) })?,
        Incoming::Commit(commit) => {
            let branch = context
                .record
                .round
                .requests
                .iter()
                .find_map(|it| if let Request::Merge(branch, _) = it { Some(branch) } else { None });
            let message = format!("Merge branch '{}'", branch.map_or("", String::as_str));
            Some(folder.plan_merge_of(commit, &message, &reading).await?)
        }
    };
    Ok(vec![Observation::ReceiptPlanned(merge.map(Box::new))])
}

pub async fn receive(context: &Context<'_>, merge: &PlannedMerge) -> StepResult {
    let (folder, _) = context.read_git_folder(Depth::Routine).await?;
    let note = folder.receive(merge).await?.note().map(|note| Observation::Logged(Decision::Note, note));
    let state = context.read_folder(Depth::Routine).await?.state();
    Ok(note.into_iter().chain([Observation::Received(Box::new(state))]).collect())
}
