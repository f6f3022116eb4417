//! The keys of `[stop]` that say which number to read, and how to tell a gain in it.

use regex::{Regex, RegexBuilder};

use super::error::{Mistake, ensure};
use crate::model::job::Job;
use crate::model::judge::{Comparison, Condition};
use crate::model::search::{Criterion, MOST_SAMPLES, MinDelta};

#[derive(Clone, Copy, PartialEq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub(super) enum Goal {
    Min,
    Max,
}

impl From<Goal> for Comparison {
    fn from(goal: Goal) -> Self {
        if goal == Goal::Min { Self::Lowest } else { Self::Highest }
    }
}

/// `^` and `$` match at each line, as they do for `grep`.
pub(super) fn value_pattern(text: &str) -> Result<Regex, Mistake> {
    let pattern = RegexBuilder::new(text).multi_line(true).crlf(true).build().map_err(|error| {
        let cause = error.to_string();
        let cause = cause.lines().last().unwrap_or_default().trim_start_matches("error: ");
        Mistake::at("value", format!("`value` is not a regular expression: {cause}"))
    })?;
    let no_group = r"`value` needs a group around the number, such as 'p99: ([\d.,]+) ms'";
    ensure(pattern.captures_len() > 1, "value", no_group)?;
    Ok(pattern)
}

pub(super) fn criterion(
    comparison: Option<Comparison>,
    samples: Option<usize>,
    min_delta: Option<&toml::Value>,
    keep: bool,
) -> Result<Criterion, Mistake> {
    let min_delta = min_delta.map(read_min_delta).transpose()?;
    let criterion = Criterion { comparison, samples: samples.unwrap_or(1), min_delta, keep };
    for (key, is_given) in [("samples", samples.is_some()), ("min_delta", min_delta.is_some())] {
        let message = format!("`{key}` needs a number to compare; add `goal`, `at_least` or `at_most`");
        ensure(!is_given || criterion.has_a_number(), key, message)?;
    }
    let in_range = (1..=MOST_SAMPLES).contains(&criterion.samples);
    ensure(in_range, "samples", format!("`samples` lies between 1 and {MOST_SAMPLES}"))?;
    ensure(
        !(keep && criterion.is_goal()),
        "keep",
        "a `goal` has no bound to keep; give the invariant its own part of `all`",
    )?;
    ensure(!keep || min_delta.is_none(), "min_delta", "a `keep` condition only has to hold; remove `min_delta`")?;
    Ok(criterion)
}

fn read_min_delta(value: &toml::Value) -> Result<MinDelta, Mistake> {
    let amount = |text: &str| text.trim().parse::<f64>().ok().filter(|amount| amount.is_finite() && *amount >= 0.0);
    let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let delta = match text.trim().strip_suffix('%') {
        Some(percent) => amount(percent).map(MinDelta::Percent),
        None => amount(&text).map(MinDelta::Amount),
    };
    let message = "`min_delta` is a number that is not negative, or a percentage in quotes, such as \"2%\"";
    delta.ok_or_else(|| Mistake::at("min_delta", message))
}

/// Holds the parts of `[stop]` against each other and against the rest of the job, and notes whether results are ranked.
pub(super) fn apply(job: &mut Job) -> Result<(), Mistake> {
    let criteria: Vec<_> = job.stop.iter().map(|Condition { criterion, .. }| criterion.clone()).collect();
    let goals = criteria.iter().filter(|criterion| criterion.is_goal()).count();
    let settings = &mut job.settings;
    let reverts = settings.reverts();
    ensure(goals <= 1, "stop.all", "only one part can have a `goal`; give the others a bound, and `keep = true`")?;
    ensure(goals == 0 || !settings.standing, "standing", "a `goal` never holds for good; give a standing job a bound")?;
    let on_its_own = "is for a job without [tasks]; chain a second job to this one with `then`";
    ensure(goals == 0 || job.tasks.is_none(), "tasks", format!("`goal` {on_its_own}"))?;
    ensure(!reverts || job.tasks.is_none(), "git.revert", format!("`revert` {on_its_own}"))?;
    let has_an_aim = criteria.is_empty() || criteria.iter().any(|criterion| !criterion.keep);
    ensure(has_an_aim, "stop", "every part has `keep`, so nothing is left to work toward; remove it from one")?;
    if reverts || criteria.iter().any(Criterion::asks_for_ranking) {
        settings.criteria = criteria;
    }
    Ok(())
}
