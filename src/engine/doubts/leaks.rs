//! The gate on what lands or is pushed: no secret, no private work of the user's, and nothing that belongs to one machine.

use crate::engine::belongings;
use crate::engine::step::{Context, Failure};
use crate::git::{Finding, Place, Reading, WorkFolder};
use crate::model::Fingerprint;
use crate::model::judge::{Doubt, DoubtKind, conventions};

const FINDINGS_SHOWN: usize = 10;

/// `reading` is the work folder with the tree that passed.
pub async fn look_for_leaks(
    context: &Context<'_>,
    folder: &WorkFolder<'_>,
    reading: &Reading,
) -> Result<Option<Doubt>, Failure> {
    let (change, Some(head)) = (context.change(), &reading.status.head) else { return Ok(None) };
    let (mut findings, mut tip, mut users) = (Vec::new(), head.clone(), change.base.head.clone());
    if folder.place != Place::Checkout {
        let squash = folder.squash_for(change, head).await?;
        tip = folder
            .as_it_would_land(
                &folder.content(reading).await?.tree,
                squash.map_or(vec![head.clone()], |it| it.parents()),
            )
            .await?;
        let checkout = context.users_checkout()?;
        users = checkout.head().await?;
        let ignored = checkout.ignored_entries().await?;
        belongings::register_secrets_among(context, ignored.iter().map(|path| checkout.repository.top.join(path)));
        if let Some(base) = &change.base.head {
            findings = folder.stashes_in(base, &reading.tree().id.unwrap_or_default()).await?;
        }
    } else if let Some((base, snapshot)) = change.base.head.as_ref().zip(change.base.snapshot.as_ref()) {
        // What the check has been seen to need is part of the work, and so are the job's own file and a test.
        let needed =
            Vec::from_iter(change.doubts.iter().filter(|it| it.kind == DoubtKind::LeftOut).flat_map(|it| &it.paths));
        findings = folder.users_edits_in(base, snapshot, head).await?;
        findings.retain(|Finding { place, .. }| {
            let is_the_job_file = context.job.settings.file == Some(context.job.workdir().join(place));
            !needed.contains(&place) && !is_the_job_file && !conventions::is_a_test(place)
        });
    }
    let landed = context.record.round.last_landing.as_ref().map(|landing| &*landing.at.commit);
    let known = Vec::from_iter(landed.filter(|_| folder.place != Place::Checkout).into_iter().chain(users.as_deref()));
    findings.extend(folder.findings_in(&tip, &known, change.base.snapshot.as_deref()).await?);

    let describe = |Finding { place, what, .. }: &Finding| format!("{place} {what}");
    let Some((first, rest)) = findings.split_first() else { return Ok(None) };
    let more = if rest.is_empty() { String::new() } else { format!(", and {} more of that kind", rest.len()) };
    let listed = String::from_iter(rest.iter().take(FINDINGS_SHOWN).map(|it| format!("\n{}", describe(it))));
    let detail = format!("the work must not leave this machine as it is: {}{more}{listed}", describe(first));
    let content = Fingerprint::of(String::from_iter(findings.iter().map(|it| describe(it) + &it.content)));
    let mut paths = Vec::from_iter(findings.into_iter().map(|it| it.place));
    paths.dedup();
    Ok(Some(Doubt { content, ..Doubt::new(DoubtKind::Leak, paths, detail) }))
}
