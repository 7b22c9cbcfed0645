//! Whether a kubelet is alive: its Lease, its heartbeat and its process. Nothing here reads a clock or the network.

pub mod downtime;
mod heartbeat;
pub mod history;
pub mod lease;
pub mod proof;
