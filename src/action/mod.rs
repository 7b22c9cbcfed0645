//! The writes. Each takes the reading that calls for it, and goes into the journal.

pub mod delete;
