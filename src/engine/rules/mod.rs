//! The guard. It pins the rules before each child that can run an agent's code, and compares them after it.
//!
//! An edit that no running child could have made is a person's, and becomes the rule. Under `parallel` the children
//! overlap, and each could reach any of the job's folders, so a folder stays *exposed* until it has been compared at a
//! moment when none runs.

mod pinned;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use pinned::PinnedFile;
pub use pinned::PinnedFolder;

use crate::decide::rules::{self as policy, Remains};
use crate::decide::{Breach, Observation};
use crate::engine::host::Engine;
use crate::engine::host::work_folder::environment;
use crate::model::Fingerprint;
use crate::model::agents::Attempt;
use crate::model::change::Drafts;
use crate::model::job::Job;
use crate::model::pattern::Pattern;
use crate::model::record::LaneId::{self, Own};
use crate::model::record::Record;
use crate::model::rules::{Child, FileEdit, Pin, Rule, Rules};
use crate::process::{Cancel, Guardian};
use crate::workspace::{Listing, rules};

/// For this long, the listing that ended one child serves to begin the next, which halves the walks.
const LISTING_LASTS: Duration = Duration::from_secs(1);

/// Where a child runs. `job` is as it runs in its lane.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    pub job: &'a Job,
    pub record: &'a Record,
    pub guardian: &'a Guardian,
    /// `None` outside the loop, where nothing is undone.
    pub engine: Option<&'a Engine>,
}

/// It lives for as long as the job is held.
#[derive(Default)]
pub struct Guard(tokio::sync::Mutex<Watch>);

/// A child between [`Guard::begin`] and [`Guard::end`].
pub struct Watched {
    child: Child,
    is_suspect: bool,
}

#[derive(Default)]
struct Watch {
    /// How many suspects are running, and how many of them can reach beyond their lane.
    running: u32,
    unconfined: u32,
    files: Vec<PinnedFile>,
    folders: BTreeMap<LaneId, Folder>,
    plan: Option<Plan>,
}

struct Folder {
    pinned: PinnedFolder,
    is_exposed: bool,
}

struct Plan {
    sources: Vec<Pattern>,
    listing: Arc<Listing>,
    /// A child has edited it, and `decide` has not been told.
    is_edited: bool,
}

/// True when the job has any rule that lies in a file.
pub fn has_rules(job: &Job) -> bool {
    !job.protect.is_empty() || job.tasks.is_some() || !rules::of(job).is_empty()
}

impl Guard {
    /// What it gives has to be committed before the child starts. `None` is for a check that runs no command.
    pub async fn begin(&self, site: Site<'_>, child: Option<Child>) -> (Option<Watched>, Vec<Observation>) {
        let (watch, record) = (&mut *self.0.lock().await, site.record);
        if watch.running == 0 {
            watch.files = PinnedFile::all_of(site.job, site.guardian, std::mem::take(&mut watch.files)).await;
        }
        let is_an_input = |file: &&PinnedFile| matches!(file.rule, Rule::EnvFile(_) | Rule::HiddenFiles(_));
        let inputs =
            Fingerprint::from(watch.files.iter().filter(is_an_input).map(|it| &*it.fingerprint).collect::<String>());
        let mut seen = Vec::from_iter((inputs != record.guard.inputs).then_some(Observation::Inputs(inputs)));
        let Some(child) = child else { return (None, seen) };
        seen.extend(watch.settle(site, true).await.map(Observation::Breach));
        watch.read_plan(site.job).await;
        let is_suspect = policy::suspects(record, child);
        if is_suspect {
            watch.running += 1;
            if can_leave_its_lane(site) {
                watch.unconfined += 1;
                watch.folders.iter_mut().for_each(|(lane, folder)| folder.is_exposed |= *lane != site.job.lane);
            }
            // What stays on record after a breach is how the rules were before it.
            if !seen.iter().any(|it| matches!(it, Observation::Breach(_))) {
                seen.extend(watch.pin(record, policy::suspects_of_files(record, child)));
            }
        }
        (Some(Watched { child, is_suspect }), seen)
    }

    /// `site` has the record as it is now. `when` is such as `during attempt 3`.
    pub async fn end(&self, site: Site<'_>, Watched { child, is_suspect }: Watched, when: &str) -> Vec<Observation> {
        let (watch, lane) = (&mut *self.0.lock().await, site.job.lane);
        let mut edits = Vec::new();
        if watch.running > 0 {
            for file in &mut watch.files {
                edits.extend(file.take_edit().await);
            }
        }
        watch.read_plan(site.job).await;
        let mut seen = Vec::from_iter(watch.take_plan_edit().then(|| Observation::PlanEdited(when.into())));
        watch.running -= u32::from(is_suspect);
        watch.unconfined -= u32::from(is_suspect && can_leave_its_lane(site));

        let mut remains = Remains::Elsewhere;
        if let Some(folder) = watch.folders.get_mut(&lane) {
            let was_exposed = std::mem::replace(&mut folder.is_exposed, watch.unconfined > 0);
            let suspect =
                (was_exposed || (is_suspect && policy::suspects_of_files(site.record, child))).then_some(child);
            let before = folder.pinned.clone();
            let found = folder.pinned.take_edits(site.record, suspect, site.guardian).await;
            if found.outputs.iter().any(|path| !site.record.guard.is_output_of(child, path)) {
                seen.push(Observation::Outputs(child, found.outputs));
            }
            if !found.forbidden.is_empty() {
                remains = Remains::InWorkFolder;
                if edits.is_empty()
                    && policy::may_undo(site.record, lane, child)
                    && let Some(saved_as) = undo(site, &found.forbidden).await
                {
                    folder.pinned = before;
                    if folder.pinned.take_edits(site.record, suspect, site.guardian).await.forbidden.is_empty() {
                        remains = Remains::Undone(Some(saved_as));
                    }
                }
                edits.extend(found.forbidden.iter().map(ToString::to_string));
            }
        }
        seen.extend(
            (!edits.is_empty()).then(|| Observation::Breach(Breach { child, when: when.into(), edits, remains })),
        );
        seen
    }

    /// True if the check in hand has broken a rule in its folder. [`Guard::end`] will still find that.
    pub async fn would_trip(&self, site: Site<'_>) -> bool {
        let pinned = self.0.lock().await.folders.get(&site.job.lane).map(|folder| folder.pinned.clone());
        let Some(mut pinned) = pinned else { return false };
        !pinned.take_edits(site.record, Some(Child::Check), site.guardian).await.forbidden.is_empty()
    }

    /// Compares a folder that children of other lanes could reach, or else pins it as a person has left it.
    pub async fn settle(&self, site: Site<'_>) -> Option<Breach> {
        let watch = &mut *self.0.lock().await;
        watch.read_plan(site.job).await;
        watch.settle(site, false).await
    }

    /// For `work` in which loopctl itself rewrites the lane's files. It is not begun if a child has been at them.
    pub async fn moving<T>(&self, site: Site<'_>, work: impl Future<Output = T>) -> Result<T, Breach> {
        let (lane, mut watch) = (site.job.lane, self.0.lock().await);
        if watch.folders.get(&lane).is_some_and(|folder| folder.is_exposed)
            && let Some(breach) = watch.settle(site, false).await
        {
            return Err(breach);
        }
        let earlier = watch.folders.remove(&lane).map(|folder| folder.pinned);
        drop(watch);
        let done = work.await;
        let pinned = PinnedFolder::of(site.job, site.guardian, earlier.as_ref()).await;
        let watch = &mut *self.0.lock().await;
        watch.folders.extend(pinned.map(|pinned| (lane, Folder { pinned, is_exposed: watch.unconfined > 0 })));
        Ok(done)
    }

    /// For `work` in which loopctl itself writes the plan of `job`.
    pub async fn writing_plan<T>(&self, job: &Job, work: impl Future<Output = T>) -> T {
        if job.lane != Own {
            return work.await;
        }
        let watch = &mut *self.0.lock().await;
        watch.read_plan(job).await;
        let done = work.await;
        if let Some(plan) = &mut watch.plan {
            plan.listing = pinned::list("/".as_ref(), &plan.sources, Some(plan.listing.clone())).await;
        }
        // The plan may be among the protected files.
        watch.folders.entry(Own).and_modify(|folder| folder.pinned.read_at -= LISTING_LASTS);
        done
    }

    /// True, once, if a child has edited the plan.
    pub async fn take_plan_edit(&self, job: &Job) -> bool {
        let watch = &mut *self.0.lock().await;
        watch.read_plan(job).await;
        watch.take_plan_edit()
    }
}

fn can_leave_its_lane(site: Site<'_>) -> bool {
    site.job.lane == Own || !site.guardian.confinement().is_some_and(|it| it.is_strict())
}

impl Watch {
    async fn settle(&mut self, site: Site<'_>, may_reuse: bool) -> Option<Breach> {
        let (job, is_exposed) = (site.job, self.unconfined > 0);
        let known = self.folders.get_mut(&job.lane).filter(|folder| folder.pinned.is_of(job));
        match known {
            Some(folder) if may_reuse && folder.pinned.read_at.elapsed() < LISTING_LASTS => None,
            Some(folder) if folder.is_exposed => {
                folder.is_exposed = is_exposed;
                let found = folder.pinned.take_edits(site.record, Some(Child::Unknown), site.guardian).await;
                let edits: Vec<_> =
                    found.forbidden.iter().map(|edit| format!("{edit} in {}", job.workdir().display())).collect();
                let breach = Breach {
                    child: Child::Unknown,
                    when: "while other tasks ran".into(),
                    edits,
                    remains: Remains::InWorkFolder,
                };
                (!breach.edits.is_empty()).then_some(breach)
            }
            // A worktree that is still to be made has nothing to pin.
            _ if !job.workdir().is_dir() => None,
            _ => {
                let earlier = self.folders.remove(&job.lane).map(|folder| folder.pinned);
                let pinned = PinnedFolder::of(job, site.guardian, earlier.as_ref()).await;
                self.folders.extend(pinned.map(|pinned| (job.lane, Folder { pinned, is_exposed })));
                None
            }
        }
    }

    /// Only the plan in the job's own folder counts.
    async fn read_plan(&mut self, job: &Job) {
        if job.lane == Own && self.running == 0 {
            let path = job.tasks.as_ref().map(|tasks| job.workdir().join(&tasks.plan));
            let paths = path.iter().flat_map(|path| [Some(path.clone()), crate::plan::companion_of(path)]).flatten();
            let as_pattern = |path: PathBuf| Pattern::literal(&path.canonicalize().unwrap_or(path));
            let sources: Vec<_> = paths.filter_map(as_pattern).collect();
            let earlier = self.plan.take().filter(|plan| plan.sources == sources);
            let is_edited = earlier.as_ref().is_some_and(|plan| plan.is_edited);
            if !sources.is_empty() {
                let listing = pinned::list("/".as_ref(), &sources, earlier.map(|plan| plan.listing)).await;
                self.plan = Some(Plan { sources, listing, is_edited });
            }
        } else if let Some(plan) = &mut self.plan {
            let now = pinned::list("/".as_ref(), &plan.sources, Some(plan.listing.clone())).await;
            plan.is_edited |= self.unconfined > 0 && now.digest != plan.listing.digest;
            plan.listing = now;
        }
    }

    fn take_plan_edit(&mut self) -> bool {
        self.plan.as_mut().is_some_and(|plan| std::mem::take(&mut plan.is_edited))
    }

    /// `None` if the record holds these very rules already.
    fn pin(&self, record: &Record, with_folders: bool) -> Option<Observation> {
        let files = self.files.iter().filter(|file| file.is_within_reach);
        let files: Vec<_> = files.map(|file| (file.rule.clone(), file.fingerprint.clone())).collect();
        let folders = || self.folders.iter().take_while(|_| with_folders);
        let digests: Vec<_> = folders().map(|(lane, folder)| (lane, &folder.pinned.listing.digest)).collect();
        let fingerprint = Fingerprint::of(format!("{files:?} {digests:?} {:?}", record.settings.protected));
        let rules = || Rules { files, folders: folders().map(|(lane, folder)| folder.pinned.stored(*lane)).collect() };
        (record.guard.pin != Pin::Held(fingerprint.clone()))
            .then(|| Observation::Pinned(Arc::new(rules()), fingerprint))
    }
}

/// Saves the work folder, and returns the files to how they stood before the change's last attempt. Gives the ref.
async fn undo(Site { job, record, guardian, engine }: Site<'_>, edits: &[FileEdit]) -> Option<String> {
    let (lane, cancel) = (&record.lanes[job.lane], Cancel::default());
    let folder = engine?.work_folder(record, job.lane, guardian, &cancel, environment(job))?;
    let attempt = lane.attempt.as_ref().filter(|it| it.change == lane.change.as_ref().map(|change| change.id));
    let before = attempt.and_then(|attempt| attempt.snapshot.as_deref()).unwrap_or("HEAD");
    // An edit that came with someone else's commits is theirs. Undone, it would be missing from a merge that has them.
    if let (Some(attempt @ Attempt { head_before: Some(floor), .. }), Some(head)) =
        (attempt, folder.git.head().await.ok()?)
    {
        let drafts = Drafts { floor: floor.clone(), earlier: Vec::new() };
        if *floor != head && folder.squash_of(&drafts, &head, attempt.started_at).await.ok()?.merges_others_work() {
            return None;
        }
    }
    let saved = folder.put_back(edits, before, &format!("protected/{}", record.attempts_ever())).await;
    saved.ok().map(|saved| saved.reference)
}

/// Returns the protected files to how they were `pinned`, as far as git has them. Gives the refs that hold the edits.
pub async fn restore(pinned: &Rules, site: Site<'_>) -> Vec<String> {
    let mut saved = Vec::new();
    for folder in &pinned.folders {
        let edits = pinned::edits_since(folder, site.record, Child::Unknown, site.guardian).await.unwrap_or_default();
        if !edits.is_empty() {
            saved.extend(undo(Site { job: &Job { lane: folder.lane, ..site.job.clone() }, ..site }, &edits).await);
        }
    }
    saved
}

/// What was done to `pinned` by the children of a supervisor that died, with the lane of each breach.
pub async fn breaches_since(pinned: &Rules, record: &Record, guardian: &Guardian) -> Vec<(LaneId, Breach)> {
    let breach = |lane: LaneId, edits: Vec<String>, remains| {
        let (child, when) = suspect_in(record, lane);
        (!edits.is_empty()).then_some((lane, Breach { child, when, edits, remains }))
    };
    let mut breaches = Vec::new();
    for folder in &pinned.folders {
        let edits = pinned::edits_since(folder, record, suspect_in(record, folder.lane).0, guardian).await;
        let edits = edits.map_or_else(|words| vec![words], |edits| edits.iter().map(ToString::to_string).collect());
        breaches.extend(breach(folder.lane, edits, Remains::InWorkFolder));
    }
    let now = pinned.files.iter().map(|(rule, was)| (rule, was, rules::read(rule)));
    let edits = now.filter(|(_, was, now)| now != *was).map(|(rule, _, now)| rules::describe_edit(rule, &now));
    breaches.extend(breach(record.open_attempt().map_or(Own, Attempt::lane), edits.collect(), Remains::Elsewhere));
    breaches
}

fn suspect_in(record: &Record, lane: LaneId) -> (Child, String) {
    match record.lanes[lane].running() {
        Some(run) => (Child::Agent, format!("during {}", run.label())),
        None if matches!(record.guard.pin, Pin::Restoring(_)) => (Child::Unknown, "after what could be undone".into()),
        None => (Child::Unknown, "since loopctl was cut off in the middle of a step".into()),
    }
}
