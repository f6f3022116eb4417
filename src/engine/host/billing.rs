//! Warning of a key that an agent would be billed for, and that nothing in its job asks for.

use std::collections::BTreeSet;
use std::sync::Mutex;

use crate::agent;
use crate::model::job::Job;

/// A key in `[agent] env` or in the `env_file` is there on purpose, and so is any key once `billing` is set.
pub fn billing_warnings(job: &Job) -> Vec<String> {
    let mut warnings = Vec::new();
    for (seat, agent) in job.agents().filter(|(_, agent)| agent.billing.is_none()) {
        let is_inherited =
            |key: &&&str| !agent.env.contains_key(**key) && std::env::var_os(key).is_some_and(|it| !it.is_empty());
        let warning = agent::billed_keys(agent).iter().find(is_inherited).map(|key| {
            format!(
                "{key} is in the environment, so {} may bill that key and not a subscription; \
                 give it billing = \"subscription\" to withhold the key, or \"api\" if that is meant",
                agent.as_candidate(seat)
            )
        });
        warnings.extend(warning);
    }
    warnings
}

/// Each warning is logged once by a process, however many jobs and wakes it concerns.
pub fn warn(job: &Job) {
    static GIVEN: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    for warning in billing_warnings(job) {
        if GIVEN.lock().expect("no holder panics").insert(warning.clone()) {
            tracing::warn!(job = job.name, "{warning}");
        }
    }
}
