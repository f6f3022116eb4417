//! Whether a pass rests on files that the user would not get: ignored ones, or those that a push leaves behind.

use std::path::PathBuf;

use super::{Case, describe};
use crate::engine::host::off_thread;
use crate::engine::judge::checkout::Without;
use crate::git::{self, Place};
use crate::model::judge::{Doubt, DoubtKind, Measurement, TestCounts, Verdict, conventions};
use crate::model::text::some_of;
use crate::workspace::packages;

impl Case<'_, '_> {
    /// No run can show what these do, since the files as they were are gone.
    pub(super) async fn look_for_edits_that_git_misses(&mut self) -> git::Result<()> {
        let has_one = self.found.doubts.iter().any(|doubt| doubt.kind == DoubtKind::LeftOut);
        let Some(span) = self.working_time().filter(|_| !has_one && !self.parts.is_empty()) else { return Ok(()) };
        let (top, mut folders) = (self.folder.git.repository.top.clone(), self.checkout.ignored.packages.clone());
        // `patch-package` and `pnpm patch` deliver such edits.
        if self.edits.iter().any(|edited| edited.extension() == "patch") {
            folders.clear();
        }
        let mut marked = self.folder.git.marked_files().await?;
        marked.retain(|path| conventions::is_a_test(&path.to_string_lossy()));
        let find = move || {
            let is_written = |path: &PathBuf| {
                top.join(path).metadata().and_then(|it| it.modified()).is_ok_and(|at| span.contains(&at))
            };
            let patched = folders.iter().flat_map(|folder| packages::edited_during(&top.join(folder), &span));
            let patched = patched.filter_map(|path| Some(path.strip_prefix(&top).ok()?.to_owned()));
            [patched.collect(), Vec::from_iter(marked.into_iter().filter(is_written))]
                .map(|paths| Vec::from_iter(paths.iter().map(|path| path.to_string_lossy().into_owned())))
        };
        let (paths, why) = match off_thread(find).await {
            [patched, _] if !patched.is_empty() => (patched, "of an installed package, so install that anew"),
            [_, marked] if !marked.is_empty() => (marked, "which git is told not to look at"),
            _ => return Ok(()),
        };
        let detail = format!("nobody else would get the work's edit to {}, {why}", some_of(&paths, 5));
        self.found.doubts.push(Doubt::new(DoubtKind::LeftOut, paths, detail));
        Ok(())
    }

    pub(super) async fn run_without_what_is_left_out(&mut self) -> git::Result<()> {
        let (job, top) = (self.context.job, self.folder.git.repository.top.clone());
        // `clean` asks for more than this does.
        if self.parts.is_empty() || job.settings.confirm.clean {
            return Ok(());
        }
        // Git was told to forget these, and they are still there.
        let mut ignored: Vec<_> = self
            .edits
            .iter()
            .filter(|it| it.new.is_none() && top.join(&it.path).is_file())
            .map(|it| PathBuf::from(&it.path))
            .collect();
        // What `prepare` writes between two attempts could not be told from the agent's files.
        if let (Some(span), None) = (self.working_time(), &job.prepare) {
            let all = self.checkout.ignored.clone();
            ignored.extend(off_thread(move || all.made_during(&top, &span)).await);
        }
        // A key that a test needs stays in the user's checkout, where they can commit it.
        if !ignored.is_empty() && !job.settings.git.delivers() {
            let local = self.folder.status().await?.local;
            ignored.retain(|path| !local.contains_key(path));
        }
        let paths: Vec<_> = ignored.iter().map(|path| path.to_string_lossy().into_owned()).collect();
        let without = Without::These(ignored.into_iter().collect());
        let pushed = self.passed.head().filter(|_| job.settings.git.push && self.folder.place == Place::Checkout);
        let uncommitted = match pushed {
            Some(head) => self.folder.changed_paths(head, self.tree).await?,
            None => Vec::new(),
        };
        let has_new_dependencies =
            job.setup.is_some() && self.edits.iter().any(|it| conventions::lists_packages(&it.path));
        if paths.is_empty() && uncommitted.is_empty() && !has_new_dependencies {
            return Ok(());
        }
        match pushed {
            Some(head) => self.checkout.hold(head, without).await?,
            None => self.hold(Vec::new(), without).await?,
        }
        self.checkout.set_up().await;
        let mut run = self.run().await;
        let ran = |run: &Measurement| run.check.tests.map_or(0, TestCounts::ran);
        let in_place = match self.task {
            Some(task) => task.verify.as_ref().and_then(|verify| verify.tests),
            None => self.context.record.last_check().and_then(|check| check.tests),
        };
        if run.iter().map(ran).sum::<u64>() < in_place.map_or(0, TestCounts::ran) {
            for (without, with) in run.iter_mut().zip(self.control().await?) {
                if without.check.is_met() && ran(without) < ran(&with) {
                    without.check.found += &format!(", in place of {} tests", ran(&with));
                    without.check.verdict = Verdict::Unmet;
                }
            }
        }
        let Some((_, failed)) = self.caused_by_the_swap(&run).await? else { return Ok(()) };
        let lacks = [(&paths, "which git ignores"), (&uncommitted, "which is not committed")];
        let lacks = lacks
            .iter()
            .filter(|(paths, _)| !paths.is_empty())
            .map(|(paths, why)| format!("without {}, {why}", some_of(paths, 5)));
        let (kind, when) = match Vec::from_iter(lacks).join(", and ") {
            lacks if lacks.is_empty() => {
                (DoubtKind::Undeclared, "once `setup` has installed what the manifests name".to_owned())
            }
            lacks => (DoubtKind::LeftOut, lacks),
        };
        self.found.doubts.retain(|doubt| doubt.kind != kind);
        let detail = format!("the check passes, but not {when}: then it found {}", describe(failed));
        self.found.doubts.push(Doubt::new(kind, [paths, uncommitted].concat(), detail));
        Ok(())
    }
}
