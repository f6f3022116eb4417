//! What a job leaves in a repository besides its branch, and taking it out again.

use std::path::PathBuf;

use super::folder::{incoming_name, job_branch, refs_of};
use super::hooks::hook_folder_prefix;
use super::{Git, Result};
use crate::model::Time;

/// The refs that only serve a step while it runs, or `diff` and `recover`. Any other holds work that is nowhere else.
const BOOKKEEPING: [&str; 2] = ["before-merge/", "checked/"];
const SNAPSHOTS: &str = "snapshot";

struct JobRef {
    name: String,
    /// Below the job's own prefix.
    short: String,
    made_at: i64,
}

impl JobRef {
    fn is_bookkeeping(&self) -> bool {
        BOOKKEEPING.iter().any(|start| self.short.starts_with(start))
    }
}

impl Git<'_> {
    async fn refs_of_job(&self, job: &str) -> Result<Vec<JobRef>> {
        let prefix = refs_of(job) + "/";
        let listed = self.call(&["for-each-ref", "--format=%(refname) %(creatordate:unix)", &prefix]).text().await?;
        let parse = |(name, time): (&str, &str)| JobRef {
            name: name.into(),
            short: name[prefix.len()..].into(),
            made_at: time.parse().unwrap_or(0),
        };
        Ok(listed.lines().filter_map(|line| line.split_once(' ')).map(parse).collect())
    }

    async fn delete_refs(&self, refs: &[JobRef]) -> Result<()> {
        let lines = String::from_iter(refs.iter().map(|it| format!("delete {}\n", it.name)));
        self.call(&["update-ref", "--stdin"]).input(lines.as_bytes()).run().await
    }

    /// Deletes the job's snapshots and bookkeeping from before that time. Its latest snapshot stays.
    pub async fn prune_refs(&self, job: &str, before: Time) -> Result<()> {
        let (snapshots, mut others): (Vec<_>, Vec<_>) =
            self.refs_of_job(job).await?.into_iter().partition(|it| it.short.starts_with(SNAPSHOTS));
        others.retain(|it| it.is_bookkeeping() && it.made_at <= before.timestamp());
        self.delete_refs(&others).await?;
        if snapshots.is_empty() {
            return Ok(());
        }
        let (expire, names) = (format!("--expire={}", before.timestamp()), snapshots.into_iter().map(|it| it.name));
        self.call(&["reflog", "expire", &expire, "--expire-unreachable=never"]).args(names).run().await
    }

    /// Deletes all of the job's refs but those that hold work, and gives those.
    pub async fn remove_refs(&self, job: &str) -> Result<Vec<String>> {
        let is_spare = |it: &JobRef| it.is_bookkeeping() || it.short.starts_with(SNAPSHOTS);
        let (spare, kept): (Vec<_>, Vec<_>) = self.refs_of_job(job).await?.into_iter().partition(is_spare);
        self.delete_refs(&spare).await?;
        Ok(kept.into_iter().map(|it| it.name).collect())
    }

    /// Removes the job's own files from the git folder. Gives the folder in which files were set aside, if any were.
    pub fn remove_files(&self, job: &str, uid: &str) -> Option<PathBuf> {
        let (shared, own) = (self.repository.shared_state(), self.repository.git_dir.join("loopctl"));
        if self.has_claim(&job_branch(job), uid) {
            _ = std::fs::remove_file(self.claim_file(&job_branch(job)));
        }
        _ = std::fs::remove_file(own.join("at-work").join(uid));
        for folder in [&shared, &own] {
            _ = std::fs::remove_dir_all(folder.join(incoming_name(&refs_of(job))));
        }
        let of_hooks = self.repository.common_dir.read_dir().into_iter().flatten().flatten();
        for folder in
            of_hooks.filter(|it| it.file_name().to_string_lossy().starts_with(&hook_folder_prefix(&refs_of(job))))
        {
            _ = std::fs::remove_dir_all(folder.path());
        }
        for folder in [own.join("at-work"), shared.join("owners"), own, shared.clone()] {
            _ = std::fs::remove_dir(folder);
        }
        Some(shared.join("set-aside")).filter(|folder| folder.exists())
    }
}
