//! The flags of `can-stop`, which `pre-stop` takes too, and of `cluster`.

use super::amount::Amount;
use super::proof::PeerProof;
use crate::api::Selector;
use crate::engine::options::{Live, ThisNode};
use crate::health::options::Steady;
use crate::health::rules::Rules;
use clap::Args;

#[derive(Args)]
pub struct CanStop {
    #[command(flatten)]
    pub this: ThisNode,
    /// How many nodes may be unavailable, this one included
    #[arg(long, value_name = "N|P%", default_value = "1")]
    pub max_unavailable: Amount,
    /// The nodes that share the budget [default: all]
    #[arg(long)]
    pub selector: Option<Selector>,
    /// Proof that each peer's kubelet is alive: its Lease is fresh, its Lease is seen to renew, or none
    #[arg(long, value_enum, default_value = "fresh")]
    pub proof: PeerProof,
    /// How many etcd voters there should be; 0 turns the quorum check off, and 2 lets one of two stop [default: as many as have a Node]
    #[arg(long, value_name = "N")]
    pub voters: Option<u16>,
    #[command(flatten)]
    pub live: Live,
    #[command(flatten)]
    pub rules: Rules,
}

#[derive(Args)]
pub struct ClusterOptions {
    /// The nodes to judge [default: all]
    #[arg(long)]
    pub selector: Option<Selector>,
    /// How many must be healthy [default: all that have ever reported]
    #[arg(long, value_name = "N|P%")]
    pub min_ready: Option<Amount>,
    /// Leave out nodes that were stopped: a pre-stop has passed, no post-start has, and the kubelet is silent
    #[arg(long)]
    pub except_stopped: bool,
    #[command(flatten)]
    pub steady: Steady,
    /// The scheduler's and the controller manager's Leases must be seen to renew
    #[arg(long)]
    pub leaders: bool,
    /// Proof that each kubelet is alive: its Lease is fresh, its Lease is seen to renew, or none
    #[arg(long, value_enum, default_value = "lease")]
    pub proof: PeerProof,
    #[command(flatten)]
    pub live: Live,
    #[command(flatten)]
    pub rules: Rules,
}
