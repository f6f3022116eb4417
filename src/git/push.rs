//! Pushing a landed commit, by its id, to the job's branch on the remote that git itself would choose.

use super::{Git, GitError, Kind, Result};
use crate::model::change::BranchCommit;
use crate::model::command::Ending;
use crate::model::secrets::mask_passwords;

/// A fetch with these moves no ref.
const ONLY_OBJECTS: [&str; 5] =
    ["--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--refmap="];

pub enum Pushed {
    /// The remote has the commit. Holds the remote's name, fit to show.
    To(String),
    /// The remote's branch has commits that this one lacks. Holds git's refusal.
    Behind(GitError),
}

impl Git<'_> {
    /// Never forced, and with no tags.
    pub async fn push(&self, BranchCommit { branch, commit }: &BranchCommit) -> Result<Pushed> {
        let remote = self.push_remote(branch).await?;
        let refspec = format!("{commit}:refs/heads/{branch}");
        let mut call = self.call(&["push", "--porcelain", "--no-follow-tags", "--", &remote, &refspec]);
        // The hook of Git LFS would run in the sandbox, where it has no login. So its upload is made from here.
        if self.guardian.confinement().is_some() && self.uses_lfs().await? {
            self.call(&["lfs", "push", &remote, commit]).slow().run().await?;
            call = call.env("GIT_LFS_SKIP_PUSH", "1");
        }
        let output = call.with_hooks().output().await;
        if output.succeeded() {
            return Ok(Pushed::To(mask_passwords(&remote)));
        }
        // The verdict on the ref, such as `[rejected] (fetch first)`, is on stdout.
        let stdout = String::from_utf8_lossy(&output.stdout);
        let verdict = stdout.lines().find(|line| line.starts_with('!')).and_then(|line| line.rsplit('\t').next());
        let said: Vec<_> = output.stderr.lines().filter(|line| !line.starts_with("hint:")).chain(verdict).collect();
        let error = GitError::of("push", &output.ending, &said.join("\n"));
        // With exit 1 the remote was reached, and it or a hook said no.
        let is_refused = output.ending == Ending::Exited(1) && error.kind == Kind::Unclear;
        let kind = match error.kind {
            _ if is_refused => Kind::NeedsPerson,
            Kind::Unclear => Kind::Passing,
            kind => kind,
        };
        let error = GitError { kind, ..error };
        // Git's own refusal starts like this, and a server's with `[remote rejected]`.
        if !verdict.is_some_and(|verdict| verdict.starts_with("[rejected]")) {
            return Err(error);
        }
        let is_there = self.remote_has(&remote, branch, commit).await?;
        Ok(if is_there { Pushed::To(mask_passwords(&remote)) } else { Pushed::Behind(error) })
    }

    async fn uses_lfs(&self) -> Result<bool> {
        let has_files =
            self.repository.common_dir.join("lfs/objects").read_dir().is_ok_and(|mut all| all.next().is_some());
        Ok(has_files && self.call(&["config", "filter.lfs.clean"]).answer().await?.is_some())
    }

    /// True when someone has pushed the commit by hand, with more on top. No ref of the user's moves.
    async fn remote_has(&self, remote: &str, branch: &str, commit: &str) -> Result<bool> {
        let reference = format!("refs/heads/{branch}");
        let listed = self.call(&["ls-remote", "--", remote, &reference]).text().await?;
        let Some(tip) = listed.lines().find_map(|line| line.strip_suffix(&reference)).map(str::trim) else {
            return Ok(false);
        };
        self.call(&["fetch"]).args(ONLY_OBJECTS).args(["--", remote, &reference]).run().await?;
        self.is_ancestor(commit, tip).await
    }

    /// The address of the remote that `branch` is pushed to, and the branch that is checked out here, if that remote has it.
    pub async fn remote_for(&self, branch: &str) -> Result<(String, Option<String>)> {
        let remote = self.push_remote(branch).await?;
        let address = self.call(&["config", &format!("remote.{remote}.url")]).answer().await?;
        let no_remote =
            || GitError::needs_person("there is no remote to push to; add one with `git remote add origin URL`");
        let address = address.or(remote.contains([':', '/']).then(|| remote.clone())).ok_or_else(no_remote)?;
        let Some(current) = self.call(&["symbolic-ref", "--quiet", "--short", "HEAD"]).answer().await? else {
            return Ok((address, None));
        };
        let is_there = self.commit_named(&format!("refs/remotes/{remote}/{current}")).await?.is_some();
        Ok((address, is_there.then_some(current)))
    }

    /// True when `commit` is `tip` or lies below it. `tip` is a commit of the remote's, which may not be here yet.
    pub async fn remote_commit_holds(&self, branch: &str, tip: &str, commit: &str) -> Result<bool> {
        if !tip.bytes().all(|digit| digit.is_ascii_hexdigit()) {
            return Ok(false);
        }
        if self.commit_named(tip).await?.is_none() {
            let fetch = self.call(&["fetch"]).args(ONLY_OBJECTS).args(["--", &self.push_remote(branch).await?, tip]);
            match fetch.run().await {
                Err(error) if error.kind == Kind::Unclear => return Ok(false),
                fetched => fetched?,
            }
        }
        self.is_ancestor(commit, tip).await
    }

    /// In the order of `git push`: the branch's `pushRemote`, `remote.pushDefault`, its upstream, `origin`.
    async fn push_remote(&self, branch: &str) -> Result<String> {
        for key in
            [format!("branch.{branch}.pushRemote"), "remote.pushDefault".into(), format!("branch.{branch}.remote")]
        {
            // A dot stands for this very repository, as when a branch tracks a local one.
            if let Some(remote) = self.call(&["config", &key]).answer().await?.filter(|remote| remote != ".") {
                return Ok(remote);
            }
        }
        let remotes = self.call(&["remote"]).text().await?;
        Ok(if remotes.lines().count() == 1 { remotes } else { "origin".into() })
    }
}
