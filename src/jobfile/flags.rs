//! A job from a command line. The flags are written out as a job file, so both are held to the same rules.

use std::borrow::Cow;
use std::path::Path;

use serde_json::json;
use strum::VariantArray;

use super::source::flag_of;
use super::{JobError, Source};
use crate::model::job::Level;
use crate::model::judge::DoubtKind;
use crate::model::page::PageEvent;
use crate::model::secrets::redact;
use crate::model::text;

#[derive(Clone, Debug, Default, PartialEq, clap::Args)]
#[command(next_help_heading = "A job from flags alone")]
pub struct Flags {
    /// What the agent is asked to do
    #[arg(
        short,
        long,
        value_name = "TEXT",
        conflicts_with = "prompt_file",
        requires = "until",
        allow_hyphen_values = true
    )]
    pub prompt: Option<String>,
    /// A file that holds the prompt
    #[arg(long, value_name = "FILE", requires = "until")]
    pub prompt_file: Option<String>,
    /// Resolve this GitHub issue, with a pull request that closes it; also for a job file
    #[arg(long, value_name = "N", value_parser = issue_number)]
    pub issue: Option<u64>,
    /// Open a pull request, and deal with its review comments until a person merges it
    #[arg(long, requires = "until")]
    pub until_merged: bool,
    /// The job is done when this shell command exits 0, or prints the number that is asked for
    #[arg(long, value_name = "COMMAND")]
    pub until: Option<String>,
    /// Picks the number out of that command's output, with a group [default: the last line]
    #[arg(long, value_name = "REGEX", requires = "until", allow_hyphen_values = true)]
    pub value: Option<String>,
    /// Done when the number is at least N
    #[arg(long, value_name = "N", requires = "until", allow_negative_numbers = true)]
    pub at_least: Option<f64>,
    /// Done when the number is at most N
    #[arg(long, value_name = "N", requires = "until", allow_negative_numbers = true)]
    pub at_most: Option<f64>,
    /// Make the number as low as possible
    #[arg(long, requires = "until", conflicts_with_all = ["maximize", "at_least", "at_most"])]
    pub minimize: bool,
    /// Make the number as high as possible
    #[arg(long, requires = "until", conflicts_with_all = ["at_least", "at_most"])]
    pub maximize: bool,
    /// Measure the number N times, and take the median
    #[arg(long, value_name = "N", requires = "until")]
    pub samples: Option<u32>,
    /// Take out each attempt that is not better
    #[arg(long, requires = "until")]
    pub revert: bool,
    /// The agent: claude (default), codex, gemini, opencode, cursor, ollama, aider, amp, copilot or qwen
    #[arg(long, requires = "until")]
    pub cli: Option<String>,
    /// The agent's model
    #[arg(long, requires = "until")]
    pub model: Option<String>,
    /// The most attempts in a round [default: 50]
    #[arg(long, value_name = "N", requires = "until")]
    pub max_iterations: Option<u32>,
    /// The most US dollars in a round
    #[arg(long, value_name = "USD", requires = "until")]
    pub max_cost: Option<f64>,
    /// The longest that one attempt may take [default: 1h]
    #[arg(long, value_name = "DURATION", requires = "until")]
    pub timeout: Option<String>,
    /// Files that the agent must not change; may be repeated
    #[arg(long, value_name = "GLOB", requires = "until")]
    pub protect: Vec<String>,
    /// Have every change reviewed, by the agent's own CLI or by this one
    #[arg(long, value_name = "CLI", requires = "until", num_args = 0..=1, require_equals = true)]
    pub review: Option<Option<String>>,
    /// Work on a branch, in a worktree of the job's own
    #[arg(long, requires = "until")]
    pub worktree: bool,
    /// A kind of doubt that is only recorded, such as tests_changed; may be repeated
    #[arg(long, value_name = "DOUBT", requires = "until", value_delimiter = ',', value_parser = clap::builder::PossibleValuesParser::new(<DoubtKind as strum::VariantNames>::VARIANTS))]
    pub accept: Vec<String>,
    /// A webhook to page; Slack and ntfy.sh addresses get their own formats; may be repeated
    #[arg(long, value_name = "URL", requires = "until")]
    pub page: Vec<String>,
    /// The job's name [default: the folder's, and a fingerprint of prompt and condition]
    #[arg(long, requires = "until")]
    pub name: Option<String>,
    /// A path that the sandbox lets the agent and the checks write to; may be repeated
    #[arg(long, value_name = "PATH", requires = "until", conflicts_with = "no_sandbox")]
    pub write: Vec<String>,
    /// Confine the agent and the checks strictly, with bubblewrap; also for a job file
    #[arg(long)]
    sandbox: bool,
    /// Do not confine them at all; also for a job file
    #[arg(long, conflicts_with = "sandbox")]
    no_sandbox: bool,
}

impl Flags {
    pub fn source(&self, folder: &Path) -> Result<Source, JobError> {
        let refuse = |message: String| JobError { file: None, line: None, message };
        if self.prompt.is_none() && self.prompt_file.is_none() && self.issue.is_none() {
            return Err(refuse("--until needs a prompt; add -p TEXT, --prompt-file FILE or --issue N".into()));
        }
        let numbers = [("--max-cost", self.max_cost), ("--at-least", self.at_least), ("--at-most", self.at_most)];
        if let Some((flag, _)) = numbers.iter().find(|(_, number)| number.is_some_and(|it| !it.is_finite())) {
            return Err(refuse(format!("{flag} must be a finite number")));
        }
        if (self.value.is_some() || self.samples.is_some()) && !self.compares() {
            let message = "--value and --samples need --minimize, --maximize, --at-least or --at-most";
            return Err(refuse(message.into()));
        }
        if (self.revert || self.worktree) && super::git_top(folder).is_none() {
            let flag = if self.revert { "--revert" } else { "--worktree" };
            return Err(refuse(format!("{flag} needs a git repository to save its work in; run `git init`")));
        }
        // A job given by flags pages on every event, since a user who walks away also wants to hear that it is done.
        let events: Vec<_> = PageEvent::VARIANTS.iter().filter(|event| **event != PageEvent::Test).collect();
        let pages: Vec<_> = self.page.iter().map(|url| json!({ service_at(url): url, "on": events })).collect();
        let level = self.level().or((!self.write.is_empty()).then_some(Level::Basic));
        let definition = json!({
            "name": self.name.clone().unwrap_or_else(|| self.default_name(folder)),
            "stop": {
                "command": self.until, "protect": self.protect, "value": self.value, "samples": self.samples,
                "at_least": self.at_least, "at_most": self.at_most, "goal": self.goal(),
            },
            "git": (self.revert || self.worktree || self.until_merged).then(|| json!({
                "revert": self.revert.then_some("unless_better"), "worktree": self.worktree.then_some(true),
                "pull_request": self.until_merged.then_some("until_merged"),
            })),
            "issue": self.issue,
            "review": self.review.as_ref().map(|cli| match cli {
                Some(cli) => json!({ "cli": cli }),
                None => json!({ "cli": self.cli, "model": self.model }),
            }),
            "confirm": (!self.accept.is_empty()).then(|| json!({ "accept": self.accept })),
            "agent": {
                "prompt": self.prompt, "prompt_file": self.prompt_file,
                "cli": self.cli, "model": self.model, "timeout": self.timeout,
            },
            "limits": { "max_iterations": self.max_iterations, "max_cost": self.max_cost },
            "page": Some(pages).filter(|pages| !pages.is_empty()),
            "sandbox": level.map(|level| json!({ "level": level, "write": self.write })),
        });
        let command = format!("cd {} && {}", text::shell_word(&folder.to_string_lossy()), self.command_line());
        Source::from_json(definition, folder, command)
    }

    /// `None` leaves the level of the sandbox to the job.
    pub fn level(&self) -> Option<Level> {
        self.sandbox.then_some(Level::Strict).or(self.no_sandbox.then_some(Level::Off))
    }

    fn goal(&self) -> Option<&'static str> {
        self.minimize.then_some("min").or(self.maximize.then_some("max"))
    }

    fn compares(&self) -> bool {
        self.goal().is_some() || self.at_least.is_some() || self.at_most.is_some()
    }

    /// The same line in the same folder is the same job; another prompt or condition is another.
    fn default_name(&self, folder: &Path) -> String {
        let mut identity = json!([folder.to_string_lossy(), self.prompt, self.prompt_file, self.until]).to_string();
        if self.compares() {
            identity += &json!([self.value, self.at_least, self.at_most, self.goal()]).to_string();
        }
        let folder = text::slug(&folder.file_name().unwrap_or_default().to_string_lossy());
        match self.issue {
            Some(number) => format!("{folder}-issue-{number}"),
            None => format!("{folder}-{}", &text::digest(identity)[..6]),
        }
    }

    /// The line to type again. A page's address is a secret, so only its place is kept.
    fn command_line(&self) -> String {
        let (iterations, cost) = (self.max_iterations.map(|n| n.to_string()), self.max_cost.map(|usd| usd.to_string()));
        let [at_least, at_most] = [self.at_least, self.at_most].map(|bound| bound.map(|bound| bound.to_string()));
        let samples = self.samples.map(|samples| samples.to_string());
        let issue = self.issue.map(|number| number.to_string());
        let options = [
            ("--issue", &issue),
            ("-p", &self.prompt),
            ("--prompt-file", &self.prompt_file),
            ("--until", &self.until),
            ("--value", &self.value),
            ("--at-least", &at_least),
            ("--at-most", &at_most),
            ("--samples", &samples),
            ("--cli", &self.cli),
            ("--model", &self.model),
            ("--max-iterations", &iterations),
            ("--max-cost", &cost),
            ("--timeout", &self.timeout),
            ("--name", &self.name),
        ];
        let given = options.into_iter().filter_map(|(flag, value)| Some((flag, value.as_deref()?)));
        let protect = self.protect.iter().map(|glob| ("--protect", glob.as_str()));
        let words = given
            .chain(protect)
            .chain(self.write.iter().map(|path| ("--write", path.as_str())))
            .chain(self.accept.iter().map(|doubt| ("--accept", doubt.as_str())))
            .chain(self.page.iter().map(|_| ("--page", "URL")));
        // The name has to stay as it is, for the line to mean the same job.
        let shown = |flag, value| if flag == "--name" { Cow::from(value) } else { redact(value) };
        let line: String =
            words.map(|(flag, value)| format!(" {flag} {}", text::shell_word(&shown(flag, value)))).collect();
        let switches = [
            (" --minimize", self.minimize),
            (" --maximize", self.maximize),
            (" --revert", self.revert),
            (" --worktree", self.worktree),
            (" --until-merged", self.until_merged),
        ];
        let line = switches.iter().filter(|(_, is_on)| *is_on).fold(line, |line, (flag, _)| line + flag);
        let review = self
            .review
            .as_ref()
            .map(|cli| cli.iter().fold(" --review".to_owned(), |flag, cli| format!("{flag}={cli}")));
        let line = line + &review.unwrap_or_default();
        let sandbox = flag_of(self.level());
        crate::model::secrets::mask_passwords(&format!("loopctl run{line}{sandbox}"))
    }
}

fn issue_number(text: &str) -> Result<u64, &'static str> {
    text.trim()
        .trim_start_matches('#')
        .parse()
        .ok()
        .filter(|number| *number > 0)
        .ok_or("give the issue's number, such as 12")
}

fn service_at(url: &str) -> &'static str {
    match url::Url::parse(url).ok().as_ref().and_then(url::Url::host_str) {
        Some("hooks.slack.com") => "slack",
        Some("ntfy.sh") => "ntfy",
        _ => "webhook",
    }
}
