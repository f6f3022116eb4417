//! Jobs that a release left in mid-flight go on from where they were.
//!
//! `tests/ledgers/record-in-flight` makes the fixtures, and shows how each job got where it is. Its agent wrote
//! "before the upgrade" and the agent here writes "after the upgrade", so a file tells whose work it holds.
//! In a plan, T1 is finished and pushed, the job was caught at T2, and T3 has not begun.

use std::fs;
use std::path::Path;

use sha2::{Digest, Sha256};

use crate::support::*;

const WORKTREES: &str = "../home/state/loopctl/worktrees";

const OLD_WORK: &str = "before the upgrade\n";
const NEW_WORK: &str = "after the upgrade\n";

/// The agent and the reviewer note each start and keep the prompt of their last, under names such as `agent-T2`.
const NOTE_THE_START: &str = r#"
start=$(basename "$0")${LOOPCTL_TASK:+-$LOOPCTL_TASK}
echo "$start" >>"$SCRATCH/starts"
cat >"$SCRATCH/$start.prompt"
"#;
const WORK: &str = r#"echo "after the upgrade" >>"${LOOPCTL_TASK:-work}.txt""#;

/// Runs a test on each kind of ledger, in each of these formats.
macro_rules! from_formats {
    ($name:ident: $($module:ident),+) => {
        mod $name {$(
            mod $module {
                use crate::support::Sandbox;

                #[test]
                fn sqlite() {
                    super::super::$name($crate::upgrade::Release(Sandbox::new(), stringify!($module)));
                }

                #[test]
                fn postgres() {
                    super::super::$name($crate::upgrade::Release(Sandbox::on_postgres(), stringify!($module)));
                }
            }
        )+}
    };
}

/// An empty sandbox, and the format to restore in it, such as `format_3`.
struct Release(Sandbox, &'static str);

/// One recorded job, restored with its ledger, checkout, worktree and remote.
struct OldJob {
    s: Sandbox,
    name: &'static str,
}

impl OldJob {
    fn restore(Release(mut s, format): Release, name: &'static str) -> Self {
        let fixtures = format!("{}/tests/ledgers/{}/in-flight", env!("CARGO_MANIFEST_DIR"), format.replace('_', "-"));
        let kind = if s.ledger_url().is_some() { "postgres" } else { "sqlite" };
        let url = s.ledger_url().map_or_else(|| format!("sqlite://{}", s.path("../old.db").display()), str::to_owned);
        s.set_env("LOOPCTL_LEDGER", &url);
        s.set_env("FIXTURES", &fixtures);

        let root = s.path("../").canonicalize().unwrap();
        s.sh(&format!(r#"tar --extract --no-same-owner --file "$FIXTURES/{kind}.tar.gz" --directory .."#)).exits(0);
        let mut replacements = rename_worktrees(&s, &root);
        replacements.push(("@ROOT@".to_owned(), root.display().to_string()));
        for folder in ["checkouts", "home/state"] {
            rewrite_text_files(&root.join(folder), &replacements);
        }
        execute(&url, &replace_all(fs::read_to_string(format!("{fixtures}/{kind}.sql")).unwrap(), &replacements));

        let job = Self { s, name };
        job.stand_in("agent", WORK);
        job.stand_in("reviewer", "echo SHIP");
        job.s.write("../scratch/verify", r#"test -e "$LOOPCTL_TASK.txt""#);
        job.s.write("../scratch/starts", "");
        job
    }

    fn stand_in(&self, role: &str, script: &str) {
        self.s.write(&format!("../scratch/{role}"), format!("{NOTE_THE_START}{script}\n"));
    }

    /// For `run` and `tick`, which take the job's file.
    #[track_caller]
    fn drive(&self, command: &str) -> Output {
        self.s.loopctl(&format!("{command} ../checkouts/{}/loop.toml", self.name))
    }

    #[track_caller]
    fn resume(&self) {
        self.s.loopctl(&format!("resume {}", self.name)).exits(0);
    }

    #[track_caller]
    fn status(&self) -> Value {
        self.s.status_of(self.name)
    }

    #[track_caller]
    fn ask(&self, command: &str) -> Value {
        self.s.loopctl(&format!("{command} {} --json", self.name)).exits(0).json()
    }

    /// Every start of the agent or the reviewer since the upgrade, in order.
    fn starts(&self) -> Vec<String> {
        self.s.read("../scratch/starts").lines().map(str::to_owned).collect()
    }

    fn prompt_of(&self, start: &str) -> String {
        self.s.read(&format!("../scratch/{start}.prompt"))
    }

    #[track_caller]
    fn git(&self, args: &str) -> String {
        self.s.sh(&format!("git -C ../checkouts/{} {args}", self.name)).exits(0).stdout
    }

    #[track_caller]
    fn remote_git(&self, args: &str) -> String {
        self.s.sh(&format!("git -C ../remotes/{}.git {args}", self.name)).exits(0).stdout
    }

    fn branch(&self) -> String {
        format!("loopctl/{}", self.name)
    }

    /// Empty while the remote has no such branch.
    fn pushed_commit(&self) -> String {
        self.remote_git(&format!("for-each-ref --format='%(objectname)' refs/heads/{}", self.branch()))
    }

    #[track_caller]
    fn pushed_file(&self, path: &str) -> String {
        self.remote_git(&format!("show {}:{path}", self.branch()))
    }

    /// Runs the job to its end, and asserts what holds for every job that pushes from a worktree.
    #[track_caller]
    fn run_to(&self, exit_code: i32) {
        let old_tip = self.pushed_commit();
        let (old_worktrees, main) = (self.git("worktree list").lines().count(), self.git("rev-parse main"));
        self.drive("run").exits(exit_code);

        assert_eq!(self.pushed_commit(), self.git(&format!("rev-parse {}", self.branch())), "all of it is pushed");
        assert_eq!(self.git("worktree list").lines().count(), old_worktrees, "the old worktree is used");
        assert_eq!(self.git("status --porcelain"), "", "the user's checkout is left alone");
        assert_eq!(self.git("rev-parse main"), main, "the user's branch is left alone");
        if exit_code == DONE && !old_tip.is_empty() {
            assert_eq!(
                self.git(&format!("rev-list {} ^{}", old_tip.trim(), self.branch())),
                "",
                "no pushed commit is lost"
            );
        }
    }

    /// The old work on T1 and T2 is pushed as it was, with the new work on T3, each in a commit of its own.
    #[track_caller]
    fn assert_plan_is_finished(&self) {
        let files = ["T1.txt", "T2.txt", "T3.txt"];
        assert_eq!(files.map(|file| self.pushed_file(file)), [OLD_WORK, OLD_WORK, NEW_WORK]);
        let [first, second, third] =
            files.map(|file| self.remote_git(&format!("rev-list {} -- {file}", self.branch())));
        assert!(first != second && second != third, "two tasks share a commit");
        assert_eq!(self.pushed_file("PLAN.md"), "- [x] T1: First\n- [x] T2: Second\n- [x] T3: Third\n");
        assert_eq!(column(&self.ask("tasks"), "state"), ["done"; 3]);
        assert_has(&self.status(), json!({ "state": "done", "round": 1, "attempts": 3 }));
    }
}

/// A worktree's name ends in a digest of its checkout's path, which is another here. Gives each old and new name.
///
/// The formula is the release's, and is repeated here on purpose: a later version must find the worktree there.
fn rename_worktrees(s: &Sandbox, root: &Path) -> Vec<(String, String)> {
    let folder = s.path(WORKTREES);
    let old_names: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().file_name()).collect();
    let mut renamed = Vec::new();
    for old_name in old_names {
        let old_name = old_name.to_str().unwrap();
        let (stem, _) = old_name.rsplit_once('-').unwrap();
        let (job, lane) = (stem.split("-slot-").next().unwrap(), stem.replace("-slot-", "/slot-"));
        let digest = Sha256::digest(format!("{lane}/{}/checkouts/{job}", root.display()));
        let new_name = format!("{stem}-{}", hex::encode(&digest[..4]));
        fs::rename(folder.join(old_name), folder.join(&new_name)).unwrap();
        let in_git = root.join("checkouts").join(job).join(".git/worktrees");
        fs::rename(in_git.join(old_name), in_git.join(&new_name)).unwrap();
        renamed.push((old_name.to_owned(), new_name));
    }
    renamed
}

fn rewrite_text_files(folder: &Path, replacements: &[(String, String)]) {
    for entry in walkdir::WalkDir::new(folder) {
        let path = entry.unwrap().into_path();
        if let Ok(text) = fs::read_to_string(&path)
            && text.contains("@ROOT@")
        {
            fs::write(path, replace_all(text, replacements)).unwrap();
        }
    }
}

fn replace_all(text: String, replacements: &[(String, String)]) -> String {
    replacements.iter().fold(text, |text, (old, new)| text.replace(old, new))
}

/// T2's attempt is over and its review is owed, so the reviewer is the first to start, and is shown T2's work alone.
#[track_caller]
fn goes_on_with_the_review(job: &OldJob) {
    job.run_to(DONE);
    assert_eq!(job.starts(), ["reviewer-T2", "agent-T3", "reviewer-T3"]);
    assert_mentions(&job.prompt_of("reviewer-T2"), "+++ b/T2.txt");
    assert_omits(&job.prompt_of("reviewer-T2"), "+++ b/T1.txt");
    job.assert_plan_is_finished();
}

from_formats!(a_task_whose_killed_attempt_did_the_work_needs_no_other: format_2, format_3);
fn a_task_whose_killed_attempt_did_the_work_needs_no_other(s: Release) {
    let job = OldJob::restore(s, "killed-in-task");
    goes_on_with_the_review(&job);
    assert_eq!(column(&job.ask("history"), "outcome"), ["ok", "lost", "ok"]);
}

from_formats!(a_task_killed_in_its_verify_needs_no_new_attempt: format_2, format_3);
fn a_task_killed_in_its_verify_needs_no_new_attempt(s: Release) {
    let job = OldJob::restore(s, "killed-in-verify");
    goes_on_with_the_review(&job);
    assert_eq!(column(&job.ask("history"), "outcome"), ["ok"; 3]);
}

from_formats!(a_task_killed_in_its_verify_is_not_taken_as_verified: format_2, format_3);
fn a_task_killed_in_its_verify_is_not_taken_as_verified(s: Release) {
    let job = OldJob::restore(s, "killed-in-verify");
    job.s.write("../scratch/verify", r#"[ $LOOPCTL_TASK = T1 ] || grep -qs after "$LOOPCTL_TASK.txt""#);
    job.run_to(DONE);
    assert_eq!(job.starts(), ["agent-T2", "reviewer-T2", "agent-T3", "reviewer-T3"]);
    assert_eq!(job.pushed_file("T2.txt"), [OLD_WORK, NEW_WORK].concat());
}

from_formats!(a_task_killed_in_its_review_is_reviewed_again: format_2, format_3);
fn a_task_killed_in_its_review_is_reviewed_again(s: Release) {
    let job = OldJob::restore(s, "killed-in-review");
    goes_on_with_the_review(&job);
    assert_eq!(column(&job.ask("history --reviews"), "outcome"), ["ok", "lost", "ok", "ok"]);
}

from_formats!(a_verified_task_gets_its_review: format_2, format_3);
fn a_verified_task_gets_its_review(s: Release) {
    goes_on_with_the_review(&OldJob::restore(s, "review-owed"));
}

/// T2 is shipped, so it reaches the remote with no new attempt or review, and before the work on T3 begins.
#[track_caller]
fn delivers_before_going_on(job: &OldJob) {
    let look = format!(r#"git ls-tree --name-only origin/{} >"$SCRATCH/pushed-files""#, job.branch());
    job.stand_in("agent", &format!("{look}\n{WORK}"));
    job.run_to(DONE);
    assert_eq!(job.starts(), ["agent-T3", "reviewer-T3"]);
    assert_mentions(&job.s.read("../scratch/pushed-files"), "T2.txt");
    job.assert_plan_is_finished();
}

from_formats!(an_owed_push_is_made: format_2, format_3);
fn an_owed_push_is_made(s: Release) {
    delivers_before_going_on(&OldJob::restore(s, "push-owed"));
}

from_formats!(an_owed_commit_is_made: format_2);
fn an_owed_commit_is_made(s: Release) {
    delivers_before_going_on(&OldJob::restore(s, "commit-owed"));
}

from_formats!(a_reviewers_findings_reach_the_next_attempt: format_2, format_3);
fn a_reviewers_findings_reach_the_next_attempt(s: Release) {
    let job = OldJob::restore(s, "needs-work");
    job.run_to(DONE);
    assert_eq!(job.starts(), ["agent", "reviewer"]);
    assert_mentions(&job.prompt_of("agent"), "It lacks a second line.");
    // The diff starts where the job did, and not at the upgrade.
    assert_mentions(&job.prompt_of("reviewer"), "+before the upgrade");
    assert_eq!(job.pushed_file("work.txt"), [OLD_WORK, NEW_WORK].concat());
    assert_has(&job.status(), json!({ "state": "done", "round": 1, "attempts": 2 }));
}

from_formats!(vetoed_work_is_not_done_until_it_is_shipped: format_2, format_3);
fn vetoed_work_is_not_done_until_it_is_shipped(s: Release) {
    let job = OldJob::restore(s, "needs-work");
    job.stand_in("reviewer", "echo Still not.; echo NEEDS_WORK");
    job.drive("run").exits(BLOCKED);
    // One of the three rounds was spent before the upgrade.
    assert_eq!(job.starts(), ["agent", "reviewer", "agent", "reviewer"]);
    assert_eq!(job.pushed_commit(), "");
}

from_formats!(a_killed_attempt_is_lost_and_its_files_are_kept: format_2, format_3);
fn a_killed_attempt_is_lost_and_its_files_are_kept(s: Release) {
    let job = OldJob::restore(s, "killed-in-attempt");
    job.run_to(DONE);
    assert_eq!(job.starts(), ["agent"]);
    assert_eq!(column(&job.ask("history"), "outcome"), ["lost", "ok"]);
    assert_eq!(["draft.txt", "work.txt"].map(|file| job.pushed_file(file)), [OLD_WORK, NEW_WORK]);
}

from_formats!(a_blocked_tasks_work_is_saved_and_taken_out: format_2);
fn a_blocked_tasks_work_is_saved_and_taken_out(s: Release) {
    let job = OldJob::restore(s, "discard-owed");
    job.run_to(BLOCKED);
    assert_eq!(job.starts(), ["agent-T3", "reviewer-T3"]);
    assert_eq!(column(&job.ask("tasks"), "state"), ["done", "blocked", "done"]);
    assert_eq!(["T1.txt", "T3.txt"].map(|file| job.pushed_file(file)), [OLD_WORK, NEW_WORK]);
    assert_eq!(job.remote_git(&format!("rev-list {} -- committed.txt loose.txt", job.branch())), "");

    let task = job.s.loopctl("tasks discard-owed T2 --json").exits(0).json();
    let saved_as = task["saved_as"].as_str().expect("the ref that holds the work");
    assert_eq!(job.git(&format!("show {saved_as}:committed.txt")), OLD_WORK);
    assert_eq!(job.git(&format!("show {saved_as}:loose.txt")), "wrong\n");
}

from_formats!(a_plan_is_revised_by_its_findings_before_any_task: format_2, format_3);
fn a_plan_is_revised_by_its_findings_before_any_task(s: Release) {
    let job = OldJob::restore(s, "plan-needs-work");
    let revise = "echo '- [ ] T4: Fourth' >>PLAN.md";
    job.stand_in("agent", &format!("if [ -n \"$LOOPCTL_TASK\" ]; then {WORK}; else {revise}; fi"));
    job.run_to(DONE);
    let starts = job.starts();
    assert_eq!(starts[..3], ["agent", "reviewer", "agent-T1"]);
    assert_eq!(starts.len(), 10, "the plan and four tasks take one attempt and one review each: {starts:?}");
    assert_mentions(&job.prompt_of("agent"), "It lacks a fourth task.");
    assert_eq!(job.pushed_file("T4.txt"), NEW_WORK);
}

/// The job's check is met, so only its being blocked keeps it from being done.
#[track_caller]
fn stays_blocked(job: &OldJob, cause: &str) {
    job.drive("run").exits(BLOCKED);
    assert_mentions(&job.status()["reason"], cause);
    assert_eq!(job.starts(), [""; 0]);
    assert_eq!(job.pushed_commit(), "");
}

from_formats!(a_tripped_guard_blocks_until_resume_accepts_the_change: format_2, format_3);
fn a_tripped_guard_blocks_until_resume_accepts_the_change(s: Release) {
    let job = OldJob::restore(s, "guard-tripped");
    stays_blocked(&job, "rules.txt");
    job.resume();
    job.run_to(DONE);
    assert_eq!(job.starts(), [""; 0]);
    assert_eq!(["work.txt", "rules.txt"].map(|file| job.pushed_file(file)), [OLD_WORK, "No rules.\n"]);
}

from_formats!(work_that_needed_a_person_is_reviewed_again_after_resume: format_2, format_3);
fn work_that_needed_a_person_is_reviewed_again_after_resume(s: Release) {
    let job = OldJob::restore(s, "needs-human");
    stays_blocked(&job, "Someone must choose a licence.");
    job.resume();
    job.run_to(DONE);
    // An attempt may come first, but the last word is the reviewer's.
    assert_eq!(job.starts().last().map(String::as_str), Some("reviewer"));
    assert!(job.pushed_file("work.txt").starts_with(OLD_WORK));
}

from_formats!(a_standing_job_finishes_its_episode_and_has_another: format_2, format_3);
fn a_standing_job_finishes_its_episode_and_has_another(s: Release) {
    let job = OldJob::restore(s, "mid-episode");
    let work = "../checkouts/mid-episode/work.txt";
    let tick_until_met = || {
        wait_until("the condition to hold", || {
            job.drive("tick").exits(0);
            job.s.exists(work) && job.s.read(work).lines().count() >= 2
        });
    };

    tick_until_met();
    assert_eq!(job.s.read(work), [OLD_WORK, NEW_WORK].concat());
    assert_has(&job.status(), json!({ "state": "active", "round": 2, "attempts": 2, "attempts_total": 4 }));

    job.s.remove(work);
    tick_until_met();
    assert_eq!(job.starts(), ["agent"; 3]);
    assert_has(&job.status(), json!({ "state": "active", "round": 3, "attempts": 2, "attempts_total": 6 }));
}

from_formats!(tasks_killed_in_several_slots_keep_their_work: format_3);
fn tasks_killed_in_several_slots_keep_their_work(s: Release) {
    let job = OldJob::restore(s, "killed-in-slots");
    job.run_to(DONE);
    assert_eq!(job.starts(), [""; 0]);
    assert_eq!(["T1.txt", "T2.txt", "T3.txt"].map(|file| job.pushed_file(file)), [OLD_WORK; 3]);
    assert_eq!(job.remote_git(&format!("rev-list --count main..{}", job.branch())), "3\n");
    assert_eq!(column(&job.ask("history"), "outcome"), ["ok", "lost", "lost"]);
}

from_formats!(an_edit_by_an_agent_that_the_release_lost_is_still_found: format_3);
fn an_edit_by_an_agent_that_the_release_lost_is_still_found(s: Release) {
    stays_blocked(&OldJob::restore(s, "killed-after-an-edit"), "rules.txt");
}

from_formats!(an_interrupted_revert_is_finished_before_the_next_attempt: format_3);
fn an_interrupted_revert_is_finished_before_the_next_attempt(s: Release) {
    finishes_the_revert(&OldJob::restore(s, "mid-revert"));
}

from_formats!(a_revert_that_was_held_is_finished_after_resume: format_3);
fn a_revert_that_was_held_is_finished_after_resume(s: Release) {
    let job = OldJob::restore(s, "held-revert");
    job.drive("run").exits(BLOCKED);
    job.resume();
    finishes_the_revert(&job);
}

#[track_caller]
fn finishes_the_revert(job: &OldJob) {
    job.stand_in("agent", r#"cp number "$SCRATCH/found"; echo 10 >number"#);
    job.run_to(DONE);
    assert_eq!((job.starts().len(), job.s.scratch("found").as_str()), (1, "90\n"));
    assert_eq!(
        job.remote_git(&format!("log --format= -p {} -- number | grep '^+[0-9]'", job.branch())),
        "+10\n+90\n+100\n"
    );
    let saved = job.git(&format!("for-each-ref --format='%(refname)' refs/loopctl/{}/reverted", job.name));
    assert_eq!(job.git(&format!("show {}:number", saved.trim())), "120\n");
}

from_formats!(a_job_that_waited_for_checks_asks_about_the_same_pull_request: format_3);
fn a_job_that_waited_for_checks_asks_about_the_same_pull_request(s: Release) {
    let mut job = OldJob::restore(s, "awaiting-checks");
    let (github, pushed) = (GitHub::start(&mut job.s), job.pushed_commit());
    let url = "https://github.invalid/acme/widgets/pull/1";
    let mut world = github.world();
    world.remote = job.s.path("../remotes/awaiting-checks.git");
    world.pulls.push(json!({ "number": 1, "state": "open", "html_url": url, "body": "", "opened_from": job.branch() }));
    drop(world);

    job.run_to(DONE);

    assert_eq!((job.starts().len(), job.pushed_commit(), github.world().pulls.len()), (0, pushed.clone(), 1));
    assert_eq!(github.world().asked.last().map(String::as_str), Some(pushed.trim()));
    assert_has(&job.status(), json!({ "pull_request": { "url": url, "checks": "1 check passed" } }));
}
