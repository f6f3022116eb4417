//! The manual: its links lead somewhere, its job files are valid, and its SQL runs.

use std::path::{Path, PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};

use crate::support::*;

fn pages() -> Vec<PathBuf> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let below = ["docs", "examples"].into_iter().flat_map(|folder| walkdir::WalkDir::new(root.join(folder)));
    let below =
        below.map(|entry| entry.unwrap().into_path()).filter(|path| path.extension().is_some_and(|it| it == "md"));
    below
        .chain(["README.md", "CHANGELOG.md", "CONTRIBUTING.md", "tests/verify/README.md"].map(|name| root.join(name)))
        .collect()
}

/// The text of each element of `page` that begins with a tag for which `is_wanted` holds.
fn texts_in(page: &Path, is_wanted: impl Fn(&Tag) -> bool) -> Vec<String> {
    let (mut texts, mut open) = (Vec::new(), None::<(TagEnd, String)>);
    for event in Parser::new(&std::fs::read_to_string(page).unwrap()) {
        match (event, &mut open) {
            (Event::Start(tag), None) if is_wanted(&tag) => open = Some((tag.to_end(), String::new())),
            (Event::Text(text) | Event::Code(text), Some((_, so_far))) => so_far.push_str(&text),
            (Event::End(end), Some((awaited, _))) if end == *awaited => texts.extend(open.take().map(|(_, text)| text)),
            _ => {}
        }
    }
    texts
}

fn code_in(page: &Path, language: &str) -> Vec<String> {
    texts_in(page, |tag| matches!(tag, Tag::CodeBlock(CodeBlockKind::Fenced(info)) if **info == *language))
}

/// As GitHub makes them.
fn anchors_in(page: &Path) -> Vec<String> {
    let anchor = |heading: String| {
        heading.to_lowercase().replace(' ', "-").replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
    };
    texts_in(page, |tag| matches!(tag, Tag::Heading { .. })).into_iter().map(anchor).collect()
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let mut broken = Vec::new();
    for page in pages() {
        for event in Parser::new(&std::fs::read_to_string(&page).unwrap()) {
            let Event::Start(Tag::Link { dest_url: link, .. } | Tag::Image { dest_url: link, .. }) = event else {
                continue;
            };
            let (file, anchor) = link.split_once('#').unwrap_or((&link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let is_there = target.exists() && (anchor.is_empty() || anchors_in(&target).iter().any(|it| it == anchor));
            if !link.contains("://") && !is_there {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}

/// An excerpt gets the sections that it leaves out, and an empty file for each that it names.
#[test]
fn every_job_file_is_valid() {
    let variable = regex::Regex::new(r"\$\{(\w+)\}").unwrap();
    let (mut refusals, mut tried) = (Vec::new(), 0);
    for (page, text) in pages().iter().flat_map(|page| code_in(page, "toml").into_iter().map(move |text| (page, text)))
    {
        let mut s = Sandbox::new();
        let mut job: toml::Table = text.parse().unwrap_or_else(|error| panic!("{}: {error}", page.display()));
        let agent = job.entry("agent").or_insert(toml::Table::new().into()).as_table_mut().unwrap();
        if !agent.contains_key("prompt") && !agent.contains_key("prompt_file") {
            agent.insert("prompt".into(), "Work.".into());
        }
        if !job.contains_key("tasks") && !job.contains_key("standing") {
            job.entry("stop").or_insert(toml::toml! { command = "true" }.into());
        }
        s.write("loop.toml", job.to_string());
        for name in variable.captures_iter(&text) {
            s.set_env(&name[1], if name[1].ends_with("TOKEN") { "1:value" } else { "http://127.0.0.1:1/value" });
        }
        s.sh("echo Work. > PROMPT.md; echo '- [ ] Work' > PLAN.md; touch .env; git init -q").exits(0);
        s.sh("mkdir ../hidden-tests; touch ../hidden-tests/test_more.py").exits(0);

        let validated = s.loopctl("validate");

        tried += 1;
        if validated.code != 0 {
            refusals.push(format!("{}: {}", page.display(), validated.stderr));
        }
    }
    assert!(tried > 20 && refusals.is_empty(), "{}", refusals.join("\n"));
}

#[test]
fn every_query_runs_on_sqlite() {
    let s = Sandbox::new();
    s.job("");
    s.agent("touch DONE");
    s.loopctl("run").exits(DONE);
    let queries: Vec<_> = pages().iter().flat_map(|page| code_in(page, "sql")).collect();
    assert!(!queries.is_empty());

    for query in queries {
        s.write("query.sql", query);
        s.sh("python3 -c 'import sqlite3, sys; print(sqlite3.connect(sys.argv[1]).execute(open(\"query.sql\").read()).fetchall())' \
              $XDG_STATE_HOME/loopctl/ledger.db")
            .exits(0)
            .says("'job'");
    }
}
