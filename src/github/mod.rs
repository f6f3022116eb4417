//! Issues, pull requests, their comments and their checks.
//!
//! Every request goes to GitHub's API through the user's `gh`, so loopctl needs no login of its own. An [`Error`]
//! says whether the failure is likely to pass, has to wait for a rate limit, or needs a person. Nothing here merges a
//! pull request, and only the words of people with write access leave this module.

pub mod body;
mod checks;
mod client;
mod comments;
mod issues;
mod permissions;
mod pulls;
pub mod thread;

pub use client::{Error, Gh, Result};
pub use issues::Labelling;
pub use pulls::Pull;
