//! A job's sandbox as `validate` shows it.

use std::path::{Path, PathBuf};

use super::layout::Place;
use super::table::{Access, Table};
use super::{Confinement, Purpose, has_landlock, protected};
use crate::model::job::Level;
use crate::model::text::some_of;

#[derive(Debug, serde::Serialize)]
pub struct Overview {
    pub level: Level,
    pub writable: Vec<PathBuf>,
    pub private: Vec<PathBuf>,
    pub hidden: Vec<PathBuf>,
    /// What is meant to be hidden or read-only, and is not, since it lies in a writable folder.
    pub unenforced: Vec<PathBuf>,
    pub network: bool,
    #[serde(skip)]
    pub warnings: Vec<String>,
}

impl Confinement {
    /// `worktree` is where the job will work, if not in `workdir`. Nothing is made, so it need not exist yet.
    pub fn overview(&self, worktree: Option<&Path>) -> Overview {
        let mut place = self.place_of(&self.workdir);
        if let Some(top) = worktree {
            (place.root, place.workdir) = (top.to_owned(), top.to_owned());
            place.git.iter_mut().for_each(|git| git.own = top.join(".git"));
        }
        let mut table = self.open_and_hide(&place, &[], &Purpose::Job);
        let unenforced = if self.is_strict() { Vec::new() } else { self.unenforced(&place, &mut table) };
        let with = |wanted| table.paths_with(&wanted).into_iter().map(Path::to_owned);
        let is_outermost = |path: &PathBuf| path.parent().is_none_or(|folder| !table.is_writable(folder));
        let mut writable: Vec<_> = with(Access::Writable).filter(is_outermost).collect();
        let state = self.own_presets().flat_map(|preset| preset.state).copied();
        let usual = state.chain(self.caches_in_use()).filter_map(|path| self.expand(path));
        writable.extend(usual.chain(self.section.write.clone()).filter(|path| !path.exists()));
        writable.retain(|path| self.is_strict() || !(path.starts_with("/dev") || path.starts_with("/proc")));
        writable.retain(|path| Some(path) != worktree.map(|top| top.join(".git")).as_ref());
        let mut hidden: Vec<_> = with(Access::Hidden).collect();
        // A path that the job names may be out of sight already, in a private folder, and is still worth listing.
        let stated = self.section.hide.iter().filter_map(|path| path.canonicalize().ok());
        hidden.extend(stated.chain([self.state.clone()].into_iter().filter(|state| !state.exists())));
        hidden.retain(|path| self.is_strict() || !table.is_writable(path));
        for paths in [&mut writable, &mut hidden] {
            paths.sort();
            paths.dedup();
        }
        let (private, warnings) = (with(Access::Private).collect(), self.warnings(&unenforced));
        Overview { level: self.level, writable, private, hidden, unenforced, network: self.section.network, warnings }
    }

    fn unenforced(&self, place: &Place, table: &mut Table) -> Vec<PathBuf> {
        let mut paths = table.flatten();
        let of_git = place.git.iter().flat_map(|git| ["config", "hooks"].map(|name| git.common.join(name)));
        let read_only =
            self.settings_in(place).into_iter().chain(of_git).chain(protected::paths(&place.workdir, &self.protect));
        paths.extend(read_only.filter_map(|path| path.canonicalize().ok()).filter(|path| table.is_writable(path)));
        paths
    }

    fn warnings(&self, unenforced: &[PathBuf]) -> Vec<String> {
        let missing = self.section.hide.iter().filter(|path| !path.exists());
        let mut warnings: Vec<_> =
            missing.map(|path| format!("hide names {}, which does not exist", path.display())).collect();
        if !self.section.network {
            warnings.push("network = false also cuts the agent off from a hosted model, and from this host's".into());
        }
        let is_stated =
            |path: &&PathBuf| self.section.hide.iter().any(|it| it.canonicalize().is_ok_and(|it| it == **path));
        let exposed: Vec<_> = unenforced.iter().filter(is_stated).map(|path| path.display().to_string()).collect();
        if !exposed.is_empty() {
            let paths = some_of(&exposed, 5);
            warnings
                .push(format!("{paths} can be read, since only level = \"strict\" hides a path inside a writable one"));
        }
        if !self.is_strict() && !has_landlock() {
            warnings.push(
                "there is no Landlock here, so the agent gets its CLI's own sandbox, and the checks get none".into(),
            );
        }
        let protected = protected::paths(&self.workdir, &self.protect).len();
        if self.is_strict() && protected > protected::MOST_PATHS {
            warnings.push(format!(
                "protect matches {protected} paths, and only {} are made read-only; the guard still watches them all",
                protected::MOST_PATHS
            ));
        }
        warnings
    }
}
