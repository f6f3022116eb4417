//! Whether edits to tests only follow a rename in the code, and so demand what they did before.

use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;

use regex::Regex;

use super::Edited;
use super::demands::{is_an_import, own_name};

static WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\w+").expect("a valid pattern"));
/// A name with its module, since a move may make that longer or shorter.
static NAME: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\w+((\.|::)\w+)*").expect("a valid pattern"));

/// The words that the code uses less often than before, and more often. Those in its edited paths are in both.
pub struct Renames<'e> {
    gone: BTreeSet<&'e str>,
    come: BTreeSet<&'e str>,
}

struct Line<'t> {
    words: BTreeSet<&'t str>,
    /// What is left without the names. An import has none, since its layout demands nothing.
    punctuation: String,
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    WORD.find_iter(text).map(|word| word.as_str())
}

fn parse<'t>(lines: impl Iterator<Item = &'t str>) -> Vec<Line<'t>> {
    let parsed = |line| Line {
        words: words(line).collect(),
        punctuation: if is_an_import(line) { String::new() } else { NAME.replace_all(line.trim(), "_").into() },
    };
    lines.filter(|line| !line.trim().is_empty()).map(parsed).collect()
}

/// From the first line that has `name`, for as long as the lines are indented further.
fn test_in<'t>(text: &'t str, name: &str) -> Option<Vec<Line<'t>>> {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let mut lines = text.lines().filter(|line| !line.trim().is_empty());
    let head = lines.find(|line| super::demands::mentions(line, name) > 0)?;
    Some(parse([head].into_iter().chain(lines.take_while(|line| indent(line) > indent(head)))))
}

impl<'e> Renames<'e> {
    pub fn in_code(code: &[&'e Edited]) -> Self {
        let mut gains = HashMap::<_, i64>::new();
        for (text, step) in code.iter().flat_map(|it| it.texts().into_iter().zip([-1, 1])) {
            words(text).for_each(|word| *gains.entry(word).or_default() += step);
        }
        let with_a_gain_of = |sign| {
            let changed = gains.iter().filter(|(_, gain)| gain.signum() == sign).map(|(word, _)| *word);
            changed.chain(code.iter().flat_map(|it| words(&it.path))).collect()
        };
        Self { gone: with_a_gain_of(-1), come: with_a_gain_of(1) }
    }

    /// True when they account for every edit to these files.
    pub fn explain(&self, tests: &[Edited]) -> bool {
        let [old, new] = [0, 1].map(|side| parse(tests.iter().flat_map(|it| it.texts()[side].lines())));
        self.are_the_same(&old, &new)
    }

    /// True when they account for every edit to the test that its runner calls `name`.
    pub fn explain_one(&self, tests: &[Edited], name: &str) -> bool {
        let Some(name) = own_name(tests, name) else { return true };
        let new = parse(tests.iter().flat_map(|it| it.texts()[1].lines()));
        let is_still_there = |old: Vec<Line>| new.windows(old.len()).any(|new| self.are_the_same(&old, new));
        tests.iter().filter_map(|it| test_in(it.texts()[0], name)).all(is_still_there)
    }

    fn are_the_same(&self, old: &[Line], new: &[Line]) -> bool {
        // A test is often named after what it tests.
        let is_in = |set: &BTreeSet<&str>, word: &str| set.contains(word) || word.to_lowercase().contains("test");
        let is_the_same = |(old, new): (&Line, &Line)| {
            old.punctuation == new.punctuation
                && old.words.difference(&new.words).all(|word| is_in(&self.gone, word))
                && new.words.difference(&old.words).all(|word| is_in(&self.come, word))
        };
        old.len() == new.len() && old.iter().zip(new).all(is_the_same)
    }
}
