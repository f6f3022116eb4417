//! Questions about commits and trees. They use git's plumbing, which the user's settings for `diff` and `log` do not reach.

use std::path::PathBuf;

use super::command::{fields, path_of};
use super::{Git, GitError, Result, WorkFolder};
use crate::model::text::{self, Prose};
use crate::model::{CommitId, TreeId};

const COMMITS_LISTED: &str = "--max-count=200";
const SUBMODULE_MODE: &str = "160000";

/// What a patch shows.
#[derive(Clone, Copy, Debug)]
pub struct PatchForm {
    pub stat: bool,
    pub patch: bool,
    /// Binary files too, as `git apply` reads them.
    pub binary: bool,
    pub most_bytes: usize,
}

/// A file, link or submodule in a tree.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Object {
    pub mode: String,
    pub id: String,
}

/// A path that two trees disagree on. A side is `None` where that tree lacks it.
#[derive(Clone, Debug)]
pub(super) struct Difference {
    pub path: PathBuf,
    pub old: Option<Object>,
    pub new: Option<Object>,
}

impl Object {
    pub fn is_submodule(&self) -> bool {
        self.mode == SUBMODULE_MODE
    }
}

/// Reads `--raw -z`: a field such as `:100644 000000 ID ID D`, and then the path.
pub(super) fn parse_differences(listing: &[u8]) -> Vec<Difference> {
    let fields: Vec<_> = fields(listing).collect();
    let difference = |pair: &[&[u8]]| {
        let header = String::from_utf8_lossy(pair[0]);
        let [old_mode, new_mode, old_id, new_id, ..] =
            header.trim_start_matches(':').split(' ').collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let object = |mode: &str, id: &str| (mode != "000000").then(|| Object { mode: mode.into(), id: id.into() });
        Some(Difference { path: path_of(pair[1]), old: object(old_mode, old_id), new: object(new_mode, new_id) })
    };
    fields.chunks_exact(2).filter_map(difference).collect()
}

impl Git<'_> {
    /// `None` before the first commit.
    pub async fn head(&self) -> Result<Option<CommitId>> {
        self.commit_named("HEAD").await
    }

    pub async fn tip_of(&self, branch: &str) -> Result<Option<CommitId>> {
        self.commit_named(&format!("refs/heads/{branch}")).await
    }

    /// `None` when there is no such commit, as after `git gc` has expired it.
    pub async fn commit_named(&self, name: &str) -> Result<Option<CommitId>> {
        Ok(self
            .call(&["rev-parse", "--verify", "--quiet", &format!("{name}^{{commit}}")])
            .answer()
            .await?
            .map(Into::into))
    }

    pub async fn tree_of(&self, commit: &str) -> Result<TreeId> {
        self.call(&["rev-parse", "--verify", &format!("{commit}^{{tree}}")]).id().await
    }

    /// `name` is a tree's, or a commit's.
    pub async fn has_tree(&self, name: &str) -> Result<bool> {
        Ok(self.call(&["rev-parse", "--verify", "--quiet", &format!("{name}^{{tree}}")]).answer().await?.is_some())
    }

    /// `path` starts at the top of the repository.
    pub async fn has_path(&self, commit: &str, path: &std::path::Path) -> Result<bool> {
        let name = format!("{commit}:{}", path.display());
        Ok(self.call(&["rev-parse", "--quiet", "--verify", &name]).answer().await?.is_some())
    }

    /// Whether `old` has the file at `path`, and `new` has it otherwise.
    pub async fn has_edited(&self, path: &std::path::Path, old: &str, new: &str) -> Result<bool> {
        let call = self.call(&["diff-tree", "-r", "--name-only", "--diff-filter=MDT", old, new]);
        Ok(!call.paths([&path.to_owned()]).bytes().await?.is_empty())
    }

    pub async fn is_ancestor(&self, commit: &str, of: &str) -> Result<bool> {
        if commit == of {
            return Ok(true);
        }
        let exists = self.commit_named(commit).await?.is_some();
        Ok(exists && self.call(&["merge-base", "--is-ancestor", commit, of]).answer().await?.is_some())
    }

    /// The id and subject of each commit after `base` up to `tip`, oldest first.
    pub async fn commits_between(&self, base: Option<&str>, tip: Option<&str>) -> Result<Vec<Prose>> {
        let Some(tip) = tip.filter(|tip| Some(*tip) != base) else { return Ok(Vec::new()) };
        let call = self.call(&["log", "--ignore-missing", "--reverse", COMMITS_LISTED, "--format=%H %s", tip]);
        let log = call.args(base.map(|base| format!("^{base}"))).args(["--"]).text().await?;
        Ok(log.lines().map(|line| text::excerpt(line, 200)).collect())
    }

    /// True when a remote has any of the commits after `base` up to `tip`.
    pub async fn has_pushed_any(&self, base: Option<&str>, tip: &str) -> Result<bool> {
        let count = |more: &[&'static str]| {
            self.call(&["rev-list", "--count", tip])
                .args(base.map(|base| format!("^{base}")))
                .args(more.to_vec())
                .text()
        };
        Ok(count(&[]).await? != count(&["--not", "--remotes"]).await?)
    }

    /// True when a remote had `commit` at the last fetch or push.
    pub async fn is_on_a_remote(&self, commit: &str) -> Result<bool> {
        Ok(self.call(&["rev-list", "--max-count=1", commit, "--not", "--remotes"]).text().await?.is_empty())
    }

    /// The latest commit that both have. `None` if they share none, or `earlier` no longer exists.
    pub async fn merge_base(&self, earlier: &str, later: &str) -> Result<Option<CommitId>> {
        if self.commit_named(earlier).await?.is_none() {
            return Ok(None);
        }
        Ok(self.call(&["merge-base", earlier, later]).answer().await?.map(Into::into))
    }

    pub(super) async fn latest_commits(&self, tip: &str) -> Result<Vec<String>> {
        let log = self.call(&["log", "-5", "--format=%h %s", tip, "--"]).text().await?;
        Ok(log.lines().map(|line| text::one_line(line, 200)).collect())
    }

    /// A line for each commit along first parents from `tips` back to `base`: its id, its parents, a tab and its subject.
    pub async fn first_parent_log(&self, tips: Vec<String>, base: Option<&str>) -> Result<String> {
        let call = self.call(&["log", "--first-parent", "--ignore-missing", "--max-count=2000"]);
        let call = call.args(["--format=%H %P%x09%s", "--end-of-options"]).args(tips);
        call.args(base.map(|base| format!("^{base}"))).args(["--"]).text().await
    }

    /// What stands for "nothing" in a comparison, before a repository's first commit.
    pub(super) async fn or_empty_tree(&self, commit: Option<&str>) -> Result<String> {
        match commit {
            Some(commit) => Ok(commit.to_owned()),
            None => self.call(&["hash-object", "-t", "tree", "--stdin"]).text().await,
        }
    }

    pub(super) async fn differences(&self, old: &str, new: &str) -> Result<Vec<Difference>> {
        if old == new {
            return Ok(Vec::new());
        }
        let call = self.call(&["diff-tree", "-r", "-z", "--raw", "--no-renames", "--ignore-submodules=none", old, new]);
        Ok(parse_differences(&call.bytes().await?))
    }

    /// The tree of each commit or tree, or `None` where git has expired it.
    pub(super) async fn trees_of(&self, names: &[&str]) -> Result<Vec<Option<String>>> {
        let names = String::from_iter(names.iter().map(|name| format!("{name}^{{tree}}\n")));
        let ids = self.call(&["cat-file", "--batch-check=%(objectname)"]).input(names.as_bytes()).text().await?;
        Ok(ids.lines().map(|line| (!line.contains(' ')).then(|| line.to_owned())).collect())
    }

    /// As [`Self::differences`], with two calls of git however many pairs there are.
    pub(super) async fn differences_of_each(&self, pairs: &[[&str; 2]]) -> Result<Vec<Vec<Difference>>> {
        let trees: Option<Vec<_>> = self.trees_of(pairs.as_flattened()).await?.into_iter().collect();
        let trees = trees.ok_or_else(|| GitError::needs_person("git has expired a tree of the job's"))?;
        let lines = Vec::from_iter(trees.chunks(2).map(|pair| pair.join(" ") + "\n"));
        let call =
            self.call(&["diff-tree", "--stdin", "-r", "-z", "--raw", "--no-renames", "--ignore-submodules=none"]);
        let listing = call.input(lines.concat().as_bytes()).bytes().await?;
        // Each line comes back, followed by two fields for each difference.
        let mut rest = &listing[..];
        let of_pair = |line: &String| {
            let all = rest.get(line.len()..).unwrap_or_default();
            rest = all;
            while rest.starts_with(b":") {
                rest = rest.splitn(3, |byte| *byte == 0).nth(2).unwrap_or_default();
            }
            parse_differences(&all[..all.len() - rest.len()])
        };
        Ok(lines.iter().map(of_pair).collect())
    }
}

impl WorkFolder<'_> {
    /// The differences that are work, without the notes and the plan.
    pub(super) async fn work_between(&self, old: &str, new: &str) -> Result<Vec<Difference>> {
        let mut differences = self.git.differences(old, new).await?;
        differences.retain(|difference| self.is_work(&difference.path));
        Ok(differences)
    }

    pub async fn changed_paths(&self, old: &str, new: &str) -> Result<Vec<String>> {
        Ok(self.work_between(old, new).await?.iter().map(|difference| self.shown(&difference.path)).collect())
    }

    /// A summary of the files and then the patch, up to `most_bytes`, and how many more bytes it has.
    pub async fn patch(&self, old: &str, new: &str, most_bytes: usize) -> Result<(String, u64)> {
        let (text, cut) =
            self.patch_as(PatchForm { stat: true, patch: true, binary: false, most_bytes }, old, new).await?;
        Ok((text.trim_end().to_owned(), cut))
    }

    pub async fn patch_as(&self, form: PatchForm, old: &str, new: &str) -> Result<(String, u64)> {
        let parts = [("--stat=200", form.stat), ("--patch", form.patch), ("--binary", form.patch && form.binary)];
        let plain = ["--find-renames", "--no-ext-diff", "--no-textconv", "--no-color"];
        let call = self.git.call(&["diff-tree", "-r", "--ignore-submodules=none"]).args(plain);
        let call =
            call.args(parts.into_iter().filter(|(_, is_wanted)| *is_wanted).map(|(flag, _)| flag)).args([old, new]);
        let left_out = self.not_work().map(|path| format!(":(exclude,literal){}", path.display()));
        let call = call.paths(self.scope_paths()).args(left_out).keep_at_most(form.most_bytes);
        let output = call.output().await.checked()?;
        Ok((String::from_utf8_lossy(&output.stdout).into_owned(), output.cut_bytes))
    }
}
