//! What in a repository is the user's, and shared with every job: branches, tags, the stash, the config and the checkout.
//!
//! It is noted before an attempt and compared after it. Git does not say who made a change, so a change is only named.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::command::fields;
use super::stash::StashEntry;
use super::{Git, Place, Result, WorkFolder};
use crate::model::judge::conventions;
use crate::model::text::{self, some_of};

/// Git and loopctl write these keys by themselves.
const OWN_KEYS: [&str; 4] = ["branch.loopctl/", "submodule.", "lfs.", "extensions.worktreeconfig"];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Belongings {
    /// Of the files that hold all this. While it stays the same, git need not be asked.
    stamp: String,
    refs: BTreeMap<String, String>,
    stash: Vec<StashEntry>,
    /// A digest of each key's values, which may be secret.
    config: BTreeMap<String, String>,
    /// Where git finds the hooks of the user's checkout.
    pub hooks: PathBuf,
}

/// A stamp for each file of a checkout that git does not hold as it is.
pub type LooseFiles = BTreeMap<String, String>;

fn stamp_of(file: &Path) -> String {
    let stamp = |it: std::fs::Metadata| format!("{} {} {}.{}", it.ino(), it.len(), it.ctime(), it.ctime_nsec());
    file.symlink_metadata().map(stamp).unwrap_or_default()
}

/// The keys whose values differ, or that only one side has.
pub fn changed<'m>(old: &'m BTreeMap<String, String>, new: &'m BTreeMap<String, String>) -> BTreeSet<&'m String> {
    old.keys().chain(new.keys()).filter(|key| old.get(*key) != new.get(*key)).collect()
}

impl Git<'_> {
    /// The folders in which a child would change them.
    pub fn ref_stores(&self) -> Vec<PathBuf> {
        ["refs", "reftable"]
            .map(|name| self.repository.common_dir.join(name))
            .into_iter()
            .filter(|it| it.exists())
            .collect()
    }

    pub async fn belongings(&self, earlier: &Belongings) -> Result<Belongings> {
        let common = &self.repository.common_dir;
        let loose = ["refs/heads", "refs/tags"].into_iter().flat_map(|name| {
            walkdir::WalkDir::new(common.join(name))
                .into_iter()
                .filter_entry(|it| it.file_name() != "loopctl")
                .flatten()
        });
        let of_user = std::env::home_dir()
            .into_iter()
            .flat_map(|home| [".gitconfig", ".config/git/config"].map(|it| home.join(it)));
        let single = ["config", "packed-refs", "refs/stash", "logs/refs/stash", "reftable/tables.list"]
            .map(|it| common.join(it));
        let files =
            loose.filter(|it| it.file_type().is_file()).map(walkdir::DirEntry::into_path).chain(single).chain(of_user);
        let stamp = text::digest(String::from_iter(files.map(|file| stamp_of(&file))));
        if stamp == earlier.stamp {
            return Ok(earlier.clone());
        }
        let listed =
            self.call(&["for-each-ref", "--format=%(refname) %(objectname)", "refs/heads", "refs/tags"]).text().await?;
        let refs = listed
            .lines()
            .filter(|line| !line.starts_with("refs/heads/loopctl/"))
            .filter_map(|line| line.split_once(' '));
        let mut config = BTreeMap::<_, String>::new();
        for entry in fields(&self.call(&["config", "--list", "-z"]).bytes().await?) {
            let key = crate::model::secrets::mask_passwords(
                String::from_utf8_lossy(entry).lines().next().unwrap_or_default(),
            );
            if !OWN_KEYS.iter().any(|own| key.starts_with(own)) {
                *config.entry(key).or_default() += &text::digest(entry)[..4];
            }
        }
        let refs = refs.map(|(name, id)| (name.to_owned(), id.to_owned())).collect();
        Ok(Belongings { stamp, refs, stash: self.stash().await?, config, hooks: self.hooks_folder().await? })
    }

    /// Less the caches, and less `private`, which are absolute paths.
    pub async fn loose_files(&self, private: &[PathBuf]) -> Result<LooseFiles> {
        let status = self.status(None).await?;
        let paths = status.entries.iter().map(|entry| &entry.path).chain(&status.ignored).chain(status.local.keys());
        let is_a_cache = |path: &Path| path.ancestors().any(|it| conventions::is_a_cache(&it.to_string_lossy()));
        let stamped = |path: &PathBuf| {
            let file = self.repository.top.join(path);
            let is_wanted =
                !is_a_cache(path) && !private.iter().any(|own| file.starts_with(own) || own.starts_with(&file));
            // What is in an ignored folder changes whenever the user builds.
            is_wanted.then(|| {
                (text::one_line(&path.to_string_lossy(), 300), if file.is_dir() { "/".into() } else { stamp_of(&file) })
            })
        };
        Ok(paths.filter_map(stamped).collect())
    }
}

impl WorkFolder<'_> {
    /// Each change in words. What has lost its name is kept under a ref. `current` is the branch that the job works on.
    pub async fn changes_to_refs(
        &self,
        old: &Belongings,
        new: &Belongings,
        current: Option<&str>,
    ) -> Result<Vec<String>> {
        let (mut changes, mut harmless) = (Vec::new(), Vec::new());
        for name in changed(&old.refs, &new.refs) {
            let short = name.trim_start_matches("refs/heads/").trim_start_matches("refs/");
            match (old.refs.get(name), new.refs.get(name)) {
                _ if Some(short) == current => {}
                (Some(was), Some(is)) if self.git.is_ancestor(was, is).await? => harmless.push(short),
                (Some(was), is) => {
                    let kept = format!("{}/lost/{}-{was:.7}", self.refs, text::slug(short));
                    self.set_ref(&kept, was, "What a branch or a tag had").await?;
                    changes.push(format!(
                        "{short} was {}, and what it had is kept as {kept}",
                        if is.is_some() { "rewritten" } else { "deleted" }
                    ));
                }
                (None, _) => harmless.push(short),
            }
        }
        if !harmless.is_empty() && self.place != Place::Checkout {
            changes.push(format!("{} was made or moved on", some_of(&harmless, 5)));
        }
        let keys = Vec::from_iter(changed(&old.config, &new.config));
        changes.extend((!keys.is_empty()).then(|| format!("git's config changed in {}", some_of(&keys, 5))));
        Ok(changes)
    }

    /// As [`Self::changes_to_refs`]. An entry that the work since `base` has taken goes back on the stash.
    pub async fn changes_to_the_stash(
        &self,
        old: &Belongings,
        new: &Belongings,
        base: Option<&str>,
    ) -> Result<Vec<String>> {
        let missing = |from: &Belongings, to: &Belongings| {
            Vec::from_iter(from.stash.iter().filter(|it| to.stash.iter().all(|other| other.id != it.id)).cloned())
        };
        let named = |entry: &StashEntry| format!("{:?}", text::one_line(&entry.subject, 80));
        let mut changes =
            Vec::from_iter(missing(new, old).iter().map(|it| format!("{} was put on the stash", named(it))));
        let mut gone = missing(old, new);
        gone.retain(|entry| !entry.is_a_jobs());
        let mut taken = Vec::new();
        if let Some(base) = base.filter(|_| !gone.is_empty() && self.place != Place::Checkout)
            && let Some(reading) = self.read(super::Depth::Routine).await?
        {
            taken = self.taken_from(gone.clone(), base, &reading.work).await?;
        }
        for entry in gone.iter().rev() {
            let kept = format!("{}/{:.7}", self.dropped_stashes(), entry.id);
            self.set_ref(&kept, &entry.id, "An entry of the stash").await?;
            if taken.iter().any(|(it, taken)| it == entry && !taken.paths.is_empty()) {
                self.git.put_back_on_the_stash(entry).await?;
                changes.push(format!("the agent took {} off your stash, and it has been put back", named(entry)));
            } else {
                changes.push(format!("{} left the stash, and `git stash store {kept}` puts it back", named(entry)));
            }
        }
        Ok(changes)
    }
}
