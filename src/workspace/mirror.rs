//! Making a folder of ignored files, such as `node_modules` or `.venv`, work in another checkout of its repository.

use std::fs::{self, Metadata};
use std::io;
use std::path::Path;

/// Launchers and the links of editable installs are smaller than this.
const LARGEST_REWRITTEN: u64 = 64 * 1024;

pub struct Mirror<'a> {
    /// The tops of the two checkouts.
    pub from: &'a Path,
    pub to: &'a Path,
    pub is_wanted: &'a dyn Fn(&Path, &Metadata) -> bool,
}

pub fn remove(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    }
}

impl Mirror<'_> {
    /// Copies only what differs, and removes what the original lacks. It follows no link in the copy.
    pub fn update(&self, name: &Path) -> io::Result<()> {
        for folder in Vec::from_iter(name.ancestors().skip(1)).into_iter().rev().map(|it| self.to.join(it)) {
            if !folder.symlink_metadata().is_ok_and(|it| it.is_dir()) {
                remove(&folder)?;
                fs::create_dir_all(folder)?;
            }
        }
        self.copy(name)
    }

    fn copy(&self, name: &Path) -> io::Result<()> {
        let (original, copy) = (self.from.join(name), self.to.join(name));
        // loopctl's state folder may lie in the checkout, and a copy of it would have to hold itself.
        let is_wanted = |found: &Metadata| !self.to.starts_with(&original) && (self.is_wanted)(name, found);
        let Some(found) = original.symlink_metadata().ok().filter(is_wanted) else {
            return remove(&copy);
        };
        let present = copy.symlink_metadata().ok().filter(|it| it.file_type() == found.file_type());
        if found.is_dir() {
            if present.is_none() {
                remove(&copy)?;
                fs::create_dir(&copy)?;
            }
            // A folder that cannot be listed is of no use to a check either.
            let names = |folder: &Path| folder.read_dir().into_iter().flatten().flatten().map(|it| it.file_name());
            let all = std::collections::BTreeSet::from_iter(names(&original).chain(names(&copy)));
            return all.into_iter().try_for_each(|entry| self.copy(&name.join(entry)));
        }
        if present
            .is_some_and(|it| it.is_file() && it.len() == found.len() && it.modified().ok() == found.modified().ok())
        {
            return Ok(());
        }
        remove(&copy)?;
        if found.is_symlink() {
            let target = original.read_link()?;
            let target = target.strip_prefix(self.from).map_or(target.clone(), |inside| self.to.join(inside));
            return std::os::unix::fs::symlink(target, copy);
        }
        if !found.is_file() || fs::File::open(&original).is_err() {
            return Ok(());
        }
        let text = if holds_paths(name) && found.len() < LARGEST_REWRITTEN {
            fs::read_to_string(&original).ok()
        } else {
            None
        };
        match text {
            Some(text) => {
                fs::write(&copy, self.relocate(&text))?;
                fs::set_permissions(&copy, found.permissions())?;
            }
            None => _ = fs::copy(&original, &copy)?,
        }
        fs::File::open(&copy)?.set_modified(found.modified()?)
    }

    fn relocate(&self, text: &str) -> String {
        let (from, to) = (self.from.to_string_lossy(), self.to.to_string_lossy());
        let mut parts = text.split(&*from);
        let first = parts.next().unwrap_or_default().to_owned();
        // `/code/app` is no part of `/code/app2`.
        let goes_on = |rest: &str| rest.starts_with(|next: char| next.is_alphanumeric() || "-_.".contains(next));
        parts.fold(first, |moved, rest| moved + if goes_on(rest) { &from } else { &to } + rest)
    }
}

/// Installers write the checkout's absolute path into launchers, and into the links of editable installs.
fn holds_paths(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let is_a_launcher = file.parent().is_some_and(|folder| folder.ends_with("bin") || folder.ends_with(".bin"));
    is_a_launcher
        || super::packages::is_an_editable_link(&name)
        || name == "direct_url.json"
        || name.starts_with(".pnpm-workspace-state")
}
