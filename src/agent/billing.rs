//! The variables that make a CLI bill an API key or a cloud provider, and not the subscription that it is logged in to.

use crate::model::agents::{Agent, Cli, Runner};

/// The API key variables that the CLI is known to prefer to its login, or to use when it has no login.
pub fn billed_keys(agent: &Agent) -> &'static [&'static str] {
    match agent.runner {
        Runner::Preset { cli: Cli::Claude, .. } => &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"],
        Runner::Preset { cli: Cli::Codex, .. } => &["CODEX_API_KEY"],
        Runner::Preset { cli: Cli::Gemini, .. } => &["GEMINI_API_KEY"],
        Runner::Preset { cli: Cli::Copilot, .. } => &["COPILOT_PROVIDER_API_KEY"],
        _ => &[],
    }
}

/// All that `billing = "subscription"` keeps from the agent. The keys of Cursor, Amp and Qwen may draw on the subscription itself.
pub fn withheld_from_a_subscription(agent: &Agent) -> Vec<String> {
    let Runner::Preset { cli, .. } = agent.runner else { return Vec::new() };
    let others: &[&str] = match cli {
        Cli::Claude => &["CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY"],
        Cli::Codex => &["OPENAI_API_KEY"],
        Cli::Gemini => &["GOOGLE_API_KEY", "GOOGLE_GENAI_USE_VERTEXAI"],
        Cli::Opencode => &["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"],
        Cli::Copilot => &["COPILOT_PROVIDER_BASE_URL"],
        Cli::Cursor | Cli::Amp | Cli::Qwen | Cli::Aider | Cli::Ollama => &[],
    };
    billed_keys(agent).iter().chain(others).map(|name| (*name).to_owned()).collect()
}
