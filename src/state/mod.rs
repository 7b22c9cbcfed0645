//! A node's life cycle in an update, and the record's format.

mod baseline;
mod record;

pub use baseline::{Baseline, Holdings, instance};
pub use record::{Record, SIZE_LIMIT, Unreadable};
