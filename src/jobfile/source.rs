//! Where a job's definition comes from, and noticing that it changed.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;

use super::build::build;
use super::document::Document;
use super::{JobError, config_path};
use crate::model::job::{Job, Level, Settings};

/// How the command line of a job ends when the level of its sandbox was chosen there.
const LEVEL_FLAGS: [(Level, &str); 2] = [(Level::Strict, " --sandbox"), (Level::Off, " --no-sandbox")];

pub fn flag_of(level: Option<Level>) -> &'static str {
    LEVEL_FLAGS.iter().find(|(known, _)| Some(*known) == level).map_or("", |(_, flag)| flag)
}

#[derive(Clone, Debug)]
pub struct Source {
    /// `None` for a job given by flags, which cannot change.
    file: Option<PathBuf>,
    /// The last job that loaded, and the state of its files at that time.
    loaded: Option<(Arc<Job>, u64)>,
    /// The level of the job's sandbox, whatever its file says.
    level: Option<Level>,
    /// The file is a template, and this is the job for this issue.
    issue: Option<u64>,
}

impl Source {
    /// `file` is absolute.
    pub fn file(file: PathBuf) -> Self {
        Self { file: Some(file), loaded: None, level: None, issue: None }
    }

    /// The file of a job that the ledger knows, with the sandbox that its last `run` asked for.
    pub fn as_last_run(settings: &Settings) -> Option<Self> {
        let flag = LEVEL_FLAGS.iter().find(|(_, flag)| settings.run_command.ends_with(flag));
        let issue = settings.template().and(settings.issue_number());
        Some(Self::file(settings.file.clone()?).at_level(flag.map(|(level, _)| *level)).for_issue(issue))
    }

    pub fn for_issue(self, issue: Option<u64>) -> Self {
        if issue.is_some() && self.file.is_some() { Self { issue, loaded: None, ..self } } else { self }
    }

    pub fn is_for_an_issue(&self) -> bool {
        self.issue.is_some()
    }

    pub fn at_level(self, level: Option<Level>) -> Self {
        Self { level: level.or(self.level), ..self }
    }

    /// A job that was given by flags, from the text that the ledger keeps of it.
    pub fn from_definition(text: String, settings: &Settings) -> Result<Self, JobError> {
        Self::fixed(text, &settings.workdir, settings.run_command.clone())
    }

    /// A job that a command has put together. A key whose value is null counts as absent.
    pub fn from_json(mut definition: Value, workdir: &Path, run_command: String) -> Result<Self, JobError> {
        drop_nulls(&mut definition);
        let refuse = |error: serde_json::Error| JobError { file: None, line: None, message: error.to_string() };
        let table: toml::Table = serde_json::from_value(definition).map_err(refuse)?;
        Self::fixed(table.to_string(), workdir, run_command)
    }

    /// A job file that has not been written yet.
    pub fn unwritten(file: &Path, text: String) -> Result<Job, JobError> {
        build(&Document { file: Some(file.to_owned()), text }, file.parent().unwrap_or(file), None)
    }

    fn fixed(text: String, workdir: &Path, run_command: String) -> Result<Self, JobError> {
        let mut job = build(&Document { file: None, text }, workdir, None)?;
        job.settings.run_command = run_command;
        Ok(Self { file: None, loaded: Some((Arc::new(job), 0)), level: None, issue: None })
    }

    pub fn path(&self) -> Option<&Path> {
        self.file.as_deref()
    }

    /// The job as its file stands now. It is parsed again only if one of its files has changed.
    pub fn load(&mut self) -> Result<Arc<Job>, JobError> {
        let Some(file) = &self.file else { return Ok(self.loaded.clone().expect("a fixed source holds its job").0) };
        let env_file = self.loaded.as_ref().and_then(|(job, _)| job.settings.env_file.clone());
        // Taken before reading, so that an edit during the read shows up next time.
        let stamp = stamp([Some(file.clone()), config_path(), env_file]);
        if let Some((job, _)) = self.loaded.as_ref().filter(|(_, loaded)| *loaded == stamp) {
            return Ok(job.clone());
        }
        if !file.exists() {
            return Err(JobError::about(file, "no such job file; `loopctl init` writes one"));
        }
        let mut job = build(&Document::read(file)?, file.parent().unwrap_or(file), self.issue)?;
        job.settings.run_command = format!("loopctl run {}", crate::model::text::shell_word(&file.to_string_lossy()));
        job.settings.sandbox = self.level.unwrap_or(job.settings.sandbox);
        job.settings.run_command.extend(self.issue.map(|number| format!(" --issue {number}")));
        job.settings.run_command += flag_of(self.level);
        Ok(self.loaded.insert((Arc::new(job), stamp)).0.clone())
    }
}

fn drop_nulls(value: &mut Value) {
    if let Value::Object(fields) = value {
        fields.retain(|_, field| !field.is_null());
        fields.values_mut().for_each(drop_nulls);
    }
}

/// Changes when any of the files does.
pub fn stamp<const N: usize>(files: [Option<PathBuf>; N]) -> u64 {
    use std::hash::BuildHasher;
    let states = files.map(|file| file?.metadata().ok().map(|it| (it.ino(), it.len(), it.ctime(), it.ctime_nsec())));
    std::hash::BuildHasherDefault::<std::hash::DefaultHasher>::default().hash_one(states)
}
