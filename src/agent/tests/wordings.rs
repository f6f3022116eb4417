//! Messages that the CLIs really print, as their users have reported them. The outcomes are model-labelled.

use super::super::classify::Failure;
use crate::model::agents::Outcome;

const LIMITED: &[&str] = &[
    "You've hit your monthly spend limit · raise it at claude.ai/settings/usage",
    "You've hit your monthly spend limit · your session limit resets 2:40pm (Asia/Jakarta)",
    "You've hit your org's monthly spend limit",
    "You've hit your individual spend limit",
    "You've hit your team's shared budget",
    "This request exceeds your group's budget",
    r#"API Error: 400 {"type":"error","error":{"type":"invalid_request_error","message":"You have reached your specified API usage limits. You will regain access on 2025-07-01 at 00:00 UTC."}}"#,
    "Spending cap reached resets 3:30pm",
    "You're out of usage credits. Run /usage-credits to keep using Fable 5 or /model to switch models.",
    "You hit your spend cap set by the owner of your workspace. Ask an owner to increase your spend cap to continue.",
    "You hit your spend cap set in your workspace. Increase your spend cap to continue.",
    "You've hit your usage limit. Upgrade to Pro (https://chatgpt.com/explore/pro), visit https://chatgpt.com/codex/settings/usage to purchase more credits or try again at Apr 28th, 2026 4:13 PM.",
    "Quota exceeded for quota metric 'Gemini 2.5 Pro Requests' and limit 'Gemini 2.5 Pro Requests per day per user per tier' of service 'cloudcode-pa.googleapis.com'",
    "You have reached your daily gemini-2.5-pro quota limit.",
    "Your project has exceeded its monthly spending cap. Please go to AI Studio at https://ai.studio/spend",
    "Free usage exceeded, subscribe to Go",
    "Free usage exceeded, add credits https://opencode.ai/zen",
    r#"{"type":"FreeUsageLimitError","message":"Rate limit exceeded. Please try again later."}"#,
    "Monthly usage limit reached. It will reset in 10 days 19 hours.",
    "You've hit your free requests limit.",
    "ActionRequiredError: Increase limits for faster responses You're out of usage. Switch to Auto, or ask your admin to increase your limit to continue.",
    "ActionRequiredError: Weekly usage limit reached. It resets in 5 days. Buy credits to keep going now.",
    "litellm.RateLimitError: RateLimitError: OpenrouterException - Rate limit exceeded: free-models-per-day. Add 10 credits to unlock 1000 free model requests per day",
    "have reached your session usage limit, upgrade for higher limits: https://ollama.com/upgrade",
    "Execution failed: 402 You have no quota",
    "Quota exceeded. Upgrade to increase your limit: https://github.com/features/copilot/plans",
    "Sorry, you've hit a rate limit that restricts the number of Copilot model requests you can make within a specific time period. Please try again in 58 hours.",
    "Sorry, you've exceeded your weekly rate limit. Please review our Terms of Service.",
    "Qwen OAuth free tier quota exceeded. Note: Qwen OAuth free tier will be discontinued on 2026-04-15.",
];

const FATAL: &[&str] = &[
    "Your org is out of usage · add funds to continue",
    "Your seat type doesn't include usage credits",
    "Your usage allocation has been disabled by your admin",
    "Your group's usage limit is set to $0",
    "Usage credits required for 1M context",
    "Your organization has disabled Claude subscription access for Claude Code · Use an Anthropic API key instead, or ask your admin to enable access",
    "OAuth authentication is currently not allowed for this organization.",
    "This organization has been disabled",
    "Your account does not have access to Claude. Please login again or contact your administrator.",
    "Your account is on hold and can't use Claude Code. View details or appeal: https://claude.ai/restricted",
    "Failed to authenticate: OAuth session expired and could not be refreshed",
    "Failed to authenticate: OAuth token revoked",
    "Anthropic profile login expired · Re-authenticate your Anthropic profile",
    "AWS credentials expired or invalid",
    "Claude Opus is not available with the Claude Pro plan",
    "API Error: 400 Claude Code 2.1.259 does not support this model; version 2.1.280 or newer is required. Run 'claude update', or update the Claude desktop app, then try again.",
    "Your Claude Code version (2.1.112) is below the minimum required version (2.1.151). Please update: npm update -g @anthropic-ai/claude-code",
    "Your workspace is out of credits. Ask your workspace owner to refill in order to continue.",
    "To use Codex with your ChatGPT plan, upgrade to Plus: https://chatgpt.com/explore/plus.",
    "Your access token could not be refreshed because your refresh token was already used. Please log out and sign in again.",
    "Your access token could not be refreshed because your refresh token was revoked. Please log out and sign in again.",
    "Your access token could not be refreshed. Please log out and sign in again.",
    "Failed to refresh token: 401 Unauthorized: Your refresh token has already been used to generate a new access token. Please try signing in again.",
    "ChatGPT login is required, but an API key is currently being used. Logging out.",
    r#"{"type":"error","status":400,"error":{"type":"invalid_request_error","message":"The 'gpt-5.3-codex' model is not supported when using Codex with a ChatGPT account."}}"#,
    r#"{"detail":"The 'gpt-5.6-sol' model requires a newer version of Codex. Please upgrade to the latest app or CLI and try again."}"#,
    "Failed to login. Message: Your current account is not eligible for Gemini Code Assist for individuals because it is not currently available in your location.",
    "Your current account is not eligible for Gemini Code Assist for individuals, the free version of Gemini Code Assist.",
    "Failed to login. Message: This account requires setting the GOOGLE_CLOUD_PROJECT or GOOGLE_CLOUD_PROJECT_ID env var.",
    "You must be a named user on your organization's Gemini Code Assist Standard edition subscription to use this service",
    "Failed to sign in. Message: This client is no longer supported for Gemini Code Assist for individuals. To continue using Gemini, please migrate to the Antigravity suite of products: https://antigravity.google",
    "[API Error: User location is not supported for the API use. (Status: FAILED_PRECONDITION)]",
    "CreditsError: No payment method. Add a payment method here:",
    "Error: Token refresh failed: 401",
    "This request requires more credits, or fewer max_tokens. You requested up to 32000 tokens, but can only afford 0.",
    "Cannot use this model: definitely-not-a-model. Available models: auto, gpt-5.3-codex-low",
    "Error: 402 Execute mode (amp -x) and the Amp SDK require paid credits and cannot use Amp Free in non-interactive contexts. Add credits at https://ampcode.com/pay to continue.",
    "Execute mode (amp -x) and the Amp SDK require paid credits and cannot use Amp's ad-supported free-tier, because ads cannot be displayed in non-interactive contexts. Add credits at https://ampcode.com/pay.",
    "Out of Credits",
    "litellm.BadRequestError: OpenAIException - no such organization : null",
    "The model `gpt-4o` does not exist or you do not have access to it.",
    "Error: pull model manifest: 412: The model you are attempting to pull requires a newer version of Ollama.",
    "Error: pull model manifest: file does not exist",
    "Error: model requires more system memory (164.8 GiB) than is available (13.4 GiB)",
    "Error: 403 Forbidden: this model requires a subscription, upgrade for access",
    "You are not authorized to use this Copilot feature, it requires an enterprise or organization policy to be enabled.",
    "Failed to load models: access denied by Copilot policy.",
    "Execution failed: No model available. Check policy enablement under GitHub Settings > Copilot",
    "[API Error: 401 invalid access token or token expired]",
];

const TRANSIENT: &[&str] = &[
    "Failed to refresh OAuth token: another Claude Code process is refreshing it or exited mid-refresh",
    "Could not refresh your login because another Claude Code process is refreshing it",
    "API Error: Stream idle timeout - partial response received",
    "API Error: The socket connection was closed unexpectedly",
    "Opus is experiencing high load",
    "API Error: No response from API",
    "Server error mid-response. The response above may be incomplete.",
    "Connection lost mid-response",
    "Response stalled mid-stream",
    "Can't reach the API server",
    "stream disconnected before completion: websocket closed by server before response.completed",
    "[API Error: No capacity available for model gemini-2.5-flash on the server]",
    "Resource exhausted. Please try again later.",
    "Resource has been exhausted",
    "AI_APICallError: Claude token refresh is rate-limited; retry shortly.",
    r#"Error: pull model manifest: Get "https://registry.ollama.ai/v2/library/llama3/manifests/8b": dial tcp 192.0.2.1:443: i/o timeout"#,
    "Error: max retries exceeded: unexpected EOF",
    "Sorry, you've hit a rate limit that restricts the number of Copilot model requests you can make within a specific time period. Please try again in 1 minute.",
    "Request failed due to a transient API error. Retrying...",
    "[API Error: 429 status code (no body)]",
];

/// What a project's own tests print, where a script ends with their output.
const FAILED: &[&str] = &[
    "FAILED tests/test_plans.py::test_weekly_limit[pro] - assert 429 == 200",
    "ERROR tests/billing/usage_limit.py - ImportError: no module",
    "FAIL: test_out_of_credits (tests.Billing)",
    "test auth::missing_api_key ... FAILED",
    "thread 'auth::tests::not_logged_in' panicked at src/auth.rs:4:9:",
    "--- FAIL: TestRateLimit (0.00s)",
    "FAIL src/usage-limit.test.ts",
    "  ✕ shows a banner at the usage limit (3 ms)",
    "  ● Login › rejects an invalid API key",
    "not ok 3 - retries on too many requests",
    "rspec ./spec/plan_spec.rb:9 # Plan warns at the monthly limit",
    "E   AssertionError: expected 'usage limit reached'",
    r#"  left: "usage limit reached. Try again in 3 days""#,
    "Error: expected status 429 but received 200",
    r#"FATAL: password authentication failed for user "app""#,
    "sqlalchemy.exc.InvalidRequestError: model not found: User",
    "error: could not compile src/usage_limit.rs",
    "error: unexpected EOF while parsing",
];

#[test]
fn each_message_gets_its_outcome() {
    let lists = [
        (Outcome::Limited, LIMITED),
        (Outcome::Fatal, FATAL),
        (Outcome::Transient, TRANSIENT),
        (Outcome::Failed, FAILED),
    ];
    let judged = lists.iter().flat_map(|(expected, messages)| {
        messages.iter().map(move |message| (*expected, Failure::from_message(message).outcome, *message))
    });
    let wrong: Vec<_> = judged.filter(|(expected, outcome, _)| expected != outcome).collect();

    assert!(wrong.is_empty(), "{wrong:#?}");
}
