//! From format 3 to 4: loose fields become lanes and states, and the guards of open attempts become pinned rules.
//!
//! Format 3 did not say under which rules work had passed, so such work is checked once more, at no attempt's cost.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Value, json};

use crate::jobfile;
use crate::model::agents::{Attempt, Role};
use crate::model::change::{Change, Drafts, Edit, Opinion, Purpose, Setback, Stage, TreeMark};
use crate::model::job::Level;
use crate::model::job::Settings;
use crate::model::plan::SameFailure;
use crate::model::record::LaneId::{self, Own};
use crate::model::record::{BlockCause, Phase, Record, Setup, Status};
use crate::model::rules::{Child, Pin, ProtectedFiles, Rule, Rules};
use crate::model::standing::Chain;
use crate::model::{Fingerprint, text};

/// Each field that has only moved, and where to.
const MOVED: &str = "name uid day firing told inbox landing_turn terms>settings slot>scheduled orders>inbox/orders \
    own_work>inbox/own_work loaded_at>loaded/at attempts_at_load>loaded/after_attempts refusal>loaded/refusal \
    reason>changed/reason changed_at>changed/at changed_by>changed/by lifetime>lifetime/spend \
    changes_ever>lifetime/changes pages_raised>lifetime/pages baselines>lifetime/baselines began_on>lifetime/began_on \
    tried>lifetime/tried troubles>lineup/troubles last_account>lineup/last_account push_owed>push/owed \
    checked_at>checked/at pending>streaks/pending failures_in_a_row>streaks/agent_failures \
    step_failures_in_a_row>streaks/step_failures check_errors_in_a_row>streaks/check_errors \
    unreported_in_a_row>streaks/unreported round/number round/attempts round/reviews round/spend round/unpriced \
    round/search round/flakes round/last_landing round/proof>round/evidence round/hidden_failure>round/evidence/hidden_failure \
    round/dearest_usd>round/dearest/usd round/most_tokens>round/dearest/tokens round/verified>round/progress/attempts \
    round/marks>round/progress/marks round/best_after>round/progress/best_after round/trees>round/progress/trees \
    round/first_value>round/progress/first_value round/first_tests>round/progress/first_tests \
    round/last_tests>round/progress/last_tests round/first_plan_size>round/plan/first_size \
    round/plan_version>round/plan/version round/spared_attempts>round/plan/spared_attempts \
    round/tasks_in_worktree>round/plan/in_worktree";

/// The keys of a job file's fingerprints: those that always counted, and after the bar, those that did where present.
const GOAL: &str = "stop tasks | confirm";
const RULES: &str = "name workdir env_file schedule timezone heartbeat stop limits backoff page agent/timeout agent/prices \
    agent/wrap escalate/timeout escalate/prices escalate/wrap tasks review git gate trigger commands setup prepare standing \
    then max_events | confirm sandbox agent/may_give_up agent/fallback agent/billing agent/max_repeats agent/read_only";

#[derive(Deserialize)]
struct OldGuard {
    workdir: PathBuf,
    patterns: Vec<String>,
    files: BTreeMap<String, String>,
    digest: Option<Fingerprint>,
    job_file: Option<(PathBuf, String)>,
    hidden_files: Option<(PathBuf, Fingerprint)>,
}

/// `guards` has each open attempt with its guard, as a pair. `definitions` are the versions of the job file.
pub(super) fn upgrade(old: Value, guards: &[String], definitions: &[String]) -> serde_json::Result<(Record, Rules)> {
    let (mut new, round) = (json!(Record::default()), &old["round"]);
    for field in MOVED.split_whitespace() {
        let (from, to) = field.split_once('>').unwrap_or((field, field));
        if let Some(value) = old.pointer(&format!("/{from}")).filter(|value| !value.is_null()) {
            *to.split('/').fold(&mut new, |object, key| &mut object[key]) = value.clone();
        }
    }
    if old["terms"]["sandboxed"] == true {
        new["settings"]["sandbox"] = json!(Level::Strict);
    }
    if let Some([last_event, dropped]) = old["inbox"]["told"].as_array().map(Vec::as_slice) {
        new["inbox"]["told"] = json!({ "last_event": last_event, "dropped": dropped });
    }
    if new["checked"].is_object() {
        (new["checked"]["check"], new["checked"]["output"]) = (old["last_check"].clone(), old["evidence"].clone());
    }
    if let Some(Value::Object(landing)) = new.pointer_mut("/round/last_landing") {
        landing.insert("is_merged".into(), json!(round["merged"] == round["last_landing"]["at"]["commit"]));
    }
    let approval = &round["approval"];
    new["round"]["plan"]["sanction"] = match round["plan_in_force"] == true {
        true => json!({ "in_force": { "approval": approval } }),
        false => json!({ "proposed": { "shipped": round["shipped_plan"], "approval": approval } }),
    };
    let (to, pull_request, earlier) =
        (&round["destination"], &round["pull_request"], round["merged_early"].as_u64().unwrap_or(0));
    let state = if to.is_null() {
        "unknown"
    } else if pull_request.is_null() {
        "planned"
    } else {
        "opened"
    };
    new["round"]["pull_request"] =
        json!({ "state": state, "earlier": earlier, "to": to, "pull_request": pull_request });
    // What a done job rested on was not kept as a proof, so its list of passes is empty.
    let block = &old["block"];
    let guard = if block["cause"] == "guard" { block } else { &Value::Null };
    new["status"] = json!({
        "state": old["state"], "block": block, "guard": guard, "cause": block["cause"], "reason": block["reason"], "passed": [],
    });

    let mut record = Record::deserialize(new)?;
    record.next.set_wait(Option::deserialize(&old["wait"])?);
    record.next.set_step(Option::deserialize(&old["recheck_at"])?);
    record.chain = match Option::deserialize(&old["awaits"])? {
        Some(predecessor) => Chain::Awaits(predecessor),
        None if old["handed_over"] == true => Chain::HandedOver,
        None => Chain::Free,
    };
    if let Some(since) =
        Option::deserialize(&round["began_at"])?.or((round["closed"] == true).then_some(record.changed.at))
    {
        record.round.phase = if round["closed"] == true { Phase::Closed(since) } else { Phase::Open(since) };
    }
    let same_failure = Option::deserialize(&round["same_failure"])?;
    record.round.plan.same_failure = same_failure.map(|(failure, tasks)| SameFailure { failure, tasks });
    fill_lanes(&mut record, &old)?;
    // Nobody has kept track of the untracked files that the check writes, so none of them can be held against it.
    record.guard.outputs.insert(Child::Check, [PathBuf::new()].into());

    let on_disk = record
        .settings
        .file
        .as_ref()
        .and_then(|file| crate::files::read_text(file, 16).ok())
        .map(|it| text::as_typed(&it));
    let tables: Vec<toml::Table> = definitions.iter().chain(&on_disk).filter_map(|text| text.parse().ok()).collect();
    if let Some(table) = tables.iter().find(|table| fingerprint(table, GOAL) == *record.settings.goal) {
        record.settings.goal = jobfile::goal_in(table);
    }
    let guards: Vec<(Attempt, OldGuard)> =
        guards.iter().map(|pair| serde_json::from_str(pair)).collect::<Result<_, _>>()?;
    if !guards.is_empty() {
        record.guard.pin = Pin::Held(Fingerprint::default());
    }
    Ok((record, rules(guards, &tables)))
}

fn fill_lanes(record: &mut Record, old: &Value) -> serde_json::Result<()> {
    let lanes = &mut record.lanes;
    let in_slots =
        old["slot_runs"].as_object().into_iter().flatten().flat_map(|(_, runs)| [&runs["attempt"], &runs["review"]]);
    for run in [&old["last_attempt"], &old["last_review"]].into_iter().chain(in_slots).filter(|run| !run.is_null()) {
        let run = Attempt::deserialize(run)?;
        let lane = &mut lanes[run.lane()];
        let latest = if run.role == Role::Work { &mut lane.attempt } else { &mut lane.review };
        *latest = Some(run);
    }
    lanes[Own].previous_error = Option::deserialize(&old["previous_error"])?;
    lanes[Own].setup = if old["round"]["set_up"] == true { Setup::Done } else { Setup::Owed };
    lanes[Own].stalls = u32::deserialize(&old["round"]["stalled"])?;
    for slot in Option::<Vec<u32>>::deserialize(&old["round"]["set_up_slots"])?.unwrap_or_default() {
        lanes[LaneId::Slot(slot)].setup = Setup::Done;
    }
    for json in old["changes"].as_array().into_iter().flatten() {
        let change = change(json.clone(), &record.settings)?;
        let lane = change.lane();
        if lane != Own {
            (lanes[Own].stalls, lanes[lane].stalls) = (0, u32::deserialize(&json["in_slot"]["stalled"])?);
        }
        lanes[lane].change = Some(change);
    }
    // An agent that has given up on a task blocks only that task.
    if let (Status::Active { block } | Status::Paused { block }, Some(change)) =
        (&mut record.status, &mut lanes[Own].change)
        && change.subject.task().is_some()
    {
        change.giving_up = block.take_if(|block| block.cause == BlockCause::NeedsHuman).map(|block| block.reason);
    }
    Ok(())
}

fn change(mut json: Value, settings: &Settings) -> serde_json::Result<Change> {
    for stage in ["/stage", "/stage/then"] {
        if let Some(stage) = json.pointer_mut(stage).filter(|stage| stage["passed"].is_object()) {
            *stage = json!(Stage::Verifying { after: Edit::Other });
        }
    }
    let mut change = Change::deserialize(&json)?;
    change.giving_up = Option::deserialize(&json["in_slot"]["giving_up"])?;
    if let (Some(floor), Some(_)) = (change.base.head.clone(), change.first_attempt) {
        let was_merged = change.in_slot.as_ref().is_some_and(|it| !it.merged.is_empty());
        change.drafts = Some(Drafts { earlier: Vec::from_iter(was_merged.then(|| floor.clone())), floor });
    }
    // An empty mark is from format 2, and stands for whatever tree is there.
    match change.review.opinion.clone() {
        Some(Opinion::Shipped(mark)) if mark == TreeMark::default() => {
            (change.purpose, change.tree) = (Purpose::Delivery, None)
        }
        Some(Opinion::Vetoed(tree)) if tree == TreeMark::default() => {
            change.setback.get_or_insert(Setback { finding: "the reviewer asks for more work".into(), tree });
            change.tree = None;
        }
        _ => {}
    }
    // Format 2 did not keep the branch either.
    if change.base.branch.is_none()
        && change.base.tree.as_ref().is_none_or(|tree| tree.id.is_none())
        && !settings.git.worktree
    {
        change.base.branch = branch_in(&settings.workdir);
    }
    Ok(change)
}

fn branch_in(workdir: &Path) -> Option<String> {
    let (top, read) = (jobfile::git_top(workdir)?, |file: PathBuf| std::fs::read_to_string(file).ok());
    let git_dir = read(top.join(".git")).map_or(".git".into(), |link| link.replace("gitdir: ", ""));
    Some(read(top.join(git_dir.trim()).join("HEAD"))?.trim().strip_prefix("ref: refs/heads/")?.to_owned())
}

fn fingerprint(table: &toml::Table, keys: &str) -> String {
    let mut tree = json!(table);
    tree.sort_all_objects();
    let (always, where_present) = keys.split_once('|').unwrap_or_default();
    let always = always.split_whitespace().map(|key| json!(tree.pointer(&format!("/{key}"))));
    let present = where_present.split_whitespace().map(|key| format!("/{key}"));
    text::digest(
        Value::from_iter(always.chain(present.filter_map(|key| Some(json!([key, tree.pointer(&key)?]))))).to_string(),
    )
}

/// `tables` are the texts that the job file is known to have had.
fn rules(guards: Vec<(Attempt, OldGuard)>, tables: &[toml::Table]) -> Rules {
    let mut rules = Rules::default();
    for (attempt, OldGuard { workdir, patterns, mut files, digest, job_file, hidden_files }) in guards {
        let job_file = job_file.map(|(file, was)| {
            let table = tables.iter().find(|table| fingerprint(table, RULES) == was);
            (Rule::JobFile(file), table.map(jobfile::rules_in).unwrap_or_default())
        });
        rules.files =
            job_file.into_iter().chain(hidden_files.map(|(folder, was)| (Rule::HiddenFiles(folder), was))).collect();
        // Format 2 hashed no mode.
        for (path, hash) in files.iter_mut().filter(|(_, hash)| !hash.ends_with('x')) {
            if let Some(file) = workdir.join(path).metadata().ok().filter(|file| file.is_file()) {
                *hash += if file.permissions().mode() & 0o100 != 0 { "+x" } else { "-x" };
            }
        }
        let (lane, hashes, digest) = (attempt.lane(), digest.is_none().then_some(files), digest.unwrap_or_default());
        rules.folders.push(ProtectedFiles { lane, workdir, patterns, out_of_reach: Vec::new(), digest, hashes });
    }
    rules
}
