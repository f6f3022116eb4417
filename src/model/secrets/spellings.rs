//! The ways in which a secret's value may turn up in text.

use std::collections::BTreeSet;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

/// Hiding a shorter value, such as a port, would garble ordinary output.
const SHORTEST_SECRET: usize = 6;
/// A line of a key file is hidden by itself too, unless it is so short that it may be mere punctuation.
const SHORTEST_LINE: usize = 20;

/// What RFC 3986 has escaped in a part of a URL.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
/// What Python's `quote` escapes.
const RESERVED_IN_PYTHON: &AsciiSet = &RESERVED.remove(b'/');
/// What JavaScript's `encodeURIComponent` escapes.
const RESERVED_IN_JAVASCRIPT: &AsciiSet = &RESERVED.remove(b'!').remove(b'*').remove(b'\'').remove(b'(').remove(b')');

/// Empty for a value that is too short to hide.
pub(super) fn of(value: &str) -> BTreeSet<String> {
    let mut spellings = BTreeSet::new();
    for part in secret_parts(value).into_iter().filter(|part| part.len() >= SHORTEST_SECRET) {
        spellings.extend(in_json(&part));
        spellings.extend(in_urls(&part));
        spellings.insert(part);
    }
    spellings
}

/// The value itself, and each piece of it that a program may print alone.
fn secret_parts(value: &str) -> Vec<String> {
    let on_one_line = value.split_whitespace().collect::<Vec<_>>().join(" ");
    let mut parts = vec![value.to_owned(), on_one_line];
    parts.extend(value.lines().map(str::trim).filter(|line| line.len() >= SHORTEST_LINE).map(str::to_owned));
    if let Some(password) = url::Url::parse(value).ok().as_ref().and_then(url::Url::password) {
        parts.push(password.to_owned());
        parts.push(percent_decode_str(password).decode_utf8_lossy().into_owned());
    }
    parts
}

/// As the usual encoders write it, and again as an agent's JSON events quote a tool's JSON output.
fn in_json(text: &str) -> Vec<String> {
    let minimal = json_escaped(text);
    let like_python = with_unicode_escapes(&minimal, |character| !character.is_ascii());
    let like_php = like_python.replace('/', r"\/");
    let like_go = with_unicode_escapes(&minimal, |character| matches!(character, '<' | '>' | '&'));
    [minimal, like_python, like_php, like_go].into_iter().flat_map(|once| [json_escaped(&once), once]).collect()
}

fn json_escaped(text: &str) -> String {
    let quoted = serde_json::Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

fn with_unicode_escapes(text: &str, is_escaped: fn(char) -> bool) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        if is_escaped(character) {
            escaped.extend(character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
        } else {
            escaped.push(character);
        }
    }
    escaped
}

fn in_urls(text: &str) -> Vec<String> {
    let mut spellings = vec![url::form_urlencoded::byte_serialize(text.as_bytes()).collect()];
    for reserved in [RESERVED, RESERVED_IN_PYTHON, RESERVED_IN_JAVASCRIPT] {
        let encoded = utf8_percent_encode(text, reserved);
        // The encoder yields each escape as a piece of its own, and curl writes those in lower case.
        let lowered = |piece: &str| if piece.starts_with('%') { piece.to_lowercase() } else { piece.to_owned() };
        let in_lower_case: String = encoded.clone().map(lowered).collect();
        for spelling in [encoded.to_string(), in_lower_case] {
            spellings.extend([spelling.replace("%20", "+"), spelling]);
        }
    }
    spellings
}
