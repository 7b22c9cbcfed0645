//! The nodes on which replacements have failed. A second try must not pass because its pods landed somewhere else.

use super::moves::Standings;
use super::snapshot::Snapshot;
use crate::api::Pod;
use crate::health::readiness::is_back;
use crate::state::{LastPass, NodeState, Phase, Suspect};

/// Those that still stand, and those that this snapshot shows.
pub fn follow(snapshot: &Snapshot, standings: &Standings) -> Vec<Suspect> {
    let mut suspects = snapshot.suspects().to_vec();
    suspects.retain(|suspect| !snapshot.is_down && !is_cleared(suspect, snapshot, standings));
    for (name, standing) in standings.iter().filter(|(_, it)| it.is_awaited() && !snapshot.is_down) {
        for pod in standing.failing.iter().filter(|pod| blames_its_node(pod, snapshot)) {
            if suspects.len() < Suspect::MOST && suspects.iter().all(|known| known.node != pod.node) {
                suspects.push(Suspect {
                    node: pod.node.clone(),
                    workload: name.clone(),
                    last_pass: last_pass(&pod.node, snapshot).map(|pass| pass.time),
                });
            }
        }
    }
    suspects
}

fn last_pass(node: &str, snapshot: &Snapshot) -> Option<LastPass> {
    LastPass::of(snapshot.troubled_nodes.get(node)?)
}

/// An image can be gone from its registry, so only a node that was updated just now is blamed for not pulling it.
pub fn blames_its_node(pod: &Pod, snapshot: &Snapshot) -> bool {
    !pod.lacks_image() || last_pass(&pod.node, snapshot).is_some_and(|pass| pass.was_recent_at(snapshot.now))
}

/// The workload's pods on the suspect that are new since the drain began.
pub fn witnesses<'a>(suspect: &'a Suspect, snapshot: &'a Snapshot) -> impl Iterator<Item = &'a Pod> + Clone {
    let pods = snapshot.pods_of(&suspect.workload).iter();
    pods.filter(|pod| pod.node == suspect.node && snapshot.is_new(&suspect.workload, pod))
}

fn is_cleared(suspect: &Suspect, snapshot: &Snapshot, standings: &Standings) -> bool {
    let Some(node) = snapshot.troubled_nodes.get(&suspect.node) else {
        return true;
    };
    let has_passed_anew = LastPass::of(node).is_some_and(|pass| Some(pass.time) != suspect.last_pass);
    let min_ready = snapshot
        .members(&suspect.workload)
        .map(|it| it.spec.min_ready)
        .unwrap_or_default();
    let is_moot = match standings.get(&suspect.workload) {
        Some(standing) => standing.is_accepted,
        // It is followed, and could not be read; or `--ignore-workloads` is given.
        None => !snapshot.counts.contains_key(&suspect.workload),
    };
    is_moot
        || has_passed_anew
        || matches!(NodeState::of(node).phase(), Phase::Parked | Phase::Leaving)
        || witnesses(suspect, snapshot).any(|pod| is_back(pod, snapshot.ready_for(pod), min_ready))
}
