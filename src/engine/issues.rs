//! The steps that read a job's issue, and that make a job of each issue with a template's label.

use std::collections::BTreeSet;

use crate::decide::Observation;
use crate::decide::issues::Intake;
use crate::engine::pull_request::gh;
use crate::engine::step::{Context, Failure, StepResult};
use crate::github::Labelling;
use crate::jobfile::Source;
use crate::model::issue::{IssueWork, job_name};
use crate::model::record::Decision;
use crate::model::text::{count, some_of};

fn repository<'a>(context: &Context<'a>) -> &'a str {
    &context.record.round.pull_request.destination().expect("`decide` has that found first").repository
}

pub async fn read(context: &Context<'_>) -> StepResult {
    let number = context.record.settings.issue_number().expect("only an issue's job takes this step");
    Ok(vec![Observation::Issue(gh(context).read_issue(repository(context), number).await?)])
}

/// An issue's job has the issue's number in its name, so no crash and no second process can add it twice.
pub async fn take(context: &Context<'_>) -> StepResult {
    let Context { engine, record, .. } = *context;
    let (Some(IssueWork::Template { label, max_open }), Some(file)) = (&record.settings.issues, &record.settings.file)
    else {
        unreachable!("only a template takes this step, and flags make none")
    };
    let (gh, repository) = (gh(context), repository(context));
    let (issues, jobs) =
        (gh.labelled_issues(repository, label).await?, engine.with_retry(|| engine.ledger.jobs_from(file)).await?);
    let jobs =
        Vec::from_iter(jobs.iter().map(|job| &job.record).filter(|job| job.settings.template() == Some(&record.name)));
    let mut open = jobs.iter().filter(|job| !job.state().kill_flag()).count();
    let (mut started, mut seen, mut left, mut waiting) = (BTreeSet::new(), Vec::new(), Vec::new(), 0);
    for listed in &issues {
        let (number, name) = (listed.number, job_name(&record.name, listed.number));
        if record.lifetime.issues.contains(&number) || jobs.iter().any(|job| job.name == name) {
            started.insert(number);
            continue;
        } else if open >= *max_open as usize {
            waiting += 1;
            continue;
        }
        let issue = match gh.read_as_labelled(repository, listed, label).await? {
            Labelling::Vouched(issue) => issue,
            Labelling::Void(why) => {
                left.push(format!("#{number} ({why})"));
                continue;
            }
        };
        let job = Source::file(file.clone())
            .for_issue(Some(number))
            .load()
            .map_err(|error| Failure::passing(error.brief()))?;
        if engine.add(&job, Some(&issue)).await?.is_none() {
            left.push(format!("#{number} (another job has the name {name})"));
            continue;
        }
        open += 1;
        started.insert(number);
        seen.push(Observation::Logged(Decision::Task, format!("{} is the job {name}", issue.url)));
    }
    let mut summary =
        format!("found {} labelled {label}, with {} open", count(issues.len(), "issue"), count(open, "job"));
    summary.extend((waiting > 0).then(|| format!("; {waiting} more must wait (max_open = {max_open})")));
    summary.extend((!left.is_empty()).then(|| format!("; left alone: {}", some_of(&left, 5))));
    seen.push(Observation::Intake(Intake { started, summary }));
    Ok(seen)
}
