//! Snapshots: commits that hold a work folder as it stands, and that no branch has.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::command::{Call, path_of};
use super::status::EntryKind;
use super::{Place, Reading, Result, WorkFolder};
use crate::model::CommitId;
use crate::model::change::Saved;

/// The trailer by which a snapshot remembers the branch that it was taken on.
const BRANCH: &str = "Loopctl-Branch: ";
/// One for each path that was there and is not in the snapshot, so that going back leaves it alone.
const UNSAVED: &str = "Loopctl-Unsaved: ";
/// One for each path that was staged, by which a discard tells what a change staged from what the user did.
const STAGED: &str = "Loopctl-Staged: ";

/// What a snapshot says of itself.
#[derive(Clone, Default)]
pub(super) struct Description {
    /// `None` for a detached HEAD.
    pub branch: Option<String>,
    pub unsaved: HashSet<PathBuf>,
    pub staged: HashSet<PathBuf>,
}

impl Description {
    /// True for a path that was there, and that the snapshot does not hold.
    pub fn lacks(&self, path: &Path) -> bool {
        !self.unsaved.is_empty() && path.ancestors().any(|it| self.unsaved.contains(it))
    }

    fn of(message: &str) -> Self {
        let decoded = |name| path_of(&percent_encoding::percent_decode_str(name).collect::<Vec<_>>());
        let paths = |trailer| message.lines().filter_map(|line| line.strip_prefix(trailer)).map(decoded).collect();
        Self {
            branch: message.trim_end().lines().last().and_then(|line| line.strip_prefix(BRANCH)).map(str::to_owned),
            unsaved: paths(UNSAVED),
            staged: paths(STAGED),
        }
    }
}

impl Call<'_> {
    /// For commits and reflog entries that are loopctl's own bookkeeping, also where git has no identity.
    pub fn by_loopctl(self) -> Self {
        self.config("user.name=loopctl").config("user.email=loopctl@localhost")
    }
}

impl WorkFolder<'_> {
    /// Keeps the reading in the reflog of the job's `snapshot` ref, until git expires it.
    pub async fn snapshot(&self, reading: &Reading, message: &str) -> Result<CommitId> {
        let commit = self.commit_of(reading, message, Vec::new()).await?;
        self.set_ref(&self.snapshots, &commit, message).await?;
        Ok(commit)
    }

    /// Keeps the reading for good, under a ref that starts with `name`, before something is taken out of the tree.
    /// Its further parents hold the index and the job's branch, where those have anything of their own.
    pub async fn save(&self, reading: &Reading, name: &str, message: &str) -> Result<Saved> {
        let mut parents = Vec::from_iter(self.commit_of_index(reading).await?);
        if let Place::Worktree { branch } = &self.place {
            parents.extend(self.git.tip_of(branch).await?.filter(|tip| Some(tip) != reading.status.head.as_ref()));
        }
        let commit = self.commit_of(reading, message, parents).await?;
        // With the commit in its name, the ref can never replace one that another job or ledger made.
        let reference = format!("{}/{name}-{commit:.7}", self.refs);
        self.set_ref(&reference, &commit, message).await?;
        Ok(Saved { reference, state: reading.state(Some(commit)) })
    }

    /// A commit on top of HEAD that no ref holds.
    pub(super) async fn commit_of(
        &self,
        reading: &Reading,
        message: &str,
        more_parents: Vec<CommitId>,
    ) -> Result<CommitId> {
        let mut message = format!("{}\n\n", crate::model::text::one_line(message, 400));
        let staged = reading.status.entries.iter().filter(|entry| entry.is_staged()).map(|entry| (STAGED, &entry.path));
        for (trailer, path) in
            reading.unsaved().chain(reading.status.local.keys()).map(|path| (UNSAVED, path)).chain(staged)
        {
            let name = percent_encoding::percent_encode(path.as_os_str().as_encoded_bytes(), ESCAPED);
            message += &format!("{trailer}{name}\n");
        }
        message += &format!("{BRANCH}{}\n", reading.status.branch.as_deref().unwrap_or_default());
        let parents = reading.status.head.iter().cloned().chain(more_parents);
        self.commit_tree(&reading.everything, parents.collect(), &message).await
    }

    /// `None` unless some content is in the index alone: staged, and edited or deleted since.
    pub(super) async fn commit_of_index(&self, reading: &Reading) -> Result<Option<CommitId>> {
        let entries = &reading.status.entries;
        if !entries.iter().any(|it| it.is_staged() && it.differs_from_index() && it.kind != EntryKind::Unmerged) {
            return Ok(None);
        }
        let index = self.copy_of_index()?;
        // Both sides of a conflict are in commits already.
        self.drop_conflicts(&index).await?;
        let tree = self.git.call(&["write-tree"]).index(&index).text().await?;
        let parents = reading.status.head.iter().cloned().collect();
        self.commit_tree(&tree, parents, "What was staged").await.map(Some)
    }

    pub(super) async fn commit_tree(&self, tree: &str, parents: Vec<CommitId>, message: &str) -> Result<CommitId> {
        let parents = parents.into_iter().flat_map(|parent| ["-p".to_owned(), parent.to_string()]);
        let call = self.git.call(&["commit-tree", "--no-gpg-sign", tree]).args(parents);
        call.by_loopctl().input(message.as_bytes()).id().await
    }

    pub(super) async fn set_ref(&self, reference: &str, commit: &str, message: &str) -> Result<()> {
        let message = crate::model::text::one_line(message, 200);
        self.git.call(&["update-ref", "--create-reflog", "-m", &message, reference, commit]).by_loopctl().run().await
    }

    pub(super) async fn describe(&self, snapshot: &str) -> Result<Description> {
        Ok(Description::of(&self.git.call(&["cat-file", "commit", snapshot]).text().await?))
    }

    /// By their ids.
    pub(super) async fn describe_each(&self, snapshots: &[&CommitId]) -> Result<HashMap<String, Description>> {
        let ids = String::from_iter(snapshots.iter().map(|id| format!("{id}\n")));
        let log = self.git.call(&["log", "--no-walk", "--ignore-missing", "--stdin", "-z", "--format=%H%n%B"]);
        let log = log.input(ids.as_bytes()).text().await?;
        Ok(log
            .split('\0')
            .filter_map(|it| it.split_once('\n'))
            .map(|(id, message)| (id.into(), Description::of(message)))
            .collect())
    }

    /// The branch that `snapshot` was taken on; `None` for a detached HEAD.
    pub async fn branch_of(&self, snapshot: &str) -> Result<Option<String>> {
        Ok(self.describe(snapshot).await?.branch)
    }
}

const ESCAPED: &percent_encoding::AsciiSet = &percent_encoding::CONTROLS.add(b'%').add(b' ');
