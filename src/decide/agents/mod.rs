//! Which agent works, and what follows from the way that it ends.

pub mod attempt;
pub mod fallback;
pub(super) mod give_up;
pub mod review;
