//! The writes. Each takes the reading that calls for it, and goes into the journal.

pub mod canary;
pub mod cordon;
pub mod delete;
pub mod event;
pub mod evict;
pub mod hand_back;
mod patch;
pub mod record;
