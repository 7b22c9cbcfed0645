//! The drain.

pub mod drained;
pub mod evict;
pub mod evictions;
pub mod rules;
