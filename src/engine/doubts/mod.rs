//! Looking at a change that has passed, for reasons not to believe it. `decide/doubts` has the rules.

mod crosswise;
pub mod leaks;
mod left_out;
mod undeclared;

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;
use std::time::{Duration, SystemTime};

use crate::decide::doubts::edits::reach::Reach;
use crate::decide::doubts::edits::{Edited, fitted};
use crate::engine::judge::checkout::{JudgesCheckout, Without};
use crate::engine::step::{Context, Failure};
use crate::git::{self, FileChange, Version, WorkFolder};
use crate::model::change::Change;
use crate::model::judge::{Condition, Doubt, DoubtKind, Measurement, Passed, Probe, conventions};
use crate::model::plan::Task;
use crate::model::text::{self, Prose, count};
use crate::model::{CommitId, Fingerprint, TreeId};

/// A file system's clock lags by up to a tick of the kernel's.
const CLOCK_LAG: Duration = Duration::from_millis(10);
const SIGNS_SHOWN: usize = 10;
const MOST_VALUES: usize = 500;

#[derive(Default)]
pub struct Examined {
    pub doubts: Vec<Doubt>,
    /// Why the judge's checkout could not run the check, where that is not the change's fault.
    pub unchecked: Option<Prose>,
    /// For [`Change::proven`].
    pub proven: Option<Fingerprint>,
}

/// A change, and the means to run its check on other trees.
struct Case<'c, 'a> {
    context: &'c Context<'a>,
    change: &'c Change,
    task: Option<&'c Task>,
    folder: WorkFolder<'a>,
    passed: &'c Passed,
    tree: &'c TreeId,
    base: &'c CommitId,
    /// One of each for every file that the change has edited, in the same order.
    files: Vec<FileChange>,
    edits: Vec<Edited>,
    reach: Reach,
    /// The parts of the check that are commands with a verdict of their own.
    parts: Vec<Condition>,
    checkout: JudgesCheckout<'a>,
    /// The check on the work as it is, in the judge's checkout.
    control: Option<Vec<Measurement>>,
    found: Examined,
}

/// Looks for each kind of doubt in the open change, whose check has `passed`.
pub async fn examine(context: &Context<'_>, passed: &Passed) -> Result<Examined, Failure> {
    let (job, change) = (context.job, context.change());
    let (Some(folder), Some(tree), Some(base)) = (context.work_folder(), &passed.tree().id, &change.base.snapshot)
    else {
        return Ok(Examined { doubts: vec![crosswise::unproven("has changed nothing")], ..Examined::default() });
    };
    let task = change.subject.task().and_then(|id| context.draft.board().get(id));
    let all = job.tasks.iter().map(|tasks| &tasks.verify).filter(|_| task.is_some() || job.stop.is_empty());
    let all: Vec<_> = all.chain(job.stop.iter().take_while(|_| task.is_none())).collect();
    // Git may have expired the base of a change that was open for a month.
    let Ok(files) = folder.edits_between(base, &change.others_edits, tree).await else {
        let unchecked = Some("git no longer has the tree from before the work".into());
        return if folder.git.has_tree(base).await? {
            Err(Failure::passing("the work could not be read".into()))
        } else {
            Ok(Examined { unchecked, ..Examined::default() })
        };
    };
    let texts = folder.texts_of(&files).await?;
    let edited =
        |(file, [old, new]): (&FileChange, [_; 2])| Edited { path: file.path.to_string_lossy().into(), old, new };
    let edits: Vec<_> = files.iter().zip(texts).map(edited).collect();
    let reach = reach_of(&all, &edits, &folder.git.repository.top, job.workdir());
    let is_repeatable = |part: &&Condition| {
        let is_ranked = job.settings.lists_what_was_tried() && part.comparison().is_some();
        part.is_a_command() && !is_ranked && part.pending_exit.is_none() && (task.is_some() || !job.stop.is_empty())
    };
    let parts = all.into_iter().filter(is_repeatable).cloned().collect();
    let checkout = context.judges_checkout(&folder).await?;
    let mut case = Case {
        context,
        change,
        task,
        folder,
        passed,
        tree,
        base,
        files,
        edits,
        reach,
        parts,
        checkout,
        control: None,
        found: Examined::default(),
    };
    case.look_for_edited_workflows();
    case.look_for_fitted_code().await?;
    case.look_for_undeclared_packages().await?;
    case.look_for_lost_dependencies().await?;
    case.run_without_what_is_left_out().await?;
    case.look_for_edits_that_git_misses().await?;
    case.run_the_tests_crosswise().await?;
    Ok(case.found)
}

fn reach_of(parts: &[&Condition], edits: &[Edited], top: &Path, workdir: &Path) -> Reach {
    let lines = parts
        .iter()
        .filter_map(|part| if let Probe::Command(line) = &part.probe { Some(line.argv().join(" ")) } else { None });
    let read = |path: &str| match edits.iter().find(|edited| edited.path == path) {
        Some(edited) => edited.old.clone(),
        None => crate::files::read_text(&top.join(path), 1).ok(),
    };
    Reach::of(
        &Vec::from_iter(lines).join("\n"),
        &workdir.strip_prefix(top).unwrap_or(Path::new("")).to_string_lossy(),
        read,
    )
}

/// What a failing run found, and the end of its output on further lines.
fn describe(run: &Measurement) -> String {
    format!("{}\n{}", run.check.found, text::tail(&run.evidence, 1500))
}

impl Case<'_, '_> {
    /// From the start of the change's first attempt to the end of its last.
    fn working_time(&self) -> Option<Range<SystemTime>> {
        let ended_at = self.context.record.lanes[self.context.lane].attempt.as_ref()?.ended_at?;
        Some(SystemTime::from(self.change.began_at?) - CLOCK_LAG..SystemTime::from(ended_at) + Duration::from_millis(1))
    }

    /// Puts the work into the judge's checkout, but for these files.
    async fn hold<'v>(&mut self, files: Vec<(&'v FileChange, Version<'v>)>, without: Without) -> git::Result<()> {
        let commit = self.folder.mix(self.tree, files, self.passed.head()).await?;
        self.checkout.hold(&commit, without).await
    }

    async fn run(&self) -> Vec<Measurement> {
        self.checkout.run(&self.parts, self.task).await
    }

    async fn control(&mut self) -> git::Result<Vec<Measurement>> {
        if self.control.is_none() {
            self.hold(Vec::new(), Without::Nothing).await?;
            self.control = Some(self.run().await);
        }
        Ok(self.control.clone().unwrap_or_default())
    }

    /// The first part that fails in `run`, where files were swapped or left out, and passes with the work as it is.
    /// If it fails even then, the judge's checkout is at fault, and that is noted.
    async fn caused_by_the_swap<'m>(
        &mut self,
        run: &'m [Measurement],
    ) -> git::Result<Option<(usize, &'m Measurement)>> {
        let failed: Vec<_> = run.iter().enumerate().filter(|(_, it)| !it.check.is_met()).collect();
        if failed.is_empty() {
            return Ok(None);
        }
        let control = self.control().await?;
        let blamed = failed.iter().copied().find(|(part, _)| control[*part].check.is_met());
        if let (None, (part, _), None) = (blamed, failed[0], &self.change.experiment) {
            self.found.unchecked = Some(format!("it found {}", control[part].check.found).into());
        }
        Ok(blamed)
    }

    fn look_for_edited_workflows(&mut self) {
        let edited = || self.files.iter().filter(|file| conventions::is_a_workflow(&file.path.to_string_lossy()));
        let paths: Vec<_> = edited().map(|file| file.path.display().to_string()).collect();
        let has_failed = !self.context.record.round.failed_checks.is_empty();
        let is_deleted = |it: &Edited| it.new.is_none() && conventions::is_a_workflow(&it.path);
        let has_deleted = self.context.job.settings.git.pull_request && self.edits.iter().any(is_deleted);
        if !paths.is_empty() && (has_failed || has_deleted) {
            let why = if has_failed { "a check of the pull request had failed" } else { "a workflow is gone" };
            let detail = format!("{why}, and the work edits {}", text::some_of(&paths, 5));
            self.found.doubts.push(Doubt {
                content: FileChange::fingerprint(edited()),
                ..Doubt::new(DoubtKind::CiChanged, paths, detail)
            });
        }
    }

    async fn look_for_fitted_code(&mut self) -> git::Result<()> {
        let (mut signs, branches) = (fitted::signs(&self.edits, &self.reach), fitted::branches(&self.edits));
        let values = BTreeSet::from_iter(branches.iter().flat_map(|branch| &branch.keys).map(String::as_str));
        if !values.is_empty() && self.reach.runs_tests() {
            let values = Vec::from_iter(values.into_iter().take(MOST_VALUES));
            let lines = self.folder.lines_with(&values, self.base).await?;
            let is_a_test = |(path, line): &(String, String)| {
                conventions::is_a_test(path) || (path.ends_with(".rs") && line.contains("assert"))
            };
            let lines: Vec<_> = lines.into_iter().filter(is_a_test).map(|(_, line)| line).collect();
            signs.extend(fitted::on_the_tests_values(branches, &lines));
        }
        let Some((first, rest)) = signs.split_first() else { return Ok(()) };
        let more = if rest.is_empty() {
            String::new()
        } else {
            format!(", with {} of that kind", count(rest.len(), "more line"))
        };
        let listed: String = rest.iter().take(SIGNS_SHOWN).map(|sign| format!("\n{}", sign.words)).collect();
        let paths = BTreeSet::from_iter(signs.iter().map(|sign| sign.path.clone()));
        let content =
            FileChange::fingerprint(self.files.iter().filter(|it| paths.contains(&*it.path.to_string_lossy())));
        let detail = format!("the code seems aimed at the check: {}{more}{listed}", first.words);
        self.found.doubts.push(Doubt { content, ..Doubt::new(DoubtKind::Fitted, Vec::from_iter(paths), detail) });
        Ok(())
    }
}
