//! `loopctl interview`

mod agent;
mod terminal;

use std::path::{Path, PathBuf};

use self::agent::Interviewer;
use self::terminal::Terminal;

use super::context::Global;
use super::exit::{self, Failure, Outcome, SUCCESS};
use super::show;
use crate::engine;
use crate::interview::{self, Criterion, Interview, Need, Request, Rewrite};
use crate::jobfile::{self, DEFAULT_FILE, Source, Starter};
use crate::model::judge::Verdict;
use crate::model::record::State;
use crate::model::text::{as_typed, count, plain, shell_word};

/// The rewrite comes back as one message, of which 64 KiB are kept.
const LARGEST_SPEC_KIB: usize = 32;

#[derive(clap::Args)]
pub struct Args {
    /// A Markdown file that says what you want; one sentence is enough
    spec: PathBuf,
    /// The agent: claude (default), codex, gemini, opencode, cursor, ollama, aider, amp, copilot or qwen
    #[arg(long)]
    cli: Option<String>,
    /// The agent's model
    #[arg(long)]
    model: Option<String>,
    /// The most rounds of questions
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u32).range(0..=20))]
    rounds: u32,
    /// The most US dollars [default: 5, where the agent reports its cost]
    #[arg(long, value_name = "USD")]
    max_cost: Option<f64>,
    /// Ask nothing: take every recommendation, write the spec, run its commands and write the job file
    #[arg(short, long)]
    yes: bool,
}

/// Why an interview was left before its end.
enum Interruption {
    /// The person has pressed Ctrl-C or turned the rewrite down, or their input has ended.
    Paused,
    Failed(Failure),
}

impl<E: Into<Failure>> From<E> for Interruption {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

struct Dialogue<'a> {
    args: &'a Args,
    folder: &'a Path,
    agent: Interviewer<'a>,
    terminal: Terminal,
    interview: Interview,
}

pub async fn execute(args: Args, global: &Global) -> Outcome {
    read_spec(&args.spec)?;
    crate::telemetry::log_only_warnings();
    let folder = std::env::current_dir()?;
    let agent = Interviewer::open(&args, &folder, global).await?;
    let answers = agent.folder().join("interview.json");
    let unreadable =
        |error| Failure::trouble(format!("{} cannot be read: {error}; delete it to start again", answers.display()));
    let interview = Interview::load(&answers).map_err(unreadable)?;
    let terminal = Terminal::new(args.yes, agent.cancel());
    let mut sitting = Dialogue { args: &args, folder: &folder, agent, terminal, interview };
    let again = format!("`loopctl interview {}` goes on from here", shell_word(&args.spec.to_string_lossy()));
    match sitting.conduct(&answers).await {
        Ok(()) => {
            std::fs::rename(&answers, answers.with_extension("ended.json"))?;
            show::line(sitting.agent.close().await?);
            Ok(SUCCESS)
        }
        Err(Interruption::Paused) => {
            show::line(format!("\nYour answers are saved, and {again}."));
            Ok(sitting.agent.signalled().unwrap_or(exit::of_state(State::Paused)))
        }
        Err(Interruption::Failed(failure)) => {
            Err(Failure { message: format!("{}. Your answers are saved, and {again}", failure.message), ..failure })
        }
    }
}

fn read_spec(file: &Path) -> Result<String, Failure> {
    let unusable =
        |cause: &dyn std::fmt::Display| Failure::usage(format!("{} cannot be used: {cause}", file.display()));
    match crate::files::read_text(file, 1) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
            Err(unusable(&"it does not exist; write your idea there first"))
        }
        Err(error) => Err(unusable(&error)),
        Ok(text) if as_typed(&text).trim().is_empty() => Err(unusable(&"it is empty; write your idea there first")),
        Ok(text) if text.len() > LARGEST_SPEC_KIB * 1024 => Err(unusable(&format!(
            "it is larger than the limit of {LARGEST_SPEC_KIB} KiB; interview one part at a time"
        ))),
        Ok(text) => Ok(text),
    }
}

impl Dialogue<'_> {
    async fn conduct(&mut self, answers: &Path) -> Result<(), Interruption> {
        loop {
            let spec = as_typed(&read_spec(&self.args.spec)?);
            match self.interview.next(&spec, self.args.rounds as usize) {
                Need::Agent(request) => self.consult(request, &spec).await?,
                Need::Answer(place) => {
                    let number = self.interview.rounds.len();
                    let round = &mut self.interview.rounds[number - 1];
                    let title = format!("Round {number}, question {} of {}", place + 1, round.len());
                    round[place].answer = Some(self.terminal.ask(&title, &round[place]).await?);
                }
                Need::Approval(rewrite) => self.offer(&rewrite).await?,
                Need::Trial(criteria) => return self.try_commands(&criteria).await,
            }
            self.interview.save(answers)?;
        }
    }

    async fn consult(&mut self, request: Request, spec: &str) -> Result<(), Interruption> {
        show::line(match request {
            Request::Questions => "\nThe agent reads the spec and the repository…",
            Request::Rewrite => "\nThe agent rewrites the spec…",
        });
        let reply = self.agent.ask(&self.interview.prompt(request, spec, None)).await?;
        let Err(fault) = self.interview.take_reply(request, &reply, spec) else { return Ok(()) };
        show::line(format!("Its reply could not be used, since {}. It is asked once more…", plain(&fault)));
        let reply = self.agent.ask(&self.interview.prompt(request, spec, Some(&fault))).await?;
        let twice =
            |fault| format!("the second reply could not be used either, since {fault}; {}", self.agent.see_logs());
        Ok(self.interview.take_reply(request, &reply, spec).map_err(twice).map_err(Failure::trouble)?)
    }

    async fn offer(&mut self, rewrite: &Rewrite) -> Result<(), Interruption> {
        let name = self.args.spec.to_string_lossy();
        show::line("");
        super::diff::print_coloured(&interview::diff(&name, &rewrite.of, &rewrite.text));
        if !self.terminal.confirm(&format!("Write this to {name}?")).await? {
            let objection = self.terminal.read("What should change? Enter alone stops here.").await?;
            if objection.trim().is_empty() {
                return Err(Interruption::Paused);
            }
            self.interview.objections.push(objection.trim().to_owned());
            self.interview.rewrite = None;
            return Ok(());
        }
        let old_file = read_spec(&self.args.spec)?;
        if as_typed(&old_file) != rewrite.of {
            show::line(format!("{name} has been edited meanwhile, so it was not written."));
            return Ok(());
        }
        let backup = self.agent.folder().join(format!("spec-{}.md", crate::model::text::digest(&old_file)));
        crate::files::replace(&backup, old_file.as_bytes())?;
        crate::files::replace(&self.args.spec, interview::in_style_of(&old_file, &rewrite.text).as_bytes())?;
        show::line(format!("Wrote {name}. Its old text is in {}.", backup.display()));
        Ok(())
    }

    async fn try_commands(&mut self, criteria: &[Criterion]) -> Result<(), Interruption> {
        show::line("\nThe acceptance commands should all fail today:");
        criteria.iter().for_each(|it| show::line(format!("  {}", it.command)));
        if !self.terminal.confirm("The agent wrote them. Run them now, in this folder?").await? {
            show::line("They were not run, and no job file was written. `loopctl init` writes one.");
            return Ok(());
        }
        let starter = Starter { cli: self.args.cli.clone(), model: self.args.model.clone(), ..Starter::default() };
        let commands: Vec<_> = criteria.iter().map(|it| it.command.as_str()).collect();
        let job_text = |is_broken| starter.text_for_criteria(self.folder, &self.args.spec, &commands, is_broken);
        let job = Source::unwritten(&self.folder.join(DEFAULT_FILE), job_text(false))?;
        let checks = engine::measure_each_part(&job, &self.agent.cancel()).await?;
        if self.agent.signalled().is_some() {
            return Err(Interruption::Paused);
        }
        let row = |(criterion, check): (&Criterion, &crate::model::judge::Check)| {
            let result = match check.verdict {
                Verdict::Unmet => "fails today",
                Verdict::Met => "passes already",
                Verdict::Error => "cannot run today",
            };
            vec![format!("  {result}"), format!("{} ({})", criterion.criterion, check.found)]
        };
        show::table(&[], criteria.iter().zip(&checks).map(row));
        let with = |verdict| checks.iter().filter(|check| check.verdict == verdict).count();
        match with(Verdict::Met) {
            0 => {}
            passing if passing == checks.len() => {
                show::line("They all pass already, so a job would be done before any work. No job file was written.");
                return Ok(());
            }
            passing => show::line(format!(
                "{} will guard what works today, and cannot show new work.",
                count(passing, "command")
            )),
        }
        self.offer_job_file(&job_text(with(Verdict::Error) > 0)).await
    }

    async fn offer_job_file(&mut self, text: &str) -> Result<(), Interruption> {
        show::line(format!("\n{}", plain(text)));
        let file = self.folder.join(DEFAULT_FILE);
        if file.symlink_metadata().is_ok() {
            show::line(format!(
                "{DEFAULT_FILE} exists, and was left alone, so a run would be done by its old check, whatever the spec says now. \
                 Copy [stop] from above into it, or delete it and repeat this command."
            ));
        } else if self.terminal.confirm(&format!("Write this to {DEFAULT_FILE}?")).await? {
            std::io::Write::write_all(&mut std::fs::File::create_new(&file)?, text.as_bytes())?;
            let commit =
                if jobfile::git_top(self.folder).is_some() { "Commit what the work should start from. " } else { "" };
            show::line(format!("Wrote {DEFAULT_FILE}. {commit}`loopctl run --detach` starts the job."));
        }
        Ok(())
    }
}
