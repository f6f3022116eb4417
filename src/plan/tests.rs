use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::model::plan::{PlannedTask, Task, TaskState};

fn board(tasks: &[PlannedTask], done: impl Fn(usize) -> bool) -> Board {
    let task = |(place, task): (usize, &PlannedTask)| Task {
        id: task.id.clone(),
        title: task.title.as_str().into(),
        part_of: task.part_of.as_str().into(),
        state: if done(place) { TaskState::Done } else { TaskState::Todo },
        ..Task::default()
    };
    Board(tasks.iter().enumerate().map(task).collect())
}

fn ids(text: &str, known: &Board) -> Vec<String> {
    markdown::tasks(text, known).unwrap().into_iter().map(|task| task.id.to_string()).collect()
}

#[test]
fn a_task_keeps_its_id_when_it_is_reworded_or_moved() {
    let known =
        board(&markdown::tasks("- [ ] Add the parser\n- [ ] Write docs\n", &Board::default()).unwrap(), |place| {
            place == 1
        });
    let edited = "- [x] Write docs (see the wiki for details)\n- [ ] Release\n- [ ] Add a parser for dates\n";
    assert_eq!(ids(edited, &known), ["write-docs", "release", "add-the-parser"]);
}

#[test]
fn a_new_task_does_not_inherit_from_a_done_one_that_it_replaced() {
    let known = board(&markdown::tasks("- [ ] Test the lexer\n", &Board::default()).unwrap(), |_| true);
    assert_eq!(ids("- [x] Test the deployment\n", &known), ["test-the-deployment"]);
}

#[test]
fn titles_that_differ_in_a_number_are_two_tasks() {
    let known = board(&markdown::tasks("- [ ] Write chapter 1\n", &Board::default()).unwrap(), |_| true);
    assert_eq!(ids("- [x] Write chapter 2\n", &known), ["write-chapter-2"]);
}

#[test]
fn equal_titles_follow_their_headings() {
    let (lexer, parser) = ("# Lexer\n- [ ] Test\n", "# Parser\n- [ ] Test\n");
    let known = board(&markdown::tasks(&[lexer, parser].concat(), &Board::default()).unwrap(), |place| place == 0);
    assert_eq!(ids(&[parser, lexer].concat(), &known), ["test-2", "test"]);
    assert_eq!(ids(parser, &known), ["test-2"]);
}

#[test]
fn equal_titles_and_stated_ids_are_told_apart() {
    assert_eq!(
        ids("- [ ] Test\n- [ ] Test\n- [ ] T9: Test\n- [ ] utf8 support\n", &Board::default()),
        ["test", "test-2", "T9", "utf8-support"]
    );
}

#[test]
fn a_mistyped_box_is_refused_and_what_only_resembles_one_is_not() {
    for line in ["- [] b", "-[ ] b", "- [ ]b", "- [  ] b", "- [\u{a0}] b", "- [x]\u{a0}b", "          - [ ] b"] {
        assert!(markdown::check(&format!("- [ ] a\n{line}\n")).unwrap_err().starts_with("line 2 "), "{line}");
    }
    for line in
        ["- [x](link)", "- [ ]", "-   [ ] b", "> - [~] b", "```\n- [] b\n```", "<!--\n- [ ] b\n-->", "- [docs] b"]
    {
        assert_eq!(markdown::check(&format!("- [ ] a\n{line}\n")), Ok(()), "{line}");
    }
}

#[test]
fn a_task_that_a_slip_has_turned_into_code_is_refused() {
    for text in ["- [ ] a\n\n```sh\n- [ ] b\n", "- [ ] a\n\n# Next\n    - [ ] b\n", "- [ ] a\n\n~~~\n- [ ] b\n```\n"] {
        assert!(markdown::check(text).unwrap_err().starts_with("line 4 "), "{text}");
    }
}

#[test]
fn a_json_plan_with_two_lists_of_tasks_is_refused() {
    let list = r#"[{"title": "a", "passes": false}]"#;
    let read = |text: String| stories::tasks(&text, "master", &Board::default());
    for text in [
        format!(r#"{{"userStories": {list}, "tasks": {list}}}"#),
        format!(r#"{{"features": {list}, "phases": [{{"tasks": {list}}}]}}"#),
    ] {
        assert!(read(text).unwrap_err().starts_with("it has both"));
    }
    assert_eq!(read(format!(r#"{{"userStories": {list}, "features": [{{"name": "Login"}}]}}"#)).unwrap().len(), 1);
}

#[test]
fn lone_carriage_returns_end_lines() {
    let text = "- [ ] a\r- [ ] b\r";
    let known = board(&markdown::tasks(text, &Board::default()).unwrap(), |place| place == 1);
    assert_eq!(markdown::tick(text, &known), "- [ ] a\r- [x] b\r");
}

fn checklist() -> impl Strategy<Value = String> {
    let piece = prop::sample::select(vec![
        "- [ ] ", "* [x] ", "1. [X] ", "  ", "\t", "\n", "\r\n", "```", "> ", "# ", "é", "a", "b ", "[", "]",
    ]);
    prop::collection::vec(piece, 0..60).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(500) })]

    #[test]
    fn ticking_changes_only_boxes_and_reads_back_as_written(text in checklist(), done: u64) {
        let is_done = |place: usize| done >> (place % 64) & 1 == 1;
        let known = board(&markdown::tasks(&text, &Board::default()).unwrap(), is_done);
        let ticked = markdown::tick(&text, &known);
        prop_assert_eq!(ticked.len(), text.len());
        prop_assert!(text.bytes().zip(ticked.bytes()).all(|(old, new)| old == new || (b" \txX".contains(&old) && b" x".contains(&new))));
        let read_back: Vec<_> = markdown::tasks(&ticked, &known).unwrap().into_iter().map(|task| (task.id, task.claimed)).collect();
        prop_assert_eq!(read_back, known.0.into_iter().map(|task| (task.id, task.state)).collect::<Vec<_>>());
    }

    #[test]
    fn a_damaged_prd_is_refused_or_still_written_back_as_json(cut in 0..90_usize, length in 0..8_usize, inserted in "[ -~]{0,3}") {
        let mut text = r#"{"userStories": [{"id": "A", "passes": false}, { "id": 2, "dependsOn": ["A"], "title": "t"}]}      "#.to_owned();
        text.replace_range(cut..cut + length, &inserted);
        if let Ok(tasks) = stories::tasks(&text, "master", &Board::default()) {
            _ = graph::check(&tasks);
            let marked = stories::mark(&text, "master", &board(&tasks, |_| true)).unwrap();
            prop_assert!(stories::tasks(&marked, "master", &Board::default()).unwrap().iter().all(|task| task.claimed == TaskState::Done));
        }
    }
}
