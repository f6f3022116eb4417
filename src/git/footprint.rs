//! Telling a change's edits from other people's, in a checkout that they share.
//!
//! Whatever differs between the start of an attempt and the end of its check is the change's own.
//! Whatever differs between one such period and the next is someone else's.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;

use super::history::{Difference, Object};
use super::snapshot::Description;
use super::{Place, Result, Target, WorkFolder};
use crate::model::CommitId;
use crate::model::change::{Change, FolderState, Period, Saved};
use crate::model::text::some_of;

/// What taking a change out of the tree would come to.
pub enum Removal {
    Possible(Target),
    /// It would undo what is not the change's, or what others may already have. Holds the reason.
    Mixed(String),
}

/// A period with its end, which for one that is still open is the present.
struct Span<'c> {
    before: &'c FolderState,
    after: &'c FolderState,
}

fn spans<'c>(footprint: &'c [Period], now: &'c FolderState) -> Vec<Span<'c>> {
    footprint
        .iter()
        .map(|period| Span { before: &period.before, after: period.after.as_ref().unwrap_or(now) })
        .collect()
}

/// A state's files: its snapshot, or else its tree.
fn files_of(state: &FolderState) -> &str {
    state.snapshot.as_deref().or(state.tree.as_ref().and_then(|tree| tree.id.as_deref())).unwrap_or_default()
}

impl WorkFolder<'_> {
    /// `kept` are absolute paths that stay as they are, besides the notes and the plan.
    pub async fn removal_of(&self, change: &Change, saved: &Saved, kept: &[PathBuf]) -> Result<Removal> {
        let current = files_of(&saved.state);
        let mut base = None;
        for name in change.base.snapshot.iter().chain(change.base.head.iter().filter(|_| self.place != Place::Checkout))
        {
            base = base.or(self.git.commit_named(name).await?);
        }
        let Some(base) = base else {
            return Ok(Removal::Mixed("git no longer has the tree from before it began".into()));
        };
        let mut removal = match self.place {
            Place::Worktree { .. } => {
                Removal::Possible(self.target(current, &base, change.base.head.as_ref(), &[]).await?)
            }
            Place::Checkout => self.removal_from_checkout(change, saved).await?,
        };
        if let Removal::Possible(target) = &mut removal {
            let kept: Vec<_> = kept.iter().filter_map(|path| self.relative(path)).collect();
            target.edits.retain(|edit| self.is_work(&edit.path) && !kept.contains(&edit.path));
        }
        Ok(removal)
    }

    async fn removal_from_checkout(&self, change: &Change, saved: &Saved) -> Result<Removal> {
        if let Some(other) = change.footprint.iter().find_map(|period| period.shared_with.as_ref()) {
            return Ok(Removal::Mixed(format!("the job {other} worked in the same files at the same time")));
        }
        let spans = spans(&change.footprint, &saved.state);
        let branch = self.branch_at(&change.base);
        let head = match self.head_without(&spans, branch.as_deref(), &saved.state).await? {
            Ok(head) => head,
            Err(reason) => return Ok(Removal::Mixed(reason)),
        };

        // For each path that the change touched, what was there before it first did.
        let mut originals: BTreeMap<PathBuf, Option<Object>> = BTreeMap::new();
        let mut latest: BTreeMap<PathBuf, Option<Object>> = BTreeMap::new();
        let mut touched_by_others = HashSet::new();
        // Left in the index, what the change has only staged would go into the next commit.
        let mut unstage = HashSet::new();
        for (place, span) in spans.iter().enumerate() {
            let Description { unsaved, staged, .. } = self.describe(files_of(span.before)).await?;
            let staged_after = self.describe(files_of(span.after)).await?.staged;
            unstage.extend(staged_after.into_iter().filter(|path| !staged.contains(path)));
            for Difference { path, old, new } in self.work_between(files_of(span.before), files_of(span.after)).await? {
                if !unsaved.contains(&path) {
                    originals.entry(path.clone()).or_insert(old);
                    latest.insert(path, new);
                }
            }
            let next = spans.get(place + 1).map_or(&saved.state, |next| next.before);
            let mut others = self.work_between(files_of(span.after), files_of(next)).await?;
            others.retain(|it| originals.contains_key(&it.path));
            latest.extend(others.iter().map(|it| (it.path.clone(), it.new.clone())));
            if let (Some(old), Some(new)) = (&span.after.head, &next.head) {
                others.extend(self.work_between(old, new).await?);
            }
            touched_by_others.extend(others.into_iter().map(|it| it.path).filter(|path| originals.contains_key(path)));
        }

        unstage.extend(originals.keys().cloned());
        let edit = |(path, new): (PathBuf, _)| Difference { old: latest.remove(&path).flatten(), path, new };
        let edits: Vec<_> = originals.into_iter().map(edit).filter(|edit| edit.old != edit.new).collect();
        let mixed = edits.iter().filter(|edit| touched_by_others.contains(&edit.path));
        let mixed: Vec<_> = mixed.map(|edit| self.shown(&edit.path)).collect();
        if !mixed.is_empty() {
            return Ok(Removal::Mixed(format!("someone else has changed or committed {} since", some_of(&mixed, 5))));
        }
        Ok(Removal::Possible(Target { edits, branch, head, unstage: Some(unstage) }))
    }

    /// Where the job's branch would stand without the change's commits, or why they cannot be taken off it.
    async fn head_without(
        &self,
        spans: &[Span<'_>],
        branch: Option<&str>,
        now: &FolderState,
    ) -> Result<std::result::Result<Option<CommitId>, String>> {
        if now.branch.as_deref() != branch {
            // Switching back is right only if it was the agent that switched, and nothing else has happened.
            let tip = match branch {
                Some(branch) => self.git.tip_of(branch).await?,
                None => None,
            };
            let agent_switched =
                matches!(spans, [only] if only.after.branch == now.branch && only.after.head == now.head);
            let is_unmoved = spans.first().is_some_and(|first| first.before.head == tip);
            let elsewhere = format!("the checkout is no longer on {}", branch.unwrap_or("a detached HEAD"));
            return Ok(if agent_switched && is_unmoved { Ok(tip) } else { Err(elsewhere) });
        }
        let mut head = now.head.clone();
        for span in spans.iter().rev().filter(|span| span.before.head != span.after.head) {
            if span.after.head != head || span.before.branch != span.after.branch {
                return Ok(Err("someone else has committed on top of its commits".into()));
            }
            head.clone_from(&span.before.head);
        }
        if now.head != head
            && let Some(tip) = now.head.as_ref()
            && self.git.has_pushed_any(head.as_deref(), tip).await?
        {
            return Ok(Err("some of the commits made during it are on a remote".into()));
        }
        Ok(Ok(head))
    }

    /// The paths that the change's attempts have touched, up to the state `now`.
    pub(super) async fn touched_by(&self, change: &Change, now: &FolderState) -> Result<HashSet<PathBuf>> {
        let mut touched = HashSet::new();
        for span in spans(&change.footprint, now) {
            let differences = self.work_between(files_of(span.before), files_of(span.after)).await?;
            touched.extend(differences.into_iter().map(|difference| difference.path));
        }
        Ok(touched)
    }

    /// The job's branch for a change with this base: its own, or the one that the user had checked out.
    pub(super) fn branch_at(&self, base: &FolderState) -> Option<String> {
        if let Place::Worktree { branch } = &self.place { Some(branch.clone()) } else { base.branch.clone() }
    }
}
