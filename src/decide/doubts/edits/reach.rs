//! What a check's command reaches: the scripts and recipes that it runs, and the tools that those start.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::judge::conventions::{TOOLS, Tool, Trade};

/// Scripts that name each other are followed no further than this.
const MOST_SCRIPTS: usize = 100;

pub const RECIPE_FILES: [&str; 5] = ["GNUmakefile", "makefile", "Makefile", "justfile", "Justfile"];

#[derive(Debug, Default)]
pub struct Reach {
    /// Those that belong to the check. Any other script is the code under test.
    pub scripts: BTreeSet<String>,
    /// Every word of the command, and of the scripts and recipes that it reaches.
    words: BTreeSet<String>,
    /// The same for the command alone.
    pub own_words: BTreeSet<String>,
}

fn words_of(text: &str) -> impl Iterator<Item = &str> {
    let code = text.lines().filter(|line| !line.trim_start().starts_with('#'));
    let words = code.flat_map(|line| line.split(|it: char| it.is_whitespace() || ";&|()<>=,`'\"[]{}@".contains(it)));
    words.filter(|word| !word.is_empty())
}

/// True for a name such as `test:unit`, `ci/run.sh` or `run_checks.py`.
pub fn says_check(name: &str) -> bool {
    let words =
        ["test", "tests", "runtests", "check", "checks", "ci", "lint", "verify", "typecheck", "pretest", "posttest"];
    name.to_lowercase().split(|it: char| !it.is_alphanumeric()).any(|word| words.contains(&word))
}

fn starts(tool: &Tool, word: &str) -> bool {
    tool.names.contains(&word.rsplit('/').next().unwrap_or(word))
}

pub fn starts_a_tool(text: &str) -> bool {
    let by_subcommand =
        ["cargo test", "go test", "npm test", "npm run test", "mvn test", "dotnet test", "gradlew test"];
    let is_a_tool = |word| TOOLS.iter().any(|tool| tool.trade != Trade::Launches && starts(tool, word));
    words_of(text).any(is_a_tool) || by_subcommand.iter().any(|words| text.contains(words))
}

/// The rules of a Makefile or a justfile, each as its first target and its whole text, in the file's order.
pub fn rules_of(text: &str) -> Vec<(&str, &str)> {
    let (mut rules, mut end, mut open) = (Vec::<(&str, &str)>::new(), 0, None);
    for line in text.split_inclusive('\n') {
        let start = end;
        end = start + line.len();
        if !line.starts_with([' ', '\t']) {
            let head = line.split_once(':').filter(|(head, rest)| !head.contains(['=', '#']) && !rest.starts_with('='));
            let target = head.and_then(|(head, _)| head.split_whitespace().next());
            open = target.map(|_| start);
            rules.extend(target.map(|target| (target, line)));
        } else if let (Some(start), Some(rule)) = (open, rules.last_mut()) {
            rule.1 = &text[start..end];
        }
    }
    rules
}

fn package_scripts(text: &str) -> BTreeMap<String, String> {
    let package: serde_json::Value = serde_json::from_str(text.trim_start_matches('\u{feff}')).unwrap_or_default();
    serde_json::from_value(package["scripts"].clone()).unwrap_or_default()
}

/// `word` as a path from the top of the repository.
fn resolve(folder: &str, word: &str) -> Option<String> {
    let mut parts: Vec<_> = folder.split('/').filter(|part| !part.is_empty()).collect();
    for part in word.split('/') {
        match part {
            ".." => _ = parts.pop()?,
            "" | "." => {}
            name => parts.push(name),
        }
    }
    Some(parts.join("/"))
}

impl Reach {
    /// `read` gives the text that a file had before the work. `workdir` and the paths start at the top of the repository.
    pub fn of(command: &str, workdir: &str, read: impl Fn(&str) -> Option<String>) -> Self {
        let mut reach = Self { own_words: words_of(command).map(str::to_owned).collect(), ..Self::default() };
        let mut folders = vec![workdir.to_owned()];
        let (mut texts, mut recipes) = (vec![command.to_owned()], BTreeMap::<String, String>::new());
        while let Some(text) = texts.pop().filter(|_| reach.scripts.len() < MOST_SCRIPTS) {
            let mut previous = "";
            for word in words_of(&text) {
                if matches!(std::mem::replace(&mut previous, word), "cd" | "-C" | "--prefix") {
                    folders.extend(resolve(workdir, word));
                }
                if !reach.words.insert(word.to_owned()) {
                    continue;
                }
                let in_folders = |name: &str| Vec::from_iter(folders.iter().filter_map(|folder| resolve(folder, name)));
                let files = |name: &str| in_folders(name).into_iter().filter_map(|path| Some((read(&path)?, path)));
                match word {
                    "make" | "$MAKE" | "MAKE" | "just" => {
                        for (file, _) in RECIPE_FILES.iter().flat_map(|name| files(name)) {
                            let rules = rules_of(&file);
                            recipes.extend(rules.iter().map(|(name, rule)| ((*name).to_owned(), (*rule).to_owned())));
                            let names_a_rule = words_of(&text).any(|word| recipes.contains_key(word));
                            let default = rules.iter().find(|(name, _)| !name.starts_with('.') && !names_a_rule);
                            texts.extend(default.map(|(name, _)| (*name).to_owned()));
                            // The variables say which programs the recipes start.
                            texts.extend(
                                file.lines()
                                    .filter(|it| it.contains('=') && starts_a_tool(it) && !it.starts_with('\t'))
                                    .map(str::to_owned),
                            );
                        }
                    }
                    "npm" | "pnpm" | "yarn" | "bun" => {
                        recipes.extend(files("package.json").flat_map(|(it, _)| package_scripts(&it)))
                    }
                    "tox" => texts.extend(files("tox.ini").map(|(text, _)| text)),
                    "pre-commit" => texts.extend(files(".pre-commit-config.yaml").map(|(text, _)| text)),
                    _ => {}
                }
                let as_module = format!("{}.py", word.replace('.', "/"));
                let found: Vec<_> = files(word).chain(files(&as_module)).collect();
                for (script, path) in found {
                    let is_a_shell_script = path.ends_with(".sh") || script.starts_with("#!");
                    let name = path.strip_prefix(workdir).unwrap_or(&path);
                    let is_its_own = says_check(name) || (is_a_shell_script && starts_a_tool(&script));
                    if is_its_own && reach.scripts.insert(path.clone()) && is_a_shell_script {
                        folders.extend(resolve(&path, ".."));
                        texts.push(script);
                    }
                }
            }
            let is_named = |name: &String| {
                let hooked = name.strip_prefix("pre").or(name.strip_prefix("post"));
                reach.words.contains(name) || hooked.is_some_and(|name| reach.words.contains(name))
            };
            texts.extend(recipes.extract_if(.., |name, _| is_named(name)).map(|(_, recipe)| recipe));
        }
        reach
    }

    pub fn has_word(&self, word: &str) -> bool {
        self.words.contains(word)
    }

    pub fn starts(&self, tool: &Tool) -> bool {
        self.words.iter().any(|word| starts(tool, word))
    }

    /// `name` is one of [`Tool::names`].
    pub fn starts_named(&self, name: &str) -> bool {
        TOOLS.iter().any(|tool| tool.names.contains(&name) && self.starts(tool))
    }

    pub fn lints(&self) -> bool {
        TOOLS.iter().any(|tool| tool.trade == Trade::Lints && self.starts(tool))
    }

    /// False for a check that only lints. To that, the tests are code like any other.
    pub fn runs_tests(&self) -> bool {
        let starts_a_runner = TOOLS.iter().any(|tool| tool.trade == Trade::Tests && self.starts(tool));
        let by_subcommand = self.has_word("test") && ["cargo", "go"].iter().any(|tool| self.has_word(tool));
        starts_a_runner
            || by_subcommand
            || !self.lints()
            || self.words.iter().any(|word| word.starts_with("test") && word.contains('.'))
    }
}
