//! Trying a job's commands in a scratch checkout, to find a check that is flaky or that does not need its tests.
//!
//! It runs outside any lease and records nothing. The commands run three times: twice on the work folder as it is,
//! and once more after its folders of tests have been emptied.

use std::io;
use std::path::Path;

use super::Judge;
use crate::decide::Draft;
use crate::engine::host::confinement::guardian_for;
use crate::engine::host::work_folder::environment;
use crate::engine::host::{Engine, off_thread};
use crate::git::{Git, Repository};
use crate::jobfile;
use crate::model::job::Job;
use crate::model::judge::{Blame, Check, Condition, Verdict};
use crate::model::plan::{Board, Task};
use crate::workspace::scratch;

/// Commands that must all pass together.
struct Commands {
    /// As a warning names them.
    name: &'static str,
    conditions: Vec<Condition>,
    task: Option<Task>,
}

struct Scratch<'a> {
    /// Its job is as it would be in the scratch checkout.
    judge: Judge<'a>,
    top: &'a Path,
}

impl Engine {
    /// Gives a warning for each weakness of the job's commands, or one that says why they could not be tried.
    pub async fn try_check(&self, job: &Job, draft: &Draft) -> crate::engine::host::Result<Vec<String>> {
        let commands = commands_of(job, draft.board());
        if commands.is_empty() {
            return Ok(Vec::new());
        }
        let guardian = guardian_for(job)?;
        let judge = Judge::aside(job, draft, &guardian, &self.shutdown.cancel);
        let tried = judge.under_the_same_rules(false, self.try_in_scratch(judge, &commands)).await?;
        Ok(tried.unwrap_or_else(|error| vec![format!("the check could not be tried in a scratch checkout: {error}")]))
    }

    async fn try_in_scratch(&self, judge: Judge<'_>, commands: &[Commands]) -> io::Result<Vec<String>> {
        let job = judge.job;
        let folder = crate::engine::host::scratch::Scratch::new_in(&std::env::temp_dir())?;
        let repository = Repository::around(job.workdir());
        let original = repository.as_ref().map_or(job.workdir(), |repository| &repository.top).to_owned();
        // It keeps its name, from which some tools take the project's.
        let top = folder.path().canonicalize()?.join(original.file_name().unwrap_or("work".as_ref()));
        let workdir = top.join(job.workdir().strip_prefix(&original).unwrap_or(Path::new(""))).components().collect();
        let mut copy = Job { work_folder: Some(workdir), ..job.clone() };
        // A virtual environment that is active in the user's shell still imports the original files.
        copy.environment.insert("PYTHONDONTWRITEBYTECODE".into(), "1".into());
        if let Some(repository) = repository {
            let git = Git::new(repository, judge.guardian, judge.cancel, environment(job));
            // Few checks need git, and one that does then fails with its own words.
            _ = git.lend_history_to(&top).await;
        }
        let mut left_out = self.private_paths(&job.settings, &original);
        left_out.retain(|path| Some(path) != job.settings.env_file.as_ref());
        left_out.push(folder.path().to_owned());
        let to = top.clone();
        off_thread(move || scratch::copy(&original, &to, &left_out)).await?;
        Scratch { judge: Judge { job: &copy, ..judge }, top: &top }.run(commands).await
    }
}

/// A plan's `verify` is tried for the task that is next.
fn commands_of(job: &Job, board: &Board) -> Vec<Commands> {
    // A number that is known to be noisy would always differ between two runs.
    let conditions =
        job.stop.iter().filter(|part| part.is_a_command() && !job.watches_noise_of(part)).cloned().collect();
    let mut commands = vec![Commands { name: "the check", conditions, task: None }];
    if let Some((tasks, task)) = job.tasks.as_ref().zip(board.next()) {
        commands.push(Commands { name: "`verify`", conditions: vec![tasks.verify.clone()], task: Some(task.clone()) });
    }
    commands.retain(|commands| !commands.conditions.is_empty());
    commands
}

impl Scratch<'_> {
    async fn run(&self, all: &[Commands]) -> io::Result<Vec<String>> {
        let mut warnings = Vec::new();
        let mut working = Vec::new();
        for commands in all {
            let name = commands.name;
            let first = self.measure(commands).await;
            if first.verdict == Verdict::Error {
                warnings
                    .push(format!("{name} could not be tried in a scratch checkout, where it found {}", first.found));
                continue;
            }
            let second = self.measure(commands).await;
            if (first.verdict, first.value, first.tests) != (second.verdict, second.value, second.tests) {
                warnings.push(format!(
                    "{name} differs between two runs on one tree, so a flaky pass could end the job: \
                     it found \"{}\", and then \"{}\"",
                    first.found, second.found
                ));
            }
            working.push(commands);
        }
        let emptied = self.empty_test_folders()?.join(" and ");
        if emptied.is_empty() {
            return Ok(warnings);
        }
        for commands in working {
            if self.measure(commands).await.verdict == Verdict::Met {
                warnings.push(format!(
                    "{} passes with {emptied} emptied, so it does not notice deleted tests; see that `protect` covers them",
                    commands.name
                ));
            }
        }
        Ok(warnings)
    }

    async fn measure(&self, commands: &Commands) -> Check {
        self.judge.once(&commands.conditions, commands.task.as_ref(), Blame::Nobody).await.check
    }

    fn empty_test_folders(&self) -> io::Result<Vec<String>> {
        let mut emptied = Vec::new();
        for name in jobfile::test_folders(self.judge.job.workdir()) {
            if scratch::empty(self.top, &self.judge.job.workdir().join(&name))? {
                emptied.push(format!("{name}/"));
            }
        }
        Ok(emptied)
    }
}
