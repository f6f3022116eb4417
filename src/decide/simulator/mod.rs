//! The promises and the rules of changes, held against a simulated world.
//!
//! The world plays the engine and everything beyond it: arbitrary checks, agents, reviewers and git
//! failures, people who edit the tree, operators whose commands overtake any step, and crashes.
//! It keeps its own account of what passed, was shipped and landed, and never asks the record.

mod driver;
mod parallel;
mod rules;
mod steps;

use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use strum::VariantArray;

use self::driver::World;

use super::backoff;
use crate::model::record::State;
use crate::model::schedule::Backoff;

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(1500) })]

    #[test]
    fn the_promises_and_the_rules_hold_in_any_world(seed: u64) {
        World::new(seed).live();
    }

    #[test]
    fn a_backoff_doubles_with_jitter_and_never_passes_its_cap(initial in 0..100_000_u64, more in 0..10_000_000_u64, failures in 1..200_u32, seed: u64) {
        let (initial, max) = (Duration::from_millis(initial), Duration::from_millis(initial + more));
        let plain = initial.as_secs_f64() * 2_f64.powi(failures as i32 - 1);
        let delay = backoff::delay(&Backoff::Doubling { initial, max }, failures, seed);
        prop_assert!(delay <= max && delay.as_secs_f64() <= plain * 2.001);
        prop_assert!(delay.as_secs_f64() >= plain.min(max.as_secs_f64()) * 0.999);
    }
}

/// A rule holds trivially in a stage that no world reaches.
#[test]
fn the_simulated_worlds_reach_every_state_and_stage() {
    let mut seen = std::collections::HashSet::new();
    for seed in 0..400 {
        let mut world = World::new(seed);
        world.live();
        seen.extend(world.witness.seen);
    }
    let states = State::VARIANTS.iter().map(ToString::to_string);
    let stages = ["working", "verifying", "confirming", "reviewing", "landing", "landed", "held"];
    let stages = stages.into_iter().flat_map(|stage| [format!("job {stage}"), format!("task {stage}")]);
    let others = ["task discarding", "task discarded", "plan reviewing", "plan landed", "pushed", "re-armed", "raced"];
    let others = others.into_iter().chain([
        "Undone(None)",
        "InWorkFolder",
        "test_counts",
        "hidden_check",
        "needs_human",
        "job discarded",
        "work fallback",
        "review fallback",
        "task receiving",
        "answered agent",
        "answered doubt",
        "answered limit",
    ]);
    let missing: Vec<_> =
        states.chain(stages).chain(others.map(String::from)).filter(|it| !seen.contains(it)).collect();
    assert_eq!(missing, [""; 0]);
}

#[test]
fn the_merge_queue_holds_in_any_order_of_steps() {
    // In this world an operator's `resume` makes the last task land with no new attempt.
    const RARE_WORLD: u64 = 617_723_044_185_297_159;
    let mut seen = std::collections::HashSet::new();
    for seed in (0..400).chain([RARE_WORLD]) {
        let mut world = parallel::World::new(seed);
        world.live();
        seen.extend(world.seen);
    }
    let expected =
        ["4 agents", "merging", "reviewing", "discarding", "done", "blocked", "exhausted", "paused", "stopped"];
    assert_eq!(Vec::from_iter(expected.into_iter().filter(|it| !seen.contains(*it))), [""; 0]);
}
