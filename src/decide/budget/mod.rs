//! What a job may start and spend, by itself and on an account that it shares.

pub mod accounts;
pub mod limits;
pub mod spend;
