//! Refusing a plan whose tasks could never all be done.

use std::collections::HashMap;

use crate::model::plan::PlannedTask;
use crate::model::text;

const LONGEST_ID: usize = 200;

pub(super) fn check(tasks: &[PlannedTask]) -> Result<(), String> {
    let mut places = HashMap::new();
    for (place, PlannedTask { id, .. }) in tasks.iter().enumerate() {
        if id.is_empty() || text::one_line(id, LONGEST_ID) != id.as_str() {
            return Err(format!(
                "{:?} cannot be a task's id; use plain text of up to {LONGEST_ID} bytes",
                text::head(id, 80)
            ));
        }
        if places.insert(id.as_str(), place).is_some() {
            return Err(format!("the id {id} is a duplicate; give each task its own"));
        }
    }
    let mut dependants = vec![Vec::new(); tasks.len()];
    for (place, task) in tasks.iter().enumerate() {
        for on in &task.depends_on {
            let unknown = || format!("{} depends on the unknown task {}", task.id, text::one_line(on, LONGEST_ID));
            dependants[*places.get(on.as_str()).ok_or_else(unknown)?].push(place);
        }
    }

    // Whatever is left after taking away every task that could start lies on a cycle, or behind one.
    let mut unmet: Vec<_> = tasks.iter().map(|task| task.depends_on.len()).collect();
    let mut ready: Vec<_> = (0..tasks.len()).filter(|place| unmet[*place] == 0).collect();
    while let Some(place) = ready.pop() {
        for &dependant in &dependants[place] {
            unmet[dependant] -= 1;
            ready.extend((unmet[dependant] == 0).then_some(dependant));
        }
    }
    let Some(mut place) = unmet.iter().position(|count| *count > 0) else { return Ok(()) };
    let (mut path, mut step_of) = (Vec::new(), HashMap::new());
    while let std::collections::hash_map::Entry::Vacant(step) = step_of.entry(place) {
        step.insert(path.len());
        path.push(tasks[place].id.as_str());
        place = tasks[place].depends_on.iter().map(|on| places[on.as_str()]).find(|on| unmet[*on] > 0).unwrap_or(place);
    }
    Err(format!(
        "these tasks depend on each other in a cycle: {}; remove one dependency",
        text::some_of(&path[step_of[&place]..], 20)
    ))
}
