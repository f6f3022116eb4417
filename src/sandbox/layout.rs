//! Working out the mounts for one command.

use std::path::{Path, PathBuf};

use super::defaults::{CACHES, CREDENTIALS, PRIVATE};
use super::mounts::{Access, Mounts};
use super::repository::{GitFolders, top_around};
use super::{Confinement, Purpose, protected};

/// The checkout in which a command works.
pub(super) struct Place {
    /// What is writable: all of a worktree, but only `workdir` in the user's checkout.
    pub root: PathBuf,
    /// The job's `workdir` in this checkout.
    pub workdir: PathBuf,
    pub git: Option<GitFolders>,
}

/// A job's sandbox as `validate` shows it.
#[derive(Debug, serde::Serialize)]
pub struct Overview {
    pub writable: Vec<PathBuf>,
    pub private: Vec<PathBuf>,
    pub hidden: Vec<PathBuf>,
    pub network: bool,
    #[serde(skip)]
    pub warnings: Vec<String>,
}

impl Confinement {
    pub(super) fn place_of(&self, folder: &Path) -> Place {
        let users = self.checkout.as_deref().and_then(GitFolders::of);
        let below = self.checkout.as_ref().and_then(|top| self.workdir.strip_prefix(top).ok());
        let in_checkout = |top: &Path, git| Place {
            root: top.to_owned(),
            workdir: top.join(below.unwrap_or(Path::new(""))).components().collect(),
            git,
        };
        let is_linked = |git: &GitFolders| {
            users.as_ref().is_some_and(|users| git.common == users.common && git.own != users.own)
                && git.own != git.common
        };
        // A worktree may lie in the user's checkout, and the user's checkout is never the one meant here.
        let others = folder.ancestors().filter(|top| !self.workdir.starts_with(top));
        let worktree = others.filter_map(|top| Some((top, GitFolders::of(top).filter(is_linked)?))).last();
        if let Some((top, git)) = worktree {
            return in_checkout(top, Some(git));
        }
        let in_users_checkout = self.checkout.as_ref().is_some_and(|top| folder.starts_with(top));
        if folder.starts_with(&self.workdir) || (in_users_checkout && !folder.starts_with(&self.state)) {
            let git = top_around(&self.workdir).and_then(GitFolders::of);
            return Place { root: self.workdir.clone(), workdir: self.workdir.clone(), git };
        }
        // A copy of the checkout that loopctl has made for one measurement.
        let depth = below.filter(|below| folder.ends_with(below)).map_or(0, |below| below.components().count());
        let top = folder.ancestors().nth(depth).unwrap_or(folder);
        Place { root: top.to_owned(), workdir: folder.to_owned(), git: None }
    }

    fn caches_in_use(&self) -> Vec<&'static str> {
        let programs = self.path_entries();
        let is_installed = |program: &str| programs.iter().any(|folder| folder.join(program).is_file());
        CACHES.iter().filter(|(program, _)| is_installed(program)).map(|(_, cache)| *cache).collect()
    }

    /// Makes what has to exist before a command starts, above all in order to be mounted.
    pub(super) fn prepare(&self, place: &Place) {
        self.note_repository();
        let of_presets = self.own_presets().flat_map(|preset| preset.state.iter().chain(preset.settings));
        self.caches_in_use().into_iter().chain(of_presets.copied()).for_each(|path| self.make_if_missing(path));
        for path in self.section.write.iter().filter(|path| !path.starts_with(&place.root)) {
            _ = std::fs::create_dir_all(path);
        }
    }

    /// Those of `files`, and of the protected paths, that no command in `folder` can change or replace.
    pub fn out_of_reach(&self, folder: &Path, files: Vec<PathBuf>) -> Vec<PathBuf> {
        let place = self.place_of(folder);
        let mounts = self.mounts(&place, &[], &Purpose::Job);
        let is_writable = |path: &Path| path.canonicalize().is_ok_and(|path| mounts.is_writable(&path));
        let is_mounted =
            |path: &Path| !path.is_symlink() && path.canonicalize().is_ok_and(|it| mounts.0.contains_key(&it));
        let is_replaceable = |path: &Path| path.parent().is_some_and(is_writable) && !is_mounted(path);
        let all = files
            .into_iter()
            .chain(protected::paths(&place.workdir, &self.protect).into_iter().take(protected::MOST_PATHS));
        all.filter(|path| !is_writable(path) && !path.ancestors().any(is_replaceable)).collect()
    }

    /// `argv` may name files that would otherwise be out of sight: a program in `/tmp`, or this attempt's prompt.
    pub(super) fn mounts(&self, place: &Place, argv: &[String], purpose: &Purpose) -> Mounts {
        let mut mounts = self.open_and_hide(place, argv, purpose);
        if let Some(git) = &place.git {
            git.freeze_settings(&mut mounts);
        }
        let is_work = |path: &Path| matches!(purpose, Purpose::Git(_)) && path.starts_with(&place.root);
        let settings = self.own_presets().flat_map(|preset| preset.settings.iter().chain(preset.optional_settings));
        let settings = settings.filter_map(|path| self.expand(path)).map(|path| place.workdir.join(path));
        settings.chain(self.definition.clone()).filter(|path| !is_work(path)).for_each(|path| mounts.freeze(&path));
        match purpose {
            Purpose::Job => {
                let paths = protected::paths(&place.workdir, &self.protect);
                paths.iter().take(protected::MOST_PATHS).for_each(|path| mounts.freeze_loosely(path));
            }
            Purpose::Git(scratch) => {
                scratch.iter().filter_map(|it| it.canonicalize().ok()).for_each(|it| mounts.open_exactly(it));
            }
        }
        let files = argv.iter().map(Path::new).filter(|word| word.starts_with(&self.state) && word.is_file());
        for prompt in files.filter(|file| file.extension().is_some_and(|extension| extension == "prompt")) {
            mounts.0.extend(prompt.canonicalize().map(|prompt| (prompt, Access::ReadOnly)));
        }
        mounts
    }

    pub(super) fn open_and_hide(&self, place: &Place, argv: &[String], purpose: &Purpose) -> Mounts {
        let mut mounts = Mounts::default();
        PRIVATE.iter().filter_map(|path| self.expand(path)).for_each(|path| mounts.make_private(&path));

        let root = place.root.canonicalize().unwrap_or_else(|_| place.root.clone());
        mounts.open_exactly(root.clone());
        if let Some(git) = &place.git {
            git.open(&mut mounts);
        }
        let mut stated = self.section.write.clone();
        stated.sort();
        stated.iter().for_each(|path| mounts.open(path));
        // What the job itself asks for stays, also in a folder that is hidden.
        let kept: Vec<_> = mounts.0.keys().filter(|path| mounts.is_writable(path)).cloned().collect();
        let state = self.own_presets().flat_map(|preset| preset.state);
        let usual = CACHES.iter().map(|(_, cache)| cache).chain(state);
        usual.filter_map(|path| self.expand(path)).for_each(|path| mounts.open(&path));

        let mut needed = self.path_entries();
        needed.extend(std::env::home_dir());
        needed.extend([self.checkout.clone().unwrap_or_else(|| self.workdir.clone()), "/etc/resolv.conf".into()]);
        needed.extend(argv.iter().map(PathBuf::from).filter(|word| word.is_absolute() && word.is_file()));
        needed.sort();
        // The agent could have pointed a link in its own folder at anything.
        let is_trusted = |path: &&PathBuf| path.is_absolute() && !path.starts_with(&place.root);
        needed.iter().filter(is_trusted).for_each(|path| mounts.reveal(path));
        let programs = argv.first().into_iter().flat_map(|name| needed.iter().map(move |folder| folder.join(name)));
        let programs: Vec<_> = programs.filter(|program| program.is_file()).collect();
        programs.iter().filter(is_trusted).filter_map(|it| installation_of(it)).for_each(|path| mounts.reveal(&path));

        let credentials = CREDENTIALS.iter().filter_map(|path| self.expand(path)).filter(|path| !stated.contains(path));
        for path in credentials.chain(self.own_files()).chain(self.section.hide.clone()) {
            // To git, a hidden file would look deleted, and that deletion would land.
            let is_work = path.canonicalize().is_ok_and(|path| path.starts_with(&root));
            if !(is_work && matches!(purpose, Purpose::Git(_))) {
                mounts.hide(&path, &kept);
            }
        }
        mounts
    }

    /// The ledger, and every job's logs and worktrees.
    fn own_files(&self) -> Vec<PathBuf> {
        // A service's state folder is also its home, which holds its agent's login and its toolchains.
        let is_home = std::env::home_dir().is_some_and(|home| home.starts_with(&self.state));
        let mut paths = vec![self.state.clone()];
        if is_home {
            paths = ["jobs", "worktrees"].iter().map(|name| self.state.join(name)).collect();
        }
        for ledger in self.ledger.iter().cloned().chain([self.state.join("ledger.db")]) {
            let files = ["", "-wal", "-shm", ".lock"].map(|suffix| format!("{}{suffix}", ledger.display()));
            paths.extend(files.map(PathBuf::from));
        }
        paths
    }

    /// `worktree` is where the job will work, if not in `workdir`. Nothing is made, so it need not exist yet.
    pub fn overview(&self, worktree: Option<&Path>) -> Overview {
        let mut place = self.place_of(&self.workdir);
        place.root = worktree.map_or(place.root, Path::to_owned);
        let mounts = self.open_and_hide(&place, &[], &Purpose::Job);
        let with = |wanted: Access| mounts.0.iter().filter(move |(_, access)| **access == wanted).map(|(path, _)| path);
        let is_outermost = |path: &&PathBuf| path.parent().is_none_or(|folder| !mounts.is_writable(folder));
        let mut writable: Vec<_> = with(Access::Writable).filter(is_outermost).cloned().collect();
        let state = self.own_presets().flat_map(|preset| preset.state).copied();
        let usual = state.chain(self.caches_in_use()).filter_map(|path| self.expand(path));
        writable.extend(usual.chain(self.section.write.clone()).filter(|path| !path.exists()));
        let mut hidden: Vec<_> = with(Access::Hidden).cloned().collect();
        // A path that the job names may be out of sight already, in a private folder, and is still worth listing.
        let stated = self.section.hide.iter().filter_map(|path| path.canonicalize().ok());
        hidden.extend(stated.chain([self.state.clone()].into_iter().filter(|state| !state.exists())));
        for paths in [&mut writable, &mut hidden] {
            paths.sort();
            paths.dedup();
        }
        let private = with(Access::Private).cloned().collect();
        Overview { writable, private, hidden, network: self.section.network, warnings: self.warnings() }
    }

    fn warnings(&self) -> Vec<String> {
        let missing = self.section.hide.iter().filter(|path| !path.exists());
        let mut warnings: Vec<_> =
            missing.map(|path| format!("hide names {}, which does not exist", path.display())).collect();
        if !self.section.network {
            warnings.push("network = false also cuts the agent off from a hosted model, and from this host's".into());
        }
        let protected = protected::paths(&self.workdir, &self.protect).len();
        if protected > protected::MOST_PATHS {
            warnings.push(format!(
                "protect matches {protected} paths, and only {} are made read-only; the guard still watches them all",
                protected::MOST_PATHS
            ));
        }
        warnings
    }
}

/// The file that a program's link leads to, or all the packages around it if npm installed it.
fn installation_of(program: &Path) -> Option<PathBuf> {
    let file = program.canonicalize().ok()?;
    Some(file.ancestors().filter(|folder| folder.ends_with("node_modules")).last().unwrap_or(&file).to_owned())
}
