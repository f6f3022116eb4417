//! What the judge needs of git: the edits of a change, trees that mix old files with new ones, and a checkout of its own.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::command::{fields, path_of};
use super::history::{Difference, Object};
use super::repository::read_line;
use super::{Git, Result, WorkFolder};
use crate::model::{CommitId, Fingerprint, TreeId};

/// Larger files are generated or data. Past the total, the smallest are read.
const LARGEST_TEXT: usize = 1 << 20;
const MOST_TEXT: usize = 16 << 20;

/// A file that differs between a change's base and its tree.
#[derive(Clone, Debug)]
pub struct FileChange {
    pub path: PathBuf,
    old: Option<Object>,
    new: Option<Object>,
}

/// What a file is to hold in a mixed tree.
pub enum Version<'v> {
    Old,
    Text(&'v str),
}

impl From<Difference> for FileChange {
    fn from(Difference { path, old, new }: Difference) -> Self {
        Self { path, old, new }
    }
}

impl FileChange {
    pub(super) fn has_the_same_result(&self, other: &Self) -> bool {
        self.new == other.new
    }

    pub(super) fn old_id(&self) -> Option<&str> {
        self.old.as_ref().map(|it| &*it.id)
    }

    pub(super) fn new_id(&self) -> Option<&str> {
        self.new.as_ref().map(|it| &*it.id)
    }

    pub fn fingerprint<'c>(changes: impl Iterator<Item = &'c Self>) -> Fingerprint {
        Fingerprint::of(format!("{:?}", Vec::from_iter(changes.map(|it| (&it.path, &it.new)))))
    }
}

impl WorkFolder<'_> {
    /// `others` are the trees before and after each edit that someone else made meanwhile. Those count as part of the base.
    pub async fn edits_between(&self, base: &str, others: &[(TreeId, TreeId)], tree: &str) -> Result<Vec<FileChange>> {
        let mut edits = BTreeMap::new();
        for it in self.work_between(base, tree).await? {
            edits.insert(it.path.clone(), FileChange::from(it));
        }
        for (before, after) in others {
            // Git may have expired those trees.
            let Ok(theirs) = self.work_between(before, after).await else { continue };
            let since: BTreeMap<_, _> =
                self.work_between(after, tree).await?.into_iter().map(|it| (it.path, it.new)).collect();
            for it in theirs {
                match since.get(&it.path) {
                    Some(new) => {
                        edits.insert(it.path.clone(), FileChange { path: it.path, old: it.new, new: new.clone() })
                    }
                    None => edits.remove(&it.path),
                };
            }
        }
        Ok(edits.into_values().collect())
    }

    /// The old and the new text of each. It is `None` where there is no file, and empty for one that is not read.
    pub async fn texts_of(&self, changes: &[FileChange]) -> Result<Vec<[Option<String>; 2]>> {
        let objects = changes.iter().flat_map(|it| it.old.iter().chain(&it.new)).filter(|it| !it.is_submodule());
        let ids: String = objects.map(|it| format!("{}\n", it.id)).collect();
        let mut texts = BTreeMap::new();
        if !ids.is_empty() {
            let sizes = self
                .git
                .call(&["cat-file", "--batch-check=%(objectsize) %(objectname)"])
                .input(ids.as_bytes())
                .text()
                .await?;
            let sized = sizes
                .lines()
                .filter_map(|line| line.split_once(' ').and_then(|(size, id)| Some((size.parse::<usize>().ok()?, id))));
            let mut total = 0;
            let mut wanted = Vec::from_iter(std::collections::BTreeSet::from_iter(sized));
            wanted.retain(|(size, _)| {
                total += size;
                *size <= LARGEST_TEXT && total <= MOST_TEXT
            });
            let ids: String = wanted.iter().map(|(_, id)| format!("{id}\n")).collect();
            let all = self
                .git
                .call(&["cat-file", "--batch="])
                .input(ids.as_bytes())
                .keep_at_most(2 * MOST_TEXT)
                .bytes()
                .await?;
            let mut rest = &all[..];
            // Each object lies between two line ends.
            for (size, id) in wanted {
                let Some((object, more)) = rest.split_at_checked(size + 2) else { break };
                texts.insert(id.to_owned(), String::from_utf8_lossy(&object[1..=size]).replace("\r\n", "\n"));
                rest = more;
            }
        }
        let text = |object: &Option<Object>| object.as_ref().map(|it| texts.get(&it.id).cloned().unwrap_or_default());
        Ok(changes.iter().map(|it| [text(&it.old), text(&it.new)]).collect())
    }

    /// The lines of `commit` that have one of these words, each with its file.
    pub async fn lines_with(&self, words: &[&str], commit: &str) -> Result<Vec<(String, String)>> {
        let patterns = words.join("\n");
        let call = self.git.call(&[
            "grep",
            "-I",
            "-F",
            "-z",
            "--no-color",
            "--no-line-number",
            "--no-column",
            "--full-name",
            "-f",
            "-",
            commit,
        ]);
        let output = call.input(patterns.as_bytes()).keep_at_most(MOST_TEXT).output().await;
        let found = String::from_utf8_lossy(&output.stdout);
        let lines = found.lines().filter_map(|line| line.strip_prefix(commit)?.strip_prefix(':')?.split_once('\0'));
        Ok(lines.map(|(path, line)| (path.to_owned(), line.to_owned())).collect())
    }

    /// A commit on no branch, on top of `parent`, that has `tree` but for these files.
    pub async fn mix(
        &self,
        tree: &str,
        files: Vec<(&FileChange, Version<'_>)>,
        parent: Option<&CommitId>,
    ) -> Result<CommitId> {
        let mut entries = Vec::new();
        for (change, version) in files {
            let object = match version {
                Version::Old => change.old.clone(),
                Version::Text(text) => {
                    let id = self.git.call(&["hash-object", "-w", "--stdin"]).input(text.as_bytes()).text().await?;
                    change.new.clone().map(|new| Object { id, ..new })
                }
            };
            entries.push((change.path.clone(), object));
        }
        let tree = self.tree_with(tree, entries).await?;
        self.commit_tree(&tree, Vec::from_iter(parent.cloned()), "The work that is judged").await
    }

    /// `tree` with these entries set, or with `None` removed. It reads no file's content, which a partial clone may lack.
    pub(super) async fn tree_with(&self, tree: &str, entries: Vec<(PathBuf, Option<Object>)>) -> Result<TreeId> {
        if entries.is_empty() {
            return self.git.tree_of(tree).await;
        }
        let index = self.scratch_index();
        self.git.call(&["read-tree", tree]).index(&index).run().await?;
        self.git.stage(Some(&index), entries, tree).await?;
        self.git.call(&["write-tree", "--missing-ok"]).index(&index).id().await
    }

    /// The files, and the whole folders, that git ignores. Loopctl's own, the notes and the plan are left out.
    pub async fn ignored_entries(&self) -> Result<Vec<PathBuf>> {
        let mut entries = self.git.ignored_entries().await?;
        entries.retain(|entry| !self.not_work().any(|own| entry.starts_with(own)));
        Ok(entries)
    }

    /// The notes and the plan, which a tree lacks, from the top.
    pub fn beside_the_tree(&self) -> Vec<PathBuf> {
        self.notes.iter().chain(&self.plan).cloned().collect()
    }

    /// The files that git holds and that `is_wanted`, from the top.
    pub async fn files_in(&self, tree: &str, is_wanted: fn(&str) -> bool) -> Result<Vec<PathBuf>> {
        let listing = self.git.call(&["ls-tree", "-r", "-z", "--name-only", "--full-tree", tree]).bytes().await?;
        Ok(fields(&listing).map(path_of).filter(|path| is_wanted(&path.to_string_lossy())).collect())
    }
}

impl Git<'_> {
    /// On no branch.
    pub async fn commit_of(&self, tree: &str) -> Result<CommitId> {
        let parent = self.head().await?.into_iter().flat_map(|head| ["-p".to_owned(), head.to_string()]);
        self.call(&["commit-tree", "--no-gpg-sign", "-m", "The work that passed", tree])
            .args(parent)
            .by_loopctl()
            .id()
            .await
    }

    /// Makes `top` a repository that borrows this one's objects, and has the files of `commit` and those in `kept`.
    /// It is no linked worktree, so nothing that runs there can move a branch or change a setting of the user's.
    pub async fn check_out_apart(&self, top: &Path, commit: &str, kept: &[PathBuf]) -> Result<()> {
        let own = top.join(".git");
        // Written anew each time, but for the index, which spares rewriting files, and so keeps builds warm.
        let index = if own.is_symlink() { None } else { std::fs::read(own.join("index")).ok() };
        let written_at = own.join("index").metadata().and_then(|it| it.modified());
        match own.symlink_metadata() {
            Ok(found) if found.is_dir() => std::fs::remove_dir_all(&own)?,
            Ok(_) => std::fs::remove_file(&own)?,
            Err(_) => {}
        }
        self.write_git_folder(&own, commit, "refs/tags", "").await?;
        if let (Some(index), Ok(written_at)) = (index, written_at) {
            std::fs::write(own.join("index"), index)?;
            // By this git tells which files may have changed in the very second in which it looked.
            std::fs::File::open(own.join("index"))?.set_modified(written_at)?;
        }
        let apart = self.at(top);
        apart.call(&["read-tree", "--reset", "-u", "--no-recurse-submodules", commit]).run().await?;
        let kept = kept.iter().map(|path| format!("--exclude=/{}", globset::escape(&path.to_string_lossy())));
        apart.call(&["clean", "-ffdxq", "--exclude=target/"]).args(kept).run().await
    }

    /// Makes `own` a git folder that borrows this one's objects, and has copies of the refs below `refs`.
    pub(super) async fn write_git_folder(&self, own: &Path, head: &str, refs: &str, settings: &str) -> Result<()> {
        let theirs = &self.repository.common_dir;
        for folder in ["objects/info", "refs", "info"] {
            std::fs::create_dir_all(own.join(folder))?;
        }
        let refs = self.call(&["for-each-ref", "--format=%(objectname) %(refname)", refs]).bytes().await?;
        let mut config = format!("{settings}[lfs]\nstorage = {:?}\n", theirs.join("lfs"));
        if read_line(&theirs.join("config"))
            .is_some_and(|config| config.to_lowercase().contains("objectformat = sha256"))
        {
            config += "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n";
        }
        // Without its patterns, a sparse checkout would need every file of the repository.
        let patterns = self.repository.git_dir.join("info/sparse-checkout");
        if patterns.is_file() && self.is_sparse().await? {
            config += "[core]\nsparseCheckout = true\n";
            std::fs::copy(patterns, own.join("info/sparse-checkout"))?;
        }
        std::fs::write(own.join("config"), config)?;
        std::fs::write(own.join("HEAD"), format!("{head}\n"))?;
        std::fs::write(own.join("packed-refs"), refs)?;
        std::fs::write(own.join("objects/info/alternates"), theirs.join("objects").as_os_str().as_encoded_bytes())?;
        for name in
            ["shallow", "info/exclude", "info/attributes"].into_iter().filter(|name| theirs.join(name).is_file())
        {
            std::fs::copy(theirs.join(name), own.join(name))?;
        }
        Ok(())
    }

    pub(super) async fn is_sparse(&self) -> Result<bool> {
        Ok(self.call(&["config", "--bool", "core.sparseCheckout"]).answer().await?.is_some_and(|value| value == "true"))
    }

    /// The folders of the submodules in `commit`.
    pub async fn submodules_in(&self, commit: &str) -> Result<Vec<PathBuf>> {
        if !self.repository.top.join(".gitmodules").exists() {
            return Ok(Vec::new());
        }
        let listing = self.call(&["ls-tree", "-r", "-d", "-z", "--full-tree", commit]).bytes().await?;
        let modules = fields(&listing).filter(|entry| entry.starts_with(b"160000"));
        Ok(modules.filter_map(|entry| Some(path_of(entry.splitn(2, |byte| *byte == b'\t').nth(1)?))).collect())
    }
}
