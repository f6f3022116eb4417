//! What a piece of work comes to, for a person who is about to merge it.

use std::collections::{HashMap, HashSet};

use serde::Serialize;

use super::command::{fields, path_of};
use super::{Result, WorkFolder};

/// Field names are part of the interface.
#[derive(Clone, Debug, Serialize)]
pub struct ChangedFile {
    pub path: String,
    /// `added`, `changed` or `deleted`.
    pub change: &'static str,
    /// `None` for a binary file.
    pub lines_added: Option<u64>,
    pub lines_removed: Option<u64>,
    /// `None` for one that is gone.
    pub bytes: Option<u64>,
}

/// The user's branch, beside the job's.
#[derive(Clone, Debug, Serialize)]
pub struct UsersBranch {
    pub name: String,
    /// How many of its commits the job's branch lacks.
    pub new_commits: u64,
    pub conflicts: Vec<String>,
    /// It has all of the job's branch.
    pub is_merged: bool,
}

impl WorkFolder<'_> {
    pub async fn changed_files(&self, old: &str, new: &str) -> Result<Vec<ChangedFile>> {
        let differences = self.work_between(old, new).await?;
        let added: HashSet<_> = differences.iter().filter(|it| it.old.is_none()).map(|it| &it.path).collect();
        let ids = String::from_iter(differences.iter().filter_map(|it| Some(format!("{}\n", it.new.as_ref()?.id))));
        let sizes = self.git.call(&["cat-file", "--batch-check=%(objectsize)"]).input(ids.as_bytes()).text().await?;
        let present = differences.iter().filter(|it| it.new.is_some()).map(|it| &it.path);
        let sizes: HashMap<_, _> = present.zip(sizes.lines().map(|size| size.parse().ok())).collect();

        let count = ["diff-tree", "-r", "-z", "--numstat", "--no-renames", "--no-ext-diff", "--no-textconv", old, new];
        let listed = self.git.call(&count).paths(self.scope_paths()).bytes().await?;
        let read = |line: &[u8]| {
            let [plus, minus, name] = line.splitn(3, |byte| *byte == b'\t').collect::<Vec<_>>()[..] else {
                return None;
            };
            let (path, number) = (path_of(name), |digits| str::from_utf8(digits).ok()?.parse().ok());
            let change = if added.contains(&path) {
                "added"
            } else if sizes.contains_key(&path) {
                "changed"
            } else {
                "deleted"
            };
            let bytes = sizes.get(&path).copied().flatten();
            self.is_work(&path).then(|| ChangedFile {
                path: self.shown(&path),
                change,
                lines_added: number(plus),
                lines_removed: number(minus),
                bytes,
            })
        };
        Ok(fields(&listed).filter_map(read).collect())
    }

    /// `head` is the tip of the user's branch, and `tip` that of the job's.
    pub async fn compare_branches(&self, name: String, head: &str, tip: &str) -> Result<UsersBranch> {
        let is_merged = self.git.is_ancestor(tip, head).await?;
        let new_commits =
            self.git.call(&["rev-list", "--count", head, "--not", tip, "--"]).text().await?.trim().parse().unwrap_or(0);
        let conflicts = if is_merged || new_commits == 0 { Vec::new() } else { self.merge_commits(head, tip).await?.1 };
        Ok(UsersBranch { name, new_commits, conflicts, is_merged })
    }
}
