//! The architecture, held by reading the source: a folder imports only from the layers below it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use regex::Regex;

/// From the bottom up. docs/architecture.md has the same table.
const LAYERS: [&[&str]; 8] = [
    &["model"],
    &["files", "sandbox"],
    &["decide", "jobfile", "process", "telemetry"],
    &["agent", "git", "github", "ledger", "pager", "plan", "probe", "prompt", "trigger", "workspace"],
    &["control", "engine", "summary"],
    &["interview", "report"],
    &["daemon", "web"],
    &["cli"],
];

const PURE: [&str; 4] = ["model", "decide", "prompt", "agent"];

/// Each source file's folder, path and text, less the files that only test.
fn sources() -> Vec<(String, String, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let files = walkdir::WalkDir::new(&root).min_depth(2).into_iter().map(|entry| entry.unwrap().into_path());
    let source = |file: std::path::PathBuf| {
        let name = file.strip_prefix(&root).unwrap().display().to_string();
        (name.split('/').next().unwrap().to_owned(), name, std::fs::read_to_string(file).unwrap())
    };
    let sources = files.filter(|file| file.extension().is_some_and(|extension| extension == "rs")).map(source);
    let is_test = |name: &str| ["tests", "properties.rs", "simulator"].iter().any(|word| name.contains(word));
    sources.filter(|(_, name, _)| !is_test(name)).collect()
}

fn layer_of(folder: &str) -> usize {
    LAYERS.iter().position(|layer| layer.contains(&folder)).unwrap_or_else(|| panic!("{folder} is in no layer"))
}

#[test]
fn imports_point_down() {
    let import = Regex::new(r"\bcrate::(\w+|\{[^}]*\})").unwrap();
    let mut wrong = Vec::new();
    for (folder, name, text) in sources() {
        for imported in import.captures_iter(&text) {
            let folders = imported[1].trim_matches(['{', '}']).split(',').map(str::trim).filter(|used| *used != folder);
            wrong.extend(
                folders.filter(|used| layer_of(used) >= layer_of(&folder)).map(|used| format!("{name} uses {used}")),
            );
        }
    }
    assert_eq!(wrong, [""; 0]);
}

/// In `decide` and `git`, one type has its methods in many files, and those do call each other.
#[test]
fn the_files_of_a_folder_import_each_other_in_no_cycle() {
    let import = Regex::new(r"\b(?:super|crate::(?:agent|engine|jobfile|ledger|report))::(\w+|\{[^}]*\})").unwrap();
    for own in ["agent", "engine", "jobfile", "ledger", "report"] {
        let mut imports = BTreeMap::<String, BTreeSet<String>>::new();
        for (_, name, text) in sources().into_iter().filter(|(folder, ..)| folder == own) {
            let module = name.split(['/', '.']).nth(1).unwrap();
            let found = import.captures_iter(&text).map(|found| found[1].to_owned()).collect::<Vec<_>>().join(",");
            let used = found.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|used| *used != module);
            imports.entry(module.to_owned()).or_default().extend(used.map(str::to_owned));
        }
        while let Some((leaf, _)) = imports.iter().find(|(_, used)| used.iter().all(|it| !imports.contains_key(it))) {
            imports.remove(&leaf.clone());
        }
        assert_eq!(Vec::from_iter(imports.keys()), [""; 0], "these lie on or above a cycle in {own}");
    }
}

#[test]
fn policy_has_no_io_clock_or_randomness() {
    let impure = Regex::new(
        r"\b(std::(fs|env|process|net)|io::std(in|out|err)|tokio|sqlx|reqwest|fastrand|tracing|(Utc|Local|Instant|SystemTime)::now)\b",
    )
    .unwrap();
    let pure = sources().into_iter().filter(|(folder, ..)| PURE.contains(&folder.as_str()));
    let wrong: Vec<_> =
        pure.filter_map(|(_, name, text)| Some(format!("{name} uses {}", impure.find(&text)?.as_str()))).collect();
    assert_eq!(wrong, [""; 0]);
}
