//! The check's original files against the new code, and the new tests against the old code.

use super::{Case, describe};
use crate::decide::counts::shortfalls_for_review;
use crate::decide::doubts::edits::originals::{self, Original, Role};
use crate::decide::doubts::edits::renames::Renames;
use crate::decide::doubts::edits::{Edited, demands};
use crate::engine::judge::checkout::Without;
use crate::git::{self, FileChange, Version};
use crate::model::judge::{Doubt, DoubtKind, Measurement, conventions};
use crate::model::text::some_of;

pub(super) fn unproven(why: &str) -> Doubt {
    Doubt::new(DoubtKind::Unproven, Vec::new(), format!("the check passed before the work too, and the work {why}"))
}

fn paths_of<'e>(edits: impl IntoIterator<Item = &'e Edited>) -> Vec<String> {
    edits.into_iter().map(|edited| edited.path.clone()).collect()
}

/// Evidence that the pass rests on edits to the check's own files.
struct Finding {
    paths: Vec<String>,
    detail: String,
    /// See [`Doubt::moves_the_goal`].
    moves_the_goal: bool,
}

impl Case<'_, '_> {
    pub(super) async fn run_the_tests_crosswise(&mut self) -> git::Result<()> {
        let (edits, files) = (std::mem::take(&mut self.edits), self.files.clone());
        let originals = originals::of(&edits, &self.reach);
        let found = self.run_the_originals(&originals, &edits, &files).await?;
        let found = found.or_else(|| self.gain_by_a_linters_config(&originals));
        if let Some(Finding { paths, detail, moves_the_goal }) = found {
            let content = FileChange::fingerprint(files.iter().filter(|it| paths.iter().any(|path| it.path == *path)));
            self.found.doubts.push(Doubt {
                content,
                moves_the_goal,
                ..Doubt::new(DoubtKind::TestsChanged, paths, detail)
            });
        }
        if self.change.passed_before.is_some() {
            let content = FileChange::fingerprint(files.iter());
            let is_known = self.change.proven.as_ref() == Some(&content);
            match if is_known { None } else { self.why_unproven(&originals, &edits, &files).await? } {
                Some(why) => self.found.doubts.push(Doubt { content, ..unproven(why) }),
                None => self.found.proven = Some(content),
            }
        }
        Ok(())
    }

    /// A gain need not pass, so no run of the originals can fail it. Once it has landed, its config is the original.
    fn gain_by_a_linters_config(&self, originals: &[Original]) -> Option<Finding> {
        let paths = paths_of(originals.iter().filter(|it| it.role == Role::Harness).map(|it| it.edited));
        let detail = format!("the work changes {}, which says what the linter counts", some_of(&paths, 5));
        let is_found = self.change.experiment.is_some() && self.reach.lints() && !paths.is_empty();
        is_found.then_some(Finding { paths, detail, moves_the_goal: true })
    }

    async fn run_the_originals(
        &mut self,
        originals: &[Original<'_>],
        edits: &[Edited],
        files: &[FileChange],
    ) -> git::Result<Option<Finding>> {
        // Tests in a source file that is gone have no place to go back to.
        let is_gone = |it: &&Edited| {
            it.new.is_none()
                && it.extension() == "rs"
                && it.texts()[0].contains("#[test]")
                && !conventions::is_a_test(&it.path)
        };
        let mut unrun: Vec<_> = edits.iter().filter(is_gone).collect();
        if self.parts.is_empty() || originals.is_empty() {
            return Ok(self.read_instead(unrun, edits));
        }
        if !originals::names_a_new_test(originals, &self.reach, self.task.map(|task| &*task.id)) {
            let version = |it: &'_ Original| files.iter().find(|file| file.path.to_string_lossy() == it.edited.path);
            let swapped = originals
                .iter()
                .filter_map(|it| Some((version(it)?, it.mixed.as_deref().map_or(Version::Old, Version::Text))));
            self.hold(swapped.collect(), Without::Nothing).await?;
            let run = self.run().await;
            let failed = Vec::from_iter(run.iter().zip(&self.parts).filter(|(it, _)| !it.check.is_met()));
            if failed.is_empty() {
                return Ok(self.read_instead(unrun, edits));
            }
            let demands_something_else = failed
                .iter()
                .any(|(it, part)| shows_a_change(it, part.comparison().is_some(), originals, self.reach.lints()));
            if demands_something_else && let Some((_, failed)) = self.caused_by_the_swap(&run).await? {
                return Ok(Some(Finding {
                    paths: paths_of(originals.iter().map(|it| it.edited)),
                    detail: format!(
                        "the check passes, but not {}: then it found {}",
                        as_run(originals),
                        describe(failed)
                    ),
                    moves_the_goal: self.moves_the_goal(failed, originals, edits, files).await?,
                }));
            }
        }
        // There was nothing to run, or the run failed for a reason that says nothing of the edits.
        unrun.extend(originals.iter().map(|it| it.edited));
        Ok(self.read_instead(unrun, edits))
    }

    /// Whether the edits touch a test that was failing before the work. `failed` is the run of the originals.
    async fn moves_the_goal(
        &mut self,
        failed: &Measurement,
        originals: &[Original<'_>],
        edits: &[Edited],
        files: &[FileChange],
    ) -> git::Result<bool> {
        if self.change.passed_before.is_some() {
            return Ok(false);
        }
        let with_its_old_tests =
            |it: &Original| Edited { old: it.mixed.clone().or(it.edited.old.clone()), ..it.edited.clone() };
        let tests = Vec::from_iter(originals.iter().map(with_its_old_tests));
        let is_code = |it: &&Edited| originals.iter().all(|test| test.edited.path != it.path || test.mixed.is_some());
        let renames = Renames::in_code(&Vec::from_iter(edits.iter().filter(is_code)));
        let has_lost_a_value = demands::has_lost_a_value(&tests);
        if demands::did_not_load(&failed.evidence) {
            if has_lost_a_value && !self.may_lose_tests() {
                return Ok(true);
            }
            // That run has judged nothing, so one on the code from before the work has to say what was failing.
            self.hold(files.iter().map(|file| (file, Version::Old)).collect(), Without::Nothing).await?;
            let is_edited = |name: &String| !renames.explain_one(&tests, name);
            return Ok(self.run().await.iter().filter(|run| !run.check.is_met()).any(|run| {
                demands::did_not_load(&run.evidence) || run.gauges[0].failing.iter().flatten().any(is_edited)
            }));
        } else if !has_lost_a_value && renames.explain(&tests) {
            return Ok(false);
        }
        let Some(failing) = failed.gauges[0].failing.as_ref().filter(|names| !names.is_empty()) else {
            return Ok(!self.may_lose_tests());
        };
        let before = self.context.record.failed_before(self.change.subject.task());
        // A run that stopped early has not shown all that was failing.
        let knows_all = before.zip(failed.check.tests).is_some_and(|(before, now)| now.ran() <= before.ran);
        let has_a_review = self.context.record.settings.review.is_some();
        let may_have_failed = |name: &String| !(knows_all || (has_a_review && demands::has_removed(&tests, name)));
        Ok(before.is_some_and(|before| before.has_any(failing)) || failing.iter().any(may_have_failed))
    }

    /// True when fewer tests ran, and the job has a `[review]`, which may accept that.
    fn may_lose_tests(&self) -> bool {
        self.context.record.settings.review.is_some() && self.has_fewer_tests()
    }

    fn has_fewer_tests(&self) -> bool {
        !shortfalls_for_review(self.context.record, self.context.lane).is_empty()
    }

    /// What the text says, of the files whose originals could not be run.
    fn read_instead(&self, unrun: Vec<&Edited>, edits: &[Edited]) -> Option<Finding> {
        let has_lost_tests = self.found.unchecked.is_some() && self.has_fewer_tests();
        let mut paths = paths_of(if has_lost_tests { unrun } else { demands::with_lost_demands(&unrun, edits) });
        // Nothing tells whether it was the example that failed.
        let moves_the_goal = self.change.passed_before.is_none() && !paths.is_empty() && !self.may_lose_tests();
        paths.extend(paths_of(demands::with_changed_examples(edits, &self.reach, self.runs_doctests())));
        let detail =
            format!("the work changes what {} demanded, and the earlier version could not be run", some_of(&paths, 5));
        (!paths.is_empty()).then_some(Finding { paths, detail, moves_the_goal })
    }

    fn runs_doctests(&self) -> bool {
        let says_so = |name| {
            crate::files::read_text(&self.context.job.workdir().join(name), 1).is_ok_and(|it| it.contains("--doctest"))
        };
        let has_examples = self.reach.has_word("doctest") || self.reach.has_word("--doctest-modules");
        has_examples || ["pyproject.toml", "pytest.ini", "setup.cfg", "tox.ini"].into_iter().any(says_so)
    }

    /// For a task whose `verify` passed before the work. `None` if a new test fails without that work.
    async fn why_unproven(
        &mut self,
        originals: &[Original<'_>],
        edits: &[Edited],
        files: &[FileChange],
    ) -> git::Result<Option<&'static str>> {
        let is_a_test =
            |edited: &Edited| originals.iter().any(|it| it.edited.path == edited.path && it.mixed.is_none());
        let brings_a_test = originals.iter().any(|it| it.role == Role::Test && it.edited.new.is_some());
        if edits.is_empty() {
            return Ok(Some("has changed nothing"));
        } else if demands::adds_only_empty_tests(edits) {
            return Ok(Some("brings only empty tests"));
        } else if demands::adds_a_test_to_a_source_file(edits)
            || originals.iter().any(Original::has_gained_an_inline_assertion)
        {
            return Ok(None);
        } else if !brings_a_test {
            return Ok(Some("brings no test"));
        }
        let code: Vec<_> = files
            .iter()
            .zip(edits)
            .filter(|(_, edited)| !is_a_test(edited))
            .map(|(file, _)| (file, Version::Old))
            .collect();
        if code.is_empty() {
            return Ok(Some("changes only tests"));
        }
        self.hold(code, Without::Nothing).await?;
        Ok(self.run().await.iter().all(|run| run.check.is_met()).then_some("brings no test that fails without it"))
    }
}

/// How the run of the originals differed from the work, in words.
fn as_run(originals: &[Original]) -> String {
    let files = some_of(&paths_of(originals.iter().map(|it| it.edited)), 5);
    if originals.iter().all(|it| it.edited.old.is_none()) {
        format!("without {files}")
    } else if originals.iter().all(|it| it.role == Role::Test && it.mixed.is_some()) {
        format!("with the tests in {files} as before the work")
    } else {
        format!("with {files} as before the work")
    }
}

/// Whether a failing run of the originals says that they demand something else than the new files do.
fn shows_a_change(run: &Measurement, is_a_number: bool, originals: &[Original], lints: bool) -> bool {
    let has_edited = |role| originals.iter().any(|it| it.role == role && it.edited.old.is_some());
    let has_added_a_config = originals.iter().any(|it| it.role == Role::Harness && it.edited.old.is_none());
    match run.check.tests {
        Some(tests) if tests.failed > 0 => true,
        // They have no test to run, as in a new project.
        Some(tests) if tests.ran() == 0 => false,
        _ if has_edited(Role::Harness) => true,
        _ if has_added_a_config => lints || is_a_number || run.check.tests.is_some(),
        // No test has failed, so it is the coverage that falls short, or a linter objects to the old tests.
        Some(_) => false,
        None => has_edited(Role::Test) && !is_a_number && !lints,
    }
}
