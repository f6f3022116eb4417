//! All of a job's agents: `[agent]`, `[escalate]`, `[review]` and their fallbacks, each held to the job's budgets.

use super::agent::AgentSection;
use super::error::{Mistake, ensure};
use super::variables::Variables;
use crate::model::agents::{Agent, Billing, Cli, Prompt, Role, Runner, Seat};
use crate::model::budget::Limits;
use crate::model::job::Settings;

const MOST_FALLBACKS: usize = 16;

pub(super) struct Lineup<'a> {
    pub settings: &'a mut Settings,
    pub variables: &'a mut Variables,
    pub has_tasks: bool,
    /// The job's work is checked in git, so doubts may arise.
    pub may_be_doubted: bool,
    /// What `[agent]` says of its CLI, and then what the user's defaults say.
    pub billing: Vec<(Cli, Billing)>,
}

impl Lineup<'_> {
    /// The job's usual agent, and the others.
    pub fn agents(
        &mut self,
        mut usual: AgentSection,
        escalation: Option<AgentSection>,
        review: Option<AgentSection>,
    ) -> Result<(Agent, Vec<(Seat, Agent)>), Mistake> {
        let fallbacks = usual.fallback.take().unwrap_or_default().0;
        let agent = self.agent(usual.clone(), "agent", Role::Work)?;
        let is_capped = self.settings.limits.max_account_cost_per_day.is_some();
        let no_account = "a plain command has no account of its own to cap; name one with `account` under [agent]";
        ensure(!is_capped || agent.account.is_some(), "limits.max_account_cost_per_day", no_account)?;
        let mut others = self.fallbacks(fallbacks.clone(), &usual, "agent", Seat::Worker)?;
        if let Some(mut section) = escalation {
            section.inherit(&usual);
            others.push((Seat::Escalation, self.agent(section, "escalate", Role::Work)?));
        }
        if let Some(mut section) = review {
            let review = section.take_review_settings(self.has_tasks).map_err(|mistake| mistake.within("review"))?;
            self.settings.review = Some(review);
            let fallbacks = section.fallback.take().unwrap_or_default().0;
            others.push((Seat::Reviewer(0), self.agent(section.clone(), "review", Role::Review)?));
            others.extend(self.fallbacks(fallbacks, &section, "review", Seat::Reviewer)?);
        } else if usual.is_a_preset() && self.may_be_doubted {
            let own = usual.as_a_reviewer();
            others.push((Seat::Reviewer(0), self.agent(own.clone(), "agent", Role::Review)?));
            let presets = fallbacks.iter().filter(|it| it.is_a_preset()).map(AgentSection::as_a_reviewer).collect();
            others.extend(self.fallbacks(presets, &own, "agent", Seat::Reviewer)?);
        }
        Ok((agent, others))
    }

    fn fallbacks(
        &mut self,
        sections: Vec<AgentSection>,
        base: &AgentSection,
        key: &str,
        seat: fn(u32) -> Seat,
    ) -> Result<Vec<(Seat, Agent)>, Mistake> {
        let key = format!("{key}.fallback");
        ensure(sections.len() <= MOST_FALLBACKS, &key, format!("there can be {MOST_FALLBACKS} fallbacks at most"))?;
        let fallback = |(mut section, index): (AgentSection, u32)| {
            section.inherit(base);
            let seat = seat(index + 1);
            Ok((seat, self.agent(section, &format!("{key}.{index}"), seat.role())?))
        };
        sections.into_iter().zip(0..).map(fallback).collect()
    }

    fn agent(&mut self, mut section: AgentSection, key: &str, role: Role) -> Result<Agent, Mistake> {
        section.inherit_billing(&self.billing);
        let mut agent = section.agent(&self.settings.workdir, self.variables).map_err(|it| it.within(key))?;
        // loopctl tells a reviewer, and an agent with a task, what to do, so they need no prompt of the user's.
        if self.has_tasks || role == Role::Review {
            agent.prompt.get_or_insert(Prompt::Text(String::new()));
        }
        let header = match key.rsplit_once('.') {
            Some((list, _)) => format!("[[{list}]]"),
            None => format!("[{key}]"),
        };
        let has_work = agent.prompt.is_some() || matches!(agent.runner, Runner::Command(_));
        ensure(has_work, key, format!("{header} needs `prompt` or `prompt_file` for its CLI, or a `command` to run"))?;
        ensure_budget_is_enforceable(&agent, &self.settings.limits, &header)?;
        Ok(agent)
    }
}

fn ensure_budget_is_enforceable(agent: &Agent, limits: &Limits, header: &str) -> Result<(), Mistake> {
    let is_silent = matches!(agent.runner, Runner::Preset { cli, .. } if !cli.reports_tokens());
    let key = match limits {
        Limits { max_tokens: Some(_), .. } if is_silent => "limits.max_tokens",
        Limits { max_cost: Some(_), .. } => "limits.max_cost",
        Limits { max_cost_per_day: Some(_), .. } => "limits.max_cost_per_day",
        // A command that names an account may state its own cost. If it does not, the job is blocked for that.
        _ if matches!(agent.runner, Runner::Command(_)) => return Ok(()),
        _ => "limits.max_account_cost_per_day",
    };
    let limits_cost = limits.limits_cost_on(agent.account.as_deref());
    let no_usage = format!("a budget cannot hold, since {} reports no usage; limit iterations instead", agent.kind());
    ensure(!is_silent || !(limits_cost || limits.max_tokens.is_some()), key, no_usage)?;
    let message = format!(
        "a cost limit cannot hold, since {} reports no cost; add prices = {{ input = 3, output = 15 }} \
         (US dollars for a million tokens) to {header} in the job file or in your config.toml, \
         or limit iterations instead",
        agent.kind()
    );
    ensure(!limits_cost || agent.has_known_cost(), key, message)
}
