//! Works out what a sandboxed command may see and write, and builds the bubblewrap command line that enforces it.
//!
//! A [`Confinement`] holds what is fixed for a job. The mounts are worked out anew for each command, from the folder
//! that it starts in, so a worktree and a fresh checkout need no rules of their own.
//!
//! Nothing that the agent can write is trusted while the mounts are worked out. A symbolic link or a `.git` that it has
//! made must not give the next command access to anything more.

mod bubblewrap;
mod defaults;
mod hooks;
mod layout;
mod mounts;
mod protected;
mod repository;
mod sweep;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use bubblewrap::is_available;
pub use hooks::{HOOK_FLAG, run_hook};
pub use layout::Overview;

use crate::model::agents::{Prompt, Runner};
use crate::model::job::{Job, Sandbox, Settings};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Confinement {
    section: Sandbox,
    /// The job's `workdir` in the user's checkout, and the top of that checkout.
    workdir: PathBuf,
    checkout: Option<PathBuf>,
    /// loopctl's own state folder, and a SQLite ledger that lies elsewhere.
    state: PathBuf,
    ledger: Option<PathBuf>,
    /// The job file and its `env_file`.
    definition: Vec<PathBuf>,
    protect: Vec<String>,
    /// Files that loopctl reads from outside the sandbox, and shows to the agent. Relative ones start at `workdir`.
    shown_to_agent: Vec<PathBuf>,
    presets: Vec<String>,
    /// What `env_file` and the agents' `env` set, which can move a preset's state or a cache.
    variables: BTreeMap<String, String>,
}

/// Whose command is confined.
#[derive(Clone, Debug)]
pub enum Purpose {
    /// The agent, a check, a hook, or any other command of the job.
    Job,
    /// loopctl's own git, which has to see the work folder as it is, may restore any file in it,
    /// and writes to these folders of loopctl's.
    Git(Vec<PathBuf>),
}

impl Confinement {
    /// `None` for a job that has no sandbox.
    pub fn of(job: &Job, state: &Path, ledger: Option<&Path>) -> Option<Self> {
        let mut confinement = Self { section: job.sandbox.clone()?, ..Self::by_default(&job.settings, state, ledger) };
        confinement.protect = job.protect.iter().map(ToString::to_string).collect();
        confinement.shown_to_agent.push(job.settings.notes.clone());
        confinement.shown_to_agent.extend(job.tasks.iter().map(|tasks| tasks.plan.clone()));
        let mut variables = job.environment.clone();
        for (_, agent) in job.agents() {
            if let Runner::Preset { cli, .. } = &agent.runner {
                confinement.presets.push(cli.to_string());
            }
            if let Some(Prompt::File(file)) = &agent.prompt {
                confinement.shown_to_agent.push(file.clone());
            }
            let expanded = agent.env.iter().filter_map(|(name, value)| Some((name, job.secrets.expand(value).ok()?)));
            variables.extend(expanded.map(|(name, value)| (name.clone(), value)));
        }
        // A confinement is written to a file for git's hooks, so it must hold no secret.
        variables.retain(|name, _| defaults::names_a_path(name));
        Some(Self { variables, ..confinement })
    }

    /// The defaults alone, for a command that has the ledger's record of a job but not its file.
    pub fn by_default(settings: &Settings, state: &Path, ledger: Option<&Path>) -> Self {
        Self {
            section: Sandbox::default(),
            workdir: settings.workdir.clone(),
            checkout: repository::top_around(&settings.workdir).map(Path::to_owned),
            state: state.to_owned(),
            ledger: ledger.map(Path::to_owned),
            definition: settings.file.iter().chain(&settings.env_file).cloned().collect(),
            protect: Vec::new(),
            shown_to_agent: Vec::new(),
            presets: Vec::new(),
            variables: BTreeMap::new(),
        }
    }

    /// What the job itself asks to have hidden.
    pub fn hidden(&self) -> &[PathBuf] {
        &self.section.hide
    }

    fn variable(&self, name: &str) -> Option<String> {
        self.variables.get(name).cloned().or_else(|| std::env::var(name).ok()).filter(|value| !value.is_empty())
    }

    fn path_entries(&self) -> Vec<PathBuf> {
        let path = std::env::var_os("PATH").unwrap_or_else(|| "/usr/local/bin:/usr/bin:/bin".into());
        std::env::split_paths(&path).collect()
    }
}
