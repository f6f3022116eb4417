//! Copilot keeps its login in the desktop's keyring, which the strict sandbox hides with all else that is in there.

use std::time::Duration;

use crate::engine::host::work_folder::environment;
use crate::engine::step::Context;
use crate::model::agents::{Agent, Cli, Runner};
use crate::model::command::{Ending, Stream};
use crate::model::secrets::register;
use crate::process::{Flow, Launch, Limits, Side};

const TOKEN: &str = "COPILOT_GITHUB_TOKEN";
/// With any of these, Copilot does not look into the keyring.
const OTHER_LOGINS: [&str; 4] = [TOKEN, "GH_TOKEN", "GITHUB_TOKEN", "COPILOT_PROVIDER_BASE_URL"];
/// A locked keyring waits for a password that nobody types.
const LIMITS: Limits = Limits { timeout: Duration::from_secs(10), idle_timeout: None };

/// The variable that hands that one login over. Empty where none is needed, or none is found.
pub async fn from_the_keyring(context: &Context<'_>, agent: &Agent) -> Vec<(String, String)> {
    let is_set = |name: &&str| {
        std::env::var_os(name).is_some() || context.job.environment.contains_key(*name) || agent.env.contains_key(*name)
    };
    let is_needed =
        matches!(agent.runner, Runner::Preset { cli: Cli::Copilot, .. }) && !OTHER_LOGINS.iter().any(is_set);
    let Some(sandbox) = context.guardian.confinement().filter(|it| is_needed && it.is_strict()) else {
        return Vec::new();
    };
    let path = std::env::join_paths(sandbox.trusted_path()).unwrap_or_default();
    let env = [environment(context.job), vec![("PATH".into(), path.to_string_lossy().into_owned())]].concat();
    let launch =
        Launch::new(["secret-tool", "lookup", "service", "copilot-cli"].map(str::to_owned).into(), env, "/".as_ref());
    let mut printed = Vec::new();
    let keep = |stream, block: &[u8]| {
        printed.extend(block.iter().filter(|_| stream == Stream::Stdout));
        Flow::Going
    };
    let ending = context.guardian.run_on(Side::Outside, launch, &[], LIMITS, context.cancel, keep).await.ending;
    let token = String::from_utf8_lossy(&printed).trim().to_owned();
    if ending != Ending::Exited(0) || token.is_empty() {
        return Vec::new();
    }
    register(TOKEN, &token);
    vec![(TOKEN.into(), token)]
}
