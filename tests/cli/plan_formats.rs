//! The plans that other tools write: read as they are, and written back with no other byte disturbed.

use crate::plans::{WORK, plan, states, worked_on};
use crate::support::*;

fn sandbox(file: &str, content: &str) -> Sandbox {
    let s = Sandbox::new();
    plan(&s, "", &format!("tasks.plan = '{file}'"));
    if !content.is_empty() {
        s.write(file, content);
    }
    s.agent(WORK);
    s
}

#[test]
fn a_checklist_reads_as_a_person_would_read_it() {
    // `?` stands for each box that the job has to tick.
    let checklist = "\u{feff}# Plan\n\n* [?] star  \n+ [X] earlier\n\n1. [?] group\n   - [?] inner\n\t- [x] too\n2) [?] T7: stated\n\n\
                     ```md\n- [ ] fenced\n```\n\n<!--\n- [ ] commented\n-->\n\nSee [ ] and [x] in prose.\n\n- [?] café"
        .replace('\n', "\r\n");
    let s = sandbox("PLAN.md", &checklist.replace('?', " "));

    s.loopctl("run").exits(DONE);

    assert_eq!(worked_on(&s), ["star", "inner", "T7", "café"]);
    assert_mentions(&s.prompt(2), "Plan > group");
    assert_eq!(s.read("PLAN.md"), checklist.replace('?', "x"));
}

#[test]
fn a_box_marked_as_under_way_is_an_open_task() {
    let s = sandbox("PLAN.md", "- [x] a\n- [-] b\n- [~] c\n");

    s.loopctl("run").exits(DONE);

    assert_eq!(worked_on(&s), ["b", "c"]);
    assert_eq!(s.read("PLAN.md"), "- [x] a\n- [x] b\n- [x] c\n");
}

#[test]
fn a_prd_runs_by_priority_and_dependencies() {
    let prd = "\u{feff}{\r\n\t\"project\": \"caf\\u00e9\", \"budget\": 1.50,\r\n\t\"userStories\": [\r\n\
        {\"id\": \"US-1\", \"title\": \"Last\", \"passes\" :  ?, \"notes\": \"\\\"passes\\\": false\"},\r\n\
        {\"id\": \"US-2\", \"priority\": 2, \"acceptanceCriteria\": [\"It is quick\"], \"passes\": ?},\r\n\
        {\"id\": \"US-3\", \"priority\": 1, \"dependsOn\": [\"US-2\"], \"passes\": ?, \"extra\": {\"passes\": false}},\r\n\
        {\"id\": \"US-4\", \"priority\": 0, \"passes\": true}\r\n]}";
    let s = sandbox("prd.json", &prd.replace('?', "false"));

    s.loopctl("run").exits(DONE);

    assert_eq!(worked_on(&s), ["US-2", "US-3", "US-1"]);
    assert_mentions(&s.prompt(1), "It is quick");
    assert_eq!(s.read("prd.json"), prd.replace('?', "true"));
}

#[test]
fn passes_is_only_a_claim() {
    let prd = r#"{"userStories": [{"id": "a", "passes": false}]}"#;
    let s = sandbox("prd.json", prd);
    s.agent("sed -i s/false/true/ prd.json");

    s.loopctl("run").exits(BLOCKED);

    assert_eq!(s.read("prd.json"), prd);
}

#[test]
fn a_story_that_takes_the_id_of_a_done_one_is_not_done() {
    let s = sandbox("prd.json", r#"{"userStories": [{"id": "a", "title": "Login"}, {"id": "b"}]}"#);
    s.loopctl("tick").exits(0);
    assert_eq!(states(&s), "a:done b:todo");

    s.write("prd.json", r#"{"userStories": [{"id": "b"}, {"id": "a", "title": "Billing", "passes": false}]}"#);
    s.loopctl("tick").exits(0);

    assert_eq!(states(&s), "b:done a:todo");
}

#[test]
fn a_flow_folder_runs_by_its_specs_and_its_live_state() {
    let s = sandbox(".flow", "");
    let entry =
        |id: &str, more: &str, status: &str| format!("{{\n  \"id\": \"{id}\",{more}\n  \"status\": \"{status}\"\n}}\n");
    s.write(".flow/meta.json", r#"{"schema_version": 3}"#);
    s.write(".flow/specs/fn-1.json", entry("fn-1", r#" "depends_on_epics": ["fn-2"],"#, "open"));
    s.write(".flow/epics/fn-2.json", entry("fn-2", "", "open"));
    let both_names = r#" "spec": "fn-1", "epic": "fn-1", "priority": 1,"#;
    s.write(".flow/tasks/fn-1.1.json", entry("fn-1.1", both_names, "todo"));
    s.write(".flow/tasks/fn-1.1.md", "## Acceptance\nIt is quick\n");
    for (id, status) in [("fn-2.1", "todo"), ("fn-2.2", "done"), ("fn-2.10", "todo")] {
        s.write(&format!(".flow/tasks/{id}.json"), entry(id, "", status));
    }
    s.git_init();
    s.write(".git/flow-state/tasks/fn-2.1.state.json", r#"{"status": "done"}"#);
    s.write(".git/flow-state/tasks/fn-2.2.state.json", r#"{"status":"in_progress", "evidence": {}}"#);

    s.loopctl("run").exits(DONE);

    assert_eq!(worked_on(&s), ["fn-2.2", "fn-2.10", "fn-1.1"]);
    assert_mentions(&s.prompt(3), "It is quick");
    assert_eq!(s.read(".flow/tasks/fn-1.1.json"), entry("fn-1.1", both_names, "done"));
    assert_eq!(s.read(".git/flow-state/tasks/fn-2.2.state.json"), r#"{"status":"done", "evidence": {}}"#);
    assert_eq!(s.sh("git diff --name-only").stdout, ".flow/tasks/fn-1.1.json\n.flow/tasks/fn-2.10.json\n");
}

#[test]
fn a_plan_that_could_never_be_done_is_refused_with_the_ids() {
    let stories = |stories: &str| format!(r#"{{"userStories": [{stories}]}}"#);
    for (file, content, cause) in [
        (
            "prd.json",
            stories(
                r#"{"id": "C", "dependsOn": ["A"]}, {"id": "A", "dependsOn": ["B"]}, {"id": "B", "dependsOn": ["A"]}"#,
            ),
            "cycle: A, B;",
        ),
        ("prd.json", stories(r#"{"id": "A"}, {"id": "A"}"#), "the id A is a duplicate"),
        ("prd.json", stories(r#"{"id": "A", "dependsOn": ["Z"]}"#), "A depends on the unknown task Z"),
        ("prd.json", stories("\n{\"id\": \"A\",}"), "line 2"),
        ("PLAN.md", "- [ ] T1: One\n- [ ] T1: Two\n".into(), "the id T1 is a duplicate"),
        ("PLAN.md", "- [x] a\n- [] b\n".into(), "line 2 looks like a task"),
        ("PLAN.md", "- a bullet with no box\n".into(), "it has no tasks"),
    ] {
        let s = sandbox(file, &content);

        s.loopctl("validate").exits(REFUSED).says(cause);
        s.loopctl("run").exits(REFUSED).says(cause);

        assert_eq!(s.starts(), 0);
    }
}

#[test]
fn a_missing_plan_is_never_done() {
    let s = sandbox("TODO.md", "");

    s.loopctl("run").exits(FAILED).says("TODO.md");

    assert_eq!(s.status()["state"], "active");
}

#[test]
fn a_kiro_plan_has_numbered_subtasks_and_optional_ones() {
    let kiro = "- [?] 1. Store\n  - Keep it small\n- [?] 1.1 Schema\n- [ ]* 1.2 Fuzz it\n\n- [?] 2. Serve\n  - [ ]* 2.1 Load test\n";
    let s = sandbox("PLAN.md", &kiro.replace('?', " "));

    s.loopctl("run").exits(DONE);

    assert_eq!(worked_on(&s), ["1-1-schema", "2-serve"]);
    assert_mentions(&s.prompt(1), "Keep it small");
    assert_eq!(s.read("PLAN.md"), kiro.replace('?', "x"));
}

#[test]
fn spec_kit_states_its_ids_and_other_first_words_are_none() {
    let s = sandbox("PLAN.md", "- [X] T001 Set up\n- [ ] T002 [P] [US1] Model\n- [ ] T002a Index\n- [ ] S3 upload\n");

    s.loopctl("run").exits(DONE);

    assert_eq!(worked_on(&s), ["T002", "T002a", "s3-upload"]);
}

#[test]
fn a_task_that_the_ledger_knows_keeps_its_id_when_the_plan_comes_to_state_one() {
    let s = sandbox("PLAN.md", "- [ ] Write the long parser\n- [ ] Write the printer\n");
    s.loopctl("run --once").exits(7);
    s.write("PLAN.md", "- [x] Write the long parser\n- [ ] Write the printer\n- [ ] T003 Ship it\n");

    s.loopctl("run").exits(DONE);

    assert_eq!(worked_on(&s), ["write-the-long-parser", "write-the-printer", "T003"]);
}

#[test]
fn json_plans_are_read_under_the_keys_that_models_choose() {
    let phases = r#"{"phases": [{"name": "Base", "tasks": [{"id": 1, "name": "Low", "priority": "low", "status": "?"},
        {"id": 2, "name": "High", "priority": "high", "status": "?", "hint": "Mind the gap"}]},
        {"tasks": [{"id": 3, "title": "Later", "priority": "critical", "status": "?"}, {"id": 4, "status": "completed"}]}]}"#;
    let s = sandbox("prd.json", &phases.replace('?', "todo"));

    s.loopctl("run").exits(DONE);

    assert_eq!(worked_on(&s), ["2", "1", "3"]);
    assert_mentions(&s.prompt(1), "Mind the gap");
    assert_eq!(s.read("prd.json"), phases.replace('?', "completed"));
}

#[test]
fn a_feature_list_has_no_ids_and_its_whole_text_reaches_the_agent() {
    let description = format!("Log in {}at last", "and so on ".repeat(4000));
    let s = sandbox(
        "features.json",
        &json!([{ "description": description, "steps": ["Open it"], "passes": false }]).to_string(),
    );

    s.loopctl("run").exits(DONE);

    assert_mentions(&s.prompt(1), &description);
    assert_mentions(&s.prompt(1), "Open it");
}

#[test]
fn a_text_past_the_limit_is_cut_out_loud() {
    let s = sandbox("PLAN.md", &format!("- [ ] a\n{}", "  Some more words.\n".repeat(10_000)));

    s.loopctl("run").exits(DONE).says("cut the text of task a");

    assert_mentions(&s.prompt(1), "The task is cut here");
}

#[test]
fn taskmaster_works_on_the_current_tag_and_leaves_cancelled_tasks_alone() {
    let tasks = r#"{"master": {"tasks": [{"id": 1, "title": "Other", "status": "pending"}]}, "web": {"tasks": [
        {"id": "2", "title": "Second", "details": null, "dependencies": [1, 3], "status": "?"},
        {"id": 1, "title": "First", "status": "?", "subtasks": [{"id": 1, "title": "A step", "status": "?"}]},
        {"id": 3, "title": "Dropped", "status": "cancelled"}]}}"#;
    let s = sandbox(".taskmaster/tasks/tasks.json", &tasks.replace('?', "pending"));
    s.write(".taskmaster/state.json", r#"{"currentTag": "web"}"#);

    s.loopctl("run").exits(DONE);

    assert_eq!(worked_on(&s), ["1", "2"]);
    assert_mentions(&s.prompt(1), "A step");
    assert_eq!(s.read(".taskmaster/tasks/tasks.json"), tasks.replace('?', "done"));
}

#[test]
fn json_in_no_known_shape_is_refused_with_what_was_found_and_what_is_accepted() {
    let s = sandbox("prd.json", r#"{"epics": []}"#);

    s.loopctl("run").exits(REFUSED).says("only `epics`").says("`userStories`");
}

#[test]
fn validate_shows_how_a_checklist_is_read() {
    let s = Sandbox::new();
    let text = "# Plan\n## Future-proof the API\nEdit `api.py`.\n\n- [ ] T1: One\n- [ ] T2: Two\n  - Depends on: T1, T9\n\
                ## Future work\n### Ideas\n- [ ] T3: Three\n## Optional\n- [ ] T4: Four\n## Release\n- [x] T5: Five\n";
    crate::plans::plan(&s, text, "");

    s.loopctl("validate").exits(0).says("3 tasks, 2 of them open").says("T2: Two (after T1)");
    assert_eq!(column(&s.loopctl("validate --json").json()["plan"], "id"), ["T1", "T2", "T5"]);
    assert_mentions(&s.loopctl("prompt").exits(0), "Edit `api.py`.");

    s.write("PLAN.md", "- [ ] One\n\x1b[32m- [ ] Two\x1b[0m\n");
    s.loopctl("validate").exits(REFUSED).says("line 2 is a task inside a terminal's colour codes");
}
