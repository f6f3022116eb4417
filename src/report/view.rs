//! A report in words, the same for every rendering.

use serde::Serialize;

use super::table::{Fact, Table};
use super::words::{self, UNKNOWN, number, or_unknown, percent, seconds};
use super::{Detail, Report, breakdowns, evidence, tasks};
use crate::decide::fallback;
use crate::model::Time;
use crate::model::budget::Unpriced;
use crate::model::judge::{Check, Verdict};
use crate::model::question::{Answer, Question};
use crate::model::record::State;
use crate::model::text::{count, dollars, shell_word};
use crate::summary::Summary;

#[derive(Debug, Serialize)]
pub struct View {
    pub name: String,
    pub state: State,
    pub reason: String,
    pub period: String,
    pub needs_a_person: bool,
    pub is_ready: bool,
    pub verdict: String,
    pub questions: Vec<QuestionView>,
    pub read_first: Vec<Fact>,
    pub files: Option<Table>,
    pub cost: String,
    pub warnings: Vec<String>,
    /// Absent where it is an answer, and for a job that is done and has no branch to merge.
    pub next_command: Option<String>,
    /// What that does.
    pub advice: Option<String>,
    pub figures: Vec<Fact>,
    pub check: Vec<Fact>,
    pub evidence: Vec<Fact>,
    /// Each a title and its lines. They are for operators, so the form for a pull request leaves them out.
    pub excerpts: Vec<(&'static str, String)>,
    pub spend: Vec<Fact>,
    /// Says so when the breakdowns leave out some of the round's attempts.
    pub coverage: Option<String>,
    pub chart_caption: String,
    pub tasks: Option<Table>,
    pub tables: Vec<Table>,
}

#[derive(Debug, Serialize)]
pub struct QuestionView {
    pub id: String,
    pub title: String,
    pub text: String,
    pub answers: Vec<AnswerView>,
}

#[derive(Debug, Serialize)]
pub struct AnswerView {
    pub name: String,
    pub does: String,
    pub command: String,
}

impl QuestionView {
    pub fn all_of(job: &Summary, most: usize) -> Vec<Self> {
        job.questions.iter().take(most).map(|question| Self::of(question, job)).collect()
    }

    pub fn of(question: &Question, job: &Summary) -> Self {
        let answer = |it: &Answer| AnswerView {
            name: it.name.to_string(),
            does: it.does.to_string(),
            command: job.command_for(question, it.name),
        };
        let answers = question.answers.iter().map(answer).collect();
        Self { id: question.id.clone(), title: question.title(), text: words::sentence(&question.text), answers }
    }
}

impl View {
    /// A table holds `most_rows` at most, and says how many it leaves out.
    pub fn of(report: &Report, most_rows: usize, detail: Detail) -> Self {
        let (job, now) = (&report.status, report.made_at);
        let is_finished = job.state == State::Done && job.record.branch_to_land().is_none() && job.advice.is_none();
        let has_a_next_step = !is_finished && !job.next_command.starts_with("loopctl answer");
        Self {
            name: job.name.clone(),
            state: job.state,
            reason: reason(job, now),
            period: period(job, now),
            needs_a_person: job.needs_a_person(),
            warnings: warnings(job, now),
            is_ready: report.morning.ready,
            verdict: report.morning.verdict.clone(),
            questions: QuestionView::all_of(job, most_rows),
            read_first: report.morning.read_first.clone(),
            files: report.morning.table(most_rows),
            cost: report.morning.cost.clone(),
            next_command: has_a_next_step.then(|| job.next_command.clone()),
            advice: job.advice.clone().filter(|_| has_a_next_step),
            figures: vec![measured(job, now), attempts(report), cost(report), time(report)],
            check: check_facts(job.last_check.as_ref()),
            evidence: evidence::facts(job),
            excerpts: evidence::excerpts(job),
            spend: spend(report),
            coverage: coverage(report),
            chart_caption: chart_caption(report),
            tasks: (!report.tasks.is_empty()).then(|| tasks::table(&report.tasks, 0..most_rows, detail)),
            tables: breakdowns::of(report, most_rows, detail),
        }
    }
}

/// The job's reason, with how long it has yet to wait.
pub fn reason(job: &Summary, now: Time) -> String {
    let is_waiting = job.state == State::Active
        && job.refusal.is_none()
        && job.record.open_attempt().is_none()
        && job.waits_for.is_none();
    match (&job.wait, job.next_wake.filter(|at| *at > now && job.owner.is_none())) {
        (Some(wait), _) if is_waiting => format!("wakes {}: {}", words::relative(wait.until, now), wait.reason),
        (None, Some(at)) if is_waiting => format!("{}, {}", job.reason, words::relative(at, now)),
        _ => job.reason.lines().next().unwrap_or_default().to_owned(),
    }
}

fn period(job: &Summary, now: Time) -> String {
    let at = |time| words::full_time(time, job.record.settings.timezone);
    let round = if job.round > 1 { format!("Round {}", job.round) } else { "The job".into() };
    let began = job.record.round.began_at().map_or("has not woken yet".into(), |began| format!("began {}", at(began)));
    match job.state {
        State::Active => format!("{round} {began}."),
        state => {
            format!("{round} {began}; {state} since {} ({}).", at(job.changed_at), words::relative(job.changed_at, now))
        }
    }
}

/// What a person should know besides the state and the questions.
pub fn warnings(job: &Summary, now: Time) -> Vec<String> {
    let overdue =
        job.overdue_since.map(|at| format!("It was due {}; is a scheduler running?", words::relative(at, now)));
    let doubts = [&job.pace_warning, &job.tests_warning]
        .into_iter()
        .flatten()
        .chain(&job.notices)
        .map(|doubt| words::sentence(doubt));
    let has_fallbacks = job.record.settings.has_fallbacks();
    let agents_out = fallback::absent(&job.record, now).filter(|_| has_fallbacks);
    let agents_out = agents_out.map(|(agent, absence)| format!("The agent {agent} {absence}"));
    let dropped =
        (job.events_dropped > 0).then(|| format!("It has dropped {} (max_events)", count(job.events_dropped, "event")));
    let fault = job.fault.as_deref().map(words::sentence);
    fault.into_iter().chain(dropped).chain(overdue).chain(doubts).chain(agents_out).collect()
}

pub fn check_facts(check: Option<&Check>) -> Vec<Fact> {
    let Some(check) = check else { return vec![Fact::new("Verdict", UNKNOWN).noting("not measured".to_owned())] };
    let (verdict, found) = match check.verdict {
        Verdict::Error => (Fact::new("Verdict", UNKNOWN).noting("the check is broken".to_owned()), "Its error"),
        verdict => (Fact::new("Verdict", verdict), "Found"),
    };
    let facts = [verdict, Fact::new("Looked for", &check.looked_for), Fact::new(found, &check.found)];
    facts.into_iter().chain(check.hint.as_ref().map(|hint| Fact::new("Hint", hint))).collect()
}

fn measured(job: &Summary, now: Time) -> Fact {
    let note = match job.last_check.as_ref().zip(job.checked_at) {
        None if job.record.settings.unmeasured => "the job has no stop condition".into(),
        None => "not measured yet".into(),
        Some((check, _)) if check.verdict == Verdict::Error => "the check is broken".into(),
        Some((_, at)) => format!("checked {}", words::relative(at, now)),
    };
    Fact::new("Measured", words::measured(job.last_check.as_ref())).noting(note)
}

fn attempts(report: &Report) -> Fact {
    let job = &report.status;
    let note = format!("{} made progress; the cap is {}", number(job.verified), number(job.max_iterations));
    Fact::new("Attempts", number(job.attempts)).noting(note)
}

fn cost(report: &Report) -> Fact {
    let job = &report.status;
    let charged = job.record.round.spend.charged_usd();
    // The record still knows of those that were pruned, but not of those from before it counted them.
    let Unpriced { attempts, reviews } = job.record.round.unpriced;
    let reviews = reviews.max(report.reviews.cost_unknown.min(report.cost_unknown));
    let attempts = attempts.max(report.cost_unknown.saturating_sub(reviews));
    let runs = [(attempts, "attempt"), (reviews, "review")].into_iter().filter(|(runs, _)| *runs > 0);
    let runs = runs.map(|(runs, noun)| count(runs, noun)).collect::<Vec<_>>().join(" and ");
    let unreported = match charged {
        _ if runs.is_empty() => None,
        None => Some("the agent reported none".into()),
        Some(_) => Some(format!("unknown for {runs}")),
    };
    let estimate = job.estimated_cost_usd.map(|usd| format!("{} is an estimate", dollars(usd)));
    let budget = job.max_cost.map(|usd| format!("the budget is {}", dollars(usd)));
    let notes: Vec<_> = [estimate, unreported, budget].into_iter().flatten().collect();
    Fact::new("Cost", or_unknown(charged.map(dollars))).noting((!notes.is_empty()).then(|| notes.join("; ")))
}

fn time(report: &Report) -> Fact {
    let job = &report.status;
    let until = report.ended_at.unwrap_or(report.made_at);
    let took = job.record.round.began_at().map(|began| seconds(crate::model::between(began, until).as_secs_f64()));
    let working = report.timeline.as_ref().filter(|_| report.attempts_covered == job.attempts).map(|timeline| {
        let work: f64 = timeline.lanes.iter().filter(|lane| lane.phase.is_work()).map(|lane| lane.seconds).sum();
        format!("an agent ran for {} of it", percent(work / timeline.seconds()))
    });
    Fact::new("Time", or_unknown(took)).noting(working)
}

fn spend(report: &Report) -> Vec<Fact> {
    let job = &report.status;
    let mut facts =
        vec![token_fact(job.tokens), Fact::new("Cache hit rate", or_unknown(job.cache_hit_rate.map(percent)))];
    if job.verified > 0 {
        // Once some reviews are pruned, their cost can no longer be told from that of the work.
        let has_all_reviews = report.reviews.numbers.len() as u32 == job.reviews;
        let of_reviews = report.reviews.cost_usd.filter(|_| has_all_reviews).unwrap_or(0.0);
        let each =
            job.record.round.spend.charged_usd().map(|usd| (usd - of_reviews).max(0.0) / f64::from(job.verified));
        let reviews = match job.reviews {
            0 => "",
            _ if has_all_reviews => ", without reviews,",
            _ => ", reviews included,",
        };
        let note = format!("the cost{reviews} over the attempts that made progress");
        facts.extend(each.map(|each| Fact::new("Unit cost", dollars(each)).noting(note)));
    }
    if !report.reviews.numbers.is_empty() {
        facts.push(Fact::new("Reviews", report.reviews.cost()).noting(count(report.reviews.numbers.len(), "review")));
    }
    if job.round > 1 {
        let note = format!("{} in {}", count(job.record.attempts_ever(), "attempt"), count(job.round, "round"));
        facts.push(
            Fact::new("All rounds", or_unknown(job.record.lifetime.spend.charged_usd().map(dollars))).noting(note),
        );
    }
    facts
}

pub fn token_fact(tokens: crate::model::budget::Tokens) -> Fact {
    let kinds = [
        (tokens.input, "input"),
        (tokens.output, "output"),
        (tokens.cache_read, "cache read"),
        (tokens.cache_write, "cache write"),
    ];
    let parts = kinds.map(|(count, kind)| format!("{kind} {}", words::tokens(count))).join(", ");
    Fact::new("Tokens", words::tokens(tokens.total())).noting(tokens.total().map(|_| parts))
}

fn coverage(report: &Report) -> Option<String> {
    let (job, covered) = (&report.status, report.attempts_covered);
    let rest = match report.was_cut {
        true => format!("loopctl report {} covers all that the ledger holds", shell_word(&job.name)),
        false => "the others were pruned".into(),
    };
    let (covered_text, all) = (number(covered), number(job.attempts));
    (covered < job.attempts).then(|| {
        format!("The totals are those of all {all} attempts. The charts and breakdowns cover the latest {covered_text}; {rest}.")
    })
}

fn chart_caption(report: &Report) -> String {
    let Some(chart) = &report.chart else {
        return match report.status.last_check.as_ref().filter(|check| check.verdict != Verdict::Error) {
            Some(check) if check.value.is_none() => "The stop condition gives no number to chart.",
            _ => "No attempt has been measured yet.",
        }
        .into();
    };
    let [first, last] = [chart.values().next(), chart.values().next_back()].map(|value| or_unknown(value.map(number)));
    let mut caption = match report.status.best {
        Some(best) => format!("From {} to a best of {}", number(best.first_value), number(best.value)),
        None if !report.tasks.is_empty() => format!("From {first} to {last} tasks done"),
        None => format!("From {first} to {last}"),
    };
    caption.extend(chart.target.map(|target| format!(", against a target of {}", number(target))));
    let reverted = chart.points.iter().filter(|point| point.reverted).count();
    if reverted > 0 {
        let kept = chart.points.iter().filter(|point| point.progressed.is_some() && !point.reverted).count();
        caption += &format!("; {} kept and {reverted} reverted", count(kept, "attempt"));
    }
    caption.extend(chart.noise().map(|noise| format!("; the noise is about ±{}", number(noise))));
    let gaps = chart.points.iter().filter(|point| point.value.is_none()).count();
    caption.extend((gaps > 0).then(|| format!("; unknown after {}", count(gaps, "attempt"))));
    caption.extend(chart.condition_changed.then_some(". The stop condition changed along the way"));
    caption + "."
}
