//! What several readings prove. Nothing here touches a clock, a file or the network.

pub mod boot;
mod canaries;
mod evictions;
mod heartbeat;
mod part;
mod pulse;

pub use canaries::Canaries;
pub use evictions::{Evictions, Progress, Refusal};
pub use heartbeat::{Host, Kubelet, Process};
pub use part::{Denials, Part};
pub use pulse::{Liveness, Pulse, Pulses, RENEWALS, Sample};
