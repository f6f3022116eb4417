//! A first job file and prompt for a project.

use std::io::Write;
use std::path::Path;

use super::{DEFAULT_FILE, JobError, Source, project};

const PLANNER: &str = "plan.toml";

const HABITS: &str = "Take one small step in each attempt, and leave the project in a working state.\n\
                      Mend the cause of a failure. Do not delete, skip or weaken a test to make it pass.\n";

const PLANNING: &str = "Make it a Markdown checklist in working order, with a line like `- [ ] T1: Title` for each task \
                        and its acceptance criteria as plain bullets under it. Where a task needs earlier ones, give it a bullet like `Depends on: T1, T2`. Keep each task small enough for one \
                        attempt. Change no other file.";

#[derive(Debug, Default)]
pub struct Starter {
    pub name: Option<String>,
    pub prompt: Option<String>,
    /// A spec to plan from, in place of a prompt.
    pub spec: Option<String>,
    pub until: Option<String>,
    pub cli: Option<String>,
    pub model: Option<String>,
    pub max_iterations: Option<u32>,
    pub max_cost: Option<f64>,
}

impl Starter {
    pub fn suggest(folder: &Path) -> Self {
        Self { prompt: project::check_for(folder, "").map(|_| "Fix the failing tests.".into()), ..Self::default() }
    }

    pub fn suggest_a_check(&self, folder: &Path) -> Option<String> {
        project::check_for(folder, self.prompt.as_deref().unwrap_or_default())
    }

    /// Writes each file that does not exist, and says for each whether it did.
    /// A job file that would be refused is not left behind.
    pub fn write(&self, folder: &Path) -> Result<Vec<(&'static str, bool)>, JobError> {
        let refuse = |message: &str| JobError { file: None, line: None, message: message.to_owned() };
        let until = self
            .until
            .as_deref()
            .ok_or_else(|| refuse("init cannot tell what done means here; pass --until COMMAND"))?;
        let texts = match (&self.spec, &self.prompt) {
            (Some(spec), _) if !folder.join(spec).is_file() => {
                return Err(refuse(&format!("the spec {spec} does not exist")));
            }
            (Some(_), _) if folder.join(PLANNER).exists() => {
                return Err(refuse("plan.toml already exists, and init overwrites nothing"));
            }
            (Some(spec), _) => self.texts_from_spec(folder, spec, until),
            (None, Some(task)) => {
                vec![("PROMPT.md", format!("{task}\n\n{HABITS}")), (DEFAULT_FILE, self.job_text(folder, until))]
            }
            (None, None) => return Err(refuse("init cannot tell what the agent should do here; pass -p TEXT")),
        };
        let mut files = Vec::new();
        for (name, text) in texts {
            let path = folder.join(name);
            match std::fs::File::create_new(&path).and_then(|mut file| file.write_all(text.as_bytes())) {
                Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => files.push((name, false)),
                Err(error) => return Err(JobError::about(&path, format!("cannot be written: {error}"))),
                Ok(()) => files.push((name, true)),
            }
        }
        if let Err(error) = Source::file(folder.join(DEFAULT_FILE)).load() {
            files
                .iter()
                .filter(|(_, written)| *written)
                .for_each(|(name, _)| _ = std::fs::remove_file(folder.join(name)));
            return Err(JobError { file: None, line: None, ..error });
        }
        Ok(files)
    }

    fn job_text(&self, folder: &Path, until: &str) -> String {
        // Only work that is to make the tests pass has no reason to touch them. For any other, an edit there is a doubt.
        let prompt = self.prompt.as_deref().unwrap_or_default().to_lowercase();
        let mends_tests = prompt.contains("test")
            && ["fix", "fail", "pass", "green"].iter().any(|word| prompt.contains(word))
            && !prompt.contains("add ");
        let tests = if mends_tests { project::test_patterns(folder) } else { Vec::new() };
        let protected = [tests, project::runner_patterns(folder, until)].concat();
        format!(
            include_str!("starters/loop.toml.in"),
            name = setting("name", self.name.as_deref(), "\"my-job\""),
            until = toml::Value::from(until),
            protect = protect_lines(folder, protected),
            agent = self.agent_lines(),
            limits = self.limit_lines(),
            setup = setup_line(folder),
            git = if super::git_top(folder).is_some() { "" } else { "# " },
        ) + sandbox_offer(folder)
    }

    fn texts_from_spec(&self, folder: &Path, spec: &str, until: &str) -> Vec<(&'static str, String)> {
        let name = self.name.clone().unwrap_or_else(|| super::build::default_name(&folder.join(DEFAULT_FILE)));
        let (agent, quoted) = (self.agent_lines(), |text: &str| toml::Value::from(text));
        let planner = format!(
            include_str!("starters/plan.toml.in"),
            name = quoted(&format!("{name}-plan")),
            then = quoted(&name),
            spec = quoted(spec),
            agent = agent,
            prompt = quoted(&format!("Read {spec} and write PLAN.md. {PLANNING}")),
        );
        let in_git = super::git_top(folder).is_some();
        // The tests stay open, since writing them is part of each task.
        let protected = [vec![spec.to_owned()], project::runner_patterns(folder, until)].concat();
        let builder = format!(
            include_str!("starters/tasks.toml.in"),
            name = quoted(&name),
            until = quoted(until),
            setup = setup_line(folder),
            protect = protect_lines(folder, protected),
            agent = agent,
            limits = self.limit_lines(),
            git = if in_git { "" } else { "# " },
        ) + sandbox_offer(folder);
        let prompt =
            format!("You carry out a plan that was made from {spec}. Write a test for what you add.\n\n{HABITS}");
        vec![("PROMPT.md", prompt), (PLANNER, planner), (DEFAULT_FILE, builder)]
    }

    /// A job that is done when all of `commands` pass. With `is_broken`, one of them cannot even run before the work.
    pub fn text_for_criteria(&self, folder: &Path, spec: &Path, commands: &[&str], is_broken: bool) -> String {
        let (all, in_git) = (commands.join(" && "), super::git_top(folder).is_some());
        let spec = super::absolute(spec);
        let inside = spec.strip_prefix(folder).ok();
        let own = inside.map(|spec| globset::escape(&spec.to_string_lossy()));
        // The tests stay open, since writing them is part of the work.
        let protected = own.into_iter().chain(project::runner_patterns(folder, &all)).collect();
        let line = |command: &&str| format!("    {{ command = {} }},\n", toml::Value::from(*command));
        let on_error = "# One of them cannot run until the work has begun.\non_error = \"dispatch\"\n";
        format!(
            include_str!("starters/criteria.toml.in"),
            setup = setup_line(folder),
            commands = commands.iter().map(line).collect::<String>(),
            on_error = if is_broken { on_error } else { "" },
            protect = protect_lines(folder, protected),
            agent = self.agent_lines(),
            spec = toml::Value::from(&*inside.unwrap_or(&spec).to_string_lossy()),
            git = if in_git { "" } else { "# " },
            limits = self.limit_lines(),
        )
    }

    fn agent_lines(&self) -> String {
        [setting("cli", self.cli.as_deref(), "\"claude\""), setting("model", self.model.as_deref(), "\"sonnet\"")]
            .join("\n")
    }

    fn limit_lines(&self) -> String {
        [setting("max_iterations", self.max_iterations, "50"), setting("max_cost", self.max_cost, "10.0  # US dollars")]
            .join("\n")
    }
}

fn setup_line(folder: &Path) -> String {
    setting("setup", super::git_top(folder).and(project::setup_command(folder)), "\"npm ci\"")
}

fn protect_lines(folder: &Path, patterns: Vec<String>) -> String {
    let mut lines = setting("protect", Some(patterns).filter(|patterns| !patterns.is_empty()), "[\"tests/**\"]");
    let manifests = project::manifests(folder).join(", ");
    if !manifests.is_empty() {
        lines += &format!("\n# Left open, since honest work adds dependencies there: {manifests}");
    }
    lines
}

/// Commented out, since a project's tools may need to write to places that only its user knows.
fn sandbox_offer(folder: &Path) -> &'static str {
    if crate::sandbox::is_available(folder) { include_str!("starters/sandbox.toml.in") } else { "" }
}

/// The key with its value, or commented out with an example.
fn setting(key: &str, value: Option<impl Into<toml::Value>>, example: &str) -> String {
    value.map_or_else(|| format!("# {key} = {example}"), |value| format!("{key} = {}", value.into()))
}
