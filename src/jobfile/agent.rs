//! The `[agent]` section, whose keys `[escalate]`, `[review]` and the fallbacks share.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use regex::Regex;
use serde::Deserialize;

use super::error::{Mistake, ensure};
use super::inherit::inherit;
use super::values::{self, List, Span, Word};
use super::variables::Variables;
use crate::model::agents::{Agent, Billing, Cli, Prompt, Runner};
use crate::model::budget::Prices;
use crate::model::command::CommandLine;
use crate::model::job::ReviewSettings;
use crate::model::secrets::Template;

#[derive(Clone, Default, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a section such as [agent]")]
pub(super) struct AgentSection {
    /// A preset. Default: "claude".
    cli: Option<Word<Cli>>,
    /// Any program, in place of a preset.
    command: Option<CommandLine>,
    /// What the agent is asked to do.
    prompt: Option<String>,
    /// A file with the prompt, read again for each attempt.
    prompt_file: Option<PathBuf>,
    /// Passed to the preset.
    model: Option<String>,
    /// The preset's executable, if it is not on `PATH` under its usual name.
    program: Option<String>,
    /// Further arguments, which go last. A shell line sees them as `"$@"`.
    args: Option<Vec<String>>,
    /// Further environment variables.
    env: Option<BTreeMap<String, Template>>,
    /// A command whose output names the next unit of work, and is added to the prompt.
    input: Option<CommandLine>,
    /// For one attempt. Default: 1h.
    timeout: Option<Span>,
    /// Ends an attempt that prints nothing for this long.
    idle_timeout: Option<Span>,
    /// Words to put before the program.
    wrap: Option<Vec<String>>,
    /// Jobs on one account share its usage-limit wait and its daily cap. Default: the preset's name.
    account: Option<String>,
    /// "subscription" withholds the CLI's API keys, and takes paid overage for a usage limit. "api" says that a key is meant.
    billing: Option<Word<Billing>>,
    /// Ends an attempt that repeats its tool calls this often. Default: 10; 0 is off.
    max_repeats: Option<u32>,
    /// Further agents, in order, for when this one cannot work.
    pub fallback: Option<List<AgentSection>>,
    /// US dollars for a million tokens. They replace the CLI's own estimate.
    prices: Option<Prices>,
    /// Regular expressions that make a failed run `transient`.
    transient_patterns: Option<List<String>>,
    /// Regular expressions that make a failed run `fatal`.
    fatal_patterns: Option<List<String>>,
    /// The file in which attempts leave notes for each other. Default: "NOTES.md".
    pub notes: Option<PathBuf>,
    /// For `[agent]` alone: false takes away its way out, a last line `NEEDS_HUMAN: reason`.
    pub may_give_up: Option<bool>,
    /// For `[agent]` alone: runs it in its CLI's read-only mode, and adds nothing to its prompt.
    pub read_only: Option<bool>,
    /// For `[review]` alone: how many reviews may end without `SHIP`. Default: 3.
    max_rounds: Option<u32>,
    /// For `[review]` alone: reviews the plan before any task.
    plan: Option<bool>,
}

impl AgentSection {
    /// Takes what it leaves unsaid from `base`, and names those keys. A model, a program and
    /// the like belong to one CLI, so they carry over only where the same CLI runs.
    pub fn inherit(&mut self, base: &Self) -> Vec<&'static str> {
        let mut taken = Vec::new();
        if self.cli.is_none() && self.command.is_none() {
            inherit!(taken, self, base, [cli, command]);
        }
        let cli = |section: &Self| section.cli.map_or(Cli::Claude, |word| word.0);
        if self.command == base.command && cli(self) == cli(base) {
            if self.model.is_none() {
                inherit!(taken, self, base, [prices]);
            }
            // A key and a subscription have their own limits, so they are two accounts.
            let is_api = |section: &Self| section.billing.is_some_and(|word| word.0 == Billing::Api);
            inherit!(taken, self, base, [billing]);
            if is_api(self) == is_api(base) {
                inherit!(taken, self, base, [account]);
            }
            inherit!(taken, self, base, [model, program, args, transient_patterns, fatal_patterns]);
        }
        if self.prompt.is_none() && self.prompt_file.is_none() {
            inherit!(taken, self, base, [prompt, prompt_file]);
        }
        inherit!(taken, self, base, [env, input, timeout, idle_timeout, max_repeats, wrap, notes]);
        taken
    }

    /// The same CLI, program and model, with none of what tells it to do the work.
    pub fn as_a_reviewer(&self) -> Self {
        Self { prompt: None, prompt_file: None, input: None, ..self.clone() }
    }

    pub fn take_review_settings(&mut self, has_tasks: bool) -> Result<ReviewSettings, Mistake> {
        let settings = ReviewSettings {
            max_rounds: self.max_rounds.take().unwrap_or(ReviewSettings::DEFAULT_ROUNDS),
            plan: self.plan.take().unwrap_or(false),
        };
        ensure(settings.max_rounds > 0, "max_rounds", "`max_rounds` must be above zero")?;
        ensure(has_tasks || !settings.plan, "plan", "there is no plan to review; add a [tasks] section")?;
        Ok(settings)
    }

    pub fn can_report_usage(&self) -> bool {
        self.command.is_none() || self.prices.is_some()
    }

    /// The CLI and how it is paid for, where the section says that.
    pub fn billing_of_its_cli(&self) -> Option<(Cli, Billing)> {
        Some((self.preset()?, self.billing?.0))
    }

    /// A login serves each use of a CLI, so what one section says of its billing holds for the others.
    pub fn inherit_billing(&mut self, known: &[(Cli, Billing)]) {
        let same_cli = known.iter().find(|(cli, _)| Some(*cli) == self.preset());
        self.billing = self.billing.or(same_cli.map(|(_, billing)| Word(*billing)));
    }

    fn preset(&self) -> Option<Cli> {
        self.is_a_preset().then(|| self.cli.map_or(Cli::Claude, |word| word.0))
    }

    pub fn is_a_preset(&self) -> bool {
        self.command.is_none()
    }

    pub fn has_an_account(&self) -> bool {
        self.is_a_preset() || self.account.is_some()
    }

    pub fn agent(self, workdir: &Path, variables: &mut Variables) -> Result<Agent, Mistake> {
        ensure(self.max_rounds.is_none(), "max_rounds", "`max_rounds` belongs under [review]")?;
        ensure(self.plan.is_none(), "plan", "`plan` belongs under [tasks] or [review]")?;
        ensure(self.may_give_up.is_none(), "may_give_up", "`may_give_up` belongs under [agent]")?;
        ensure(self.read_only.is_none(), "read_only", "`read_only` belongs under [agent]")?;
        let misplaced = "list each fallback as [[agent.fallback]] or [[review.fallback]], in order";
        ensure(self.fallback.is_none(), "fallback", misplaced)?;
        ensure(
            self.max_repeats != Some(1),
            "max_repeats",
            "one call is no repeat; give 2 or more, or 0 to turn it off",
        )?;
        let billing = self.billing.map(|word| word.0);
        let no_keys = "loopctl knows only a preset's keys; with `command`, leave `billing` out";
        ensure(billing != Some(Billing::Subscription) || self.is_a_preset(), "billing", no_keys)?;
        let prompt = self.read_prompt(workdir)?;
        let runner = match (values::command(self.command, "command")?, self.cli) {
            (Some(_), Some(_)) => return Err(Mistake::at("command", "give `cli` or `command`, not both")),
            (Some(command), None) => {
                ensure(
                    self.program.is_none(),
                    "program",
                    "`program` is the path of a preset; with `command`, leave it out",
                )?;
                Runner::Command(command)
            }
            (None, cli) => Runner::Preset { cli: cli.map_or(Cli::Claude, |word| word.0), program: self.program },
        };
        let needs_model = matches!(runner, Runner::Preset { cli: Cli::Ollama, .. });
        ensure(!needs_model || self.model.is_some(), "cli", "ollama has no default model; set `model`")?;
        let prices = self.prices.iter().flat_map(|it| [Some(it.input), Some(it.output), it.cache_read, it.cache_write]);
        let sensible = prices.flatten().all(|price| price.is_finite() && price >= 0.0);
        ensure(sensible, "prices", "a price is US dollars for a million tokens, 0 or more")?;
        let env = self.env.unwrap_or_default();
        for (name, value) in &env {
            ensure(!name.is_empty() && !name.contains(['=', '\0']), "env", format!("{name:?} cannot name a variable"))?;
            variables.expand(value, &format!("env.{name}"))?;
        }
        let preset_account = match &runner {
            Runner::Preset { cli, .. } if billing == Some(Billing::Api) => Some(format!("{cli}-api")),
            Runner::Preset { cli, .. } => Some(cli.to_string()),
            Runner::Command(_) => None,
        };
        Ok(Agent {
            prompt,
            model: self.model,
            args: self.args.unwrap_or_default(),
            env,
            input: values::command(self.input, "input")?,
            timeout: Span::above_zero(self.timeout, "timeout")?.unwrap_or(Agent::DEFAULT_TIMEOUT),
            idle_timeout: Span::above_zero(self.idle_timeout, "idle_timeout")?,
            wrap: self.wrap.unwrap_or_default(),
            account: self.account.or(preset_account),
            billing,
            max_repeats: self.max_repeats.unwrap_or(Agent::DEFAULT_MAX_REPEATS),
            prices: self.prices,
            transient_patterns: patterns(self.transient_patterns, "transient_patterns")?,
            fatal_patterns: patterns(self.fatal_patterns, "fatal_patterns")?,
            ..Agent::new(runner)
        })
    }

    fn read_prompt(&self, workdir: &Path) -> Result<Option<Prompt>, Mistake> {
        match (&self.prompt, &self.prompt_file) {
            (Some(_), Some(_)) => Err(Mistake::at("prompt_file", "give `prompt` or `prompt_file`, not both")),
            (Some(text), None) if text.trim().is_empty() => {
                Err(Mistake::at("prompt", "the prompt is empty; say what to do"))
            }
            (Some(text), None) => Ok(Some(Prompt::Text(text.clone()))),
            (None, Some(file)) => {
                let file = workdir.join(file);
                let missing =
                    format!("the prompt file {} does not exist; its path is relative to workdir", file.display());
                ensure(file.exists(), "prompt_file", missing)?;
                let unusable = |error| format!("the prompt file {} cannot be used: {error}", file.display());
                crate::files::open(&file).map_err(|error| Mistake::at("prompt_file", unusable(error)))?;
                Ok(Some(Prompt::File(file)))
            }
            (None, None) => Ok(None),
        }
    }
}

fn patterns(list: Option<List<String>>, key: &str) -> Result<Vec<Regex>, Mistake> {
    list.unwrap_or_default().0.iter().map(|pattern| values::regex(pattern, key)).collect()
}
