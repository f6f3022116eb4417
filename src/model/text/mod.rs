//! Making text fit to show: cleaned, bounded, and with readable numbers.

mod prose;

use std::path::{Component, Path, PathBuf};
use std::time::Duration;

pub use prose::*;

use sha2::{Digest, Sha256};

use crate::model::Time;
use crate::model::secrets::{redact, secret_across};

/// Drops escape sequences and control characters, so that foreign text cannot drive a terminal.
/// A secret that they had split is hidden once it is whole.
pub fn plain(text: &str) -> String {
    let reorders = |c: char| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let is_unsafe = |c: char| (c.is_control() && c != '\n') || reorders(c);
    if !text.contains(is_unsafe) {
        return text.to_owned();
    }
    let text = redact(text);
    // Line by line, so that an unterminated sequence swallows one line at most.
    let lines = text.split('\n').map(|line| strip_ansi_escapes::strip_str(line.replace('\t', "    ")));
    redact(&lines.collect::<Vec<_>>().join("\n").replace(is_unsafe, "")).into_owned()
}

/// Plain text on a single line of at most about `max_bytes`.
pub fn one_line(text: &str, max_bytes: usize) -> String {
    head(&plain(text).split_whitespace().collect::<Vec<_>>().join(" "), max_bytes)
}

/// The start of `text`, with an ellipsis where it was cut. The cut never splits a secret.
pub fn head(text: &str, max_bytes: usize) -> String {
    if text.len() <= max_bytes {
        return text.to_owned();
    }
    let cut = text.floor_char_boundary(max_bytes.saturating_sub('…'.len_utf8()));
    let cut = secret_across(text, cut).map_or(cut, |secret| secret.start);
    format!("{}…", &text[..cut])
}

/// The end of `text`, from the start of a line where there is one. The cut never splits a secret.
pub fn tail(text: &str, max_bytes: usize) -> &str {
    if text.len() <= max_bytes {
        return text;
    }
    let cut = text.ceil_char_boundary(text.len() - max_bytes);
    let end = &text[secret_across(text, cut).map_or(cut, |secret| secret.end)..];
    end.split_once('\n').map(|(_, rest)| rest).filter(|rest| !rest.trim().is_empty()).unwrap_or(end)
}

/// A file's text without the marks that editors add: a byte-order mark and carriage returns.
pub fn as_typed(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")
}

/// [`one_line`], as prose.
pub fn excerpt(text: &str, max_bytes: usize) -> Prose {
    one_line(&redact(text), max_bytes).into()
}

pub fn last_line(text: &str) -> Option<&str> {
    text.lines().map(str::trim).rfind(|line| !line.is_empty())
}

/// A duration in its two largest units, such as `2h 5m`.
pub fn span(duration: Duration) -> String {
    let rounded = match duration.as_millis() {
        millis @ 0..2_000 => Duration::from_millis(millis as u64),
        _ => Duration::from_secs(duration.as_secs_f64().round() as u64),
    };
    humantime::format_duration(rounded).to_string().split(' ').take(2).collect::<Vec<_>>().join(" ")
}

pub fn moment(time: Time) -> String {
    time.to_rfc3339_opts(chrono::SecondsFormat::Secs, true)
}

pub fn count(number: impl TryInto<u64>, noun: &str) -> String {
    match number.try_into().unwrap_or_default() {
        1 => format!("1 {noun}"),
        number => format!("{} {noun}s", grouped(&number.to_string())),
    }
}

pub fn dollars(amount: f64) -> String {
    if amount > 0.0 && amount < 0.1 {
        format!("${amount:.4}")
    } else {
        format!("${}", grouped(&format!("{:.2}", amount + 0.0)))
    }
}

/// A number that has no sign, with its thousands set apart.
pub fn grouped(digits: &str) -> String {
    let (whole, fraction) = digits.split_at(digits.find('.').unwrap_or(digits.len()));
    let groups: Vec<_> = whole.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",") + fraction
}

/// The first few `items`, and how many were left out.
pub fn some_of(items: &[impl AsRef<str>], shown: usize) -> String {
    let listed = items.iter().take(shown).map(AsRef::as_ref).collect::<Vec<_>>().join(", ");
    match items.len().saturating_sub(shown) {
        0 => listed,
        more => format!("{listed} and {more} more"),
    }
}

/// The first five `paths`, each on one line and cut short.
pub fn some_paths(paths: &[impl AsRef<Path>]) -> String {
    some_of(&Vec::from_iter(paths.iter().map(|path| one_line(&path.as_ref().to_string_lossy(), 100))), 5)
}

/// `word` quoted for a shell, where it needs that.
pub fn shell_word(word: &str) -> String {
    shlex::try_quote(word).map_or_else(|_| plain(word), Into::into)
}

/// One line as Markdown's code, in which nothing is markup, a mention or a link.
pub fn code_span(line: &str) -> String {
    match line.split(|c| c != '`').map(str::len).max().unwrap_or_default() {
        _ if line.is_empty() => String::new(),
        0 => format!("`{line}`"),
        longest => format!("{0} {line} {0}", "`".repeat(longest + 1)),
    }
}

/// A name that is safe in a path or a git ref.
pub fn slug(name: &str) -> String {
    let words = name.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty());
    let slug = words.collect::<Vec<_>>().join("-");
    if slug.is_empty() { "job".into() } else { slug[..slug.floor_char_boundary(60)].to_owned() }
}

/// A short fingerprint, for telling versions of a text apart.
pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(&Sha256::digest(bytes)[..8])
}

/// The candidate that `word` is most likely a misspelling of.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    let scored = candidates.into_iter().map(|name| (strsim::jaro_winkler(&word, &name.to_lowercase()), name));
    scored.filter(|(score, _)| *score > 0.8).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, name)| name)
}

/// `..` is resolved by the text, since the path may not exist yet.
pub fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => _ = plain.pop(),
            other => plain.push(other),
        }
    }
    plain
}

pub fn size(bytes: u64) -> String {
    bytesize::ByteSize(bytes).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escape_codes_are_dropped_and_lines_kept() {
        assert_eq!(plain("\x1b[31mred\x1b[0m\r\n\x1b]0;never ends\nnext\0\u{9b}"), "red\n\nnext");
    }

    #[test]
    fn cuts_fall_between_characters() {
        assert_eq!(head("ééééé", 6), "é…");
        assert_eq!(tail("ééééé", 3), "é");
        assert_eq!(tail("first line\nsecond", 9), "second");
    }
}
