//! Facts to findings. Nothing here touches a clock, a file or the network.

pub mod api_ready;
pub mod budget;
pub mod canary;
mod conditions;
mod cordon;
pub mod drain;
pub mod halt;
pub mod health;
pub mod leaders;
mod lease;
pub mod losses;
pub mod network;
pub mod peer;
pub mod pods;
pub mod proof;
pub mod quorum;
pub mod ready_nodes;
pub mod record;
pub mod registration;
pub mod removal;
mod resources;
mod runtime;
mod table;
mod taints;
pub mod turn;
pub mod version;
mod words;
