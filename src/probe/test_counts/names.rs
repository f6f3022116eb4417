//! The names of the tests that failed, and the number of a linter's findings.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

/// With more failures than this, none is named.
pub const MOST_NAMES: usize = 2000;

#[derive(Default)]
pub(super) struct Names {
    pub failing: BTreeSet<String>,
    pub findings: Option<u64>,
}

impl Names {
    pub fn read(&mut self, line: &str) {
        if let Some(name) = failing_test(line.trim_start()).filter(|_| self.failing.len() <= MOST_NAMES) {
            self.failing.insert(name.trim().to_owned());
        } else if let Some(found) = findings(line) {
            self.findings = Some(self.findings.unwrap_or(0).saturating_add(found));
        }
    }
}

/// `name (1.2ms)` as `name`.
fn without_time(text: &str) -> &str {
    let is_a_time = |rest: &str| rest.ends_with("s)") && rest.starts_with(|first: char| first.is_ascii_digit());
    text.rsplit_once(" (").filter(|(_, rest)| is_a_time(rest)).map_or(text, |(name, _)| name)
}

fn failing_test(line: &str) -> Option<&str> {
    let after = |start: &str| line.strip_prefix(start);
    let numbered = line.trim_start_matches(|it: char| it.is_ascii_digit());
    match line.chars().next()? {
        'F' | 'E' => {
            let of_pytest =
                after("FAILED ").or(after("ERROR ")).filter(|rest| rest.contains("::") || rest.contains(".py"));
            let of_unittest =
                after("FAIL: ").or(after("ERROR: ")).filter(|rest| rest.contains(" (") && rest.ends_with([')', ']']));
            let of_nextest = after("FAIL [").and_then(|rest| rest.split_once("] ")?.1.rsplit(") ").next());
            let of_vitest = after("FAIL ").filter(|rest| rest.contains(" > "));
            // These fail a run too, and must not be put down to the tests that are named beside them.
            let of_go = after("FAIL ").filter(|rest| rest.ends_with(" failed]"));
            let of_coverage = after("FAIL Required test coverage").map(|_| "the required coverage");
            let of_pytest = of_pytest.and_then(|rest| rest.split(" - ").next());
            of_pytest.or(of_unittest).or(of_nextest).or(of_vitest).or(of_go).or(of_coverage)
        }
        't' => after("test ")?.strip_suffix(" ... FAILED").map(|name| name.split(" (line ").next().unwrap_or(name)),
        '-' => after("--- FAIL: ").map(without_time).or_else(|| {
            after("---- ")?.strip_suffix(" stdout ----").map(|name| name.split(" (line ").next().unwrap_or(name))
        }),
        'n' if !line.contains("# TODO") => {
            let unnumbered = after("not ok ")?.trim_start_matches(|it: char| it.is_ascii_digit());
            Some(unnumbered.trim_start_matches([' ', '-']))
        }
        '✖' if !line.contains(" problem") => after("✖ ").filter(|rest| *rest != "failing tests:").map(without_time),
        '●' => after("● ").filter(|rest| *rest != "Console"),
        'r' => after("rspec ")?.split_once(" # ").map(|(_, name)| name),
        // Mocha and PHPUnit number their failures.
        '1'..='9' => numbered.strip_prefix(") "),
        _ => None,
    }
}

/// The summaries of ruff, mypy, tsc, Biome, ESLint, Pyright, rustc with clippy, and golangci-lint.
fn findings(line: &str) -> Option<u64> {
    static SUMMARY: LazyLock<Regex> = LazyLock::new(|| {
        let forms = [
            r"Found (\d+) errors?(?:\.| in | \()",
            r"✖ (\d+) problems? \(",
            r"(\d+) errors?, \d+ warnings?, \d+ (?:information|note)",
            r"error: could not compile .* due to (\d+) previous error",
            r"(\d+) issues:$",
        ];
        Regex::new(&format!("^(?:{})", forms.join("|"))).expect("a valid pattern")
    });
    let may_be_one = line.starts_with(|first: char| "Fe✖".contains(first) || first.is_ascii_digit());
    if !may_be_one || !["error", "problem", "issues"].iter().any(|word| line.contains(word)) {
        // Into a pipe, tsc prints its errors and no summary.
        return line.contains("): error TS").then_some(1);
    }
    let summed = SUMMARY.captures(line).and_then(|found| found.iter().skip(1).flatten().next()?.as_str().parse().ok());
    summed.or(line.contains("): error TS").then_some(1))
}
