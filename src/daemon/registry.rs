//! The job files under a process's paths, and what became of each.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{isolate, visit_if_due};
use crate::engine::{Engine, Error, Result, Scope, WakeRequest};
use crate::jobfile::{self, Source};
use crate::model::issue::split_job_name;
use crate::model::job::Job;
use crate::model::secrets::redact;

pub(super) struct JobRegistry<'a> {
    engine: &'a Engine,
    scope: &'a Scope,
    /// Only a name is kept of each job, so that thousands cost little memory.
    files: BTreeMap<PathBuf, Registered>,
    /// Every job in scope. One whose file is gone or refused has no source, but may have an attempt to close.
    pub jobs: HashMap<String, Option<Source>>,
    /// The jobs that need something between their wakes: a heartbeat, triggers, a successor held back, or issues.
    pub resident: HashMap<String, Arc<Job>>,
    /// Why each refused path was refused.
    pub refused: BTreeMap<PathBuf, String>,
    /// The jobs that could not be registered or looked after for a cause of their own, such as a damaged row.
    pub failed: BTreeMap<String, String>,
    config: Option<u64>,
}

struct Registered {
    name: String,
    stamp: u64,
}

impl<'a> JobRegistry<'a> {
    pub fn new(engine: &'a Engine, scope: &'a Scope) -> Self {
        Self {
            engine,
            scope,
            files: BTreeMap::new(),
            jobs: HashMap::new(),
            resident: HashMap::new(),
            refused: BTreeMap::new(),
            failed: BTreeMap::new(),
            config: None,
        }
    }

    /// Registers the files that are new or changed, and gives their jobs' names.
    pub async fn refresh(&mut self) -> Result<Vec<String>> {
        let config = Some(jobfile::stamp([jobfile::config_path()]));
        let mut refused = BTreeMap::new();
        let found = self.discover(&mut refused);
        let known = self.files.len();
        self.files.retain(|file, registered| config == self.config && found.get(file) == Some(&registered.stamp));
        let mut changed = self.files.len() != known || config != self.config;
        self.config = None;

        let mut taken: HashMap<_, _> = self.files.iter().map(|(file, job)| (job.name.clone(), file.clone())).collect();
        let mut registered = Vec::new();
        for (file, stamp) in found {
            if self.files.contains_key(&file) {
                continue;
            }
            match self.register(&file, &taken).await {
                Ok(None) => {}
                Ok(Some(name)) => {
                    taken.insert(name.clone(), file.clone());
                    self.files.insert(file, Registered { name: name.clone(), stamp });
                    registered.push(name);
                }
                Err(Error::Refused(cause)) => _ = refused.insert(file, cause),
                Err(error) => return Err(error),
            }
        }
        for (_, cause) in refused.iter().filter(|(path, cause)| self.refused.get(*path) != Some(cause)) {
            tracing::error!("refused {cause}");
        }
        changed |= !registered.is_empty() || refused != self.refused;
        self.refused = refused;
        if changed {
            self.resident.retain(|name, _| taken.contains_key(name));
            self.jobs = taken.into_iter().map(|(name, file)| (name, Some(Source::file(file)))).collect();
            self.adopt_orphans().await?;
            self.note_refusals().await?;
            self.hold_successors_back().await?;
        }
        self.config = config;
        Ok(registered)
    }

    fn discover(&self, refused: &mut BTreeMap<PathBuf, String>) -> BTreeMap<PathBuf, u64> {
        let mut found = BTreeMap::new();
        for path in &self.scope.paths {
            match jobfile::discover(path, |file| self.files.contains_key(file)) {
                Ok(files) => found.extend(files.into_iter().map(|file| (file.clone(), jobfile::stamp([Some(file)])))),
                Err(error) => _ = refused.insert(path.clone(), error.brief()),
            }
        }
        found
    }

    /// `None` when the job has failed. It is tried again at the next refresh.
    async fn register(&mut self, file: &Path, taken: &HashMap<String, PathBuf>) -> Result<Option<String>> {
        let job = Source::file(file.to_owned()).load().map_err(|error| Error::Refused(error.brief()))?;
        jobfile::check_chain(&job, &self.scope.paths).map_err(|error| Error::Refused(error.brief()))?;
        let in_file = |cause| Error::Refused(format!("{}: {cause}", file.display()));
        if let Some(other) = taken.get(&job.name) {
            return Err(in_file(format!("the name {} is taken by {}; set another `name`", job.name, other.display())));
        }
        let engine = self.engine;
        let registered = async {
            let stored = engine.register(&job).await;
            let stored =
                stored.map_err(|error| if let Error::Refused(cause) = error { in_file(cause) } else { error })?;
            if stored.record.round.began_at().is_none() {
                engine.follow(stored.record).await?;
            }
            Ok(())
        };
        if !self.isolated(&job.name, Box::pin(registered)).await? {
            return Ok(None);
        }
        match job.heartbeat.is_some()
            || job.settings.triggered
            || job.settings.then.is_some()
            || job.settings.is_a_template()
        {
            true => self.resident.insert(job.name.clone(), job.clone()),
            false => self.resident.remove(&job.name),
        };
        Ok(Some(job.name.clone()))
    }

    /// Does `work` for the job `name`, and gives false if that failed for a cause which leaves the other jobs alone.
    async fn isolated(&mut self, name: &str, work: impl Future<Output = Result<()>>) -> Result<bool> {
        match isolate::for_job(self.engine, name, work).await {
            Ok(()) => {
                self.failed.remove(name);
                Ok(true)
            }
            Err(error) if isolate::is_the_jobs_own(&error) => {
                let cause = error.to_string();
                if self.failed.get(name) != Some(&cause) {
                    tracing::error!(job = name, "{cause}");
                }
                self.failed.insert(name.to_owned(), cause);
                Ok(false)
            }
            Err(error) => Err(error),
        }
    }

    /// Nobody reads a scheduler's log until it is too late, so the pages and `status` show these.
    async fn note_refusals(&self) -> Result<()> {
        let (engine, ledger) = (self.engine, &self.engine.ledger);
        let known = engine.with_retry(|| ledger.refused_files()).await?.into_iter().map(|(file, _)| file);
        let mended = known.filter(|file| self.scope.covers("", Some(file)) && !self.refused.contains_key(file));
        let refused = self.refused.iter().map(|(file, cause)| (file.clone(), Some(redact(cause))));
        for (file, cause) in Vec::from_iter(mended.map(|file| (file, None)).chain(refused)) {
            engine.with_retry(|| ledger.note_refused_file(&file, cause.as_deref())).await?;
        }
        Ok(())
    }

    async fn hold_successors_back(&mut self) -> Result<()> {
        let engine = self.engine;
        let successors: Vec<_> = self.resident.values().filter_map(|job| job.settings.then.clone()).collect();
        for successor in &successors {
            let held_back = async {
                if let Some(stored) = engine.with_retry(|| engine.ledger.job(successor)).await? {
                    engine.follow(stored.record).await?;
                }
                Ok(())
            };
            self.isolated(successor, Box::pin(held_back)).await?;
        }
        Ok(())
    }

    /// Takes `name` for one of this process's jobs if a template here has made it, in this process or another.
    pub fn adopt_issue(&mut self, name: &str) {
        let is_a_template = |template| self.resident.get(template).is_some_and(|job| job.settings.is_a_template());
        if let Some((template, number)) = split_job_name(name).filter(|(template, _)| is_a_template(*template))
            && !self.jobs.contains_key(name)
        {
            let source = self.jobs[template].clone().map(|source| source.for_issue(Some(number)));
            self.jobs.insert(name.to_owned(), source);
        }
    }

    /// Looks after the jobs that the ledger has under these paths, and that no file defines by name. An issue's job
    /// has its template's, and any other is an orphan.
    pub async fn adopt_orphans(&mut self) -> Result<()> {
        let engine = self.engine;
        for (name, file) in engine.with_retry(|| engine.ledger.directory()).await? {
            let Some(file) = file.filter(|file| !self.jobs.contains_key(&name) && self.scope.covers(&name, Some(file)))
            else {
                continue;
            };
            // Its file may well define it, and its own failure has been reported.
            if self.failed.contains_key(&name) {
                continue;
            }
            // Without a file or a record there is nothing to look after, and `status` still lists the job.
            let settings = match engine.ledger.job(&name).await {
                Err(error) if error.is_damaged_row() => continue,
                stored => stored.ok().flatten().map(|stored| stored.record.settings).unwrap_or_default(),
            };
            if let Some(Some(source)) = settings.template().and_then(|template| self.jobs.get(template)) {
                self.jobs.insert(name, Some(source.clone().for_issue(settings.issue_number())));
                continue;
            }
            let cause = self
                .refused
                .get(&file)
                .cloned()
                .unwrap_or_else(|| format!("{} no longer defines this job", file.display()));
            self.isolated(&name, Box::pin(close_out_orphan(engine, &name, &cause))).await?;
            self.jobs.insert(name, None);
        }
        Ok(())
    }
}

/// Closes the job's lost attempt, which compares its guard, and records why the job cannot wake.
pub(super) async fn close_out_orphan(engine: &Engine, name: &str, cause: &str) -> Result<()> {
    let Some(stored) = engine.with_retry(|| engine.ledger.job(name)).await? else { return Ok(()) };
    let record =
        visit_if_due(engine, &stored, WakeRequest::default()).await?.map_or(stored.record, |visited| visited.record);
    if !record.state().kill_flag() {
        engine.record_refusal(record, &redact(cause)).await?;
    }
    Ok(())
}
