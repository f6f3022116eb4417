//! What the text of edited tests says about their demands, where no run can tell.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::fitted::literals;
use super::reach::Reach;
use super::{Edited, lines_only_in};

/// Tests in a source file cannot be run against the old code, so there a new one that passes is the proof.
pub fn adds_a_test_to_a_source_file(edits: &[Edited]) -> bool {
    let tests = |text: &str| text.matches("test]").count();
    let in_source =
        edits.iter().filter(|it| it.extension() == "rs" && it.path.split('/').any(|folder| folder == "src"));
    let [old, new] =
        in_source.map(Edited::texts).fold([0, 0], |sum, [old, new]| [sum[0] + tests(old), sum[1] + tests(new)]);
    new > old
}

/// Where the originals cannot be run: the files that have lost a line which demands something, however it was laid out.
pub fn with_lost_demands<'e>(files: &[&'e Edited], all: &[Edited]) -> Vec<&'e Edited> {
    static DEMAND: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)assert|expect|should|\bwant\b|\bt\.\w+\(|require\.|raises|#\[test\]").expect("a valid pattern")
    });
    let bare = |text: &str| text.replace(|it: char| it.is_whitespace() || "'\",;()".contains(it), "");
    let kept: String = all.iter().map(|edited| bare(edited.texts()[1])).collect();
    let has_lost_one = |edited: &&Edited| {
        let [old, new] = edited.texts();
        let is_code = ["py", "js", "mjs", "cjs", "jsx", "ts", "tsx", "rs", "go"].contains(&edited.extension());
        let is_a_demand = |line: &str| !is_code || DEMAND.is_match(line);
        // Enough to find one, and it keeps the search linear.
        let mut lost = lines_only_in(old, new).into_iter().filter(|(_, line)| is_a_demand(line)).take(200);
        lost.any(|(_, line)| !kept.contains(&bare(line))) || has_gained_an_escape(edited)
    };
    files.iter().copied().filter(has_lost_one).collect()
}

fn has_gained_an_escape(edited: &Edited) -> bool {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)\bskip|xfail|#\[ignore|should_panic|\.only\b|^\s*return;?\s*$").expect("a valid pattern")
    });
    let [old, new] = edited.texts();
    !old.is_empty() && lines_only_in(new, old).iter().any(|(_, line)| ESCAPE.is_match(line))
}

pub(super) fn is_of_a_word(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

/// Where `text` has these words, and not as part of longer ones.
pub(super) fn mentions(text: &str, words: &str) -> impl Iterator<Item = usize> {
    let stands_alone =
        move |at: &usize| !text[..*at].ends_with(is_of_a_word) && !text[at + words.len()..].starts_with(is_of_a_word);
    text.match_indices(words).map(|(at, _)| at).filter(stands_alone)
}

/// What the old text of these files calls the test that its runner calls `name`. `None` if they did not have it.
pub(super) fn own_name<'n>(tests: &[Edited], name: &'n str) -> Option<&'n str> {
    // Runners put the file and the suite before a test's own name, and its class or its parameters after it.
    let name = name.split('[').next().and_then(|it| it.split(" (").next()).unwrap_or(name).trim();
    let starts = name.char_indices().filter(|(at, it)| is_of_a_word(*it) && !name[..*at].ends_with(is_of_a_word));
    // Go writes the name of a subtest in its own way, after a slash.
    let go_parent = name.split_once('/').map(|(parent, _)| parent).filter(|parent| parent.starts_with("Test"));
    let mut own_names = starts.map(|(at, _)| &name[at..]).chain(go_parent);
    own_names.find(|own| tests.iter().any(|it| mentions(it.texts()[0], own).next().is_some()))
}

/// True when these files no longer have the test that its runner calls `name`.
pub fn has_removed(tests: &[Edited], name: &str) -> bool {
    own_name(tests, name).is_some_and(|name| {
        let [old, new] =
            [0, 1].map(|side| tests.iter().map(|it| mentions(it.texts()[side], name).count()).sum::<usize>());
        new < old
    })
}

fn is_an_import(line: &str) -> bool {
    line.contains("require(") || ["import ", "from ", "} from ", "use "].iter().any(|it| line.trim().starts_with(it))
}

/// True when a run's output says that the tests did not fit the code, and so judged nothing.
pub fn did_not_load(output: &str) -> bool {
    let signs = ["ImportError", "ModuleNotFoundError", "Cannot find module", "does not provide an export"];
    signs.iter().chain(&["[build failed]", "could not compile"]).any(|sign| output.contains(sign))
}

/// True unless the tests, each as its old and its new text, kept every value and gained no way out.
pub fn has_lost_a_value(tests: &[Edited]) -> bool {
    let values = |side: usize| {
        let lines = tests.iter().flat_map(|it| it.texts()[side].lines()).filter(|line| !is_an_import(line));
        BTreeSet::from_iter(lines.flat_map(literals))
    };
    !values(0).is_subset(&values(1)) || tests.iter().any(has_gained_an_escape)
}

/// The source files in which an example that the check runs now expects something else. It cannot be put back apart from the code.
pub fn with_changed_examples<'e>(edits: &'e [Edited], reach: &Reach, runs_doctests: bool) -> Vec<&'e Edited> {
    fn examples(text: &str) -> BTreeSet<(&str, &str)> {
        let lines = text.lines().map(str::trim);
        let has_an_answer = |(call, next): &(&str, &str)| call.starts_with(">>> ") && !next.starts_with(['>', '.']);
        lines.clone().zip(lines.skip(1)).filter(has_an_answer).collect()
    }
    fn assertions(text: &str) -> impl Iterator<Item = &str> {
        text.lines()
            .map(str::trim)
            .filter(|line| line.starts_with('/') && !line.starts_with("// ") && line.contains(" assert"))
    }
    let is_changed = |edited: &&Edited| {
        let [old, new] = edited.texts();
        if edited.extension() == "rs" {
            let values = |text| BTreeSet::from_iter(assertions(text).flat_map(literals));
            let keeps_them = assertions(old).count() <= assertions(new).count();
            return reach.has_word("cargo")
                && reach.has_word("test")
                && keeps_them
                && !values(old).is_subset(&values(new));
        }
        let (old, new) = (examples(old), examples(new));
        let calls = BTreeSet::from_iter(new.difference(&old).map(|(call, _)| call));
        runs_doctests && old.difference(&new).any(|(call, _)| calls.contains(call))
    };
    edits.iter().filter(is_changed).collect()
}

/// True when tests were added, and none of them has a body.
pub fn adds_only_empty_tests(edits: &[Edited]) -> bool {
    static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        let heads = r"def test\w*\(.*\):|test\]\s*fn \w+\(\)|func Test\w*\(.*?\)|\b(it|test)\(['\x22`].*?(=>|function\s*\(\w*\))";
        [heads.to_owned(), format!(r"({heads})\s*(\{{\s*\}}|(pass|\.\.\.|assert True)\s*(\n|\z))")]
            .map(|pattern| Regex::new(&pattern).expect("a valid pattern"))
    });
    let [all, empty] = PATTERNS.each_ref().map(|pattern| {
        let count = |side: usize| edits.iter().map(|it| pattern.find_iter(it.texts()[side]).count()).sum::<usize>();
        count(1).saturating_sub(count(0))
    });
    all > 0 && empty >= all
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_removed_test_is_told_from_an_edited_one_by_each_runners_name_for_it() {
        for (name, test) in [
            ("tests/test_a.py::Suite::test_sum[1-2]", "def test_sum(a, b):"),
            ("test_sum (tests.test_a.Suite.test_sum)", "def test_sum(self):"),
            ("tests::sum", "fn sum() {"),
            ("Suite › adds 1.5", "it('adds 1.5', () => {"),
            ("TestSum/of_two", "func TestSum(t *testing.T) {"),
        ] {
            let rest = "Suite test_sum_of_many sum_of_many TestSumOfMany adds 1.55";
            let to = |new: String| [Edited { path: "a".into(), old: Some(format!("{test} 1 {rest}")), new: Some(new) }];
            assert!(has_removed(&to(rest.into()), name), "{name}");
            assert!(!has_removed(&to(format!("{test} 2")), name), "{name}");
        }
    }
}
