//! `--proof`, for the commands that judge other nodes. Ready stays `True` for 50 s after a kubelet dies.

use super::peer::Peer;
use crate::engine::{Check, Finding};
use crate::liveness::history::{LeaseHistories, LeaseHistory};
use crate::liveness::lease;
use clap::ValueEnum;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum PeerProof {
    Fresh,
    Lease,
    None,
}

impl PeerProof {
    /// Whether the node's kubelet has stopped reporting, by its status or by its Lease.
    pub fn shows_silence(node: &Peer, leases: Option<&LeaseHistories>) -> bool {
        node.is_silent
            || leases
                .and_then(|leases| leases.get(&node.name))
                .is_some_and(LeaseHistory::has_lapsed)
    }
    /// Why this node's kubelet does not count as alive.
    pub fn objection(self, check: Check, node: &str, histories: &LeaseHistories) -> Option<Finding> {
        let finding = match self {
            Self::Fresh => lease::lapse(check, histories.get(node))?,
            Self::Lease => lease::judge(check, "Lease", histories.get(node)),
            Self::None => return None,
        };
        finding.blocks().then(|| finding.on(node))
    }
}
