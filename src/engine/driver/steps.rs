//! Taking one step: what is committed before it, which child it starts, and who carries it out.

use std::time::{Duration, SystemTime};

use super::{Course, Driver};
use crate::decide::{Draft, Line, Observation, Step};
use crate::engine::agents::{Readiness, attempt, brief, review, run};
use crate::engine::change::{confirm, discard, land, measure, receive, verify, worktree};
use crate::engine::host::{Result, now};
use crate::engine::rules::{self, Site};
use crate::engine::step::{Context, StepResult, Tools};
use crate::engine::{belongings, commands, issues, merge_queue, plan, pull_request};
use crate::git::Reading;
use crate::model::job::Job;
use crate::model::judge::Condition;
use crate::model::plan::Board;
use crate::model::rules::Child;
use crate::model::standing::Gate;
use crate::process::Cancel;
use crate::workspace::backup::Ran;

/// An attempt's result and the next start are saved in one transaction, unless they lie further apart than this.
const LONGEST_UNCOMMITTED: Duration = Duration::from_millis(20);

pub async fn carry_out(step: &Step, context: &Context<'_>) -> StepResult {
    match step {
        Step::Command => commands::run_order(context).await,
        Step::SetUp => commands::set_up(context).await,
        Step::Prepare => commands::prepare(context).await,
        Step::Gate => commands::gate(context).await,
        Step::EnsureWorktree => worktree::ensure(context).await,
        Step::ReadPlan => plan::read(context).await,
        Step::TakeBaseline => measure::take_baseline(context).await,
        Step::OpenChange(subject) => Box::pin(verify::open_change(context, subject)).await,
        Step::Verify => Box::pin(verify::verify(context)).await,
        Step::Measure => Box::pin(measure::measure(context)).await,
        Step::Confirm => Box::pin(confirm::confirm(context)).await,
        Step::Land => Box::pin(land::land(context)).await,
        Step::Push(commit) => land::push(context, commit).await,
        Step::Save => discard::save(context).await,
        Step::TakeOut(saved) => discard::take_out(context, saved).await,
        Step::ResetSlot => merge_queue::reset(context).await,
        Step::Merge(merge) => merge_queue::merge(context, merge).await,
        Step::PlanReceipt(incoming) => Box::pin(receive::plan(context, incoming)).await,
        Step::Receive(merge) => Box::pin(receive::receive(context, merge)).await,
        Step::FindDestination => Box::pin(pull_request::find_destination(context)).await,
        Step::DescribePullRequest => Box::pin(pull_request::describe(context)).await,
        Step::AskForChecks => Box::pin(pull_request::ask(context)).await,
        Step::ReplyToComments => Box::pin(pull_request::reply(context)).await,
        Step::ReadIssue => Box::pin(issues::read(context)).await,
        Step::TakeIssues => Box::pin(issues::take(context)).await,
        _ => unreachable!("the driver takes {step:?} itself"),
    }
}

/// What `step` starts that can run an agent's code. A new step does not compile until it has said so here.
fn child_of(step: &Step, job: &Job, board: &Board) -> Option<Child> {
    match step {
        Step::Dispatch(_) | Step::Review(_) => Some(Child::Agent),
        Step::Measure if job.tasks.is_some() => board.is_done().then_some(Child::Check),
        Step::Measure => job.stop.iter().any(Condition::is_a_command).then_some(Child::Check),
        Step::TakeBaseline | Step::OpenChange(_) | Step::Verify | Step::Confirm => Some(Child::Check),
        Step::SetUp => job.setup.as_ref().map(|_| Child::Setup),
        Step::Prepare => Some(Child::Prepare),
        Step::Gate => matches!(job.gate, Some(Gate::Command { .. })).then_some(Child::Gate),
        Step::Command => Some(Child::Command),
        Step::EnsureWorktree | Step::Land | Step::Push(_) => Some(Child::Hook),
        Step::ReadPlan | Step::Save | Step::TakeOut(_) | Step::ResetSlot | Step::Merge(_) => None,
        Step::PlanReceipt(_) | Step::Receive(_) => None,
        Step::FindDestination | Step::DescribePullRequest | Step::AskForChecks => None,
        Step::ReplyToComments | Step::ReadIssue | Step::TakeIssues => None,
        Step::Begin
        | Step::OpenRound
        | Step::RunSlots { .. }
        | Step::Claim(_)
        | Step::TakeTurn
        | Step::Conclude(_)
        | Step::Rest => None,
    }
}

fn has_a_breach(seen: &[Observation]) -> bool {
    seen.iter().any(|it| matches!(it, Observation::Breach(_)))
}

impl Driver<'_, '_> {
    pub(super) async fn take(&self, step: &Step, course: &mut Course) -> Result<()> {
        let (line, lane, job) = (course.line, course.line.lane(), &*course.job);
        let mut leased = self.leased.lock().await;
        match step {
            Step::Claim(task) => {
                return leased.commit_if_current(line, step, |draft, now| draft.claim(lane, task, now)).await.map(drop);
            }
            Step::TakeTurn => {
                return leased.commit_if_current(line, step, |draft, _| draft.take_turn(lane)).await.map(drop);
            }
            _ if line != Line::BetweenSlots && leased.has_lost_its_worktree(lane) => {
                leased.observe(lane, Observation::WorktreeLost);
                return Ok(());
            }
            _ => {}
        }
        let child = child_of(step, job, leased.draft.board());
        drop(leased);
        let of_slot = match lane.slot() {
            Some(slot) => Some(self.slot_guardians.guardian_of(slot, self.tools.guardian).await?),
            None => None,
        };
        let tools = Tools { guardian: of_slot.as_deref().unwrap_or(self.tools.guardian), ..self.tools };
        // These may take the reading that ended the step before them as their own. A landing reads for itself.
        let kept = course.reading.take();
        let kept = if let Step::Verify | Step::Dispatch(_) | Step::Review(_) = step { kept } else { None };
        if child == Some(Child::Agent) {
            return self.commit_if_slow(Box::pin(self.run_agent(tools, line, step, job, kept))).await;
        }
        let work = async |view: Draft| {
            let (context, began) = (Context::new(tools, job, &view, kept), SystemTime::now());
            let moves_files = matches!(
                step,
                Step::EnsureWorktree | Step::ResetSlot | Step::Merge(_) | Step::Receive(_) | Step::TakeOut(_)
            );
            let (work, site) = (
                Box::pin(carry_out(step, &context)),
                Site { job, record: view.record(), guardian: tools.guardian, engine: None },
            );
            let seen = match moves_files {
                true => {
                    tools.guard.moving(site, work).await.unwrap_or_else(|breach| Ok(vec![Observation::Breach(breach)]))
                }
                false => work.await,
            };
            // A check runs the agent's code too.
            let is_judging = matches!(step, Step::Measure | Step::Verify) && view.record().awaits_check(lane);
            let lost = if is_judging { belongings::losses(&context, Ran::CheckSince(began)).await } else { Vec::new() };
            Ok((seen, lost, context.into_reading()))
        };
        let (done, found) = self.commit_if_slow(self.guarded(tools, line, step, job, child, work)).await?;
        let mut leased = self.leased.lock().await;
        if let Some((seen, lost, reading)) = done {
            lost.into_iter().for_each(|notice| leased.observe(lane, notice));
            // A check that has changed the rules has given no verdict.
            if !(has_a_breach(&found) && child == Some(Child::Check)) {
                course.reading = if has_a_breach(&found) { None } else { reading };
                leased.apply(lane, step, seen)?;
            }
        }
        leased.apply(lane, step, Ok(found))
    }

    /// The one place where the loop starts a `child`. It pins the rules, commits what has to be on record, does `work`
    /// unless `step` is no longer the right one, and compares the rules. Gives the result and what the guard found.
    async fn guarded<T>(
        &self,
        tools: Tools<'_>,
        line: Line,
        step: &Step,
        job: &Job,
        child: Option<Child>,
        work: impl AsyncFnOnce(Draft) -> Result<T>,
    ) -> Result<(Option<T>, Vec<Observation>)> {
        let (mut watched, mut pinned) = (None, Vec::new());
        if rules::has_rules(job) && (child.is_some() || *step == Step::Measure) {
            let record = self.leased.lock().await.draft.record().clone();
            (watched, pinned) =
                tools.guard.begin(Site { job, record: &record, guardian: tools.guardian, engine: None }, child).await;
        }
        let mut leased = self.leased.lock().await;
        // An agent's start has a commit of its own.
        let must_commit = child != Some(Child::Agent) && pinned.iter().any(|it| matches!(it, Observation::Pinned(..)));
        pinned.into_iter().for_each(|observation| leased.observe(line.lane(), observation));
        let view = match step {
            Step::Command => leased.commit_if_current(line, step, Draft::take_order).await,
            _ if must_commit || step.is_irreversible() => leased.commit_if_current(line, step, |_, _| {}).await,
            _ => Ok(line.next(&leased.draft, now()).as_ref() == Some(step)),
        };
        let view = match view {
            Ok(true) => leased.ready_for(step, job).await.map(Some),
            other => other.map(|_| None),
        };
        drop(leased);
        let done = match view {
            Ok(Some(view)) => work(view).await.map(Some),
            other => other.map(|_| None),
        };
        let refused = tools.guardian.take_refused_paths();
        if !refused.is_empty() {
            self.leased.lock().await.observe(line.lane(), Observation::KeptFrom(refused));
        }
        let Some((watched, child)) = watched.zip(child) else { return Ok((done?, Vec::new())) };
        let record = self.leased.lock().await.draft.record().clone();
        let when = record.lanes[job.lane]
            .running()
            .map_or(format!("while {child} ran"), |run| format!("during {}", run.label()));
        let site = Site { job, record: &record, guardian: tools.guardian, engine: Some(tools.engine) };
        let found = tools.guard.end(site, watched, &when).await;
        Ok((done?, found))
    }

    /// No agent starts without a committed row.
    async fn run_agent(
        &self,
        tools: Tools<'_>,
        line: Line,
        step: &Step,
        job: &Job,
        kept: Option<Reading>,
    ) -> Result<()> {
        let has_input = matches!(step, Step::Dispatch(assignment) if brief::agent_for(job, assignment).input.is_some());
        let prepare = async |view: Draft| {
            let context = Context::new(tools, job, &view, kept);
            let readiness = match step {
                Step::Dispatch(assignment) => attempt::prepare(&context, assignment).await,
                Step::Review(seat) => review::prepare(&context, *seat).await,
                _ => unreachable!("{step:?} starts no agent"),
            };
            Ok((readiness, view.record().told.clone()))
        };
        let (readiness, found) =
            self.guarded(tools, line, step, job, has_input.then_some(Child::Input), prepare).await?;
        let mut leased = self.leased.lock().await;
        // The snapshot and the prompt are out of date after a breach.
        let readiness = if has_a_breach(&found) { None } else { readiness };
        leased.apply(job.lane, step, Ok(found))?;
        let (prepared, told) = match readiness {
            None => return Ok(()),
            Some((Ok(Readiness::Ready(prepared)), told)) => (prepared, told),
            Some((Ok(Readiness::NotReady(observation)), _)) => {
                return leased.apply(job.lane, step, Ok(vec![*observation]));
            }
            Some((Err(failure), _)) => return leased.apply(job.lane, step, Err(failure)),
        };
        drop(leased);
        let run = async |before: Draft| {
            drop(before);
            let mut leased = self.leased.lock().await;
            if !leased.commit_start(line, step, &prepared, &told).await? {
                return Ok(None);
            }
            let view = leased.draft.view();
            drop(leased);
            let (mut seen, span) = run::run_agent(&Context::new(tools, job, &view, None), &prepared).await;
            if let Step::Dispatch(_) = step {
                // An attempt that `stop` has ended may have done harm too.
                let cancel = Cancel::default();
                let context = Context::new(Tools { cancel: &cancel, ..tools }, job, &view, None);
                seen.splice(..0, Box::pin(belongings::compare(&context, SystemTime::now())).await);
                Box::pin(belongings::tidy_worktree(&context)).await;
            }
            Ok(Some((seen, span)))
        };
        let (ended, found) = self.guarded(tools, line, step, job, Some(Child::Agent), run).await?;
        let mut leased = self.leased.lock().await;
        if let Some((mut observations, span)) = ended.flatten() {
            if let Some(Observation::Finished(finish)) = observations.last_mut() {
                finish.has_broken_a_rule = has_a_breach(&found);
            }
            leased.close_attempt(job.lane, observations, span);
        }
        leased.apply(job.lane, step, Ok(found))
    }

    /// Awaits `work`. If that takes a while, what has been observed is committed meanwhile.
    async fn commit_if_slow<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let mut work = std::pin::pin!(work);
        if let Ok(done) = tokio::time::timeout(LONGEST_UNCOMMITTED, &mut work).await {
            return done;
        }
        let flush = async { self.leased.lock().await.flush().await };
        let (flushed, done) = tokio::join!(Box::pin(flush), work);
        flushed.and(done)
    }
}
