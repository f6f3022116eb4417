//! `${VAR}` in a job file: kept unexpanded until the moment of use, and hidden again in whatever comes back.

mod leaks;
mod redaction;
mod spellings;

pub use leaks::{Leak, guards_nothing, is_named_like_a_secret, leaks_in, without_leaks};
pub use redaction::*;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

static VARIABLE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?-u)\$\{([A-Za-z_]\w*)\}").expect("a valid pattern"));

/// Text that may name variables. It is safe to store, since it holds none of their values.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(transparent)]
pub struct Template(pub String);

impl Template {
    pub fn variables(&self) -> Vec<&str> {
        if !self.0.contains("${") {
            return Vec::new();
        }
        VARIABLE.captures_iter(&self.0).map(|found| found.extract::<1>().1[0]).collect()
    }
}

/// Shows the text as written, less a URL's password and query.
impl fmt::Display for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let masked = mask_passwords(&self.0);
        match masked.split_once('?') {
            Some((address, _)) => write!(f, "{address}?…"),
            None => f.write_str(&masked),
        }
    }
}

/// Replaces the password of each URL in `text`.
pub fn mask_passwords(text: &str) -> String {
    static PASSWORD: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(://[^/:@ \n"']*:)[^/ \n"']*(@)|([?&]password=)[^& \n"']*"#).expect("a valid pattern")
    });
    if text.contains("://") { PASSWORD.replace_all(text, "$1$3***$2").into_owned() } else { text.to_owned() }
}

#[derive(Debug, thiserror::Error)]
#[error("${{{0}}} is not set; export it, or put it in the job's env_file")]
pub struct Unset(pub String);

/// The values of a job's variables. Deliberately not serializable.
#[derive(Clone, Default)]
pub struct Secrets(BTreeMap<String, String>);

impl Secrets {
    /// Also has the value hidden from now on, throughout the process.
    pub fn insert(&mut self, name: &str, value: String) {
        register(name, &value);
        self.0.insert(name.to_owned(), value);
    }

    pub fn expand(&self, template: &Template) -> Result<String, Unset> {
        match template.variables().as_slice() {
            [] => Ok(template.0.clone()),
            names => match names.iter().find(|name| !self.0.contains_key(**name)) {
                Some(name) => Err(Unset((*name).to_owned())),
                None => Ok(VARIABLE.replace_all(&template.0, |found: &regex::Captures| &self.0[&found[1]]).into()),
            },
        }
    }
}

impl fmt::Debug for Secrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_expanded_once_and_hidden_again() {
        let mut secrets = Secrets::default();
        secrets.insert("DB", "postgres://app:hunter77@db/${DB}".into());
        let url = secrets.expand(&Template("${DB}".into())).unwrap();
        assert_eq!(url, "postgres://app:hunter77@db/${DB}");
        assert_eq!(redact(&format!("{url} refused hunter77")), "${DB} refused ${DB}");
        assert!(secrets.expand(&Template("${OTHER}".into())).is_err());
    }

    #[test]
    fn a_literal_password_is_not_shown() {
        assert_eq!(Template("mysql://app:p@ss@db/x?key=1".into()).to_string(), "mysql://app:***@db/x?…");
    }
}
