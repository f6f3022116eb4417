//! The text that a reviewer is given.

use super::describe_task;
use super::sections::Sections;
use crate::model::judge::{Doubt, DoubtKind, Shortfall};
use crate::model::plan::Plan;
use crate::model::text;

/// The most that a reviewer is shown of a plan or a patch.
pub const MATERIAL_BYTES: usize = 200 * 1024;

/// Ends in a sentence, so that a reviewer which only echoes its input has shipped nothing.
const VERDICTS: &str = "Give your findings. Start a line with WARNING: for what the person who merges should know. Then end with one of three words alone on the last line: \
                        SHIP if it can go as it is, NEEDS_WORK if your findings must be dealt with first, or NEEDS_HUMAN \
                        if only a person can decide. Any other last line counts as no verdict.";

#[derive(Default)]
pub struct ReviewMaterial<'a> {
    /// What the working agent was asked.
    pub request: String,
    /// Present when it is the plan that is reviewed.
    pub plan: Option<&'a Plan>,
    pub task: String,
    /// What a person has answered, or has asked for since.
    pub said: String,
    pub measured: Option<String>,
    /// What the test-count guard leaves to the reviewer.
    pub shortfalls: Vec<Shortfall>,
    pub doubts: Vec<&'a Doubt>,
    pub closing_words: &'a str,
    pub has_passed_before: bool,
    /// It works in a copy that is thrown away.
    pub may_try_things: bool,
    /// Only the counts are to be judged, about work that was accepted earlier.
    pub has_no_work: bool,
    /// `None` outside git.
    pub patch: Option<Patch>,
    /// Those of the last review.
    pub findings: Option<&'a str>,
}

pub struct Patch {
    pub text: String,
    /// How much longer the whole patch is.
    pub cut_bytes: u64,
}

pub fn for_review(prompt: &str, material: &ReviewMaterial) -> String {
    let mut text = Sections::after(prompt);
    let role = match material.plan {
        Some(_) => {
            "You review a plan before any of it is carried out. Is it complete, in a workable order, and is each task small and checkable?"
        }
        None => {
            "You review another agent's work. Does it really do what was asked, without weakening a test or taking a shortcut?"
        }
    };
    text.add("Your role", role);
    text.quote("What the working agent is asked", &text::head(&material.request, MATERIAL_BYTES / 4));
    if let Some(plan) = material.plan {
        let tasks = plan
            .tasks
            .iter()
            .map(|it| describe_task(&it.id, &it.title, &it.depends_on, &it.spec))
            .collect::<Vec<_>>()
            .join("\n\n");
        let cut_bytes = tasks.len().saturating_sub(MATERIAL_BYTES) as u64;
        text.quote("The plan", &with_cut(&text::head(&tasks, MATERIAL_BYTES), cut_bytes));
    }
    text.quote("The task", &material.task);
    text.add("What a person has said", &material.said);
    text.add("What was measured", material.measured.as_deref().unwrap_or_default());
    if material.measured.is_some() && !material.has_no_work {
        let before = if material.has_passed_before {
            "It passed before the work too, so it shows little."
        } else {
            "It did not pass before the work."
        };
        text.add("Before the work", before);
    }
    for doubt in &material.doubts {
        text.quote(&format!("A doubt: {}", doubt.kind), &doubt.detail);
        text.add("What to ask of that", question_on(doubt.kind));
    }
    text.quote("The working agent's closing words, which are only a claim", material.closing_words);
    if !material.shortfalls.is_empty() {
        let doubts = material.shortfalls.iter().map(ToString::to_string).collect::<Vec<_>>().join(", and ");
        let question =
            "Ship this only if the request calls for that, and no test was switched off to make the check pass.";
        text.add("Tests that no longer run", &format!("The check exits 0, but {doubts}. {question}"));
    }
    text.quote("The findings of the last review", material.findings.unwrap_or_default());
    match &material.patch {
        _ if material.has_no_work => {
            text.add("The change", "It is in place already; read the files and their history.")
        }
        Some(patch) if patch.text.is_empty() && material.plan.is_some() => {}
        Some(patch) if patch.text.is_empty() => text.add("The change", "No file has changed."),
        Some(patch) => text.quote("The change", &with_cut(&patch.text, patch.cut_bytes)),
        None if material.plan.is_none() => {
            text.add("The change", "There is no diff outside git; read the files themselves.")
        }
        None => {}
    }
    let place = match material.may_try_things && material.plan.is_none() {
        true => {
            "You are in a copy of the work, and nothing that you write survives. Run the code on inputs that the tests lack. Mend nothing: judge the work as it is."
        }
        false => "Change no file.",
    };
    text.add("Your verdict", &format!("{place} {VERDICTS}"));
    text.0
}

fn question_on(kind: DoubtKind) -> &'static str {
    match kind {
        DoubtKind::TestsChanged | DoubtKind::TestCounts | DoubtKind::CiChanged => {
            "Does the request call for that change to the check? Ship it only then."
        }
        DoubtKind::Fitted => "Is the code right for inputs that the check does not try, and the same outside it?",
        DoubtKind::Unproven => {
            "No check shows that the task is done. Try it yourself: is it? Could a test have shown it?"
        }
        DoubtKind::Leak => "Would the work publish a secret?",
        DoubtKind::Undeclared | DoubtKind::LeftOut => {
            "Would the work run in a fresh clone, with only what the manifests name?"
        }
    }
}

fn with_cut(material: &str, cut_bytes: u64) -> String {
    match cut_bytes {
        0 => material.to_owned(),
        _ => format!("{material}\n[{cut_bytes} more bytes are cut here; read the files for the rest]"),
    }
}
