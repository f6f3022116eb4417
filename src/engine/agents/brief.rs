//! Gathering what the next attempt is told.

use std::time::Duration;

use crate::decide::{self, Assignment, Draft};
use crate::engine::host::confinement::guardian_for;
use crate::engine::host::work_folder::environment;
use crate::engine::host::{Error, Result, now, off_thread};
use crate::git::{Git, Place, Repository, WorkFolder};
use crate::model::agents::{Agent, Prompt};
use crate::model::command::{CommandLine, Ending};
use crate::model::job::Job;
use crate::model::secrets::redact;
use crate::model::standing::Event;
use crate::model::text;
use crate::process::{Cancel, Guardian, Launch};
use crate::prompt::{self, Briefing};
use crate::workspace::notes;

const INPUT_TIMEOUT: Duration = Duration::from_secs(300);
const INPUT_BYTES: usize = 16 * 1024;
const LARGEST_PROMPT_MIB: u64 = 4;

/// All that the next attempt is told, except for the state of git, which its caller has read anyway.
pub struct Brief {
    own_prompt: String,
    pub briefing: Briefing,
    /// What had to be left out.
    pub cuts: Vec<String>,
}

impl Brief {
    pub fn compose(&self, draft: &Draft) -> String {
        prompt::compose(&self.own_prompt, draft, &self.briefing)
    }
}

pub fn agent_for<'a>(job: &'a Job, assignment: &Assignment) -> &'a Agent {
    job.agent_in(assignment.seat).unwrap_or(&job.agent)
}

/// The prompt that the next attempt would get.
pub async fn preview_prompt(job: &Job, draft: &Draft, events: &[(u64, Event)]) -> Result<String> {
    let (guardian, cancel) = (guardian_for(job)?, Cancel::default());
    let assignment = decide::assignment(draft, now());
    let mut brief = gather(job, draft, &assignment, events, &guardian, &cancel).await.map_err(Error::Refused)?;
    if brief.briefing.notes.is_some()
        && let Some(repository) = Repository::around(job.workdir())
    {
        let git = Git::new(repository, &guardian, &cancel, environment(job));
        // Nothing is written, so it needs no folder for state.
        let folder = WorkFolder::new(git, &job.name, Place::Checkout, job.workdir(), "".as_ref());
        if let Ok(status) = folder.status().await {
            brief.briefing.git = folder.summary(&status).await.ok();
        }
    }
    Ok(brief.compose(draft))
}

/// The error says why no attempt can be made.
pub async fn gather(
    job: &Job,
    draft: &Draft,
    assignment: &Assignment,
    events: &[(u64, Event)],
    guardian: &Guardian,
    cancel: &Cancel,
) -> std::result::Result<Brief, String> {
    let agent = agent_for(job, assignment);
    let events = prompt::fold(events, draft.record().inbox.dropped);
    let left_over = (events.left_over > 0)
        .then(|| format!("{} did not fit the prompt, and wait for the next", text::count(events.left_over, "event")));
    let mut cuts = Vec::from_iter(left_over);
    let task = assignment.subject.task().and_then(|id| draft.board().get(id));
    let too_long = task.filter(|task| task.spec.as_ref().is_some_and(|spec| spec.len() > prompt::SPEC_BYTES));
    cuts.extend(too_long.map(|task| format!("cut the text of task {} at 128 KiB; the prompt says so", task.id)));
    let protected = job.protect.iter().map(ToString::to_string).collect();
    let mut briefing =
        Briefing { protected, lane: job.lane, subject: assignment.subject.clone(), events, ..Briefing::default() };
    if let Some(command) = &agent.input {
        let printed = run_input(job, command, guardian, cancel).await?;
        cuts.extend(
            (printed.len() > INPUT_BYTES)
                .then(|| format!("cut the output of `input` from {} bytes to 16 KiB", printed.len())),
        );
        briefing.input = Some(text::head(&printed, INPUT_BYTES));
    }
    if agent.prompt.is_some() {
        let (recent, left_out) = notes::recent(&job.workdir().join(&job.settings.notes));
        let file = job.settings.notes.display().to_string();
        cuts.extend((left_out > 0).then(|| format!("cut the oldest {left_out} bytes of {file} from the prompt")));
        briefing.notes = Some((file, redact(&recent).into()));
    }
    Ok(Brief { own_prompt: own_prompt(agent).await?, briefing, cuts })
}

pub async fn own_prompt(agent: &Agent) -> std::result::Result<String, String> {
    match agent.prompt.clone() {
        None => Ok(String::new()),
        Some(Prompt::Text(text)) => Ok(text),
        Some(Prompt::File(file)) => off_thread(move || read_prompt(&file)).await,
    }
}

fn read_prompt(file: &std::path::Path) -> std::result::Result<String, String> {
    let unusable =
        |cause: &dyn std::fmt::Display| format!("the prompt file {} cannot be used: {cause}", file.display());
    let text = crate::files::read_text(file, LARGEST_PROMPT_MIB).map_err(|error| unusable(&error))?;
    let text = text::as_typed(&text);
    if text.trim().is_empty() { Err(unusable(&"it is empty")) } else { Ok(text) }
}

async fn run_input(
    job: &Job,
    command: &CommandLine,
    guardian: &Guardian,
    cancel: &Cancel,
) -> std::result::Result<String, String> {
    let launch = Launch::new(command.argv(), environment(job), job.workdir());
    let captured = guardian.capture(launch, INPUT_TIMEOUT, cancel).await;
    match captured.ending {
        Ending::Exited(0) => Ok(redact(captured.stdout.trim()).into()),
        _ => Err(format!("`input` failed: {}", captured.describe())),
    }
}
