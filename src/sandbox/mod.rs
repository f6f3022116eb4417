//! Works out what a sandboxed command may see and write, and has Landlock or bubblewrap enforce it.
//!
//! A [`Confinement`] holds what is fixed for a job. Its table of paths is worked out anew for each command, from the
//! folder that it starts in, so a worktree and a fresh checkout need no rules of their own. Both levels use that table.
//!
//! Nothing that the agent can write is trusted while the table is worked out. A symbolic link or a `.git` that it has
//! made must not give the next command access to anything more.

mod bubblewrap;
mod defaults;
mod hooks;
mod landlock;
mod layout;
mod overview;
mod protected;
mod refusals;
mod repository;
mod sweep;
mod table;

use std::collections::BTreeMap;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use bubblewrap::is_available;
pub use hooks::{HOOK_FLAG, run_hook};
pub use landlock::{has_landlock, restrict};
pub use overview::Overview;
pub use refusals::Refusals;

use crate::model::agents::{Prompt, Runner};
use crate::model::job::{Job, Level, Sandbox, Settings};

/// The name of the folder, among a job's state, that has a copy of the user's hooks.
pub const PINNED_HOOKS: &str = "hooks";

/// The keys are hidden, so a commit that git tried to sign would fail, and upkeep would write to all of the repository.
const GIT_SETTINGS: (&str, &str) =
    ("GIT_CONFIG_PARAMETERS", "'commit.gpgsign=false' 'tag.gpgsign=false' 'gc.auto=0' 'maintenance.auto=false'");

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Confinement {
    level: Level,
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
    /// What `env_file` and the agents' `env` set, which can move a preset's state or a cache, or choose a model's login.
    variables: BTreeMap<String, String>,
}

/// Whose command is confined.
#[derive(Clone, Debug)]
pub enum Purpose {
    /// The agent, a check, or any other command of the job.
    Job,
    /// A hook of the user's, which may use the stash, as lint-staged does.
    Hook,
    /// loopctl's own git, which has to see the work folder as it is, may restore any file in it,
    /// and writes to these folders of loopctl's.
    Git(Vec<PathBuf>),
}

/// What one command is started under.
pub struct Enclosure {
    pub walls: Walls,
    /// Added to its environment, and taken out of it.
    pub env: Vec<(String, String)>,
    pub withheld: Vec<String>,
}

pub enum Walls {
    Landlock(OwnedFd),
    /// Bubblewrap and its options, to be followed by the command.
    Bubblewrap(Vec<String>),
}

impl Confinement {
    /// `None` for a job that has no sandbox.
    pub fn of(job: &Job, state: &Path, ledger: Option<&Path>) -> Option<Self> {
        if !job.settings.is_sandboxed() {
            return None;
        }
        let mut confinement = Self { section: job.sandbox.clone(), ..Self::by_default(&job.settings, state, ledger) };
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
        variables.retain(|name, _| defaults::is_known(name));
        Some(Self { variables, ..confinement })
    }

    /// The defaults alone, for a command that has the ledger's record of a job but not its file.
    pub fn by_default(settings: &Settings, state: &Path, ledger: Option<&Path>) -> Self {
        Self {
            level: settings.sandbox,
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

    /// Only then is loopctl's own git confined too, and is a path inside a writable one hidden or read-only.
    pub fn is_strict(&self) -> bool {
        self.level == Level::Strict
    }

    /// What the job itself asks to have hidden, where that holds also in its work folder.
    pub fn hidden(&self) -> &[PathBuf] {
        if self.is_strict() { &self.section.hide } else { &[] }
    }

    /// For a command that is to run in `folder`. This reads and makes files.
    pub fn enclose(&self, folder: &Path, argv: &[String], purpose: &Purpose) -> std::io::Result<Enclosure> {
        let place = self.place_of(folder);
        self.prepare(&place);
        self.sweep(folder);
        let table = self.table(&place, argv, purpose);
        let (walls, temporary) = match self.is_strict() {
            true => (
                Walls::Bubblewrap(self.bubblewrap(&table, folder).map_err(std::io::Error::other)?),
                Some(("TMPDIR", "/tmp")),
            ),
            false => (Walls::Landlock(landlock::ruleset_of(&table)?), None),
        };
        let env =
            temporary.into_iter().chain([GIT_SETTINGS]).map(|(name, value)| (name.into(), value.into())).collect();
        // Landlock cannot hide a socket, so the way to it is left out.
        let is_opened = |path: &str| self.expand(path).is_some_and(|path| self.section.write.contains(&path));
        let has_ssh = is_opened("~/.ssh") || is_opened("$SSH_AUTH_SOCK");
        Ok(Enclosure { walls, env, withheld: Vec::from_iter((!has_ssh).then(|| "SSH_AUTH_SOCK".into())) })
    }

    /// Whether a command of the job that starts in `folder` can write to any of these, for each list.
    pub fn lets_write<const N: usize>(&self, folder: &Path, lists: [&[PathBuf]; N]) -> [bool; N] {
        let table = self.table(&self.place_of(folder), &[], &Purpose::Job);
        lists.map(|paths| paths.iter().any(|path| table.is_writable(&path.canonicalize().unwrap_or(path.clone()))))
    }

    fn variable(&self, name: &str) -> Option<String> {
        self.variables.get(name).cloned().or_else(|| std::env::var(name).ok()).filter(|value| !value.is_empty())
    }

    fn path_entries(&self) -> Vec<PathBuf> {
        let path = std::env::var_os("PATH").unwrap_or_else(|| "/usr/local/bin:/usr/bin:/bin".into());
        std::env::split_paths(&path).collect()
    }
}
