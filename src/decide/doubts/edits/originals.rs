//! Which of a change's edits are to the check's own files, and what those files were before.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::Edited;
use super::reach::{RECIPE_FILES, Reach, rules_of, says_check, starts_a_tool};
use crate::model::judge::conventions::{self, TOOLS, Trade};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// With its fixtures and golden files.
    Test,
    /// A config, a script or a recipe.
    Harness,
}

/// One of the check's files that the change has edited.
#[derive(Debug)]
pub struct Original<'e> {
    pub edited: &'e Edited,
    pub role: Role,
    /// For a file that is the check's only in part: the new text, with that part as it was.
    pub mixed: Option<String>,
}

impl Original<'_> {
    pub fn has_gained_an_inline_assertion(&self) -> bool {
        let assertions = |text: &str| text.matches("assert").count();
        let inline = self.mixed.as_deref().filter(|_| self.role == Role::Test);
        inline.is_some_and(|with_old_tests| assertions(self.edited.texts()[1]) > assertions(with_old_tests))
    }
}

/// The parts of manifests that belong to a runner or a linter.
const IN_PACKAGE_JSON: [&str; 10] =
    ["jest", "mocha", "ava", "tap", "vitest", "c8", "nyc", "eslintConfig", "eslintIgnore", "xo"];
const IN_PYPROJECT: [&str; 9] = ["pytest", "coverage", "tox", "ruff", "mypy", "pyright", "pylint", "black", "isort"];
const IN_CARGO_TOML: [&[&str]; 8] = [
    &["test"],
    &["lints"],
    &["workspace", "lints"],
    &["workspace", "default-members"],
    &["package", "autotests"],
    &["lib", "test"],
    &["lib", "doctest"],
    &["lib", "harness"],
];
const IN_SETUP_CFG: [&str; 5] = ["[tool:pytest", "[coverage", "[flake8", "[mypy", "[pycodestyle"];

pub fn of<'e>(edits: &'e [Edited], reach: &Reach) -> Vec<Original<'e>> {
    // Which runner a wrapper starts cannot always be told, so the config of each counts.
    let is_in_use =
        |tool: &&conventions::Tool| (tool.trade == Trade::Tests && reach.runs_tests()) || reach.starts(tool);
    let configs = conventions::anywhere(TOOLS.iter().filter(is_in_use).flat_map(|tool| tool.configs));
    let original = |edited: &'e Edited| {
        let whole = |role| Some(Original { edited, role, mixed: None });
        let part = |role, mixed: Option<String>| Some(Original { edited, role, mixed: Some(mixed?) });
        let (path, [old, new]) = (edited.path.as_str(), edited.texts());
        let is_a_module = edited.extension() == "rs" && path.split('/').any(|folder| folder == "src");
        match edited.name() {
            // The new code names it, and would not compile without.
            _ if is_a_module && edited.old.is_none() => None,
            _ if reach.runs_tests() && conventions::is_a_test(path) && !reach.scripts.contains(path) => {
                whole(Role::Test)
            }
            name if RECIPE_FILES.contains(&name) && configs.is_match(path) => {
                match starts_a_tool(old) || old.is_empty() {
                    true => whole(Role::Harness),
                    false => part(Role::Harness, with_old_recipes(old, new)),
                }
            }
            _ if reach.scripts.contains(path) || configs.is_match(path) => whole(Role::Harness),
            _ if conventions::stands_in_for_a_runner(path) && edited.old.is_none() => whole(Role::Harness),
            // `./...` passes over a folder that is a module of its own.
            "go.mod" if edited.old.is_none() && path != "go.mod" && reach.has_word("go") => whole(Role::Harness),
            _ if edited.new.is_none() => None,
            "package.json" => part(Role::Harness, with_old_package_parts(edited.old.as_deref()?, new)),
            "pyproject.toml" => {
                part(Role::Harness, with_old_tables(old, new, IN_PYPROJECT.iter().map(|it| vec!["tool", it])))
            }
            "Cargo.toml" => {
                part(Role::Harness, with_old_tables(edited.old.as_deref()?, new, IN_CARGO_TOML.map(Vec::from)))
            }
            "setup.cfg" => part(Role::Harness, with_old_sections(old, new)),
            _ if edited.extension() != "rs" || !reach.runs_tests() => None,
            _ if old.contains("\n#[test]") && !old.contains("#[cfg(test)]") && !old.contains("\npub fn") => {
                whole(Role::Test)
            }
            _ => part(Role::Test, with_old_test_module(old, new)),
        }
    };
    edits.iter().filter_map(original).collect()
}

fn with_old_recipes(old: &str, new: &str) -> Option<String> {
    let (old_rules, mut mixed) = (rules_of(old), new.to_owned());
    for (name, rule) in rules_of(new).into_iter().filter(|(name, _)| says_check(name) || *name == ".IGNORE") {
        let old_rule = old_rules.iter().find(|(old_name, _)| *old_name == name);
        mixed = mixed.replacen(rule, old_rule.map_or("", |(_, rule)| rule), 1);
    }
    (mixed != new).then_some(mixed)
}

fn with_old_package_parts(old: &str, new: &str) -> Option<String> {
    let [old, new] = [old, new].map(|text| serde_json::from_str::<Value>(text.trim_start_matches('\u{feff}')).ok());
    let (old, new) = (old?, new?);
    let mut mixed = new.clone();
    let take_over = |from: &Value, to: &mut Value, key: &str| match (from.get(key), to.as_object_mut()) {
        (Some(value), Some(fields)) => _ = fields.insert(key.to_owned(), value.clone()),
        (None, Some(fields)) => _ = fields.shift_remove(key),
        (_, None) => {}
    };
    IN_PACKAGE_JSON.iter().for_each(|key| take_over(&old, &mut mixed, key));
    let scripts = [&old, &new].into_iter().filter_map(|package| package["scripts"].as_object()).flatten();
    for (name, _) in scripts.filter(|(name, script)| says_check(name) || script.as_str().is_some_and(starts_a_tool)) {
        // What `npm init` writes is no check.
        if !old["scripts"][name].as_str().is_some_and(|script| script.contains("no test specified")) {
            take_over(&old["scripts"], mixed.get_mut("scripts")?, name);
        }
    }
    (mixed != new).then(|| format!("{mixed:#}\n"))
}

fn with_old_tables<'k>(old: &str, new: &str, keys: impl IntoIterator<Item = Vec<&'k str>>) -> Option<String> {
    let (old, new) = (toml::Value::Table(old.parse().ok()?), toml::Value::Table(new.parse().ok()?));
    let mut mixed = new.clone();
    for key in keys {
        let (last, above) = key.split_last()?;
        let value = key.iter().try_fold(&old, |table, key| table.get(key));
        let table = above.iter().try_fold(&mut mixed, |table, key| table.get_mut(key));
        match (value, table.and_then(toml::Value::as_table_mut)) {
            (Some(value), Some(table)) => _ = table.insert((*last).to_owned(), value.clone()),
            (None, Some(table)) => _ = table.remove(*last),
            (Some(value), None) if above.len() == 1 => {
                let table = toml::Table::from_iter([((*last).to_owned(), value.clone())]);
                mixed.as_table_mut()?.insert(above[0].to_owned(), table.into());
            }
            (_, None) => {}
        }
    }
    (mixed != new).then(|| mixed.as_table().map(ToString::to_string))?
}

fn with_old_sections(old: &str, new: &str) -> Option<String> {
    let lines = |text: &str, of_the_check: bool| {
        let mut is_inside = false;
        let lines = text.lines().filter(|line| {
            if line.starts_with('[') {
                is_inside = IN_SETUP_CFG.iter().any(|section| line.starts_with(section));
            }
            is_inside == of_the_check
        });
        lines.map(|line| format!("{line}\n")).collect::<String>()
    };
    (lines(old, true).trim() != lines(new, true).trim()).then(|| lines(new, false) + &lines(old, true))
}

/// A Rust file's `#[cfg(test)] mod tests { .. }`, laid out as rustfmt does.
fn test_module(text: &str) -> Option<Range<usize>> {
    static START: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?m)^#\[cfg\((all\()?test\b.*\]\s+(#\[.*\]\s+)*(pub\S* )?mod \w+ \{\s*$").expect("a valid pattern")
    });
    let start = START.find(text)?.start();
    // The last such brace, unless an item follows an earlier one: a string in a test may hold one too.
    let ends = text[start..].match_indices("\n}").map(|(at, _)| start + at + 2);
    let is_the_end = |end: &usize| text[start..*end].matches('{').count() == text[start..*end].matches('}').count();
    Some(start..ends.clone().take(50).find(is_the_end).or(ends.last())?)
}

fn with_old_test_module(old: &str, new: &str) -> Option<String> {
    let (tests, place) = (&old[test_module(old)?], test_module(new).unwrap_or(new.len()..new.len()));
    let mut mixed = [&new[..place.start], tests, &new[place.end..]].concat();
    static CONSTANT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"#\[cfg\(test\)\]\s+(?:pub\S* )?(?:const|static) (\w+)(?s:.*?);\n").expect("a valid pattern")
    });
    for now in CONSTANT.captures_iter(new) {
        if let Some(before) = CONSTANT.captures_iter(old).find(|before| before[1] == now[1]) {
            mixed = mixed.replacen(&now[0], &before[0], 1);
        }
    }
    (mixed != new).then_some(mixed)
}

/// True when the command names a test that the change has added, so that the originals have nothing to run.
pub fn names_a_new_test(originals: &[Original], reach: &Reach, task: Option<&str>) -> bool {
    let with_task = |word: &String| word.replace("$LOOPCTL_TASK", task.unwrap_or("$LOOPCTL_TASK"));
    let words: Vec<_> = reach.own_words.iter().map(with_task).collect();
    let is_by_task = reach.own_words.iter().any(|word| word.contains("LOOPCTL_TASK"));
    originals.iter().filter(|it| it.role == Role::Test && it.edited.old.is_none()).any(|it| {
        let stem = it.edited.name().split('.').next().unwrap_or_default();
        let is_named =
            |word: &String| word.rsplit('/').next().is_some_and(|name| name.split(['.', ':']).any(|part| part == stem));
        let is_a_folder = conventions::TEST_FOLDERS.contains(&stem) || stem.is_empty();
        (!is_a_folder && words.iter().any(is_named)) || task.is_some_and(|task| is_by_task && stem.contains(task))
    })
}
