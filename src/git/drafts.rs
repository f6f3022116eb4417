//! An agent's commits are drafts. They land as one commit, which keeps only what they merged of other people's.

use std::collections::HashSet;
use std::path::PathBuf;

use super::repository::read_line;
use super::{Result, WorkFolder};
use crate::model::change::{BranchCommit, Change, Drafts};
use crate::model::{CommitId, Time};

/// The actions by which a worktree's reflog says that a commit was made there.
const MADE_HERE: &str = "^(commit|cherry-pick|revert|am|.*\\((pick|reword|squash|fixup|continue)\\):|.*: Merge made)";

/// How a change's drafts become one commit.
pub struct Squash {
    /// Its first parent.
    pub(super) floor: CommitId,
    /// Its further parents: the tips of the branches that were merged.
    pub(super) merged: Vec<CommitId>,
    /// The drafts' messages, oldest first.
    pub messages: Vec<String>,
    /// Theirs, as `Name <address>`, with no repeats.
    authors: Vec<String>,
}

impl Squash {
    pub fn parents(&self) -> Vec<CommitId> {
        [&self.floor].into_iter().chain(&self.merged).cloned().collect()
    }

    pub fn merges_others_work(&self) -> bool {
        !self.merged.is_empty()
    }

    /// Those of the drafts, such as a sign-off that a hook asks for, and a line for each further author.
    pub fn trailers(&self) -> Vec<String> {
        let is_a_trailer =
            |line: &&str| line.split_once(": ").is_some_and(|(key, _)| key.contains('-') && !key.contains(' '));
        let closing = self.messages.iter().filter_map(|message| Some(message.rsplit_once("\n\n")?.1));
        let own = closing.flat_map(str::lines).filter(is_a_trailer).map(str::to_owned);
        let authors = self
            .authors
            .iter()
            .take_while(|_| self.authors.len() > 1)
            .map(|author| format!("Co-authored-by: {author}"));
        let mut seen = HashSet::new();
        // Gerrit refuses a second one of these.
        own.chain(authors)
            .filter(|line| seen.insert(if line.starts_with("Change-Id") { String::new() } else { line.clone() }))
            .collect()
    }
}

impl WorkFolder<'_> {
    /// `None` where the branch, which stands at `tip`, has no draft. In a slot nobody else commits, so all that lies
    /// above the base is one.
    pub async fn squash_for(&self, change: &Change, tip: &CommitId) -> Result<Option<Squash>> {
        let mut drafts = change.drafts.clone();
        if change.in_slot.is_some() {
            let earlier = drafts.map(|it| it.earlier).unwrap_or_default();
            drafts = change.base.head.clone().map(|floor| Drafts { floor, earlier });
        }
        match drafts.filter(|drafts| drafts.floor != *tip || !drafts.earlier.is_empty()) {
            Some(drafts) => self.squash_of(&drafts, tip, change.opened_at).await.map(Some),
            None => Ok(None),
        }
    }

    /// `since` is when the change was opened.
    pub async fn squash_of(&self, drafts: &Drafts, tip: &CommitId, since: Time) -> Result<Squash> {
        let tips: Vec<&str> = drafts.earlier.iter().chain([tip]).map(|tip| &**tip).collect();
        let above_the_floor = async |command: &[&str], not: &[&str]| {
            let call = self.git.call(command).args(["--ignore-missing"]).args(tips.iter().copied());
            call.args(["--not", &drafts.floor]).args(not.iter().copied()).args(["--"]).text().await
        };
        let not_in = async |refs: &[&str]| Ok::<_, super::GitError>(ids(&above_the_floor(&["rev-list"], refs).await?));
        let log =
            above_the_floor(&["log", "--topo-order", "--reverse", "-z", "--format=%ct %H %P%x09%an <%ae>%n%B"], &[])
                .await?;
        let commits: Vec<_> = log.split('\0').filter_map(|entry| entry.split_once('\n')).collect();

        // What no other branch has is a draft. So is a commit on a side branch, if it was made here, or made meanwhile
        // and is not the user's. What a remote has can no longer be taken back.
        let mut own = not_in(&["--remotes", "--tags", "--exclude=loopctl/*", "--branches"]).await?;
        let [mut unpushed, mut made_here, mut not_the_users]: [HashSet<String>; 3] = Default::default();
        if own.len() < commits.len() {
            let reflog = self.git.call(&[
                "log",
                "--walk-reflogs",
                "--format=%H",
                "-E",
                "--grep-reflog",
                MADE_HERE,
                "HEAD",
                "--",
            ]);
            made_here = ids(&reflog.text().await?);
            (unpushed, not_the_users) = (not_in(&["--remotes"]).await?, not_in(&["main-worktree/HEAD"]).await?);
        }
        let (mut messages, mut others, mut merged) = (Vec::new(), HashSet::new(), tips.clone());
        let mut authors = Vec::new();
        for (header, message) in commits {
            let (header, author) = header.split_once('\t').unwrap_or((header, ""));
            let [time, id, ref parents @ ..] = header.split_whitespace().collect::<Vec<_>>()[..] else { continue };
            let is_new = time.parse().is_ok_and(|time: i64| time > since.timestamp()) && not_the_users.contains(id);
            let is_on_a_draft = parents.iter().any(|parent| own.contains(*parent));
            if own.contains(id) || (unpushed.contains(id) && (made_here.contains(id) || is_new || is_on_a_draft)) {
                own.insert(id.to_owned());
                messages.push(message.trim().to_owned());
                authors.extend(Some(author.to_owned()).filter(|author| !authors.contains(author)));
                merged.extend(parents);
            } else {
                others.insert(id);
            }
        }
        merged.retain(|id| others.remove(id));
        let mut merged: Vec<_> = merged.into_iter().map(CommitId::from).collect();
        if merged.len() > 1 {
            let independent = self.git.call(&["merge-base", "--independent"]).args(merged.iter().map(|id| &**id));
            merged = independent.text().await?.lines().map(CommitId::from).collect();
        }
        Ok(Squash { floor: drafts.floor.clone(), merged, messages, authors })
    }

    /// Names the floor and the tip of the drafts, while they are off the branch.
    fn drafts_marker(&self) -> PathBuf {
        self.git.repository.git_dir.join("loopctl-drafts")
    }

    /// Makes the next `git commit` the squash, and leaves the files as they are. [`Self::end_squash`] has to follow.
    pub(super) async fn begin_squash(&self, tip: &BranchCommit, Squash { floor, merged, .. }: &Squash) -> Result<()> {
        crate::files::replace(&self.drafts_marker(), format!("{} {floor} {}", tip.branch, tip.commit).as_bytes())?;
        self.move_branch(&tip.branch, &tip.commit, floor, "to land as one commit").await?;
        if !merged.is_empty() {
            let git_dir = &self.git.repository.git_dir;
            std::fs::write(git_dir.join("MERGE_MODE"), "no-ff")?;
            std::fs::write(git_dir.join("MERGE_HEAD"), merged.iter().map(|id| format!("{id}\n")).collect::<String>())?;
        }
        Ok(())
    }

    /// Puts the drafts back on the branch unless a commit has taken their place, as when a hook or a crash came between.
    pub async fn end_squash(&self, has_landed: bool) -> Result<()> {
        let Some(marker) = read_line(&self.drafts_marker()) else { return Ok(()) };
        if let [branch, floor, tip] = marker.split(' ').collect::<Vec<_>>()[..]
            && !has_landed
            && self.git.tip_of(branch).await?.as_deref() == Some(floor)
        {
            self.move_branch(branch, floor, tip, "nothing has landed").await?;
        }
        for file in ["MERGE_HEAD", "MERGE_MODE"] {
            _ = std::fs::remove_file(self.git.repository.git_dir.join(file));
        }
        Ok(std::fs::remove_file(self.drafts_marker())?)
    }

    /// Git refuses unless the branch stands at `from`.
    pub(super) async fn move_branch(&self, branch: &str, from: &str, to: &str, why: &str) -> Result<()> {
        let (why, branch) = (format!("loopctl: {why}"), format!("refs/heads/{branch}"));
        self.git.call(&["update-ref", "-m", &why, &branch, to, from]).by_loopctl().run().await
    }
}

fn ids(lines: &str) -> HashSet<String> {
    lines.lines().map(str::to_owned).collect()
}
