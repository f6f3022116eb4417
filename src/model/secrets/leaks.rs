//! Telling a secret from other text: by its variable's name, by a provider's prefix, or because loopctl knows its value.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::Matcher;

const SECRET_SUFFIXES: [&str; 11] =
    ["_KEY", "APIKEY", "_KEY_BASE", "TOKEN", "SECRET", "PASSWORD", "PASSPHRASE", "_PASSWD", "_PASS", "_PWD", "_PAT"];

const KINDS_OF_KEY: [&str; 9] = ["API", "SECRET", "PRIVATE", "ACCESS", "AUTH", "SIGN", "CRYPT", "MASTER", "APP_"];

/// What tutorials and images have as a password. Each is also an ordinary word in code.
const DEFAULT_PASSWORDS: [&str; 14] = [
    "123456",
    "12345678",
    "admin123",
    "changeit",
    "default",
    "development",
    "localhost",
    "mariadb",
    "minioadmin",
    "password",
    "postgres",
    "rabbitmq",
    "secret",
    "testing",
];
const PLACEHOLDERS: [&str; 8] =
    ["changeme", "change-me", "example", "placeholder", "your-", "your_", "xxxxxx", "00000000"];

/// A shorter value could be part of any word.
const SHORTEST_INSIDE_A_WORD: usize = 12;
/// A job file may also name a model or a folder by a variable.
const SHORTEST_UNDER_A_PLAIN_NAME: usize = 16;

/// Each provider's tokens, by the prefix that it gives them for this very purpose.
const TOKENS: [(&str, &str); 24] = [
    ("an Anthropic key", r"sk-ant-[\w-]{24,200}"),
    (
        "an OpenAI key",
        r"sk-(?:proj|svcacct|admin)-[\w-]{24,250}|sk-[[:alnum:]]{20}T3BlbkFJ[[:alnum:]]{20}|sk-[[:alnum:]]{48}",
    ),
    ("an OpenRouter key", r"sk-or-v1-[[:xdigit:]]{64}"),
    ("a Groq key", r"gsk_[[:alnum:]]{52}"),
    ("an xAI key", r"xai-[[:alnum:]]{80}"),
    ("a Hugging Face token", r"hf_[[:alnum:]]{34,40}"),
    ("a GitHub token", r"gh[oprsu]_[[:alnum:]]{36,76}|github_pat_\w{22,90}"),
    ("a GitLab token", r"gl(?:pat|dt|rt|ptt)-[\w-]{20,100}"),
    ("an AWS access key", r"(?:AKIA|ASIA)[A-Z0-9]{16}\b"),
    ("a Google API key", r"AIza[\w-]{35}"),
    ("a Google OAuth secret", r"GOCSPX-[\w-]{28}|ya29\.[\w-]{50,250}"),
    ("an Azure storage key", r"AccountKey=[[:alnum:]+/]{86}=="),
    ("a DigitalOcean token", r"do[opr]_v1_[[:xdigit:]]{64}"),
    ("a Slack token", r"(?:xox[abeprs]|xapp)-\d{1,15}-[[:alnum:]-]{10,150}"),
    ("a Slack webhook", r"hooks\.slack\.com/services/T\w{8,12}/B\w{8,12}/\w{24}"),
    ("a Stripe key", r"[rs]k_live_[[:alnum:]]{20,200}"),
    ("a SendGrid key", r"SG\.[\w-]{22}\.[\w-]{43}"),
    ("a Shopify token", r"shp(?:at|ca|pa|ss)_[[:xdigit:]]{32}"),
    ("a Linear key", r"lin_api_[[:alnum:]]{40}"),
    ("an npm token", r"npm_[[:alnum:]]{36}"),
    ("a PyPI token", r"pypi-AgE[\w-]{50,250}"),
    ("a Docker token", r"dckr_pat_[\w-]{27}"),
    ("a Vault token", r"hv[sb]\.[\w-]{24,250}"),
    ("an age key", r"AGE-SECRET-KEY-1[A-Z0-9]{58}"),
];

/// The Azure emulator's key, which is in its manual.
const WELL_KNOWN: &str = "Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6";

/// A key's first line alone is in every program that reads keys, so some of its body has to follow, also inside a string.
const PRIVATE_KEY: &str = r#"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----(?:[\s"'+,]|\\[nr]|[\w-]{1,20}: [^\n]{1,80}\n)*(?:([[:alnum:]][\w+/=-]{15,})(?:[\s"',]|\\[nr])*){1,4}"#;

static ANY_TOKEN: LazyLock<Regex> = LazyLock::new(|| ascii(&TOKENS.map(|(_, pattern)| pattern).join("|")));
static KEY: LazyLock<Regex> = LazyLock::new(|| ascii(PRIVATE_KEY));

fn ascii(pattern: &str) -> Regex {
    Regex::new(&format!("(?-u){pattern}")).expect("a valid pattern")
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Leak {
    /// Fit to show, such as `a GitHub token`.
    pub what: String,
    /// One line of the secret itself, by which to look for it elsewhere.
    pub text: Vec<u8>,
}

pub fn is_named_like_a_secret(name: &str) -> bool {
    let name = name.to_uppercase();
    SECRET_SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
}

/// A `_KEY` is as often the name of a column or of an entry in a cache, and then its value is made of words.
pub fn guards_nothing(name: &str, value: &str) -> bool {
    static WORDS: LazyLock<Regex> = LazyLock::new(|| ascii(r"^(?:[A-Za-z][a-z]{1,14}[_:./-]?){1,5}v?\d{0,2}$"));
    let name = name.to_uppercase();
    let is_a_name = name.ends_with("_KEY") && !KINDS_OF_KEY.iter().any(|kind| name.contains(kind));
    is_no_secret(value) || (is_a_name && value.len() <= 30 && WORDS.is_match(value.as_bytes()))
}

fn is_no_secret(value: &str) -> bool {
    let value = value.to_lowercase();
    let is_a_path = value.starts_with(['/', '~', '.']) && value.contains('/') && value.contains('.');
    is_a_path || DEFAULT_PASSWORDS.contains(&&*value) || PLACEHOLDERS.iter().any(|word| value.contains(word))
}

pub fn leaks_in(text: &[u8]) -> Vec<Leak> {
    let known = Matcher::current();
    let known = known.iter().flat_map(|matcher| matcher.find(text)).filter_map(|(place, placeholder)| {
        let (value, name) = (String::from_utf8_lossy(&text[place.clone()]), name_in(placeholder));
        let is_whole = value.len() >= SHORTEST_INSIDE_A_WORD
            || !(is_in_a_word(text, place.start) || is_in_a_word(text, place.end));
        let is_secret = match is_named_like_a_secret(name) {
            true => !["PUBLIC", "PUBLISHABLE"].iter().any(|word| name.contains(word)),
            false => {
                value.len() >= SHORTEST_UNDER_A_PLAIN_NAME
                    || matches!(name.rsplit('_').next(), Some("URL" | "URI" | "DSN"))
            }
        };
        let is_a_local_address = ["//localhost", "//127.0.0.1"].iter().any(|host| value.contains(host));
        let line = value.lines().filter(|line| !line.starts_with("-----")).max_by_key(|line| line.len())?;
        (is_whole && is_secret && value != placeholder && !guards_nothing(name, &value) && !is_a_local_address)
            .then(|| Leak { what: format!("the value of {name}"), text: line.into() })
    });
    let keys = KEY.captures_iter(text).filter_map(|found| found.get(1)).filter(|line| is_real(line.as_bytes()));
    let keys = keys.map(|line| Leak { what: "a private key".into(), text: line.as_bytes().into() });
    let tokens =
        tokens_in(text).map(|token| Leak { what: provider_of(token.as_bytes()).into(), text: token.as_bytes().into() });
    known.chain(keys).chain(tokens).collect()
}

/// For a commit message, which is no part of the work, and so can be mended in passing.
pub fn without_leaks(text: &str) -> String {
    let mut text = KEY.replace_all(super::name_secrets(text).as_bytes(), b"<secret: a private key>").into_owned();
    for token in Vec::from_iter(tokens_in(&text).map(|token| token.range())).into_iter().rev() {
        let name = format!("<secret: {}>", provider_of(&text[token.clone()]));
        text.splice(token, name.into_bytes());
    }
    String::from_utf8_lossy(&text).into_owned()
}

/// `NAME` of `${NAME}`.
pub(super) fn name_in(placeholder: &str) -> &str {
    placeholder.trim_start_matches("${").trim_end_matches('}')
}

fn tokens_in(text: &[u8]) -> impl Iterator<Item = regex::bytes::Match<'_>> {
    ANY_TOKEN.find_iter(text).filter(|token| !is_in_a_word(text, token.start()) && is_real(token.as_bytes()))
}

fn is_real(token: &[u8]) -> bool {
    let token = String::from_utf8_lossy(token);
    !is_no_secret(&token) && !token.contains(WELL_KNOWN)
}

/// True when `at` lies between two letters or digits, other than after an escape such as `\n`.
fn is_in_a_word(text: &[u8], at: usize) -> bool {
    let is_letter = |at: Option<usize>| at.and_then(|at| text.get(at)).is_some_and(u8::is_ascii_alphanumeric);
    is_letter(at.checked_sub(1)) && is_letter(Some(at)) && at.checked_sub(2).is_none_or(|at| text[at] != b'\\')
}

fn provider_of(token: &[u8]) -> &'static str {
    static EACH: LazyLock<[Regex; TOKENS.len()]> =
        LazyLock::new(|| TOKENS.map(|(_, pattern)| ascii(&format!("^(?:{pattern})"))));
    EACH.iter().zip(TOKENS).find(|(pattern, _)| pattern.is_match(token)).map_or("a token", |(_, (name, _))| name)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(text: &str) -> Vec<String> {
        leaks_in(text.as_bytes()).into_iter().map(|leak| leak.what).collect()
    }

    // Put together here, so that no scanner takes this file for a leak.
    const BODY: &str = "q7Lm2Xv9Rt4Kp8Wz3Nc6Hb1Yd5Fg0Js7Ua2E";

    #[test]
    fn tokens_and_keys_are_found_as_code_holds_them() {
        let header = ["-----BEGIN RSA", "PRIVATE KEY-----"].join(" ");
        assert_eq!(found(&format!("token = 'ghp_{BODY}'")), ["a GitHub token"]);
        assert_eq!(found(&format!(r#"{{"env": "A=1\nsk-ant-api03-{BODY}"}}"#)), ["an Anthropic key"]);
        assert_eq!(found(&format!("{header}\r\n{BODY}\r\n")), ["a private key"]);
        assert_eq!(found(&format!(r#"{{"private_key": "{header}\n{BODY}\n"}}"#)), ["a private key"]);
        assert_eq!(found(&format!("{header}\nProc-Type: 4,ENCRYPTED\n\n{BODY}\n")), ["a private key"]);
        assert_eq!(without_leaks(&format!("Use ghp_{BODY}.")), "Use <secret: a GitHub token>.");
    }

    #[test]
    fn what_only_speaks_of_secrets_is_not() {
        let header = ["-----BEGIN", "PRIVATE KEY-----"].join(" ");
        for text in [
            format!("if pem.startswith('{header}'): parse_the_private_key(pem)"),
            format!("{header}\nYOUR_PRIVATE_KEY_GOES_HERE\n"),
            format!("ghp_{}", "x".repeat(36)),
            format!("AKIA{}", "IOSFODNN7EXAMPLE"),
            format!("task-ant-colony-{BODY}"),
        ] {
            assert_eq!(found(&text), [""; 0], "{text}");
        }
    }

    #[test]
    fn a_known_value_is_a_leak_unless_it_guards_nothing() {
        for (name, value) in [
            ("LEAK_TOKEN", "k3j9q2m"),
            ("LEAK_PASSWORD", "rabbitmq"),
            ("LEAK_PUBLIC_KEY", "p8w7e6r5t4"),
            ("LEAK_SORT_KEY", "tenant_name"),
        ] {
            crate::model::secrets::register(name, value);
        }
        assert_eq!(found("x = 'k3j9q2m'"), ["the value of LEAK_TOKEN"]);
        assert_eq!(found("${LEAK_TOKEN} aak3j9q2m rabbitmq p8w7e6r5t4 tenant_name"), [""; 0]);
    }
}
