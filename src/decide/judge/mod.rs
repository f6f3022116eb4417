//! What a check has to show to be believed, and what its verdict says of the work.

pub mod confirm;
pub mod counts;
pub mod pending;
pub mod progress;
