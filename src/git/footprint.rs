//! Telling a change's edits from other people's, in a checkout that they share.
//!
//! Whatever differs between the start of an attempt and the end of its check is the change's own.
//! Whatever differs between one such period and the next is someone else's.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;

use super::history::{Difference, Object};
use super::{Place, Result, Target, WorkFolder};
use crate::model::change::{Change, Company, FolderState, Period, Saved};
use crate::model::text::some_of;
use crate::model::{CommitId, TreeId};

/// What taking a change out of the tree would come to.
pub enum Removal {
    Possible(Target),
    /// It would undo what is not the change's, or what others may already have. Holds the reason.
    Mixed(String),
}

/// What some periods have done to the files.
struct Footprint {
    /// From what they left to what was there before them.
    edits: Vec<Difference>,
    /// Likewise, for the files that someone else has changed or committed since.
    mixed: Vec<Difference>,
    /// Left in the index, what they have only staged would go into the next commit.
    unstage: HashSet<PathBuf>,
}

/// One file's history through those periods.
struct History {
    original: Option<Object>,
    latest: Option<Object>,
    /// All that it held at either end of a period. Whoever goes back to one of these, as a revert does, adds nothing.
    versions: Vec<Option<Object>>,
    is_mixed: bool,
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
        match change.footprint.iter().find_map(|period| period.shared_with.as_ref()) {
            Some(Company::Job(other)) => {
                return Ok(Removal::Mixed(format!("the job {other} worked in the same files at the same time")));
            }
            Some(Company::Unknown(paths)) => {
                let paths = some_of(paths, 5);
                return Ok(Removal::Mixed(format!(
                    "{paths} changed after loopctl was cut off, and may hold your edits too"
                )));
            }
            None => {}
        }
        Ok(match self.without(&change.footprint, self.branch_at(&change.base), &saved.state).await? {
            Ok((target, mixed)) if mixed.is_empty() => Removal::Possible(target),
            Ok((_, mixed)) => {
                Removal::Mixed(format!("someone else has changed or committed {} since", some_of(&mixed, 5)))
            }
            Err(reason) => Removal::Mixed(reason),
        })
    }

    /// The checkout without what these periods did, and the files that stay since they also hold someone else's edits.
    /// The inner error says why their commits cannot be taken off `branch`.
    async fn without(
        &self,
        periods: &[Period],
        branch: Option<String>,
        now: &FolderState,
    ) -> Result<std::result::Result<(Target, Vec<String>), String>> {
        let head = match self.head_without(&spans(periods, now), branch.as_deref(), now).await? {
            Ok(head) => head,
            Err(reason) => return Ok(Err(reason)),
        };
        let Footprint { edits, mixed, unstage } = self.footprint(periods, now).await?;
        let mixed = mixed.iter().map(|edit| self.shown(&edit.path)).collect();
        Ok(Ok((Target { edits, branch, head, unstage: Some(unstage) }, mixed)))
    }

    /// `whole`, but only as far as these periods have changed the work, and with the files that are left for that.
    /// `kept` are absolute paths.
    pub async fn narrow(
        &self,
        whole: Target,
        periods: &[Period],
        now: &FolderState,
        kept: &[PathBuf],
    ) -> Result<std::result::Result<(Target, Vec<String>), String>> {
        let narrowed = self.without(periods, whole.branch, now).await?;
        Ok(narrowed.map(|(mut own, mixed)| {
            own.edits.retain(|edit| !kept.contains(&self.absolute(&edit.path)));
            own.edits.extend(whole.edits.into_iter().filter(|edit| !self.is_work(&edit.path)));
            (own, mixed)
        }))
    }

    /// Two trees that differ by what these periods did, and by nothing that anyone else did.
    pub async fn trees_around(&self, periods: &[Period], now: &FolderState) -> Result<[TreeId; 2]> {
        let Footprint { edits, mixed, .. } = self.footprint(periods, now).await?;
        let (after, before) =
            edits.into_iter().chain(mixed).map(|it| ((it.path.clone(), it.old), (it.path, it.new))).unzip();
        let start = periods.first().map_or(files_of(now), |first| files_of(&first.before));
        Ok([self.tree_with(start, before).await?, self.tree_with(start, after).await?])
    }

    async fn footprint(&self, periods: &[Period], now: &FolderState) -> Result<Footprint> {
        let spans = spans(periods, now);
        let states = Vec::from_iter(spans.iter().flat_map(|span| [span.before, span.after]).chain([now]));
        let mut trees = self.git.trees_of(&Vec::from_iter(states.iter().map(|it| files_of(it)))).await?;
        // No ref holds the tree that a period left, so git may have expired it.
        for after in (1..trees.len() - 1).step_by(2) {
            trees[after] = trees[after].take().or(trees[after + 1].clone());
        }
        let pairs =
            Vec::from_iter(trees.windows(2).map(|pair| [0, 1].map(|side| pair[side].as_deref().unwrap_or_default())));
        let differences = self.git.differences_of_each(&pairs).await?;
        let descriptions =
            self.describe_each(&Vec::from_iter(states.iter().filter_map(|it| it.snapshot.as_ref()))).await?;
        let describe = |state: &FolderState| {
            state.snapshot.as_deref().and_then(|id| descriptions.get(id)).cloned().unwrap_or_default()
        };

        let (mut files, mut unstage, mut heads) = (BTreeMap::<PathBuf, History>::new(), HashSet::new(), HashSet::new());
        for (place, (span, differences)) in spans.iter().zip(differences.chunks(2)).enumerate() {
            let before = describe(span.before);
            unstage.extend(describe(span.after).staged.into_iter().filter(|path| !before.staged.contains(path)));
            for Difference { path, old, new } in
                differences[0].iter().filter(|it| self.is_work(&it.path) && !before.lacks(&it.path))
            {
                let first = || History { original: old.clone(), latest: None, versions: Vec::new(), is_mixed: false };
                let file = files.entry(path.clone()).or_insert_with(first);
                file.versions.extend([old.clone(), new.clone()]);
                file.latest.clone_from(new);
            }
            for Difference { path, new, .. } in &differences[1] {
                match files.get_mut(path) {
                    Some(file) if file.versions.contains(new) => file.latest.clone_from(new),
                    Some(file) => file.is_mixed = true,
                    None => {}
                }
            }
            heads.extend([&span.before.head, &span.after.head]);
            if let (Some(old), next @ Some(new)) = (&span.after.head, &states[2 * place + 2].head)
                && !heads.contains(next)
            {
                for committed in self.work_between(old, new).await? {
                    files.entry(committed.path).and_modify(|file| file.is_mixed = true);
                }
            }
        }
        unstage.extend(files.iter().filter(|(_, file)| !file.is_mixed).map(|(path, _)| path.clone()));
        let (mut edits, mut mixed) = (Vec::new(), Vec::new());
        for (path, History { original, latest, is_mixed, .. }) in
            files.into_iter().filter(|(_, it)| it.original != it.latest)
        {
            if is_mixed { &mut mixed } else { &mut edits }.push(Difference { path, old: latest, new: original });
        }
        Ok(Footprint { edits, mixed, unstage })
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
            // Its commits may be off the branch already, as after a recovery.
            if let (Some(own), true) = (&span.after.head, span.after.head != head)
                && (head.is_none() || !self.git.is_ancestor(own, head.as_deref().unwrap_or_default()).await?)
            {
                continue;
            }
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
