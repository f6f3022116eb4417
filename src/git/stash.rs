//! The user's stash, which every worktree shares. An agent's `git stash pop` takes whatever entry lies on top.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::command::fields;
use super::outgoing::Finding;
use super::{FileChange, Git, Result, WorkFolder};

/// A shorter addition, such as a closing brace, is in anybody's work.
const SHORTEST_ADDITION: usize = 8;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StashEntry {
    pub id: String,
    /// The commit that it was made on, and the one with its untracked files.
    base: String,
    untracked: Option<String>,
    pub subject: String,
}

impl StashEntry {
    /// Reads `ID PARENTS<tab>SUBJECT`.
    fn parse(line: &[u8]) -> Option<Self> {
        let line = String::from_utf8_lossy(line);
        let (ids, subject) = line.trim().split_once('\t')?;
        let [id, base, _index, ref rest @ ..] = ids.split(' ').collect::<Vec<_>>()[..] else { return None };
        Some(Self {
            id: id.into(),
            base: base.into(),
            untracked: rest.first().map(|id| (*id).into()),
            subject: subject.into(),
        })
    }

    pub fn is_a_jobs(&self) -> bool {
        ["WIP on loopctl/", "On loopctl/"].iter().any(|start| self.subject.starts_with(start))
    }
}

impl Git<'_> {
    pub(super) async fn stash(&self) -> Result<Vec<StashEntry>> {
        if !self.repository.may_have_ref("refs/stash") {
            return Ok(Vec::new());
        }
        let listed = self.call(&[
            "log",
            "--walk-reflogs",
            "--ignore-missing",
            "-z",
            "--format=%H %P%x09%gs",
            "refs/stash",
            "--",
        ]);
        Ok(fields(&listed.bytes().await?).filter_map(StashEntry::parse).collect())
    }

    pub async fn put_back_on_the_stash(&self, entry: &StashEntry) -> Result<()> {
        self.call(&["stash", "store", "--quiet", "-m", &entry.subject, &entry.id]).by_loopctl().run().await
    }
}

impl WorkFolder<'_> {
    /// Where the entries are kept that have left the stash during an attempt.
    pub(super) fn dropped_stashes(&self) -> String {
        format!("{}/stash", self.refs)
    }

    /// The user's entries that the work between `base` and `tree` holds.
    pub async fn stashes_in(&self, base: &str, tree: &str) -> Result<Vec<Finding>> {
        let mut dropped = Vec::new();
        if self.git.repository.may_have_ref(&self.dropped_stashes()) {
            let format = "--format=%(objectname) %(parent)%09%(subject)%00";
            let listed = self.git.call(&["for-each-ref", format, &self.dropped_stashes()]).bytes().await?;
            dropped.extend(fields(&listed).filter_map(StashEntry::parse));
        }
        let mut entries = self.git.stash().await?;
        entries.retain(|entry| !entry.is_a_jobs() && dropped.iter().all(|it| it.id != entry.id));
        let mut findings = Vec::new();
        for (place, (entry, taken)) in
            self.taken_from([&dropped[..], &entries].concat(), base, tree).await?.into_iter().enumerate()
        {
            // Of an entry that is still there, the agent may have come to the same edit in one file by itself.
            if place < dropped.len() || taken.is_whole {
                let what = format!("holds the user's stashed work, {:.12}", entry.id);
                findings.extend(taken.paths.into_iter().map(|place| Finding {
                    place,
                    what: what.clone(),
                    content: entry.id.clone(),
                }));
            }
        }
        Ok(findings)
    }

    /// What of each entry the work between `base` and `tree` holds.
    pub async fn taken_from(
        &self,
        entries: Vec<StashEntry>,
        base: &str,
        tree: &str,
    ) -> Result<Vec<(StashEntry, Taken)>> {
        if entries.is_empty() {
            return Ok(Vec::new());
        }
        let (empty, work) = (self.git.or_empty_tree(None).await?, self.edits_between(base, &[], tree).await?);
        let work: HashMap<_, _> = work.into_iter().map(|edit| (edit.path.clone(), edit)).collect();
        let pairs =
            entries.iter().flat_map(|it| [[&*it.base, &it.id], [&empty, it.untracked.as_ref().unwrap_or(&empty)]]);
        let stashed = self.git.differences_of_each(&Vec::from_iter(pairs)).await?;
        let mut all = Vec::new();
        for (entry, stashed) in entries.iter().zip(stashed.chunks(2)) {
            let stashed =
                Vec::from_iter(stashed.concat().into_iter().filter(|it| it.new.is_some()).map(FileChange::from));
            let pairs = stashed.iter().filter_map(|theirs| Some([theirs.clone(), work.get(&theirs.path)?.clone()]));
            let pairs = Vec::from_iter(pairs.flatten());
            let (texts, mut paths) = (self.texts_of(&pairs).await?, Vec::new());
            for (files, texts) in pairs.chunks(2).zip(texts.chunks(2)) {
                let [theirs, ours] = [&texts[0], &texts[1]].map(added_lines);
                let is_telling = theirs.iter().map(|line| line.len()).sum::<usize>() >= SHORTEST_ADDITION;
                if files[0].has_the_same_result(&files[1]) || (is_telling && theirs.is_subset(&ours)) {
                    paths.push(self.shown(&files[0].path));
                }
            }
            all.push((entry.clone(), Taken { is_whole: paths.len() == stashed.len(), paths }));
        }
        Ok(all)
    }
}

pub struct Taken {
    pub paths: Vec<String>,
    is_whole: bool,
}

fn added_lines([old, new]: &[Option<String>; 2]) -> HashSet<&str> {
    let [old, new] =
        [old, new].map(|text| HashSet::from_iter(text.iter().flat_map(|text| text.lines()).map(str::trim)));
    let (old, new): (HashSet<&str>, HashSet<&str>) = (old, new);
    &new - &old
}
