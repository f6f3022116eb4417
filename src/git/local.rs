//! Untracked files that stay on this machine, whatever `.gitignore` says. loopctl treats them as if git ignored them.

use std::collections::{BTreeMap, HashMap};
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use super::command::{fields, path_of};
use super::reading::Updates;
use super::{Git, Result, WorkFolder, yield_if_needed};
use crate::model::judge::conventions;
use crate::model::secrets::leaks_in;

/// By these an installer's `node_modules` is told from a test's fixture.
const INSTALLED: [&str; 4] = [".package-lock.json", ".modules.yaml", ".yarn-state.yml", ".yarn-integrity"];
const LARGEST_KEY: u64 = 32 * 1024;

/// Which files are local, besides installed packages and caches. Relative paths start at the top of the repository.
#[derive(Clone, Debug, Default)]
pub struct LocalFiles {
    /// What `copy` and `env_file` name.
    pub named: Vec<PathBuf>,
    /// The user's checkout. Its keys and env files are local, there and where they have been copied to.
    pub users: Option<PathBuf>,
    /// A link that leads out of the repository matters only where work is delivered.
    pub with_links: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, derive_more::Display)]
pub enum Local {
    #[display("installed packages")]
    Packages,
    #[display("a cache")]
    Cache,
    #[display("a test report")]
    Report,
    #[display("a link that leads out of the repository")]
    Link,
    #[display("a key or an env file")]
    Secret,
    #[display("a file of `copy` or `env_file`")]
    Named,
}

/// Each local file or whole folder.
pub type LocalPaths = BTreeMap<PathBuf, Local>;

pub(super) fn lies_in(local: &LocalPaths, path: &Path) -> bool {
    !local.is_empty() && path.ancestors().any(|it| local.contains_key(it))
}

impl Git<'_> {
    /// The local ones among `paths`, or the folders around them, whether or not git tracks them.
    pub(super) async fn local_among(&self, paths: &[&PathBuf]) -> LocalPaths {
        let (mut local, mut folders) = (LocalPaths::new(), HashMap::new());
        for &path in paths {
            yield_if_needed().await;
            let above = path.ancestors().skip(1).filter(|it| !it.as_os_str().is_empty());
            let folder = above
                .filter_map(|it| Some((it, (*folders.entry(it).or_insert_with(|| self.kind_of_folder(it)))?)))
                .last();
            if let Some((root, kind)) = folder.or_else(|| Some((&**path, self.kind_of_file(path)?))) {
                local.entry(root.to_owned()).or_insert(kind);
            }
        }
        local
    }

    /// As [`Self::local_among`], for untracked paths. A project that tracks its packages means to.
    pub(super) async fn local_among_untracked(&self, paths: &[&PathBuf]) -> Result<LocalPaths> {
        let mut local = self.local_among(paths).await;
        let vendored = Vec::from_iter(local.iter().filter(|(_, kind)| **kind == Local::Packages).map(|(root, _)| root));
        if !vendored.is_empty() {
            let tracked = self.call(&["ls-files", "-z"]).paths(vendored).bytes().await?;
            fields(&tracked).map(path_of).for_each(|file| file.ancestors().for_each(|root| _ = local.remove(root)));
        }
        Ok(local)
    }

    fn kind_of_folder(&self, folder: &Path) -> Option<Local> {
        let has = |name: &&str| self.repository.top.join(folder).join(name).exists();
        let is_installed = folder.ends_with("node_modules")
            && (!conventions::is_a_test(&folder.to_string_lossy()) || INSTALLED.iter().any(has));
        if self.local.named.iter().any(|named| named == folder) {
            Some(Local::Named)
        } else if is_installed
            || ["pyvenv.cfg", "conda-meta"].iter().any(has)
            || folder.extension().is_some_and(|it| it == "egg-info")
        {
            Some(Local::Packages)
        } else if is_a_report(folder) {
            Some(Local::Report)
        } else {
            (folder.ends_with("__pycache__") || has(&"CACHEDIR.TAG")).then_some(Local::Cache)
        }
    }

    fn kind_of_file(&self, path: &Path) -> Option<Local> {
        let file = self.repository.top.join(path);
        if self.local.named.iter().any(|named| named == path) {
            return Some(Local::Named);
        } else if is_a_report(path) {
            return Some(Local::Report);
        }
        let found = file.symlink_metadata().ok()?;
        if found.is_symlink() {
            return (self.local.with_links && leads_out(path, &file.read_link().ok()?)).then_some(Local::Link);
        }
        let name = path.to_string_lossy();
        let small = |file: &Path| {
            crate::files::open(file).ok().filter(|_| found.len() <= LARGEST_KEY).and_then(|_| std::fs::read(file).ok())
        };
        let is_worth_a_look =
            conventions::may_hold_a_key(&name) || (found.mode() & 0o077 == 0 && path.extension().is_none());
        let is_secret = conventions::is_an_env_file(&name)
            || conventions::is_a_key_file(&name)
            || (is_worth_a_look && small(&file).is_some_and(|bytes| !leaks_in(&bytes).is_empty()));
        let original = self.local.users.as_ref().filter(|_| is_secret)?.join(path);
        (original == file || small(&original).is_some_and(|bytes| Some(bytes) == small(&file))).then_some(Local::Secret)
    }

    /// The files and the whole folders that git ignores, and those that are local.
    pub async fn ignored_entries(&self) -> Result<Vec<PathBuf>> {
        let list = async |more: &[&str]| {
            let listing =
                self.call(&["ls-files", "-z", "--others", "--exclude-standard"]).args(more.to_vec()).bytes().await?;
            Result::Ok(Vec::from_iter(fields(&listing).map(path_of)))
        };
        let local = self.local_among_untracked(&Vec::from_iter(&list(&[]).await?)).await?;
        Ok(list(&["--ignored", "--directory"]).await?.into_iter().chain(local.into_keys()).collect())
    }
}

/// One that lies among the tests is a fixture.
fn is_a_report(path: &Path) -> bool {
    let name = path.to_string_lossy();
    conventions::is_a_test_report(&name) && !conventions::is_a_test(&name)
}

/// An absolute link leads out in any other checkout.
fn leads_out(link: &Path, target: &Path) -> bool {
    let step = |depth: usize, part| match part {
        Component::Normal(_) => Some(depth + 1),
        Component::ParentDir => depth.checked_sub(1),
        Component::CurDir => Some(depth),
        Component::RootDir | Component::Prefix(_) => None,
    };
    target.components().try_fold(link.components().count() - 1, step).is_none()
}

impl WorkFolder<'_> {
    /// The local ones among `paths`, less those that `base` has too.
    pub(super) async fn newly_local(&self, paths: &[PathBuf], base: &str) -> Result<LocalPaths> {
        let mut local = self.git.local_among(&Vec::from_iter(paths)).await;
        if !local.is_empty() {
            let listed = self.git.call(&["ls-tree", "-z", "--name-only", base]).paths(local.keys()).bytes().await?;
            fields(&listed).for_each(|name| _ = local.remove(&path_of(name)));
        }
        Ok(local)
    }

    /// Takes the local files out of a worktree's index again, where an agent has added them since `base`.
    pub async fn untrack_local_files(&self, base: &str) -> Result<()> {
        let added = ["diff-index", "--cached", "-z", "--name-only", "--no-renames", "--diff-filter=A", base];
        let mut added = Vec::from_iter(fields(&self.git.call(&added).bytes().await?).map(path_of));
        let local = self.newly_local(&added, base).await?;
        added.retain(|path| lies_in(&local, path));
        self.update_index(None, &Updates { removed: added, ..Updates::default() }).await
    }

    /// Each with what it is, less the caches, which nobody would miss.
    pub fn describe_local(&self, local: &LocalPaths) -> Vec<String> {
        let worth_naming = local.iter().filter(|(_, kind)| **kind != Local::Cache);
        worth_naming.map(|(path, kind)| format!("{} ({kind})", self.shown(path))).collect()
    }
}
