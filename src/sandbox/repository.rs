//! What git needs in order to commit in a checkout, and which of that would make git run a command later.

use std::path::{Path, PathBuf};

use super::defaults::make_file;
use super::table::Table;

/// `info` and `loopctl` are no config, but git and loopctl trust them from outside the sandbox.
const FOLDERS: [&str; 3] = ["hooks", "info", "loopctl"];
const FILES: [&str; 6] = ["config", "config.worktree", "commondir", "gitdir", "remotes", "branches"];

/// What a commit on a job's branch writes to, of all that worktrees share.
const JOBS_BRANCHES: [&str; 2] = ["refs/heads/loopctl", "logs/refs/heads/loopctl"];
const STORES: [&str; 4] = ["objects", "reftable", "lfs", "rr-cache"];

pub(super) struct GitFolders {
    top: PathBuf,
    /// What belongs to this checkout alone, and what all worktrees share. In a plain checkout they are the same.
    pub own: PathBuf,
    pub common: PathBuf,
}

pub(super) fn top_around(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|folder| folder.join(".git").exists())
}

impl GitFolders {
    /// A `.git` that points elsewhere counts only if that place points back. Otherwise
    /// an agent could have any folder made writable, by naming it in a `.git` of its own.
    pub fn of(top: &Path) -> Option<Self> {
        let top = top.canonicalize().ok()?;
        let dot_git = top.join(".git");
        if dot_git.symlink_metadata().ok()?.is_dir() {
            return Some(Self { top, own: dot_git.clone(), common: dot_git });
        }
        let own = top.join(read(&dot_git)?.trim_end().strip_prefix("gitdir: ")?).canonicalize().ok()?;
        let leads_to = |link: &str, target: &Path| own.join(link.trim()).canonicalize().is_ok_and(|it| it == target);
        if let Some(link) = read(&own.join("gitdir")) {
            let common = own.parent().filter(|folder| folder.ends_with("worktrees"))?.parent()?.to_owned();
            let is_linked = leads_to(&link, &dot_git) && !own.starts_with(&top);
            return is_linked.then_some(Self { top, own, common });
        }
        let config = read(&own.join("config"))?;
        let mut links = config.lines().filter_map(|line| line.trim().strip_prefix("worktree = "));
        let is_submodule = links.any(|link| leads_to(link, &top));
        is_submodule.then(|| Self { top, common: own.clone(), own })
    }

    /// The whole of the common folder is opened, since git locks `packed-refs` there even to end a cherry-pick.
    pub fn open(&self, table: &mut Table) {
        table.open_exactly(self.common.clone());
        table.open_exactly(self.own.clone());
    }

    /// In a worktree this leaves the user's branches, stash and config read-only.
    pub fn open_for_commits(&self, table: &mut Table) {
        table.open_exactly(self.own.clone());
        JOBS_BRANCHES.iter().chain(&STORES).for_each(|name| table.open(&self.common.join(name)));
    }

    /// `git gc` removes these folders once it has packed their refs, and a confined git could not make them again.
    pub fn make_room_for_jobs(&self) {
        if self.own != self.common && self.common.join("refs/heads").is_dir() {
            JOBS_BRANCHES.iter().for_each(|name| _ = std::fs::create_dir_all(self.common.join(name)));
        }
    }

    /// A symbolic link among the files that a commit or a push writes. Git would write through it.
    pub fn link_that_git_would_follow(&self) -> Option<PathBuf> {
        let is_written = |entry: &walkdir::DirEntry| {
            entry.depth() != 1 || !FOLDERS.iter().chain(&FILES).any(|name| entry.file_name() == *name)
        };
        let parts = [("", 1), ("objects", 1), ("reftable", 1), ("refs", usize::MAX), ("logs", usize::MAX)];
        let walks = [&self.own, &self.common].into_iter().flat_map(|folder| {
            parts.map(|(part, depth)| (part, walkdir::WalkDir::new(folder.join(part)).min_depth(1).max_depth(depth)))
        });
        let mut entries = walks
            .flat_map(|(part, walk)| walk.into_iter().flatten().filter(move |it| !part.is_empty() || is_written(it)));
        entries.find(|entry| entry.file_type().is_symlink()).map(walkdir::DirEntry::into_path)
    }

    pub fn freeze_settings(&self, table: &mut Table) {
        let has_worktree_config =
            read(&self.common.join("config")).is_some_and(|config| config.to_lowercase().contains("worktreeconfig"));
        for folder in [&self.common, &self.own] {
            if has_worktree_config {
                make_file(&folder.join("config.worktree"), "");
            }
            freeze_settings_in(folder, table);
        }
        FOLDERS.iter().for_each(|name| freeze_folder(&self.common.join(name), table));
        // Other worktrees are out of sight, so git would take them for gone, and prune them.
        table.freeze(&self.common.join("worktrees"));
        if self.own != self.top.join(".git") {
            table.freeze(&self.top.join(".git"));
        }
        if self.own != self.common {
            // These are the user's checkout's own.
            ["HEAD", "index", "modules"].iter().for_each(|name| table.freeze(&self.common.join(name)));
        }
        freeze_submodules(&self.own.join("modules"), table);
    }
}

fn freeze_folder(folder: &Path, table: &mut Table) {
    _ = std::fs::create_dir(folder);
    table.freeze(folder);
}

fn freeze_settings_in(git_folder: &Path, table: &mut Table) {
    FOLDERS.iter().chain(&FILES).for_each(|name| table.freeze(&git_folder.join(name)));
}

/// A submodule's name may have slashes, and a submodule may have submodules.
fn freeze_submodules(modules: &Path, table: &mut Table) {
    for entry in modules.read_dir().into_iter().flatten().flatten() {
        let folder = entry.path();
        if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            continue;
        }
        if folder.join("HEAD").is_file() {
            ["config", "hooks"].iter().for_each(|name| table.freeze(&folder.join(name)));
            freeze_submodules(&folder.join("modules"), table);
        } else {
            freeze_submodules(&folder, table);
        }
    }
}

fn read(file: &Path) -> Option<String> {
    file.is_file().then(|| std::fs::read_to_string(file))?.ok()
}
