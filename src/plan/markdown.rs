//! A Markdown checklist. A box with boxes under it is a group: its own are the tasks, and it is ticked when they are.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::LazyLock;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use regex::{Captures, Regex};

use super::{identity, size, title_of};
use crate::model::plan::{Board, PlannedTask, TaskState};
use crate::model::secrets::redact;
use crate::model::{TaskId, text};

/// Boxes such as `[~]` and `[-]`, by which people and agents mark what is under way. Markdown knows no such box.
static UNDER_WAY: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)^([ \t>]*(?:[-*+]|[0-9]+[.)])[ \t]+)\[[-~/>!?.]\]([ \t])").expect("a valid pattern")
});

/// Kiro's `[ ]*`, for a task that may be left out.
static OPTIONAL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)^([ \t>]*(?:[-*+]|[0-9]+[.)])[ \t]+\[[ xX]\])(\\?\*)([ \t])").expect("a valid pattern")
});

/// Boxes under such a heading are ideas, and no work.
static OPTIONAL_HEADING: LazyLock<Regex> = LazyLock::new(|| {
    let kinds = r"optional|future|later|someday|stretch|nice[ -]to[ -]haves?|out[ -]of[ -]scope|non[ -]goals|deferred|icebox|post[ -]mvp";
    let nouns =
        r"work|tasks?|ideas?|goals?|enhancements?|improvements?|features?|extras?|items?|considerations?|extensions?";
    Regex::new(&format!(r"(?i)^[\W\d]*((phase|part) \w+\W+)?({kinds})(\W+(or|and|{kinds}|{nouns}))*\W*(\(.*\))?$|\((optional|future|stretch)\)$"))
        .expect("a valid pattern")
});

/// The text under a heading goes into each of its tasks, unless all those copies together would be longer than this.
const MOST_REPEATED: usize = 1 << 20;

static DEPENDS_ON: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?im)^[\s*+-]*depends on\**:(.*)$").expect("a valid pattern"));

/// The number with which Kiro begins a title: `2.` or `2.1`.
static NUMBER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^([0-9]+(?:\.[0-9]+)*)\.?\s").expect("a valid pattern"));

/// What a person would take for a task, whatever its spacing. `[x](…)` is a link.
static LOOKS_LIKE_A_TASK: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)^[\s>--\n]*(?:[-*+]|[0-9]+[.)])[\s--\n]*(\[)[\sxX--\n]{0,3}\](?:[\s--\n]+\S|[^\s(\[])")
        .expect("a valid pattern")
});

struct Item {
    /// Where the character between the brackets is.
    mark: usize,
    ticked: bool,
    title: String,
    /// Its first line, of which the title may be only the start.
    line: Range<usize>,
    /// Its text after that, without the items that are nested in it.
    body: Vec<Range<usize>>,
    heading: String,
    /// The text under that heading, before its first box.
    preamble: Range<usize>,
    parent: Option<usize>,
    is_group: bool,
}

/// Text of the same length, so that every offset in it holds in the original too.
fn regular(text: &str) -> String {
    let lines: Vec<_> = text.split("\r\n").map(|line| line.replace('\r', "\n")).collect();
    let text = UNDER_WAY.replace_all(&lines.join("\r\n"), "$1[ ]$2").into_owned();
    let without_star = |found: &Captures| format!("{}{}{}", &found[1], " ".repeat(found[2].len()), &found[3]);
    OPTIONAL.replace_all(&text, without_star).into_owned()
}

/// Refuses a mistyped box, since the job would end as done without it.
pub(super) fn check(text: &str) -> Result<(), String> {
    let text = regular(&text::as_typed(text));
    let is_a_coloured_box = |line: &str| {
        line.contains('\x1b') && !LOOKS_LIKE_A_TASK.is_match(line) && LOOKS_LIKE_A_TASK.is_match(&text::plain(line))
    };
    if let Some(line) = text.lines().position(is_a_coloured_box) {
        return Err(format!(
            "line {} is a task inside a terminal's colour codes; save the plan without them",
            line + 1
        ));
    }
    let mut items_open = 0;
    let understood: Vec<_> = Parser::new_ext(&text, Options::ENABLE_TASKLISTS)
        .into_offset_iter()
        .filter(|(event, range)| {
            items_open += i32::from(matches!(event, Event::Start(Tag::Item)))
                - i32::from(matches!(event, Event::End(TagEnd::Item)));
            match event {
                Event::TaskListMarker(_) | Event::Start(Tag::HtmlBlock) => true,
                // Within a task it is part of that task's text. Anywhere else it is more often a slip than an example.
                Event::Start(Tag::CodeBlock(CodeBlockKind::Indented)) => items_open > 0,
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))) => is_closed(&text[range.clone()]),
                _ => false,
            }
        })
        .map(|(_, range)| range)
        .collect();
    let is_understood = |at: &usize| {
        understood.get(understood.partition_point(|range| range.end <= *at)).is_some_and(|it| it.contains(at))
    };
    let mut boxes = LOOKS_LIKE_A_TASK.captures_iter(&text).filter_map(|found| Some(found.get(1)?.start()));
    boxes.find(|at| !is_understood(at)).map_or(Ok(()), |at| {
        let line = text[..at].matches('\n').count() + 1;
        Err(format!(
            "line {line} looks like a task, but Markdown does not read it as one; \
             write `- [ ] Title` with plain spaces, indented no deeper than the text above it, \
             and close any code fence before it"
        ))
    })
}

fn is_closed(fenced: &str) -> bool {
    let last = fenced.trim_end().rsplit_once('\n').map_or("", |(_, last)| last.trim_start_matches([' ', '\t', '>']));
    last.len() >= 3 && last.chars().all(|mark| fenced.trim_start().starts_with(mark))
}

/// Whether a box is one of the steps that an agent wrote under its task, which must not turn that task into a group.
fn is_step(states: &HashMap<Cow<str>, TaskState>, parent: &Item, title: &str, ticked: bool) -> bool {
    !states.contains_key(&*redact(title))
        && match states.get(&*redact(&parent.title)) {
            Some(TaskState::InProgress | TaskState::Blocked | TaskState::Skipped) => true,
            Some(TaskState::Done) => ticked,
            Some(TaskState::Todo) | None => false,
        }
}

/// A list item whose end has not been reached.
#[derive(Clone)]
struct OpenItem {
    range: Range<usize>,
    /// The nearest box at or above it.
    nearest: Option<usize>,
    is_optional: bool,
}

fn items(original: &str, known: &Board) -> Vec<Item> {
    let text = &regular(original);
    let states: HashMap<_, _> = known.0.iter().map(|task| (redact(task.title_in_plan()), task.state)).collect();
    let (mut items, mut heading) = (Vec::<Item>::new(), String::new());
    let (mut open, mut optional_below) = (Vec::<OpenItem>::new(), None);
    let (mut section_start, mut preamble) = (0, None);
    for (event, range) in Parser::new_ext(text, Options::ENABLE_TASKLISTS).into_offset_iter() {
        match event {
            Event::Start(Tag::Heading { level, .. }) => {
                heading = title_of(text[range.clone()].lines().next().unwrap_or_default().trim_matches(['#', ' ']));
                (section_start, preamble) = (range.end, None);
                optional_below = optional_below
                    .filter(|above| level > *above)
                    .or(OPTIONAL_HEADING.is_match(&heading).then_some(level));
            }
            Event::Start(Tag::Item) => {
                let (nearest, is_optional) = open.last().map_or((None, false), |it| (it.nearest, it.is_optional));
                open.push(OpenItem { range, nearest, is_optional });
            }
            Event::End(TagEnd::Item) => _ = open.pop(),
            Event::TaskListMarker(ticked) => {
                let line = range.end..range.end + text[range.end..].split('\n').next().unwrap_or_default().len();
                let title = title_of(&text[line.clone()]);
                let list_start = open.first().map_or(range.start, |item| item.range.start);
                let preamble = preamble.get_or_insert(section_start.min(list_start)..list_start).clone();
                let Some(own) = open.last_mut().filter(|_| !title.is_empty()) else { continue };
                own.is_optional |= original[range.end..].starts_with(['*', '\\']);
                // A task does not become optional by being moved.
                own.is_optional |= optional_below.is_some() && !states.contains_key(&redact(&title));
                if own.is_optional || own.nearest.is_some_and(|it| is_step(&states, &items[it], &title, ticked)) {
                    continue;
                }
                let nested_in = own.nearest.replace(items.len());
                if let Some(parent) = nested_in {
                    items[parent].leave_out(&own.range);
                }
                // What the ledger knows as a task stays one.
                let by_number =
                    || numbered_above(&items, &title).filter(|it| !states.contains_key(&redact(&items[*it].title)));
                let parent = nested_in.or_else(by_number);
                if let Some(parent) = parent {
                    items[parent].is_group = true;
                }
                let rest = line.end.min(own.range.end)..own.range.end;
                let body = vec![rest];
                let heading = heading.clone();
                items.push(Item {
                    mark: range.end - 2,
                    ticked,
                    title,
                    line,
                    body,
                    heading,
                    preamble,
                    parent,
                    is_group: false,
                });
            }
            _ => {}
        }
    }
    items
}

/// Kiro often writes `2.1` beside `2.`, and not inside it. It belongs to that item if it follows it or one of its own.
fn numbered_above(items: &[Item], title: &str) -> Option<usize> {
    let number_of = |title| Some(NUMBER.captures(title)?.get(1)?.as_str());
    let (above, _) = number_of(title)?.rsplit_once('.')?;
    let last = items.len().checked_sub(1)?;
    std::iter::once(last).chain(groups_above(items, last)).find(|place| number_of(&items[*place].title) == Some(above))
}

impl Item {
    fn leave_out(&mut self, nested: &Range<usize>) {
        if let Some(rest) = self.body.pop() {
            self.body.extend([rest.start..nested.start.max(rest.start), nested.end.min(rest.end)..rest.end]);
        }
    }

    /// All that it says beyond its title.
    fn details(&self, text: &str) -> String {
        let line = text[self.line.clone()].trim();
        let whole_line = (text::one_line(line, usize::MAX) != self.title).then_some(line);
        let pieces = self.body.iter().map(|range| text[range.clone()].trim_end().trim_start_matches('\n'));
        whole_line.into_iter().chain(pieces.filter(|piece| !piece.is_empty())).collect::<Vec<_>>().join("\n")
    }
}

/// The items that are tasks, by their place among all items, with their ids.
fn identified(items: &[Item], known: &Board) -> Vec<(usize, TaskId)> {
    let places: Vec<_> = (0..items.len()).filter(|place| !items[*place].is_group).collect();
    let named: Vec<_> = places.iter().map(|place| (items[*place].title.as_str(), part_of(items, *place))).collect();
    places.into_iter().zip(identity::assign(&named, known)).collect()
}

fn part_of(items: &[Item], place: usize) -> String {
    let mut above: Vec<_> = groups_above(items, place).take(8).map(|group| items[group].title.as_str()).collect();
    above.extend(Some(items[place].heading.as_str()).filter(|heading| !heading.is_empty()));
    above.reverse();
    above.join(" > ")
}

fn groups_above(items: &[Item], place: usize) -> impl Iterator<Item = usize> {
    std::iter::successors(items[place].parent, |parent| items[*parent].parent)
}

pub(super) fn tasks(text: &str, known: &Board) -> Result<Vec<PlannedTask>, String> {
    let text = text::as_typed(text);
    let items = items(&text, known);
    size::check_tasks(items.iter().filter(|item| !item.is_group).count())?;
    let details: Vec<_> = items.iter().map(|item| item.details(&text)).collect();
    let mut items_under = HashMap::<_, usize>::new();
    items.iter().for_each(|item| *items_under.entry(item.preamble.start).or_default() += 1);
    let (mut tasks, mut bytes, mut dependencies, mut earlier) = (Vec::new(), 0, 0, HashSet::<TaskId>::new());
    for (place, id) in identified(&items, known) {
        let (item, part_of) = (&items[place], part_of(&items, place));
        let mut parts = Vec::from_iter((!part_of.is_empty()).then(|| format!("Part of: {part_of}")));
        parts.extend((!details[place].is_empty()).then(|| details[place].clone()));
        let groups = groups_above(&items, place).filter(|group| !details[*group].is_empty());
        parts.extend(groups.map(|group| format!("\nFor all of \"{}\":\n{}", items[group].title, details[group])));
        let preamble = text[item.preamble.clone()].trim();
        let is_its_own = !preamble.is_empty()
            && !item.heading.is_empty()
            && preamble.len() * items_under[&item.preamble.start] <= MOST_REPEATED;
        parts.extend(is_its_own.then(|| format!("\nUnder its heading:\n{preamble}")));
        let spec = parts.join("\n");
        bytes += spec.len();
        size::check_task_texts(bytes)?;
        let claimed = if item.ticked { TaskState::Done } else { TaskState::Todo };
        // Only an earlier task counts, so that a remark can make neither a cycle nor an unknown id.
        let named = DEPENDS_ON.captures_iter(&details[place]).filter_map(|found| found.get(1));
        let words =
            named.flat_map(|ids| ids.as_str().split([' ', ',', ';', '`', '*']).map(|word| word.trim_end_matches('.')));
        let depends_on: Vec<_> = words.filter_map(|word| earlier.get(word).cloned()).collect();
        dependencies += depends_on.len();
        size::check_dependencies(dependencies)?;
        earlier.insert(id.clone());
        tasks.push(PlannedTask {
            id,
            title: item.title.clone(),
            part_of,
            spec,
            claimed,
            depends_on,
            ..PlannedTask::default()
        });
    }
    Ok(tasks)
}

pub(super) fn tick(text: &str, board: &Board) -> String {
    let items = items(text, board);
    let done: HashSet<_> = board.in_state(TaskState::Done).map(|task| &task.id).collect();
    let mut ticked = vec![true; items.len()];
    for (place, _) in identified(&items, board).into_iter().filter(|(_, id)| !done.contains(id)) {
        std::iter::once(place).chain(groups_above(&items, place)).for_each(|place| ticked[place] = false);
    }
    let mut text = text.to_owned();
    for (item, ticked) in items.iter().zip(ticked).filter(|(item, ticked)| item.ticked != *ticked) {
        text.replace_range(item.mark..=item.mark, if ticked { "x" } else { " " });
    }
    text
}
