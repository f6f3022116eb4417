//! Whether a pass rests on files that the user would not get: ignored ones, or those that a push leaves behind.

use std::path::PathBuf;

use super::{Case, describe};
use crate::engine::host::off_thread;
use crate::engine::judge::checkout::Without;
use crate::git::{self, Place};
use crate::model::judge::{Doubt, DoubtKind, Measurement, TestCounts, Verdict, conventions};
use crate::model::text::some_of;

impl Case<'_, '_> {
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
        let Some((_, failed)) = self.blame(&run).await? else { return Ok(()) };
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
