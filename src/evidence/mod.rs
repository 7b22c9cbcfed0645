//! What readings prove about a kubelet. Nothing here touches a clock, a file or the network.

mod heartbeat;
mod pulse;

pub use heartbeat::{Host, Kubelet, Process};
pub use pulse::{Liveness, Pulse, Pulses, RENEWALS, Sample};
