//! `loopctl status`

use super::ask;
use super::context::Global;
use super::exit::{Outcome, SUCCESS};
use super::show::{self, Facts, or_dash, relative, when};
use crate::decide::{fallback, to_read};
use crate::engine::now;
use crate::model::Time;
use crate::model::change::BranchCommit;
use crate::model::record::{LaneId, State};
use crate::model::text::{count, dollars, moment, one_line, plain};
use crate::report::{evidence, words};
use crate::summary::Summary;

#[derive(clap::Args)]
pub struct Args {
    /// A job's name or file; without one, every job is listed
    job: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn execute(args: Args, global: &Global) -> Outcome {
    let ledger = global.ledger().await?;
    if let Some(job) = &args.job {
        let summary = Summary::of(ledger, global.find(job).await?, now()).await?;
        if args.json {
            show::json(&summary)
        } else {
            print_job(&summary, now())
        }
        return Ok(SUCCESS);
    }
    match Summary::fleet(ledger, now()).await? {
        fleet if args.json => show::json(&fleet),
        fleet if fleet.is_empty() => show::line(format!("No jobs in {}. `loopctl run` starts one.", ledger.address())),
        fleet => print_fleet(fleet, now()),
    }
    for (_, cause) in crate::summary::refused_files(ledger).await?.iter().filter(|_| !args.json) {
        show::line(format!("\nA job file was refused, so its job has never run: {}", plain(cause)));
    }
    Ok(SUCCESS)
}

fn print_fleet(mut fleet: Vec<Summary>, now: Time) {
    fleet.sort_by_key(|job| !job.needs_a_person());
    let row = |job: &Summary| {
        let wake = match (job.overdue_since, job.next_wake) {
            _ if job.owner.is_some() => "running".into(),
            (Some(_), _) => "overdue".into(),
            (_, Some(at)) if at <= now => "due".into(),
            (_, at) => or_dash(at.map(|at| relative(at, now))),
        };
        let asks = if job.state == State::Active && !job.questions.is_empty() {
            format!("{}; ", count(job.questions.len(), "question"))
        } else {
            String::new()
        };
        let undelivered = job.pages_pending + job.pages_failed;
        let pages =
            if undelivered > 0 { format!("{} undelivered; ", count(undelivered, "page")) } else { String::new() };
        let if_known = |count: String| if job.unreadable { "-".into() } else { count };
        vec![
            job.name.clone(),
            job.state.to_string(),
            if_known(format!("{}/{}", job.attempts, job.max_iterations)),
            if_known(job.verified.to_string()),
            or_dash(job.record.round.spend.charged_usd().map(dollars)),
            wake,
            one_line(&(asks + &pages + job.fault.as_deref().unwrap_or(&job.reason)), 100),
        ]
    };
    show::table(&["JOB", "STATE", "ATTEMPTS", "PROGRESSED", "COST", "NEXT WAKE", "WHY"], fleet.iter().map(row));
}

fn print_job(job: &Summary, now: Time) {
    print_headline(job);
    let mut facts = Facts::default();
    if job.state != State::Active {
        facts.add("since", format!("{}, by {}", when(job.changed_at, now), job.changed_by));
    }
    facts.maybe("fault", job.fault.as_ref());
    facts.maybe("refused", job.refusal.as_ref());
    facts.maybe(
        "overdue",
        job.overdue_since.map(|since| format!("since {}; is a scheduler running?", when(since, now))),
    );
    match job.last_check.as_ref().zip(job.checked_at) {
        Some((check, at)) => {
            facts.add("last check", format!("{}, {}", check.verdict, relative(at, now)));
            facts.add_check(check);
        }
        None if job.record.settings.unmeasured => {}
        None => facts.add("last check", "none yet"),
    }
    add_counts(&mut facts, job);
    add_changes(&mut facts, job);
    to_read::first(&job.record, &[]).iter().for_each(|(label, words)| facts.add(&label.to_lowercase(), words));
    evidence::facts(job).iter().for_each(|fact| facts.add(&fact.label.to_lowercase(), &fact.value));
    let in_slots = || job.record.open_attempts().filter_map(|attempt| Some((attempt.slot?, attempt)));
    for (slot, attempt) in in_slots() {
        let (task, started) = (attempt.task.as_deref().unwrap_or_default(), relative(attempt.started_at, now));
        facts.add(&format!("slot {slot}"), format!("{}, on task {task}, started {started}", attempt.label()));
    }
    if in_slots().next().is_none()
        && let Some(attempt) = job.last_attempt.as_ref()
    {
        let at = attempt.ended_at.unwrap_or(attempt.started_at);
        facts.add("last attempt", format!("number {}, {}, {}", attempt.number, attempt.outcome, relative(at, now)));
    }
    add_agents(&mut facts, job, now);
    facts.maybe(
        "last error",
        job.last_attempt
            .as_ref()
            .and_then(|attempt| attempt.error.as_ref())
            .or(job.record.lanes[LaneId::Own].previous_error.as_ref()),
    );
    if job.events_pending + job.events_dropped > 0 {
        facts.add("events", format!("{} pending, {} dropped", job.events_pending, job.events_dropped));
    }
    facts.maybe("commands", (job.commands_pending > 0).then(|| format!("{} waiting", job.commands_pending)));
    let approval =
        job.approval.as_ref().map(|it| format!("plan version {}, by {}, {}", it.version, it.by, relative(it.at, now)));
    facts.maybe("approved", approval);
    facts.maybe("held by", job.owner.as_ref());
    let schedule = job.schedule.as_ref().map(|schedule| format!("; schedule {schedule}")).unwrap_or_default();
    facts.maybe("next wake", job.next_wake.filter(|_| job.owner.is_none()).map(|at| when(at, now) + &schedule));
    add_pages(&mut facts, job);
    let file = job.file.as_ref().map_or("given by flags".into(), |file| file.display().to_string());
    facts.add("job file", format!("{file}; version {}, loaded {}", job.version, relative(job.loaded_at, now)));
    if let Some(rates) = job.rates.filter(|rates| rates.before_change.is_some()) {
        facts.maybe("before that", rates.before_change);
        facts.add("since then", rates.since_change.map_or("no attempts".into(), |rate| rate.to_string()));
    }
    add_next(&mut facts, job);
    facts.print();
    ask::print_questions(job);
    print_excerpts(job);
}

pub fn print_excerpts(job: &Summary) {
    for (title, lines) in evidence::excerpts(job) {
        show::line(format!("\n{}", console::style(title).bold()));
        plain(&lines).lines().for_each(|line| show::line(format!("  {line}")));
    }
}

/// A reason of several lines is an agent's or a reviewer's question, which is shown whole with its answers.
pub fn print_headline(job: &Summary) {
    let is_asked = job.questions.iter().any(|question| question.text == job.reason);
    let reason = if is_asked { job.reason.lines().next().unwrap_or_default() } else { &job.reason };
    show::line(format!("{} is {}: {}", job.name, show::state(job.state), plain(reason)));
}

fn add_counts(facts: &mut Facts, job: &Summary) {
    let round = if job.round > 1 { format!(" in round {}", job.round) } else { String::new() };
    let stalled =
        (job.stalled > 0).then(|| format!("; {} in a row without progress, of {}", job.stalled, job.max_stalled));
    let counts = format!("{} of {}{round}, {} made progress", job.attempts, job.max_iterations, job.verified);
    facts.add("attempts", counts + &stalled.unwrap_or_default());
    facts.maybe("best", job.best.as_ref());
    facts.maybe("reviews", Some(job.reviews).filter(|reviews| *reviews > 0));
    let tokens = job.tokens.total().map(|tokens| format!("; {}", count(tokens, "token"))).unwrap_or_default();
    let cached =
        job.cache_hit_rate.map(|rate| format!(", cache hit rate {}", words::percent(rate))).unwrap_or_default();
    facts.add("cost", format!("{}{tokens}{cached}", job.spend()));
    add_warnings(facts, job);
}

pub fn add_warnings(facts: &mut Facts, job: &Summary) {
    facts.maybe("warning", job.pace_warning.as_ref());
    facts.maybe("warning", job.tests_warning.as_ref());
    job.notices.iter().for_each(|notice| facts.add("notice", notice));
}

/// A job with one agent has no choice to explain, and its state or its wait already says why that one is out.
fn add_agents(facts: &mut Facts, job: &Summary, now: Time) {
    let Some(attempt) = &job.last_attempt else { return };
    if job.record.settings.has_fallbacks() || attempt.escalated {
        let reason = attempt.agent_reason.as_ref().map(|reason| format!(", since {reason}"));
        facts.add("made by", attempt.describe_agent() + &reason.unwrap_or_default());
        fallback::absent(&job.record, now)
            .for_each(|(agent, absence)| facts.add("agent", format!("{agent} {absence}")));
    }
}

/// Where the work is: what has landed, what is still open, and what has yet to be pushed.
pub fn add_changes(facts: &mut Facts, job: &Summary) {
    let record = &job.record;
    let on_branch = |at: &BranchCommit| format!("{:.12} on {}", at.commit, at.branch);
    facts.maybe("landed", record.round.last_landing.as_ref().map(|landing| on_branch(&landing.at)));
    facts.maybe("push owed", record.push_owed().map(on_branch));
    facts.maybe("issue", job.issue.as_ref().map(|issue| format!("{}: {}", issue.url, issue.title)));
    let pull_request = job.pull_request.as_ref();
    facts.maybe(
        "pull request",
        pull_request.map(|it| format!("{}; {}", it.url, it.checks.as_deref().unwrap_or("not green yet"))),
    );
    // For a job that only measures, an open change says nothing that its state does not.
    for change in record.changes().filter(|_| record.settings.tracks_trees()) {
        facts.add("open change", format!("number {}, {}: {}", change.id, change.subject, change.stage.name()));
    }
}

pub fn add_pages(facts: &mut Facts, job: &Summary) {
    for pages in &job.undelivered {
        let error = pages.error.as_ref().map(|error| format!(": {error}")).unwrap_or_default();
        facts.add(
            "pages",
            format!("{} {} for {} since {}{error}", pages.pages, pages.status, pages.service, moment(pages.since)),
        );
    }
}

pub fn add_next(facts: &mut Facts, job: &Summary) {
    facts.add("next", &job.next_command);
    // The question that follows says what each answer does.
    facts.maybe("", job.advice.as_ref().filter(|_| !job.next_command.starts_with("loopctl answer")));
}
