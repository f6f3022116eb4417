//! Pushing a landed commit, by its id, to the job's branch on the remote that git itself would choose.

use super::{Git, GitError, Kind, Result};
use crate::model::CommitId;
use crate::model::change::BranchCommit;
use crate::model::command::Ending;
use crate::model::pull_request::Destination;
use crate::model::secrets::mask_passwords;

/// A fetch with these moves no ref but one that it names.
const ONLY_NAMED: [&str; 5] = ["--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--refmap="];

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

    /// True when someone has pushed the commit by hand, with more on top.
    async fn remote_has(&self, remote: &str, branch: &str, commit: &str) -> Result<bool> {
        match self.fetch_tip(remote, branch).await? {
            Some(tip) => self.is_ancestor(commit, &tip).await,
            None => Ok(false),
        }
    }

    /// Gives the tip of the remote's `branch`. It is fetched as `git fetch` would, so that its commits count as the
    /// remote's, and not as an agent's.
    async fn fetch_tip(&self, remote: &str, branch: &str) -> Result<Option<CommitId>> {
        let reference = format!("refs/heads/{branch}");
        let listed = self.call(&["ls-remote", "--", remote, &reference]).text().await?;
        let Some(tip) = listed.lines().find_map(|line| line.strip_suffix(&reference)).map(str::trim) else {
            return Ok(None);
        };
        let tracking =
            format!("refs/remotes/{}/{branch}", if remote.contains([':', '/']) { "loopctl" } else { remote });
        if self.commit_named(&tracking).await?.as_deref() != Some(tip) {
            let refspec = format!("+{reference}:{tracking}");
            self.call(&["fetch"]).args(ONLY_NAMED).args(["--", remote, &refspec]).slow().run().await?;
        }
        Ok(Some(tip.into()))
    }

    pub async fn fetch_own(&self, branch: &str) -> Result<Option<CommitId>> {
        self.fetch_tip(&self.push_remote(branch).await?, branch).await
    }

    /// The tip of a pull request's base. Where the job's `branch` goes to a fork, another remote has that.
    pub async fn fetch_base(&self, to: &Destination, branch: &str) -> Result<Option<CommitId>> {
        let remotes = self.call(&["remote", "--verbose"]).text().await?;
        let has_it = |address: &str| {
            let path = address.trim_end_matches('/').trim_end_matches(".git").to_lowercase().replace(':', "/");
            path.ends_with(&format!("/{}", to.repository.to_lowercase()))
        };
        let named = remotes.lines().find(|line| line.split_whitespace().nth(1).is_some_and(has_it));
        match named.and_then(|line| line.split_whitespace().next()) {
            Some(remote) => self.fetch_tip(remote, &to.base).await,
            None => self.fetch_tip(&self.push_remote(branch).await?, &to.base).await,
        }
    }

    /// Fails if the remote would let this user push nothing at all.
    pub async fn try_pushing(&self, branch: &str) -> Result<()> {
        let (remote, refspec) = (self.push_remote(branch).await?, format!("HEAD:refs/heads/{branch}"));
        let output = self
            .call(&["push", "--dry-run", "--no-verify", "--no-follow-tags", "--", &remote, &refspec])
            .output()
            .await;
        // With exit 1 the remote was reached, and only has other commits.
        if output.ending == Ending::Exited(1) { Ok(()) } else { output.checked().map(drop) }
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
            let fetch = self.call(&["fetch"]).args(ONLY_NAMED).args(["--", &self.push_remote(branch).await?, tip]);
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
