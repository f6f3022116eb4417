//! The `[git]` section.

use std::path::{Component, PathBuf};

use serde::Deserialize;

use super::error::{Mistake, ensure};
use super::values::{List, Word};
use crate::model::job::GitSettings;
use crate::model::search::Revert;

#[derive(Clone, Default, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a [git] section")]
pub(super) struct GitSection {
    /// Works on the branch `loopctl/JOB`, in a worktree of its own.
    worktree: Option<bool>,
    /// An attempt without a commit is no progress.
    require_commit: bool,
    /// Pushes each commit that has landed.
    push: Option<bool>,
    /// Opens a pull request and waits for its checks, or with "until_merged" for a person to merge it. It implies
    /// `worktree` and `push`.
    pull_request: Option<PullRequestKey>,
    /// Takes out each attempt that is "worse", or keeps only what is better with "unless_better".
    revert: Option<Word<Revert>>,
    /// Ignored files and folders to copy from your checkout into the worktree, such as ".env".
    copy: List<String>,
    /// For the commits that loopctl makes, with {job}, {task} and {title}.
    commit_message: Option<String>,
}

#[derive(Clone, Deserialize, schemars::JsonSchema)]
#[serde(untagged, expecting = "`pull_request` is true, false or \"until_merged\"")]
enum PullRequestKey {
    UntilGreen(bool),
    Longer(Word<Until>),
}

#[derive(Clone, Copy, strum::VariantNames, strum::EnumString)]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
enum Until {
    UntilMerged,
}

impl GitSection {
    /// Turns on what an issue, `pull_request` and a `parallel` plan need. To turn that off by name is a mistake.
    pub fn imply(&mut self, is_parallel: bool, is_for_issues: bool) -> Result<(), Mistake> {
        if is_for_issues {
            self.pull_request.get_or_insert(PullRequestKey::UntilGreen(true));
        }
        let has_one = self.settings().pull_request;
        ensure(has_one || !is_for_issues, "pull_request", "an issue ends in a pull request; take this line out")?;
        let needs = [("worktree", &mut self.worktree, has_one || is_parallel), ("push", &mut self.push, has_one)];
        for (key, value, _) in needs.into_iter().filter(|(.., is_needed)| *is_needed) {
            let cause = if has_one { "pull_request" } else { "parallel" };
            ensure(*value.get_or_insert(true), key, format!("`{cause}` needs `{key}`; take out one of the two"))?;
        }
        Ok(())
    }

    pub fn settings(&self) -> GitSettings {
        GitSettings {
            worktree: self.worktree.unwrap_or(false),
            require_commit: self.require_commit,
            push: self.push.unwrap_or(false),
            pull_request: !matches!(self.pull_request, None | Some(PullRequestKey::UntilGreen(false))),
            until_merged: matches!(self.pull_request, Some(PullRequestKey::Longer(Word(Until::UntilMerged)))),
            revert: self.revert.map(|word| word.0),
        }
    }

    /// `copy` and `commit_message`.
    pub fn worktree_options(&self) -> Result<(Vec<PathBuf>, Option<String>), Mistake> {
        let no_worktree = |key| format!("`{key}` is for a job with `worktree = true`");
        ensure(self.settings().worktree || self.copy.0.is_empty(), "copy", no_worktree("copy"))?;
        ensure(
            self.settings().worktree || self.commit_message.is_none(),
            "commit_message",
            no_worktree("commit_message"),
        )?;
        let copy: Vec<PathBuf> =
            self.copy.0.iter().map(|path| PathBuf::from(path.trim()).components().collect()).collect();
        for path in &copy {
            let is_below = path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
            let is_plain = is_below && path.file_name().is_some() && !path.to_string_lossy().contains(['*', '?']);
            ensure(
                is_plain,
                "copy",
                format!("{path:?} is no file or folder below workdir; name each one, with no wildcard"),
            )?;
        }
        if let Some(template) = &self.commit_message {
            let rest =
                ["{job}", "{task}", "{title}"].iter().fold(template.clone(), |rest, known| rest.replace(known, "x"));
            let message = "`commit_message` is text, in which only {job}, {task} and {title} stand in braces";
            ensure(!rest.trim().is_empty() && !rest.contains(['{', '}']), "commit_message", message)?;
        }
        Ok((copy, self.commit_message.clone()))
    }
}
