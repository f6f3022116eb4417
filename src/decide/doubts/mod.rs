//! Doubts: what in a change raises one, and who settles it. `engine/doubts` gathers the facts, and makes the runs.

pub mod edits;
pub mod settle;
