//! The two ways in which runners list their numbers: `2 failed, 5 passed` and `Failed: 2, Passed: 5`.

use crate::model::judge::TestCounts;

/// Digits alone. The bound keeps every sum of one line's numbers from overflowing.
pub(super) fn number(text: &str) -> Option<u64> {
    let is_digits = text.bytes().all(|byte| byte.is_ascii_digit());
    text.parse::<u32>().ok().filter(|_| is_digits).map(u64::from)
}

/// Splits `5 passed` into its number and the words after it.
pub(super) fn numbered(text: &str) -> Option<(u64, &str)> {
    let (digits, words) = text.split_once(' ')?;
    Some((number(digits)?, words))
}

/// The counts of a runner that prints a total, and leaves the passes to be worked out.
pub(super) fn out_of(total: u64, failed: u64, skipped: u64) -> TestCounts {
    TestCounts { passed: total.saturating_sub(failed + skipped), failed, skipped, total: Some(total), partial: false }
}

pub(super) struct Fields<'a>(Vec<(u64, &'a str)>);

impl<'a> Fields<'a> {
    /// Reads a list such as `2 failed, 5 passed`. Every item must begin with a number.
    pub fn numbers_first(text: &'a str, separator: &str) -> Option<Self> {
        if !text.starts_with(|first: char| first.is_ascii_digit()) {
            return None;
        }
        text.split(separator).map(numbered).collect::<Option<_>>().map(Self)
    }

    /// Reads a list such as `Failed: 2, Passed: 5`, with `sign` after each label. Every item must end with a number.
    pub fn labels_first(text: &'a str, sign: char) -> Option<Self> {
        let field = |item: &'a str| {
            let (label, digits) = item.split_once(sign)?;
            Some((number(digits.trim())?, label.trim()))
        };
        text.split(',').map(field).collect::<Option<_>>().map(Self)
    }

    /// The sum of the numbers with one of these labels, or `None` if there is none.
    pub fn get(&self, labels: &[&str]) -> Option<u64> {
        let chosen = self.0.iter().filter(|(_, label)| labels.contains(label));
        chosen.map(|(number, _)| *number).reduce(|sum, number| sum + number)
    }

    pub fn sum(&self, labels: &[&str]) -> u64 {
        self.get(labels).unwrap_or(0)
    }
}
