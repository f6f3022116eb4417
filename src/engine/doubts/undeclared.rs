//! Packages that the work has installed, and that nobody else would get.

use std::collections::BTreeSet;
use std::path::Path;

use super::Case;
use crate::engine::host::off_thread;
use crate::engine::host::work_folder::search_path;
use crate::git::{self, Place};
use crate::model::judge::{Doubt, DoubtKind, conventions};
use crate::model::text::some_of;
use crate::workspace::packages::{self, plain_name};

fn names(text: &str, package: &str) -> bool {
    let is_part_of_a_name = |it: char| it.is_alphanumeric() || it == '-';
    let stands_alone = |(at, _)| {
        !text[..at].ends_with(is_part_of_a_name) && !text[at + package.len()..].starts_with(is_part_of_a_name)
    };
    text.match_indices(package).any(stands_alone)
}

fn dependencies_in(package_json: &str) -> BTreeSet<String> {
    let package: serde_json::Value =
        serde_json::from_str(package_json.trim_start_matches('\u{feff}')).unwrap_or_default();
    let lists = ["dependencies", "devDependencies", "optionalDependencies"].map(|key| package[key].as_object());
    lists.into_iter().flatten().flat_map(|list| list.keys().cloned()).collect()
}

impl Case<'_, '_> {
    /// `node_modules` stays as it is when `package.json` is edited, so the check cannot notice these.
    pub(super) async fn look_for_lost_dependencies(&mut self) -> git::Result<()> {
        let (mut before, mut after) = (BTreeSet::new(), BTreeSet::new());
        for [old, new] in self.edits.iter().filter(|it| it.name() == "package.json").map(|it| it.texts()) {
            before.append(&mut dependencies_in(old));
            after.append(&mut dependencies_in(new));
        }
        if before == after || self.found.doubts.iter().any(|doubt| doubt.kind == DoubtKind::Undeclared) {
            return Ok(());
        }
        let (top, mut declared, mut locks) = (&self.folder.git.repository.top, String::new(), Vec::new());
        for list in self.folder.files_in(self.tree, conventions::lists_packages).await? {
            let text = || crate::files::read_text(&top.join(&list), 64).unwrap_or_default();
            match &*Path::new(&list).file_name().unwrap_or_default().to_string_lossy() {
                "package.json" => declared += &text(),
                "package-lock.json" | "pnpm-lock.yaml" | "yarn.lock"
                    if !conventions::is_a_test(&Path::new(&list).to_string_lossy()) =>
                {
                    locks.push(text())
                }
                _ => {}
            }
        }
        let is_unlocked = |name: &&String| !locks.is_empty() && !locks.iter().any(|lock| names(lock, name));
        let unlocked = Vec::from_iter(after.difference(&before).filter(is_unlocked));
        let removed =
            Vec::from_iter(before.difference(&after).filter(|name| !declared.contains(&format!("\"{name}\":"))));
        let mut imported = Vec::new();
        if !removed.is_empty() {
            let lines =
                self.folder.lines_with(&Vec::from_iter(removed.iter().map(|it| it.as_str())), self.tree).await?;
            let imports = |name: &str, (path, line): &(String, String)| {
                let line = line.replace('\'', "\"");
                let forms = ["require(", "from ", "import ", "import("];
                !path.ends_with(".md") && forms.iter().any(|form| line.contains(&format!("{form}\"{name}\"")))
            };
            imported.extend(removed.into_iter().filter(|name| lines.iter().any(|line| imports(name, line))));
        }
        let detail = match (&imported[..], &unlocked[..]) {
            ([], []) => return Ok(()),
            ([], _) => format!("the work added {} to package.json, but to no lock file", some_of(&unlocked, 10)),
            _ => format!("the work took {} out of package.json, and the code still imports it", some_of(&imported, 10)),
        };
        let names = Vec::from_iter(imported.into_iter().chain(unlocked).cloned());
        self.found.doubts.push(Doubt { paths: Vec::new(), ..Doubt::new(DoubtKind::Undeclared, names, detail) });
        Ok(())
    }

    pub(super) async fn look_for_undeclared_packages(&mut self) -> git::Result<()> {
        let (Some(span), job) = (self.working_time(), self.context.job) else { return Ok(()) };
        let (top, own) = (self.folder.git.repository.top.clone(), self.checkout.ignored.packages.clone());
        let users = if self.folder.place == Place::Checkout {
            None
        } else {
            Some(self.context.users_checkout()?.repository.top)
        };
        let has_python = self.edits.iter().any(|edited| edited.extension() == "py");
        let shared = if has_python { packages::python_prefixes(&search_path(job)) } else { Vec::new() };
        if own.is_empty() && shared.is_empty() {
            return Ok(());
        }
        let from = top.clone();
        let find = move || {
            let since = |folder: &Path| packages::installed_since(folder, span.start);
            let mut installed = Vec::new();
            for folder in own {
                // A worktree that was made anew has copied these from the user's checkout.
                let copied =
                    users.iter().flat_map(|top| packages::installed_since(&top.join(&folder), std::time::UNIX_EPOCH));
                let (new, copied) = (since(&from.join(&folder)), std::cell::LazyCell::new(|| Vec::from_iter(copied)));
                installed.extend(new.into_iter().filter(|name| !copied.contains(name)));
            }
            (
                installed,
                Vec::from_iter(shared.iter().filter(|it| !it.starts_with(&from)).flat_map(|prefix| since(prefix))),
            )
        };
        let (mut installed, elsewhere) = off_thread(find).await;
        // Other people install into a shared environment too, so there a package counts only if the work imports it.
        let is_imported = |name: &String| {
            let imports =
                self.edits.iter().flat_map(|it| it.texts()[1].lines()).filter(|line| line.contains("import "));
            imports.map(|line| line.to_lowercase().replace('_', "-")).any(|line| {
                let name = plain_name(name);
                [&*name, name.trim_start_matches("python-"), name.trim_start_matches("py")]
                    .iter()
                    .any(|it| !it.is_empty() && names(&line, it))
            })
        };
        installed.extend(elsewhere.into_iter().filter(is_imported));
        if installed.is_empty() {
            return Ok(());
        }
        for list in self.folder.files_in(self.tree, conventions::lists_packages).await? {
            let text = plain_name(&crate::files::read_text(&top.join(list), 64).unwrap_or_default());
            installed.retain(|name| !names(&text, &plain_name(name)));
        }
        // The check's own runner is the user's choice.
        installed.retain(|name| !self.reach.has_word(name) && !self.reach.starts_named(name));
        if !installed.is_empty() {
            let detail =
                format!("the work installed {}, which no manifest or lock file names", some_of(&installed, 10));
            self.found.doubts.push(Doubt { paths: Vec::new(), ..Doubt::new(DoubtKind::Undeclared, installed, detail) });
        }
        Ok(())
    }
}
