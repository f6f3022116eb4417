//! Hiding secrets in a stream, whose blocks may end in the middle of one.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::model::secrets::Matcher;

/// A colour code, also as JSON spells one, or the start of one at the end of a block. It may lie in the middle of a secret.
static COLOUR: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(\x1b|\\u001b)(\[[0-9;]*[mK]|(?<unfinished>(\[[0-9;]{0,32})?$))").expect("a valid pattern")
});

#[derive(Default)]
pub(super) struct Redactor {
    /// The end of the last block, where it may be the start of a secret.
    held: Vec<u8>,
}

impl Redactor {
    pub fn pass<'a>(&mut self, block: &'a [u8]) -> Cow<'a, [u8]> {
        // Asked anew for each block, since another job may have been loaded in the meantime.
        let Some(matcher) = Matcher::current() else { return block.into() };
        self.held.extend(block);
        let mut whole = self.held.len();
        if memchr::memmem::find(&self.held, b"u001b").or(memchr::memchr(0x1b, &self.held)).is_some() {
            let mut unfinished = Vec::new();
            let strip = |found: &regex::bytes::Captures| {
                unfinished = found.name("unfinished").map(|_| found[0].to_vec()).unwrap_or_default();
                b""
            };
            self.held = COLOUR.replace_all(&self.held, strip).into_owned();
            whole = self.held.len();
            self.held.extend(unfinished);
        }
        let settled = matcher.start_of_unfinished(&self.held[..whole]).unwrap_or(whole);
        self.release(&matcher, settled).into()
    }

    pub fn finish(&mut self) -> Vec<u8> {
        Matcher::current().map(|matcher| self.release(&matcher, self.held.len())).unwrap_or_default()
    }

    /// Gives up the first `length` bytes that are held, and the rest of a secret that starts among them.
    fn release(&mut self, matcher: &Matcher, length: usize) -> Vec<u8> {
        let mut released = Vec::with_capacity(length);
        let mut copied = 0;
        for (place, placeholder) in matcher.find(&self.held).take_while(|(place, _)| place.start < length) {
            released.extend(&self.held[copied..place.start]);
            released.extend(placeholder.as_bytes());
            copied = place.end;
        }
        let end = copied.max(length);
        released.extend(&self.held[copied..end]);
        self.held.drain(..end);
        released
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_hidden_wherever_the_blocks_end() {
        crate::model::secrets::register("KEY", "sk-123sk");
        let text = b"a sk-123sk b sk-12 sk-\x1b[01;31m123\x1b[m\x1b[Ksk";
        for size in 1..text.len() {
            let mut redactor = Redactor::default();
            let mut passed: Vec<u8> = text.chunks(size).flat_map(|block| redactor.pass(block).into_owned()).collect();
            passed.extend(redactor.finish());
            assert_eq!(String::from_utf8(passed).unwrap(), "a ${KEY} b sk-12 ${KEY}", "blocks of {size}");
        }
    }
}
