//! Reading every commit and file that would land or be pushed, for what must not leave this machine.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::PathBuf;

use super::command::path_of;
use super::local::Local;
use super::{Result, WorkFolder};
use crate::model::CommitId;
use crate::model::judge::conventions;
use crate::model::secrets::{Leak, leaks_in};

/// A large file is read in pieces, which overlap by more than any secret's length.
const PIECE_BYTES: usize = 1 << 20;
const OVERLAP_BYTES: usize = 16 << 10;
const MOST_LEAKS: usize = 1000;
/// Files this small are alike by chance.
const SMALLEST_COPY: u64 = 16;

/// Something that must not land.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Finding {
    /// The file, as the agent would type it, or a commit's message.
    pub place: String,
    /// Such as `holds a GitHub token`. It has no secret in it.
    pub what: String,
    /// Changes when that file does.
    pub content: String,
}

/// An object, as `cat-file` heads it.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Header {
    id: String,
    is_blob: bool,
    /// Empty for a commit.
    path: PathBuf,
}

/// Takes apart what `cat-file --batch` prints, in bounded memory.
#[derive(Default)]
struct Scanner {
    unread: Vec<u8>,
    /// How many bytes of the last header's object are still to come, its line end included.
    remaining: usize,
    headers: Vec<Header>,
    leaks: BTreeSet<(Leak, Header)>,
}

impl Scanner {
    fn feed(&mut self, mut block: &[u8]) {
        while !block.is_empty() {
            let is_in_header = self.remaining == 0;
            let wanted = if is_in_header {
                memchr::memchr(b'\n', block).map_or(usize::MAX, |at| at + 1)
            } else {
                self.remaining
            };
            let (taken, rest) = block.split_at(wanted.min(block.len()));
            block = rest;
            self.unread.extend(taken);
            if is_in_header {
                self.read_header();
                continue;
            }
            self.remaining -= taken.len();
            if self.remaining == 0 || self.unread.len() > PIECE_BYTES {
                let header = self.headers.last().expect("an object follows its header");
                let room = MOST_LEAKS.saturating_sub(self.leaks.len());
                self.leaks.extend(leaks_in(&self.unread).into_iter().take(room).map(|leak| (leak, header.clone())));
                self.unread.drain(..self.unread.len() - if self.remaining == 0 { 0 } else { OVERLAP_BYTES });
            }
        }
    }

    fn read_header(&mut self) {
        let Some(line) = self.unread.strip_suffix(b"\n") else { return };
        // An object that a partial clone lacks has a line of two words, and nothing after it.
        if let [id, kind, size, path] = line.splitn(4, |byte| *byte == b' ').collect::<Vec<_>>()[..] {
            self.remaining = String::from_utf8_lossy(size).parse::<usize>().map_or(0, |size| size + 1);
            self.headers.push(Header {
                id: String::from_utf8_lossy(id).into(),
                is_blob: kind == b"blob",
                path: path_of(path),
            });
        }
        self.unread.clear();
    }
}

impl WorkFolder<'_> {
    /// A commit on no branch that stands for the landing of `tree` on `parents`.
    pub async fn as_it_would_land(&self, tree: &str, parents: Vec<CommitId>) -> Result<CommitId> {
        self.commit_tree(tree, parents, "What would land").await
    }

    /// Reads all that `tip` has, and neither a remote nor a `known` commit. `before` is a snapshot from before the work.
    pub async fn findings_in(&self, tip: &str, known: &[&str], before: Option<&str>) -> Result<Vec<Finding>> {
        let new = ["rev-list", "--objects", "--ignore-missing", "--missing=allow-any", tip, "--not", "--remotes"];
        let new = self.git.call(&new).args(known.iter().copied()).args(["--"]).bytes().await?;
        let mut scanner = Scanner::default();
        let read =
            self.git.call(&["cat-file", "--buffer", "--batch=%(objectname) %(objecttype) %(objectsize) %(rest)"]);
        read.input(&new).stream(|block| scanner.feed(block)).await?;
        let Scanner { headers, leaks, .. } = scanner;

        let finding = |header: &Header, what: String| match header.path.as_os_str().is_empty() {
            true => Finding { place: format!("the message of {:.12}", header.id), what, content: header.id.clone() },
            false => Finding { place: self.shown(&header.path), what, content: header.id.clone() },
        };
        let old = self.found_in(known, leaks.iter().map(|(leak, _)| &*leak.text).collect()).await?;
        let leaks = leaks.iter().filter(|(leak, _)| !old.contains(&leak.text));
        let mut findings: BTreeSet<_> =
            leaks.map(|(leak, header)| finding(header, format!("holds {}", leak.what))).collect();

        let files = Vec::from_iter(headers.iter().filter(|header| header.is_blob));
        let copies = self.ids_of_named_files().await?;
        findings.extend(
            files.iter().filter_map(|file| Some(finding(file, format!("is a copy of {}", copies.get(&file.id)?)))),
        );
        let base = self.git.or_empty_tree(known.first().copied()).await?;
        for (path, what) in
            self.unfit_among(files.iter().map(|file| file.path.clone()).collect(), &base, before).await?
        {
            findings.insert(Finding { place: self.shown(&path), what, content: String::new() });
        }
        Ok(findings.into_iter().collect())
    }

    /// The files that `snapshot` had uncommitted on `base`, and that a commit up to `tip` holds just so.
    pub async fn users_edits_in(&self, base: &str, snapshot: &str, tip: &str) -> Result<Vec<Finding>> {
        let edits = self.work_between(base, snapshot).await?;
        if edits.is_empty() {
            return Ok(Vec::new());
        }
        let new = ["rev-list", "--objects", "--no-object-names", "--missing=allow-any", tip, "--not", base, "--"];
        let new = self.git.call(&new).text().await?;
        let new: HashSet<_> = new.lines().collect();
        let is_telling = |path: &PathBuf| self.absolute(path).metadata().map_or(true, |file| file.len() > 0);
        let committed = edits.into_iter().filter_map(|edit| Some((edit.path, edit.new?.id.to_string())));
        let what = "was the user's uncommitted work before the job began";
        Ok(committed
            .filter(|(path, id)| new.contains(&**id) && is_telling(path))
            .map(|(path, content)| Finding { place: self.shown(&path), what: what.into(), content })
            .collect())
    }

    /// The files that must not land whatever they hold, each with the reason.
    async fn unfit_among(
        &self,
        paths: Vec<PathBuf>,
        base: &str,
        before: Option<&str>,
    ) -> Result<BTreeMap<PathBuf, String>> {
        let mut local = self.newly_local(&paths, base).await?;
        // An env file that the work has made is judged by what is in it.
        if local.values().any(|kind| *kind == Local::Secret) {
            let users = match before {
                Some(snapshot) => self.describe(snapshot).await?.unsaved,
                None => Default::default(),
            };
            local.retain(|path, kind| *kind != Local::Secret || users.contains(path));
        }
        let mut unfit: BTreeMap<_, _> = local.into_iter().map(|(path, kind)| (path, format!("is {kind}"))).collect();
        for key in paths.into_iter().filter(|path| conventions::is_a_key_file(&path.to_string_lossy())) {
            if !self.git.has_path(base, &key).await? {
                unfit.insert(key, "is a file of keys".into());
            }
        }
        Ok(unfit)
    }

    /// Those of `lines` that one of `commits` has somewhere. They go to git on stdin, where no other process sees them.
    async fn found_in(&self, commits: &[&str], lines: BTreeSet<&[u8]>) -> Result<BTreeSet<Vec<u8>>> {
        let patterns = Vec::from_iter(lines).join(&b'\n');
        let mut found = BTreeSet::new();
        for commit in commits.iter().filter(|_| !patterns.is_empty()) {
            let plain = ["--text", "-h", "--no-color", "--no-line-number", "--no-column", "--no-recurse-submodules"];
            let call = self.git.call(&["grep", "--only-matching", "-F"]).args(plain).args(["-f", "-", commit, "--"]);
            // Whatever cannot be looked up counts as new.
            found.extend(call.input(&patterns).output().await.stdout.split(|byte| *byte == b'\n').map(Vec::from));
        }
        Ok(found)
    }

    /// The name of each file of `copy` and `env_file`, by the id that git would give it.
    async fn ids_of_named_files(&self) -> Result<HashMap<String, String>> {
        let local = &self.git.local;
        let is_telling = |file: &PathBuf| file.metadata().is_ok_and(|it| it.is_file() && it.len() >= SMALLEST_COPY);
        let originals =
            local.users.iter().flat_map(|top| local.named.iter().map(|name| (top.join(name), self.shown(name))));
        let (files, names): (Vec<_>, Vec<_>) = originals.filter(|(file, _)| is_telling(file)).unzip();
        Ok(self.git.ids_of_raw(files.iter()).await?.into_iter().zip(names).collect())
    }
}
