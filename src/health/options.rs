//! The flags of `wait`, which `post-start` takes too.

use super::commands::Commands;
use super::rules::Rules;
use super::version;
use crate::api::Selector;
use crate::engine::options::{Live, ThisNode, parse_duration};
use clap::{Args, ValueEnum};
use std::time::Duration;

/// Longer than the kubelet's 10 s status cycle, so a dead runtime shows before the gate opens.
const DEFAULT_HOLD: Duration = Duration::from_secs(15);

#[derive(Args)]
pub struct Wait {
    #[command(flatten)]
    pub this: ThisNode,
    #[command(flatten)]
    pub steady: Steady,
    /// Proof that the kubelet is alive: its process here, its Lease, or none
    #[arg(long, value_enum, default_value = "local")]
    pub proof: Proof,
    /// This node's system-node-critical and system-cluster-critical pods must be Ready
    #[arg(long)]
    pub critical_pods: bool,
    /// A pod on this node must match, and all that match must be Ready (repeats)
    #[arg(long, value_name = "SELECTOR")]
    pub pods: Vec<Selector>,
    /// The kubelet must be this version: 1.34, v1.34.3 or v1.34.3+k3s1
    #[arg(long, value_name = "VERSION", value_parser = version::parse)]
    pub kubelet_version: Option<String>,
    #[command(flatten)]
    pub commands: Commands,
    #[command(flatten)]
    pub live: Live,
    #[command(flatten)]
    pub rules: Rules,
}

impl Wait {
    pub fn hold(&self) -> Duration {
        self.steady.hold(self.live.timeout)
    }

    pub fn wants_pods(&self) -> bool {
        self.critical_pods || !self.pods.is_empty()
    }
}

#[derive(Args)]
pub struct Steady {
    /// How long health must hold [default: 15s, or half the timeout if that is less]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    pub stable_for: Option<Duration>,
    /// The API server's /readyz must be ok
    #[arg(long)]
    pub api_ready: bool,
}

impl Steady {
    pub fn hold(&self, timeout: Duration) -> Duration {
        self.stable_for.unwrap_or(DEFAULT_HOLD.min(timeout / 2))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Proof {
    Local,
    Lease,
    None,
}
