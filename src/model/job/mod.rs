//! A job as its file defines it.

mod sandbox;
mod settings;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub use sandbox::*;
pub use settings::*;

use crate::model::agents::{Agent, Runner, Seat};
use crate::model::command::CommandLine;
use crate::model::judge::Condition;
use crate::model::record::LaneId;
use crate::model::secrets::{Secrets, Template};
use crate::model::standing::{Gate, Trigger};

#[derive(Clone, Debug)]
pub struct Job {
    pub name: String,
    pub settings: Settings,
    /// The definition as the ledger keeps it, with no password in it.
    pub text: String,
    /// Every part must hold.
    pub stop: Vec<Condition>,
    pub protect: Vec<crate::model::pattern::Pattern>,
    pub agent: Agent,
    /// The escalation, the reviewer and all fallbacks.
    pub other_agents: Vec<(Seat, Agent)>,
    pub tasks: Option<Tasks>,
    pub hidden_check: Option<HiddenCheck>,
    pub setup: Option<CommandLine>,
    pub commit_message: Option<String>,
    pub prepare: Option<CommandLine>,
    pub gate: Option<Gate>,
    pub triggers: Vec<Trigger>,
    /// Where the work happens, when that is a worktree and not `settings.workdir`.
    pub work_folder: Option<PathBuf>,
    /// The lane whose folder that is.
    pub lane: LaneId,
    pub heartbeat: Option<Template>,
    pub sandbox: Sandbox,
    /// What `env_file` adds to the environment of agents and checks.
    pub environment: BTreeMap<String, String>,
    pub secrets: Secrets,
    /// The settings that the user's config file supplied, such as `limits.max_cost`.
    pub from_config: Vec<String>,
    /// The keys that the definition itself sets, to the depth of a section.
    pub stated: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Tasks {
    /// Relative to the workdir.
    pub plan: PathBuf,
    pub verify: Condition,
}

/// A check of the finished job whose output the agent never sees.
#[derive(Clone, Debug)]
pub struct HiddenCheck {
    pub condition: Condition,
    /// A folder whose files are copied over the fresh checkout first.
    pub files: Option<PathBuf>,
}

impl Job {
    /// A job with nothing to measure, and nothing optional.
    pub fn new(name: String, settings: Settings, agent: Agent) -> Self {
        Self {
            name,
            settings,
            text: String::new(),
            stop: Vec::new(),
            protect: Vec::new(),
            agent,
            other_agents: Vec::new(),
            tasks: None,
            hidden_check: None,
            setup: None,
            commit_message: None,
            prepare: None,
            gate: None,
            triggers: Vec::new(),
            work_folder: None,
            lane: LaneId::Own,
            heartbeat: None,
            sandbox: Sandbox::default(),
            environment: BTreeMap::new(),
            secrets: Secrets::default(),
            from_config: Vec::new(),
            stated: Vec::new(),
        }
    }

    /// As much of a job as the ledger knows, which is enough for steps that only run git. It has no agent to start.
    pub fn without_its_file(name: &str, settings: &Settings) -> Self {
        Self::new(name.to_owned(), settings.clone(), Agent::new(Runner::Command(CommandLine::Shell("false".into()))))
    }

    /// In the order in which the job turns to them.
    pub fn agents(&self) -> impl Iterator<Item = (Seat, &Agent)> {
        let others = self.other_agents.iter().map(|(seat, agent)| (*seat, agent));
        let escalation = others.clone().filter(|(seat, _)| *seat == Seat::Escalation);
        escalation.chain([(Seat::Worker(0), &self.agent)]).chain(others.filter(|(seat, _)| *seat != Seat::Escalation))
    }

    pub fn agent_in(&self, seat: Seat) -> Option<&Agent> {
        self.agents().find(|(own, _)| *own == seat).map(|(_, agent)| agent)
    }

    /// `commit_message`, filled in.
    pub fn message_for(&self, task: &str, title: &str) -> Option<String> {
        // The title comes last, since it may hold braces of its own.
        Some(
            self.commit_message
                .as_ref()?
                .replace("{job}", &self.name)
                .replace("{task}", task)
                .replace("{title}", title),
        )
    }

    pub fn workdir(&self) -> &Path {
        self.work_folder.as_ref().unwrap_or(&self.settings.workdir)
    }

    /// True for a number whose noise `check` and `prove` describe. Any other is measured once, as it may be dear.
    pub fn watches_noise_of(&self, part: &Condition) -> bool {
        part.criterion.has_a_number() && (part.value.is_some() || !self.settings.criteria.is_empty())
    }

    pub fn goal(&self) -> String {
        let tasks = self.tasks.iter().map(|tasks| format!("every task in {} verified", tasks.plan.display()));
        let goal = tasks.chain(self.stop.iter().map(Condition::goal)).collect::<Vec<_>>().join(", and ");
        if goal.is_empty() { "it is stopped".into() } else { goal }
    }
}
