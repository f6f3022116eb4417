//! Ids for checklist items and features, which have none, that survive rewording and reordering.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::LazyLock;

use regex::Regex;

use crate::model::plan::{Board, Task, TaskState};
use crate::model::secrets::redact;
use crate::model::{TaskId, text};

/// How alike two titles must be to count as one task reworded. A done task lends its state, so it asks for more.
const ALIKE: f64 = 0.5;
const ALIKE_WHEN_DONE: f64 = 0.7;
/// Rewordings are looked for among this many pairs at most; past that, the plan was rewritten.
const MOST_PAIRS: usize = 250_000;

/// An id for each item, given as its title and what it is part of:
/// the one that it states, the one that it had, or a new one made from its words.
pub(super) fn assign(items: &[(&str, String)], known: &Board) -> Vec<TaskId> {
    let mut ids: Vec<_> = items.iter().map(|(title, _)| stated_id(title)).collect();
    // The ledger has titles with their secrets hidden, and an id that is made from a title must not spell one.
    let titles: Vec<_> = items.iter().map(|(title, _)| redact(title)).collect();
    let mut taken: HashSet<_> = ids.iter().flatten().cloned().collect();
    let known_ids: HashSet<_> = known.0.iter().map(|task| &*task.id).collect();
    let unmarked = unmarked_ids(items);
    let take_unmarked = |ids: &mut [Option<String>], taken: &mut HashSet<String>, are_known: bool| {
        for (id, unmarked) in ids.iter_mut().zip(&unmarked).filter(|(id, _)| id.is_none()) {
            *id =
                unmarked.filter(|it| known_ids.contains(it) == are_known && taken.insert((*it).into())).map(Into::into);
        }
    };
    take_unmarked(&mut ids, &mut taken, true);

    // Each phase of a plan may have its own "Write tests", so the same place goes before the same title alone.
    for by_place in [true, false] {
        let mut same: HashMap<_, VecDeque<_>> = HashMap::new();
        for task in known.0.iter().filter(|task| !taken.contains(&*task.id)) {
            same.entry((redact(task.title_in_plan()), by_place.then(|| redact(&task.part_of))))
                .or_default()
                .push_back(task.id.to_string());
        }
        for (id, (title, part_of)) in ids.iter_mut().zip(items).filter(|(id, _)| id.is_none()) {
            *id = same.get_mut(&(redact(title), by_place.then(|| redact(part_of)))).and_then(VecDeque::pop_front);
            taken.extend(id.clone());
        }
    }

    // A done task that was pruned earlier is not what a new line rewords.
    let was_pruned = |task: &Task| task.missing && task.state == TaskState::Done;
    let gone: Vec<_> = known.0.iter().filter(|task| !taken.contains(&*task.id) && !was_pruned(task)).collect();
    let new = (0..titles.len()).filter(|place| ids[*place].is_none());
    let pairs = new.flat_map(|place| gone.iter().map(move |task| (place, *task))).take(MOST_PAIRS);
    let scored = pairs.map(|(place, task)| (likeness(&titles[place], &redact(task.title_in_plan())), place, task));
    let least = |state| if state == TaskState::Done { ALIKE_WHEN_DONE } else { ALIKE };
    let mut scored: Vec<_> = scored.filter(|(score, _, task)| *score >= least(task.state)).collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    for (_, place, task) in scored {
        if ids[place].is_none() && taken.insert(task.id.to_string()) {
            ids[place] = Some(task.id.to_string());
        }
    }

    // Only now, so that a task which the ledger knows under an id made from its words keeps that id, and its state.
    take_unmarked(&mut ids, &mut taken, false);
    taken.extend(known.0.iter().map(|task| task.id.to_string()));
    let mut uses: HashMap<String, u32> = HashMap::new();
    let mut fresh = |title: &str| {
        let slug = text::slug(&title.to_lowercase());
        let uses = uses.entry(slug.clone()).or_default();
        loop {
            *uses += 1;
            let id = if *uses == 1 { slug.clone() } else { format!("{slug}-{uses}") };
            if taken.insert(id.clone()) {
                return id;
            }
        }
    };
    ids.into_iter().zip(titles).map(|(id, title)| id.unwrap_or_else(|| fresh(&title)).into()).collect()
}

/// A title that has only grown, as by "(done in abc123)", is the same task however much was added.
/// Titles that differ in a number, as "Chapter 1" and "Chapter 2", are two tasks however alike they read.
fn likeness(a: &str, b: &str) -> f64 {
    let (a, b) = (a.to_lowercase(), b.to_lowercase());
    let grown = a.strip_prefix(&b).is_some_and(|added| added.starts_with([' ', ':', ',', '.']));
    match strsim::sorensen_dice(&a, &b) {
        score if grown => score.max(ALIKE_WHEN_DONE),
        score if a.matches(char::is_numeric).eq(b.matches(char::is_numeric)) => score,
        _ => 0.0,
    }
}

/// `T3: …`, `[US-001] …` or `**API-2** …`: a marked-off first word of letters and then a number.
fn stated_id(title: &str) -> Option<String> {
    let first = title.split_whitespace().next()?;
    let id = first.trim_matches(['[', ']', '*', '`', ':']);
    let is_marked_off = first.ends_with([':', ']']) || first.starts_with("**");
    let has_shape = id.starts_with(|c: char| c.is_ascii_alphabetic()) && id.ends_with(|c: char| c.is_ascii_digit());
    (is_marked_off && has_shape && id.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c)))
        .then(|| id.to_owned())
}

/// spec-kit's `T001 …` and `T012a …`, unless two items begin with the same one.
fn unmarked_ids<'t>(items: &[(&'t str, String)]) -> Vec<Option<&'t str>> {
    static ID: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^T[0-9]{3,}([a-zA-Z]|[.-][0-9a-z]{1,3})?$").expect("a valid pattern"));
    let first_word = |(title, _): &(&'t str, String)| title.split_whitespace().next().filter(|word| ID.is_match(word));
    let mut uses = HashMap::new();
    items.iter().filter_map(first_word).for_each(|id| *uses.entry(id).or_insert(0) += 1);
    items.iter().map(|item| first_word(item).filter(|id| uses[id] == 1)).collect()
}
