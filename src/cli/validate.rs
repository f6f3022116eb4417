//! `loopctl validate`

use std::path::PathBuf;

use serde_json::{Value, json};

use super::context;
use super::exit::{self, Failure, Outcome};
use super::show::{self, Facts};
use crate::engine::{self, now};
use crate::jobfile::{self, Flags, Source};
use crate::model::Time;
use crate::model::agents::{Agent, Runner, Seat};
use crate::model::issue::IssueWork;
use crate::model::job::{Job, Settings};
use crate::model::plan::{PlannedTask, TaskState};
use crate::model::secrets::redact;
use crate::model::standing::Trigger;
use crate::model::text::{self, moment, span};
use crate::sandbox::Overview;
use crate::workspace::StateFolder;

#[derive(clap::Args)]
pub struct Args {
    /// Job files, or folders of them [default: loop.toml]
    #[arg(value_name = "PATH", conflicts_with = "until")]
    paths: Vec<PathBuf>,
    /// List the wakes from this time on, such as 2030-01-31T09:00:00Z [default: now]
    #[arg(long, value_name = "TIME")]
    from: Option<Time>,
    /// How many wakes to list
    #[arg(long, value_name = "N", default_value = "3", value_parser = clap::value_parser!(u16).range(..=10_000))]
    next: u16,
    /// Print JSON: an object for one file, otherwise an array
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    flags: Flags,
}

pub fn execute(args: &Args) -> Outcome {
    let mut sources = Vec::new();
    let paths = context::scope(&args.paths).paths;
    match args.flags.until {
        Some(_) => sources.push(args.flags.source(&std::env::current_dir()?)?),
        None => {
            for path in &paths {
                let files = jobfile::discover(path, |_| false)?.into_iter();
                sources.extend(files.map(|file| Source::file(file).at_level(args.flags.level())));
            }
        }
    }
    if sources.is_empty() {
        return Err(Failure::usage("no job files were found; `loopctl init` writes one"));
    }
    let mut code = exit::SUCCESS;
    let mut objects = Vec::new();
    let mut names = std::collections::HashMap::new();
    for source in &mut sources {
        let loaded = source.load().map_err(|error| error.to_string()).and_then(|job| {
            jobfile::check_chain(&job, &paths).map_err(|error| error.to_string())?;
            context::plan_of(&job, &Default::default()).map_err(|failure| failure.message)?;
            engine::sandbox_of(&job).map_err(|error| format!("{}: {error}", job.name))?;
            match names.insert(job.name.clone(), job.settings.file.clone().unwrap_or_default()) {
                Some(other) => Err(format!(
                    "{} and {} both define {}; set another `name`",
                    other.display(),
                    source.path().unwrap_or(&other).display(),
                    job.name
                )),
                None => Ok(job),
            }
        });
        match loaded {
            Ok(job) if args.json => objects.push(as_json(&job, &wakes(&job, args))),
            Ok(job) => print(&job, &wakes(&job, args)),
            Err(cause) => {
                exit::print_error(&cause);
                code = exit::BAD_USAGE;
            }
        }
    }
    match objects.as_slice() {
        [] => {}
        [only] if paths.len() == 1 && !paths[0].is_dir() => show::json(only),
        all => show::json(&all),
    }
    Ok(code)
}

fn wakes(job: &Job, args: &Args) -> Vec<Time> {
    let (Some(schedule), zone) = (&job.settings.schedule, job.settings.timezone) else { return Vec::new() };
    let first = schedule.first_due(args.from.unwrap_or_else(now), zone);
    std::iter::successors(Some(first), |due| Some(schedule.due_after(*due, zone))).take(args.next.into()).collect()
}

/// Each effective setting: its key, its value, and where that came from.
fn effective_settings(job: &Job) -> Vec<(String, String, &'static str)> {
    let agent = &job.agent;
    let mut effective = vec![match &agent.runner {
        Runner::Preset { cli, .. } => ("agent.cli".to_owned(), cli.to_string()),
        Runner::Command(command) => ("agent.command".to_owned(), command.to_string()),
    }];
    effective.extend(agent.model.clone().map(|model| ("agent.model".into(), model)));
    effective.extend(agent.billing.map(|billing| ("agent.billing".into(), billing.to_string())));
    effective.push(("agent.timeout".into(), span(agent.timeout)));
    effective.extend(job.settings.listed_limits().into_iter().map(|(key, value)| (format!("limits.{key}"), value)));
    effective.extend(checks_on_done(job).into_iter().map(|(key, value)| (key.to_owned(), value)));
    let parallel = job.settings.plan.map(|plan| plan.parallel).filter(|tasks| *tasks > 1);
    effective.extend(parallel.map(|tasks| ("tasks.parallel".into(), tasks.to_string())));
    effective.push(("sandbox.level".into(), job.settings.sandbox.to_string()));
    effective.push(("backoff".into(), job.settings.backoff.to_string()));
    effective.push(("timezone".into(), job.settings.timezone.to_string()));
    let pagers: Vec<_> = job.settings.channels.iter().map(|channel| channel.kind()).collect();
    effective.push(("page".into(), if pagers.is_empty() { "nobody".into() } else { pagers.join(", ") }));
    let origin = |key: &String| match (job.from_config.contains(key), job.stated.contains(key)) {
        (true, _) => "config file",
        (_, true) if job.settings.file.is_some() => "job file",
        (_, true) => "flag",
        _ => "default",
    };
    effective.into_iter().map(|(key, value)| (key.clone(), value, origin(&key))).collect()
}

/// What stands between a check that passes and "done".
fn checks_on_done(job: &Job) -> Vec<(&'static str, String)> {
    let Settings { counted, confirm, .. } = &job.settings;
    let has_a_command = job.stop.iter().any(|part| part.count_key().is_some());
    let hidden = job.hidden_check.as_ref();
    let template = if let Some(IssueWork::Template { label, max_open }) = &job.settings.issues {
        Some((label, max_open))
    } else {
        None
    };
    let accepted: Vec<_> = job.settings.accepted_doubts.iter().map(ToString::to_string).collect();
    let listed = [
        ("stop.count_tests", has_a_command.then(|| counted.stop.iter().any(Option::is_some).to_string())),
        ("tasks.count_tests", job.tasks.as_ref().map(|_| counted.verify.is_some().to_string())),
        ("confirm.times", (confirm.times > 0).then(|| confirm.times.to_string())),
        ("confirm.clean", (confirm.times > 0 || confirm.clean).then(|| confirm.clean.to_string())),
        ("confirm.accept", (!accepted.is_empty()).then(|| accepted.join(", "))),
        ("confirm.command", hidden.map(|hidden| hidden.condition.goal())),
        ("confirm.files", hidden.and_then(|hidden| Some(hidden.files.as_ref()?.display().to_string()))),
        (
            "git.pull_request",
            job.settings
                .git
                .pull_request
                .then(|| if job.settings.git.until_merged { "until_merged" } else { "true" }.into()),
        ),
        ("issue", job.settings.issue_number().map(|number| number.to_string())),
        ("issues.label", template.map(|(label, _)| label.clone())),
        ("issues.max_open", template.map(|(_, max_open)| max_open.to_string())),
        ("confirm.max_failures", confirm.max_failures.map(|most| most.to_string())),
    ];
    listed.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
}

const TASKS_SHOWN: usize = 20;

fn plan_of(job: &Job) -> Option<Vec<PlannedTask>> {
    Some(context::plan_of(job, &Default::default()).ok()??.tasks)
}

fn as_json(job: &Job, wakes: &[Time]) -> Value {
    let limits = &job.settings.limits;
    let mut listed = json!(limits);
    listed["max_duration"] = json!(limits.max_duration.map(span));
    let effective = effective_settings(job)
        .into_iter()
        .map(|(key, value, origin)| (key, json!({ "value": value, "from": origin })));
    json!({
        "name": job.name,
        "file": job.settings.file,
        "workdir": job.settings.workdir,
        "version": job.settings.version,
        "looks_for": job.goal(),
        "schedule": job.settings.schedule,
        "limits": listed,
        "settings": effective.collect::<serde_json::Map<_, _>>(),
        "sandbox": sandbox_of(job),
    "plan": plan_of(job).map(|tasks| Vec::from_iter(tasks.iter().map(|task| json!({ "id": task.id, "title": redact(&task.title), "state": task.claimed, "depends_on": task.depends_on })))),
        "warnings": warnings(job),
        "next_wakes": wakes,
    })
}

fn print(job: &Job, wakes: &[Time]) {
    show::line(format!("{} is valid (version {})", job.name, job.settings.version));
    let mut facts = Facts::default();
    facts.add("workdir", job.workdir().display());
    facts.add("stop", job.goal());
    if let Some(tasks) = plan_of(job) {
        let open: Vec<_> = tasks.iter().filter(|task| task.claimed != TaskState::Done).collect();
        facts.add("plan", format!("{}, {} of them open", text::count(tasks.len(), "task"), open.len()));
        for task in open.iter().take(TASKS_SHOWN) {
            let after = if task.depends_on.is_empty() {
                String::new()
            } else {
                format!(" (after {})", text::some_of(&task.depends_on, 5))
            };
            facts.add(
                "",
                format!(
                    "{}: {}{after}",
                    task.id,
                    text::excerpt(task.title.trim_start_matches(&format!("{}: ", task.id)), 100)
                ),
            );
        }
        facts.maybe(
            "",
            (open.len() > TASKS_SHOWN).then(|| format!("and {} more, which --json lists", open.len() - TASKS_SHOWN)),
        );
    }
    for (key, value, origin) in effective_settings(job) {
        facts.add(&key, format!("{value}  ({origin})"));
    }
    facts.maybe(
        "config file",
        jobfile::config_path().filter(|_| !job.from_config.is_empty()).map(|path| path.display().to_string()),
    );
    for (seat, agent) in &job.other_agents {
        let label = match seat {
            Seat::Escalation => "escalate",
            Seat::Worker(_) => "fallback",
            Seat::Reviewer(0) => "review",
            Seat::Reviewer(_) => "review fallback",
        };
        let account = if seat.fallback().is_some() { agent.account.as_ref() } else { None };
        facts.add(label, describe(agent) + &account.map(|name| format!("; account {name}")).unwrap_or_default());
    }
    facts.maybe("protect", job.protect.iter().map(ToString::to_string).reduce(|a, b| format!("{a}, {b}")));
    if let Some(sandbox) = sandbox_of(job) {
        let network = if sandbox.network { "with" } else { "without" };
        facts.add("sandbox", format!("{}, {network} network; what is not listed here is read-only", sandbox.level));
        for (label, paths) in [
            ("writable", sandbox.writable),
            ("private", sandbox.private),
            ("hidden", sandbox.hidden),
            ("not enforced", sandbox.unenforced),
        ] {
            paths.iter().for_each(|path| facts.add(label, path.display()));
        }
    }
    facts.maybe("then", job.settings.then.as_ref());
    facts.maybe("standing", job.settings.standing.then_some("it rests at done, and does not end"));
    for trigger in &job.triggers {
        match trigger {
            Trigger::Watch { pattern, debounce } => {
                facts.add("watch", format!("{pattern}, after {} of quiet", span(*debounce)))
            }
            Trigger::Send => facts.add("trigger", "loopctl send"),
            Trigger::Socket(path) => facts.add("socket", path.display()),
        }
    }
    warnings(job).iter().for_each(|warning| facts.add("warning", warning));
    let unscheduled = if job.settings.triggered { "on events only" } else { "back to back" };
    facts.add("schedule", job.settings.schedule.as_ref().map_or(unscheduled.into(), ToString::to_string));
    for wake in wakes {
        facts.add(
            "wake",
            format!("{}  {}", moment(*wake), wake.with_timezone(&job.settings.timezone).format("%a %e %b %H:%M %Z")),
        );
    }
    facts.print();
}

fn warnings(job: &Job) -> Vec<String> {
    let no_plan = job.tasks.as_ref().filter(|tasks| !job.workdir().join(&tasks.plan).exists());
    let no_plan = no_plan.map(|tasks| format!("the plan {} does not exist yet", tasks.plan.display()));
    let of_sandbox = sandbox_of(job).into_iter().flat_map(|sandbox| sandbox.warnings);
    let of_files = crate::workspace::rules::idle_patterns(job).into_iter().chain(no_plan);
    let not_there = job.settings.copied.iter().filter(|name| !job.settings.workdir.join(name).exists());
    let of_worktree = not_there.map(|name| format!("`copy` names {}, which does not exist", name.display()));
    let of_files = of_files.chain(of_worktree);
    of_files.chain(of_sandbox).chain(engine::billing_warnings(job)).collect()
}

fn sandbox_of(job: &Job) -> Option<Overview> {
    let confinement = engine::sandbox_of(job).ok()??;
    let worktree = StateFolder::locate().ok()?.worktree(&job.name, &job.settings.workdir);
    Some(confinement.overview(job.settings.git.worktree.then_some(&worktree)))
}

fn describe(agent: &Agent) -> String {
    [Some(agent.kind()), agent.model.clone()].into_iter().flatten().collect::<Vec<_>>().join(", ")
}
