//! What a job's "done" rests on, and what stands in its way that only an operator may see.

use super::table::Fact;
use crate::model::json::Evidence;
use crate::model::judge::Check;
use crate::model::text::count;
use crate::summary::Summary;

/// Empty for a job that is not done.
pub fn facts(job: &Summary) -> Vec<Fact> {
    let Some(Evidence { tree, commit, first_check, confirmed, review, protected, guard_trips, sandboxed, .. }) =
        &job.evidence
    else {
        return Vec::new();
    };
    let or = |text: Option<String>, otherwise: &str| text.unwrap_or_else(|| otherwise.to_owned());
    let described = |check: &Check| format!("{}: {}", check.verdict, check.found);
    let review = review.as_ref().map(|it| format!("shipped in review {}, by {}", it.review, it.reviewer));
    let protected = (!protected.is_empty()).then(|| protected.join(", "));
    let trips = (*guard_trips > 0)
        .then(|| format!("; a guard tripped {}, and the job was resumed", count(*guard_trips, "time")));
    let in_git = tree.iter().flat_map(|tree| {
        [
            Fact::new("Tree", tree),
            Fact::new("Commit", or(commit.as_deref().map(String::from), "none, since the work is not committed")),
        ]
    });
    let first_check = first_check.as_ref().map(|check| Fact::new("At first", described(check)));
    let defences = [
        Fact::new("Confirmed", or(confirmed.map(|it| it.describe()), "no, it was measured once")),
        Fact::new("Review", or(review, "none")),
        Fact::new("Protected", or(protected, "nothing") + &trips.unwrap_or_default()),
        Fact::new("Sandboxed", if *sandboxed { "yes" } else { "no" }),
    ];
    let checks = job
        .pull_request
        .as_ref()
        .and_then(|it| Some(Fact::new("Checks", format!("{}: {}", it.url, it.checks.as_ref()?))));
    in_git.chain(first_check).chain(defences).chain(checks).collect()
}

/// Titled lines that are shown as they are: an edit to the job file, and the output of a hidden check that failed.
pub fn excerpts(job: &Summary) -> Vec<(&'static str, String)> {
    let edit = (!job.job_file_edit.is_empty()).then(|| ("The edit to the job file", job.job_file_edit.join("\n")));
    let hidden = job.hidden_check.as_ref().map(|run| ("The hidden check", format!("{}\n{}", run.found, run.output)));
    edit.into_iter().chain(hidden).collect()
}
