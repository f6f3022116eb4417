//! Checking that a work folder can land, and committing exactly the tree that passed.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;

use super::{GitError, Kind, Place, Reading, Result, Squash, WorkFolder};
use crate::model::CommitId;
use crate::model::change::{BranchCommit, Change, FolderState, Tree};
use crate::model::command::Ending;
use crate::model::judge::Content;
use crate::model::text::{self, shell_word, some_of};

pub(super) const HOOK_OUTPUT_BYTES: usize = 4000;

/// Why work that passed its check cannot land.
pub enum Obstacle {
    /// In words for the agent.
    Finding(String),
    /// In the user's checkout, the agent must not be sent to tidy up what may be a person's doing.
    NeedsPerson(String),
}

pub enum Committed {
    As(CommitId),
    /// A hook refused the commit, in these words.
    Refused(String),
    /// A hook or another program changed these paths on the way, so the commit was taken back.
    Altered(Vec<String>),
}

impl WorkFolder<'_> {
    /// `keeps_history` is for a plan, whose earlier tasks live in the commits below the change's base.
    pub async fn obstacle(&self, change: &Change, reading: &Reading, keeps_history: bool) -> Result<Option<Obstacle>> {
        let is_own_worktree = self.place != Place::Checkout;
        let untidy = |what: String, finding: String| match is_own_worktree {
            true => Obstacle::Finding(format!("{what}; {finding}")),
            false => Obstacle::NeedsPerson(format!("nothing was pushed, since {what}")),
        };
        let Some(branch) = self.branch_at(&change.base) else {
            let cause = "HEAD was detached when the work began, so there is no branch to push";
            return Ok(Some(Obstacle::NeedsPerson(format!("{cause}; take `push` out of [git], and push by hand"))));
        };
        if let Some(operation) = self.operation_in_progress(reading) {
            return Ok(Some(untidy(format!("{operation} is in progress"), "finish it, or abort it".into())));
        }
        if reading.status.branch.as_ref() != Some(&branch) {
            let found = reading.status.branch.as_deref().unwrap_or("a detached HEAD");
            let what = format!("the work folder is on {found}, and not on the job's branch {branch}");
            return Ok(Some(untidy(
                what,
                format!("return to it with `git switch {}`, with the work", shell_word(&branch)),
            )));
        }
        if let (Some(base), Some(head)) = (&change.base.head, &reading.status.head)
            && keeps_history
            && !self.git.is_ancestor(base, head).await?
        {
            let what = format!("{branch} no longer has the commit {base:.12}, which holds earlier work");
            return Ok(Some(untidy(what, "put it back, and make your own commits on top of it".into())));
        }
        if let (Some(drafts), Some(head), true) = (&change.drafts, &reading.status.head, is_own_worktree)
            && let Some(common) =
                self.git.merge_base(&drafts.floor, head).await?.filter(|common| *common != drafts.floor)
        {
            // The change lands on that commit, and would take back what a reset has dropped of it.
            let kept: Vec<_> = self.changed_paths(&common, &reading.work).await?;
            let mut lost = self.changed_paths(&common, &drafts.floor).await?;
            lost.retain(|path| !kept.contains(path));
            if !lost.is_empty() {
                let what =
                    format!("the work has lost what the commit {:.12} did to {}", drafts.floor, some_of(&lost, 5));
                return Ok(Some(untidy(what, "that is someone else's, so merge it again".into())));
            }
        }
        let marked = match self.diff_base(&change.base) {
            Some(base) => self.with_conflict_markers(base, &reading.work).await?,
            None => Vec::new(),
        };
        Ok((!marked.is_empty())
            .then(|| Obstacle::Finding(format!("there are conflict markers in {}", some_of(&marked, 5)))))
    }

    /// What a change's work is compared with: the base commit in a worktree, where all that is uncommitted will land,
    /// and the starting snapshot in a checkout.
    pub fn diff_base<'c>(&self, base: &'c FolderState) -> Option<&'c str> {
        let commit = if self.place == Place::Checkout { None } else { base.head.as_deref() };
        commit.or(base.snapshot.as_deref())
    }

    /// Git's own test, which obeys `conflict-marker-size`. It mistakes a heading's `=======` for
    /// a marker, so only files that gain or lose a `<<<<<<<` or a `>>>>>>>` are looked at.
    async fn with_conflict_markers(&self, old: &str, new: &str) -> Result<Vec<String>> {
        let call = self.git.call(&["diff-tree", "-r", "--check", "--find-renames", "-G^(<{7}|>{7})( |$)", old, new]);
        let output = call.config("core.whitespace=-trailing-space,-space-before-tab").output().await;
        let output = if output.ending == Ending::Exited(2) { output } else { output.checked()? };
        let said = String::from_utf8_lossy(&output.stdout);
        let places = said.lines().filter_map(|line| line.strip_suffix(": leftover conflict marker")?.rsplit_once(':'));
        let marked: BTreeSet<_> = places.map(|(path, _line)| PathBuf::from(path)).collect();
        Ok(marked.iter().filter(|path| self.is_work(path)).map(|path| self.shown(path)).collect())
    }

    /// What the change has touched and not committed. What its check has just written does not count.
    pub async fn uncommitted_by(&self, change: &Change, before_check: &Tree, reading: &Reading) -> Result<Vec<String>> {
        let head = self.git.or_empty_tree(reading.status.head.as_deref()).await?;
        let before_check = before_check.id.as_deref().unwrap_or(&reading.work);
        let touched = self.touched_by(change, &reading.state(None)).await?;
        let by_the_check: HashSet<_> =
            self.work_between(before_check, &reading.work).await?.into_iter().map(|it| it.path).collect();
        let uncommitted = self.work_between(&head, before_check).await?.into_iter().map(|it| it.path);
        let own = uncommitted.filter(|path| touched.contains(path) && !by_the_check.contains(path));
        Ok(own.map(|path| self.shown(&path)).collect())
    }

    /// True when the worktree holds work, or a state of the plan, that the job's branch does not.
    pub async fn differs_from(&self, tip: &str, reading: &Reading) -> Result<bool> {
        let would_land = |path: &PathBuf| self.is_work(path) || self.plan.iter().any(|plan| path.starts_with(plan));
        let differences = self.git.differences(tip, &reading.everything).await?;
        Ok(reading.unsaved().next().is_some() || differences.iter().any(|difference| would_land(&difference.path)))
    }

    /// The tree that would land: the reading's, with the notes and the private files reset to HEAD.
    pub async fn content(&self, reading: &Reading) -> Result<Content> {
        let head = self.git.or_empty_tree(reading.status.head.as_deref()).await?;
        let mut tree = reading.everything.clone();
        let unwanted: Vec<_> = self.private.iter().chain(&self.notes).collect();
        if reading.status.entries.iter().any(|entry| unwanted.iter().any(|path| entry.path.starts_with(path))) {
            let mut edits = self.git.differences(&tree, &head).await?;
            edits.retain(|edit| unwanted.iter().any(|path| edit.path.starts_with(path)));
            tree = self.tree_with(&tree, edits.into_iter().map(|edit| (edit.path, edit.new)).collect()).await?;
        }
        let mut is_committed = self.git.tree_of(&head).await? == tree;
        // The check may rest on an edit elsewhere in the repository, which the reading does not cover.
        if let Some(scope) = self.scope_paths()
            && is_committed
        {
            let edited = self.git.call(&["diff", "--name-only", "-z", "--no-renames", &head]).bytes().await?;
            is_committed = super::command::fields(&edited).all(|name| super::command::path_of(name).starts_with(scope));
        }
        Ok(Content { tree, commit: if is_committed { reading.status.head.clone() } else { None } })
    }

    /// A commit on no branch with the tree of [`Self::content`], for a fresh checkout.
    pub async fn commit_to_check(&self, reading: &Reading) -> Result<CommitId> {
        let tree = self.content(reading).await?.tree;
        self.commit_tree(&tree, Vec::from_iter(reading.status.head.clone()), "For a fresh checkout").await
    }

    /// Where a change would land, with the branch's present tip.
    pub async fn tip_for(&self, base: &FolderState) -> Result<BranchCommit> {
        let branch = self.branch_at(base).ok_or_else(|| GitError::needs_person("the job has no branch"))?;
        let commit = self.git.tip_of(&branch).await?;
        let commit = commit.ok_or_else(|| GitError::needs_person(format!("the branch {branch} has no commit")))?;
        Ok(BranchCommit { branch, commit })
    }

    /// Commits the tree that was read, with the plan and without the notes. The user's hooks and signing apply.
    pub async fn commit(
        &self,
        reading: &Reading,
        tip: &BranchCommit,
        squash: Option<&Squash>,
        message: &str,
    ) -> Result<Committed> {
        let Some(squash) = squash else { return self.commit_on(reading, tip, None, message).await };
        self.begin_squash(tip, squash).await?;
        let floor = BranchCommit { commit: squash.floor.clone(), ..tip.clone() };
        let committed = self.commit_on(reading, &floor, Some(squash), message).await;
        let ended = self.end_squash(matches!(committed, Ok(Committed::As(_)))).await;
        committed.and_then(|committed| ended.map(|()| committed))
    }

    async fn commit_on(
        &self,
        reading: &Reading,
        tip: &BranchCommit,
        squash: Option<&Squash>,
        message: &str,
    ) -> Result<Committed> {
        let (updates, _) = self.sort_entries(&reading.status).await?;
        self.update_index(None, &updates).await?;
        let unwanted: Vec<_> = self.private.iter().chain(&self.notes).collect();
        let is_edited =
            reading.status.entries.iter().any(|entry| unwanted.iter().any(|path| entry.path.starts_with(path)));
        if is_edited || (squash.is_some() && !unwanted.is_empty()) {
            self.git.call(&["reset", "--quiet"]).paths(unwanted).run().await?;
        }
        let compare_with_tip = ["diff-index", "--cached", "--quiet", "--ignore-submodules=none", &tip.commit];
        let has_staged_changes = self.git.call(&compare_with_tip).answer().await?.is_none();
        if has_staged_changes || squash.is_some_and(|squash| !squash.merged.is_empty()) {
            let mut call = self.git.call(&["commit", "--quiet", "--allow-empty", "--cleanup=whitespace", "--file=-"]);
            if self.git.call(&["config", "user.email"]).answer().await?.is_none() {
                call = call.by_loopctl();
            }
            let output = call.with_hooks().input(message.as_bytes()).output().await;
            // Git itself dies with 128. It exits with 1 when a hook says no, whatever words the hook uses.
            if output.ending == Ending::Exited(1) && !output.stderr.contains("died of signal") {
                let said = format!("{}{}", String::from_utf8_lossy(&output.stdout), output.stderr);
                return Ok(Committed::Refused(text::plain(text::tail(said.trim(), HOOK_OUTPUT_BYTES))));
            }
            output.checked().map_err(explain_signing)?;
        }

        let commit = self.git.tip_of(&tip.branch).await?.unwrap_or_default();
        let altered = self.changed_paths(&reading.work, &commit).await?;
        if altered.is_empty() {
            return Ok(Committed::As(commit));
        }
        self.move_branch(&tip.branch, &commit, &tip.commit, "not the tree that passed").await?;
        Ok(Committed::Altered(altered))
    }
}

fn explain_signing(error: GitError) -> GitError {
    if error.kind != Kind::NeedsPerson || error.message.contains(super::confined::REFUSED) {
        return error;
    }
    let advice = "if signing needs a passphrase, unlock the key in an agent first, since loopctl has no terminal";
    GitError::needs_person(format!("{}; {advice}", error.message))
}
