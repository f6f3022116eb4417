//! Turns a job file, or the flags of `loopctl run`, into a validated [`Job`](crate::model::job::Job).
//!
//! A [`Source`] reads the TOML, and reads it again when it changes. Each section is deserialized into a type of its
//! own, which checks its values, and `build` combines the sections with the user's defaults. Flags are first written
//! out as TOML, so both kinds of job obey the same rules.
//!
//! An unknown key or a contradiction is an error that points at its line, and every job that loads has a finite cap
//! on attempts. The doc comments on the section types are the descriptions in the JSON Schema.

mod agent;
mod build;
mod chain;
mod config;
mod confirm;
mod discover;
mod document;
mod env_file;
mod error;
mod flags;
mod git;
mod inherit;
mod issues;
mod limits;
mod lineup;
mod pages;
mod project;
#[cfg(test)]
mod properties;
mod ranking;
mod sandbox;
mod schema;
mod secret_files;
mod secrets;
mod source;
mod standing;
mod starter;
mod stop;
mod tasks;
mod values;
mod variables;
mod workdir;

pub use build::{definition_of, goal_in, inherited_rules, rules_in, rules_of};
pub use chain::check_chain;
pub use config::config_path;
pub use discover::{absolute, discover};
pub use error::JobError;
pub use flags::Flags;
pub use project::{is_runner_config, test_folders};
pub use schema::schema;
pub use secret_files::register_secrets_in;
pub use secrets::register_secrets_of;
pub use source::{Source, flag_of, stamp};
pub use starter::Starter;
pub use variables::{register_inherited_secrets, secrets_for, variables_of};
pub use workdir::git_top;

pub const DEFAULT_FILE: &str = "loop.toml";

/// The zone in which this machine's programs print times: `TZ`, then the system's, then UTC.
pub fn machine_zone() -> chrono_tz::Tz {
    static ZONE: std::sync::LazyLock<chrono_tz::Tz> = std::sync::LazyLock::new(|| {
        let named = std::env::var("TZ").ok().and_then(|name| name.trim_start_matches(':').parse().ok());
        named.or_else(|| iana_time_zone::get_timezone().ok()?.parse().ok()).unwrap_or_default()
    });
    *ZONE
}
