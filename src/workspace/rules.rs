//! Reading the rules that lie in files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use nix::unistd::{AccessFlags, access};

use super::listing::Listing;
use crate::jobfile;
use crate::model::Fingerprint;
use crate::model::agents::{Prompt, Role};
use crate::model::job::Job;
use crate::model::pattern::Pattern;
use crate::model::rules::{EditKind, FileEdit, Rule};

/// What stands for the content of a file that has none to compare.
const DELETED: &str = "was deleted";
const UNREADABLE: &str = "became unreadable";

pub fn of(job: &Job) -> Vec<Rule> {
    let job_file =
        job.settings.file.iter().flat_map(|file| [Rule::JobFile(file.clone()), Rule::Defaults(file.clone())]);
    let review_prompts = job.agents().filter_map(|(seat, agent)| match &agent.prompt {
        Some(Prompt::File(file)) if seat.role() == Role::Review => Some(Rule::ReviewPrompt(file.clone())),
        _ => None,
    });
    let hidden = job.hidden_check.iter().filter_map(|hidden| hidden.files.clone()).map(Rule::HiddenFiles);
    job_file.chain(job.settings.env_file.clone().map(Rule::EnvFile)).chain(review_prompts).chain(hidden).collect()
}

/// The file or folder whose editing changes `rule`.
pub fn path_of(rule: &Rule) -> PathBuf {
    match rule {
        Rule::Defaults(_) => jobfile::config_path().unwrap_or_default(),
        Rule::JobFile(path) | Rule::EnvFile(path) | Rule::ReviewPrompt(path) | Rule::HiddenFiles(path) => path.clone(),
    }
}

/// Comments and layout make no difference to a job file or an `env_file`.
pub fn read(rule: &Rule) -> Fingerprint {
    let content = match rule {
        Rule::Defaults(job_file) => return jobfile::inherited_rules(job_file),
        Rule::HiddenFiles(folder) => return fingerprint(folder, &[]),
        _ if !path_of(rule).exists() => return DELETED.into(),
        Rule::JobFile(file) => jobfile::rules_of(file),
        Rule::EnvFile(file) => jobfile::variables_of(file),
        Rule::ReviewPrompt(file) => Some(super::listing::hash_of(file).into()),
    };
    content.unwrap_or(UNREADABLE.into())
}

/// The edit in words, given the fingerprint that `rule` has now.
pub fn describe_edit(rule: &Rule, now: &Fingerprint) -> String {
    const IN_ITS_RULES: &str = "changed in what judges, limits or pages";
    let (what, how) = match rule {
        Rule::JobFile(_) => ("the job file", IN_ITS_RULES),
        Rule::Defaults(_) => ("the config file", IN_ITS_RULES),
        Rule::EnvFile(_) => ("the env_file", "changed"),
        Rule::ReviewPrompt(_) => ("the reviewer's prompt", "changed"),
        Rule::HiddenFiles(_) => ("the hidden check's files in", "changed"),
    };
    format!("{what} {} {}", path_of(rule).display(), if [DELETED, UNREADABLE].contains(&&**now) { now } else { how })
}

/// False for a file that this user can neither change nor replace.
pub fn is_writable(file: &Path) -> bool {
    let writable = |path: &Path| access(path, AccessFlags::W_OK).is_ok();
    !is_config_map(file) && (writable(file) || file.ancestors().skip(1).find(|it| it.exists()).is_some_and(writable))
}

/// How the hashes of protected files differ.
pub fn edits(before: &BTreeMap<String, String>, mut now: BTreeMap<String, String>) -> Vec<FileEdit> {
    let edit = |path: &String, kind| FileEdit { path: path.into(), kind };
    let changed = before.iter().filter_map(|(path, hash)| match now.remove(path) {
        Some(current) => (current != *hash).then(|| edit(path, EditKind::Changed)),
        None => Some(edit(path, EditKind::Deleted)),
    });
    let mut edits = Vec::from_iter(changed);
    edits.extend(now.keys().map(|path| edit(path, EditKind::Added)));
    edits
}

/// Kubernetes mounts each key as a link through `..data`, and only the kubelet changes it.
fn is_config_map(file: &Path) -> bool {
    file.read_link().is_ok_and(|target| target.starts_with("..data"))
}

/// The patterns that guard no file, which is most often a typing error.
/// A runner's config is not among them, since it is protected so that nobody adds it.
pub fn idle_patterns(job: &Job) -> Vec<String> {
    let is_idle = |pattern: &&Pattern| !Listing::has_any(job.workdir(), pattern);
    let meant_to_match = job.protect.iter().filter(|pattern| !jobfile::is_runner_config(&pattern.to_string()));
    meant_to_match.filter(is_idle).map(|pattern| format!("protect = \"{pattern}\" matches no file")).collect()
}

/// A fingerprint of the content of a whole folder, less the paths in `aside`.
pub fn fingerprint(workdir: &Path, aside: &[PathBuf]) -> Fingerprint {
    let everything = Pattern::new("*").expect("a valid pattern");
    Fingerprint::of(serde_json::json!(Listing::read(workdir, &[everything], aside, None).hashes()).to_string())
}
