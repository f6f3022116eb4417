//! The rules as they stood at one moment, and what has been done to them since.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use crate::decide::rules as policy;
use crate::engine::host::off_thread;
use crate::files::Stamp;
use crate::git::{Git, Repository};
use crate::model::Fingerprint;
use crate::model::job::Job;
use crate::model::pattern::Pattern;
use crate::model::record::{LaneId, Record};
use crate::model::rules::{Child, FileEdit, InGit, ProtectedFiles, Rule};
use crate::process::{Cancel, Guardian};
use crate::workspace::{Listing, rules};

/// With more protected files than this, the ledger holds only one digest of them all.
const MOST_FILES_STORED: usize = 2000;

pub struct PinnedFile {
    pub rule: Rule,
    pub fingerprint: Fingerprint,
    /// If a child cannot write it, any edit is a person's.
    pub is_within_reach: bool,
    stamp: Option<Stamp>,
}

impl PinnedFile {
    /// `earlier` are those that were pinned before, which spare reading a file that is unchanged.
    pub async fn all_of(job: &Job, guardian: &Guardian, mut earlier: Vec<Self>) -> Vec<Self> {
        let (all, mut pinned) = (rules::of(job), Vec::new());
        let out_of_reach = out_of_reach(job, guardian, all.iter().map(rules::path_of).collect());
        for rule in all {
            let path = rules::path_of(&rule);
            let known = earlier.extract_if(.., |it| it.rule == rule).next();
            let mut file =
                known.unwrap_or(Self { rule, fingerprint: Fingerprint::default(), is_within_reach: true, stamp: None });
            file.is_within_reach = rules::is_writable(&path) && !out_of_reach.contains(&path);
            file.take_edit().await;
            pinned.push(file);
        }
        pinned
    }

    /// Pins the file as it now is, and describes the edit if there has been one that a child could have made.
    pub async fn take_edit(&mut self) -> Option<String> {
        let stamp = rules::path_of(&self.rule).metadata().ok().and_then(|file| Stamp::of(&file, SystemTime::now()));
        let now = match self.rule.clone() {
            // What a job takes from the config depends on its own file too.
            rule @ Rule::Defaults(_) => rules::read(&rule),
            _ if stamp.is_some() && stamp == self.stamp => return None,
            rule @ Rule::HiddenFiles(_) => off_thread(move || rules::read(&rule)).await,
            rule => rules::read(&rule),
        };
        let is_touched = std::mem::replace(&mut self.stamp, stamp) != stamp || stamp.is_none();
        let is_edited = std::mem::replace(&mut self.fingerprint, now) != self.fingerprint;
        (is_touched && is_edited && self.is_within_reach).then(|| rules::describe_edit(&self.rule, &self.fingerprint))
    }
}

fn out_of_reach(job: &Job, guardian: &Guardian, files: Vec<PathBuf>) -> Vec<PathBuf> {
    guardian.confinement().map(|confinement| confinement.out_of_reach(job.workdir(), files)).unwrap_or_default()
}

/// The protected files of one folder.
#[derive(Clone)]
pub struct PinnedFolder {
    workdir: PathBuf,
    patterns: Vec<Pattern>,
    out_of_reach: Vec<PathBuf>,
    pub listing: Arc<Listing>,
    pub read_at: Instant,
}

/// The edits to protected files that a child must not make, and the places of the others.
#[derive(Default)]
pub struct Edits {
    pub forbidden: Vec<FileEdit>,
    pub outputs: Vec<PathBuf>,
}

impl PinnedFolder {
    /// `None` for a job that protects nothing.
    pub async fn of(job: &Job, guardian: &Guardian, earlier: Option<&Self>) -> Option<Self> {
        if job.protect.is_empty() {
            return None;
        }
        let (workdir, patterns) = (job.workdir().to_owned(), job.protect.clone());
        let earlier = earlier.filter(|it| it.workdir == workdir).map(|it| it.listing.clone());
        let listing = list(&workdir, &patterns, earlier).await;
        Some(Self {
            out_of_reach: out_of_reach(job, guardian, Vec::new()),
            workdir,
            patterns,
            listing,
            read_at: Instant::now(),
        })
    }

    pub fn is_of(&self, job: &Job) -> bool {
        self.workdir == job.workdir() && self.patterns == job.protect
    }

    pub fn stored(&self, lane: LaneId) -> ProtectedFiles {
        ProtectedFiles {
            lane,
            workdir: self.workdir.clone(),
            patterns: self.patterns.iter().map(ToString::to_string).collect(),
            out_of_reach: self.out_of_reach.clone(),
            digest: self.listing.digest.clone(),
            hashes: (self.listing.file_count() <= MOST_FILES_STORED).then(|| self.listing.hashes()),
        }
    }

    /// Pins the files as they now are. `suspect` is the child that is to blame for what has changed, if any is.
    pub async fn take_edits(&mut self, record: &Record, suspect: Option<Child>, guardian: &Guardian) -> Edits {
        let now = list(&self.workdir, &self.patterns, Some(self.listing.clone())).await;
        let before = std::mem::replace(&mut self.listing, now);
        self.read_at = Instant::now();
        if before.digest == self.listing.digest {
            return Edits::default();
        }
        let edits = rules::edits(&before.hashes(), self.listing.hashes());
        sort(edits, &self.workdir, &self.out_of_reach, record, suspect, guardian).await
    }
}

pub async fn list(folder: &Path, patterns: &[Pattern], earlier: Option<Arc<Listing>>) -> Arc<Listing> {
    let (folder, patterns) = (folder.to_owned(), patterns.to_vec());
    off_thread(move || Listing::read(&folder, &patterns, &[], earlier)).await
}

/// What `child` has done to the files since they were pinned. The error is for a folder too large to name them.
pub async fn edits_since(
    stored: &ProtectedFiles,
    record: &Record,
    child: Child,
    guardian: &Guardian,
) -> Result<Vec<FileEdit>, String> {
    let patterns: Vec<_> = stored.patterns.iter().filter_map(|pattern| Pattern::new(pattern).ok()).collect();
    let now = list(&stored.workdir, &patterns, None).await;
    let edits = match &stored.hashes {
        _ if now.digest == stored.digest => return Ok(Vec::new()),
        None => return Err(format!("some of the files in {} changed", stored.patterns.join(", "))),
        Some(before) => rules::edits(before, now.hashes()),
    };
    Ok(sort(edits, &stored.workdir, &stored.out_of_reach, record, Some(child), guardian).await.forbidden)
}

async fn sort(
    mut edits: Vec<FileEdit>,
    workdir: &Path,
    out_of_reach: &[PathBuf],
    record: &Record,
    suspect: Option<Child>,
    guardian: &Guardian,
) -> Edits {
    // loopctl ticks the plan itself, in the steps that run checks and hooks.
    let is_the_plan = |path: &Path| {
        record.settings.plan_file.as_ref().is_some_and(|plan| workdir.join(path).starts_with(workdir.join(plan)))
    };
    let is_a_persons = |path: &Path| out_of_reach.iter().any(|kept| workdir.join(path).starts_with(kept));
    edits.retain(|edit| !is_a_persons(&edit.path) && (suspect == Some(Child::Agent) || !is_the_plan(&edit.path)));
    let Some(child) = suspect else {
        return Edits { outputs: edits.into_iter().map(|edit| edit.path).collect(), ..Edits::default() };
    };
    let mut in_git = vec![InGit::Loose; edits.len()];
    if let Some(repository) = Repository::around(workdir)
        && !edits.is_empty()
    {
        // The job's own `Cancel` may have fired, and the next child would take the edit for granted.
        let cancel = Cancel::default();
        let git = Git::new(repository, guardian, &cancel, Vec::new());
        in_git = git.standing_of(workdir, edits.iter().map(|edit| &*edit.path)).await.unwrap_or(in_git);
    }
    let mut sorted = Edits::default();
    for (edit, in_git) in edits.into_iter().zip(in_git) {
        if policy::forbids(record, child, &edit, in_git) {
            sorted.forbidden.push(edit)
        } else {
            sorted.outputs.push(edit.path)
        }
    }
    sorted
}
