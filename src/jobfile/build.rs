//! Putting the sections together as a job.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use chrono_tz::Tz;
use serde::Deserialize;

use super::agent::AgentSection;
use super::config::Config;
use super::confirm::ConfirmSection;
use super::document::Document;
use super::error::{JobError, Mistake, ensure};
use super::git::GitSection;
use super::issues::{self, IssuesSection};
use super::limits::{BackoffSection, LimitsSection};
use super::lineup::Lineup;
use super::pages::PageSection;
use super::sandbox::SandboxSection;
use super::secret_files::register_env_files;
use super::standing::{CommandSection, GateSection, TriggerSection};
use super::stop::StopSection;
use super::tasks::TasksSection;
use super::values::{self, List};
use super::variables::{Variables, read_env_file};
use super::{DEFAULT_FILE, ranking, sandbox, workdir};
use crate::model::command::CommandLine;
use crate::model::issue::{self, IssueWork};
use crate::model::job::{GitSettings, Job, Settings};
use crate::model::schedule::Schedule;
use crate::model::secrets::{Template, mask_passwords, redact};
use crate::model::{Fingerprint, text};

const LONGEST_NAME: usize = 100;
const DEFAULT_MAX_EVENTS: u32 = 1000;
const MOST_EVENTS: u32 = 10_000;

/// The keys that judge, limit or page, as JSON pointers: an agent that changes one blocks its job.
const RULES: &[&str] = &[
    "/name",
    "/workdir",
    "/env_file",
    "/schedule",
    "/timezone",
    "/heartbeat",
    "/stop",
    "/limits",
    "/backoff",
    "/page",
    "/agent/timeout",
    "/agent/prices",
    "/agent/wrap",
    "/escalate/timeout",
    "/escalate/prices",
    "/escalate/wrap",
    "/tasks",
    "/review",
    "/git",
    "/issue",
    "/issues",
    "/gate",
    "/trigger",
    "/commands",
    "/setup",
    "/prepare",
    "/standing",
    "/then",
    "/max_events",
    "/confirm",
    "/sandbox",
    "/agent/may_give_up",
    "/agent/fallback",
    "/agent/billing",
    "/agent/max_repeats",
    "/agent/read_only",
];

#[derive(Default, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct JobFile {
    /// The job's name; by default the file's stem, or the folder's name for loop.toml.
    name: Option<String>,
    /// Where the agent and the checks run, relative to this file. All other paths are relative to it.
    workdir: Option<PathBuf>,
    /// A crontab, "@daily" or "every 5m". Without one, attempts run back to back.
    #[schemars(with = "Option<String>")]
    schedule: Option<Schedule>,
    /// An IANA zone for the schedule and the daily limits; by default the machine's.
    timezone: Option<String>,
    /// A file of NAME=value lines, for variables and for the agent.
    env_file: Option<PathBuf>,
    /// A dead-man's switch to ping.
    heartbeat: Option<Template>,
    /// What done means.
    stop: Option<StopSection>,
    /// A second measurement, made once the first has passed.
    confirm: Option<ConfirmSection>,
    /// Who does the work.
    agent: AgentSection,
    /// Who takes over after two attempts without progress.
    escalate: Option<AgentSection>,
    /// When the job gives up.
    limits: LimitsSection,
    /// How long it waits after a failure.
    backoff: BackoffSection,
    /// Who is told when a limit trips.
    page: Option<List<PageSection>>,
    /// A plan to carry out, one task an attempt.
    tasks: Option<TasksSection>,
    /// A second agent that must ship the work.
    review: Option<AgentSection>,
    /// How the work is committed and delivered.
    git: GitSection,
    /// The number of a GitHub issue to resolve, with a pull request.
    issue: Option<u64>,
    /// Makes this file a template, with a job for each labelled issue.
    issues: Option<IssuesSection>,
    /// Confines the agent, the checks and git's hooks.
    sandbox: Option<SandboxSection>,
    /// Runs once a round, before any work.
    setup: Option<CommandLine>,
    /// Runs before each wake's first check, for up to 30m.
    prepare: Option<CommandLine>,
    /// The job rests at done instead of ending.
    standing: bool,
    /// A cheap test of whether a wake deserves an attempt.
    gate: Option<GateSection>,
    /// What wakes the job besides its schedule.
    trigger: List<TriggerSection>,
    /// The most events that are kept. Default: 1000.
    max_events: Option<u32>,
    /// A menu of commands that run with no model.
    commands: BTreeMap<String, CommandSection>,
    /// The job that starts when this one is done.
    then: Option<String>,
}

/// The fingerprint of the rules in a job file as it stands now. `None` if it is not even TOML.
pub fn rules_of(file: &Path) -> Option<Fingerprint> {
    Some(rules_in(&Document::read(file).ok()?.deserialize().ok()?))
}

pub fn rules_in(job_file: &toml::Table) -> Fingerprint {
    fingerprint(job_file, RULES.iter().copied())
}

/// The fingerprint of what decides whether a job is done.
pub fn goal_in(job_file: &toml::Table) -> Fingerprint {
    fingerprint(job_file, ["/stop", "/tasks", "/confirm"])
}

/// The fingerprint of the rules that a job file takes from the user's config.
pub fn inherited_rules(file: &Path) -> Fingerprint {
    let read = || {
        let config = Config::read().ok()?;
        let table = config.document.as_ref()?.deserialize().ok()?;
        let taken = Document::read(file).ok()?.deserialize::<JobFile>().ok()?.inherit(&config);
        let pointers: Vec<_> = taken.iter().map(|key| format!("/{}", key.replace('.', "/"))).collect();
        let rules: Vec<_> = pointers.iter().filter(|it| RULES.iter().any(|rule| it.starts_with(rule))).collect();
        (!rules.is_empty()).then(|| fingerprint(&table, rules.into_iter().map(String::as_str)))
    };
    read().unwrap_or_default()
}

/// A job file as the ledger would keep it now. `None` if it is not even TOML.
pub fn definition_of(file: &Path) -> Option<String> {
    let document = Document::read(file).ok()?;
    Some(mask_passwords(&without_secrets(&document.text, &document.deserialize().ok()?)))
}

/// A hash of the values at these JSON pointers. Comments, layout and the order of keys do not affect it.
fn fingerprint<'p>(table: &toml::Table, pointers: impl IntoIterator<Item = &'p str>) -> Fingerprint {
    let mut tree = serde_json::json!(table);
    tree.sort_all_objects();
    let present = pointers.into_iter().filter_map(|pointer| Some(serde_json::json!([pointer, tree.pointer(pointer)?])));
    Fingerprint::of(serde_json::Value::from_iter(present).to_string())
}

fn keys_of(table: &toml::Table) -> Vec<String> {
    let sections = table.iter().filter_map(|(name, value)| Some((name, value.as_table()?)));
    let inner = sections.flat_map(|(name, section)| section.keys().map(move |key| format!("{name}.{key}")));
    table.keys().cloned().chain(inner).collect()
}

/// Relative paths in `document` start from `folder`.
/// With `issue`, the file is taken for a template, and this is that issue's job.
pub(super) fn build(document: &Document, folder: &Path, issue: Option<u64>) -> Result<Job, JobError> {
    let mut file: JobFile = document.deserialize()?;
    if issue.is_some() {
        // A template's schedule says when the issues are looked at.
        (file.issue, file.issues, file.schedule) = (issue, None, None);
    }
    let config = Config::read()?;
    let from_config = file.inherit(&config);
    let workdir = workdir::resolve(&folder.join(file.workdir.take().unwrap_or_default()));
    let workdir = workdir.map_err(|mistake| document.locate(mistake))?;
    let env_file = file.env_file.as_ref().map(|file| workdir.join(file));
    let variables = Variables::new(env_file.as_deref().map(read_env_file).transpose()?.unwrap_or_default());

    let config_document = config.document.as_ref().filter(|_| !from_config.is_empty());
    let table = document.deserialize()?;
    let settings = Settings {
        version: text::digest([document.text.as_str(), config_document.map_or("", |config| &config.text)].concat())
            [..8]
            .into(),
        goal: goal_in(&table),
        file: document.file.clone(),
        workdir,
        env_file,
        ..Settings::default()
    };
    let mut job = file.job(settings, variables, &config).map_err(|mistake| {
        let inherited =
            from_config.iter().any(|key| mistake.key == *key || mistake.key.starts_with(&format!("{key}.")));
        config_document.filter(|_| inherited).unwrap_or(document).locate(mistake)
    })?;
    if let Some(number) = issue {
        job.settings.issues = Some(IssueWork::One { number, template: Some(job.name.clone()) });
        job.name = issue::job_name(&job.name, number);
    }
    Ok(Job {
        text: mask_passwords(&without_secrets(&document.text, &table)),

        from_config,
        stated: keys_of(&table),
        ..job
    })
}

/// The definition as the ledger keeps it. A one-liner is loaded from that again, so its keys and name stay as they are.
fn without_secrets(text: &str, table: &toml::Table) -> String {
    fn redact_strings(value: &mut toml::Value) {
        match value {
            toml::Value::String(text) => *text = redact(text).into_owned(),
            toml::Value::Array(items) => items.iter_mut().for_each(redact_strings),
            toml::Value::Table(fields) => fields.iter_mut().for_each(|(_, field)| redact_strings(field)),
            _ => {}
        }
    }
    if redact(text) == text {
        return text.to_owned();
    }
    let mut table = table.clone();
    table.iter_mut().filter(|(key, _)| *key != "name").for_each(|(_, value)| redact_strings(value));
    table.to_string()
}

impl JobFile {
    fn inherit(&mut self, config: &Config) -> Vec<String> {
        let mut taken: Vec<_> = self.agent.inherit(&config.agent).iter().map(|key| format!("agent.{key}")).collect();
        if self.agent.may_give_up.is_none() && config.agent.may_give_up.is_some() {
            self.agent.may_give_up = config.agent.may_give_up;
            taken.push("agent.may_give_up".into());
        }
        // A script has no prompt that a CLI could take over.
        if self.agent.fallback.is_none() && config.agent.fallback.is_some() && self.agent.is_a_preset() {
            self.agent.fallback.clone_from(&config.agent.fallback);
            taken.push("agent.fallback".into());
        }
        taken.extend(self.limits.inherit(&config.limits, &self.agent).iter().map(|key| format!("limits.{key}")));
        if self.page.is_none() && !config.page.0.is_empty() {
            self.page = Some(config.page.clone());
            taken.push("page".into());
        }
        taken
    }

    fn job(mut self, settings: Settings, mut variables: Variables, config: &Config) -> Result<Job, Mistake> {
        let is_parallel = self.tasks.as_ref().is_some_and(TasksSection::is_parallel);
        let in_git = super::git_top(&settings.workdir).is_some();
        ensure(
            in_git || !is_parallel,
            "tasks.parallel",
            "`parallel` needs a workdir in a git repository; run `git init`",
        )?;
        let issues = issues::work(self.issue, self.issues.take())?;
        if issues.is_some() {
            self.refuse_beside_issues()?;
        }
        self.git.imply(is_parallel, issues.is_some()).map_err(within("git"))?;
        self.refuse_contradictions(&settings.workdir)?;
        let mut settings =
            Settings { schedule: self.schedule.take(), timezone: timezone(self.timezone.take())?, issues, ..settings };
        settings.limits = self.limits.limits(self.standing).map_err(within("limits"))?;
        settings.backoff = std::mem::take(&mut self.backoff).backoff().map_err(within("backoff"))?;
        for (index, section) in self.page.take().unwrap_or_default().0.into_iter().enumerate() {
            settings.channels.push(section.channel(&mut variables).map_err(within(&format!("page.{index}")))?);
        }
        if let Some(url) = &self.heartbeat {
            variables.web_url(url, "heartbeat")?;
        }
        settings.may_give_up = self.agent.may_give_up.take().unwrap_or(true);
        settings.read_only = self.agent.read_only.take().unwrap_or(false);
        settings.notes = self.agent.notes.clone().unwrap_or_else(|| "NOTES.md".into());
        let name = name(self.name.take(), settings.file.as_deref())?;
        let billing = [&self.agent, &config.agent].into_iter().filter_map(AgentSection::billing_of_its_cli).collect();
        let may_be_doubted = in_git && (self.tasks.is_some() || self.stop.as_ref().is_some_and(StopSection::measures));
        let is_for_issues = settings.issues.is_some();
        let mut lineup = Lineup {
            settings: &mut settings,
            variables: &mut variables,
            has_tasks: self.tasks.is_some() || is_for_issues,
            may_be_doubted,
            billing,
        };
        let (agent, other_agents) = lineup.agents(self.agent.clone(), self.escalate.take(), self.review.take())?;
        let mut job = Job { other_agents, ..Job::new(name, settings, agent) };
        job.settings.agents = job.agents().map(|(seat, agent)| agent.as_candidate(seat)).collect();
        if let Some(stop) = self.stop.take() {
            stop.apply(&mut job, &mut variables).map_err(within("stop"))?;
        }
        self.apply_plan(&mut job)?;
        if let Some(confirm) = self.confirm.take() {
            confirm.apply(&mut job).map_err(within("confirm"))?;
        }
        self.apply_standing(&mut job)?;
        ranking::apply(&mut job)?;
        let takes_requests = job.settings.issues.is_some() || job.settings.git.until_merged;
        let only_gains =
            "a job that keeps only gains can take no issue and no review comment; use `pull_request = true` alone";
        ensure(!takes_requests || !job.settings.lists_what_was_tried(), "git", only_gains)?;
        sandbox::apply(self.sandbox.take(), &mut job).map_err(within("sandbox"))?;
        register_env_files(&job.settings);
        Ok(Job { heartbeat: self.heartbeat, environment: variables.added, secrets: variables.secrets, ..job })
    }

    fn refuse_beside_issues(&self) -> Result<(), Mistake> {
        let others = [
            ("tasks", self.tasks.is_some()),
            ("standing", self.standing),
            ("then", self.then.is_some()),
            ("trigger", !self.trigger.0.is_empty()),
        ];
        others.into_iter().try_for_each(|(key, is_set)| {
            ensure(!is_set, key, format!("a job for an issue cannot have `{key}`; take it out"))
        })
    }

    fn refuse_contradictions(&self, workdir: &Path) -> Result<(), Mistake> {
        let has_goal = self.stop.as_ref().is_some_and(StopSection::measures) || self.tasks.is_some();
        let no_goal = "nothing says what done means; add a condition, such as command = \"make test\" under [stop]";
        ensure(has_goal || self.standing, "stop", no_goal)?;
        ensure(
            has_goal || self.review.is_none(),
            "review",
            "a review can only veto a measurement; add [stop] or [tasks]",
        )?;
        ensure(
            has_goal || self.git.settings() == GitSettings::default(),
            "git",
            "[git] acts on finished work; add [stop] or [tasks]",
        )?;
        ensure(
            !self.standing || self.tasks.is_none(),
            "standing",
            "a plan comes to an end; keep `standing` or [tasks]",
        )?;
        let never_done = "a standing job is never done, so it has no pull request to finish; use `push`";
        ensure(!self.standing || !self.git.settings().pull_request, "standing", never_done)?;
        ensure(!self.standing || self.then.is_none(), "then", "a standing job is never done, so it cannot hand over")?;
        let in_git = super::git_top(workdir).is_some();
        ensure(
            in_git || self.git.settings() == GitSettings::default(),
            "git",
            "[git] needs a workdir in a git repository; run `git init`",
        )
    }

    fn apply_plan(&mut self, job: &mut Job) -> Result<(), Mistake> {
        if let Some(section) = self.tasks.take() {
            section.apply(job, !self.limits.has_cap()).map_err(within("tasks"))?;
        }
        job.setup = values::command(self.setup.take(), "setup")?;
        job.settings.git = self.git.settings();
        (job.settings.copied, job.commit_message) = self.git.worktree_options().map_err(within("git"))?;
        job.settings.sets_up = job.settings.git.worktree || job.setup.is_some();
        Ok(())
    }

    fn apply_standing(&mut self, job: &mut Job) -> Result<(), Mistake> {
        job.prepare = values::command(self.prepare.take(), "prepare")?;
        job.gate = self.gate.take().map(GateSection::gate).transpose().map_err(within("gate"))?;
        for (index, section) in std::mem::take(&mut self.trigger).0.into_iter().enumerate() {
            job.triggers.push(section.trigger(&job.settings.workdir).map_err(within(&format!("trigger.{index}")))?);
        }
        let settings = &mut job.settings;
        for (name, section) in std::mem::take(&mut self.commands) {
            settings.menu.insert(name.clone(), section.item().map_err(within(&format!("commands.{name}")))?);
        }
        settings.max_events = self.max_events.unwrap_or(DEFAULT_MAX_EVENTS);
        ensure(
            (1..=MOST_EVENTS).contains(&settings.max_events),
            "max_events",
            format!("`max_events` lies between 1 and {MOST_EVENTS}"),
        )?;
        settings.standing = self.standing;
        settings.unmeasured = job.stop.is_empty() && job.tasks.is_none();
        settings.prepares = job.prepare.is_some();
        settings.gated = job.gate.is_some();
        settings.triggered = !job.triggers.is_empty();
        settings.then = self.then.take().map(|name| name.trim().to_owned());
        ensure(
            settings.then.as_ref() != Some(&job.name),
            "then",
            "a job cannot follow itself: that is a cycle; see `standing`",
        )
    }
}

fn within(section: &str) -> impl Fn(Mistake) -> Mistake {
    move |mistake| mistake.within(section)
}

pub(super) fn default_name(file: &Path) -> String {
    let is_default = file.file_name().is_some_and(|name| name.eq_ignore_ascii_case(DEFAULT_FILE));
    let name = if is_default { file.parent().and_then(Path::file_name) } else { file.file_stem() };
    name.unwrap_or_default().to_string_lossy().into_owned()
}

fn name(given: Option<String>, file: Option<&Path>) -> Result<String, Mistake> {
    let name = given.or(file.map(default_name)).unwrap_or_default().trim().to_owned();
    let is_plain = text::plain(&name) == name && !name.contains(['/', '\n']) && !name.starts_with('-');
    let sound = is_plain && !name.trim_matches('.').is_empty() && name.len() <= LONGEST_NAME;
    let rule = format!("use 1 to {LONGEST_NAME} bytes, with no slash, control character or leading dash");
    ensure(sound, "name", format!("{name:?} cannot name a job; set `name`, and {rule}"))?;
    Ok(name)
}

fn timezone(given: Option<String>) -> Result<Tz, Mistake> {
    let Some(name) = given else { return Ok(super::machine_zone()) };
    Tz::from_str_insensitive(name.trim()).map_err(|_| {
        let meant =
            text::nearest(&name, chrono_tz::TZ_VARIANTS.iter().map(|zone| zone.name())).unwrap_or("Europe/Berlin");
        Mistake::at("timezone", format!("{name:?} is not a time zone; use an IANA name, such as {meant:?}"))
    })
}
