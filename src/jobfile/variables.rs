//! Where `${VAR}` gets its value: the environment, then the job's `env_file`.

use std::collections::BTreeMap;
use std::path::Path;

use super::env_file::EnvFile;
use super::error::{JobError, Mistake, ensure};
use super::secret_files::register_password;
use crate::model::Fingerprint;
use crate::model::secrets::{Secrets, Template, is_named_like_a_secret, register};

pub(super) struct Variables {
    /// What `env_file` adds to the environment.
    pub added: BTreeMap<String, String>,
    pub secrets: Secrets,
}

/// The values for `templates` where the job file is not at hand, as for a page that outlived it.
/// Whatever cannot be read stays unset, and is reported by its name when it is needed.
pub fn secrets_for<'a>(templates: impl Iterator<Item = &'a Template>, env_file: Option<&Path>) -> Secrets {
    let mut variables = Variables::new(env_file.map(|file| EnvFile::read(file).values).unwrap_or_default());
    templates.for_each(|template| variables.look_up(template));
    variables.secrets
}

/// Has the secrets in the process's own environment hidden from now on.
pub fn register_inherited_secrets() {
    Variables::new(BTreeMap::new());
}

/// The fingerprint of an `env_file`'s names and values. `None` if it cannot be read.
pub fn variables_of(file: &Path) -> Option<Fingerprint> {
    Some(Fingerprint::of(serde_json::json!(read_env_file(file).ok()?).to_string()))
}

pub(super) fn read_env_file(file: &Path) -> Result<BTreeMap<String, String>, JobError> {
    let EnvFile { values, mistake } = EnvFile::read(file);
    mistake.map_or(Ok(values), Err)
}

impl Variables {
    pub fn new(mut added: BTreeMap<String, String>) -> Self {
        // A value that the environment overrides is still in the file, for an agent to print.
        for (name, value) in added.iter().filter(|(name, _)| is_named_like_a_secret(name)) {
            register(name, value);
        }
        added.retain(|name, _| std::env::var_os(name).is_none());
        let inherited =
            std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
        let mut secrets = Secrets::default();
        for (name, value) in inherited.chain(added.clone()) {
            register_password(&name, &value);
            if is_named_like_a_secret(&name) {
                secrets.insert(&name, value);
            }
        }
        Self { added, secrets }
    }

    fn look_up(&mut self, template: &Template) {
        for name in template.variables() {
            if let Some(value) = std::env::var(name).ok().or_else(|| self.added.get(name).cloned()) {
                self.secrets.insert(name, value);
            }
        }
    }

    pub fn expand(&mut self, template: &Template, key: &str) -> Result<String, Mistake> {
        self.look_up(template);
        self.secrets.expand(template).map_err(|unset| Mistake::at(key, unset.to_string()))
    }

    pub fn url(&mut self, template: &Template, key: &str, schemes: &[&str]) -> Result<(), Mistake> {
        let expanded = self.expand(template, key)?;
        let scheme = expanded.trim().split_once(':').map(|(scheme, _)| scheme.to_lowercase()).unwrap_or_default();
        let sound = schemes.contains(&scheme.as_str()) && (scheme == "sqlite" || url::Url::parse(&expanded).is_ok());
        ensure(sound, key, format!("`{key}` must be a URL that starts with {}://", schemes.join(":// or ")))
    }

    pub fn web_url(&mut self, template: &Template, key: &str) -> Result<(), Mistake> {
        self.url(template, key, &["http", "https"])
    }

    pub fn headers(&mut self, headers: &BTreeMap<String, Template>) -> Result<(), Mistake> {
        for (name, value) in headers {
            let key = format!("headers.{name}");
            let value = self.expand(value, &key)?;
            let sound = reqwest::header::HeaderName::try_from(name).is_ok()
                && reqwest::header::HeaderValue::try_from(value).is_ok();
            ensure(
                sound,
                &key,
                format!("the header {name:?} has a character that HTTP does not allow, such as a line break"),
            )?;
        }
        Ok(())
    }
}
