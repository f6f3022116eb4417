//! The reference of keys and commands, which is made from the schema and the help.
//! `INSTA_UPDATE=always scripts/test reference::` writes it.

use std::collections::HashSet;
use std::fmt::Write;
use std::path::Path;

use crate::support::*;

const MARK: &str = "<!-- The rest of this page is made by tests/cli/reference.rs. -->\n";

#[track_caller]
fn assert_page_ends_with(page: &str, reference: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(page);
    let text = std::fs::read_to_string(&path).unwrap();
    let wanted = format!("{}{MARK}{reference}", text.split_once(MARK).expect("the page has the mark").0);
    if std::env::var("INSTA_UPDATE").is_ok_and(|mode| mode == "always") {
        return std::fs::write(path, wanted).unwrap();
    }
    assert!(text == wanted, "{page} is out of date; run `INSTA_UPDATE=always scripts/test reference::`");
}

/// The definition of the section that a key holds, alone or in a list.
fn section_of<'a>(key: &Value, schema: &'a Value) -> Option<&'a Value> {
    let text = key.to_string();
    let name = text.split_once("#/definitions/")?.1.split('"').next()?;
    Some(&schema["definitions"][name]).filter(|definition| definition["properties"].is_object())
}

fn list_keys(section: &Value, page: &mut String) {
    for (name, key) in section["properties"].as_object().unwrap() {
        let meaning = key["description"].as_str().unwrap_or_else(|| panic!("`{name}` has no description"));
        _ = writeln!(page, "- `{name}`: {}", meaning.replace('\n', " "));
    }
}

#[test]
fn the_manual_has_every_key_of_the_schema() {
    let schema = Sandbox::new().loopctl("generate schema").exits(0).json();
    let mut sections: Vec<(Vec<String>, &Value)> = vec![(vec!["The top level".into()], &schema)];
    for (name, key) in schema["properties"].as_object().unwrap() {
        let Some(section) = section_of(key, &schema) else { continue };
        let title = match &key.to_string() {
            shape if shape.contains("additionalProperties") => format!("`[{name}.NAME]`"),
            shape if shape.contains("\"array\"") => format!("`[[{name}]]`"),
            _ => format!("`[{name}]`"),
        };
        match sections.iter_mut().find(|(_, known)| *known == section) {
            Some((titles, _)) => titles.push(title),
            None => sections.push((vec![title], section)),
        }
    }
    sections.push((vec!["`prices`".into()], &schema["definitions"]["Prices"]));

    let mut page = String::new();
    for (titles, section) in sections {
        _ = writeln!(page, "\n### {}\n", titles.join(", "));
        list_keys(section, &mut page);
    }

    assert_page_ends_with("docs/job-file.md", &page);
}

/// The headings of a page of help, each with its rows: a name, and what is said of it.
fn parts_of(help: &str) -> Vec<(&str, Vec<(&str, String)>)> {
    let mut parts = Vec::new();
    for (heading, lines) in help.split("\n\n").filter_map(|part| part.split_once(":\n")) {
        let mut rows: Vec<(&str, String)> = Vec::new();
        for line in lines.lines() {
            // Only the rest of a wrapped row is indented further than a long option.
            match (line.starts_with(&" ".repeat(7)), rows.last_mut()) {
                (true, Some((_, said))) => *said = format!("{said} {}", line.trim()).trim().to_owned(),
                _ => {
                    let (name, said) = line.trim().split_once("  ").unwrap_or((line.trim(), ""));
                    rows.push((name, said.trim().to_owned()));
                }
            }
        }
        parts.push((heading, rows));
    }
    parts.retain(|(heading, _)| *heading != "Examples");
    parts
}

fn commands_by_group(top: &str) -> Vec<(&str, Vec<(&str, String)>)> {
    parts_of(top).into_iter().filter(|(heading, _)| *heading != "Options").collect()
}

#[test]
fn the_manual_has_every_command_and_option_of_the_help() {
    let s = Sandbox::new();
    let help = |command: &str| s.loopctl(&format!("{command} -h")).exits(0).stdout;
    let (top, mut page) = (help(""), String::new());
    let mut said_before = HashSet::new();
    for (group, commands) in commands_by_group(&top) {
        _ = writeln!(page, "\n### {group}");
        for (command, about) in commands {
            let help = help(command);
            let usage = help.lines().find_map(|line| line.strip_prefix("Usage: loopctl ")).unwrap();
            _ = writeln!(page, "\n`{}`: {about}.\n", usage.replace(" [OPTIONS]", ""));
            let mut shared = Vec::new();
            let parts = parts_of(&help).into_iter().filter(|(heading, _)| *heading != "Global options");
            for (name, said) in parts.flat_map(|(_, rows)| rows) {
                if ["-h, --help", "help", "--json", "[JOB]", "<JOB>"].contains(&name) {
                    continue;
                }
                if said_before.insert((name.to_owned(), said.clone())) {
                    _ = writeln!(page, "- `{name}`: {said}");
                } else {
                    shared
                        .extend(name.split([' ', '[']).find(|word| word.starts_with("--")).map(|it| format!("`{it}`")));
                }
            }
            if !shared.is_empty() {
                _ = writeln!(page, "- As above: {}", shared.join(", "));
            }
        }
    }

    assert_page_ends_with("docs/commands.md", &page.replace("\n\n\n", "\n\n"));
}

#[test]
fn the_help_puts_each_command_in_one_group() {
    let s = Sandbox::new();
    let top = s.loopctl("--help").exits(0).stdout;
    let mut grouped: Vec<_> = commands_by_group(&top).into_iter().flat_map(|(_, rows)| rows).map(|row| row.0).collect();
    grouped.sort_unstable();

    let pages = s.sh("loopctl generate man --into man; ls man | sed -n 's/^loopctl-\\([a-z]*\\)\\.1$/\\1/p' | sort");

    assert_eq!(grouped, pages.exits(0).stdout.lines().collect::<Vec<_>>());
}
