//! Checks: what they look for, what they found, and the proof that a done job holds.

mod baseline;
mod check;
mod condition;
mod evidence;
mod proof;

pub use baseline::*;
pub use check::*;
pub use condition::*;
pub use evidence::*;
pub use proof::*;
