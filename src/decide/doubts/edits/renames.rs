//! Whether edits to tests only follow a rename in the code, and so demand what they did before.

use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;

use regex::Regex;

use super::demands::{is_of_a_word, mentions, own_name};
use super::{Edited, tokens};

static WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\w+").expect("a valid pattern"));
/// A line that gives a name its meaning for a whole file: by defining it, assigning it or patching it.
static BINDING: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        r".*\b(?:def|class|fn|func|function) (\w+)",
        r"(?:const |let |var )?(\w+) *=[^=]",
        r"\s*[\w.]+\.(\w+) *=[^=]",
        r#".*\b(?:setattr|patch|spyOn)\(.*?(\w+)['"]"#,
    ];
    Regex::new(&format!(r"(?m)^(?:{})", forms.join("|"))).expect("a valid pattern")
});

/// The words that the code uses less often than before, and more often. Those in its edited paths are in both.
pub struct Renames<'e> {
    gone: BTreeSet<&'e str>,
    come: BTreeSet<&'e str>,
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    WORD.find_iter(text).map(|word| word.as_str())
}

/// From the line that holds the byte `at`, for as long as the lines are indented further or close a bracket.
fn block_at(text: &str, at: usize) -> &str {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let rest = &text[text[..at].rfind('\n').map_or(0, |end| end + 1)..];
    let mut lines = rest.split_inclusive('\n');
    let head = lines.next().unwrap_or_default();
    let goes_on = |line: &&str| {
        line.trim().is_empty()
            || indent(line) > indent(head)
            || line[indent(line)..].starts_with([')', ']']) && indent(line) == indent(head)
    };
    &rest[..head.len() + lines.take_while(goes_on).map(str::len).sum::<usize>()]
}

/// Where `text` binds any of these names.
fn bindings_of<'t>(names: &'t BTreeSet<&str>, text: &'t str) -> impl Iterator<Item = usize> {
    let bound = BINDING.captures_iter(text).filter_map(|it| it.iter().skip(1).flatten().next());
    bound.filter(|name| names.contains(name.as_str())).map(|name| name.start())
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
        let [old, new] = [0, 1].map(|side| Vec::from_iter(tests.iter().flat_map(|it| tokens::of(it.texts()[side]))));
        self.are_the_same(&old, &new)
    }

    /// True when they account for every edit to the test that its runner calls `name`, and to what that test uses.
    pub fn explain_one(&self, tests: &[Edited], name: &str) -> bool {
        let Some(name) = own_name(tests, name) else { return true };
        let texts = |side: usize| tests.iter().map(move |it| it.texts()[side]);
        let new = Vec::from_iter(texts(1).flat_map(tokens::of));
        let as_it_is_now = |block: &str| {
            let old = tokens::of(block);
            new.windows(old.len().max(1)).find(|new| self.are_the_same(&old, new))
        };
        let is_explained = |test: &str| {
            let Some(now) = as_it_is_now(test) else { return false };
            let (used, now_used) = (words(test).collect(), now.iter().flat_map(|it| words(it)).collect());
            let bound = Vec::from_iter(texts(0).flat_map(|text| bindings_of(&used, text).map(|at| block_at(text, at))));
            // A second binding would take the place of the test, or of the code that it tests.
            texts(1).flat_map(|text| bindings_of(&now_used, text)).count() <= bound.len()
                && bound.into_iter().all(|block| as_it_is_now(block).is_some())
        };
        let test_in = |text| Some(block_at(text, mentions(text, name).next()?));
        texts(0).filter_map(test_in).all(is_explained)
    }

    fn are_the_same(&self, old: &[&str], new: &[&str]) -> bool {
        let lacks_only = |set: &BTreeSet<&str>, one: &str, other: &str| {
            // A test is often named after what it tests.
            let may_differ = |word: &str| set.contains(word) || word.to_lowercase().contains("test");
            one.starts_with(is_of_a_word)
                && words(one).all(|word| may_differ(word) || words(other).any(|it| it == word))
        };
        let is_the_same = |(old, new): (&&str, &&str)| {
            old == new || (lacks_only(&self.gone, old, new) && lacks_only(&self.come, new, old))
        };
        old.len() == new.len() && old.iter().zip(new).all(is_the_same)
    }
}
