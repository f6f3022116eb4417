//! Installed packages, and the other files that git ignores.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::model::judge::conventions;

/// What a checkout has beside what git holds. Caches are left out. The paths start at its top.
#[derive(Clone, Debug, Default)]
pub struct Ignored {
    /// Such as `node_modules` and `.venv`.
    pub packages: BTreeSet<PathBuf>,
    pub others: BTreeSet<PathBuf>,
}

/// In a larger folder, only this many entries are looked at for new ones.
const MOST_WALKED: usize = 20_000;

pub(super) fn holds_packages(folder: &Path) -> bool {
    let is_vendored = folder.ends_with("vendor")
        && ["modules.txt", "autoload.php", "bundle"].iter().any(|it| folder.join(it).exists());
    folder.ends_with("node_modules")
        || folder.join("pyvenv.cfg").exists()
        || is_vendored
        || folder.extension().is_some_and(|it| it == "egg-info")
}

pub fn is_a_cache(top: &Path, name: &Path) -> bool {
    conventions::is_a_cache(&name.to_string_lossy()) || top.join(name).join("CACHEDIR.TAG").exists()
}

/// Where the file system does not say when a file was made, its last write has to do.
fn made_at(file: &Metadata) -> SystemTime {
    file.created().or_else(|_| file.modified()).unwrap_or(SystemTime::UNIX_EPOCH)
}

impl Ignored {
    /// `entries` are the files and the whole folders that git lists as ignored.
    pub fn sort(top: &Path, entries: Vec<PathBuf>) -> Self {
        let mut ignored = Self::default();
        for entry in entries {
            let upward = || entry.ancestors().filter(|it| !it.as_os_str().is_empty());
            if let Some(root) = upward().filter(|it| holds_packages(&top.join(it))).last() {
                ignored.packages.insert(root.components().collect());
            } else if !upward().any(|it| is_a_cache(top, it) || ignored.others.contains(it)) {
                ignored.others.insert(entry.components().collect());
            }
        }
        ignored
    }

    /// The files among `others` that were made in this span of time.
    pub fn made_during(&self, top: &Path, span: &std::ops::Range<SystemTime>) -> Vec<PathBuf> {
        let below = |name| {
            walkdir::WalkDir::new(top.join(name))
                .follow_root_links(false)
                .into_iter()
                .filter_entry(|it| !is_a_cache(top, it.path()))
        };
        let files = self.others.iter().flat_map(|name| below(name).take(MOST_WALKED).flatten());
        let new = files.filter(|it| {
            it.path().symlink_metadata().is_ok_and(|file| !file.is_dir() && span.contains(&made_at(&file)))
        });
        new.filter_map(|it| Some(it.path().strip_prefix(top).ok()?.to_owned())).collect()
    }
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

fn site_packages(prefix: &Path) -> Vec<PathBuf> {
    let folders = entries(&prefix.join("lib"))
        .into_iter()
        .flat_map(|it| ["site-packages", "dist-packages"].map(|name| it.join(name)));
    folders.flat_map(|folder| entries(&folder)).collect()
}

/// The Python environments that commands get from this `PATH`.
pub fn python_prefixes(path: &str) -> Vec<PathBuf> {
    let python = std::env::split_paths(path).find(|folder| folder.join("python3").exists());
    let of_python = python.and_then(|bin| Some(bin.parent()?.to_owned())).into_iter();
    let prefixes = of_python.flat_map(|prefix| [prefix.join("local"), prefix]);
    prefixes.chain(std::env::home_dir().map(|home| home.join(".local"))).collect()
}

/// Package names are the same whatever their letter case, and whichever of `-_.` joins their words.
pub fn plain_name(name: &str) -> String {
    name.to_lowercase().replace(['_', '.'], "-")
}

/// The packages in a `node_modules` or a Python environment that were installed after `since`, and that no other there needs.
pub fn installed_since(folder: &Path, since: SystemTime) -> Vec<String> {
    let name_of = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let mut installed = BTreeMap::new();
    if folder.ends_with("node_modules") {
        let unscoped = |path: PathBuf| if name_of(&path).starts_with('@') { entries(&path) } else { vec![path] };
        for package in entries(folder).into_iter().flat_map(unscoped).filter(|it| !name_of(it).starts_with('.')) {
            let name = package.strip_prefix(folder).unwrap_or(&package).to_string_lossy().into_owned();
            installed.insert(name, (package.join("package.json"), package));
        }
    }
    for package in site_packages(folder).into_iter().filter(|it| it.extension().is_some_and(|kind| kind == "dist-info"))
    {
        installed.insert(
            name_of(&package).split('-').next().unwrap_or_default().to_owned(),
            (package.join("METADATA"), package),
        );
    }
    let is_new = |package: &Path| package.symlink_metadata().is_ok_and(|it| made_at(&it) >= since);
    installed.retain(|name, (_, package)| is_new(package) && !["pip", "setuptools", "wheel"].contains(&name.as_str()));
    let needed: BTreeSet<_> = installed.values().flat_map(|(manifest, _)| dependencies_in(manifest)).collect();
    installed.into_keys().filter(|name| !needed.contains(&plain_name(name))).collect()
}

/// The source files in a `node_modules` or a Python environment that were written in `span`, and not by an installer.
pub fn edited_during(folder: &Path, span: &std::ops::Range<SystemTime>) -> Vec<PathBuf> {
    let is_new = |path: &Path| path.symlink_metadata().is_ok_and(|it| made_at(&it) >= span.start);
    let roots = if folder.ends_with("node_modules") { entries(folder) } else { site_packages(folder) };
    // Tools keep their caches and generated code in hidden folders.
    let is_hidden = |name: &str| (name.starts_with('.') && name != ".pnpm") || name == "__pycache__";
    let walk = |root| {
        let below = walkdir::WalkDir::new(root).follow_root_links(false).into_iter();
        below.filter_entry(|it| !is_hidden(&it.file_name().to_string_lossy())).flatten()
    };
    let is_source = |it: &walkdir::DirEntry| {
        it.path().extension().is_some_and(|kind| ["py", "js", "cjs", "mjs"].iter().any(|known| kind == *known))
    };
    let is_written = |it: &walkdir::DirEntry| {
        it.metadata().is_ok_and(|file| file.is_file() && file.modified().is_ok_and(|at| span.contains(&at)))
    };
    let records = std::cell::LazyCell::new(|| {
        let new = roots.iter().filter(|it| it.extension().is_some_and(|kind| kind == "dist-info") && is_new(it));
        let listed = |package: &PathBuf| {
            let text = crate::files::read_text(&package.join("RECORD"), 64).unwrap_or_default();
            Vec::from_iter(text.lines().filter_map(|line| Some(package.with_file_name(line.split(',').next()?))))
        };
        BTreeSet::from_iter(new.flat_map(listed))
    });
    let is_installed = |file: &Path| {
        let is_a_new_package = |above: &Path| is_new(above) && above.join("package.json").exists();
        file.ancestors().skip(1).take_while(|it| *it != folder).any(is_a_new_package) || records.contains(file)
    };
    let written = roots.iter().filter(|_| !is_new(folder)).flat_map(walk).filter(is_source).filter(is_written);
    written.map(walkdir::DirEntry::into_path).filter(|file| !is_installed(file)).collect()
}

fn dependencies_in(manifest: &Path) -> Vec<String> {
    let text = crate::files::read_text(manifest, 4).unwrap_or_default();
    let package: serde_json::Value = serde_json::from_str(&text).unwrap_or_default();
    let of_node = ["dependencies", "optionalDependencies", "peerDependencies"]
        .into_iter()
        .filter_map(|key| package[key].as_object());
    let of_python = text
        .lines()
        .filter_map(|line| line.strip_prefix("Requires-Dist: ")?.split(|it: char| " <>=!~;[(".contains(it)).next());
    of_node.flat_map(|names| names.keys().map(String::as_str)).chain(of_python).map(plain_name).collect()
}

/// Installers leave a `.pth` file, an `.egg-link` or a finder module that holds the source's path.
pub(super) fn is_an_editable_link(name: &str) -> bool {
    name.ends_with(".pth") || name.ends_with(".egg-link") || name.starts_with("__editable__")
}

/// The folders of `checkout`, from its top, out of which these environments import an editable install.
pub fn editable_roots(prefixes: &[PathBuf], checkout: &Path) -> BTreeSet<PathBuf> {
    let files = prefixes.iter().flat_map(|prefix| site_packages(prefix));
    let mut roots = BTreeSet::new();
    for link in files.filter(|file| is_an_editable_link(&file.file_name().unwrap_or_default().to_string_lossy())) {
        let text = crate::files::read_text(&link, 1).unwrap_or_default();
        let named = text.split(['\n', '\r', '\'', '"']).filter(|part| !part.contains("site-packages"));
        let inside = named.filter_map(|part| Path::new(part).strip_prefix(checkout).ok());
        // A finder names the package itself, and a `.pth` file the folder above it.
        let is_a_finder = link.extension().is_some_and(|kind| kind == "py");
        roots.extend(
            inside
                .filter_map(|it| if is_a_finder { it.parent() } else { Some(it) })
                .take(if is_a_finder { 1 } else { usize::MAX })
                .map(Path::to_owned),
        );
    }
    roots
}
