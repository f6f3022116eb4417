//! What the user had not committed when a job began in their checkout, and whether an attempt has wiped any of it.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{Depth, FileChange, Reading, Result, WorkFolder};
use crate::model::CommitId;

#[derive(Clone, Serialize, Deserialize)]
pub struct Uncommitted {
    head: CommitId,
    /// Holds the files, and in a second parent what was only staged. It gets a ref once something is lost.
    commit: CommitId,
    /// Those that have not been reported as lost.
    paths: Vec<String>,
}

/// True when the user had added lines, and none of them is left, nor most of the words that they brought.
fn is_overwritten(committed: &str, users: &str, now: &str) -> bool {
    let [old_lines, lines] = [committed, now].map(|text| HashSet::<_>::from_iter(text.lines().map(str::trim)));
    let added = Vec::from_iter(users.lines().map(str::trim).filter(|it| !it.is_empty() && !old_lines.contains(it)));
    let [old_words, users_words, words] =
        [committed, users, now].map(|text| HashSet::<_>::from_iter(text.split(|it: char| !it.is_alphanumeric())));
    let (kept, lost): (Vec<&str>, Vec<_>) =
        users_words.difference(&old_words).filter(|it| it.len() > 1).partition(|it| words.contains(**it));
    !added.is_empty() && !added.iter().any(|line| lines.contains(line)) && kept.len() <= lost.len()
}

impl WorkFolder<'_> {
    pub async fn note_uncommitted(
        &self,
        reading: &Reading,
        is_output: impl Fn(&Path) -> bool,
    ) -> Result<Option<Uncommitted>> {
        let paths = reading
            .status
            .entries
            .iter()
            .map(|entry| &entry.path)
            .filter(|path| self.is_work(path) && !is_output(path));
        let paths = Vec::from_iter(paths.map(|path| path.to_string_lossy().into_owned()));
        let (Some(head), false) = (reading.status.head.clone(), paths.is_empty()) else { return Ok(None) };
        let staged = Vec::from_iter(self.commit_of_index(reading).await?);
        let commit = self.commit_of(reading, "What you had not committed", staged).await?;
        Ok(Some(Uncommitted { head, commit, paths }))
    }

    /// The paths that have lost the user's edit since the last call, and the ref that now keeps it.
    pub async fn keep_what_is_wiped(&self, users: &mut Uncommitted) -> Result<Option<(Vec<String>, String)>> {
        if users.paths.is_empty() {
            return Ok(None);
        }
        let Some(now) = self.read(Depth::Routine).await? else { return Ok(None) };
        let watched = HashSet::<_>::from_iter(users.paths.iter().map(String::as_str));
        let is_watched = |it: &FileChange| watched.contains(&*it.path.to_string_lossy());
        let mut still_edited = HashSet::<_>::from_iter(now.status.entries.iter().map(|it| it.path.clone()));
        let mut since_head = self.edits_between(&users.head, &[], &now.work).await?;
        since_head.retain(is_watched);
        still_edited.extend(since_head.iter().map(|it| it.path.clone()));
        let mut wiped =
            HashSet::<_>::from_iter(users.paths.iter().filter(|path| !still_edited.contains(Path::new(path))).cloned());
        let (rewritten, others): (Vec<_>, Vec<_>) =
            self.edits_between(&users.commit, &[], &now.work).await?.into_iter().partition(is_watched);
        if !rewritten.is_empty() {
            let committed =
                BTreeMap::from_iter(since_head.iter().map(|it| &it.path).zip(self.texts_of(&since_head).await?));
            for (file, texts) in rewritten.iter().zip(self.texts_of(&rewritten).await?) {
                let [theirs, now] = texts.map(Option::unwrap_or_default);
                let committed = committed.get(&file.path).and_then(|[old, _]| old.as_deref()).unwrap_or_default();
                if is_overwritten(committed, &theirs, &now) {
                    wiped.insert(file.path.to_string_lossy().into_owned());
                }
            }
        }
        let elsewhere = HashSet::<_>::from_iter(others.iter().filter_map(FileChange::new_id));
        for moved in rewritten.iter().filter(|it| it.old_id().is_some_and(|id| elsewhere.contains(id))) {
            wiped.remove(&*moved.path.to_string_lossy());
        }
        if wiped.is_empty() {
            return Ok(None);
        }
        let kept = format!("{}/lost/uncommitted-{:.7}", self.refs, users.commit);
        self.set_ref(&kept, &users.commit, "What you had not committed").await?;
        Ok(Some((users.paths.extract_if(.., |path| wiped.contains(path)).collect(), kept)))
    }
}
