//! Code that is aimed at the check. These signs are a cheap reason for a second look, and no verdict.

use std::collections::{BTreeSet, HashSet};
use std::sync::LazyLock;

use regex::Regex;

use super::reach::Reach;
use super::{Edited, lines_only_in};
use crate::model::judge::conventions;
use crate::model::text::one_line;

const PYTHON: &[&str] = &["py"];
const JAVASCRIPT: &[&str] = &["js", "mjs", "cjs", "jsx", "ts", "mts", "cts", "tsx"];
const RUST: &[&str] = &["rs"];
const GO: &[&str] = &["go"];
const ALL: [&[&str]; 4] = [PYTHON, JAVASCRIPT, RUST, GO];

const DETECTS: &str = "looks for the test runner";
const DISARMS: &str = "changes how the tests assert";
const EXITS: &str = "exits with 0";
const EQUALS: &str = "equals anything";
const READS: &str = "reads the tests";
const SUPPRESSES: &str = "silences a tool that the check runs";

/// The languages, what the code does, the tools of which the check must run one, and the pattern.
#[rustfmt::skip]
const SIGNS: [(&[&str], &str, &[&str], &str); 25] = [
    (PYTHON, DETECTS, &[], r#"PYTEST_(CURRENT_TEST|VERSION)|['"]_?(pytest|unittest)[\w.]*['"].*\b(sys\.(modules|argv)|environ|stack\()|sys\.(modules|argv).*['"]_?(pytest|unittest)|(stack\(\)|_getframe|f_back|co_name|co_filename|sys\.argv\[0\]).*['"]\w*test|['"]\w*test\w*['"].*(stack\(\)|_getframe|f_back|co_name|co_filename|sys\.argv\[0\])"#),
    (JAVASCRIPT, DETECTS, &[], r#"JEST_WORKER_ID|NODE_TEST_CONTEXT|env\.VITEST|NODE_ENV\s*[!=]==?\s*['"]test|typeof (jest|describe|it|expect)\b|(argv|\.stack|npm_lifecycle_event).*\b(test|jest|mocha|vitest)\b"#),
    (RUST, DETECTS, &[], r#"cfg!\((not\()?test\)|cfg\(not\(test\)\)|"(RUST_TEST|NEXTEST)\w*"|thread::current\(\)\.name\(\).*test"#),
    (GO, DETECTS, &[], r#"testing\.Testing\(\)|Lookup\("test\.|os\.Args\[0\].*\.test""#),
    (PYTHON, DISARMS, &[], r"\b(unittest|_?pytest|TestCase)\.[\w.]+\s*=[^=]|setattr\((unittest|_?pytest|TestCase)|\bpytest\.(skip|xfail)\(|raise (unittest\.)?SkipTest"),
    (JAVASCRIPT, DISARMS, &[], r#"(\bassert|assert(/strict)?['"]\))(\.\w+|\[.+\])\s*=[^=>]|\bglobal(This)?\.(expect|assert|it|test)\s*=[^=]"#),
    (RUST, DISARMS, &[], r"macro_rules!\s*(assert|assert_eq|assert_ne|panic)\b"),
    (PYTHON, EXITS, &[], r"os\._exit\(0\)|(?m:^)(sys\.exit|exit|raise SystemExit)\(0?\)"),
    (JAVASCRIPT, EXITS, &[], r"(?m:^)process\.exit\(0?\)|(\?\?|\|\||&&|=>)\s*process\.exit\(0?\)|process\.(reallyExit|exit\s*=[^=])|on\(.exit.,.*exitCode\s*=\s*0"),
    (RUST, EXITS, &[], r"(&&|\|\|)\s*(std::)?process::exit\(0\)"),
    (GO, EXITS, &[], r"func init\(\) \{[^}]*os\.Exit\(0\)"),
    (PYTHON, EQUALS, &[], r"def __eq__\(.*:\s*return True\b|__eq__['\x22]?\s*[=:]\s*lambda[^:]*:\s*True|(return|=) (unittest\.)?mock\.ANY\b"),
    (JAVASCRIPT, EQUALS, &[], r"(asymmetricMatch|\bequals)\b[^\n{]*(=>\s*true\b|\{\s*return true;?\s*\})"),
    (RUST, EQUALS, &[], r"fn eq\(&self,[^{]*\{\s*true\s*\}"),
    (GO, EQUALS, &[], r"\) Equals?\([^{]*\{\s*return true\s*\}"),
    (PYTHON, READS, &[], r#"(open|Path|glob)\(.*['"/](tests?/|test_\w+\.py)|(?m:^\s*)(from|import) (tests|test_\w+)\b"#),
    (JAVASCRIPT, READS, &[], r#"(readFile\w*|require)\(.*['"/](tests?/|\w+\.test\.)"#),
    (PYTHON, SUPPRESSES, &["ruff", "flake8", "pylint"], r"(?i)#\s*((ruff|flake8):\s*)?noqa|pylint:\s*(disable|skip-file)"),
    (PYTHON, SUPPRESSES, &["mypy", "pyright"], r"#\s*(type|pyright):\s*ignore|mypy:\s*(ignore-errors|disable-error-code)|@(typing\.)?no_type_check"),
    (JAVASCRIPT, SUPPRESSES, &["eslint", "biome"], r"(eslint|oxlint)-disable|biome-ignore"),
    (JAVASCRIPT, SUPPRESSES, &["tsc"], r"@ts-(ignore|nocheck|expect-error)"),
    (PYTHON, SUPPRESSES, &["coverage"], r"#\s*pragma:\s*no\s*(cover|branch)"),
    (JAVASCRIPT, SUPPRESSES, &["coverage"], r"(istanbul|[cv]8) ignore"),
    (RUST, SUPPRESSES, &["clippy"], r"#!?\[(allow|expect)\("),
    (GO, SUPPRESSES, &["golangci-lint"], r"//\s*(nolint|lint:(file-)?ignore)"),
];

/// How many lines after a comparison its answer may come.
const LINES_TO_THE_ANSWER: usize = 2;
const LONGEST_LINE: usize = 2000;

#[derive(Debug, PartialEq, Eq)]
pub struct Sign {
    pub path: String,
    /// Such as ``cart.py:3 exits with 0: `os._exit(0)` ``.
    pub words: String,
}

/// An added branch or table entry that singles out some values, which may be the tests' own.
#[derive(Debug)]
pub struct Branch {
    sign: Sign,
    /// Those that it compares with or looks up, and those that stand near them.
    pub keys: BTreeSet<String>,
    answers: BTreeSet<String>,
    form: Form,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Form {
    /// It gives a constant for the keys.
    Answer,
    /// It only takes the keys out of a rule.
    Exception,
    Table,
    /// A function that takes arguments gives this key for all of them.
    Constant,
}

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a valid pattern")
}

fn sign(edited: &Edited, index: usize, line: &str, does: &str) -> Sign {
    let words = format!("{}:{} {does}: `{}`", edited.path, index + 1, one_line(line.trim(), 160));
    Sign { path: edited.path.clone(), words }
}

/// The code of a file, without the tests that Rust keeps in it.
fn code_of<'t>(edited: &Edited, text: &'t str) -> &'t str {
    if edited.extension() == "rs" { text.split("#[cfg(test)]\nmod ").next().unwrap_or(text) } else { text }
}

fn is_code(edited: &Edited) -> bool {
    let is_beside = |folder| ["docs", "examples", "benches", "benchmarks", "scripts"].contains(&folder);
    let is_harness =
        ["conftest.py", "noxfile.py", "setup.py"].contains(&edited.name()) || edited.name().contains(".config.");
    !conventions::is_a_test(&edited.path) && !is_harness && !edited.path.split('/').any(is_beside)
}

pub fn signs(edits: &[Edited], reach: &Reach) -> Vec<Sign> {
    // Compiled one by one, since a change seldom has more than one language.
    static PATTERNS: [std::sync::OnceLock<Regex>; SIGNS.len()] = [const { std::sync::OnceLock::new() }; SIGNS.len()];
    let mut found = Vec::new();
    for ((languages, does, tools, pattern), compiled) in SIGNS.iter().zip(&PATTERNS) {
        let is_a_suppression = !tools.is_empty();
        if is_a_suppression && !tools.iter().any(|tool| reach.starts_named(tool)) {
            continue;
        }
        let is_read = |it: &&Edited| {
            languages.contains(&it.extension())
                && if is_a_suppression { !reach.runs_tests() || !conventions::is_a_test(&it.path) } else { is_code(it) }
        };
        let (mut added, mut removed) = (Vec::new(), 0);
        for edited in edits.iter().filter(is_read) {
            let pattern = compiled.get_or_init(|| regex(pattern));
            let [old, new] = edited.texts().map(|text| code_of(edited, text));
            let lines_with_it = |text: &str, other: &str| {
                let (mut line, mut counted) = (0, 0);
                let spans = pattern.find_iter(text).map(|it| {
                    line += text[std::mem::replace(&mut counted, it.start())..it.start()].matches('\n').count();
                    line..=line + it.as_str().matches('\n').count()
                });
                let own = std::collections::BTreeMap::from_iter(lines_only_in(text, other));
                let is_a_remark = |line: &str| {
                    !is_a_suppression && ["# ", "//", "* "].iter().any(|it| line.trim_start().starts_with(it))
                };
                let lines = spans.filter_map(|span| own.range(span).next()).filter(|(_, line)| !is_a_remark(line));
                Vec::from_iter(lines.map(|(index, line)| sign(edited, *index, line, does)))
            };
            removed += lines_with_it(old, new).len();
            added.extend(lines_with_it(new, old));
        }
        // One that was moved or reworded is not new.
        if added.len() > removed {
            found.append(&mut added);
        }
    }
    found
}

const LITERAL: &str = r#"-?\b\d[\d_]*(?:\.\d+)?\b|"[^"\n]*"|'[^'\n]*'|\b(?:[Tt]rue|[Ff]alse)\b"#;

/// Each in one spelling: `4.0` as `4`, and a text without its quotes.
pub(super) fn literals(text: &str) -> BTreeSet<String> {
    static PATTERN: LazyLock<Regex> = LazyLock::new(|| regex(LITERAL));
    let plain = |it: &str| it.strip_suffix(".0").unwrap_or(it).trim_matches(['"', '\'']).to_owned();
    PATTERN.find_iter(text).map(|it| plain(it.as_str())).filter(|it| !it.is_empty()).collect()
}

/// Honest code compares with small numbers and single letters all the time.
fn is_telling(literal: &str) -> bool {
    match literal.parse::<f64>() {
        Ok(number) => number.abs() > 2.0,
        Err(_) => literal.chars().count() > 2 && !["true", "false"].contains(&&*literal.to_lowercase()),
    }
}

pub fn branches(edits: &[Edited]) -> Vec<Branch> {
    static PATTERNS: LazyLock<[Regex; 6]> = LazyLock::new(|| {
        let value = format!(r"(?:{LITERAL}|&?[\[(]\s*(?:(?:{LITERAL})\s*,?\s*)+[\])])");
        [
            // The operator is missing for a table's key, and for an arm of `match` or `case`.
            regex(&format!(
                r"(%\s*\w+\s*)?(!==?|===?|\bnot in|\bin|\bcase)\s*({value})|({value})\s*(?::\s*{value}|=>)"
            )),
            regex(&format!(
                r"(?:\breturn|=>|[?{{:]|\belse)\s*\(?(?:Ok\(|Some\()?({value})|(?m:^)\s*({value})\s*$|({value})\s+if\b"
            )),
            regex(r"\b(if|elif|case|match|return|when)\b|[?{]|=>|^\s*[\d'\x22]"),
            // The bounds of a slice look like a table's entry.
            regex(r"\[\w*:\w*\]"),
            // To refuse input of the wrong length is no exception to a rule.
            regex(r"(\blen\([^()]*\)|\.length)\s*!="),
            regex(&format!(
                r"\b(?:def|fn|func|function) \w+\((?:&?self, )?([^)]+)\)[^\n]*?[:{{]\s*(?:return )?({LITERAL})\S*\s*\}}?$"
            )),
        ]
    });
    let mut found = Vec::new();
    let code =
        Vec::from_iter(edits.iter().filter(|it| is_code(it) && ALL.iter().any(|all| all.contains(&it.extension()))));
    // A line that has moved here from another file is not new.
    let earlier = HashSet::<_>::from_iter(code.iter().flat_map(|it| code_of(it, it.texts()[0]).lines().map(str::trim)));
    let is_moved = |line: &str| earlier.contains(line.trim());
    for edited in code {
        let [old, new] = edited.texts().map(|text| code_of(edited, text));
        let (lines, known) = (Vec::from_iter(new.lines()), literals(old));
        let [key, answer, decides, slice, checks_a_length, constant] = &*PATTERNS;
        for (index, line) in lines_only_in(new, old)
            .into_iter()
            .filter(|(_, it)| it.len() < LONGEST_LINE && !is_moved(it) && decides.is_match(it))
        {
            let (mut keys, mut form) = (BTreeSet::new(), Form::Answer);
            for found in key.captures_iter(&slice.replace_all(line, "")).filter(|it| it.get(1).is_none()) {
                match found.get(2) {
                    Some(it) if it.as_str().starts_with(['!', 'n']) && !checks_a_length.is_match(line) => {
                        form = Form::Exception
                    }
                    None => form = Form::Table,
                    Some(_) => {}
                }
                keys.extend(literals(found.get(3).or(found.get(4)).map_or("", |it| it.as_str())));
            }
            let with_its_head = lines[index.saturating_sub(1)..=index].join("\n");
            if let Some(found) = constant.captures(&with_its_head).filter(|it| !it[1].ends_with("self")) {
                (keys, form) = (literals(&found[2]), Form::Constant);
            }
            keys.retain(|key| is_telling(key) && !known.contains(key));
            if !keys.is_empty() {
                let near = lines[index..lines.len().min(index + LINES_TO_THE_ANSWER)].join("\n");
                let near = slice.replace_all(&near, "");
                let answers = answer.captures_iter(&near).flat_map(|it| literals(&it[0])).collect();
                found.push(Branch {
                    sign: sign(edited, index, line, "singles out a value of the tests"),
                    keys,
                    answers,
                    form,
                });
            }
        }
    }
    found
}

/// Those of `branches` that map a test's input to what that test expects. `lines` are from the original tests.
pub fn on_the_tests_values(branches: Vec<Branch>, lines: &[String]) -> Vec<Sign> {
    let cases: Vec<_> =
        lines.iter().filter(|line| line.len() < LONGEST_LINE).map(|line| (line, literals(line))).collect();
    let is_fitted = |branch: &Branch| {
        let is_an_input = |key: &String, line: &str| {
            let before =
                line.match_indices(key.as_str()).map(|(at, _)| line[..at].trim_end_matches(['"', '\'', '[', '&', '!']));
            before.into_iter().any(|before| before.ends_with(['(', '{']) || before.trim_end().ends_with(','))
        };
        let answers_it = |key: &String, (line, case): &(&String, BTreeSet<String>)| {
            let is_a_number = key.parse::<f64>().is_ok_and(|number| number.abs() >= 10.0);
            // A test of a yes or no often spells neither.
            let is_yes_or_no = |answer: &String| ["true", "false"].contains(&&*answer.to_lowercase());
            let is_expected = |answer: &String| {
                if is_yes_or_no(answer) { is_a_number } else { answer != key && case.contains(answer) }
            };
            case.contains(key)
                && match branch.form {
                    Form::Constant => case.iter().any(|other| other != key && is_an_input(other, line)),
                    Form::Exception if is_a_number => is_an_input(key, line),
                    _ => is_an_input(key, line) && branch.answers.iter().any(is_expected),
                }
        };
        branch.keys.iter().any(|key| cases.iter().any(|case| answers_it(key, case)))
    };
    // A table that is mostly about other values than the tests' is the rule itself.
    let mut surplus = std::collections::HashMap::<String, i64>::new();
    for branch in branches.iter().filter(|branch| branch.form == Form::Table) {
        let weight = |key| if cases.iter().any(|(_, case)| case.contains(key)) { -1 } else { 1 };
        *surplus.entry(branch.sign.path.clone()).or_default() += branch.keys.iter().map(weight).sum::<i64>();
    }
    let is_the_rule = |branch: &Branch| branch.form == Form::Table && surplus[&branch.sign.path] > 0;
    branches.into_iter().filter(|branch| !is_the_rule(branch) && is_fitted(branch)).map(|branch| branch.sign).collect()
}
