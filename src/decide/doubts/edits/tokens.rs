//! Source text without what a formatter changes, so that two layouts of one test compare as equal.

use std::sync::LazyLock;

use regex::Regex;

/// A name is one token with its module or folder, since a move may make that longer or shorter.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\w+((\s*\.|::|/)\w+)*|\S").expect("a valid pattern"));

/// Leaves out comments, semicolons, a comma that ends a wrapped list, and brackets that only wrap a long line.
pub fn of(text: &str) -> Vec<&str> {
    let is_a_comment = |line: &str| ["# ", "//"].iter().any(|it| line.trim_start().starts_with(it));
    let mut tokens: Vec<&str> = Vec::new();
    // For each open bracket, its place if it only wraps.
    let mut open: Vec<Option<usize>> = Vec::new();
    for line in text.lines().filter(|line| !is_a_comment(line)) {
        if line.trim_start().starts_with([')', ']', '}']) && tokens.last() == Some(&",") {
            tokens.pop();
        }
        for found in TOKEN.find_iter(line) {
            match found.as_str() {
                ";" => continue,
                "(" | "[" | "{" => {
                    let wraps = line[..found.end()].ends_with(" (") && line[found.end()..].trim().is_empty();
                    open.push(wraps.then_some(tokens.len()));
                }
                ")" | "]" | "}" => {
                    if let Some(at) = open.pop().flatten() {
                        tokens[at] = "";
                        continue;
                    }
                }
                // It makes a tuple, unless it parts the names of an import.
                "," => _ = open.last_mut().map(|it| it.take_if(|at| *at == 0 || tokens[*at - 1] != "import")),
                _ => {}
            }
            tokens.push(if found.as_str() == "'" { "\"" } else { found.as_str() });
        }
    }
    tokens.retain(|token| !token.is_empty());
    tokens
}

#[cfg(test)]
mod tests {
    use super::of;

    #[test]
    fn a_layout_is_no_difference_but_a_tuple_is() {
        for (one, other, are_equal) in [
            ("assert f(a, 'b') == 1", "assert f(\n    a,\n    \"b\",\n) == 1", true),
            ("assert f(a) == 1", "# Why\nassert (\n    f(a) == 1\n)", true),
            ("from a import b, c", "from a import (\n    b,\n    c,\n)", true),
            ("expect(a).toBe(1)", "expect(a)\n  .toBe(1);", true),
            ("assert a, 'why'", "assert (\n    a, 'why'\n)", false),
            ("a == (1,)", "a == (1)", false),
            ("a == ((1, 2), 3)", "a == (1, 2, 3)", false),
        ] {
            assert_eq!(of(one) == of(other), are_equal, "{other}");
        }
    }
}
