//! Checks: what they look for, what they found, and the proof that a done job holds.

mod baseline;
mod check;
mod condition;
pub mod conventions;
mod doubt;
mod evidence;
mod proof;

pub use baseline::*;
pub use check::*;
pub use condition::*;
pub use doubt::*;
pub use evidence::*;
pub use proof::*;
