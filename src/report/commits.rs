//! The attempts that moved HEAD. The hashes are the ledger's; the subjects are git's, where this host has the repository.

use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

use serde::Serialize;

use crate::git::{Git, Repository};
use crate::model::CommitId;
use crate::model::agents::Attempt;
use crate::model::text::one_line;
use crate::process::{Cancel, Guardian};

/// The latest moves whose commits are looked up.
const MOST_LOOKED_UP: usize = 200;
const GIT_PATIENCE: Duration = Duration::from_secs(3);

#[derive(Clone, Debug, Serialize)]
pub struct HeadMove {
    pub attempt: u32,
    /// `None` before a repository's first commit.
    pub head_before: Option<CommitId>,
    pub head_after: CommitId,
    /// Oldest first, along first parents. `None` where git cannot trace the way from one head to the other.
    pub commits: Option<Vec<Commit>>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Commit {
    pub hash: String,
    pub subject: String,
}

/// Each commit's first parent and subject.
type Graph<'a> = HashMap<&'a str, (Option<&'a str>, &'a str)>;

pub async fn of(attempts: &[Attempt], workdir: &Path) -> Vec<HeadMove> {
    let head_move = |attempt: &Attempt| {
        let head_after = attempt.head_after.clone().filter(|after| attempt.head_before.as_ref() != Some(after))?;
        Some(HeadMove { attempt: attempt.number, head_before: attempt.head_before.clone(), head_after, commits: None })
    };
    let mut moves: Vec<_> = attempts.iter().filter_map(head_move).collect();
    let skipped = moves.len().saturating_sub(MOST_LOOKED_UP);
    let latest = &mut moves[skipped..];
    let log = log(latest, workdir).await.unwrap_or_default();
    let graph = log.lines().filter_map(|line| {
        let (hashes, subject) = line.split_once('\t')?;
        let mut hashes = hashes.split_whitespace();
        Some((hashes.next()?, (hashes.next(), subject)))
    });
    let graph = graph.collect();
    for head_move in latest {
        head_move.commits = trace(&graph, head_move);
    }
    moves
}

async fn log(moves: &[HeadMove], workdir: &Path) -> Option<String> {
    let base = moves.first()?.head_before.as_deref();
    let repository = Repository::around(workdir)?;
    let (guardian, cancel) = (Guardian::spawn().ok()?, Cancel::default());
    let git = Git::new(repository, &guardian, &cancel, Vec::new());
    let tips = moves.iter().map(|head_move| head_move.head_after.to_string()).collect();
    tokio::time::timeout(GIT_PATIENCE, git.first_parent_log(tips, base)).await.ok()?.ok()
}

fn trace(graph: &Graph, head_move: &HeadMove) -> Option<Vec<Commit>> {
    let (mut commits, mut next) = (Vec::new(), Some(head_move.head_after.as_str()));
    while next != head_move.head_before.as_deref() {
        let (hash, (parent, subject)) = graph.get_key_value(next?)?;
        commits
            .push(Commit { hash: (*hash).to_owned(), subject: one_line(&crate::model::secrets::redact(subject), 200) });
        next = *parent;
    }
    commits.reverse();
    Some(commits)
}
