//! Working out the table of paths for one command.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::defaults::{CACHES, CREDENTIALS, PRIVATE, SHARED, WORKSPACE_OUTPUTS};
use super::repository::{GitFolders, top_around};
use super::table::{Access, Table};
use super::{Confinement, Purpose, protected};

/// The checkout in which a command works.
pub(super) struct Place {
    /// What is writable: all of a worktree, but only `workdir` in the user's checkout.
    pub root: PathBuf,
    /// The job's `workdir` in this checkout.
    pub workdir: PathBuf,
    pub git: Option<GitFolders>,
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

    pub(super) fn caches_in_use(&self) -> Vec<&'static str> {
        // Asked for each command, and the answer costs a look into every folder on PATH for every program.
        static IN_USE: OnceLock<Vec<&str>> = OnceLock::new();
        let find = || {
            let programs = self.path_entries();
            let is_installed = |program: &str| programs.iter().any(|folder| folder.join(program).is_file());
            CACHES.iter().filter(|(program, _)| is_installed(program)).map(|(_, cache)| *cache).collect()
        };
        IN_USE.get_or_init(find).clone()
    }

    /// Makes what has to exist before a command starts, above all in order to be mounted.
    pub(super) fn prepare(&self, place: &Place) {
        let mut needed = self.caches_in_use();
        needed.extend(self.own_presets().flat_map(|preset| preset.state));
        if self.is_strict() {
            self.note_repository();
            needed.extend(self.own_presets().flat_map(|preset| preset.settings));
        } else {
            needed.push("$XDG_CACHE_HOME/");
            if needed.contains(&"$UV_CACHE_DIR/") {
                needed.extend(["$XDG_DATA_HOME/uv/python/", "$XDG_DATA_HOME/uv/tools/"]);
            }
            // OpenCode does not start unless it finds this one, or can write it.
            needed.extend(self.own_presets().flat_map(|preset| preset.settings).filter(|it| it.contains("/opencode/")));
            place.git.iter().for_each(GitFolders::make_room_for_jobs);
        }
        needed.into_iter().for_each(|path| self.make_if_missing(path));
        for workspace in self.folders_above(place).filter(|folder| is_a_cargo_workspace(folder)) {
            _ = std::fs::create_dir(workspace.join("target"));
        }
        for path in self.section.write.iter().filter(|path| !path.starts_with(&place.root)) {
            _ = std::fs::create_dir_all(path);
        }
    }

    /// Those from the user's `workdir` up to the top of the checkout, if the command runs there.
    fn folders_above(&self, place: &Place) -> impl Iterator<Item = &Path> {
        let top = self.checkout.as_deref().filter(|_| place.root == self.workdir);
        let is_home = |folder: &Path| std::env::home_dir().is_some_and(|home| home == folder);
        self.workdir
            .ancestors()
            .skip(1)
            .take_while(move |it| top.is_some_and(|top| it.starts_with(top)) && !is_home(it))
    }

    /// Those of `files`, and of the protected paths, that no command in `folder` can change or replace.
    pub fn out_of_reach(&self, folder: &Path, files: Vec<PathBuf>) -> Vec<PathBuf> {
        let place = self.place_of(folder);
        let table = self.table(&place, &[], &Purpose::Job);
        let is_writable = |path: &Path| path.canonicalize().is_ok_and(|path| table.is_writable(&path));
        let is_mounted =
            |path: &Path| !path.is_symlink() && path.canonicalize().is_ok_and(|it| table.0.contains_key(&it));
        let is_replaceable = |path: &Path| path.parent().is_some_and(is_writable) && !is_mounted(path);
        let all = files
            .into_iter()
            .chain(protected::paths(&place.workdir, &self.protect).into_iter().take(protected::MOST_PATHS));
        all.filter(|path| !is_writable(path) && !path.ancestors().any(is_replaceable)).collect()
    }

    /// `argv` may name files that would otherwise be out of sight: a program in `/tmp`, or this attempt's prompt.
    pub(super) fn table(&self, place: &Place, argv: &[String], purpose: &Purpose) -> Table {
        let mut table = self.open_and_hide(place, argv, purpose);
        if self.is_strict() {
            self.freeze(place, purpose, &mut table);
        }
        let files = argv.iter().map(Path::new).filter(|word| word.starts_with(&self.state) && word.is_file());
        for file in files {
            // A hook lies there as the copy of a whole folder.
            let shown = match purpose {
                Purpose::Hook => file.ancestors().find(|folder| folder.ends_with(super::PINNED_HOOKS)),
                _ => Some(file).filter(|file| file.extension().is_some_and(|extension| extension == "prompt")),
            };
            table.0.extend(shown.and_then(|it| it.canonicalize().ok()).map(|it| (it, Access::ReadOnly)));
        }
        if !self.is_strict() {
            table.flatten();
        }
        table
    }

    /// The presets' settings and the job's own files.
    pub(super) fn settings_in(&self, place: &Place) -> Vec<PathBuf> {
        let settings = self.own_presets().flat_map(|preset| preset.settings.iter().chain(preset.optional_settings));
        let settings = settings.filter_map(|path| self.expand(path)).map(|path| place.workdir.join(path));
        settings.chain(self.definition.clone()).collect()
    }

    fn freeze(&self, place: &Place, purpose: &Purpose, table: &mut Table) {
        if let Some(git) = &place.git {
            git.freeze_settings(table);
        }
        let is_work = |path: &Path| matches!(purpose, Purpose::Git(_)) && path.starts_with(&place.root);
        self.settings_in(place).iter().filter(|path| !is_work(path)).for_each(|path| table.freeze(path));
        match purpose {
            Purpose::Job | Purpose::Hook => {
                let paths = protected::paths(&place.workdir, &self.protect);
                paths.iter().take(protected::MOST_PATHS).for_each(|path| table.freeze_loosely(path));
            }
            Purpose::Git(scratch) => {
                scratch.iter().filter_map(|it| it.canonicalize().ok()).for_each(|it| table.open_exactly(it));
            }
        }
    }

    pub(super) fn open_and_hide(&self, place: &Place, argv: &[String], purpose: &Purpose) -> Table {
        let mut table = Table::default();
        if self.is_strict() {
            PRIVATE.iter().filter_map(|path| self.expand(path)).for_each(|path| table.make_private(&path));
        }

        let root = place.root.canonicalize().unwrap_or_else(|_| place.root.clone());
        table.open_exactly(root.clone());
        match (&place.git, purpose) {
            (Some(git), Purpose::Job) if !self.is_strict() && place.root != self.workdir => {
                git.open_for_commits(&mut table)
            }
            (Some(git), _) => git.open(&mut table),
            (None, _) => {}
        }
        for folder in self.folders_above(place) {
            WORKSPACE_OUTPUTS.iter().for_each(|name| table.open(&folder.join(name)));
            if !self.is_strict() && replaces_its_lock_file(folder) {
                table.open(folder);
            }
        }
        let mut stated = self.section.write.clone();
        stated.sort();
        stated.iter().for_each(|path| table.open(path));
        // What the job itself asks for stays, also in a folder that is hidden.
        let kept: Vec<_> = table.0.keys().filter(|path| table.is_writable(path)).cloned().collect();
        let state = self.own_presets().flat_map(|preset| preset.state);
        let usual = CACHES.iter().map(|(_, cache)| cache).chain(state);
        usual.filter_map(|path| self.expand(path)).for_each(|path| table.open(&path));

        if self.is_strict() {
            self.reveal_programs(place, argv, &mut table);
        } else {
            let shared = SHARED.iter().filter_map(|path| self.expand(path)).chain(graphics_cards());
            shared.for_each(|path| table.open(&path));
        }

        stated.extend(self.logins());
        let credentials = CREDENTIALS.iter().filter_map(|path| self.expand(path)).filter(|path| !stated.contains(path));
        for path in credentials.chain(self.own_files()).chain(self.section.hide.clone()) {
            // To git, a hidden file would look deleted, and that deletion would land.
            let is_work = path.canonicalize().is_ok_and(|path| path.starts_with(&root));
            if !(is_work && matches!(purpose, Purpose::Git(_))) {
                table.hide(&path, &kept);
            }
        }
        // The judge's checkout has links to the large ignored folders of the job's worktree.
        let worktrees = self.state.join("worktrees").canonicalize().ok().filter(|_| !self.is_strict());
        table.0.extend(worktrees.map(|folder| (folder, Access::ReadOnly)));
        table
    }

    /// Lets a command read what it needs from the private folders.
    fn reveal_programs(&self, place: &Place, argv: &[String], table: &mut Table) {
        let mut needed = self.path_entries();
        needed.extend(std::env::home_dir());
        needed.extend([self.checkout.clone().unwrap_or_else(|| self.workdir.clone()), "/etc/resolv.conf".into()]);
        needed.extend(argv.iter().map(PathBuf::from).filter(|word| word.is_absolute() && word.is_file()));
        needed.sort();
        // The agent could have pointed a link in its own folder at anything.
        let is_trusted = |path: &&PathBuf| path.is_absolute() && !path.starts_with(&place.root);
        needed.iter().filter(is_trusted).for_each(|path| table.reveal(path));
        let programs = argv.first().into_iter().flat_map(|name| needed.iter().map(move |folder| folder.join(name)));
        let programs: Vec<_> = programs.filter(|program| program.is_file()).collect();
        programs.iter().filter(is_trusted).filter_map(|it| installation_of(it)).for_each(|path| table.reveal(&path));
    }

    /// The ledger, and every job's logs and worktrees.
    pub(super) fn own_files(&self) -> Vec<PathBuf> {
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
}

/// The file that a program's link leads to, or all the packages around it if npm installed it.
fn installation_of(program: &Path) -> Option<PathBuf> {
    let file = program.canonicalize().ok()?;
    Some(file.ancestors().filter(|folder| folder.ends_with("node_modules")).last().unwrap_or(&file).to_owned())
}

fn is_a_cargo_workspace(folder: &Path) -> bool {
    let manifest = folder.join("Cargo.toml");
    manifest.is_file() && std::fs::read_to_string(manifest).is_ok_and(|text| text.contains("[workspace"))
}

/// uv and pnpm write a new lock file beside the old one, and Landlock can allow that only for the whole folder.
fn replaces_its_lock_file(folder: &Path) -> bool {
    let manifest = folder.join("pyproject.toml");
    folder.join("pnpm-workspace.yaml").is_file()
        || (manifest.is_file()
            && std::fs::read_to_string(manifest).is_ok_and(|text| text.contains("[tool.uv.workspace")))
}

/// Nvidia's devices lie directly in `/dev`, beside the disks.
fn graphics_cards() -> impl Iterator<Item = PathBuf> {
    let devices = Path::new("/dev/nvidiactl").exists().then(|| std::fs::read_dir("/dev").ok()).flatten();
    devices
        .into_iter()
        .flatten()
        .flatten()
        .filter(|it| it.file_name().to_string_lossy().starts_with("nvidia"))
        .map(|it| it.path())
}
