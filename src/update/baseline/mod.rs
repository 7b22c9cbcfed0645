//! What a node had before its update, and the comparison with it.

pub mod boot;
pub mod losses;
pub mod network;
pub mod record;
