//! A job's life: taking its file into use, what operators do to it, and how a wake or the job ends.

pub mod adopt;
pub mod conclude;
pub mod failure;
pub mod notices;
pub mod operate;

pub mod to_read;
