//! The steps of a change, from the folder that it is made in to its push or its discarding.

pub mod confirm;
pub mod discard;
pub mod land;
pub mod measure;
pub mod receive;
mod repeat;
mod stray;
mod uncommitted;
pub mod verify;
pub mod worktree;
