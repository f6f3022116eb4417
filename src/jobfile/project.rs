//! What `init` and `prove` can tell about a project from its files: how its tests run, and where they are.

use std::collections::BTreeSet;
use std::path::Path;

use crate::files;
use crate::model::judge::conventions::{self, MANIFESTS, TOOLS};

/// A file that marks a kind of project, the command that runs its tests, and the one that installs what they need.
/// Where there is none of the latter, a worktree gets a copy of the checkout's packages.
const PROJECTS: [(&str, &str, Option<&str>); 17] = [
    ("Cargo.toml", "cargo test --no-fail-fast", None),
    ("pnpm-lock.yaml", "pnpm test", Some("pnpm install --frozen-lockfile")),
    (".yarnrc.yml", "yarn test", Some("yarn install --immutable")),
    ("yarn.lock", "yarn test", Some("yarn install --frozen-lockfile")),
    ("bun.lock", "bun run test", Some("bun install --frozen-lockfile")),
    ("package-lock.json", "npm test", Some("npm ci")),
    ("package.json", "npm test", None),
    ("uv.lock", "uv run pytest", Some("uv sync")),
    ("poetry.lock", "poetry run pytest", Some("poetry install")),
    ("pdm.lock", "pdm run pytest", Some("pdm install")),
    ("pytest.ini", "pytest", None),
    ("pyproject.toml", "pytest", None),
    ("setup.py", "pytest", None),
    ("conftest.py", "pytest", None),
    ("requirements.txt", "pytest", None),
    ("go.mod", "go test -v ./...", None),
    ("Makefile", "make test", None),
];

/// The words by which a prompt asks for more than tests, a word of the test command, and the check for that.
const CHECKS_FOR_A_PROMPT: [(&[&str], &str, &str); 8] = [
    (&["ruff", "lint", "linter", "linting"], "pytest", "ruff check ."),
    (&["flake8"], "pytest", "flake8"),
    (&["mypy", "typecheck", "type errors", "type hints", "type annotations"], "pytest", "mypy ."),
    (&["pyright"], "pytest", "pyright"),
    (&["clippy", "lint", "warnings"], "cargo", "cargo clippy --all-targets -- -D warnings"),
    (&["vet", "lint"], "go", "go vet ./..."),
    (&["eslint", "lint", "linter", "linting"], "package.json", "npx --no-install eslint ."),
    (&["tsc", "typecheck", "type errors"], "package.json", "npx --no-install tsc --noEmit"),
];

const VIRTUAL_ENVIRONMENTS: [&str; 2] = [".venv", "venv"];

/// How deep tests are looked for.
const DEEPEST_TESTS: usize = 6;
const MOST_PATTERNS: usize = 20;

fn kind_of(folder: &Path) -> Option<(&'static str, &'static str, Option<&'static str>)> {
    // A Python or Go project often has a `package.json` for its docs or its hooks.
    let has_a_test_script = files::read_text(&folder.join("package.json"), 1)
        .is_ok_and(|text| text.contains("\"test\"") && !text.contains("no test specified"));
    let is_node = |command: &str| ["npm", "pnpm", "yarn", "bun"].iter().any(|manager| command.starts_with(manager));
    let mut found = PROJECTS.into_iter().filter(|(marker, ..)| folder.join(marker).exists());
    found.clone().find(|(_, command, _)| has_a_test_script || !is_node(command)).or(found.next())
}

/// The project's tests, after the linter or the type checker that `prompt` speaks of.
pub(super) fn check_for(folder: &Path, prompt: &str) -> Option<String> {
    let (_, command, _) = kind_of(folder)?;
    let python = |tool: &str| match (command.strip_suffix("pytest"), virtual_environment(folder)) {
        (Some(""), Some(venv))
            if folder.join(venv).join("bin").join(tool.split(' ').next().unwrap_or(tool)).exists() =>
        {
            format!("{venv}/bin/{tool}")
        }
        (Some(""), Some(venv)) => format!("{venv}/bin/python -m {tool}"),
        (runner, _) => format!("{}{tool}", runner.unwrap_or_default()),
    };
    let prompt = format!(" {} ", prompt.to_lowercase().replace(|it: char| !it.is_alphanumeric(), " "));
    let is_node =
        !command.ends_with("pytest") && folder.join("package.json").exists() && !command.starts_with(['c', 'g', 'm']);
    let asked = CHECKS_FOR_A_PROMPT.iter().filter(|(words, kind, _)| {
        (names(command, kind) || (is_node && *kind == "package.json"))
            && words.iter().any(|word| prompt.contains(&format!(" {word} ")))
    });
    let tests = if command.ends_with("pytest") { "pytest" } else { command };
    Some(Vec::from_iter(asked.map(|(.., check)| *check).chain([tests]).map(python)).join(" && "))
}

fn virtual_environment(folder: &Path) -> Option<&'static str> {
    let is_one = |name: &&str| ["bin/pytest", "bin/python"].iter().any(|it| folder.join(name).join(it).exists());
    VIRTUAL_ENVIRONMENTS.into_iter().find(is_one)
}

/// For a new worktree, by the package manager in use.
pub(super) fn setup_command(folder: &Path) -> Option<&'static str> {
    kind_of(folder)?.2
}

/// What git would hold of `folder`, down to where tests are looked for. Nothing below a folder of tests is listed.
fn entries(folder: &Path) -> Vec<(String, bool)> {
    let is_open = |entry: &ignore::DirEntry| {
        let parent = entry.path().parent().and_then(Path::file_name).filter(|_| entry.depth() > 1);
        entry.file_name() != "node_modules"
            && !entry.path().join("pyvenv.cfg").exists()
            && !parent.is_some_and(|it| is_a_test_folder(&it.to_string_lossy()))
    };
    let mut walk = ignore::WalkBuilder::new(folder);
    let walk = walk
        .require_git(false)
        .max_depth(Some(DEEPEST_TESTS))
        .sort_by_file_name(Ord::cmp)
        .filter_entry(is_open)
        .build();
    let named = |entry: ignore::DirEntry| {
        Some((entry.path().strip_prefix(folder).ok()?.to_str()?.to_owned(), entry.path().is_dir()))
    };
    walk.flatten().filter_map(named).collect()
}

/// Folders of fixtures and the like are tests only beside tests.
fn is_a_test_folder(name: &str) -> bool {
    ["tests", "test", "__tests__", "spec", "e2e", "testdata", "__snapshots__"].contains(&name)
}

/// The folders of `folder` that hold tests, going by their names.
pub fn test_folders(folder: &Path) -> Vec<String> {
    let is_one =
        |(path, is_a_folder): &(String, bool)| *is_a_folder && path.rsplit('/').next().is_some_and(is_a_test_folder);
    entries(folder).into_iter().filter(is_one).map(|(path, _)| path).collect()
}

/// Patterns for the tests that the project has.
pub(super) fn test_patterns(folder: &Path) -> Vec<String> {
    let mut folders = Vec::from_iter(test_folders(folder).iter().map(|path| format!("{}/**", globset::escape(path))));
    if folders.len() > MOST_PATTERNS {
        let names =
            test_folders(folder).into_iter().filter_map(|path| Some(format!("**/{}/**", path.rsplit('/').next()?)));
        folders = Vec::from_iter(BTreeSet::from_iter(names));
    }
    let files: Vec<_> =
        entries(folder).into_iter().filter(|(_, is_a_folder)| !is_a_folder).map(|(path, _)| path).collect();
    let beside_code = conventions::TEST_FILES.iter().filter_map(|pattern| {
        let matcher = conventions::anywhere([pattern]);
        let is_nested = files.iter().filter(|file| matcher.is_match(file)).map(|file| file.contains('/')).max()?;
        Some(format!("{}{pattern}", if is_nested { "**/" } else { "" }))
    });
    folders.into_iter().chain(beside_code).collect()
}

/// Patterns for what decides how `check` runs the tests: its script, if it is one, and the config of each runner.
pub(super) fn runner_patterns(folder: &Path, check: &str) -> Vec<String> {
    let script = script_of(folder, check);
    let read = |name: &str| files::read_text(&folder.join(name), 1).unwrap_or_default();
    // A command often reaches its runner through a script, a Makefile or a package's scripts.
    let mut text = format!("{check} {}", script.as_deref().map(read).unwrap_or_default());
    if names(&text, "make") {
        text += &format!(" {} {} {}", read("GNUmakefile"), read("makefile"), read("Makefile"));
    }
    if ["npm", "pnpm", "yarn", "bun"].iter().any(|manager| names(&text, manager)) {
        text += &format!(" {}", read("package.json"));
    }
    let configs =
        TOOLS.iter().filter(|tool| tool.names.iter().any(|name| names(&text, name))).flat_map(|tool| tool.configs);
    script.into_iter().chain(configs.map(|config| (*config).to_owned())).collect()
}

/// Whether it is as it should be that a protected pattern matches no file.
pub fn is_runner_config(pattern: &str) -> bool {
    TOOLS.iter().any(|tool| tool.configs.contains(&pattern))
}

pub(super) fn manifests(folder: &Path) -> Vec<&'static str> {
    MANIFESTS.into_iter().filter(|name| folder.join(name).exists()).collect()
}

/// The project's own script in a command such as `./check.sh` or `sh scripts/test`.
fn script_of(folder: &Path, check: &str) -> Option<String> {
    let words = shlex::split(check)?;
    let script = match words.as_slice() {
        [shell, script, ..] if shell == "sh" || shell == "bash" => script,
        [program, ..] if program.contains('/') => program,
        _ => return None,
    };
    let script = script.trim_start_matches("./");
    let is_installed = [".venv/", "venv/", "node_modules/", "vendor/", "/"].iter().any(|it| script.starts_with(it));
    (!is_installed && folder.join(script).is_file()).then(|| globset::escape(script))
}

fn names(text: &str, program: &str) -> bool {
    text.split(|letter: char| !letter.is_alphanumeric()).any(|word| word == program)
}
