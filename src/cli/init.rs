//! `loopctl init`

use std::io::{IsTerminal, Write};
use std::path::{Path, PathBuf};

use super::exit::{Failure, Outcome, SUCCESS};
use super::show;
use crate::jobfile::{DEFAULT_FILE, Starter};

#[derive(clap::Args)]
pub struct Args {
    /// The project's folder [default: this one]
    folder: Option<PathBuf>,
    /// What the agent is asked to do
    #[arg(short, long, value_name = "TEXT")]
    prompt: Option<String>,
    /// The job is done when this command exits 0 [default: the project's tests]
    #[arg(long, value_name = "COMMAND")]
    until: Option<String>,
    /// The agent: claude, codex, gemini, opencode, cursor, ollama, aider, amp, copilot or qwen
    #[arg(long)]
    cli: Option<String>,
    /// The agent's model
    #[arg(long)]
    model: Option<String>,
    /// The job's name [default: the folder's]
    #[arg(long)]
    name: Option<String>,
    /// The most attempts in a round
    #[arg(long, value_name = "N")]
    max_iterations: Option<u32>,
    /// The most US dollars in a round
    #[arg(long, value_name = "USD")]
    max_cost: Option<f64>,
    /// Set up two jobs: one writes a plan from this spec, the other carries it out
    #[arg(long, value_name = "FILE", conflicts_with = "prompt")]
    spec: Option<String>,
    /// Ask nothing, even in a terminal
    #[arg(short, long)]
    yes: bool,
}

pub fn execute(args: Args) -> Outcome {
    let folder = crate::jobfile::absolute(args.folder.as_deref().unwrap_or(Path::new(".")));
    if folder.join(DEFAULT_FILE).exists() {
        return Err(Failure::usage(format!(
            "{DEFAULT_FILE} already exists, and init overwrites nothing; edit it, or move it away"
        )));
    }
    let mut starter = Starter::suggest(&folder);
    let asks = !args.yes && std::io::stdin().is_terminal();
    let answer = |given: Option<String>, question: &str, suggested: Option<String>| match given {
        None if asks => ask(question, suggested),
        given => Ok(given.or(suggested)),
    };
    starter.spec = args.spec;
    if starter.spec.is_none() {
        starter.prompt = answer(args.prompt, "What should the agent do?", starter.prompt)?;
    }
    starter.until =
        answer(args.until, "Which command exits 0 when the work is good?", starter.suggest_a_check(&folder))?;
    starter.cli = answer(args.cli, "Which agent CLI?", starter.cli)?;
    (starter.model, starter.name) = (args.model, args.name);
    (starter.max_iterations, starter.max_cost) = (args.max_iterations, args.max_cost);
    for (file, written) in starter.write(&folder)? {
        show::line(if written { format!("Wrote {file}.") } else { format!("Kept the {file} that was there.") });
    }
    show::line(match starter.spec {
        Some(_) => {
            "Read them, then: `loopctl run plan.toml` writes PLAN.md, and `loopctl run` carries it out once you approve it."
        }
        None => "Read them, then: `loopctl check` measures, `loopctl prove` makes one attempt, `loopctl run` loops.",
    });
    Ok(SUCCESS)
}

fn ask(question: &str, suggested: Option<String>) -> std::io::Result<Option<String>> {
    let offer = suggested.as_ref().map(|suggested| format!(" [{suggested}]")).unwrap_or_default();
    write!(std::io::stderr(), "{question}{offer} ")?;
    let typed = std::io::stdin().lines().next().transpose()?.unwrap_or_default();
    Ok(Some(typed.trim().to_owned()).filter(|typed| !typed.is_empty()).or(suggested))
}
