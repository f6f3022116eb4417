//! Finding the secrets that lie in files within an agent's reach, so that they are hidden, and known at the gate.

use std::path::Path;

use percent_encoding::percent_decode_str;
use walkdir::WalkDir;

use super::document::read_text;
use super::env_file::EnvFile;
use crate::model::job::Settings;
use crate::model::judge::conventions::{is_an_env_file, may_hold_a_key};
use crate::model::secrets::{guards_nothing, is_named_like_a_secret, register};

const USUAL_FILES: [&str; 7] =
    [".env", ".env.local", ".env.development.local", ".env.production", ".env.production.local", ".envrc", ".npmrc"];
/// Of the files in a folder that `copy` names.
const MOST_COPIED: usize = 1000;
const LARGEST_FILE: u64 = 256 * 1024;

/// The usual files, and those that `copy` names. The rest is found by git, when the job runs.
pub(super) fn register_env_files(settings: &Settings) {
    let folders = [&*settings.workdir]
        .into_iter()
        .chain(super::git_top(&settings.workdir).filter(|top| *top != settings.workdir));
    let usual = folders.flat_map(|folder| USUAL_FILES.map(|name| folder.join(name)));
    let copied = settings.copied.iter().flat_map(|name| {
        WalkDir::new(settings.workdir.join(name)).max_depth(2).into_iter().flatten().take(MOST_COPIED)
    });
    let of_npm = std::env::home_dir().map(|home| home.join(".npmrc"));
    usual.chain(of_npm).chain(copied.map(walkdir::DirEntry::into_path)).for_each(|file| register_secrets_in(&file));
}

/// Does nothing unless the file's name says that it holds secrets.
pub fn register_secrets_in(file: &Path) {
    let path = file.to_string_lossy();
    let is_small = || file.metadata().is_ok_and(|it| it.is_file() && it.len() <= LARGEST_FILE);
    let values = match (is_an_env_file(&path), may_hold_a_key(&path)) {
        (true, _) if is_small() => Vec::from_iter(EnvFile::read(file).values),
        (_, true) if is_small() => values_in(file, &read_text(file).unwrap_or_default()),
        _ => return,
    };
    for (name, value) in values {
        if is_named_like_a_secret(&name) && !guards_nothing(&name, &value) {
            register(&name, &value);
        }
        register_password(&name, &value);
    }
}

/// Of an `.npmrc`, of credentials in JSON, or of a file that is one key, as Rails' `master.key`.
fn values_in(file: &Path, text: &str) -> Vec<(String, String)> {
    fn strings(name: &str, value: &serde_json::Value) -> Vec<(String, String)> {
        match value {
            serde_json::Value::Object(fields) => fields.iter().flat_map(|(name, it)| strings(name, it)).collect(),
            serde_json::Value::String(text) => vec![(name.to_uppercase(), text.clone())],
            _ => Vec::new(),
        }
    }
    match file.extension().and_then(|it| it.to_str()) {
        Some("json") => strings("", &serde_json::from_str(text).unwrap_or_default()),
        Some("key") if !text.trim().contains(char::is_whitespace) => {
            let name = file.file_name().unwrap_or_default().to_string_lossy().to_uppercase().replace(['.', '-'], "_");
            vec![(name, text.trim().into())]
        }
        _ => {
            let is_a_login = |key: &str| ["_authToken", "_auth", "_password"].iter().any(|it| key.trim().ends_with(it));
            let lines = text.lines().filter_map(|line| line.split_once('='));
            let logins = lines.filter(|(key, value)| is_a_login(key) && !value.contains("${"));
            logins.map(|(_, value)| ("NPM_TOKEN".into(), value.trim().trim_matches('"').into())).collect()
        }
    }
}

pub(super) fn register_password(name: &str, value: &str) {
    let address = value.contains("://").then(|| url::Url::parse(value.trim_start_matches("jdbc:")).ok()).flatten();
    let in_query = address.iter().flat_map(url::Url::query_pairs).filter(|(key, _)| is_named_like_a_secret(key));
    let before_host = address
        .iter()
        .filter_map(url::Url::password)
        .flat_map(|it| [it.into(), percent_decode_str(it).decode_utf8_lossy()]);
    for password in before_host.chain(in_query.map(|(_, value)| value)).filter(|it| !guards_nothing(name, it)) {
        register(name, &password);
    }
}
